//! What a strategy costs an Xe core.

use super::Space;
use crate::gemm::select::Entry;
use crate::gemm::select::cost::{self, Group, Machine};
use crate::gemm::{MainLoop, Sizes, Strategy};
use crate::ir::Access;
use crate::layout::Axis;
use crate::xe::lower::Engine;

/// IGC's latency table has 45 cycles for an L1 hit or shared memory and 200 for L3; a miss is taken as twice that.
const L1_LATENCY: f32 = 45.0;
const MISS_LATENCY: f32 = 400.0;
const L1_BYTES_PER_CLOCK: f32 = 256.0;
/// The ALU's time for the address, mask and packing of one message with an address per lane.
const GATHER_CYCLES: f32 = 10.0;

impl Space<'_> {
    pub(super) fn entry(&self, sizes: &Sizes, strategy: Strategy) -> Entry {
        let cores = self.cores() as f32;
        let machine = Machine {
            cores,
            launch_cycles: 5000.0,
            cache_bytes_per_clock: 32.0,
            memory_bytes_per_clock: cores * if self.target.is_integrated { 7.0 } else { 9.0 },
        };
        let modelled_cycles = cost::cycles(&machine, &self.group(&strategy), self.problem, sizes, &strategy);
        Entry { strategy, modelled_cycles }
    }

    /// The ALU's cycles to move some elements of operand 0, 1 or 2 between memory and registers.
    fn moving(&self, strategy: &Strategy, index: usize, elements: f32) -> f32 {
        let operand = self.problem.operands()[index];
        let (bytes, grf_bytes) = (operand.dtype.bits() as f32 / 8.0, self.generation.grf_bytes as f32);
        let is_reordered = index < 2 && self.arithmetics.is_none() && self.reorders(strategy, index);
        // Only lanes that run along memory can take more than a dword.
        let runs_along = operand.contiguous() == Axis::Col;
        let lane_bytes = match strategy.access[index] {
            Access::Block if runs_along => 8.0,
            Access::Block | Access::Dword => 4.0,
            Access::Element => bytes.max(1.0),
        };
        let messages = match self.is_2d(strategy.access[index]) {
            true => 2.0 * (elements * bytes / 1024.0).max(1.0),
            false => GATHER_CYCLES * (elements * bytes / (lane_bytes * grf_bytes / 2.0)).max(1.0),
        };
        let is_widened = index < 2 && self.bytes != self.multiplier.input.bytes();
        messages + (u32::from(is_reordered) + u32::from(is_widened)) as f32 * elements * 4.0 / grf_bytes
    }

    /// The cycles of one k step in the engine that multiplies.
    fn math(&self, [m, n, k]: [f32; 3]) -> f32 {
        let alu_lanes = self.generation.grf_bytes as f32 / 4.0;
        match self.engine {
            // A DPAS of fewer than 8 rows still reads all of its B.
            Engine::Systolic => m.max(4.0) * n * k * self.bytes as f32 / self.generation.dpas_flops_per_eu as f32,
            Engine::Dp4a => m * n * k / (4.0 * alu_lanes),
            Engine::Mad => m * n * k / alu_lanes,
        }
    }

    fn group(&self, strategy: &Strategy) -> Group {
        let [m, n, k] = strategy.tile.map(|size| size as f32);
        let [a_share, b_share] = self.shares(strategy).map(|elements| elements as f32);
        let (is_shared, grf_bytes) = (strategy.main_loop == MainLoop::Slm, self.generation.grf_bytes as f32);
        let shared_bytes =
            if is_shared { ((m + n) * k + a_share + b_share) * self.multiplier.input.bytes() as f32 } else { 0.0 };
        let extras = self.extras(strategy);
        let alu = self.moving(strategy, 0, a_share)
            + (extras.integer + extras.float) * 4.0 / grf_bytes
            + self.moving(strategy, 1, b_share)
            + shared_bytes / 128.0
            + if is_shared { 30.0 } else { 8.0 };
        let math = self.math([m, n, k]) * (1.0 + extras.products);

        let threads = strategy.group[0] * strategy.group[1];
        let by_threads = self.threads_per_core(strategy.registers) / threads;
        let by_memory = self.generation.slm_bytes.checked_div(self.slm_bytes(strategy)).unwrap_or(u32::MAX);
        let resident = by_threads.min(by_memory);
        // A barrier keeps a group's threads in one phase, so only another group can multiply while they move data.
        let overlaps = self.engine == Engine::Systolic && (!is_shared || resident > 1);
        let thread_cycles = if overlaps { math.max(alu) } else { math + alu };
        // Lanes use only a part of each cache line that they touch.
        let loading = |index: usize, share: f32| {
            share * self.problem.operands()[index].dtype.bits() as f32 / 8.0
                * if self.is_2d(strategy.access[index]) { 1.0 } else { 4.0 }
        };
        let l1_cycles = (loading(0, a_share) + loading(1, b_share) + shared_bytes) / L1_BYTES_PER_CLOCK;
        let busiest = (thread_cycles / self.generation.eus_per_core as f32).max(l1_cycles);
        let step_latency = match strategy.main_loop {
            MainLoop::Slm => {
                alu + (math + L1_LATENCY * k / self.multiplier.depth as f32).max(MISS_LATENCY) + 2.0 * L1_LATENCY
            }
            _ if strategy.stages + strategy.prefetch == 0 => math + alu + MISS_LATENCY,
            _ => (math + alu).max(MISS_LATENCY / (strategy.stages + strategy.prefetch) as f32),
        };
        let storing = 12.0 * m * n / grf_bytes
            + self.epilogue.cycles([strategy.tile[0], strategy.tile[1]])
            + self.moving(strategy, 2, m * n);
        Group {
            resident: resident as f32,
            step_cycles: threads as f32 * busiest,
            step_latency: step_latency + l1_cycles,
            fix_up_cycles: 600.0 + MISS_LATENCY + storing * threads.div_ceil(self.generation.eus_per_core) as f32,
        }
    }
}

//! What one thread of a strategy costs: each step along k, and all that comes before and after the steps.

use super::Space;
use super::fit::fit;
use super::machine::LINE_BYTES;
use crate::gemm::{MainLoop, Role, Scalar, Strategy};
use crate::ir::Access;
use crate::layout::Axis;
use crate::types::DataType;
use crate::xe::lower::Engine;

/// In cycles, but for the lines and instructions.
#[derive(Default, Clone, Copy)]
pub(super) struct Cost {
    /// Of its EU's pipes.
    pub busy: f32,
    /// That it passes through the core's port to L1 and shared local memory.
    pub lines: f32,
    /// When it has the core to itself, and waits for no load.
    pub alone: f32,
    pub instructions: f32,
}

#[derive(Clone, Copy)]
pub(super) struct Thread {
    pub step: Cost,
    /// What a step waits for loads that hit L1, and the misses that it meets one after another if none is prefetched.
    pub hit_cycles: f32,
    pub misses: f32,
    /// How many steps before their use its loads are sent.
    pub steps_ahead: f32,
    /// For which a step leaves the pipe of its products idle.
    pub idle_cycles: f32,
    pub start: Cost,
    /// Of a whole tile.
    pub finish: Cost,
}

impl Space<'_> {
    /// Whether a load is followed at once by instructions that need it.
    pub(super) fn waits_for_load(&self, strategy: &Strategy) -> bool {
        let is_packed = |role: Role| {
            matches!(strategy.access[role as usize], Access::Element | Access::Unaligned)
                && self.problem.operand(role).dtype.bits() < 32
        };
        is_packed(Role::A) || is_packed(Role::B)
    }

    /// Moves `lines` of an operand, each `run` elements long, between memory and registers.
    fn moving(&self, role: Role, access: Access, run: u32, lines: u32) -> Cost {
        let (operand, fit, grf_bytes) = (self.problem.operand(role), fit(), self.generation.grf_bytes as f32);
        let bytes = operand.dtype.bits() as f32 / 8.0;
        // Registers always run along the matrix's columns, so these are transposed on the way.
        let (crosses, run_bytes, lines) = (operand.contiguous() == Axis::Row, run as f32 * bytes, lines as f32);
        if operand.is_packed && role != Role::C {
            // Each block message needs its address.
            let (all, each) = (lines * run_bytes, if self.target.has_int64() { 1.0 } else { 4.0 });
            let messages = (all / (8.0 * grf_bytes)).max(1.0);
            let (instructions, response) = ((1.0 + each) * (messages + 1.0), all / grf_bytes * fit.response_cycles);
            let alone = fit.block_cycles / 4.0 * instructions + response;
            return Cost { busy: instructions, lines: all / LINE_BYTES, alone, instructions };
        }
        if self.is_2d(access) {
            let across = (run_bytes / if crosses { 32.0 } else { LINE_BYTES }).max(1.0);
            let messages = across * (lines / if role == Role::C { 8.0 } else { 32.0 }).max(1.0);
            let alone = fit.block_cycles * messages + lines * run_bytes / grf_bytes * fit.response_cycles;
            return Cost { busy: messages, lines: across * lines, alone, instructions: 2.0 * messages };
        }
        let most_lanes = grf_bytes / 2.0;
        let (lanes, lane_bytes) = match access {
            Access::Block if crosses && self.engine == Engine::Systolic => (lines.min(most_lanes / 2.0), 16.0),
            Access::Block if crosses => (lines.min(most_lanes), 16.0),
            Access::Block => (most_lanes, 8.0),
            Access::Element => (most_lanes, bytes.max(1.0)),
            _ => (most_lanes, bytes.max(4.0)),
        };
        let messages = (lines * run_bytes / (lanes * lane_bytes)).max(1.0);
        let lanes = (lines * run_bytes / messages / lane_bytes).max(8.0);
        let touched = match crosses {
            true => lines.min(lanes * (lane_bytes / 4.0).min(1.0)),
            false => (lanes * lane_bytes / run_bytes.min(if role == Role::A { 32.0 } else { LINE_BYTES })).max(1.0),
        };
        let (is_emulated, is_packed) = (!self.target.has_int64(), lane_bytes < 4.0 || access == Access::Unaligned);
        let address = if is_emulated { lanes / 2.0 } else { lanes * 8.0 / grf_bytes };
        let data = lanes * (lane_bytes.max(4.0) * f32::from(role != Role::C) + 4.0 * f32::from(is_packed)) / grf_bytes;
        let each = if is_emulated { fit.emulated_gather_cycles } else { fit.gather_cycles };
        Cost {
            busy: messages * (address + data + 2.0) * fit.gather_busy,
            lines: messages * touched * if access == Access::Block { 1.0 } else { fit.straddling },
            alone: messages * (each + lanes * fit.lane_cycles),
            instructions: messages * (3.0 + data / 2.0 + if is_emulated { address } else { address / 2.0 }),
        }
    }

    /// A step's products: their time in the engine, and in a thread alone; and their instructions.
    fn products(&self, [m, n, k]: [f32; 3]) -> Cost {
        let (fit, grf_bytes, depth) = (fit(), self.generation.grf_bytes as f32, self.multiplier.depth as f32);
        if self.engine == Engine::Systolic {
            let (rows, row_cycles) = (m.min(8.0), 8.0 * grf_bytes / self.generation.dpas_flops_per_eu as f32);
            let instructions = m / rows * (4.0 * n / grf_bytes) * (k / depth);
            // Outside a chain, a DPAS reads all of its operands, two registers a clock.
            let busy = instructions * (rows * row_cycles).max(if m > 8.0 { 0.0 } else { 4.0 + 0.75 * rows });
            return Cost { busy, lines: 0.0, alone: busy.max(k / depth * fit.dpas_cycles), instructions };
        }
        let sums = if self.engine == Engine::Dp4a { k / 4.0 } else { k };
        let slowdown = if self.multiplier.input == DataType::F64 { self.machine.double_slowdown } else { 1.0 };
        let (instructions, passes) = (m * n / 16.0 * sums, 64.0 / grf_bytes * slowdown);
        let alone = (instructions * passes.max(2.0)).max(sums * 11.0);
        Cost { busy: instructions * passes * fit.mad_busy, lines: 0.0, alone, instructions }
    }

    /// Of the strategy's group, only the slm loop's depends on.
    pub(super) fn thread(&self, strategy: &Strategy) -> Thread {
        let (fit, is_shared) = (fit(), strategy.main_loop == MainLoop::Slm);
        let ([m, n, k], shares, extras) = (strategy.tile, self.shares(strategy), self.extras(strategy));
        let dwords = self.generation.grf_bytes as f32 / 4.0;

        let (mut loads, mut start) = (Cost::default(), fit.start_cycles);
        let (mut integer, mut float, mut misses) = (extras.integer / dwords, extras.float / dwords, 0.0f32);
        for (index, role) in [Role::A, Role::B].into_iter().enumerate() {
            let (operand, access) = (self.problem.operand(role), strategy.access[index]);
            let (along_k, line) = (Some(operand.contiguous()) == role.k_axis(), 512 / operand.dtype.bits());
            let run = match along_k {
                true => k,
                false if is_shared => line.min(strategy.group_tile()[index]),
                false => strategy.tile[index],
            };
            let run = run.min(shares[index]).max(1);
            loads = loads + self.moving(role, access, run, (shares[index] / run).max(1));
            misses = misses.max(if along_k { (k as f32 / line as f32).min(1.0) } else { 1.0 });
            start += if self.comes_in_blocks(&strategy.access, index) { 0.0 } else { fit.gather_start_cycles };
            if self.arithmetics.is_none() {
                integer += f32::from(self.reorders(strategy, index)) * shares[index] as f32 / dwords * fit.reorder_busy;
                float += f32::from(self.bytes != self.multiplier.input.bytes()) * shares[index] as f32 / dwords;
            }
        }
        let products = self.products([m, n, k].map(|size| size as f32)) * (1.0 + extras.products);
        let converting = (integer + float) * fit.convert_busy;
        let lookup_cycles = if self.looks_ahead { fit.block_lookup_cycles } else { fit.lookup_cycles };
        let mut step = loads + products;
        step.alone += converting * dwords / 8.0 * fit.convert_cycles + extras.lookups * lookup_cycles;
        step.alone += fit.loop_cycles / strategy.stages.max(1) as f32;
        step.instructions += (integer + float) / 2.0 + 4.0;
        let mut integer = integer * fit.convert_busy + loads.busy + fit.loop_busy;
        if is_shared {
            let lines =
                ((m + n) * k + shares[0] + shares[1]) as f32 * self.multiplier.input.bytes() as f32 / LINE_BYTES;
            integer += lines * fit.shared_busy + fit.barrier_busy;
            step.lines += lines;
            step.alone +=
                fit.barrier_cycles + lines * fit.shared_cycles + (k / self.multiplier.depth) as f32 * fit.fetch_cycles;
            step.instructions += lines / 2.0 + 16.0;
        }
        let float = float * fit.convert_busy;
        let pipes = match self.engine {
            _ if !self.machine.has_two_pipes => [products.busy + integer + float, 0.0, 0.0],
            Engine::Systolic => [products.busy, integer, float],
            Engine::Dp4a => [0.0, products.busy + integer, float],
            Engine::Mad => [0.0, integer, products.busy + float],
        };
        // Without DPAS or 64-bit sums, a step keeps each pipe busy in turn for a long while. Threads then fall into
        // step unless their loads run ahead, as in the slm loop.
        let has_long_phases = self.machine.has_two_pipes && self.engine != Engine::Systolic && !self.target.has_int64();
        // Pipes never overlap wholly, and least where a barrier keeps the threads in one phase.
        let clash = if is_shared && !has_long_phases { fit.shared_clash } else { fit.clash };
        let most = pipes[0].max(pipes[1]).max(pipes[2]);
        step.busy = most + clash * (pipes.iter().sum::<f32>() - most);

        let waits = self.waits_for_load(strategy);
        let steps_ahead = if waits || is_shared { 0.0 } else { strategy.stages as f32 };
        let rounds = 1.0 + f32::from(waits) * loads.instructions * fit.rounds_per_instruction;
        start += f32::from(self.problem.batch_dims) * fit.batch_cycles + f32::from(is_shared) * fit.shared_start_cycles;
        start *= if self.target.has_int64() { 1.0 } else { fit.emulated_start };
        let is_in_step = has_long_phases && steps_ahead == 0.0 && !is_shared;
        let exposed = fit.addressing_exposed * (strategy.registers as f32 / 128.0).powi(2);
        let clearing = (m * n) as f32 / dwords;
        Thread {
            step,
            hit_cycles: if steps_ahead > 0.0 { 0.0 } else { fit.hit_cycles * rounds },
            misses: misses * rounds * if is_shared && !waits { fit.shared_misses } else { 1.0 },
            steps_ahead,
            idle_cycles: if is_in_step { loads.alone * exposed } else { 0.0 },
            start: Cost {
                busy: start * fit.start_busy + clearing,
                lines: 4.0,
                alone: start + clearing * dwords / 8.0,
                instructions: start / 4.0 + steps_ahead * loads.instructions,
            },
            finish: self.finish(strategy),
        }
    }

    fn finish(&self, strategy: &Strategy) -> Cost {
        let (fit, [m, n, _], access) = (fit(), strategy.tile, strategy.access[2]);
        let stores = self.moving(Role::C, access, n, m);
        let moves = 1.0 + self.epilogue.matrices() as f32;
        let (computing, dwords) =
            (self.epilogue.cycles([m, n]) * fit.epilogue_busy, self.generation.grf_bytes as f32 / 4.0);
        let reads = self.has_sides || self.problem.beta != Scalar::Zero;
        let waiting = if self.is_2d(access) { 0.0 } else { fit.gather_finish_cycles };
        let waiting = waiting + f32::from(reads) * self.machine.miss_cycles * fit.side_misses;
        let own = Cost {
            busy: computing + waiting * fit.start_busy,
            lines: 0.0,
            alone: computing * dwords / 8.0 + waiting,
            instructions: computing / 2.0,
        };
        stores * moves + own
    }
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            busy: self.busy + other.busy,
            lines: self.lines + other.lines,
            alone: self.alone + other.alone,
            instructions: self.instructions + other.instructions,
        }
    }
}

impl std::ops::Mul<f32> for Cost {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        let [busy, lines, alone, instructions] =
            [self.busy, self.lines, self.alone, self.instructions].map(|it| it * factor);
        Self { busy, lines, alone, instructions }
    }
}

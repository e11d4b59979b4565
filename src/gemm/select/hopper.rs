//! Hopper's strategies, and those of its direct loop in particular: what each costs a multiprocessor.

use super::cost::{self, Group, Machine};
use super::{Entry, ring};
use crate::error::first_broken;
use crate::gemm::arithmetic::{Arithmetic, Use};
use crate::gemm::mainloop::tma::{self, REGISTER_FILE};
use crate::gemm::{MainLoop, Operand, Problem, Sizes, Strategy, access, split};
use crate::ir::Access;
use crate::layout::Axis;
use crate::ptx::{self, LANES};
use crate::target::Target;
use crate::types::DataType;

// CUDA programming guide, compute capability 9.0. A quarter of the register file serves each fourth warp.
const MAX_REGISTERS: u32 = 255;
/// What every driver lets a kernel declare.
pub(super) const STATIC_SHARED_BYTES: u32 = 48 << 10;
const SCHEDULERS: u32 = 4;
const MISS_LATENCY: f32 = 900.0;
/// The direct and stream loops launch a work-group for each tile, up to this many.
pub(super) const MAX_GROUPS: u32 = 1 << 16;

/// For a row-major C.
pub(super) fn broken_rule(problem: &Problem, strategy: &Strategy) -> Option<&'static str> {
    match strategy.main_loop {
        MainLoop::Slm | MainLoop::Stream => Some("the slm loop runs only on Xe"),
        // Only a grid's first dimension may be longer than 65535.
        _ if strategy.persistent == 0 => Some("persistent must give the most work-groups to launch"),
        MainLoop::Tma | MainLoop::Async => ring::broken_rule(problem, strategy),
        MainLoop::Direct if strategy.prefetch > 0 => Some("prefetch must be 0"),
        MainLoop::Direct => broken_direct_rule(problem, strategy),
    }
}

fn broken_direct_rule(problem: &Problem, strategy: &Strategy) -> Option<&'static str> {
    let Strategy { tile, registers, .. } = *strategy;
    first_broken(&[
        (
            ptx::mma_layouts(problem.a.dtype, tile).is_ok(),
            "the tile must be powers of two: at least 8 on C's contiguous axis, 16 on the other (4 for f32) \
             and 32 bytes along k (4 for f32)",
        ),
        (split::shared_bytes(problem, strategy) <= STATIC_SHARED_BYTES, "the slices' sums do not fit shared memory"),
        (registers <= MAX_REGISTERS, "registers must be at most 255"),
        (registers_needed(problem, strategy) <= registers, "the tile and its stages need more registers"),
    ])
    .or_else(|| (resident(strategy) == 0).then_some("the group needs more registers than a multiprocessor has"))
}

/// The direct loop's shapes follow from the type that it multiplies.
pub(super) fn as_multiplied(target: &Target, problem: &Problem) -> Problem {
    let dtype = Arithmetic::new(target, problem, Use::ManyRows).input();
    Problem { a: Operand { dtype, ..problem.a }, ..*problem }
}

/// Work-groups of the direct or stream loop that fit a multiprocessor. A lane's registers come in eights.
pub(super) fn resident(strategy: &Strategy) -> u32 {
    let warps = REGISTER_FILE / SCHEDULERS / (LANES * strategy.registers.next_multiple_of(8)) * SCHEDULERS;
    warps.min(32) / strategy.computing_subgroups()
}

/// The elements of A and of B that a lane loads in a step of the direct loop.
fn lane_elements(problem: &Problem, strategy: &Strategy) -> [u32; 2] {
    let [m, n, k] = strategy.tile;
    if problem.a.dtype == DataType::F32 { [m / 4 * k, n / 8 * k] } else { [m * k / LANES, n * k / LANES] }
}

/// An estimate, with room for addresses and masks. The driver's assembler has the last word.
fn registers_needed(problem: &Problem, strategy: &Strategy) -> u32 {
    let [a, b] = lane_elements(problem, strategy);
    let operands = (a + b) * problem.a.dtype.bytes() / 4 * strategy.stages.max(1);
    strategy.tile[0] * strategy.tile[1] / LANES + operands + 48
}

/// For A, B and C.
pub(super) fn best_access(target: &Target, problem: &Problem, sizes: &Sizes, main_loop: MainLoop) -> [Access; 3] {
    let footprints = sizes.footprints(problem);
    [0, 1, 2].map(|index| {
        let mover = tma::mover(problem, main_loop, index);
        let is_ragged = access::broken_chunk_rule(target, mover, index, Access::Block, &footprints[index]).is_some();
        let choices = &[Access::Block, Access::Dword][usize::from(is_ragged)..];
        access::best(target, choices, &footprints[index], problem.operands()[index].alignment)
    })
}

/// Every strategy worth ranking, and the entry that takes any operands.
pub(super) fn candidates(target: &Target, problem: &Problem, sizes: &Sizes) -> (Vec<Entry>, Entry) {
    let direct_access = best_access(target, problem, sizes, MainLoop::Direct);
    let search = Search { target, problem: &as_multiplied(target, problem), sizes };

    // No tile needs to be twice as large as C.
    let suits = |strategy: &Strategy, least: [u32; 2]| {
        let ([height, width], [m, n]) = (strategy.group_tile(), [sizes.m, sizes.n].map(|extent| 2 * extent));
        (height <= least[0] || i64::from(height) < m) && (width <= least[1] || i64::from(width) < n)
    };
    let mut entries = ring::candidates(target, problem, sizes);

    let shapes = [([16, 8], [1, 1]), ([16, 32], [1, 1]), ([32, 32], [2, 2]), ([32, 64], [4, 2])];
    // For each mma.sync the assembler copies A's registers into order, and around the largest tile that spills.
    let shapes = shapes.into_iter().take(if search.problem.a.dtype == DataType::F32 { 4 } else { 3 });
    let direct = shapes.map(|(tile, group)| search.direct(tile, group, direct_access));
    // Where there is a ring, the direct loop comes after it.
    let after = entries.iter().fold(0.0, |last, entry| entry.modelled_cycles.max(last));
    entries.extend(direct.filter(|s| suits(s, [16, 8])).map(|s| search.entry(s, after)));
    (entries, search.entry(search.direct([16, 8], [1, 1], [Access::Element; 3]), after))
}

struct Search<'a> {
    target: &'a Target,
    problem: &'a Problem,
    sizes: &'a Sizes,
}

impl Search<'_> {
    fn direct(&self, [m, n]: [u32; 2], group: [u32; 2], access: [Access; 3]) -> Strategy {
        let bytes = self.problem.a.dtype.bytes();
        // Narrow elements that come one by one are packed at once, so loading them ahead hides nothing.
        let in_words = bytes == 4 || !access[..2].contains(&Access::Element);
        let k = match self.problem.a.dtype {
            DataType::F32 if m * n >= 1024 => 4,
            DataType::F32 => 8,
            DataType::F64 => 8,
            _ if in_words => 64 / bytes,
            _ => 32 / bytes,
        };
        Strategy {
            group,
            stages: if in_words { 1 + u32::from(bytes == 4 || m * n < 1024) } else { 0 },
            registers: MAX_REGISTERS,
            band: 8,
            persistent: MAX_GROUPS,
            access,
            ..Strategy::new(MainLoop::Direct, [m, n, k])
        }
    }

    fn entry(&self, strategy: Strategy, after: f32) -> Entry {
        // Each matrix of a batch has its share of the device.
        let cores = self.target.eu_count as f32 / self.sizes.batch_count().max(1) as f32;
        let machine =
            Machine { cores, launch_cycles: 5000.0, cache_bytes_per_clock: 52.0, memory_bytes_per_clock: 13.0 * cores };
        let group = self.direct_group(&strategy);
        Entry { strategy, modelled_cycles: after + cost::cycles(&machine, &group, self.problem, self.sizes, &strategy) }
    }

    /// The time to store a work-group's tile of C.
    fn store_cycles(&self, strategy: &Strategy) -> f32 {
        let [height, width] = strategy.group_tile();
        let bytes_per_clock = if strategy.access[2] == Access::Block { 48.0 } else { 12.0 };
        (height * width * self.problem.c.dtype.bytes()) as f32 / bytes_per_clock
    }

    fn direct_group(&self, strategy: &Strategy) -> Group {
        let ([m, n, k], bytes) = (strategy.tile, self.problem.a.dtype.bytes());
        let elements = lane_elements(self.problem, strategy);
        // A load takes the L1 cache about a clock for each line that its lanes touch.
        let loading = [(0, Axis::Col), (1, Axis::Row)].map(|(index, k_axis)| {
            let along_k = self.problem.operands()[index].contiguous() == k_axis;
            let vector = match strategy.access[index] {
                Access::Block if along_k => 16 / bytes,
                Access::Block => 4,
                Access::Dword => (4 / bytes).max(1),
                Access::Element | Access::Unaligned => 1,
            };
            (elements[index] / vector).max(1) * if along_k { 8 } else { 4 }
        });
        let loading = (loading[0] + loading[1]) as f32;
        let math = (m * n * k) as f32 / if bytes == 4 { 128.0 } else { 2560.0 / bytes as f32 };
        let warps = (strategy.group[0] * strategy.group[1]) as f32;
        Group {
            resident: resident(strategy) as f32,
            step_cycles: warps * loading.max(math),
            step_latency: SCHEDULERS as f32 * math + loading + 0.5 * MISS_LATENCY / strategy.stages.max(1) as f32,
            fix_up_cycles: MISS_LATENCY + self.store_cycles(strategy),
        }
    }
}

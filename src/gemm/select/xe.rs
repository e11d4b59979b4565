//! The strategies of Xe targets, and what each costs a core.

use super::Entry;
use super::cost::{self, Group, Machine};
use crate::error::{Result, unsupported};
use crate::gemm::{MainLoop, Problem, Sizes, Strategy, access};
use crate::ir::Access;
use crate::layout::Axis;
use crate::target::{Target, XeGeneration};
use crate::types::DataType;

const LANES: u32 = 16;
/// IGC's latency table has 45 cycles for an L1 hit and 200 for L3; a miss is taken as twice that.
const L1_LATENCY: f32 = 45.0;
const MISS_LATENCY: f32 = 400.0;
const L1_BYTES_PER_CLOCK: f32 = 256.0;
/// Instructions for one gathered message, of 32 lanes.
const GATHER_INSTRUCTIONS: f32 = 7.0;

/// For a row-major C.
pub(super) fn broken_rule(target: &Target, problem: &Problem, strategy: &Strategy) -> Option<&'static str> {
    let generation = target.xe()?;
    let Strategy { tile: [m, n, k], group, registers, band, .. } = *strategy;
    let dword = 4 / problem.a.dtype.bytes();
    let short_lines = strategy.access[0] != Access::Element && problem.a.contiguous() == Axis::Row && m < dword;
    let rules = [
        (
            strategy.main_loop == MainLoop::Direct && strategy.persistent == 0,
            "only the direct, non-persistent loop runs here",
        ),
        (
            [m, n, k, group[0], group[1], band].iter().all(|size| size.is_power_of_two()),
            "tile, group and band sizes must be powers of two",
        ),
        (n >= LANES, "the tile must be at least 16 long on C's contiguous axis"),
        (k >= 8 * dword, "the tile's k must be at least 32 bytes"),
        (!short_lines, "a tile shorter than 4 bytes on an operand's contiguous axis needs element access"),
        (registers == 128 || registers == 256, "registers must be 128 or 256"),
        (group[0] * group[1] <= threads_per_core(generation, registers), "the group has more threads than a core"),
        (target.has_systolic || problem.a.dtype == DataType::F32, "this type needs a systolic array"),
    ];
    rules.into_iter().find(|rule| !rule.0).map(|rule| rule.1)
}

fn threads_per_core(generation: &XeGeneration, registers: u32) -> u32 {
    generation.eus_per_core * generation.threads_per_eu * 128 / registers.max(128)
}

/// The best work-group for each tile, and the entry that always fits.
pub(super) fn candidates(target: &Target, problem: &Problem, sizes: &Sizes) -> Result<(Vec<Entry>, Entry)> {
    let Some(generation) = target.xe() else { unsupported!("{} is not an Xe target", target.arch) };
    if !target.has_systolic && problem.a.dtype != DataType::F32 {
        unsupported!("{} needs a systolic array, and this {} has none", problem.a.dtype, target.arch);
    }
    let footprints = sizes.footprints(problem);
    let best = |index: usize| {
        access::best(target, &[Access::Block, Access::Dword], &footprints[index], problem.operands()[index].alignment)
    };
    let search = Search { target, generation, problem, sizes, access: [0, 1, 2].map(best) };

    // No tile needs to be twice as large as C.
    let up_to = |sizes: &'static [u32], extent: i64| {
        sizes.iter().copied().filter(move |&size| size == sizes[0] || i64::from(size) < 2 * extent)
    };
    let mut entries = Vec::with_capacity(24);
    for m in up_to(&[1, 2, 4, 8, 16, 32], sizes.m).filter(|&m| m >= 8 || i64::from(m) >= sizes.m) {
        entries.extend(up_to(&[16, 32, 64], sizes.n).filter_map(|n| search.best_group(search.strategy(m, n)?)));
    }
    let tile = [1, LANES, 32 / problem.a.dtype.bytes()];
    let smallest = search.entry(Strategy { tile, access: [Access::Element; 3], ..SIMPLEST });
    Ok((entries, smallest))
}

const SIMPLEST: Strategy = Strategy {
    main_loop: MainLoop::Direct,
    tile: [1, LANES, 32],
    group: [1, 1],
    stages: 0,
    prefetch: 0,
    registers: 128,
    band: 1,
    persistent: 0,
    access: [Access::Element; 3],
};

struct Search<'a> {
    target: &'a Target,
    generation: &'a XeGeneration,
    problem: &'a Problem,
    sizes: &'a Sizes,
    access: [Access; 3],
}

impl Search<'_> {
    fn is_systolic(&self) -> bool {
        self.problem.a.dtype != DataType::F32
    }

    /// The deepest pipeline that fits the registers around an m × n tile, in a group of one.
    fn strategy(&self, m: u32, n: u32) -> Option<Strategy> {
        let bytes = self.problem.a.dtype.bytes();
        let mut access = self.access;
        if self.problem.a.contiguous() == Axis::Row && m * bytes < 4 {
            access[0] = Access::Element;
        }
        let in_blocks = access[0] == Access::Block && access[1] == Access::Block;
        // A cache line of k per step, unless that makes the loop's code long.
        let k = if in_blocks && (self.is_systolic() || m * n <= 256) { 64 } else { 32 } / bytes;
        let steps = (self.sizes.k as u32).div_ceil(k);
        let deepest = match (in_blocks, self.is_systolic()) {
            (false, _) => 0,
            (true, false) => 1,
            (true, true) if m <= 8 => 4,
            (true, true) => 2,
        };
        let prefetch = if steps > 8 && access[..2].contains(&Access::Block) { 3 } else { 0 };
        let strategy = Strategy { tile: [m, n, k], prefetch, access, ..SIMPLEST };
        let depths = [4, 2, 1, 0].into_iter().filter(|&stages| stages <= deepest && 2 * stages <= steps);
        let least = deepest.min(1).min(steps / 2);
        [128, 256]
            .into_iter()
            .flat_map(|registers| {
                depths.clone().filter(|&stages| stages >= least).map(move |stages| Strategy {
                    stages,
                    registers,
                    ..strategy
                })
            })
            .find(|strategy| self.registers_needed(strategy) <= strategy.registers)
    }

    fn reorders_a(&self, strategy: &Strategy) -> bool {
        self.is_systolic() && strategy.access[0] == Access::Block && self.problem.a.contiguous() == Axis::Row
    }

    /// An estimate; the allocator has the last word.
    fn registers_needed(&self, strategy: &Strategy) -> u32 {
        let [m, n, k] = strategy.tile;
        let registers = |elements: u32, bytes: u32| (elements * bytes).div_ceil(self.generation.grf_bytes);
        let [a, b] = [m, n].map(|extent| registers(extent * k, self.problem.a.dtype.bytes()));
        let reordered = if self.reorders_a(strategy) { a } else { 0 };
        let addressing =
            if strategy.access[..2] == [Access::Block; 2] { 16 + strategy.stages * (2 + n / 8) } else { 48 };
        let main_loop = (a + b) * strategy.stages.max(1) + reordered + addressing;
        let epilogue = 2 * m + if strategy.access[2] == Access::Block { 12 } else { 32 };
        registers(m * n, 4) + main_loop.max(epilogue)
    }

    fn best_group(&self, strategy: Strategy) -> Option<Entry> {
        let threads = threads_per_core(self.generation, strategy.registers).min(32);
        let tiles =
            [(self.sizes.m, 0), (self.sizes.n, 1)].map(|(extent, axis)| (extent as u32).div_ceil(strategy.tile[axis]));
        let along = |axis: usize| [1, 2, 4, 8, 16].into_iter().filter(move |&size| size == 1 || size < 2 * tiles[axis]);
        let groups = along(0).flat_map(|rows| along(1).map(move |cols| [rows, cols]));
        let mut best = groups
            .filter(|group| group[0] * group[1] <= threads)
            .map(|group| self.entry(Strategy { group, ..strategy }))
            .min_by(|a, b| a.modelled_cycles.total_cmp(&b.modelled_cycles))?;
        // Make the groups that run together a square, if there are more than those.
        let [rows, cols] = [0, 1].map(|axis| tiles[axis].div_ceil(best.strategy.group[axis]));
        let cores = self.target.eu_count.div_ceil(self.generation.eus_per_core);
        if u64::from(rows) * u64::from(cols) > cores.into() {
            best.strategy.band = 1 << cores.isqrt().min(rows).min(64).max(1).ilog2();
        }
        Some(best)
    }

    fn entry(&self, strategy: Strategy) -> Entry {
        let cores = self.target.eu_count.div_ceil(self.generation.eus_per_core) as f32;
        let machine = Machine {
            cores,
            launch_cycles: 5000.0,
            cache_bytes_per_clock: 32.0,
            memory_bytes_per_clock: cores * if self.target.is_integrated { 7.0 } else { 9.0 },
        };
        let modelled_cycles = cost::cycles(&machine, &self.group(&strategy), self.problem, self.sizes, &strategy);
        Entry { strategy, modelled_cycles }
    }

    fn group(&self, strategy: &Strategy) -> Group {
        let [m, n, k] = strategy.tile.map(|size| size as f32);
        let bytes = self.problem.a.dtype.bytes() as f32;
        let moving = |index: usize, elements: f32| match strategy.access[index] {
            Access::Block => 2.0 * (elements * bytes / 1024.0).max(1.0),
            Access::Dword => GATHER_INSTRUCTIONS * (elements * bytes / 128.0).max(1.0),
            Access::Element => GATHER_INSTRUCTIONS * (elements / 32.0).max(1.0),
        };
        let reordering = if self.reorders_a(strategy) { m * k * bytes / 32.0 } else { 0.0 };
        let alu = moving(0, m * k) + moving(1, k * n) + reordering + 8.0;
        let (math, thread_cycles) = if self.is_systolic() {
            // A DPAS of fewer than 8 rows still reads all of its B.
            let math = m.max(4.0) * n * k * bytes / self.generation.dpas_flops_per_eu as f32;
            (math, math.max(alu))
        } else {
            let math = m * n * k / LANES as f32;
            (math, math + alu)
        };

        let threads = strategy.group[0] * strategy.group[1];
        let l1_cycles = (m + n) * k * bytes / L1_BYTES_PER_CLOCK;
        let busiest = (thread_cycles / self.generation.eus_per_core as f32).max(l1_cycles);
        let ahead = (strategy.stages + strategy.prefetch).max(1) as f32;
        let waiting = (MISS_LATENCY / ahead).max(L1_LATENCY / strategy.stages.max(1) as f32);
        Group {
            resident: (threads_per_core(self.generation, strategy.registers) / threads) as f32,
            step_cycles: threads as f32 * busiest,
            step_latency: (math + alu).max(waiting) + l1_cycles,
            fix_up_cycles: 600.0 + MISS_LATENCY + (m * n / 4.0 + moving(2, m * n)) * threads.div_ceil(8) as f32,
        }
    }
}

//! What a launch of the tma or async loop takes, in clocks.
//!
//! The constants are fitted to timings on an H100 SXM at 1.755 GHz, with operands that are not in the cache.

use crate::gemm::epilogue::Demands;
use crate::gemm::mainloop::tma::{Engine, Feed, Plan};
use crate::gemm::{Footprint, Problem, Sizes, Strategy};
use crate::ir::Access;
use crate::ir::hopper::{MAX_LINE_BYTES, WARPGROUP, WGMMA_ROWS};
use crate::ptx::{CACHE_LINE_BYTES, LANES};
use crate::target::Target;

/// The launch itself, and the wait for the first stage.
const LAUNCH: f32 = 5500.0;
const TENSOR_MAPS: f32 = 1150.0;
/// From a stage's being free to its being full.
const STAGE_LATENCY: f32 = 1830.0;
/// The barriers and addresses of one step of the producers.
const LEAST_STEP: f32 = 210.0;
/// Bytes in a clock, for each multiprocessor that the device has.
const MEMORY_RATE: f32 = 12.2;
const CACHE_RATE: f32 = 108.0;
/// For work-groups that are each at another k, and so share no read.
const UNSHARED_RATE: f32 = 32.0;

/// One strategy on one problem, with any split.
pub(super) struct Model {
    pub tiles: u64,
    cores: u64,
    groups: u64,
    steps: u64,
    start: f32,
    /// What a step of one work-group takes of its multiprocessor.
    busy: f32,
    /// What a step adds to that when no other warpgroup fills the gaps.
    alone: f32,
    /// The time of a step on a multiprocessor that is otherwise idle.
    latency: f32,
    /// The whole launch's traffic with the L2 cache and with memory.
    traffic: f32,
    /// One tile's share of that, if no other tile shares its reads.
    unshared_traffic: f32,
    /// One tile's epilogue.
    finish: f32,
    sum_bytes: f32,
    /// A consumer's registers for its own sums, and for those of other work-groups.
    sum_registers: [u64; 2],
}

/// The time of things that go on at once. They never overlap perfectly, so the shorter ones count a little.
fn overlapped<const N: usize>(times: [f32; N]) -> f32 {
    times.iter().map(|&time| f64::from(time).powi(4)).sum::<f64>().sqrt().sqrt() as f32
}

/// Whether a large operand's lines start within cache lines. Each read then takes two requests, and those of neighbouring
/// multiprocessors no longer merge.
fn straddles(operand: &Footprint, access: Access) -> bool {
    let line = i64::from(CACHE_LINE_BYTES);
    access == Access::Block && operand.width_bytes() >= 8 * line && operand.pitch_bytes() % line != 0
}

/// What the producers' lanes do for an operand in a step, and how long they wait for their own loads.
fn feeding(problem: &Problem, plan: &Plan, strategy: &Strategy, index: usize, straddles: bool) -> [f32; 2] {
    let elements = plan.panels[index].shape.iter().product::<u32>() as f32 / (WARPGROUP * LANES) as f32;
    let (bytes, staging) = (elements * plan.recipe.bytes() as f32, plan.recipe.operands[index]);
    match (plan.feeds[index], strategy.access[index]) {
        (Feed::Tma, _) => [0.0; 2],
        (Feed::Async, Access::Block) => [if straddles { 2.0 } else { 0.15 } * bytes, 0.0],
        (Feed::Async, _) => [2.9 * bytes, 0.0],
        (Feed::Registers, access) => {
            let is_turned = staging.contiguous != problem.operands()[index].contiguous();
            let work = f32::from(is_turned) * 4.2 * bytes + f32::from(staging.is_computed) * 7.6 * elements;
            if access == Access::Element { [work + 14.0 * elements, 550.0] } else { [work, 250.0] }
        }
    }
}

/// How often partial sums are flushed in a step of `k`.
fn flushes(plan: &Plan, k: u32) -> f32 {
    plan.recipe.flush.map_or(0, |depth| k / depth) as f32
}

/// What the consumers do in a step, and what they add to it if they are one warpgroup with a multiprocessor to itself.
fn multiplying(plan: &Plan, strategy: &Strategy) -> [f32; 2] {
    let ([height, width], [m, n, k]) = (strategy.group_tile().map(|extent| extent as f32), strategy.tile);
    if plan.recipe.engine == Engine::Warp {
        let products = height * width * k as f32 / 113.0;
        return [64.0 + products * (1.0 + 40.0 / (m * n) as f32), 0.16 * products];
    }
    let (rows, bytes) = (height.max((WARPGROUP * WGMMA_ROWS) as f32), (k * plan.recipe.bytes()) as f32);
    // Lines of B that are shorter than the swizzle's are written with bank conflicts.
    let b_write = match plan.panels[1].line_bytes() {
        ..64 => 4.6,
        64..MAX_LINE_BYTES => 1.7,
        _ => 0.52,
    };
    let writes = height * 0.52 + width * b_write;
    // Each 64 rows read all of B from shared memory.
    let shared = (1.14 * rows * (1.0 + width / 64.0) + writes) * bytes / 128.0;
    let flushes = flushes(plan, k);
    let flushing = flushes * rows * width / 128.0 * (1 + plan.recipe.flushed_sides().count()) as f32;
    let fence = if plan.feeds == [Feed::Tma; 2] { 0.0 } else { 40.0 };
    [(rows * width * bytes / 3830.0).max(shared).max(flushing), fence + flushes * (41.0 + 1.24 * width)]
}

impl Model {
    pub fn new(
        target: &Target,
        problem: &Problem,
        sizes: &Sizes,
        epilogue: &Demands,
        plan: &Plan,
        strategy: &Strategy,
    ) -> Self {
        let (extents, [m, n, k], cores) = (strategy.group_tile(), strategy.tile, target.eu_count as f32);
        let count = |extent: i64, step: u32| (extent as u64).div_ceil(step.into());
        let (counts, steps) = ([count(sizes.m, extents[0]), count(sizes.n, extents[1])], count(sizes.k, k));
        let [a, b, c] = problem.operands().map(|operand| operand.dtype.bits() as f32 / 8.0);
        let [rows, columns, depth, batches] = [sizes.m, sizes.n, sizes.k, sizes.batch_count()].map(|size| size as f32);
        let footprints = sizes.footprints(problem);
        let straddling = [0, 1].map(|index| straddles(&footprints[index], strategy.access[index]));
        let [a_load, b_load] = [0, 1].map(|index| [a, b][index] * if straddling[index] { 4.3 } else { 1.0 });
        let loaded = batches * depth * (rows * counts[1] as f32 * a_load + columns * counts[0] as f32 * b_load);
        let stored = batches * (rows * depth * a + depth * columns * b + rows * columns * c);

        let [[a_work, a_wait], [b_work, b_wait]] =
            [0, 1].map(|index| feeding(problem, plan, strategy, index, straddling[index]));
        let (feeding, [multiplying, alone]) = (a_work + b_work, multiplying(plan, strategy));
        // TMA is slow to fill the part of a box that lies outside its matrix.
        let filled = |index: usize| {
            let lines = (counts[index] * u64::from(extents[index])) as f32 - [rows, columns][index];
            f32::from(plan.feeds[index] == Feed::Tma && counts[index] > 1) * lines * (k * plan.recipe.bytes()) as f32
        };
        let producing = LEAST_STEP + feeding + a_wait.max(b_wait) + 41.0 * flushes(plan, k);

        let [height, width] = extents.map(|extent| extent as f32);
        let storing = height.min(rows) * width * c * if strategy.access[2] == Access::Block { 0.051 } else { 0.107 };
        let warps = strategy.group[0].min(count(sizes.m, m) as u32) * strategy.group[1];
        let sum_bytes = problem.accumulator_type().bytes();
        let tiles = (counts[0] * counts[1]).saturating_mul(sizes.batch_count() as u64);
        let own = m * n / LANES * sum_bytes / 4;
        Self {
            tiles,
            cores: target.eu_count.into(),
            groups: strategy.persistent.into(),
            steps,
            start: LAUNCH + f32::from(plan.feeds.contains(&Feed::Tma)) * TENSOR_MAPS,
            busy: overlapped([multiplying + 0.95 * feeding + 0.01 * (filled(0) + filled(1)), feeding]),
            alone: f32::from(plan.consumers == WARPGROUP) * alone,
            latency: overlapped([STAGE_LATENCY / (plan.stages - 1) as f32, producing]),
            traffic: overlapped([loaded / CACHE_RATE, stored / MEMORY_RATE]) / cores,
            unshared_traffic: loaded / UNSHARED_RATE / cores / tiles as f32,
            finish: 20.0 + storing + 3.0 * warps.div_ceil(WARPGROUP) as f32 * epilogue.cycles([m, n]),
            sum_bytes: height.min((count(sizes.m, WGMMA_ROWS) * u64::from(WGMMA_ROWS)) as f32)
                * width
                * sum_bytes as f32,
            sum_registers: [own, plan.room_for_sums.saturating_sub(own).max(32)].map(u64::from),
        }
    }

    pub fn cycles(&self, split: u32) -> f32 {
        let split = u64::from(split);
        let groups = self.groups.min(self.tiles.saturating_mul(split)).max(1);
        // Whole rounds of tiles come first. Then each work-group takes a run of the pieces of the others.
        let (rounds, pieces) = (self.tiles / groups, self.tiles % groups * split);
        let (run, resident) = (pieces.div_ceil(groups), groups.div_ceil(self.cores));
        let step = overlapped([resident as f32 * self.busy + f32::from(resident == 1) * self.alone, self.latency]);
        let [whole, cut] =
            [rounds as f32 * self.steps as f32, (run * self.steps.div_ceil(split)) as f32].map(|it| it * step);
        let is_staggered = 1 < run && run < split;
        let cut = if is_staggered { overlapped([cut, (pieces / split) as f32 * self.unshared_traffic]) } else { cut };
        let jobs = rounds as f32 + f32::from(run > 0) + f32::from(run > 1 && !split.is_multiple_of(run));
        let exchange = if run > 0 && run < split { self.exchange(split, run, pieces.div_ceil(run)) } else { 0.0 };
        self.start + overlapped([whole + cut, self.traffic]) + jobs * self.finish + exchange
    }

    /// The time in which so many work-groups store their sums, count themselves in and load those of their partners.
    fn exchange(&self, split: u64, run: u64, groups: u64) -> f32 {
        let partners = if split == 2 { 1 } else { split.min(split.div_ceil(run) + u64::from(run > 1)) };
        let [own, free] = self.sum_registers;
        let trips = if own > free { partners * own.div_ceil(free) } else { partners.div_ceil(free / own) };
        let bytes = self.sum_bytes * groups as f32 / self.cores as f32;
        1350.0 + bytes / 16.0 + 475.0 * trips as f32 + 160.0 * split as f32
    }
}

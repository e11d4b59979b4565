//! The strategies of Hopper's tma and async loops: which are legal, and which are worth ranking.

use super::Entry;
use super::hopper::{STATIC_SHARED_BYTES, best_access};
use super::ring_model::Model;
use crate::error::first_broken;
use crate::gemm::epilogue::Demands;
use crate::gemm::mainloop::tma::{self, Engine, Feed, K_AXES, Plan, Recipe};
use crate::gemm::{MainLoop, Problem, Scalar, Sizes, Strategy};
use crate::ir::Access;
use crate::ir::hopper::{MAX_LINE_BYTES, WARPGROUP, WGMMA_ROWS};
use crate::ptx::LANES;
use crate::target::Target;

/// cuTensorMapEncodeTiled: a box is no longer.
const MAX_GROUP_TILE: u32 = 256;
const MAX_STAGES: u32 = 16;

/// For a row-major C.
pub(super) fn broken_rule(problem: &Problem, strategy: &Strategy) -> Option<&'static str> {
    Recipe::of(problem).and_then(|recipe| checked_plan(problem, recipe, strategy)).err()
}

fn checked_plan(problem: &Problem, recipe: Recipe, strategy: &Strategy) -> Result<Plan, &'static str> {
    let Strategy { tile: [m, n, k], group, stages, registers, .. } = *strategy;
    let (extents, depth_bytes, warps) = (strategy.group_tile(), k * recipe.bytes(), group[0] * group[1]);
    let is_thin = extents[0] < WARPGROUP * WGMMA_ROWS;
    let of_engine = match recipe.engine {
        Engine::Wgmma => [
            (
                matches!(m, 16 | 32) && n.is_multiple_of(16) && matches!(depth_bytes, 128 | 256),
                "the tile must be a multiple of 16 on C's contiguous axis, 16 or 32 on the other, \
                 and 128 or 256 bytes along k",
            ),
            (
                group[1] == 1 && (matches!(group[0], 4 | 8 | 12) || group[0] <= 2 && m == WGMMA_ROWS),
                "the group must be 1 on C's contiguous axis, and on the other 4, 8 or 12, or with a tile of 16, 1 or 2",
            ),
        ],
        Engine::Warp => [
            (
                matches!(m, 32 | 64) && matches!(n, 32 | 64 | 128) && matches!(k, 8 | 16 | 32) && depth_bytes <= 128,
                "for f32 and f64 the tile must be 32, 64 or 128 on C's contiguous axis, 32 or 64 on the other, \
                 and 8, 16 or 32, but at most 128 bytes, along k",
            ),
            (matches!(warps, 4 | 8), "for f32 and f64 the group must have 4 or 8 subgroups"),
        ],
    };
    let common = [
        (
            recipe.engine == Engine::Warp
                || problem.computed_scales.and(problem.c.scales).is_none_or(|it| it.group[0] <= WGMMA_ROWS),
            "wgmma gives a subgroup only 16 neighbouring rows, which must hold whole groups of C's computed scales",
        ),
        (strategy.slices == 1, "the tma and async loops have one slice"),
        (stages >= 2, "the tma and async loops need at least 2 stages"),
        (extents.iter().all(|&extent| extent <= MAX_GROUP_TILE), "the group's tile must be at most 256 on each axis"),
        (
            !is_thin || recipe.engine == Engine::Warp || recipe.operands[0].contiguous == K_AXES[0],
            "a group's tile of fewer than 64 needs that operand to run along k",
        ),
        ((32..256).contains(&registers) && registers.is_multiple_of(8), "registers come in eights, from 32 to 248"),
    ];
    first_broken(&of_engine).or(first_broken(&common)).map_or(Ok(()), Err)?;

    let plan = Plan::new(problem, recipe, strategy);
    let passes_registers = |index: usize| {
        let is_turned = recipe.operands[index].contiguous != problem.operands()[index].contiguous();
        let can_turn = extents[index] >= LANES && depth_bytes == MAX_LINE_BYTES;
        plan.feeds[index] != Feed::Registers || extents[index].is_power_of_two() && (can_turn || !is_turned)
    };
    let rules = [
        (
            passes_registers(0) && passes_registers(1),
            "an operand that is converted or has element access needs a group's tile that is a power of two, \
             and if it must be transposed, one of at least 32 that is 128 bytes along k",
        ),
        (
            recipe.flushed_sides().next().is_none() || extents[0].is_power_of_two(),
            "with scales or zero points along k, the group's tile must be a power of two across C's lines",
        ),
        (
            (0..2).all(|index| plan.feeds[index] != Feed::Async || plan.is_swept_whole(index, strategy.access[index])),
            "each panel of an operand that the producers copy must take a whole number of copies from each lane",
        ),
        (plan.resident > 0, "the group needs more registers than a multiprocessor has"),
        (plan.has_registers, "the tile needs more registers"),
        (plan.bytes() <= tma::SHARED_BYTES, "the stages need more than 226 KiB of shared memory"),
    ];
    first_broken(&rules).map_or(Ok(plan), Err)
}

/// A subgroup's m, the group, and the subgroup's choices of n.
type Shapes = (u32, [u32; 2], &'static [u32]);

const WGMMA_SHAPES: [Shapes; 6] = [
    (16, [1, 1], &[16, 32, 64, 96, 128]),
    (16, [2, 1], &[16, 32, 48, 64, 128]),
    (16, [4, 1], &[16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 256]),
    (16, [8, 1], &[32, 48, 64, 80, 96, 112, 128, 160, 176, 192, 208, 256]),
    (16, [12, 1], &[64, 128, 160, 192]),
    (32, [8, 1], &[64, 128]),
];
const WARP_SHAPES: [Shapes; 3] = [(32, [1, 4], &[32]), (32, [2, 2], &[32]), (32, [4, 2], &[32, 64])];
const SPLITS: [u32; 9] = [1, 2, 3, 4, 5, 6, 8, 12, 16];
/// The best that are offered. The rest of a selection is left for those that need less of the driver and the caller.
const BEST_ENTRIES: usize = 10;
/// Each band reads all of B, which is free only while that stays in a multiprocessor's half of the L2 cache.
const MAX_REREAD_BYTES: i64 = 25 << 20;
/// The largest tile whose epilogue gains by a prefetch of its operands, in elements.
const MAX_PREFETCHED: u32 = 64 * 128;

/// The best strategies, then the best that needs no workspace, and one that fits any driver's shared memory.
pub(super) fn candidates(target: &Target, problem: &Problem, sizes: &Sizes) -> Vec<Entry> {
    let Ok(recipe) = Recipe::of(problem) else { return Vec::new() };
    let search = Search { target, problem, sizes, recipe, epilogue: Demands::of(target, problem) };
    let (mut entries, mut frugal, mut small) = (Vec::new(), None, None);
    for shape in [MainLoop::Tma, MainLoop::Async].into_iter().flat_map(|main_loop| search.shapes(main_loop)) {
        let tiles = search.counts(&shape).iter().fold(sizes.batch_count() as u64, |all, &it| all.saturating_mul(it));
        // Work-groups that share a multiprocessor only pay if there is a tile for each.
        let most = tiles.div_ceil(target.eu_count.into()).clamp(1, 3) as u32;
        for resident in 1..=most {
            let Some((strategy, plan)) = search.fitted(shape, resident, tma::SHARED_BYTES) else { break };
            let model = search.model(&plan, &strategy);
            entries.push(best_split(&model, strategy));
            if shape.main_loop == MainLoop::Async {
                keep_best(&mut frugal, Entry { strategy, modelled_cycles: model.cycles(1) });
            }
        }
        if shape.main_loop == MainLoop::Async
            && let Some((strategy, plan)) = [3, 1].iter().find_map(|&it| search.fitted(shape, it, STATIC_SHARED_BYTES))
        {
            keep_best(&mut small, Entry { strategy, modelled_cycles: search.model(&plan, &strategy).cycles(1) });
        }
    }
    entries.sort_by(|a, b| a.modelled_cycles.total_cmp(&b.modelled_cycles));
    entries.truncate(BEST_ENTRIES);
    // They are not meant to win, and the model has seen few like them.
    let last = entries.last().map_or(0.0, |entry| entry.modelled_cycles);
    for fallback in [frugal, small].into_iter().flatten() {
        if entries.iter().all(|entry| entry.strategy != fallback.strategy) {
            entries.push(Entry { modelled_cycles: fallback.modelled_cycles.max(last), ..fallback });
        }
    }
    entries
}

fn keep_best(best: &mut Option<Entry>, entry: Entry) {
    if best.is_none_or(|best| entry.modelled_cycles < best.modelled_cycles) {
        *best = Some(entry);
    }
}

fn best_split(model: &Model, strategy: Strategy) -> Entry {
    let cut_tiles = (model.tiles % u64::from(strategy.persistent)) as u32;
    // Up to 8 pieces may even out the last round. More only serve to give each work-group one.
    let most = strategy.persistent.checked_div(cut_tiles).map_or(1, |most| most.max(8));
    let entry = |split| Entry { strategy: Strategy { split, ..strategy }, modelled_cycles: model.cycles(split) };
    let entries = SPLITS.into_iter().filter(|&split| split <= most).map(entry);
    entries.min_by(|a, b| a.modelled_cycles.total_cmp(&b.modelled_cycles)).expect("one split is 1")
}

struct Search<'a> {
    target: &'a Target,
    problem: &'a Problem,
    sizes: &'a Sizes,
    recipe: Recipe,
    epilogue: Demands,
}

impl Search<'_> {
    /// The rows and the columns of tiles.
    fn counts(&self, shape: &Strategy) -> [u64; 2] {
        let [height, width] = shape.group_tile();
        [(self.sizes.m, height), (self.sizes.n, width)].map(|(extent, step)| (extent as u64).div_ceil(step.into()))
    }

    fn model(&self, plan: &Plan, strategy: &Strategy) -> Model {
        Model::new(self.target, self.problem, self.sizes, &self.epilogue, plan, strategy)
    }

    /// Strategies that still lack their stages, registers and schedule.
    fn shapes(&self, main_loop: MainLoop) -> Vec<Strategy> {
        let Self { target, problem, sizes, recipe, .. } = *self;
        let access = best_access(target, problem, sizes, main_loop);
        let has_map = |index: usize| access[index] == Access::Block && recipe.operands[index].is_as_stored;
        if main_loop == MainLoop::Tma && !has_map(0) && !has_map(1) {
            return Vec::new();
        }
        let reads_late = problem.beta != Scalar::Zero || problem.sides().next().is_some();
        let table: &[Shapes] = if recipe.engine == Engine::Wgmma { &WGMMA_SHAPES } else { &WARP_SHAPES };
        let is_copied = recipe.operands[0].is_as_stored && access[0] != Access::Element;
        let can_be_thin = recipe.engine == Engine::Wgmma && is_copied && problem.a.contiguous() == K_AXES[0];
        let (least_height, mut shapes) = (if can_be_thin { 32 } else { 64 }, Vec::new());
        for (m, n, group) in table.iter().flat_map(|&(m, group, all)| all.iter().map(move |&n| (m, n, group))) {
            let line = MAX_LINE_BYTES / recipe.bytes();
            let shape = Strategy { group, access, ..Strategy::new(main_loop, [m, n, line]) };
            let ([height, width], [rows, _]) = (shape.group_tile(), self.counts(&shape));
            let is_twice_c = |tile: u32, least: u32, extent: i64| tile > least && i64::from(tile) >= 2 * extent;
            let wastes_wgmma = recipe.engine == Engine::Wgmma && height < WARPGROUP * WGMMA_ROWS && rows > 4;
            if is_twice_c(height, least_height, sizes.m) || is_twice_c(width, 64, sizes.n) || wastes_wgmma {
                continue;
            }
            let prefetch = u32::from(reads_late && height * width <= MAX_PREFETCHED);
            let shape = Strategy { band: self.band(&shape), prefetch, ..shape };
            // A longer step spends less on barriers, where the ring still has several of them.
            let is_light = height + width <= 256 && access[..2] == [Access::Block; 2] && sizes.k > line.into();
            let other = match recipe.engine {
                Engine::Wgmma => is_light.then_some(2 * line),
                Engine::Warp => Some(line / 2),
            };
            shapes.extend([Some(line), other].into_iter().flatten().map(|k| Strategy { tile: [m, n, k], ..shape }));
        }
        shapes.retain(|shape| self.epilogue.broken_rule(shape).is_none());
        shapes
    }

    fn band(&self, shape: &Strategy) -> u32 {
        let ([height, width], [rows, columns]) = (shape.group_tile(), self.counts(shape));
        let b_bytes = (self.sizes.n * self.sizes.k / 8).saturating_mul(self.problem.b.dtype.bits().into());
        let is_one_round = rows * columns <= self.target.eu_count.into();
        if !is_one_round && b_bytes > MAX_REREAD_BYTES {
            // The tiles of a round make a square, so that the fewest bytes come from memory.
            (self.target.eu_count * width / height).isqrt().clamp(2, 64) / 2 * 2
        } else if rows == 1 || is_one_round && height > width && shape.main_loop == MainLoop::Async {
            // Neighbouring multiprocessors share their reads of the L2 cache, so they get the same larger operand.
            1
        } else if rows <= 6 {
            6
        } else {
            4
        }
    }

    /// With the registers and the most stages that let a multiprocessor hold this many work-groups.
    fn fitted(&self, shape: Strategy, resident: u32, shared_bytes: u32) -> Option<(Strategy, Plan)> {
        let warps = shape.computing_subgroups().next_multiple_of(WARPGROUP) + WARPGROUP;
        let registers = (tma::REGISTER_FILE / (resident * warps * LANES)).min(248) / 8 * 8;
        let least = Strategy { stages: 2, registers, persistent: resident * self.target.eu_count, ..shape };
        let plan = checked_plan(self.problem, self.recipe, &least).ok()?;
        // Elements that come one by one gain nothing from a deep ring, and need the L1 cache that shared memory leaves.
        let is_by_element =
            (0..2).any(|index| plan.feeds[index] == Feed::Registers && shape.access[index] == Access::Element);
        let budget = plan.budget().min(shared_bytes);
        let most = (budget / plan.stage_bytes).min(if is_by_element { 3 } else { MAX_STAGES });
        let strategies = (2..=most).rev().map(|stages| Strategy { stages, ..least });
        let mut plans = strategies.map(|strategy| (strategy, Plan::new(self.problem, self.recipe, &strategy)));
        plans.find(|(_, plan)| plan.bytes() <= budget)
    }
}

//! The strategies of Hopper's tma and async loops: which are legal, and which are worth ranking.

use super::{Entry, ring_model};
use crate::error::first_broken;
use crate::gemm::mainloop::tma::{self, Engine, Feed, K_AXES, Plan, Recipe};
use crate::gemm::{MainLoop, Problem, Sizes, Strategy, access};
use crate::ir::Access;
use crate::ir::hopper::{MAX_LINE_BYTES, WARPGROUP, WGMMA_ROWS};
use crate::ptx::LANES;
use crate::target::Target;

/// cuTensorMapEncodeTiled: a box is no longer.
const MAX_GROUP_TILE: u32 = 256;
const MAX_STAGES: u32 = 16;
/// The most pieces that a tile's k is cut into.
const MAX_SPLIT: u32 = 32;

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

/// A subgroup's m and n, and the group.
type Shape = ([u32; 2], [u32; 2]);

const WGMMA_SHAPES: [Shape; 23] = [
    ([16, 16], [1, 1]),
    ([16, 32], [1, 1]),
    ([16, 64], [1, 1]),
    ([16, 128], [1, 1]),
    ([16, 16], [2, 1]),
    ([16, 32], [2, 1]),
    ([16, 64], [2, 1]),
    ([16, 128], [2, 1]),
    ([16, 16], [4, 1]),
    ([16, 32], [4, 1]),
    ([16, 48], [4, 1]),
    ([16, 64], [4, 1]),
    ([16, 96], [4, 1]),
    ([16, 128], [4, 1]),
    ([16, 256], [4, 1]),
    ([16, 32], [8, 1]),
    ([16, 64], [8, 1]),
    ([16, 96], [8, 1]),
    ([16, 128], [8, 1]),
    ([16, 160], [8, 1]),
    ([16, 192], [8, 1]),
    ([16, 256], [8, 1]),
    ([32, 128], [8, 1]),
];
const WARP_SHAPES: [Shape; 5] =
    [([32, 32], [1, 4]), ([32, 32], [2, 2]), ([32, 32], [4, 2]), ([32, 64], [4, 2]), ([32, 128], [4, 2])];

pub(super) fn candidates(target: &Target, problem: &Problem, sizes: &Sizes) -> Vec<Entry> {
    let Ok(recipe) = Recipe::of(problem) else { return Vec::new() };
    let (footprints, mut entries) = (sizes.footprints(problem), Vec::new());
    let shapes: &[Shape] = if recipe.engine == Engine::Wgmma { &WGMMA_SHAPES } else { &WARP_SHAPES };
    for main_loop in [MainLoop::Tma, MainLoop::Async] {
        let access = [0, 1, 2].map(|index| {
            let mover = tma::mover(problem, main_loop, index);
            let is_ragged =
                access::broken_chunk_rule(target, mover, index, Access::Block, &footprints[index]).is_some();
            let choices = &[Access::Block, Access::Dword][usize::from(is_ragged)..];
            access::best(target, choices, &footprints[index], problem.operands()[index].alignment)
        });
        let has_map = |index: usize| access[index] == Access::Block && recipe.operands[index].is_as_stored;
        if main_loop == MainLoop::Tma && !has_map(0) && !has_map(1) {
            continue;
        }
        for &([m, n], group) in shapes {
            // No tile needs to be twice as large as C.
            let ([height, width], [least_m, least_n]) = ([m * group[0], n * group[1]], [64, 64]);
            if height > least_m && i64::from(height) >= 2 * sizes.m
                || width > least_n && i64::from(width) >= 2 * sizes.n
            {
                continue;
            }
            let k = if recipe.engine == Engine::Wgmma { MAX_LINE_BYTES / recipe.bytes() } else { 16 };
            let band = (target.eu_count * width / height).isqrt().clamp(1, 64);
            let shape = Strategy { group, band, access, ..Strategy::new(main_loop, [m, n, k]) };
            for resident in 1..=3 {
                let Some((strategy, plan)) = fitted(target, problem, recipe, shape, resident) else { break };
                entries.push(best_split(target, problem, sizes, &plan, strategy));
            }
        }
    }
    entries
}

/// With the registers and the most stages that let a multiprocessor hold this many work-groups.
fn fitted(
    target: &Target,
    problem: &Problem,
    recipe: Recipe,
    shape: Strategy,
    resident: u32,
) -> Option<(Strategy, Plan)> {
    let warps = shape.computing_subgroups().next_multiple_of(WARPGROUP) + WARPGROUP;
    let registers = (tma::REGISTER_FILE / (resident * warps * LANES)).min(248) / 8 * 8;
    let least = Strategy { stages: 2, registers, persistent: resident * target.eu_count, ..shape };
    let plan = checked_plan(problem, recipe, &least).ok()?;
    // Elements that come one by one gain nothing from a deep ring, and need the L1 cache that shared memory leaves.
    let is_by_element =
        (0..2).any(|index| plan.feeds[index] == Feed::Registers && shape.access[index] == Access::Element);
    let most = (plan.budget() / plan.stage_bytes).min(if is_by_element { 3 } else { MAX_STAGES });
    let strategies = (3..=most).rev().map(|stages| Strategy { stages, ..least });
    let mut plans = strategies.map(|strategy| (strategy, Plan::new(problem, recipe, &strategy)));
    plans.find(|(_, plan)| plan.bytes() <= plan.budget())
}

/// Of no split, and those that give the tiles of the last round to as many work-groups as there are.
fn best_split(target: &Target, problem: &Problem, sizes: &Sizes, plan: &Plan, strategy: Strategy) -> Entry {
    let model = ring_model::Model::new(target, problem, sizes, plan, &strategy);
    let cut_tiles = (model.tiles % u64::from(strategy.persistent)) as u32;
    let most = strategy.persistent.checked_div(cut_tiles).unwrap_or(1).min(MAX_SPLIT);
    let splits = [1, 2, 3, 4, 6, 8, 12, 16, most].into_iter().filter(|&split| split <= most.max(8));
    let entry = |split| Entry { strategy: Strategy { split, ..strategy }, modelled_cycles: model.cycles(split) };
    splits.map(entry).min_by(|a, b| a.modelled_cycles.total_cmp(&b.modelled_cycles)).expect("one split is 1")
}

//! The strategies of Hopper's stream loop, and what each costs.

use super::Entry;
use super::hopper::{MAX_GROUPS, STATIC_SHARED_BYTES, best_access, resident};
use crate::error::first_broken;
use crate::gemm::{MainLoop, Mode, Problem, Sizes, Strategy, split};
use crate::ir::Access;
use crate::ir::weights::{WeightedLayouts, subtracts_from_sums};
use crate::layout::Axis::{Col, Row};
use crate::target::Target;
use crate::types::DataType::{Bf16, F16};

/// With more rows, the tma loop is faster.
const MAX_ROWS: i64 = 32;
/// Those that were fastest somewhere in a sweep of 4-bit layers: a tile's m and n, the bytes of weights along k in a
/// step and in an iteration, and the registers.
const SHAPES: [([u32; 2], [u32; 2], u32); 10] = [
    ([8, 16], [64, 128], 96),
    ([8, 32], [64, 128], 128),
    ([16, 16], [32, 64], 80),
    ([16, 32], [64, 128], 168),
    ([16, 32], [64, 192], 168),
    ([16, 64], [64, 64], 168),
    ([32, 16], [32, 64], 128),
    ([32, 32], [32, 64], 168),
    ([32, 32], [64, 192], 255),
    ([32, 64], [64, 64], 255),
];
const SLICES: [u32; 10] = [1, 2, 3, 4, 6, 8, 10, 12, 14, 16];

// In clocks, fitted to that sweep.
const LAUNCH_CYCLES: f32 = 5020.0;
const MEMORY_BYTES_PER_CLOCK: f32 = 10.7;
const MISS_LATENCY: f32 = 444.0;
/// A lone warp's time for a step; for one weight, and for it with each eight rows; and for one activation.
const STEP_CYCLES: f32 = 128.0;
const WEIGHT_CYCLES: [f32; 2] = [0.08, 0.04];
const ACTIVATION_CYCLES: f32 = 0.127;
/// For one sum that it passes to another slice, and for each slice that it waits for.
const SUM_CYCLES: f32 = 0.3;
const SLICE_CYCLES: f32 = 88.0;
/// How many warps a multiprocessor keeps at that pace.
const OVERLAPPED_WARPS: f32 = 5.26;
/// A multiprocessor with more tiles than the others gets some of their bandwidth. This part of its excess still counts.
const EXCESS: f32 = 0.47;

/// For a row-major C.
pub(super) fn broken_rule(problem: &Problem, strategy: &Strategy) -> Option<&'static str> {
    let Problem { a, b, .. } = problem;
    let Strategy { tile, stages, registers, persistent, access, .. } = *strategy;
    let spans_steps = [b.scales, b.zero_points].iter().flatten().all(|values| values.group[Row] % tile[2] == 0);
    first_broken(&[
        (
            matches!(a.dtype, F16 | Bf16) && b.dtype.is_int() && (a.contiguous(), b.contiguous()) == (Col, Row),
            "the stream loop takes f16 or bf16 times integer weights, which both run along k",
        ),
        (
            a.zero_points.is_none() && a.scales.is_none_or(|scales| !scales.varies_along(Col)) && !problem.has_sums(),
            "the stream loop takes no sums, and only the weights may have zero points or groups along k",
        ),
        (
            b.zero_points.is_none_or(|values| values.dtype.bits() <= 8),
            "the stream loop's zero points have at most 8 bits",
        ),
        (
            WeightedLayouts::new(b.dtype, tile).is_some(),
            "the tile must be 16, 32 or 64 on C's contiguous axis, 8, 16 or 32 on the other, and 16, 32 or 64 bytes \
             of weights along k",
        ),
        (spans_steps, "the tile's k must divide the weights' groups"),
        (access[..2] == [Access::Block; 2], "the stream loop needs block access to A and B"),
        (
            stages > 0 && persistent > 0 && strategy.prefetch == 0,
            "the stream loop needs stages and persistent, and no prefetch",
        ),
        (
            !subtracts_from_sums(a.dtype, b.dtype) || problem.mode.contains(Mode::W_DECOMP),
            "with bf16 and 4-bit weights the stream loop rounds, so it needs the mode w_decomp",
        ),
        (split::shared_bytes(problem, strategy) <= STATIC_SHARED_BYTES, "the slices' sums do not fit shared memory"),
        (
            (24..=255).contains(&registers) && resident(strategy) > 0,
            "registers must be from 24 to 255, and the group must fit a multiprocessor",
        ),
    ])
}

pub(super) fn candidates(target: &Target, problem: &Problem, sizes: &Sizes) -> Vec<Entry> {
    if !problem.a.dtype.is_float() || !problem.b.dtype.is_int() || sizes.m > MAX_ROWS {
        return Vec::new();
    }
    let access = best_access(target, problem, sizes, MainLoop::Stream);
    let groups =
        [problem.b.scales, problem.b.zero_points].iter().flatten().fold(0, |all, values| all | values.group[Row]);
    let rows = (sizes.m as u32).next_power_of_two().max(8);
    let shapes = SHAPES.into_iter().filter(|([m, _], ..)| *m == rows);
    let strategies = shapes.flat_map(|([m, n], bytes, registers)| {
        let [step, iteration] = bytes.map(|bytes| bytes * 8 / problem.b.dtype.bits());
        let k = 1 << (groups | step).trailing_zeros();
        let like = Strategy {
            stages: iteration / k,
            registers,
            persistent: MAX_GROUPS,
            access,
            ..Strategy::new(MainLoop::Stream, [m, n, k])
        };
        SLICES.map(|slices| Strategy { slices, ..like })
    });
    let entry = |strategy| Entry { strategy, modelled_cycles: cycles(target, problem, sizes, &strategy) };
    strategies.filter(|strategy| broken_rule(problem, strategy).is_none()).map(entry).collect()
}

fn cycles(target: &Target, problem: &Problem, sizes: &Sizes, strategy: &Strategy) -> f32 {
    let Strategy { tile: [m, n, k], stages, slices, .. } = *strategy;
    let count = |extent: i64, step: u32| (extent as u32).div_ceil(step) as f32;
    let mean_per_core = count(sizes.n, n) * sizes.batch_count() as f32 / target.eu_count as f32;
    let per_core = mean_per_core.ceil();
    let waves = (per_core / resident(strategy) as f32).ceil();
    let iterations = count(sizes.k, slices * stages * k).max(1.0);
    // Each slice takes whole iterations, which may leave the last ones none.
    let (steps, working) = (iterations * stages as f32, count(sizes.k, iterations as u32 * stages * k));

    let weight = WEIGHT_CYCLES[0] + (m / 8) as f32 * WEIGHT_CYCLES[1];
    let work = steps * (STEP_CYCLES + k as f32 * (n as f32 * weight + sizes.m as f32 * ACTIVATION_CYCLES));
    let passing = (m * n * slices) as f32 * SUM_CYCLES;
    let waiting = waves * (iterations * MISS_LATENCY + work + passing + slices as f32 * SLICE_CYCLES);
    let bytes = sizes.k as f32 * (n * problem.b.dtype.bits() / 8) as f32;
    let reading = (mean_per_core + EXCESS * (per_core - mean_per_core)) * bytes / MEMORY_BYTES_PER_CLOCK;
    LAUNCH_CYCLES + waiting.hypot(reading.max(per_core * (working * work + passing) / OVERLAPPED_WARPS))
}

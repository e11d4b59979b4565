//! The strategies of Hopper's stream loop, and what each costs.

use super::Entry;
use super::hopper::{MAX_GROUPS, STATIC_SHARED_BYTES, best_access};
use crate::error::first_broken;
use crate::gemm::mainloop::tma::REGISTER_FILE;
use crate::gemm::{MainLoop, Mode, Problem, Sizes, Strategy, split};
use crate::ir::Access;
use crate::ir::weights::{WeightedLayouts, subtracts_from_sums};
use crate::layout::Axis::{Col, Row};
use crate::ptx::LANES;
use crate::target::Target;
use crate::types::DataType::{Bf16, F16};

/// With more rows, the tma loop is faster.
const MAX_ROWS: i64 = 32;
/// Those that were fastest somewhere in a sweep of 4-bit layers: a tile's m and n, the bytes of weights along k in a
/// step and in an iteration, and the registers.
const SHAPES: [([u32; 2], [u32; 2], u32); 12] = [
    ([8, 16], [64, 64], 64),
    ([8, 16], [64, 128], 128),
    ([8, 32], [64, 64], 80),
    ([8, 32], [64, 128], 128),
    ([16, 16], [32, 128], 128),
    ([16, 32], [64, 128], 128),
    ([16, 64], [64, 64], 168),
    ([16, 64], [64, 128], 255),
    ([32, 16], [32, 128], 128),
    ([32, 32], [32, 64], 128),
    ([32, 32], [32, 128], 255),
    ([32, 64], [64, 64], 255),
];

// In clocks, fitted to that sweep.
const LAUNCH_CYCLES: f32 = 4500.0;
const MEMORY_BYTES_PER_CLOCK: f32 = 13.3;
const MISS_LATENCY: f32 = 820.0;
/// A lone warp's time for one weight, one activation, and one sum that it passes to another slice.
const WEIGHT_CYCLES: f32 = 0.1;
const ACTIVATION_CYCLES: f32 = 0.35;
const SUM_CYCLES: f32 = 0.47;
/// How many warps a multiprocessor keeps at that pace.
const OVERLAPPED_WARPS: f32 = 6.6;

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
            (24..=255).contains(&registers) && registers * LANES * strategy.computing_subgroups() <= REGISTER_FILE,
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
        [1, 2, 4, 8, 16].map(|slices| Strategy { slices, ..like })
    });
    let entry = |strategy| Entry { strategy, modelled_cycles: cycles(target, problem, sizes, &strategy) };
    strategies.filter(|strategy| broken_rule(problem, strategy).is_none()).map(entry).collect()
}

fn cycles(target: &Target, problem: &Problem, sizes: &Sizes, strategy: &Strategy) -> f32 {
    let Strategy { tile: [m, n, k], stages, slices, registers, .. } = *strategy;
    let count = |extent: i64, step: u32| (extent as u32).div_ceil(step) as f32;
    let per_core = (count(sizes.n, n) * sizes.batch_count() as f32 / target.eu_count as f32).ceil();
    let waves = (per_core / (REGISTER_FILE / (registers * LANES * slices)) as f32).ceil();
    let (iterations, depth) = (count(sizes.k, slices * stages * k), (stages * k) as f32);

    let work = iterations * depth * (n as f32 * WEIGHT_CYCLES + sizes.m as f32 * ACTIVATION_CYCLES);
    let (passing, bytes) = ((m * n) as f32 * SUM_CYCLES, iterations * depth * (n * problem.b.dtype.bits() / 8) as f32);
    let waiting = waves * (iterations * MISS_LATENCY + work + passing * slices as f32);
    let busy = per_core * slices as f32 * (bytes / MEMORY_BYTES_PER_CLOCK).max((work + passing) / OVERLAPPED_WARPS);
    LAUNCH_CYCLES + waiting.hypot(busy)
}

//! The strategies of Hopper's stream loop, and what each costs.

use super::Entry;
use crate::error::first_broken;
use crate::gemm::{MainLoop, Mode, Problem, Sizes, Strategy, access, split};
use crate::ir::Access;
use crate::ir::weights::{WeightedLayouts, subtracts_from_sums};
use crate::layout::Axis::{Col, Row};
use crate::ptx::LANES;
use crate::target::Target;
use crate::types::DataType::{Bf16, F16};

const MAX_STATIC_SHARED_BYTES: u32 = 48 << 10;
const REGISTER_FILE: u32 = 64 << 10;
/// A work-group is launched for each tile, up to this many.
const MAX_GROUPS: u32 = 1 << 16;
/// With more rows, the tma loop is faster.
const MAX_ROWS: i64 = 64;

const LAUNCH_CYCLES: f32 = 5000.0;
const MEMORY_BYTES_PER_CLOCK: f32 = 13.0;
const MISS_LATENCY: f32 = 1400.0;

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
        (
            split::shared_bytes(problem, strategy) <= MAX_STATIC_SHARED_BYTES,
            "the slices' sums do not fit shared memory",
        ),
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
    let footprints = sizes.footprints(problem);
    let access = [0, 1, 2].map(|index| {
        let is_ragged = access::broken_chunk_rule(target, MainLoop::Stream, index, Access::Block, &footprints[index]);
        let choices = &[Access::Block, Access::Dword][usize::from(is_ragged.is_some())..];
        access::best(target, choices, &footprints[index], problem.operands()[index].alignment)
    });
    let groups =
        [problem.b.scales, problem.b.zero_points].iter().flatten().fold(0, |all, values| all | values.group[Row]);
    let k = 1 << (groups | 512 / problem.b.dtype.bits()).trailing_zeros();
    let m = (sizes.m as u32).next_power_of_two().clamp(8, 32);
    let mut entries = Vec::new();
    for (n, slices) in [16, 32, 64].into_iter().flat_map(|n| [1, 2, 4, 8, 16].map(|slices| (n, slices))) {
        let stages = (1024 / problem.b.dtype.bits() / k).max(1);
        let strategy = Strategy {
            stages,
            slices,
            group: [1, if slices == 1 { 4 } else { 1 }],
            registers: if m * n >= 1024 { 255 } else { 128 },
            persistent: MAX_GROUPS,
            access,
            ..Strategy::new(MainLoop::Stream, [m, n, k])
        };
        if broken_rule(problem, &strategy).is_none() {
            entries.push(Entry { strategy, modelled_cycles: cycles(target, problem, sizes, &strategy) });
        }
    }
    entries
}

fn cycles(target: &Target, problem: &Problem, sizes: &Sizes, strategy: &Strategy) -> f32 {
    let Strategy { tile: [m, n, k], stages, slices, registers, .. } = *strategy;
    let count = |extent: i64, step: u32| (extent as u32).div_ceil(step) as f32;
    let ([height, width], warps) = (strategy.group_tile(), strategy.computing_subgroups());
    let groups = count(sizes.m, height) * count(sizes.n, width) * sizes.batch_count() as f32;
    let per_core = (groups / target.eu_count as f32).ceil();
    let resident = (REGISTER_FILE / (registers.next_multiple_of(8) * LANES * warps)) as f32;
    let iterations = count(sizes.k, slices * stages * k);

    let weights = (n * k * stages) as f32;
    let bytes = weights * problem.b.dtype.bits() as f32 / 8.0;
    let issue = weights / 256.0 * (12.0 + m as f32 / 4.0) + (m * k * stages) as f32 / 32.0;
    let busy = per_core * warps as f32 * iterations * (bytes / MEMORY_BYTES_PER_CLOCK).max(issue / 3.0);
    let waiting = (per_core / resident).ceil() * (iterations * (MISS_LATENCY + 2.0 * issue) + 100.0 * slices as f32);
    LAUNCH_CYCLES + busy.max(waiting) + 0.2 * busy.min(waiting)
}

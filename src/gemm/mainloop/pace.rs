//! How a loop cuts its tile and its step into products, and when it meets the end of a group.

use crate::gemm::arithmetic::{Applied, Arithmetic, FACTORS};
use crate::gemm::{MainLoop, Problem, Role, Strategy};
use crate::ir::{Builder, Value};
use crate::target::{CACHE_LINE_BYTES, Target};
use crate::types::DataType;
use crate::xe::lower::Engine;
use num_integer::gcd;

/// When values that go with groups along k change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::gemm) enum Cadence {
    Never,
    /// At most this often, which divides an iteration. The loop's code has a place for each time.
    Every(u32),
    /// This often, which is several iterations. A branch finds out when.
    Seldom(u32),
}

impl Cadence {
    pub fn of(period: u32, iteration: u32) -> Self {
        match period {
            0 => Self::Never,
            _ if period > iteration && period.is_multiple_of(iteration) => Self::Seldom(period),
            _ => Self::Every(gcd(period, iteration)),
        }
    }

    /// The most of `depth` in which nothing changes.
    pub fn within(self, depth: u32) -> u32 {
        if let Self::Every(period) = self { gcd(period, depth) } else { depth }
    }

    /// Whether something changes this far into each iteration.
    pub fn falls_on(self, offset: u32) -> bool {
        matches!(self, Self::Every(period) if offset.is_multiple_of(period))
    }
}

#[derive(Debug, Clone, Copy)]
pub(in crate::gemm) struct Pace {
    /// The columns and the k of a product.
    pub strip: u32,
    pub depth: u32,
    /// The most of a step in which no scale or zero point changes.
    pub span: u32,
    /// The k of an iteration.
    pub iteration: u32,
    pub folds: Cadence,
    /// Of what is applied to A's and B's elements. It is `Never` for an operand whose groups are irregular.
    pub elements: [Cadence; 2],
    /// The sums of A's rows come from `dp4a`, which costs less than a product with ones if the rows are many.
    pub reduces_rows: bool,
    /// The zero points of A or of B are applied once, after the last period.
    pub defers: [bool; 2],
}

impl Pace {
    pub fn new(target: &Target, problem: &Problem, arithmetic: &Arithmetic, strategy: &Strategy) -> Self {
        let ([_, n, step], iteration) = (strategy.tile, super::granule(problem, strategy));
        let folds = Cadence::of(arithmetic.period, iteration);
        let elements = FACTORS.map(|role| match arithmetic.is_irregular(role) {
            true => Cadence::Never,
            false => Cadence::of(arithmetic.operands[role as usize].period, iteration),
        });
        let span = elements.iter().fold(folds.within(step), |span, cadence| cadence.within(span));
        let treatment = &arithmetic.operands[1];
        let is_copied = treatment.input != problem.b.dtype || treatment.changes_elements();
        let [strip, depth] = match strategy.main_loop {
            // Without DPAS, registers are short.
            MainLoop::Slm if Engine::of(target, arithmetic.input()) == Engine::Mad => [n.min(16), arithmetic.depth],
            MainLoop::Slm if !arithmetic.is_plain => [n.min(16), arithmetic.depth],
            MainLoop::Slm => [n, arithmetic.depth],
            // A strip is a cache line wide, and at least two DPAS.
            _ if arithmetic.is_plain => [n.min((CACHE_LINE_BYTES / problem.b.dtype.bytes()).max(32)), step],
            // Copies of B are made a little at a time, as they take more registers than what was loaded.
            _ if is_copied || problem.a.dtype.bits() < 8 && treatment.input.bits() >= 8 => {
                [n.min(2 * target.subgroup_size()), arithmetic.unit().min(span)]
            }
            // DPAS must find 4-bit elements just as a load leaves them, however k is cut.
            _ if treatment.input == DataType::F4E2M1 => [target.subgroup_size(), arithmetic.depth],
            _ if treatment.input.bits() < 8 => [target.subgroup_size(), span],
            _ => [n.min(2 * target.subgroup_size()), span],
        };
        // The products with ones each wait for the one before, so the tile's own are put between them.
        let depth = if arithmetic.sums(Role::B) && target.has_systolic && target.xe().is_some() {
            arithmetic.depth
        } else {
            depth
        };
        let has_dp4a = target.xe().is_some_and(|generation| generation.has_dp4a) && arithmetic.input().is_int();
        let reduces_rows = has_dp4a && (strategy.tile[0] >= 16 || !target.has_systolic);
        let defers = FACTORS.map(|role| {
            let (own, other) = (&arithmetic.operands[role as usize], &arithmetic.operands[1 - role as usize]);
            let zero_points = problem.operand(role).zero_points.zip(role.k_axis());
            let is_fixed = zero_points.is_some_and(|(values, k_axis)| !values.varies_along(k_axis));
            // On Xe, B's sums are always one row.
            let has_line = other.has_given_sums || target.xe().is_some() && (role == Role::A || reduces_rows);
            (own.zero_points, own.scales, other.scales) == (Applied::ToSums, Applied::Never, Applied::ToSums)
                && is_fixed
                && has_line
        });
        Self { strip, depth, span, iteration, folds, elements, reduces_rows, defers }
    }

    /// Not positive if the iteration that starts at `k` ends a `period`.
    pub fn left_of_period(&self, b: &mut Builder, k: Value, period: u32) -> Value {
        let next = b.add(k, self.iteration);
        b.rem_index(next, period)
    }
}

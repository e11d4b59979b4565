//! The strategies of problems that are not plain: what each takes of registers and of time.

use super::Space;
use crate::gemm::arithmetic::{Applied, Arithmetic, FACTORS, Use};
use crate::gemm::mainloop::pace::{Cadence, Pace};
use crate::gemm::{MainLoop, Problem, Role, Strategy};
use crate::target::Target;
use crate::types::DataType::*;
use crate::xe::lower::Engine;

/// For each [`Use`].
pub(super) struct Arithmetics([Arithmetic; 3]);

impl Arithmetics {
    /// `None` if the problem is plain.
    pub fn of(target: &Target, problem: &Problem) -> Option<Self> {
        let uses = [Use::FewRows, Use::ManyRows, Use::Shared];
        (!Arithmetic::is_plain(target, problem)).then(|| Self(uses.map(|used| Arithmetic::new(target, problem, used))))
    }

    pub fn with(&self, strategy: &Strategy) -> &Arithmetic {
        &self.0[Use::of(strategy) as usize]
    }
}

/// What a subgroup does in a step besides its loads and its tile's own products.
#[derive(Default)]
pub(super) struct Extras {
    /// Operations on one dword each, in the two pipes.
    pub integer: f32,
    pub float: f32,
    /// The products with ones, as a part of the tile's own.
    pub products: f32,
    /// Lookups of scales and zero points, each of which the subgroup waits for.
    pub lookups: f32,
}

/// The operations on a dword that one lookup's addresses take.
const LOOKUP: f32 = 160.0;

impl Space<'_> {
    /// The integer and the float operations on a dword that make a factor of one element.
    fn conversion(&self, arithmetic: &Arithmetic, role: Role) -> [f32; 2] {
        let (operand, treatment) = (self.problem.operand(role), &arithmetic.operands[role as usize]);
        let (from, to, along_k) = (operand.dtype, treatment.input, Some(operand.contiguous()) == role.k_axis());
        let across = if along_k { 0.0 } else { 1.0 };
        let [integer, mut float] = match (from, to) {
            _ if from == to => [across, 0.0],
            (S4 | U4, F16 | Bf16) => [1.0 + across, 0.0],
            (S4 | U4, F32 | Tf32) => [0.6, 1.0],
            (S4 | U4, _) => [1.6, 0.0],
            (F4E2M1 | F4E3M0, _) => [2.5 + across, if to == F16 { 0.5 } else { 2.5 }],
            (S8 | U8, F16) => [0.5 + across, 0.0],
            (F8E4M3, _) => [4.0, 1.0],
            _ => [1.0 + across, 1.0],
        };
        let terms = [treatment.scales, treatment.zero_points].iter().filter(|&&it| it == Applied::ToElements).count();
        let is_biased = from.is_int() && to.bits() == 16 && to.is_float() && treatment.bias == 0;
        float += match to {
            F16 => 0.5 * (terms as f32).max(f32::from(is_biased)),
            _ => f32::from(terms > 0 || is_biased),
        };
        [integer + if arithmetic.is_irregular(role) { 10.0 * terms as f32 } else { 0.0 }, float]
    }

    pub(super) fn extras(&self, strategy: &Strategy) -> Extras {
        let Some(arithmetic) = self.arithmetics.as_ref().map(|all| all.with(strategy)) else {
            return Extras::default();
        };
        let ([m, n, k], shares) = (strategy.tile.map(|size| size as f32), self.shares(strategy));
        let pace = Pace::new(self.target, self.problem, arithmetic, strategy);
        let in_a_step = |cadence| match cadence {
            Cadence::Never => 0.0,
            Cadence::Every(period) | Cadence::Seldom(period) => k / period as f32,
        };
        let (mut extras, folds) = (Extras::default(), in_a_step(pace.folds));
        for (index, role) in FACTORS.into_iter().enumerate() {
            let (treatment, [integer, float]) = (&arithmetic.operands[index], self.conversion(arithmetic, role));
            let count =
                |place| [treatment.scales, treatment.zero_points].iter().filter(|&&it| it == place).count() as f32;
            extras.lookups += (count(Applied::ToElements) + count(Applied::InProducts))
                * in_a_step(pace.elements[index])
                + count(Applied::ToSums) * folds;
            extras.integer += integer * shares[index] as f32;
            extras.float += float * shares[index] as f32 + count(Applied::ToSums) * folds * m * n;
        }
        extras.integer += LOOKUP * extras.lookups;
        extras.float += f32::from(arithmetic.has_partial_sums && arithmetic.product == S32) * folds * m * n;
        let lanes = self.engine.lanes(self.target) as f32;
        let rows = if self.engine == Engine::Systolic { (4.0 / m).min(1.0) } else { 1.0 / m };
        extras.integer +=
            f32::from(arithmetic.sums(Role::A) && pace.reduces_rows) * m * k * (0.25 + 8.0 / pace.depth as f32);
        extras.products = f32::from(arithmetic.sums(Role::A) && !pace.reduces_rows) * lanes / n
            + f32::from(arithmetic.sums(Role::B)) * rows;
        extras
    }

    /// The bytes of registers that the main loop takes beside the accumulators and its operands' addresses.
    pub(super) fn quantized_bytes(&self, arithmetic: &Arithmetic, strategy: &Strategy) -> u32 {
        let ([m, n, k], shares) = (strategy.tile, self.shares(strategy));
        let pace = Pace::new(self.target, self.problem, arithmetic, strategy);
        let (is_shared, lanes) = (strategy.main_loop == MainLoop::Slm, self.engine.lanes(self.target));
        let (mut held, mut copies, mut passing) = (0, [0; 2], 0);
        for (index, role) in FACTORS.into_iter().enumerate() {
            let (operand, treatment) = (self.problem.operand(role), &arithmetic.operands[index]);
            let (from, to) = (operand.dtype.bits(), treatment.input.bits());
            held += shares[index] * from / 8 * if is_shared { 1 } else { strategy.stages.max(1) };

            let (product, is_irregular) = ([m, pace.strip][index] * pace.depth, arithmetic.is_irregular(role));
            let (at_once, kept) = match role {
                _ if is_shared => (shares[index], shares[index]),
                Role::A => (product, m * pace.span),
                _ => (product, product),
            };
            let is_copied = operand.dtype != treatment.input || self.reorders(strategy, index) || is_irregular;
            let is_direct = Some(operand.contiguous()) == role.k_axis() && operand.dtype.is_int() && to <= 16;
            let staged = match () {
                () if is_irregular => 32 + to.max(from),
                () if is_direct || !is_copied => from.min(8) * u32::from(from < to),
                () if treatment.changes_elements() && (from > to || treatment.input == Tf32) => 64,
                () => from.max(to.min(16)),
            };
            copies[index] = u32::from(is_copied) * kept * to / 8;
            passing = passing.max(at_once * staged / 8);

            // Each side's values, and the 64-bit offsets of its lanes.
            let sides =
                [treatment.scales, treatment.zero_points].iter().filter(|&&it| it != Applied::Never).count() as u32;
            let lines = [m, n][index].max(self.generation.grf_bytes / 4);
            held += (sides + u32::from(treatment.has_given_sums)) * (lines * (8 + 8) + 64);
            passing = passing.max(if is_irregular { 1536 } else { sides.min(1) * 768 });
        }
        if arithmetic.has_partial_sums {
            held += arithmetic.product.bytes()
                * m
                * if pace.folds == Cadence::Every(pace.span) && !is_shared { pace.strip } else { n };
        }
        let input = arithmetic.input().bytes();
        let ones = if m > 32 { k } else { arithmetic.unit() };
        held += u32::from(arithmetic.sums(Role::A))
            * if pace.reduces_rows { 8 * m } else { lanes * (4 * m + input * ones) };
        held += u32::from(arithmetic.sums(Role::B)) * (8 * n + input * pace.depth);
        held + match is_shared {
            true => (copies[0].max(copies[1]) + passing).max((m + n) * pace.depth * input + 768),
            false => copies[0] + copies[1] + passing,
        }
    }
}

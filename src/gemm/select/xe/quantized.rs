//! The strategies of problems that are not plain: what each takes of registers and of time.

use super::Space;
use crate::gemm::arithmetic::{Applied, Arithmetic, FACTORS, Use};
use crate::gemm::mainloop::lookup;
use crate::gemm::mainloop::pace::{Cadence, Pace};
use crate::gemm::{Grouped, MainLoop, Problem, Role, Strategy};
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
    /// Lookups of scales and zero points.
    pub lookups: f32,
}

/// The operations on a dword that a lookup's addresses take: by lanes, and by a 2D block.
const LOOKUP: f32 = 128.0;
const BLOCK_LOOKUP: f32 = 48.0;
/// The registers that the addresses and the answer of a gather take while it lasts.
const GATHER_BYTES: u32 = 640;

/// A side that the loop reads.
struct Reading {
    /// The rows of A or columns of B that it is read for.
    lines: u32,
    cadence: Cadence,
    applied: Applied,
    values: Grouped,
    is_block: bool,
}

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

    /// The scales, zero points and given sums of an operand. Those that do not vary along k have no cadence.
    fn readings(
        &self,
        arithmetic: &Arithmetic,
        pace: &Pace,
        strategy: &Strategy,
        role: Role,
    ) -> impl Iterator<Item = Reading> {
        let (index, operand, k_axis) =
            (role as usize, self.problem.operand(role), role.k_axis().expect("it is A or B"));
        let (treatment, own) = (&arithmetic.operands[index], strategy.tile[index]);
        // A share of the slm loop is at least a register wide, and grows first along memory.
        let (block, share) = (own * strategy.group[index], self.shares(strategy)[index]);
        let run = match operand.contiguous() == k_axis {
            true => self.generation.grf_bytes / 4,
            false => (512 / operand.dtype.bits()).min(share * treatment.input.bits() / 32),
        };
        let shared = (own / strategy.group[1 - index]).max(run).min(block);
        let for_elements = (if strategy.main_loop == MainLoop::Slm { shared } else { own }, pace.elements[index]);
        let given = if treatment.has_given_sums { Applied::ToSums } else { Applied::Never };
        let zero_points = if pace.defers[index] { Applied::Never } else { treatment.zero_points };
        let sides =
            [(operand.scales, treatment.scales), (operand.zero_points, zero_points), (operand.group_sums, given)];
        let folds = pace.folds;
        sides.into_iter().filter_map(move |(values, applied)| {
            let values = values
                .filter(|_| applied != Applied::Never && (applied != Applied::ToSums || folds != Cadence::Never))?;
            let (lines, cadence) = if applied == Applied::ToSums { (own, folds) } else { for_elements };
            let lines = if values.group[k_axis.other()].is_multiple_of(lines) { 1 } else { lines };
            let cadence = if values.varies_along(k_axis) { cadence } else { Cadence::Never };
            Some(Reading { lines, cadence, applied, values, is_block: lookup::is_block(&values, k_axis, lines) })
        })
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
            for Reading { lines, cadence, is_block, .. } in self.readings(arithmetic, &pace, strategy, role) {
                let addresses = if is_block && self.generation.has_block_2d { BLOCK_LOOKUP } else { LOOKUP };
                extras.lookups += in_a_step(cadence);
                extras.integer += in_a_step(cadence) * (addresses + 2.0 * lines as f32);
            }
            extras.integer += integer * shares[index] as f32;
            extras.float +=
                float * shares[index] as f32 + f32::from(treatment.scales == Applied::ToSums) * folds * m * n;
            let pipe = if arithmetic.product == S32 { &mut extras.integer } else { &mut extras.float };
            *pipe += f32::from(treatment.zero_points == Applied::ToSums && !pace.defers[index]) * folds * m * n;
        }
        extras.float += f32::from(arithmetic.has_partial_sums && arithmetic.product == S32) * folds * m * n;
        let lanes = self.engine.lanes(self.target) as f32;
        let summed = if strategy.main_loop == MainLoop::Slm { pace.depth } else { pace.span };
        let rows = if self.engine == Engine::Systolic { (4.0 / m).min(1.0) } else { 1.0 / m };
        extras.integer +=
            f32::from(arithmetic.sums(Role::A) && pace.reduces_rows) * m * k * (0.25 + 8.0 / summed as f32);
        extras.products = f32::from(arithmetic.sums(Role::A) && !pace.reduces_rows) * lanes / n
            + f32::from(arithmetic.sums(Role::B)) * rows;
        extras
    }

    /// The bytes of registers that the main loop takes beside the accumulators and its operands' addresses.
    pub(super) fn quantized_bytes(&self, arithmetic: &Arithmetic, strategy: &Strategy) -> u32 {
        let ([m, n, k], shares) = (strategy.tile, self.shares(strategy));
        let pace = Pace::new(self.target, self.problem, arithmetic, strategy);
        let (is_shared, lanes) = (strategy.main_loop == MainLoop::Slm, self.engine.lanes(self.target));
        let (register, input) = (self.generation.grf_bytes, arithmetic.input().bits());
        let whole = |bytes: u32| bytes.next_multiple_of(register);
        // What is held through the loop; each operand's copies, and what making them takes; and what lookups take.
        let (mut held, mut copies, mut staging, mut looking) = (0, [0; 2], [0; 2], 0);
        for (index, role) in FACTORS.into_iter().enumerate() {
            let (operand, treatment) = (self.problem.operand(role), &arithmetic.operands[index]);
            let (from, to) = (operand.dtype.bits(), treatment.input.bits());
            let copied = if is_shared { 1 } else { strategy.stages.max(1) };
            held += copied
                * if is_shared || index == 0 {
                    whole(shares[index] * from / 8)
                } else {
                    n / pace.strip * whole(pace.strip * k * from / 8)
                };

            let (product, is_irregular) = ([m, pace.strip][index] * pace.depth, arithmetic.is_irregular(role));
            let (at_once, kept) = match role {
                _ if is_shared => (shares[index], shares[index]),
                Role::A => (product, m * pace.span),
                _ => (product, product),
            };
            let is_reordered = self.reorders(strategy, index);
            let is_copied = operand.dtype != treatment.input || is_reordered || is_irregular;
            let along_k = Some(operand.contiguous()) == role.k_axis();
            // The bits that each element takes on its way.
            let staged = match (operand.dtype, treatment.input) {
                _ if is_irregular => 32 + to.max(from),
                _ if !is_copied || operand.dtype == treatment.input => 0,
                (S4 | U4, F16 | Bf16) if along_k => 0,
                (S4 | U4, F16 | Bf16) if role == Role::B => 8,
                (S4 | U4, _) if to != 16 => 8,
                (S8 | U8, F16) => 0,
                _ if treatment.changes_elements() && (from > to || treatment.input == Tf32) => 64,
                _ => from.max(to.min(16)),
            };
            copies[index] = u32::from(is_copied) * whole(kept * to / 8);
            staging[index] = at_once * staged / 8 + u32::from(is_copied) * 4 * register;

            for Reading { lines, cadence, applied, values, is_block } in
                self.readings(arithmetic, &pace, strategy, role)
            {
                let is_doubled = applied == Applied::ToElements && role == Role::B && to == 16;
                let is_wide =
                    is_doubled && (treatment.input == Bf16 || operand.scales.is_some_and(|it| it.dtype != F16));
                // Zero points that stay the same are kept apart from the terms that they go into.
                held += u32::from(is_wide && cadence == Cadence::Never) * whole(4 * lines);
                held += whole(lines * if is_wide { 8 } else { 4 });
                let places = if let Cadence::Every(period) = cadence { pace.iteration / period } else { 1 };
                held += match cadence {
                    _ if is_irregular && applied == Applied::ToElements => 3 * whole(8 * lines),
                    Cadence::Never => 0,
                    _ if !is_block => whole(8 * lines) + places * register,
                    _ if self.generation.has_block_2d => {
                        places * (whole(lines * values.dtype.bits() / 8) + register) + register
                    }
                    _ => places * whole(lines * values.dtype.bits() / 8) + 5 * register,
                };
                looking = looking.max(if is_block {
                    8 * lines + 4 * register
                } else {
                    GATHER_BYTES.min(24 * lines + 4 * register)
                });
            }
            staging[index] += u32::from(is_irregular) * 2 * GATHER_BYTES;
            held += u32::from(pace.defers[index]) * whole(4 * [n, m][index]);
        }

        let is_brief = pace.folds == Cadence::Every(pace.span) && !is_shared;
        let partial = u32::from(arithmetic.has_partial_sums) * arithmetic.product.bytes() * m;
        let [brief, lasting] = if is_brief { [partial * pace.strip, 0] } else { [0, partial * n] };
        if arithmetic.sums(Role::A) && pace.reduces_rows {
            held += whole(4 * m);
        } else if arithmetic.sums(Role::A) {
            held += lanes * (4 * m + input / 8 * if m > 32 { k } else { arithmetic.unit() });
        }
        let reducing = u32::from(arithmetic.sums(Role::A) && pace.reduces_rows) * 14 * register;
        held += u32::from(arithmetic.sums(Role::B))
            * (whole(4 * n) + whole(4 * pace.strip) + whole(input / 8 * pace.depth));
        let passing = match is_shared {
            true => {
                let [a, b] =
                    [m * input, pace.strip * arithmetic.operands[1].input.bits()].map(|bits| bits * pace.depth / 8);
                (copies[0] + staging[0]).max(copies[1] + staging[1]).max(a + b.max(reducing) + 2 * register)
            }
            false => copies[0] + staging[0].max(reducing).max(brief + copies[1] + staging[1]),
        };
        // In the slm loop, terms are read while a share and its copy are held.
        held + lasting + if is_shared { passing + looking / 2 } else { passing.max(looking) }
    }
}

//! What the direct and SLM loops multiply, and where they apply each scale and zero point of A and B.
//!
//! There are two places. *Elements* are dequantized before they are multiplied, which costs the same for any m but may
//! round them. *Sums* are corrected and scaled after each group along k, which rounds no operand and keeps integers on
//! the integer engine. On Xe3P there is a third for MX scales: `bdpas` applies them. Scales that do not vary along k are the epilogue's.

use super::{Grouped, MainLoop, Mode, Operand, Problem, Role, Strategy};
use crate::backend;
use crate::ir::SCALED_DEPTH;
use crate::layout::Axis;
use crate::target::Target;
use crate::types::DataType::{self, *};
use num_integer::gcd;

pub(super) const FACTORS: [Role; 2] = [Role::A, Role::B];
/// A tile with at most this many rows has fewer sums to scale than a group has elements.
pub(super) const FEW_ROWS: u32 = 16;
/// The k over which `f32` sums the products of bytes, less their zero points, exactly.
const EXACT_DEPTH: u32 = 64;
/// The most k over which a bias may swell a sum, and so its rounding error.
const BIASED_DEPTH: u32 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Applied {
    /// There are none, or they are the epilogue's.
    Never,
    ToElements,
    ToSums,
    /// The multiplier takes them beside its factors.
    InProducts,
}

/// Of A or B.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Treatment {
    /// As it is multiplied.
    pub input: DataType,
    pub scales: Applied,
    pub zero_points: Applied,
    /// Left in each element, since that is cheaper than not. It counts as a zero point.
    pub bias: u32,
    /// The k over which what is applied to its elements stays the same; 0 for all of it.
    pub period: u32,
    /// The other operand's zero points take this one's sums from the caller.
    pub has_given_sums: bool,
}

/// What the arithmetic depends on in a strategy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    FewRows,
    ManyRows,
    /// Elements are converted once for a whole work-group.
    Shared,
}

impl Use {
    pub fn of(strategy: &Strategy) -> Self {
        match strategy.main_loop {
            MainLoop::Slm => Self::Shared,
            _ if strategy.tile[0] <= FEW_ROWS => Self::FewRows,
            _ => Self::ManyRows,
        }
    }
}

/// For a problem with a row-major C.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Arithmetic {
    pub operands: [Treatment; 2],
    /// The least k of a product.
    pub depth: u32,
    /// What products are summed in.
    pub product: DataType,
    /// They are kept apart from the accumulators, which get them when a period ends.
    pub has_partial_sums: bool,
    /// The k over which what is applied to sums stays the same; 0 for all of it.
    pub period: u32,
    /// A and B have one size and are multiplied as they are stored, or on Xe's `mad` merely widened.
    pub is_plain: bool,
}

/// The k of a group; 0 for all of it.
fn k_group(values: Option<Grouped>, role: Role) -> u32 {
    values.zip(role.k_axis()).map_or(0, |(values, axis)| values.group[axis])
}

impl Problem {
    /// What the main loop hands to the epilogue.
    pub fn accumulator_type(&self) -> DataType {
        let is_whole = |role| self.operand(role).dtype.is_int() && k_group(self.operand(role).scales, role) == 0;
        match self.a.dtype {
            F64 => F64,
            _ if FACTORS.into_iter().all(is_whole) => S32,
            _ => F32,
        }
    }
}

impl Arithmetic {
    /// Takes the fastest engine on which the problem's groups and mode leave a place for everything.
    pub fn new(target: &Target, problem: &Problem, used: Use) -> Self {
        let [a, b] = [problem.a.dtype, problem.b.dtype];
        let has_zero_points = problem.a.zero_points.or(problem.b.zero_points).is_some();
        let as_stored = a.is_int() && b.is_int() || a.is_f8() && b.is_f8() && !has_zero_points;
        let float = match (a, b) {
            (F64, _) => F64,
            (F32, _) | (_, F32) | (F16, Bf16) | (Bf16, F16) => rounded_type(target, problem),
            (Bf16, _) | (_, Bf16) => Bf16,
            _ => F16,
        };
        // DPAS takes 4-bit floats as they lie along k, if there is no last half of a byte to clear.
        let lies_along_k = FACTORS.into_iter().all(|role| Some(problem.operand(role).contiguous()) == role.k_axis());
        let is_f4 = [a, b] == [F4E2M1; 2] && target.has_f4_dpas() && used == Use::ManyRows && !has_zero_points;
        let as_nibbles = (is_f4 && lies_along_k && has_even_k(problem)).then_some([a, b]);
        let choices =
            [as_nibbles.or(as_stored.then_some([a.unpacked(), b.unpacked()])), Some([float; 2]), Some([F32; 2])];
        let mut possible = choices.into_iter().flatten().filter_map(|types| Self::on(target, problem, used, types));
        possible.next().expect("f32 and f64 elements take any scale and zero point")
    }

    fn on(target: &Target, problem: &Problem, used: Use, types: [DataType; 2]) -> Option<Self> {
        let multipliers = types.map(|dtype| (backend::of(target).multiplier)(target, dtype));
        let (input, depth) = (multipliers[0].input, multipliers[0].depth);
        let has_zero_points = problem.a.zero_points.or(problem.b.zero_points).is_some();
        let takes_scales = target.scales_products(input) && used == Use::ManyRows && !has_zero_points;
        let treat = |role: Role| {
            let input = multipliers[role as usize].input;
            let in_products = takes_scales.then(|| Treatment::in_products(problem, role, input, depth)).flatten();
            in_products.or_else(|| Treatment::new(problem, role, input, unit(depth), used))
        };
        let mut operands = [treat(Role::A)?, treat(Role::B)?];
        let product = match input {
            F64 => F64,
            _ if input.is_int() => S32,
            _ => F32,
        };

        let mut period = if (product, problem.accumulator_type()) == (F32, S32) { EXACT_DEPTH } else { 0 };
        for (role, treatment) in FACTORS.into_iter().zip(&operands) {
            period = gcd(period, treatment.period_of(Applied::ToSums, problem, role));
        }
        // DPAS takes 4-bit integers as they lie along k, unless the last of an odd k would have to be cleared.
        let is_whole = problem.a.dtype.bits() == 8 && problem.a.zero_points.is_none() || has_even_k(problem);
        let takes_nibbles = target.xe().is_some() && target.has_systolic && product == S32;
        if takes_nibbles && is_whole && problem.b.contiguous() == Axis::Row {
            operands[1].input = problem.b.dtype;
        }

        let bias = (backend::of(target).free_bias)(problem.b.dtype, input);
        let zero_group = k_group(problem.b.zero_points, Role::B);
        let is_short = operands[1].scales == Applied::ToSums && gcd(period, zero_group) <= BIASED_DEPTH;
        let is_clean = problem.a.dtype.bits() >= 8 && problem.a.zero_points.is_none();
        let is_cheap = used == Use::FewRows && problem.b.dtype.bits() < 8 && zero_group.is_multiple_of(unit(depth));
        if bias > 0 && is_short && is_clean && is_cheap {
            operands[1] = Treatment { zero_points: Applied::ToSums, bias, period: 0, ..operands[1] };
            period = gcd(period, zero_group);
        }

        let others = period;
        for role in FACTORS {
            let given = problem.operand(role).group_sums;
            let (group, is_wanted) = (k_group(given, role), operands[1 - role as usize].zero_points == Applied::ToSums);
            if given.is_some()
                && is_wanted
                && product == S32
                && others.is_multiple_of(group)
                && group % unit(depth) == 0
            {
                operands[role as usize].has_given_sums = true;
                period = gcd(period, group);
            }
        }

        let [a, b] = [problem.a.dtype, problem.b.dtype];
        let is_untreated = |it: &Treatment| (it.scales, it.zero_points) == (Applied::Never, Applied::Never);
        let is_alike = a == b || a.bits() == b.bits() && a.is_int() == b.is_int() && a.bits() == 8;
        Some(Self {
            operands,
            depth,
            product,
            has_partial_sums: product != problem.accumulator_type()
                || operands.iter().any(|it| it.scales == Applied::ToSums),
            period,
            is_plain: is_alike
                && types == [a, b]
                && a.bits() >= 8
                && (input == a || !a.is_f8())
                && operands.iter().all(is_untreated),
        })
    }

    /// Whether the problem is plain, which does not depend on the strategy or on C's order.
    pub fn is_plain(target: &Target, problem: &Problem) -> bool {
        Self::new(target, problem, Use::Shared).is_plain
    }

    /// The type that decides the layouts of a product.
    pub fn input(&self) -> DataType {
        self.operands[0].input
    }

    /// The least k that the loops treat as a whole.
    pub fn unit(&self) -> u32 {
        unit(self.depth)
    }

    /// Whether anything is applied to sums.
    pub fn folds(&self) -> bool {
        self.has_partial_sums || self.operands.iter().any(|it| it.zero_points == Applied::ToSums)
    }

    /// Whether the loop sums this operand's elements, for the other's zero points.
    pub fn sums(&self, role: Role) -> bool {
        self.operands[1 - role as usize].zero_points == Applied::ToSums && !self.operands[role as usize].has_given_sums
    }

    /// Whether an operand's groups end within a product, so that each element looks up its own values.
    pub fn is_irregular(&self, role: Role) -> bool {
        !self.operands[role as usize].period.is_multiple_of(self.unit())
    }

    /// Whether what an operand holds past k would count. A zero point or the other half of its last byte may be there.
    pub fn clears_padding(&self, problem: &Problem, role: Role) -> bool {
        let is_dirty = |role: Role| {
            let operand = problem.operand(role);
            self.operands[role as usize].zero_points == Applied::ToElements
                || operand.dtype.bits() < 8 && Some(operand.contiguous()) == role.k_axis() && !has_even_k(problem)
        };
        let is_summed = self.operands[1 - role as usize].zero_points == Applied::ToSums;
        is_dirty(role) && (is_summed || role == Role::B && is_dirty(Role::A))
    }
}

/// Groups divide k.
fn has_even_k(problem: &Problem) -> bool {
    FACTORS.into_iter().any(|role| {
        let Operand { scales, zero_points, group_sums, .. } = *problem.operand(role);
        [scales, zero_points, group_sums].map(|values| k_group(values, role)).iter().any(|&k| k > 0 && k % 2 == 0)
    })
}

/// No message of Xe's has fewer than eight lanes.
fn unit(depth: u32) -> u32 {
    depth.max(8)
}

/// For `f32`, or `f16` with `bf16`: the narrowest type that the mode allows and the target multiplies faster.
fn rounded_type(target: &Target, problem: &Problem) -> DataType {
    let is_native = |dtype| (backend::of(target).multiplier)(target, dtype).input == dtype;
    let fits_tf32 = problem.a.dtype != F32 && problem.b.dtype != F32;
    let allowed = |&(mode, dtype): &(Mode, DataType)| problem.mode.contains(mode) || dtype == Tf32 && fits_tf32;
    ROUNDINGS.into_iter().filter(allowed).map(|(_, dtype)| dtype).find(|&dtype| is_native(dtype)).unwrap_or(F32)
}

const ROUNDINGS: [(Mode, DataType); 3] = [(Mode::BF16X1, Bf16), (Mode::F16X1, F16), (Mode::TF32, Tf32)];

/// Whether `input` holds every difference of an element and a zero point.
fn holds_differences(input: DataType, operand: &Operand, zero_points: DataType) -> bool {
    let range = |dtype: DataType| {
        let least = -i64::from(dtype.is_signed_int()) << (dtype.bits() - 1);
        [least, least + (1 << dtype.bits()) - 1]
    };
    let largest = if input == Bf16 { 256 } else { 2048 };
    operand.dtype.is_int() && {
        let ([low, high], [least, most]) = (range(operand.dtype), range(zero_points));
        (high - least).max(most - low) <= largest
    }
}

impl Treatment {
    /// If its scales are MX's, and one product's `depth` has a whole number of groups or lies in one.
    fn in_products(problem: &Problem, role: Role, input: DataType, depth: u32) -> Option<Self> {
        let scales = problem.operand(role).scales.filter(|scales| scales.dtype == E8M0);
        let group = k_group(scales, role);
        let period = group.max(depth);
        (group > 0 && group.is_multiple_of(SCALED_DEPTH) && period.is_multiple_of(depth)).then_some(Self {
            input,
            scales: Applied::InProducts,
            zero_points: Applied::Never,
            bias: 0,
            period,
            has_given_sums: false,
        })
    }

    fn new(problem: &Problem, role: Role, input: DataType, unit: u32, used: Use) -> Option<Self> {
        let (operand, other) = (problem.operand(role), problem.operand(role.transposed()).dtype);
        // No flag is for narrow floats, so only the strict mode keeps them from being rounded.
        let may_decompress =
            problem.mode.contains(Mode::W_DECOMP) || operand.dtype.is_float() && !problem.mode.contains(Mode::STRICT);
        let may_round = matches!(input, F32 | F64)
            || may_decompress && operand.dtype.bits() <= 8 && other.bits() >= 16
            || ROUNDINGS.iter().any(|&(mode, dtype)| dtype == input && problem.mode.contains(mode))
                && (operand.dtype.bits() >= 16 || other.bits() >= 16);
        let computes = input.is_float() && input.bits() >= 16;
        let subtracts =
            operand.zero_points.is_none_or(|values| may_round || holds_differences(input, operand, values.dtype));
        // NVFP4: the product has six bits, and fits f16's range.
        let is_exact = (operand.dtype, operand.scales.map(|values| values.dtype), input) == (F4E2M1, Some(F8E4M3), F16);

        let [scale_group, zero_group] = [operand.scales, operand.zero_points].map(|values| k_group(values, role));
        let scales = match scale_group {
            0 => Applied::Never,
            group if used == Use::FewRows && group >= 2 * FEW_ROWS && group % unit == 0 => Applied::ToSums,
            _ if computes && subtracts && (may_round || is_exact) => Applied::ToElements,
            group if group % unit == 0 => Applied::ToSums,
            _ => return None,
        };
        let zero_points = match operand.zero_points {
            None => Applied::Never,
            Some(_) if computes && subtracts => Applied::ToElements,
            Some(_) if zero_group % unit == 0 => Applied::ToSums,
            Some(_) => return None,
        };
        let treatment = Self { input, scales, zero_points, bias: 0, period: 0, has_given_sums: false };
        Some(Self { period: treatment.period_of(Applied::ToElements, problem, role), ..treatment })
    }

    fn period_of(&self, place: Applied, problem: &Problem, role: Role) -> u32 {
        let Operand { scales, zero_points, .. } = *problem.operand(role);
        let group = |values, applied| if applied == place { k_group(values, role) } else { 0 };
        gcd(group(scales, self.scales), group(zero_points, self.zero_points))
    }

    pub fn changes_elements(&self) -> bool {
        self.scales == Applied::ToElements || self.zero_points == Applied::ToElements
    }
}

//! Constants, and the algebra of an integer operation with one.

use super::BinaryOp::{self, *};
use crate::types::DataType;

pub(super) enum Folded {
    Constant(u64),
    /// The left operand, unchanged.
    Left,
    /// A cheaper operation on the left operand and a constant.
    Reduced(BinaryOp, u64),
}

/// The number that a constant's bits stand for.
pub(super) fn extend(dtype: DataType, bits: u64) -> i128 {
    let unused = 64 - 8 * dtype.bytes();
    if dtype.is_signed_int() { ((bits << unused) as i64 >> unused).into() } else { bits.into() }
}

pub(super) fn truncate(dtype: DataType, bits: u64) -> u64 {
    if dtype == DataType::Bool { u64::from(bits != 0) } else { bits & (u64::MAX >> (64 - 8 * dtype.bytes())) }
}

/// The number that a float's bits stand for.
pub(super) fn float_value(dtype: DataType, bits: u64) -> Option<f32> {
    match dtype {
        DataType::F32 => Some(f32::from_bits(bits as u32)),
        DataType::F16 => Some(half::f16::from_bits(bits as u16).into()),
        DataType::Bf16 => Some(half::bf16::from_bits(bits as u16).into()),
        _ => None,
    }
}

/// The nearest value of a float type.
pub(super) fn float_bits(dtype: DataType, number: f32) -> u64 {
    match dtype {
        DataType::F16 => half::f16::from_f32(number).to_bits().into(),
        DataType::Bf16 => half::bf16::from_f32(number).to_bits().into(),
        _ => number.to_bits().into(),
    }
}

/// Simplifies `left op right` where `right` is constant.
pub(super) fn binary(op: BinaryOp, dtype: DataType, left: Option<u64>, right: u64) -> Option<Folded> {
    let b = extend(dtype, right);
    if let Some(a) = left.map(|bits| extend(dtype, bits)) {
        let shift = right % u64::from(8 * dtype.bytes());
        let result = match op {
            Add => a + b,
            Sub => a - b,
            Mul => a.wrapping_mul(b),
            MulHigh => a.wrapping_mul(b) >> 32,
            Div | DivIndex => a.checked_div(b)?,
            Rem | RemIndex => a.checked_rem(b)?,
            Min => a.min(b),
            Max => a.max(b),
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Shl => a << shift,
            Shr => a >> shift,
        };
        return Some(Folded::Constant(result as u64));
    }
    let log2 = (b > 0 && right.is_power_of_two()).then(|| u64::from(right.ilog2()));
    match (op, b) {
        (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | Div | DivIndex, 1) => Some(Folded::Left),
        (Mul | And, 0) | (Rem | RemIndex, 1) => Some(Folded::Constant(0)),
        (Mul, _) => log2.map(|log2| Folded::Reduced(Shl, log2)),
        (DivIndex, _) => log2.map(|log2| Folded::Reduced(Shr, log2)),
        (RemIndex, _) => log2.map(|_| Folded::Reduced(And, right - 1)),
        _ => None,
    }
}

//! Constants, and the algebra of an integer operation with one.

use super::BinaryOp::{self, *};
use crate::types::DataType;
use half::{bf16, f16};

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

/// `f8_e4m3` is `f16` without its top exponent bit and its low mantissa bits, times this.
const E4M3_SCALE: f32 = 256.0;
const TF32_UNUSED: u32 = 0x1fff;

/// The number that a float's bits stand for.
pub(super) fn float_value(dtype: DataType, bits: u64) -> Option<f64> {
    let (word, half) = (bits as u32, |bits: u64| f16::from_bits(bits as u16).to_f32());
    let single = match dtype {
        DataType::F64 => return Some(f64::from_bits(bits)),
        DataType::F32 => f32::from_bits(word),
        DataType::Tf32 => f32::from_bits(word & !TF32_UNUSED),
        DataType::F16 => half(bits),
        DataType::Bf16 => bf16::from_bits(bits as u16).into(),
        DataType::F8E5M2 => half(bits << 8),
        DataType::F8E4M3 if bits & 0x7f == 0x7f => f32::NAN,
        DataType::F8E4M3 => half((bits & 0x80) << 8 | (bits & 0x7f) << 7) * E4M3_SCALE,
        DataType::E8M0 if bits == 0xff => f32::NAN,
        DataType::E8M0 => f32::from_bits((word << 23).max(1 << 22)),
        _ => return None,
    };
    Some(single.into())
}

/// What [`super::Op::Cast`] makes of a number, in a float type.
pub(super) fn float_bits(dtype: DataType, number: f64) -> u64 {
    let rounded = |bits: u32, dropped: u32| (bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
    let (single, half) = (number as f32, f16::from_f32(number as f32));
    let (sign, size) = (u32::from(half.to_bits() >> 15) << 7, half.to_f32().abs());
    u64::from(match dtype {
        DataType::F64 => return number.to_bits(),
        DataType::Tf32 if number.is_nan() => f32::NAN.to_bits(),
        DataType::Tf32 => rounded(single.to_bits(), 13) << 13,
        DataType::F16 => half.to_bits().into(),
        DataType::Bf16 => bf16::from_f32(single).to_bits().into(),
        DataType::F8E5M2 if number.is_nan() => 0x7e,
        DataType::F8E5M2 => rounded(half.to_bits().into(), 8),
        // The product is exact, though it may be a denormal.
        DataType::F8E4M3 => sign | rounded((size * f32::from_bits(7 << 23)).to_bits(), 20).min(0x7f),
        DataType::E8M0 => single.to_bits() >> 23 & 0xff,
        _ => single.to_bits(),
    })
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

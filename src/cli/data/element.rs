//! Single elements: rounding to a type, and its bytes. An f64 holds any element exactly.

use half::{bf16, f16};
use ngenrs::DataType;

/// The bits of a float's significand, the hidden one included.
pub fn precision(dtype: DataType) -> u32 {
    match dtype {
        DataType::F16 => f16::MANTISSA_DIGITS,
        DataType::Bf16 => bf16::MANTISSA_DIGITS,
        _ => f32::MANTISSA_DIGITS,
    }
}

/// The least and the greatest finite value.
pub fn range(dtype: DataType) -> [f64; 2] {
    let values = 2f64.powi(8 * dtype.bytes() as i32);
    match dtype {
        DataType::F32 => [f32::MIN, f32::MAX].map(f64::from),
        DataType::F16 => [f16::MIN, f16::MAX].map(f64::from),
        DataType::Bf16 => [bf16::MIN, bf16::MAX].map(f64::from),
        _ if dtype.is_signed_int() => [-values / 2.0, values / 2.0 - 1.0],
        _ => [0.0, values - 1.0],
    }
}

/// Rounds to nearest, ties to even. Integers saturate, and take NaN as 0.
pub fn round(dtype: DataType, value: f64) -> f64 {
    match dtype {
        DataType::F32 => (value as f32).into(),
        DataType::F16 => f16::from_f32(round_to_odd(value)).to_f32().into(),
        DataType::Bf16 => bf16::from_f32(round_to_odd(value)).to_f32().into(),
        DataType::S8 => (value.round_ties_even() as i8).into(),
        DataType::U8 => (value.round_ties_even() as u8).into(),
        _ => (value.round_ties_even() as i32).into(),
    }
}

/// The f32 that rounds to a narrower type as `value` itself would. `half`'s conversions from f64 round twice.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}

/// Stores a value that the type can hold at the start of `bytes`.
#[inline]
pub fn encode(dtype: DataType, value: f64, bytes: &mut [u8]) {
    match dtype {
        DataType::F32 => bytes[..4].copy_from_slice(&(value as f32).to_le_bytes()),
        DataType::F16 => bytes[..2].copy_from_slice(&f16::from_f32(value as f32).to_le_bytes()),
        DataType::Bf16 => bytes[..2].copy_from_slice(&bf16::from_f32(value as f32).to_le_bytes()),
        DataType::S8 | DataType::U8 => bytes[0] = value as i32 as u8,
        _ => bytes[..4].copy_from_slice(&(value as i32).to_le_bytes()),
    }
}

#[inline]
pub fn decode(dtype: DataType, bytes: &[u8]) -> f64 {
    let (half, word) = (|| [bytes[0], bytes[1]], || [bytes[0], bytes[1], bytes[2], bytes[3]]);
    match dtype {
        DataType::F32 => f32::from_le_bytes(word()).into(),
        DataType::F16 => f16::from_le_bytes(half()).to_f32().into(),
        DataType::Bf16 => bf16::from_le_bytes(half()).to_f32().into(),
        DataType::S8 => (bytes[0] as i8).into(),
        DataType::U8 => bytes[0].into(),
        _ => i32::from_le_bytes(word()).into(),
    }
}

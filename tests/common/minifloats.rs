//! Floats of 8 and 4 bits, from the OCP's OFP8 and MX definitions and by search. It shares nothing with the library.

use half::f16;
use ngenrs::DataType::{self, *};

/// What a code without its sign would stand for if none were an infinity or a NaN.
fn magnitude(dtype: DataType, code: u32) -> f64 {
    let (steps, bias) = match dtype {
        F8E5M2 => (4, 15),
        F8E4M3 => (8, 7),
        F4E2M1 => (2, 1),
        _ => (1, 3),
    };
    let (exponent, fraction) = ((code / steps) as i32, f64::from(code % steps) / f64::from(steps));
    (fraction + f64::from(exponent.min(1))) * 2f64.powi(exponent.max(1) - bias)
}

pub fn value(dtype: DataType, code: u32) -> f32 {
    let sign = 1 << (dtype.bits() - 1);
    let size = match (dtype, code % sign) {
        (E8M0, _) if code < 255 => return 2f64.powi(code as i32 - 127) as f32,
        (F8E5M2, 0x7c) => f32::INFINITY,
        (F8E5M2, 0x7d..) | (F8E4M3 | E8M0, 0x7f) => f32::NAN,
        (_, rest) => magnitude(dtype, rest) as f32,
    };
    if code >= sign { -size } else { size }
}

/// The code that oneDNN gives.
pub fn nearest(dtype: DataType, x: f32) -> u32 {
    if dtype == E8M0 {
        let is_below = |code: &u32| value(dtype, *code) <= x.abs();
        return if x.is_finite() { (0..255).rfind(is_below).unwrap_or(0) } else { 255 };
    }
    let sign = 1 << (dtype.bits() - 1);
    let last = if dtype == F8E5M2 && !x.is_nan() { 0x7c } else { sign - 1 };
    let size = f64::from(if dtype.bits() == 8 { f16::from_f32(x).to_f32() } else { x }).abs();
    let stays = |&code: &u32| {
        let middle = (magnitude(dtype, code) + magnitude(dtype, code + 1)) / 2.0;
        size < middle || size == middle && if dtype == F4E3M0 { code == 0 } else { code % 2 == 0 }
    };
    (0..last).find(stays).unwrap_or(last) + if x.is_sign_negative() { sign } else { 0 }
}

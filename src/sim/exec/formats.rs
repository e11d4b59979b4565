//! Floating-point formats: their bits to and from `f64`, in every rounding mode.

use crate::sim::isa::Type;

/// In the order of bits 5:4 of `cr0`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

/// The dword `cr0.0`.
#[derive(Debug, Clone, Copy)]
pub struct Control(pub u32);

impl Control {
    pub fn rounding(self) -> Rounding {
        [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero][self.0 as usize >> 4 & 3]
    }

    /// Conversions to an integer truncate, unless bit 12 makes them follow the rounding mode.
    pub fn integer_rounding(self) -> Rounding {
        if self.0 >> 12 & 1 != 0 { self.rounding() } else { Rounding::TowardZero }
    }

    /// Whether denormals of a type become zero. The types that have no bit keep theirs.
    #[inline]
    pub fn flushes(self, ty: Type) -> bool {
        let bit = match ty {
            Type::DF => 6,
            Type::F => 7,
            Type::HF => 10,
            _ => return false,
        };
        self.0 >> bit & 1 == 0
    }
}

impl Rounding {
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::Up => value.ceil(),
            Self::Down => value.floor(),
            Self::TowardZero => value.trunc(),
        }
    }

    /// Whether an inexact result of this sign moves away from zero.
    fn is_outward(self, negative: bool) -> bool {
        self == if negative { Self::Down } else { Self::Up }
    }
}

/// A result as the nearest `f64`, and a number with the sign of what that leaves out.
#[derive(Debug, Clone, Copy)]
pub struct Exact(pub f64, pub f64);

impl From<f64> for Exact {
    fn from(value: f64) -> Self {
        Self(value, 0.0)
    }
}

impl Exact {
    /// Knuth's error-free sum.
    #[inline]
    pub fn sum(a: f64, b: f64) -> Self {
        let sum = a + b;
        let b_part = sum - a;
        Self(sum, (a - (sum - b_part)) + (b - b_part))
    }

    pub fn fused(a: f64, b: f64, addend: f64) -> Self {
        let (result, product) = (a.mul_add(b, addend), a * b);
        let Self(sum, error) = Self::sum(product, addend);
        Self(result, (sum - result) + (error + a.mul_add(b, -product)))
    }

    pub fn of_integer(value: i128) -> Self {
        Self(value as f64, (value - value as f64 as i128) as f64)
    }

    /// The neighbour on the side of the exact result, if `wanted` and there is one.
    fn nudged(self, wanted: bool) -> f64 {
        match self {
            Self(value, _) if !wanted || !value.is_finite() => value,
            Self(value, rest) if rest > 0.0 => value.next_up(),
            Self(value, rest) if rest < 0.0 => value.next_down(),
            Self(value, _) => value,
        }
    }
}

/// Exponent bits, mantissa bits, and unused bits below those.
fn fields(ty: Type) -> (u32, u32, u32) {
    match ty {
        Type::BF8 => (5, 2, 0),
        Type::HF8 => (4, 3, 0),
        Type::HF => (5, 10, 0),
        Type::BF => (8, 7, 0),
        Type::TF32 => (8, 10, 13),
        _ => (8, 23, 0),
    }
}

pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// With no branch, so that loops over it vectorize.
#[inline(always)]
pub fn half_to_single(bits: u16) -> f32 {
    let magnitude = u32::from(bits & 0x7fff);
    let normal = (magnitude << 13) + if magnitude >= 0x7c00 { 224 << 23 } else { 112 << 23 };
    let denormal = (magnitude as i32 as f32 * f32::from_bits(103 << 23)).to_bits();
    f32::from_bits(u32::from(bits & 0x8000) << 16 | if magnitude < 0x400 { denormal } else { normal })
}

/// A value of any type narrower than `df`.
#[inline(always)]
pub fn to_single(ty: Type, bits: u32) -> f32 {
    match ty {
        Type::HF => half_to_single(bits as u16),
        Type::BF8 => half_to_single((bits << 8) as u16),
        // It has no infinity, and one NaN for each sign.
        Type::HF8 if bits & 0x7f == 0x7f => f32::NAN,
        Type::HF8 => half_to_single(((bits & 0x80) << 8 | (bits & 0x7f) << 7) as u16) * 256.0,
        Type::E2M1 => half_to_single(((bits & 8) << 12 | (bits & 7) << 9) as u16) * 16384.0,
        Type::BF => f32::from_bits(bits << 16),
        Type::TF32 => f32::from_bits(bits & !0x1fff),
        _ => f32::from_bits(bits),
    }
}

#[inline]
pub fn decode(ty: Type, bits: u64) -> f64 {
    if ty == Type::DF { f64::from_bits(bits) } else { to_single(ty, bits as u32).into() }
}

/// Zero in place of a denormal of `df`, `f` or `hf`.
#[inline]
pub fn flush(ty: Type, bits: u64) -> u64 {
    let exponent = match ty {
        Type::DF => 0x7ff << 52,
        Type::F => 0xff << 23,
        _ => 0x1f << 10,
    };
    if bits & exponent == 0 { bits & 1 << (ty.bits() - 1) } else { bits }
}

/// Rounds once, to a type.
#[inline]
pub fn encode(ty: Type, exact: Exact, rounding: Rounding) -> u64 {
    let Exact(value, rest) = exact;
    if ty == Type::DF {
        let is_outside = (rest < 0.0) == value.is_sign_negative();
        let directed = rounding != Rounding::NearestEven && rounding.is_outward(value < 0.0) == is_outside;
        return exact.nudged(directed).to_bits();
    }
    // Rounding to odd first makes the second rounding give what a single one would.
    let value = exact.nudged(value.to_bits() & 1 == 0);
    match (ty, rounding) {
        (Type::F, Rounding::NearestEven) => (value as f32).to_bits().into(),
        _ => narrow(ty, value, rounding),
    }
}

fn narrow(ty: Type, value: f64, rounding: Rounding) -> u64 {
    let (exponent_bits, mantissa_bits, padding) = fields(ty);
    let all_ones = (1u64 << (exponent_bits + mantissa_bits)) - 1;
    let infinity = if ty == Type::HF8 { all_ones } else { all_ones >> mantissa_bits << mantissa_bits };
    let (negative, magnitude) = (value.is_sign_negative(), value.abs());
    let bits = if value.is_nan() {
        infinity | 1 << (mantissa_bits - 1) | (magnitude.to_bits() >> (52 - mantissa_bits) & ((1 << mantissa_bits) - 1))
    } else if value.is_infinite() {
        infinity
    } else {
        let least = 2 - (1 << (exponent_bits - 1));
        let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(least);
        let scaled = magnitude * power_of_two(mantissa_bits as i32 - exponent.min(1000));
        let (whole, outward) = (scaled as u64, rounding.is_outward(negative));
        let fraction = scaled - whole as f64;
        let carries = match rounding {
            Rounding::NearestEven => fraction > 0.5 || fraction == 0.5 && whole & 1 == 1,
            _ => outward && fraction > 0.0,
        };
        // The leading one of `whole` adds the last step of the exponent.
        let bits = (((exponent - least) as u64) << mantissa_bits) + whole + u64::from(carries);
        bits.min(if outward || rounding == Rounding::NearestEven { infinity } else { infinity - 1 })
    };
    (u64::from(negative) << (exponent_bits + mantissa_bits) | bits) << padding
}

#[cfg(test)]
mod tests {
    use super::*;
    use half::{bf16, f16};

    #[test]
    fn every_half_widens_as_the_half_crate_says() {
        for bits in 0..=u16::MAX {
            let (ours, theirs) = (half_to_single(bits), f16::from_bits(bits).to_f32());
            assert!(ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan(), "{bits:#x}");
        }
    }

    #[test]
    fn nearest_rounding_agrees_with_the_half_crate() {
        for bits in (0..=u32::MAX).step_by(4096 * 7).flat_map(|bits| [bits, bits + 1]) {
            let value = f32::from_bits(bits);
            let ours = |ty| encode(ty, f64::from(value).into(), Rounding::NearestEven) as u16;
            if !value.is_nan() {
                assert_eq!(ours(Type::HF), f16::from_f32(value).to_bits(), "{value:e}");
                assert_eq!(ours(Type::BF), bf16::from_f32(value).to_bits(), "{value:e}");
            }
        }
    }

    #[test]
    fn directed_rounding_sees_what_f64_loses() {
        let one = 1f32.to_bits() as u64;
        for (tiny, up, down) in [(1e-30, one + 1, one), (-1e-30, one, one - 1)] {
            let round = |rounding| encode(Type::F, Exact::sum(1.0, tiny), rounding);
            assert_eq!([Rounding::Up, Rounding::Down, Rounding::TowardZero].map(round), [up, down, down]);
        }
        assert_eq!(encode(Type::HF, 1e9.into(), Rounding::TowardZero), 0x7bff);
        assert_eq!(encode(Type::DF, Exact::sum(-1.0, 1e-30), Rounding::TowardZero), (-1f64).next_up().to_bits());
    }

    #[test]
    fn eight_bit_floats_keep_their_values() {
        for (ty, bits) in [Type::BF8, Type::HF8].into_iter().flat_map(|ty| (0..256).map(move |bits| (ty, bits))) {
            let value = decode(ty, bits);
            assert!(value.is_nan() || encode(ty, value.into(), Rounding::NearestEven) == bits, "{ty:?} {bits:#x}");
        }
        assert_eq!([decode(Type::HF8, 0x7e), decode(Type::BF8, 0x7b)], [448.0, 57344.0]);
    }
}

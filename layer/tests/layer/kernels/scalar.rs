//! The types that kernels take and give: their OpenCL names, seeded values, and when two are the same.

use half::f16;
use std::fmt::Debug;

pub trait Scalar: Copy + Default + Debug + 'static {
    const NAME: &str;
    /// What an output holds before the kernel runs.
    const UNWRITTEN: Self;

    /// A value made from random bits. Edges and small magnitudes come often.
    fn from_random(bits: u64) -> Self;

    /// With no tolerance the bits must be equal. Any NaN stands for any other.
    fn matches(self, expected: Self, ulps: Option<u64>) -> bool;
}

/// SplitMix64.
pub fn random(seed: u64) -> u64 {
    let mut bits = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// A value between `low` and `high`.
pub fn between(bits: u64, low: f64, high: f64) -> f64 {
    low + (high - low) * (bits >> 11) as f64 / (1u64 << 53) as f64
}

macro_rules! integers {
    ($($type:ident $name:literal),*) => {$(
        impl Scalar for $type {
            const NAME: &str = $name;
            const UNWRITTEN: Self = 0x5a5a_5a5a_5a5a_5a5a_u64 as Self;

            fn from_random(bits: u64) -> Self {
                let (value, choice) = (random(bits) as Self, (bits >> 8) as u32);
                match bits % 8 {
                    0 => [0, 1, !0, Self::MIN, Self::MAX, Self::MAX / 2 + 1][choice as usize % 6],
                    1..=3 => value >> (choice % Self::BITS),
                    _ => value,
                }
            }

            fn matches(self, expected: Self, _: Option<u64>) -> bool {
                self == expected
            }
        }
    )*};
}
integers!(i8 "char", u8 "uchar", i16 "short", u16 "ushort", i32 "int", u32 "uint", i64 "long", u64 "ulong");

macro_rules! floats {
    ($($type:ident $bits:ident $name:literal $from_f64:expr),*) => {$(
        impl Scalar for $type {
            const NAME: &str = $name;
            const UNWRITTEN: Self = Self::from_bits($bits::UNWRITTEN);

            fn from_random(bits: u64) -> Self {
                let (more, choice) = (random(bits), (bits >> 8) as usize);
                let [zero, least] = [0, 1].map(Self::from_bits);
                let edges = [zero, least, Self::MIN_POSITIVE, Self::MAX, Self::INFINITY, Self::NAN];
                match bits % 8 {
                    0 if more % 2 == 0 => edges[choice % 6],
                    0 => -edges[choice % 6],
                    // Whole numbers and ties.
                    1 => $from_f64((more % 41) as f64 / 2.0 - 10.0),
                    2 => Self::from_bits(more as $bits),
                    3 => $from_f64(between(more, -1.0, 1.0) * 2f64.powi(choice as i32 & 63)),
                    _ => $from_f64(between(more, -1.0, 1.0) * 2f64.powi(choice as i32 & 7)),
                }
            }

            fn matches(self, expected: Self, ulps: Option<u64>) -> bool {
                let sign = |value: Self| if value.is_sign_negative() { -1 } else { 1 };
                let rank = |value: Self| sign(value) * i128::from(value.to_bits() << 1 >> 1);
                match ulps {
                    _ if self.is_nan() || expected.is_nan() => self.is_nan() && expected.is_nan(),
                    Some(ulps) => rank(self).abs_diff(rank(expected)) <= ulps.into(),
                    None => self.to_bits() == expected.to_bits(),
                }
            }
        }
    )*};
}
floats!(f16 u16 "half" f16::from_f64, f32 u32 "float" |value| value as f32, f64 u64 "double" f64::from);

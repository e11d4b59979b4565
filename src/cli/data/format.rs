//! Each type's values and bits, from its definition. This shares no code with the library. An f64 holds any element.

use ngenrs::DataType;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Family {
    Integer,
    /// Sign, exponent and fraction, with subnormals.
    Float,
    Double,
    /// An exponent alone.
    Power,
}

#[derive(Debug, Clone, Copy)]
pub struct Format {
    family: Family,
    pub bits: u32,
    /// Of the significand, the hidden one included. For an integer, of its magnitude.
    pub precision: u32,
    /// The least and the greatest finite value.
    pub range: [f64; 2],
    pub least_normal: f64,
    /// What a greater value becomes.
    overflow: f64,
    bias: i32,
}

pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The greatest power of two that is not above the magnitude of a normal `value`.
#[inline]
pub fn binade(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & (0x7ff << 52))
}

/// To the nearest multiple of `step`, a power of two, with ties to even.
#[inline]
pub fn round_to_step(value: f64, step: f64) -> f64 {
    let shift = step * (1.5 * power_of_two(52));
    ((value + shift) - shift).copysign(value)
}

impl Format {
    pub fn of(dtype: DataType) -> Self {
        use DataType::*;
        let bits = dtype.bits();
        let float = |precision: u32, most: f64, overflow| {
            let bias = (1 << (bits - precision - 1)) - 1;
            let (range, least_normal) = ([-most, most], power_of_two(1 - bias));
            Self { family: Family::Float, bits, precision, range, least_normal, overflow, bias }
        };
        match dtype {
            F64 => Self { family: Family::Double, ..float(53, f64::MAX, f64::INFINITY) },
            F32 => float(24, f32::MAX.into(), f64::INFINITY),
            Bf16 => float(8, 255.0 * power_of_two(120), f64::INFINITY),
            F16 => float(11, 65504.0, f64::INFINITY),
            F8E5M2 => float(3, 57344.0, f64::INFINITY),
            F8E4M3 => float(4, 448.0, f64::NAN),
            F4E2M1 => float(2, 6.0, 6.0),
            F4E3M0 => float(1, 16.0, 16.0),
            E8M0 => {
                let range = [power_of_two(-127), power_of_two(127)];
                Self { family: Family::Power, range, least_normal: range[0], ..float(1, 0.0, f64::NAN) }
            }
            _ => {
                let precision = bits - u32::from(dtype.is_signed_int());
                let count = power_of_two(precision as i32);
                let range = [if dtype.is_signed_int() { -count } else { 0.0 }, count - 1.0];
                Self { family: Family::Integer, bits, precision, range, least_normal: 1.0, overflow: range[1], bias: 0 }
            }
        }
    }

    pub fn is_integer(&self) -> bool {
        self.family == Family::Integer
    }

    pub fn has_nan(&self) -> bool {
        !self.overflow.is_finite()
    }

    /// The distance between the values on each side of `value`.
    #[inline]
    pub fn step(&self, value: f64) -> f64 {
        match self.family {
            Family::Integer => 1.0,
            _ => binade(value).max(self.least_normal).min(power_of_two(900)) * power_of_two(1 - self.precision as i32),
        }
    }

    /// To nearest, with ties to even, as if the exponent had no upper limit. e8m0 keeps the exponent, as in oneDNN.
    #[inline]
    pub fn round_unbounded(&self, value: f64) -> f64 {
        match self.family {
            Family::Double => value,
            Family::Power if value.is_nan() => value,
            Family::Power => binade(value).max(self.least_normal),
            _ => round_to_step(value, self.step(value)),
        }
    }

    /// What the type makes of a rounded value that may be past its range. An integer takes NaN as 0.
    #[inline]
    pub fn bounded(&self, value: f64) -> f64 {
        match self.family {
            Family::Integer if value.is_nan() => 0.0,
            Family::Integer => value.clamp(self.range[0], self.range[1]) + 0.0,
            _ if value.abs() <= self.range[1] || value.is_nan() && self.has_nan() => value,
            _ => self.overflow.copysign(value),
        }
    }

    #[inline]
    pub fn round(&self, value: f64) -> f64 {
        self.bounded(self.round_unbounded(value))
    }

    /// The bits of a value that the type holds.
    pub fn encode(&self, value: f64) -> u64 {
        let (all, magnitude) = (u64::MAX >> (64 - self.bits), value.abs());
        match self.family {
            Family::Integer => value as i64 as u64 & all,
            Family::Double => value.to_bits(),
            _ if value.is_nan() => all,
            Family::Power => (value.to_bits() >> 52) - (1023 - 127),
            Family::Float => {
                // This moves the type's subnormals onto those of f64. Infinity's bits follow the greatest value's.
                let moved = magnitude.min(self.range[1]) * power_of_two(self.bias - 1023);
                let rest = (moved.to_bits() >> (53 - self.precision)) + u64::from(magnitude.is_infinite());
                u64::from(value.is_sign_negative()) << (self.bits - 1) | rest
            }
        }
    }

    #[inline]
    pub fn decode(&self, code: u64) -> f64 {
        let sign = 1 << (self.bits - 1);
        match self.family {
            Family::Integer if self.range[0] < 0.0 => ((code ^ sign) as i64 - sign as i64) as f64,
            Family::Integer => code as i64 as f64,
            Family::Double => f64::from_bits(code),
            Family::Power if code == 0xff => f64::NAN,
            Family::Power => power_of_two(code as i32 - 127),
            Family::Float => {
                let moved = f64::from_bits((code & sign) << (64 - self.bits) | (code & !sign) << (53 - self.precision));
                match moved * power_of_two(1023 - self.bias) {
                    value if value.abs() <= self.range[1] => value,
                    value if value.abs() == binade(value) => self.overflow.copysign(value),
                    _ => f64::NAN,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use DataType::*;
    use half::{bf16, f16};

    fn is_same(a: f64, b: f64) -> bool {
        a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
    }

    #[test]
    fn every_code_has_its_defined_value_and_comes_back() {
        let table = |values: [f64; 8], code: u16| values[usize::from(code & 7)] * if code < 8 { 1.0 } else { -1.0 };
        for dtype in [F16, Bf16, F8E5M2, F8E4M3, F4E2M1, F4E3M0, E8M0, S8, U8, S4, U4] {
            let format = Format::of(dtype);
            for code in 0..=u16::MAX >> (16 - format.bits) {
                let defined = match dtype {
                    F16 => f16::from_bits(code).to_f64(),
                    Bf16 => bf16::from_bits(code).to_f64(),
                    F8E5M2 => f16::from_bits(code << 8).to_f64(),
                    F8E4M3 if code & 0x7f == 0x7f => f64::NAN,
                    F8E4M3 => f16::from_bits((code & 0x80) << 8 | (code & 0x7f) << 7).to_f64() * 256.0,
                    F4E2M1 => table([0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0], code),
                    F4E3M0 => table([0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0], code),
                    E8M0 if code == 0xff => f64::NAN,
                    E8M0 => (f64::from(code) - 127.0).exp2(),
                    S8 => (code as i8).into(),
                    S4 => ((code << 4) as i8 >> 4).into(),
                    _ => code.into(),
                };
                let value = format.decode(code.into());
                assert!(is_same(value, defined) && is_same(format.round(value), value), "{dtype} {code}");
                assert!(value.is_nan() || format.encode(value) == u64::from(code), "{dtype} {code}");
            }
        }
    }

    #[test]
    fn rounding_goes_to_even_and_overflows_as_each_type_does() {
        let cases = [
            (F32, 1.0 + 3.0 * power_of_two(-24), 1.0 + power_of_two(-22)),
            (F16, 65519.9, 65504.0),
            (F16, 65520.0, f64::INFINITY),
            (F16, power_of_two(-25), 0.0),
            (F8E5M2, -61440.0, f64::NEG_INFINITY),
            (F8E4M3, 464.0, 448.0),
            (F8E4M3, 464.1, f64::NAN),
            (F4E2M1, 2.5, 2.0),
            (F4E2M1, -100.0, -6.0),
            (F4E3M0, 3.0, 4.0),
            (F4E3M0, 0.125, 0.0),
            (E8M0, 3.9, 2.0),
            (S4, -9.0, -8.0),
            (S32, 1e300, i32::MAX.into()),
            (U8, 2.5, 2.0),
        ];
        for (dtype, value, rounded) in cases {
            assert!(is_same(Format::of(dtype).round(value), rounded), "{dtype} {value}");
        }
    }
}

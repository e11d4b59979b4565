//! Each type's bits and values, from its definition.

use ngenrs::DataType::{self, *};

/// The bits of a float's exponent and mantissa.
fn fields(dtype: DataType) -> (u32, u32) {
    match dtype {
        F64 => (11, 52),
        F32 => (8, 23),
        F16 => (5, 10),
        Bf16 => (8, 7),
        F8E5M2 => (5, 2),
        F8E4M3 => (4, 3),
        F4E2M1 => (2, 1),
        F4E3M0 => (3, 0),
        _ => unreachable!("{dtype} has no sign, exponent and mantissa"),
    }
}

pub fn decode(dtype: DataType, bits: u64) -> f64 {
    let spare = 64 - dtype.bits();
    match dtype {
        S32 | S8 | S4 => ((bits << spare) as i64 >> spare) as f64,
        U8 | U4 => bits as f64,
        E8M0 if bits == 0xff => f64::NAN,
        E8M0 => 2f64.powi(bits as i32 - 127),
        F64 => f64::from_bits(bits),
        _ => {
            let (exponent_bits, mantissa_bits) = fields(dtype);
            let (top, one) = ((1 << exponent_bits) - 1, 1 << mantissa_bits);
            let (exponent, mantissa) = (bits >> mantissa_bits & top, bits % one);
            let magnitude = match dtype {
                F8E4M3 if exponent == top && mantissa == 7 => f64::NAN,
                F32 | F16 | Bf16 | F8E5M2 if exponent == top => [f64::NAN, f64::INFINITY][usize::from(mantissa == 0)],
                _ => {
                    let power = exponent.max(1) as i32 - top as i32 / 2 - mantissa_bits as i32;
                    (mantissa + if exponent > 0 { one } else { 0 }) as f64 * 2f64.powi(power)
                }
            };
            if bits >> (dtype.bits() - 1) == 1 { -magnitude } else { magnitude }
        }
    }
}

/// The least and the greatest finite value.
pub fn range(dtype: DataType) -> [f64; 2] {
    let largest = match dtype {
        S32 | S8 | S4 => return [-2f64.powi(dtype.bits() as i32 - 1), 2f64.powi(dtype.bits() as i32 - 1) - 1.0],
        U8 | U4 => return [0.0, 2f64.powi(dtype.bits() as i32) - 1.0],
        F16 => 65504.0,
        F8E5M2 => 57344.0,
        F8E4M3 => 448.0,
        F4E2M1 => 6.0,
        F4E3M0 => 16.0,
        _ => 1e38,
    };
    [-largest, largest]
}

/// The bits of the nearest finite value.
pub fn encode(dtype: DataType, value: f64) -> u64 {
    let value = value.clamp(range(dtype)[0], range(dtype)[1]);
    match dtype {
        _ if dtype.is_int() => value.round_ties_even() as i64 as u64 & ((1 << dtype.bits()) - 1),
        E8M0 => (value.log2().floor() + 127.0) as u64,
        F64 => value.to_bits(),
        _ => {
            let (exponent_bits, mantissa_bits) = fields(dtype);
            let least = 2 - (1 << (exponent_bits - 1));
            let power = ((value.abs().to_bits() >> 52) as i32 - 1023).max(least);
            let steps = (value.abs() * 2f64.powi(mantissa_bits as i32 - power)).round_ties_even() as u64;
            u64::from(value < 0.0) << (dtype.bits() - 1) | ((((power - least) as u64) << mantissa_bits) + steps)
        }
    }
}

pub fn round(dtype: DataType, value: f64) -> f64 {
    decode(dtype, encode(dtype, value))
}

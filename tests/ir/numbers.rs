//! What each element-wise operation means, on one element's bits. It shares nothing with the library's folding.

use crate::minifloats;
use half::{bf16, f16};
use ngenrs::DataType::{self, *};
use ngenrs::ir::{BinaryOp, Compare, UnaryOp};

fn width(dtype: DataType) -> u32 {
    if dtype == Bool { 1 } else { dtype.bits() }
}

pub fn limits(dtype: DataType) -> [i128; 2] {
    let count = 1i128 << width(dtype);
    if dtype.is_signed_int() { [-count / 2, count / 2 - 1] } else { [0, count - 1] }
}

pub fn integer(dtype: DataType, bits: u64) -> i128 {
    let number = i128::from(bits);
    if number > limits(dtype)[1] { number - (1 << width(dtype)) } else { number }
}

pub fn from_integer(dtype: DataType, number: i128) -> u64 {
    number.rem_euclid(1 << width(dtype)) as u64
}

pub fn float(dtype: DataType, bits: u64) -> f64 {
    f64::from(match dtype {
        F64 => return f64::from_bits(bits),
        F32 => f32::from_bits(bits as u32),
        Tf32 => f32::from_bits(bits as u32 >> 13 << 13),
        F16 => f16::from_bits(bits as u16).to_f32(),
        Bf16 => bf16::from_bits(bits as u16).to_f32(),
        _ => minifloats::value(dtype, bits as u32),
    })
}

pub fn from_float(dtype: DataType, number: f64) -> u64 {
    let single = number as f32;
    match dtype {
        F64 => number.to_bits(),
        F32 => single.to_bits().into(),
        Tf32 if number.is_nan() => f32::NAN.to_bits().into(),
        Tf32 => (f64::from(single.to_bits()) / 8192.0).round_ties_even() as u64 * 8192,
        F16 => f16::from_f32(single).to_bits().into(),
        Bf16 => bf16::from_f32(single).to_bits().into(),
        _ => minifloats::nearest(dtype, single).into(),
    }
}

/// The nearest integer that has this many significant bits, and of two the even one.
fn nearest(number: i128, digits: u32) -> i128 {
    let unit = 1 << (128 - number.abs().leading_zeros()).saturating_sub(digits);
    let (units, rest) = (number.div_euclid(unit), number.rem_euclid(unit));
    (units + i128::from(2 * rest > unit || 2 * rest == unit && units % 2 != 0)) * unit
}

pub fn cast(to: DataType, from: DataType, bits: u64) -> u64 {
    let [least, most] = limits(to);
    match (to, from.is_float()) {
        _ if to == from => bits,
        (Bool, true) => u64::from(float(from, bits) != 0.0),
        (Bool, false) => u64::from(bits != 0),
        (_, true) if to.is_float() => from_float(to, float(from, bits)),
        (F64, false) => from_float(to, nearest(integer(from, bits), 53) as f64),
        (F16, false) => from_float(to, nearest(integer(from, bits), 11) as f64),
        (Bf16, false) => from_float(to, nearest(integer(from, bits), 8) as f64),
        (_, false) if to.is_float() => from_float(to, nearest(integer(from, bits), 24) as f64),
        (_, true) => from_integer(to, (float(from, bits).round_ties_even() as i128).clamp(least, most)),
        (_, false) => from_integer(to, integer(from, bits).clamp(least, most)),
    }
}

pub fn unary(op: UnaryOp, dtype: DataType, bits: u64) -> u64 {
    use UnaryOp::*;
    if !dtype.is_float() {
        let a = integer(dtype, bits);
        return from_integer(dtype, [-a, a.abs(), !a][[Neg, Abs, Not].iter().position(|&known| known == op).unwrap()]);
    }
    let a = float(dtype, bits);
    let result = match op {
        Neg => -a,
        Abs => a.abs(),
        Exp2 => a.exp2(),
        Log2 => a.log2(),
        Recip => 1.0 / a,
        Sqrt => a.sqrt(),
        Rsqrt => 1.0 / a.sqrt(),
        Round => a.round_ties_even(),
        Trunc => a.trunc(),
        Floor => a.floor(),
        Ceil => a.ceil(),
        Not => panic!("not, of a float"),
    };
    from_float(dtype, result)
}

pub fn binary(op: BinaryOp, dtype: DataType, a: u64, b: u64) -> u64 {
    use BinaryOp::*;
    if dtype.is_float() {
        let (a, b) = (float(dtype, a), float(dtype, b));
        let result = match op {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div => a / b,
            Min | Max if a.is_nan() => b,
            Min if b < a => b,
            Max if b > a => b,
            Min | Max => a,
            _ => panic!("{op:?} of floats"),
        };
        return from_float(dtype, result);
    }
    let (a, b) = (integer(dtype, a), integer(dtype, b));
    let result = match op {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div | DivIndex => a / b,
        Rem | RemIndex => a % b,
        Min => a.min(b),
        Max => a.max(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << b.rem_euclid(width(dtype).into()),
        Shr => a >> b.rem_euclid(width(dtype).into()),
        MulHigh => (a * b) >> 32,
    };
    from_integer(dtype, result)
}

pub fn multiply_add(dtype: DataType, a: u64, b: u64, c: u64) -> u64 {
    if dtype.is_float() {
        let [a, b, c] = [a, b, c].map(|bits| float(dtype, bits));
        let result = if dtype == F64 { a.mul_add(b, c) } else { (a as f32).mul_add(b as f32, c as f32).into() };
        return from_float(dtype, result);
    }
    binary(BinaryOp::Add, dtype, binary(BinaryOp::Mul, dtype, a, b), c)
}

pub fn holds(compare: Compare, dtype: DataType, a: u64, b: u64) -> bool {
    let order = match dtype.is_float() {
        true => float(dtype, a).partial_cmp(&float(dtype, b)),
        false => Some(integer(dtype, a).cmp(&integer(dtype, b))),
    };
    order.map_or(compare == Compare::Ne, |order| match compare {
        Compare::Eq => order.is_eq(),
        Compare::Ne => order.is_ne(),
        Compare::Lt => order.is_lt(),
        Compare::Le => order.is_le(),
        Compare::Gt => order.is_gt(),
        Compare::Ge => order.is_ge(),
    })
}

pub fn from_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

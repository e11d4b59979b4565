//! Runs a scalar IR function as the worst hardware that the vendors' documents allow would.
//!
//! The simulator rounds `exp2` and its kin correctly. Here each is off by its whole allowance, and flushes denormals.

use ngenrs::DataType;
use ngenrs::ir::{BinaryOp, Compare, Condition, Kernel, Op, UnaryOp, Value};

const ULP: f64 = f32::EPSILON as f64;

fn flushed(value: f32) -> f32 {
    if value.is_subnormal() { 0f32.copysign(value) } else { value }
}

/// `sign` picks the side that the error falls on.
fn approximate(op: UnaryOp, a: f32, sign: f64) -> f32 {
    let a = f64::from(flushed(a));
    let result = match op {
        UnaryOp::Exp2 => a.exp2() * (1.0 + sign * 4.0 * ULP),
        UnaryOp::Log2 if (0.5..=2.0).contains(&a) => a.log2() + sign * 4.0 * ULP,
        UnaryOp::Log2 => a.log2() * (1.0 + sign * 4.0 * ULP),
        UnaryOp::Sqrt => a.sqrt() * (1.0 + sign * 4.0 * ULP),
        UnaryOp::Recip if a == 1.0 => 1.0,
        UnaryOp::Recip => a.recip() * (1.0 + sign * ULP),
        _ => panic!("no function uses {op:?}"),
    };
    flushed(result as f32)
}

/// The results for `inputs`, with errors on seeded sides.
pub fn run(kernel: &Kernel, inputs: &[f32]) -> Vec<f32> {
    let mut bits: Vec<u32> = kernel.values.iter().map(|value| value.constant.unwrap_or(0) as u32).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let evaluate = |&x: &f32| {
        for op in &kernel.ops {
            let raw = |value: Value| bits[value.index()];
            let float = |value: Value| f32::from_bits(raw(value));
            let mut sign = || if rng.bool() { 1.0 } else { -1.0 };
            let (dst, result) = match *op {
                Op::Import { dst, .. } => (dst, x.to_bits()),
                Op::Export { src, .. } => return float(src),
                Op::Bitcast { dst, src } => (dst, raw(src)),
                Op::Cast { dst, src } => (dst, (raw(src) as i32 as f32).to_bits()),
                Op::Fma { dst, a, b, c } => (dst, float(a).mul_add(float(b), float(c)).to_bits()),
                Op::Select { dst, mask, a, b } => (dst, raw(if raw(mask) != 0 { a } else { b })),
                Op::Test { dst, condition: Condition(a, compare, b) } => {
                    (dst, test(float(a), compare, float(b)).into())
                }
                Op::Unary { dst, op: UnaryOp::Neg, a } => (dst, (-float(a)).to_bits()),
                Op::Unary { dst, op: UnaryOp::Abs, a } => (dst, float(a).abs().to_bits()),
                Op::Unary { dst, op: UnaryOp::Round, a } => (dst, float(a).round_ties_even().to_bits()),
                Op::Unary { dst, op, a } => (dst, approximate(op, float(a), sign()).to_bits()),
                Op::Binary { dst, op, a, b } if kernel[dst].dtype == DataType::S32 => {
                    (dst, integer(op, raw(a), raw(b)))
                }
                Op::Binary { dst, op, a, b } => (dst, arithmetic(op, float(a), float(b), sign()).to_bits()),
                _ => panic!("no function uses {}", op.name()),
            };
            bits[dst.index()] = result;
        }
        panic!("the function exports nothing")
    };
    inputs.iter().map(evaluate).collect()
}

fn test(a: f32, compare: Compare, b: f32) -> bool {
    match compare {
        Compare::Eq => a == b,
        Compare::Ne => a != b,
        Compare::Lt => a < b,
        Compare::Le => a <= b,
        Compare::Gt => a > b,
        Compare::Ge => a >= b,
    }
}

fn integer(op: BinaryOp, a: u32, b: u32) -> u32 {
    match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Shl => a << b,
        BinaryOp::Shr => (a as i32 >> b) as u32,
        _ => panic!("no function uses {op:?} on integers"),
    }
}

fn arithmetic(op: BinaryOp, a: f32, b: f32, sign: f64) -> f32 {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => (f64::from(a) / f64::from(b) * (1.0 + sign * 2.0 * ULP)) as f32,
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        _ => panic!("no function uses {op:?} on floats"),
    }
}

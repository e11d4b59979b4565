//! The element-wise functions and binary operations in f64, as they are defined. They share no code with the library.

use ngenrs::ops::{Binary, Function};
use std::f64::consts::{FRAC_2_PI, SQRT_2};

pub fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

pub fn soft_plus(x: f64) -> f64 {
    if x > 40.0 { x } else { x.exp().ln_1p() }
}

/// Φ(x)
pub fn normal(x: f64) -> f64 {
    libm::erfc(-x / SQRT_2) / 2.0
}

/// `x · gate`, or its limit where a gate of 0 meets an infinity.
pub fn gated(x: f64, gate: f64) -> f64 {
    if gate == 0.0 && x.is_infinite() { 0.0 } else { x * gate }
}

pub fn eltwise(function: Function, x: f64, alpha: f64, beta: f64) -> f64 {
    use Function::*;
    match function {
        Abs => x.abs(),
        Clip | ClipV2 | ClipV2Dst => x.max(alpha).min(beta),
        Elu | EluDst | Relu | ReluDst if x > 0.0 => x,
        Elu | EluDst => alpha * x.exp_m1(),
        Relu | ReluDst => gated(x, alpha),
        Exp | ExpDst => x.exp(),
        GeluErf => gated(x, normal(x)),
        // (1 + tanh(u)) / 2 = logistic(2u), which does not cancel.
        GeluTanh => gated(x, logistic(2.0 * FRAC_2_PI.sqrt() * x * (1.0 + 0.044715 * x * x))),
        HardSigmoid => (alpha * x + beta).clamp(0.0, 1.0),
        HardSwish => gated(x, (alpha * x + beta).clamp(0.0, 1.0)),
        Linear => alpha * x + beta,
        Log => x.ln(),
        Logistic | LogisticDst => logistic(x),
        Mish => gated(x, soft_plus(x).tanh()),
        Pow => alpha * x.powf(beta),
        Round => x.round_ties_even(),
        SoftRelu => soft_plus(alpha * x) / alpha,
        Sqrt | SqrtDst => x.sqrt(),
        Square => x * x,
        Swish => gated(x, logistic(gated(x, alpha))),
        Tanh | TanhDst => x.tanh(),
    }
}

pub fn binary(op: Binary, x: f64, y: f64) -> f64 {
    match op {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Mul => x * y,
        Binary::Div => x / y,
        Binary::Min => x.min(y),
        Binary::Max => x.max(y),
        Binary::Eq => (x == y).into(),
        Binary::Ne => (x != y).into(),
        Binary::Lt => (x < y).into(),
        Binary::Le => (x <= y).into(),
        Binary::Gt => (x > y).into(),
        Binary::Ge => (x >= y).into(),
        Binary::Prelu if x > 0.0 => x,
        Binary::Prelu => x * y,
    }
}

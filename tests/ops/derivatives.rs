//! The derivatives in f64, which are themselves checked against difference quotients of the definitions.

use crate::definitions::{eltwise, gated, logistic, normal, soft_plus};
use ngenrs::ops::Function::{self, *};
use std::f64::consts::{FRAC_2_PI, TAU};

pub fn derivative(function: Function, x: f64, alpha: f64, beta: f64) -> f64 {
    let bell = |z: f64| logistic(z) * logistic(-z);
    // Which side of a corner `x` is on is decided in f32.
    let exact_gate = alpha * x + beta;
    let gate = exact_gate as f32;
    match function {
        Abs => f64::from(x > 0.0) - f64::from(x < 0.0),
        Clip => (alpha < x && x <= beta).into(),
        ClipV2 | ClipV2Dst => (alpha < x && x < beta).into(),
        Elu | EluDst | Relu | ReluDst if x > 0.0 => 1.0,
        Elu => alpha * x.exp(),
        EluDst => x + alpha,
        Relu | ReluDst | Linear => alpha,
        Exp => x.exp(),
        ExpDst => x,
        GeluErf => normal(x) + gated(x, (-x * x / 2.0).exp() / TAU.sqrt()),
        GeluTanh => {
            let [argument, rate] = [1.0, 3.0].map(|it| 2.0 * FRAC_2_PI.sqrt() * x * (1.0 + it * 0.044715 * x * x));
            logistic(argument) + gated(rate, bell(argument))
        }
        HardSigmoid | HardSwish if gate <= 0.0 => 0.0,
        HardSigmoid | HardSwish if gate >= 1.0 => (function == HardSwish).into(),
        HardSigmoid => alpha,
        HardSwish => exact_gate + alpha * x,
        Log => x.recip(),
        Logistic => bell(x),
        LogisticDst => x * (1.0 - x),
        Mish => soft_plus(x).tanh() + gated(x, logistic(x) / soft_plus(x).cosh().powi(2)),
        Pow if beta == 0.0 => 0.0,
        Pow => alpha * beta * x.powf((beta as f32 - 1.0).into()),
        Round => unreachable!("it has no backward form"),
        SoftRelu => logistic(alpha * x),
        Sqrt => 0.5 / x.sqrt(),
        SqrtDst => 0.5 / x,
        Square => 2.0 * x,
        Swish if alpha == 0.0 => 0.5,
        Swish => logistic(alpha * x) + gated(alpha * x, bell(alpha * x)),
        Tanh => 4.0 * bell(2.0 * x),
        TanhDst => (1.0 - x) * (1.0 + x),
    }
}

#[test]
fn the_references_agree_with_each_other() {
    let (alpha, beta, step) = (0.25, 0.75, 1e-6);
    for &function in Function::ALL.iter().filter(|&&function| function != Round) {
        for x in [-3.5f64, -1.1, -0.3, 0.1, 0.6, 2.2] {
            let forward = |x| eltwise(function, x, alpha, beta);
            let quotient = (forward(x + step) - forward(x - step)) / (2.0 * step);
            let given =
                derivative(function, if function.name().ends_with("_dst") { forward(x) } else { x }, alpha, beta);
            assert!(
                quotient.is_nan() || (quotient - given).abs() < 1e-7,
                "{function:?} at {x}: {quotient} and {given}"
            );
        }
    }
}

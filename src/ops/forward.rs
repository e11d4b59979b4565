//! The element-wise functions. At an infinity each gives its limit, and NaN stays NaN, but that `clip` makes it
//! the lower bound, as oneDNN does.

use super::Function;
use super::elementary::{exp, exp_minus_one, falling_sigmoid, log, log_one_plus, logistic, quick_exp, sqrt, tanh};
use super::power::power;
use super::real::Real;
use std::f32::consts::LOG2_E;

/// `gelu_tanh(x) = x · logistic(x · (c₀ + c₁x²))`, with c₀ = 2√(2/π) and c₁ = 0.044715 c₀.
pub(super) const GELU_TANH: [f32; 2] = [1.595_769_2, 0.071_354_814];

/// Past this, the normal distribution's tail is 0 in f32.
pub(super) const NORMAL_TAIL_END: f32 = 15.0;
/// log2 Φ(-a): a minimax fit on [0, 8], whose weight falls once `a · Φ(-a)` is below 10⁻⁵. It goes on falling.
const LOG2_NORMAL_TAIL: [f32; 9] = [
    -0.999_997_7,
    -1.151_186_5,
    -0.458_745_45,
    -5.350_493_3e-2,
    8.152_389e-3,
    -7.818_901e-4,
    2.758_031e-5,
    2.177_858_3e-6,
    -1.905_230_7e-7,
];

pub(super) fn forward(function: Function, x: Real, alpha: f32, beta: f32) -> Real {
    use Function::*;
    match function {
        Abs => x.abs(),
        Clip | ClipV2 | ClipV2Dst => x.bounded(alpha, beta),
        Elu | EluDst => x.gt(0.0).select(x, exp_minus_one(x).scaled(alpha)),
        Exp | ExpDst => exp(x),
        GeluErf => {
            let distance = x.abs().min(NORMAL_TAIL_END);
            (-distance).fma(distance.polynomial(&LOG2_NORMAL_TAIL).exp2(), x.lt(0.0).select(-0.0, x))
        }
        GeluTanh => gated(x, falling_sigmoid(x * (x * x).polynomial(&GELU_TANH.map(|c| -c * LOG2_E)))),
        HardSigmoid => x.fma(alpha, beta).clamp(0.0, 1.0),
        HardSwish => {
            let gate = x.fma(alpha, beta);
            gate.le(0.0).select(0.0, x * gate.min(1.0))
        }
        Linear if beta == 0.0 => x.scaled(alpha),
        Linear => x.fma(alpha, beta),
        Log => log(x),
        Logistic | LogisticDst => logistic(x, 1.0),
        Mish => {
            // tanh(ln(1 + e)) = 1 / (1 + 2 / (e · (e + 2))), which is right also where e is 0 or ∞.
            let e = quick_exp(x);
            gated(x, (e * (e + 2.0)).recip().fma(2.0, 1.0).recip())
        }
        Pow => power(x, alpha, beta),
        Relu | ReluDst if alpha == 0.0 => x.lt(0.0).select(0.0, x),
        Relu | ReluDst => x.gt(0.0).select(x, x * alpha),
        Round => x.round(),
        SoftRelu => {
            let e = (x.abs() * (-alpha.abs() * LOG2_E)).exp2();
            let ramp = if alpha > 0.0 { x.max(0.0) } else { x.min(0.0) };
            log_one_plus(e, (e + 1.0).log2()).fma(alpha.recip(), ramp)
        }
        Sqrt | SqrtDst => sqrt(x),
        Square => x * x,
        Swish if alpha == 0.0 => x * 0.5,
        Swish if alpha < 0.0 => x.min(f32::MAX) * logistic(x, alpha),
        Swish => gated(x, logistic(x, alpha)),
        Tanh | TanhDst => tanh(x),
    }
}

/// `x · gate`, for a gate that is 0 at -∞ and NaN at NaN.
fn gated<'a>(x: Real<'a>, gate: Real<'a>) -> Real<'a> {
    x.max(f32::MIN) * gate
}

//! The derivatives of the element-wise functions. At a corner, each takes the side that oneDNN takes.

use super::Function;
use super::elementary::{exp, logistic, quick_exp, sqrt};
use super::forward::{GELU_TANH, NORMAL_TAIL_END};
use super::power::power;
use super::real::Real;
use std::f32::consts::LOG2_E;

/// gelu_erf'(-a) is 0 at this `a`.
const GELU_ERF_ROOT: f64 = 0.751_791_524_693_564_4;
/// log2(gelu_erf'(-a) / (root - a)), fitted as the forward function's tail is.
const LOG2_GELU_ERF_SLOPE: [f32; 10] = [
    -0.588_405_13,
    -0.383_185_95,
    -0.560_637_4,
    -5.504_862_6e-2,
    1.516_010_1e-2,
    -3.234_691_2e-3,
    5.063_516e-4,
    -5.387_317_3e-5,
    3.437_764_5e-6,
    -9.839_623e-8,
];

/// Where a derivative is 0, and its quotient by the distance from there, as a Chebyshev fit within `ROOT_RADIUS`.
type Root = (f64, [f32; 4]);
const ROOT_RADIUS: f32 = 0.125;
const GELU_TANH_ROOT: Root = (-0.752_461_422_071_016_3, [0.430_400_6, 0.387_516_95, -0.016_041_33, -0.113_560_84]);
const MISH_ROOT: Root = (-1.192_431_214_515_495_4, [0.266_948_4, 0.204_731_52, 0.041_660_868, -0.020_337_144]);

/// `x` is the function's input, or for a `Dst` function its result. `Round` has been refused.
pub(super) fn backward(function: Function, x: Real, alpha: f32, beta: f32) -> Real {
    use Function::*;
    match function {
        Abs => x.gt(0.0).select(1.0, x.lt(0.0).select(-1.0, 0.0)),
        Clip => x.gt(alpha).select(x.le(beta).select(1.0, 0.0), 0.0),
        ClipV2 | ClipV2Dst => x.gt(alpha).select(x.lt(beta).select(1.0, 0.0), 0.0),
        Elu => x.gt(0.0).select(1.0, quick_exp(x).scaled(alpha)),
        EluDst => x.gt(0.0).select(1.0, x + alpha),
        Exp => exp(x),
        ExpDst => x,
        GeluErf => {
            let distance = x.abs().clamp(0.0, NORMAL_TAIL_END);
            let left = -from_root(distance, GELU_ERF_ROOT) * distance.polynomial(&LOG2_GELU_ERF_SLOPE).exp2();
            x.lt(0.0).select(left, -left + 1.0)
        }
        GeluTanh => {
            let (square, [first, third]) = (x * x, GELU_TANH);
            let slope = gated_slope(x * square.fma(third, first), x * square.fma(3.0 * third, first));
            near_root(x, GELU_TANH_ROOT, slope)
        }
        HardSigmoid => {
            let gate = x.fma(alpha, beta);
            gate.le(0.0).select(0.0, gate.ge(1.0).select(0.0, alpha))
        }
        HardSwish => {
            let gate = x.fma(alpha, beta);
            gate.le(0.0).select(0.0, gate.ge(1.0).select(1.0, x.fma(2.0 * alpha, beta)))
        }
        Linear => x.constant(alpha),
        Log => x.constant(1.0) / x,
        Logistic => logistic_slope(x, 1.0),
        LogisticDst => x * (-x + 1.0),
        Mish => {
            // Outside these bounds the result is 0 or 1 in f32. Inside them nothing overflows.
            let x = x.clamp(-110.0, 20.0);
            let e = quick_exp(x);
            let (above, reciprocal) = (e + 2.0, e.fma(e + 2.0, 2.0).recip());
            near_root(x, MISH_ROOT, e * reciprocal * (x * e.fma(4.0, 4.0)).fma(reciprocal, above))
        }
        Pow if beta == 0.0 => x.constant(0.0),
        Pow => power(x, alpha * beta, beta - 1.0),
        Relu | ReluDst => x.gt(0.0).select(1.0, alpha),
        Round => x.constant(0.0),
        SoftRelu => logistic(x, alpha),
        Sqrt => sqrt(x).recip() * 0.5,
        SqrtDst => x.constant(0.5) / x,
        Square => x * 2.0,
        Swish if alpha == 0.0 => x.constant(0.5),
        Swish => {
            let argument = x.scaled(alpha);
            gated_slope(argument, argument)
        }
        Tanh => logistic_slope(x, 2.0) * 4.0,
        TanhDst => (-x).fma(x, 1.0),
    }
}

/// The larger and the smaller of `logistic(±slope · x)`, each to its own relative precision.
fn logistic_pair(x: Real, slope: f32) -> (Real, Real) {
    let e = (x.abs() * (-slope * LOG2_E)).exp2();
    let larger = (e + 1.0).recip();
    (larger, e * larger)
}

fn logistic_slope(x: Real, slope: f32) -> Real {
    let (larger, smaller) = logistic_pair(x, slope);
    larger * smaller
}

/// The derivative of `x · logistic(g(x))`, given `g(x)` and `x · g'(x)`.
fn gated_slope<'a>(argument: Real<'a>, rate: Real<'a>) -> Real<'a> {
    let (larger, smaller) = logistic_pair(argument, 1.0);
    (larger * smaller).fma(rate.bounded(f32::MIN, f32::MAX), argument.lt(0.0).select(smaller, larger))
}

fn from_root(x: Real, root: f64) -> Real {
    x - root as f32 - (root - f64::from(root as f32)) as f32
}

/// The terms of `elsewhere` cancel around its root.
fn near_root<'a>(x: Real<'a>, (root, quotient): Root, elsewhere: Real<'a>) -> Real<'a> {
    let distance = from_root(x, root);
    distance.abs().lt(ROOT_RADIUS).select(distance * distance.polynomial(&quotient), elsewhere)
}

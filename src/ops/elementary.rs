//! Elementary functions from the hardware's approximations.
//!
//! They ask no more than both vendors promise. `exp2`, `recip` and `sqrt` may be off by a relative 2⁻²¹, 2⁻²³ and
//! 2⁻²¹. `log2` may be off by 2⁻²¹, which between 1/2 and 2 is absolute. Any of them may flush denormals.

use super::real::Real;
use std::f32::consts::{LN_2, LOG2_E};

/// Brings every denormal into the normal range. It is even, for square roots.
pub(super) const DENORMAL_SHIFT: f32 = 24.0;
pub(super) const DENORMAL_SCALE: f32 = (1 << 24) as f32;

/// Its relative error grows with `|x|`, by 2⁻²⁴ a unit.
pub(super) fn quick_exp(x: Real) -> Real {
    (x * LOG2_E).exp2()
}

/// What rounding took from the exponent is put back, to first order. The bounds matter only once the result is 0 or ∞.
pub(super) fn exp(x: Real) -> Real {
    let exponent = x * LOG2_E;
    exponent.exp2() * (exponent.fma(-LN_2, x) + 1.0).bounded(0.5, 2.0)
}

/// `eˣ - 1`, for an `x` that is not positive.
pub(super) fn exp_minus_one(x: Real) -> Real {
    let series = x * x.polynomial(&[1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0]);
    x.gt(-0.1875).select(series, quick_exp(x) - 1.0)
}

/// `ln(1 + excess)`, given also a `log2` of that sum, which is too coarse near 1.
pub(super) fn log_one_plus<'a>(excess: Real<'a>, log2: Real<'a>) -> Real<'a> {
    let series = excess * excess.polynomial(&[1.0, -1.0 / 2.0, 1.0 / 3.0, -1.0 / 4.0, 1.0 / 5.0, -1.0 / 6.0]);
    excess.abs().lt(0.125).select(series, log2 * LN_2)
}

pub(super) fn log(x: Real) -> Real {
    let is_small = x.lt(f32::MIN_POSITIVE);
    let log2 = is_small.select(x * DENORMAL_SCALE, x).log2();
    log_one_plus(x - 1.0, is_small.select(log2 - DENORMAL_SHIFT, log2))
}

pub(super) fn sqrt(x: Real) -> Real {
    let is_small = x.lt(f32::MIN_POSITIVE);
    let root = is_small.select(x * DENORMAL_SCALE, x).sqrt();
    is_small.select(root * DENORMAL_SCALE.sqrt().recip(), root)
}

/// `1 / (1 + 2ˣ)`
pub(super) fn falling_sigmoid(x: Real) -> Real {
    (x.exp2() + 1.0).recip()
}

pub(super) fn logistic(x: Real, slope: f32) -> Real {
    falling_sigmoid(x * (-slope * LOG2_E))
}

pub(super) fn tanh(x: Real) -> Real {
    let series = x * (x * x).polynomial(&[1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0]);
    x.abs().lt(0.25).select(series, logistic(x, -2.0).fma(-2.0, 1.0))
}

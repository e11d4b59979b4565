//! `factor · xᵉ` for a constant exponent, with the special cases of C's `powf`.

use super::elementary::{DENORMAL_SCALE, DENORMAL_SHIFT, sqrt};
use super::real::Real;
use crate::types::DataType::{F32, S32};
use std::f32::consts::FRAC_1_SQRT_2;
use std::f64::consts::LOG2_E;

const FRACTION_BITS: u32 = 23;

pub(super) fn power(x: Real, factor: f32, exponent: f32) -> Real {
    match exponent {
        0.0 => x.constant(factor),
        1.0 | 2.0 | 3.0 | 4.0 => (1..exponent as u32).fold(x.scaled(factor), |product, _| product * x),
        -1.0 => x.constant(factor) / x,
        0.5 => sqrt(x.eq(f32::NEG_INFINITY).select(f32::INFINITY, x + 0.0)).scaled(factor),
        _ => general(x, factor, exponent),
    }
}

fn general(x: Real, factor: f32, exponent: f32) -> Real {
    let (is_whole, is_odd) = (exponent.fract() == 0.0, (exponent % 2.0).abs() == 1.0);
    let magnitude = x.abs();
    let positive = of_positive(magnitude, factor, exponent);
    let signed = match (is_whole, is_odd) {
        (false, _) => x.lt(0.0).select(f32::NAN, positive),
        (true, true) => x.lt(0.0).select(-positive, positive),
        (true, false) => positive,
    };
    // Zeros, infinities and NaN give themselves or their reciprocals.
    let base = if is_odd { x } else { magnitude };
    let special = if exponent > 0.0 { base } else { base.recip() }.scaled(factor);
    magnitude.lt(f32::INFINITY).select(magnitude.gt(0.0).select(signed, special), special)
}

/// The result's own exponent takes seven bits of `exponent · log2(x)`, so the hardware's `log2` cannot serve.
fn of_positive(x: Real, factor: f32, exponent: f32) -> Real {
    let (fraction, binade) = split(x);

    // ln(fraction) = 2 atanh(s), with s = (fraction - 1) / (fraction + 1). `rest` is what `s` lacks of atanh(s).
    let (excess, reciprocal) = (fraction - 1.0, (fraction + 1.0).recip());
    let s = excess * reciprocal;
    let residual = (-s).fma(excess, s.fma(-2.0, excess));
    // Past 2⁴⁰ every x but 1 gives 0 or ∞.
    let exponent = exponent.clamp(-1e12, 1e12);
    let exact_slope = 2.0 * LOG2_E * f64::from(exponent);
    let slope = exact_slope as f32;
    let slope_error = (exact_slope / f64::from(slope) - 1.0) as f32;
    let series = (s * s).polynomial(&[slope_error, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0]);
    let rest = s.fma(series, residual * reciprocal);

    // Whole powers of two come off before anything is rounded. In two halves, they overflow only if the result does.
    let half = s.fma(slope / 2.0, binade * (exponent / 2.0)).round();
    let remainder = rest.fma(slope, s.fma(slope, binade.fma(exponent, half * -2.0)));
    let scale = half.exp2();
    (remainder.bounded(-8.0, 8.0).exp2() * scale).scaled(factor) * scale
}

/// A positive finite `x` as `fraction · 2^binade`, with the fraction between √½ and √2.
fn split(x: Real) -> (Real, Real) {
    let is_small = x.lt(f32::MIN_POSITIVE);
    let bits = is_small.select(x * DENORMAL_SCALE, x).then(|b, normal| b.bitcast(S32, normal));
    let whole = (bits - FRAC_1_SQRT_2.to_bits()).then(|b, above| b.shr(above, FRACTION_BITS));
    let fraction = (bits - whole.then(|b, whole| b.shl(whole, FRACTION_BITS))).then(|b, bits| b.bitcast(F32, bits));
    let binade = whole.then(|b, whole| b.cast(F32, whole));
    (fraction, is_small.select(binade - DENORMAL_SHIFT, binade))
}

//! Floating-point arithmetic and math functions. Tolerances are the OpenCL specification's, rounded up.

use super::case::{Case, Item, case, case_on};
use super::scalar::{Scalar, between};
use half::f16;

pub const HALF: &str = "cl_khr_fp16";
pub const DOUBLE: &str = "cl_khr_fp64";

const ARITHMETIC: &str = "r[0] = a + b; r[1] = a - c; r[2] = a * b; r[3] = fma(a, b, c); r[4] = -fabs(a) * c;";

/// The reference for [`ARITHMETIC`].
macro_rules! arithmetic {
    ($type:ty) => {
        |Item::<$type> { a, b, c, .. }| [a + b, a - c, a * b, a.mul_add(b, c), -a.abs() * c]
    };
}

const ROUNDING: &str = "r[0] = floor(a); r[1] = ceil(a); r[2] = trunc(a); r[3] = rint(a); r[4] = round(a);";

fn rounding(a: f64) -> [f64; 5] {
    [a.floor(), a.ceil(), a.trunc(), a.round_ties_even(), a.round()]
}

fn within(low: f64, high: f64) -> impl Fn(u64) -> f32 {
    move |bits| between(bits, low, high) as f32
}

/// Works a reference out in double precision.
fn precisely<const N: usize>(reference: fn(f64, f64) -> [f64; N]) -> impl Fn(Item<f32>) -> [f32; N] {
    move |item| reference(item.a.into(), item.b.into()).map(|value| value as f32)
}

/// What `fmin` and `fmax` do with a signalling NaN is left open.
fn quiet(bits: u64) -> f32 {
    Some(f32::from_random(bits)).filter(|value| !value.is_nan()).unwrap_or(f32::NAN)
}

pub fn cases() -> Vec<Case> {
    [single(), functions(), half_and_double()].into_iter().flatten().collect()
}

fn single() -> Vec<Case> {
    let tiny = |bits: u64| f32::from_bits(bits as u32 & 0x80ff_ffff);
    vec![
        case("float_arithmetic", ARITHMETIC, arithmetic!(f32)),
        case("float_rounding", ROUNDING, precisely(|a, _| rounding(a))),
        case_on(
            "float_denormals",
            tiny,
            "r[0] = a + b; r[1] = a * 0.375f; r[2] = fma(a, 1.5f, c); r[3] = a * 0x1p100f; r[4] = a < b;",
            |Item { a, b, c, .. }| [a + b, a * 0.375, a.mul_add(1.5, c), a * 2f32.powi(100), f32::from(a < b)],
        ),
        case(
            "float_comparisons",
            "r[0] = a < b; r[1] = a >= b; r[2] = a == c; r[3] = a != c; r[4] = !(a > b); r[5] = isunordered(a, b);
             r[6] = isinf(a); r[7] = isnormal(a); r[8] = signbit(a); r[9] = islessgreater(a, b);",
            |Item::<f32> { a, b, c, .. }| {
                let order = a.partial_cmp(&b);
                let tests = [a < b, a >= b, a == c, a != c, order.is_none_or(|order| order.is_le()), order.is_none()];
                let kinds = [a.is_infinite(), a.is_normal(), a.is_sign_negative(), order.is_some() && a != b];
                tests.into_iter().chain(kinds).map(i32::from)
            },
        ),
        case_on(
            "float_selection",
            quiet,
            "r[0] = fmin(a, b); r[1] = fmax(a, c); r[2] = fmin(fmax(a * b, 0.0f), 1.0f); r[3] = a > 0 ? b : c;
             r[4] = copysign(a, b);",
            |Item { a, b, c, .. }| {
                let saturated = if (a * b).is_nan() { 0.0 } else { (a * b).clamp(0.0, 1.0) };
                [a.min(b), a.max(c), saturated, if a > 0.0 { b } else { c }, a.copysign(b)]
            },
        )
        .ulps(0),
        case("float_division", "r[0] = a / b; r[1] = 1 / a; r[2] = sqrt(a); r[3] = rsqrt(a);", {
            precisely(|a, b| [a / b, 1.0 / a, a.sqrt(), 1.0 / a.sqrt()])
        })
        .ulps(3),
        case("exact_float_division", "r[0] = a / b; r[1] = sqrt(a);", |Item::<f32> { a, b, .. }| [a / b, a.sqrt()])
            .options("-cl-fp32-correctly-rounded-divide-sqrt"),
    ]
}

fn functions() -> Vec<Case> {
    vec![
        case("exponentials", "r[0] = exp(a); r[1] = exp2(a); r[2] = log(a); r[3] = log2(a); r[4] = tanh(a);", {
            precisely(|a, _| [a.exp(), a.exp2(), a.ln(), a.log2(), a.tanh()])
        })
        .ulps(5),
        case("trigonometry", "r[0] = sin(a); r[1] = atan2(a, b);", precisely(|a, b| [a.sin(), a.atan2(b)])).ulps(6),
        case_on("powers", within(0.01, 20.0), "r[0] = pow(a, b); r[1] = cbrt(-a); r[2] = hypot(a, b);", {
            precisely(|a, b| [a.powf(b), -a.cbrt(), a.hypot(b)])
        })
        .ulps(16),
        case_on(
            "exact_functions",
            within(-300.0, 300.0),
            "int exponent; r[0] = frexp(a, &exponent); r[1] = exponent; r[2] = ldexp(a, (int)b); r[3] = fmod(a, b);",
            precisely(|a, b| {
                let exponent = a.abs().log2().floor() + 1.0;
                [a / exponent.exp2(), exponent, a * b.trunc().exp2(), a % b]
            }),
        ),
        // Their accuracy is the device's own affair: this tolerance, about 0.1%, only tells one function from another.
        case_on(
            "native_functions",
            within(0.1, 0.9),
            "r[0] = native_sin(a); r[1] = native_cos(a); r[2] = native_exp2(a); r[3] = native_log2(a);
             r[4] = native_recip(a); r[5] = native_sqrt(a); r[6] = native_rsqrt(a); r[7] = native_powr(a, b);",
            precisely(|a, b| [a.sin(), a.cos(), a.exp2(), a.log2(), a.recip(), a.sqrt(), a.sqrt().recip(), a.powf(b)]),
        )
        .ulps(8192),
    ]
}

fn half_and_double() -> Vec<Case> {
    // A sum or a product of halves that is rounded to single precision first still rounds to the right half.
    let half_arithmetic = |Item { a, b, c, .. }: Item<f16>| {
        let [a, b, c] = [a, b, c].map(f32::from);
        [a + b, a - c, a * b, a.floor(), if a < b { a } else { c }].map(f16::from_f32)
    };
    let half_body = "r[0] = a + b; r[1] = a - c; r[2] = a * b; r[3] = floor(a); r[4] = a < b ? a : c;";
    vec![
        case("half_arithmetic", half_body, half_arithmetic).needs(HALF),
        case_on("half_denormals", |bits| f16::from_bits(bits as u16 & 0x87ff), half_body, half_arithmetic).needs(HALF),
        case_on(
            "half_functions",
            |bits| f16::from_f64(between(bits, 1.5, 9.0)),
            "r[0] = a / b; r[1] = sqrt(a); r[2] = rsqrt(a); r[3] = exp2(a); r[4] = log2(a); r[5] = fma(a, b, c);",
            |Item { a, b, c, .. }| {
                let [a, b, c] = [a, b, c].map(f32::from);
                [a / b, a.sqrt(), a.sqrt().recip(), a.exp2(), a.log2(), a.mul_add(b, c)].map(f16::from_f32)
            },
        )
        .ulps(2)
        .needs(HALF),
        case("double_arithmetic", ARITHMETIC, arithmetic!(f64)).needs(DOUBLE),
        // IGC 2.40's `ceil` ends in an addition, which turns -0 into 0.
        case("double_rounding", ROUNDING, |item| rounding(item.a)).ulps(0).needs(DOUBLE),
        case(
            "double_division",
            "r[0] = a / b; r[1] = sqrt(a); r[2] = a < c ? a : b;",
            |Item::<f64> { a, b, c, .. }| [a / b, a.sqrt(), if a < c { a } else { b }],
        )
        .needs(DOUBLE),
        case("double_functions", "r[0] = exp(a); r[1] = log(a);", |Item::<f64> { a, .. }| [a.exp(), a.ln()])
            .ulps(4)
            .needs(DOUBLE),
    ]
}

//! Conversions, in the rounding modes to nearest even, to zero, upwards and downwards, in that order.

use super::case::{Case, Item, case, case_on};
use super::floats::{DOUBLE, HALF};
use super::scalar::{Scalar, between};
use half::{bf16, f16};
use std::cmp::Ordering;

pub const BFLOAT16: &str = "cl_intel_bfloat16_conversions";

fn to_whole(value: f64) -> [f64; 4] {
    [value.round_ties_even(), value.trunc(), value.ceil(), value.floor()]
}

/// The bits in each mode, from those of the nearest value and how that compares with the exact one.
fn directed(nearest: u64, is_negative: bool, nearest_to_exact: Option<Ordering>) -> [u64; 4] {
    let magnitude = nearest_to_exact.map(|order| if is_negative { order.reverse() } else { order });
    let inward = nearest - u64::from(magnitude == Some(Ordering::Greater));
    let outward = nearest + u64::from(magnitude == Some(Ordering::Less));
    if is_negative { [nearest, inward, inward, outward] } else { [nearest, inward, outward, inward] }
}

fn whole_to_float(exact: i128) -> [f32; 4] {
    let nearest = exact as f32;
    directed(nearest.to_bits().into(), exact < 0, (nearest as i128).partial_cmp(&exact))
        .map(|bits| f32::from_bits(bits as u32))
}

fn whole_to_double(exact: i128) -> [f64; 4] {
    let nearest = exact as f64;
    directed(nearest.to_bits(), exact < 0, (nearest as i128).partial_cmp(&exact)).map(f64::from_bits)
}

fn to_float(exact: f64) -> [f32; 4] {
    let nearest = exact as f32;
    let order = f64::from(nearest).partial_cmp(&exact);
    directed(nearest.to_bits().into(), exact.is_sign_negative(), order).map(|bits| f32::from_bits(bits as u32))
}

fn to_half(exact: f32) -> [f16; 4] {
    let nearest = f16::from_f32(exact);
    let order = nearest.to_f32().partial_cmp(&exact);
    directed(nearest.to_bits().into(), exact.is_sign_negative(), order).map(|bits| f16::from_bits(bits as u16))
}

/// From a floating-point type to every integer type. Rust's casts saturate and take NaN to 0, as `_sat` does.
fn to_integers<T: Scalar + Into<f64>>() -> Case {
    let body = "IN_EACH_MODE(0, convert_int_sat, a); IN_EACH_MODE(4, convert_uint_sat, a);
        IN_EACH_MODE(8, convert_long_sat, a); r[12] = convert_short_sat_rte(a);
        r[13] = convert_ushort_sat(a); r[14] = convert_char_sat_rtn(a); r[15] = convert_uchar_sat_rtp(a);
        r[16] = fabs(a) < 1000 ? (int)a : 0;";
    case(&format!("{}_to_integers", T::NAME), body, |Item::<T> { a, .. }| {
        let modes @ [even, zero, up, down] = to_whole(a.into());
        let wide = [modes.map(|x| (x as i32).into()), modes.map(|x| (x as u32).into()), modes.map(|x| x as i64)];
        let narrow = [(even as i16).into(), (zero as u16).into(), (down as i8).into(), (up as u8).into()];
        [wide.as_flattened(), &narrow, &[if zero.abs() < 1000.0 { zero as i64 } else { 0 }]].concat()
    })
}

fn to_ulong<T: Scalar + Into<f64>>() -> Case {
    case(&format!("{}_to_ulong", T::NAME), "r[0] = convert_ulong_sat(a);", |Item::<T> { a, .. }| [a.into() as u64])
}

pub fn cases() -> Vec<Case> {
    // Values that are normal, denormal or too large in a narrower type, and ties between its neighbours.
    let near_half = |bits: u64| match bits % 4 {
        0 => f32::from_random(bits >> 2),
        1 => f32::from_bits(f16::from_random(bits >> 2).to_f32().to_bits() | 0x1000),
        _ => (between(bits, -1.0, 1.0) * 2f64.powi((bits >> 2) as i32 % 23 - 5)) as f32,
    };
    let near_float = |bits: u64| match bits % 4 {
        0 => f64::from_bits(f64::from(f32::from_random(bits >> 2)).to_bits() | 1 << 28),
        1 => between(bits, -1e-38, 1e-38),
        _ => f64::from_random(bits >> 2),
    };
    vec![
        to_integers::<f16>().needs(HALF),
        to_integers::<f32>(),
        to_integers::<f64>().needs(DOUBLE),
        to_ulong::<f16>().needs(HALF),
        to_ulong::<f32>(),
        to_ulong::<f64>().needs(DOUBLE),
        case(
            "words_to_float",
            "IN_EACH_MODE(0, convert_float, a); IN_EACH_MODE(4, convert_float, (uint)a);
             r[8] = (char)a; r[9] = (uchar)(a >> 8); r[10] = (short)a; r[11] = (ushort)(a >> 16);",
            |Item::<i32> { a, .. }| {
                let narrow = [(a as i8).into(), ((a >> 8) as u8).into(), (a as i16).into(), ((a >> 16) as u16).into()];
                [whole_to_float(a.into()), whole_to_float((a as u32).into()), narrow].concat()
            },
        ),
        case("longs_to_float", "IN_EACH_MODE(0, convert_float, a); IN_EACH_MODE(4, convert_float, (ulong)a);", {
            |Item::<i64> { a, .. }| [whole_to_float(a.into()), whole_to_float((a as u64).into())].concat()
        }),
        case(
            "integers_to_double",
            "IN_EACH_MODE(0, convert_double, a); IN_EACH_MODE(4, convert_double, (ulong)a);
             r[8] = (int)a; r[9] = (uint)a; r[10] = (short)a; r[11] = (uchar)a;",
            |Item::<i64> { a, .. }| {
                let narrow = [(a as i32).into(), (a as u32).into(), (a as i16).into(), (a as u8).into()];
                [whole_to_double(a.into()), whole_to_double((a as u64).into()), narrow].concat()
            },
        )
        .needs(DOUBLE),
        case("integers_to_half", "IN_EACH_MODE(0, convert_half, a); IN_EACH_MODE(4, convert_half, (ushort)a);", {
            |Item::<i16> { a, .. }| [to_half(a.into()), to_half((a as u16).into())].concat()
        })
        .needs(HALF),
        case(
            "integer_narrowing",
            "const int x = a;
             r[0] = convert_char_sat(x); r[1] = convert_uchar_sat(x); r[2] = convert_short_sat(x);
             r[3] = convert_ushort_sat((uint)x); r[4] = convert_uint_sat(x); r[5] = convert_int_sat((uint)x);
             r[6] = convert_int_sat(a); r[7] = convert_uint_sat(a); r[8] = convert_ulong_sat(a); r[9] = (char)a;",
            |Item::<i64> { a, .. }| {
                let (x, unsigned, int_max) = (i64::from(a as i32), i64::from(a as u32), i64::from(i32::MAX));
                let words = [x.clamp(-128, 127), x.clamp(0, 255), x.clamp(-32768, 32767), unsigned.min(65535)];
                let longs = [a.clamp(-int_max - 1, int_max), a.clamp(0, u32::MAX.into()), a.max(0), (a as i8).into()];
                [&words[..], &[x.max(0), unsigned.min(int_max)], &longs].concat()
            },
        ),
        case_on("float_to_half", near_half, "IN_EACH_MODE(0, convert_half, a);", |item| to_half(item.a)).needs(HALF),
        case_on(
            "half_in_memory",
            near_half,
            "ushort bits[4]; half *halves = (half *)bits;
             vstore_half_rte(a, 0, halves); vstore_half_rtz(a, 1, halves);
             vstore_half_rtp(a, 2, halves); vstore_half_rtn(a, 3, halves);
             vstore4(vload_half4(0, halves), 0, r);",
            |item| to_half(item.a).map(f32::from),
        ),
        case("half_to_float", "r[0] = a; r[1] = (float)a * (float)b + 1.0f;", |Item::<f16> { a, b, .. }| {
            [a.to_f32(), a.to_f32() * b.to_f32() + 1.0]
        })
        .needs(HALF),
        case_on("double_to_float", near_float, "IN_EACH_MODE(0, convert_float, a);", |item| to_float(item.a))
            .needs(DOUBLE),
        case("float_to_double", "r[0] = a; r[1] = (half)a;", |Item::<f32> { a, .. }| {
            [a.into(), f16::from_f32(a).to_f64()]
        })
        .needs(DOUBLE),
        case_on(
            "bfloat16",
            // The extension lets denormals be flushed.
            |bits| Some(f32::from_random(bits)).filter(|value| !value.is_subnormal()).unwrap_or(1.0 + 1.0 / 256.0),
            "r[0] = intel_convert_as_bfloat16_float(intel_convert_bfloat16_as_ushort(a));",
            |item| [bf16::from_f32(item.a).to_f32()],
        )
        .needs(BFLOAT16),
    ]
}

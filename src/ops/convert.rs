//! The bits of any type's elements to `f32` and back, as oneDNN converts them, and stochastic rounding.

use crate::ir::{Builder, Value};
use crate::types::DataType::{self, *};

const MANTISSA_BITS: u32 = 23;
const EXPONENT_MASK: u32 = 0xff << MANTISSA_BITS;

/// A float's exponent bits and mantissa bits.
fn fields(dtype: DataType) -> Option<(u32, u32)> {
    match dtype {
        Tf32 => Some((8, 10)),
        Bf16 => Some((8, 7)),
        F16 => Some((5, 10)),
        F8E5M2 => Some((5, 2)),
        F8E4M3 => Some((4, 3)),
        F4E2M1 => Some((2, 1)),
        F4E3M0 => Some((3, 0)),
        _ => None,
    }
}

fn least_normal(exponent_bits: u32) -> f32 {
    f32::from_bits((129 - (1 << (exponent_bits - 1))) << MANTISSA_BITS)
}

/// The largest finite value of a type, or the nearest `f32` to it.
pub fn largest(dtype: DataType) -> f32 {
    match dtype {
        F64 | F32 => f32::MAX,
        Tf32 => f32::from_bits(0x7f7f_e000),
        Bf16 => half::bf16::MAX.into(),
        F16 => half::f16::MAX.into(),
        F8E5M2 => 57344.0,
        F8E4M3 => 448.0,
        F4E2M1 => 6.0,
        F4E3M0 => 16.0,
        E8M0 => f32::from_bits(0xfe << MANTISSA_BITS),
        _ => (u64::MAX >> (64 - dtype.bits() + u32::from(dtype.is_signed_int()))) as f32,
    }
}

/// The unsigned type that holds an element of 8, 16 or 32 bits.
fn container(dtype: DataType) -> DataType {
    [U8, U16, U32][dtype.bytes().ilog2().min(2) as usize]
}

/// The `f32` values of the elements in the low bits of `bits`, which are `u32`. `dtype` has at most 32 bits.
pub fn decode(b: &mut Builder, dtype: DataType, bits: Value) -> Value {
    match dtype {
        U4 => {
            let nibble = b.and(bits, 15);
            b.saturate(F32, nibble)
        }
        S4 => {
            let number = spread_sign(b, bits, 4, 28);
            b.saturate(F32, number)
        }
        F4E2M1 | F4E3M0 => decode_finite(b, dtype, bits),
        _ => {
            let element = b.cast(container(dtype), bits);
            let element = b.bitcast(dtype, element);
            b.saturate(F32, element)
        }
    }
}

/// Moves the low `width` bits to the top, and then down again by `places`, as `s32`.
fn spread_sign(b: &mut Builder, bits: Value, width: u32, places: u32) -> Value {
    let signed = b.cast(S32, bits);
    let top = b.shl(signed, 32 - width);
    b.shr(top, places)
}

/// Lines the fields up with those of `f32`, whose denormals then stand for the type's, and corrects the bias.
fn decode_finite(b: &mut Builder, dtype: DataType, bits: Value) -> Value {
    let (exponent_bits, _) = fields(dtype).expect("it is a float");
    let placed = spread_sign(b, bits, dtype.bits(), 8 - exponent_bits);
    let placed = b.and(placed, 1 << 31 | ((1u32 << (MANTISSA_BITS + exponent_bits)) - 1));
    let tiny = b.bitcast(F32, placed);
    b.mul(tiny, least_normal(exponent_bits) / f32::MIN_POSITIVE)
}

/// The elements nearest to `x`, which is `f32`, as `u32` whose other bits are zero. `dtype` has at most 32 bits.
///
/// | Type | Ties | Too large | NaN |
/// |---|---|---|---|
/// | integers | to even | saturates | 0 |
/// | `tf32`, `f16`, `bf16` | to even | infinity | NaN |
/// | `f8_e5m2` | to even, after rounding to `f16` | infinity | NaN |
/// | `f8_e4m3` | to even, after rounding to `f16` | NaN | NaN |
/// | `f4_e2m1` | to even | saturates | the largest |
/// | `f4_e3m0` | away from zero, but ±0.125 to zero | saturates | the largest |
/// | `e8m0` | it takes the exponent, and drops the rest | NaN | NaN |
pub fn encode(b: &mut Builder, dtype: DataType, x: Value) -> Value {
    match dtype {
        U4 | S4 => {
            let (whole, most) = (b.saturate(S32, x), largest(dtype) as i32);
            let whole = b.max(whole, most - 15);
            let whole = b.min(whole, most);
            let nibble = b.and(whole, 15);
            b.cast(U32, nibble)
        }
        F4E2M1 | F4E3M0 => encode_finite(b, dtype, x),
        _ => {
            let element = b.saturate(dtype, x);
            let element = b.bitcast(container(dtype), element);
            b.cast(U32, element)
        }
    }
}

/// Adds a power of two whose last place is the type's, so that the sum rounds and its low bits count those places.
fn encode_finite(b: &mut Builder, dtype: DataType, x: Value) -> Value {
    let (exponent_bits, mantissa_bits) = fields(dtype).expect("it is a float");
    let (least, dropped) = (least_normal(exponent_bits).to_bits(), MANTISSA_BITS - mantissa_bits);
    let magnitude = b.abs(x);
    let magnitude = b.min(magnitude, largest(dtype));
    let bits = b.bitcast(U32, magnitude);
    let binade = b.and(bits, EXPONENT_MASK);
    let binade = b.max(binade, least);
    let power = b.add(binade, dropped << MANTISSA_BITS);
    let power = b.bitcast(F32, power);
    let sum = b.add(magnitude, power);
    let (sum, lower) = (b.bitcast(U32, sum), b.shr(binade, dropped));
    let code = b.add(sum, lower);
    let code = b.sub(code, least >> dropped);
    let (sign_bit, whole) = (1u32 << (dtype.bits() - 1), b.bitcast(U32, x));
    let (code, top) = (b.and(code, sign_bit - 1), b.shr(whole, 32 - dtype.bits()));
    let sign = b.and(top, sign_bit);
    b.or(code, sign)
}

/// `x` (`f32`) as one of its two neighbours in the float type `dtype`, still in `f32`. Each is as likely as it is near,
/// so the mean is `x`. It saturates. `index` numbers each element, and it and `seed` are `u32`.
///
/// Types that are not floats narrower than `f32` leave `x` as it is.
pub fn round_stochastically(b: &mut Builder, dtype: DataType, x: Value, index: Value, seed: Value) -> Value {
    let Some((exponent_bits, mantissa_bits)) = fields(dtype) else { return x };
    let (dropped, least) = ((1u32 << (MANTISSA_BITS - mantissa_bits)) - 1, b.f32(least_normal(exponent_bits)));
    let key = mix(b, seed);
    let counter = b.mad(index, 0x9e37_79b9u32, key);
    let (random, magnitude) = (mix(b, counter), b.abs(x));
    let (random, magnitude) = (b.and(random, dropped), b.min(magnitude, largest(dtype)));
    // Denormals are lifted into the first binade, whose last place is theirs.
    let is_denormal = b.lt(magnitude, least);
    let lift = b.select(is_denormal, least, 0.0);
    let lifted = b.add(magnitude, lift);
    let bits = b.bitcast(U32, lifted);
    let sum = b.add(bits, random);
    let cut = b.and(sum, !dropped);
    let cut = b.bitcast(F32, cut);
    let rounded = b.sub(cut, lift);
    let [rounded, whole] = [rounded, x].map(|value| b.bitcast(U32, value));
    let sign = b.and(whole, 1u32 << 31);
    let signed = b.or(rounded, sign);
    let (signed, is_number) = (b.bitcast(F32, signed), b.eq(x, x));
    b.select(is_number, signed, x)
}

/// MurmurHash3's finalizer, which makes a counter that steps by the golden ratio a random sequence (Steele and others,
/// "Fast Splittable Pseudorandom Number Generators").
fn mix(b: &mut Builder, word: Value) -> Value {
    [(16, 0x85eb_ca6bu32), (13, 0xc2b2_ae35), (16, 1)].into_iter().fold(word, |word, (shift, factor)| {
        let high = b.shr(word, shift);
        let folded = b.xor(word, high);
        b.mul(folded, factor)
    })
}

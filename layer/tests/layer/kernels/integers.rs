//! Integer arithmetic at each width.

use super::case::{Case, Item, case};

pub const BIT_FIELDS: &str = "cl_khr_extended_bit_ops";
pub const DOT_PRODUCTS: &str = "cl_khr_integer_dot_product";

pub fn cases() -> Vec<Case> {
    [words(), longs(), narrow()].into_iter().flatten().collect()
}

fn words() -> Vec<Case> {
    vec![
        case(
            "word_arithmetic",
            "r[0] = a + b + c; r[1] = a * b - c; r[2] = mul_hi(a, b); r[3] = mul_hi((int)a, (int)b);
             r[4] = abs_diff(a, b); r[5] = hadd(a, b); r[6] = rhadd((int)a, (int)b);
             r[7] = mad24(a >> 8, b >> 8, c); r[8] = abs((int)a); r[9] = min(a, b) ^ max((int)b, (int)c);",
            |Item::<u32> { a, b, c, .. }| {
                let (signed_a, signed_b) = (i64::from(a as i32), i64::from(b as i32));
                [
                    a.wrapping_add(b).wrapping_add(c),
                    a.wrapping_mul(b).wrapping_sub(c),
                    ((u64::from(a) * u64::from(b)) >> 32) as u32,
                    ((signed_a * signed_b) >> 32) as u32,
                    a.abs_diff(b),
                    a.midpoint(b),
                    ((signed_a + signed_b + 1) >> 1) as u32,
                    (a >> 8).wrapping_mul(b >> 8).wrapping_add(c),
                    signed_a.unsigned_abs() as u32,
                    a.min(b) ^ (b as i32).max(c as i32) as u32,
                ]
            },
        ),
        case(
            "saturation",
            "r[0] = add_sat(a, b); r[1] = sub_sat(a, b); r[2] = mad_sat(a, b, c);
             r[3] = add_sat((uint)a, (uint)b); r[4] = sub_sat((uint)a, (uint)b); r[5] = clamp(a, -1000, 70000);",
            |Item::<i32> { a, b, c, .. }| {
                [
                    a.saturating_add(b),
                    a.saturating_sub(b),
                    (i64::from(a) * i64::from(b) + i64::from(c)).clamp(i32::MIN.into(), i32::MAX.into()) as i32,
                    (a as u32).saturating_add(b as u32) as i32,
                    (a as u32).saturating_sub(b as u32) as i32,
                    a.clamp(-1000, 70000),
                ]
            },
        ),
        case(
            "bits",
            "r[0] = clz(a); r[1] = ctz(a); r[2] = popcount(a); r[3] = rotate(a, b); r[4] = a << b; r[5] = a >> b;
             r[6] = (int)a >> b; r[7] = bitselect(a, b, c); r[8] = (~a & b) | (a ^ c);",
            |Item::<u32> { a, b, c, .. }| {
                let counts = [a.leading_zeros(), a.trailing_zeros(), a.count_ones()];
                let shifts = [a.rotate_left(b), a << (b % 32), a >> (b % 32), (a as i32 >> (b % 32)) as u32];
                [&counts[..], &shifts, &[a & !c | b & c, !a & b | a ^ c]].concat()
            },
        ),
        case(
            "bit_fields",
            "const uint at = b % 16, width = c % 16 + 1;
             r[0] = bit_reverse(a); r[1] = bitfield_extract_unsigned(a, at, width);
             r[2] = bitfield_extract_signed(a, at, width); r[3] = bitfield_insert(a, c, at, width);",
            |Item::<u32> { a, b, c, .. }| {
                let (at, width) = (b % 16, c % 16 + 1);
                let (top, mask) = (a << (32 - at - width), ((1 << width) - 1) << at);
                [a.reverse_bits(), top >> (32 - width), (top as i32 >> (32 - width)) as u32, a & !mask | c << at & mask]
            },
        )
        .needs(BIT_FIELDS),
        // The dividends differ because IGC 2.40 takes a signed and an unsigned division of the same values for one.
        case(
            "word_division",
            "const int d = b == 0 || b == -1 ? 3 : b;
             r[0] = a / d; r[1] = c % d; r[2] = (uint)~a / (uint)d; r[3] = (uint)~c % (uint)d;
             r[4] = a / 7; r[5] = (uint)a % 1000; r[6] = a / -16;",
            |Item::<i32> { a, b, c, .. }| {
                let d = if b == 0 || b == -1 { 3 } else { b };
                let unsigned = [!a as u32 / d as u32, !c as u32 % d as u32, a as u32 % 1000].map(|value| value as i32);
                [a / d, c % d, unsigned[0], unsigned[1], a / 7, unsigned[2], a / -16]
            },
        ),
        case(
            "comparisons",
            "r[0] = a < b; r[1] = (uint)a < (uint)b; r[2] = (a >= b && b != c) || c == 0; r[3] = a > c ? b : -7;
             const int4 less = (int4)(a, b, c, 0) <= (int4)(b, c, a, a); r[4] = less.x + 2 * less.y + 4 * less.z;
             r[5] = any(less) + 2 * all(less);",
            |Item::<i32> { a, b, c, .. }| {
                let less = [a <= b, b <= c, c <= a, 0 <= a].map(i32::from);
                let tests = [a < b, (a as u32) < b as u32, a >= b && b != c || c == 0].map(i32::from);
                let summary = i32::from(less != [0; 4]) + 2 * i32::from(less == [1; 4]);
                [&tests[..], &[if a > c { b } else { -7 }, -less[0] - 2 * less[1] - 4 * less[2], summary]].concat()
            },
        ),
    ]
}

fn longs() -> Vec<Case> {
    vec![
        case(
            "long_arithmetic",
            "r[0] = a + b; r[1] = a - c; r[2] = a * b; r[3] = mul_hi((long)a, (long)b);
             r[4] = (long)(int)a * (int)b; r[5] = (ulong)(uint)a * (uint)b + c; r[6] = add_sat(a, b); r[7] = -a;",
            |Item::<u64> { a, b, c, .. }| {
                [
                    a.wrapping_add(b),
                    a.wrapping_sub(c),
                    a.wrapping_mul(b),
                    ((i128::from(a as i64) * i128::from(b as i64)) >> 64) as u64,
                    (i64::from(a as i32) * i64::from(b as i32)) as u64,
                    (u64::from(a as u32) * u64::from(b as u32)).wrapping_add(c),
                    a.saturating_add(b),
                    a.wrapping_neg(),
                ]
            },
        ),
        // On its own: among the products above, IGC gives it the signed one's instructions on Xe3P.
        case("unsigned_long_high_product", "r[0] = mul_hi(a, b);", |Item::<u64> { a, b, .. }| {
            [((u128::from(a) * u128::from(b)) >> 64) as u64]
        }),
        case(
            "long_bits",
            "r[0] = a << b; r[1] = a >> b; r[2] = (ulong)a >> b; r[3] = rotate(a, b); r[4] = clz(a);
             r[5] = popcount(a); r[6] = min(a, c); r[7] = (ulong)a < (ulong)c; r[8] = abs(a); r[9] = (a & b) ^ ~c;",
            |Item::<i64> { a, b, c, .. }| {
                let by = b as u32 % 64;
                let shifts = [a << by, a >> by, (a as u64 >> by) as i64, a.rotate_left(by)];
                let counts = [a.leading_zeros(), a.count_ones()].map(i64::from);
                [&shifts[..], &counts, &[a.min(c), ((a as u64) < c as u64).into(), a.wrapping_abs(), a & b ^ !c]]
                    .concat()
            },
        ),
        case(
            "long_division",
            "const long d = b == 0 || b == -1 ? 3 : b; r[0] = a / d; r[1] = (ulong)c % (ulong)d; r[2] = a / 1000003;",
            |Item::<i64> { a, b, c, .. }| {
                let d = if b == 0 || b == -1 { 3 } else { b };
                [a / d, (c as u64 % d as u64) as i64, a / 1_000_003]
            },
        ),
    ]
}

fn narrow() -> Vec<Case> {
    vec![
        case(
            "byte_arithmetic",
            "r[0] = a + b; r[1] = a * b + c; r[2] = add_sat(a, b); r[3] = sub_sat((uchar)a, (uchar)b);
             r[4] = a >> (b & 7);
             r[5] = mul_hi(a, b); r[6] = rotate(a, b); r[7] = max(a, c); r[8] = (uchar)a / ((uchar)b | 1);
             r[9] = clz(a);",
            |Item::<i8> { a, b, c, .. }| {
                [
                    a.wrapping_add(b),
                    a.wrapping_mul(b).wrapping_add(c),
                    a.saturating_add(b),
                    (a as u8).saturating_sub(b as u8) as i8,
                    a >> (b & 7),
                    ((i16::from(a) * i16::from(b)) >> 8) as i8,
                    a.rotate_left(b as u32),
                    a.max(c),
                    (a as u8 / (b as u8 | 1)) as i8,
                    a.leading_zeros() as i8,
                ]
            },
        ),
        case(
            "short_arithmetic",
            "r[0] = a - b; r[1] = a * b + c; r[2] = sub_sat(a, b); r[3] = rhadd(a, b); r[4] = rotate(a, c);
             r[5] = a % (b ? b : 5); r[6] = upsample((char)a, (uchar)b); r[7] = abs(a); r[8] = popcount(a);",
            |Item::<i16> { a, b, c, .. }| {
                [
                    a.wrapping_sub(b),
                    a.wrapping_mul(b).wrapping_add(c),
                    a.saturating_sub(b),
                    ((i32::from(a) + i32::from(b) + 1) >> 1) as i16,
                    a.rotate_left(c as u32),
                    a.wrapping_rem(if b == 0 { 5 } else { b }),
                    a << 8 | b & 0xff,
                    a.wrapping_abs(),
                    a.count_ones() as i16,
                ]
            },
        ),
        case(
            "byte_vectors",
            "const uchar4 x = as_uchar4(a), y = as_uchar4(b);
             r[0] = as_uint(x.wzyx); r[1] = as_uint(add_sat(x, y)); r[2] = as_uint(x * y);
             r[3] = as_uint(shuffle2(x, y, as_uchar4(c)));",
            |Item::<u32> { a, b, c, .. }| {
                let [x, y, picks] = [a, b, c].map(u32::to_le_bytes);
                let pack = |byte: &dyn Fn(usize) -> u8| u32::from_le_bytes([0, 1, 2, 3].map(byte));
                let shuffled = pack(&|at| [x, y].as_flattened()[usize::from(picks[at] % 8)]);
                let sums = pack(&|at| x[at].saturating_add(y[at]));
                [a.swap_bytes(), sums, pack(&|at| x[at].wrapping_mul(y[at])), shuffled]
            },
        ),
        case(
            "dot_products",
            "r[0] = dot(as_char4(a), as_char4(b)); r[1] = dot(as_uchar4(a), as_uchar4(b)) + (uint)c;
             r[2] = dot_acc_sat(as_uchar4(a), as_char4(b), c);",
            |Item::<i32> { a, b, c, .. }| {
                let [signed, unsigned]: [fn(u8) -> i32; 2] = [|byte| (byte as i8).into(), i32::from];
                let dot = |left: fn(u8) -> i32, right: fn(u8) -> i32| -> i32 {
                    a.to_le_bytes().into_iter().zip(b.to_le_bytes()).map(|(x, y)| left(x) * right(y)).sum()
                };
                [dot(signed, signed), dot(unsigned, unsigned).wrapping_add(c), dot(unsigned, signed).saturating_add(c)]
            },
        )
        .needs(DOT_PRODUCTS),
    ]
}

//! The systolic array and 2D block messages.

use super::case::{Case, Item, case, case_on};
use super::scalar::{Scalar, random};
use half::{bf16, f16};

pub const DPAS: &str = "cl_intel_subgroup_matrix_multiply_accumulate";
pub const BLOCK_2D: &str = "cl_intel_subgroup_2d_block_io";
/// The generations that have this are those whose systolic array takes 16 lanes, not 8.
pub const WIDE_DPAS: &str = "cl_intel_subgroup_matrix_multiply_accumulate_tf32";

/// An element type of the array, which reads its operands as words.
#[derive(Clone, Copy)]
struct Element {
    name: &'static str,
    bits: u32,
    value: fn(u32) -> i32,
    /// For a floating-point type, the bits of a whole number. Small ones make sums exact in any order.
    encode: Option<fn(f32) -> u16>,
}

const I8: Element = Element { name: "i8", bits: 8, value: |bits| (bits as i8).into(), encode: None };
const U8: Element = Element { name: "u8", value: |bits| (bits as u8).into(), ..I8 };
const I4: Element = Element { name: "i4", bits: 4, value: |bits| (bits << 28) as i32 >> 28, encode: None };
const U4: Element = Element { name: "u4", value: |bits| bits as i32 & 15, ..I4 };
const F16: Element = Element {
    name: "f16",
    bits: 16,
    value: |bits| f16::from_bits(bits as u16).to_f32() as i32,
    encode: Some(|value| f16::from_f32(value).to_bits()),
};
const BF16: Element = Element {
    name: "bf16",
    bits: 16,
    value: |bits| bf16::from_bits(bits as u16).to_f32() as i32,
    encode: Some(|value| bf16::from_f32(value).to_bits()),
};

/// Multiplies twice into one accumulator. A row of A and a column of B are eight words each: a sub-group's rows start
/// at its first item's word, and an item's column at eight times its own. A split product takes its last four rows
/// from the second sub-group of each pair.
fn product(a: Element, b: Element, width: usize, split: bool) -> Case {
    let signed = |element: Element, name| format!("{}{name}", if element.name.starts_with('u') { "u" } else { "" });
    let (part, column) = (signed(a, if width == 8 { "int" } else { "short" }), signed(b, "int"));
    let (rows, form) = if split { (4, "split_") } else { (8, "") };
    let sum = if a.encode.is_some() { "float" } else { "int" };
    let function = format!("intel_sub_group_{}_{}_{form}matrix_mad_k{}", a.name, b.name, 256 / a.bits);
    let body = format!(
        "{part}{rows} left;
        for (int m = 0; m < {rows}; m++) left[m] = ((global const {part} *)(in + i - LANE + 8 * m))[LANE];
        {sum}8 sum = ({sum}8)(0, 1, 2, 3, 4, 5, 6, 7) - ({sum})i;
        sum = {function}(left, as_{column}8(vload8(i, in)), sum);
        sum = {function}(left, as_{column}8(vload8(i + 1, in)), sum);
        vstore8(convert_int8(sum), 0, r);"
    );
    let word = move |bits: u64| match a.encode {
        Some(encode) => {
            [bits, random(bits)].iter().fold(0, |word, bits| word << 16 | u32::from(encode((bits % 33) as f32 - 16.0)))
        }
        None => bits as u32,
    };
    let reference = move |Item { i, input, .. }: Item<u32>| {
        let elements = |element: Element, first: usize| {
            let unpack =
                move |word: u32| (0..32 / element.bits).map(move |at| (element.value)(word >> (at * element.bits)));
            input[first..first + 8].iter().copied().flat_map(unpack)
        };
        let row = |m: usize| if split { i / 16 * 16 + m / 4 * 8 + m % 4 * 8 } else { i / width * width + 8 * m };
        let dot = |m, column: usize| elements(a, row(m)).zip(elements(b, 8 * column)).map(|(x, y)| x * y).sum::<i32>();
        [0, 1, 2, 3, 4, 5, 6, 7].map(|m| m as i32 - i as i32 + dot(m, i) + dot(m, i + 1))
    };
    let case = case_on(&format!("{form}dpas_{}_{}", a.name, b.name), word, &body, reference).simd(width);
    case.needs(if width == 8 { DPAS } else { WIDE_DPAS })
}

pub fn cases() -> Vec<Case> {
    let types = [(F16, F16), (BF16, BF16), (U8, I8), (I4, U4)];
    let whole = types.into_iter().flat_map(|(a, b)| [8, 16].map(|width| product(a, b, width, false)));
    let split = [(F16, F16), (I8, U8)].map(|(a, b)| product(a, b, 8, true));
    whole.chain(split).chain(blocks().map(|case| case.simd(16).needs(BLOCK_2D))).collect()
}

/// The element at a column and row of the input, seen as 40 rows of 160 bytes that are 256 apart. Outside it is 0.
fn pixel(input: &[u32], bytes: i32, x: i32, y: i32) -> u32 {
    let inside = (0..160).contains(&(x * bytes)) && (0..40).contains(&y);
    let at = y * 256 + x * bytes;
    if inside { input[at as usize / 4] >> (at % 4 * 8) & u32::MAX >> (32 - 8 * bytes) } else { 0 }
}

/// Given a block's elements by column and row, a lane and an index: what the lane receives there.
type LaneValue = fn(&dyn Fn(i32, i32) -> u32, i32, i32) -> u32;

/// A read of `results` values for each lane. The sub-groups' blocks lie along a diagonal that crosses every edge.
fn block_read(shape: &str, output: &str, results: i32, value: LaneValue) -> Case {
    let bytes = [("32b", 4), ("16b", 2), ("8b", 1)].iter().find(|size| shape.contains(size.0)).unwrap().1;
    let body = format!(
        "{output} block[{results}]; const int step = i / 16 - 1;
        intel_sub_group_2d_block_prefetch_32b_8r16x1c((global void *)in, 160, 40, 256, (int2)(step, step));
        intel_sub_group_2d_block_{shape}((global void *)in, 160, 40, 256, (int2)(step * 12 / {bytes}, step * 3), block);
        for (int j = 0; j < {results}; j++) r[j] = block[j];"
    );
    case_on(
        shape,
        |bits| bits as u32,
        &body,
        move |Item { i, input, .. }| {
            let (step, lane) = (i as i32 / 16 - 1, i as i32 % 16);
            let in_block = |x, y| pixel(input, bytes, step * 12 / bytes + x, step * 3 + y);
            (0..results).map(|result| value(&in_block, lane, result)).collect::<Vec<_>>()
        },
    )
}

fn blocks() -> [Case; 7] {
    [
        block_read("read_32b_8r16x1c", "uint", 8, |at, lane, j| at(lane, j)),
        block_read("read_16b_16r16x2c", "ushort", 32, |at, lane, j| at(j / 16 * 16 + lane, j % 16)),
        block_read("read_8b_4r32x1c", "ushort", 4, |at, lane, j| at(2 * lane, j) | at(2 * lane + 1, j) << 8),
        block_read("read_transform_16b_16r16x1c", "uint", 8, |at, lane, j| at(lane, 2 * j) | at(lane, 2 * j + 1) << 16),
        block_read("read_transform_8b_32r16x1c", "uint", 8, |at, lane, j| {
            (0..4).map(|byte| at(lane, 4 * j + byte) << (8 * byte)).sum()
        }),
        block_read("read_transpose_32b_16r8x1c", "uint", 8, |at, lane, j| at(j, lane)),
        // The output is 32 rows of 64 words, of which the surface is 29 rows of 57.
        case(
            "write_32b_8r16x1c",
            "uint block[8]; for (int j = 0; j < 8; j++) block[j] = a + j;
             const int2 corner = (int2)(i / 16 % 4 * 16, i / 64 * 8);
             intel_sub_group_2d_block_write_32b_8r16x1c(out, 57 * 4, 29, 256, corner, block);",
            |Item::<u32> { i, input, .. }| {
                [0, 1, 2, 3, 4, 5, 6, 7].map(|result| match ((8 * i + result) % 64, i / 8) {
                    (x @ ..57, y @ ..29) => input[y / 8 * 64 + x].wrapping_add(y as u32 % 8),
                    _ => u32::UNWRITTEN,
                })
            },
        ),
    ]
}

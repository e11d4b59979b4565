//! Products of tiles in registers: `mma.sync` for every type but f32, which has FMAs.
//!
//! The instruction fixes which lanes meet, but not which rows, columns and k they stand for. The layouts use that
//! freedom to give each lane neighbours along every axis, so that operands of either order load as vectors.

use super::convert::type_name;
use super::lanes::Digit::{Lane, Local};
use super::lanes::arrange;
use super::writer::{List, Writer, emit};
use crate::error::{Result, unsupported};
use crate::ir::{MmaLayouts, Multiplier, Tile};
use crate::layout::{Axis, corners};
use crate::types::DataType;

/// The most neighbouring columns of B that a lane holds.
const COLUMN_RUN: u32 = 4;

pub fn multiplier(input: DataType) -> Multiplier {
    Multiplier { input, depth: if input == DataType::F32 { 1 } else { 32 / input.bytes().min(4) } }
}

/// For an input type and an m × n × k product.
pub fn mma_layouts(dtype: DataType, shape: [u32; 3]) -> Result<MmaLayouts> {
    let [m, n, k] = shape;
    let least = if dtype == DataType::F32 { [4, 8, 1] } else { [16, 8, multiplier(dtype).depth] };
    if shape.iter().zip(least).any(|(&size, least)| size < least || !size.is_power_of_two()) {
        let [least_m, least_n, least_k] = least;
        unsupported!("a product of {dtype} needs powers of two from {least_m}x{least_n}x{least_k}, not {m}x{n}x{k}");
    }
    let run = (n / 8).min(COLUMN_RUN);
    let blocks = Local(n / 8 / run);
    if dtype == DataType::F32 {
        // Four lanes down and eight across; each has its own copy of the rows and columns that it multiplies.
        let (rows, depth, cols) = ([Local(m / 4), Lane(4, 8)], [Local(k)], [Local(run), Lane(8, 1), blocks]);
        return Ok(MmaLayouts {
            a: arrange([&rows, &depth], Axis::Col),
            b: arrange([&depth, &cols], Axis::Col),
            acc: arrange([&rows, &cols], Axis::Col),
        });
    }
    // PTX ISA, "Matrix Fragments for mma.m16n8k8", "m16n8k16" and "m16n8k32".
    let k_run = (k / 4).min(16 / dtype.bytes());
    let (rows, depth) = ([Local(m / 8), Lane(8, 4)], [Local(k_run), Lane(4, 1), Local(k / 4 / k_run)]);
    Ok(MmaLayouts {
        a: arrange([&rows, &depth], Axis::Col),
        b: arrange([&depth, &[Local(run), Lane(8, 4), blocks]], Axis::Row),
        acc: arrange([&rows, &[Local(2 * run), Lane(4, 1), blocks]], Axis::Col),
    })
}

/// For [`crate::ir::hopper::HopperOp::Fma`] on m × n sums and four of k, with operands that come from swizzled panels
/// whose lines do or do not run along k. Lanes read neighbouring lines or neighbouring vectors, so no banks conflict.
/// Shared memory serves two lanes at once if they read one address and differ in just one of their two lowest bits.
pub fn fma_layouts([m, n]: [u32; 2], along_k: [bool; 2]) -> MmaLayouts {
    let [rows_run, cols_run] = along_k.map(|along_k| if along_k { 1 } else { 4 });
    let rows = [Local(rows_run), Lane(2, 1), Lane(2, 16), Local(m / 4 / rows_run)];
    let (cols, depth) = ([Local(cols_run), Lane(8, 2), Local(n / 8 / cols_run)], [Local(4)]);
    MmaLayouts {
        a: arrange([&rows, &depth], Axis::Col),
        b: arrange([&depth, &cols], Axis::Col),
        acc: arrange([&rows, &cols], Axis::Col),
    }
}

impl Writer<'_> {
    pub fn fma_tiles(&mut self, acc: Tile, a: Tile, b: Tile) -> Result<()> {
        let (acc, a, b) = (self.fragment(acc)?, self.fragment(a)?, self.fragment(b)?);
        let (rows, cols) = (&acc.fields[Axis::Row], &acc.fields[Axis::Col]);
        if a.fields != [rows.clone(), Default::default()] || b.fields != [Default::default(), cols.clone()] {
            unsupported!("a product by FMAs needs each lane to have all of k for the rows and columns of its sums");
        }
        let ([rows, cols], sums) = (acc.shape(), acc.words());
        for k in 0..a.shape()[Axis::Col] {
            let lefts: Vec<_> = (0..rows).map(|row| a.piece([row, k]).word).collect();
            for col in 0..cols {
                let right = b.piece([k, col]).word;
                // Up one column and down the next, so that each FMA shares an operand with the one before.
                for row in (0..rows).map(|row| if col % 2 == 0 { row } else { rows - 1 - row }) {
                    let (sum, left) = (sums[(row * cols + col) as usize], lefts[row as usize]);
                    emit!(self, "fma.rn.f32 {sum}, {left}, {right}, {sum}");
                }
            }
        }
        Ok(())
    }

    pub fn mma(&mut self, acc: Tile, a: Tile, b: Tile) -> Result<()> {
        use DataType::*;
        let tiles = [acc, a, b].map(|tile| self.kernel[tile]);
        let [sum_type, a_type, b_type] = tiles.map(|tile| tile.dtype);
        let is_known = match (sum_type, a_type) {
            (F32, F32 | Tf32 | F16 | Bf16) | (F64, F64) => b_type == a_type,
            (F32, _) => a_type.is_f8() && b_type.is_f8(),
            _ => matches!((sum_type, a_type, b_type), (S32, S8 | U8, S8 | U8)),
        };
        if !is_known {
            unsupported!("Hopper cannot multiply {a_type} by {b_type} into {sum_type}");
        }
        let ([m, n], [_, k]) = (tiles[0].layout.shape(), tiles[1].layout.shape());
        if mma_layouts(a_type, [m, n, k])?
            != (MmaLayouts { acc: tiles[0].layout, a: tiles[1].layout, b: tiles[2].layout })
        {
            unsupported!("the tiles of a product must be in the layouts that Hopper multiplies");
        }

        if a_type == F32 {
            return self.fma_tiles(acc, a, b);
        }
        let (acc, a, b) = (self.fragment(acc)?, self.fragment(a)?, self.fragment(b)?);
        let ([rows, depth], [_, cols]) = (a.shape(), b.shape());
        let (word, run) = ((4 / a_type.bytes()).max(1), cols.min(COLUMN_RUN));
        let [a_type, b_type] = [a_type, b_type].map(type_name);
        for k in (0..depth).step_by(2 * word as usize) {
            for [row, col] in corners([rows, cols], [2, 1]) {
                let left = col / run * 2 * run + col % run;
                let sums = [[0, 0], [0, run], [1, 0], [1, run]].map(|[i, j]| acc.piece([row + i, left + j]).word);
                let a_words = [[0, 0], [1, 0], [0, word], [1, word]].map(|[i, j]| a.piece([row + i, k + j]).word);
                let b_words = [0, word].map(|i| b.piece([k + i, col]).word);
                let (sums, a_words, b_words) = (List(&sums), List(&a_words), List(&b_words));
                emit!(
                    self,
                    "mma.sync.aligned.m16n8k{}.row.col.{sum_type}.{a_type}.{b_type}.{sum_type} \
                     {sums}, {a_words}, {b_words}, {sums}",
                    8 * word
                );
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::LANES;

    /// Lane `4g + t` holds rows of group `g`, and the B lanes of groups `2t` and `2t + 1` supply its columns.
    #[test]
    fn the_lanes_that_the_instruction_pairs_hold_the_same_coordinates() {
        for (dtype, shape) in
            [(DataType::F16, [16, 8, 16]), (DataType::Bf16, [32, 16, 64]), (DataType::S8, [32, 64, 64])]
        {
            let MmaLayouts { a, b, acc } = mma_layouts(dtype, shape).unwrap();
            let lane = |layout: &crate::layout::Layout, at| layout.slot(at) % LANES;
            for [row, col] in corners(acc.shape(), [1, 1]) {
                assert_eq!(lane(&acc, [row, col]) / 4, lane(&a, [row, 0]) / 4);
                assert_eq!(lane(&acc, [row, col]) % 4, lane(&b, [0, col]) / 8);
            }
            assert!((0..shape[2]).all(|k| a.slot([0, k]) == b.slot([k, 0])));
            assert!([a, b, acc].iter().all(|layout| layout.span() == layout.elements()));
        }
    }
}

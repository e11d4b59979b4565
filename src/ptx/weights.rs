//! Products with integer weights that are unpacked in registers: [`HopperOp::MmaWeights`].
//!
//! The weights are `mma.sync`'s first operand, which has 16 rows, so that the activations need only 8. An integer
//! becomes a float with no conversion: its bits are put in the mantissa of a power of two, which is then subtracted.

use super::lanes::Fragment;
use super::writer::{Arg, List, Writer, define, emit};
use crate::error::Result;
use crate::ir::weights::WeightedProduct;
use crate::types::DataType::{self, *};

/// `lop3` tables for `a & b ^ c`, which also flips a sign bit that `c` has.
const MASK_AND_MERGE: u32 = 0x6a;

/// What unpacks one column's weights, as pairs of 16-bit floats unless it says otherwise.
struct Column {
    /// Subtracted from each unpacked number. For f16's high nibbles, the second is added after a division by 16.
    biases: [Arg; 2],
    /// A zero point that bf16 could not add to the first bias without rounding.
    rest: Option<Arg>,
}

impl Writer<'_> {
    pub fn mma_weights(&mut self, product: WeightedProduct) -> Result<()> {
        let WeightedProduct { acc, a, b, stored, scales, zero_points, zero_type } = product;
        let float = self.kernel[a].dtype;
        let [acc, a, b, scales, zero_points] = [acc, a, b, scales, zero_points].map(|tile| self.fragment(tile));
        let (acc, a, b, scales, zero_points) = (acc?, a?, b?, scales?, zero_points?);
        let ([blocks, _], [bytes, columns]) = (a.shape(), b.shape());
        let activations: Vec<Vec<Arg>> = (0..blocks).map(|block| self.paired(&a, block, stored)).collect();

        for first in (0..columns).step_by(2) {
            let forms =
                [0, 1].map(|col| self.column([float, stored, zero_type], zero_points.piece([0, first + col]).word));
            let mut sums = vec![[Arg::Float(0); 4]; blocks as usize];
            let mut step = 0;
            for byte in (0..bytes).step_by(4) {
                let [upper, lower] =
                    [0, 1].map(|col| self.unpack(float, stored, b.piece([byte, first + col as u32]).word, &forms[col]));
                for pair in (0..upper.len()).step_by(2) {
                    let weights = [upper[pair], lower[pair], upper[pair + 1], lower[pair + 1]];
                    for (sums, words) in sums.iter_mut().zip(&activations) {
                        let (before, after) = (*sums, [(); 4].map(|()| self.word()));
                        let operands = [&after[..], &weights, &words[step..step + 2], &before].map(List);
                        let [after_list, weights, words, before] = operands;
                        emit!(
                            self,
                            "mma.sync.aligned.m16n8k16.row.col.f32.{float}.{float}.f32 {after_list}, {weights}, {words}, {before}"
                        );
                        *sums = after;
                    }
                    step += 2;
                }
            }
            for (block, sums) in (0..).zip(sums) {
                for ([row, col], sum) in [[0, 0], [1, 0], [0, 1], [1, 1]].into_iter().zip(sums) {
                    let (total, scale) =
                        (acc.piece([2 * block + row, first + col]).word, scales.piece([0, first + col]).word);
                    emit!(self, "fma.rn.f32 {total}, {sum}, {scale}, {total}");
                }
            }
        }
        Ok(())
    }

    /// A row's words, with the pairs of k that [`Self::unpack`] gives: of each eight nibbles, those four apart.
    fn paired(&mut self, a: &Fragment, row: u32, stored: DataType) -> Vec<Arg> {
        let pair = |index: u32| {
            if stored.bits() == 4 {
                [0, 4].map(|far| index / 4 * 8 + index % 4 + far)
            } else {
                [2 * index, 2 * index + 1]
            }
        };
        let pieces = |index| [0, 2].into_iter().zip(pair(index).map(|k| a.piece([row, k])));
        (0..a.shape()[1] / 2).map(|index| self.pack(None, pieces(index), 2)).collect()
    }

    fn column(&mut self, [float, stored, zero_type]: [DataType; 3], zero_point: Arg) -> Column {
        // A signed integer is made unsigned by flipping its top bit.
        let raised = if stored.is_signed_int() { (1 << (stored.bits() - 1)) as f32 } else { 0.0 };
        let plus = |w: &mut Self, power: f32| {
            define!(w, word, "add.f32", "{zero_point}, {}", Arg::Float((power + raised).to_bits()))
        };
        let twice = |w: &mut Self, value: Arg| define!(w, word, "cvt.rn.{float}x2.f32", "{value}, {value}");
        match (float, stored.bits()) {
            (F16, _) => {
                let [low, high] = [1024.0, 64.0].map(|power| plus(self, power));
                let high = define!(self, word, "neg.f32", "{high}");
                Column { biases: [low, high].map(|bias| twice(self, bias)), rest: None }
            }
            // bf16 has every integer up to 256.
            (_, 4) if zero_type.bits() == 4 || (stored, zero_type) == (U4, S8) => {
                let bias = plus(self, 128.0);
                Column { biases: [twice(self, bias); 2], rest: None }
            }
            (_, 4) => {
                let power = define!(self, word, "mov.b32", "{}", Arg::Float((128.0 + raised).to_bits()));
                Column { biases: [twice(self, power); 2], rest: Some(twice(self, zero_point)) }
            }
            // bf16's mantissa cannot hold a byte, so this one is an f32.
            _ => Column { biases: [plus(self, 8_388_608.0); 2], rest: None },
        }
    }

    /// A word of weights less their zero point, as pairs of floats.
    fn unpack(&mut self, float: DataType, stored: DataType, word: Arg, column: &Column) -> Vec<Arg> {
        let [bias, high_bias] = column.biases;
        let less = |w: &mut Self, pair: Arg, bias: Arg| define!(w, word, "sub.rn.{float}x2", "{pair}, {bias}");
        if stored.bits() == 8 {
            let word = if stored == S8 { define!(self, word, "xor.b32", "{word}, 0x80808080") } else { word };
            let pair = |first: u32| match float {
                F16 => {
                    let pair = define!(self, word, "prmt.b32", "{word}, 0x64646464, {:#x}", 0x4140 + 0x101 * first);
                    less(self, pair, bias)
                }
                _ => {
                    let [low, high] = [first, first + 1].map(|byte| {
                        let single = define!(self, word, "prmt.b32", "{word}, 0x4b000000, {:#x}", 0x7650 + byte);
                        define!(self, word, "sub.f32", "{single}, {bias}")
                    });
                    define!(self, word, "cvt.rn.bf16x2.f32", "{high}, {low}")
                }
            };
            return [0, 2].map(pair).into();
        }
        let nibble = |index: u32| {
            // f16 has room for the high nibble of a byte where it lies.
            let place = if float == F16 { 4 * (index % 2) } else { 0 };
            let shifted = define!(self, word, "shr.u32", "{word}, {}", 4 * index - place);
            let (power, sign) = (if float == F16 { 0x6400 } else { 0x4300 }, if stored == S4 { 8 << place } else { 0 });
            let [mask, merged] = [0xf << place, power | sign].map(|half: u32| half * 0x1_0001);
            let pair = define!(self, word, "lop3.b32", "{shifted}, {mask:#x}, {merged:#x}, {MASK_AND_MERGE:#x}");
            if place > 0 {
                let sixteenth = define!(self, word, "mov.b32", "0x2c002c00");
                return define!(self, word, "fma.rn.f16x2", "{pair}, {sixteenth}, {high_bias}");
            }
            let value = less(self, pair, bias);
            column.rest.map_or(value, |rest| less(self, value, rest))
        };
        [0, 1, 2, 3].map(nibble).into()
    }
}

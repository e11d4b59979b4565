//! Products with integer weights that are unpacked in registers: [`HopperOp::MmaWeights`].
//!
//! The weights are `mma.sync`'s first operand, which has 16 rows, so that the activations need only 8. An integer
//! becomes a float with no conversion: its bits are put in the mantissa of a power of two, which is then subtracted.

use super::lanes::Fragment;
use super::writer::{Arg, List, Writer, define, emit};
use crate::error::Result;
use crate::ir::weights::{WeightedProduct, subtracts_from_sums};
use crate::types::DataType::{self, *};

/// `lop3` tables for `a & b ^ c`, which also flips a sign bit that `c` has.
const MASK_AND_MERGE: u32 = 0x6a;

/// bf16's 1.0, twice.
const ONES: Arg = Arg::Integer(0x3f80_3f80);

impl Writer<'_> {
    pub fn mma_weights(&mut self, product: WeightedProduct) -> Result<()> {
        let WeightedProduct { acc, a, b, stored, scales, zero_points } = product;
        let float = self.kernel[a].dtype;
        let [acc, a, b, scales, zero_points] = [acc, a, b, scales, zero_points].map(|tile| self.fragment(tile));
        let (acc, a, b, scales, zero_points) = (acc?, a?, b?, scales?, zero_points?);
        let ([blocks, _], [bytes, columns]) = (a.shape(), b.shape());
        let activations: Vec<Vec<Arg>> = (0..blocks).map(|block| self.paired(&a, block, stored)).collect();
        let row_sums = subtracts_from_sums(float, stored).then(|| {
            let ones = vec![define!(self, word, "mov.b32", "{ONES}"); activations[0].len()];
            self.sums(float, [&ones, &ones], &activations)
        });

        for first in (0..columns).step_by(2) {
            let biases = [0, 1].map(|col| self.biases(float, stored, zero_points.piece([0, first + col]).word));
            let [upper, lower] = [0, 1].map(|col| -> Vec<Arg> {
                let words = (0..bytes).step_by(4).map(|byte| b.piece([byte, first + col as u32]).word);
                words.flat_map(|word| self.unpack(float, stored, word, biases[col])).collect()
            });
            for (block, sums) in self.sums(float, [&upper, &lower], &activations).into_iter().enumerate() {
                for (index, mut sum) in sums.into_iter().enumerate() {
                    let (row, col) = ((2 * block + index % 2) as u32, first + index as u32 / 2);
                    if let Some(row_sums) = &row_sums {
                        sum = define!(
                            self,
                            word,
                            "fma.rn.f32",
                            "{}, {}, {sum}",
                            row_sums[block][index],
                            biases[index / 2][0]
                        );
                    }
                    let total = acc.piece([row, col]).word;
                    emit!(self, "fma.rn.f32 {total}, {sum}, {}, {total}", scales.piece([0, col]).word);
                }
            }
        }
        Ok(())
    }

    /// Of two columns' weights with each block of eight rows.
    fn sums(&mut self, float: DataType, [upper, lower]: [&[Arg]; 2], activations: &[Vec<Arg>]) -> Vec<[Arg; 4]> {
        let mut sums = vec![[Arg::Float(0); 4]; activations.len()];
        for step in (0..upper.len()).step_by(2) {
            let weights = [upper[step], lower[step], upper[step + 1], lower[step + 1]];
            for (sums, words) in sums.iter_mut().zip(activations) {
                let before = std::mem::replace(sums, [(); 4].map(|()| self.word()));
                let [after, weights, words, before] = [&sums[..], &weights, &words[step..step + 2], &before].map(List);
                emit!(
                    self,
                    "mma.sync.aligned.m16n8k16.row.col.f32.{float}.{float}.f32 {after}, {weights}, {words}, {before}"
                );
            }
        }
        sums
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

    /// What must be added to a column's unpacked numbers: the second is for f16's high nibbles. f16 has it in pairs.
    fn biases(&mut self, float: DataType, stored: DataType, zero_point: Arg) -> [Arg; 2] {
        // A signed integer is made unsigned by flipping its top bit.
        let raised = if stored.is_signed_int() { (1 << (stored.bits() - 1)) as f32 } else { 0.0 };
        let mut bias = |power: f32| {
            let bias = define!(self, word, "sub.f32", "{}, {zero_point}", Arg::Float((-power - raised).to_bits()));
            if float == F16 { define!(self, word, "cvt.rn.f16x2.f32", "{bias}, {bias}") } else { bias }
        };
        match (float, stored.bits()) {
            (F16, _) => [1024.0, 64.0].map(bias),
            (_, 4) => [bias(128.0); 2],
            // bf16's mantissa cannot hold a byte, so that goes through an f32.
            _ => [bias(8_388_608.0); 2],
        }
    }

    /// A word of weights as pairs of floats, with their bias unless that is left for the sums.
    fn unpack(&mut self, float: DataType, stored: DataType, word: Arg, [bias, high_bias]: [Arg; 2]) -> Vec<Arg> {
        if stored.bits() == 8 {
            let word = if stored == S8 { define!(self, word, "xor.b32", "{word}, 0x80808080") } else { word };
            let pair = |first: u32| match float {
                F16 => {
                    let pair = define!(self, word, "prmt.b32", "{word}, 0x64646464, {:#x}", 0x4140 + 0x101 * first);
                    define!(self, word, "add.rn.f16x2", "{pair}, {bias}")
                }
                _ => {
                    let [low, high] = [first, first + 1].map(|byte| {
                        let single = define!(self, word, "prmt.b32", "{word}, 0x4b000000, {:#x}", 0x7650 + byte);
                        define!(self, word, "add.f32", "{single}, {bias}")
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
            match (float, place) {
                (F16, 0) => define!(self, word, "add.rn.f16x2", "{pair}, {bias}"),
                (F16, _) => {
                    let sixteenth = define!(self, word, "mov.b32", "0x2c002c00");
                    define!(self, word, "fma.rn.f16x2", "{pair}, {sixteenth}, {high_bias}")
                }
                _ => pair,
            }
        };
        [0, 1, 2, 3].map(nibble).into()
    }
}

//! Conversions of values and of tiles. Floats of 16 and 8 bits are converted in pairs.

use super::lanes::Piece;
use super::writer::{Arg, PAIR, Writer, define, emit};
use crate::error::{Result, unsupported};
use crate::ir::{Tile, Value};
use crate::types::DataType::{self, *};

/// As PTX spells it.
pub(super) fn type_name(dtype: DataType) -> &'static str {
    dtype.name().trim_start_matches("f8_")
}

fn low(word: Arg) -> Piece {
    Piece { word, byte: 0 }
}

impl Writer<'_> {
    /// To or from `f32`, or between `f64` and an integer.
    pub fn cast_value(&mut self, dst: Value, src: Value) {
        let (to, from) = (self.kernel[dst].dtype, self.kernel[src].dtype);
        self.each(dst, [src], |w, dst, [src]| {
            let piece = low(w.copied(src, from.bytes()));
            let result = match to {
                F16 | Bf16 | F8E5M2 | F8E4M3 => w.cast_pair(to, from, [piece; 2]),
                _ => w.cast(to, from, piece),
            };
            emit!(w, "mov.b{} {dst}, {result}", 8 * to.bytes().max(4));
        });
    }

    pub fn convert(&mut self, dst: Tile, src: Tile) -> Result<()> {
        let (to, from) = (self.kernel[dst].dtype, self.kernel[src].dtype);
        let (target, source) = (self.fragment(dst)?, self.fragment(src)?);
        if target.fields != source.fields {
            unsupported!("a conversion on Hopper cannot move elements between lanes");
        }
        if to == Bf16 && matches!(from, S32 | U32) {
            unsupported!("{from} would be rounded twice on its way to bf16: convert it to f32 first");
        }
        let mut moves: Vec<_> = target.positions().map(|at| (target.piece(at), source.piece(at))).collect();
        if matches!(to, F16 | Bf16 | F8E5M2 | F8E4M3) && to != from {
            moves.sort_unstable();
            for pair in moves.chunks_mut(2) {
                let word = self.cast_pair(to, from, [pair[0].1, pair[pair.len() - 1].1]);
                pair.iter_mut().zip([0, to.bytes()]).for_each(|((_, piece), byte)| *piece = Piece { word, byte });
            }
        } else if to != from {
            moves.iter_mut().for_each(|(_, piece)| *piece = low(self.cast(to, from, *piece)));
        } else if self.kernel[dst].storage == self.kernel[src].storage {
            // A reorder in place reads everything before it writes.
            moves.iter_mut().for_each(|(_, piece)| piece.word = self.copied(piece.word, to.bytes()));
        }
        self.assign(&target, moves);
        Ok(())
    }

    /// Two elements as floats of 16 or 8 bits, packed from the low end of a word.
    fn cast_pair(&mut self, to: DataType, from: DataType, pair: [Piece; 2]) -> Arg {
        let packed = |this: &mut Self, step: u32| this.pack(None, [0, step].into_iter().zip(pair), from.bytes());
        match (to, from) {
            (F16, F16) => packed(self, 2),
            (F16, F8E5M2 | F8E4M3) => {
                let bytes = packed(self, 1);
                emit!(self, "cvt.u16.u32 {PAIR}, {bytes}");
                let name = type_name(from);
                define!(self, word, "cvt.rn.f16x2.{name}x2", "{PAIR}")
            }
            // In the last place of 1024, a byte adds its value. Conversions from integers are several times slower.
            (F16, S8 | U8) => {
                let (bytes, base) = (packed(self, 2), if from == S8 { 0x6480_6480 } else { 0x6400_6400 });
                let biased = define!(self, word, "lop3.b32", "{bytes}, 0x00ff00ff, {base:#x}, 0x6a");
                let base = self.copied(Arg::Integer(base), 4);
                define!(self, word, "sub.rn.f16x2", "{biased}, {base}")
            }
            (F8E5M2 | F8E4M3, _) => {
                let halves = self.cast_pair(F16, from, pair);
                self.narrow_halves(to, halves)
            }
            (Bf16, F8E5M2 | F8E4M3) => {
                let word = self.cast_pair(F16, from, pair);
                self.cast_pair(to, F16, [0, 2].map(|byte| Piece { word, byte }))
            }
            _ => {
                let first = self.cast(F32, from, pair[0]);
                let second = if pair[1] == pair[0] { first } else { self.cast(F32, from, pair[1]) };
                define!(self, word, "cvt.rn.{to}x2.f32", "{second}, {first}")
            }
        }
    }

    /// The instruction always saturates. The code after the largest is the infinity of e5m2, and the NaN of e4m3.
    fn narrow_halves(&mut self, to: DataType, halves: Arg) -> Arg {
        emit!(self, "cvt.rn.satfinite.{}x2.f16x2 {PAIR}, {halves}", type_name(to));
        let codes = define!(self, word, "cvt.u32.u16", "{PAIR}");
        let most = self.copied(Arg::Integer(if to == F8E5M2 { 0x7b7f_7b7f } else { 0x5f40_5f40 }), 4);
        let magnitudes = define!(self, word, "and.b32", "{halves}, 0x7fff7fff");
        let overflows = define!(self, word, "set.gt.u32.f16x2", "{magnitudes}, {most}");
        let overflows = define!(self, word, "prmt.b32", "{overflows}, 0, 0x4420");
        let steps = define!(self, word, "and.b32", "{overflows}, 0x0101");
        define!(self, word, "add.u32", "{codes}, {steps}")
    }

    /// One element as a float of 32 or 64 bits or as an integer, in the low bits of a register.
    pub fn cast(&mut self, to: DataType, from: DataType, piece: Piece) -> Arg {
        let Piece { word, byte } = piece;
        let (wide, from) = match from {
            F64 | F32 | S64 | U64 | S32 | U32 => (word, from),
            Tf32 => (define!(self, word, "and.b32", "{word}, 0xffffe000"), F32),
            Bf16 if byte == 0 => (define!(self, word, "shl.b32", "{word}, 16"), F32),
            Bf16 => (define!(self, word, "and.b32", "{word}, 0xffff0000"), F32),
            F16 | F8E5M2 | F8E4M3 => {
                let half = if from == F16 { self.lowered(piece) } else { self.cast_pair(F16, from, [piece; 2]) };
                (define!(self, word, "cvt.f32.f16", "{half}"), F32)
            }
            // As for a pair, in the last place of 2^23.
            S8 | U8 if to.is_float() => {
                let (bytes, base) = match from {
                    S8 => (define!(self, word, "xor.b32", "{word}, 0x80808080"), 0x4b00_0080),
                    _ => (word, 0x4b00_0000),
                };
                let biased = define!(self, word, "prmt.b32", "{bytes}, 0x4b000000, {:#x}", 0x7650 | byte);
                (define!(self, word, "sub.rn.f32", "{biased}, {}", Arg::Float(base)), F32)
            }
            _ => {
                let wide = if from.is_signed_int() { S32 } else { U32 };
                (define!(self, word, "bfe.{wide}", "{word}, {}, {}", 8 * byte, 8 * from.bytes()), wide)
            }
        };
        if to == from {
            return wide;
        }
        if to == Tf32 {
            let single = self.cast(F32, from, low(wide));
            return define!(self, word, "cvt.rn.tf32.f32", "{single}");
        }
        let rounding = match (to, from.is_float()) {
            (F64, true) => "",
            (F32 | F64, _) => ".rn",
            // PTX ISA, cvt: a float is clamped to the integer's range.
            (_, true) => ".rni",
            _ => ".sat",
        };
        let result = self.holder(to.bytes());
        emit!(self, "cvt{rounding}.{to}.{from} {result}, {wide}");
        // NaN gives 0, unless either side has 64 bits.
        if to.is_int() && from.is_float() && to.bytes().max(from.bytes()) == 8 {
            let is_number = define!(self, predicate, "setp.num.{from}", "{wide}, {wide}");
            emit!(self, "selp.b{} {result}, {result}, 0, {is_number}", 8 * to.bytes().max(4));
        }
        result
    }
}

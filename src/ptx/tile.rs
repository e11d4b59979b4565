//! Element-wise operations on tiles, and the packing of narrow elements into words.

use super::lanes::{Fragment, Piece};
use super::writer::{Arg, Writer, define, emit};
use crate::error::{Result, unsupported};
use crate::ir::{Source, Tile, Value};
use crate::types::DataType::{self, *};

/// The `prmt` selector that leaves the first operand as it is.
const UNCHANGED: u32 = 0x3210;

impl Writer<'_> {
    pub fn fill(&mut self, dst: Tile, value: Value) -> Result<()> {
        let fragment = self.fragment(dst)?;
        let value = self.value(value);
        let source = Piece { word: define!(self, word, "mov.b32", "{value}"), byte: 0 };
        self.assign(&fragment, fragment.positions().map(|at| (fragment.piece(at), source)).collect());
        Ok(())
    }

    /// Calls `each` on every element's type, destination and sources.
    pub fn map(
        &mut self,
        dst: Tile,
        sources: [Source; 2],
        each: impl Fn(&mut Self, DataType, Arg, [Arg; 2]) -> Result<()>,
    ) -> Result<()> {
        let (dtype, fragment) = (self.kernel[dst].dtype, self.fragment(dst)?);
        if dtype.bytes() != 4 {
            unsupported!("arithmetic on tiles of {dtype} is not supported on Hopper: convert them to 32 bits");
        }
        let [a, b] = sources.map(|source| -> Result<Vec<Arg>> {
            Ok(match source {
                Source::Scalar(value) => fragment.positions().map(|_| self.value(value)).collect(),
                Source::Tile(tile) => self.fragment(tile)?.words(),
            })
        });
        let operands = fragment.words().into_iter().zip(a?.into_iter().zip(b?));
        operands.into_iter().try_for_each(|(dst, (a, b))| each(self, dtype, dst, [a, b]))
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
        if matches!(to, F16 | Bf16) && to != from {
            // One instruction rounds and packs two.
            moves.sort_unstable();
            for pair in moves.chunks_mut(2) {
                let low = self.cast(F32, from, pair[0].1);
                let high = pair.get(1).map_or(low, |&(_, piece)| self.cast(F32, from, piece));
                let word = define!(self, word, "cvt.rn.{to}x2.f32", "{high}, {low}");
                pair.iter_mut().zip([0, 2]).for_each(|((_, piece), byte)| *piece = Piece { word, byte });
            }
        } else if to != from {
            moves.iter_mut().for_each(|(_, piece)| *piece = Piece { word: self.cast(to, from, *piece), byte: 0 });
        } else if self.kernel[dst].storage == self.kernel[src].storage {
            // A reorder in place reads everything before it writes.
            moves.iter_mut().for_each(|(_, piece)| piece.word = define!(self, word, "mov.b32", "{}", piece.word));
        }
        self.assign(&target, moves);
        Ok(())
    }

    /// One element as `f32` or as an integer type, in the low bits of a word.
    pub fn cast(&mut self, to: DataType, from: DataType, piece: Piece) -> Arg {
        let Piece { word, byte } = piece;
        let (wide, from) = match from {
            F32 | S32 | U32 => (word, from),
            Bf16 if byte == 0 => (define!(self, word, "shl.b32", "{word}, 16"), F32),
            Bf16 => (define!(self, word, "and.b32", "{word}, 0xffff0000"), F32),
            F16 => {
                let half = self.lowered(piece);
                (define!(self, word, "cvt.f32.f16", "{half}"), F32)
            }
            _ => {
                let wide = if from.is_signed_int() { S32 } else { U32 };
                (define!(self, word, "bfe.{wide}", "{word}, {}, {}", 8 * byte, 8 * from.bytes()), wide)
            }
        };
        match (to, from) {
            _ if to == from => wide,
            (F32, _) => define!(self, word, "cvt.rn.f32.{from}", "{wide}"),
            // PTX ISA, cvt: a float is clamped to the integer's range, and NaN gives 0.
            (_, F32) => define!(self, word, "cvt.rni.{to}.f32", "{wide}"),
            _ => define!(self, word, "cvt.sat.{to}.{from}", "{wide}"),
        }
    }

    /// A word that has the piece in its low bits.
    pub fn lowered(&mut self, Piece { word, byte }: Piece) -> Arg {
        if byte == 0 { word } else { define!(self, word, "shr.b32", "{word}, {}", 8 * byte) }
    }

    /// Copies elements, given as `(destination, source)`, into a fragment.
    pub fn assign(&mut self, fragment: &Fragment, mut moves: Vec<(Piece, Piece)>) {
        moves.sort_unstable();
        for group in moves.chunk_by(|a, b| a.0.word == b.0.word) {
            let dst = group[0].0.word;
            let keeps_others = fragment.is_part && group.len() as u32 * fragment.element_bytes < 4;
            let pieces = group.iter().map(|&(dst, src)| (dst.byte, src));
            let word = self.pack(keeps_others.then_some(dst), pieces, fragment.element_bytes);
            emit!(self, "mov.b32 {dst}, {word}");
        }
    }

    /// A word that has each piece at its given byte, and elsewhere the bytes of `rest` if there is one.
    pub fn pack(&mut self, rest: Option<Arg>, pieces: impl Iterator<Item = (u32, Piece)>, element_bytes: u32) -> Arg {
        // The `prmt` that is being planned: it is written when a third source comes.
        let (mut first, mut second, mut selector) = (rest, None, UNCHANGED);
        for (to, Piece { word, byte }) in pieces {
            let left = *first.get_or_insert(word);
            if word != left && *second.get_or_insert(word) != word {
                first = Some(self.permute(left, second, selector));
                (second, selector) = (Some(word), UNCHANGED);
            }
            let from = if second == Some(word) { 4 + byte } else { byte };
            for index in 0..element_bytes {
                let shift = 4 * (to + index);
                selector = selector & !(0xf << shift) | (from + index) << shift;
            }
        }
        self.permute(first.expect("a word has an element"), second, selector)
    }

    fn permute(&mut self, first: Arg, second: Option<Arg>, selector: u32) -> Arg {
        if selector == UNCHANGED {
            return first;
        }
        define!(self, word, "prmt.b32", "{first}, {}, {selector:#06x}", second.unwrap_or(first))
    }
}

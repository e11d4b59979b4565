//! Element-wise operations on tiles, and the packing of narrow elements into words.

use super::lanes::{Fragment, Piece};
use super::writer::{Arg, Writer, define, emit};
use crate::error::{Result, unsupported};
use crate::ir::{Source, Tile, Value};
use crate::types::DataType;

/// The `prmt` selector that leaves the first operand as it is.
const UNCHANGED: u32 = 0x3210;

impl Writer<'_> {
    pub fn fill(&mut self, dst: Tile, value: Value) -> Result<()> {
        let fragment = self.fragment(dst)?;
        let source = Piece { word: self.copied(self.value(value), fragment.element_bytes), byte: 0 };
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
        if dtype.bytes() < 4 {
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
            emit!(self, "mov.b{} {dst}, {word}", 8 * fragment.element_bytes.max(4));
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
            for index in 0..element_bytes.min(4) {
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

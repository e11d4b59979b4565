//! Loads and stores of tiles. Each lane moves its own elements, in the widest vectors that are known to be aligned.
//!
//! No vector is wider than what the view's access promises of its contiguous extent, so each is wholly inside the view
//! or wholly outside.

use super::lanes::{Fragment, Piece};
use super::writer::{Arg, List, Writer, define, emit};
use crate::error::Result;
use crate::ir::{Access, Place, Tile};
use crate::layout::{Axis, corners};
use smallvec::SmallVec;

pub(super) const MAX_VECTOR_BYTES: u32 = 16;

/// Neighbours in memory that one instruction moves.
pub(super) struct Vector {
    /// From the lane's first element, in the tile.
    pub offset: [u32; 2],
    pieces: SmallVec<[Piece; 16]>,
    element_bytes: u32,
}

impl Vector {
    pub fn suffix(&self) -> &'static str {
        let [two, four] = if self.element_bytes == 8 { ["b64", "v2.b64"] } else { ["v2.b32", "v4.b32"] };
        ["u8", "u16", "b32", two, four][(self.pieces.len() as u32 * self.element_bytes).ilog2() as usize]
    }

    /// For each of its words, the elements and their bytes in that word.
    fn words(&self) -> impl Iterator<Item = impl Iterator<Item = (u32, Piece)> + Clone> {
        let step = self.element_bytes as usize;
        self.pieces.chunks((4 / step).max(1)).map(move |pieces| (0..).step_by(step).zip(pieces.iter().copied()))
    }
}

/// A fragment's vectors of at most `bytes`, line by line.
pub(super) fn vectors(fragment: &Fragment, along: Axis, bytes: u32) -> impl Iterator<Item = Vector> {
    let element_bytes = fragment.element_bytes;
    let (shape, length) = (fragment.shape(), fragment.run(along).min(bytes / element_bytes).max(1));
    corners([shape[along.other()], shape[along]], [1, length]).map(move |[line, first]| Vector {
        offset: fragment.offset(along.pair(first, line)),
        pieces: (first..first + length).map(|index| fragment.piece(along.pair(index, line))).collect(),
        element_bytes,
    })
}

/// A vector in global memory.
struct Site {
    is_inside: Arg,
    line_address: Arg,
    offset_bytes: u32,
}

impl Writer<'_> {
    pub fn load(&mut self, dst: Tile, from: Place, hints: &str) -> Result<()> {
        let fragment = self.fragment(dst)?;
        let mut moves = Vec::new();
        self.for_each_vector(&fragment, from, |w, vector, Site { is_inside, line_address, offset_bytes }| {
            let words = w.landing_words(vector, &mut moves);
            words.iter().for_each(|word| emit!(w, "mov.b{} {word}, 0", 8 * vector.element_bytes.max(4)));
            emit!(
                w,
                "@{is_inside} ld.global{hints}.{} {}, [{line_address}+{offset_bytes}]",
                vector.suffix(),
                List(&words)
            );
        });
        self.assign(&fragment, moves);
        Ok(())
    }

    /// The words to load a vector into. Where they are not its elements' own, `moves` gains what takes those there.
    pub fn landing_words(&mut self, vector: &Vector, moves: &mut Vec<(Piece, Piece)>) -> SmallVec<[Arg; 4]> {
        let mut words = SmallVec::new();
        for pieces in vector.words() {
            let (_, first) = pieces.clone().next().expect("a word has an element");
            let in_place = pieces.clone().filter(|&(byte, piece)| piece == Piece { word: first.word, byte });
            let is_whole = in_place.count() as u32 * vector.element_bytes >= 4;
            let word = if is_whole { first.word } else { self.word() };
            if !is_whole {
                moves.extend(pieces.map(|(byte, piece)| (piece, Piece { word, byte })));
            }
            words.push(word);
        }
        words
    }

    pub fn store(&mut self, src: Tile, to: Place) -> Result<()> {
        let fragment = self.fragment(src)?;
        self.for_each_vector(&fragment, to, |w, vector, Site { is_inside, line_address, offset_bytes }| {
            let words = w.gather(vector);
            emit!(w, "@{is_inside} st.global.{} [{line_address}+{offset_bytes}], {}", vector.suffix(), List(&words));
        });
        Ok(())
    }

    pub fn gather(&mut self, vector: &Vector) -> SmallVec<[Arg; 4]> {
        vector.words().map(|pieces| self.pack(None, pieces, vector.element_bytes)).collect()
    }

    fn for_each_vector(&mut self, fragment: &Fragment, place: Place, mut each: impl FnMut(&mut Self, &Vector, Site)) {
        let matrix = self.kernel[place.view];
        let (along, across, bytes) = (matrix.contiguous, matrix.contiguous.other(), matrix.dtype.bytes());
        let origin = place.origin[along];
        let zero_bits = self.zero_bits[origin.index()].max(self.kernel[origin].zero_bits.into());
        let zero_bits = zero_bits.min(place.offset[along].trailing_zeros());
        let vector_bytes = match matrix.access {
            Access::Block => (bytes << zero_bits.min(4)).clamp(4, MAX_VECTOR_BYTES),
            Access::Dword => 4,
            Access::Element | Access::Unaligned => bytes,
        };

        let corner = Axis::BOTH.map(|axis| self.lane_coordinate(fragment, axis, self.value(place.origin[axis])));
        let room = Axis::BOTH.map(|axis| {
            let extent = self.value(matrix.extent[axis]);
            define!(self, word, "sub.s32", "{extent}, {}", corner[axis])
        });
        let (address, stride) = (self.value(matrix.address), self.value(matrix.stride));
        let pitch = define!(self, wide, "mul.lo.u64", "{stride}, {bytes}");
        let first_line = define!(self, wide, "cvt.u64.u32", "{}", corner[across]);
        let line_start = define!(self, wide, "mad.lo.u64", "{first_line}, {pitch}, {address}");
        let first = define!(self, wide, "mad.wide.u32", "{}, {bytes}, {line_start}", corner[along]);

        let mut current: Option<(u32, Arg, Arg)> = None;
        for vector in vectors(fragment, along, vector_bytes) {
            let [index, line] = [along, across].map(|axis| place.offset[axis] + vector.offset[axis]);
            let (_, line_address, line_room) = *current.insert(match current {
                Some(same @ (last, ..)) if last == line => same,
                _ => {
                    let address = define!(self, wide, "mad.lo.u64", "{pitch}, {line}, {first}");
                    let has_line = define!(self, predicate, "setp.gt.s32", "{}, {line}", room[across]);
                    (line, address, define!(self, word, "selp.s32", "{}, 0, {has_line}", room[along]))
                }
            });
            let is_inside = define!(self, predicate, "setp.gt.s32", "{line_room}, {index}");
            each(self, &vector, Site { is_inside, line_address, offset_bytes: index * bytes });
        }
    }
}

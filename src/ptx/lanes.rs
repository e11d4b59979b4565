//! A layout as a warp sees it: some digits of each coordinate pick a lane, and the others one of that lane's elements.
//!
//! A slot is `element * 32 + lane`. A lane's elements are packed into 32-bit words, the first in the low bits. Lanes
//! that differ only in bits that no digit uses hold copies.

use super::writer::{Arg, LANE, Writer, define};
use crate::error::{Result, unsupported};
use crate::ir::{Access, Matrix, Tile};
use crate::layout::{Axis, Layout, Mode, corners};
use smallvec::SmallVec;

pub const LANES: u32 = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Digit {
    /// Its size, and its step from lane to lane.
    Lane(u32, u32),
    /// Its size.
    Local(u32),
}

/// The layout with these digits, the fastest first, in which a lane's elements run along `inner` first.
pub(super) fn arrange(digits: [&[Digit]; 2], inner: Axis) -> Layout {
    let mut next = LANES;
    let [first, second] = [inner, inner.other()].map(|axis| {
        let mode = |digit: &Digit| match *digit {
            Digit::Lane(size, stride) => (size, stride),
            Digit::Local(size) => {
                next *= size;
                (size, next / size)
            }
        };
        digits[axis].iter().map(mode).collect::<SmallVec<[_; 4]>>()
    });
    let [rows, cols] = inner.pair(first, second);
    Layout::new(&rows, &cols)
}

/// An axis's modes, cut so that each moves either between lanes or within one.
fn split(layout: &Layout, axis: Axis) -> impl Iterator<Item = Mode> {
    let halves = |&Mode { size, stride }: &Mode| {
        let lanes = (LANES / stride).clamp(1, size);
        [Mode { size: lanes, stride }, Mode { size: size / lanes, stride: stride * lanes }]
    };
    layout.modes(axis).iter().flat_map(halves).filter(|mode| mode.size > 1)
}

fn digits(layout: &Layout, axis: Axis) -> SmallVec<[Digit; 6]> {
    let digit = |Mode { size, stride }| if stride < LANES { Digit::Lane(size, stride) } else { Digit::Local(size) };
    split(layout, axis).map(digit).collect()
}

/// Words are loaded as they lie in memory, so that nothing waits for a load until its elements are converted.
pub fn load_layout(matrix: &Matrix, wanted: Layout) -> Layout {
    if matches!(matrix.access, Access::Element | Access::Unaligned) || matrix.dtype.bytes() >= 4 {
        return wanted;
    }
    arrange([&digits(&wanted, Axis::Row), &digits(&wanted, Axis::Col)], matrix.contiguous)
}

/// Where a lane keeps an element.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Piece {
    pub word: Arg,
    pub byte: u32,
}

impl Piece {
    /// A lane's element in the tile whose registers start with this one. One of 64 bits has a wide register.
    pub fn nth(first_register: u32, element: u32, element_bytes: u32) -> Self {
        let byte = element * element_bytes;
        let word =
            if element_bytes == 8 { Arg::Wide(first_register + element) } else { Arg::Word(first_register + byte / 4) };
        Self { word, byte: byte % 4 }
    }
}

/// A field of the lane index, and how far each of its steps moves a coordinate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct LaneField {
    mode: Mode,
    step: u32,
}

/// The small matrix that each lane holds of a tile.
pub(super) struct Fragment {
    pub element_bytes: u32,
    /// Where the lane's first element is in the tile.
    pub fields: [SmallVec<[LaneField; 2]>; 2],
    /// Whether other tiles' elements may lie in the same words.
    pub is_part: bool,
    whole: Layout,
    /// From a position in the fragment to an element of the lane.
    local: Layout,
    first_word: u32,
    first_element: u32,
}

impl Fragment {
    pub fn shape(&self) -> [u32; 2] {
        self.local.shape()
    }

    pub fn positions(&self) -> impl Iterator<Item = [u32; 2]> + use<> {
        corners(self.shape(), [1, 1])
    }

    pub fn piece(&self, at: [u32; 2]) -> Piece {
        Piece::nth(self.first_word, self.first_element + self.local.slot(at), self.element_bytes)
    }

    /// The word of each element, row by row.
    pub fn words(&self) -> Vec<Arg> {
        self.positions().map(|at| self.piece(at).word).collect()
    }

    /// How far an element is from the lane's first, in the tile.
    pub fn offset(&self, at: [u32; 2]) -> [u32; 2] {
        self.whole.position(self.local.slot(at) * LANES)
    }

    /// A power of two: this many neighbours along `axis` are in one lane, and start at a multiple of it.
    pub fn run(&self, axis: Axis) -> u32 {
        let bounds = self.fields[axis].first().map_or(self.shape()[axis], |field| field.step);
        1 << bounds.trailing_zeros()
    }
}

impl Writer<'_> {
    pub fn fragment(&self, tile: Tile) -> Result<Fragment> {
        let info = self.kernel[tile];
        let mut fields = [SmallVec::new(), SmallVec::new()];
        let mut local = [SmallVec::<[_; 4]>::new(), SmallVec::new()];
        let mut is_regular = info.first_slot.is_multiple_of(LANES);
        for axis in Axis::BOTH {
            let mut step = 1;
            for mode in split(&info.layout, axis) {
                if mode.stride < LANES {
                    is_regular &= (mode.size * mode.stride).is_power_of_two();
                    fields[axis as usize].push(LaneField { mode, step });
                } else {
                    is_regular &= mode.stride.is_multiple_of(LANES);
                    local[axis as usize].push((mode.size, mode.stride / LANES));
                }
                step *= mode.size;
            }
            is_regular &= step == info.layout.shape()[axis];
        }
        if !is_regular {
            unsupported!("a tile of {} in {} does not divide evenly among a warp's lanes", info.dtype, info.layout);
        }
        Ok(Fragment {
            element_bytes: info.dtype.bytes(),
            fields,
            is_part: info.layout != self.kernel[info.storage].layout,
            whole: info.layout,
            local: Layout::new(&local[0], &local[1]),
            first_word: self.first_words[info.storage.0 as usize],
            first_element: info.first_slot / LANES,
        })
    }

    /// `origin` plus the coordinate of this lane's first element.
    pub fn lane_coordinate(&mut self, fragment: &Fragment, axis: Axis, origin: Arg) -> Arg {
        fragment.fields[axis].iter().fold(origin, |sum, LaneField { mode, step }| {
            let shifted = define!(self, word, "shr.u32", "{LANE}, {}", mode.stride.ilog2());
            let digit = define!(self, word, "and.b32", "{shifted}, {}", mode.size - 1);
            define!(self, word, "mad.lo.s32", "{digit}, {step}, {sum}")
        })
    }
}

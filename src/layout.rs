//! Where each element of a two-dimensional tile sits in a subgroup's registers.
//!
//! A layout maps `(row, col)` to a *slot*. On Xe a slot is an element offset into the tile's registers. On Hopper it
//! is `register * 32 + lane`. Each axis is a list of `size:stride` modes, the fastest first, so VNNI packing is just
//! a mode of size 2 or 4 with stride 1.

use smallvec::SmallVec;
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Axis {
    Row,
    Col,
}

impl Axis {
    pub const BOTH: [Self; 2] = [Self::Row, Self::Col];

    pub const fn other(self) -> Self {
        match self {
            Self::Row => Self::Col,
            Self::Col => Self::Row,
        }
    }

    /// A `[row, col]` pair that has `this` on this axis and `other` on the other.
    pub fn pair<T>(self, this: T, other: T) -> [T; 2] {
        match self {
            Self::Row => [this, other],
            Self::Col => [other, this],
        }
    }
}

impl<T> std::ops::Index<Axis> for [T; 2] {
    type Output = T;

    fn index(&self, axis: Axis) -> &T {
        &self[axis as usize]
    }
}

/// One digit of a coordinate: it counts to `size`, and each step moves `stride` slots.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Mode {
    pub size: u32,
    pub stride: u32,
}

const MAX_MODES: usize = 4;

/// Kept in normal form (no mode of size 1, none that continues the one before), so equal maps compare equal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Layout {
    modes: [[Mode; MAX_MODES]; 2],
    counts: [u8; 2],
}

impl Layout {
    /// One element.
    pub const SINGLE: Self = Self { modes: [[Mode { size: 0, stride: 0 }; MAX_MODES]; 2], counts: [0; 2] };

    /// From each axis's `(size, stride)` modes, fastest first.
    pub fn new(rows: &[(u32, u32)], cols: &[(u32, u32)]) -> Self {
        let mut layout = Self::default();
        for (axis, modes) in [(Axis::Row, rows), (Axis::Col, cols)] {
            modes.iter().for_each(|&(size, stride)| layout.push(axis, Mode { size, stride }));
        }
        layout
    }

    /// [`Self::new`] for modes that come from a user. `None` if there are too many, or one is empty or too large.
    pub fn checked(rows: &[(u32, u32)], cols: &[(u32, u32)]) -> Option<Self> {
        let (mut elements, mut reach) = (1u32, 0u32);
        for &(size, stride) in rows.iter().chain(cols) {
            elements = elements.checked_mul(size).filter(|&elements| elements > 0 && stride > 0)?;
            reach = reach.checked_add(size.checked_mul(stride)?).filter(|&reach| reach < 1 << 31)?;
        }
        (rows.len().max(cols.len()) <= MAX_MODES).then(|| Self::new(rows, cols))
    }

    /// Nested blocks with no gaps, the innermost first.
    pub fn dense(blocks: &[(Axis, u32)]) -> Self {
        let mut layout = Self::default();
        let mut stride = 1;
        for &(axis, size) in blocks {
            layout.push(axis, Mode { size, stride });
            stride *= size;
        }
        layout
    }

    fn push(&mut self, axis: Axis, mode: Mode) {
        let (modes, count) = (&mut self.modes[axis as usize], &mut self.counts[axis as usize]);
        match modes[..*count as usize].last_mut() {
            _ if mode.size == 1 => {}
            Some(last) if last.size * last.stride == mode.stride => last.size *= mode.size,
            _ => {
                modes[*count as usize] = mode;
                *count += 1;
            }
        }
    }

    pub fn modes(&self, axis: Axis) -> &[Mode] {
        &self.modes[axis][..self.counts[axis] as usize]
    }

    /// The fastest mode of an axis: how many neighbours are evenly spaced, and by how much.
    pub fn run(&self, axis: Axis) -> Mode {
        self.modes(axis).first().copied().unwrap_or(Mode { size: 1, stride: 1 })
    }

    /// The axis along which the first two slots lie.
    pub fn first_axis(&self) -> Axis {
        if self.modes(Axis::Row).first().is_some_and(|mode| mode.stride == 1) { Axis::Row } else { Axis::Col }
    }

    pub fn shape(&self) -> [u32; 2] {
        Axis::BOTH.map(|axis| self.modes(axis).iter().map(|mode| mode.size).product())
    }

    pub fn elements(&self) -> u32 {
        self.shape().iter().product()
    }

    /// One more than the last slot in use.
    pub fn span(&self) -> u32 {
        let modes = Axis::BOTH.into_iter().flat_map(|axis| self.modes(axis));
        1 + modes.map(|mode| (mode.size - 1) * mode.stride).sum::<u32>()
    }

    pub fn slot(&self, at: [u32; 2]) -> u32 {
        let mut slot = 0;
        for axis in Axis::BOTH {
            let mut rest = at[axis];
            for mode in self.modes(axis) {
                slot += rest % mode.size * mode.stride;
                rest /= mode.size;
            }
        }
        slot
    }

    /// The element that `slot` holds. Digits of the slot that no mode covers are ignored.
    pub fn position(&self, slot: u32) -> [u32; 2] {
        Axis::BOTH.map(|axis| {
            self.modes(axis).iter().rev().fold(0, |at, mode| at * mode.size + slot / mode.stride % mode.size)
        })
    }

    /// `count` of these, one after another in slots and along `axis`.
    pub fn repeated(mut self, axis: Axis, count: u32) -> Self {
        self.push(axis, Mode { size: count, stride: self.nested_slots().unwrap_or(0).max(self.span()) });
        self
    }

    fn modes_by_stride(&self) -> impl Iterator<Item = (Axis, Mode)> + use<> {
        let mut modes: SmallVec<[_; 2 * MAX_MODES]> =
            Axis::BOTH.iter().flat_map(|&axis| self.modes(axis).iter().map(move |&mode| (axis, mode))).collect();
        modes.sort_by_key(|(_, mode)| mode.stride);
        modes.into_iter()
    }

    /// The slots that its modes count through, if each mode starts at a multiple of the one before, as
    /// [`Self::position`] needs.
    pub fn nested_slots(&self) -> Option<u32> {
        self.modes_by_stride().try_fold(1, |slots, (_, Mode { size, stride })| {
            size.checked_mul(stride).filter(|&next| next > 0 && stride.is_multiple_of(slots))
        })
    }

    /// The same order of elements with the gaps closed. Each axis's strides must be rising.
    pub fn compacted(&self) -> Self {
        Self::dense(&self.modes_by_stride().map(|(axis, mode)| (axis, mode.size)).collect::<SmallVec<[_; 8]>>())
    }

    /// Whether each bit of a coordinate is one bit of the slot, and higher bits stay higher.
    pub fn is_binary(&self) -> bool {
        Axis::BOTH.iter().map(|&axis| self.modes(axis)).all(|modes| {
            modes.iter().all(|mode| (mode.size * mode.stride).is_power_of_two())
                && modes.is_sorted_by_key(|mode| mode.stride)
        })
    }

    /// With each mode changed, given its axis and its place there.
    fn mapped(&self, mut start: Self, change: impl Fn(Axis, usize, Mode) -> Mode) -> Self {
        for axis in Axis::BOTH {
            self.modes(axis).iter().enumerate().for_each(|(index, &mode)| start.push(axis, change(axis, index, mode)));
        }
        start
    }

    /// Of the halves of its elements, which are neighbours along `axis`. `None` if that takes too many modes.
    pub fn doubled(&self, axis: Axis) -> Option<Self> {
        let fits = self.modes(axis).len() < MAX_MODES || self.run(axis).stride == 1;
        fits.then(|| self.mapped(Self::dense(&[(axis, 2)]), |_, _, mode| Mode { stride: 2 * mode.stride, ..mode }))
    }

    /// Of the elements at even places along `axis`, where they are. Its run along that axis must be even.
    pub fn every_other(&self, axis: Axis) -> Self {
        self.mapped(Self::SINGLE, |along, index, mode| match (along == axis, index) {
            (true, 0) => Mode { size: mode.size / 2, stride: 2 * mode.stride },
            _ => mode,
        })
    }

    /// [`Self::every_other`] with the gaps that it opens closed, unless they are narrower than `least` slots.
    pub fn halved(&self, axis: Axis, least: u32) -> Self {
        let gap = self.run(axis).stride;
        self.every_other(axis).mapped(Self::SINGLE, |_, _, mode| match gap >= least && mode.stride > gap {
            true => Mode { stride: mode.stride / 2, ..mode },
            false => mode,
        })
    }

    /// The shape of what lies before the first gap.
    pub fn unbroken_shape(&self) -> [u32; 2] {
        let mut shape = [1, 1];
        for (axis, mode) in self.modes_by_stride() {
            if mode.stride == shape[0] * shape[1] {
                shape[axis as usize] *= mode.size;
            }
        }
        shape
    }

    /// The shape of the first `slots`, which must make a rectangle.
    pub fn leading_shape(&self, slots: u32) -> [u32; 2] {
        self.position(slots - 1).map(|last| last + 1)
    }

    /// The layout of any part of this shape that starts at a multiple of it, or `None` if such parts cut a mode.
    pub fn part(&self, shape: [u32; 2]) -> Option<Self> {
        let mut part = Self::default();
        for axis in Axis::BOTH {
            let mut rest = shape[axis];
            for mode in self.modes(axis) {
                let size = rest.min(mode.size);
                if size == 0 || !rest.is_multiple_of(size) || !mode.size.is_multiple_of(size) {
                    return None;
                }
                part.push(axis, Mode { size, stride: mode.stride });
                rest /= size;
            }
            if rest != 1 {
                return None;
            }
        }
        Some(part)
    }
}

/// `rows x cols`, each as its `size:stride` modes.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [rows, cols] = Axis::BOTH.map(|axis| {
            self.modes(axis).iter().map(|mode| format!("{}:{}", mode.size, mode.stride)).collect::<Vec<_>>().join(" ")
        });
        write!(f, "({rows})x({cols})")
    }
}

/// The corners of the `step`-sized parts of `shape`, row by row.
pub fn corners(shape: [u32; 2], step: [u32; 2]) -> impl Iterator<Item = [u32; 2]> {
    let along = move |axis: Axis| (0..shape[axis]).step_by(step[axis] as usize);
    along(Axis::Row).flat_map(move |row| along(Axis::Col).map(move |col| [row, col]))
}

#[cfg(test)]
mod tests {
    use super::{Axis::*, *};

    #[test]
    fn vnni_interleaves_row_pairs() {
        let vnni = Layout::dense(&[(Row, 2), (Col, 16), (Row, 8), (Col, 3)]);
        assert_eq!((vnni.shape(), vnni.span()), ([16, 48], 768));
        assert_eq!([[1, 0], [0, 1], [2, 0], [0, 16]].map(|at| vnni.slot(at)), [1, 2, 32, 256]);
        assert!(corners(vnni.shape(), [1, 1]).all(|at| vnni.position(vnni.slot(at)) == at));
    }

    #[test]
    fn equal_maps_compare_equal() {
        assert_eq!(Layout::dense(&[(Col, 4), (Row, 1), (Col, 4), (Row, 3)]), Layout::new(&[(3, 16)], &[(16, 1)]));
    }

    #[test]
    fn a_part_with_gaps_can_be_compacted() {
        let part = Layout::dense(&[(Row, 2), (Col, 8), (Row, 8)]).repeated(Col, 4).part([4, 32]).unwrap();
        assert_eq!(part.unbroken_shape(), [4, 8]);
        assert_eq!(part.compacted(), Layout::dense(&[(Row, 2), (Col, 8), (Row, 2), (Col, 4)]));
    }

    #[test]
    fn a_part_may_not_cut_a_mode() {
        let layout = Layout::dense(&[(Col, 16), (Row, 6), (Col, 2)]);
        assert_eq!(layout.part([3, 32]), Some(Layout::new(&[(3, 16)], &[(16, 1), (2, 96)])));
        assert_eq!([[4, 16], [6, 24], [6, 64]].map(|shape| layout.part(shape)), [None; 3]);
    }
}

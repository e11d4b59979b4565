//! Tiles in registers, and the matrices in memory that they are parts of.

use super::{MAX_LENGTH, Tile, Value, View};
use crate::layout::{Axis, Layout, Mode, corners};
use crate::types::DataType;
use std::ops::Range;

/// A tile is a window on a storage, which its parts and aliases share.
#[derive(Debug, Clone, Copy)]
pub struct TileInfo {
    pub dtype: DataType,
    pub layout: Layout,
    /// The tile that owns the registers.
    pub storage: Tile,
    pub first_slot: u32,
}

impl TileInfo {
    /// Cuts the tile's slots into runs that vectors of at most `longest` can hold: each run's first slot and length.
    pub fn runs(&self, longest: u32) -> Vec<(u32, u32)> {
        let mut runs = Vec::new();
        for Range { start: mut slot, end } in self.stretches() {
            while slot < end {
                let fits = 1 << (end - slot).min(longest.clamp(1, MAX_LENGTH)).ilog2();
                let length: u32 = 1 << ((self.first_slot + slot) | fits).trailing_zeros();
                runs.push((slot, length));
                slot += length;
            }
        }
        runs
    }

    /// The slots that hold elements.
    fn stretches(&self) -> Vec<Range<u32>> {
        let all = 0..self.layout.elements();
        if self.layout.nested_slots() == Some(all.end) {
            return vec![all];
        }
        let mut slots: Vec<u32> = corners(self.layout.shape(), [1, 1]).map(|at| self.layout.slot(at)).collect();
        slots.sort_unstable();
        slots.dedup();
        slots.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len() as u32).collect()
    }
}

/// A part of a coordinate that changes within a run of slots: `(index + skip) / stride % size * weight`.
pub(super) struct Digit {
    pub skip: u32,
    pub mode: Mode,
    pub weight: u32,
}

/// The coordinates of a run of slots along an axis, as a constant plus digits.
pub(super) fn run_digits(layout: &Layout, axis: Axis, slot: u32, length: u32) -> (u32, Vec<Digit>) {
    let (mut constant, mut digits, mut weight) = (0, Vec::new(), 1);
    for &mode in layout.modes(axis) {
        if slot / mode.stride == slot.saturating_add(length.max(1) - 1) / mode.stride {
            constant += slot / mode.stride % mode.size * weight;
        } else {
            digits.push(Digit { skip: slot % (mode.stride * mode.size), mode, weight });
        }
        weight *= mode.size;
    }
    (constant, digits)
}

/// What the kernel's caller promises of a matrix in memory, which decides how it can be moved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Access {
    /// It meets the rules of the engine that moves it: 2D block messages, or TMA's loads. For any other, its address,
    /// its stride and its contiguous extent are multiples of 16 bytes.
    Block,
    /// Its address, its stride and its contiguous extent are multiples of four bytes.
    Dword,
    /// Its address is a multiple of the element size.
    Element,
    /// As [`Self::Element`], and its contiguous extent is at least four bytes. Xe then loads whole dwords.
    Unaligned,
}

/// A matrix in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Matrix {
    pub dtype: DataType,
    /// Of the first element: `u64` in global memory, `s32` in shared memory.
    pub address: Value,
    /// Rows and columns; `s32`, and positive wherever the matrix is touched.
    pub extent: [Value; 2],
    /// The axis along which elements are neighbours in memory.
    pub contiguous: Axis,
    /// Elements from one index of the other axis to the next; `u64`.
    pub stride: Value,
    pub access: Access,
}

impl Matrix {
    pub fn transposed(self) -> Self {
        Self { extent: [self.extent[1], self.extent[0]], contiguous: self.contiguous.other(), ..self }
    }
}

/// A position in a view: a run-time origin (`s32`, not negative) plus a constant, kept apart so that accesses which
/// share an origin can share its address arithmetic. With block or dword access, the contiguous
/// coordinate is a whole number of dwords.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub view: View,
    pub origin: [Value; 2],
    pub offset: [u32; 2],
}

impl Place {
    pub fn new(view: View, origin: [Value; 2]) -> Self {
        Self { view, origin, offset: [0, 0] }
    }

    pub fn moved(self, by: [u32; 2]) -> Self {
        Self { offset: [self.offset[0].saturating_add(by[0]), self.offset[1].saturating_add(by[1])], ..self }
    }
}

/// An input of an element-wise operation on tiles.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Tile(Tile),
    Scalar(Value),
}

/// How a back end multiplies matrices of some type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Multiplier {
    /// What they must first be converted to.
    pub input: DataType,
    /// The least k of a product.
    pub depth: u32,
}

/// The k that one scale of Xe's `bdpas` covers.
pub const SCALED_DEPTH: u32 = 32;

/// The layout in which Xe takes the scales of [`super::Op::ScaledMma`] for some lines, in some parts of k. Those of a
/// part lie 32 bytes after those of the part before.
pub fn scale_layout(k_axis: Axis, lines: u32, parts: u32) -> Layout {
    let (near, pair) = (lines.min(32), parts.min(2));
    let [rows, cols] =
        k_axis.pair([(pair, 32), (parts / pair, 64 * (lines / near))], [(near, 1), (lines / near, 32 * pair)]);
    Layout::new(&rows, &cols)
}

/// The layouts in which a back end multiplies `a` (m × k) by `b` (k × n) into `acc` (m × n).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MmaLayouts {
    pub a: Layout,
    pub b: Layout,
    pub acc: Layout,
}

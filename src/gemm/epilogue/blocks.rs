//! Cuts a subgroup's sums into the blocks that go through the epilogue together.

use super::demands::Pace;
use crate::gemm::interface::Gemm;
use crate::ir::{Builder, Place, Tile};
use crate::layout::{Axis, Layout, corners};
use crate::types::DataType;
use smallvec::SmallVec;

/// A warp's vectors in a block.
const HOPPER_VECTORS: u32 = 8;

/// Sums that one message's worth of C is made from. On Xe they are a cache line of C wide, which takes several
/// *pieces*, as an accumulator's row is only a register.
#[derive(Clone)]
pub(super) struct Block {
    /// Tiles of one layout, from left to right.
    pub pieces: SmallVec<[Tile; 8]>,
    pub place: Place,
    /// In which all of it is loaded and stored.
    pub layout: Layout,
}

impl Block {
    pub fn single(b: &Builder, tile: Tile, place: Place) -> Self {
        Self { pieces: [tile].into_iter().collect(), place, layout: b[tile].layout }
    }

    /// Each piece, and its corner in the block.
    pub fn corners(&self) -> impl Iterator<Item = (Tile, [u32; 2])> {
        let width = self.layout.shape()[Axis::Col] / self.pieces.len() as u32;
        (0..).zip(&self.pieces).map(move |(index, &piece)| (piece, [0, index * width]))
    }
}

/// The same registers, after a step has changed the type of what they hold.
pub(super) fn read_as(b: &mut Builder, tile: Tile, dtype: DataType) -> Tile {
    if b[tile].dtype == dtype { tile } else { b.alias(tile, dtype) }
}

pub(super) fn row_major([rows, cols]: [u32; 2]) -> Layout {
    Layout::dense(&[(Axis::Col, cols), (Axis::Row, rows)])
}

/// Down the first columns, and then down the next.
pub(super) fn cut(b: &mut Builder, gemm: &Gemm, parts: &[(Tile, Place)], pace: &Pace) -> Vec<Block> {
    let first = b[parts[0].0];
    let whole @ [height, width] = first.layout.shape();
    let (shape, count) = if gemm.target.xe().is_none() {
        (halved(first.layout, pace.lanes), 1)
    } else if first.layout == row_major(whole) {
        let is_in_line =
            parts.windows(2).all(|pair| pair[1].1.offset == [pair[0].1.offset[0], pair[0].1.offset[1] + width]);
        let count = if is_in_line { power_dividing(parts.len() as u32, pace.shape[1] / width) } else { 1 };
        ([power_dividing(height, pace.shape[0] * pace.shape[1] / (count * width)), width], count)
    } else {
        (whole, 1)
    };
    let mut blocks = Vec::new();
    for parts in parts.chunks(count as usize) {
        for corner in corners(whole, shape) {
            let pieces: SmallVec<[Tile; 8]> = parts.iter().map(|&(part, _)| b.part(part, corner, shape)).collect();
            let layout = if count == 1 { b[pieces[0]].layout } else { row_major([shape[0], count * width]) };
            blocks.push(Block { pieces, place: parts[0].1.moved(corner), layout });
        }
    }
    blocks
}

/// The largest power of two that divides `number`, up to `most`.
fn power_dividing(number: u32, most: u32) -> u32 {
    1 << number.trailing_zeros().min(most.max(1).ilog2())
}

/// Halves a warp's tile, as long as its lanes keep their elements, until it has few enough vectors.
fn halved(mut layout: Layout, lanes: u32) -> [u32; 2] {
    loop {
        let (shape, is_large) = (layout.shape(), layout.elements() > HOPPER_VECTORS * lanes);
        let halves = [[shape[0], shape[1] / 2], [shape[0] / 2, shape[1]]];
        let mut parts = halves.into_iter().filter(|_| is_large).filter_map(|half| layout.part(half));
        match parts.find(|half| half.position(lanes - 1) == layout.position(lanes - 1)) {
            Some(half) => layout = half,
            None => return shape,
        }
    }
}

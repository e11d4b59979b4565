//! A packed matrix inside a kernel: loads and stores of whole blocks, prefetches, and a way in for plain ones.

use super::layout::{BLOCK_BYTES, PANEL_LINES, SLAB_BYTES};
use crate::ir::{Access, Address, Builder, MAX_PREFETCH_BYTES, Matrix, Place, Tile, Value, View};
use crate::layout::{Axis, Layout, corners};
use crate::target::{CACHE_LINE_BYTES, Target};
use crate::types::DataType::{U32, U64};
use smallvec::SmallVec;

/// The view has the matrix's own extents, and the stride of its panels.
#[derive(Clone, Copy)]
pub(in crate::gemm) struct Panels {
    matrix: Matrix,
    depth_axis: Axis,
}

/// Stretches of a step that lie unbroken in memory.
pub(in crate::gemm) struct Runs {
    /// Their addresses in the first step.
    starts: SmallVec<[Value; 2]>,
    bytes: u32,
    last_step: Value,
}

impl Panels {
    pub fn new(b: &Builder, view: View, depth_axis: Axis) -> Self {
        Self { matrix: b[view], depth_axis }
    }

    /// Along the depth.
    fn elements(&self, bytes: u32) -> u32 {
        bytes / self.matrix.dtype.bytes()
    }

    /// Where the last slab starts, which is all zeros.
    pub fn padded_depth(&self, b: &mut Builder) -> Value {
        let slabs = b.div_ceil(self.matrix.extent[self.depth_axis], self.elements(SLAB_BYTES));
        b.mul(slabs, self.elements(SLAB_BYTES))
    }

    /// Of the panel that has `line`, or else of the last.
    fn panel(&self, b: &mut Builder, line: Value) -> Value {
        let last = b.sub(self.matrix.extent[self.depth_axis.other()], 1);
        let line = b.min(line, last);
        let (panel, pitch) = (b.div_index(line, PANEL_LINES), b.mul(self.matrix.stride, self.matrix.dtype.bytes()));
        let panel = b.cast(U64, panel);
        b.mad(panel, pitch, self.matrix.address)
    }

    /// Of a line's part of the first block.
    fn line_address(&self, b: &mut Builder, line: Value) -> Value {
        let (panel, within) = (self.panel(b, line), b.rem_index(line, PANEL_LINES));
        let bytes = b.mul(within, BLOCK_BYTES);
        let bytes = b.cast(U64, bytes);
        b.add(panel, bytes)
    }

    /// Of its part of the block at `depth`.
    fn moved_to(&self, b: &mut Builder, line_address: Value, depth: Value) -> Value {
        let depth = b.cast(U32, depth);
        let bytes = b.mul(depth, PANEL_LINES * self.matrix.dtype.bytes());
        let bytes = b.cast(U64, bytes);
        b.add(line_address, bytes)
    }

    /// The tile is whole blocks of lines of one panel, in the layout that is multiplied. Past the depth it gets zeros,
    /// and past the last line, anything.
    pub fn load(&self, b: &mut Builder, tile: Tile, place: Place) {
        let end = self.padded_depth(b);
        self.for_each_run(b, tile, place, Some(end), Builder::load_shared);
    }

    /// Likewise, but the tile must lie within its panel.
    pub fn store(&self, b: &mut Builder, tile: Tile, place: Place) {
        self.for_each_run(b, tile, place, None, Builder::store_shared);
    }

    /// Calls `each` on the parts that are unbroken both in registers and in memory. No slab starts past `end`.
    fn for_each_run(
        &self,
        b: &mut Builder,
        tile: Tile,
        place: Place,
        end: Option<Value>,
        each: fn(&mut Builder, Tile, Value, u32),
    ) {
        let (axis, layout) = (self.depth_axis, b[tile].layout);
        let (block, slab) = (self.elements(BLOCK_BYTES), self.elements(SLAB_BYTES));
        let run = layout.part(axis.pair(block, layout.shape()[axis.other()])).map_or([1; 2], |it| it.unbroken_shape());
        let line_address = self.line_address(b, place.origin[axis.other()]);
        let mut all: Vec<_> = corners(layout.shape(), run).collect();
        all.sort_by_key(|corner| corner[axis]);
        let first_of_slab = |corner: &[u32; 2]| place.moved(*corner).offset[axis] / slab * slab;
        for in_slab in all.chunk_by(|one, next| first_of_slab(one) == first_of_slab(next)) {
            let first = first_of_slab(&in_slab[0]);
            let depth = b.add(place.origin[axis], first);
            let depth = end.map_or(depth, |end| b.min(depth, end));
            let address = self.moved_to(b, line_address, depth);
            for &corner in in_slab {
                let (part, at) = (b.part(tile, corner, run), place.moved(corner).offset);
                each(b, part, address, ((at[axis] - first) / block * PANEL_LINES + at[axis.other()]) * BLOCK_BYTES);
            }
        }
    }

    /// What one of `peers` subgroups prefetches of each step of `depth`, in the `lines` from `first` on.
    pub fn share(&self, b: &mut Builder, first: Value, [depth, lines]: [u32; 2], (peer, peers): (Value, u32)) -> Runs {
        let block = self.elements(BLOCK_BYTES);
        let even = (lines * depth / block).div_ceil(peers).next_power_of_two().max(CACHE_LINE_BYTES / BLOCK_BYTES);
        let run = even.min(MAX_PREFETCH_BYTES / BLOCK_BYTES).min(1 << lines.trailing_zeros());
        let (across, all) = (lines / run, lines / run * depth / block);
        let own = all.div_ceil(peers);
        let start = |skipped| {
            let index = b.mad(peer, own, skipped);
            let index = b.min(index, all - 1);
            let (blocks, runs) = (b.div_index(index, across), b.rem_index(index, across));
            let line = b.mad(runs, run, first);
            let (depth, line_address) = (b.mul(blocks, block), self.line_address(b, line));
            self.moved_to(b, line_address, depth)
        };
        let (starts, end) = ((0..own).map(start).collect(), self.padded_depth(b));
        // The last step that lies within the panel, whose zeros count too.
        let last = b.add(end, self.elements(SLAB_BYTES) as i32 - depth as i32);
        Runs { starts, bytes: run * BLOCK_BYTES, last_step: b.max(last, 0) }
    }

    /// The share of the step at `depth`.
    pub fn prefetch(&self, b: &mut Builder, runs: &Runs, depth: Value) {
        let depth = b.min(depth, runs.last_step);
        for &start in &runs.starts {
            let address = self.moved_to(b, start, depth);
            b.prefetch_vector(Address::global(address).aligned(CACHE_LINE_BYTES), runs.bytes);
        }
    }

    /// A panel whose lines are rows is itself a row-major matrix: its blocks, one below the other. This is a view of
    /// `blocks` of them from `first` on, in the panel of `row`. It is empty if that row is past the last.
    fn stacked(&self, b: &mut Builder, target: &Target, row: Value, first: Value, blocks: Value) -> View {
        let (panel, skipped) = (self.panel(b, row), b.cast(U64, first));
        let address = b.mad(skipped, PANEL_LINES * BLOCK_BYTES, panel);
        let (is_inside, rows, width) =
            (b.lt(row, self.matrix.extent[0]), b.mul(blocks, PANEL_LINES), self.elements(BLOCK_BYTES));
        let (extent, stride) = ([b.select(is_inside, rows, 0), b.s32(width)], b.constant(U64, width.into()));
        // Its lines are too short for 2D blocks.
        let access =
            if target.xe().is_some_and(|generation| generation.has_block_2d) { Access::Dword } else { Access::Block };
        b.view(Matrix { address, extent, contiguous: Axis::Col, stride, access, ..self.matrix })
    }

    /// Where plain loads and stores find a tile of a packed C that is one block wide.
    pub fn plain_place(&self, b: &mut Builder, target: &Target, Place { origin, offset, .. }: Place) -> Place {
        let (block, zero) = (self.elements(BLOCK_BYTES), b.s32(0));
        let blocks = b.div_ceil(self.matrix.extent[1], block);
        let view = self.stacked(b, target, origin[0], zero, blocks);
        // Blocks far past the last are outside the view as well, and do not overflow.
        let (before, within) = (b.div_index(origin[1], block), b.rem_index(origin[0], PANEL_LINES));
        let before = b.min(before, blocks);
        Place::new(view, [b.mad(before, PANEL_LINES, within), zero])
            .moved([offset[1] / block * PANEL_LINES + offset[0], 0])
    }

    /// Writes the blocks of zeros that end these rows of a packed C, if its last column is among these.
    pub fn clear_tail(&self, b: &mut Builder, target: &Target, origin: [Value; 2], [rows, cols]: [u32; 2]) {
        const MOST_BLOCKS: u32 = 2 * SLAB_BYTES / BLOCK_BYTES - 1;
        let (block, n, zero) = (self.elements(BLOCK_BYTES), self.matrix.extent[1], b.s32(0));
        let (filled, padded, left) = (b.div_ceil(n, block), self.padded_depth(b), b.sub(n, origin[1]));
        let (padded, is_reached, is_last) = (b.div_index(padded, block), b.gt(left, 0), b.le(left, cols));
        let (padding, is_own) = (b.sub(padded, filled), b.and(is_reached, is_last));
        let blocks = b.add(padding, SLAB_BYTES / BLOCK_BYTES);
        let blocks = b.select(is_own, blocks, 0);
        let (view, within) = (self.stacked(b, target, origin[0], filled, blocks), b.rem_index(origin[0], PANEL_LINES));
        let zeros = b.tile(self.matrix.dtype, Layout::dense(&[(Axis::Col, block), (Axis::Row, rows.min(8))]));
        b.fill(zeros, 0);
        let end = b.s32(MOST_BLOCKS * PANEL_LINES);
        b.repeat(0, end, PANEL_LINES, |b, above| {
            let place = Place::new(view, [b.add(above, within), zero]);
            (0..rows).step_by(8).for_each(|row| b.store(zeros, place.moved([row, 0])));
        });
    }
}

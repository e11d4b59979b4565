//! A or B from memory to the type and layout that is multiplied, for whole bytes and for 4-bit elements alike.

use crate::backend;
use crate::gemm::Role;
use crate::gemm::interface::Gemm;
use crate::gemm::pack::Panels;
use crate::ir::{Builder, Compare, Place, Source, Tile, Value, View};
use crate::layout::{Axis, Layout, corners};
use crate::target::{CACHE_LINE_BYTES, Target};
use crate::types::DataType;

#[derive(Clone, Copy)]
pub(super) struct Feed {
    target: Target,
    pub view: View,
    pub k_axis: Axis,
    /// Of the operand's elements. Two of 4 bits are one of the view's.
    pub dtype: DataType,
    pub contiguous: Axis,
    /// It lies in panels, so its view is no plain matrix.
    pub is_packed: bool,
    /// The operand's extent along k.
    k: Value,
}

/// What has been loaded, or where it will be: the registers, and the elements in them.
#[derive(Clone, Copy)]
pub(super) struct Loaded {
    pub storage: Tile,
    pub elements: Tile,
}

impl Feed {
    pub fn new(gemm: &Gemm, role: Role) -> Self {
        let (operand, k_axis) = (gemm.problem.operand(role), role.k_axis().expect("it is A or B"));
        let view = if role == Role::A { gemm.a } else { gemm.b };
        Self {
            target: gemm.target,
            view,
            k_axis,
            dtype: operand.dtype,
            contiguous: operand.contiguous(),
            is_packed: operand.is_packed,
            k: gemm.k,
        }
    }

    /// Elements in one of the view's, along each axis.
    fn packing(&self) -> [u32; 2] {
        self.contiguous.pair(if self.dtype.bits() < 8 { 2 } else { 1 }, 1)
    }

    /// A shape or an offset in the view's elements.
    pub fn in_view(&self, elements: [u32; 2]) -> [u32; 2] {
        Axis::BOTH.map(|axis| elements[axis] / self.packing()[axis])
    }

    /// One that ends soon after `end` along k, so that what is loaded ahead past there moves nothing.
    pub fn up_to(self, b: &mut Builder, end: Value) -> Self {
        if self.is_packed {
            return self;
        }
        // Whole cache lines keep every promise of the view's access.
        let (mut matrix, line) = (b[self.view], 8 * CACHE_LINE_BYTES / self.dtype.bits());
        let unit = if self.contiguous == self.k_axis { line } else { 1 };
        let units = b.div_ceil(end, unit);
        let end = b.mul(units, unit / self.packing()[self.k_axis]);
        matrix.extent[self.k_axis as usize] = b.min(matrix.extent[self.k_axis], end);
        Self { view: b.view(matrix), ..self }
    }

    /// Of the element at `k` in a row of A or a column of B.
    pub fn place(&self, b: &mut Builder, k: Value, line: Value) -> Place {
        let origin = self.k_axis.pair(k, line);
        Place::new(self.view, Axis::BOTH.map(|axis| b.div_index(origin[axis], self.packing()[axis])))
    }

    /// New registers that the operand loads well into, and that [`Self::convert`] can bring into `wanted`.
    pub fn registers(&self, b: &mut Builder, wanted: Layout) -> Loaded {
        let has_pairs = self.dtype.bits() < 8;
        // Slots below a warp's size pick a lane, and have to stay where they are.
        let lanes = if self.target.xe().is_some() { 1 } else { self.target.subgroup_size() };
        let wanted = if has_pairs { wanted.halved(self.contiguous, lanes) } else { wanted };
        let layout = (backend::of(&self.target).load_layout)(&self.target, &b[self.view], wanted);
        let storage = b.tile(b[self.view].dtype, layout);
        Loaded { storage, elements: if has_pairs { b.nibbles(storage, self.dtype, self.contiguous) } else { storage } }
    }

    /// Loads what lies `depth` further along k and `lines` further across it.
    pub fn load(&self, b: &mut Builder, into: Loaded, place: Place, depth: u32, lines: u32) {
        let place = place.moved(self.in_view(self.k_axis.pair(depth, lines)));
        if self.is_packed {
            return Panels::new(b, self.view, self.k_axis).load(b, into.storage, place);
        }
        let shape @ [rows, cols] = b[into.storage].layout.shape();
        if rows.is_power_of_two() {
            return b.load(into.storage, place);
        }
        // Messages move powers of two.
        let band = [1 << rows.trailing_zeros(), cols];
        for corner in corners(shape, band) {
            let part = b.part(into.storage, corner, band);
            b.load(part, place.moved(corner));
        }
    }

    /// The part of a tile that is `depth` long, after `skipped` of k.
    pub fn part(&self, b: &mut Builder, tile: Tile, skipped: u32, depth: u32) -> Tile {
        let shape = b[tile].layout.shape();
        if shape[self.k_axis] == depth {
            return tile;
        }
        b.part(tile, self.k_axis.pair(skipped, 0), self.k_axis.pair(depth, shape[self.k_axis.other()]))
    }

    /// `src` plus `bias`, in a type and a layout. It is `src` itself if that changes nothing.
    pub fn convert(&self, b: &mut Builder, src: Tile, dtype: DataType, layout: Layout, bias: u32) -> Tile {
        let (from, own) = (b[src].dtype, b[src].layout);
        if bias > 0 {
            let (tile, bias) = (b.tile(dtype, layout), b.f32(bias as f32));
            b.affine(tile, Source::Tile(src), None, Some(Source::Scalar(bias)));
            return tile;
        }
        // Elements are rearranged where they are narrowest, unless the conversion does that as well.
        let is_widened = dtype.bits() == 32 && self.target.xe().is_some();
        let is_one_step = from.bits() < 8 || is_widened || (backend::of(&self.target).free_bias)(from, dtype) > 0;
        let between = match () {
            () if is_one_step => src,
            () if dtype.bits() < from.bits() && self.target.xe().is_some() => b.converted(src, dtype, own.compacted()),
            () => b.converted(src, from, layout),
        };
        b.converted(between, dtype, layout)
    }

    /// Zeroes what a tile that starts at `k` holds past the operand's end.
    pub fn clear_padding(&self, b: &mut Builder, tile: Tile, k: Value) {
        let (layout, room) = (b[tile].layout, b.sub(self.k, k));
        let is_cut = b.compare(room, Compare::Lt, layout.shape()[self.k_axis]);
        b.when(is_cut, |b| {
            b.update_tile(tile, super::lines::RUN, |b, run, slot| {
                let depth = b.positions(&layout, slot, b[run].length)[self.k_axis];
                let is_inside = b.lt(depth, room);
                b.select(is_inside, run, 0)
            })
        });
    }
}

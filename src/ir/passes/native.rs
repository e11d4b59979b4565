//! Which operations on tiles a back end does itself.

use super::emit::Emitter;
use super::facts::Facts;
use crate::ir::*;
use crate::layout::{Axis, Mode};
use crate::types::DataType::*;

/// The lanes of a warp.
pub(super) const WARP: u32 = 32;
/// The fewest elements that Xe's messages move in any layout.
const MIN_XE_TRANSFER: u32 = 16;

/// How far each bit of a warp's lane index moves in a tile. A bit that does not move picks a copy.
fn lane_steps(layout: &Layout) -> [[u32; 2]; 5] {
    [1, 2, 4, 8, 16].map(|lane| layout.position(lane))
}

fn divides_among_lanes(layout: &Layout) -> bool {
    let fits = |&Mode { size, stride }: &Mode| match stride {
        WARP.. => stride.is_multiple_of(WARP),
        _ => stride.is_power_of_two() && (size.is_power_of_two() || (size * stride).is_multiple_of(WARP)),
    };
    Axis::BOTH.iter().all(|&axis| layout.modes(axis).iter().all(fits))
}

/// Xe's moves between integers wrap.
fn needs_clamping(to: DataType, from: DataType) -> bool {
    to.is_int() && from.is_int() && !Facts::of_type(from).lies_in(to)
}

/// Whether one conversion, or one on each side of `f32`, is all that it takes.
fn is_simple_cast(to: DataType, from: DataType) -> bool {
    let is_common = |dtype: DataType| dtype.bytes() <= 4 && dtype != E8M0;
    to == from || is_common(to) && is_common(from) || matches!((to, from), (F64, F32) | (F32, F64))
}

impl Emitter<'_> {
    /// Whether some lanes of a warp must be kept as copies of others.
    pub(super) fn has_copies(&self, storage: Tile) -> bool {
        let layout = &self[storage].layout;
        self.target.xe().is_none() && divides_among_lanes(layout) && lane_steps(layout).contains(&[0, 0])
    }

    /// Whether whole instructions can work on a tile and touch no other.
    fn is_regular(&self, tile: Tile) -> bool {
        let TileInfo { layout, storage, first_slot, .. } = &self[tile];
        if self.target.xe().is_some() {
            return layout.span() == layout.elements();
        }
        let whole = &self[*storage].layout;
        first_slot.is_multiple_of(WARP)
            && [layout, whole].into_iter().all(divides_among_lanes)
            && lane_steps(layout) == lane_steps(whole)
    }

    /// Without 2D block messages, Xe takes a [`Access::Block`] view in pieces of 16 bytes. A place that may not start
    /// at one gets a view that promises less.
    pub(super) fn settle_access(&mut self, place: &mut Place) {
        let matrix = self[place.view];
        let along = matrix.contiguous;
        let zeros = self.facts(place.origin[along]).zeros.min(place.offset[along].trailing_zeros());
        let has_pieces = self.target.xe().is_some_and(|generation| !generation.has_block_2d);
        if has_pieces && matrix.access == Access::Block && zeros + matrix.dtype.bytes().ilog2() < 4 {
            place.view = self.view(Matrix { access: Access::Dword, ..matrix });
        }
    }

    pub(super) fn is_native(&self, op: &Op) -> bool {
        let is_regular = |source| if let Source::Tile(tile) = source { self.is_regular(tile) } else { true };
        let computes = |dst: Tile, a, b| {
            matches!(self[dst].dtype, F64 | F32 | S32 | U32) && [Source::Tile(dst), a, b].into_iter().all(is_regular)
        };
        let xe = self.target.xe();
        match *op {
            Op::Fill { dst, .. } => self.is_regular(dst),
            Op::Map { dst, op, a, b } => {
                matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) && computes(dst, a, b)
            }
            Op::Accumulate { dst, a, b } => computes(dst, a, b),
            Op::Affine { dst, a, b, c } => self.is_affine_native(dst, [Some(a), b, c]),
            Op::Convert { dst, src } if self[src].dtype.bits() < 8 => self.unpacks_natively(dst, src),
            Op::Convert { dst, src } => {
                let (to, from) = (&self[dst], &self[src]);
                let is_in_step = (to.layout, to.first_slot) == (from.layout, from.first_slot);
                (to.layout.shape() == from.layout.shape() || xe.is_some())
                    && is_simple_cast(to.dtype, from.dtype)
                    && match xe {
                        Some(_) => (to.storage != from.storage || is_in_step) && !needs_clamping(to.dtype, from.dtype),
                        None => {
                            self.is_regular(dst)
                                && self.is_regular(src)
                                && lane_steps(&to.layout) == lane_steps(&from.layout)
                                && !(to.dtype == Bf16 && matches!(from.dtype, S32 | U32))
                        }
                    }
            }
            Op::Load { dst: tile, from: place } | Op::Store { src: tile, to: place } => {
                let elements = self[tile].layout.elements();
                let suits_messages = xe.is_none() || elements.is_power_of_two() && elements >= MIN_XE_TRANSFER;
                !self.is_shared(place.view) && self.is_regular(tile) && suits_messages
            }
            Op::LoadShared { dst: tile, .. } | Op::StoreShared { src: tile, .. } => xe.is_some_and(|generation| {
                let TileInfo { dtype, layout, first_slot, .. } = self[tile];
                self.is_regular(tile)
                    && ((layout.span() | first_slot) * dtype.bytes()).is_multiple_of(generation.grf_bytes)
            }),
            Op::ReduceTile { dst, op, src } => {
                let (to, from) = (&self[dst], &self[src]);
                let (run, rows) = (from.layout.run(Axis::Col), from.layout.shape()[Axis::Row]);
                xe.is_some_and(|generation| generation.has_dp4a)
                    && (op, to.dtype, from.dtype.bits()) == (BinaryOp::Add, S32, 8)
                    && to.layout == Layout::dense(&[(Axis::Row, rows)])
                    && from.layout.is_binary()
                    && (run.stride, from.first_slot % 4) == (1, 0)
                    && run.size >= 8
                    && (rows == 1 || from.layout.run(Axis::Row).stride == run.size)
            }
            Op::Mma { acc, a, b } => [acc, a, b].into_iter().all(|tile| {
                let first_byte = self[tile].first_slot * self[tile].dtype.bits() / 8;
                // DPAS takes A from any of its rows.
                let unit = |grf_bytes| if tile == a { 32 } else { grf_bytes };
                xe.map_or(self.is_regular(tile), |generation| first_byte.is_multiple_of(unit(generation.grf_bytes)))
            }),
            _ => false,
        }
    }
}

//! The stream loop, for Hopper: a few rows of floats times integer weights, which are read once and unpacked in
//! registers. Memory is the limit, so an iteration starts the loads of all its `stages` before it uses one.

use super::seat::{Part, Seat};
use crate::gemm::interface::Gemm;
use crate::gemm::schedule::{self, Depth};
use crate::gemm::side_values::SideValues;
use crate::gemm::{Grouped, Role, Side, Strategy, epilogue};
use crate::ir::hopper::HopperOp::{LoadOnce, MmaWeights};
use crate::ir::weights::{WeightedLayouts, WeightedProduct};
use crate::ir::{Access, Builder, Place, Tile, Value};
use crate::layout::Axis;
use crate::ptx::LANES;
use crate::types::DataType::{F32, U64};

/// A subgroup's tile of C.
struct Stream<'a> {
    gemm: &'a Gemm,
    layouts: &'a WeightedLayouts,
    origin: [Value; 2],
}

pub(super) fn emit(b: &mut Builder, gemm: &Gemm) {
    let layouts = &WeightedLayouts::new(gemm.problem.b.dtype, gemm.strategy.tile).expect("the strategy was checked");
    let seat = Seat::new(b, &gemm.strategy);
    schedule::for_each_job(b, gemm, |b, job| {
        let (gemm, Part { depth, origin, .. }, acc) = (job.gemm, seat.part(b, &job), b.tile(F32, layouts.acc));
        b.fill(acc, 0);
        Stream { gemm, layouts, origin }.sum(b, acc, depth);
        seat.gather(b, &job, origin, &[acc], |b, sums, origin| {
            epilogue::finish(b, gemm, &[(sums[0], Place::new(gemm.c, origin))]);
        });
    });
}

impl Stream<'_> {
    fn sum(&self, b: &mut Builder, acc: Tile, depth: Depth) {
        let (gemm, stored) = (self.gemm, self.gemm.problem.b.dtype);
        let Strategy { tile: [.., step], stages, .. } = gemm.strategy;
        let (per_byte, iteration) = (8 / stored.bits(), stages * step);
        let varies = |side| gemm.side(side).is_some_and(|side| side.values.varies_along(Axis::Row));
        let (scales, zero_points) = (Side::Scales(Role::B), Side::ZeroPoints(Role::B));
        // A scale that does not vary along k is the epilogue's.
        let ones = self.constant(b, 1.0);
        let fixed_zero_points = (!varies(zero_points)).then(|| self.columns(b, zero_points, depth.start));

        depth.repeat(b, iteration, |b, k| {
            let place = Place::new(gemm.b, [b.div_index(k, per_byte), self.origin[1]]);
            let offsets = (0..iteration).step_by(step as usize);
            let load = |offset: u32| {
                let weights = b.tile(b[gemm.b].dtype, self.layouts.b);
                b.hopper(LoadOnce { dst: weights, from: place.moved([offset / per_byte, 0]) });
                weights
            };
            let weights: Vec<Tile> = offsets.clone().map(load).collect();
            let load_groups = |offset: u32| {
                let k = b.add(k, offset);
                let scales = if varies(scales) { self.columns(b, scales, k) } else { ones };
                (scales, fixed_zero_points.unwrap_or_else(|| self.columns(b, zero_points, k)))
            };
            let groups: Vec<_> = offsets.clone().map(load_groups).collect();
            for ((offset, weights), (scales, zero_points)) in offsets.zip(weights).zip(groups) {
                let a = b.tile(gemm.problem.a.dtype, self.layouts.a);
                b.load(a, Place::new(gemm.a, [self.origin[0], k]).moved([0, offset]));
                b.hopper(MmaWeights(WeightedProduct { acc, a, b: weights, stored, scales, zero_points }));
            }
        });
    }

    fn constant(&self, b: &mut Builder, value: f32) -> Tile {
        let tile = b.tile(F32, self.layouts.columns);
        b.fill(tile, value);
        tile
    }

    /// Each column's value of a side of B at this k; zeros if there is none.
    fn columns(&self, b: &mut Builder, side: Side, k: Value) -> Tile {
        let Some(side) = self.gemm.side(side) else { return self.constant(b, 0.0) };
        if self.takes_vectors(&side.values) {
            return self.load_columns(b, side, k);
        }
        let (layout, tile) = (&self.layouts.columns, b.tile(F32, self.layouts.columns));
        for slot in (0..layout.span()).step_by(LANES as usize) {
            let in_tile = b.positions(layout, slot, LANES)[Axis::Col];
            let column = b.add(in_tile, self.origin[1]);
            let values = side.gather(b, [k, column]);
            let values = b.cast(F32, values);
            let values = b.broadcast(values, LANES);
            b.write_tile(tile, slot, values);
        }
        tile
    }

    /// Whether a lane's values are one aligned vector. C's access says what divides n, so that none lies on the edge.
    fn takes_vectors(&self, values: &Grouped) -> bool {
        let Gemm { problem, strategy, .. } = self.gemm;
        let is_whole = strategy.access[2] == Access::Block && strategy.tile[1] / 8 * problem.c.dtype.bits() <= 128;
        is_whole
            && values.is_aligned
            && values.group[1] == 1
            && values.contiguous() == Axis::Col
            && values.dtype.bits() >= 8
    }

    fn load_columns(&self, b: &mut Builder, side: &SideValues, k: Value) -> Tile {
        let (mut row, layout) = (side.matrix(b, Access::Block), self.layouts.columns);
        if side.values.is_matrix() {
            let last = b.sub(self.gemm.k, 1);
            let inside = b.min(k, last);
            let group = b.div_index(inside, side.values.group[0]);
            let (group, pitch) = (b.cast(U64, group), b.mul(row.stride, row.dtype.bytes()));
            row.address = b.mad(group, pitch, row.address);
        }
        // The tile's rows are all this one.
        (row.extent[0], row.stride) = (b.s32(layout.shape()[0]), b.constant(U64, 0));
        let (tile, place) = (b.tile(row.dtype, layout), Place::new(b.view(row), [b.s32(0), self.origin[1]]));
        b.load(tile, place);
        b.converted(tile, F32, layout)
    }
}

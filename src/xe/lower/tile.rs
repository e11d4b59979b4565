//! Element-wise operations, and the planner for moves between layouts.

use super::Lowering;
use crate::error::{Result, unsupported};
use crate::ir::{Source, Tile, Value};
use crate::layout::{Axis, corners};
use crate::xe::isa::{Inst, Opcode, Operand};

impl Lowering<'_> {
    /// The elements of a tile that has no gaps, which instructions can treat as one long vector.
    pub(super) fn dense_lanes(&self, tile: Tile) -> Result<u32> {
        let layout = &self.kernel[tile].layout;
        if layout.span() != layout.elements() {
            unsupported!("this operation needs a tile without gaps, not {layout}");
        }
        Ok(layout.span())
    }

    pub(super) fn source(&self, source: Source) -> Operand {
        match source {
            Source::Tile(tile) => self.tile(tile),
            Source::Scalar(value) => self.value(value),
        }
    }

    pub(super) fn write_slots(&mut self, first: Operand, count: u32, value: Value) -> Result<()> {
        self.asm.emov(count, first.typed(first.ty.raw()), self.bits(value))
    }

    pub(super) fn accumulate(&mut self, dst: Tile, a: Source, b: Source) -> Result<()> {
        let sources = [self.tile(dst), self.source(a), self.source(b)];
        self.asm.emulate_over(self.dense_lanes(dst)?, Inst::new(Opcode::Mad, 1, self.tile(dst), sources))
    }

    pub(super) fn convert(&mut self, dst: Tile, src: Tile) -> Result<()> {
        let (to, from) = (&self.kernel[dst].layout, &self.kernel[src].layout);
        let (dst, src) = (self.tile(dst), self.tile(src));
        if to == from && to.span() == to.elements() {
            return self.asm.emov(to.span(), dst, src);
        }
        // Move along the axis where both sides keep a stride that a region can have for longest.
        let run = |axis| {
            let (to, from) = (to.run(axis), from.run(axis));
            let encodable = [to.stride, from.stride].iter().all(|stride| matches!(stride, 1 | 2 | 4));
            if encodable { 1 << (to.size | from.size).trailing_zeros() } else { 1 }
        };
        let axis = if run(Axis::Row) > run(Axis::Col) { Axis::Row } else { Axis::Col };
        let lanes: u32 = run(axis);
        let [dst_stride, src_stride] = [to, from].map(|layout| if lanes == 1 { 1 } else { layout.run(axis).stride });
        corners(to.shape(), axis.pair(lanes, 1)).try_for_each(|at| {
            self.asm.emov(lanes, dst.at(to.slot(at)).strided(dst_stride), src.at(from.slot(at)).strided(src_stride))
        })
    }
}

//! Element-wise operations, and the planner for moves between layouts.

use super::Lowering;
use crate::error::{Result, unsupported};
use crate::ir::{Source, Tile, Value};
use crate::layout::{Axis, Layout, corners};
use crate::xe::isa::{Inst, Opcode, Operand, Type};

const MAX_LANES: u32 = 32;

/// Elements in registers.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub first: Operand,
    pub layout: Layout,
}

impl Held {
    /// The elements are repeated past the layout's shape.
    pub fn at(&self, position: [u32; 2]) -> Operand {
        self.first.at(self.layout.slot(position))
    }

    pub fn typed(self, ty: Type) -> Self {
        Self { first: self.first.typed(ty), ..self }
    }
}

/// The region in which a source follows some neighbouring slots of a destination.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub count: u32,
    /// The lanes that are evenly spaced.
    pub width: u32,
    pub stride: u32,
    row_stride: u32,
}

impl Lanes {
    /// The most that one instruction can have, for binary layouts.
    pub fn fitted(to: &Layout, from: &Layout) -> Self {
        let most = to.unbroken_shape().iter().product::<u32>().min(MAX_LANES);
        let offset = |lane| from.slot(to.position(lane));
        let even_from = |first: u32| {
            let mut lanes = first;
            while lanes < most && offset(lanes) == offset(first) * (lanes / first) {
                lanes *= 2;
            }
            lanes
        };
        let (stride, width) = (offset(1), if offset(1) <= 4 { even_from(1) } else { 1 });
        let row_stride = offset(width);
        Self { count: if width > 1 && row_stride <= 32 { even_from(width) } else { width }, width, stride, row_stride }
    }

    pub fn region(&self, first: Operand) -> Operand {
        match self.count {
            1 => first.strided(0),
            count if count <= self.width => first.strided(self.stride),
            _ => first.region(self.row_stride, self.width, self.stride),
        }
    }
}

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
        let (bits, size) = (self.bits(value), first.ty.bytes());
        // A narrow constant is written a dword at a time.
        if bits.is_immediate() && size < 4 && (first.offset() | (count * size)).is_multiple_of(4) {
            let largest = (1 << (8 * size)) - 1;
            let dword = (bits.bits & largest) * (u64::from(u32::MAX) / largest);
            return self.asm.emov(count * size / 4, first.typed(Type::UD), Operand::immediate(Type::UD, dword));
        }
        self.asm.emov(count, first.typed(first.ty.raw()), bits)
    }

    pub(super) fn accumulate(&mut self, dst: Tile, a: Source, b: Source) -> Result<()> {
        let sources = [self.tile(dst), self.source(a), self.source(b)];
        self.asm.emulate_over(self.dense_lanes(dst)?, Inst::new(Opcode::Mad, 1, self.tile(dst), sources))
    }

    pub(super) fn held(&self, tile: Tile) -> Held {
        Held { first: self.tile(tile), layout: self.kernel[tile].layout }
    }

    pub(super) fn temporary(&mut self, ty: Type, layout: Layout) -> Held {
        Held { first: self.asm.vector(ty, layout.span()), layout }
    }

    pub(super) fn convert(&mut self, dst: Tile, src: Tile) -> Result<()> {
        match self.is_unpacked(dst, src) {
            true => self.unpack_plus(dst, src, 0.0),
            false => self.reorder(self.held(dst), self.held(src)),
        }
    }

    /// Converts between any two layouts. An axis along which `src` has one element is repeated.
    pub(super) fn reorder(&mut self, dst: Held, src: Held) -> Result<()> {
        if dst.layout == src.layout && dst.layout.span() == dst.layout.elements() {
            return self.asm.emov(dst.layout.span(), dst.first, src.first);
        }
        // The float pipe takes a byte from any place in its lane's dword.
        let is_direct = src.first.ty.bytes() == 1 && !src.first.ty.is_float() && dst.first.ty == Type::F;
        along_best_axis(dst, src).try_for_each(|(lanes, dst, src)| match is_direct {
            true => self.asm.mixed(lanes, Inst::new(Opcode::Mov, 1, dst, [src])),
            false => self.asm.emov(lanes, dst, src),
        })
    }

    /// Applies an integer instruction to narrow elements on their way to wider ones. The layouts are binary.
    pub(super) fn widen(&mut self, dst: Held, src: Held, inst: impl Fn(Operand, Operand) -> Inst) -> Result<()> {
        let lanes = Lanes::fitted(&dst.layout, &src.layout);
        if lanes.count < best_axis(&dst.layout, &src.layout).1 {
            return along_best_axis(dst, src).try_for_each(|(lanes, dst, src)| self.asm.mixed(lanes, inst(dst, src)));
        }
        corners(dst.layout.shape(), dst.layout.leading_shape(lanes.count))
            .try_for_each(|at| self.asm.mixed(lanes.count, inst(dst.at(at), lanes.region(src.at(at)))))
    }
}

/// The axis along which both layouts keep a stride that a region can have for longest, and for how many elements.
fn best_axis(to: &Layout, from: &Layout) -> (Axis, u32) {
    let run = |axis| {
        let (to, repeats) = (to.run(axis), from.shape()[axis] == 1);
        let from = if repeats { to } else { from.run(axis) };
        let encodable = [to.stride, from.stride].iter().all(|stride| matches!(stride, 1 | 2 | 4));
        if encodable { 1 << (to.size | from.size).trailing_zeros() } else { 1 }
    };
    let axis = if run(Axis::Row) > run(Axis::Col) { Axis::Row } else { Axis::Col };
    (axis, run(axis))
}

/// The lanes, destination and source of each move along the best axis.
fn along_best_axis(dst: Held, src: Held) -> impl Iterator<Item = (u32, Operand, Operand)> {
    let (axis, lanes) = best_axis(&dst.layout, &src.layout);
    let [dst_stride, src_stride] = [dst, src].map(|Held { layout, .. }| match lanes {
        1 => 1,
        _ if layout.shape()[axis] == 1 => 0,
        _ => layout.run(axis).stride,
    });
    corners(dst.layout.shape(), axis.pair(lanes, 1))
        .map(move |at| (lanes, dst.at(at).strided(dst_stride), src.at(at).strided(src_stride)))
}

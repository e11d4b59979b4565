//! Building tiles, views and the operations on them.

use super::{Builder, Operand};
use crate::ir::verify::Scopes;
use crate::ir::*;
use crate::layout::Axis;

/// Of each reservation of shared memory.
const SHARED_ALIGNMENT: u32 = 64;

impl Builder {
    pub fn view(&mut self, matrix: Matrix) -> View {
        self.kernel.views.push(matrix);
        View(self.views.len() as u32 - 1, self.owner)
    }

    fn new_tile(&mut self, info: TileInfo) -> Tile {
        self.kernel.tiles.push(info);
        Tile(self.tiles.len() as u32 - 1, self.owner)
    }

    /// New registers, whose contents are undefined. They hold nothing from one iteration to the next of a loop
    /// that contains all their uses.
    pub fn tile(&mut self, dtype: DataType, layout: Layout) -> Tile {
        let is_window = (dtype.bits() < 8).then_some("4-bit elements are a window on a tile of bytes");
        let broken = verify::broken_layout_rule(dtype, &layout).or(is_window);
        self.record("tile", broken.map_or(Ok(()), Err));
        let layout = if broken.is_none() { layout } else { Layout::SINGLE };
        self.new_tile(TileInfo { dtype, layout, storage: Tile(self.tiles.len() as u32, self.owner), first_slot: 0 })
    }

    /// The part of `tile` at `corner`, on the same registers.
    pub fn part(&mut self, tile: Tile, corner: [u32; 2], shape: [u32; 2]) -> Tile {
        let whole = self.checked(tile);
        self.window(whole, whole.dtype, corner, shape)
    }

    /// The same registers, read as another type.
    pub fn alias(&mut self, tile: Tile, dtype: DataType) -> Tile {
        let whole = self.checked(tile);
        self.window(whole, dtype, [0, 0], whole.layout.shape())
    }

    /// A tile of `u8`, read as twice as many 4-bit elements along an axis. The low half of a byte comes first.
    /// Only [`Self::convert`], [`Self::affine`] and [`Self::mma`] take it.
    pub fn nibbles(&mut self, bytes: Tile, dtype: DataType, along: Axis) -> Tile {
        let whole = self.halves(bytes, dtype, along);
        self.window(whole, dtype, [0, 0], whole.layout.shape())
    }

    pub(in crate::ir) fn halves(&mut self, bytes: Tile, dtype: DataType, along: Axis) -> TileInfo {
        let whole = self.checked(bytes);
        let is_paired = dtype.bits() == 4 && whole.dtype == DataType::U8 && self[whole.storage].dtype == DataType::U8;
        self.require("nibbles", is_paired, "4-bit elements lie in a tile of u8");
        let layout = whole.layout.doubled(along).filter(|_| self[whole.storage].layout.doubled(along).is_some());
        self.require("nibbles", layout.is_some(), "its layout would have more than 4 modes on an axis");
        TileInfo { dtype, layout: layout.unwrap_or_default(), first_slot: 2 * whole.first_slot, ..whole }
    }

    pub(in crate::ir) fn checked(&mut self, tile: Tile) -> TileInfo {
        self.record("part", Scopes::check_tile(&self.kernel, tile));
        self[tile]
    }

    pub(in crate::ir) fn window(
        &mut self,
        whole: TileInfo,
        dtype: DataType,
        corner: [u32; 2],
        shape: [u32; 2],
    ) -> Tile {
        let fits = |axis: Axis| corner[axis].is_multiple_of(shape[axis]) && corner[axis] < whole.layout.shape()[axis];
        let layout = whole.layout.part(shape).filter(|_| Axis::BOTH.into_iter().all(fits));
        let has_pairs = dtype.bits() >= 8 || shape[whole.layout.first_axis()].is_multiple_of(2);
        self.require("part", has_pairs, "a part has whole bytes");
        self.require("part", layout.is_some(), "a part must be one of equal pieces of its tile");
        let is_alike = dtype.bits() == whole.dtype.bits() && dtype != DataType::Bool;
        self.require("alias", is_alike, "an alias keeps the element size");
        let first_slot = whole.first_slot + whole.layout.slot(corner);
        self.new_tile(TileInfo { dtype, layout: layout.unwrap_or_default(), first_slot, ..whole })
    }

    pub fn fill(&mut self, dst: Tile, value: impl Operand) {
        let value = value.value(self, self[dst].dtype);
        self.push(Op::Fill { dst, value });
    }

    pub fn convert(&mut self, dst: Tile, src: Tile) {
        self.push(Op::Convert { dst, src });
    }

    /// `src` in this type and layout: itself if it has them, else a new tile.
    pub fn converted(&mut self, src: Tile, dtype: DataType, layout: Layout) -> Tile {
        if (self[src].dtype, self[src].layout) == (dtype, layout) {
            return src;
        }
        let dst = self.tile(dtype, layout);
        self.convert(dst, src);
        dst
    }

    pub fn map(&mut self, dst: Tile, op: BinaryOp, a: Source, b: Source) {
        self.push(Op::Map { dst, op, a, b });
    }

    pub fn accumulate(&mut self, dst: Tile, a: Source, b: Source) {
        self.push(Op::Accumulate { dst, a, b });
    }

    /// `dst = a * b + c`, or without `b` or `c`: [`Op::Affine`].
    pub fn affine(&mut self, dst: Tile, a: Source, b: Option<Source>, c: Option<Source>) {
        self.push(Op::Affine { dst, a, b, c });
    }

    pub fn reduce_tile(&mut self, dst: Tile, op: BinaryOp, src: Tile) {
        self.push(Op::ReduceTile { dst, op, src });
    }

    pub fn read_tile(&mut self, src: Tile, slot: u32, length: u32) -> Value {
        self.define_vector(self[src].dtype, length, |dst| Op::ReadTile { dst, src, slot })
    }

    pub fn write_tile(&mut self, dst: Tile, slot: u32, src: Value) {
        self.push(Op::WriteTile { dst, slot, src });
    }

    /// Replaces each of the tile's [`TileInfo::runs`] by what `each` makes of it and of its first slot.
    pub fn update_tile(&mut self, tile: Tile, longest: u32, mut each: impl FnMut(&mut Self, Value, u32) -> Value) {
        for (slot, length) in self[tile].runs(longest) {
            let old = self.read_tile(tile, slot, length);
            let new = each(self, old, slot);
            let new = self.broadcast(new, length);
            self.write_tile(tile, slot, new);
        }
    }

    /// The rows and columns of the elements in a run of slots. One that they all share is a constant.
    pub fn positions(&mut self, layout: &Layout, slot: u32, length: u32) -> [Value; 2] {
        let lanes = self.iota(length);
        Axis::BOTH.map(|axis| {
            let ((first, digits), zero) = (run_digits(layout, axis, slot, length), self.s32(0));
            let at = digits.into_iter().fold(zero, |at, Digit { skip, mode, weight }| {
                let slots = self.add(lanes, skip);
                let steps = self.div_index(slots, mode.stride);
                let digit = self.rem_index(steps, mode.size);
                self.mad(digit, weight, at)
            });
            self.add(at, first)
        })
    }

    pub fn mma(&mut self, acc: Tile, a: Tile, b: Tile) {
        self.push(Op::Mma { acc, a, b });
    }

    /// [`Op::ScaledMma`], or with no scales [`Op::Mma`].
    pub fn scaled_mma(&mut self, acc: Tile, a: Tile, b: Tile, scales: [Option<Tile>; 2]) {
        self.push(if scales == [None; 2] { Op::Mma { acc, a, b } } else { Op::ScaledMma { acc, a, b, scales } });
    }

    pub fn load(&mut self, dst: Tile, from: Place) {
        self.push(Op::Load { dst, from });
    }

    pub fn store(&mut self, src: Tile, to: Place) {
        self.push(Op::Store { src, to });
    }

    /// Returns the offset of new shared memory.
    pub fn reserve_shared(&mut self, bytes: u32) -> u32 {
        let offset = self.shared_bytes.checked_next_multiple_of(SHARED_ALIGNMENT).unwrap_or(u32::MAX);
        self.kernel.shared_bytes = offset.saturating_add(bytes);
        offset
    }

    pub fn load_shared(&mut self, dst: Tile, address: Value, offset: u32) {
        self.push(Op::LoadShared { dst, address, offset });
    }

    pub fn store_shared(&mut self, src: Tile, address: Value, offset: u32) {
        self.push(Op::StoreShared { src, address, offset });
    }

    pub fn barrier(&mut self) {
        self.push(Op::Barrier);
    }

    /// [`Layout::slot`], for a position that is known only at run time.
    pub fn slot(&mut self, layout: &Layout, at: [Value; 2]) -> Value {
        let mut slot = self.s32(0);
        for axis in Axis::BOTH {
            let mut rest = at[axis];
            for mode in layout.modes(axis) {
                let digit = self.rem_index(rest, mode.size);
                (slot, rest) = (self.mad(digit, mode.stride, slot), self.div_index(rest, mode.size));
            }
        }
        slot
    }

    pub fn prefetch(&mut self, at: Place, shape: [u32; 2]) {
        self.push(Op::Prefetch { at, shape });
    }
}

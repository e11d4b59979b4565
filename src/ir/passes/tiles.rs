//! Operations on tiles that a back end cannot do itself, in terms of vectors. They work on any layout.

use super::emit::Emitter;
use super::memory::Request;
use super::native::WARP;
use super::vectors::Element;
use crate::error::Result;
use crate::ir::*;
use crate::layout::{Axis, corners};
use crate::types::DataType::*;

/// A tile's elements, as they were when it was read.
pub(super) struct Snapshot {
    pub shape: [u32; 2],
    /// Row by row.
    pub elements: Vec<Element>,
}

impl Snapshot {
    /// It is repeated along both axes.
    pub fn at(&self, [row, col]: [u32; 2]) -> Element {
        self.elements[(row % self.shape[0] * self.shape[1] + col % self.shape[1]) as usize]
    }
}

impl Emitter<'_> {
    /// Emits an operation that has no operand but tiles, views and the emitter's scalars.
    pub(super) fn tile_op(&mut self, mut op: Op) -> Result<()> {
        if let Op::Load { from: place, .. } | Op::Store { to: place, .. } = &mut op {
            self.settle_access(place);
        }
        match op {
            Op::Mma { acc, a, b } => return self.multiply(acc, a, b),
            Op::ScaledMma { acc, a, b, scales } => return self.multiply_scaled(acc, [a, b], scales),
            _ if self.is_native(&op) => self.push(op),
            Op::Fill { dst, value } => self.write_runs(dst, |_, _, _| value),
            Op::Convert { dst, src } => self.convert(dst, src),
            Op::Map { dst, op, a, b } => self.write_runs(dst, |this, slot, length| {
                let [a, b] = [a, b].map(|source| this.read_source(source, slot, length));
                this.binary(op, a, b)
            }),
            Op::Accumulate { dst, a, b } => self.write_runs(dst, |this, slot, length| {
                let [a, b, c] = [a, b, Source::Tile(dst)].map(|source| this.read_source(source, slot, length));
                this.fma(a, b, c)
            }),
            Op::Affine { dst, a, b, c } => self.affine(dst, [Some(a), b, c]),
            Op::ReduceTile { dst, op, src } => self.reduce_tile(dst, op, src),
            Op::Load { dst: tile, .. } | Op::LoadShared { dst: tile, .. } => {
                self.write_runs(tile, |this, slot, length| {
                    let request = this.request(&op, slot, length);
                    this.load(request)
                })
            }
            Op::Store { src, .. } | Op::StoreShared { src, .. } => {
                for (slot, length) in self[src].runs(WARP) {
                    let (request, value) = (self.request(&op, slot, length), self.read_tile(src, slot, length));
                    self.store(request, value);
                }
            }
            Op::Prefetch { at, .. } if self.is_shared(at.view) => {}
            _ => self.push(op),
        }
        Ok(())
    }

    pub(super) fn read_tile(&mut self, src: Tile, slot: u32, length: u32) -> Value {
        self.opaque(self[src].dtype, length, |dst| Op::ReadTile { dst, src, slot })
    }

    fn read_source(&mut self, source: Source, slot: u32, length: u32) -> Value {
        match source {
            Source::Tile(tile) => self.read_tile(tile, slot, length),
            Source::Scalar(value) => value,
        }
    }

    pub(super) fn write_tile(&mut self, dst: Tile, slot: u32, src: Value, length: u32) {
        let src = self.spread(src, length);
        self.push(Op::WriteTile { dst, slot, src });
        let TileInfo { storage, first_slot, .. } = self[dst];
        if length < WARP && self.has_copies(storage) {
            let (layout, first) = (self[storage].layout, (first_slot + slot) / WARP * WARP);
            let lanes = self.read_tile(storage, first, WARP);
            let originals: Vec<Element> = (0..WARP).map(|lane| (lanes, layout.slot(layout.position(lane)))).collect();
            let copies = self.pick(&originals);
            self.write_tile(storage, first, copies, WARP);
        }
    }

    fn write_runs(&mut self, dst: Tile, mut each: impl FnMut(&mut Self, u32, u32) -> Value) {
        for (slot, length) in self[dst].runs(WARP) {
            let value = each(self, slot, length);
            self.write_tile(dst, slot, value, length);
        }
    }

    pub(super) fn snapshot(&mut self, src: Tile, dtype: DataType) -> Snapshot {
        if self[src].dtype.bits() < 8 {
            return self.snapshot_nibbles(src, dtype);
        }
        let (layout, shape) = (self[src].layout, self[src].layout.shape());
        let mut elements = vec![(NO_VALUE, 0); layout.elements() as usize];
        for (slot, length) in self[src].runs(WARP) {
            let run = self.read_tile(src, slot, length);
            let run = self.cast(dtype, run);
            for index in 0..length {
                let [row, col] = layout.position(slot + index);
                elements[(row * shape[1] + col) as usize] = (run, index);
            }
        }
        Snapshot { shape, elements }
    }

    /// With the lanes that hold copies, if the tile is whole.
    pub(super) fn runs_to_write(&self, dst: Tile) -> Vec<(u32, u32)> {
        let mut runs = self[dst].runs(WARP);
        if self[dst].storage == dst && self.has_copies(dst) {
            runs.iter_mut().for_each(|run| *run = (run.0 / WARP * WARP, WARP));
            runs.dedup();
        }
        runs
    }

    pub(super) fn assemble(&mut self, dst: Tile, element: impl Fn([u32; 2]) -> Element) {
        let layout = self[dst].layout;
        for (slot, length) in self.runs_to_write(dst) {
            let elements: Vec<Element> = (slot..slot + length).map(|slot| element(layout.position(slot))).collect();
            let run = self.pick(&elements);
            self.write_tile(dst, slot, run, length);
        }
    }

    fn convert(&mut self, dst: Tile, src: Tile) {
        let (to, from) = (self[dst], self[src]);
        if from.dtype.bits() >= 8
            && to.layout == from.layout
            && to.storage != from.storage
            && to.first_slot == from.first_slot
        {
            return self.write_runs(dst, |this, slot, length| {
                let run = this.read_tile(src, slot, length);
                this.cast(to.dtype, run)
            });
        }
        let snapshot = self.snapshot(src, self[dst].dtype);
        self.assemble(dst, |at| snapshot.at(at));
    }

    /// Halves every sum's list of terms at once, so that each operation has a full vector to work on.
    fn reduce_tile(&mut self, dst: Tile, op: BinaryOp, src: Tile) {
        let (snapshot, shape) = (self.snapshot(src, self[dst].dtype), self[dst].layout.shape());
        let mut sums = vec![Vec::new(); (shape[0] * shape[1]) as usize];
        for at @ [row, col] in corners(snapshot.shape, [1, 1]) {
            sums[(row % shape[0] * shape[1] + col % shape[1]) as usize].push(snapshot.at(at));
        }
        sums.iter_mut().for_each(|terms| terms.sort_unstable());
        while sums[0].len() > 1 {
            let (pairs, kept) = (sums[0].len() / 2, sums[0].len().div_ceil(2));
            let mut places: Vec<[usize; 2]> =
                (0..sums.len()).flat_map(|sum| (0..pairs).map(move |i| [sum, i])).collect();
            places.sort_unstable_by_key(|&[sum, term]| sums[sum][term]);
            for places in places.chunks(WARP as usize) {
                let padded = places.iter().cycle().take(places.len().next_power_of_two());
                let [low, high] = [0, kept].map(|skip| {
                    self.pick(&padded.clone().map(|&[sum, term]| sums[sum][term + skip]).collect::<Vec<_>>())
                });
                let combined = self.binary(op, low, high);
                (0..).zip(places).for_each(|(index, &[sum, term])| sums[sum][term] = (combined, index));
            }
            sums.iter_mut().for_each(|terms| terms.truncate(kept));
        }
        self.assemble(dst, |[row, col]| sums[(row * shape[1] + col) as usize][0]);
    }

    /// Where a run of the tile of a load or a store lies in memory.
    fn request(&mut self, op: &Op, slot: u32, length: u32) -> Request {
        match *op {
            Op::Load { dst: tile, from: place } | Op::Store { src: tile, to: place } => {
                self.request_in_view(place, &self[tile].layout.clone(), slot, length)
            }
            Op::LoadShared { dst: tile, address, offset } | Op::StoreShared { src: tile, address, offset } => {
                let dtype = self[tile].dtype;
                let space = if self[address].dtype == U64 { Space::Global } else { Space::Shared };
                let at = Address::new(space, address).moved((offset + slot * dtype.bytes()) as i32);
                Request { at, is_scattered: false, dtype, length }
            }
            _ => unreachable!("only loads and stores have addresses"),
        }
    }

    fn request_in_view(&mut self, place: Place, layout: &Layout, slot: u32, length: u32) -> Request {
        let (matrix, space) =
            (self[place.view], if self.is_shared(place.view) { Space::Shared } else { Space::Global });
        let (lanes, mut mask) = (self.iota(length), self.constant(Bool, 1));
        let coordinates = Axis::BOTH.map(|axis| {
            let (first, digits) = run_digits(layout, axis, slot, length);
            let start = self.add(place.origin[axis], i128::from(place.offset[axis] + first));
            let at = digits.into_iter().fold(start, |at, Digit { skip, mode, weight }| {
                let slots = self.add(lanes, i128::from(skip));
                let steps = self.binary(BinaryOp::DivIndex, slots, i128::from(mode.stride));
                let digit = self.binary(BinaryOp::RemIndex, steps, i128::from(mode.size));
                self.mad(digit, i128::from(weight), at)
            });
            let is_inside = self.test(at, Compare::Lt, matrix.extent[axis]);
            mask = self.and(mask, is_inside);
            at
        });
        let (along, wide) = (matrix.contiguous, if space == Space::Shared { S32 } else { S64 });
        let [index, line, stride] =
            [coordinates[along], coordinates[along.other()], matrix.stride].map(|v| self.wrap(wide, v));
        let elements = self.mad(line, stride, index);
        let offsets = self.mul(elements, i128::from(matrix.dtype.bytes()));
        let at = Address::new(space, matrix.address).at(offsets).masked(mask);
        Request { at, is_scattered: length > 1, dtype: matrix.dtype, length }
    }
}

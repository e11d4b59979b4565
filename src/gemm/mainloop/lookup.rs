//! One side's values for each period of a loop. Where a group's values lie together and are aligned, they are loaded
//! a period ahead, as a block. Others are gathered when they are needed.

use super::lines::Lines;
use super::pace::Cadence;
use crate::gemm::Grouped;
use crate::gemm::side_values::SideValues;
use crate::ir::{Access, Builder, Place, Tile, Value, View};
use crate::layout::{Axis, Layout};
use crate::types::DataType;

/// When a loop reads values.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub cadence: Cadence,
    /// The k at which the reader starts in the first iteration, how far it goes in each, and from one to the next.
    pub first: Value,
    pub depth: u32,
    pub iteration: u32,
}

pub(super) struct Lookup<'a> {
    pub side: &'a SideValues,
    lines: Lines,
    ahead: Option<Ahead>,
}

struct Ahead {
    view: View,
    /// Along the lines, in the view's elements.
    first: Value,
    /// For each place in an iteration that reads values, and the k between two places.
    tiles: Vec<Tile>,
    spacing: u32,
    /// The k from one reading at a place to the next.
    distance: u32,
}

/// Whether the values of this many lines are loaded ahead, if they vary along k.
pub(in crate::gemm) fn is_block(values: &Grouped, k_axis: Axis, lines: u32) -> bool {
    let is_aligned = values.is_aligned && values.lies_across(k_axis);
    is_aligned && values.group[k_axis.other()] == 1 && lines * values.dtype.bits() >= 64
}

impl<'a> Lookup<'a> {
    pub fn new(b: &mut Builder, side: &'a SideValues, lines: Lines, schedule: Schedule) -> Self {
        let (values, across) = (&side.values, lines.k_axis.other());
        let packing = if values.dtype.bits() < 8 { 2 } else { 1 };
        let (places, spacing, distance) = match schedule.cadence {
            _ if !is_block(values, lines.k_axis, lines.count) => return Self { side, lines, ahead: None },
            Cadence::Never => return Self { side, lines, ahead: None },
            Cadence::Every(period) => (schedule.depth / period, period, schedule.iteration),
            Cadence::Seldom(period) => (1, period, period),
        };
        let matrix = side.matrix(b, Access::Block);
        let tiles = (0..places).map(|_| b.tile(matrix.dtype, Layout::dense(&[(across, lines.count / packing)])));
        let (tiles, view, first) = (tiles.collect(), b.view(matrix), b.div_index(lines.first, packing));
        let this = Self { side, lines, ahead: Some(Ahead { view, first, tiles, spacing, distance }) };
        (0..places).for_each(|place| this.load(b, schedule.first, place * spacing, 0));
        this
    }

    /// How many values a reading gives: one for each line, or one for all.
    pub fn count(&self) -> u32 {
        self.lines.count_of(self.side)
    }

    pub fn varies(&self) -> bool {
        self.side.values.varies_along(self.lines.k_axis)
    }

    /// Loads the tile of the place `offset` into the iteration at `k`, with what lies `further` on.
    fn load(&self, b: &mut Builder, k: Value, offset: u32, further: u32) {
        let (Some(ahead), k_axis) = (&self.ahead, self.lines.k_axis) else { return };
        let (size, depth) = (self.side.values.group[k_axis], offset + further);
        // Whole groups can be left to the place, which costs a load nothing.
        let k = b.add(k, depth % size);
        let place = Place::new(ahead.view, k_axis.pair(b.div_index(k, size), ahead.first));
        b.load(ahead.tiles[(offset / ahead.spacing) as usize], place.moved(k_axis.pair(depth / size, 0)));
    }

    /// Converts the values of the period that starts `offset` after `k`, or has `k` in it, into `dst`. Call it once
    /// for each period, in their order. Past the operand's edges, values are zero or the last ones.
    pub fn read(&self, b: &mut Builder, dst: Tile, k: Value, offset: u32) {
        let (dtype, stored, across) = (b[dst].dtype, self.side.values.dtype, self.lines.k_axis.other());
        let Some(ahead) = &self.ahead else {
            let k = b.add(k, offset);
            let gather = if dtype == DataType::E8M0 { SideValues::gather_as_stored } else { SideValues::gather };
            let values = self.lines.read_by(b, self.side, k, gather);
            let values = if dtype.is_int() { values.cast(b, dtype) } else { values };
            let line = self.lines.tile(b, &values);
            return b.convert(dst, line);
        };
        let mut line = ahead.tiles[(offset / ahead.spacing) as usize];
        if stored.bits() < 8 {
            let nibbles = b.nibbles(line, stored, across);
            line = b.converted(nibbles, stored.unpacked(), b[nibbles].layout);
        }
        b.convert(dst, line);
        self.load(b, k, offset, ahead.distance);
    }

    /// [`Self::read`], into a new tile with no gaps.
    pub fn line(&self, b: &mut Builder, dtype: DataType, k: Value, offset: u32) -> Tile {
        let line = b.tile(dtype, Layout::dense(&[(self.lines.k_axis.other(), self.count())]));
        self.read(b, line, k, offset);
        line
    }
}

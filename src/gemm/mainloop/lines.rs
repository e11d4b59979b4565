//! The scales, zero points or sums that go with some rows of A or columns of B, at one k.

use crate::gemm::side_values::SideValues;
use crate::ir::{Builder, Tile, Value};
use crate::layout::{Axis, Layout};
use crate::types::DataType;

/// The longest vector of values.
pub(super) const RUN: u32 = 32;

type Gather = fn(&SideValues, &mut Builder, [Value; 2]) -> Value;

/// Some rows of A or columns of B.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    pub k_axis: Axis,
    /// A multiple of `count`, which is a power of two.
    pub first: Value,
    pub count: u32,
}

/// A value for each of the lines, in vectors, or one scalar for all of them.
#[derive(Clone)]
pub(super) struct Values(pub Vec<Value>);

impl Lines {
    /// One value for each line, or one for all.
    pub fn count_of(&self, side: &SideValues) -> u32 {
        if side.values.group[self.k_axis.other()].is_multiple_of(self.count) { 1 } else { self.count }
    }

    /// Past the operand's edges they are its last values.
    pub fn read(&self, b: &mut Builder, side: &SideValues, k: Value) -> Values {
        self.read_by(b, side, k, SideValues::gather)
    }

    pub fn read_by(&self, b: &mut Builder, side: &SideValues, k: Value, gather: Gather) -> Values {
        let count = self.count_of(side);
        let run = |skipped| {
            let (first, lanes) = (b.add(self.first, skipped), b.iota(count.min(RUN)));
            let lines = b.add(lanes, first);
            gather(side, b, self.k_axis.pair(k, lines))
        };
        Values((0..count).step_by(RUN as usize).map(run).collect())
    }

    /// The values as a tile that has one element along k.
    pub fn tile(&self, b: &mut Builder, values: &Values) -> Tile {
        let (first, along) = (b[values.0[0]], self.k_axis.other());
        let tile = b.tile(first.dtype, Layout::dense(&[(along, first.length * values.0.len() as u32)]));
        (0..).step_by(RUN as usize).zip(&values.0).for_each(|(slot, &run)| b.write_tile(tile, slot, run));
        tile
    }

    /// What a tile of their values has for `count` of the lines, after `skipped`.
    pub fn part(&self, b: &mut Builder, tile: Tile, skipped: u32, count: u32) -> Tile {
        let shape = b[tile].layout.shape();
        if shape[self.k_axis.other()] <= count {
            return tile;
        }
        b.part(tile, self.k_axis.pair(0, skipped), self.k_axis.pair(shape[self.k_axis], count))
    }
}

impl Values {
    pub fn map(&self, each: impl FnMut(Value) -> Value) -> Self {
        Self(self.0.iter().copied().map(each).collect())
    }

    pub fn cast(&self, b: &mut Builder, dtype: DataType) -> Self {
        self.map(|run| b.cast(dtype, run))
    }
}

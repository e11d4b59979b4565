//! What a producer has asked of memory for a later step. Nothing reads it until then, since a read waits for the load.

use crate::ir::{Builder, Place, Tile, Value, Variable};
use crate::layout::Layout;

/// The steps that are on their way at once. A load that misses lasts longer than the longest step.
pub const STEPS_AHEAD: u32 = 2;

/// The first fetch makes the registers, and later ones use them again in the same order.
#[derive(Default)]
pub(super) struct Held {
    pub tiles: Vec<Tile>,
    values: Vec<[Variable; 2]>,
}

impl Held {
    pub fn load(&mut self, b: &mut Builder, index: usize, layout: Layout, from: Place) {
        if index == self.tiles.len() {
            self.tiles.push(b.tile(b[from.view].dtype, layout));
        }
        b.load(self.tiles[index], from);
    }

    /// Of a side, as [`crate::gemm::side_values::SideValues::fetch`] gives it.
    pub fn keep(&mut self, b: &mut Builder, index: usize, fetched: [Value; 2]) {
        match self.values.get(index) {
            Some(variables) => variables.iter().zip(fetched).for_each(|(&variable, value)| b.assign(variable, value)),
            None => self.values.push(fetched.map(|value| b.variable(value))),
        }
    }

    pub fn fetched(&self, b: &mut Builder, index: usize) -> [Value; 2] {
        self.values[index].map(|variable| b.read(variable))
    }
}

//! The direct main loop: each subgroup loads its own A and B into registers, and the work-group shares only prefetches.
//!
//! Loads past an edge give zeros, so there is no remainder code. B is held in strips, and with `stages` each strip is
//! loaded again as soon as it has been used, while the next is multiplied.

use super::work::{CACHE_LINE_BYTES, Work};
use crate::error::Result;
use crate::gemm::interface::Gemm;
use crate::ir::{Access, Builder, Place, Tile, Value, View};
use crate::layout::Axis;

pub(super) fn emit(b: &mut Builder, gemm: &Gemm) -> Result<()> {
    let [_, n, k] = gemm.strategy.tile;
    // A strip is a cache line wide, and at least two DPAS.
    let strip = n.min((CACHE_LINE_BYTES / gemm.problem.b.dtype.bytes()).max(32));
    Work::for_each(b, gemm, [strip, k], |b, work, accumulators| work.k_loop(b, accumulators))
}

/// The registers for one k step, in the layouts that they are loaded in.
struct Stage {
    a: Tile,
    b_strips: Vec<Tile>,
}

/// A subgroup's part of what its work-group prefetches of one operand in one k step.
struct Share {
    view: View,
    k_axis: Axis,
    /// Along k, from the start of the step; along the other axis, in the operand.
    corner: [Value; 2],
    shape: [u32; 2],
}

impl Work<'_> {
    fn k_loop(&self, b: &mut Builder, accumulators: &[Tile]) {
        let strategy = &self.gemm.strategy;
        let step = strategy.tile[2];
        let stages: Vec<Stage> = (0..strategy.stages.max(1)).map(|_| self.new_stage(b)).collect();
        let depths = |count: u32| (0..count * step).step_by(step as usize);
        let loaded_ahead = strategy.stages * step;

        let start = self.depth.start;
        stages.iter().zip(depths(strategy.stages)).for_each(|(stage, depth)| self.load(b, stage, start, depth));
        let shares = self.shares(b);
        for share in &shares {
            let place = share.place(b, start);
            depths(strategy.prefetch).for_each(|depth| share.prefetch(b, place, loaded_ahead + depth));
        }

        self.depth.repeat(b, stages.len() as u32 * step, |b, k| {
            let places: Vec<Place> = shares.iter().map(|share| share.place(b, k)).collect();
            for (stage, depth) in stages.iter().zip(depths(stages.len() as u32)) {
                if strategy.stages == 0 {
                    self.load(b, stage, k, depth);
                }
                for (share, &place) in shares.iter().zip(&places) {
                    share.prefetch(b, place, depth + loaded_ahead + strategy.prefetch * step);
                }
                self.multiply(b, stage, accumulators, (strategy.stages > 0).then_some((k, depth + loaded_ahead)));
            }
        });
    }

    fn new_stage(&self, b: &mut Builder) -> Stage {
        let mut tile = |view, wanted| self.tile_to_load(b, view, wanted);
        let a = tile(self.gemm.a, self.layouts.a);
        Stage { a, b_strips: self.strips().map(|_| tile(self.gemm.b, self.layouts.b)).collect() }
    }

    fn load_a(&self, b: &mut Builder, tile: Tile, k: Value, depth: u32) {
        b.load(tile, Place::new(self.gemm.a, [self.origin[0], k]).moved([0, depth]));
    }

    fn load_b(&self, b: &mut Builder, tile: Tile, col: u32, k: Value, depth: u32) {
        b.load(tile, Place::new(self.gemm.b, [k, self.origin[1]]).moved([depth, col]));
    }

    fn load(&self, b: &mut Builder, stage: &Stage, k: Value, depth: u32) {
        self.load_a(b, stage.a, k, depth);
        self.strips().zip(&stage.b_strips).for_each(|(col, &tile)| self.load_b(b, tile, col, k, depth));
    }

    /// Multiplies a stage, and loads each of its tiles again from `refill` as soon as it is free.
    fn multiply(&self, b: &mut Builder, stage: &Stage, accumulators: &[Tile], refill: Option<(Value, u32)>) {
        let a = self.factor(b, stage.a, self.layouts.a);
        let strips_until_a_is_free = if a == stage.a { accumulators.len() } else { 1 };
        for (index, (col, &loaded)) in self.strips().zip(&stage.b_strips).enumerate() {
            let strip = self.factor(b, loaded, self.layouts.b);
            b.mma(accumulators[index], a, strip);
            if let Some((k, depth)) = refill {
                if index + 1 == strips_until_a_is_free {
                    self.load_a(b, stage.a, k, depth);
                }
                self.load_b(b, loaded, col, k, depth);
            }
        }
    }

    fn shares(&self, b: &mut Builder) -> Vec<Share> {
        let (gemm, strategy) = (self.gemm, &self.gemm.strategy);
        let mut shares = Vec::new();
        for (view, k_axis) in [(gemm.a, Axis::Col), (gemm.b, Axis::Row)] {
            let matrix = b[view];
            if strategy.prefetch == 0 || matrix.access != Access::Block {
                continue;
            }
            // Cut the work-group's block into whole cache lines first, and then across lines.
            let (along, across) = (matrix.contiguous, matrix.contiguous.other());
            let block = k_axis.pair(strategy.tile[2], strategy.group_tile()[k_axis.other()]);
            let subgroups = self.peers;
            let cuts_along = (block[along] * matrix.dtype.bytes() / CACHE_LINE_BYTES).clamp(1, subgroups);
            let cuts_across = (subgroups / cuts_along).min(block[across]);
            let shape = along.pair(block[along] / cuts_along, block[across] / cuts_across);
            let above = b.div_index(self.subgroup, cuts_along);
            let index = along.pair(b.rem_index(self.subgroup, cuts_along), b.rem_index(above, cuts_across));
            let first = k_axis.pair(b.s32(0), self.group_origin[k_axis.other()]);
            let corner = Axis::BOTH.map(|axis| b.mad(index[axis], shape[axis], first[axis]));
            shares.push(Share { view, k_axis, corner, shape });
        }
        shares
    }
}

impl Share {
    fn place(&self, b: &mut Builder, k: Value) -> Place {
        Place::new(self.view, self.k_axis.pair(b.add(self.corner[self.k_axis], k), self.corner[self.k_axis.other()]))
    }

    fn prefetch(&self, b: &mut Builder, place: Place, depth: u32) {
        b.prefetch(place.moved(self.k_axis.pair(depth, 0)), self.shape);
    }
}

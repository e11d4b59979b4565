//! What the direct and SLM loops share: a subgroup's tile of C, from clearing its accumulators to their epilogue.

use super::feed::Feed;
use super::lines::Lines;
use super::lookup::Schedule;
use super::pace::{Cadence, Pace};
use super::seat::{Part, Seat};
use super::totals;
use crate::backend;
use crate::error::Result;
use crate::gemm::arithmetic::{Arithmetic, FACTORS, Use};
use crate::gemm::interface::Gemm;
use crate::gemm::schedule::{self, Depth, Job};
use crate::gemm::{MainLoop, Role, Strategy, epilogue};
use crate::ir::{Builder, Compare, MmaLayouts, Place, Tile, Value};
use crate::layout::{Axis, corners};

pub(super) struct Work<'a> {
    pub gemm: &'a Gemm,
    pub arithmetic: Arithmetic,
    pub pace: Pace,
    /// Of A and B.
    pub feeds: [Feed; 2],
    /// Of one product, whose accumulator is a strip of the tile's columns.
    pub layouts: MmaLayouts,
    pub seat: Seat,
    /// How many subgroups of the work-group sum the same k, and that k.
    pub peers: u32,
    pub depth: Depth,
    /// The subgroup's row and column in its work-group.
    pub position: [Value; 2],
    /// The first row and column of the work-group's tile, and of the subgroup's.
    pub group_origin: [Value; 2],
    pub origin: [Value; 2],
}

impl Work<'_> {
    /// Emits the kernel around `k_loop`, which sums a `depth` that is not empty into an accumulator for each strip.
    pub fn for_each(b: &mut Builder, gemm: &Gemm, k_loop: impl FnOnce(&mut Builder, &Work, &[Tile])) -> Result<()> {
        let target = &gemm.target;
        let Strategy { tile: [m, ..], group, slices, main_loop, .. } = gemm.strategy;
        let arithmetic = Arithmetic::new(target, &gemm.problem, Use::of(&gemm.strategy));
        let pace = Pace::new(target, &gemm.problem, &arithmetic, &gemm.strategy);
        let layouts =
            (backend::of(target).mma_layouts)(target, arithmetic.operands[1].input, [m, pace.strip, pace.depth])?;
        let (seat, peers) = (Seat::new(b, &gemm.strategy), group[0] * group[1]);
        schedule::for_each_job(b, gemm, |b, job| {
            let (gemm, group_origin, Part { depth, position, origin }) = (job.gemm, job.origin, seat.part(b, &job));
            // A subgroup with nothing to store may leave, unless others need it at a barrier or run in step with it.
            let is_alone =
                main_loop == MainLoop::Direct && slices == 1 && !target.xe().is_some_and(|xe| xe.has_fused_eus);
            let corner = if is_alone { origin } else { group_origin };
            let room = [b.sub(gemm.m, corner[0]), b.sub(gemm.n, corner[1])];
            let least_room = b.min(room[0], room[1]);
            let inside = b.compare(least_room, Compare::Gt, 0);
            let feeds = FACTORS.map(|role| Feed::new(gemm, role));
            let work =
                Work { gemm, arithmetic, pace, feeds, layouts, seat, peers, depth, position, group_origin, origin };
            b.when(inside, |b| work.tile(b, &job, k_loop));
        });
        Ok(())
    }

    fn tile(&self, b: &mut Builder, job: &Job, k_loop: impl FnOnce(&mut Builder, &Work, &[Tile])) {
        let (gemm, layout) = (self.gemm, self.layouts.acc);
        totals::emit(b, self);
        let accumulators: Vec<Tile> = self.strips().map(|_| b.tile(gemm.problem.accumulator_type(), layout)).collect();
        accumulators.iter().for_each(|&acc| b.fill(acc, 0));
        let has_depth = b.compare(self.depth.length, Compare::Gt, 0);
        b.when(has_depth, |b| {
            let mut feeds = self.feeds;
            if gemm.strategy.slices * gemm.strategy.split > 1 && gemm.target.xe().is_some() {
                let end = b.add(self.depth.start, self.depth.length);
                feeds = feeds.map(|feed| feed.up_to(b, end));
            }
            k_loop(b, &Work { feeds, ..*self }, &accumulators);
        });
        self.seat.gather(b, job, self.origin, &accumulators, |b, sums, origin| self.finish(b, sums, origin));
    }

    /// The epilogue of `sums`, which are strips of some of the tile's rows.
    fn finish(&self, b: &mut Builder, sums: &[Tile], origin: [Value; 2]) {
        let (gemm, layout) = (self.gemm, b[sums[0]].layout);
        let shape = layout.shape();
        let part_shape = [shape[0], shape[1].min(gemm.target.subgroup_size().max(layout.run(Axis::Col).size))];
        let mut parts = Vec::new();
        for (col, &acc) in self.strips().zip(sums) {
            let place = Place::new(gemm.c, origin).moved([0, col]);
            parts.extend(corners(shape, part_shape).map(|at| (b.part(acc, at, part_shape), place.moved(at))));
        }
        epilogue::finish(b, gemm, &parts);
    }

    /// The first column of each strip.
    pub fn strips(&self) -> impl Iterator<Item = u32> + use<> {
        (0..self.gemm.strategy.tile[1]).step_by(self.layouts.acc.shape()[Axis::Col] as usize)
    }

    /// For values that are read over all of each iteration.
    pub fn schedule(&self, cadence: Cadence) -> Schedule {
        Schedule { cadence, first: self.depth.start, depth: self.pace.iteration, iteration: self.pace.iteration }
    }

    /// The subgroup's rows of A, or its columns of B.
    pub fn lines(&self, role: Role) -> Lines {
        let index = role as usize;
        Lines { k_axis: self.feeds[index].k_axis, first: self.origin[index], count: self.gemm.strategy.tile[index] }
    }
}

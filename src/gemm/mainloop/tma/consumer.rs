//! Multiplies the stages with wgmma, and stores C.

use super::{Cursor, Drain, Engine, Feed, Group, K_AXES, Step, place};
use crate::error::Result;
use crate::gemm::schedule::{self, Job};
use crate::gemm::{epilogue, split};
use crate::ir::hopper::HopperOp::*;
use crate::ir::hopper::{SharedMatrix, WARPGROUP, WGMMA_ROWS, wgmma_layout};
use crate::ir::{Access, Builder, Compare, Place, Tile, Value};
use crate::layout::{Layout, corners};
use crate::ptx::LANES;

impl Group<'_> {
    pub(super) fn consume(&self, b: &mut Builder) -> Result<()> {
        let (strategy, cursor) = (&self.gemm.strategy, Cursor::new(b, 0));
        let warp_layouts = (self.plan.recipe.engine == Engine::Warp).then(|| self.warp_layouts()).transpose()?;
        let seat = [b.div_index(self.subgroup, strategy.group[1]), b.rem_index(self.subgroup, strategy.group[1])];
        let one = b.s32(1);
        let is_first = b.variable(one);
        schedule::for_each_job(b, self.gemm, |b, job| {
            if strategy.prefetch > 0 && self.plan.feeds.contains(&Feed::Tma) {
                let starts = b.read(is_first);
                let starts = b.compare(starts, Compare::Eq, one);
                b.when(starts, |b| self.prefetch(b, &job));
                let zero = b.s32(0);
                b.assign(is_first, zero);
            }
            // Each accumulator, and its place from the subgroup's first element.
            let (sums, spacing) = match warp_layouts {
                Some(layouts) => (self.multiply_in_warps(b, &job, cursor, layouts, seat), strategy.tile[0]),
                None => (self.multiply(b, &job, cursor), WGMMA_ROWS),
            };
            let origin = [b.mad(seat[0], spacing, job.origin[0]), b.mad(seat[1], strategy.tile[1], job.origin[1])];
            let tile_end = b.add(job.origin[0], strategy.group_tile()[0]);
            let end = b.min(tile_end, self.gemm.m);
            let has_rows = b.compare(origin[0], Compare::Lt, end);
            b.when(has_rows, |b| {
                let tiles: Vec<Tile> = sums.iter().map(|sum| sum.0).collect();
                split::gather_groups(b, job.gemm, job.share, self.subgroup, &tiles, |b| {
                    self.finish(b, &job, &sums, origin)
                });
            });
        });
        if self.has_map(2) {
            // Shared memory must outlive the copies that read it.
            b.hopper(WaitStores { pending: 0 });
        }
        Ok(())
    }

    /// While the maps are being made, the consumers have the first steps' operands brought into the L2 cache.
    fn prefetch(&self, b: &mut Builder, job: &Job) {
        let strategy = &self.gemm.strategy;
        let (step, end) = (strategy.tile[2], b.min(job.depth.length, strategy.prefetch * strategy.tile[2]));
        let first = b.mul(self.subgroup, step);
        b.repeat(first, end, self.plan.consumers * step, |b, done| {
            let k = b.add(done, job.depth.start);
            for operand in (0..2).filter(|&operand| self.plan.feeds[operand] == Feed::Tma) {
                b.prefetch(place(job, operand, k), K_AXES[operand].pair(step, strategy.group_tile()[operand]));
            }
        });
    }

    pub(super) fn wait_until_full(&self, b: &mut Builder, step: &Step) {
        b.hopper(Wait { barrier: step.full, parity: step.parity });
        // Here the fence waits for nothing. In a producer, it would wait for the loads of later steps.
        if self.plan.recipe.engine == Engine::Wgmma && self.plan.feeds != [Feed::Tma; 2] {
            b.hopper(Publish);
        }
    }

    /// A's rows for this subgroup's warpgroup. Those of its later blocks follow all other warpgroups'.
    pub(super) fn own_rows(&self, b: &mut Builder, step: &Step) -> SharedMatrix {
        let (a, warpgroup) = (step.operands[0], b.div_index(self.subgroup, WARPGROUP));
        let spacing =
            if self.plan.consumers > WARPGROUP { a.panels.offset_bytes([WARPGROUP * WGMMA_ROWS, 0]) } else { 0 };
        a.panels.at(b.mad(warpgroup, spacing, a.address))
    }

    /// One step's wgmmas stay in flight, so a stage is freed during the step after its own.
    fn multiply(&self, b: &mut Builder, job: &Job, cursor: Cursor) -> Vec<(Tile, [u32; 2])> {
        let [m, n, depth] = self.gemm.strategy.tile;
        let block = |index| {
            (
                b.tile(self.gemm.problem.accumulator_type(), wgmma_layout(n)),
                [index * self.plan.consumers * WGMMA_ROWS, 0],
            )
        };
        let blocks: Vec<_> = (0..m / WGMMA_ROWS).map(block).collect();
        blocks.iter().for_each(|&(acc, _)| b.fill(acc, 0));
        if let Some(flush) = self.plan.recipe.flush {
            self.for_each_step(b, job, cursor, |b, step| self.multiply_and_flush(b, step, &blocks, flush));
            return blocks;
        }
        let previous = b.variable(self.free);
        let free_previous = |b: &mut Builder, done: Value| {
            let has_previous = b.compare(done, Compare::Gt, 0);
            b.when(has_previous, |b| {
                let barrier = b.read(previous);
                b.hopper(Arrive { barrier, bytes: None });
            });
        };
        self.for_each_step(b, job, cursor, |b, step| {
            let a = self.own_rows(b, step);
            self.wait_until_full(b, step);
            for &(acc, corner) in &blocks {
                b.hopper(Wgmma { acc, a: a.moved(corner), b: step.operands[1], depth, overwrites: false });
            }
            b.hopper(WaitWgmma { pending: blocks.len() as u32 });
            free_previous(b, step.done);
            b.assign(previous, step.free);
        });
        b.hopper(WaitWgmma { pending: 0 });
        free_previous(b, job.depth.length);
        blocks
    }

    /// Each subgroup stores its own rows, so none waits for another, and the last copies overlap the next tile.
    fn finish(&self, b: &mut Builder, job: &Job, sums: &[(Tile, [u32; 2])], origin: [Value; 2]) {
        let (gemm, panels, buffers) = (job.gemm, self.plan.panels[2], self.plan.c_buffers);
        let mut parts = Vec::new();
        for &(acc, corner) in sums {
            let (shape, place) = (b[acc].layout.shape(), Place::new(gemm.c, origin).moved(corner));
            let part = if self.plan.recipe.engine == Engine::Wgmma { panels.shape } else { shape };
            parts.extend(corners(shape, part).map(|at| (b.part(acc, at, part), place.moved(at))));
        }
        if self.plan.drain == Drain::Direct {
            return epilogue::finish(b, gemm, &parts);
        }
        let first = b.add(self.shared, self.plan.c_offset());
        let own = b.mad(self.subgroup, buffers * panels.bytes(), first);
        if self.plan.drain == Drain::Rearranged {
            return epilogue::emit(b, gemm, &parts, |b, src, to| self.store_by_lines(b, src, panels.at(own), to));
        }
        self.wait_for_map(b, 2);
        let (map, mut index) = (self.map(b, job, 2), 0);
        epilogue::emit(b, gemm, &parts, |b, src, to| {
            if index == 0 || index >= buffers {
                b.hopper(WaitStores { pending: if index == 0 { 0 } else { buffers - 1 } });
            }
            let buffer = panels.at(b.add(own, index % buffers * panels.bytes()));
            b.hopper(StoreShared { src, to: buffer });
            b.hopper(Publish);
            b.hopper(TmaStore { src: buffer, map, to });
            index += 1;
        });
    }

    fn store_by_lines(&self, b: &mut Builder, src: Tile, buffer: SharedMatrix, to: Place) {
        let (panels, bytes) = (buffer.panels, buffer.panels.dtype.bytes());
        let run = match b[to.view].access {
            Access::Block => 16 / bytes,
            Access::Dword => 4 / bytes,
            Access::Element => 1,
        };
        let ([rows, cols], run) = (panels.shape, run.min(panels.shape[1] / 2));
        let lanes = (cols / run).min(LANES);
        let in_line = cols / lanes * LANES;
        let layout = Layout::new(
            &[(LANES / lanes, lanes), (rows * lanes / LANES, in_line)],
            &[(run, LANES), (lanes, 1), (cols / run / lanes, run * LANES)],
        );
        let lines = b.tile(panels.dtype, layout);
        b.hopper(SyncLanes);
        b.hopper(StoreShared { src, to: buffer });
        b.hopper(SyncLanes);
        b.hopper(LoadShared { dst: lines, from: buffer });
        b.store(lines, to);
    }
}

//! Multiplies the stages with wgmma, and stores C.

use super::{Cursor, Drain, Engine, Feed, Group, Step};
use crate::error::Result;
use crate::gemm::interface::Gemm;
use crate::gemm::schedule::{self, Job};
use crate::gemm::{Scalar, epilogue, split};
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
        schedule::for_each_job(b, self.gemm, |b, job| {
            let rows = if warp_layouts.is_some() { strategy.tile[0] } else { WGMMA_ROWS };
            let origin = [b.mad(seat[0], rows, job.origin[0]), b.mad(seat[1], strategy.tile[1], job.origin[1])];
            if strategy.prefetch > 0 {
                self.prefetch(b, job.gemm, origin, rows);
            }
            // Each accumulator, and its place from the subgroup's first element.
            let sums = match warp_layouts {
                Some(layouts) => self.multiply_in_warps(b, &job, cursor, layouts, seat),
                None => self.multiply(b, &job, cursor),
            };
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

    /// Has what the epilogue will read brought into the L2 cache, for the subgroup's blocks of these rows.
    fn prefetch(&self, b: &mut Builder, gemm: &Gemm, origin: [Value; 2], rows: u32) {
        let ([m, n, _], zero) = (gemm.strategy.tile, b.s32(0));
        let mut views = Vec::from_iter(
            (gemm.problem.beta != Scalar::Zero && gemm.problem.c.dtype.bits() >= 8).then_some((gemm.c, [true; 2])),
        );
        for (side, values) in
            gemm.problem.sides().filter(|(side, values)| !values.is_host && !gemm.problem.is_output(*side))
        {
            let is_late = side.role().k_axis().is_none_or(|k_axis| !values.varies_along(k_axis));
            if is_late && values.dtype.bits() >= 8 && values.group.iter().all(|&size| size <= 1) {
                let matrix = gemm.side(side).expect("the problem has it").matrix(b, Access::Element);
                views.push((b.view(matrix), values.group.map(|size| size == 1)));
            }
        }
        for (view, varies) in views {
            let first = Place::new(view, [0, 1].map(|axis| if varies[axis] { origin[axis] } else { zero }));
            for block in 0..if varies[0] { m / rows } else { 1 } {
                let shape = [0, 1].map(|axis| if varies[axis] { [rows, n][axis] } else { 1 });
                b.prefetch(first.moved([block * self.plan.consumers * rows, 0]), shape);
            }
        }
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
            self.for_each_step(b, job, cursor, 1, |b, step| self.multiply_and_flush(b, step, &blocks, flush));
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
        self.for_each_step(b, job, cursor, 1, |b, step| {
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
            Access::Element | Access::Unaligned => 1,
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

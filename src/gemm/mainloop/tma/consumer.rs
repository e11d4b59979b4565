//! Multiplies the stages, and stores C: through shared memory and TMA if it can take C, else from registers.

use super::{Cursor, Group};
use crate::gemm::schedule::{self, Depth};
use crate::gemm::{epilogue, split};
use crate::ir::hopper::HopperOp::{Arrive, Publish, StoreShared, TmaStore, Wait, WaitStores, WaitWgmma, Wgmma};
use crate::ir::hopper::{Map, Panels, WARPGROUP, WGMMA_ROWS, wgmma_layout};
use crate::ir::{Builder, Compare, Place, Tile, Value};

impl Group<'_> {
    pub(super) fn consume(&self, b: &mut Builder) {
        let cursor = Cursor::new(b, 0);
        schedule::for_each_job(b, self.gemm, |b, job| {
            let acc = self.multiply(b, cursor, job.depth);
            let place = Place::new(self.gemm.c, [b.mad(self.subgroup, WGMMA_ROWS, job.origin[0]), job.origin[1]]);
            split::gather_groups(b, self.gemm, job.share, self.subgroup, &[acc], |b| self.finish(b, acc, place));
        });
        if self.has_map(2) {
            // Shared memory must outlive the copies that read it.
            b.hopper(WaitStores { pending: 0 });
        }
    }

    /// One wgmma stays in flight, so a stage is freed during the step after its own.
    fn multiply(&self, b: &mut Builder, cursor: Cursor, depth: Depth) -> Tile {
        let ([a_panels, b_panels, _], [_, n, step]) = (self.plan.panels, self.gemm.strategy.tile);
        // In either order of A, a warpgroup's rows are one run of bytes.
        let own_rows = Panels { shape: [WARPGROUP * WGMMA_ROWS, step], ..a_panels };
        let warpgroup = b.div_index(self.subgroup, WARPGROUP);
        let acc = b.tile(self.gemm.problem.accumulator_type(), wgmma_layout(n));
        b.fill(acc, 0);

        let previous = b.variable(self.free);
        let free_previous = |b: &mut Builder, k: Value| {
            let has_previous = b.compare(k, Compare::Gt, depth.start);
            b.when(has_previous, |b| {
                let barrier = b.read(previous);
                b.hopper(Arrive { barrier, bytes: None });
            });
        };
        self.for_each_step(b, cursor, depth, |b, k, stage| {
            let a = own_rows.at(b.mad(warpgroup, own_rows.bytes(), stage.operands[0]));
            b.hopper(Wait { barrier: stage.full, parity: stage.parity });
            b.hopper(Wgmma { acc, a, b: b_panels.at(stage.operands[1]), depth: step, overwrites: false });
            b.hopper(WaitWgmma { pending: 1 });
            free_previous(b, k);
            b.assign(previous, stage.free);
        });
        b.hopper(WaitWgmma { pending: 0 });
        let end = b.add(depth.start, depth.length);
        free_previous(b, end);
        acc
    }

    /// Each subgroup stores its own rows, so none waits for another, and the last copies overlap the next tile.
    fn finish(&self, b: &mut Builder, acc: Tile, place: Place) {
        let (panels, buffers) = (self.plan.panels[2], self.plan.c_buffers);
        let columns = (0..self.gemm.strategy.tile[1]).step_by(panels.shape[1] as usize);
        let parts: Vec<_> = columns.map(|col| (b.part(acc, [0, col], panels.shape), place.moved([0, col]))).collect();
        if !self.has_map(2) {
            return epilogue::finish(b, self.gemm, &parts);
        }
        let first = b.add(self.shared, self.plan.c_offset());
        let own = b.mad(self.subgroup, buffers * panels.bytes(), first);
        epilogue::emit(b, self.gemm, &parts, |b, src, to| {
            let index = to.offset[1] / panels.shape[1];
            if index == 0 || index >= buffers {
                b.hopper(WaitStores { pending: if index == 0 { 0 } else { buffers - 1 } });
            }
            let buffer = panels.at(b.add(own, index % buffers * panels.bytes()));
            b.hopper(StoreShared { src, to: buffer });
            b.hopper(Publish);
            b.hopper(TmaStore { src: buffer, map: Map { address: self.maps[2], shift: None }, to });
        });
    }
}

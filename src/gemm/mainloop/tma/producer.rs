//! Fills the stages. The first producer starts TMA; what TMA cannot read, all four copy through their registers.

use super::{Cursor, Group, Stage, copies};
use crate::gemm::schedule;
use crate::ir::hopper::HopperOp::{Arrive, Publish, StoreShared, TmaLoad, Wait};
use crate::ir::hopper::{Map, Panels, SharedMatrix, WARPGROUP};
use crate::ir::{Builder, Place, Tile};
use crate::layout::Layout;
use crate::ptx::LANES;

impl Group<'_> {
    pub(super) fn produce(&self, b: &mut Builder) {
        if copies(&self.gemm.strategy) { self.fill_stages(b) } else { self.as_producer(b, 0, |b| self.fill_stages(b)) }
    }

    fn fill_stages(&self, b: &mut Builder) {
        let (mapped, copied): (Vec<usize>, Vec<usize>) = (0..2).partition(|&operand| self.has_map(operand));
        let mapped_bytes = mapped.iter().fold(b.s32(0), |sum, &operand| {
            let (panels, lines) = (self.plan.panels[operand], self.moved_lines(b, operand));
            b.mad(lines, panels.bytes() / panels.lines(), sum)
        });
        // Every stage starts free.
        let cursor = Cursor::new(b, 1);
        schedule::for_each_job(b, self.gemm, |b, job| {
            let [row, col] = job.origin;
            self.for_each_step(b, cursor, job.depth, |b, k, stage| {
                let places = [Place::new(self.gemm.a, [row, k]), Place::new(self.gemm.b, [k, col])];
                let start_tma = |b: &mut Builder| {
                    b.hopper(Arrive { barrier: stage.full, bytes: Some(mapped_bytes) });
                    for &operand in &mapped {
                        let dst = self.plan.panels[operand].at(stage.operands[operand]);
                        b.hopper(TmaLoad {
                            dst,
                            map: Map { address: self.maps[operand], shift: None },
                            from: places[operand],
                            barrier: stage.full,
                        });
                    }
                };
                b.hopper(Wait { barrier: stage.free, parity: stage.parity });
                if copied.is_empty() {
                    return start_tma(b);
                }
                if !mapped.is_empty() {
                    self.as_producer(b, 0, start_tma);
                }
                let shares: Vec<_> =
                    copied.iter().flat_map(|&operand| self.load_share(b, operand, places[operand], &stage)).collect();
                shares.into_iter().for_each(|(src, to)| b.hopper(StoreShared { src, to }));
                b.hopper(Publish);
                b.hopper(Arrive { barrier: stage.full, bytes: None });
            });
        });
    }

    /// Loads this producer's quarter of each panel, and says where each belongs.
    fn load_share(&self, b: &mut Builder, operand: usize, place: Place, stage: &Stage) -> Vec<(Tile, SharedMatrix)> {
        let panels = self.plan.panels[operand];
        let (along, length, lines) = (panels.contiguous, panels.line_elements(), panels.lines() / WARPGROUP);
        let share = Panels { shape: along.pair(length, lines), ..panels };
        // Neighbouring lanes take neighbouring words, so that a load touches few cache lines.
        let (word, words) = (4 / panels.dtype.bytes(), panels.line_bytes() / 4);
        let across = [(LANES / words, words), (lines * words / LANES, word * LANES)];
        let [rows, cols] = along.pair([(word, LANES), (words, 1)], across);

        let producer = b.sub(self.subgroup, self.plan.consumers);
        let first_line = b.mad(producer, lines, place.origin[along.other()]);
        let first = b.mad(producer, share.bytes(), stage.operands[operand]);
        let from = Place::new(place.view, along.pair(place.origin[along], first_line));
        let load = |index| {
            let (tile, corner) = (b.tile(panels.dtype, Layout::new(&rows, &cols)), along.pair(index, 0));
            b.load(tile, from.moved(corner));
            (tile, share.at(b.add(first, panels.offset_bytes(corner))))
        };
        (0..panels.shape[along]).step_by(length as usize).map(load).collect()
    }
}

//! Fills the stages. The first producer starts TMA, and all four share what lanes have to move.

use super::copies::Copier;
use super::plan::StagedSide;
use super::registers::Share;
use super::{Cursor, Feed, Group, K_AXES, Step, place};
use crate::gemm::schedule::{self, Job};
use crate::ir::hopper::HopperOp::{Arrive, ArriveAfterCopies, StoreShared, SyncLanes, TmaLoad, Wait};
use crate::ir::hopper::WARPGROUP;
use crate::ir::{Access, Builder, Tile, Value};
use crate::layout::Layout;
use crate::ptx::LANES;

impl Group<'_> {
    pub(super) fn produce(&self, b: &mut Builder) {
        if self.has_lane_writes() { self.fill_stages(b) } else { self.as_producer(b, 0, |b| self.fill_stages(b)) }
    }

    fn fed_by(&self, feed: Feed) -> impl Iterator<Item = usize> {
        (0..2).filter(move |&operand| self.plan.feeds[operand] == feed)
    }

    fn fill_stages(&self, b: &mut Builder) {
        let producer = b.sub(self.subgroup, self.plan.consumers);
        let shares: Vec<_> = self.fed_by(Feed::Registers).map(|operand| Share::new(self, operand, producer)).collect();
        // Elements that come one by one are packed at once, so loading them a step ahead would hide nothing.
        let (ahead, in_step): (Vec<_>, Vec<_>) =
            shares.iter().partition(|share| self.gemm.strategy.access[share.operand] != Access::Element);
        let copiers: Vec<_> = self.fed_by(Feed::Async).map(|operand| Copier::new(b, self, operand, producer)).collect();
        // Every stage starts free.
        let cursor = Cursor::new(b, 1);
        schedule::for_each_job(b, self.gemm, |b, job| {
            let fetch = |b: &mut Builder, k| -> Vec<Vec<Tile>> {
                let mut tiles: Vec<_> = ahead.iter().map(|share| share.fetch(b, &job, k)).collect();
                tiles.extend(self.plan.sides.iter().map(|side| vec![self.fetch_side(b, &job, side, [producer, k])]));
                tiles
            };
            let sources: Vec<_> = copiers.iter().map(|copier| copier.source(b, &job)).collect();
            let held = fetch(b, job.depth.start);
            if self.plan.feeds.contains(&Feed::Tma) {
                self.wait_for_map(b, 0);
            }
            self.for_each_step(b, &job, cursor, |b, step| {
                b.hopper(Wait { barrier: step.free, parity: step.parity });
                self.start_tma(b, &job, step);
                copiers.iter().zip(&sources).for_each(|(copier, source)| copier.copy(b, step, source));
                if !copiers.is_empty() {
                    b.hopper(ArriveAfterCopies { barrier: step.full });
                }
                if !self.has_register_writes() {
                    return;
                }
                let next_k = b.add(step.k, self.gemm.strategy.tile[2]);
                let next = fetch(b, next_k);
                let now: Vec<_> = in_step.iter().map(|share| share.fetch(b, &job, step.k)).collect();
                for (share, tiles) in ahead.iter().zip(&held).chain(in_step.iter().zip(&now)) {
                    share.store(b, &job, step, tiles);
                }
                for (side, tiles) in self.plan.sides.iter().zip(&held[ahead.len()..]) {
                    let first = b.add(step.stage, side.offset);
                    let to = side.panels.at(b.mad(producer, 4 * LANES, first));
                    let (along, src) = (side.panels.contiguous, tiles[0]);
                    for index in 0..b[src].layout.elements() / LANES {
                        let src = b.part(src, along.pair(index * LANES, 0), along.pair(LANES, 1));
                        b.hopper(StoreShared { src, to: to.moved(along.pair(index * WARPGROUP * LANES, 0)) });
                    }
                }
                b.hopper(SyncLanes);
                b.hopper(Arrive { barrier: step.full, bytes: None });
                held.iter().flatten().zip(next.into_iter().flatten()).for_each(|(&held, next)| b.convert(held, next));
            });
        });
    }

    fn start_tma(&self, b: &mut Builder, job: &Job, step: &Step) {
        let start_tma = |b: &mut Builder| {
            let bytes = self.fed_by(Feed::Tma).fold(b.s32(0), |sum, operand| {
                let (panels, lines) = (self.plan.panels[operand], self.moved_lines(b, operand));
                b.mad(lines, panels.bytes() / panels.lines(), sum)
            });
            b.hopper(Arrive { barrier: step.full, bytes: Some(bytes) });
            for operand in self.fed_by(Feed::Tma) {
                let (dst, map, from) = (step.operands[operand], self.map(b, job, operand), place(job, operand, step.k));
                b.hopper(TmaLoad { dst, map, from, barrier: step.full });
            }
        };
        match (self.plan.feeds.contains(&Feed::Tma), self.has_lane_writes()) {
            (false, _) => {}
            (true, false) => start_tma(b),
            (true, true) => self.as_producer(b, 0, start_tma),
        }
    }

    /// This producer's values of a side that consumers apply: 32 of every 128.
    fn fetch_side(&self, b: &mut Builder, job: &Job, staged: &StagedSide, [producer, k]: [Value; 2]) -> Tile {
        let (along, extent) = (staged.panels.contiguous, self.gemm.strategy.group_tile()[staged.operand]);
        let (count, flush) = (staged.panels.shape[along] / WARPGROUP, self.plan.recipe.flush.unwrap_or_default());
        let (tile, lanes) = (b.tile(staged.panels.dtype, Layout::dense(&[(along, count)])), b.iota(LANES));
        let first = b.mad(producer, LANES, lanes);
        for slot in (0..count).step_by(LANES as usize) {
            let index = b.add(first, slot * WARPGROUP);
            let (in_tile, flushes) = (b.rem_index(index, extent), b.div_index(index, extent));
            let depth = if flush == self.gemm.strategy.tile[2] { k } else { b.mad(flushes, flush, k) };
            let at = K_AXES[staged.operand].pair(depth, b.add(in_tile, job.origin[staged.operand]));
            let values = job.gemm.side(staged.side).expect("the recipe found it").gather(b, at);
            let values = if b[values].dtype == b[tile].dtype { values } else { b.cast(b[tile].dtype, values) };
            let values = b.broadcast(values, LANES);
            b.write_tile(tile, slot, values);
        }
        tile
    }
}

//! Fills the stages. The first producer starts TMA, and all four share what lanes have to move.

use super::copies::Copier;
use super::held::{Held, STEPS_AHEAD};
use super::plan::StagedSide;
use super::registers::Share;
use super::{Cursor, Feed, Group, K_AXES, Step, place};
use crate::gemm::schedule::{self, Job};
use crate::ir::hopper::HopperOp::{Arrive, ArriveAfterCopies, StoreShared, SyncLanes, TmaLoad, Wait};
use crate::ir::{Access, Builder, Value};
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
        let (cursor, depth) = (Cursor::new(b, 1), self.gemm.strategy.tile[2]);
        schedule::for_each_job(b, self.gemm, |b, job| {
            let sources: Vec<_> = copiers.iter().map(|copier| copier.source(b, &job)).collect();
            let fetch = |b: &mut Builder, held: &mut [Held], k: Value, steps: u32| {
                let (k, (operands, sides)) = (b.add(k, steps * depth), held.split_at_mut(ahead.len()));
                ahead.iter().zip(operands).for_each(|(share, held)| share.fetch(b, &job, k, held));
                self.plan
                    .sides
                    .iter()
                    .zip(sides)
                    .for_each(|(side, held)| self.fetch_side(b, &job, side, [producer, k], held));
            };
            let count = ahead.len() + self.plan.sides.len();
            let turns = if count > 0 { STEPS_AHEAD } else { 1 };
            let mut held: Vec<Vec<Held>> = (0..turns).map(|_| (0..count).map(|_| Held::default()).collect()).collect();
            (0..).zip(&mut held).for_each(|(turn, held)| fetch(b, held, job.depth.start, turn));
            if self.plan.feeds.contains(&Feed::Tma) {
                self.wait_for_map(b, 0);
            }
            self.for_each_step(b, &job, cursor, turns, |b, step| {
                b.hopper(Wait { barrier: step.free, parity: step.parity });
                self.start_tma(b, &job, step);
                copiers.iter().zip(&sources).for_each(|(copier, source)| copier.copy(b, step, source));
                if !copiers.is_empty() {
                    b.hopper(ArriveAfterCopies { barrier: step.full });
                }
                if !self.has_register_writes() {
                    return;
                }
                let (mut now, held): (Vec<_>, _) =
                    (in_step.iter().map(|_| Held::default()).collect(), &mut held[step.turn]);
                in_step.iter().zip(&mut now).for_each(|(share, held)| share.fetch(b, &job, step.k, held));
                for (share, held) in ahead.iter().zip(&*held).chain(in_step.iter().zip(&now)) {
                    share.store(b, &job, step, held);
                }
                for (side, held) in self.plan.sides.iter().zip(&held[ahead.len()..]) {
                    store_side(b, &job, side, [producer, step.stage], held);
                }
                b.hopper(SyncLanes);
                b.hopper(Arrive { barrier: step.full, bytes: None });
                fetch(b, held, step.k, turns);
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
    fn fetch_side(&self, b: &mut Builder, job: &Job, staged: &StagedSide, [producer, k]: [Value; 2], held: &mut Held) {
        let (strategy, flush) = (&self.gemm.strategy, self.plan.recipe.flush.unwrap_or_default());
        let (extent, lanes) = (strategy.group_tile()[staged.operand], b.iota(LANES));
        let first = b.mad(producer, LANES, lanes);
        for (index, start) in staged.sweeps().enumerate() {
            let number = b.add(first, start);
            let (in_tile, flushes) = (b.rem_index(number, extent), b.div_index(number, extent));
            let depth = if flush == strategy.tile[2] { k } else { b.mad(flushes, flush, k) };
            let at = K_AXES[staged.operand].pair(depth, b.add(in_tile, job.origin[staged.operand]));
            let fetched = job.gemm.side(staged.side).expect("the recipe found it").fetch(b, at);
            held.keep(b, index, fetched);
        }
    }
}

fn store_side(b: &mut Builder, job: &Job, staged: &StagedSide, [producer, stage]: [Value; 2], held: &Held) {
    let (panels, first) = (staged.panels, b.add(stage, staged.offset));
    let to = panels.at(b.mad(producer, LANES * panels.dtype.bytes(), first));
    for (index, start) in staged.sweeps().enumerate() {
        let fetched = held.fetched(b, index);
        let values = job.gemm.side(staged.side).expect("the recipe found it").decode(b, fetched);
        let values = b.cast(panels.dtype, values);
        let (values, src) =
            (b.broadcast(values, LANES), b.tile(panels.dtype, Layout::dense(&[(panels.contiguous, LANES)])));
        b.write_tile(src, 0, values);
        b.hopper(StoreShared { src, to: to.moved(panels.contiguous.pair(start, 0)) });
    }
}

//! The direct main loop: each subgroup loads its own A and B into registers, and the work-group shares only prefetches.
//!
//! Loads past an edge give zeros, so there is no remainder code. B is held in strips, and with `stages` each strip is
//! loaded again as soon as it has been used, while the next is multiplied.

use super::dequantize::Dequantizer;
use super::feed::{Feed, Loaded};
use super::fold::Folder;
use super::prefetch::Prefetcher;
use super::work::Work;
use crate::error::Result;
use crate::gemm::arithmetic::FACTORS;
use crate::gemm::epilogue::Lookahead;
use crate::gemm::interface::Gemm;
use crate::ir::{Builder, Place, Tile, Value};
use crate::layout::Layout;

pub(super) fn emit(b: &mut Builder, gemm: &Gemm) -> Result<()> {
    Work::for_each(b, gemm, k_loop)
}

/// The registers for one k step, in the layouts that they are loaded in.
struct Stage {
    a: Loaded,
    b_strips: Vec<Loaded>,
}

struct Loop<'a> {
    work: &'a Work<'a>,
    /// Of A and B.
    operands: [Dequantizer<'a>; 2],
    folder: Folder<'a>,
}

fn k_loop(b: &mut Builder, work: &Work, accumulators: &[Tile]) {
    let (strategy, start) = (&work.gemm.strategy, work.depth.start);
    let step = strategy.tile[2];
    let stages: Vec<Stage> = (0..strategy.stages.max(1)).map(|_| work.new_stage(b)).collect();
    let depths = |count: u32| (0..count * step).step_by(step as usize);
    let loaded_ahead = strategy.stages * step;

    if strategy.stages > 0 {
        let places = work.places(b, start);
        stages.iter().zip(depths(strategy.stages)).for_each(|(stage, depth)| work.load(b, stage, places, depth));
    }
    let prefetcher = Prefetcher::new(b, work, strategy.stages);

    let operands = FACTORS.map(|role| {
        let layout = [work.layouts.a, work.layouts.b][role as usize];
        Dequantizer::new(b, work, role, work.lines(role), layout, work.schedule(work.pace.elements[role as usize]))
    });
    let mut this = Loop { work, operands, folder: Folder::new(b, work, accumulators) };
    let lookahead = Lookahead::begin(b, work.gemm, work.origin);
    work.depth.repeat(b, work.pace.iteration, |b, k| {
        let (places, prefetched) = (work.places(b, k), prefetcher.origins(b, k));
        for (stage, depth) in stages.iter().zip(depths(stages.len() as u32)) {
            if strategy.stages == 0 {
                work.load(b, stage, places, depth);
            }
            prefetcher.advance(b, &prefetched, depth);
            for skipped in (0..step).step_by(work.pace.span as usize) {
                let refills = strategy.stages > 0 && skipped + work.pace.span == step;
                this.multiply(b, stage, k, [depth, skipped], refills.then_some((places, depth + loaded_ahead)));
            }
        }
        lookahead.step(b, work.depth, k, work.pace.iteration);
        this.folder.end_iteration(b, k);
        this.operands.iter_mut().for_each(|operand| operand.end_iteration(b, k));
    });
    this.folder.end_loop(b);
}

impl Loop<'_> {
    /// Multiplies the span that lies `skipped` into a stage, which lies `depth` into the iteration at `k`. With
    /// `refill`, it loads each of the stage's tiles again as soon as it is free.
    fn multiply(
        &mut self,
        b: &mut Builder,
        stage: &Stage,
        k: Value,
        [depth, skipped]: [u32; 2],
        refill: Option<([Place; 2], u32)>,
    ) {
        let (work, pace) = (self.work, self.work.pace);
        self.operands.iter_mut().for_each(|operand| operand.begin_span(b, k, depth + skipped));
        let period = self.folder.period_ending(b, k, depth + skipped + pace.span);
        let products = || (skipped..skipped + pace.span).step_by(pace.depth as usize);
        let factor = |b: &mut Builder, index: usize, loaded: Loaded, within: u32, col| {
            let (operand, layout) = (&self.operands[index], [work.layouts.a, work.layouts.b][index]);
            let part = operand.feed.part(b, loaded.elements, within, pace.depth);
            operand.factor(b, part, layout, (k, depth + within), col)
        };
        let reload = |b: &mut Builder, index: usize, loaded, col| {
            if let Some((places, depth)) = refill {
                self.operands[index].feed.load(b, loaded, places[index], depth, col);
            }
        };

        let a: Vec<Tile> = products().map(|within| factor(b, 0, stage.a, within, 0)).collect();
        let is_a_copied = a.iter().all(|&a| b[a].storage != b[stage.a.elements].storage);
        if pace.reduces_rows && !is_a_copied {
            let whole = work.feeds[0].part(b, stage.a.elements, skipped, pace.span);
            self.folder.sum_rows(b, whole, depth + skipped);
        } else {
            products().zip(&a).for_each(|(within, &a)| self.folder.sum_rows(b, a, depth + within));
        }
        let strips_until_a_is_free = if is_a_copied { 1 } else { stage.b_strips.len() };
        for (index, (col, &loaded)) in work.strips().zip(&stage.b_strips).enumerate() {
            for (within, &a) in products().zip(&a) {
                let strip = factor(b, 1, loaded, within, col);
                let rows = work.gemm.strategy.tile[0];
                let scales =
                    [self.operands[0].block_scales(b, 0, rows), self.operands[1].block_scales(b, col, pace.strip)];
                self.folder.multiply(b, index, [a, strip], scales, depth + within);
            }
            if index + 1 == strips_until_a_is_free {
                reload(b, 0, stage.a, 0);
            }
            reload(b, 1, loaded, col);
            period.iter().for_each(|period| self.folder.fold(b, period, index));
        }
    }
}

impl Work<'_> {
    fn new_stage(&self, b: &mut Builder) -> Stage {
        let mut registers = |feed: Feed, factor: Layout| {
            feed.registers(b, factor.repeated(feed.k_axis, self.gemm.strategy.tile[2] / self.pace.depth))
        };
        let a = registers(self.feeds[0], self.layouts.a);
        Stage { a, b_strips: self.strips().map(|_| registers(self.feeds[1], self.layouts.b)).collect() }
    }

    /// Of the subgroup's A and B.
    fn places(&self, b: &mut Builder, k: Value) -> [Place; 2] {
        [0, 1].map(|index| self.feeds[index].place(b, k, self.origin[index]))
    }

    fn load(&self, b: &mut Builder, stage: &Stage, places: [Place; 2], depth: u32) {
        self.feeds[0].load(b, stage.a, places[0], depth, 0);
        self.strips()
            .zip(&stage.b_strips)
            .for_each(|(col, &strip)| self.feeds[1].load(b, strip, places[1], depth, col));
    }
}

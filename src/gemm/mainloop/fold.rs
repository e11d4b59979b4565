//! Sums products into the accumulators, and applies the scales and zero points that go to sums.
//!
//! Over a period of `d` elements of k, in which neither changes,
//!
//! `Σ (a - za) sa (b - zb) sb = (Σ a b - zb Σ a - za (Σ b - zb d)) sa sb`
//!
//! `Σ a` and `Σ b` are kept negated. Unless the caller gives them, they are products with a tile of minus ones, or
//! reductions. All sums are zero past k, and `d` stops there.
//!
//! If an operand's zero points and scales stay the same over all of k, its term is a product of two vectors. Then only
//! the other's scaled sums are added up, and the term is *deferred* to the end of the loop.

use super::lines::Lines;
use super::lookup::Lookup;
use super::pace::Cadence;
use super::work::Work;
use crate::backend;
use crate::gemm::arithmetic::{Applied, FACTORS, Treatment};
use crate::gemm::{Role, Side};
use crate::ir::{BinaryOp, Builder, Compare, MmaLayouts, Source, Tile, Value};
use crate::layout::{Axis, Layout};
use crate::types::DataType::*;
use std::cell::Cell;

pub(super) struct Folder<'a> {
    work: &'a Work<'a>,
    accumulators: &'a [Tile],
    /// For each strip. They are the accumulators, unless the arithmetic has partial sums.
    products: Vec<Cell<Tile>>,
    lines: [Lines; 2],
    /// A factor of minus ones, and the sums that it gives: one of A, and one of B for each strip.
    row_sums: Option<(Option<Tile>, Tile)>,
    column_sums: Option<(Tile, Vec<Tile>)>,
    /// These and the next two are of A and B.
    scales: [Option<Lookup<'a>>; 2],
    zero_points: [Option<Lookup<'a>>; 2],
    /// Those that do not vary along k.
    fixed_offsets: [Option<Tile>; 2],
    /// What a deferred term's zero points will multiply: for A's, one for each strip.
    deferred: [Vec<Tile>; 2],
}

/// What goes with one period. Arrays run over A and B.
pub(super) struct Period {
    scales: [Option<Tile>; 2],
    /// The zero points, and the bias.
    offsets: [Option<Tile>; 2],
    given_sums: [Option<Tile>; 2],
    depth: Option<Value>,
}

impl<'a> Folder<'a> {
    pub fn new(b: &mut Builder, work: &'a Work, accumulators: &'a [Tile]) -> Self {
        let (arithmetic, pace, m) = (&work.arithmetic, &work.pace, work.gemm.strategy.tile[0]);
        let lines = FACTORS.map(|role| work.lines(role));
        let partial =
            |&acc| if arithmetic.has_partial_sums { b.tile(arithmetic.product, work.layouts.acc) } else { acc };
        let products = accumulators.iter().map(partial).map(Cell::new).collect();

        let (target, input) = (&work.gemm.target, arithmetic.input());
        let least = |shape: &dyn Fn(u32) -> [u32; 3]| -> MmaLayouts {
            let layouts = |extent| (backend::of(target).mma_layouts)(target, input, shape(extent)).ok();
            [1, 4, 8, 16].into_iter().find_map(layouts).expect("the tile's own product is no smaller")
        };
        let ones = |b: &mut Builder, layout| {
            let tile = b.tile(if input == U8 { S8 } else { input }, layout);
            b.fill(tile, -1);
            tile
        };
        let row_sums = arithmetic.sums(Role::A).then(|| {
            if pace.reduces_rows {
                return (None, b.tile(S32, Layout::dense(&[(Axis::Row, m)])));
            }
            // Where a part of A along k is a factor too, a small tile of ones serves for each.
            let is_cut = target.xe().is_some() && input.bytes() * arithmetic.depth == 32 && m <= 32;
            let layouts = least(&|columns| [m, columns.max(8), if is_cut { arithmetic.depth } else { pace.depth }]);
            (Some(ones(b, layouts.b)), b.tile(arithmetic.product, layouts.acc))
        });
        let column_sums = arithmetic.sums(Role::B).then(|| {
            let layouts = least(&|rows| [rows, pace.strip, pace.depth]);
            (ones(b, layouts.a), accumulators.iter().map(|_| b.tile(arithmetic.product, layouts.acc)).collect())
        });
        let mut lookups = |side: fn(Role) -> Side, applied: fn(&Treatment) -> Applied| {
            FACTORS.map(|role| {
                let side = work
                    .gemm
                    .side(side(role))
                    .filter(|_| applied(&arithmetic.operands[role as usize]) == Applied::ToSums);
                Some(Lookup::new(b, side?, lines[role as usize], work.schedule(pace.folds)))
            })
        };
        let [scales, zero_points] =
            [lookups(Side::Scales, |it| it.scales), lookups(Side::ZeroPoints, |it| it.zero_points)];
        let fixed_offsets = [None; 2];
        let mut zeros = |layout| {
            let tile = b.tile(F32, layout);
            b.fill(tile, 0);
            tile
        };
        let deferred = FACTORS.map(|role| {
            let (count, along, extent) =
                [(accumulators.len(), Axis::Col, pace.strip), (1, Axis::Row, m)][role as usize];
            let count = if pace.defers[role as usize] { count } else { 0 };
            (0..count).map(|_| zeros(Layout::dense(&[(along, extent)]))).collect()
        });
        let mut this = Self {
            work,
            accumulators,
            products,
            lines,
            row_sums,
            column_sums,
            scales,
            zero_points,
            fixed_offsets,
            deferred,
        };
        if pace.folds != Cadence::Never {
            // A deferred term needs them in the loop only for its product with the other's.
            let is_needed = |role| !pace.defers[role as usize] || role == Role::B && this.zero_points[0].is_some();
            let is_fixed =
                |role| is_needed(role) && !this.zero_points[role as usize].as_ref().is_some_and(Lookup::varies);
            this.fixed_offsets =
                FACTORS.map(|role| is_fixed(role).then(|| this.offsets(b, role, work.depth.start, 0))?);
        }
        if !pace.folds.falls_on(0) {
            this.clear(b);
        }
        this
    }

    fn clear(&self, b: &mut Builder) {
        let partial_sums = self.products.iter().map(Cell::get).filter(|_| self.work.arithmetic.has_partial_sums);
        let of_operands = self.row_sums.iter().map(|it| &it.1).chain(self.column_sums.iter().flat_map(|it| &it.1));
        partial_sums.chain(of_operands.copied()).for_each(|sums| b.fill(sums, 0));
    }

    /// Adds a product that lies `offset` into the iteration to sums that start again with each period.
    fn add_to_period(&self, b: &mut Builder, sums: Tile, [left, right]: [Tile; 2], offset: u32) {
        if self.work.pace.folds.falls_on(offset) {
            b.fill(sums, 0);
        }
        b.mma(sums, left, right);
    }

    /// Call it once for each factor of A.
    pub fn sum_rows(&self, b: &mut Builder, a: Tile, offset: u32) {
        let Some((ones, sums)) = self.row_sums else { return };
        let Some(ones) = ones else {
            let part = b.tile(S32, b[sums].layout);
            b.reduce_tile(part, BinaryOp::Add, a);
            let so_far =
                if self.work.pace.folds.falls_on(offset) { Source::Scalar(b.s32(0)) } else { Source::Tile(sums) };
            return b.map(sums, BinaryOp::Sub, so_far, Source::Tile(part));
        };
        let ([rows, whole], depth) = (b[a].layout.shape(), b[ones].layout.shape()[Axis::Row]);
        for skipped in (0..whole).step_by(depth as usize) {
            let part = if depth < whole { b.part(a, [0, skipped], [rows, depth]) } else { a };
            self.add_to_period(b, sums, [part, ones], offset + skipped);
        }
    }

    pub fn multiply(&self, b: &mut Builder, strip: usize, factors: [Tile; 2], scales: [Option<Tile>; 2], offset: u32) {
        if self.work.arithmetic.has_partial_sums && self.work.pace.folds.falls_on(offset) {
            // A new tile holds registers for only this period.
            self.products[strip].set(b.tile(self.work.arithmetic.product, self.work.layouts.acc));
            b.fill(self.products[strip].get(), 0);
        }
        b.scaled_mma(self.products[strip].get(), factors[0], factors[1], scales);
        if let Some((ones, sums)) = &self.column_sums {
            self.add_to_period(b, sums[strip], [*ones, factors[1]], offset);
        }
    }

    /// The period that ends `offset` into the iteration at `k`, if the loop's code has a place for it there.
    /// Each strip is then to be folded, after its last product.
    pub fn period_ending(&self, b: &mut Builder, k: Value, offset: u32) -> Option<Period> {
        let Cadence::Every(period) = self.work.pace.folds else { return None };
        offset.is_multiple_of(period).then(|| {
            let end = b.add(k, offset);
            self.period(b, (k, offset - period), end)
        })
    }

    pub fn end_iteration(&self, b: &mut Builder, k: Value) {
        let (pace, depth) = (&self.work.pace, self.work.depth);
        let Cadence::Seldom(period) = pace.folds else { return };
        let (next, end) = (b.add(k, pace.iteration), b.add(depth.start, depth.length));
        let left = [pace.left_of_period(b, k, period), b.sub(end, next)];
        let least = b.min(left[0], left[1]);
        let is_due = b.compare(least, Compare::Le, 0);
        b.when(is_due, |b| {
            let whole_periods = b.div_index(k, period);
            let first = b.mul(whole_periods, period);
            let first = b.max(first, depth.start);
            self.fold_all(b, [first, next]);
            self.clear(b);
        });
    }

    pub fn end_loop(&self, b: &mut Builder) {
        let depth = self.work.depth;
        if self.work.pace.folds == Cadence::Never && self.work.arithmetic.folds() {
            let end = b.add(depth.start, depth.length);
            self.fold_all(b, [depth.start, end]);
        }
        for (index, sums) in self.deferred.iter().enumerate() {
            let Some(lookup) = self.zero_points[index].as_ref().filter(|_| !sums.is_empty()) else { continue };
            let (zero_points, width) = (lookup.line(b, F32, depth.start, 0), self.work.pace.strip);
            for (strip, &acc) in self.accumulators.iter().enumerate() {
                let zero_points = if index == 1 {
                    self.lines[1].part(b, zero_points, strip as u32 * width, width)
                } else {
                    zero_points
                };
                b.affine(
                    acc,
                    Source::Tile(sums[strip % sums.len()]),
                    Some(Source::Tile(zero_points)),
                    Some(Source::Tile(acc)),
                );
            }
        }
    }

    fn fold_all(&self, b: &mut Builder, [first, end]: [Value; 2]) {
        let period = self.period(b, (first, 0), end);
        (0..self.products.len()).for_each(|strip| self.fold(b, &period, strip));
    }

    fn offsets(&self, b: &mut Builder, role: Role, k: Value, offset: u32) -> Option<Tile> {
        let (product, bias) = (self.work.arithmetic.product, self.work.arithmetic.operands[role as usize].bias);
        let Some(lookup) = &self.zero_points[role as usize] else {
            return (bias > 0).then(|| {
                let line = b.tile(product, Layout::SINGLE);
                b.fill(line, bias);
                line
            });
        };
        // Xe multiplies a dword by a word in one instruction, if the word lies in the dword's lane.
        if product == S32 && self.work.gemm.target.xe().is_some() && lookup.side.values.dtype != S32 {
            let modes: &[_] = &[(lookup.count(), 2)];
            let [rows, cols] = self.lines[role as usize].k_axis.pair(&[][..], modes);
            let line = b.tile(S16, Layout::new(rows, cols));
            lookup.read(b, line, k, offset);
            return Some(line);
        }
        let line = lookup.line(b, product, k, offset);
        if bias > 0 {
            let bias = b.f32(bias as f32);
            b.map(line, BinaryOp::Add, Source::Tile(line), Source::Scalar(bias));
        }
        Some(line)
    }

    /// From `offset` after `k`, to `end`.
    fn period(&self, b: &mut Builder, (k, offset): (Value, u32), end: Value) -> Period {
        let (gemm, arithmetic, first) = (self.work.gemm, &self.work.arithmetic, b.add(k, offset));
        let scales =
            self.scales.each_ref().map(|it| Some(it.as_ref()?.line(b, gemm.problem.accumulator_type(), k, offset)));
        let offsets = FACTORS.map(|role| match self.work.pace.defers[role as usize] {
            true => self.fixed_offsets[role as usize],
            false => self.fixed_offsets[role as usize].or_else(|| self.offsets(b, role, k, offset)),
        });
        let given_sums = FACTORS.map(|role| {
            let (lines, is_given) = (&self.lines[role as usize], arithmetic.operands[role as usize].has_given_sums);
            let side = gemm.side(Side::GroupSums(role)).filter(|_| is_given)?;
            // A group may be cut into several periods, even in several work-groups. The first one counts its sum.
            let group = side.values.group[lines.k_axis];
            let within = if group == 0 { first } else { b.rem_index(first, group) };
            let checks = [b.eq(within, 0), b.lt(first, gemm.k)];
            let counts = b.and(checks[0], checks[1]);
            let minus = b.constant(S32, u64::MAX);
            let sign = b.select(counts, minus, 0);
            let values = lines.read(b, side, first).map(|run| b.mul(run, sign));
            Some(lines.tile(b, &values))
        });
        let depth = (self.zero_points[0].is_some() && offsets[1].is_some()).then(|| {
            let [first, end] = [first, end].map(|k| b.min(k, gemm.k));
            let depth = b.sub(end, first);
            b.cast(arithmetic.product, depth)
        });
        Period { scales, offsets, given_sums, depth }
    }

    pub fn fold(&self, b: &mut Builder, period: &Period, strip: usize) {
        let (product, acc, width) = (self.products[strip].get(), self.accumulators[strip], self.work.pace.strip);
        let mut of_strip = |[of_a, of_b]: [Option<Tile>; 2]| {
            [of_a, of_b.map(|tile| self.lines[1].part(b, tile, strip as u32 * width, width))]
        };
        let [scales, offsets, given] = [period.scales, period.offsets, period.given_sums].map(&mut of_strip);
        let [scales, offsets] = [scales, offsets].map(|tiles| tiles.map(|tile| tile.map(Source::Tile)));
        let add =
            |b: &mut Builder, sums, tile, factor| b.affine(sums, Source::Tile(tile), factor, Some(Source::Tile(sums)));

        if let Some(sums) = given[0].or(self.row_sums.map(|it| it.1)) {
            match self.deferred[1].first() {
                Some(&deferred) if strip == 0 => add(b, deferred, sums, scales[0]),
                Some(_) => {}
                None => add(b, product, sums, offsets[1]),
            }
        }
        if let Some(mut sums) = given[1].or(self.column_sums.as_ref().map(|it| it.1[strip])) {
            if let Some(depth) = period.depth {
                let (stored, layout) = (Source::Tile(sums), b[sums].layout);
                sums = b.tile(b[sums].dtype, layout);
                b.affine(sums, Source::Scalar(depth), offsets[1], Some(stored));
            }
            match self.deferred[0].get(strip) {
                Some(&deferred) => add(b, deferred, sums, scales[1]),
                None => add(b, product, sums, offsets[0]),
            }
        }
        if product == acc {
            return;
        }
        let partial = b.alias(product, b[acc].dtype);
        if b[product].dtype != b[acc].dtype {
            b.convert(partial, product);
        }
        if scales.iter().all(Option::is_some) {
            b.affine(partial, Source::Tile(partial), scales[1], None);
        }
        add(b, acc, partial, scales[0].or(scales[1]));
    }
}

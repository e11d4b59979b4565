//! Makes a product's factor of what has been loaded: converts it, and applies the scales and zero points that go to
//! elements.

use super::feed::Feed;
use super::lines::{Lines, RUN};
use super::lookup::{Lookup, Schedule};
use super::pace::Cadence;
use super::work::Work;
use crate::backend;
use crate::gemm::arithmetic::{Applied, Treatment};
use crate::gemm::{Role, Side};
use crate::ir::{Builder, Compare, SCALED_DEPTH, Source, Tile, Value, scale_layout};
use crate::layout::{Axis, Layout};
use crate::types::DataType::{self, *};

pub(super) struct Dequantizer<'a> {
    work: &'a Work<'a>,
    pub feed: Feed,
    role: Role,
    treatment: Treatment,
    lines: Lines,
    cadence: Cadence,
    scales: Option<Lookup<'a>>,
    zero_points: Option<Lookup<'a>>,
    /// Scales that the multiplier applies, for each block of a product's depth.
    blocks: Vec<Lookup<'a>>,
    /// The zero points and the bias, negated, if they do not vary along k.
    fixed_offsets: Option<Tile>,
    /// The type of the terms.
    math: DataType,
    /// What the conversion leaves in each element, for the terms to take off.
    bias: u32,
    /// The neighbours along k that share a lane. The terms have each value as many times.
    packed: u32,
    terms: Terms,
}

/// An element becomes `(element + offset) * scale`, or if [`Dequantizer::is_fused`], `element * scale + offset`.
#[derive(Clone, Copy, Default)]
struct Terms {
    scale: Option<Tile>,
    offset: Option<Tile>,
}

impl<'a> Dequantizer<'a> {
    /// For factors that are laid out like `layout` and lie in `lines`.
    pub fn new(b: &mut Builder, work: &'a Work, role: Role, lines: Lines, layout: Layout, schedule: Schedule) -> Self {
        let (gemm, treatment) = (work.gemm, work.arithmetic.operands[role as usize]);
        let feed = work.feeds[role as usize];
        let side = |side, applied| gemm.side(side).filter(|_| applied == Applied::ToElements);
        let scales = side(Side::Scales(role), treatment.scales);
        let zero_points = side(Side::ZeroPoints(role), treatment.zero_points);
        let fits_f16 = scales.is_none_or(|scales| scales.values.dtype == F16 || scales.values.dtype.is_f8());
        let math = match treatment.input {
            F16 if fits_f16 && feed.dtype != F32 && gemm.target.xe().is_some() => F16,
            F64 => F64,
            _ => F32,
        };
        // Alone, a bias is taken off most cheaply by the conversion.
        let has_offset = zero_points.is_some() || scales.is_some() && math != F16;
        let bias = if has_offset { (backend::of(&gemm.target).free_bias)(feed.dtype, treatment.input) } else { 0 };
        let run = layout.run(feed.k_axis);
        let packed = if gemm.target.xe().is_some() && role == Role::B && run.stride == 1 { run.size } else { 1 };
        let [scales, zero_points] = [scales, zero_points].map(|side| Some(Lookup::new(b, side?, lines, schedule)));
        let blocks = gemm.side(Side::Scales(role)).filter(|_| treatment.scales == Applied::InProducts).map(|side| {
            let block = |depth| {
                let first = b.add(schedule.first, depth);
                Lookup::new(b, side, lines, Schedule { first, ..schedule })
            };
            (0..work.arithmetic.depth).step_by(SCALED_DEPTH as usize).map(block).collect()
        });
        let (cadence, fixed_offsets, terms) = (schedule.cadence, None, Terms::default());
        let mut this = Self {
            work,
            feed,
            role,
            treatment,
            lines,
            cadence,
            scales,
            zero_points,
            blocks: blocks.unwrap_or_default(),
            fixed_offsets,
            math,
            bias,
            packed,
            terms,
        };
        if work.arithmetic.is_irregular(role) {
            return this;
        }
        if !this.zero_points.as_ref().is_some_and(Lookup::varies) {
            let offsets = this.offsets(b, schedule.first, 0);
            match this.is_fused() && this.scales.is_some() {
                true => this.fixed_offsets = offsets,
                false => this.terms.offset = offsets.map(|line| this.term(b, None, line)),
            }
        }
        if !matches!(cadence, Cadence::Every(_)) {
            this.read_terms(b, schedule.first, 0);
        }
        this
    }

    /// Call it before the factors that start `offset` after `k`, which is where the iteration's first one starts.
    pub fn begin_span(&mut self, b: &mut Builder, k: Value, offset: u32) {
        if self.cadence.falls_on(offset) {
            self.terms = Terms { scale: None, offset: self.terms.offset.filter(|_| !self.has_varying_offset()) };
            self.read_terms(b, k, offset);
        }
    }

    pub fn end_iteration(&mut self, b: &mut Builder, k: Value) {
        if let Cadence::Seldom(period) = self.cadence {
            let left = self.work.pace.left_of_period(b, k, period);
            let is_due = b.compare(left, Compare::Le, 0);
            b.when(is_due, |b| {
                let next = b.add(k, self.work.pace.iteration);
                self.read_terms(b, next, 0);
            });
        }
    }

    /// One rounding does for both terms if the offset times the scale is exact, or far finer than the result.
    fn is_fused(&self) -> bool {
        let bits = |values: &Option<Lookup>| values.as_ref().map_or(0, |it| it.side.values.dtype.bits());
        self.math != F16 && (self.treatment.input.bits() == 16 || bits(&self.scales) + bits(&self.zero_points) <= 24)
    }

    fn has_varying_offset(&self) -> bool {
        self.fixed_offsets.is_some() || self.zero_points.as_ref().is_some_and(Lookup::varies)
    }

    fn wide(&self) -> DataType {
        if self.math == F64 { F64 } else { F32 }
    }

    /// The zero points and the bias, negated.
    fn offsets(&self, b: &mut Builder, k: Value, offset: u32) -> Option<Tile> {
        let bias = b.f32(-(self.bias as f32));
        let Some(zero_points) = &self.zero_points else {
            return (self.bias > 0).then(|| {
                let line = b.tile(F32, Layout::SINGLE);
                b.fill(line, bias);
                line
            });
        };
        let (line, minus) = (zero_points.line(b, self.wide(), k, offset), b.f32(-1.0));
        b.affine(
            line,
            Source::Tile(line),
            Some(Source::Scalar(minus)),
            (self.bias > 0).then_some(Source::Scalar(bias)),
        );
        Some(line)
    }

    fn new_term(&self, b: &mut Builder, count: u32) -> Tile {
        let k_axis = self.feed.k_axis;
        b.tile(self.math, Layout::dense(&[(k_axis, if count > 1 { self.packed } else { 1 }), (k_axis.other(), count)]))
    }

    /// A line of values as a term: in `old`, or in a new tile.
    fn term(&self, b: &mut Builder, old: Option<Tile>, line: Tile) -> Tile {
        let term = old.unwrap_or_else(|| self.new_term(b, b[line].layout.elements()));
        b.convert(term, line);
        term
    }

    /// Overwrites the terms that vary, or makes them if there are none.
    fn read_terms(&mut self, b: &mut Builder, k: Value, offset: u32) {
        if !self.blocks.is_empty() {
            return self.read_block_scales(b, k, offset);
        }
        let scale = self.scales.as_ref().map(|scales| {
            let term = self.terms.scale.unwrap_or_else(|| self.new_term(b, scales.count()));
            scales.read(b, term, k, offset);
            term
        });
        self.terms.scale = scale;
        let Some(line) =
            self.fixed_offsets.or_else(|| self.has_varying_offset().then(|| self.offsets(b, k, offset))?)
        else {
            return;
        };
        let Some(scale) = scale.filter(|_| self.is_fused()) else {
            return self.terms.offset = Some(self.term(b, self.terms.offset, line));
        };
        let count = [line, scale].map(|tile| b[tile].layout.shape()[self.feed.k_axis.other()]);
        let term = self.terms.offset.unwrap_or_else(|| self.new_term(b, count[0].max(count[1])));
        b.convert(term, line);
        b.affine(term, Source::Tile(term), Some(Source::Tile(scale)), None);
        self.terms.offset = Some(term);
    }

    fn read_block_scales(&mut self, b: &mut Builder, k: Value, offset: u32) {
        let layout = scale_layout(self.feed.k_axis, self.lines.count, self.blocks.len() as u32);
        let scales = *self.terms.scale.get_or_insert_with(|| b.tile(E8M0, layout));
        for (block, lookup) in (0..).zip(&self.blocks) {
            let (k, part) = (b.add(k, block * SCALED_DEPTH), self.feed.part(b, scales, block, 1));
            lookup.read(b, part, k, offset);
        }
    }

    /// What the multiplier is to scale `count` lines by, after `skipped`.
    pub fn block_scales(&self, b: &mut Builder, skipped: u32, count: u32) -> Option<Tile> {
        let scales = self.terms.scale.filter(|_| !self.blocks.is_empty())?;
        Some(self.lines.part(b, scales, skipped, count))
    }

    /// `loaded` starts `depth` after `k`, and `skipped` lines in. It may be overwritten.
    pub fn factor(
        &self,
        b: &mut Builder,
        loaded: Tile,
        layout: Layout,
        (k, depth): (Value, u32),
        skipped: u32,
    ) -> Tile {
        let (arithmetic, Treatment { input, bias, .. }) = (&self.work.arithmetic, self.treatment);
        let factor = match () {
            () if !self.treatment.changes_elements() => self.feed.convert(b, loaded, input, layout, bias),
            () if arithmetic.is_irregular(self.role) => {
                let k = b.add(k, depth);
                self.one_by_one(b, loaded, layout, k, skipped)
            }
            () => self.by_terms(b, loaded, layout, skipped),
        };
        if arithmetic.clears_padding(&self.work.gemm.problem, self.role) {
            let k = b.add(k, depth);
            self.feed.clear_padding(b, factor, k);
        }
        factor
    }

    fn by_terms(&self, b: &mut Builder, loaded: Tile, layout: Layout, skipped: u32) -> Tile {
        let (input, from, count) = (self.treatment.input, self.feed.dtype, layout.shape()[self.feed.k_axis.other()]);
        let [scale, offset] = [self.terms.scale, self.terms.offset]
            .map(|term| Some(Source::Tile(self.lines.part(b, term?, skipped, count))));
        let staged = if input == Tf32 || from.bits() > input.bits() { F32 } else { input };
        let (tile, src) = if staged == Bf16 && matches!(from, S8 | U8) {
            // Bytes reach bf16 by way of f32 in any case, so the terms are applied there.
            let is_arranged = self.feed.contiguous == self.feed.k_axis;
            (b.tile(staged, layout), if is_arranged { loaded } else { b.converted(loaded, from, layout) })
        } else {
            let tile = self.feed.convert(b, loaded, staged, layout, self.bias);
            (tile, tile)
        };
        if self.is_fused() || scale.is_none() || offset.is_none() {
            b.affine(tile, Source::Tile(src), scale, offset);
        } else {
            b.affine(tile, Source::Tile(src), None, offset);
            b.affine(tile, Source::Tile(tile), scale, None);
        }
        b.converted(tile, input, layout)
    }

    /// For groups that end anywhere: each element looks up its own values.
    fn one_by_one(&self, b: &mut Builder, loaded: Tile, layout: Layout, k: Value, skipped: u32) -> Tile {
        let (k_axis, shape, wide) = (self.feed.k_axis, layout.shape(), self.wide());
        // A vector that has one k needs its group found only once.
        let along = if shape[k_axis.other()] >= 8 { k_axis.other() } else { k_axis };
        let (in_lines, longest) = match self.work.gemm.target.xe() {
            Some(_) => (Layout::dense(&[(along, shape[along]), (along.other(), shape[along.other()])]), shape[along]),
            None => (layout, RUN),
        };
        let tile = self.feed.convert(b, loaded, wide, in_lines, 0);
        let origin = k_axis.pair(k, b.add(self.lines.first, skipped));
        b.update_tile(tile, longest.min(RUN), |b, mut run, slot| {
            let within = b.positions(&in_lines, slot, b[run].length);
            let at = Axis::BOTH.map(|axis| b.add(within[axis], origin[axis]));
            let [zero_point, scale] = [&self.zero_points, &self.scales].map(|lookup| {
                let values = lookup.as_ref()?.side.gather(b, at);
                Some(b.cast(wide, values))
            });
            run = zero_point.map_or(run, |zero_point| b.sub(run, zero_point));
            scale.map_or(run, |scale| b.mul(run, scale))
        });
        self.feed.convert(b, tile, self.treatment.input, layout, 0)
    }
}

//! An operand's way through a producer's registers: for elements that are not aligned, that wgmma wants in the other
//! order, or that must be converted and dequantized.

use super::held::Held;
use super::{Group, K_AXES, Step, place};
use crate::gemm::schedule::Job;
use crate::gemm::{Operand, Side};
use crate::ir::hopper::HopperOp::StoreShared;
use crate::ir::hopper::{Panels, WARPGROUP};
use crate::ir::{Access, Builder, Matrix, Place, Tile, Value};
use crate::layout::{Axis, Layout};
use crate::ops::convert;
use crate::ptx::LANES;
use crate::types::DataType::{self, F32, S8, S32, U32};

/// The widest load or store.
const VECTOR_BYTES: u32 = 16;
const NIBBLES_IN_WORD: u32 = 8;

/// A producer's quarter of the lines that a step has in memory. It takes them in *pieces* along the lines.
pub(super) struct Share<'a> {
    group: &'a Group<'a>,
    pub operand: usize,
    stored: Operand,
    producer: Value,
    /// The axis along which elements are neighbours in memory, and how many of them a lane has.
    along: Axis,
    run: u32,
    lines: u32,
    /// Whether 4-bit integers become bytes a word at a time.
    spreads_words: bool,
}

impl<'a> Share<'a> {
    pub fn new(group: &'a Group, operand: usize, producer: Value) -> Self {
        let (stored, panels) = (group.gemm.problem.operands()[operand], group.plan.panels[operand]);
        let (along, bits) = (stored.contiguous(), stored.dtype.bits());
        let (lines, length) = (panels.shape[along.other()] / WARPGROUP, panels.line_elements());
        let is_aligned = group.gemm.strategy.access[operand] != Access::Element;
        let run = match (panels.contiguous == along, is_aligned) {
            (false, _) => (panels.shape[along] / (LANES / 2)).min(4),
            // Neighbouring lanes take neighbouring words, so that a load touches few cache lines.
            (true, false) => (32 / bits).min(lines * length / LANES).max(length / LANES),
            (true, true) => {
                // Each row or column that a lane has needs its own scales and zero points.
                let has_sides = group.plan.recipe.operands[operand].applied != [None; 2];
                let most = if has_sides && along != K_AXES[operand] { 8 } else { length };
                (8 * VECTOR_BYTES / bits).min(most).min(length).min(lines * length / LANES)
            }
        };
        let spreads_words = bits == 4 && panels.dtype == S8 && panels.contiguous == along && is_aligned;
        Self { group, operand, stored, producer, along, run, lines, spreads_words }
    }

    fn panels(&self) -> Panels {
        self.group.plan.panels[self.operand]
    }

    /// Of a piece, in units of this many elements.
    fn layout(&self, unit: u32) -> Layout {
        let (panels, run) = (self.panels(), self.run / unit);
        let [rows, cols] = if panels.contiguous == self.along {
            let lanes = panels.line_elements() / self.run;
            let across = [(LANES / lanes, lanes), (self.lines * lanes / LANES, run * LANES)];
            self.along.pair([(run, LANES), (lanes, 1)], across)
        } else {
            // Each lane has a whole vector across the lines, which is how it stores them.
            self.along.pair([(run, LANES), (LANES / 2, 2)], [(self.lines / 2, run * LANES), (2, 1)])
        };
        Layout::new(&rows, &cols)
    }

    /// The elements in each one of the view that is loaded from.
    fn unit(&self) -> u32 {
        if self.spreads_words { NIBBLES_IN_WORD } else { 8 / self.stored.dtype.bits().min(8) }
    }

    /// Where each piece starts along the lines.
    fn pieces(&self) -> impl Iterator<Item = u32> + use<> {
        (0..self.panels().shape[self.along]).step_by(self.layout(1).shape()[self.along] as usize)
    }

    /// The row and column of the share's first element.
    fn origin(&self, b: &mut Builder, job: &Job, k: Value) -> [Value; 2] {
        let origin = place(job, self.operand, k).origin;
        self.along.pair(origin[self.along], b.mad(self.producer, self.lines, origin[self.along.other()]))
    }

    /// The zero points and the scales that producers apply.
    fn sides(&self) -> [Option<Side>; 2] {
        self.group.plan.recipe.operands[self.operand].applied
    }

    /// Each of a lane's elements, as its place from the lane's first in the share.
    fn elements(&self) -> Vec<[u32; 2]> {
        let (layout, along) = (self.layout(1), self.along);
        let in_piece = move |start| {
            let places = (0..layout.span()).step_by(LANES as usize).map(move |slot| layout.position(slot));
            places.map(move |at| along.pair(start + at[along], at[along.other()]))
        };
        self.pieces().flat_map(in_piece).collect()
    }

    /// The elements whose values of a side a lane reads, and for each element which of them serves it. Places count
    /// in other bits than origins and lanes do, so those that differ only below a group's lowest bit share a value.
    fn representatives(&self, side: Side) -> (Vec<[u32; 2]>, Vec<usize>) {
        let group = self.group.gemm.problem.side(side).expect("the recipe found it").group;
        let first_alike = |at: [u32; 2]| Axis::BOTH.map(|axis| at[axis] & (group[axis] | group[axis].wrapping_neg()));
        let mut read = Vec::new();
        let mut find = |at| {
            read.iter().position(|&known| known == at).unwrap_or_else(|| {
                read.push(at);
                read.len() - 1
            })
        };
        let choices = self.elements().into_iter().map(|at| find(first_alike(at))).collect();
        (read, choices)
    }

    /// The rows and columns of the lanes' elements at `offset`.
    fn coordinates(&self, b: &mut Builder, origin: [Value; 2], offset: [u32; 2]) -> [Value; 2] {
        let lanes = b.positions(&self.layout(1), 0, LANES);
        Axis::BOTH.map(|axis| {
            let first = b.add(lanes[axis], origin[axis]);
            b.add(first, offset[axis])
        })
    }

    /// Starts to load the pieces of the step at `k`, and their sides' values.
    pub fn fetch(&self, b: &mut Builder, job: &Job, k: Value, held: &mut Held) {
        let (along, unit, origin) = (self.along, self.unit(), self.origin(b, job, k));
        let mut view = place(job, self.operand, k).view;
        if self.spreads_words {
            let (mut extent, stride) = (b[view].extent, b.shr(b[view].stride, 2));
            extent[along as usize] = b.shr(extent[along], 2);
            view = b.view(Matrix { dtype: U32, extent, stride, ..b[view] });
        }
        // The mask changes nothing, but shows the back end how wide a load may be.
        let first = b.div_index(origin[along], unit);
        let first = b.and(first, (self.panels().shape[along] / unit).wrapping_neg());
        let from = Place::new(view, along.pair(first, origin[along.other()]));
        for (index, start) in self.pieces().enumerate() {
            held.load(b, index, self.layout(unit), from.moved(along.pair(start / unit, 0)));
        }
        let mut index = 0;
        for side in self.sides().into_iter().flatten() {
            for offset in self.representatives(side).0 {
                let at = self.coordinates(b, origin, offset);
                let fetched = job.gemm.side(side).expect("the recipe found it").fetch(b, at);
                held.keep(b, index, fetched);
                index += 1;
            }
        }
    }

    /// The zero point and the scale of each of a lane's elements.
    fn side_values(&self, b: &mut Builder, job: &Job, origin: [Value; 2], held: &Held) -> [Option<Vec<Value>>; 2] {
        let mut indices = 0..;
        self.sides().map(|side| {
            let (side, (places, choices)) = (side?, self.representatives(side?));
            let decode = |(offset, index)| {
                let fetched = held.fetched(b, index);
                let values = job.gemm.side(side).expect("the recipe found it").decode(b, fetched);
                if !matches!(side, Side::Scales(_)) {
                    return values;
                }
                // Past k, a zero point times a scale might overflow, and then zero times it is not zero.
                let (scales, at) = (b.cast(F32, values), self.coordinates(b, origin, offset));
                self.within_k(b, job, at, scales)
            };
            let values: Vec<Value> = places.into_iter().zip(&mut indices).map(decode).collect();
            Some(choices.into_iter().map(|choice| values[choice]).collect())
        })
    }

    fn within_k(&self, b: &mut Builder, job: &Job, at: [Value; 2], values: Value) -> Value {
        let is_inside = b.lt(at[K_AXES[self.operand]], job.gemm.k);
        b.select(is_inside, values, 0)
    }

    /// Past k, a zero point and the nibble that ends an odd line leave numbers. They vanish only if they are multiplied
    /// by zeros, and are not summed for the other operand's zero points.
    fn must_clear_past_k(&self) -> bool {
        let other = self.group.gemm.problem.operands()[1 - self.operand];
        let has_odd_end = self.stored.dtype.bits() < 8 && self.along == K_AXES[self.operand];
        let has_even_k = self
            .stored
            .scales
            .is_some_and(|scales| scales.varies_along(self.along) && scales.group[self.along].is_multiple_of(2));
        (has_odd_end && !has_even_k || self.sides()[0].is_some())
            && (other.dtype.bits() < 8 || other.zero_points.is_some())
    }

    /// Puts what [`Self::fetch`] gave into the step's stage.
    pub fn store(&self, b: &mut Builder, job: &Job, step: &Step, held: &Held) {
        let (panels, along, origin) = (self.panels(), self.along, self.origin(b, job, step.k));
        let spacing = panels.offset_bytes(along.pair(0, self.lines));
        let to = panels.at(b.mad(self.producer, spacing, step.operands[self.operand].address));
        let sides = self.side_values(b, job, origin, held);
        let (layout, mut elements) = (self.layout(1), self.elements().into_iter().enumerate());

        for (start, &raw) in self.pieces().zip(&held.tiles) {
            let to = to.moved(along.pair(start, 0));
            if self.spreads_words {
                let src = self.spread_words(b, job, raw, origin, start);
                let words = |shape: [u32; 2]| along.pair(shape[along] / 4, shape[along.other()]);
                let panels = Panels { dtype: U32, shape: words(panels.shape), ..panels };
                b.hopper(StoreShared { src, to: panels.at(to.address).moved(words(to.offset)) });
                continue;
            }
            if !self.group.plan.recipe.operands[self.operand].is_computed {
                b.hopper(StoreShared { src: raw, to });
                continue;
            }
            let numbers = b.tile(F32, layout);
            for (slot, (index, offset)) in (0..layout.span()).step_by(LANES as usize).zip(&mut elements) {
                let [zero_point, scale] = sides.each_ref().map(|side| side.as_ref().map(|values| values[index]));
                let mut number = self.number(b, raw, layout.position(slot), zero_point);
                if let Some(scale) = scale {
                    number = b.mul(number, scale);
                }
                if self.must_clear_past_k() {
                    let at = self.coordinates(b, origin, offset);
                    number = self.within_k(b, job, at, number);
                }
                b.write_tile(numbers, slot, number);
            }
            let src = b.converted(numbers, panels.dtype, layout);
            b.hopper(StoreShared { src, to });
        }
    }

    /// The lanes' elements at a place in a piece, less their zero points, as `f32`.
    fn number(&self, b: &mut Builder, raw: Tile, at: [u32; 2], zero_point: Option<Value>) -> Value {
        let (along, unit, dtype) = (self.along, self.unit(), self.stored.dtype);
        let slot = b[raw].layout.slot(along.pair(at[along] / unit, at[along.other()]));
        let (mut number, first_bit) = (b.read_tile(raw, slot, LANES), at[along] % unit * 4);
        if dtype.is_int() {
            number = b.cast(S32, number);
            if dtype.is_signed_int() && unit > 1 {
                let raised = b.shl(number, 28 - first_bit);
                number = b.shr(raised, 28);
            } else if unit > 1 {
                let lowered = b.shr(number, first_bit);
                number = b.and(lowered, 0xf);
            }
            let number = zero_point.map_or(number, |zero_point| b.sub(number, zero_point));
            return b.cast(F32, number);
        }
        if unit > 1 {
            let byte = b.cast(U32, number);
            let bits = b.shr(byte, first_bit);
            number = convert::decode(b, dtype, bits);
        }
        let number = b.cast(F32, number);
        zero_point.map_or(number, |zero_point| {
            let zero_point = b.cast(F32, zero_point);
            b.sub(number, zero_point)
        })
    }

    /// Each word of eight 4-bit integers becomes two of four bytes.
    fn spread_words(&self, b: &mut Builder, job: &Job, raw: Tile, origin: [Value; 2], start: u32) -> Tile {
        let (along, bytes) = (self.along, b.tile(U32, self.layout(4)));
        for slot in (0..b[raw].layout.span()).step_by(LANES as usize) {
            let mut word = b.read_tile(raw, slot, LANES);
            if self.must_clear_past_k() {
                let first = start + b[raw].layout.position(slot)[along] * NIBBLES_IN_WORD;
                let last = self.coordinates(b, origin, along.pair(first + NIBBLES_IN_WORD - 1, 0))[along];
                let (is_inside, shorter) = (b.lt(last, job.gemm.k), b.and(word, u32::MAX >> 4));
                word = b.select(is_inside, word, shorter);
            }
            for (half, bits) in [(0, b.and(word, 0xffff)), (1, b.shr(word, 16))] {
                let mut spread = [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f)].into_iter().fold(bits, |bits, (shift, mask)| {
                    let raised = b.shl(bits, shift);
                    let both = b.or(bits, raised);
                    b.and(both, mask)
                });
                if self.stored.dtype == DataType::S4 {
                    let signs = b.and(spread, 0x0808_0808);
                    spread = b.mad(signs, 0x1e, spread);
                }
                b.write_tile(bytes, 2 * slot + half * LANES, spread);
            }
        }
        bytes
    }
}

//! Computes C's scales from the largest magnitude in each group, writes them out, and divides the results by them.
//!
//! A group may span vectors and lanes. Vectors whose lanes belong to the same groups are combined first. Then lanes are
//! halved, two vectors at a time so that the result is full again, until each lane has a group of its own.

use super::blocks::{Block, read_as};
use crate::gemm::interface::Gemm;
use crate::gemm::{ComputedScales, Role, Side};
use crate::ir::{Builder, Tile, Value};
use crate::layout::Axis;
use crate::ops::convert::largest;
use crate::types::DataType::{self, E8M0, F32};

/// Stands for a scale that has rounded to zero: what it divides saturates, and zero stays zero.
const LEAST_DIVISOR: f32 = 1e-30;

/// A vector, and for each lane its group's row and column among the subgroup's groups.
#[derive(Clone)]
struct Lanes {
    value: Value,
    groups: Vec<[u32; 2]>,
}

/// The blocks hold `held`, and whole groups.
pub(super) fn compute(b: &mut Builder, gemm: &Gemm, blocks: &[Block], lanes: u32, held: DataType) {
    let (Some(side), Some(kind)) = (gemm.side(Side::Scales(Role::C)), gemm.problem.computed_scales) else { return };
    let (group, first) = (side.values.group, b[blocks[0].pieces[0]]);
    let has_rows_apart = gemm.target.xe().is_some() && group[0] > 1;
    let runs = first.runs(if has_rows_apart { lanes.min(first.layout.run(Axis::Col).size) } else { lanes });

    // The fewest blocks that have whole groups go together.
    let region = Axis::BOTH.map(|axis| group[axis].max(blocks[0].layout.shape()[axis]));
    let region_of = |block: &Block| Axis::BOTH.map(|axis| block.place.offset[axis] / region[axis]);
    let mut blocks: Vec<&Block> = blocks.iter().collect();
    blocks.sort_by_key(|block| region_of(block));
    for blocks in blocks.chunk_by(|one, other| region_of(one) == region_of(other)) {
        let mut vectors: Vec<(Tile, u32, Vec<[u32; 2]>)> = Vec::new();
        for (block, (piece, corner)) in blocks.iter().flat_map(|block| block.corners().map(move |it| (block, it))) {
            let (piece, place) = (read_as(b, piece, held), block.place.moved(corner));
            let group_of =
                |slot| Axis::BOTH.map(|axis| place.moved(first.layout.position(slot)).offset[axis] / group[axis]);
            vectors.extend(
                runs.iter().map(|&(slot, length)| (piece, slot, (slot..slot + length).map(group_of).collect())),
            );
        }
        let read = |b: &mut Builder, (piece, slot, groups): &(Tile, u32, Vec<_>)| {
            let x = b.read_tile(*piece, *slot, groups.len() as u32);
            b.saturate(F32, x)
        };

        let mut maxima: Vec<Lanes> = Vec::new();
        for vector in &vectors {
            let x = read(b, vector);
            let value = b.abs(x);
            merge(b, &mut maxima, Lanes { value, groups: vector.2.clone() });
        }
        let maxima = across_lanes(b, maxima);
        let mut divisors = Vec::with_capacity(maxima.len());
        for Lanes { value, groups } in &maxima {
            let (stored, scale) = scale(b, kind, side.values.dtype, gemm.problem.c.dtype, *value);
            let at = Axis::BOTH.map(|axis| {
                let own = coordinates(b, groups, axis);
                b.mad(own, group[axis], blocks[0].place.origin[axis])
            });
            side.scatter(b, at, stored);
            let one = b.f32(1.0);
            divisors.push([scale, b.div(one, scale)]);
        }

        for vector @ (piece, slot, groups) in &vectors {
            let owner = maxima.iter().position(|it| it.groups.contains(&groups[0])).expect("each group has a lane");
            let lane_of = |group| maxima[owner].groups.iter().position(|it| it == group).unwrap_or(0) as u32;
            let indices: Vec<u32> = groups.iter().map(lane_of).collect();
            let [scale, reciprocal] = divisors[owner].map(|all| b.permute(all, all, &indices));
            let x = read(b, vector);
            let x = divided(b, x, (kind == ComputedScales::Float).then_some(scale), reciprocal, gemm.problem.c.dtype);
            let x = b.saturate(held, x);
            b.write_tile(*piece, *slot, x);
        }
    }
}

fn merge(b: &mut Builder, maxima: &mut Vec<Lanes>, new: Lanes) {
    match maxima.iter_mut().find(|it| it.groups == new.groups) {
        Some(same) => same.value = b.max(same.value, new.value),
        None => maxima.push(new),
    }
}

/// How far each bit of a lane's number moves along an axis.
fn steps(groups: &[[u32; 2]], axis: Axis) -> impl Iterator<Item = i32> {
    (0..groups.len().ilog2()).map(move |bit| groups[1 << bit][axis] as i32 - groups[0][axis] as i32)
}

/// The lowest bit of the lane goes first, since Xe moves every other element with one instruction.
fn across_lanes(b: &mut Builder, mut maxima: Vec<Lanes>) -> Vec<Lanes> {
    let within_group = |it: &Lanes| (0..it.groups.len().ilog2()).find(|bit| it.groups[1 << bit] == it.groups[0]);
    while maxima.iter().any(|it| within_group(it).is_some()) {
        let mut rest = std::mem::take(&mut maxima).into_iter().peekable();
        while let Some(front) = rest.next() {
            let Some(bit) = within_group(&front) else {
                maxima.push(front);
                continue;
            };
            let is_alike =
                |it: &Lanes| Axis::BOTH.iter().all(|&axis| steps(&it.groups, axis).eq(steps(&front.groups, axis)));
            let back = rest.next_if(is_alike);
            let groups = [&front.groups[..], back.as_ref().map_or(&[], |it| &it.groups)].concat();
            let kept: Vec<u32> = (0..groups.len() as u32).filter(|lane| lane >> bit & 1 == 0).collect();
            let [low, high] = [0, 1 << bit].map(|skip| {
                let lanes: Vec<u32> = kept.iter().map(|lane| lane + skip).collect();
                b.permute(front.value, back.as_ref().unwrap_or(&front).value, &lanes)
            });
            let groups = kept.iter().map(|&lane| groups[lane as usize]).collect();
            maxima.push(Lanes { value: b.max(low, high), groups });
        }
    }
    maxima
}

/// Each lane's group along an axis.
fn coordinates(b: &mut Builder, groups: &[[u32; 2]], axis: Axis) -> Value {
    let (lanes, zero) = (b.iota(groups.len() as u32), b.s32(0));
    let moved = (0u32..).zip(steps(groups, axis)).filter(|&(_, step)| step != 0).fold(zero, |sum, (bit, step)| {
        let shifted = b.shr(lanes, bit);
        let digit = b.and(shifted, 1);
        b.mad(digit, step, sum)
    });
    b.add(moved, groups[0][axis])
}

/// The scale of a group whose largest magnitude is `most`: as it is stored, and as a divisor.
fn scale(b: &mut Builder, kind: ComputedScales, dtype: DataType, c: DataType, most: Value) -> (Value, Value) {
    // As in oneDNN, NaN counts for nothing.
    let (most, limit) = (b.max(most, 0.0), largest(c));
    let wanted = match kind {
        // e8m0 keeps the exponent and drops the rest. MX specification, 6.3: the exponents are subtracted.
        ComputedScales::Mx => b.mul(most, 0.5f32.powi(limit.log2().floor().min(127.0) as i32)),
        ComputedScales::Float => {
            let (finite, divisor, reciprocal) = (b.min(most, f32::MAX), b.f32(limit), b.f32(limit.recip()));
            let rough = b.mul(finite, reciprocal);
            let quotient = refined(b, finite, rough, divisor, reciprocal);
            let (bounded, is_some) = (b.min(quotient, largest(dtype)), b.ne(most, 0.0));
            b.select(is_some, bounded, 1.0)
        }
    };
    let stored = b.saturate(dtype, wanted);
    let scale = b.saturate(F32, stored);
    if dtype == E8M0 {
        return (stored, scale);
    }
    let is_some = b.ne(scale, 0.0);
    (stored, b.select(is_some, scale, LEAST_DIVISOR))
}

/// The quotient from a `rough` one. It is exact if f32 has it, so a tie in C's type stays a tie.
fn refined(b: &mut Builder, x: Value, rough: Value, divisor: Value, reciprocal: Value) -> Value {
    let negated = b.neg(rough);
    let remainder = b.fma(negated, divisor, x);
    b.fma(remainder, reciprocal, rough)
}

/// A power of two has an exact reciprocal, and needs no `divisor`. A scale that was rounded down leaves some quotients
/// past C's range; they saturate, as the MX specification has it.
fn divided(b: &mut Builder, x: Value, divisor: Option<Value>, reciprocal: Value, c: DataType) -> Value {
    let (rough, limit) = (b.mul(x, reciprocal), largest(c));
    let quotient = divisor.map_or(rough, |divisor| {
        // The sign of a zero and an infinity would not come through.
        let (exact, magnitude) = (refined(b, x, rough, divisor, reciprocal), b.abs(rough));
        let (is_finite, is_some) = (b.le(magnitude, f32::MAX), b.ne(magnitude, 0.0));
        let is_usual = b.and(is_finite, is_some);
        b.select(is_usual, exact, rough)
    });
    if c.is_int() || c.bits() < 8 {
        return quotient;
    }
    let bounded = b.max(quotient, -limit);
    let (bounded, is_number) = (b.min(bounded, limit), b.eq(quotient, quotient));
    b.select(is_number, bounded, quotient)
}

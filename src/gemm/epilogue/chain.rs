//! Applies a list of steps to blocks of sums, in place.
//!
//! Each step sweeps a whole block before the next begins, so that neighbouring instructions do not wait for each
//! other. If that would make much code, a loop copies each block in turn to registers on which one copy of the steps
//! works.

use super::Then;
use super::blocks::{Block, read_as};
use super::demands::Pace;
use super::inputs::{Fetches, Loaded, Reader};
use super::steps::{Operation, Step};
use crate::gemm::Scalar;
use crate::gemm::interface::Gemm;
use crate::ir::{BinaryOp, Builder, Compare, Place, Source, Tile, Value};
use crate::layout::Axis;
use crate::types::DataType::{self, S32};
use smallvec::SmallVec;
use std::ops::Range;

pub(super) struct Chain<'a> {
    pub gemm: &'a Gemm,
    pub pace: Pace,
    pub blocks: &'a [Block],
}

impl Chain<'_> {
    /// `result` is the type that the steps leave.
    pub fn apply(&self, b: &mut Builder, steps: &[Step], result: DataType, then: Then) {
        let is_light = |step: &&Step| !matches!(step.operation, Operation::Post(_) | Operation::Round(_));
        let (leading, rest) = steps.split_at(steps.iter().take_while(is_light).count());
        if !self.pace.loops || self.blocks.len() == 1 || rest.is_empty() {
            return self.sweep(b, steps, self.blocks, &mut |b, block| then(b, block, result));
        }
        self.sweep(b, leading, self.blocks, &mut |_, _| {});
        self.sweep_in_loop(b, rest);
        self.blocks.iter().for_each(|block| then(b, block, result));
    }

    fn sweep(&self, b: &mut Builder, steps: &[Step], blocks: &[Block], then: &mut dyn FnMut(&mut Builder, &Block)) {
        let mut readers = Reader::all(b, self.gemm, steps, blocks);
        let mut fetches = Fetches::new(&readers, blocks, self.pace.window);
        let first = b[blocks[0].pieces[0]];
        let has_vectors = steps.iter().any(|step| step.operation != Operation::ToFloat);
        let [runs, rows] = [self.pace.lanes, first.layout.run(Axis::Col).size.min(self.pace.lanes)]
            .map(|lanes| if has_vectors { first.runs(lanes) } else { Vec::new() });
        for block in blocks {
            let mut rest = &mut readers[..];
            for step in steps {
                let own;
                (own, rest) = rest.split_at_mut(step.inputs.len());
                let fetched = fetches.take(b, self.gemm, own);
                let runs = if own.iter().any(Reader::prefers_rows) { &rows } else { &runs };
                for (piece, corner) in block.corners() {
                    let read = |(reader, &fetched): (&mut Reader, _)| reader.read(b, block, corner, fetched, runs);
                    let inputs: SmallVec<[_; 2]> = own.iter_mut().zip(&fetched).map(read).collect();
                    self.step(b, step, piece, &inputs, runs);
                }
            }
            then(b, block);
        }
    }

    fn step(&self, b: &mut Builder, step: &Step, piece: Tile, inputs: &[Loaded], runs: &[(u32, u32)]) {
        let sums = read_as(b, piece, step.dtype);
        let whole = inputs.first().and_then(Loaded::whole);
        match (step.operation, whole) {
            (Operation::ToFloat, _) => {
                let integers = read_as(b, piece, S32);
                b.convert(sums, integers);
            }
            // As in BLAS, a beta of zero means that C may hold anything, NaN included.
            (Operation::AddOld, _) if self.gemm.problem.beta != Scalar::One => {
                let (beta, nonzero) =
                    (b.saturate(step.dtype, self.gemm.beta), b.compare(self.gemm.beta, Compare::Ne, 0));
                b.when(nonzero, |b| match whole {
                    Some(old) => b.accumulate(sums, old, Source::Scalar(beta)),
                    None => each_vector(b, sums, inputs, runs, |b, x, old| b.fma(old[0], beta, x)),
                });
            }
            (Operation::Multiply, Some(factor)) => b.map(sums, BinaryOp::Mul, Source::Tile(sums), factor),
            (Operation::Add | Operation::AddOld, Some(addend)) => {
                b.map(sums, BinaryOp::Add, Source::Tile(sums), addend)
            }
            _ => each_vector(b, sums, inputs, runs, |b, x, inputs| step.apply(b, x, inputs)),
        }
    }

    fn sweep_in_loop(&self, b: &mut Builder, steps: &[Step]) {
        let (blocks, zero) = (self.blocks, b.s32(0));
        let pieces = blocks[0].pieces.iter().map(|&piece| b.tile(b[piece].dtype, b[piece].layout)).collect();
        let work = Block { pieces, ..blocks[0].clone() };
        let (offsets, count) = ([b.variable(zero), b.variable(zero)], b.s32(blocks.len() as u32));
        let runs = b[work.pieces[0]].runs(self.pace.lanes);
        let copy = |b: &mut Builder, dst: &Block, src: &Block| {
            for (&dst, &src) in dst.pieces.iter().zip(&src.pieces) {
                each_vector(b, dst, &[Loaded::Tile(src)], &runs, |_, _, inputs| inputs[0]);
            }
        };
        // Each turn starts by putting back the block of the turn before, so one choice serves both copies.
        work.pieces.iter().for_each(|&piece| b.fill(piece, 0));
        let end = b.add(count, 1);
        b.repeat(0, end, 1, |b, turn| {
            switch(b, turn, 0..blocks.len() + 1, &mut |b, turn| {
                if let Some(before) = turn.checked_sub(1) {
                    copy(b, &blocks[before], &work);
                }
                if let Some(block) = blocks.get(turn) {
                    copy(b, &work, block);
                    for axis in Axis::BOTH {
                        let offset = b.s32(block.place.offset[axis]);
                        b.assign(offsets[axis], offset);
                    }
                }
            });
            let has_block = b.compare(turn, Compare::Lt, count);
            b.when(has_block, |b| {
                let origin = Axis::BOTH.map(|axis| {
                    // Every offset is a multiple of the block, and the wider loads need to know.
                    let (offset, unit) = (b.read(offsets[axis]), 1u32 << work.layout.shape()[axis].trailing_zeros());
                    let offset = b.and(offset, !(unit - 1));
                    b.add(work.place.origin[axis], offset)
                });
                let block = Block { place: Place::new(work.place.view, origin), ..work.clone() };
                self.sweep(b, steps, &[block], &mut |_, _| {});
            });
        });
    }
}

fn each_vector(
    b: &mut Builder,
    sums: Tile,
    inputs: &[Loaded],
    runs: &[(u32, u32)],
    mut each: impl FnMut(&mut Builder, Value, &[Value]) -> Value,
) {
    for (index, &(slot, length)) in runs.iter().enumerate() {
        let inputs: SmallVec<[Value; 2]> = inputs.iter().map(|input| input.vector(b, index, slot, length)).collect();
        let x = b.read_tile(sums, slot, length);
        let x = each(b, x, &inputs);
        b.write_tile(sums, slot, x);
    }
}

/// Emits `case` for each of `range`, and runs the one that `index` names.
fn switch(b: &mut Builder, index: Value, range: Range<usize>, case: &mut impl FnMut(&mut Builder, usize)) {
    if range.len() == 1 {
        return case(b, range.start);
    }
    let middle = range.start + range.len() / 2;
    let is_low = b.compare(index, Compare::Lt, middle as u32);
    b.begin_if(is_low);
    switch(b, index, range.start..middle, case);
    b.begin_else();
    switch(b, index, middle..range.end, case);
    b.end_if();
}

//! Applies a GEMM's post-ops to its sums, in place.
//!
//! The sums go through the whole chain a *block* at a time, so the registers needed do not grow with its length. If
//! that would make much code, a loop copies each block in turn to the registers on which one copy of the chain works.

use super::interface::Gemm;
use super::{Side, access};
use crate::ir::{Address, Builder, Compare, Place, Tile, TileInfo, Value, View};
use crate::layout::{Axis, corners};
use crate::ops::PostOp;
use crate::types::DataType::{self, F32, U64};
use smallvec::SmallVec;
use std::ops::Range;

/// The most operations that are written out for every block.
const MAX_UNROLLED_OPS: usize = 3000;
/// About what it takes to load a vector of an operand.
const OPS_PER_INPUT: usize = 6;
/// The inputs whose part for a block is in registers at once. No step has more.
const HELD_INPUTS: usize = 2;
/// Instructions that one operation on a block takes. A larger one waits for its operands less often.
const UNROLLED_BLOCK: usize = 8;
const LOOPED_BLOCK: usize = 4;

/// Where one input of a post-op comes from.
#[derive(Clone, Copy)]
enum Input {
    /// The matrix, and the type that its bits are read as.
    Matrix(View, DataType),
    /// At this address, a value for each index of the axis, or else only one.
    Line(Value, DataType, Option<Axis>),
}

struct Chain<'a> {
    gemm: &'a Gemm,
    /// Of a vector.
    lanes: u32,
    inputs: Vec<Input>,
}

/// `sums` are `f32` tiles of one layout, whose places in C have one origin.
pub(super) fn emit(b: &mut Builder, gemm: &Gemm, sums: &[(Tile, Place)]) {
    let lanes = gemm.target.xe().map_or(gemm.target.subgroup_size(), |generation| generation.grf_bytes / 2);
    // Where there is room, two instructions that do not wait for each other hide half of their latency.
    let width = if gemm.target.xe().is_some() && gemm.strategy.registers >= 256 { 2 } else { 1 };
    let chain = Chain { gemm, lanes: width * lanes, inputs: inputs(b, gemm) };
    let first = b[sums[0].0];
    let is_long = ops_per_vector(gemm) * first.runs(lanes).len() * sums.len() > MAX_UNROLLED_OPS;
    let shape = block_shape(first, chain.lanes, if is_long { LOOPED_BLOCK } else { UNROLLED_BLOCK } / width as usize);

    let mut blocks = Vec::new();
    for &(sum, place) in sums {
        blocks.extend(corners(first.layout.shape(), shape).map(|at| (b.part(sum, at, shape), place.moved(at))));
    }
    if is_long && blocks.len() > 1 {
        return chain.apply_in_loop(b, &blocks);
    }
    blocks.into_iter().for_each(|(block, place)| chain.apply(b, block, place))
}

fn ops_per_vector(gemm: &Gemm) -> usize {
    let mut b = Builder::fragment();
    let (x, mut inputs) = (b.import(0, F32, 1), 0);
    for step in gemm.problem.post_ops.iter() {
        step.checked_apply(&mut b, x, &[x; 2][..step.input_count()]);
        inputs += step.input_count();
    }
    b.ops.len() + OPS_PER_INPUT * inputs
}

/// Halves the tile, as long as that cuts no vector, until it has at most `vectors`.
fn block_shape(mut tile: TileInfo, lanes: u32, vectors: usize) -> [u32; 2] {
    loop {
        let (shape, count) = (tile.layout.shape(), tile.runs(lanes).len());
        let halves = [[shape[0], shape[1] / 2], [shape[0] / 2, shape[1]]];
        let parts = halves.into_iter().filter(|_| count > vectors).filter_map(|half| tile.layout.part(half));
        match parts.map(|layout| TileInfo { layout, ..tile }).find(|half| 2 * half.runs(lanes).len() == count) {
            Some(half) => tile = half,
            None => return shape,
        }
    }
}

/// In the order in which the post-ops take them.
fn inputs(b: &mut Builder, gemm: &Gemm) -> Vec<Input> {
    let (problem, mut sides, mut inputs) =
        (&gemm.problem, (0..).map_while(|index| gemm.side(Side::Post(index))), Vec::new());
    for step in problem.post_ops.iter() {
        if let PostOp::Sum(sum) = step {
            inputs.push(Input::Matrix(gemm.c, sum.dtype.unwrap_or(problem.c.dtype)));
        }
        for side in sides.by_ref().take(step.operands().len()) {
            let values = &side.values;
            inputs.push(if values.is_matrix() {
                let matrix = side.matrix(b, access::beside_c(values, problem, gemm.strategy.access[2]));
                Input::Matrix(b.view(matrix), values.dtype)
            } else {
                Input::Line(
                    side.address(b),
                    values.dtype,
                    Axis::BOTH.into_iter().find(|&axis| values.varies_along(axis)),
                )
            });
        }
    }
    inputs
}

/// A block's part of an input.
enum Loaded {
    Tile(Tile),
    /// One for each of the block's vectors.
    Values(Vec<Value>),
}

impl Chain<'_> {
    fn apply(&self, b: &mut Builder, block: Tile, place: Place) {
        let (runs, mut inputs) = (b[block].runs(self.lanes), self.inputs.iter());
        let mut rest = &self.gemm.problem.post_ops[..];
        while !rest.is_empty() {
            // Each vector goes through as many steps at once as there is room for the inputs of.
            let totals =
                rest.iter().scan(0, |total, step| Some(*total + step.input_count()).inspect(|&sum| *total = sum));
            let (last, count) = totals.take_while(|&total| total <= HELD_INPUTS).enumerate().last().unwrap_or_default();
            let steps;
            (steps, rest) = rest.split_at(last + 1);
            let loaded: Vec<_> =
                inputs.by_ref().take(count).map(|&input| self.load(b, input, block, &runs, place)).collect();
            for (index, &(slot, length)) in runs.iter().enumerate() {
                let (mut x, mut loaded) = (b.read_tile(block, slot, length), loaded.iter());
                for step in steps {
                    let read = |input: &Loaded| match input {
                        Loaded::Tile(tile) => b.read_tile(*tile, slot, length),
                        Loaded::Values(values) => values[index],
                    };
                    let inputs: SmallVec<[Value; 2]> = loaded.by_ref().take(step.input_count()).map(read).collect();
                    x = step.checked_apply(b, x, &inputs);
                }
                b.write_tile(block, slot, x);
            }
        }
    }

    fn load(&self, b: &mut Builder, input: Input, block: Tile, runs: &[(u32, u32)], place: Place) -> Loaded {
        let layout = b[block].layout;
        match input {
            Input::Matrix(view, dtype) => {
                let tile = b.tile(b[view].dtype, layout);
                b.load(tile, Place { view, ..place });
                Loaded::Tile(b.alias(tile, dtype))
            }
            Input::Line(address, dtype, None) => {
                let value = b.load_vector(dtype, 1, Address::global(address).aligned(dtype.bytes()));
                Loaded::Values(vec![b.cast(F32, value); runs.len()])
            }
            Input::Line(address, dtype, Some(axis)) => {
                // Lanes past C's edge read the last value, so that none needs a mask.
                let last = b.sub([self.gemm.m, self.gemm.n][axis], 1);
                let origin = b.add(place.origin[axis], place.offset[axis]);
                let first = b.min(origin, last);
                let (room, wide) = (b.sub(last, first), b.cast(U64, first));
                let base = b.mad(wide, dtype.bytes(), address);
                let in_vector = b.positions(&layout, 0, runs[0].1)[axis];

                let starts: Vec<u32> = runs.iter().map(|run| layout.position(run.0)[axis]).collect();
                let mut distinct = starts.clone();
                distinct.sort_unstable();
                distinct.dedup();
                let load = |&start: &u32| {
                    let index = b.add(in_vector, start);
                    let index = b.min(index, room);
                    let offsets = b.mul(index, dtype.bytes());
                    b.load_vector(dtype, b[offsets].length, Address::global(base).at(offsets).aligned(dtype.bytes()))
                };
                let loads: Vec<Value> = distinct.iter().map(load).collect();
                let values: Vec<Value> = loads.into_iter().map(|value| b.cast(F32, value)).collect();
                Loaded::Values(starts.iter().map(|start| values[distinct.partition_point(|it| it < start)]).collect())
            }
        }
    }

    fn apply_in_loop(&self, b: &mut Builder, blocks: &[(Tile, Place)]) {
        let (first, place) = blocks[0];
        let (work, zero) = (b.tile(F32, b[first].layout), b.s32(0));
        let (offsets, count) = ([b.variable(zero), b.variable(zero)], b.s32(blocks.len() as u32));
        // Each turn starts by putting back the block of the turn before, so one choice serves both copies.
        b.fill(work, 0);
        let end = b.add(count, 1);
        let turn = b.begin_for(0, end, 1);
        switch(b, turn, 0..blocks.len() + 1, &mut |b, turn| {
            if let Some(before) = turn.checked_sub(1) {
                self.copy(b, blocks[before].0, work);
            }
            if let Some(&(block, place)) = blocks.get(turn) {
                self.copy(b, work, block);
                for axis in Axis::BOTH {
                    let offset = b.s32(place.offset[axis]);
                    b.assign(offsets[axis], offset);
                }
            }
        });
        let has_block = b.compare(turn, Compare::Lt, count);
        b.begin_if(has_block);
        let origin = Axis::BOTH.map(|axis| {
            let offset = b.read(offsets[axis]);
            b.add(place.origin[axis], offset)
        });
        self.apply(b, work, Place::new(place.view, origin));
        b.end_if();
        b.end_for();
    }

    fn copy(&self, b: &mut Builder, dst: Tile, src: Tile) {
        for (slot, length) in b[src].runs(self.lanes) {
            let value = b.read_tile(src, slot, length);
            b.write_tile(dst, slot, value);
        }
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

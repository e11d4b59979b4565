//! From a main loop's sums to C, for every target: scales, bias, the old C, post-ops, C's quantization, and the store.
//!
//! `steps` lists what happens to an element. The sums go through all of it a *block* at a time, in their own
//! registers, so what an epilogue needs beside them grows neither with the tile nor with the number of steps.

mod blocks;
mod chain;
mod demands;
mod inputs;
mod lookahead;
mod output;
mod scales;
mod steps;

pub(super) use demands::{Demands, check, is_core};
pub(super) use lookahead::Lookahead;

use super::interface::Gemm;
use crate::ir::{Builder, Place, Tile};
use crate::types::DataType;
use blocks::Block;
use chain::Chain;
use steps::Steps;

/// Finishes `parts` and stores them. Each is a tile of sums and its place in C. They have one type and layout, their
/// places have one origin, and together they are a multiple of [`Demands::least_tile`].
pub(super) fn finish(b: &mut Builder, gemm: &Gemm, parts: &[(Tile, Place)]) {
    if gemm.target.xe().is_some() {
        compute(b, gemm, parts, &mut |b, block, dtype| output::store(b, gemm, block, dtype));
        return output::end(b, gemm, parts);
    }
    // No load moves past a store that might change it, so on Hopper all of those come last.
    let dtype = compute(b, gemm, parts, &mut |_, _, _| {});
    for &(part, place) in parts {
        let block = Block::single(b, part, place);
        output::store(b, gemm, &block, dtype);
    }
}

/// As [`finish`], but `store` gets each part in C's type, which has at least 8 bits.
pub(super) fn emit(
    b: &mut Builder,
    gemm: &Gemm,
    parts: &[(Tile, Place)],
    mut store: impl FnMut(&mut Builder, Tile, Place),
) {
    let dtype = compute(b, gemm, parts, &mut |_, _, _| {});
    for &(part, place) in parts {
        let part = blocks::read_as(b, part, dtype);
        let result = b.converted(part, gemm.problem.c.dtype, b[part].layout);
        store(b, result, place);
    }
}

/// What is done with a block once its registers hold results of this type.
type Then<'a> = &'a mut dyn FnMut(&mut Builder, &Block, DataType);

/// All but the conversion to C's type, in place. Gives the type of the results.
fn compute(b: &mut Builder, gemm: &Gemm, parts: &[(Tile, Place)], then: Then) -> DataType {
    let first = b[parts[0].0];
    let steps = Steps::new(&gemm.problem, first.dtype);
    let sums = first.layout.elements() * parts.len() as u32;
    let pace =
        Demands::with_steps(&gemm.target, &gemm.problem, &steps).pace(gemm.strategy.registers, sums, b[gemm.c].access);
    let blocks = blocks::cut(b, gemm, parts, &pace);
    let chain = Chain { gemm, pace, blocks: &blocks };

    let (before, after) = steps.all.split_at(steps.before_scales);
    if gemm.problem.computed_scales.is_none() {
        chain.apply(b, before, steps.result, then);
        return steps.result;
    }
    chain.apply(b, before, steps.result, &mut |_, _, _| {});
    scales::compute(b, gemm, &blocks, pace.lanes, steps.result);
    chain.apply(b, after, steps.result, then);
    steps.result
}

//! The sums over all of k of A's rows and B's columns, as they are stored, for a caller who asks for them.
//!
//! They are a pass of their own, so the main loop pays nothing for them. The subgroups that have the same rows of A,
//! or columns of B, take turns at them.

use super::feed::Feed;
use super::work::Work;
use crate::gemm::Side;
use crate::ir::{Access, BinaryOp, Builder, Place, Source, Value};
use crate::layout::Layout;
use crate::types::DataType::*;

/// Of an operand, in each iteration.
const ELEMENTS: u32 = 256;

pub(super) fn emit(b: &mut Builder, work: &Work) {
    let (gemm, tile) = (work.gemm, work.gemm.strategy.tile);
    for (own, side) in [Side::RowSums, Side::ColumnSums].into_iter().enumerate() {
        if gemm.side(side).is_none() {
            continue;
        }
        let (feed, other) = (work.feeds[own], 1 - own);
        let count = tile[own].min(if feed.contiguous == feed.k_axis { 2 } else { 32 });
        let (turn, peers) =
            (b.div_index(work.origin[other], tile[other]), b.div_ceil([gemm.m, gemm.n][other], tile[other]));
        let checks = [b.lt(turn, peers), b.eq(work.depth.start, 0), b.eq(work.seat.slice, 0)];
        let is_first = b.and(checks[1], checks[2]);
        let takes_part = b.and(checks[0], is_first);
        b.when(takes_part, |b| {
            let turns = b.s32(tile[own] / count);
            b.repeat(turn, turns, peers, |b, turn| {
                let first = b.mad(turn, count, work.origin[own]);
                sum_lines(b, work, (side, feed), first, count);
            });
        });
    }
}

fn sum_lines(b: &mut Builder, work: &Work, (side, feed): (Side, Feed), first: Value, count: u32) {
    let (gemm, k_axis, along) = (work.gemm, feed.k_axis, feed.contiguous);
    let dtype = match feed.dtype {
        F64 => F64,
        stored if stored.is_int() => S32,
        _ => F32,
    };
    let shape = k_axis.pair(ELEMENTS * 4 / dtype.bytes() / count, count);
    let layout = Layout::dense(&[(along, shape[along]), (along.other(), shape[along.other()])]);
    let sums = b.tile(dtype, layout);
    b.fill(sums, 0);
    b.repeat(0, gemm.k, shape[k_axis], |b, k| {
        let (loaded, place) = (feed.registers(b, layout), feed.place(b, k, first));
        feed.load(b, loaded, place, 0, 0);
        let terms = feed.convert(b, loaded.elements, dtype, layout, 0);
        if feed.dtype.bits() < 8 && along == k_axis {
            feed.clear_padding(b, terms, k);
        }
        b.map(sums, BinaryOp::Add, Source::Tile(sums), Source::Tile(terms));
    });

    let (line, output) = (Layout::dense(&[(k_axis.other(), count)]), gemm.side(side).expect("it was asked for"));
    let totals = b.tile(dtype, line);
    b.reduce_tile(totals, BinaryOp::Add, sums);
    let (totals, matrix) = (b.converted(totals, output.values.dtype, line), output.matrix(b, Access::Element));
    let place = Place::new(b.view(matrix), k_axis.pair(b.s32(0), first));
    b.store(totals, place);
}

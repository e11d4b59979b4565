//! Which tiles of C, and which part of their k, a work-group computes; and the grid that goes with it.
//!
//! Tiles are numbered down a band of `strategy.band` rows of tiles, then across it, then band by band and batch by
//! batch. Persistent work-groups take them in rounds. With `strategy.split`, the tiles that do not fill a last round
//! are each cut into that many *pieces* of k, and every work-group takes an equal run of the pieces. That is split-k
//! if there are groups enough for a piece each, and stream-k if not.

use super::interface::Gemm;
use super::{Strategy, mainloop};
use crate::ir::{BinaryOp, Builder, Builtin, Value};
use crate::types::DataType::{S32, U32};

/// A range of k. It starts at a multiple of [`mainloop::granule`], and ends at one or at k or past it.
#[derive(Clone, Copy)]
pub(super) struct Depth {
    pub start: Value,
    /// The same in all of a work-group. If it is not positive, the range is empty.
    pub length: Value,
}

impl Depth {
    /// Emits `body` for each step, given its k. All subgroups take as many steps, so `body` may hold a barrier.
    pub fn repeat(self, b: &mut Builder, step: u32, body: impl FnOnce(&mut Builder, Value)) {
        b.repeat(0, self.length, step, |b, done| {
            let k = b.add(done, self.start);
            body(b, k);
        });
    }
}

/// What a work-group does for one tile.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    /// Moved to the tile's batch.
    pub gemm: &'a Gemm,
    /// The tile's first row and column.
    pub origin: [Value; 2],
    pub depth: Depth,
    /// With `strategy.split`.
    pub share: Option<Share>,
}

/// A work-group's part in a tile that others may work on too.
#[derive(Clone, Copy)]
pub(super) struct Share {
    /// The tile's number among those that are cut.
    pub tile: Value,
    /// How many of its pieces this work-group sums.
    pub pieces: Value,
    /// The pieces in a work-group's run, and which of the runs is this one's.
    pub run: Value,
    pub group: Value,
}

/// Work-groups along x, y and z, for a row-major C. Persistent ones lie along x alone.
pub(super) fn grid(strategy: &Strategy, m: u64, n: u64, batches: u64) -> [u64; 3] {
    let [height, width] = strategy.group_tile().map(u64::from);
    let (rows, cols, band) = (m.div_ceil(height), n.div_ceil(width), u64::from(strategy.band));
    match u64::from(strategy.persistent) {
        0 => [band * cols, rows.div_ceil(band), batches],
        groups => [(rows * cols).saturating_mul(batches * u64::from(strategy.split)).min(groups), 1, 1],
    }
}

/// Emits `body` for each of this work-group's jobs. Unless the strategy is persistent, a tile of the last band may lie
/// below C.
pub(super) fn for_each_job(b: &mut Builder, gemm: &Gemm, body: impl FnOnce(&mut Builder, Job)) {
    let Strategy { band, persistent, split, .. } = gemm.strategy;
    let [height, width] = gemm.strategy.group_tile();
    let emit = |b: &mut Builder, [batch, first_row, in_band, thickness]: [Value; 4], depth, share| {
        let [across, down] = divide(b, in_band, thickness);
        let row = b.add(first_row, down);
        let (origin, gemm) = ([b.mul(row, height), b.mul(across, width)], gemm.in_batch(b, batch));
        body(b, Job { gemm: &gemm, origin, depth, share });
    };
    let (group, all_of_k) = (b.builtin(Builtin::GroupId(0)), Depth { start: b.s32(0), length: gemm.k });
    let is_batched = gemm.problem.batch_dims > 0;
    if persistent == 0 {
        let (y, batch) =
            (b.builtin(Builtin::GroupId(1)), if is_batched { b.builtin(Builtin::GroupId(2)) } else { gemm.batch });
        let position = [batch, b.mul(y, band), group, b.s32(band)];
        return emit(b, position, all_of_k, None);
    }
    let (rows, cols, batches) = (b.div_ceil(gemm.m, height), b.div_ceil(gemm.n, width), gemm.batches.count(b));
    let (batch_tiles, band_tiles) = (b.mul(rows, cols), b.mul(cols, band));
    let (tiles, groups) = (b.mul(batch_tiles, batches), b.builtin(Builtin::GroupCount(0)));
    let emit_tile = |b: &mut Builder, tile: Value, depth, share| {
        let [batch, tile] = if is_batched { divide(b, tile, batch_tiles) } else { [gemm.batch, tile] };
        let [whole_bands, in_band] = divide(b, tile, band_tiles);
        let first_row = b.mul(whole_bands, band);
        let rows_left = b.sub(rows, first_row);
        let thickness = if band == 1 { b.s32(1) } else { b.min(rows_left, band) };
        emit(b, [batch, first_row, in_band, thickness], depth, share);
    };
    match split {
        1 => b.repeat(group, tiles, groups, |b, tile| emit_tile(b, tile, all_of_k, None)),
        _ => for_each_share(b, gemm, [group, groups, tiles], |b, tile, depth, share| {
            emit_tile(b, tile, depth, Some(share))
        }),
    }
}

/// The quotient and the remainder. A constant divisor needs none of the IR's passes.
fn divide(b: &mut Builder, number: Value, divisor: Value) -> [Value; 2] {
    let quotient = match b[divisor].constant {
        Some(power) if power.is_power_of_two() => return [b.div_index(number, divisor), b.rem_index(number, divisor)],
        // Exact below 2^31 (Granlund and Montgomery, "Division by Invariant Integers using Multiplication").
        Some(divisor) => {
            let (unsigned, shift) = (b.cast(U32, number), divisor.ilog2());
            let high = b.binary(BinaryOp::MulHigh, unsigned, (1u64 << (32 + shift)).div_ceil(divisor) as u32);
            let quotient = b.shr(high, shift);
            b.cast(S32, quotient)
        }
        None => b.div_index(number, divisor),
    };
    let whole = b.mul(quotient, divisor);
    [quotient, b.sub(number, whole)]
}

pub(super) fn divide_by(b: &mut Builder, number: Value, divisor: u32) -> [Value; 2] {
    let divisor = b.s32(divisor);
    divide(b, number, divisor)
}

/// Which run a work-group takes so that, if runs are single pieces, neighbours have the same k of different tiles.
/// Hopper puts neighbours on multiprocessors that can share one read of the L2 cache.
fn piece_by_piece(b: &mut Builder, [group, tiles, run]: [Value; 3], split: u32) -> Value {
    let some = b.max(tiles, 1);
    let [piece, tile] = divide(b, group, some);
    let (reordered, has_piece, is_single) = (b.mad(tile, split, piece), b.lt(piece, split), b.eq(run, 1));
    let is_reordered = b.and(has_piece, is_single);
    b.select(is_reordered, reordered, group)
}

/// The whole rounds, and then the one or two tiles that the work-group's run of pieces lies in.
fn for_each_share(
    b: &mut Builder,
    gemm: &Gemm,
    [group, groups, tiles]: [Value; 3],
    body: impl FnOnce(&mut Builder, Value, Depth, Share),
) {
    let Strategy { split, slices, .. } = gemm.strategy;
    let granule = slices * mainloop::granule(&gemm.problem, &gemm.strategy);
    let granules = b.div_ceil(gemm.k, split * granule);
    let piece_length = b.mul(granules, granule);

    let rounds = b.div_index(tiles, groups);
    let whole_tiles = b.mul(rounds, groups);
    let cut_tiles = b.sub(tiles, whole_tiles);
    let (all_pieces, rounding) = (b.mul(cut_tiles, split), b.sub(groups, 1));
    let rounded = b.add(all_pieces, rounding);
    let run = b.div_index(rounded, groups);
    let in_line = if gemm.target.xe().is_some() { group } else { piece_by_piece(b, [group, cut_tiles, run], split) };
    let first = b.mul(in_line, run);
    let next = b.add(first, run);
    let [first, end] = [first, next].map(|piece| b.min(piece, all_pieces));
    // An empty run ends where a tile does, so it has no turn.
    let (first_tile, end_tile) = (b.div_index(first, split), b.div_ceil(end, split));

    let start = b.sub(first_tile, rounds);
    b.repeat(start, end_tile, 1, |b, turn| {
        let (is_whole, round, base) = (b.lt(turn, first_tile), b.sub(turn, start), b.mul(turn, split));
        let [from, to] = [(first, 0), (end, split)].map(|(piece, if_whole)| {
            let in_tile = b.sub(piece, base);
            let (bound, clamped) = (b.s32(if_whole), b.max(in_tile, 0));
            let clamped = b.min(clamped, split);
            b.select(is_whole, bound, clamped)
        });
        let (whole_tile, cut_tile) = (b.mad(round, groups, group), b.add(whole_tiles, turn));
        let tile = b.select(is_whole, whole_tile, cut_tile);
        let [start, end] = [from, to].map(|piece| b.mul(piece, piece_length));
        let end = b.min(end, gemm.k);
        let (depth, pieces) = (Depth { start, length: b.sub(end, start) }, b.sub(to, from));
        body(b, tile, depth, Share { tile: turn, pieces, run, group: in_line });
    });
}

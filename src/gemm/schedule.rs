//! Which tiles of C, and which part of their k, a work-group computes; and the grid that goes with it.
//!
//! Tiles are numbered down a band of `strategy.band` rows of tiles, then across it, then band by band. Persistent
//! work-groups take them in rounds. With `strategy.split`, the tiles that do not fill a last round are each cut into
//! that many *pieces* of k, and every work-group takes an equal run of the pieces. That is split-k if there are groups
//! enough for a piece each, and stream-k if not.

use super::interface::Gemm;
use super::{Strategy, mainloop};
use crate::ir::{Builder, Builtin, Value};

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
pub(super) struct Job {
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
    /// The pieces in a work-group's run.
    pub run: Value,
}

/// Work-groups along x and y for each of `batches` matrices, with a row-major C.
pub(super) fn grid(strategy: &Strategy, m: u64, n: u64, batches: u64) -> [u64; 2] {
    let [height, width] = strategy.group_tile().map(u64::from);
    let (rows, cols, band) = (m.div_ceil(height), n.div_ceil(width), u64::from(strategy.band));
    match u64::from(strategy.persistent) {
        0 => [band * cols, rows.div_ceil(band)],
        // A group that has a matrix to itself cuts no tile, so those that use the workspace are at most `groups`.
        groups => [(rows * cols * u64::from(strategy.split)).min(groups / batches).max(1), 1],
    }
}

/// The persistent work-groups of earlier matrices, which lie along y and z.
pub(super) fn groups_before(b: &mut Builder) -> Value {
    let [y, z] = [1, 2].map(|axis| b.builtin(Builtin::GroupId(axis)));
    let [width, height] = [0, 1].map(|axis| b.builtin(Builtin::GroupCount(axis)));
    let matrix = b.mad(z, height, y);
    b.mul(matrix, width)
}

/// Emits `body` for each of this work-group's jobs. Unless the strategy is persistent, a tile of the last band may lie
/// below C.
pub(super) fn for_each_job(b: &mut Builder, gemm: &Gemm, body: impl FnOnce(&mut Builder, Job)) {
    let Strategy { band, persistent, split, .. } = gemm.strategy;
    let [height, width] = gemm.strategy.group_tile();
    let origin_in_band = |b: &mut Builder, first_row: Value, in_band: Value, thickness: Value| {
        let (down, across) = (b.rem_index(in_band, thickness), b.div_index(in_band, thickness));
        let row = b.add(first_row, down);
        [b.mul(row, height), b.mul(across, width)]
    };
    let (group, depth) = (b.builtin(Builtin::GroupId(0)), Depth { start: b.s32(0), length: gemm.k });
    if persistent == 0 {
        let y = b.builtin(Builtin::GroupId(1));
        let (first_row, thickness) = (b.mul(y, band), b.s32(band));
        let origin = origin_in_band(b, first_row, group, thickness);
        return body(b, Job { origin, depth, share: None });
    }
    let (rows, cols) = (b.div_ceil(gemm.m, height), b.div_ceil(gemm.n, width));
    let (tiles, band_tiles, groups) = (b.mul(rows, cols), b.mul(cols, band), b.builtin(Builtin::GroupCount(0)));
    let origin_of = |b: &mut Builder, tile: Value| {
        let (whole_bands, in_band) = (b.div_index(tile, band_tiles), b.rem_index(tile, band_tiles));
        let first_row = b.mul(whole_bands, band);
        let rows_left = b.sub(rows, first_row);
        let thickness = if band == 1 { b.s32(1) } else { b.min(rows_left, band) };
        origin_in_band(b, first_row, in_band, thickness)
    };
    if split == 1 {
        return b.repeat(group, tiles, groups, |b, tile| {
            let origin = origin_of(b, tile);
            body(b, Job { origin, depth, share: None });
        });
    }
    for_each_share(b, gemm, [group, groups, tiles], |b, tile, depth, share| {
        let origin = origin_of(b, tile);
        body(b, Job { origin, depth, share: Some(share) });
    });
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
    let first = b.mul(group, run);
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
        body(b, tile, depth, Share { tile: turn, pieces, run });
    });
}

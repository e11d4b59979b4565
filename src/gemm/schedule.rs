//! Which tiles of C a work-group computes, and the grid that goes with it.
//!
//! Tiles are numbered down a band of `strategy.band` rows of tiles, then across it, then band by band.

use super::Strategy;
use super::interface::Gemm;
use crate::ir::{Builder, Builtin, Value};

/// Work-groups along x, y and z, for a row-major C.
pub(super) fn grid(strategy: &Strategy, m: u64, n: u64) -> [u64; 3] {
    let [height, width] = strategy.group_tile().map(u64::from);
    let (rows, cols, band) = (m.div_ceil(height), n.div_ceil(width), u64::from(strategy.band));
    match strategy.persistent {
        0 => [band * cols, rows.div_ceil(band), 1],
        groups => [(rows * cols).min(groups.into()), 1, 1],
    }
}

/// Emits `body` for each of this work-group's tiles, given its first row and column.
/// Unless the strategy is persistent, a tile of the last band may lie below C.
pub(super) fn for_each_tile(b: &mut Builder, gemm: &Gemm, body: impl FnOnce(&mut Builder, [Value; 2])) {
    let Strategy { band, persistent, .. } = gemm.strategy;
    let [height, width] = gemm.strategy.group_tile();
    let emit = |b: &mut Builder, first_row: Value, in_band: Value, thickness: Value| {
        let (down, across) = (b.rem_index(in_band, thickness), b.div_index(in_band, thickness));
        let row = b.add(first_row, down);
        let origin = [b.mul(row, height), b.mul(across, width)];
        body(b, origin);
    };
    let x = b.builtin(Builtin::GroupId(0));
    if persistent == 0 {
        let y = b.builtin(Builtin::GroupId(1));
        let (first_row, thickness) = (b.mul(y, band), b.s32(band));
        return emit(b, first_row, x, thickness);
    }
    let (rows, cols) = (b.div_ceil(gemm.m, height), b.div_ceil(gemm.n, width));
    let (tiles, band_tiles) = (b.mul(rows, cols), b.mul(cols, band));
    b.repeat(x, tiles, persistent, |b, tile| {
        let (whole_bands, in_band) = (b.div_index(tile, band_tiles), b.rem_index(tile, band_tiles));
        let first_row = b.mul(whole_bands, band);
        let rows_left = b.sub(rows, first_row);
        let thickness = b.min(rows_left, band);
        emit(b, first_row, in_band, thickness);
    });
}

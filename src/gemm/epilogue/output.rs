//! Converts a block of results to C's type, and stores it.

use super::blocks::{Block, read_as, row_major};
use crate::gemm::interface::Gemm;
use crate::gemm::pack::Panels;
use crate::ir::{Builder, Compare, Place, Tile, Value};
use crate::layout::{Axis, Layout};
use crate::ops::convert;
use crate::types::DataType::{self, F32, U8, U32};
use smallvec::SmallVec;

/// The block's registers hold `held`.
pub(super) fn store(b: &mut Builder, gemm: &Gemm, block: &Block, held: DataType) {
    let dtype = gemm.problem.c.dtype;
    let mut pieces: SmallVec<[Tile; 8]> = block.pieces.iter().map(|&piece| read_as(b, piece, held)).collect();
    if gemm.problem.c.is_packed {
        clear_padding(b, gemm, block, &pieces);
    }
    if dtype.bits() >= 8 {
        let (result, place) = (joined(b, &pieces, dtype), in_memory(b, gemm, block.place));
        return b.store(result, place);
    }
    pieces.iter_mut().for_each(|piece| *piece = paired(b, gemm, *piece));
    let (bytes, Place { view, origin, offset }) = (joined(b, &pieces, U8), block.place);
    let place = Place { view, origin: [origin[0], b.div_index(origin[1], 2)], offset: [offset[0], offset[1] / 2] };
    let odd = b.rem_index(gemm.n, 2);
    let is_odd = b.compare(odd, Compare::Ne, 0);
    b.when(is_odd, |b| keep_last_half(b, gemm, bytes, place));
    b.store(bytes, place);
}

/// Where loads and stores find the block at this place in C.
pub(super) fn in_memory(b: &mut Builder, gemm: &Gemm, place: Place) -> Place {
    if gemm.problem.c.is_packed {
        Panels::new(b, place.view, Axis::Col).plain_place(b, &gemm.target, place)
    } else {
        place
    }
}

/// What follows the stores of all `parts`.
pub(super) fn end(b: &mut Builder, gemm: &Gemm, parts: &[(Tile, Place)]) {
    if gemm.problem.c.is_packed {
        let ([rows, cols], origin) = (b[parts[0].0].layout.shape(), parts[0].1.origin);
        Panels::new(b, gemm.c, Axis::Col).clear_tail(b, &gemm.target, origin, [rows, cols * parts.len() as u32]);
    }
}

/// The columns of a packed C's last block that lie past n are a later product's padding along k.
fn clear_padding(b: &mut Builder, gemm: &Gemm, block: &Block, pieces: &[Tile]) {
    let (spare, room) = (b.rem_index(gemm.n, block.layout.shape()[Axis::Col]), b.sub(gemm.n, block.place.origin[1]));
    let is_ragged = b.compare(spare, Compare::Ne, 0);
    b.when(is_ragged, |b| {
        for (&piece, (_, corner)) in pieces.iter().zip(block.corners()) {
            let (layout, room) = (b[piece].layout, b.sub(room, block.place.moved(corner).offset[1]));
            b.update_tile(piece, vector_lanes(gemm), |b, x, _| {
                let col = b.positions(&layout, 0, b[x].length)[1];
                let is_inside = b.lt(col, room);
                b.select(is_inside, x, 0)
            });
        }
    });
}

/// The pieces side by side.
fn joined(b: &mut Builder, pieces: &[Tile], dtype: DataType) -> Tile {
    let layout = b[pieces[0]].layout;
    if let &[piece] = pieces {
        return b.converted(piece, dtype, layout);
    }
    let shape @ [rows, cols] = layout.shape();
    let whole = b.tile(dtype, row_major([rows, cols * pieces.len() as u32]));
    for (index, &piece) in (0..).zip(pieces) {
        let part = b.part(whole, [0, index * cols], shape);
        b.convert(part, piece);
    }
    whole
}

fn vector_lanes(gemm: &Gemm) -> u32 {
    gemm.target.xe().map_or(gemm.target.subgroup_size(), |generation| generation.grf_bytes / 2)
}

/// The bytes that hold a piece's 4-bit elements, two neighbours of a row in each.
fn paired(b: &mut Builder, gemm: &Gemm, piece: Tile) -> Tile {
    let (from, lanes) = (b[piece].layout, vector_lanes(gemm));
    // The digit that tells the two apart goes, and all above it move down.
    let pair = from.run(Axis::Col).stride;
    let [rows, cols] = Axis::BOTH.map(|axis| {
        let halve = |(size, stride)| match stride {
            _ if stride == pair => (size / 2, stride),
            _ if stride > pair => (size, stride / 2),
            _ => (size, stride),
        };
        from.modes(axis).iter().map(|mode| halve((mode.size, mode.stride))).collect::<SmallVec<[_; 4]>>()
    });
    let to = Layout::new(&rows, &cols);
    let bytes = b.tile(U8, to);
    for (slot, length) in b[bytes].runs(lanes) {
        let source = |slot: u32| {
            let [row, col] = to.position(slot);
            from.slot([row, 2 * col])
        };
        let (first, apart) = (source(slot), pair.max(length));
        let [front, back] = [first, first + apart].map(|slot| {
            let x = b.read_tile(piece, slot, length);
            let x = b.saturate(F32, x);
            convert::encode(b, gemm.problem.c.dtype, x)
        });
        let [low, high] = [0, pair.min(length)].map(|skip| {
            b.permute(front, back, &(slot..slot + length).map(|slot| source(slot) - first + skip).collect::<Vec<_>>())
        });
        let high = b.shl(high, 4);
        let both = b.or(low, high);
        let both = b.cast(U8, both);
        b.write_tile(bytes, slot, both);
    }
    bytes
}

/// A line of an odd length ends in half a byte. The other half is not C's, and stays as it was.
fn keep_last_half(b: &mut Builder, gemm: &Gemm, bytes: Tile, place: Place) {
    let layout = b[bytes].layout;
    let (old, last) = (b.tile(U8, layout), b.div_index(gemm.n, 2));
    b.load(old, place);
    let first = b.add(place.origin[1], place.offset[1]);
    let last = b.sub(last, first);
    b.update_tile(bytes, vector_lanes(gemm), |b, new: Value, slot| {
        let length = b[new].length;
        let (col, old) = (b.positions(&layout, slot, length)[1], b.read_tile(old, slot, length));
        let [new, old] = [new, old].map(|byte| b.cast(U32, byte));
        let (low, high, is_last) = (b.and(new, 0x0f), b.and(old, 0xf0), b.eq(col, last));
        let mixed = b.or(low, high);
        let byte = b.select(is_last, mixed, new);
        b.cast(U8, byte)
    });
}

//! Holds what observed work-groups write, so that they see it and the buffers stay as they were.

use foldhash::fast::FixedState;
use std::collections::HashMap;
use std::ops::Range;

const CHUNK_BYTES: usize = 64;

#[derive(Default)]
pub struct Overlay {
    /// The bytes at each multiple of [`CHUNK_BYTES`], and a bit for each that was written.
    chunks: HashMap<u64, ([u8; CHUNK_BYTES], u64), FixedState>,
}

/// Cuts an access into the chunks that it touches: the number of each, where in it the piece starts, and the piece.
fn pieces(address: u64, length: usize) -> impl Iterator<Item = (u64, usize, Range<usize>)> {
    let (first, skipped) = (address / CHUNK_BYTES as u64, address as usize % CHUNK_BYTES);
    (0..(skipped + length).div_ceil(CHUNK_BYTES)).map(move |index| {
        let piece = (index * CHUNK_BYTES).saturating_sub(skipped)..((index + 1) * CHUNK_BYTES - skipped).min(length);
        (first + index as u64, if index == 0 { skipped } else { 0 }, piece)
    })
}

impl Overlay {
    pub(super) fn write(&mut self, address: u64, data: &[u8]) {
        for (number, start, piece) in pieces(address, data.len()).filter(|piece| !piece.2.is_empty()) {
            let (bytes, written) = self.chunks.entry(number).or_insert(([0; CHUNK_BYTES], 0));
            *written |= u64::MAX >> (CHUNK_BYTES - piece.len()) << start;
            bytes[start..][..piece.len()].copy_from_slice(&data[piece]);
        }
    }

    /// Puts what was written over `data`, which was read from the buffer.
    pub(super) fn patch(&self, address: u64, data: &mut [u8]) {
        for (number, start, piece) in pieces(address, data.len()) {
            let Some((bytes, written)) = self.chunks.get(&number) else { continue };
            for (at, byte) in (start..).zip(&mut data[piece]).filter(|(at, _)| written >> at & 1 != 0) {
                *byte = bytes[at];
            }
        }
    }
}

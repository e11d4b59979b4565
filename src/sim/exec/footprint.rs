//! The register bytes that an instruction reads and writes.

use smallvec::SmallVec;
use std::ops::Range;

/// Registers are followed in lines of 64 bytes, whatever their size, so that a line's bytes are the bits of a `u64`.
pub const LINE_BYTES: usize = 64;
/// The lines of general registers. Those of architecture registers come after them.
pub const GRF_LINES: usize = 512;

/// A set of lines of general registers, in which those 256 apart count as one.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct LineSet([u64; 4]);

impl LineSet {
    #[inline]
    pub fn meets(&self, other: &Self) -> bool {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        a & e | b & f | c & g | d & h != 0
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        self.0 = [a | e, b | f, c | g, d | h];
    }
}

/// The same bytes of consecutive lines.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    first: u16,
    end: u16,
    pub bytes: u64,
}

impl Span {
    #[inline]
    pub fn lines(&self) -> Range<usize> {
        self.first.into()..self.end.into()
    }
}

/// A set of register bytes.
#[derive(Debug, Clone, Default)]
pub struct Footprint {
    pub(super) lines: LineSet,
    pub(super) spans: SmallVec<[Span; 3]>,
}

impl Footprint {
    pub(super) fn of(start: usize, length: usize) -> Self {
        let mut footprint = Self::default();
        footprint.add(start, length);
        footprint
    }

    pub(super) fn add(&mut self, mut start: usize, length: usize) {
        let end = start + length;
        while start < end {
            let (line, byte) = (start / LINE_BYTES, start % LINE_BYTES);
            let count = (end - start).min(LINE_BYTES - byte);
            let bytes = u64::MAX >> (LINE_BYTES - count) << byte;
            if line < GRF_LINES {
                self.lines.0[line / 64 % 4] |= 1 << (line % 64);
            }
            match self.spans.last_mut() {
                Some(last) if last.lines() == (line..line + 1) => last.bytes |= bytes,
                Some(last) if last.lines().end == line && last.bytes == bytes => last.end += 1,
                _ => self.spans.push(Span { first: line as u16, end: line as u16 + 1, bytes }),
            }
            start += count;
        }
    }

    /// A byte of the general registers that is in both.
    #[inline]
    pub(super) fn shared_byte(&self, other: &Self) -> Option<usize> {
        if !self.lines.meets(&other.lines) {
            return None;
        }
        self.spans.iter().find_map(|a| {
            other.spans.iter().find_map(|b| {
                let (line, bytes) = (usize::from(a.first.max(b.first)), a.bytes & b.bytes);
                (bytes != 0 && line < usize::from(a.end.min(b.end)).min(GRF_LINES))
                    .then(|| line * LINE_BYTES + bytes.trailing_zeros() as usize)
            })
        })
    }

    /// The 32-byte pieces of general registers that it touches. One that two operands share may come twice.
    pub fn pieces(&self) -> impl Iterator<Item = usize> {
        self.spans.iter().flat_map(|span| {
            let is_touched = move |half: &usize| (span.bytes >> (32 * half)) as u32 != 0;
            let lines = span.lines().filter(|&line| line < GRF_LINES);
            lines.flat_map(move |line| (0..2).filter(is_touched).map(move |half| 2 * line + half))
        })
    }
}

/// The registers of one instruction.
#[derive(Debug, Clone, Default)]
pub struct Usage {
    pub reads: Footprint,
    pub writes: Footprint,
}

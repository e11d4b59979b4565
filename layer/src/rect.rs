//! The geometry of rectangular transfers.

use crate::memory::Span;
use crate::status::{Result, fail};
use opencl_sys::CL_INVALID_VALUE;
use std::ptr;

/// A box of bytes in pitched memory.
#[derive(Clone, Copy)]
pub struct Rect {
    /// Of the first byte.
    pub offset: usize,
    /// From the first byte to past the last.
    pub len: usize,
    region: [usize; 3],
    row_pitch: usize,
    slice_pitch: usize,
}

impl Rect {
    /// A pitch of 0 means no padding.
    pub fn new(origin: [usize; 3], region: [usize; 3], row_pitch: usize, slice_pitch: usize) -> Result<Self> {
        let row_pitch = if row_pitch == 0 { region[0] } else { row_pitch };
        let slice = region[1].saturating_mul(row_pitch);
        let slice_pitch = if slice_pitch == 0 { slice } else { slice_pitch };
        if region.contains(&0) || row_pitch < region[0] || slice_pitch < slice || slice_pitch % row_pitch != 0 {
            fail!(
                CL_INVALID_VALUE,
                "the region {region:?} is empty or does not suit pitches {row_pitch}, {slice_pitch}"
            );
        }
        let locate =
            |[x, y, z]: [usize; 3]| z.checked_mul(slice_pitch)?.checked_add(y.checked_mul(row_pitch)?)?.checked_add(x);
        let (Some(offset), Some(len)) = (locate(origin), locate([region[0], region[1] - 1, region[2] - 1])) else {
            fail!(CL_INVALID_VALUE, "the region {region:?} at {origin:?} is larger than memory");
        };
        Ok(Self { offset, len, region, row_pitch, slice_pitch })
    }

    /// The rows' addresses, which ascend.
    fn rows(self, span: &Span) -> impl Iterator<Item = *mut u8> {
        assert_eq!(span.len(), self.len);
        let row = move |y, z| span.start().wrapping_add(z * self.slice_pitch + y * self.row_pitch);
        (0..self.region[2]).flat_map(move |z| (0..self.region[1]).map(move |y| row(y, z)))
    }
}

/// A copy between two boxes of one shape, each with the span from its first byte to its last.
pub struct RectCopy {
    pub from: (Rect, Span),
    pub to: (Rect, Span),
}

impl RectCopy {
    pub fn overlaps(&self) -> bool {
        let (mut from, mut to) = (self.from.0.rows(&self.from.1).peekable(), self.to.0.rows(&self.to.1).peekable());
        while let (Some(&source), Some(&destination)) = (from.peek(), to.peek()) {
            if source.addr().abs_diff(destination.addr()) < self.from.0.region[0] {
                return true;
            }
            let _passed = if source < destination { from.next() } else { to.next() };
        }
        false
    }

    pub fn run(&self) {
        assert_eq!(self.from.0.region, self.to.0.region);
        for (source, destination) in self.from.0.rows(&self.from.1).zip(self.to.0.rows(&self.to.1)) {
            // SAFETY: every row lies inside its span.
            unsafe { ptr::copy(source, destination, self.from.0.region[0]) }
        }
    }
}

//! The host memory that a launch may touch, and the surfaces that name parts of it.

use crate::sim::Buffer;
use crate::sim::exec::{Outcome, Trap};
use std::ops::Range;

/// A range of one buffer, addressed from 0.
#[derive(Debug, Clone, Copy, Default)]
pub struct Surface {
    pub(super) base: u64,
    pub(super) length: u64,
}

#[derive(Default)]
pub struct AddressSpace {
    /// They keep alive all that the ranges and surfaces cover. Each has a name for reports.
    buffers: Vec<(Buffer, String)>,
    /// In order, and with no overlap.
    ranges: Vec<Range<u64>>,
    pub heap: Surface,
    pub bound: Vec<(usize, Surface)>,
    pub bindless: Vec<Surface>,
}

fn range_of(buffer: &Buffer) -> Range<u64> {
    buffer.as_ptr() as u64..buffer.as_ptr() as u64 + buffer.len() as u64
}

impl AddressSpace {
    /// Lets kernels touch a buffer, and returns the surface of its bytes from `offset` on.
    pub fn add(&mut self, buffer: &Buffer, offset: usize, name: String) -> Surface {
        let mut range = range_of(buffer);
        let base = range.end.min(range.start.saturating_add(offset as u64));
        let surface = Surface { base, length: range.end - base };
        // Views of one allocation merge where they overlap. Neighbours do not, for an access must stay in one buffer.
        let first = self.ranges.partition_point(|other| other.end <= range.start);
        let end = first.max(self.ranges.partition_point(|other| other.start < range.end));
        for other in &self.ranges[first..end] {
            range = range.start.min(other.start)..range.end.max(other.end);
        }
        if !range.is_empty() {
            self.ranges.splice(first..end, [range]);
        }
        self.buffers.push((buffer.clone(), name));
        surface
    }

    /// The range that holds all of some bytes.
    pub(super) fn find(&self, address: u64, length: u64) -> Outcome<Range<u64>> {
        match self.ranges.get(self.ranges.partition_point(|range| range.end <= address)) {
            Some(range) if range.start <= address && length <= range.end - address => Ok(range.clone()),
            _ => Err(self.out_of_bounds(address, length)),
        }
    }

    /// The end of a buffer that some bytes run past, if they stay in the last page that the driver would give it.
    pub(super) fn end_in_page(&self, address: u64, length: u64) -> Option<u64> {
        let range = self.ranges.iter().rev().find(|range| range.start <= address)?;
        (address.checked_add(length)? - range.start <= (range.end - range.start).next_multiple_of(4096))
            .then_some(range.end)
    }

    #[cold]
    pub(super) fn out_of_bounds(&self, address: u64, length: u64) -> Trap {
        let distance = |range: Range<u64>| range.start.saturating_sub(address).max(address.saturating_sub(range.end));
        match self.buffers.iter().min_by_key(|(buffer, _)| distance(range_of(buffer))) {
            Some((buffer, name)) if distance(range_of(buffer)) < 1 << 32 => Trap::new(format_args!(
                "access out of bounds: {length} bytes at offset {} of {name}, which has {} bytes",
                address.wrapping_sub(range_of(buffer).start) as i64,
                buffer.len()
            )),
            _ => Trap::new(format_args!("access out of bounds: {length} bytes at {address:#x}, which is in no buffer")),
        }
    }
}

//! Tells which buffer of a launch an address is in.

use crate::sim::isa::{Operation, Space};
use crate::sim::{Arg, Launch, Touch};
use std::ops::Range;

/// Traffic is estimated by stream: the reads, or the writes, of one region.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stream(pub usize);

impl Stream {
    pub fn region(self) -> usize {
        self.0 / 2
    }

    pub fn is_write(self) -> bool {
        self.0 % 2 == 1
    }
}

/// The region of a thread's scratch and private memory.
pub const OWN: usize = 0;
/// The region of what all threads share and the caller did not give: arguments and a program's variables.
pub const COMMON: usize = 1;
/// The first region that is a buffer.
pub const BUFFERS: usize = 2;

/// The buffers, in order. Those that overlap are one.
pub struct Regions(Vec<Range<u64>>);

impl Regions {
    pub fn of(launch: &Launch) -> Self {
        let given =
            launch.args.iter().filter_map(|arg| if let Arg::Buffer { buffer, .. } = arg { Some(buffer) } else { None });
        let mut ranges: Vec<_> = given
            .chain(&launch.reachable)
            .map(|buffer| buffer.as_ptr() as u64..buffer.as_ptr() as u64 + buffer.len() as u64)
            .collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, merged| {
            let overlaps = next.start < merged.end;
            merged.end = if overlaps { merged.end.max(next.end) } else { merged.end };
            overlaps
        });
        Self(ranges)
    }

    pub fn streams(&self) -> usize {
        2 * (BUFFERS + self.0.len())
    }

    /// The size of a region that is a buffer.
    pub fn bytes(&self, region: usize) -> Option<u64> {
        region.checked_sub(BUFFERS).map(|index| self.0[index].end - self.0[index].start)
    }

    pub fn stream(&self, touch: &Touch) -> Stream {
        let index = self.0.partition_point(|range| range.end <= touch.address);
        let region = match touch.space {
            _ if touch.is_private() => OWN,
            Space::Flat if self.0.get(index).is_some_and(|range| range.start <= touch.address) => BUFFERS + index,
            _ => COMMON,
        };
        Stream(2 * region + usize::from(touch.operation == Operation::Store))
    }
}

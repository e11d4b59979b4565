//! Finds races on shared local memory: two threads touch a byte, one writes it, and no barrier orders them.
//!
//! Each thread has a vector clock, which barriers pass on, so split and named barriers order what they should. Each dword
//! remembers its last write and two reads. What it forgets can hide a race, but never makes one up.

use crate::sim::exec::{Outcome, trap};

/// An access: when, by which thread, to which bytes of the dword. Time 0 is before everything.
#[derive(Clone, Copy, Default)]
struct Stamp {
    time: u32,
    thread: u8,
    bytes: u8,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Stamp,
    reads: [Stamp; 2],
}

#[derive(Default)]
pub struct Races {
    cells: Vec<Cell>,
    /// For each thread, the time of every thread up to which it is ordered after that one.
    clocks: Vec<Vec<u32>>,
}

impl Races {
    pub fn reset(&mut self, threads: usize) {
        self.cells.clear();
        self.clocks.resize(threads, Vec::new());
        for (thread, clock) in self.clocks.iter_mut().enumerate() {
            clock.clear();
            clock.extend((0..threads).map(|other| u32::from(other == thread)));
        }
    }

    /// A thread signals a barrier, which takes on all that it has done.
    pub fn release(&mut self, thread: usize, barrier: &mut Vec<u32>) {
        barrier.resize(self.clocks.len(), 0);
        merge(barrier, &self.clocks[thread]);
        self.clocks[thread][thread] = self.clocks[thread][thread].saturating_add(1);
    }

    /// A thread's wait on a barrier ends.
    pub fn acquire(&mut self, thread: usize, barrier: &[u32]) {
        merge(&mut self.clocks[thread], barrier);
    }

    pub fn access(&mut self, thread: usize, start: usize, length: usize, writes: bool) -> Outcome {
        let end = start + length;
        if self.cells.len() < end.div_ceil(4) {
            self.cells.resize(end.div_ceil(4), Cell::default());
        }
        let clock = &self.clocks[thread][..];
        let is_unordered = |stamp: Stamp| stamp.time > clock[usize::from(stamp.thread)];
        for (cell, at) in self.cells[start / 4..end.div_ceil(4)].iter_mut().zip((start & !3..).step_by(4)) {
            let bytes = (15 << start.saturating_sub(at)) & (15 >> (at + 4).saturating_sub(end));
            let now = Stamp { time: clock[thread], thread: thread as u8, bytes };
            let conflicts = |stamp: Stamp| is_unordered(stamp) && stamp.bytes & bytes != 0;
            let reader = cell.reads.into_iter().find(|&read| writes && conflicts(read));
            if let Some((other, did)) =
                conflicts(cell.write).then_some((cell.write, "wrote")).or(reader.map(|read| (read, "read")))
            {
                trap!(
                    "race on shared local memory: it {} byte {:#x}, which thread {} {did} with no barrier in between",
                    if writes { "writes" } else { "reads" },
                    at + (other.bytes & bytes).trailing_zeros() as usize,
                    other.thread
                );
            }
            let slot = match writes {
                true => &mut cell.write,
                false if is_unordered(cell.reads[0]) => &mut cell.reads[1],
                false => &mut cell.reads[0],
            };
            let is_same_moment = (slot.time, slot.thread) == (now.time, now.thread);
            *slot = Stamp { bytes: if is_same_moment { slot.bytes | bytes } else { bytes }, ..now };
        }
        Ok(())
    }
}

fn merge(clock: &mut [u32], other: &[u32]) {
    clock.iter_mut().zip(other).for_each(|(time, other)| *time = (*time).max(*other));
}

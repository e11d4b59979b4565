//! Dependencies on the in-order pipes, which are waited for by distance.
//!
//! Only the last few instructions of a pipe can be unfinished, so they are simply kept and searched.

use super::uses::{Uses, overlap};
use crate::target::Target;
use crate::xe::isa::{ArfSet, Pipe};

/// The most that an annotation can say. Waiting for a later instruction of the pipe covers an earlier one.
const MAX_DISTANCE: u32 = 7;
/// More than any pipe's depth.
const HISTORY: usize = 32;
/// The hardware orders flags and accumulators within a pipe, but a0 and s0 are like general registers.
const UNTRACKED: ArfSet = ArfSet::ADDRESS.union(ArfSet::SCALARS);

pub(super) type Distance = Option<(Pipe, u8)>;

/// An instruction has finished once this many more have entered its pipe (IGC: `SWSB_MAX_*_DEPENDENCE_DISTANCE`).
fn depth(pipe: Pipe) -> u32 {
    match pipe {
        Pipe::Long => 14,
        Pipe::Math => 18,
        _ => 10,
    }
}

/// Rules out most overlaps at once: a bit for each register, modulo 64. The architecture registers share r0's.
#[derive(Clone, Copy, Default)]
struct Summary {
    writes: u64,
    reads: u64,
}

#[derive(Clone, Default)]
pub(super) struct Entry {
    summary: Summary,
    uses: Uses,
    /// Writes of single bytes to one word are not kept in order even within a pipe.
    writes_bytes: bool,
    is_manual: bool,
}

impl Entry {
    #[inline]
    pub fn new(uses: &Uses, grf_shift: u32, writes_bytes: bool, is_manual: bool) -> Self {
        let registers = |bytes: &std::ops::Range<u32>| match bytes.is_empty() {
            true => 0,
            false => {
                let (first, last) = (bytes.start >> grf_shift, (bytes.end - 1) >> grf_shift);
                (u64::MAX >> 63u32.saturating_sub(last - first)).rotate_left(first)
            }
        };
        let [first, second, third] = &uses.read;
        let summary = Summary {
            writes: registers(&uses.written) | u64::from(!uses.architectural.writes.is_empty()),
            reads: registers(first)
                | registers(second)
                | registers(third)
                | u64::from(!uses.architectural.reads.is_empty()),
        };
        Self { summary, uses: uses.clone(), writes_bytes, is_manual }
    }

    fn conflicts_with(&self, earlier: &Self, own_pipe: Option<Pipe>, pipe: Pipe) -> bool {
        let (now, then, same_pipe) = (&self.uses, &earlier.uses, own_pipe == Some(pipe));
        let orders_writes = same_pipe && !self.writes_bytes && !earlier.writes_bytes;
        let (used, had_used) = (now.architectural, then.architectural);
        let architectural = match own_pipe {
            Some(_) if !same_pipe => used.reads & had_used.writes | used.writes & (had_used.reads | had_used.writes),
            _ => used.reads & had_used.writes & UNTRACKED,
        };
        let conflicts = now.read.iter().any(|bytes| overlap(bytes, &then.written))
            || !orders_writes && overlap(&now.written, &then.written)
            || !same_pipe && then.read.iter().any(|bytes| overlap(&now.written, bytes))
            || !architectural.is_empty();
        conflicts && !(self.is_manual && earlier.is_manual)
    }
}

struct History {
    pipe: Pipe,
    depth: u32,
    recent: [Entry; HISTORY],
    issued: u32,
    /// How many of those are known to have finished.
    finished: u32,
    /// How many had been issued after the last with an automatic annotation.
    automatic: u32,
}

impl History {
    fn unfinished(&self) -> u32 {
        (self.issued - self.finished).min(self.depth)
    }
}

pub(super) struct InOrder {
    pipes: Vec<History>,
}

/// One wait that covers both.
pub(super) fn both(a: Distance, b: Distance) -> Distance {
    match (a, b) {
        (Some((a_pipe, a)), Some((b_pipe, b))) => Some((if a_pipe == b_pipe { a_pipe } else { Pipe::All }, a.min(b))),
        _ => a.or(b),
    }
}

impl InOrder {
    pub fn new(target: &Target) -> Self {
        let history = |&pipe| History {
            pipe,
            depth: depth(pipe),
            recent: Default::default(),
            issued: 0,
            finished: 0,
            automatic: 0,
        };
        Self { pipes: Pipe::of(target).iter().map(history).collect() }
    }

    /// What an instruction must wait for. `own_pipe` is where it runs, if that is in order.
    #[inline]
    pub fn find(&self, entry: &Entry, own_pipe: Option<Pipe>) -> Distance {
        let (mut wait, Summary { writes, reads }) = (None, entry.summary);
        for history in &self.pipes {
            let after_reads = if own_pipe == Some(history.pipe) { 0 } else { writes };
            for distance in 1..history.unfinished() + 1 {
                let earlier = &history.recent[(history.issued - distance) as usize % HISTORY];
                let may_conflict = (reads | writes) & earlier.summary.writes | after_reads & earlier.summary.reads != 0;
                if may_conflict && entry.conflicts_with(earlier, own_pipe, history.pipe) {
                    wait = both(wait, Some((history.pipe, distance.min(MAX_DISTANCE) as u8)));
                    break;
                }
            }
        }
        wait
    }

    /// The wait after which nothing is in flight, or with `only_automatic`, nothing but manual instructions.
    pub fn drain(&self, only_automatic: bool) -> Distance {
        let is_busy = |history: &&History| {
            history.issued - if only_automatic { history.automatic } else { history.issued } < history.unfinished()
        };
        self.pipes.iter().filter(is_busy).fold(None, |wait, history| both(wait, Some((history.pipe, 1))))
    }

    #[inline]
    pub fn waited(&mut self, wait: Distance) {
        let Some((pipe, distance)) = wait else { return };
        for history in self.pipes.iter_mut().filter(|history| pipe == history.pipe || pipe == Pipe::All) {
            history.finished = history.finished.max((history.issued + 1).saturating_sub(distance.max(1).into()));
        }
    }

    #[inline]
    pub fn issue(&mut self, pipe: Pipe, entry: Entry) {
        let Some(history) = self.pipes.iter_mut().find(|history| history.pipe == pipe) else { return };
        if !entry.is_manual {
            history.automatic = history.issued + 1;
        }
        history.recent[history.issued as usize % HISTORY] = entry;
        history.issued += 1;
    }
}

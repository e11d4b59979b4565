//! Dependencies on the in-order pipes, which are waited for by distance.
//!
//! Only the last few instructions of a pipe can be unfinished, so they are simply kept and searched.

use super::uses::{Summary, Uses, overlap};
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

/// `own_pipe` is where the later instruction runs, if that is in order, and `pipe` where the earlier one does.
#[inline(always)]
fn depends(now: &Uses, own_pipe: Option<Pipe>, then: &Uses, pipe: Pipe) -> bool {
    let same_pipe = own_pipe == Some(pipe);
    let orders_writes = same_pipe & !now.writes_bytes & !then.writes_bytes;
    let (used, had_used) = (now.architectural, then.architectural);
    let architectural = match own_pipe {
        Some(_) if !same_pipe => used.reads & had_used.writes | used.writes & (had_used.reads | had_used.writes),
        _ => used.reads & had_used.writes & UNTRACKED,
    };
    let conflicts = now.reads(&then.written)
        | !orders_writes & overlap(&now.written, &then.written)
        | !same_pipe & then.reads(&now.written)
        | !architectural.is_empty();
    conflicts & !(now.is_manual & then.is_manual)
}

struct History {
    pipe: Pipe,
    depth: u32,
    recent: [Uses; HISTORY],
    /// Covers at least the unfinished ones.
    summary: Summary,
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

#[derive(Default)]
pub(super) struct InOrder {
    /// Those that have been used.
    pipes: Vec<History>,
}

/// One wait that covers both.
#[inline]
pub(super) fn both(a: Distance, b: Distance) -> Distance {
    match (a, b) {
        (Some((a_pipe, a)), Some((b_pipe, b))) => Some((if a_pipe == b_pipe { a_pipe } else { Pipe::All }, a.min(b))),
        _ => a.or(b),
    }
}

impl InOrder {
    #[cold]
    fn open(&mut self, pipe: Pipe) -> usize {
        let (recent, summary) = Default::default();
        self.pipes.push(History { pipe, depth: depth(pipe), recent, summary, issued: 0, finished: 0, automatic: 0 });
        self.pipes.len() - 1
    }

    /// What an instruction must wait for. `own_pipe` is where it runs, if that is in order.
    #[inline(always)]
    pub fn find(&mut self, uses: &Uses, own_pipe: Option<Pipe>) -> Distance {
        let mut wait = None;
        'pipes: for history in &mut self.pipes {
            // A pipe keeps a write after its own reads.
            let reads = if own_pipe == Some(history.pipe) { 0 } else { u64::MAX };
            let may_depend_on =
                |earlier: Summary| uses.summary.may_depend_on(Summary { reads: earlier.reads & reads, ..earlier });
            if !may_depend_on(history.summary) {
                continue;
            }
            let mut summary = Summary::default();
            for distance in 1..history.unfinished() + 1 {
                let earlier = &history.recent[(history.issued - distance) as usize % HISTORY];
                if may_depend_on(earlier.summary) && depends(uses, own_pipe, earlier, history.pipe) {
                    wait = both(wait, Some((history.pipe, distance.min(MAX_DISTANCE) as u8)));
                    continue 'pipes;
                }
                summary.add(earlier.summary);
            }
            history.summary = summary;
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

    #[inline(always)]
    pub fn waited(&mut self, wait: Distance) {
        let Some((pipe, distance)) = wait else { return };
        for history in self.pipes.iter_mut().filter(|history| pipe == history.pipe || pipe == Pipe::All) {
            history.finished = history.finished.max((history.issued + 1).saturating_sub(distance.max(1).into()));
        }
    }

    #[inline(always)]
    pub fn issue(&mut self, pipe: Pipe, uses: Uses) {
        let index = self.pipes.iter().position(|history| history.pipe == pipe).unwrap_or_else(|| self.open(pipe));
        let history = &mut self.pipes[index];
        if !uses.is_manual {
            history.automatic = history.issued + 1;
        }
        history.summary.add(uses.summary);
        history.recent[history.issued as usize % HISTORY] = uses;
        history.issued += 1;
    }
}

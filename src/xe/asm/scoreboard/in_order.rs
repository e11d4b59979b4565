//! Dependencies on the in-order pipes, which are waited for by distance.
//!
//! Only the last few instructions of a pipe can be unfinished, so they are simply kept and searched.

use crate::xe::isa::{Inst, Opcode, Pipe};
use std::ops::Range;

/// An instruction has finished once ten more have entered its pipe (IGC: `SWSB_MAX_ALU_DEPENDENCE_DISTANCE`).
const DEPTH: u32 = 10;
/// The most that an annotation can say. Waiting for a later instruction of the pipe covers an earlier one.
const MAX_DISTANCE: u32 = 7;
const PIPES: [Pipe; 2] = [Pipe::Float, Pipe::Int];

#[derive(Clone, Default)]
struct Recent {
    footprints: [Range<u32>; 4],
    /// A bit for each 64 bytes that it writes and reads, modulo 64, to rule out most overlaps at once.
    writes: u64,
    reads: u64,
    /// Writes of single bytes to one word are not kept in order even within a pipe.
    writes_bytes: bool,
    /// Two pipes' writes to one flag register are not kept in order (XeHPC and later), unlike its reads.
    written_flags: u8,
}

#[derive(Default)]
struct History {
    recent: [Recent; 16],
    issued: u32,
    /// How many of those are known to have finished.
    finished: u32,
}

#[derive(Default)]
pub(super) struct InOrder {
    pipes: [History; 2],
    /// The instruction that is being looked at, and its pipe. It enters the history once it has waited.
    entering: Option<(usize, Recent)>,
}

/// For each pipe, the distance to the nearest instruction that must finish first.
#[derive(Clone, Copy, Default)]
pub(super) struct Hazards([Option<u32>; 2]);

fn summary(bytes: &Range<u32>) -> u64 {
    if bytes.is_empty() {
        return 0;
    }
    let (first, last) = (bytes.start / 64, (bytes.end - 1) / 64);
    (u64::MAX >> 63u32.saturating_sub(last - first)).rotate_left(first)
}

fn overlap(a: &Range<u32>, b: &Range<u32>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Recent {
    fn conflicts_with(&self, earlier: &Recent, same_pipe: bool) -> bool {
        let ([written, read @ ..], [was_written, was_read @ ..]) = (&self.footprints, &earlier.footprints);
        let orders_writes = same_pipe && !self.writes_bytes && !earlier.writes_bytes;
        self.reads & earlier.writes != 0 && read.iter().any(|bytes| overlap(bytes, was_written))
            || self.writes & earlier.writes != 0 && !orders_writes && overlap(written, was_written)
            || !same_pipe && self.writes & earlier.reads != 0 && was_read.iter().any(|bytes| overlap(written, bytes))
            || !same_pipe && self.written_flags & earlier.written_flags != 0
    }
}

impl InOrder {
    pub fn find_and_record(&mut self, inst: &Inst, footprints: &[Range<u32>; 4], hazards: &mut Hazards) {
        // On XeHPC and later the destination's type picks the pipe, and 64-bit integers run in the integer one.
        let own_pipe = match inst.opcode {
            Opcode::Send(_) | Opcode::Dpas { .. } | Opcode::Sync(_) => None,
            _ => Some(usize::from(!inst.dst.ty.is_float())),
        };
        let this = Recent {
            footprints: footprints.clone(),
            writes: summary(&footprints[0]),
            reads: summary(&footprints[1]) | summary(&footprints[2]) | summary(&footprints[3]),
            writes_bytes: inst.dst.ty.bytes() == 1,
            written_flags: if inst.condition.is_some() { 1 << (inst.flag.0 / 2) } else { 0 },
        };
        for (pipe, history) in self.pipes.iter().enumerate() {
            let unfinished = (history.issued - history.finished).min(hazards.0[pipe].unwrap_or(DEPTH));
            let conflicts = |&distance: &u32| {
                this.conflicts_with(&history.recent[(history.issued - distance) as usize % 16], own_pipe == Some(pipe))
            };
            hazards.0[pipe] = (1..unfinished + 1).find(conflicts).or(hazards.0[pipe]);
        }
        self.entering = own_pipe.map(|pipe| (pipe, this));
    }

    /// The annotation that clears `hazards`, or with `everything` all that is in flight.
    pub fn wait(&mut self, hazards: Hazards, everything: bool) -> Option<(Pipe, u8)> {
        let wait = match hazards.0 {
            _ if everything => Some((Pipe::All, 1)),
            [Some(float), Some(int)] => Some((Pipe::All, float.min(int))),
            [float, int] => float.map(|distance| (Pipe::Float, distance)).or(int.map(|distance| (Pipe::Int, distance))),
        };
        let wait = wait.map(|(pipe, distance)| (pipe, distance.min(MAX_DISTANCE)));
        if let Some((waited, distance)) = wait {
            for (history, _) in
                self.pipes.iter_mut().zip(PIPES).filter(|&(_, pipe)| waited == pipe || waited == Pipe::All)
            {
                history.finished = history.finished.max((history.issued + 1).saturating_sub(distance));
            }
        }
        if let Some((pipe, recent)) = self.entering.take() {
            let history = &mut self.pipes[pipe];
            history.recent[history.issued as usize % 16] = recent;
            history.issued += 1;
        }
        wait.map(|(pipe, distance)| (pipe, distance as u8))
    }

    /// The annotation, if one is needed, after which nothing is in flight.
    pub fn drain(&mut self) -> Option<(Pipe, u8)> {
        let hazards = Hazards([0, 1].map(|pipe| (self.pipes[pipe].issued > self.pipes[pipe].finished).then_some(1)));
        self.wait(hazards, false)
    }
}

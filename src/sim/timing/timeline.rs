//! What the modelled Xe-core did when, as a Chrome trace, which Perfetto opens.

use super::op::Op;
use super::report::Cause;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::ops::Range;

/// About 30 MB of JSON.
const MAX_STEPS: usize = 250_000;
const GROUPS: usize = 1;
const THREADS: usize = 2;

/// The work-groups of one Xe-core, and each instruction and stall on its first EU.
///
/// Serialized as JSON it is a Chrome trace. That format counts microseconds, and here each stands for a cycle.
#[derive(Debug, Clone, Default)]
pub struct Timeline {
    groups: Vec<(usize, Range<u64>, [u32; 3])>,
    steps: Vec<(usize, Range<u64>, Cause, u32)>,
    /// The mnemonic and the whole text, by address.
    instructions: BTreeMap<u32, (&'static str, String)>,
}

impl Timeline {
    pub(super) fn add_group(&mut self, seat: usize, span: Range<u64>, id: [u32; 3]) {
        self.groups.push((seat, span, id));
    }

    pub(super) fn add_step(&mut self, thread: usize, span: Range<u64>, cause: Cause, op: &Op) {
        if self.steps.len() < MAX_STEPS {
            self.steps.push((thread, span, cause, op.address));
            let text = || (op.instruction.opcode.name(), format!("{:#06x}: {}", op.address, op.instruction));
            self.instructions.entry(op.address).or_insert_with(text);
        }
    }
}

#[derive(Serialize)]
struct Event<'a> {
    #[serde(rename = "ph")]
    phase: char,
    pid: usize,
    tid: usize,
    ts: u64,
    dur: u64,
    cat: &'a str,
    name: &'a str,
    args: BTreeMap<&'a str, String>,
}

impl<'a> Event<'a> {
    fn slice([pid, track]: [usize; 2], span: &Range<u64>, [cat, name]: [&'a str; 2], arg: (&'a str, String)) -> Self {
        // Tracks are numbered across processes.
        let (tid, ts, dur) = (1000 * pid + track, span.start, span.end - span.start);
        Self { phase: 'X', pid, tid, ts, dur, cat, name, args: [arg].into() }
    }

    fn naming(track: [usize; 2], kind: &'a str, name: String) -> Self {
        Self { phase: 'M', ..Self::slice(track, &(0..0), ["__metadata", kind], ("name", name)) }
    }
}

impl Serialize for Timeline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let cut = if self.steps.len() < MAX_STEPS { "" } else { ", cut short" };
        let processes = [(GROUPS, "Modelled Xe-core (1 us = 1 cycle)".into()), (THREADS, format!("Its first EU{cut}"))]
            .map(|(process, name)| Event::naming([process, 0], "process_name", name));
        let seats = self.groups.iter().map(|group| ([GROUPS, group.0], "work-groups"));
        let tracks: BTreeMap<_, _> = seats.chain(self.steps.iter().map(|step| ([THREADS, step.0], "thread"))).collect();
        let tracks =
            tracks.iter().map(|(&track, kind)| Event::naming(track, "thread_name", format!("{kind} {}", track[1])));
        let groups = self.groups.iter().map(|(seat, span, id)| {
            Event::slice([GROUPS, *seat], span, ["work-group"; 2], ("record", format!("{id:?}")))
        });
        let steps = self.steps.iter().map(|(thread, span, cause, address)| {
            let (mnemonic, text) = &self.instructions[address];
            let names = if *cause == Cause::Issue { ["instruction", mnemonic] } else { ["stall", cause.name()] };
            Event::slice([THREADS, *thread], span, names, ("instruction", text.clone()))
        });
        serializer.collect_seq(processes.into_iter().chain(tracks).chain(groups).chain(steps))
    }
}

//! Runs sampled work-groups in the simulator, and records what each thread executed and touched.

use super::hardware::{Hardware, LINE_BYTES, SLM_BANKS};
use super::op::Op;
use super::regions::{BUFFERS, OWN, Regions, Stream};
use super::report::{Bytes, Executed};
use crate::error::{Error, Result, unsupported};
use crate::sim::isa::{Detail, Message, Operation, Space, Target};
use crate::sim::{Checks, Event, Kernel, Launch, Observer, Overlay, Touch, Unit};
use foldhash::fast::FixedState;
use std::collections::HashMap;
use std::ops::Range;

/// The most instructions, and the most lines, that one work-group's trace may hold.
const MAX_ENTRIES: u64 = 1 << 27;
/// What starting a thread and executing a `dpas` cost the simulator, where an instruction or a line costs 1.
pub const THREAD_WORK: u64 = 64;
const SYSTOLIC_WORK: u64 = 8;

/// What one execution of a message, or of a wait for a barrier, asks for.
#[derive(Debug, Clone)]
pub enum Request {
    Nothing,
    /// The range is of [`Thread::lines`].
    Global(Route, Range<u32>),
    Slm {
        passes: u32,
    },
    Fence {
        is_slm: bool,
    },
    /// These two index [`Group::signals`].
    Signal(usize),
    Wait(usize),
}

/// The way that a message takes to global memory.
#[derive(Debug, Clone, Copy)]
pub struct Route {
    pub stream: Stream,
    pub skips_l1: bool,
    pub is_prefetch: bool,
}

/// The number of a line among all that were recorded, and whether it is new to its work-group.
#[derive(Debug, Clone, Copy)]
pub struct Line(u32);

impl Line {
    pub fn number(self) -> usize {
        self.0 as usize / 2
    }

    pub fn is_first(self) -> bool {
        self.0 % 2 == 1
    }
}

#[derive(Default, Clone)]
pub struct Thread {
    /// Indices into [`Trace::ops`].
    pub steps: Vec<u32>,
    pub requests: Vec<Request>,
    pub lines: Vec<Line>,
}

/// When a work-group first read a stream.
#[derive(Debug, Clone, Copy)]
pub struct Onset {
    /// The instructions of the thread that had executed most.
    pub steps: u64,
    pub work: u64,
}

#[derive(Default)]
pub struct Group {
    pub id: [u32; 3],
    pub threads: Vec<Thread>,
    /// How many signals each round of each barrier had.
    pub signals: Vec<u32>,
    /// By stream: the distinct lines.
    pub footprint: HashMap<usize, (u64, Onset), FixedState>,
    pub executed: Executed,
    pub bytes: Bytes,
    /// A measure of what recording or replaying it costs.
    pub work: u64,
}

#[derive(Default)]
pub struct Trace {
    pub ops: Vec<Op>,
    pub groups: Vec<Group>,
    /// For each line, the last groups that touched it and that wrote it, counted from 1.
    visitors: Vec<[u32; 2]>,
}

impl Trace {
    pub fn line_count(&self) -> usize {
        self.visitors.len()
    }
}

pub struct Recorder<'a> {
    hardware: &'a Hardware,
    regions: &'a Regions,
    overlay: Overlay,
    pub trace: Trace,
    group: Group,
    op_at: HashMap<u32, u32, FixedState>,
    /// By address, and for memory that each thread has of its own, by thread.
    line_at: HashMap<(u64, usize), u32, FixedState>,
    round_of: HashMap<[u32; 2], usize, FixedState>,
    threads_before: usize,
    addresses: Vec<u64>,
    lines_recorded: u64,
}

/// The launch with the costly checks off, and a step limit of at most `steps`.
pub fn unchecked(launch: &Launch, steps: u64) -> Launch {
    let step_limit = launch.checks.step_limit.min(steps);
    let checks = Checks { scoreboard: false, uninitialized: false, slm_races: false, step_limit, ..launch.checks };
    Launch { checks, ..launch.clone() }
}

/// The lines that a message touches, each once.
pub fn distinct_lines(touches: &[Touch], lines: &mut Vec<u64>) {
    distinct_units(touches, LINE_BYTES, lines);
}

#[inline(always)]
fn distinct_units(touches: &[Touch], unit: u64, units: &mut Vec<u64>) {
    units.clear();
    for touch in touches {
        let last = touch.address.saturating_add(touch.bytes.max(1) as u64 - 1) / unit;
        let first = touch.address / unit;
        units.extend(first + u64::from(units.last() == Some(&first))..last + 1);
    }
    units.sort_unstable();
    units.dedup();
}

impl<'a> Recorder<'a> {
    pub fn new(hardware: &'a Hardware, regions: &'a Regions) -> Self {
        Self {
            hardware,
            regions,
            overlay: Overlay::default(),
            trace: Trace::default(),
            group: Group::default(),
            op_at: HashMap::default(),
            line_at: HashMap::default(),
            round_of: HashMap::default(),
            threads_before: 0,
            addresses: Vec::new(),
            lines_recorded: 0,
        }
    }

    /// Adds a work-group to the trace, and returns its [`Group::work`], or `None` if it waits for one that has not run.
    pub fn record(&mut self, kernel: &Kernel, launch: &Launch, id: [u32; 3], threads: u64) -> Result<Option<u64>> {
        let most_steps = MAX_ENTRIES / threads;
        let is_ours = most_steps < launch.checks.step_limit;
        let launch = unchecked(launch, most_steps);
        let outcome = kernel.observe(&launch, &[id], self);
        let mut group = std::mem::take(&mut self.group);
        let stopped_by = |words| matches!(&outcome, Err(Error::Fault(cause)) if cause.contains(words));
        if stopped_by("polls memory") {
            return Ok(None);
        }
        if is_ours && stopped_by("step limit") || self.lines_recorded > MAX_ENTRIES {
            unsupported!(
                "kernel {} cannot be modelled: work-group {id:?} has a thread that executes more than {most_steps} \
                 instructions, or touches more than {MAX_ENTRIES} lines",
                kernel.info().name
            );
        }
        let stats = outcome?;
        group.id = id;
        group.work += stats.threads * THREAD_WORK;
        self.round_of.clear();
        self.lines_recorded = 0;
        self.threads_before += group.threads.len();
        let work = group.work;
        self.trace.groups.push(group);
        Ok(Some(work))
    }

    fn request(&mut self, event: &Event) -> Request {
        let target = if let Unit::Message(target) = event.unit { Some(target) } else { None };
        match (event.barrier, event.touches.first()) {
            (Some(round), _) => {
                let signals = &mut self.group.signals;
                let index = *self.round_of.entry(round).or_insert(signals.len());
                signals.resize(signals.len().max(index + 1), 0);
                signals[index] += u32::from(target.is_some());
                if target.is_some() { Request::Signal(index) } else { Request::Wait(index) }
            }
            _ if event.message == Some(Message::Fence) => Request::Fence { is_slm: target == Some(Target::Slm) },
            (_, None) => Request::Nothing,
            (_, Some(touch)) if touch.space == Space::Slm => self.slm(event.touches),
            (_, Some(touch)) => self.global(event, touch),
        }
    }

    /// Lanes that read one dword share a pass. Atomics on it take turns.
    fn slm(&mut self, touches: &[Touch]) -> Request {
        self.group.bytes.slm += touches.iter().map(|touch| touch.bytes as u64).sum::<u64>();
        match touches[0].operation {
            Operation::Atomic(_) => {
                touches.iter().map(|touch| touch.address / 4).collect::<Vec<_>>().clone_into(&mut self.addresses)
            }
            _ => distinct_units(touches, 4, &mut self.addresses),
        }
        let mut depths = [0; SLM_BANKS];
        self.addresses.iter().for_each(|&dword| depths[dword as usize % SLM_BANKS] += 1);
        let passes = depths.into_iter().max().unwrap_or(0);
        self.group.work += u64::from(passes);
        Request::Slm { passes }
    }

    fn global(&mut self, event: &Event, first: &Touch) -> Request {
        let (stream, group) = (self.regions.stream(first), &mut self.group);
        let is_prefetch = first.operation == Operation::Load && event.usage.writes.pieces().next().is_none();
        *match first.operation {
            _ if is_prefetch => &mut group.bytes.prefetched,
            Operation::Load => &mut group.bytes.loaded,
            _ => &mut group.bytes.stored,
        } += event.touches.iter().map(|touch| touch.bytes as u64).sum::<u64>();
        distinct_lines(event.touches, &mut self.addresses);
        group.work += self.addresses.len() as u64;
        self.lines_recorded += self.addresses.len() as u64;
        if self.lines_recorded > MAX_ENTRIES {
            return Request::Nothing;
        }
        let owner = if stream.region() == OWN { 1 + self.threads_before + event.thread } else { 0 };
        let (visitor, visitors) = (self.trace.groups.len() as u32 + 1, &mut self.trace.visitors);
        let lines = &mut group.threads[event.thread].lines;
        let (start, mut new) = (lines.len() as u32, 0);
        for &address in &self.addresses {
            let number = *self.line_at.entry((address, owner)).or_insert_with(|| {
                visitors.push([0; 2]);
                visitors.len() as u32 - 1
            });
            let last = &mut visitors[number as usize];
            let is_first = std::mem::replace(&mut last[usize::from(stream.is_write())], visitor) != visitor;
            last[0] = visitor;
            new += u64::from(is_first);
            lines.push(Line(2 * number + u32::from(is_first)));
        }
        let lines = start..lines.len() as u32;
        if new > 0 {
            let (threads, work) = (&group.threads, group.work);
            let steps = || threads.iter().map(|thread| thread.steps.len() as u64).max().unwrap_or(0);
            group.footprint.entry(stream.0).or_insert_with(|| (0, Onset { steps: steps(), work })).0 += new;
        }
        let skips_l1 =
            matches!(first.operation, Operation::Atomic(_)) || stream.region() >= BUFFERS && is_uncached(event);
        Request::Global(Route { stream, skips_l1, is_prefetch }, lines)
    }
}

/// Two of a descriptor's cache controls leave L1 out (IGC, `MessageDecoderLSC.cpp`).
fn is_uncached(event: &Event) -> bool {
    let Detail::Send(send) = event.instruction.detail else { return false };
    send.target == Target::Ugm && send.descriptor.is_some_and(|descriptor| matches!(descriptor >> 17 & 7, 1 | 2))
}

impl Observer for Recorder<'_> {
    fn executed(&mut self, event: &Event) {
        let (group, ops) = (&mut self.group, &mut self.trace.ops);
        if group.threads.len() <= event.thread {
            group.threads.resize_with(event.thread + 1, Thread::default);
        }
        let steps = &mut group.threads[event.thread].steps;
        // Instructions are numbered as they are first met, so the next is usually the next number.
        let next = steps.last().map_or(0, |last| last + 1);
        let index = match ops.get(next as usize) {
            Some(op) if op.address == event.address => next,
            _ => *self.op_at.entry(event.address).or_insert_with(|| {
                let kept = steps.last().map(|&last| *ops[last as usize].kept).unwrap_or_default();
                ops.push(Op::new(event, kept, self.hardware));
                ops.len() as u32 - 1
            }),
        };
        steps.push(index);
        let op = &ops[index as usize];
        group.executed.add(op);
        group.work += if event.unit == Unit::Systolic { SYSTOLIC_WORK } else { 1 };
        if op.has_request {
            let request = self.request(event);
            self.group.threads[event.thread].requests.push(request);
        }
    }

    fn overlay(&mut self) -> Option<&mut Overlay> {
        Some(&mut self.overlay)
    }
}

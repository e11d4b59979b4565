//! Plays recorded work-groups on a model of one Xe-core.
//!
//! A thread issues its instructions in order, each when what it waits for is ready. Threads get the ports of their EU,
//! and the core's memory system, in the order in which they became ready.

use super::hardware::{self, Hardware};
use super::memory::{Memory, Served, Surroundings};
use super::op::{Op, PORTS, Port};
use super::report::{CAUSES, Cause};
use super::scoreboard::{Ready, Scoreboard};
use super::timeline::Timeline;
use super::trace::{self, Group, Request, Trace};
use crate::sim::Unit;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A work-group to play, and which copy of the trace's lines it touches.
pub type Turn<'a> = (&'a Group, usize);

/// What the core did.
#[derive(Default)]
pub struct Tally {
    pub cycles: u64,
    /// Summed over the threads.
    pub thread_cycles: [u64; CAUSES],
    /// Summed over the EUs.
    pub port_cycles: [u64; PORTS],
    /// Of the L1 port, the link to L3 and the share of memory.
    pub queue_cycles: [f64; 3],
    pub queue_lines: [f64; 3],
}

#[derive(Clone, Copy, Default)]
struct Eu {
    ports: [u64; PORTS],
    /// When the way by which responses come to the registers is free.
    responses: u64,
}

/// A time and a thread in one word, which compares quickly. The earliest is the greatest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry(Reverse<u64>);

impl Entry {
    const THREAD_BITS: u32 = 8;

    fn new(time: u64, thread: usize) -> Self {
        Self(Reverse(time << Self::THREAD_BITS | thread as u64))
    }

    fn time(&self) -> u64 {
        self.0.0 >> Self::THREAD_BITS
    }

    fn thread(&self) -> usize {
        self.0.0 as usize % (1 << Self::THREAD_BITS)
    }
}

struct Round {
    missing: u32,
    released: u64,
    waiters: Vec<usize>,
}

/// The room for one work-group.
#[derive(Default)]
struct Seat {
    turn: usize,
    rounds: Vec<Round>,
    running: usize,
    span: [u64; 2],
}

#[derive(Default)]
struct Thread<'a> {
    steps: &'a [u32],
    requests: &'a [Request],
    lines: &'a [trace::Line],
    scoreboard: Scoreboard,
    eu: usize,
    /// When it can issue again.
    free: u64,
    /// When its writes to global and to shared local memory are complete, and when its responses have come.
    settled: [u64; 3],
}

pub struct Replay<'a> {
    ops: &'a [Op],
    turns: &'a [Turn<'a>],
    started: usize,
    threads_per_seat: usize,
    seats: Vec<Seat>,
    threads: Vec<Thread<'a>>,
    /// Threads, by the time at which their next instruction has nothing but its port to wait for.
    agenda: BinaryHeap<Entry>,
    eus: Vec<Eu>,
    dispatcher: u64,
    memory: Memory<'a>,
    timeline: Option<&'a mut Timeline>,
    tally: Tally,
}

impl<'a> Replay<'a> {
    pub fn run(
        hardware: &Hardware,
        trace: &'a Trace,
        (turns, resident): (&'a [Turn<'a>], usize),
        surroundings: &Surroundings<'a>,
        timeline: Option<&'a mut Timeline>,
    ) -> Tally {
        let threads_per_seat = turns.iter().map(|turn| turn.0.threads.len()).max().unwrap_or(0);
        let mut replay = Self {
            ops: &trace.ops,
            turns,
            started: 0,
            threads_per_seat,
            seats: (0..resident).map(|_| Seat::default()).collect(),
            threads: (0..resident * threads_per_seat).map(|_| Thread::default()).collect(),
            agenda: BinaryHeap::new(),
            eus: vec![Eu::default(); hardware.eus_per_core],
            dispatcher: 0,
            memory: Memory::new(hardware, surroundings, trace.line_count()),
            timeline,
            tally: Tally::default(),
        };
        (0..resident).for_each(|seat| replay.start_next(seat, 0));
        while let Some(entry) = replay.agenda.pop() {
            replay.advance(entry.thread());
        }
        let Self { memory, tally, .. } = replay;
        let queues = [&memory.port, &memory.link, &memory.memory];
        Tally {
            cycles: tally.cycles.max(memory.drained()),
            queue_cycles: queues.map(|queue| queue.busy_cycles()),
            queue_lines: queues.map(|queue| queue.lines),
            ..tally
        }
    }

    fn start_next(&mut self, seat: usize, now: u64) {
        let Some((group, _)) = self.turns.get(self.started) else { return };
        let rounds = group.signals.iter().map(|&missing| Round { missing, released: 0, waiters: Vec::new() }).collect();
        self.dispatcher = self.dispatcher.max(now);
        self.seats[seat] =
            Seat { turn: self.started, rounds, running: group.threads.len(), span: [self.dispatcher; 2] };
        self.started += 1;
        for (index, trace::Thread { steps, requests, lines }) in (seat * self.threads_per_seat..).zip(&group.threads) {
            self.dispatcher += hardware::DISPATCH_CYCLES;
            let eu = index % self.eus.len();
            self.threads[index] = Thread { steps, requests, lines, eu, free: self.dispatcher, ..Thread::default() };
            self.agenda.push(Entry::new(self.dispatcher, index));
        }
    }

    /// Issues instructions, always those of the thread that comes first, until one ends or waits for a barrier.
    fn advance(&mut self, mut index: usize) {
        let ops = self.ops;
        let mut is_chained = false;
        while let Some(op) = self.threads[index].steps.first().map(|&step| &ops[step as usize]) {
            let thread = &self.threads[index];
            let mut ready = thread.scoreboard.ready(op);
            if op.has_request
                && let Request::Wait(round) = thread.requests[0]
            {
                let round = &mut self.seats[index / self.threads_per_seat].rounds[round];
                if round.missing > 0 {
                    return round.waiters.push(index);
                }
                ready = ready.max((round.released, Cause::Barrier));
            }
            let time = ready.0.max(thread.free);
            // An `Atomic` chain keeps the systolic array to itself.
            if !(is_chained && op.unit == Unit::Systolic)
                && let Some(mut first) = self.agenda.peek_mut()
                && first.time() < time
            {
                (index, is_chained) = (std::mem::replace(&mut *first, Entry::new(time, index)).thread(), false);
                continue;
            }
            self.issue(index, op, ready);
            is_chained = op.chains;
        }
        self.end(index, index / self.threads_per_seat);
    }

    /// Moves a thread's clock on to `time`, if that is later.
    #[inline(always)]
    fn spend(&mut self, index: usize, op: &Op, (time, cause): Ready) {
        let start = self.threads[index].free;
        if time <= start {
            return;
        }
        self.threads[index].free = time;
        self.tally.thread_cycles[cause as usize] += time - start;
        if let Some(timeline) = self.timeline.as_mut().filter(|_| self.threads[index].eu == 0) {
            timeline.add_step(index / self.eus.len(), start..time, cause, op);
        }
    }

    #[inline]
    fn issue(&mut self, index: usize, op: &Op, ready: Ready) {
        self.spend(index, op, ready);
        let (eu, conflicts) = (self.threads[index].eu, u64::from(op.conflict_cycles));
        let (mut busy, mut awaited) = (Cause::AluBusy, Cause::Dependency);
        if let Some(port) = op.port {
            match port {
                Port::Systolic => (busy, awaited) = (Cause::SystolicBusy, Cause::SystolicResult),
                Port::Send => busy = Cause::SendBusy,
                _ => {}
            }
            self.spend(index, op, (self.eus[eu].ports[port as usize], busy));
            let cycles = u64::from(op.port_cycles) + conflicts;
            self.eus[eu].ports[port as usize] = self.threads[index].free + cycles;
            self.tally.port_cycles[port as usize] += cycles;
        }
        let now = self.threads[index].free;
        let [mut read, mut complete] = [op.port_cycles, op.latency].map(|cycles| now + u64::from(cycles) + conflicts);
        if op.has_request {
            ([read, complete], awaited) = self.request(index, op, now);
        }
        let thread = &mut self.threads[index];
        thread.scoreboard.issue(op, (read, if op.has_request { busy } else { awaited }), (complete, awaited));
        thread.steps = &thread.steps[1..];
        let jumps =
            op.is_branch && thread.steps.first().is_some_and(|&next| self.ops[next as usize].address != op.end());
        let issued = now + u64::from(op.issue_cycles);
        self.spend(index, op, (issued, Cause::Issue));
        self.spend(index, op, (issued + conflicts, Cause::BankConflict));
        if jumps {
            self.spend(index, op, (now + hardware::JUMP_LATENCY, Cause::Jump));
        }
    }

    #[inline(never)]
    fn request(&mut self, index: usize, op: &Op, now: u64) -> (Served, Cause) {
        let (thread, seat) = (&mut self.threads[index], &mut self.seats[index / self.threads_per_seat]);
        let request = &thread.requests[0];
        thread.requests = &thread.requests[1..];
        let sent = now + hardware::SEND_ARBITRATION + u64::from(op.port_cycles);
        // The latencies of memory count from the issue of a message with one register of payload.
        let asked = now + u64::from(op.port_cycles.saturating_sub(1));
        let ([accepted, mut complete], cause, writes) = match *request {
            Request::Nothing | Request::Wait(_) => return ([sent; 2], Cause::SendBusy),
            Request::Signal(round) => {
                let round = &mut seat.rounds[round];
                round.released = round.released.max(now + hardware::BARRIER_LATENCY);
                round.missing -= 1;
                if round.missing == 0 {
                    self.agenda.extend(round.waiters.drain(..).map(|waiter| Entry::new(round.released, waiter)));
                }
                return ([sent; 2], Cause::SendBusy);
            }
            Request::Fence { is_slm: true } => {
                ([sent, now.max(thread.settled[1]) + hardware::SLM_FENCE_LATENCY], Cause::Slm, None)
            }
            Request::Fence { is_slm: false } => (
                [sent, now.max(thread.settled[0]).max(thread.settled[1]) + hardware::FENCE_LATENCY],
                Cause::Memory,
                None,
            ),
            Request::Slm { passes } => (self.memory.slm(asked, passes), Cause::Slm, Some(1)),
            Request::Global(route, ref lines) => {
                let lines = &thread.lines[lines.start as usize..lines.end as usize];
                (self.memory.global(asked, route, self.turns[seat.turn].1, lines), Cause::Memory, Some(0))
            }
        };
        if op.response_registers > 0 {
            let way = &mut self.eus[thread.eu].responses;
            *way = asked.max(*way) + u64::from(op.response_registers);
            let latency = if cause == Cause::Slm { hardware::SLM_LATENCY } else { hardware::L1_LATENCY };
            complete = complete.max(*way - 1 + if writes.is_some() { latency } else { 0 });
        }
        if let Some(kind) = if op.response_registers > 0 { Some(2) } else { writes } {
            thread.settled[kind] = thread.settled[kind].max(complete);
        }
        ([accepted.max(sent), complete.max(sent)], cause)
    }

    /// A thread keeps its place until its responses have come, and a work-group its seat until all its threads end.
    fn end(&mut self, index: usize, number: usize) {
        let (thread, seat) = (&self.threads[index], &mut self.seats[number]);
        seat.span[1] = seat.span[1].max(thread.free).max(thread.settled[2]);
        seat.running -= 1;
        if seat.running == 0 {
            let [start, end] = seat.span;
            self.tally.cycles = self.tally.cycles.max(end);
            if let Some(timeline) = &mut self.timeline {
                timeline.add_group(number, start..end, self.turns[seat.turn].0.id);
            }
            self.start_next(number, end);
        }
    }
}

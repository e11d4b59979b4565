//! An Xe-core's way to its data: the port of L1 and shared local memory, the link to L3, and its share of memory.
//!
//! Each is a queue that serves requests in order at a fixed rate. A cache keeps a line until as many others have come
//! in as it holds.

use super::hardware::{Hardware, L1_LATENCY, LINE_BYTES, SLM_LATENCY};
use super::regions::COMMON;
use super::trace::{Line, Route};
use super::traffic::Share;

#[derive(Default)]
pub struct Queue {
    cycles_per_line: f64,
    free: f64,
    pub lines: f64,
}

impl Queue {
    fn new(bytes_per_clock: f64) -> Self {
        Self { cycles_per_line: LINE_BYTES as f64 / bytes_per_clock, ..Self::default() }
    }

    /// Returns when the last of the lines starts to move.
    #[inline]
    fn serve(&mut self, now: f64, lines: f64) -> f64 {
        self.lines += lines;
        self.free = self.free.max(now) + lines * self.cycles_per_line;
        now.max(self.free - self.cycles_per_line)
    }

    pub fn busy_cycles(&self) -> f64 {
        self.lines * self.cycles_per_line
    }
}

#[derive(Clone, Copy)]
struct State {
    /// When its data reaches the core.
    arrives: f64,
    /// The count of lines that had come into each cache when it was last used.
    in_l1: f32,
    in_l3: f32,
    /// Another thread came to it before the one that was first in the record.
    was_overtaken: bool,
}

const UNSEEN: State = State { arrives: 0.0, in_l1: f32::NEG_INFINITY, in_l3: f32::NEG_INFINITY, was_overtaken: false };

impl State {
    /// Whether the work-group comes to the line for the first time.
    fn is_new(&self, line: Line) -> bool {
        self.in_l3 == UNSEEN.in_l3 || line.is_first() && !self.was_overtaken
    }
}

/// What surrounds the core.
pub struct Surroundings<'a> {
    /// By stream. With none, every line is in L3 and none in L1.
    pub shares: &'a [Share],
    /// The part of the launch that the core does, and so its part of the memory's bandwidth.
    pub part: f64,
    /// What the resident work-groups have of shared local memory.
    pub slm_bytes: u64,
}

/// When a message has given up its payload, and when it is complete.
pub type Served = [u64; 2];

pub struct Memory<'a> {
    shares: &'a [Share],
    /// By stream: the part of a miss in L3 that it is owed.
    owed: Vec<f64>,
    pub port: Queue,
    pub link: Queue,
    pub memory: Queue,
    l1_lines: f64,
    /// In the core's own transfers from memory, as the other cores make as many.
    l3_lines: f64,
    l1_fills: f64,
    l3_latency: f64,
    memory_latency: f64,
    /// A trace that stands for several work-groups has a copy of its lines for each.
    copies: Vec<Vec<State>>,
    line_count: usize,
}

impl<'a> Memory<'a> {
    pub fn new(hardware: &Hardware, surroundings: &Surroundings<'a>, line_count: usize) -> Self {
        let (core, &Surroundings { shares, part, slm_bytes }) = (&hardware.core, surroundings);
        Self {
            shares,
            owed: vec![0.5; shares.len()],
            port: Queue::new(core.port_bytes_per_clock as f64),
            link: Queue::new(core.link_bytes_per_clock as f64),
            memory: Queue::new(hardware.memory_bytes_per_clock * part),
            l1_lines: (core.l1_bytes.saturating_sub(if core.slm_is_in_l1 { slm_bytes } else { 0 }) / LINE_BYTES) as f64,
            l3_lines: (hardware.l3_bytes / LINE_BYTES) as f64 * part,
            l1_fills: 0.0,
            l3_latency: core.l3_latency as f64,
            memory_latency: hardware.memory_latency as f64,
            copies: Vec::new(),
            line_count,
        }
    }

    pub fn slm(&mut self, now: u64, passes: u32) -> Served {
        let served = self.port.serve(now as f64, passes.into()) as u64;
        [served, served + SLM_LATENCY]
    }

    pub fn global(
        &mut self,
        now: u64,
        Route { stream, skips_l1, is_prefetch }: Route,
        copy: usize,
        lines: &[Line],
    ) -> Served {
        let start = self.port.serve(now as f64, lines.len() as f64);
        let (mut accepted, mut complete) = (start, start + L1_LATENCY as f64);
        let Some(share) = self.shares.get(stream.0).copied() else {
            return [start, if is_prefetch { start } else { start + self.l3_latency }].map(|time| time as u64);
        };
        let copy = if stream.region() == COMMON { 0 } else { copy };
        while self.copies.len() <= copy {
            self.copies.push(vec![UNSEEN; self.line_count]);
        }
        let (states, owed) = (&mut self.copies[copy], &mut self.owed[stream.0]);
        // Whole messages miss or hit, in the proportion that the stream has.
        if lines.iter().any(|&line| states[line.number()].is_new(line)) {
            *owed += share.fresh;
        }
        let is_fresh = *owed >= 1.0;
        *owed -= f64::from(u8::from(is_fresh));
        for line in lines {
            let state = &mut states[line.number()];
            let is_new = state.is_new(*line);
            state.was_overtaken = !line.is_first() && (is_new || state.was_overtaken);
            let is_in_l1 = !skips_l1 && self.l1_fills - f64::from(state.in_l1) < self.l1_lines;
            let is_evicted = || !is_in_l1 && self.memory.lines - f64::from(state.in_l3) > self.l3_lines;
            let misses_l3 = if is_new { is_fresh } else { is_evicted() };
            let fetched = misses_l3.then(|| self.memory.serve(start, share.weight) + self.memory_latency);
            state.in_l3 = self.memory.lines as f32;
            if stream.is_write() {
                // L1 writes through, and L3 writes back in its own time.
                accepted = self.link.serve(start, 1.0);
                complete = accepted + L1_LATENCY as f64;
                continue;
            }
            if !is_in_l1 {
                let moved = if is_prefetch && skips_l1 { start } else { self.link.serve(start, 1.0) };
                let ready = moved.max(fetched.unwrap_or(0.0)) + self.l3_latency;
                state.arrives = state.arrives.max(ready);
                self.l1_fills += f64::from(u8::from(!skips_l1));
            }
            state.in_l1 = if skips_l1 { UNSEEN.in_l1 } else { self.l1_fills as f32 };
            complete = complete.max(state.arrives);
        }
        // Nothing waits for a prefetch to arrive.
        [accepted, if is_prefetch { accepted } else { complete }].map(|time| time as u64)
    }

    /// When all that was asked for has moved.
    pub fn drained(&self) -> u64 {
        self.link.free.max(self.memory.free) as u64
    }
}

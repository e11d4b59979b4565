//! A work-group: its threads, what they share, and the order in which they run.

use super::barrier::Barriers;
use super::fusion::Pair;
use super::memory::{AddressSpace, Local, Races, Touch};
use super::systolic::Share;
use super::thread::{Pause, Thread};
use super::{Code, Trap, alu, block2d, systolic};
use crate::sim::isa::{Message, Opcode};
use crate::sim::observer::Observer;
use crate::sim::payload::Payloads;
use crate::sim::{Checks, KernelInfo, Stats};
use std::{collections::VecDeque, ops::Range};

/// What all the threads of a launch have in common.
pub struct Setup<'k> {
    pub code: &'k Code,
    pub info: &'k KernelInfo,
    pub memory: &'k AddressSpace,
    pub payloads: &'k Payloads,
    pub checks: Checks,
}

/// What the threads on one host thread take turns with.
#[derive(Default)]
pub struct Workspace<'o> {
    pub stats: Stats,
    pub observer: Option<&'o mut dyn Observer>,
    pub(super) alu: alu::Scratch,
    pub(super) systolic: systolic::Scratch,
    pub(super) block: block2d::Scratch,
    pub(super) recent: Range<u64>,
    pub(super) message: Option<Message>,
    pub(super) touches: Vec<Touch>,
    pub(super) barrier: Option<[u32; 2]>,
}

#[derive(Default)]
pub struct Shared {
    pub id: [u32; 3],
    pub slm: Local,
    pub races: Option<Races>,
    pub barriers: Barriers,
    /// For each thread, what its partner has given to their `dpasw`.
    pub shares: Vec<VecDeque<Share>>,
    pub pairs: Vec<Pair>,
}

/// The thread that broke a rule.
pub struct Stop {
    pub group: [u32; 3],
    pub thread: usize,
    pub address: u32,
    pub trap: Trap,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Finished,
    /// A thread polls memory, perhaps for another work-group.
    Waiting,
}

/// It can be started again for another id, which keeps its allocations.
#[derive(Default)]
pub struct Group<'k> {
    threads: Vec<Thread<'k>>,
    shared: Shared,
    /// The thread that polled last.
    poller: usize,
}

impl<'k> Group<'k> {
    pub fn start(&mut self, setup: &Setup<'k>, id: [u32; 3]) {
        let shape = setup.payloads.shape_of(id);
        let count = shape.threads.len();
        self.threads.truncate(count);
        self.threads.extend((self.threads.len()..count).map(|index| Thread::new(setup, index)));
        for (thread, payload) in self.threads.iter_mut().zip(&shape.threads) {
            thread.start(setup, shape.entry, payload, id);
        }
        let shared = &mut self.shared;
        shared.id = id;
        shared.slm.reset(setup.payloads.slm_bytes, setup.checks.uninitialized);
        shared.barriers.reset(setup.info.barrier_count, count);
        shared.pairs.clear();
        let is_fused = setup.code.generation.fused_eus && setup.info.allows_fusion;
        shared.pairs.resize_with(if is_fused && setup.checks.strict { count / 2 } else { 0 }, Pair::default);
        shared.shares.clear();
        shared.shares.resize_with(count, VecDeque::new);
        if setup.checks.slm_races && setup.payloads.slm_bytes > 0 {
            shared.races.get_or_insert_default().reset(count);
        }
    }

    /// Runs each thread until it must wait, round after round.
    pub fn run(&mut self, setup: &Setup<'k>, workspace: &mut Workspace) -> Result<Progress, Stop> {
        loop {
            let (mut executed, mut polls) = (0, false);
            for index in 0..self.threads.len() {
                let thread = &mut self.threads[index];
                if thread.has_ended {
                    continue;
                }
                let before = thread.steps;
                let pause = thread.run(setup, &mut self.shared, workspace);
                executed += thread.steps - before;
                if pause.map_err(|trap| self.stop(index, trap))? == Pause::Polling {
                    (polls, self.poller) = (true, index);
                }
            }
            workspace.stats.instructions += executed;
            match self.threads.iter().position(|thread| !thread.has_ended) {
                None => {
                    workspace.stats.work_groups += 1;
                    workspace.stats.threads += self.threads.len() as u64;
                    return Ok(Progress::Finished);
                }
                Some(_) if polls => return Ok(Progress::Waiting),
                Some(blocked) if executed == 0 => return Err(self.deadlock(setup, blocked)),
                Some(_) => {}
            }
        }
    }

    fn stop(&self, thread: usize, trap: Trap) -> Stop {
        Stop { group: self.shared.id, thread, address: self.threads[thread].address(), trap }
    }

    fn deadlock(&self, setup: &Setup, blocked: usize) -> Stop {
        let address = self.threads[blocked].address();
        let what = match setup.code.instruction(address).map(|inst| inst.opcode) {
            Some(Opcode::Dpasw) => "the other thread of the pair does not reach this dpasw",
            _ => "not all threads reach this barrier",
        };
        let trap = match self.threads.iter().position(|thread| thread.address() != address) {
            Some(other) => {
                let does = if self.threads[other].has_ended { "has ended" } else { "waits" };
                Trap::new(format_args!("{what}: thread {other} {does} at")).involving(self.threads[other].address())
            }
            None => Trap::new(format_args!("{what}: it expects more than the work-group's {}", self.threads.len())),
        };
        self.stop(blocked, trap)
    }

    /// The report for a group that waits for what no other will do.
    pub fn starved(&self, step_limit: u64) -> Stop {
        let cause =
            format_args!("it polls memory that nothing has changed within the step limit of {step_limit} instructions");
        self.stop(self.poller, Trap::new(cause))
    }
}

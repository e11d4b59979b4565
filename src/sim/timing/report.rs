//! What the model says of a launch.

use super::op::{Op, Port};
use super::timeline::Timeline;
use crate::sim::Unit;
use serde::{Serialize, Serializer};
use std::time::Duration;

/// What a thread spends a cycle on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// Issuing an instruction: the one cause that is no stall.
    Issue,
    /// Waiting for a result of the ALU or of math.
    Dependency,
    /// Waiting for a result of `dpas`, or for it to read its sources.
    SystolicResult,
    /// Waiting for a message to global, private or scratch memory.
    Memory,
    Slm,
    Barrier,
    /// Refilling its instruction queue.
    Jump,
    BankConflict,
    /// Waiting for a pipe that other instructions occupy.
    AluBusy,
    SystolicBusy,
    /// Waiting for a payload to leave the registers.
    SendBusy,
}

pub(super) const CAUSES: usize = NAMES.len();

const NAMES: [&str; 11] = [
    "issue",
    "dependency",
    "systolic_result",
    "memory",
    "slm",
    "barrier",
    "jump",
    "bank_conflict",
    "alu_busy",
    "systolic_busy",
    "send_busy",
];

impl Cause {
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }
}

/// Executed instructions, by kind.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Executed {
    pub alu: u64,
    pub math: u64,
    pub dpas: u64,
    pub send: u64,
    pub branch: u64,
    /// With `nop`.
    pub sync: u64,
}

impl Executed {
    pub(super) fn total(&self) -> u64 {
        [self.alu, self.math, self.dpas, self.send, self.branch, self.sync].into_iter().fold(0, u64::saturating_add)
    }

    #[inline]
    pub(super) fn add(&mut self, op: &Op) {
        *match op.unit {
            Unit::None => &mut self.sync,
            Unit::Systolic => &mut self.dpas,
            Unit::Message(_) => &mut self.send,
            _ if op.port == Some(Port::Math) => &mut self.math,
            _ if op.is_branch => &mut self.branch,
            _ => &mut self.alu,
        } += 1;
    }
}

/// What messages ask for, and what moves for them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Bytes {
    pub loaded: u64,
    /// With atomics.
    pub stored: u64,
    pub prefetched: u64,
    /// Loaded from or stored to shared local memory, which the three above leave out.
    pub slm: u64,
    /// Between the Xe-cores and L3.
    pub l3: u64,
    /// Between L3 and memory.
    pub memory: u64,
}

/// The part of the time for which each unit of the modelled Xe-core works, from 0 to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Busy {
    /// The busiest of the float, integer, long and math pipes.
    pub alu: f64,
    pub systolic: f64,
    /// The port of L1 and shared local memory.
    pub l1: f64,
    /// The link to L3.
    pub l3: f64,
    pub memory: f64,
}

/// The first thread of the launch as compilers estimate it: alone, with its arguments loaded and its data in L3.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct LoneThread {
    pub cycles: u64,
    pub instructions: u64,
    pub distinct_instructions: u64,
}

/// Every figure is modelled. Totals are over the whole launch, scaled from the sample.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Report {
    /// From the start of the first thread until the last write has left, in clocks of the Xe-cores.
    #[serde(rename = "modelled_cycles")]
    pub cycles: u64,
    pub clock_mhz: u64,
    pub work_groups: u64,
    /// The work-groups that were executed in full.
    pub sampled_groups: u64,
    /// The work-groups that an Xe-core holds at once.
    pub resident_groups: u64,
    pub waves: u64,
    pub executed_instructions: u64,
    pub executed: Executed,
    pub bytes: Bytes,
    pub busy: Busy,
    pub lone_thread: LoneThread,
    #[serde(skip)]
    pub timeline: Option<Timeline>,
    #[serde(serialize_with = "by_cause")]
    pub(super) thread_cycles: [u64; CAUSES],
}

/// The simulator takes about a second over this many instructions, where a `dpas` counts as [`DPAS_WEIGHT`].
const QUICK_INSTRUCTIONS: u64 = 20_000_000;
const DPAS_WEIGHT: u64 = 8;

impl Report {
    /// Whether the whole launch would be.
    pub fn is_quick_to_simulate(&self) -> bool {
        self.executed_instructions.saturating_add(self.executed.dpas.saturating_mul(DPAS_WEIGHT - 1))
            <= QUICK_INSTRUCTIONS
    }

    pub fn time(&self) -> Duration {
        Duration::from_nanos((self.cycles as f64 * 1e3 / self.clock_mhz as f64).round() as u64)
    }

    /// The cycles that all threads together spend on one cause.
    pub fn thread_cycles(&self, cause: Cause) -> u64 {
        self.thread_cycles[cause as usize]
    }
}

fn by_cause<S: Serializer>(cycles: &[u64; CAUSES], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(NAMES.iter().zip(cycles))
}

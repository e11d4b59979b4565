//! What an instruction costs and what it waits for, worked out once for each instruction of a kernel.

use super::hardware::{ACCUMULATOR_LATENCY, ARF_LATENCY, BRANCH_CYCLES, Hardware, MATH_SLOWDOWN, SYSTOLIC_READS};
use super::operands::Kept;
use crate::sim::isa::{Arf, Detail, Format, Instruction, Opcode, Operand, Pipe, Place, Swsb, SyncFunction, Type};
use crate::sim::{Event, Footprint, Scoreboarding, Unit};
use smallvec::SmallVec;

/// The registers that the hardware follows are numbered: flags, `a0`, accumulators, then general ones by 32 bytes.
const ADDRESS_SLOT: u16 = 8;
const ACCUMULATOR_SLOTS: u16 = 9;
const GRF_SLOTS: u16 = ACCUMULATOR_SLOTS + 16;

/// A part of an EU that takes one instruction at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Port {
    Float,
    Integer,
    Long,
    Math,
    Systolic,
    Send,
}

pub const PORTS: usize = Port::Send as usize + 1;

pub struct Op {
    pub address: u32,
    /// Boxed, so that what the replay reads of a long loop stays in the host's cache.
    pub instruction: Box<Instruction>,
    pub swsb: Swsb,
    /// The next `dpas` follows it at once.
    pub chains: bool,
    /// It has anything to wait for.
    pub waits: bool,
    pub unit: Unit,
    pub port: Option<Port>,
    /// The time until its thread can issue again.
    pub issue_cycles: u32,
    /// The time that it takes of its port.
    pub port_cycles: u32,
    /// What bank conflicts add to both, and to the latency.
    pub conflict_cycles: u32,
    /// Messages get theirs from the memory system.
    pub latency: u32,
    pub awaited_pipes: &'static [Pipe],
    /// The tokens that `sync.allrd` or `sync.allwr` waits for, and whether for their completion.
    pub awaited_tokens: (u32, bool),
    /// The numbers of the registers that the hardware follows.
    pub reads: SmallVec<[u16; 8]>,
    pub writes: SmallVec<[u16; 8]>,
    /// The registers in a message's response.
    pub response_registers: u32,
    pub is_branch: bool,
    /// Each execution has a [`super::trace::Request`].
    pub has_request: bool,
    /// The operands that the next instruction need not read again.
    pub kept: Box<Kept>,
}

impl Op {
    /// `kept` is what the thread's instruction before this one left.
    pub fn new(event: &Event, mut kept: Kept, hardware: &Hardware) -> Self {
        let (inst, generation) = (event.instruction, hardware.generation);
        let registers = |footprint: &Footprint| (32 * footprint.pieces().count() as u32).div_ceil(hardware.grf_bytes);
        let mut op = Self {
            address: event.address,
            instruction: Box::new(inst.clone()),
            swsb: inst.swsb,
            chains: event.unit == Unit::Systolic && inst.atomic,
            waits: false,
            unit: event.unit,
            port: None,
            issue_cycles: 1,
            port_cycles: 0,
            conflict_cycles: 0,
            latency: 1,
            awaited_pipes: inst.awaited_pipes(generation),
            awaited_tokens: awaited_tokens(inst),
            reads: SmallVec::new(),
            writes: SmallVec::new(),
            response_registers: 0,
            is_branch: inst.opcode.format() == Format::Branch,
            has_request: event.message.is_some()
                || event.barrier.is_some()
                || inst.detail == Detail::Sync(SyncFunction::Barrier),
            kept: Box::new(kept),
        };
        op.follow_architecture_registers(inst);
        if generation.scoreboarding == Scoreboarding::Hardware {
            op.reads.extend(event.usage.reads.pieces().map(|piece| GRF_SLOTS + piece as u16));
            op.writes.extend(event.usage.writes.pieces().map(|piece| GRF_SLOTS + piece as u16));
        }
        match (event.unit, inst.detail) {
            (Unit::None, _) => {}
            _ if op.is_branch => op.issue_cycles = BRANCH_CYCLES,
            (Unit::Message(_), _) => {
                (op.port, op.port_cycles) = (Some(Port::Send), registers(&event.usage.reads).max(1));
                op.issue_cycles = u32::from(inst.lanes).div_ceil(8);
                op.response_registers = registers(&event.usage.writes);
            }
            (_, Detail::Systolic { rows, .. }) => {
                let read = registers(&event.usage.reads).saturating_sub(kept.reuse(inst, rows, hardware));
                op.systolic(inst, rows.into(), read, hardware);
            }
            _ => {
                let passes = op.arithmetic(inst, hardware);
                op.conflict_cycles = kept.conflicts(inst, passes, hardware);
            }
        }
        *op.kept = kept;
        let has_slots = !op.reads.is_empty() || !op.writes.is_empty();
        op.waits = has_slots || op.swsb != Swsb::default() || op.awaited_tokens.0 != 0;
        op
    }

    fn systolic(&mut self, inst: &Instruction, rows: u32, registers_read: u32, hardware: &Hardware) {
        let [one, eight] = hardware.core.systolic_latency;
        let computing = rows * hardware.systolic_row_cycles;
        self.port = Some(Port::Systolic);
        self.port_cycles = computing.max(registers_read.div_ceil(SYSTOLIC_READS));
        self.latency = one + (eight - one) * (rows - 1) / 7 + self.port_cycles - computing;
        // No annotation stands between the members of a chain, yet a sum cannot be added to before it is made.
        let slot = |operand: &Operand| match operand.place {
            Place::Grf { register, .. } => Some(GRF_SLOTS + register),
            _ => None,
        };
        self.reads.extend(slot(&inst.src[0]));
        self.writes.extend(slot(&inst.dst));
    }

    /// Returns how many times the instruction passes through its pipe.
    fn arithmetic(&mut self, inst: &Instruction, hardware: &Hardware) -> u32 {
        let (core, lanes) = (&hardware.core, u32::from(inst.lanes));
        let operands = || inst.sources().iter().chain([&inst.dst]);
        let widest = operands().map(|operand| operand.ty.bytes() as u32).max().unwrap_or(0);
        let is_dword = |operand: &Operand| matches!(operand.ty, Type::D | Type::UD);
        let multiplies_dwords = inst.opcode == Opcode::Mul && inst.sources().iter().all(is_dword);
        let lane_bytes = if multiplies_dwords { 8 } else { widest.max(2) };
        let passes = (lanes * lane_bytes).div_ceil(hardware.grf_bytes);
        let is_math = inst.opcode == Opcode::Math;
        self.port = Some(match self.unit {
            _ if is_math => Port::Math,
            Unit::UnorderedMath => Port::Math,
            _ if hardware.generation.scoreboarding != Scoreboarding::Pipes => Port::Float,
            Unit::InOrder(Pipe::Float) => Port::Float,
            Unit::InOrder(Pipe::Long) => Port::Long,
            _ => Port::Integer,
        });
        self.port_cycles = match () {
            _ if operands().any(|operand| operand.ty == Type::DF) => lanes.div_ceil(core.double_lanes),
            // Each row has an address of its own, and is read by itself.
            _ if inst.sources().iter().any(|source| source.region.vertical.is_none()) => {
                lanes / u32::from(inst.src[0].region.width).clamp(1, lanes)
            }
            _ => passes,
        } * if is_math { MATH_SLOWDOWN } else { 1 };
        // One thread alone issues eight lanes a clock, or sixteen of `hf` (IGC, `LatencyTableXe::getOccupancy`).
        self.issue_cycles = lanes.div_ceil(if operands().all(|operand| operand.ty == Type::HF) { 16 } else { 8 });
        let first_result = match inst.dst.place {
            _ if is_math => core.math_latency,
            _ if self.writes.iter().any(|&slot| slot <= ADDRESS_SLOT) => ARF_LATENCY,
            Place::Arf { kind: Arf::Accumulator, .. } => ACCUMULATOR_LATENCY,
            _ => core.alu_latency,
        };
        self.latency = first_result + self.port_cycles.max(self.issue_cycles) - 1;
        passes
    }

    /// No annotation names these: the hardware follows them on every generation.
    fn follow_architecture_registers(&mut self, inst: &Instruction) {
        use Opcode::*;
        let slot = |operand: &Operand| match operand.place {
            Place::Arf { kind: Arf::Flag, register, byte } => Some(u16::from(2 * register + byte / 2) % ADDRESS_SLOT),
            Place::Arf { kind: Arf::Address, .. } | Place::Indirect { .. } => Some(ADDRESS_SLOT),
            Place::Arf { kind: Arf::Accumulator, register, .. } => Some(ACCUMULATOR_SLOTS + u16::from(register)),
            _ => None,
        };
        self.reads.extend(inst.sources().iter().filter_map(slot));
        self.reads.extend(inst.predicate.map(|_| inst.flag.into()));
        self.reads.extend(matches!(inst.opcode, Mac | Mach | Macl).then_some(ACCUMULATOR_SLOTS));
        self.reads.extend(matches!(inst.detail, Detail::Send(send) if send.is_indirect()).then_some(ADDRESS_SLOT));
        match inst.dst.place {
            Place::Indirect { .. } => self.reads.push(ADDRESS_SLOT),
            _ => self.writes.extend(slot(&inst.dst)),
        }
        self.writes.extend(inst.condition.filter(|_| !matches!(inst.opcode, Sel | Csel)).map(|_| inst.flag.into()));
        let sets_accumulator = inst.write_accumulator || matches!(inst.opcode, Mach | Addc | Subb);
        self.writes.extend(sets_accumulator.then_some(ACCUMULATOR_SLOTS));
    }

    /// The address of the instruction after it.
    pub fn end(&self) -> u32 {
        self.address + if self.instruction.compacted { 8 } else { 16 }
    }
}

/// A mask in a register counts as every token.
fn awaited_tokens(inst: &Instruction) -> (u32, bool) {
    let mask = if let Place::Immediate(mask) = inst.src[0].place { mask as u32 } else { u32::MAX };
    match inst.detail {
        Detail::Sync(SyncFunction::AllRead) => (mask, false),
        Detail::Sync(SyncFunction::AllWrite) => (mask, true),
        _ => (0, false),
    }
}

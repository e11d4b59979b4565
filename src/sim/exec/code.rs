//! A kernel's instructions, decoded once and prepared for execution.

use super::alu::{Alu, Context};
use super::flow::Branch;
use super::footprint::Usage;
use super::registers::Shape;
use super::scoreboard::Unit;
use super::send::Transfer;
use super::systolic::Systolic;
use super::{Outcome, Trap, trap};
use crate::sim::Generation;
use crate::sim::isa::{self, Arf, Detail, Instruction, Opcode, Pipe, Place, Send, SyncFunction};

/// What an instruction does.
pub(super) enum Action {
    Nothing,
    Alu(Alu),
    /// It uses `ce`, `sr0`, `tm0` or `ip`, which stand for the thread's own state.
    AluOnState(Alu),
    /// Its operands are located when `a0` is known.
    IndirectAlu,
    Systolic(Systolic),
    Send(Transfer),
    IndirectSend(Send),
    Branch(Branch),
    /// Waits for a set of tokens, to have read their sources or to be complete.
    WaitTokens {
        tokens: Number,
        complete: bool,
    },
    WaitBarrier(Number),
    /// It cannot be executed. That matters only if a thread comes to it: kernels end in padding and data.
    Stop(Trap),
}

#[derive(Clone, Copy)]
pub(super) enum Number {
    Immediate(u32),
    Register(usize),
}

pub(super) struct Step {
    pub inst: Instruction,
    pub address: u32,
    pub unit: Unit,
    pub awaited_pipes: &'static [Pipe],
    pub action: Action,
    pub usage: Usage,
}

pub struct Code {
    pub generation: &'static Generation,
    pub(super) shape: Shape,
    /// In order of address.
    pub(super) steps: Vec<Step>,
    addresses: Vec<u32>,
}

impl Code {
    /// Decodes pieces of code, each with its address, in order.
    pub fn new(generation: &'static Generation, grf_count: usize, pieces: &[(u32, &[u8])]) -> Self {
        let mut starts = Vec::new();
        for &(base, bytes) in pieces {
            let mut offset = 0;
            // The last entry is the piece's end, which stops a thread that runs past it.
            while offset < bytes.len() {
                starts.push((base.wrapping_add(offset as u32), &bytes[offset..]));
                offset += isa::instruction_bytes(&bytes[offset..]);
            }
            starts.push((base.wrapping_add(offset as u32), &[]));
        }
        let shape = Shape { grf_bytes: generation.grf_bytes, grf_count };
        let addresses = starts.iter().map(|start| start.0).collect();
        let mut code = Self { generation, shape, steps: Vec::new(), addresses };
        code.steps = starts.iter().map(|&(address, bytes)| code.step(address, bytes)).collect();
        code
    }

    pub fn index_of(&self, address: u32) -> Option<usize> {
        self.addresses.binary_search(&address).ok()
    }

    /// An empty set of registers that lives as long as the code: that of its end.
    pub(super) fn no_usage(&self) -> &Usage {
        &self.steps[self.steps.len() - 1].usage
    }

    pub fn instruction(&self, address: u32) -> Option<&Instruction> {
        self.index_of(address).map(|index| &self.steps[index].inst)
    }

    fn step(&self, address: u32, bytes: &[u8]) -> Step {
        let (inst, prepared) = match isa::decode(self.generation, bytes) {
            Ok(inst) => {
                let prepared = self.prepare(&inst, address);
                (inst, prepared)
            }
            Err(_) if bytes.is_empty() => {
                (Instruction::default(), Err(Trap::new(format_args!("the thread runs past the end of the code"))))
            }
            Err(error) => {
                let bytes = &bytes[..bytes.len().min(isa::instruction_bytes(bytes))];
                (Instruction::default(), Err(Trap::new(format_args!("illegal instruction {bytes:02x?}: {error}"))))
            }
        };
        let (action, usage) = prepared.unwrap_or_else(|trap| (Action::Stop(trap), Usage::default()));
        let (unit, awaited_pipes) = (Unit::of(&inst, self.generation), inst.awaited_pipes(self.generation));
        Step { inst, address, unit, awaited_pipes, action, usage }
    }

    fn prepare(&self, inst: &Instruction, address: u32) -> Outcome<(Action, Usage)> {
        let alone = |action| Ok((action, Usage::default()));
        let any_operand =
            |test: fn(Place) -> bool| inst.sources().iter().chain([&inst.dst]).any(|operand| test(operand.place));
        match inst.detail {
            _ if inst.opcode == Opcode::Illegal => trap!("illegal instruction"),
            _ if inst.opcode == Opcode::Nop => alone(Action::Nothing),
            Detail::Sync(function) => alone(self.sync(function, inst.src[0].place)?),
            Detail::Branch { jip, uip, .. } => self.branch(inst, address, jip, uip),
            Detail::Systolic { depth, rows, scales } => {
                Systolic::new(inst, depth, rows.into(), scales, self.generation, self.shape)
                    .map(|(systolic, usage)| (Action::Systolic(systolic), usage))
            }
            Detail::Send(send) if Transfer::is_dynamic(inst, &send) => alone(Action::IndirectSend(send)),
            Detail::Send(send) => Transfer::new(inst, &send, self.generation, self.shape, None)
                .map(|(send, usage)| (Action::Send(send), usage)),
            _ if any_operand(|place| matches!(place, Place::Indirect { .. })) => alone(Action::IndirectAlu),
            _ => {
                let context = Context { shape: self.shape, lanes: inst.lanes.into(), thread: None };
                let (alu, usage) = Alu::new(inst, self.generation, context)?;
                let is_state = |place| {
                    matches!(
                        place,
                        Place::Arf {
                            kind: Arf::ChannelEnable | Arf::State | Arf::Timestamp | Arf::InstructionPointer,
                            ..
                        }
                    )
                };
                Ok((if any_operand(is_state) { Action::AluOnState(alu) } else { Action::Alu(alu) }, usage))
            }
        }
    }

    fn sync(&self, function: SyncFunction, operand: Place) -> Outcome<Action> {
        let number = |default| match operand {
            Place::Null => Ok(Number::Immediate(default)),
            Place::Immediate(value) => Ok(Number::Immediate(value as u32)),
            register => self.shape.locate(register, 2).map(Number::Register),
        };
        Ok(match function {
            SyncFunction::Nop | SyncFunction::Fence | SyncFunction::Flush => Action::Nothing,
            SyncFunction::AllRead => Action::WaitTokens { tokens: number(u32::MAX)?, complete: false },
            SyncFunction::AllWrite => Action::WaitTokens { tokens: number(u32::MAX)?, complete: true },
            SyncFunction::Barrier => Action::WaitBarrier(number(0)?),
            SyncFunction::Host => trap!("no debugger is there to end this wait"),
        })
    }

    fn branch(&self, inst: &Instruction, address: u32, jip: i32, uip: i32) -> Outcome<(Action, Usage)> {
        let mut usage = Usage::default();
        let base = if inst.opcode == Opcode::Calla { 0 } else { address };
        let target = |distance| self.index_of(base.wrapping_add_signed(distance));
        let mut branch = Branch { jip: target(jip), uip: target(uip), target_register: None, link_register: None };
        if let [source] = inst.sources() {
            let bytes = if inst.opcode == Opcode::Ret { 8 } else { 4 };
            usage.reads.add(*branch.target_register.insert(self.shape.locate(source.place, bytes)?), bytes);
        }
        if inst.dst.place != Place::Null {
            usage.writes.add(*branch.link_register.insert(self.shape.locate(inst.dst.place, 8)?), 8);
        }
        Ok((Action::Branch(branch), usage))
    }
}

//! Control flow. A channel that leaves the thread's path is parked at the instruction where it will go on, and the
//! thread jumps ahead when none is left (Programmer's Reference Manual, "Program Flow Control").

use super::code::Code;
use super::registers::Registers;
use super::{Outcome, lane_mask, trap};
use crate::sim::isa::{Instruction, Opcode, Place};
use smallvec::SmallVec;

#[derive(Debug, Clone)]
pub struct Branch {
    /// Where the thread jumps, and where parked channels go on. `None` where no instruction starts there.
    pub jip: Option<usize>,
    pub uip: Option<usize>,
    /// The register that holds the target instead.
    pub target_register: Option<usize>,
    /// Where a call leaves its return address and its caller's channels.
    pub link_register: Option<usize>,
}

#[derive(Default)]
pub struct Flow {
    /// The index of the instruction to execute.
    pub at: usize,
    pub active: u32,
    /// The channels that are in the innermost call. Others stay parked, even where a recursive call passes them.
    called: u32,
    parked: SmallVec<[(usize, u32); 4]>,
}

impl Flow {
    pub fn start(&mut self, at: usize, channels: u32) {
        *self = Self { at, active: channels, called: channels, parked: SmallVec::new() };
    }

    /// A kernel may write its own dispatch mask, to have more channels than work-items.
    pub fn redispatch(&mut self, old: u32, new: u32) {
        for channels in [&mut self.active, &mut self.called] {
            *channels = (*channels | !old) & new;
        }
    }

    /// Goes to an instruction, and takes along the channels that wait there.
    #[inline]
    pub fn go(&mut self, to: usize) {
        self.at = to;
        if let Some(index) = self.parked.iter().position(|waiting| waiting.0 == to) {
            let waiting = &mut self.parked[index].1;
            self.active |= *waiting & self.called;
            *waiting &= !self.called;
            if *waiting == 0 {
                self.parked.swap_remove(index);
            }
        }
    }

    /// The lanes of an instruction that the execution mask enables, and for `smov` its second source too.
    #[inline]
    pub fn enabled(&self, inst: &Instruction) -> u32 {
        let lanes = match (inst.opcode, inst.src[1].place) {
            (Opcode::Smov, Place::Immediate(chosen)) => chosen as u32 & lane_mask(inst.lanes.into()),
            _ => lane_mask(inst.lanes.into()),
        };
        lanes & if inst.no_mask { u32::MAX } else { self.active >> inst.first_channel }
    }

    fn park(&mut self, channels: u32, at: usize) {
        self.active &= !channels;
        match self.parked.iter_mut().find(|waiting| waiting.0 == at) {
            Some(waiting) => waiting.1 |= channels,
            None if channels != 0 => self.parked.push((at, channels)),
            None => {}
        }
    }

    /// Falls through if that would have any channel, and jumps if not.
    fn next_or(&mut self, target: Option<usize>) -> Outcome {
        self.go(self.at + 1);
        if self.active == 0 {
            self.go(valid(target)?);
        }
        Ok(())
    }

    /// Jumps if any channel wants to. The others go on after this instruction.
    fn jump_with(&mut self, channels: u32, target: Option<usize>) -> Outcome {
        if channels == 0 {
            self.go(self.at + 1);
        } else {
            self.park(self.active & !channels, self.at + 1);
            self.go(valid(target)?);
        }
        Ok(())
    }

    pub fn branch(&mut self, inst: &Instruction, branch: &Branch, code: &Code, registers: &mut Registers) -> Outcome {
        // With one lane, a branch is uniform: it takes the thread and all its channels, or nothing.
        let is_uniform = inst.lanes == 1 || inst.opcode == Opcode::Jmpi;
        let chosen = registers.predicated(
            inst,
            if is_uniform { 1 } else { self.active >> inst.first_channel & lane_mask(inst.lanes.into()) },
        )?;
        let taken = if is_uniform { self.active * chosen } else { chosen << inst.first_channel };
        let address = registers.instruction;
        let mut target = branch.jip;
        if let Some(register) = branch.target_register
            && chosen != 0
        {
            registers.require(register..register + 4, "the branch target")?;
            let is_relative = matches!(inst.opcode, Opcode::Jmpi | Opcode::Call);
            target = code.index_of(registers.dword(register).wrapping_add(if is_relative {
                address + inst.jump_origin(code.generation)
            } else {
                0
            }));
        }
        match inst.opcode {
            Opcode::Jmpi => self.go(if chosen != 0 { valid(target)? } else { self.at + 1 }),
            Opcode::Call | Opcode::Calla | Opcode::Ret if taken == 0 => self.go(self.at + 1),
            Opcode::Call | Opcode::Calla => {
                let caller = std::mem::replace(&mut self.called, taken);
                if let Some(link) = branch.link_register {
                    registers.write(link, [address + 16, caller].map(u32::to_le_bytes).as_flattened());
                }
                self.jump_with(taken, target)?;
            }
            Opcode::Ret => {
                self.park(taken, valid(target)?);
                self.called &= !taken;
                if self.called == 0 {
                    self.called = registers.dword(branch.target_register.unwrap_or_default() + 4);
                    self.go(valid(target)?);
                } else {
                    // The rest of the call's channels must come to a `ret` too.
                    let ahead =
                        self.parked.iter().filter(|&&(at, channels)| at > self.at && channels & self.called != 0);
                    self.next_or(ahead.map(|waiting| waiting.0).min())?;
                }
            }
            Opcode::While => self.jump_with(taken, target)?,
            Opcode::Goto if branch.uip.is_some_and(|uip| uip <= self.at) => self.jump_with(taken, branch.uip)?,
            Opcode::Endif | Opcode::Join => self.next_or(target)?,
            opcode => {
                let (leaving, resume) = match opcode {
                    Opcode::If => (self.active & !taken, target),
                    Opcode::Else => (self.active, branch.uip),
                    // Its target is the loop's `while`.
                    Opcode::Break => (taken, branch.uip.map(|uip| uip + 1)),
                    Opcode::Goto if code.generation.goto_on_false => (self.active & !taken, branch.uip),
                    Opcode::Goto | Opcode::Cont | Opcode::Halt => (taken, branch.uip),
                    _ => trap!("{} is not simulated", opcode.name()),
                };
                self.park(leaving, valid(resume)?);
                self.next_or(target)?;
            }
        }
        Ok(())
    }
}

fn valid(target: Option<usize>) -> Outcome<usize> {
    match target {
        Some(index) => Ok(index),
        None => trap!("the branch goes where no instruction starts"),
    }
}

//! One hardware thread, and the loop that executes its instructions.

use super::alu::{Alu, Context};
use super::barrier::Signal;
use super::code::{Action, Number, Step};
use super::flow::Flow;
use super::footprint::Usage;
use super::group::{Setup, Shared, Workspace};
use super::memory::{Memory, Own};
use super::registers::{CHANNEL_ENABLE, DISPATCH_MASK, INSTRUCTION_POINTER, Registers, TIMESTAMP};
use super::scoreboard::{Held, Scoreboard};
use super::send::Transfer;
use super::systolic::Systolic;
use super::{Outcome, block2d, trap};
use crate::sim::isa::{Message, Opcode, TokenUse};
use crate::sim::observer::Event;
use crate::sim::payload::{GROUP_ID_DWORDS, ThreadPayload};
use std::sync::atomic::{Ordering, fence};

/// A loop that touches the same addresses this many times running is taken to wait for another thread.
const POLLS: u32 = 8;

/// Why a thread gave way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Ended,
    /// Its instruction needs another thread of the group, and is tried again.
    Blocked,
    Polling,
}

pub struct Thread<'k> {
    index: usize,
    registers: Box<Registers>,
    flow: Flow,
    scoreboard: Scoreboard<'k>,
    own: Own,
    pub steps: u64,
    pub has_ended: bool,
    /// It has given its share to the `dpasw` that it is blocked on.
    has_shared: bool,
    last_trail: u64,
    polls: u32,
}

impl<'k> Thread<'k> {
    pub fn new(setup: &Setup, index: usize) -> Self {
        Self {
            index,
            registers: Registers::new(setup.code.shape),
            flow: Flow::default(),
            scoreboard: Scoreboard::default(),
            own: Own::default(),
            steps: 0,
            has_ended: false,
            has_shared: false,
            last_trail: 0,
            polls: 0,
        }
    }

    pub fn start(&mut self, setup: &Setup, entry: usize, payload: &ThreadPayload, group: [u32; 3]) {
        let channels = payload.channels;
        let checked = setup.checks.uninitialized;
        self.registers.reset(checked);
        self.registers.write(0, &payload.registers);
        for (dword, id) in GROUP_ID_DWORDS.into_iter().zip(group) {
            self.registers.write(4 * dword, &id.to_le_bytes());
        }
        // sr0.0, the thread's place on the chip, stays 0: each thread sees its own private memory there.
        self.registers.write(DISPATCH_MASK, &channels.to_le_bytes());
        self.flow.start(entry, channels);
        self.scoreboard.reset();
        self.own.private.reset(setup.info.private_bytes, checked);
        for (scratch, bytes) in self.own.scratch.iter_mut().zip(setup.info.scratch_bytes) {
            scratch.reset(bytes, checked);
        }
        (self.steps, self.has_ended, self.has_shared, self.polls) = (0, false, false, 0);
    }

    /// The address of the instruction that it executed or tried last.
    pub fn address(&self) -> u32 {
        self.registers.instruction
    }

    pub fn run(&mut self, setup: &Setup<'k>, shared: &mut Shared, workspace: &mut Workspace) -> Outcome<Pause> {
        loop {
            let Some(step) = setup.code.steps.get(self.flow.at) else {
                trap!("the thread runs past the end of the code")
            };
            self.registers.instruction = step.address;
            if self.steps >= setup.checks.step_limit {
                trap!("the thread has not ended within the step limit of {} instructions", setup.checks.step_limit);
            }
            if let Some(pause) = self.execute(step, setup, shared, workspace)? {
                self.has_ended = pause == Pause::Ended;
                return Ok(pause);
            }
        }
    }

    #[inline(always)]
    fn execute(
        &mut self,
        step: &'k Step,
        setup: &Setup<'k>,
        shared: &mut Shared,
        workspace: &mut Workspace,
    ) -> Outcome<Option<Pause>> {
        let inst = &step.inst;
        let mut enabled = self.flow.enabled(inst);
        let mut pause = None;
        let mut dynamic = None;
        match &step.action {
            Action::Alu(alu) => {
                self.issue(step, setup, Held::Static(&step.usage), enabled)?;
                alu.execute(inst, &step.usage, enabled, &mut self.registers, &mut workspace.alu);
            }
            Action::AluOnState(alu) => {
                self.issue(step, setup, Held::Static(&step.usage), enabled)?;
                self.registers.write(CHANNEL_ENABLE, &self.flow.active.to_le_bytes());
                self.registers.write(TIMESTAMP, &self.steps.to_le_bytes());
                self.registers.write(INSTRUCTION_POINTER, &step.address.to_le_bytes());
                let dispatched = self.registers.dword(DISPATCH_MASK);
                alu.execute(inst, &step.usage, enabled, &mut self.registers, &mut workspace.alu);
                self.flow.redispatch(dispatched, self.registers.dword(DISPATCH_MASK));
            }
            Action::IndirectAlu => {
                let (predicate, unsure) = self.registers.predicate(inst);
                let addressed = if inst.opcode == Opcode::Sel { enabled } else { enabled & (predicate | unsure) };
                let thread = Some((&*self.registers, addressed));
                let context = Context { shape: setup.code.shape, lanes: inst.lanes.into(), thread };
                let (alu, usage) = Alu::new(inst, setup.code.generation, context)?;
                self.issue(step, setup, Held::Dynamic(Box::new(usage.clone())), enabled)?;
                alu.execute(inst, &usage, enabled, &mut self.registers, &mut workspace.alu);
                dynamic = Some(usage);
            }
            Action::Systolic(systolic) => {
                enabled = self.registers.predicated(inst, enabled)?;
                if !self.systolic(step, systolic, enabled, setup, shared, workspace)? {
                    return Ok(Some(Pause::Blocked));
                }
            }
            Action::Send(transfer) => {
                enabled = self.registers.predicated(inst, enabled)?;
                self.issue(step, setup, Held::Static(&step.usage), enabled)?;
                pause = self.send(transfer, &step.usage, enabled, setup, shared, workspace)?;
            }
            Action::IndirectSend(send) => {
                enabled = self.registers.predicated(inst, enabled)?;
                let (transfer, usage) =
                    Transfer::new(inst, send, setup.code.generation, setup.code.shape, Some(&mut self.registers))?;
                self.issue(step, setup, Held::Dynamic(Box::new(usage.clone())), enabled)?;
                pause = self.send(&transfer, &usage, enabled, setup, shared, workspace)?;
                dynamic = Some(usage);
            }
            Action::Branch(branch) => {
                self.issue(step, setup, Held::Static(&step.usage), 1)?;
                let from = self.flow.at;
                self.flow.branch(inst, branch, setup.code, &mut self.registers)?;
                if let Some(pair) = shared.pairs.get_mut(self.index / 2) {
                    pair.branch(self.index, from, self.flow.at, inst.opcode == Opcode::Jmpi)?;
                }
                if self.flow.at != from + 1 {
                    self.scoreboard.drain_pipes();
                }
                pause = (self.flow.at <= from && self.is_polling()).then_some(Pause::Polling);
            }
            Action::WaitTokens { tokens, complete } => {
                self.wait(step);
                self.scoreboard.wait_tokens(self.number(*tokens, 4)?, *complete);
            }
            Action::WaitBarrier(id) => {
                self.wait(step);
                let id = self.number(*id, 1)? as u8;
                if self.registers.predicated(inst, 1)? != 0 {
                    workspace.barrier = shared.barriers.wait(self.index, id, shared.races.as_mut())?;
                    if workspace.barrier.is_none() {
                        return Ok(Some(Pause::Blocked));
                    }
                }
            }
            Action::Nothing => self.wait(step),
            Action::Stop(trap) => return Err(trap.clone()),
        }
        if !matches!(step.action, Action::Branch(_)) {
            self.flow.go(self.flow.at + 1);
        }
        self.steps += 1;
        if let Some(observer) = &mut workspace.observer {
            observer.executed(&Event {
                group: shared.id,
                thread: self.index,
                address: step.address,
                instruction: inst,
                unit: step.unit,
                enabled,
                usage: dynamic.as_ref().unwrap_or(&step.usage),
                message: workspace.message.take(),
                touches: &workspace.touches,
                barrier: workspace.barrier.take(),
            });
            workspace.touches.clear();
        }
        Ok(pause)
    }

    /// Waits for what an instruction's annotation names. Setting a token waits for its last owner.
    #[inline(always)]
    fn wait(&mut self, step: &Step) {
        if let Some((_, distance)) = step.inst.swsb.distance {
            self.scoreboard.wait_distance(step.awaited_pipes, distance);
        }
        if let Some((usage, token)) = step.inst.swsb.token
            && usage != TokenUse::Increment
        {
            self.scoreboard.wait_tokens(1 << token, usage != TokenUse::Source);
        }
    }

    #[inline]
    fn issue(&mut self, step: &Step, setup: &Setup<'k>, usage: Held<'k>, enabled: u32) -> Outcome {
        if !setup.checks.scoreboard {
            return Ok(());
        }
        self.wait(step);
        // With no lane it touches no register, but it still takes its place in its pipe.
        let usage = if enabled == 0 { Held::Static(setup.code.no_usage()) } else { usage };
        let token = step
            .inst
            .swsb
            .token
            .filter(|token| matches!(token.0, TokenUse::Set | TokenUse::Increment))
            .map(|token| token.1);
        self.scoreboard.issue(usage, step.address, step.unit, token, setup.code.shape)
    }

    fn number(&self, number: Number, bytes: usize) -> Outcome<u32> {
        match number {
            Number::Immediate(value) => Ok(value),
            Number::Register(start) => {
                self.registers.require(start..start + bytes, "what it waits for").map(|()| self.registers.dword(start))
            }
        }
    }

    /// Called at each jump backwards.
    fn is_polling(&mut self) -> bool {
        let trail = std::mem::take(&mut self.own.trail);
        if trail != 0 {
            self.polls = if trail == self.last_trail { self.polls + 1 } else { 0 };
            self.last_trail = trail;
        }
        let is_polling = self.polls >= POLLS;
        if is_polling {
            self.polls = 0;
        }
        is_polling
    }

    /// Returns whether it executed. `dpasw` does not until the thread's partner has come to it too.
    #[inline]
    fn systolic(
        &mut self,
        step: &'k Step,
        systolic: &Systolic,
        enabled: u32,
        setup: &Setup<'k>,
        shared: &mut Shared,
        workspace: &mut Workspace,
    ) -> Outcome<bool> {
        let mut shares = None;
        if step.inst.opcode == Opcode::Dpasw {
            let own = systolic.share(&self.registers);
            let Some(partner) = shared.shares.get_mut(self.index ^ 1) else {
                trap!("dpasw needs an even number of threads")
            };
            if !std::mem::replace(&mut self.has_shared, true) {
                partner.push_back(own.clone());
            }
            let Some(other) = shared.shares[self.index].pop_front() else { return Ok(false) };
            self.has_shared = false;
            shares = Some(if self.index.is_multiple_of(2) { [own, other] } else { [other, own] });
        }
        self.issue(step, setup, Held::Static(&step.usage), enabled)?;
        systolic.execute(&step.usage, enabled, shares, &mut self.registers, &mut workspace.systolic);
        workspace.stats.dpas += 1;
        Ok(true)
    }

    fn send(
        &mut self,
        transfer: &Transfer,
        usage: &Usage,
        enabled: u32,
        setup: &Setup,
        shared: &mut Shared,
        workspace: &mut Workspace,
    ) -> Outcome<Option<Pause>> {
        workspace.stats.sends += 1;
        workspace.message = Some(transfer.message);
        let registers = &mut *self.registers;
        let mut memory = Memory {
            global: setup.memory,
            recent: &mut workspace.recent,
            slm: &mut shared.slm,
            races: shared.races.as_mut(),
            thread: self.index,
            is_strict: setup.checks.strict,
            own: &mut self.own,
            touches: workspace.observer.is_some().then_some(&mut workspace.touches),
            overlay: workspace.observer.as_mut().and_then(|observer| observer.overlay()),
        };
        match &transfer.message {
            _ if enabled == 0 => {}
            Message::Access(access) => transfer.access(access, usage, enabled, registers, &mut memory)?,
            Message::Block2d(block) => {
                block2d::execute(transfer, block, usage, setup, registers, &mut memory, &mut workspace.block)?
            }
            Message::Fence => {
                fence(Ordering::SeqCst);
                registers.define(&usage.writes);
            }
            Message::Barrier => {
                let word = transfer.payload(8, 4)?;
                registers.require(word.clone(), "the barrier's payload")?;
                let signal = Signal::named(registers.dword(word.start));
                workspace.barrier = Some(shared.barriers.signal(self.index, signal, shared.races.as_mut())?);
            }
            Message::GroupBarrier => {
                let signal = Signal::whole_group(shared.shares.len());
                workspace.barrier = Some(shared.barriers.signal(self.index, signal, shared.races.as_mut())?);
            }
            Message::EndOfThread => {}
        }
        Ok(transfer.end_of_thread.then_some(Pause::Ended))
    }
}

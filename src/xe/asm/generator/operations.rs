//! What a generator emits: instructions, messages, and the sequences for fences, barriers and the thread's end.

use super::Generator;
use crate::error::{Result, invalid};
use crate::target::Arch;
use crate::xe::asm::{Barrier, Position};
use crate::xe::isa::message::{Access, Data, DataSize, Fence, Flush, Space};
use crate::xe::isa::{self, File, Inst, Label, Opcode, Operand, Options, Swsb, Type};

impl Generator {
    /// One instruction. A destination with stride 0 gets the stride that its sources' types need.
    #[track_caller]
    #[inline]
    pub fn emit(&mut self, inst: Inst) -> Result<()> {
        self.step(|g| g.emit_with(false, |place| check_physical(&inst).map(|()| *place = inst)))
    }

    /// A move, sum, product, shift or comparison of any types: the instruction itself where it is legal, and
    /// otherwise several. Their temporaries are registers that are free in the allocator, and they may overwrite acc0.
    #[track_caller]
    pub fn emulate(&mut self, inst: Inst) -> Result<()> {
        self.step(|g| g.emit_with(true, |place| check_physical(&inst).map(|()| *place = inst)))
    }

    /// Within a step: either of those, for an instruction that `write` makes of a `nop` where it will stay.
    #[inline]
    pub(crate) fn emit_with(&mut self, emulates: bool, write: impl FnOnce(&mut Inst) -> Result<()>) -> Result<()> {
        let start = self.begin_sequence()?;
        self.asm.code.push(Inst::new(Opcode::Nop, 1, Operand::NULL, []));
        let inst = &mut self.asm.code[start];
        write(inst)?;
        match inst.opcode {
            Opcode::Jmpi(_) | Opcode::Branch { .. } => {
                let mut labels = inst.opcode.labels().into_iter().flatten().filter(|&label| label != Label::NEXT);
                labels.try_for_each(|label| self.check_label(label))?;
            }
            Opcode::Label(_) => invalid!("a label is bound by `mark`, and is no instruction"),
            Opcode::Jump(_) | Opcode::Send(_) | Opcode::Dpas { .. } | Opcode::Dpasw { .. } | Opcode::Bdpas { .. } => {}
            Opcode::Mul if inst.dst.ty.bytes() == 8 && !emulates => {
                inst.src[1] = widened(inst.src[1]);
                complete_regions(inst);
            }
            _ => complete_regions(inst),
        }
        if emulates && let Some(inst) = self.asm.code.pop() {
            self.asm.spare(&self.allocator);
            self.asm.emulate(inst)?;
        }
        self.end_sequence(start)
    }

    /// Whether a move, or a sum of two or three sources, is one legal instruction with these operands.
    pub fn supports_signature(&self, lanes: u32, dst: Operand, sources: &[Operand]) -> bool {
        let widest = sources.iter().map(|source| source.ty.bytes()).max().unwrap_or(0);
        self.asm.supports_signature(lanes, completed_dst(dst, lanes, widest), sources)
    }

    /// Whether some instruction can have this operand there.
    pub fn supports_operand(&self, lanes: u32, operand: Operand, position: Position) -> bool {
        let operand = if position == Position::Dst { completed_dst(operand, lanes, 0) } else { operand };
        self.asm.supports_operand(lanes, operand, position)
    }

    /// Sends `access`. `inst` has the modifiers, the destination, and as sources the addresses and the data; its
    /// opcode is replaced.
    #[track_caller]
    pub fn access(&mut self, access: Access, inst: Inst) -> Result<()> {
        self.sequence(|g| {
            let message = modernized(access, g.asm.target.arch).message(g.asm.generation, inst.lanes.into())?;
            check_physical(&inst)?;
            g.asm.push(Inst { opcode: Opcode::Send(message), ..inst });
            Ok(())
        })
    }

    /// Puts the thread's number within its group in a scalar.
    #[track_caller]
    pub fn thread_number(&mut self, dst: Operand) -> Result<()> {
        self.sequence(|g| {
            check_register(&[dst], false)?;
            g.asm.thread_number(&g.interface, g.payload.as_ref().expect("it is final"), dst.strided(0))
        })
    }

    /// Starts a fence, which answers in the register `answer`, or if that is null in a free one. The next message
    /// waits for it.
    #[track_caller]
    pub fn fence(&mut self, fence: Fence, answer: Operand, r0: Operand) -> Result<()> {
        self.sequence(|g| {
            let answer = g.or_temporary(answer)?;
            check_register(&[r0], true)?;
            // Wa_22017182272
            if matches!((g.asm.target.arch, fence), (Arch::Xe2 | Arch::Xe3, Fence::Global(_, Flush::Discard))) {
                invalid!("a fence cannot discard on {}", g.asm.target.arch);
            }
            g.asm.fence(fence, answer, r0);
            g.fence_answer = g.asm.code.last().map(|send| send.dst);
            Ok(())
        })
    }

    fn or_temporary(&mut self, register: Operand) -> Result<Operand> {
        if register.file != File::Null {
            return check_register(&[register], true).map(|()| register);
        }
        self.asm.spare(&self.allocator);
        Ok(self.asm.vector(Type::UD, 1))
    }

    /// Waits for the latest fence.
    #[track_caller]
    pub fn wait_for_fence(&mut self) -> Result<()> {
        self.sequence(|g| match g.fence_answer {
            Some(answer) => {
                g.asm.wait_for_fence(answer);
                Ok(())
            }
            None => invalid!("there is no fence to wait for"),
        })
    }

    /// Fills a register for [`Self::send_barrier`], which can use it many times.
    #[track_caller]
    pub fn barrier_header(&mut self, barrier: Barrier, header: Operand, r0: Operand) -> Result<()> {
        self.sequence(|g| check_register(&[header, r0], true).and_then(|()| g.asm.barrier_header(barrier, header, r0)))
    }

    #[track_caller]
    pub fn send_barrier(&mut self, header: Operand, is_named: bool) -> Result<()> {
        self.sequence(|g| check_register(&[header], true).map(|()| g.asm.send_barrier(header, is_named)))
    }

    /// Tells a barrier that this thread has arrived. It overwrites `temporary`, or if that is null a free register.
    #[track_caller]
    pub fn signal_barrier(&mut self, barrier: Barrier, temporary: Operand, r0: Operand) -> Result<()> {
        self.sequence(|g| {
            check_register(&[r0], true)?;
            let temporary = g.or_temporary(temporary)?;
            g.asm.signal_barrier(barrier, temporary, r0)
        })
    }

    #[track_caller]
    pub fn wait_for_barrier(&mut self, id: u32) -> Result<()> {
        self.sequence(|g| {
            if id >= 32 || id > 0 && g.asm.target.arch < Arch::XeHpc {
                invalid!("{} has no barrier {id}", g.asm.target.arch);
            }
            g.asm.wait_for_barrier(id);
            Ok(())
        })
    }

    /// OpenCL's `barrier(CLK_LOCAL_MEM_FENCE)`: after it, every thread of the group sees the others' writes to SLM.
    #[track_caller]
    pub fn slm_barrier(&mut self, r0: Operand) -> Result<()> {
        self.fence(Fence::Slm, Operand::NULL, r0)?;
        self.signal_barrier(Barrier::Group, Operand::NULL, r0)?;
        self.wait_for_barrier(0)
    }

    /// Ends the thread, with what its generation needs before that. `r0` holds what r0 held at the start.
    #[track_caller]
    pub fn epilogue(&mut self, r0: Operand) -> Result<()> {
        self.sequence(|g| {
            check_register(&[r0], true)?;
            g.asm.epilogue(&g.interface, g.payload.as_ref().expect("it is final"), r0);
            Ok(())
        })
    }

    /// The epilogue's last message alone.
    #[track_caller]
    pub fn end_thread(&mut self, header: Operand) -> Result<()> {
        self.sequence(|g| check_register(&[header], true).map(|()| g.asm.end_thread(header)))
    }

    /// Gives the latest message the predicate and the annotation of `like`.
    #[track_caller]
    pub fn modify_message(&mut self, like: &Inst) -> Result<()> {
        self.step(|g| {
            let latest = g.asm.code.iter_mut().rfind(|inst| matches!(inst.opcode, Opcode::Send(_)));
            let Some(send) = latest else { invalid!("there is no message to modify") };
            (send.predicate, send.predicate_group, send.flag) = (like.predicate, like.predicate_group, like.flag);
            if like.swsb != Swsb::default() {
                send.swsb = like.swsb;
                send.options |= like.options & Options::MANUAL_SCOREBOARD;
            }
            Ok(isa::check_inst(&g.asm.target, g.interface.environment.registers, send)?)
        })
    }
}

fn check_register(operands: &[Operand], is_whole: bool) -> Result<()> {
    // Registers have at least 32 bytes, and the instruction's own check knows the rest.
    match operands.iter().find(|operand| operand.file != File::Grf || is_whole && operand.offset() % 32 != 0) {
        Some(operand) => invalid!(
            "a {:?} operand at byte {} is given where a general register is needed",
            operand.file,
            operand.offset()
        ),
        None => Ok(()),
    }
}

#[inline]
fn check_physical(inst: &Inst) -> Result<()> {
    if inst.dst.file == File::Virtual || inst.src.iter().any(|source| source.file == File::Virtual) {
        invalid!("`{}` has a virtual register, which only the library's own code may have", inst.opcode.mnemonic());
    }
    Ok(())
}

/// What nGEN lets its users leave out: one lane needs no region, and a lone row needs no stride to the next.
#[inline]
fn complete_regions(inst: &mut Inst) {
    let lanes = inst.lanes;
    for source in &mut inst.src {
        if (lanes == 1 || source.width == lanes)
            && source.row_stride != Operand::ADDRESS_PER_ROW
            && source.file != File::Null
        {
            if lanes == 1 {
                *source = source.strided(0);
            } else if source.stride == 0 || source.row_stride != source.width.wrapping_mul(source.stride) {
                *source = source.strided(source.stride.into());
            }
        }
    }
    if lanes == 1 || inst.dst.stride == 0 || inst.dst.width != 0 {
        let widest = inst.sources().iter().map(|source| source.ty.bytes()).max().unwrap_or(0);
        inst.dst = completed_dst(inst.dst, lanes.into(), widest);
    }
}

fn completed_dst(dst: Operand, lanes: u32, source_bytes: u32) -> Operand {
    let is_open = dst.stride == 0 || lanes == 1;
    dst.strided(if is_open { (source_bytes / dst.ty.bytes()).max(1) } else { dst.stride.into() })
}

/// A product of 64 bits takes dwords.
fn widened(factor: Operand) -> Operand {
    match (factor.file, factor.ty) {
        (File::Immediate, Type::UW) => factor.typed(Type::UD),
        (File::Immediate, Type::W) => Operand::immediate(Type::D, (i32::from(factor.bits as i16) as u32).into()),
        _ => factor,
    }
}

/// Xe2 dropped the legacy messages. Those with 64-bit addresses in each lane have successors with the same payloads.
fn modernized(access: Access, arch: Arch) -> Access {
    let data = match access.data {
        _ if arch < Arch::Xe2 || access.space != Space::A64 => return access,
        Data::ScatteredBytes(1) => Data::Scattered(DataSize::D8U32, 1),
        Data::ScatteredWord => Data::Scattered(DataSize::D16U32, 1),
        Data::ScatteredDwords(count) => Data::Scattered(DataSize::D32, count),
        Data::ScatteredQwords(count) => Data::Scattered(DataSize::D64, count),
        other => other,
    };
    Access { data, is_coherent: true, ..access }
}

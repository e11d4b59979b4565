//! The assembler: instructions on virtual registers in, machine code out.

mod allocate;
mod copies;
mod emulate;
mod errata;
mod generator;
mod interface;
mod lives;
mod order;
mod package;
mod register_set;
mod registers;
mod scoreboard;
mod send;
mod sources;
mod spill;
mod thread;

pub use crate::zebin::{Arbitration, Environment};
pub use emulate::{Position, execution_type, supports_execution_type};
pub use generator::{Generator, check_kernel_size};
pub use interface::{GlobalAccess, Interface, Parameter, Payload, R0};
pub use registers::{Bundle, Holding, RegisterAllocator};
pub use send::{SendDesc, Shape};
pub use sources::Sources;
pub use thread::{Barrier, BarrierRole};

use super::isa::{File, Flag, Inst, Label, Opcode, Operand, Predicate, Type};
use crate::error::Result;
use crate::target::{Target, XeGeneration};

/// The two halves of what a thread's register file holds.
#[derive(Debug, Clone, Copy)]
pub struct RegisterFile {
    pub total: u32,
    /// The first registers, which hold the thread's payload and are never allocated.
    pub reserved: u32,
}

pub struct Assembler {
    pub target: Target,
    pub generation: &'static XeGeneration,
    /// Where instructions are appended. A caller may swap it to emit somewhere else for a while.
    pub code: Vec<Inst>,
    /// The bytes of each virtual register.
    virtual_bytes: Vec<u32>,
    labels: u32,
    next_flag: u8,
    /// How many barriers the code signals.
    barriers: u32,
    /// Where a thread starts when the hardware has given it its local ids.
    entry_with_local_ids: Option<Label>,
    /// Emulates 64-bit integers even where the target has them.
    pub always_emulates_int64: bool,
    /// The code is a compiler's. It jumps only to labels and never changes the execution mask, which has a lane for
    /// every work-item. So instructions may be reordered, added and made shorter.
    pub is_generated: bool,
    /// For debugging: each instruction waits for all before it.
    pub stalls_everywhere: bool,
    deferred_error: Option<crate::Error>,
    spared: Vec<allocate::Spared>,
}

impl Assembler {
    pub fn new(target: &Target, generation: &'static XeGeneration) -> Self {
        Self {
            target: *target,
            generation,
            code: Vec::with_capacity(256),
            virtual_bytes: Vec::with_capacity(256),
            labels: 0,
            next_flag: 0,
            barriers: 0,
            entry_with_local_ids: None,
            always_emulates_int64: false,
            is_generated: false,
            stalls_everywhere: false,
            deferred_error: None,
            spared: Vec::new(),
        }
    }

    fn new_virtual(&mut self, ty: Type, bytes: u32) -> Operand {
        self.virtual_bytes.push(bytes);
        Operand::virtual_register(ty, self.virtual_bytes.len() as u32 - 1)
    }

    /// Whole registers. Like a scalar, they live from their first use to their last, and through any loop that they
    /// enter live.
    pub fn vector(&mut self, ty: Type, elements: u32) -> Operand {
        self.new_virtual(ty, (elements * ty.bytes()).next_multiple_of(self.generation.grf_bytes))
    }

    pub fn scalar(&mut self, ty: Type) -> Operand {
        self.new_virtual(ty, ty.bytes().max(4)).strided(0)
    }

    /// Keeps the virtual registers that are made from now on out of what `allocator` holds now, and out of any register
    /// that the code names without having had it from there.
    pub fn spare(&mut self, allocator: &RegisterAllocator) {
        let (first_virtual, held, ever_held) = (self.virtual_bytes.len(), allocator.held, allocator.ever_held);
        self.spared.pop_if(|last| last.first_virtual == first_virtual);
        match self.spared.last_mut() {
            Some(last) if last.held == held => last.ever_held = ever_held,
            _ => self.spared.push(allocate::Spared { first_virtual, held, ever_held }),
        }
    }

    /// The next of the two or four 32-bit flags, in rotation: it must be used before two more are taken.
    pub fn flag(&mut self) -> Flag {
        self.next_flag = (self.next_flag + 2) % (self.generation.grf_bytes / 8) as u8;
        Flag(self.next_flag)
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn push(&mut self, inst: Inst) {
        self.code.push(inst);
    }

    pub fn op<const N: usize>(&mut self, opcode: Opcode, lanes: u32, dst: Operand, sources: [Operand; N]) {
        self.push(Inst::new(opcode, lanes, dst, sources));
    }

    /// Emits `inst` over any number of lanes, in as few legal pieces of at most `inst.lanes` as it can.
    pub fn split(&mut self, lanes: u32, inst: Inst) {
        let grf_bytes = self.generation.grf_bytes;
        let mut done = 0;
        while done < lanes {
            let mut piece =
                Inst { dst: inst.dst.from_lane(done), src: inst.src.map(|src| src.from_lane(done)), ..inst };
            let mut width = (lanes - done).min(inst.lanes.into());
            for operand in [&piece.dst].into_iter().chain(piece.sources()) {
                // Two registers, if it can fill both evenly; otherwise the rest of one.
                let start = operand.offset() & (grf_bytes - 1);
                let stride = operand.stride_bytes();
                let room = if start < stride { 2 * grf_bytes } else { grf_bytes } - start;
                if stride > 0 && operand.file != File::Null && width * stride > room {
                    width = room.div_ceil(stride);
                }
            }
            piece.lanes = 1 << width.ilog2();
            done += u32::from(piece.lanes);
            self.push(piece);
        }
    }

    /// [`Self::split`] for an instruction without modifiers.
    pub fn wide<const N: usize>(&mut self, opcode: Opcode, lanes: u32, dst: Operand, sources: [Operand; N]) {
        self.split(lanes, Inst::new(opcode, 32, dst, sources));
    }

    pub fn bind(&mut self, label: Label) {
        self.op(Opcode::Label(label), 1, Operand::NULL, []);
    }

    pub fn jump(&mut self, label: Label) {
        self.op(Opcode::Jmpi(label), 1, Operand::NULL, []);
    }

    pub fn jump_if(&mut self, predicate: Predicate, flag: Flag, label: Label) {
        self.push(Inst::new(Opcode::Jmpi(label), 1, Operand::NULL, []).predicated(predicate, flag));
    }

    /// A scalar register that holds `operand`, if that is an immediate.
    pub fn in_register(&mut self, operand: Operand) -> Operand {
        if !operand.is_immediate() {
            return operand;
        }
        let register = self.scalar(if operand.ty == Type::W || operand.ty == Type::UW { Type::D } else { operand.ty });
        self.op(Opcode::Mov, 1, register, [operand]);
        register
    }

    fn lives(&self) -> lives::Lives {
        lives::Lives::of(&self.code, self.virtual_bytes.len(), self.labels)
    }

    /// The most registers that the virtual ones take at once.
    fn peak_virtual_registers(&self) -> u32 {
        if self.virtual_bytes.is_empty() {
            return 0;
        }
        self.lives().peak(&self.virtual_bytes, self.generation.grf_bytes)
    }

    /// Places the virtual registers, and adds the scoreboard.
    pub fn finish(mut self, registers: RegisterFile, sources: &Sources) -> Result<Vec<Inst>> {
        self.deferred_error.take().map_or(Ok(()), Err)?;
        if !self.virtual_bytes.is_empty() {
            let first_vector = allocate::allocate(
                &mut self.code,
                &self.virtual_bytes,
                &self.spared,
                self.labels,
                self.generation.grf_bytes,
                registers,
                sources,
            )?;
            if self.is_generated {
                let grf_bytes = self.generation.grf_bytes;
                let [payload_end, scalars_end, end] =
                    [registers.reserved, first_vector, registers.total].map(|count| count * grf_bytes);
                order::reorder(&mut self.code, &order::Areas { grf_bytes, payload_end, scalars_end, end });
            }
        }
        if self.is_generated {
            errata::work_around(&mut self.code, &self.target, self.generation.grf_bytes, registers.total);
        }
        let Self { target, generation, labels, stalls_everywhere, mut code, .. } = self;
        let settings =
            scoreboard::Settings { target: &target, generation, registers: registers.total, labels, stalls_everywhere };
        scoreboard::annotate(&mut code, &settings);
        Ok(code)
    }
}

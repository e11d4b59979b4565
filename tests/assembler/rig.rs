//! A kernel of one thread with one buffer, built straight on the assembler and run in the simulator.

use ngenrs::sim::{Buffer, Checks, Launch, Program};
use ngenrs::xe::asm::{
    Assembler, GlobalAccess, Holding, Interface, Parameter, Payload, R0, RegisterAllocator, Sources,
};
use ngenrs::xe::isa::message::{Operation, Space, Transfer};
use ngenrs::xe::isa::{Inst, Opcode, Operand, Type};
use ngenrs::{Result, Target};

/// A product of each generation, and those that differ from theirs: one with no bf16, and one with no 64-bit sum.
pub fn targets() -> Vec<Target> {
    let names = ["skl", "icllp", "tgllp", "xe_hp_sdv", "dg2", "mtl", "pvc", "bmg", "ptl", "cri"];
    let mut targets = names.map(|name| name.parse().unwrap()).to_vec();
    targets.push(Target { stepping: 0, .."pvc".parse().unwrap() });
    if let Ok(only) = std::env::var("ONLY") {
        targets.retain(|target: &Target| only.split(',').any(|name| name == target.arch.name()));
    }
    targets
}

pub fn seed() -> u64 {
    std::env::var("SEED").map_or(0, |seed| seed.parse().unwrap())
}

pub struct Rig {
    pub asm: Assembler,
    pub interface: Interface,
    payload: Payload,
    pub allocator: RegisterAllocator,
    pub grf_bytes: u32,
}

impl Rig {
    pub fn new(target: &Target, adjust: impl FnOnce(&mut Interface)) -> Self {
        let generation = target.xe().unwrap();
        let mut interface = Interface::new(generation, "rig");
        interface.parameters = vec![Parameter::GlobalPointer(GlobalAccess::Stateless)];
        interface.environment.simd = 32;
        adjust(&mut interface);
        let payload = interface.place(generation).unwrap();
        let mut allocator = RegisterAllocator::new(generation, interface.environment.registers).unwrap();
        allocator.claim(Holding::Registers { first: 0, count: payload.registers() }).unwrap();
        let mut asm = Assembler::new(target, generation);
        asm.prologue(&interface, &payload).unwrap();
        Self { asm, interface, payload, allocator, grf_bytes: generation.grf_bytes }
    }

    /// Whole registers for this many bytes.
    pub fn registers(&mut self, bytes: u32) -> Operand {
        let first = self.allocator.alloc_range(bytes.div_ceil(self.grf_bytes), Default::default()).unwrap();
        Operand::grf(Type::UD, first * self.grf_bytes)
    }

    pub fn buffer(&self) -> Operand {
        self.payload.argument(0).unwrap().typed(Type::UQ)
    }

    pub fn surface(&self) -> u8 {
        self.payload.surface(0).unwrap() as u8
    }

    pub fn emulate(&mut self, inst: Inst) -> Result<()> {
        self.asm.spare(&self.allocator);
        self.asm.emulate(inst)
    }

    /// Moves whole registers from or to `offset` in the buffer or in SLM.
    pub fn transfer(&mut self, operation: Operation, space: Space, registers: Operand, offset: u32, bytes: u32) {
        self.asm.spare(&self.allocator);
        let most = Transfer::most_contiguous_bytes(self.asm.generation, space).min(1 << bytes.ilog2());
        for done in (0..bytes).step_by(most as usize) {
            let transfer = Transfer::contiguous(&self.asm.target, operation, space, most).unwrap();
            let (header, addressing) = (self.asm.vector(Type::UD, 1), transfer.addressing);
            if addressing.is_header {
                self.asm.op(Opcode::Mov, 8, header, [Operand::number(0)]);
            }
            let offset = Operand::number((offset + done) / addressing.unit_bytes);
            match space {
                Space::A64 => self.asm.eadd(1, header.typed(Type::UQ), self.buffer(), offset),
                _ => self.asm.op(Opcode::Mov, 1, header.at(addressing.offset_bytes / 4), [offset]),
            }
            let data = registers.typed(Type::UD).at(done / 4);
            let (dst, data) = if operation == Operation::Store { (Operand::NULL, data) } else { (data, Operand::NULL) };
            self.asm.op(Opcode::Send(transfer.message(transfer.lanes).unwrap()), transfer.lanes, dst, [header, data]);
        }
    }

    pub fn load(&mut self, registers: Operand, offset: u32, bytes: u32) {
        self.transfer(Operation::Load, Space::A64, registers, offset, bytes);
    }

    pub fn store(&mut self, registers: Operand, offset: u32, bytes: u32) {
        self.transfer(Operation::Store, Space::A64, registers, offset, bytes);
    }

    /// Ends the kernel, and returns its zebin and its listing.
    pub fn finish(mut self) -> Result<(Vec<u8>, String)> {
        self.asm.epilogue(&self.interface, &self.payload, R0);
        let mut listing = String::new();
        let binary = self.asm.into_binary(&self.interface, &self.payload, &Sources::default(), Some(&mut listing))?;
        Ok((binary.bytes, listing))
    }

    /// Runs the kernel with its first lanes enabled, and returns what it leaves of `memory`.
    pub fn run(self, work_items: usize, memory: &[u8]) -> Result<Vec<u8>> {
        self.launch(work_items, memory, Checks::default())
    }

    /// For a kernel that stores whole registers, of which a message has left parts undefined.
    pub fn run_with_undefined_bytes(self, memory: &[u8]) -> Result<Vec<u8>> {
        self.launch(32, memory, Checks { uninitialized: false, ..Checks::default() })
    }

    fn launch(self, work_items: usize, memory: &[u8], checks: Checks) -> Result<Vec<u8>> {
        let (zebin, _) = self.finish()?;
        let (buffer, mut result) = (Buffer::new(memory.len())?, memory.to_vec());
        buffer.write(0, memory)?;
        let launch = Launch::new([work_items, 1, 1], [work_items, 1, 1], vec![(&buffer).into()]);
        Program::load(&zebin)?.kernel("rig")?.run(&Launch { checks, ..launch })?;
        buffer.read(0, &mut result)?;
        Ok(result)
    }
}

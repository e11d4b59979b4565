//! What every thread does apart from its work: loading its payload, meeting its group at a barrier, and ending.
//!
//! The sequences are those that Intel's driver and IGC agree on for each generation.

use super::Assembler;
use super::interface::{Interface, Payload, R0};
use crate::error::{Result, invalid, unsupported};
use crate::target::{Arch, Encoding};
use crate::xe::isa::message::{Cache, Fence, FenceScope, Flush, Operation, Space, Transfer};
use crate::xe::isa::{File, Inst, Message, Opcode, Operand, Options, SyncKind, Type};
use crate::zebin::{Argument, Role};

/// From XeHP, the thread's number in its group.
const THREAD_NUMBER: Operand = R0.typed(Type::UW).scalar(4);
const THREAD_NUMBER_MASK: u32 = 0xff;
/// From XeHP to Xe3, r0.0 has the arguments' offset in the driver's heap, above these bits.
const HEAP_OFFSET_FLAGS: u32 = 63;
/// On Xe3P, the address of the arguments that are not inline. Only a thread that must load its local ids has it.
const INDIRECT_DATA: Operand = R0.typed(Type::UQ).scalar(7);
/// The byte of r0, and the two of a barrier's header, that count the threads which signal it and wait for it.
const GROUP_THREADS_BYTE: u32 = 11;
const BARRIER_COUNTS_BYTE: u32 = 10;
const NOTIFICATION: Operand = Operand::arf(File::Notification, 0, Type::UD).strided(0);

/// Who takes part in a barrier.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Barrier {
    /// Every thread of the group.
    Group,
    /// This many threads.
    Threads(u32),
    /// From XeHPC: every thread of the group, at the barrier of this number.
    Named(u32),
    /// From XeHPC: this many threads signal the barrier, and this many wait for it.
    Split { id: u32, role: BarrierRole, producers: u32, consumers: u32 },
}

/// The values are the codes in a barrier's header.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BarrierRole {
    ProducerConsumer,
    Producer,
    Consumer,
}

impl Barrier {
    pub fn is_named(self) -> bool {
        matches!(self, Self::Named(_) | Self::Split { .. })
    }

    pub fn id(self) -> u32 {
        match self {
            Self::Group | Self::Threads(_) => 0,
            Self::Named(id) | Self::Split { id, .. } => id,
        }
    }
}

impl Assembler {
    fn register(&self, number: u32) -> Operand {
        Operand::grf(Type::UD, number * self.generation.grf_bytes)
    }

    fn whole_register(&mut self, dst: Operand, src: Operand) {
        self.op(Opcode::Mov, self.generation.grf_bytes / 4, dst, [src]);
    }

    fn signal(&mut self, message: Message, dst: Operand, header: Operand) {
        let dst = if message.dst_registers > 0 { dst } else { Operand::NULL };
        self.op(Opcode::Send(message), 1, dst, [header, Operand::NULL]);
    }

    /// Brings in the part of the payload that the hardware does not. It comes first in a kernel, and overwrites the
    /// first few registers after the payload.
    pub fn prologue(&mut self, interface: &Interface, payload: &Payload) -> Result<()> {
        if self.generation.loads_own_payload {
            let mut free = payload.registers();
            if payload.local_ids > 0 {
                self.load_local_ids(payload, &mut free)?;
                let entry = self.label();
                self.bind(entry);
                self.entry_with_local_ids = Some(entry);
            }
            self.load_arguments(payload, &mut free)?;
        }
        // The driver numbers local pointers from 0, and leaves it to the kernel to move them past its own memory.
        let own_bytes = interface.environment.slm_bytes.next_multiple_of(Argument::SLM_ALIGNMENT);
        for argument in payload.arguments.iter().filter(|it| own_bytes > 0 && matches!(it.role, Role::LocalPointer(_)))
        {
            let pointer = payload.at(Type::UD, argument.offset);
            self.op(Opcode::Add, 1, pointer, [pointer, Operand::number(own_bytes)]);
        }
        Ok(())
    }

    /// In memory, each thread's ids follow the arguments.
    fn load_local_ids(&mut self, payload: &Payload, free: &mut u32) -> Result<()> {
        let grf_bytes = self.generation.grf_bytes;
        let (thread, offset) = (self.register(*free).scalar(0), self.register(*free).scalar(2));
        *free += 1;
        let thread_bytes = (payload.first_argument - 1) * grf_bytes;
        self.op(Opcode::And, 1, thread, [THREAD_NUMBER, Operand::number(THREAD_NUMBER_MASK)]);
        self.op(Opcode::Mul, 1, thread, [thread, Operand::number(thread_bytes)]);
        let skipped = Operand::number(payload.argument_bytes.saturating_sub(payload.inline_bytes));
        let start = if payload.inline_bytes > 0 {
            // With no ids from the hardware, the inline data arrives where they belong.
            self.whole_register(self.register(payload.first_argument), self.register(1));
            self.op(Opcode::Add, 1, thread, [thread, skipped]);
            self.op(Opcode::Add, 1, offset.typed(Type::UQ), [INDIRECT_DATA, thread]);
            offset.typed(Type::UQ)
        } else {
            self.op(Opcode::And, 1, offset, [R0.scalar(0), Operand::number(!HEAP_OFFSET_FLAGS)]);
            self.op(Opcode::Add, 1, thread, [thread, skipped]);
            self.op(Opcode::Add, 1, offset, [offset, thread]);
            offset
        };
        let registers = (payload.local_ids * payload.local_id_stride).div_ceil(grf_bytes);
        self.load_payload(1, registers, Some(start), free)
    }

    fn load_arguments(&mut self, payload: &Payload, free: &mut u32) -> Result<()> {
        let first = payload.first_argument + payload.inline_bytes / self.generation.grf_bytes;
        let start = (payload.inline_bytes > 0).then(|| payload.at(Type::UQ, 0));
        self.load_payload(first, payload.registers().saturating_sub(first), start, free)
    }

    /// Fills `count` registers from the address in `start`, or else from the one in r0.
    fn load_payload(&mut self, first: u32, count: u32, start: Option<Operand>, free: &mut u32) -> Result<()> {
        let grf_bytes = self.generation.grf_bytes;
        let ty = start.map_or(Type::UD, |start| start.ty);
        let space = if ty == Type::UQ { Space::A64 } else { Space::A32 };
        let most = Transfer::most_contiguous_bytes(self.generation, space) / grf_bytes;
        let (mut done, mut start) = (0, start);
        while done < count {
            let registers = 1 << (count - done).min(most).ilog2();
            let mut transfer = Transfer::contiguous(&self.target, Operation::Load, space, registers * grf_bytes)?;
            // Every thread reads the same bytes, which nothing writes while the kernel runs.
            match self.generation.has_lsc {
                true => transfer.access.cache = Cache::L1C_L3C,
                false => transfer.access.is_coherent = false,
            }
            let header = self.register(*free);
            *free += 1;
            if transfer.addressing.is_header {
                self.whole_register(header, Operand::number(0));
            }
            let address = header.at(transfer.addressing.offset_bytes / 4).typed(ty).strided(0);
            match start {
                Some(start) => self.op(Opcode::Add, 1, address, [start, Operand::number(done * grf_bytes)]),
                None => self.op(Opcode::And, 1, address, [R0.scalar(0), Operand::number(!HEAP_OFFSET_FLAGS)]),
            }
            start = start.or(Some(address));
            let message = Opcode::Send(transfer.message(transfer.lanes)?);
            self.op(message, transfer.lanes, self.register(first + done), [header, Operand::NULL]);
            done += registers;
        }
        Ok(())
    }

    /// Puts the thread's number within its group in the scalar `dst`.
    pub fn thread_number(&mut self, interface: &Interface, payload: &Payload, dst: Operand) -> Result<()> {
        if !interface.thread_number {
            invalid!("the thread's number is read, but the interface does not require it");
        }
        if self.generation.loads_own_payload {
            self.op(Opcode::And, 1, dst, [THREAD_NUMBER, Operand::number(THREAD_NUMBER_MASK)]);
            return Ok(());
        }
        // The first work-item's place in the order in which they fill threads.
        let environment = &interface.environment;
        let mut place = None;
        for dimension in environment.walk_order.unwrap_or([0, 1, 2]).into_iter().rev() {
            let size = match environment.work_group.map(|size| size[dimension as usize]) {
                Some(1) => continue,
                Some(size) => Operand::number(size),
                None => payload.local_size(dimension).expect("it is placed for this").typed(Type::UW),
            };
            let id = payload.local_id(dimension).expect("they are placed for this").scalar(0);
            if let Some(place) = place {
                self.op(Opcode::Mul, 1, dst, [place, size]);
                self.op(Opcode::Add, 1, dst, [dst, id]);
            }
            place = Some(if place.is_some() { dst } else { id });
        }
        match place {
            Some(place) => self.op(Opcode::Shr, 1, dst, [place, Operand::number(environment.simd.ilog2())]),
            None => self.op(Opcode::Mov, 1, dst, [Operand::number(0)]),
        }
        Ok(())
    }

    /// Starts a fence, whose answer comes in the register `answer`. The scoreboard makes the next message wait.
    pub fn fence(&mut self, fence: Fence, answer: Operand, r0: Operand) {
        self.signal(Message::fence(self.generation, fence), answer, r0);
    }

    pub fn wait_for_fence(&mut self, answer: Operand) {
        match self.generation.has_sendg {
            // Its fences answer with nothing but their token.
            true => self.op(Opcode::Sync(SyncKind::AllWritten), 1, Operand::NULL, [Operand::NULL]),
            false => self.op(Opcode::Mov, 8, Operand::NULL, [answer.typed(Type::UD).strided(1)]),
        }
    }

    /// Fills the register `header` for [`Self::send_barrier`].
    pub fn barrier_header(&mut self, barrier: Barrier, header: Operand, r0: Operand) -> Result<()> {
        let (arch, header, r0) = (self.target.arch, header.typed(Type::UD), r0.typed(Type::UD));
        let (id, role, counts) = match barrier {
            Barrier::Group | Barrier::Named(_) => (barrier.id(), BarrierRole::ProducerConsumer, None),
            Barrier::Threads(threads) => (0, BarrierRole::ProducerConsumer, Some([threads; 2])),
            Barrier::Split { id, role, producers, consumers } => (id, role, Some([producers, consumers])),
        };
        if barrier.is_named() && arch < Arch::XeHpc {
            unsupported!("named barriers begin with XeHPC, and this is {arch}");
        }
        if id >= 32 || counts.is_some_and(|counts| counts.iter().any(|count| !(1..=127).contains(count))) {
            invalid!("the barrier {barrier:?} needs a number below 32, and from 1 to 127 threads");
        }
        self.barriers = self.barriers.max(id + 1);
        let byte = |register: Operand, index| register.typed(Type::UB).scalar(index);
        let control = id | (role as u32) << 14;
        match counts {
            // The barrier's own number is in r0, as the hardware chose it.
            _ if !self.generation.has_lsc => {
                let number = if arch == Arch::Gen9 { 0x8f00_0000u32 } else { 0x7f00_0000 };
                self.op(Opcode::And, 8, header.strided(1), [r0.scalar(2), Operand::number(number)]);
                if let Some([threads, _]) = counts {
                    self.op(Opcode::Mov, 1, header.typed(Type::UW).scalar(4), [Operand::number((0x80 | threads) << 8)]);
                }
            }
            Some([producers, consumers]) => {
                let dword = control | producers << 16 | consumers << 24;
                self.op(Opcode::Mov, 1, header.scalar(2), [Operand::number(dword)]);
            }
            None => {
                self.op(Opcode::Mov, 1, header.scalar(2), [Operand::number(control)]);
                let counts = byte(header, BARRIER_COUNTS_BYTE).strided(1);
                self.op(Opcode::Mov, 2, counts, [byte(r0, GROUP_THREADS_BYTE)]);
            }
        }
        Ok(())
    }

    pub fn send_barrier(&mut self, header: Operand, is_named: bool) {
        self.barriers = self.barriers.max(1);
        if self.target.arch == Arch::Gen9 {
            // WaResetN0BeforeGatewayMessage
            self.push(
                Inst::new(Opcode::Mov, 1, NOTIFICATION, [Operand::immediate(Type::UD, 0)])
                    .with_options(Options::SWITCH),
            );
        }
        let message = if is_named { Message::named_barrier_signal } else { Message::barrier_signal };
        self.signal(message(self.generation), Operand::NULL, header);
    }

    /// Tells a barrier that this thread has arrived. It may overwrite the register `temporary`.
    pub fn signal_barrier(&mut self, barrier: Barrier, temporary: Operand, r0: Operand) -> Result<()> {
        let takes_r0 = self.generation.has_sendg && barrier == Barrier::Group;
        if !takes_r0 {
            self.barrier_header(barrier, temporary, r0)?;
        }
        self.send_barrier(if takes_r0 { r0 } else { temporary }, barrier.is_named());
        Ok(())
    }

    pub fn wait_for_barrier(&mut self, id: u32) {
        match self.generation.encoding {
            Encoding::Gen9 => self.op(Opcode::Wait, 1, Operand::NULL, [NOTIFICATION]),
            Encoding::XeLp => self.op(Opcode::Sync(SyncKind::Barrier), 1, Operand::NULL, [Operand::NULL]),
            _ => self.op(Opcode::Sync(SyncKind::Barrier), 1, Operand::NULL, [Operand::immediate(Type::UD, id.into())]),
        }
    }

    /// Makes this thread's writes to SLM visible, and then signals the group's barrier. It overwrites the register
    /// `temporary`. [`Self::wait_for_barrier`] completes it.
    pub fn publish_slm(&mut self, temporary: Operand, r0: Operand) -> Result<()> {
        self.fence(Fence::Slm, temporary, r0);
        self.signal_barrier(Barrier::Group, temporary, r0)
    }

    /// Ends the thread. It overwrites the last three registers.
    pub fn epilogue(&mut self, interface: &Interface, payload: &Payload, r0: Operand) {
        let (arch, registers) = (self.target.arch, interface.environment.registers);
        // Before Xe3 the last message must come from the top of the register file.
        // To `sendgx`, r510 and r511 mean other things.
        let registers = registers.min(510);
        let header = self.register(registers - 1);
        self.whole_register(header, r0.typed(Type::UD).strided(1));
        // Wa_1807084924: a thread must not end while its writes are on their way.
        if matches!(arch, Arch::Gen11 | Arch::XeLp | Arch::XeHp) {
            let has_slm = interface.environment.slm_bytes > 0
                || payload.arguments.iter().any(|argument| matches!(argument.role, Role::LocalPointer(_)));
            self.fence(Fence::Global(FenceScope::Gpu, Flush::None), self.register(registers - 2), header);
            if has_slm {
                self.fence(Fence::Slm, self.register(registers - 3), header);
            }
        }
        // Wa_14010017096
        if self.generation.encoding == Encoding::XeLp {
            let numbers: &[u32] = if arch == Arch::XeHp { &[0, 2] } else { &[0] };
            for &number in numbers {
                let accumulator = Operand::arf(File::Accumulator, number, Type::F);
                self.op(Opcode::Mov, 16, accumulator, [Operand::immediate(Type::F, 0)]);
            }
        }
        self.end_thread(header);
    }

    pub fn end_thread(&mut self, header: Operand) {
        self.signal(Message::end_of_thread(self.generation), Operand::NULL, header);
        // Wa_16013338947: the instruction after the last is fetched, and must be a legal one.
        if (Arch::XeLp..=Arch::XeHpc).contains(&self.target.arch) {
            self.op(Opcode::Nop, 1, Operand::NULL, []);
        }
    }
}

//! Loads, stores, prefetches and atomics of vectors, in global and shared memory.

use super::Lowering;
use super::scope::Key;
use crate::error::Result;
use crate::ir::{self, Address, Value};
use crate::target::CACHE_LINE_BYTES;
use crate::xe::asm::R0;
use crate::xe::isa::message::{Access, AtomicOp, Data, DataSize, Fence, FenceScope, Flush, Operation, Space, Transfer};
use crate::xe::isa::{Inst, Message, Opcode::*, Operand, Predicate, Type};

fn space(at: &Address) -> Space {
    if at.space == ir::Space::Global { Space::A64 } else { Space::Slm }
}

fn address_type(at: &Address) -> Type {
    if at.space == ir::Space::Global { Type::UQ } else { Type::UD }
}

impl Lowering<'_> {
    pub(super) fn transfer_vector(&mut self, value: Value, at: Address, operation: Operation) -> Result<()> {
        let (length, ty) = (self.kernel[value].length, Type::from(self.kernel[value].dtype).raw());
        if operation == Operation::Load {
            // A message writes whole registers. Narrow elements stay in its dwords, so that only their users wait.
            let spacing = if at.offsets.is_some() { (4 / ty.bytes()).max(1) } else { 1 };
            let registers = self.asm.vector(ty, length * spacing).strided(spacing);
            self.share(value, registers);
        }
        let data = self.bits(value);
        let data = if data.is_immediate() { data } else { data.typed(ty) };
        if at.offsets.is_some() {
            return self.transfer_elements(data, ty, length, &at, operation, None);
        }

        let packed = if operation == Operation::Load { data.strided(1) } else { self.payload(data, ty, length)? };
        let bytes = length * ty.bytes();
        let step = bytes.min(Transfer::most_contiguous_bytes(self.asm.generation, space(&at)));
        let block = (step >= 16).then(|| Transfer::contiguous(self.target, operation, space(&at), step)).transpose()?;
        match block.filter(|block| block.alignment <= at.alignment) {
            Some(block) => (0..bytes).step_by(step as usize).try_for_each(|done| {
                let (address, data) = (self.block_header(&block, &at, done), packed.typed(Type::UB).at(done));
                let [dst, src] =
                    if operation == Operation::Load { [data, Operand::NULL] } else { [Operand::NULL, data] };
                self.send(block.message(block.lanes)?, block.lanes, dst, address, src);
                Ok(())
            }),
            None => {
                let unit = [Type::UB, Type::UW, Type::UD][bytes.min(at.alignment).min(4).ilog2() as usize];
                self.transfer_elements(
                    packed.typed(unit),
                    unit,
                    bytes / unit.bytes(),
                    &at,
                    operation,
                    Some(unit.bytes()),
                )
            }
        }
    }

    /// Whole registers, at a multiple of 64 bytes.
    pub(super) fn transfer_global_blocks(
        &mut self,
        data: Operand,
        bytes: u32,
        base: Value,
        offset: u32,
        operation: Operation,
    ) -> Result<()> {
        let (generation, at) = (self.asm.generation, Address::global(base));
        let step = 1 << (bytes | Transfer::most_contiguous_bytes(generation, Space::A64)).trailing_zeros();
        let mut block = Transfer::contiguous(self.target, operation, Space::A64, step)?;
        for done in (0..bytes).step_by(step as usize) {
            let is_immediate = generation.has_block_offsets && offset + done <= i16::MAX as u32;
            block.access.offset = [if is_immediate { (offset + done) as i32 } else { 0 }, 0];
            let address = match is_immediate {
                true => self.once(Key::SharedAddress(base), false, |this| this.block_header(&block, &at, 0)),
                false => self.block_header(&block, &at, offset + done),
            };
            let [dst, src] = if operation == Operation::Load {
                [data.at(done), Operand::NULL]
            } else {
                [Operand::NULL, data.at(done)]
            };
            self.send(block.message(block.lanes)?, block.lanes, dst, address, src);
        }
        Ok(())
    }

    /// `operand` as a message can take it: packed, from the start of a register.
    fn payload(&mut self, operand: Operand, ty: Type, lanes: u32) -> Result<Operand> {
        if self.is_payload(operand, ty) {
            return Ok(operand);
        }
        let copy = self.asm.vector(ty, lanes);
        self.asm.emov(lanes, copy, operand)?;
        Ok(copy)
    }

    fn is_payload(&self, operand: Operand, ty: Type) -> bool {
        operand.ty == ty && operand.stride == 1 && operand.offset().is_multiple_of(self.asm.generation.grf_bytes)
    }

    fn block_header(&mut self, transfer: &Transfer, at: &Address, offset: u32) -> Operand {
        let (addressing, ty) = (transfer.addressing, address_type(at));
        let header = self.asm.vector(ty, 1);
        if addressing.is_header {
            self.asm.op(Mov, 8, header.typed(Type::UD), [Operand::number(0)]);
        }
        let field = header.scalar(addressing.offset_bytes / ty.bytes());
        self.asm.eadd(1, field, self.value(at.base), Operand::number(i64::from(at.displacement) + i64::from(offset)));
        if addressing.unit_bytes > 1 {
            self.asm.eshr(1, field, field, Operand::number(addressing.unit_bytes.ilog2()));
        }
        header
    }

    /// The addresses of some lanes: by their offsets, or else `spacing` bytes apart.
    fn lane_addresses(
        &mut self,
        message: &Message,
        at: &Address,
        first: u32,
        lanes: u32,
        spacing: Option<u32>,
    ) -> Operand {
        let ty = address_type(at);
        let addresses =
            self.asm.vector(ty, u32::from(message.address_registers) * self.asm.generation.grf_bytes / ty.bytes());
        let (mut base, displacement) =
            (self.value(at.base), i64::from(at.displacement) + i64::from(first * spacing.unwrap_or(0)));
        if displacement != 0 {
            let moved = self.asm.scalar(ty);
            self.asm.eadd(1, moved, base, Operand::number(displacement));
            base = moved;
        }
        let offsets = match at.offsets {
            Some(offsets) => self.value(offsets).from_lane(first),
            None if lanes == 1 => Operand::number(0),
            None => self.lane_multiples(spacing.unwrap_or(0), ty),
        };
        self.asm.eadd(lanes, addresses, offsets, base);
        addresses
    }

    /// Sends under the address's mask, after clearing what the lanes that are off would have read.
    fn send_masked(
        &mut self,
        message: Message,
        at: &Address,
        [first, lanes]: [u32; 2],
        [dst, addresses, data]: [Operand; 3],
    ) -> Result<()> {
        let mut inst = Inst::new(Send(message), lanes, dst, [addresses, data]);
        if let Some(mask) = at.mask {
            let dwords = u32::from(message.dst_registers) * self.asm.generation.grf_bytes / 4;
            self.asm.wide(Mov, dwords, dst.typed(Type::UD), [Operand::number(0)]);
            inst = inst.predicated(Predicate::IfSet, self.flag_of(mask, first, lanes)?);
        }
        self.asm.push(inst);
        Ok(())
    }

    fn transfer_elements(
        &mut self,
        data: Operand,
        ty: Type,
        length: u32,
        at: &Address,
        operation: Operation,
        spacing: Option<u32>,
    ) -> Result<()> {
        let transfer = Transfer::per_lane(self.target, operation, space(at), ty.bytes())?;
        let is_load = operation == Operation::Load;
        for (first, lanes) in self.pieces(length) {
            let (message, data) = (transfer.message(lanes)?, data.from_lane(first));
            let registers = u32::from(message.dst_registers.max(message.data_registers));
            let dwords = registers * self.asm.generation.grf_bytes / 4;
            // In a message each element has a dword, or a qword's halves have a row of dwords each.
            // What is loaded has its registers to itself.
            let is_spread = is_load && spacing.is_none() && ty.bytes() <= 4;
            let data = if is_spread { data.typed(Type::UD).strided(1) } else { data };
            let is_direct = is_spread || self.is_payload(data, Type::UD) && lanes == dwords;
            let payload = if is_direct { data } else { self.asm.vector(Type::UD, dwords) };
            let rows = match ty.bytes() {
                _ if is_direct => [None, None],
                8 => {
                    let data = if data.is_immediate() { self.payload(data, ty, lanes)? } else { data };
                    [0, 1].map(|half| Some((data.piece(Type::UD, half), payload.at(half * dwords / 2))))
                }
                _ => [Some((data, payload)), None],
            };
            if !is_load {
                rows.into_iter().flatten().try_for_each(|(data, row)| self.asm.emov(lanes, row, data))?;
            }
            let addresses = self.lane_addresses(&message, at, first, lanes, spacing);
            let operands =
                if is_load { [payload, addresses, Operand::NULL] } else { [Operand::NULL, addresses, payload] };
            self.send_masked(message, at, [first, lanes], operands)?;
            if is_load {
                rows.into_iter().flatten().try_for_each(|(data, row)| self.asm.emov(lanes, data, row))?;
            }
        }
        Ok(())
    }

    /// One lane for each element, or for each cache line of a block. Only the load/store cache prefetches.
    pub(super) fn prefetch_vector(&mut self, at: Address, bytes: u32) -> Result<()> {
        if !self.asm.generation.has_lsc || at.space != ir::Space::Global {
            return Ok(());
        }
        let lines = 1 << (bytes / CACHE_LINE_BYTES).clamp(1, self.most_lanes()).ilog2();
        let (length, spacing) =
            at.offsets.map_or((lines, Some(CACHE_LINE_BYTES)), |offsets| (self.kernel[offsets].length, None));
        let transfer = Transfer::per_lane(self.target, Operation::Prefetch, Space::A64, 1)?;
        self.pieces(length).try_for_each(|(first, lanes)| {
            let message = transfer.message(lanes)?;
            let addresses = self.lane_addresses(&message, &at, first, lanes, spacing);
            self.send_masked(message, &at, [first, lanes], [Operand::NULL, addresses, Operand::NULL])
        })
    }

    pub(super) fn atomic(
        &mut self,
        dst: Option<Value>,
        op: ir::AtomicOp,
        at: Address,
        src: Value,
        expected: Option<Value>,
    ) -> Result<()> {
        let (generation, ty) = (self.asm.generation, Type::from(self.kernel[src].dtype));
        let op = match (op, ty.is_signed()) {
            (ir::AtomicOp::Add, _) => AtomicOp::Add,
            (ir::AtomicOp::Min, true) => AtomicOp::SignedMin,
            (ir::AtomicOp::Max, true) => AtomicOp::SignedMax,
            (ir::AtomicOp::Min, false) => AtomicOp::UnsignedMin,
            (ir::AtomicOp::Max, false) => AtomicOp::UnsignedMax,
            (ir::AtomicOp::And, _) => AtomicOp::And,
            (ir::AtomicOp::Or, _) => AtomicOp::Or,
            (ir::AtomicOp::Xor, _) => AtomicOp::Xor,
            (ir::AtomicOp::Exchange, _) => AtomicOp::Store,
            (ir::AtomicOp::CompareExchange, _) => AtomicOp::CompareExchange,
        };
        let data = match (generation.has_lsc, ty.bytes()) {
            (true, 4) => Data::Scattered(DataSize::D32, 1),
            (true, _) => Data::Scattered(DataSize::D64, 1),
            (false, 4) => Data::ScatteredDwords(1),
            (false, _) => Data::ScatteredQwords(1),
        };
        let access = Access::new(Operation::Atomic { op, returns: dst.is_some() }, data, space(&at));
        let length = at.offsets.map_or(1, |offsets| self.kernel[offsets].length);
        // Legacy A64 atomics have eight lanes.
        let lanes = length.min(if generation.has_lsc { self.most_lanes() } else { 8 });
        let message = access.message(generation, lanes)?;
        let elements = |registers: u8| u32::from(registers) * generation.grf_bytes / ty.bytes();
        for first in (0..length).step_by(lanes as usize) {
            let payload = self.asm.vector(ty, elements(message.data_registers));
            let row = elements(message.data_registers) / (1 + u32::from(expected.is_some()));
            for (index, operand) in (0..).zip(expected.into_iter().chain([src])) {
                self.asm.emov(lanes, payload.at(index * row), self.value(operand).from_lane(first))?;
            }
            let old = if dst.is_some() { self.asm.vector(ty, elements(message.dst_registers)) } else { Operand::NULL };
            let addresses = self.lane_addresses(&message, &at, first, lanes, None);
            self.send_masked(message, &at, [first, lanes], [old, addresses, payload])?;
            match dst {
                Some(dst) if lanes == length => self.share(dst, old),
                Some(dst) => self.asm.emov(lanes, self.value(dst).from_lane(first), old)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Evicting both writes back what this core has stored and drops what it may have cached of others' stores.
    pub(super) fn fence(&mut self) {
        let answer = self.asm.vector(Type::UD, 1);
        self.asm.fence(Fence::Global(FenceScope::Gpu, Flush::Evict), answer, R0);
    }

    pub(super) fn barrier(&mut self) -> Result<()> {
        let temporary = self.asm.vector(Type::UD, 1);
        self.asm.publish_slm(temporary, R0)?;
        self.asm.wait_for_barrier(0);
        Ok(())
    }
}

//! Copies between tiles and shared local memory.

use super::Lowering;
use super::scope::Key;
use crate::error::{Result, unsupported};
use crate::ir::{Tile, Value};
use crate::xe::isa::message::{Operation, Space, Transfer};
use crate::xe::isa::{Inst, Opcode, Operand, Type};

impl Lowering<'_> {
    pub(super) fn transfer_shared(&mut self, tile: Tile, address: Value, offset: u32, is_store: bool) -> Result<()> {
        let (generation, data) = (self.asm.generation, self.tile(tile).typed(Type::UB));
        let bytes = self.dense_lanes(tile)? * self.kernel[tile].dtype.bytes();
        if !(bytes | data.offset()).is_multiple_of(generation.grf_bytes) {
            unsupported!("only whole registers go to and from shared memory, and this tile has {bytes} bytes");
        }
        let operation = if is_store { Operation::Store } else { Operation::Load };
        if self.kernel[address].dtype == crate::DataType::U64 {
            return self.transfer_global_blocks(data, bytes, address, offset, operation);
        }
        // Where shared memory has no block message, each lane moves a dword.
        let largest_block = Transfer::most_contiguous_bytes(generation, Space::Slm);
        let step = 1 << (bytes | largest_block.max(64)).trailing_zeros();
        let (mut transfer, lanes) = match largest_block {
            0 => (Transfer::per_lane(self.target, operation, Space::Slm, 4)?, step / 4),
            _ => Transfer::contiguous(self.target, operation, Space::Slm, step).map(|block| (block, block.lanes))?,
        };

        for done in (0..bytes).step_by(step as usize) {
            let payload = if largest_block == 0 {
                self.dword_addresses(address, offset + done, lanes)
            } else if generation.has_block_offsets && offset + done <= i16::MAX as u32 {
                transfer.access.offset = [(offset + done) as i32, 0];
                self.once(Key::SharedAddress(address), false, |this| this.block_address(address, 0))
            } else if transfer.addressing.is_header {
                self.shared_header(&transfer, address, offset + done)?
            } else {
                transfer.access.offset = [0, 0];
                self.block_address(address, offset + done)
            };
            let [dst, src] = if is_store { [Operand::NULL, data.at(done)] } else { [data.at(done), Operand::NULL] };
            self.send(transfer.message(lanes)?, lanes, dst, payload, src);
        }
        Ok(())
    }

    fn block_address(&mut self, address: Value, offset: u32) -> Operand {
        let payload = self.asm.vector(Type::D, 8);
        self.asm.eadd(1, payload, self.value(address), Operand::number(offset));
        payload
    }

    /// A header is zeros but for its address, so one instruction makes it from that of the first block.
    fn shared_header(&mut self, transfer: &Transfer, address: Value, offset: u32) -> Result<Operand> {
        let field = transfer.addressing.offset_bytes / 4;
        let only = |this: &mut Self, ty: Type, value: Operand| {
            let header = this.asm.vector(Type::D, 8);
            this.asm.op(Opcode::Mov, 8, header, [Operand::number(0)]);
            this.asm.op(Opcode::Mov, 1, header.at(field), [value]);
            header.piece(ty, 0)
        };
        let first = self.once(Key::SharedAddress(address), false, |this| {
            let units = this.in_units(address, transfer.addressing.unit_bytes);
            only(this, Type::D, units)
        });
        if offset == 0 {
            return Ok(first);
        }
        let one = self.once(Key::SharedField, true, |this| only(this, Type::W, Operand::number(1)));
        let (header, units) = (self.asm.vector(Type::D, 8), Operand::number(offset / transfer.addressing.unit_bytes));
        self.asm.emulate_over(8, Inst::new(Opcode::Mad, 1, header, [first, one, units]))?;
        Ok(header)
    }

    fn dword_addresses(&mut self, address: Value, offset: u32, lanes: u32) -> Operand {
        let first = self.once(Key::SharedAddress(address), false, |this| {
            let (offsets, first) = (this.lane_multiples(4, Type::UD), this.asm.vector(Type::D, 16));
            this.asm.eadd(16, first, offsets, this.value(address));
            first
        });
        let addresses = self.asm.vector(Type::D, lanes);
        self.asm.op(Opcode::Add, lanes, addresses, [first, Operand::number(offset)]);
        addresses
    }
}

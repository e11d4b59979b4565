//! Loads and stores that give each lane its own address and its own bounds check. They work for any alignment.

use super::Lowering;
use super::lanes::Pattern;
use super::scope::Key;
use crate::error::Result;
use crate::ir::{Place, Tile, View};
use crate::layout::Axis;
use crate::xe::isa::message::{Access, CacheHint, Data, DataSize, Operation, Space, Transfer};
use crate::xe::isa::{Condition, Flag, Inst, Message, Opcode::*, Operand, Predicate, Type};

/// Loads that are in flight before the first is packed into its tile. Each holds two registers.
const BATCH: usize = 8;

impl Lowering<'_> {
    pub(super) fn transfer_lanes(&mut self, tile: Tile, place: Place, is_store: bool) -> Result<()> {
        let (matrix, layout) = (&self.kernel[place.view], &self.kernel[tile].layout);
        let (along, across, bytes) = (matrix.contiguous, matrix.contiguous.other(), matrix.dtype.bytes());
        let pattern = self.pattern(tile, place.view)?;
        let (shape, Pattern { lanes, shape: step, .. }) = (layout.shape(), pattern);
        let message = self.lane_message(&pattern, is_store)?;
        // In a message, a lane's element takes at least a dword.
        let unit = if pattern.bundle > 1 || bytes > 4 { Type::UD } else { Type::from(matrix.dtype).raw() };
        let units = step[0] * step[1] * bytes / unit.bytes();

        let room = Axis::BOTH.map(|axis| self.room(&pattern, place, axis));
        let (offsets, mut advance) = (self.lane_offsets(&pattern), self.first_address(place));
        let mut line_addresses = offsets;
        let mut unpacked = Vec::with_capacity(BATCH);
        for line in (0..shape[across]).step_by(step[across] as usize) {
            if line > 0 {
                advance = self.pitch(place.view, step[across]);
            }
            line_addresses = self.added(&message, lanes, line_addresses, advance);
            for element in (0..shape[along]).step_by(step[along] as usize) {
                let corner = along.pair(element, line);
                let addresses = match element {
                    0 => line_addresses,
                    _ => self.added(&message, lanes, line_addresses, Operand::number(element * bytes)),
                };
                let packed = self.tile(tile).at(layout.slot(corner)).typed(unit);
                let is_direct = unit == Type::UD && packed.offset().is_multiple_of(self.asm.generation.grf_bytes);
                let dwords = if is_direct { packed } else { self.asm.vector(Type::UD, units) };
                match is_store {
                    true if is_direct => {}
                    true => self.asm.emov(units, dwords, packed)?,
                    false => self.asm.wide(Mov, units, dwords, [Operand::number(0)]),
                }
                let flag = self.in_bounds(lanes, room, corner);
                let [dst, data] = if is_store { [Operand::NULL, dwords] } else { [dwords, Operand::NULL] };
                self.asm
                    .push(Inst::new(Send(message), lanes, dst, [addresses, data]).predicated(Predicate::IfSet, flag));
                unpacked.extend((!is_direct && !is_store).then_some((packed, dwords)));
                if unpacked.len() == BATCH {
                    unpacked.drain(..).try_for_each(|(packed, dwords)| self.asm.emov(units, packed, dwords))?;
                }
            }
        }
        unpacked.into_iter().try_for_each(|(packed, dwords)| self.asm.emov(units, packed, dwords))
    }

    fn lane_message(&self, pattern: &Pattern, is_store: bool) -> Result<Message> {
        let (operation, generation) = (if is_store { Operation::Store } else { Operation::Load }, self.asm.generation);
        let unit_bytes = pattern.bundle * self.kernel[pattern.view].dtype.bytes();
        if unit_bytes < 8 {
            return Transfer::per_lane(self.target, operation, Space::A64, unit_bytes * pattern.vector)?
                .message(pattern.lanes);
        }
        let qwords = if generation.has_lsc { Data::Scattered(DataSize::D64, 1) } else { Data::ScatteredQwords(1) };
        Access::new(operation, qwords, Space::A64)
            .tuned(self.target, CacheHint::None)
            .message(generation, pattern.lanes)
    }

    /// New 64-bit addresses, in as many registers as the message reads.
    fn added(&mut self, message: &Message, lanes: u32, addresses: Operand, bytes: Operand) -> Operand {
        let sums = self.asm.vector(Type::UQ, u32::from(message.address_registers) * self.asm.generation.grf_bytes / 8);
        self.asm.eadd(lanes, sums, addresses, bytes);
        sums
    }

    fn in_bounds(&mut self, lanes: u32, room: [Operand; 2], corner: [u32; 2]) -> Flag {
        let flag = self.new_flag();
        let [rows, cols] = Axis::BOTH.map(|axis| {
            let sources = [room[axis], Operand::immediate(Type::W, corner[axis].into())];
            Inst::new(Cmp, lanes, Operand::NULL.typed(Type::W), sources).with_condition(Condition::Gt, flag)
        });
        self.asm.push(rows);
        self.asm.push(cols.predicated(Predicate::IfSet, flag));
        flag
    }

    /// For each lane of the first message, the elements from its own to the matrix's edge, saturated to a word.
    fn room(&mut self, pattern: &Pattern, place: Place, axis: Axis) -> Operand {
        let (origin, extent) = (place.origin[axis], self.kernel[place.view].extent[axis]);
        self.placed(self.is_invariant(origin) && self.is_invariant(extent), |this| {
            let (left, extent, origin) = (this.asm.scalar(Type::D), this.value(extent), this.value(origin));
            let (extent, origin) = (this.asm.in_register(extent), this.asm.in_register(origin));
            this.asm.op(Add, 1, left, [extent, origin.negated()]);
            let word = left.piece(Type::W, 0).strided(2);
            this.asm.push(Inst::new(Add, 1, word, [left, Operand::number(-i64::from(place.offset[axis]))]).saturated());
            let Some(positions) = this.lane_positions(pattern, axis) else { return word.strided(0) };
            let room = this.asm.vector(Type::W, pattern.lanes);
            this.asm.push(
                Inst::new(Add, pattern.lanes, room, [word.strided(0), positions.typed(Type::W).negated()]).saturated(),
            );
            room
        })
    }

    /// Each lane's distance in bytes from the message's first element.
    fn lane_offsets(&mut self, pattern: &Pattern) -> Operand {
        let Pattern { view, layout, bundle, lanes, .. } = *pattern;
        self.once(Key::LaneOffsets(view, layout, bundle), self.is_view_invariant(view), |this| {
            let (matrix, offsets) = (&this.kernel[view], this.asm.vector(Type::UQ, lanes));
            if let Some(lines) = this.lane_positions(pattern, matrix.contiguous.other()) {
                let pitch = this.pitch(view, 1);
                this.asm.emul(lanes, offsets, lines, pitch);
            } else {
                this.asm.wide(Mov, 2 * lanes, offsets.typed(Type::UD), [Operand::number(0)]);
            }
            if let Some(elements) = this.lane_positions(pattern, matrix.contiguous) {
                let bytes = this.asm.vector(Type::UQ, lanes).piece(Type::UD, 0);
                this.asm.eshl(lanes, bytes, elements, Operand::number(matrix.dtype.bytes().ilog2()));
                this.asm.eadd(lanes, offsets, offsets, bytes);
            }
            offsets
        })
    }

    /// The bytes in a power of two of lines.
    fn pitch(&mut self, view: View, lines: u32) -> Operand {
        self.once(Key::Pitch(view, lines), self.is_view_invariant(view), |this| {
            let (matrix, pitch) = (&this.kernel[view], this.asm.scalar(Type::UQ));
            this.asm.eshl(1, pitch, this.value(matrix.stride), Operand::number((lines * matrix.dtype.bytes()).ilog2()));
            pitch
        })
    }

    fn first_address(&mut self, place: Place) -> Operand {
        let matrix = &self.kernel[place.view];
        let (along, across) = (matrix.contiguous, matrix.contiguous.other());
        let coordinate = |this: &mut Self, axis: Axis| {
            let (sum, origin) = (this.asm.scalar(Type::UD), this.asm.in_register(this.value(place.origin[axis])));
            if place.offset[axis] == 0 {
                return origin.typed(Type::UD);
            }
            this.asm.op(Add, 1, sum, [origin, Operand::number(place.offset[axis])]);
            sum
        };
        let hoist = self.is_view_invariant(place.view) && self.is_invariant(place.origin[across]);
        let line = self.once(Key::LineAddress(place.view, place.origin[across], place.offset[across]), hoist, |this| {
            let (address, line, pitch) =
                (this.asm.scalar(Type::UQ), coordinate(this, across), this.pitch(place.view, 1));
            this.asm.emul(1, address, line, pitch);
            this.asm.eadd(1, address, address, this.value(matrix.address));
            address
        });
        let (address, element) = (self.asm.scalar(Type::UQ), coordinate(self, along));
        self.asm.emul(1, address, element, Operand::number(matrix.dtype.bytes()));
        self.asm.eadd(1, address, address, line);
        address
    }
}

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

/// A message's result, which is not yet as its tile wants it.
struct Arrival {
    packed: Operand,
    dwords: Operand,
    /// The bits by which each lane read early.
    shift: Option<Operand>,
}

/// What the messages that start at one coordinate of the outer axis share.
struct Rank {
    addresses: Operand,
    /// The room along the inner axis, or none for a lane that is outside along the outer.
    room: Option<Operand>,
    shift: Option<Operand>,
}

impl Lowering<'_> {
    pub(super) fn transfer_lanes(&mut self, tile: Tile, place: Place, is_store: bool) -> Result<()> {
        let (matrix, layout) = (&self.kernel[place.view], &self.kernel[tile].layout);
        let (along, across, bytes) = (matrix.contiguous, matrix.contiguous.other(), matrix.dtype.bytes());
        let pattern = self.pattern(tile, place.view, is_store)?;
        let (shape, Pattern { lanes, shape: step, .. }) = (layout.shape(), pattern);
        let mut access = self.lane_access(&pattern, is_store)?;
        let message = access.message(self.asm.generation, lanes)?;
        // In a message, a lane's element takes at least a dword.
        let unit = if pattern.bundle > 1 || bytes > 4 { Type::UD } else { Type::from(matrix.dtype).raw() };
        let units = step[0] * step[1] * bytes / unit.bytes();

        let has_offsets = self.asm.generation.has_block_offsets
            && (step[along] * bytes).is_multiple_of(4)
            && shape[along] * bytes <= i16::MAX as u32;
        let counts = Axis::BOTH.map(|axis| shape[axis] / step[axis]);
        let goes_down = pattern.reads_early || counts[along] == 1 || !has_offsets && counts[along] < counts[across];
        let (outer, inner) = if goes_down { (along, across) } else { (across, along) };

        let room = Axis::BOTH.map(|axis| self.room(&pattern, place, axis));
        let (offsets, start) = (self.lane_offsets(&pattern), self.first_address(place));
        let first = self.added(&message, lanes, offsets, start);
        let (mut line, mut arrivals) = (first, Vec::with_capacity(BATCH));
        for at in (0..shape[outer]).step_by(step[outer] as usize) {
            let mut rank = Rank { addresses: first, room: None, shift: None };
            if pattern.reads_early {
                let [distance, shift] = self.early(&pattern, room[along], at)?;
                (rank.addresses, rank.shift) = (self.added(&message, lanes, first, distance), Some(shift));
            } else if at > 0 && goes_down {
                rank.addresses = self.added(&message, lanes, first, Operand::number(at * bytes));
            } else if at > 0 {
                let pitch = self.pitch(place.view, step[across]);
                line = self.added(&message, lanes, line, pitch);
                rank.addresses = line;
            }
            rank.room = (counts[inner] > 1).then(|| self.room_if_inside(lanes, room[inner], room[outer], at));

            let mut addresses = rank.addresses;
            for within in (0..shape[inner]).step_by(step[inner] as usize) {
                access.offset[0] = 0;
                match within {
                    0 => {}
                    _ if goes_down => {
                        let pitch = self.pitch(place.view, step[across]);
                        addresses = self.added(&message, lanes, addresses, pitch);
                    }
                    _ if has_offsets => access.offset[0] = (within * bytes) as i32,
                    _ => addresses = self.added(&message, lanes, rank.addresses, Operand::number(within * bytes)),
                }
                let message = if access.offset[0] > 0 { access.message(self.asm.generation, lanes)? } else { message };
                let corner = outer.pair(at, within);
                let packed = self.tile(tile).at(layout.slot(corner)).typed(unit);
                let is_direct = unit == Type::UD && packed.offset().is_multiple_of(self.asm.generation.grf_bytes);
                let dwords = if is_direct { packed } else { self.asm.vector(Type::UD, units) };
                match is_store {
                    true if is_direct => {}
                    true => self.asm.emov(units, dwords, packed)?,
                    false => self.asm.wide(Mov, units, dwords, [Operand::number(0)]),
                }
                let flag = match rank.room {
                    Some(room) => self.in_bounds(lanes, &[(room, within)]),
                    None => self.in_bounds(lanes, &Axis::BOTH.map(|axis| (room[axis], corner[axis]))),
                };
                let [dst, data] = if is_store { [Operand::NULL, dwords] } else { [dwords, Operand::NULL] };
                self.asm
                    .push(Inst::new(Send(message), lanes, dst, [addresses, data]).predicated(Predicate::IfSet, flag));
                if !is_store && (!is_direct || rank.shift.is_some()) {
                    arrivals.push(Arrival { packed, dwords, shift: rank.shift });
                }
                if arrivals.len() == BATCH {
                    arrivals.drain(..).try_for_each(|arrival| self.pack(units, arrival))?;
                }
            }
        }
        arrivals.into_iter().try_for_each(|arrival| self.pack(units, arrival))
    }

    fn pack(&mut self, units: u32, Arrival { packed, dwords, shift }: Arrival) -> Result<()> {
        match shift {
            Some(shift) => self.asm.emulate_over(units, Inst::new(Shr, 1, packed, [dwords, shift])),
            None => self.asm.emov(units, packed, dwords),
        }
    }

    /// A dword that would cross the end of its line is read from just before that end, and then shifted down, which
    /// brings in the zeros. For the lanes at `at` along the line, gives their bytes from the first lanes, and that shift.
    fn early(&mut self, pattern: &Pattern, room: Operand, at: u32) -> Result<[Operand; 2]> {
        let (bytes, lanes) = (4 / pattern.bundle, if room.stride == 0 { 1 } else { pattern.lanes });
        let mut new = |ty: Type, spacing: Type| match lanes {
            1 => self.asm.scalar(Type::D).typed(ty),
            _ => self.asm.vector(spacing, lanes).piece(ty, 0),
        };
        let [missing, distance, shift] = [new(Type::UW, Type::UW), new(Type::D, Type::UQ), new(Type::UW, Type::UW)];
        let sources = [room.negated(), Operand::number(at + pattern.bundle)];
        self.asm.emulate_over(lanes, Inst::new(Add, 1, missing, sources).saturated())?;
        self.asm.eshl(lanes, shift, missing, Operand::number((8 * bytes).ilog2()));
        if bytes > 1 {
            self.asm.eshl(lanes, missing, missing, Operand::number(bytes.ilog2()));
        }
        self.asm.eadd(lanes, distance, missing.typed(Type::W).negated(), Operand::number(at * bytes));
        Ok([distance, shift])
    }

    fn lane_access(&self, pattern: &Pattern, is_store: bool) -> Result<Access> {
        let (operation, generation) = (if is_store { Operation::Store } else { Operation::Load }, self.asm.generation);
        let unit_bytes = pattern.bundle * self.kernel[pattern.view].dtype.bytes();
        let data = match (unit_bytes, generation.has_lsc) {
            // Of the legacy messages, only this one takes any address. A single element of the load/store cache's does
            // (IGC, `VectorMessage::getLSCInfo`).
            (_, false) if pattern.reads_early => Data::ScatteredBytes(4),
            (..8, _) => {
                return Ok(Transfer::per_lane(self.target, operation, Space::A64, unit_bytes * pattern.vector)?.access);
            }
            (_, true) => Data::Scattered(DataSize::D64, 1),
            (_, false) => Data::ScatteredQwords(1),
        };
        Ok(Access::new(operation, data, Space::A64).tuned(self.target, CacheHint::None))
    }

    /// New 64-bit addresses, in as many registers as the message reads.
    fn added(&mut self, message: &Message, lanes: u32, addresses: Operand, bytes: Operand) -> Operand {
        let sums = self.asm.vector(Type::UQ, u32::from(message.address_registers) * self.asm.generation.grf_bytes / 8);
        self.asm.eadd(lanes, sums, addresses, bytes);
        sums
    }

    /// The lanes in which each room reaches past its coordinate.
    fn in_bounds(&mut self, lanes: u32, checks: &[(Operand, u32)]) -> Flag {
        let flag = self.new_flag();
        for (index, &(room, at)) in checks.iter().enumerate() {
            let sources = [room, Operand::immediate(Type::W, at.into())];
            let check =
                Inst::new(Cmp, lanes, Operand::NULL.typed(Type::W), sources).with_condition(Condition::Gt, flag);
            self.asm.push(if index == 0 { check } else { check.predicated(Predicate::IfSet, flag) });
        }
        flag
    }

    /// `room` where `other` reaches past `at`, and elsewhere -1.
    fn room_if_inside(&mut self, lanes: u32, room: Operand, other: Operand, at: u32) -> Operand {
        let result = self.asm.vector(Type::W, lanes);
        self.asm.push(Inst::new(Add, lanes, result, [other, Operand::number(-1 - i64::from(at))]).saturated());
        self.asm.op(Asr, lanes, result, [result, Operand::number(15)]);
        self.asm.op(Or, lanes, result, [result, room]);
        result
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
            let lines = this.lane_positions(pattern, matrix.contiguous.other());
            let bytes = this.lane_positions(pattern, matrix.contiguous).map(|elements| {
                let bytes = if lines.is_some() { this.asm.vector(Type::UQ, lanes) } else { offsets }.piece(Type::UD, 0);
                this.asm.eshl(lanes, bytes, elements, Operand::number(matrix.dtype.bytes().ilog2()));
                bytes
            });
            let Some(lines) = lines else { return bytes.unwrap_or(Operand::number(0)) };
            let pitch = this.pitch(view, 1);
            this.asm.emul(lanes, offsets, lines, pitch);
            bytes.into_iter().for_each(|bytes| this.asm.eadd(lanes, offsets, offsets, bytes));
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

    /// The part of it that a loop does not change is computed before the loop.
    fn first_address(&mut self, place: Place) -> Operand {
        let matrix = &self.kernel[place.view];
        let (along, across) = (matrix.contiguous, matrix.contiguous.other());
        let step = |this: &mut Self, address: Operand, axis: Axis| {
            let (sum, mut coordinate) =
                (this.asm.scalar(Type::UQ), this.asm.in_register(this.value(place.origin[axis])));
            if place.offset[axis] > 0 {
                let moved = this.asm.scalar(Type::UD);
                this.asm.op(Add, 1, moved, [coordinate, Operand::number(place.offset[axis])]);
                coordinate = moved;
            }
            let bytes = if axis == along { Operand::number(matrix.dtype.bytes()) } else { this.pitch(place.view, 1) };
            this.asm.emul(1, sum, coordinate.typed(Type::UD), bytes);
            this.asm.eadd(1, sum, sum, address);
            sum
        };
        let axis = if self.is_invariant(place.origin[across]) || !self.is_invariant(place.origin[along]) {
            across
        } else {
            along
        };
        let hoist = self.is_view_invariant(place.view) && self.is_invariant(place.origin[axis]);
        let key = Key::PartAddress(place.view, axis, place.origin[axis], place.offset[axis]);
        let part = self.once(key, hoist, |this| step(this, this.value(matrix.address), axis));
        step(self, part, axis.other())
    }
}

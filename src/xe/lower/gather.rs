//! Loads and stores that give each lane its own address and its own bounds check. They work for any alignment and any
//! layout: a message's lanes simply follow the tile's registers.

use super::Lowering;
use super::scope::Key;
use crate::error::{Result, unsupported};
use crate::ir::{Access, Place, Tile, View};
use crate::layout::{Axis, Layout};
use crate::xe::isa::message::{Operation, Space, Transfer};
use crate::xe::isa::{Condition, Flag, Inst, Opcode::*, Operand, Predicate, Type};

const MAX_LANES: u32 = 32;
/// Loads that are in flight before the first is packed into its tile. Each holds two registers.
const BATCH: usize = 8;

/// How a tile is cut into messages.
#[derive(Clone, Copy)]
struct Pattern {
    view: View,
    /// Of one message.
    layout: Layout,
    /// Elements that one lane moves.
    bundle: u32,
    lanes: u32,
}

impl Lowering<'_> {
    pub(super) fn transfer_lanes(&mut self, tile: Tile, place: Place, is_store: bool) -> Result<()> {
        let (matrix, layout) = (&self.kernel[place.view], &self.kernel[tile].layout);
        let (along, across, bytes) = (matrix.contiguous, matrix.contiguous.other(), matrix.dtype.bytes());
        let pattern = self.pattern(tile, place.view)?;
        let Pattern { lanes, bundle, .. } = pattern;
        let (shape, step) = (layout.shape(), pattern.layout.shape());
        let unit = if bundle > 1 { Type::UD } else { Type::from(matrix.dtype).raw() };
        let operation = if is_store { Operation::Store } else { Operation::Load };
        let message = Transfer::per_lane(&self.asm.target, operation, Space::A64, unit.bytes())?.message(lanes)?;

        let room = Axis::BOTH.map(|axis| self.room(&pattern, place, axis));
        let (offsets, mut advance) = (self.lane_offsets(&pattern), self.first_address(place));
        let mut line_addresses = offsets;
        let mut unpacked = Vec::with_capacity(BATCH);
        for line in (0..shape[across]).step_by(step[across] as usize) {
            if line > 0 {
                advance = self.pitch(place.view, step[across]);
            }
            line_addresses = self.added(lanes, line_addresses, advance);
            for element in (0..shape[along]).step_by(step[along] as usize) {
                let corner = along.pair(element, line);
                let addresses = if element == 0 {
                    line_addresses
                } else {
                    self.added(lanes, line_addresses, Operand::number(element * bytes))
                };
                let flag = self.in_bounds(lanes, room, corner);
                let packed = self.tile(tile).at(layout.slot(corner)).typed(unit);
                let is_direct = unit == Type::UD && packed.offset().is_multiple_of(self.asm.generation.grf_bytes);
                let dwords = if is_direct { packed } else { self.asm.vector(Type::UD, lanes) };
                let send = |dst, data| {
                    Inst::new(Send(message), lanes, dst, [addresses, data]).predicated(Predicate::IfSet, flag)
                };
                if is_store {
                    if !is_direct {
                        self.asm.emov(lanes, dwords, packed)?;
                    }
                    self.asm.push(send(Operand::NULL, dwords));
                    continue;
                }
                self.asm.op(Mov, lanes, dwords, [Operand::number(0)]);
                self.asm.push(send(dwords, Operand::NULL));
                unpacked.extend((!is_direct).then_some((packed, dwords)));
                if unpacked.len() == BATCH {
                    unpacked.drain(..).try_for_each(|(packed, dwords)| self.asm.emov(lanes, packed, dwords))?;
                }
            }
        }
        unpacked.into_iter().try_for_each(|(packed, dwords)| self.asm.emov(lanes, packed, dwords))
    }

    fn pattern(&self, tile: Tile, view: View) -> Result<Pattern> {
        let (matrix, whole, elements) = (&self.kernel[view], &self.kernel[tile].layout, self.dense_lanes(tile)?);
        let (run, packed) = (whole.run(matrix.contiguous), 4 / matrix.dtype.bytes().min(4));
        let in_dwords = matrix.access != Access::Element && run.stride == 1 && run.size.is_multiple_of(packed);
        let bundle = if in_dwords { packed } else { 1 };
        let lanes = (elements / bundle).min(MAX_LANES);
        match whole.part(whole.position(lanes * bundle - 1).map(|last| last + 1)) {
            Some(layout) if lanes.is_power_of_two() && layout.span() == lanes * bundle && matrix.dtype.bytes() <= 4 => {
                Ok(Pattern { view, layout, bundle, lanes })
            }
            _ => unsupported!("a {} tile in the layout {whole} cannot be cut into messages", matrix.dtype),
        }
    }

    /// New 64-bit addresses. A message's payload has room for at least 16.
    fn added(&mut self, lanes: u32, addresses: Operand, bytes: Operand) -> Operand {
        let sums = self.asm.vector(Type::UQ, lanes.max(16));
        self.asm.wide(Add, lanes, sums, [addresses, bytes]);
        sums
    }

    fn in_bounds(&mut self, lanes: u32, room: [Operand; 2], corner: [u32; 2]) -> Flag {
        let flag = self.asm.flag();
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

    fn lane_ids(&mut self) -> Operand {
        self.once(Key::LaneIds, true, |this| {
            let ids = this.asm.vector(Type::UW, MAX_LANES);
            this.asm.op(Mov, 8, ids, [Operand::immediate(Type::UV, 0x7654_3210)]);
            this.asm.op(Mov, 8, ids.at(8), [Operand::immediate(Type::UV, 0xfedc_ba98)]);
            this.asm.op(Add, 16, ids.at(16), [ids, Operand::number(16)]);
            ids
        })
    }

    /// Each lane's coordinate along `axis`, as words, or `None` if all are zero.
    fn lane_positions(&mut self, pattern: &Pattern, axis: Axis) -> Option<Operand> {
        let Pattern { layout, bundle, lanes, .. } = *pattern;
        (layout.position((lanes - 1) * bundle)[axis] > 0).then(|| {
            self.once(Key::LanePositions(layout, bundle, axis), true, |this| {
                let (ids, positions) = (this.lane_ids(), this.asm.vector(Type::UW, lanes));
                let mut weight = 1;
                for (index, mode) in layout.modes(axis).iter().enumerate() {
                    // The mode is a bit field of the slot, which is the lane times the bundle.
                    let digit = if index == 0 { positions } else { this.asm.vector(Type::UW, lanes) };
                    let left = (bundle * weight).ilog2() as i32 - mode.stride.ilog2() as i32;
                    this.asm.op(if left >= 0 { Shl } else { Shr }, lanes, digit, [ids, Operand::number(left.abs())]);
                    this.asm.op(And, lanes, digit, [digit, Operand::number((mode.size - 1) * weight)]);
                    if index > 0 {
                        this.asm.op(Or, lanes, positions, [positions, digit]);
                    }
                    weight *= mode.size;
                }
                positions
            })
        })
    }

    /// Each lane's distance in bytes from the message's first element.
    fn lane_offsets(&mut self, pattern: &Pattern) -> Operand {
        let Pattern { view, layout, bundle, lanes } = *pattern;
        self.once(Key::LaneOffsets(view, layout, bundle), self.is_view_invariant(view), |this| {
            let matrix = &this.kernel[view];
            let [elements, lines] =
                [matrix.contiguous, matrix.contiguous.other()].map(|axis| this.lane_positions(pattern, axis));
            let (offsets, half) = (this.asm.vector(Type::UQ, lanes), lanes.min(16));
            if lines.is_none() {
                this.asm.wide(Mov, lanes, offsets, [Operand::number(0)]);
            }
            for first in (0..lanes).step_by(half as usize) {
                let sums = offsets.at(first);
                if let Some(lines) = lines {
                    let (dwords, pitch) = (this.asm.vector(Type::UD, half), this.pitch(view, 1));
                    this.asm.op(Mov, half, dwords, [lines.at(first)]);
                    this.asm.emul(half, sums, dwords, pitch);
                }
                if let Some(elements) = elements {
                    // The 64-bit pipe reads each lane's dword from that lane's qword.
                    let bytes = this.asm.vector(Type::UQ, half).piece(Type::UD, 0);
                    this.asm.op(Shl, half, bytes, [elements.at(first), Operand::number(matrix.dtype.bytes().ilog2())]);
                    this.asm.op(Add, half, sums, [sums, bytes]);
                }
            }
            offsets
        })
    }

    /// The bytes in a power of two of lines.
    fn pitch(&mut self, view: View, lines: u32) -> Operand {
        self.once(Key::Pitch(view, lines), self.is_view_invariant(view), |this| {
            let (matrix, pitch) = (&this.kernel[view], this.asm.scalar(Type::UQ));
            let stride = this.asm.in_register(this.value(matrix.stride));
            this.asm.op(Shl, 1, pitch, [stride, Operand::number((lines * matrix.dtype.bytes()).ilog2())]);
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
            this.asm.op(Add, 1, address, [address, this.value(matrix.address)]);
            address
        });
        let (address, element) = (self.asm.scalar(Type::UQ), coordinate(self, along));
        self.asm.op(Mov, 1, address, [element]);
        self.asm.op(Shl, 1, address, [address, Operand::number(matrix.dtype.bytes().ilog2())]);
        self.asm.op(Add, 1, address, [address, line]);
        address
    }
}

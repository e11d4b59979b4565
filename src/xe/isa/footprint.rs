//! The registers that an instruction reads and writes, named or not.

use super::{File, Inst, MathFunction, Opcode, Operand, Options, PredicateGroup};
use std::ops::Range;

/// The footprint of an operand whose place is known only when the kernel runs: the largest register file.
pub const ANY_REGISTER: Range<u32> = 0..512 * 64;

bitflags::bitflags! {
    /// Architecture registers, each in the pieces that matter to dependencies.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
    pub struct ArfSet: u32 {
        /// A bit for each of f0.0 to f3.1.
        const FLAGS = 0xff;
        /// A bit for each of acc0 to acc7. The math macro accumulators count as acc7.
        const ACCUMULATORS = 0xff << 8;
        /// A bit for each qword of s0.
        const SCALARS = 0xff << 16;
        const ADDRESS = 1 << 24;
        /// cr0, sr0 and ce0, which neither the hardware nor an annotation tracks.
        const CONTROL = 1 << 25;
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct ArfUses {
    pub reads: ArfSet,
    pub writes: ArfSet,
}

impl ArfSet {
    /// Those of a group's eight pieces, of `piece_bytes` each, that a run of bytes touches.
    fn pieces(self, start: u32, bytes: u32, piece_bytes: u32) -> Self {
        let [first, last] = [start, start.saturating_add(bytes.max(1) - 1)].map(|byte| (byte / piece_bytes).min(7));
        Self::from_bits_retain(((2 << last) - (1 << first)) << self.bits().trailing_zeros())
    }

    fn of(operand: &Operand, bytes: u32, grf_bytes: u32) -> Self {
        let start =
            |register_bytes| operand.register_number().saturating_mul(register_bytes).saturating_add(operand.offset());
        match operand.file {
            File::Flag => Self::FLAGS.pieces(start(4), bytes, 2),
            File::Accumulator => Self::ACCUMULATORS.pieces(start(grf_bytes), bytes, grf_bytes),
            File::Scalar => Self::SCALARS.pieces(operand.offset(), bytes, 8),
            File::Address => Self::ADDRESS,
            File::Control | File::State | File::ChannelEnable => Self::CONTROL,
            _ => Self::empty(),
        }
    }
}

impl Inst {
    /// How far the destination and each source reach from their first bytes.
    #[inline(always)]
    pub fn extents(&self, grf_bytes: u32) -> [u32; 4] {
        let lanes = u32::from(self.lanes);
        let [dst, first, second, third] = self.operands();
        if let Some((rows, depth)) = self.opcode.systolic_shape() {
            let (rows, depth) = (u32::from(rows), u32::from(depth));
            let own_rows = if matches!(self.opcode, Opcode::Dpasw { .. }) { rows.div_ceil(2) } else { rows };
            // A step of the depth takes a dword of the wider type, and at most eight elements.
            let elements = depth * (32 / second.ty.bits().max(third.ty.bits())).min(8);
            let (b, a) = (lanes * elements * second.ty.bits() / 8, own_rows * elements * third.ty.bits() / 8);
            return [rows * lanes * dst.ty.bytes(), rows * lanes * first.ty.bytes(), b, a];
        }
        let spans = [dst.span_bytes(lanes), first.span_bytes(lanes), second.span_bytes(lanes), third.span_bytes(lanes)];
        match self.opcode {
            Opcode::Send(message) => {
                // A gather send's src0 is a byte of s0 for each register.
                let address_bytes = if first.file == File::Scalar { 1 } else { grf_bytes };
                let [dst, address, data] =
                    [message.dst_registers, message.address_registers, message.data_registers].map(u32::from);
                [dst * grf_bytes, address * address_bytes, data * grf_bytes, 0]
            }
            Opcode::Mullh | Opcode::Math(MathFunction::Idiv) => {
                [spans[0].next_multiple_of(grf_bytes) + spans[0], spans[1], spans[2], 0]
            }
            Opcode::Line => [spans[0], 16, spans[2], 0],
            Opcode::Pln => [spans[0], 16, 2 * spans[2], 0],
            Opcode::Shfl => [spans[0], spans[1].max(grf_bytes), spans[2], 0],
            Opcode::Branch { .. } => [8, 0, 0, 0],
            Opcode::Jump(super::Branch::Return | super::Branch::Converging) => [0, 8, 0, 0],
            Opcode::Jump(_) => [8, first.ty.bytes(), 0, 0],
            _ => spans,
        }
    }

    /// The bytes of the register file that the destination and each source cover. They are [`ANY_REGISTER`] for an
    /// indirect operand or a gathered payload, and empty for operands in other files.
    #[inline(always)]
    pub fn footprints(&self, grf_bytes: u32) -> [Range<u32>; 4] {
        let (operands, extents) = (self.operands(), self.extents(grf_bytes));
        std::array::from_fn(|index| match operands[index].file {
            File::Grf => operands[index].offset()..operands[index].offset().saturating_add(extents[index]),
            File::Indirect => ANY_REGISTER,
            File::Scalar if matches!(self.opcode, Opcode::Send(_)) => ANY_REGISTER,
            _ => 0..0,
        })
    }

    /// What `bdpas` reads besides: from each scale to the end of its register.
    pub fn scale_footprints(&self, grf_bytes: u32) -> [Range<u32>; 2] {
        let Opcode::Bdpas { scales, .. } = self.opcode else { return [0..0, 0..0] };
        scales.map(|scale| scale.map(u32::from).map_or(0..0, |start| start..(start + 1).next_multiple_of(grf_bytes)))
    }

    /// The architecture registers that it uses, as operands or by its nature.
    #[inline(always)]
    pub fn arf_uses(&self, grf_bytes: u32) -> ArfUses {
        let (mut uses, lanes) = (ArfUses::default(), u32::from(self.lanes));
        let operands = self.operands();
        if operands.iter().any(|operand| operand.file == File::Indirect || operand.file.is_architectural()) {
            for (index, (operand, bytes)) in operands.into_iter().zip(self.extents(grf_bytes)).enumerate() {
                uses.reads.set(ArfSet::ADDRESS, uses.reads.contains(ArfSet::ADDRESS) || operand.file == File::Indirect);
                *(if index == 0 { &mut uses.writes } else { &mut uses.reads }) |= ArfSet::of(operand, bytes, grf_bytes);
            }
        }
        let flag = |first_lane: u32, lanes: u32| {
            ArfSet::FLAGS.pieces(2 * u32::from(self.flag.0) + first_lane / 8, lanes.div_ceil(8), 2)
        };
        if self.predicate.is_some() {
            uses.reads |= match self.predicate_group {
                PredicateGroup::AnyVertical | PredicateGroup::AllVertical => ArfSet::FLAGS,
                PredicateGroup::Any32 | PredicateGroup::All32 => flag(0, 32),
                _ => flag(self.channel_offset.into(), lanes),
            };
        }
        if self.writes_flag() {
            uses.writes |= flag(self.channel_offset.into(), lanes);
        }
        // An implicit accumulator lines up with the destination, and holds integers at up to twice their size.
        let accumulator = || ArfSet::ACCUMULATORS.pieces(0, self.dst.span_bytes(lanes).max(4 * lanes), grf_bytes);
        let macros = ArfSet::ACCUMULATORS.pieces(7, 1, 1);
        match self.opcode {
            Opcode::Mac | Opcode::Sada2 => uses.reads |= accumulator(),
            Opcode::Mach | Opcode::Macl => {
                uses.reads |= accumulator();
                uses.writes |= accumulator();
            }
            Opcode::Addc | Opcode::Subb => uses.writes |= accumulator(),
            Opcode::Send(message) => {
                for index in message.indirect.into_iter().flatten() {
                    uses.reads |=
                        if message.is_wide() { ArfSet::SCALARS.pieces(index.into(), 1, 1) } else { ArfSet::ADDRESS };
                }
            }
            Opcode::Madm | Opcode::Math(MathFunction::Invm | MathFunction::Rsqtm) => {
                uses.reads |= macros;
                uses.writes |= macros;
            }
            _ => {}
        }
        if self.options.contains(Options::ACCUMULATOR_WRITE) {
            uses.writes |= accumulator();
        }
        uses
    }
}

//! How an instruction is spelled on a generation: its regions, register numbers and predicate. The encoders, the
//! listing and the legality check all go by this.

use super::{Branch, File, Inst, Opcode, Operand, Options, PredicateGroup};
use crate::target::{Arch, Encoding, Target, XeGeneration};

/// `<row_stride;width,stride>`
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Region {
    pub row_stride: u8,
    pub width: u8,
    pub stride: u8,
}

impl Region {
    const fn new(row_stride: u8, width: u8, stride: u8) -> Self {
        Self { row_stride, width, stride }
    }

    /// A row for each lane, so that no row can cross into the next register.
    const fn linear(stride: u8) -> Self {
        Self::new(stride, 1, 0)
    }
}

/// 0 for 0, and then the powers of two in turn.
pub(super) const fn stride_code(stride: u8) -> u32 {
    (2 * stride as u32 + 1).ilog2()
}

#[derive(Clone, Copy)]
pub(super) struct Form<'a> {
    pub target: &'a Target,
    pub generation: &'static XeGeneration,
    pub arch: Arch,
    pub encoding: Encoding,
    pub grf_bytes: u32,
    pub grf_shift: u32,
}

impl<'a> Form<'a> {
    pub fn new(target: &'a Target) -> Option<Self> {
        let generation = target.xe()?;
        Some(Self {
            target,
            generation,
            arch: target.arch,
            encoding: generation.encoding,
            grf_bytes: generation.grf_bytes,
            grf_shift: generation.grf_bytes.trailing_zeros(),
        })
    }

    /// The byte within its register at which an operand starts.
    #[inline(always)]
    pub fn subregister(&self, operand: &Operand) -> u32 {
        match operand.file {
            File::Grf | File::Virtual | File::Accumulator => operand.offset() & (self.grf_bytes - 1),
            File::Null | File::Indirect | File::Immediate => 0,
            _ => operand.offset(),
        }
    }

    /// Which register of its file an operand starts in.
    pub fn register(&self, operand: &Operand) -> u32 {
        let passed = operand.offset() >> self.grf_shift;
        match operand.file {
            File::Grf | File::Virtual => passed,
            File::Accumulator => operand.register_number().saturating_add(passed),
            File::Null | File::Indirect | File::Immediate => 0,
            _ => operand.register_number(),
        }
    }

    /// mme0 to mme7 follow the ordinary accumulators' numbers.
    pub fn first_macro_accumulator(&self) -> u32 {
        if self.encoding == Encoding::Gen9 { 2 } else { 8 }
    }

    pub fn is_macro_accumulator(&self, operand: &Operand) -> bool {
        operand.file == File::Accumulator && self.register(operand) >= self.first_macro_accumulator()
    }

    /// The number that is encoded. An architecture register has its kind in the upper four bits.
    #[inline(always)]
    pub fn register_code(&self, operand: &Operand) -> u32 {
        let kind = match operand.file {
            File::Grf => return operand.offset() >> self.grf_shift & 0x1ff,
            File::Null | File::Virtual | File::Indirect | File::Immediate => return 0,
            File::Address => 1,
            File::Accumulator => 2,
            File::Flag => 3,
            File::ChannelEnable => 4,
            File::MessageControl => 5,
            File::StackPointer | File::Scalar => 6,
            File::State => 7,
            File::Control => 8,
            File::Notification => 9,
            File::InstructionPointer => 10,
            File::ThreadDependency => 11,
            File::Timestamp => 12,
            File::FlowControl => 13,
            File::Debug => 15,
        };
        kind << 4 | self.register(operand) & 15
    }

    /// It cannot be 0, which a single lane may ask for.
    #[inline(always)]
    pub fn destination_stride(&self, inst: &Inst) -> u8 {
        match (inst.lanes, inst.dst.width) {
            (1, _) => {
                if inst.is_macro() {
                    1
                } else {
                    inst.dst.stride.max(1)
                }
            }
            (_, 0) => inst.dst.stride,
            (lanes, _) => inst.dst.linear_stride(lanes.into()).unwrap_or(0) as u8,
        }
    }

    /// A source of an instruction with one or two.
    #[inline(always)]
    pub fn region(&self, inst: &Inst, source: &Operand) -> Region {
        let &Operand { row_stride, width, stride, .. } = source;
        if width == 0 {
            return Region::linear(if inst.lanes == 1 { 0 } else { stride });
        }
        match (row_stride, width) {
            (Operand::ADDRESS_PER_ROW, 1) => Region::new(row_stride, 1, 0),
            (Operand::ADDRESS_PER_ROW, 2..) => Region::new(row_stride, width, stride),
            _ if inst.lanes == 1 => Region::linear(0),
            _ if inst.is_macro() => Region::linear(1),

            (_, 1) => Region::linear(row_stride),
            _ if stride == 0 && (row_stride == 0 || width == inst.lanes) => Region::linear(0),
            _ if width == inst.lanes => Region::new(width.saturating_mul(stride), width, stride),
            _ => Region::new(row_stride, width, stride),
        }
    }

    /// A source of an instruction with three, which has no field for the width. `None` if it cannot be written.
    pub fn ternary_region(&self, inst: &Inst, index: usize) -> Option<Region> {
        let source = &inst.src[index];
        let stride = source.linear_stride(inst.lanes.into());
        Some(match (stride, self.arch) {
            _ if inst.is_macro() && (index, self.arch) != (1, Arch::Xe3p) => Region::new(4, 4, 1),
            (Some(0), _) => Region::linear(0),
            (Some(2..) | None, Arch::Gen9) => return None,
            (Some(stride @ (1 | 2 | 4)), _) if index == 2 => Region::new(0, 1, stride as u8),

            _ if index == 2 => return None,
            (Some(1), Arch::XeLp | Arch::XeHp | Arch::XeHpg | Arch::XeHpc | Arch::Xe2 | Arch::Xe3 | Arch::Xe3p) => {
                Region::linear(1)
            }
            (Some(stride @ (1 | 2 | 4)), _) => Region::new(2 * stride as u8, 2, stride as u8),
            // Each element is repeated over a row.
            (None, _) if source.stride == 0 && source.width == source.row_stride => match source.width {
                4 | 8 => Region::new(source.width, source.width, 0),
                2 if self.arch == Arch::Gen11 => Region::new(2, 2, 0),
                _ => return None,
            },
            _ => return None,
        })
    }

    /// The group as this generation names it: one as wide as the instruction has two names.
    pub fn predicate_group(&self, inst: &Inst) -> Option<PredicateGroup> {
        use PredicateGroup::*;
        const WHOLE: [[PredicateGroup; 2]; 6] =
            [[Lane, Lane], [Any2, All2], [Any4, All4], [Any8, All8], [Any16, All16], [Any32, All32]];
        let sized = WHOLE.get(inst.lanes.trailing_zeros() as usize)?;
        match (inst.predicate_group, self.encoding >= Encoding::XeHpc) {
            (Lane, _) | (Any | All, true) => Some(inst.predicate_group),
            (Any, false) => Some(sized[0]),
            (All, false) => Some(sized[1]),
            (group, false) => Some(group),
            (group, true) => sized.iter().position(|&sized| sized == group).map(|index| [Any, All][index]),
        }
    }

    /// Before XeHPC, `macl` is a `mach` that leaves the accumulator alone.
    pub fn opcode<'i>(&self, inst: &'i Inst) -> &'i Opcode {
        if matches!(inst.opcode, Opcode::Macl) && self.encoding < Encoding::XeHpc {
            &Opcode::Mach
        } else {
            &inst.opcode
        }
    }

    /// AccWrEn, which from XeHPC the opcodes that need it imply.
    pub fn enables_accumulator_write(&self, inst: &Inst) -> bool {
        self.encoding < Encoding::XeHpc
            && (inst.options.contains(Options::ACCUMULATOR_WRITE)
                || matches!(inst.opcode, Opcode::Mach | Opcode::Addc | Opcode::Subb))
    }

    /// Before XeLP, only a thread switch keeps a write to cr0 or sr0 in order with what follows (IGA asks for it).
    pub fn switches_thread(&self, inst: &Inst) -> bool {
        let writes_state = self.encoding == Encoding::Gen9 && matches!(inst.dst.file, File::Control | File::State);
        writes_state || inst.options.contains(Options::SWITCH)
    }

    /// From Gen11 `movi` has a second source, which may be null.
    pub fn source_count(&self, inst: &Inst) -> usize {
        if matches!(inst.opcode, Opcode::Movi) && self.arch >= Arch::Gen11 { 2 } else { inst.opcode.source_count() }
    }

    /// Only `sendgx` reaches past r255.
    pub fn needs_sendgx(&self, inst: &Inst) -> bool {
        let is_high = |(payload, bytes): (&Operand, u32)| {
            payload.file == File::Grf && payload.offset().saturating_add(bytes) > 256 * self.grf_bytes
        };
        self.encoding == Encoding::Xe3p
            && [&inst.dst, &inst.src[0], &inst.src[1]].into_iter().zip(inst.extents(self.grf_bytes)).any(is_high)
    }
}

impl Inst {
    pub(super) fn ignores_mask(&self) -> bool {
        !self.masked || self.opcode.branch().is_some_and(|kind| kind == Branch::Jmpi || kind.is_call())
    }

    /// Its operands are extended by math macro accumulators.
    pub(super) fn is_macro(&self) -> bool {
        matches!(self.opcode, Opcode::Madm) || matches!(self.opcode, Opcode::Math(function) if function.is_macro())
    }

    /// The flag, or f0.0 if it is unused.
    pub(super) fn flag_code(&self) -> u32 {
        let is_used = self.predicate.is_some() || self.condition.is_some() || self.writes_flag();
        if is_used { self.flag.0.into() } else { 0 }
    }

    /// The field that holds the condition, or the function of the opcodes that have one.
    #[inline(always)]
    pub(super) fn function_code(&self) -> u32 {
        match self.opcode {
            Opcode::Math(function) => function as u32 & 15,
            Opcode::Lfsr(mode) => mode as u32,
            Opcode::Shfl => 6,
            Opcode::Sync(kind) => kind as u32,
            _ => self.condition.map_or(0, |condition| condition as u32),
        }
    }
}

impl Operand {
    pub(super) fn modifier_code(&self) -> u32 {
        u32::from(self.negated) << 1 | u32::from(self.absolute)
    }

    /// An immediate's low dword. A word is repeated in both halves.
    pub(super) fn immediate_dword(&self) -> u32 {
        if self.ty.bytes() == 2 && !self.ty.is_vector() {
            u32::from(self.bits as u16) * 0x1_0001
        } else {
            self.bits as u32
        }
    }
}

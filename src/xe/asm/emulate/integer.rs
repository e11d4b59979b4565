//! Integer arithmetic: brings operands into types that the hardware mixes, and multiplies dwords.

use super::{Emulator, instead, is_direct, is_qword, is_selective, is_uniform, modified_as, part, unmodified};
use crate::target::Arch;
use crate::xe::isa::{Condition, File, Flag, Inst, Opcode, Opcode::*, Operand, Type, Type::*};

/// The integer type of this size and sign.
pub(super) fn integer_type(bytes: u32, is_signed: bool) -> Type {
    [[UB, UW, UD, UQ], [B, W, D, Q]][usize::from(is_signed)][bytes.ilog2() as usize]
}

/// An immediate's value, without its modifiers.
pub(super) fn value_of(immediate: &Operand) -> i128 {
    let unused = 64 - immediate.ty.bits();
    let bits = immediate.bits << unused;
    if immediate.ty.is_signed() { (bits as i64 >> unused).into() } else { (bits >> unused).into() }
}

/// The narrowest immediate with this value, or with its low 64 bits.
pub(super) fn constant(value: i128) -> Operand {
    i64::try_from(value).map_or(Operand::immediate(UQ, value as u64), Operand::number)
}

/// An immediate with its modifiers applied.
fn folded(immediate: &Operand, is_logic: bool) -> Operand {
    let value = if immediate.absolute { value_of(immediate).abs() } else { value_of(immediate) };
    constant(match (immediate.negated, is_logic) {
        (false, _) => value,
        (true, false) => -value,
        (true, true) => !value,
    })
}

fn is_logic(opcode: Opcode) -> bool {
    matches!(opcode, And | Or | Xor | Not)
}

impl Emulator<'_> {
    pub(super) fn integer(&mut self, mut inst: Inst) {
        let (lanes, is_shift) = (u32::from(inst.lanes), matches!(inst.opcode, Shl | Shr | Asr));
        let has_qword_dst = is_qword(&inst.dst) && inst.dst.file != File::Null;
        let is_ordering = inst.opcode == Cmp || inst.opcode == Sel && inst.condition.is_some();
        let needs_high_bits = has_qword_dst || is_shift || is_ordering || inst.saturate || inst.writes_flag();
        for index in 0..inst.sources().len() {
            let mut source = inst.src[index];
            source.absolute &= source.ty.is_signed();
            if is_shift && index == 0 {
                inst.src[0] = self.shifted_value(&inst, source);
                continue;
            }
            let is_pattern = inst.opcode == Mov && (source.ty, inst.dst.ty) == (UD, UD) && !source.has_modifier();
            if source.is_immediate() && !is_pattern {
                source = folded(&source, is_logic(inst.opcode));
            }
            if is_qword(&source) && (!needs_high_bits || is_shift) {
                source = if source.absolute { self.converted(lanes, Q, source) } else { source }.piece(UD, 0);
            }
            inst.src[index] = source;
        }
        if is_shift && inst.src[1].is_immediate() {
            let modulus = if has_qword_dst || is_qword(&inst.src[0]) { 64 } else { 32 };
            inst.src[1] = constant(value_of(&inst.src[1]).rem_euclid(modulus));
        }
        match inst.opcode {
            Add3 | Mad => self.three_sources(inst),
            _ if has_qword_dst || inst.sources().iter().any(is_qword) => self.wide(inst),
            Mov => self.narrow_move(inst),
            Mul => self.multiply(inst),
            _ => {
                for index in 0..inst.sources().len() {
                    // Only src0 could be bytes, and a complement or a shift count's modifier must act on a whole dword.
                    let source = inst.src[index];
                    if source.ty.bytes() == 1 || source.ty.bytes() == 2 && source.negated && is_logic(inst.opcode) {
                        inst.src[index] = self.extended(lanes, 4, source);
                    }
                }
                self.place(inst);
            }
        }
    }

    /// What is shifted, in a register. To the right, its modifiers wrap around in its own type.
    fn shifted_value(&mut self, inst: &Inst, source: Operand) -> Operand {
        let lanes = u32::from(inst.lanes);
        if inst.opcode == Shl {
            return match source.is_immediate() {
                true => modified_as(self.converted(lanes, source.ty, unmodified(source)), &source),
                false => source,
            };
        }
        let value = self.converted(lanes, source.ty, source).typed(integer_type(source.ty.bytes(), inst.opcode == Asr));
        // With words alone, the hardware would take the count in another way.
        self.extended(lanes, 4, value)
    }

    /// In a type of at least this many bytes, with its modifiers still to be applied.
    pub(super) fn extended(&mut self, lanes: u32, bytes: u32, source: Operand) -> Operand {
        if source.ty.bytes() >= bytes || source.is_immediate() {
            return source;
        }
        // A modifier may make any value negative.
        let ty = integer_type(bytes, source.ty.is_signed() || bytes == 8);
        modified_as(self.compute(Mov, lanes, ty, [unmodified(source)]), &source)
    }

    fn narrow_move(&mut self, mut inst: Inst) {
        let (ty, source) = (inst.dst.ty, inst.src[0]);
        let only_cuts = !(inst.saturate || inst.writes_flag() || source.has_modifier() || source.is_immediate());
        if only_cuts && ty.bytes() <= source.ty.bytes() {
            inst.src[0] = source.piece(ty, 0);
        }
        self.place(inst);
    }

    fn three_sources(&mut self, inst: Inst) {
        let (lanes, [a, mut b, mut c]) = (u32::from(inst.lanes), inst.src);
        if b.is_immediate() || b.ty.bytes() < c.ty.bytes() && !c.is_immediate() {
            (b, c) = (c, b);
        }
        let inst = instead(&inst, inst.opcode, [a, b, c]);
        let is_plain = |operand: &Operand| matches!(operand.ty.bytes(), 2 | 4);
        let exists = match inst.opcode {
            Add3 => self.asm.target.arch >= Arch::XeHp,
            _ => self.asm.target.arch > Arch::Gen9 && !b.has_modifier() && !c.has_modifier(),
        };
        let has_multiplier =
            inst.opcode == Add3 || c.ty.bytes() == 2 || self.asm.generation.has_dword_multiply && b.ty.bytes() == 4;
        if exists && has_multiplier && is_plain(&inst.dst) && inst.sources().iter().all(is_plain) {
            return self.place(inst);
        }
        let ty = if is_qword(&inst.dst) || inst.saturate || inst.writes_flag() { Q } else { D };
        let partial = self.compute(if inst.opcode == Mad { Mul } else { Add }, lanes, ty, [b, c]);
        self.emit(instead(&inst, Add, [a, partial]));
    }

    /// A product of up to 32 bits.
    fn multiply(&mut self, inst: Inst) {
        let lanes = u32::from(inst.lanes);
        if inst.saturate || inst.writes_flag() {
            let is_signed = inst.sources().iter().any(|source| source.ty.is_signed() || source.negated);
            return self.through(integer_type(8, is_signed), inst);
        }
        // The multiplier takes no modifiers and no bytes, and a dword only as its first source.
        let [mut a, mut b] = [0, 1].map(|index| match inst.src[index] {
            source if source.has_modifier() || source.ty.bytes() == 1 => self.converted(lanes, D, source),
            source => source,
        });
        if a.is_immediate() || b.is_immediate() && a.ty.bytes() < b.ty.bytes() {
            a = self.converted(lanes, D, a);
        } else if a.ty.bytes() < b.ty.bytes() {
            (a, b) = (b, a);
        }
        let inst = instead(&inst, Mul, [a, b]);
        if b.ty.bytes() == 2 || self.asm.generation.has_dword_multiply {
            return self.place(inst);
        }
        self.in_parts(lanes, self.accumulator_lanes(), &inst, |this, inst| {
            let [product, _] =
                this.dword_product(inst.lanes.into(), inst.src[0].typed(UD), inst.src[1].typed(UD), false);
            let last = this.asm.code.len() - 1;
            let direct = Inst { dst: inst.dst.typed(UD), ..this.asm.code[last] };
            // A scalar's virtual register may not start a general one, as the accumulator does.
            let is_aligned = inst.dst.ty.bytes() == 4
                && inst.dst.stride == 1
                && inst.dst.offset().is_multiple_of(this.asm.generation.grf_bytes);
            if is_direct(&inst.dst)
                && is_aligned
                && direct.lanes == inst.lanes
                && inst.lanes > 1
                && !is_selective(&inst)
            {
                this.asm.code[last] = direct;
            } else {
                this.emit(instead(&inst, Mov, [product]));
            }
        });
    }

    pub(super) fn accumulator_lanes(&self) -> u32 {
        self.asm.generation.grf_bytes / 4
    }

    /// Dwords that an instruction with a packed destination can read as they are. An instruction that leaves something
    /// in the accumulator cannot be split.
    pub(super) fn steady(&mut self, lanes: u32, source: Operand) -> Operand {
        let most_stride = if self.asm.target.arch >= Arch::Xe3p { 1 } else { 2 };
        let is_steady = is_uniform(&source, lanes)
            || source.width == 0
                && source.stride <= most_stride
                && source.offset() % self.asm.generation.grf_bytes < source.stride_bytes();
        if source.is_immediate() || is_direct(&source) && is_steady {
            return source;
        }
        self.compute(Mov, lanes, source.ty, [source])
    }

    /// `mul` leaves 32 × 16 bits in the accumulator, which `macl` completes to the low dword. `mach` gives the high
    /// one, and leaves the low one in the accumulator. Returns the low dword, and `with_high` the high one too.
    pub(super) fn dword_product(&mut self, lanes: u32, a: Operand, b: Operand, with_high: bool) -> [Operand; 2] {
        let lanes = if is_uniform(&a, lanes) && is_uniform(&b, lanes) { 1 } else { lanes };
        let a = self.converted(lanes, a.ty, a);
        let (a, b) = (self.steady(lanes, a), self.steady(lanes, b));
        let (grf_elements, acc) = (self.accumulator_lanes(), Operand::ACC0.typed(a.ty));
        let halves = if self.asm.target.arch >= Arch::Xe3p {
            let both = self.asm.vector(a.ty, 2 * grf_elements);
            self.asm.push(part(&Inst::new(Mullh, 1, both, [a, b]), 0, lanes));
            [both, both.at(grf_elements)]
        } else {
            let [low, high] = [(); 2].map(|()| self.asm.vector(a.ty, lanes));
            self.asm.push(part(&Inst::new(Mul, 1, acc, [a, b.piece(UW, 0)]), 0, lanes));
            if with_high {
                self.asm.push(part(&Inst::new(Mach, 1, high, [a, b]), 0, lanes));
                self.asm.push(part(&Inst::new(Mov, 1, low, [acc]), 0, lanes));
            } else {
                self.asm.push(part(&Inst::new(Macl, 1, low, [a, b]), 0, lanes));
            }
            [low, high]
        };
        halves.map(|half| half.typed(UD).strided(u32::from(lanes > 1)))
    }

    /// The least (`Lt`) or the greatest (`Ge`) of two.
    pub(super) fn extreme(&mut self, lanes: u32, which: Condition, a: Operand, b: Operand) -> Operand {
        self.result_of(a.ty, Inst::new(Sel, lanes, Operand::NULL, [a, b]).with_condition(which, Flag::default()))
    }
}

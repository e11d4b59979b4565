//! Conversions to and from floats, and float arithmetic on mixed types.

use super::integer::{constant, integer_type};
use super::{Emulator, instead, is_selective, modified_as, unmodified};
use crate::target::Arch;
use crate::xe::isa::{Condition, File, Inst, Opcode::*, Operand, Type, Type::*};

const SIGN: i128 = 1 << 31;
const INFINITY: i128 = 0x7f80_0000;
const QUIET: i128 = 1 << 22;
const MANTISSA_BITS: i128 = 23;
const EXPONENT_BIAS: i128 = 127;
const TF32_UNUSED_BITS: u32 = 13;
const TWO_TO_THE_32: f32 = 4_294_967_296.0;

fn float(value: f32) -> Operand {
    Operand::immediate(F, value.to_bits().into())
}

fn double(value: f64) -> Operand {
    Operand::immediate(DF, value.to_bits())
}

/// A float immediate has no modifiers, and none is a bf16.
fn folded(source: Operand) -> Operand {
    if !source.is_immediate() || !source.ty.is_float() {
        return source;
    }
    let sign = 1 << (source.ty.bits() - 1);
    let bits = source.bits & !if source.absolute { sign } else { 0 } ^ if source.negated { sign } else { 0 };
    if source.ty == BF { Operand::immediate(F, (bits & 0xffff) << 16) } else { Operand::immediate(source.ty, bits) }
}

impl Emulator<'_> {
    pub(super) fn convert(&mut self, mut inst: Inst) {
        let (lanes, dst, to) = (u32::from(inst.lanes), inst.dst, inst.dst.ty);
        let is_plain = !inst.saturate && !inst.writes_flag();
        if to == inst.src[0].ty && is_plain && !inst.src[0].has_modifier() {
            let raw = Inst { dst: dst.typed(to.raw()), ..instead(&inst, Mov, [inst.src[0].typed(to.raw())]) };
            return self.emit(raw);
        }
        let source = folded(inst.src[0]);
        inst.src[0] = source;
        let has_bf16 = self.asm.generation.has_bf16 && self.asm.target.has_systolic;
        let via = |this: &mut Self, ty| {
            let middle = this.compute(Mov, lanes, ty, [source]);
            this.emit(instead(&inst, Mov, [middle]));
        };
        match (to, source.ty) {
            // Each is the top half of a wider float.
            (F, BF) | (HF, BF8) if is_plain && !source.has_modifier() => {
                let sources = [source.typed(source.ty.raw()), constant(source.ty.bits().into())];
                self.emit(Inst { dst: dst.typed(to.raw()), ..instead(&inst, Shl, sources) });
            }
            (HF, HF8) if is_plain && !source.has_modifier() => self.widen_e4m3(inst),
            (F, TF32) if is_plain && !source.has_modifier() => {
                let sources = [source.typed(UD), constant(u32::MAX as i128 >> TF32_UNUSED_BITS << TF32_UNUSED_BITS)];
                self.emit(Inst { dst: dst.typed(UD), ..instead(&inst, And, sources) });
            }
            (_, BF | TF32 | BF8 | HF8) => {
                let wider = self.compute(Mov, lanes, if source.ty.bytes() > 1 { F } else { HF }, [unmodified(source)]);
                self.emit(instead(&inst, Mov, [modified_as(wider, &source)]));
            }
            (BF | TF32, F) | (BF8 | HF8, HF) if !is_plain || source.has_modifier() || source.is_immediate() => {
                let value = self.result_of(source.ty, Inst { predicate: None, condition: None, ..inst });
                if inst.writes_flag() {
                    return self.refuse("a conversion to bf16, tf32 or an 8-bit float has no condition");
                }
                self.emit(Inst { saturate: false, ..instead(&inst, Mov, [value]) });
            }
            (BF, F) if !has_bf16 => self.round_off(&inst, 16),
            (TF32, F) if !self.asm.generation.has_tf32 => self.round_off(&inst, TF32_UNUSED_BITS),
            (BF | TF32, F) => self.place(inst),
            (BF8 | HF8, HF) => self.narrow_half(inst),
            (HF | BF, B | UB) if is_plain && !source.has_modifier() && !source.is_immediate() => {
                self.byte_to_short_float(inst)
            }
            (BF | TF32, _) => via(self, F),
            (BF8 | HF8, _) => via(self, HF),
            (_, from) if !from.is_float() && (source.is_immediate() || source.has_modifier()) => {
                // A modifier may take the value out of its type.
                let bytes =
                    if source.is_immediate() && !source.has_modifier() { from.bytes() } else { 2 * from.bytes() };
                let is_signed = from.is_signed() || source.negated;
                via(self, integer_type(bytes.clamp(4, 8), is_signed));
            }
            (F, B | UB) if lanes > 1 && self.asm.is_legal(&inst) => self.asm.push(inst),
            // The float pipe cannot broadcast a byte.
            (_, B | UB) => via(self, D),
            // Nothing converts between 64 bits and bytes or f16, nor in several lanes from f16 to bytes.
            (HF, DF | Q | UQ) | (DF | Q | UQ | B | UB, HF) => via(self, F),
            (W | UW | D | UD, HF) if self.asm.target.arch == Arch::XeHpc => via(self, F),
            (B | UB, DF) => {
                let dwords = self.compute(Mov, lanes, D, [source]);
                self.emit(instead(&inst, Mov, [dwords]).saturated());
            }
            (F, Q | UQ) if !self.has_int64() => {
                self.in_parts(lanes, self.accumulator_lanes(), &inst, Self::qword_to_float)
            }
            (Q | UQ, F) if !self.has_int64() => {
                self.in_parts(lanes, self.accumulator_lanes(), &inst, Self::float_to_qword)
            }
            (DF, Q | UQ) if !self.has_int64() => self.qword_to_double(inst),
            (Q | UQ, DF) if !self.has_int64() => {
                self.in_parts(lanes, self.accumulator_lanes(), &inst, Self::double_to_qword)
            }
            _ => self.place(inst),
        }
    }

    /// A byte that is added to the bits of a float whose last place is 1 adds to its value. Unlike a conversion, the
    /// integer sum takes bytes from any region.
    fn byte_to_short_float(&mut self, inst: Inst) {
        let (lanes, is_half) = (u32::from(inst.lanes), inst.dst.ty == HF);
        let base = if is_half { Operand::immediate(HF, 0x6600) } else { float(12_582_912.0) };
        let biased = self.compute(Add, lanes, base.ty.raw(), [inst.src[0], constant(base.bits.into())]);
        let sum = instead(&inst, Add, [biased.typed(base.ty), folded(base.negated())]);
        let target = &self.asm.target;
        let packs_sums = target.has_systolic && target.arch < Arch::Xe3p;
        if packs_sums && !is_half { self.place(sum) } else { self.emit(sum) }
    }

    /// Drops the low bits of an f32, to nearest even. A NaN stays one, and becomes quiet.
    fn round_off(&mut self, inst: &Inst, dropped: u32) {
        let (lanes, bits) = (u32::from(inst.lanes), inst.src[0].typed(UD));
        let (work, is_nan) = (self.temporary(UD, lanes), self.temporary(UD, lanes));
        let mut step = |opcode, dst, sources| self.emit(Inst::new(opcode, lanes, dst, sources));
        step(And, is_nan, [bits, constant(SIGN - 1)]);
        step(Add, is_nan, [is_nan.negated(), constant(INFINITY)]);
        step(Asr, is_nan, [is_nan, constant(31)]);
        if dropped == 16 {
            step(And, work, [bits.piece(UW, 1), constant(1)]);
        } else {
            step(Shr, work, [bits, constant(dropped.into())]);
            step(And, work, [work, constant(1)]);
        }
        step(Add, work, [work, constant((1 << (dropped - 1)) - 1)]);
        step(And, work, [work, is_nan.negated()]);
        step(Add, work, [work, bits]);
        step(And, is_nan, [is_nan, constant(QUIET)]);
        step(Or, work, [work, is_nan]);
        let dst = inst.dst.typed(inst.dst.ty.raw());
        self.emit(match dropped {
            16 => Inst { dst, ..instead(inst, Mov, [work.piece(UW, 1)]) },
            _ => Inst { dst, ..instead(inst, And, [work, constant((u32::MAX << dropped).into())]) },
        });
    }

    /// Each half is exact, and their sum rounds once.
    fn qword_to_double(&mut self, inst: Inst) {
        let (lanes, source) = (u32::from(inst.lanes), inst.src[0]);
        let halves = [source.piece(UD, 0), source.piece(if source.ty == Q { D } else { UD }, 1)];
        let [low, high] = halves.map(|half| self.compute(Mov, lanes, DF, [half]));
        let high = self.compute(Mul, lanes, DF, [high, double(TWO_TO_THE_32.into())]);
        self.emit(instead(&inst, Add, [high, low]));
    }

    /// Rounds toward zero and saturates. A NaN gives zero.
    fn double_to_qword(&mut self, inst: Inst) {
        self.by_halves_to_qword(inst, DF, |this, lanes, magnitude| {
            let high = this.compute(Mul, lanes, DF, [magnitude, double((1.0 / TWO_TO_THE_32).into())]);
            let high = this.compute(Mov, lanes, UD, [high]);
            let taken = this.compute(Mul, lanes, DF, [high, double((-TWO_TO_THE_32).into())]);
            let low = this.compute(Add, lanes, DF, [magnitude, taken]);
            [this.compute(Mov, lanes, UD, [low]), high]
        })
    }

    /// Converts the top 32 bits of the magnitude, with a sticky bit for the rest, so that it rounds only once.
    fn qword_to_float(&mut self, inst: Inst) {
        let (lanes, source) = (u32::from(inst.lanes), inst.src[0]);
        let magnitude = if source.ty == Q { self.compute(Mov, lanes, UQ, [source.abs()]) } else { source };
        let zeros = self.compute(Lzd, lanes, UD, [magnitude.piece(UD, 1)]);
        let normal = self.compute(Shl, lanes, UQ, [magnitude, zeros]);
        let sticky = self.extreme(lanes, Condition::Lt, normal.piece(UD, 0), constant(1));
        let top = self.compute(Or, lanes, UD, [normal.piece(UD, 1), sticky]);
        let exponent = self.compute(Add, lanes, UD, [zeros.negated(), constant(EXPONENT_BIAS + 32)]);
        let mut scale = self.compute(Shl, lanes, UD, [exponent, constant(MANTISSA_BITS)]);
        if source.ty == Q {
            let sign = self.compute(And, lanes, UD, [source.piece(UD, 1), constant(SIGN)]);
            scale = self.compute(Or, lanes, UD, [scale, sign]);
        }
        let top = self.compute(Mov, lanes, F, [top]);
        self.emit(instead(&inst, Mul, [top, scale.typed(F)]));
    }

    /// Rounds toward zero and saturates, as conversions to dwords do. A NaN gives zero.
    fn float_to_qword(&mut self, inst: Inst) {
        self.by_halves_to_qword(inst, F, |this, lanes, magnitude| {
            let high = this.compute(Mul, lanes, F, [magnitude, float(1.0 / TWO_TO_THE_32)]);
            let high = this.compute(Rndz, lanes, F, [high]);
            // Past the range, leaving too much for the low dword saturates it as well.
            let taken = this.extreme(lanes, Condition::Lt, high, float(TWO_TO_THE_32.next_down()));
            let taken = this.compute(Mul, lanes, F, [taken, float(-TWO_TO_THE_32)]);
            let low = this.compute(Add, lanes, F, [magnitude, taken]);
            [low, high].map(|half| this.compute(Mov, lanes, UD, [half]))
        })
    }

    /// `split` gives the low and the high dword of a magnitude of this type.
    fn by_halves_to_qword(&mut self, inst: Inst, ty: Type, split: fn(&mut Self, u32, Operand) -> [Operand; 2]) {
        let (lanes, is_signed) = (u32::from(inst.lanes), inst.dst.ty == Q);
        if inst.writes_flag() {
            return self.refuse("a 64-bit result that takes several instructions can have no condition");
        }
        let source = self.converted(lanes, ty, inst.src[0]);
        let mut halves = split(self, lanes, if is_signed { source.abs() } else { source });
        if is_signed {
            let whole = self.temporary(UQ, lanes);
            self.write_halves(&Inst::new(Mov, lanes, whole, []), halves);
            let is_negative = self.sign(lanes, source.piece(UD, ty.bytes() / 4 - 1));
            let limit = self.compute(Add, lanes, UQ, [is_negative.typed(D).negated(), constant(i64::MAX.into())]);
            let limited = self.extreme(lanes, Condition::Lt, whole, limit);
            halves = self.halves(lanes, limited);
            halves = self.negated_where(lanes, is_negative, halves);
        }
        self.write_halves(&inst, halves);
    }

    /// Computes in f64 if an operand has it, in f16 if all have it, and otherwise in f32.
    pub(super) fn float_arithmetic(&mut self, mut inst: Inst) {
        let lanes = u32::from(inst.lanes);
        let has_result = inst.opcode != Cmp && inst.dst.file != File::Null;
        let types = || inst.sources().iter().chain(has_result.then_some(&inst.dst)).map(|operand| operand.ty);
        let ty = match () {
            () if types().any(|ty| ty == DF) => DF,
            () if types().all(|ty| ty == HF) => HF,
            () => F,
        };
        let is_mixed_mode = types().all(|ty| matches!(ty, F | HF));
        if is_mixed_mode && types().any(|other| other != ty) && self.asm.is_legal(&inst) {
            return self.asm.push(inst);
        }
        for index in 0..inst.sources().len() {
            let source = folded(inst.src[index]);
            inst.src[index] = if source.ty == ty { source } else { self.compute(Mov, lanes, ty, [source]) };
        }
        if inst.opcode == Add3 {
            let [a, b, c] = inst.src;
            inst = instead(&inst, Add, [self.compute(Add, lanes, ty, [a, b]), c]);
        }
        if inst.opcode == Cmp && ty == DF && inst.dst.file != File::Null && inst.dst.ty.bytes() < 8 {
            let masks = self.temporary(DF, lanes);
            self.place(Inst { dst: masks, ..inst });
            return self.emit(Inst { condition: None, ..instead(&inst, Mov, [masks.piece(D, 0)]) });
        }
        // Gen9 has no three-source form for two lanes, and with a mask or a flag they cannot be taken one by one.
        let is_awkward = inst.opcode == Mad && lanes == 2 && self.asm.target.arch == Arch::Gen9 && is_selective(&inst);
        if has_result && inst.dst.ty != ty || is_awkward { self.through(ty, inst) } else { self.place(inst) }
    }
}

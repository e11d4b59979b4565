//! Conversions to and from floats, and float arithmetic on mixed types.

use super::integer::{constant, integer_type};
use super::{Emulator, instead, is_selective, modified_as, unmodified};
use crate::target::Arch;
use crate::xe::isa::{Condition, File, Inst, Opcode::*, Operand, Type::*};

const SIGN: i128 = 1 << 31;
const INFINITY: i128 = 0x7f80_0000;
const QUIET: i128 = 1 << 22;
const MANTISSA_BITS: i128 = 23;
const EXPONENT_BIAS: i128 = 127;
const TWO_TO_THE_32: f32 = 4_294_967_296.0;

fn float(value: f32) -> Operand {
    Operand::immediate(F, value.to_bits().into())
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
            (_, BF | BF8) => {
                let wider = self.compute(Mov, lanes, if source.ty == BF { F } else { HF }, [unmodified(source)]);
                self.emit(instead(&inst, Mov, [modified_as(wider, &source)]));
            }
            (BF, F) if !is_plain || source.has_modifier() || source.is_immediate() => {
                let value = self.result_of(F, Inst { predicate: None, condition: None, ..inst });
                if inst.writes_flag() {
                    return self.refuse("a conversion to bf16 has no condition");
                }
                self.emit(Inst { saturate: false, ..instead(&inst, Mov, [value]) });
            }
            (BF, F) if !has_bf16 => self.round_to_bf16(&inst),
            (BF | TF32, F) | (BF8 | HF8, HF) | (HF, HF8) => self.place(inst),
            (BF | TF32, _) => via(self, F),
            (BF8 | HF8, _) | (_, HF8) => via(self, HF),
            (_, TF32) => self.emit(instead(&inst, Mov, [source.typed(F)])),
            (_, from) if !from.is_float() && (source.is_immediate() || source.has_modifier()) => {
                // A modifier may take the value out of its type.
                let bytes =
                    if source.is_immediate() && !source.has_modifier() { from.bytes() } else { 2 * from.bytes() };
                let is_signed = from.is_signed() || source.negated;
                via(self, integer_type(bytes.clamp(4, 8), is_signed));
            }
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
            _ => self.place(inst),
        }
    }

    /// To nearest even. A NaN stays one, and becomes quiet.
    fn round_to_bf16(&mut self, inst: &Inst) {
        let (lanes, bits) = (u32::from(inst.lanes), inst.src[0].typed(UD));
        let (work, is_nan) = (self.temporary(UD, lanes), self.temporary(UD, lanes));
        let mut step = |opcode, dst, sources| self.emit(Inst::new(opcode, lanes, dst, sources));
        step(And, is_nan, [bits, constant(SIGN - 1)]);
        step(Add, is_nan, [is_nan.negated(), constant(INFINITY)]);
        step(Asr, is_nan, [is_nan, constant(31)]);
        step(And, work, [bits.piece(UW, 1), constant(1)]);
        step(Add, work, [work, constant(0x7fff)]);
        step(And, work, [work, is_nan.negated()]);
        step(Add, work, [work, bits]);
        step(And, is_nan, [is_nan, constant(QUIET)]);
        step(Or, work, [work, is_nan]);
        self.emit(Inst { dst: inst.dst.typed(UW), ..instead(inst, Mov, [work.piece(UW, 1)]) });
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
        let (lanes, is_signed) = (u32::from(inst.lanes), inst.dst.ty == Q);
        if inst.writes_flag() {
            return self.refuse("a 64-bit result that takes several instructions can have no condition");
        }
        let source = self.converted(lanes, F, inst.src[0]);
        let magnitude = if is_signed { source.abs() } else { source };
        let high = self.compute(Mul, lanes, F, [magnitude, float(1.0 / TWO_TO_THE_32)]);
        let high = self.compute(Rndz, lanes, F, [high]);
        // Past the range, leaving too much for the low dword saturates it as well.
        let taken = self.extreme(lanes, Condition::Lt, high, float(TWO_TO_THE_32.next_down()));
        let taken = self.compute(Mul, lanes, F, [taken, float(-TWO_TO_THE_32)]);
        let low = self.compute(Add, lanes, F, [magnitude, taken]);
        let mut halves = [low, high].map(|half| self.compute(Mov, lanes, UD, [half]));
        if is_signed {
            let whole = self.temporary(UQ, lanes);
            self.write_halves(&Inst::new(Mov, lanes, whole, []), halves);
            let is_negative = self.sign(lanes, source.typed(UD));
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
        // Gen9 has no three-source form for two lanes, and with a mask or a flag they cannot be taken one by one.
        let is_awkward = inst.opcode == Mad && lanes == 2 && self.asm.target.arch == Arch::Gen9 && is_selective(&inst);
        if has_result && inst.dst.ty != ty || is_awkward { self.through(ty, inst) } else { self.place(inst) }
    }
}

//! 64-bit integers: natively where the target can, and otherwise as pairs of dwords.

use super::integer::{constant, integer_type, value_of};
use super::{Emulator, instead, is_direct, is_qword, is_selective, is_uniform, may_overlap, part, unmodified};
use crate::target::Arch;
use crate::xe::isa::{Condition, File, Inst, Opcode, Opcode::*, Operand, Type::*};

/// The low and the high dword, both unsigned and without modifiers.
pub(super) type Halves = [Operand; 2];

/// The last instruction that makes a half. It is kept apart so that it can write the destination itself.
#[derive(Clone, Copy)]
struct Step(Opcode, Operand, Operand);

const ZERO: Operand = Operand::immediate(UD, 0);

fn ready(half: Operand) -> Step {
    Step(Mov, half, Operand::NULL)
}

fn is_zero(half: &Operand) -> bool {
    half.is_immediate() && half.bits == 0
}

impl Emulator<'_> {
    pub(super) fn wide(&mut self, mut inst: Inst) {
        let (lanes, [a, b, _]) = (u32::from(inst.lanes), inst.src);
        let has_qword_dst = is_qword(&inst.dst) && inst.dst.file != File::Null;
        if inst.opcode == Mov && !has_qword_dst {
            return self.narrowed(inst);
        }
        if inst.opcode != Cmp && !has_qword_dst {
            let is_signed = inst.sources().iter().any(|source| source.ty.is_signed() || source.negated);
            return self.through(integer_type(8, is_signed), inst);
        }
        if inst.opcode == Mul && b.is_immediate() && value_of(&b).count_ones() == 1 && !inst.saturate {
            return self.emit(instead(&inst, Shl, [a, constant(value_of(&b).ilog2().into())]));
        }
        if self.has_int64() && self.make_native(&mut inst) {
            return self.place(inst);
        }
        let can_overflow = inst.opcode != Mov
            || a.has_modifier()
            || a.ty.is_signed() != inst.dst.ty.is_signed() && a.ty.bytes() == 8
            || a.ty.is_signed() && !inst.dst.ty.is_signed();
        if inst.saturate && can_overflow || inst.writes_flag() && inst.opcode != Cmp {
            return self
                .refuse("a 64-bit result that takes several instructions can have no saturation and no condition");
        }
        inst.saturate = false;
        if inst.opcode == Mov && is_qword(&a) && !a.has_modifier() {
            return self.copy_halves(&inst);
        }
        self.in_parts(lanes, self.accumulator_lanes(), &inst, Self::in_halves);
    }

    /// Brings the sources into types that the 64-bit instruction takes, if there is one.
    fn make_native(&mut self, inst: &mut Inst) -> bool {
        let (arch, lanes, [a, b, _]) = (self.asm.target.arch, u32::from(inst.lanes), inst.src);
        let is_signed =
            |source: &Operand| if source.is_immediate() { value_of(source) < 0 } else { source.ty.is_signed() };
        match inst.opcode {
            // IGC's `hasQDDMul`, and Gen9 as nGEN has it. The sources must agree in sign.
            Mul => {
                let ty = integer_type(4, is_signed(&a) || is_signed(&b));
                let fits = |source: &Operand| match source.is_immediate() {
                    true => source.ty.bytes() < 8 && (ty == UD || value_of(source) <= i32::MAX.into()),
                    false => !source.has_modifier() && (source.ty.bytes() < 4 || source.ty == ty),
                };
                let is_native = matches!(arch, Arch::Gen9 | Arch::XeHp | Arch::Xe3p)
                    && fits(&a)
                    && fits(&b)
                    && !inst.saturate
                    && !inst.writes_flag();
                if is_native {
                    inst.src[0] = self.converted(lanes, ty, a);
                    inst.src[1] = if b.is_immediate() {
                        Operand::immediate(ty, (value_of(&b) as u32).into())
                    } else {
                        self.converted(lanes, ty, b)
                    };
                }
                return is_native;
            }
            Add if !self.asm.target.has_int64() => return false,
            // From XeHPC only moves, sums and shifts are left.
            And | Or | Xor | Not | Cmp | Sel if arch >= Arch::XeHpc || a.ty != b.ty && inst.opcode != Not => {
                return false;
            }
            _ => {}
        }
        for index in 0..inst.sources().len() {
            let source = inst.src[index];
            let is_count = index == 1 && matches!(inst.opcode, Shl | Shr | Asr);
            // The sources' types set the precision, so one must have 64 bits.
            let sets_precision = index == 0 && inst.opcode != Mov && (inst.opcode != Add || !is_qword(&b));
            let needs_qword =
                !is_count && (source.has_modifier() || sets_precision || !matches!(inst.opcode, Mov | Add));
            inst.src[index] = match source.ty.bytes() {
                bytes if source.is_immediate() && inst.opcode != Mov && (bytes == 8 || index == 0) => {
                    self.converted(lanes, integer_type(8, source.ty.is_signed()), source)
                }
                _ if needs_qword => self.extended(lanes, 8, source),
                1 => self.extended(lanes, 4, source),
                _ => source,
            };
        }
        true
    }

    /// A move from 64 bits that saturates or sets a flag.
    fn narrowed(&mut self, inst: Inst) {
        let (lanes, ty) = (u32::from(inst.lanes), inst.dst.ty);
        if !inst.saturate {
            return self.refuse("a condition on a 64-bit value needs a cmp");
        }
        let greatest = (1 << (ty.bits() - u32::from(ty.is_signed()))) - 1;
        let mut value = self.converted(lanes, if inst.src[0].negated { Q } else { inst.src[0].ty }, inst.src[0]);
        value = self.extreme(lanes, Condition::Lt, value, constant(greatest));
        if value.ty.is_signed() {
            value = self.extreme(lanes, Condition::Ge, value, constant(if ty.is_signed() { -greatest - 1 } else { 0 }));
        }
        self.emit(Inst { saturate: false, ..instead(&inst, Mov, [value.piece(ty, 0)]) });
    }

    pub(super) fn copy_halves(&mut self, inst: &Inst) {
        let (lanes, dst, source) = (u32::from(inst.lanes), inst.dst, inst.src[0]);
        let is_packed =
            |operand: &Operand| is_direct(operand) && (lanes == 1 || operand.linear_stride(lanes) == Some(1));
        if is_packed(&dst) && is_packed(&source) && !is_selective(inst) {
            let [dst, source] = [dst, source].map(|operand| operand.typed(UD).strided(1));
            return self.in_parts(2 * lanes, super::MAX_LANES, &Inst::new(Mov, 1, dst, [source]), Self::place);
        }
        self.write(inst, [0, 1].map(|half| ready(source.piece(UD, half))));
    }

    fn in_halves(&mut self, inst: Inst) {
        let (lanes, [a, b, _]) = (u32::from(inst.lanes), inst.src);
        let steps = match inst.opcode {
            Add => {
                let (a, b) = if a.negated && !b.is_immediate() { (b, a) } else { (a, b) };
                let (x, y) = (self.halves(lanes, a), self.halves(lanes, Operand { negated: false, ..b }));
                self.sum(lanes, if b.negated { Subb } else { Addc }, x, y)
            }
            Mul => self.product(lanes, a, b),
            Shl | Shr | Asr => {
                let value = self.halves(lanes, a);
                self.shift(lanes, inst.opcode, value, b)
            }
            And | Or | Xor | Not => {
                let sources = [a, if inst.opcode == Not { constant(-1) } else { b }];
                let [x, y] = sources.map(|source| {
                    self.halves(lanes, unmodified(source)).map(|half| Operand { negated: source.negated, ..half })
                });
                [0, 1].map(|half| Step(if inst.opcode == Not { Xor } else { inst.opcode }, x[half], y[half]))
            }
            Cmp => return self.compare(&inst),
            Sel => {
                let (x, y) = (self.halves(lanes, a), self.halves(lanes, b));
                let Some(condition) = inst.condition else {
                    return self.write(&inst, [0, 1].map(|half| Step(Sel, x[half], y[half])));
                };
                let is_less = self.is_less(lanes, [(a, x), (b, y)]);
                let (x, y) = if matches!(condition, Condition::Lt | Condition::Le) { (x, y) } else { (y, x) };
                let steps = [0, 1].map(|half| self.blend(lanes, is_less, x[half], y[half]));
                return self.write(&Inst { condition: None, ..inst }, steps);
            }
            _ => self.halves(lanes, a).map(ready),
        };
        self.write(&inst, steps);
    }

    fn write(&mut self, inst: &Inst, [mut low, high]: [Step; 2]) {
        let [low_dst, high_dst] = [0, 1].map(|half| inst.dst.piece(UD, half));
        let is_in_place = |step: &Step, dst: &Operand| step.0 == Mov && step.1 == *dst;
        if low.0 != Sel && [low.1, low.2].iter().any(|source| may_overlap(&high_dst, source, 1)) {
            low = ready(self.compute(low.0, inst.lanes.into(), UD, [low.1, low.2]));
        } else if low.0 == Sel {
            [low.1, low.2] = [low.1, low.2].map(|source| match may_overlap(&high_dst, &source, 1) {
                true => self.compute(Mov, inst.lanes.into(), UD, [source]),
                false => source,
            });
        }
        for (step, dst) in [(high, high_dst), (low, low_dst)] {
            if !is_in_place(&step, &dst) {
                self.emit(Inst { dst, ..instead(inst, step.0, [step.1, step.2]) });
            }
        }
    }

    fn value(&mut self, lanes: u32, step: Step) -> Operand {
        if step.0 == Mov { step.1 } else { self.compute(step.0, lanes, UD, [step.1, step.2]) }
    }

    /// All ones where a dword's top bit is set.
    pub(super) fn sign(&mut self, lanes: u32, dword: Operand) -> Operand {
        match dword.is_immediate() {
            true => Operand::immediate(UD, u64::from((dword.bits as i32 >> 31) as u32)),
            false => self.compute(Asr, lanes, D, [dword.typed(D), constant(31)]).typed(UD),
        }
    }

    /// Any integer operand's value, modulo 2^64.
    pub(super) fn halves(&mut self, lanes: u32, operand: Operand) -> Halves {
        let plain = unmodified(operand);
        let mut halves = if operand.is_immediate() {
            [0, 1].map(|half| Operand::immediate(UQ, value_of(&plain) as u64).piece(UD, half))
        } else if is_qword(&operand) {
            [0, 1].map(|half| plain.piece(UD, half))
        } else {
            let low = self.extended(lanes, 4, plain).typed(UD);
            [low, if operand.ty.is_signed() { self.sign(lanes, low) } else { ZERO }]
        };
        if operand.absolute {
            let sign = self.sign(lanes, halves[1]);
            halves = self.negated_where(lanes, sign, halves);
        }
        if operand.negated {
            halves = self.sum(lanes, Subb, [ZERO; 2], halves).map(|step| self.value(lanes, step));
        }
        halves
    }

    pub(super) fn negated_where(&mut self, lanes: u32, mask: Operand, halves: Halves) -> Halves {
        let flipped = halves.map(|half| self.compute(Xor, lanes, UD, [half, mask]));
        self.sum(lanes, Subb, flipped, [mask; 2]).map(|step| self.value(lanes, step))
    }

    /// `addc` or `subb` of two dwords, and `rest` with the carry added or the borrow taken.
    fn with_carry(&mut self, lanes: u32, opcode: Opcode, [a, b, rest]: [Operand; 3]) -> [Operand; 2] {
        let lanes = if [a, b, rest].iter().all(|source| is_uniform(source, lanes)) { 1 } else { lanes };
        let a = self.converted(lanes, UD, a);
        let [a, b, rest] = [a, b, rest].map(|source| self.steady(lanes, source));
        let carry = Operand { negated: opcode == Subb, ..Operand::ACC0 };
        let [low, high] = [(); 2].map(|()| self.asm.vector(UD, lanes));
        self.asm.push(part(&Inst::new(opcode, 1, low, [a, b]), 0, lanes));
        self.asm.push(part(&Inst::new(Add, 1, high, [carry, rest]), 0, lanes));
        [low, high].map(|result| result.strided(u32::from(lanes > 1)))
    }

    fn sum(&mut self, lanes: u32, opcode: Opcode, a: Halves, b: Halves) -> [Step; 2] {
        let [low, high] = self.with_carry(lanes, opcode, [a[0], b[0], a[1]]);
        let rest = Operand { negated: opcode == Subb, ..b[1] };
        [ready(low), if is_zero(&b[1]) { ready(high) } else { Step(Add, high, rest) }]
    }

    fn product(&mut self, lanes: u32, a: Operand, b: Operand) -> [Step; 2] {
        let is_signed_dword = |source: &Operand| {
            let fits = if source.is_immediate() {
                i32::try_from(value_of(source)).is_ok()
            } else {
                source.ty != UD && !is_qword(source)
            };
            fits && !source.has_modifier()
        };
        // Signed dwords need no cross terms.
        if is_signed_dword(&a) && is_signed_dword(&b) {
            let [a, b] = [a, b].map(|source| match source.is_immediate() {
                true => Operand::immediate(D, (value_of(&source) as u32).into()),
                false => self.converted(lanes, D, source),
            });
            return self.dword_product(lanes, a, b, true).map(ready);
        }
        let (a, b) = (self.halves(lanes, a), self.halves(lanes, b));
        let [low, mut high] = self.dword_product(lanes, a[0], b[0], true).map(ready);
        for (x, y) in [(a[0], b[1]), (a[1], b[0])] {
            if !is_zero(&x) && !is_zero(&y) {
                high = Step(Add, self.value(lanes, high), self.compute(Mul, lanes, UD, [x, y]));
            }
        }
        [low, high]
    }

    /// `a` where `mask` is all ones, and `b` where it is zero.
    fn blend(&mut self, lanes: u32, mask: Operand, a: Operand, b: Operand) -> Step {
        let difference = self.compute(Xor, lanes, UD, [a, b]);
        Step(Xor, self.compute(And, lanes, UD, [difference, mask]), b)
    }

    fn shift(&mut self, lanes: u32, opcode: Opcode, value: Halves, count: Operand) -> [Step; 2] {
        // Bits leave the `trailing` half for the `leading` one.
        let (trailing, leading, onward, back) = match opcode {
            Shl => (value[0], value[1], Shl, Shr),
            _ => (value[1], value[0], Shr, Shl),
        };
        let fill = |this: &mut Self| if opcode == Asr { this.sign(lanes, trailing) } else { ZERO };
        let moved = |count: Operand| if is_zero(&trailing) { ready(ZERO) } else { Step(opcode, trailing, count) };
        let [trailing, leading] = match count.is_immediate().then(|| value_of(&count)) {
            Some(0) => [ready(trailing), ready(leading)],
            Some(far @ 32..) => [ready(fill(self)), moved(constant(far - 32))],
            Some(_) if is_zero(&trailing) => [ready(ZERO), Step(onward, leading, count)],
            Some(near) => {
                let crossing = Step(back, trailing, constant(32 - near));
                let joined = match is_zero(&leading) {
                    true => crossing,
                    false => Step(Or, self.value(lanes, crossing), self.compute(onward, lanes, UD, [leading, count])),
                };
                [moved(count), joined]
            }
            // The hardware takes a dword's count modulo 32, so bit 5 chooses between the two cases above.
            None => {
                let count = self.converted(lanes, UD, count);
                let is_far = self.compute(Shl, lanes, UD, [count, constant(26)]);
                let (is_far, rest) = (self.sign(lanes, is_far), self.compute(Not, lanes, UD, [count]));
                let crossing = self.compute(back, lanes, UD, [trailing, constant(1)]);
                let crossing = self.compute(back, lanes, UD, [crossing, rest]);
                let kept = self.compute(onward, lanes, UD, [leading, count]);
                let joined = self.compute(Or, lanes, UD, [kept, crossing]);
                let (moved, fill) = (self.value(lanes, moved(count)), fill(self));
                [self.blend(lanes, is_far, fill, moved), self.blend(lanes, is_far, moved, joined)]
            }
        };
        if opcode == Shl { [trailing, leading] } else { [leading, trailing] }
    }

    /// All ones where the first is less. It is the sign of a 96-bit difference, so signed and unsigned may mix.
    fn is_less(&mut self, lanes: u32, operands: [(Operand, Halves); 2]) -> Operand {
        let [a_top, b_top] = operands.map(|(operand, halves)| {
            let is_signed = operand.ty.is_signed() || operand.negated && !is_qword(&operand);
            if is_signed { self.sign(lanes, halves[1]) } else { ZERO }
        });
        let [(_, a), (_, b)] = operands;
        let [_, borrowed] = self.with_carry(lanes, Subb, [a[0], b[0], ZERO]);
        let [high, top] = self.with_carry(lanes, Subb, [a[1], b[1], a_top]);
        let borrow = self.compute(And, lanes, UD, [borrowed, constant(1)]);
        let [_, top] = self.with_carry(lanes, Subb, [high, borrow, top]);
        let top = if is_zero(&b_top) { top } else { self.compute(Add, lanes, UD, [top, b_top.negated()]) };
        self.sign(lanes, top)
    }

    fn compare(&mut self, inst: &Inst) {
        use Condition::*;
        let lanes = u32::from(inst.lanes);
        if is_qword(&inst.dst) && inst.dst.file != File::Null {
            return self.refuse("the destination of a 64-bit cmp must be null or narrower");
        }
        let [a, b] = [0, 1].map(|index| (inst.src[index], self.halves(lanes, inst.src[index])));
        let (test, condition) = match inst.condition {
            Some(condition @ (Lt | Ge)) => (self.is_less(lanes, [a, b]), if condition == Lt { Ne } else { Eq }),
            Some(condition @ (Gt | Le)) => (self.is_less(lanes, [b, a]), if condition == Gt { Ne } else { Eq }),
            Some(condition @ (Eq | Ne)) => {
                let [low, high] = [0, 1].map(|half| self.compute(Xor, lanes, UD, [a.1[half], b.1[half]]));
                let mut differs = self.compute(Or, lanes, UD, [low, high]);
                // The same bits are different numbers if only one side has a sign.
                if (a.0.ty == UQ) != (b.0.ty == UQ) {
                    let sign = self.sign(lanes, a.1[1]);
                    differs = self.compute(Or, lanes, UD, [differs, sign]);
                }
                (differs, condition)
            }
            _ => return self.refuse("an integer cmp needs one of eq, ne, lt, le, gt and ge"),
        };
        self.emit(Inst { condition: Some(condition), ..instead(inst, Cmp, [test, ZERO]) });
    }

    /// Writes halves to a 64-bit destination.
    pub(super) fn write_halves(&mut self, inst: &Inst, halves: Halves) {
        self.write(&Inst { saturate: false, ..*inst }, halves.map(ready));
    }
}

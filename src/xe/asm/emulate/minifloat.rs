//! 8-bit floats to and from f16: one `mov` where the generation has it, and arithmetic on words elsewhere.
//!
//! The denormals of e4m3 pass through those of f16, which the kernel must not flush.

use super::integer::constant;
use super::{Emulator, instead, is_uniform};
use crate::xe::isa::{Condition, Inst, Opcode::*, Operand, Type, Type::*};

const INFINITY: i128 = 0x7c00;

fn half(value: f32) -> Operand {
    Operand::immediate(HF, half::f16::from_f32(value).to_bits().into())
}

impl Emulator<'_> {
    /// Emits the `mov` if it can. Not every generation that has it can do it in one lane, nor broadcast its source.
    fn converts_natively(&mut self, ty: Type, inst: &Inst) -> bool {
        let (generation, lanes) = (self.asm.generation, u32::from(inst.lanes));
        if !(if ty == BF8 { generation.has_e5m2 } else { generation.has_e4m3 }) {
            return false;
        }
        if self.asm.is_legal(inst) {
            self.asm.push(*inst);
            return true;
        }
        !is_uniform(&inst.src[0], lanes) && self.relocate(inst, HF)
    }

    pub(super) fn widen_e4m3(&mut self, inst: Inst) {
        if self.converts_natively(HF8, &inst) {
            return;
        }
        // With its fields where those of f16 are, it is 1/256 of its value. Its NaN is then 1.875, and the rest less.
        let lanes = u32::from(inst.lanes);
        let moved = self.compute(Shl, lanes, W, [inst.src[0].typed(B), constant(7)]);
        let small = self.compute(And, lanes, UW, [moved.typed(UW), constant(0xbf80)]).typed(HF);
        let infinite_if_nan = self.compute(Mul, lanes, HF, [small, half(36864.0)]);
        let zero_or_nan = self.compute(Mul, lanes, HF, [infinite_if_nan, half(0.0)]);
        self.emit(instead(&inst, Mad, [zero_or_nan, small, half(256.0)]));
    }

    /// To nearest even. What is too large becomes the infinity of e5m2, or the NaN of e4m3.
    pub(super) fn narrow_half(&mut self, inst: Inst) {
        if self.converts_natively(inst.dst.ty, &inst) {
            return;
        }
        let (lanes, bits) = (u32::from(inst.lanes), inst.src[0].typed(UW));
        let magnitude = self.compute(And, lanes, UW, [bits, constant(0x7fff)]);
        let code = if inst.dst.ty == BF8 { self.e5m2_code(lanes, magnitude) } else { self.e4m3_code(lanes, magnitude) };
        let top = self.compute(Shr, lanes, UW, [bits, constant(8)]);
        let sign = self.compute(And, lanes, UW, [top, constant(0x80)]);
        self.emit(Inst { dst: inst.dst.typed(UB), ..instead(&inst, Or, [code, sign]) });
    }

    fn e5m2_code(&mut self, lanes: u32, magnitude: Operand) -> Operand {
        // A NaN is moved far enough from the infinity to stay one.
        let bounded = self.extreme(lanes, Condition::Lt, magnitude, constant(INFINITY + 1));
        let spare = self.compute(Add, lanes, W, [bounded.typed(W).negated(), constant(INFINITY)]);
        let quiet = self.compute(Shr, lanes, UW, [spare.typed(UW), constant(15)]);
        let top = self.compute(Shr, lanes, UW, [bounded, constant(8)]);
        let is_odd = self.compute(And, lanes, UW, [top, constant(1)]);
        let nudged = self.compute(Add, lanes, UW, [bounded, is_odd]);
        let nudged = self.compute(Add, lanes, UW, [nudged, constant(0x7f)]);
        let code = self.compute(Shr, lanes, UW, [nudged, constant(8)]);
        self.compute(Mad, lanes, UW, [code, quiet, constant(2)])
    }

    /// Adds a power of two whose last place is that of e4m3, so that the sum rounds and its low bits count those places.
    fn e4m3_code(&mut self, lanes: u32, magnitude: Operand) -> Operand {
        let [least_normal, nan] = [1.0 / 64.0, 480.0].map(|value| i128::from(half(value).bits));
        let bounded = self.extreme(lanes, Condition::Lt, magnitude, constant(nan));
        let binade = self.compute(And, lanes, UW, [bounded, constant(INFINITY)]);
        let binade = self.extreme(lanes, Condition::Ge, binade, constant(least_normal));
        let power = self.compute(Add, lanes, UW, [binade, constant(7 << 10)]);
        let sum = self.compute(Add, lanes, HF, [bounded.typed(HF), power.typed(HF)]);
        let lower = self.compute(Shr, lanes, UW, [binade, constant(7)]);
        let code = self.compute(Add, lanes, UW, [sum.typed(UW), lower]);
        self.compute(Add, lanes, W, [code.typed(W), constant(-(least_normal >> 7))])
    }
}

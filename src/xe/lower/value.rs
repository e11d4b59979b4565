//! Scalars and vectors: their registers, and the operations on them that need no flag and no memory.

use super::Lowering;
use crate::error::{Result, unsupported};
use crate::ir::{BinaryOp, Pattern, UnaryOp, Value, ValueInfo};
use crate::types::DataType;
use crate::xe::asm::Assembler;
use crate::xe::isa::{Condition, Inst, MathFunction, Opcode::*, Operand, Type};

/// New registers for a value, or the immediate that a constant is.
pub(super) fn place(asm: &mut Assembler, info: &ValueInfo) -> Operand {
    let ty = if info.dtype == DataType::Bool { Type::D } else { info.dtype.into() };
    match (info.dtype, info.constant) {
        (_, None) if info.length == 1 => asm.scalar(ty),
        (_, None) => asm.vector(ty, info.length),
        (DataType::Bool, Some(bits)) => Operand::number(-(bits as i64)),
        (DataType::S32, Some(bits)) => Operand::number(bits as i32),
        (DataType::S16, Some(bits)) => Operand::number(bits as i16),
        (DataType::S8, Some(bits)) => Operand::number(bits as i8),
        (dtype, Some(bits)) if dtype.is_float() && dtype.bytes() > 1 || dtype == DataType::U64 && bits >> 32 != 0 => {
            Operand::immediate(ty, bits)
        }
        (_, Some(bits)) => Operand::number(bits as i64),
    }
}

impl Lowering<'_> {
    pub(super) fn value(&self, value: Value) -> Operand {
        self.values[value.index()]
    }

    /// The value as integers, for moves that must not touch a float's bits.
    pub(super) fn bits(&self, value: Value) -> Operand {
        let operand = self.value(value);
        if operand.ty.is_float() { operand.typed(operand.ty.raw()) } else { operand }
    }

    /// Gives a value that is assigned once the registers of another, in place of a copy.
    pub(super) fn share(&mut self, dst: Value, registers: Operand) {
        let registers = registers.typed(self.value(dst).ty);
        self.values[dst.index()] = if self.kernel[dst].length == 1 { registers.strided(0) } else { registers };
    }

    pub(super) fn copy(&mut self, dst: Value, src: Operand) -> Result<()> {
        let src = if src.ty.is_float() { src.typed(src.ty.raw()) } else { src };
        self.asm.emov(self.kernel[dst].length, self.bits(dst), src)
    }

    pub(super) fn bitcast(&mut self, dst: Value, src: Value) -> Result<()> {
        if self.value(src).is_immediate() {
            return self.copy(dst, self.value(src));
        }
        self.share(dst, self.value(src));
        Ok(())
    }

    pub(super) fn iota(&mut self, dst: Value) {
        let ids = self.lane_ids();
        for (first, lanes) in self.pieces(self.kernel[dst].length) {
            self.asm.eadd(lanes, self.value(dst).from_lane(first), ids, Operand::number(first));
        }
    }

    pub(super) fn unary(&mut self, dst: Value, op: UnaryOp, a: Value) -> Result<()> {
        let a = self.asm.in_register(self.value(a));
        let (opcode, source) = match op {
            UnaryOp::Neg => (Mov, a.negated()),
            UnaryOp::Abs => (Mov, a.abs()),
            UnaryOp::Not => (Not, a),
            UnaryOp::Exp2 => (Math(MathFunction::Exp), a),
            UnaryOp::Log2 => (Math(MathFunction::Log), a),
            UnaryOp::Recip => (Math(MathFunction::Inv), a),
            UnaryOp::Sqrt => (Math(MathFunction::Sqt), a),
            UnaryOp::Rsqrt => (Math(MathFunction::Rsqt), a),
            UnaryOp::Round => (Rnde, a),
            UnaryOp::Trunc => (Rndz, a),
            UnaryOp::Floor => (Rndd, a),
            UnaryOp::Ceil => (Rndu, a),
        };
        self.asm.emulate_over(self.kernel[dst].length, Inst::new(opcode, 1, self.value(dst), [source]))
    }

    pub(super) fn binary(&mut self, op: BinaryOp, lanes: u32, dst: Operand, a: Operand, b: Operand) -> Result<()> {
        let plain = |opcode| Inst::new(opcode, 1, dst, [a, b]);
        let inst = match op {
            BinaryOp::Add => plain(Add),
            BinaryOp::Sub => Inst::new(Add, 1, dst, [a, self.asm.in_register(b).negated()]),
            BinaryOp::Mul => plain(Mul),
            BinaryOp::Min => return self.extreme(Condition::Lt, lanes, dst, a, b),
            BinaryOp::Max => return self.extreme(Condition::Ge, lanes, dst, a, b),
            BinaryOp::And => plain(And),
            BinaryOp::Or => plain(Or),
            BinaryOp::Xor => plain(Xor),
            BinaryOp::Shl => plain(Shl),
            // An immediate may be narrower than its value's type, and `asr` would take its top bit for the sign.
            BinaryOp::Shr if a.is_immediate() => {
                let value = self.asm.scalar(dst.ty);
                self.asm.emov(1, value, a)?;
                return self.binary(op, lanes, dst, value, b);
            }
            BinaryOp::Shr => plain(if dst.ty.is_signed() { Asr } else { Shr }),
            BinaryOp::MulHigh => {
                let product = self.asm.vector(Type::UQ, lanes);
                self.asm.emul(lanes, product, a, b);
                return self.asm.emov(lanes, dst, product.piece(Type::UD, 1));
            }
            _ => unsupported!("'{}' must be expanded before it reaches the Xe back end", op.name()),
        };
        self.asm.emulate_over(lanes, inst)
    }

    fn extreme(&mut self, condition: Condition, length: u32, dst: Operand, a: Operand, b: Operand) -> Result<()> {
        self.pieces(length).try_for_each(|(first, lanes)| {
            // Only the emulation of 64 bits really writes the flag.
            let flag = if dst.ty.bytes() == 8 { self.new_flag() } else { self.only_flag.unwrap_or_default() };
            let [dst, a, b] = [dst, a, b].map(|operand| operand.from_lane(first));
            self.asm.emulate(Inst::new(Sel, lanes.min(length - first), dst, [a, b]).with_condition(condition, flag))
        })
    }

    /// One move for each evenly strided run of the pattern.
    pub(super) fn permute(&mut self, dst: Value, a: Value, b: Value, pattern: Pattern) -> Result<()> {
        let (indices, split) = (self.kernel.pattern(dst, pattern), self.kernel[a].length);
        let mut done = 0;
        while let Some(&first) = indices.get(done) {
            let (first, rest) = (u32::from(first), &indices[done..]);
            let (source, start, end) = if first < split { (a, 0, split) } else { (b, split, u32::MAX) };
            let stride = rest.get(1).and_then(|&next| u32::from(next).checked_sub(first));
            let stride = stride.filter(|stride| matches!(stride, 0 | 1 | 2 | 4 | 8)).unwrap_or(1);
            let lanes = (0..)
                .zip(rest)
                .take_while(|&(lane, &index)| u32::from(index) == first + lane * stride && u32::from(index) < end)
                .count();
            let whole = self.bits(source);
            let run = whole.from_lane(first - start).strided(stride * u32::from(whole.stride));
            if lanes == indices.len() && stride <= 1 && !run.is_immediate() {
                self.share(dst, run);
            } else {
                self.asm.emov(lanes as u32, self.bits(dst).from_lane(done as u32), run)?;
            }
            done += lanes;
        }
        Ok(())
    }
}

//! Moves and multiplications that take more than one instruction.

use super::Assembler;
use crate::error::{Result, unsupported};
use crate::xe::isa::{Inst, Opcode::*, Operand, Type, Type::*};

impl Assembler {
    /// Converts any number of lanes. It rounds to nearest even, and saturates from floats to integers.
    /// Unless the types are the same or both are integers, both sides must be packed and start in the same lane.
    pub fn emov(&mut self, lanes: u32, dst: Operand, src: Operand) -> Result<()> {
        let one_register = self.generation.grf_bytes / 4;
        match (dst.ty, src.ty) {
            (to, from) if to == from => self.wide(Mov, lanes, dst.typed(to.raw()), [src.typed(to.raw())]),
            (F, BF) => self.wide(Shl, lanes, dst.typed(UD), [src.typed(UW), Operand::number(16)]),
            (F, HF) | (HF | BF, F) => self.split(lanes, Inst::new(Mov, one_register, dst, [src])),
            (F, D | UD) => self.wide(Mov, lanes, dst, [src]),
            // The float pipe cannot spread packed integers over its lanes.
            (F, B | UB | W | UW) => {
                self.wide(Mov, lanes, dst.typed(D), [src]);
                self.wide(Mov, lanes, dst, [dst.typed(D)]);
            }
            // A conversion alone would round toward zero.
            (D | UD | W | UW | B | UB, F) => {
                let rounded = self.vector(F, lanes);
                self.wide(Rnde, lanes, rounded, [src]);
                let spread = if dst.ty.bytes() == 4 { dst } else { rounded.piece(dst.ty, 0) };
                self.split(lanes, Inst::new(Mov, 32, spread, [rounded]).saturated());
                if spread != dst {
                    self.emov(lanes, dst, spread)?;
                }
            }
            (to, from) if !to.is_float() && !from.is_float() => {
                let src = if to.bytes() < from.bytes() { src.piece(to, 0) } else { src };
                self.wide(Mov, lanes, dst, [src]);
            }
            (to, from) => unsupported!("there is no conversion from {from:?} to {to:?} registers"),
        }
        Ok(())
    }

    /// The low bits of an integer product, for up to a register of dwords. `a` is a register, and `b` a scalar.
    /// With a 64-bit result, narrower operands count as unsigned.
    pub fn emul(&mut self, lanes: u32, dst: Operand, a: Operand, b: Operand) {
        if dst.ty.bytes() == 4 {
            if b.ty.bytes() == 2 {
                return self.op(Mul, lanes, dst, [a, b]);
            }
            let product = self.half_product(Macl, lanes, a, b);
            return self.op(Mov, lanes, dst.typed(UD), [product]);
        }
        let ((a_low, a_high), (b_low, b_high)) = (halves(a), halves(b));
        let high = self.half_product(Mach, lanes, a_low, b_low);
        for (x, y) in [b_high.map(|b_high| (a_low, b_high)), a_high.map(|a_high| (a_high, b_low))].into_iter().flatten()
        {
            let cross = self.half_product(Macl, lanes, x, y);
            self.op(Add, lanes, high, [high, cross]);
        }
        let low = self.half_product(Macl, lanes, a_low, b_low);
        self.op(Mov, lanes, dst.piece(UD, 1), [high]);
        self.op(Mov, lanes, dst.piece(UD, 0), [low]);
    }

    /// `mul` leaves 32 × 16 bits in the accumulator, which `macl` or `mach` completes to the low or the high dword.
    fn half_product(&mut self, finish: crate::xe::isa::Opcode, lanes: u32, a: Operand, b: Operand) -> Operand {
        let (a, b, product) = (a.typed(UD), b.typed(UD), self.vector(UD, lanes));
        self.op(Mul, lanes, Operand::ACC0, [a, b.piece(UW, 0)]);
        self.op(finish, lanes, product, [a, b]);
        product
    }
}

/// The low dword, and the high one if there is one.
fn halves(operand: Operand) -> (Operand, Option<Operand>) {
    match operand.ty {
        Type::Q | Type::UQ => (operand.piece(UD, 0), Some(operand.piece(UD, 1))),
        _ => (operand, None),
    }
}

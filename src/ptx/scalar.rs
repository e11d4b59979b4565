//! Scalars and control flow. Scalars are the same in all lanes, so every branch is uniform.

use super::writer::{Arg, Writer, define, emit};
use crate::error::{Result, unsupported};
use crate::ir::{BinaryOp, Builtin, Compare, Condition, Kernel, Value};
use crate::types::DataType;

/// An open loop or condition.
pub(super) struct Block {
    exit: u32,
    repeat: Option<Repeat>,
}

struct Repeat {
    head: u32,
    counter: Arg,
    end: Arg,
    step: Arg,
}

pub(super) fn constant_zero_bits(kernel: &Kernel) -> Vec<u32> {
    kernel.values.iter().map(|value| value.constant.map_or(0, u64::trailing_zeros)).collect()
}

impl Writer<'_> {
    pub fn argument(&mut self, dst: Value, index: u32) {
        let (dst, parameter) = (self.value(dst), &self.kernel.parameters[index as usize]);
        emit!(self, "ld.param.{} {dst}, [arg_{}]", parameter.dtype, parameter.name);
    }

    pub fn builtin(&mut self, dst: Value, which: Builtin) -> Result<()> {
        let dst = self.value(dst);
        match which {
            Builtin::GroupId(axis) => emit!(self, "mov.u32 {dst}, %ctaid.{}", ["x", "y", "z"][usize::from(axis)]),
            Builtin::SubgroupId => {
                let thread = define!(self, word, "mov.u32", "%tid.x");
                let warp = define!(self, word, "shr.u32", "{thread}, 5");
                // The shuffle shows the assembler that all lanes agree, so it can use its uniform registers.
                emit!(self, "shfl.sync.idx.b32 {dst}, {warp}, 0, 31, -1");
            }
            _ => unsupported!("the Hopper back end has no {which:?}"),
        }
        Ok(())
    }

    pub fn binary(&mut self, dst: Value, op: BinaryOp, a: Value, b: Value) -> Result<()> {
        let [left, right] = [a, b].map(|value| self.zero_bits[value.0 as usize]);
        self.zero_bits[dst.0 as usize] = match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Min | BinaryOp::Max => left.min(right),
            BinaryOp::Mul => (left + right).min(64),
            BinaryOp::Shl => (left + self.kernel[b].constant.map_or(0, |bits| bits as u32 % 32)).min(64),
            _ => 0,
        };
        self.arithmetic(op, self.kernel[dst].dtype, self.value(dst), self.value(a), self.value(b))
    }

    pub fn arithmetic(&mut self, op: BinaryOp, dtype: DataType, dst: Arg, a: Arg, b: Arg) -> Result<()> {
        use BinaryOp::*;
        let bits = 8 * dtype.bytes();
        let name = op.name().trim_end_matches("_index");
        match (op, dtype.is_float()) {
            // With a rounding mode, the assembler may not fuse a product into a sum.
            (Add | Sub | Mul | Div, true) => emit!(self, "{name}.rn.{dtype} {dst}, {a}, {b}"),
            (Add | Sub | Min | Max, _) => emit!(self, "{name}.{dtype} {dst}, {a}, {b}"),
            (And | Or | Xor, _) => emit!(self, "{name}.b{bits} {dst}, {a}, {b}"),
            (Shl | Shr | DivIndex | RemIndex, true) | (Div | Rem | MulHigh, _) => {
                unsupported!("the Hopper back end has no '{name}' of {dtype}")
            }
            (Mul, false) => emit!(self, "mul.lo.{dtype} {dst}, {a}, {b}"),
            (DivIndex | RemIndex, false) => emit!(self, "{name}.u{bits} {dst}, {a}, {b}"),
            (Shl | Shr, false) => {
                // The IR wraps a shift count, and PTX clamps it.
                let count = match b {
                    Arg::Integer(count) => Arg::Integer(count % u64::from(bits)),
                    _ => {
                        let low = define!(self, word, "cvt.u32.u{bits}", "{b}");
                        define!(self, word, "and.b32", "{low}, {}", bits - 1)
                    }
                };
                let kind = if op == Shl { "b" } else { &dtype.name()[..1] };
                emit!(self, "{name}.{kind}{bits} {dst}, {a}, {count}");
            }
        }
        Ok(())
    }

    /// `dst += a * b`
    pub fn multiply_add(&mut self, dtype: DataType, dst: Arg, [a, b]: [Arg; 2]) -> Result<()> {
        emit!(self, "{}.{dtype} {dst}, {a}, {b}, {dst}", if dtype.is_float() { "fma.rn" } else { "mad.lo" });
        Ok(())
    }

    pub fn copy(&mut self, dst: Value, src: Value) {
        let (to, from) = (self.kernel[dst].dtype, self.kernel[src].dtype);
        let (dst, src) = (self.value(dst), self.value(src));
        if to == from {
            emit!(self, "mov.b{} {dst}, {src}", 8 * to.bytes().max(4));
        } else {
            emit!(self, "cvt.{to}.{from} {dst}, {src}");
        }
    }

    pub fn begin_loop(&mut self, counter: Value, start: Value, end: Value, step: Value) {
        self.zero_bits[counter.0 as usize] = self.zero_bits[start.0 as usize].min(self.zero_bits[step.0 as usize]);
        self.copy(counter, start);
        let exit = self.skip_unless(Condition(counter, Compare::Lt, end));
        let head = self.new_label();
        self.place_label(head);
        // The generator has already unrolled as far as the registers allow.
        self.directive(format_args!(".pragma \"nounroll\""));
        let [counter, end, step] = [counter, end, step].map(|value| self.value(value));
        self.blocks.push(Block { exit, repeat: Some(Repeat { head, counter, end, step }) });
    }

    /// Gives the label that is jumped to.
    fn skip_unless(&mut self, Condition(a, compare, b): Condition) -> u32 {
        let dtype = self.kernel[a].dtype;
        let name = match compare {
            Compare::Ne if dtype.is_float() => "neu",
            _ => ["eq", "ne", "lt", "le", "gt", "ge"][compare as usize],
        };
        let (a, b, label) = (self.value(a), self.value(b), self.new_label());
        let holds = define!(self, predicate, "setp.{name}.{dtype}", "{a}, {b}");
        emit!(self, "@!{holds} bra.uni L{label}");
        label
    }

    pub fn begin_if(&mut self, condition: Condition) {
        let exit = self.skip_unless(condition);
        self.blocks.push(Block { exit, repeat: None });
    }

    pub fn begin_else(&mut self) {
        let exit = self.new_label();
        emit!(self, "bra.uni L{exit}");
        self.end_block();
        self.blocks.push(Block { exit, repeat: None });
    }

    pub fn end_block(&mut self) {
        let Block { exit, repeat } = self.blocks.pop().expect("the builder pairs its brackets");
        if let Some(Repeat { head, counter, end, step }) = repeat {
            emit!(self, "add.s32 {counter}, {counter}, {step}");
            let again = define!(self, predicate, "setp.lt.s32", "{counter}, {end}");
            emit!(self, "@{again} bra.uni L{head}");
        }
        self.place_label(exit);
    }
}

//! Bools: comparisons, selections and branches.
//!
//! In registers a bool is a dword of all ones or all zeros. But most only steer something, so they get no register:
//! each user compares afresh into a flag, which costs no more than testing a register would.

use super::Lowering;
use crate::error::Result;
use crate::ir::{self, BinaryOp, Compare, Kernel, Op, Value};
use crate::types::DataType;
use crate::xe::isa::{Condition, File, Flag, Inst, Label, Opcode::*, Operand, Predicate, Type};

#[derive(Clone, Copy)]
pub(super) struct Comparison(pub Operand, pub Condition, pub Operand);

/// A bool that has no register.
#[derive(Clone, Copy)]
pub(super) struct Deferred {
    comparison: Comparison,
    /// With `IfSet` the comparison is and-ed to this earlier bool, and with `IfClear` or-ed.
    after: Option<(Value, Predicate)>,
}

/// For each value, whether it is a bool that is better kept in a register.
pub(super) fn held_bools(kernel: &Kernel) -> Vec<bool> {
    if kernel.values.iter().all(|value| value.dtype != DataType::Bool) {
        return Vec::new();
    }
    let mut held: Vec<bool> = kernel.values.iter().map(|value| value.is_variable).collect();
    let (mut is_compound, mut uses) = (vec![false; held.len()], vec![0u32; held.len()]);
    for op in &kernel.ops {
        let mask = match *op {
            Op::Binary { dst, a, b, .. } => {
                is_compound[dst.index()] = true;
                uses[a.index()] += 1;
                Some(b)
            }
            Op::Select { mask, .. } | Op::Reduce { src: mask, .. } => Some(mask),
            Op::LoadVector { from: at, .. } | Op::StoreVector { to: at, .. } | Op::Atomic { at, .. } => at.mask,
            _ => None,
        };
        mask.inspect(|mask| uses[mask.index()] += 1);
    }
    let is_variable = |value: Value| kernel[value].is_variable;
    for op in kernel.ops.iter().rev() {
        match *op {
            Op::Move { src, .. } | Op::Unary { a: src, .. } | Op::Export { src, .. } => held[src.index()] = true,
            Op::Test { dst, condition: ir::Condition(a, _, b) } => {
                held[dst.index()] |= is_variable(a) || is_variable(b) || kernel[a].dtype.bytes() == 8;
            }
            // A flag can follow a chain of `and` and `or`, but not a tree.
            Op::Binary { dst, op, a, b } if kernel[dst].dtype == DataType::Bool => {
                let is_chain = op != BinaryOp::Xor && uses[dst.index()] <= 1 && !is_variable(a) && !is_variable(b);
                held[dst.index()] |= !is_chain;
                held[a.index()] |= held[dst.index()];
                held[b.index()] |= held[dst.index()] || is_compound[b.index()];
            }
            _ => {}
        }
    }
    held
}

impl Lowering<'_> {
    /// The most lanes that a message, and so a flag, serves at once.
    pub(super) fn most_lanes(&self) -> u32 {
        self.asm.generation.grf_bytes / 2
    }

    /// The first lane and the width of each piece of a vector.
    pub(super) fn pieces(&self, length: u32) -> impl Iterator<Item = (u32, u32)> + use<> {
        let lanes = length.min(self.most_lanes());
        (0..length).step_by(lanes as usize).map(move |first| (first, lanes))
    }

    pub(super) fn new_flag(&mut self) -> Flag {
        self.only_flag.unwrap_or_else(|| self.asm.flag())
    }

    fn comparison(&self, ir::Condition(a, compare, b): ir::Condition) -> Comparison {
        let condition = match compare {
            Compare::Eq => Condition::Eq,
            Compare::Ne => Condition::Ne,
            Compare::Lt => Condition::Lt,
            Compare::Le => Condition::Le,
            Compare::Gt => Condition::Gt,
            Compare::Ge => Condition::Ge,
        };
        Comparison(self.value(a), condition, self.value(b))
    }

    fn deferred(&self, mask: Value) -> Deferred {
        let in_register =
            Deferred { comparison: Comparison(self.value(mask), Condition::Ne, Operand::number(0)), after: None };
        self.deferred.get(mask.index()).copied().flatten().unwrap_or(in_register)
    }

    fn compare(&mut self, comparison: Comparison, first: u32, lanes: u32, dst: Operand, flag: Flag) -> Inst {
        let Comparison(a, condition, b) = comparison;
        let a = self.asm.in_register(a);
        let ty = if a.ty == Type::F || dst.file == File::Null && a.ty.bytes() < 8 { a.ty } else { Type::D };
        Inst::new(Cmp, lanes, dst.typed(ty), [a, b].map(|side| side.from_lane(first))).with_condition(condition, flag)
    }

    /// A flag that holds some lanes of a bool.
    pub(super) fn flag_of(&mut self, mask: Value, first: u32, lanes: u32) -> Result<Flag> {
        let mut chain = vec![self.deferred(mask)];
        while let Some((earlier, _)) = chain[chain.len() - 1].after {
            chain.push(self.deferred(earlier));
        }
        let flag = self.new_flag();
        for Deferred { comparison, after } in chain.into_iter().rev() {
            let inst = self.compare(comparison, first, lanes, Operand::NULL, flag);
            self.asm.emulate(Inst { predicate: after.map(|after| after.1), ..inst })?;
        }
        Ok(flag)
    }

    fn define_bool(&mut self, dst: Value, comparison: Comparison) -> Result<()> {
        if !self.held[dst.index()] {
            self.deferred[dst.index()] = Some(Deferred { comparison, after: None });
            return Ok(());
        }
        self.pieces(self.kernel[dst].length).try_for_each(|(first, lanes)| {
            let flag = self.new_flag();
            let inst = self.compare(comparison, first, lanes, self.value(dst).from_lane(first), flag);
            self.asm.emulate(inst)
        })
    }

    pub(super) fn test(&mut self, dst: Value, condition: ir::Condition) -> Result<()> {
        self.define_bool(dst, self.comparison(condition))
    }

    /// Defers `a & b` or `a | b` if it may, and tells whether it did.
    pub(super) fn defer_logic(&mut self, dst: Value, op: BinaryOp, a: Value, b: Value) -> bool {
        let may = self.kernel[dst].dtype == DataType::Bool && !self.held[dst.index()];
        if may {
            let after = Some((a, if op == BinaryOp::And { Predicate::IfSet } else { Predicate::IfClear }));
            self.deferred[dst.index()] = Some(Deferred { after, ..self.deferred(b) });
        }
        may
    }

    pub(super) fn any(&mut self, dst: Value, src: Value) -> Result<()> {
        let mut bits = self.asm.scalar(Type::UD);
        for (first, lanes) in self.pieces(self.kernel[src].length) {
            let flag = self.flag_of(src, first, lanes)?;
            let register =
                Operand::arf(File::Flag, u32::from(flag.0 / 2), if lanes == 32 { Type::UD } else { Type::UW });
            let (earlier, lanes_set) = (bits, Operand::number((1i64 << lanes) - 1));
            bits = self.asm.scalar(Type::UD);
            self.asm.op(And, 1, bits, [register.scalar(u32::from(flag.0 % 2)), lanes_set]);
            if first > 0 {
                self.asm.op(Or, 1, bits, [bits, earlier]);
            }
        }
        self.define_bool(dst, Comparison(bits, Condition::Ne, Operand::number(0)))
    }

    pub(super) fn select(&mut self, dst: Value, mask: Value, a: Value, b: Value) -> Result<()> {
        self.pieces(self.kernel[dst].length).try_for_each(|(first, lanes)| {
            let flag = self.flag_of(mask, first, lanes)?;
            let [dst, a, b] = [dst, a, b].map(|value| self.bits(value).from_lane(first));
            let (predicate, sources) =
                if a.is_immediate() { (Predicate::IfClear, [b, a]) } else { (Predicate::IfSet, [a, b]) };
            self.asm.emulate(Inst::new(Sel, lanes, dst, sources).predicated(predicate, flag))
        })
    }

    /// Jumps if a scalar comparison's outcome is `predicate`.
    pub(super) fn branch(&mut self, comparison: Comparison, predicate: Predicate, label: Label) -> Result<()> {
        let flag = self.new_flag();
        let inst = self.compare(comparison, 0, 1, Operand::NULL, flag);
        self.asm.emulate(inst)?;
        self.asm.jump_if(predicate, flag, label);
        Ok(())
    }

    pub(super) fn branch_unless(&mut self, condition: ir::Condition, label: Label) -> Result<()> {
        let ir::Condition(a, compare, _) = condition;
        if self.kernel[a].dtype != DataType::Bool {
            return self.branch(self.comparison(condition), Predicate::IfClear, label);
        }
        // A bool is only ever compared with false.
        let flag = self.flag_of(a, 0, 1)?;
        self.asm.jump_if(if compare == Compare::Ne { Predicate::IfClear } else { Predicate::IfSet }, flag, label);
        Ok(())
    }
}

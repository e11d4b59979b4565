//! What is known of an integer before it is computed: its range, and the power of two that divides it.

use super::emit::{Emitter, Expr};
use crate::ir::*;

/// True of every element.
#[derive(Clone, Copy)]
pub(super) struct Facts {
    pub least: i128,
    pub most: i128,
    /// Low bits that are zero.
    pub zeros: u32,
    /// Its elements differ only through `Iota`, as those of an index do.
    pub is_index: bool,
}

impl Facts {
    pub fn of_type(dtype: DataType) -> Self {
        let bits = if dtype == DataType::Bool { 1 } else { 8 * dtype.bytes() };
        let least = if dtype.is_signed_int() { -1 << (bits - 1) } else { 0 };
        Self { least, most: least + (1 << bits) - 1, zeros: 0, is_index: false }
    }

    pub fn lies_in(&self, dtype: DataType) -> bool {
        let all = Self::of_type(dtype);
        all.least <= self.least && self.most <= all.most
    }

    fn exactly(number: i128) -> Self {
        Self { least: number, most: number, zeros: number.trailing_zeros().min(64), is_index: true }
    }

    fn hull(self, other: Self) -> Self {
        let (least, most) = (self.least.min(other.least), self.most.max(other.most));
        Self { least, most, zeros: self.zeros.min(other.zeros), is_index: false }
    }

    /// Before it wraps. `None` if nothing is known.
    pub fn binary(self, op: BinaryOp, b: Self, bits: u32) -> Option<Self> {
        use BinaryOp::*;
        let (a, all) = (self, (i128::MIN, i128::MAX));
        let count = (b.least == b.most).then_some(b.least as u32 % bits);
        let (fewer, are_positive) = (a.zeros.min(b.zeros), a.least >= 0 && b.least >= 0);
        let ((least, most), zeros) = match op {
            Add => ((a.least + b.least, a.most + b.most), fewer),
            Sub => ((a.least - b.most, a.most - b.least), fewer),
            Mul => {
                let ends = [a.least, a.most].map(|a| [b.least, b.most].map(|b| a.saturating_mul(b)));
                ((*ends.as_flattened().iter().min()?, *ends.as_flattened().iter().max()?), a.zeros + b.zeros)
            }
            MulHigh => (((a.least * b.least) >> 32, (a.most * b.most) >> 32), 0),
            Min => ((a.least.min(b.least), a.most.min(b.most)), fewer),
            Max => ((a.least.max(b.least), a.most.max(b.most)), fewer),
            And => {
                let most = [a, b].iter().filter(|side| side.least >= 0).map(|side| side.most).min();
                (most.map_or(all, |most| (0, most)), a.zeros.max(b.zeros))
            }
            Or | Xor if are_positive => ((0, ((a.most | b.most) as u128 + 1).next_power_of_two() as i128 - 1), fewer),
            Or | Xor => (all, fewer),
            Shl => match count {
                Some(count) => return a.binary(Mul, Self::exactly(1 << count), bits),
                None => (all, a.zeros),
            },
            Shr => match count {
                Some(count) => ((a.least >> count, a.most >> count), a.zeros.saturating_sub(count)),
                None => ((a.least.min(0), a.most.max(0)), 0),
            },
            Div | Rem | DivIndex | RemIndex => return None,
        };
        Some(Self { least, most, zeros: zeros.min(64), is_index: a.is_index && b.is_index })
    }

    /// The result of a comparison, if the ranges decide it.
    pub fn compare(self, compare: Compare, b: Self) -> Option<bool> {
        match compare {
            Compare::Lt if self.most < b.least => Some(true),
            Compare::Lt => (self.least >= b.most).then_some(false),
            Compare::Ge => self.compare(Compare::Lt, b).map(|less| !less),
            Compare::Gt => b.compare(Compare::Lt, self),
            Compare::Le => b.compare(Compare::Ge, self),
            Compare::Eq if self.most < b.least || b.most < self.least => Some(false),
            Compare::Eq => (self.least == b.most && self.most == b.least).then_some(true),
            Compare::Ne => self.compare(Compare::Eq, b).map(|equal| !equal),
        }
    }
}

impl Emitter<'_> {
    pub(super) fn deduce(&self, expr: Expr, ValueInfo { dtype, length, .. }: ValueInfo) -> Facts {
        let unknown = Facts { is_index: length == 1, ..Facts::of_type(dtype) };
        let from = |least, most| Some(Facts { least, most, zeros: 0, is_index: true });
        let facts = match expr {
            _ if !dtype.is_int() => None,
            Expr::Constant(bits) => Some(Facts::exactly(fold::extend(dtype, bits))),
            Expr::Iota => from(0, i128::from(length) - 1),
            Expr::Builtin(Builtin::SubgroupId) => from(0, i128::from(self.requirements.subgroups) - 1),
            Expr::Builtin(Builtin::GroupCount(_)) => from(1, unknown.most),
            Expr::Builtin(_) => from(0, unknown.most),
            Expr::Move(src) => Some(self.facts(src)),
            Expr::Binary(op, a, b) => self.facts(a).binary(op, self.facts(b), 8 * dtype.bytes()),
            Expr::Select(_, a, b) | Expr::Permute(a, b, _) => Some(self.facts(a).hull(self.facts(b))),
            _ => None,
        };
        facts.map_or(unknown, |facts| {
            let range = if facts.lies_in(dtype) { facts } else { unknown };
            Facts { zeros: facts.zeros, is_index: facts.is_index || length == 1, ..range }
        })
    }

    /// Whether `a + b` is sure not to wrap: by their ranges, or because one lies in the other's zero bits.
    pub(super) fn adds_exactly(&self, a: Value, b: Value) -> bool {
        let (dtype, a, b) = (self[a].dtype, self.facts(a), self.facts(b));
        let fills = |low: Facts, high: Facts| low.least >= 0 && low.most < 1 << high.zeros.min(8 * dtype.bytes() - 1);
        a.binary(BinaryOp::Add, b, 64).is_some_and(|sum| sum.lies_in(dtype)) || fills(a, b) || fills(b, a)
    }

    pub(super) fn integer(&self, value: Value) -> Option<i128> {
        let ValueInfo { dtype, constant, .. } = self[value];
        constant.filter(|_| !dtype.is_float()).map(|bits| fold::extend(dtype, bits))
    }

    pub(super) fn float(&self, value: Value) -> Option<f32> {
        self[value].constant.filter(|_| self[value].dtype == DataType::F32).map(|bits| f32::from_bits(bits as u32))
    }

    /// A vector that is `Iota` times a constant: that `Iota`, which may have been widened, and the constant.
    pub(super) fn steps(&self, value: Value) -> Option<(Value, i128)> {
        let (unit, step) = match self.expr(value) {
            Expr::Binary(BinaryOp::Mul, unit, step) => (unit, self.integer(step)?),
            Expr::Binary(BinaryOp::Shl, unit, count) => (unit, 1 << self.integer(count)?),
            _ => (value, 1),
        };
        let iota = if let Expr::Move(narrow) = self.expr(unit) { narrow } else { unit };
        (self.expr(iota) == Expr::Iota).then_some((unit, step))
    }
}

//! The algebra of core arithmetic. Sums are kept with their costliest term on the left and all else on the right, so
//! that the right side folds, is hoisted or stays a scalar, and an index is `Iota * step + scalar`.

use super::emit::{Emitter, Expr, Input};
use crate::ir::BinaryOp::*;
use crate::ir::fold::Folded;
use crate::ir::*;
use crate::types::DataType::*;

impl Emitter<'_> {
    pub(super) fn longest(&self, values: &[Value]) -> u32 {
        values.iter().map(|&value| self[value].length).max().unwrap_or(1)
    }

    /// An operation that the core has, on a type that it has.
    pub(super) fn core_binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let dtype = self[a].dtype;
        let (a, b) = if op.commutes() && (self.rank(a), a) < (self.rank(b), b) { (b, a) } else { (a, b) };
        let simpler = match dtype {
            F32 => self.simplify_float(op, a, b),
            F64 => None,
            Bool => self.simplify_logic(op, a, b),
            _ => self.simplify_integer(op, a, b).or_else(|| self.reassociate(op, a, b)),
        };
        simpler.unwrap_or_else(|| self.pure(Expr::Binary(op, a, b), dtype, self.longest(&[a, b])))
    }

    fn simplify_float(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let right = self.float(b)?;
        let result = match (op, self.float(a)) {
            (Add, Some(left)) => left + right,
            (Sub, Some(left)) => left - right,
            (Mul, Some(left)) => left * right,
            (Min, Some(left)) => left.min(right),
            (Max, Some(left)) => left.max(right),
            (Mul, None) if right == 1.0 => return Some(a),
            (Sub, None) => return Some(self.add(a, -right)),
            // Adding +0 changes -0.
            (Add, None) if right.to_bits() == (-0f32).to_bits() => return Some(a),
            _ => return None,
        };
        Some(self.number(F32, result))
    }

    fn simplify_logic(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        match (op, self.integer(b)) {
            (And, Some(0)) | (Or, Some(1)) => Some(b),
            (Xor, Some(1)) => Some(self.unary(UnaryOp::Not, a)),
            (_, Some(_)) => Some(a),
            _ => (a == b && op != Xor).then_some(a),
        }
    }

    fn simplify_integer(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let (dtype, left, right) = (self[a].dtype, self.facts(a), self.facts(b));
        let is_less = left.compare(Compare::Le, right).or((a == b).then_some(true));
        match (op, is_less) {
            (Min, Some(true)) | (Max, Some(false)) => return Some(a),
            (Min, Some(false)) | (Max, Some(true)) => return Some(b),
            (And | Or, _) if a == b => return Some(a),
            (Sub | Xor, _) if a == b => return Some(self.constant(dtype, 0)),
            _ => {}
        }
        let (number, bits) = (self.integer(b)?, i128::from(8 * dtype.bytes()));
        match (fold::binary(op, dtype, self[a].constant, self[b].constant?), op) {
            (Some(Folded::Constant(bits)), _) => Some(self.constant(dtype, bits)),
            (Some(Folded::Left), _) => Some(a),
            (Some(Folded::Reduced(op, bits)), _) => Some(self.binary(op, a, i128::from(bits))),
            (None, Sub) => Some(self.add(a, -number)),
            (None, Shl | Shr) if !(0..bits).contains(&number) => Some(self.binary(op, a, number.rem_euclid(bits))),
            (None, And) if (number + 1).count_ones() == 1 && left.least >= 0 && left.most <= number => Some(a),
            (None, And) if number >= 0 && number >> left.zeros == 0 => Some(self.constant(dtype, 0)),
            _ => None,
        }
    }

    /// A sum's two terms, if the right one is cheaper and taking them apart leaves no more vector work.
    pub(super) fn terms(&self, sum: Value) -> Option<(Value, Value)> {
        let Expr::Binary(Add, costly, cheap) = self.expr(sum) else { return None };
        let is_index = self[cheap].length == 1 && self.facts(costly).is_index;
        (self.rank(cheap) < self.rank(costly) && (is_index || self[cheap].constant.is_some()))
            .then_some((costly, cheap))
    }

    fn reassociate(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let is_index = |this: &Self, value: Value| this[value].length > 1 && this.facts(value).is_index;
        let is_address = |value: Value| self[value].length == 1 && self[value].dtype.bytes() == 8;
        if op == Add && self[a].length == 1 && self[b].constant.is_none() {
            // A constant that stays outermost can become a displacement. An address never hides one in a hoisted term.
            let split = |sum: Value, other: Value| {
                let (rest, constant) = self.terms(sum).filter(|terms| self[terms.1].constant.is_some())?;
                (is_address(sum) || self.rank(rest) == self.rank(other)).then_some([rest, other, constant])
            };
            if let Some([rest, other, constant]) = split(a, b).or(split(b, a)) {
                let sum = self.add(rest, other);
                return Some(self.add(sum, constant));
            }
        }
        match (op, self.terms(a), self.terms(b)) {
            (Add, Some((_, q)), _) if is_address(a) && self[b].constant.is_some() && self[q].constant.is_none() => None,
            (Add, Some((p, q)), _) if self[b].length == 1 && self.rank(b) < self.rank(p) => {
                (self.facts(p).is_index || self[b].constant.is_some()).then(|| {
                    let rest = self.add(q, b);
                    self.add(p, rest)
                })
            }
            (Add, ..) if is_index(self, a) && is_index(self, b) => self.add_indices(a, b),
            (Sub, Some((p, q)), _) if is_index(self, p) && self[b].length == 1 => {
                let rest = self.sub(q, b);
                Some(self.add(p, rest))
            }
            (Mul | Shl, Some((p, q)), _) if self[b].length == 1 => {
                let folds = self[q].constant.is_some() && self[b].constant.is_some();
                (is_index(self, p) || folds && self[p].length == 1).then(|| {
                    let [p, q] = [p, q].map(|term| self.binary(op, term, b));
                    self.add(p, q)
                })
            }
            (Shl, ..) => self.merge_factors(op, a, b),
            (Mul, ..) => self.merge_factors(op, a, b).or_else(|| self.running_product(a, b)),
            _ => None,
        }
    }

    fn add_indices(&mut self, a: Value, b: Value) -> Option<Value> {
        if let Some(((p, q), other)) = self.terms(a).zip(Some(b)).or(self.terms(b).zip(Some(a))) {
            let vectors = self.add(p, other);
            return Some(self.add(vectors, q));
        }
        let ((unit, step), (_, more)) = (self.steps(a)?, self.steps(b)?);
        Some(self.mul(unit, step + more))
    }

    /// Two multiplications by constants as one.
    fn merge_factors(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let Expr::Binary(inner @ (Mul | Shl), x, c) = self.expr(a) else { return None };
        let factor = |op, value| self.integer(value).map(|number| if op == Shl { 1 << number } else { number });
        let product = factor(inner, c)?.wrapping_mul(factor(op, b)?);
        Some(self.mul(x, product))
    }

    /// An integer as another type, modulo its bits.
    pub(super) fn wrap(&mut self, dtype: DataType, src: Value) -> Value {
        let ValueInfo { dtype: from, length, .. } = self[src];
        if from == dtype {
            return src;
        }
        if let Some(number) = self.integer(src) {
            return self.number(dtype, number);
        }
        if let Expr::Move(first) = self.expr(src)
            && (dtype.bytes() <= from.bytes() || self.facts(first).lies_in(from))
        {
            return self.wrap(dtype, first);
        }
        // Widening an address term by term keeps its constant and its steps in sight.
        if dtype.bytes() == 8 && from.bytes() >= 4 && self.facts(src).is_index {
            let is_exact = |&(p, q): &(Value, Value)| from.bytes() == 8 || self.adds_exactly(p, q);
            let keeps_steps = |&(p, q): &(Value, Value)| self.steps(p).is_some() || self[q].constant.is_some();
            if let Some((p, q)) = self.terms(src).filter(is_exact).filter(keeps_steps) {
                let [p, q] = [p, q].map(|term| self.wrap(dtype, term));
                return self.add(p, q);
            }
            if let Some((unit, step)) =
                self.steps(src).filter(|&(unit, step)| unit != src && (0..1 << 24).contains(&step))
            {
                let unit = self.wrap(dtype, unit);
                return self.mul(unit, step);
            }
        }
        self.pure(Expr::Move(src), dtype, length)
    }

    pub(super) fn bitcast(&mut self, dtype: DataType, src: Value) -> Value {
        match self.expr(src) {
            _ if self[src].dtype == dtype || dtype.is_int() && self[src].dtype.is_int() => self.wrap(dtype, src),
            Expr::Constant(bits) => self.constant(dtype, bits),
            Expr::Bitcast(first) => self.bitcast(dtype, first),
            _ => self.pure(Expr::Bitcast(src), dtype, self[src].length),
        }
    }

    pub(super) fn core_test(&mut self, a: Value, compare: Compare, b: Value) -> Value {
        use Compare::*;
        let known = match (self.float(a), self.float(b)) {
            (Some(a), Some(b)) => Some([a == b, a != b, a < b, a <= b, a > b, a >= b][compare as usize]),
            _ => self.facts(a).compare(compare, self.facts(b)).filter(|_| self[a].dtype.is_int()),
        };
        let mirrored = [Eq, Ne, Gt, Ge, Lt, Le][compare as usize];
        let condition = if self.rank(a) < self.rank(b) { Condition(b, mirrored, a) } else { Condition(a, compare, b) };
        match known {
            Some(truth) => self.constant(Bool, truth.into()),
            None => self.pure(Expr::Test(condition), Bool, self.longest(&[a, b])),
        }
    }

    pub(super) fn select(&mut self, mask: Value, a: Value, b: impl Input) -> Value {
        let (dtype, b) = (self[a].dtype, b.value(self, self.kernel[a].dtype));
        match self.expr(mask) {
            _ if a == b => a,
            Expr::Constant(truth) => [b, a][truth as usize],
            Expr::Unary(UnaryOp::Not, opposite) => self.select(opposite, b, a),
            _ if dtype == Bool => {
                let opposite = self.unary(UnaryOp::Not, mask);
                let (a, b) = (self.and(mask, a), self.and(opposite, b));
                self.or(a, b)
            }
            _ => self.pure(Expr::Select(mask, a, b), dtype, self.longest(&[mask, a, b])),
        }
    }
}

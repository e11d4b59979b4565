//! Division, by shifts, multiplications and reciprocals. What depends only on the divisor is hoisted like anything else.

use super::emit::Emitter;
use crate::ir::BinaryOp::*;
use crate::ir::Compare::*;
use crate::ir::*;
use crate::types::DataType::*;

impl Emitter<'_> {
    pub(super) fn divide_floats(&mut self, a: Value, b: Value) -> Value {
        if let Some(reciprocal) = self.float(b).map(f32::recip).filter(|reciprocal| reciprocal.is_normal()) {
            return self.mul(a, reciprocal);
        }
        let [least, most, up, down] = [-126, 126, 32, -32].map(|exponent| self.number(F32, 2f32.powi(exponent)));
        let [a, b] = self.with_normal_reciprocal([a, b], [least, most], [up, down]);
        let reciprocal = self.unary(UnaryOp::Recip, b);
        self.mul(a, reciprocal)
    }

    /// Both sides of a quotient, scaled up or down if the divisor's size is out of these bounds.
    pub(super) fn with_normal_reciprocal(
        &mut self,
        sides: [Value; 2],
        [least, most]: [Value; 2],
        [up, down]: [Value; 2],
    ) -> [Value; 2] {
        let magnitude = self.unary(UnaryOp::Abs, sides[1]);
        let (is_small, is_large) = (self.test(magnitude, Lt, least), self.test(magnitude, Gt, most));
        let scale = self.select(is_small, up, 1.0);
        let scale = self.select(is_large, down, scale);
        sides.map(|side| self.mul(side, scale))
    }

    pub(super) fn divide_integers(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let (dtype, wants_quotient) = (self[a].dtype, matches!(op, Div | DivIndex));
        let (unsigned, sign_bit) = (if dtype.bytes() == 8 { U64 } else { U32 }, i128::from(8 * dtype.bytes() - 1));
        let is_index = matches!(op, DivIndex | RemIndex);
        let [a_sign, b_sign] = [a, b].map(|side| match dtype.is_signed_int() && !is_index {
            true => self.shr(side, sign_bit),
            false => self.constant(dtype, 0),
        });
        let most = if is_index { self.facts(a).most } else { self.facts(a).most.max(-self.facts(a).least) };
        let [a, b] = [(a, a_sign), (b, b_sign)].map(|(side, sign)| self.negated_if(side, sign));

        let result = match self.integer(b).filter(|&b| b > 0 && b.count_ones() == 1) {
            // The least signed number is its own magnitude, and must be shifted as unsigned.
            Some(divisor) if wants_quotient && most >> sign_bit == 0 => self.shr(a, i128::from(divisor.ilog2())),
            Some(divisor) if !wants_quotient => self.and(a, divisor - 1),
            _ => {
                let [a, b] = [a, b].map(|side| self.wrap(unsigned, side));
                let result = self.divide_unsigned(a, b, most)[usize::from(!wants_quotient)];
                self.wrap(dtype, result)
            }
        };
        let sign = if wants_quotient { self.xor(a_sign, b_sign) } else { a_sign };
        self.negated_if(result, sign)
    }

    /// `sign` is 0 or -1.
    fn negated_if(&mut self, value: Value, sign: Value) -> Value {
        let flipped = self.xor(value, sign);
        self.sub(flipped, sign)
    }

    /// The quotient and the remainder of a dividend that is at most `most`.
    fn divide_unsigned(&mut self, a: Value, b: Value, most: i128) -> [Value; 2] {
        let quotient = match self.integer(b) {
            Some(divisor) if divisor.count_ones() == 1 => self.shr(a, i128::from(divisor.ilog2())),
            Some(divisor) if divisor == 0 || divisor > most => self.constant(self[a].dtype, 0),
            Some(divisor) if self[a].constant.is_some() => self.number(self[a].dtype, self.facts(a).most / divisor),
            _ if self[a].dtype == U64 && most >> 32 == 0 && self.facts(b).lies_in(U32) => {
                let [a, b] = [a, b].map(|side| self.wrap(U32, side));
                return self.divide_unsigned(a, b, most).map(|result| self.wrap(U64, result));
            }
            _ if self[a].dtype == U64 => return self.divide_bit_by_bit(a, b),
            Some(divisor) => self.divide_by_constant(a, divisor, most),
            None => return self.divide_by_reciprocal(a, b),
        };
        let remainder = self.rest(a, quotient, b);
        if let Some(divisor) = self.integer(b).filter(|&divisor| divisor > 0 && remainder != a) {
            let facts = self.facts_mut(remainder);
            facts.most = facts.most.min(divisor - 1);
        }
        [quotient, remainder]
    }

    fn rest(&mut self, a: Value, quotient: Value, b: Value) -> Value {
        let whole = self.mul(quotient, b);
        self.sub(a, whole)
    }

    /// Granlund and Montgomery, "Division by Invariant Integers using Multiplication", section 4.
    fn divide_by_constant(&mut self, a: Value, divisor: i128, most: i128) -> Value {
        let log = i128::from(divisor.ilog2() + 1);
        let magic = |bits: i128| (1 << (bits + log)) / divisor + 1;
        if most < 1 << 15 {
            let product = self.mul(a, magic(15));
            return self.shr(product, 15 + log);
        }
        if most < 1 << 31 {
            let high = self.binary(MulHigh, a, magic(31));
            return self.shr(high, log - 1);
        }
        let high = self.binary(MulHigh, a, magic(32) - (1 << 32));
        let gap = self.sub(a, high);
        let half = self.shr(gap, 1);
        let sum = self.add(high, half);
        self.shr(sum, log - 1)
    }

    /// Rodeheffer, "Software Integer Division": an estimate of 2^32 / b from below and one Newton step leave the
    /// quotient at most two too small.
    fn divide_by_reciprocal(&mut self, a: Value, b: Value) -> [Value; 2] {
        let single = self.cast(F32, b);
        let reciprocal = self.unary(UnaryOp::Recip, single);
        // Less than 2^32 by more than the errors of the cast, the reciprocal and this product.
        let scaled = self.mul(reciprocal, 2f32.powi(32) - 2048.0);
        let whole = self.unary(UnaryOp::Trunc, scaled);
        let (estimate, negated) = (self.cast(U32, whole), self.unary(UnaryOp::Neg, b));
        let error = self.mul(negated, estimate);
        let correction = self.binary(MulHigh, estimate, error);
        let inverse = self.add(estimate, correction);

        let quotient = self.binary(MulHigh, a, inverse);
        let first = [quotient, self.rest(a, quotient, b)];
        (0..2).fold(first, |[quotient, remainder], _| {
            let is_short = self.test(remainder, Ge, b);
            let (more, less) = (self.add(quotient, 1), self.sub(remainder, b));
            [self.select(is_short, more, quotient), self.select(is_short, less, remainder)]
        })
    }

    /// Long division. The dividend's bits leave at the top of a variable as the quotient's enter at its bottom.
    fn divide_bit_by_bit(&mut self, a: Value, b: Value) -> [Value; 2] {
        let (length, zero) = (self.longest(&[a, b]), self.constant(U64, 0));
        let variables = [a, zero].map(|first| self.variable(first, length));
        let bounds = [0, 64, 1].map(|bound| self.constant(S32, bound));
        self.begin_for(bounds);
        // The remainder is at most the dividend's leading bits, so doubling it cannot overflow.
        let [bits, remainder] = variables.map(|variable| self.read(variable));
        let (next_bit, doubled) = (self.shr(bits, 63), self.shl(remainder, 1));
        let remainder = self.or(doubled, next_bit);
        let (fits, less) = (self.test(remainder, Ge, b), self.sub(remainder, b));
        let (digit, shifted) = (self.cast(U64, fits), self.shl(bits, 1));
        let results = [self.or(shifted, digit), self.select(fits, less, remainder)];
        variables.into_iter().zip(results).for_each(|(variable, result)| self.assign(variable, result));
        self.end(Op::EndLoop);
        variables.map(|variable| self.read(variable))
    }
}

//! Rounding and division of `f64`, for which Xe has no instruction.

use super::emit::Emitter;
use crate::ir::Compare::*;
use crate::ir::*;
use crate::types::DataType::*;

const SIGN: i128 = 1 << 63;
const MANTISSA_BITS: u32 = 52;

impl Emitter<'_> {
    fn power_of_two(&mut self, exponent: i32) -> Value {
        self.constant(F64, ((1023 + exponent) as u64) << MANTISSA_BITS)
    }

    /// From 2^52 on all numbers are whole, so adding that rounds a smaller one.
    pub(super) fn round_double(&mut self, op: UnaryOp, a: Value) -> Value {
        let (magnitude, limit) = (self.unary(UnaryOp::Abs, a), self.power_of_two(MANTISSA_BITS as i32));
        let raised = self.add(magnitude, limit);
        let (nearest, has_fraction) = (self.sub(raised, limit), self.test(magnitude, Lt, limit));
        let nearest = self.select(has_fraction, nearest, magnitude);
        let stepped = |this: &mut Self, whole, compare, exact, step: f32| {
            let (is_past, next) = (this.test(whole, compare, exact), this.add(whole, step));
            this.select(is_past, next, whole)
        };
        let whole = match op {
            UnaryOp::Round => nearest,
            UnaryOp::Trunc => stepped(self, nearest, Gt, magnitude, -1.0),
            _ => {
                let signed = self.with_sign_of(a, nearest);
                let (compare, step) = if op == UnaryOp::Floor { (Gt, -1.0) } else { (Lt, 1.0) };
                stepped(self, signed, compare, a, step)
            }
        };
        self.with_sign_of(a, whole)
    }

    /// `number` has that sign already, or none.
    fn with_sign_of(&mut self, signed: Value, number: Value) -> Value {
        let [signed, number] = [signed, number].map(|value| self.bitcast(U64, value));
        let sign = self.and(signed, SIGN);
        let bits = self.or(number, sign);
        self.bitcast(F64, bits)
    }

    /// Two Newton steps from the `f32` reciprocal of the divisor's mantissa.
    pub(super) fn divide_doubles(&mut self, a: Value, b: Value) -> Value {
        let [least, most, up, down] = [-1022, 1021, 64, -64].map(|exponent| self.power_of_two(exponent));
        let [a, b] = self.with_normal_reciprocal([a, b], [least, most], [up, down]);
        let bits = self.bitcast(U64, b);
        let exponent = self.and(bits, 0x7ff << MANTISSA_BITS);
        let (exponent, opposite) =
            (self.binary(BinaryOp::Min, exponent, 0x7fd << MANTISSA_BITS), self.constant(U64, 0x7fe << MANTISSA_BITS));
        let scale = self.sub(opposite, exponent);
        let scale = self.bitcast(F64, scale);
        let mantissa = self.mul(b, scale);
        let single = self.cast(F32, mantissa);
        let estimate = self.unary(UnaryOp::Recip, single);
        let (estimate, negated, one) =
            (self.cast(F64, estimate), self.unary(UnaryOp::Neg, mantissa), self.power_of_two(0));
        let refined = (0..2).fold(estimate, |reciprocal, _| {
            let error = self.fma(negated, reciprocal, one);
            self.fma(reciprocal, error, reciprocal)
        });
        // For zero and infinity the estimate is exact, and the steps give NaN.
        let is_number = self.test(refined, Eq, refined);
        let reciprocal = self.select(is_number, refined, estimate);
        let reciprocal = self.mul(reciprocal, scale);
        self.mul(a, reciprocal)
    }
}

//! Arithmetic and casts on every type, in terms of the core's. Narrow types are computed in 32 bits.

use super::emit::{Emitter, Expr, Input};
use super::facts::Facts;
use crate::ir::BinaryOp::*;
use crate::ir::*;
use crate::types::DataType::*;

macro_rules! binary_methods {
    ($($name:ident => $op:ident),*) => {$(
        pub(super) fn $name(&mut self, a: Value, b: impl Input) -> Value {
            self.binary($op, a, b)
        }
    )*};
}

fn is_narrow(dtype: DataType) -> bool {
    dtype.bytes() < 4 && dtype != Bool || dtype == Tf32
}

impl Emitter<'_> {
    binary_methods!(add => Add, sub => Sub, mul => Mul, and => And, or => Or, xor => Xor, shl => Shl, shr => Shr);

    pub(super) fn mad(&mut self, a: Value, b: impl Input, c: impl Input) -> Value {
        let product = self.mul(a, b);
        self.add(product, c)
    }

    fn widened(&mut self, value: Value) -> Value {
        match self[value].dtype {
            dtype if !is_narrow(dtype) => value,
            dtype if dtype.is_float() => self.cast(F32, value),
            _ => self.wrap(S32, value),
        }
    }

    fn narrowed(&mut self, dtype: DataType, value: Value) -> Value {
        if dtype.is_float() { self.cast(dtype, value) } else { self.wrap(dtype, value) }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: Value, b: impl Input) -> Value {
        let dtype = self[a].dtype;
        let b = b.value(self, dtype);
        match op {
            _ if is_narrow(dtype) => {
                let [a, b] = [a, b].map(|value| self.widened(value));
                let b = if matches!(op, Shl | Shr) { self.and(b, i128::from(8 * dtype.bytes() - 1)) } else { b };
                let result = self.binary(op, a, b);
                self.narrowed(dtype, result)
            }
            Div if dtype == F32 => self.divide_floats(a, b),
            Div if dtype == F64 => self.divide_doubles(a, b),
            Div | Rem | DivIndex | RemIndex => self.divide_integers(op, a, b),
            _ => self.core_binary(op, a, b),
        }
    }

    pub(super) fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        use UnaryOp::*;
        let ValueInfo { dtype, length, .. } = self[a];
        if is_narrow(dtype) {
            let a = self.widened(a);
            let result = self.unary(op, a);
            return self.narrowed(dtype, result);
        }
        let exact: Option<fn(f32) -> f32> = match op {
            Neg => Some(|x| -x),
            Abs => Some(f32::abs),
            Round => Some(f32::round_ties_even),
            Trunc => Some(f32::trunc),
            Floor => Some(f32::floor),
            Ceil => Some(f32::ceil),
            _ => None,
        };
        if let Some((exact, number)) = exact.zip(self.float(a)) {
            return self.number(F32, exact(number));
        }
        match (op, self.expr(a)) {
            (Round | Trunc | Floor | Ceil, _) if dtype == F64 => self.round_double(op, a),
            (Neg | Not, Expr::Unary(inner, first)) if inner == op => first,
            (Not, Expr::Constant(bits)) => self.constant(dtype, if dtype == Bool { bits ^ 1 } else { !bits }),
            (Abs, _) if dtype.is_int() && self.facts(a).least >= 0 => a,
            (Neg, _) if dtype.is_int() => {
                let zero = self.constant(dtype, 0);
                self.sub(zero, a)
            }
            (Abs, expr) if dtype == S64 || dtype == S32 && matches!(expr, Expr::Constant(_)) => {
                let negated = self.unary(Neg, a);
                self.binary(Max, a, negated)
            }
            _ => self.pure(Expr::Unary(op, a), dtype, length),
        }
    }

    pub(super) fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        let dtype = self[a].dtype;
        if dtype.is_int() {
            return self.mad(a, b, c);
        }
        let [a, b, c] = [a, b, c].map(|value| self.widened(value));
        let (a, b) = if self.rank(a) < self.rank(b) { (b, a) } else { (a, b) };
        let result = match [a, b, c].map(|value| self.float(value)) {
            [Some(a), Some(b), Some(c)] => self.number(F32, a.mul_add(b, c)),
            [_, Some(1.0), _] => self.add(a, c),
            _ => self.pure(Expr::Fma(a, b, c), self[a].dtype, self.longest(&[a, b, c])),
        };
        self.cast(dtype, result)
    }

    pub(super) fn test(&mut self, a: Value, compare: Compare, b: impl Input) -> Value {
        let b = b.value(self, self.kernel[a].dtype);
        if self[a].dtype == Bool {
            let differ = self.xor(a, b);
            return if compare == Compare::Ne { differ } else { self.unary(UnaryOp::Not, differ) };
        }
        let [a, b] = [a, b].map(|value| self.widened(value));
        self.core_test(a, compare, b)
    }

    /// [`Op::Cast`]
    pub(super) fn cast(&mut self, dtype: DataType, src: Value) -> Value {
        match (dtype, self[src].dtype) {
            (to, from) if to == from => src,
            (Bool, _) => {
                let number = self.widened(src);
                self.test(number, Compare::Ne, 0)
            }
            (_, Bool) => {
                let one = if dtype.is_float() { self.number(dtype, 1.0) } else { self.number(dtype, 1) };
                self.select(src, one, 0)
            }
            (F32, E8M0) => {
                let code = self.bitcast(U8, src);
                let code = self.wrap(U32, code);
                let power = self.shl(code, 23);
                // The first code is a denormal, and the last a NaN.
                let power = self.binary(Max, power, 1 << 22);
                let (power, zero) = (self.bitcast(F32, power), self.constant(F32, 0));
                self.fma(power, zero, power)
            }
            (E8M0, F32) => {
                let bits = self.bitcast(U32, src);
                let top = self.shr(bits, 23);
                let code = self.wrap(U8, top);
                self.bitcast(E8M0, code)
            }
            (F32, _) | (_, F32) => self.core_cast(dtype, src),
            (F64, from) if from.is_int() => {
                let whole = self.widened(src);
                self.core_cast(F64, whole)
            }
            (to, F64) if to.is_int() => {
                let rounded = self.unary(UnaryOp::Round, src);
                let whole = self.core_cast(if is_narrow(to) { S32 } else { to }, rounded);
                self.cast(to, whole)
            }
            (to, from) if to.is_int() && from.is_int() => {
                let (mut value, limits) = (self.widened(src), Facts::of_type(dtype));
                if self.facts(value).least < limits.least {
                    value = self.binary(Max, value, limits.least);
                }
                if self.facts(value).most > limits.most {
                    value = self.binary(Min, value, limits.most);
                }
                self.wrap(dtype, value)
            }
            (to, from) => {
                let src = if to == Bf16 && from.is_int() { self.shortened(src) } else { src };
                let single = self.cast(F32, src);
                self.cast(dtype, single)
            }
        }
    }

    /// An integer that `f32` holds exactly and that rounds to the same `bf16`: its low bits become one sticky bit.
    fn shortened(&mut self, src: Value) -> Value {
        let (dtype, Facts { least, most, .. }) = (self[src].dtype, self.facts(src));
        let unsigned = if dtype.bytes() == 8 { U64 } else { U32 };
        let magnitude = self.unary(UnaryOp::Abs, src);
        let magnitude = self.wrap(unsigned, magnitude);
        let levels = [(24, 14), (38, 28), (52, 42)].into_iter().filter(|&(from, _)| most.max(-least) >> from > 0);
        levels.fold(src, |result, (from, dropped): (u32, u32)| {
            let mask = (1 << dropped) - 1;
            let low = self.and(src, mask);
            let sticky = self.add(low, mask);
            let joined = self.or(src, sticky);
            let short = self.and(joined, !mask);
            let is_long = self.test(magnitude, Compare::Ge, 1 << from);
            self.select(is_long, short, result)
        })
    }

    fn core_cast(&mut self, dtype: DataType, src: Value) -> Value {
        let ValueInfo { dtype: from, length, constant, .. } = self[src];
        let Some(bits) = constant else { return self.pure(Expr::Cast(src), dtype, length) };
        let whole = fold::extend(from, bits);
        let number =
            fold::float_value(from, bits).unwrap_or(if dtype == F64 { whole as f64 } else { (whole as f32).into() });
        if dtype.is_float() {
            return self.constant(dtype, fold::float_bits(dtype, number));
        }
        let Facts { least, most, .. } = Facts::of_type(dtype);
        self.number(dtype, (number.round_ties_even() as i128).clamp(least, most))
    }
}

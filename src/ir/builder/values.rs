//! Building scalars and vectors.

use super::Builder;
use crate::ir::fold::{self, Folded};
use crate::ir::*;

/// A value, or a number that takes the type of the other operands.
pub trait Operand {
    fn value(self, builder: &mut Builder, dtype: DataType) -> Value;
}

impl Operand for Value {
    fn value(self, _: &mut Builder, _: DataType) -> Value {
        self
    }
}

macro_rules! integer_operands {
    ($($integer:ty),*) => {$(
        impl Operand for $integer {
            fn value(self, builder: &mut Builder, dtype: DataType) -> Value {
                builder.constant(dtype, if dtype.is_float() { fold::float_bits(dtype, self as f64) } else { self as u64 })
            }
        }
    )*};
}

integer_operands!(u32, i32, i64);

impl Operand for f32 {
    fn value(self, builder: &mut Builder, dtype: DataType) -> Value {
        let dtype = if dtype.is_float() { dtype } else { DataType::F32 };
        builder.constant(dtype, fold::float_bits(dtype, self.into()))
    }
}

macro_rules! methods {
    (unary: $($unary:ident => $unary_op:ident),*; binary: $($binary:ident => $binary_op:ident),*;
     test: $($test:ident => $compare:ident),*) => {
        $(pub fn $unary(&mut self, a: Value) -> Value {
            self.unary(UnaryOp::$unary_op, a)
        })*
        $(pub fn $binary(&mut self, a: Value, b: impl Operand) -> Value {
            self.binary(BinaryOp::$binary_op, a, b)
        })*
        $(pub fn $test(&mut self, a: Value, b: impl Operand) -> Value {
            self.test(a, Compare::$compare, b)
        })*
    };
}

impl Builder {
    methods! {
        unary: neg => Neg, abs => Abs, not => Not, exp2 => Exp2, log2 => Log2, recip => Recip, sqrt => Sqrt,
            rsqrt => Rsqrt, round => Round, trunc => Trunc, floor => Floor, ceil => Ceil;
        binary: add => Add, sub => Sub, mul => Mul, div => Div, rem => Rem, min => Min, max => Max, and => And,
            or => Or, xor => Xor, shl => Shl, shr => Shr, div_index => DivIndex, rem_index => RemIndex;
        test: eq => Eq, ne => Ne, lt => Lt, le => Le, gt => Gt, ge => Ge
    }

    pub fn constant(&mut self, dtype: DataType, bits: u64) -> Value {
        self.new_value(ValueInfo { constant: Some(fold::truncate(dtype, bits)), ..ValueInfo::new(dtype, 1) })
    }

    pub fn s32(&mut self, number: u32) -> Value {
        self.constant(DataType::S32, number.into())
    }

    pub fn f32(&mut self, number: f32) -> Value {
        number.value(self, DataType::F32)
    }

    pub fn f64(&mut self, number: f64) -> Value {
        self.constant(DataType::F64, number.to_bits())
    }

    pub fn iota(&mut self, length: u32) -> Value {
        if length == 1 { self.s32(0) } else { self.define_vector(DataType::S32, length, |dst| Op::Iota { dst }) }
    }

    pub(super) fn longest(&self, values: impl IntoIterator<Item = Value>) -> u32 {
        values.into_iter().map(|value| self[value].length).max().unwrap_or(1)
    }

    /// Repeats a scalar. A vector of this length stays as it is.
    pub fn broadcast(&mut self, src: Value, length: u32) -> Value {
        if self[src].length == length {
            return self.unchanged("broadcast", src);
        }
        self.define_vector(self[src].dtype, length, |dst| Op::Move { dst, src })
    }

    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        self.define_vector(self[a].dtype, self[a].length, |dst| Op::Unary { dst, op, a })
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: impl Operand) -> Value {
        let dtype = self[a].dtype;
        let b = b.value(self, dtype);
        let (a, b) = if op.commutes() && self[a].constant.is_some() { (b, a) } else { (a, b) };
        let right =
            self[b].constant.filter(|_| dtype.is_int() && self[a].dtype == self[b].dtype && op != BinaryOp::MulHigh);
        let folded = right.and_then(|right| fold::binary(op, dtype, self[a].constant, right));
        if folded.is_some() {
            [a, b].into_iter().for_each(|operand| self.require_visible(op.name(), operand));
        }
        match folded {
            Some(Folded::Constant(bits)) => {
                let constant = self.constant(dtype, bits);
                self.broadcast(constant, self[a].length)
            }
            Some(Folded::Left) => self.unchanged(op.name(), a),
            Some(Folded::Reduced(op, bits)) => {
                let b = self.constant(dtype, bits);
                self.binary(op, a, b)
            }
            None => self.define_vector(dtype, self.longest([a, b]), |dst| Op::Binary { dst, op, a, b }),
        }
    }

    /// `a * b + c`, as two operations.
    pub fn mad(&mut self, a: Value, b: impl Operand, c: impl Operand) -> Value {
        let product = self.mul(a, b);
        self.add(product, c)
    }

    /// For a positive `a`.
    pub fn div_ceil(&mut self, a: Value, b: u32) -> Value {
        let rounded = self.add(a, b.wrapping_sub(1));
        self.div_index(rounded, b)
    }

    pub fn fma(&mut self, a: Value, b: impl Operand, c: impl Operand) -> Value {
        let dtype = self[a].dtype;
        let (b, c) = (b.value(self, dtype), c.value(self, dtype));
        self.define_vector(dtype, self.longest([a, b, c]), |dst| Op::Fma { dst, a, b, c })
    }

    /// A comparison as bools.
    pub fn test(&mut self, a: Value, compare: Compare, b: impl Operand) -> Value {
        let condition = self.compare(a, compare, b);
        self.define_vector(DataType::Bool, self.longest([a, condition.2]), |dst| Op::Test { dst, condition })
    }

    pub fn select(&mut self, mask: Value, a: Value, b: impl Operand) -> Value {
        let b = b.value(self, self[a].dtype);
        self.define_vector(self[a].dtype, self.longest([mask, a, b]), |dst| Op::Select { dst, mask, a, b })
    }

    /// As in C: between integers it wraps, and from a float to an integer it goes toward zero (and saturates).
    pub fn cast(&mut self, dtype: DataType, src: Value) -> Value {
        let from = self[src];
        if !dtype.is_int() || !from.dtype.is_int() {
            let src =
                if from.dtype == DataType::E8M0 && dtype.is_int() { self.saturate(DataType::F32, src) } else { src };
            let src = if dtype.is_int() && from.dtype.is_float() { self.trunc(src) } else { src };
            return self.saturate(dtype, src);
        }
        self.require_visible("cast", src);
        match from.constant {
            _ if from.dtype == dtype => self.unchanged("cast", src),
            Some(bits) => self.constant(dtype, fold::extend(from.dtype, bits) as u64),
            None => self.define_vector(dtype, from.length, |dst| Op::Move { dst, src }),
        }
    }

    /// The nearest value of another type: [`Op::Cast`].
    pub fn saturate(&mut self, dtype: DataType, src: Value) -> Value {
        if self[src].dtype == dtype {
            return self.unchanged("cast", src);
        }
        self.define_vector(dtype, self[src].length, |dst| Op::Cast { dst, src })
    }

    pub fn bitcast(&mut self, dtype: DataType, src: Value) -> Value {
        self.define_vector(dtype, self[src].length, |dst| Op::Bitcast { dst, src })
    }

    /// Picks elements of `a` followed by `b`.
    pub fn permute(&mut self, a: Value, b: Value, indices: &[u32]) -> Value {
        let pattern = Pattern(self.patterns.len() as u32);
        self.kernel.patterns.extend(indices.iter().map(|&index| index.min(255) as u8));
        self.define_vector(self[a].dtype, indices.len() as u32, |dst| Op::Permute { dst, a, b, pattern })
    }

    /// `length` elements from `first`. One element is a scalar.
    pub fn slice(&mut self, src: Value, first: u32, length: u32) -> Value {
        let end = first.saturating_add(length.min(MAX_LENGTH + 1));
        self.require("slice", end <= self[src].length, "a slice must lie within its vector");
        self.permute(src, src, &(first..end).collect::<Vec<_>>())
    }

    pub fn shuffle(&mut self, src: Value, index: Value) -> Value {
        self.define_vector(self[src].dtype, self[index].length, |dst| Op::Shuffle { dst, src, index })
    }

    pub fn reduce(&mut self, op: BinaryOp, src: Value) -> Value {
        self.define(self[src].dtype, |dst| Op::Reduce { dst, op, src })
    }

    pub fn any(&mut self, mask: Value) -> Value {
        self.reduce(BinaryOp::Or, mask)
    }

    pub fn all(&mut self, mask: Value) -> Value {
        self.reduce(BinaryOp::And, mask)
    }

    /// It keeps the type and the length of its first value.
    pub fn variable(&mut self, src: Value) -> Variable {
        let dst = self.new_value(ValueInfo { constant: None, is_variable: true, ..self[src] });
        self.push(Op::Move { dst, src });
        Variable(dst)
    }

    pub fn read(&mut self, Variable(src): Variable) -> Value {
        self.define_vector(self[src].dtype, self[src].length, |dst| Op::Move { dst, src })
    }

    pub fn assign(&mut self, Variable(dst): Variable, src: Value) {
        self.require("assign", self[dst].dtype == self[src].dtype, "a variable keeps its type");
        self.push(Op::Move { dst, src });
    }
}

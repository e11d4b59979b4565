//! Random scalars and vectors. A value asked for with a length has that length, or is a scalar.

use super::{Maker, number};
use crate::numbers::limits;
use ngenrs::DataType::{self, *};
use ngenrs::ir::BinaryOp::*;
use ngenrs::ir::*;

fn exact_operations(dtype: DataType) -> &'static [BinaryOp] {
    match dtype {
        Bool => &[And, Or, Xor],
        E8M0 => &[],
        _ if dtype.is_float() => &[Add, Sub, Mul, Min, Max],
        U32 => BinaryOp::ALL,
        _ => BinaryOp::ALL.strip_suffix(&[MulHigh]).unwrap(),
    }
}

impl Maker {
    pub(super) fn numeric_type(&mut self) -> DataType {
        let dtype = if self.one_in(3) { self.pick(&[S32, S32, F32]) } else { self.pick(&self.types.clone()) };
        if dtype.bytes() * self.length > 256 { U32 } else { dtype }
    }

    pub(super) fn any_type(&mut self) -> DataType {
        if self.one_in(10) { Bool } else { self.numeric_type() }
    }

    pub(super) fn constant(&mut self, dtype: DataType) -> Value {
        let bits = number(&mut self.rng, dtype);
        self.b.constant(dtype, bits)
    }

    fn converted(&mut self, dtype: DataType, value: Value) -> Value {
        if self.rng.bool() { self.b.cast(dtype, value) } else { self.b.saturate(dtype, value) }
    }

    pub(super) fn operand(&mut self, dtype: DataType, length: u32) -> Value {
        let fits = |value: &Value| [1, length].contains(&self.b[*value].length);
        let variables = self.variables.iter().map(|variable| variable.0.0);
        let known: Vec<Value> = self.pool.iter().copied().chain(variables).filter(fits).collect();
        let value = match self.rng.u32(..8) {
            0 => return self.constant(dtype),
            1 => self.index(length),
            2..6 if !known.is_empty() => self.pick(&known),
            _ if dtype == Bool => self.condition(length),
            _ => self.load(dtype, length),
        };
        self.converted(dtype, value)
    }

    pub(super) fn exactly(&mut self, dtype: DataType, length: u32) -> Value {
        let value = self.operand(dtype, length);
        self.b.broadcast(value, length)
    }

    /// The kind of `s32` that addresses are made of, which the optimizer knows much about.
    fn index(&mut self, length: u32) -> Value {
        let axis = self.rng.u8(..3);
        let mut leaves = vec![self.b.iota(length), self.b.iota(length), self.subgroup, self.constant(S32)];
        leaves.push(self.b.builtin(Builtin::GridIndex(axis)));
        leaves.push(self.b.load_vector(S32, 1, Address::global(self.input).moved(4 * self.rng.i32(0..64))));
        let counters = self.counters.iter().filter(|&&counter| [1, length].contains(&self.b[counter].length));
        leaves.extend(counters.flat_map(|&counter| [counter; 2]));
        let first = self.pick(&leaves);
        (0..self.rng.u32(..5)).fold(first, |index, _| {
            let (leaf, small) = (self.pick(&leaves), self.rng.u32(1..40));
            match self.rng.u32(..10) {
                0..3 => self.b.add(index, leaf),
                3 => self.b.sub(index, leaf),
                4 => self.b.mul(index, leaf),
                _ => {
                    let op = self.pick(&[Add, Add, Sub, Mul, Mul, Shl, Shr, And, Or, Div, Rem, Min, Max]);
                    self.b.binary(op, index, small)
                }
            }
        })
    }

    pub(super) fn condition(&mut self, length: u32) -> Value {
        let (dtype, compare) = (self.numeric_type(), self.pick(Compare::ALL));
        let (a, b) = (self.operand(dtype, length), self.operand(dtype, length));
        self.b.test(a, compare, b)
    }

    /// Makes the sign of a zero that came from a minimum or a maximum defined.
    fn settled(&mut self, op: BinaryOp, value: Value) -> Value {
        if matches!(op, Min | Max) && self.b[value].dtype.is_float() { self.b.add(value, 0) } else { value }
    }

    pub(super) fn binary(&mut self, a: Value, b: Value) -> Value {
        let op = self.pick(exact_operations(self.b[a].dtype));
        self.apply(op, a, b)
    }

    pub(super) fn drill(&mut self, dtype: DataType) {
        let other = self.b.load_vector(dtype, 8, Address::global(self.input));
        let powers = [7, 15, 31, 63].into_iter().filter(|&bit| bit < 8 * dtype.bytes()).map(|bit| 1 << bit);
        for number in powers.flat_map(|power: i64| [power, power.wrapping_neg() ^ 1]).chain([-1, 0, 3]) {
            let constant = number.value(&mut self.b, dtype);
            for (a, b) in [(other, constant), (constant, other)] {
                for &op in exact_operations(dtype).iter().filter(|op| a == other || !op.commutes()) {
                    let result = self.apply(op, a, b);
                    self.observe(result);
                }
                let is_less = self.b.lt(a, b);
                let least = self.b.select(is_less, a, b);
                self.observe(least);
            }
        }
    }

    fn apply(&mut self, op: BinaryOp, mut a: Value, mut b: Value) -> Value {
        let dtype = self.b[a].dtype;
        if matches!(op, DivIndex | RemIndex) {
            [a, b] = [a, b].map(|side| self.b.and(side, limits(dtype)[1] as i64));
        }
        if matches!(op, Div | Rem | DivIndex | RemIndex) {
            let is_usable = self.b.ne(b, 0);
            b = self.b.select(is_usable, b, 7);
        }
        let result = self.b.binary(op, a, b);
        self.settled(op, result)
    }

    pub(super) fn combining_op(&mut self, dtype: DataType) -> BinaryOp {
        match dtype {
            Bool => self.pick(&[And, Or, Xor]),
            _ if dtype.is_float() => self.pick(&[Add, Mul, Min, Max]),
            _ => self.pick(&[Add, Mul, Min, Max, And, Or, Xor]),
        }
    }

    pub(super) fn expression(&mut self, dtype: DataType, length: u32) -> Value {
        let (a, b) = (self.operand(dtype, length), self.operand(dtype, length));
        match self.rng.u32(..16) {
            0 => {
                use UnaryOp::*;
                let op = match dtype {
                    Bool => Not,
                    _ if dtype.is_float() => self.pick(&[Neg, Abs, Round, Trunc, Floor, Ceil]),
                    _ => self.pick(&[Neg, Abs, Not]),
                };
                self.b.unary(op, a)
            }
            1 | 2 => {
                let from = if self.one_in(12) { E8M0 } else { self.any_type() };
                let value = self.operand(from, length);
                self.converted(dtype, value)
            }
            3 if dtype != Bool => self.bitcast(a),
            4 => {
                let mask = self.operand(Bool, length);
                self.b.select(mask, a, b)
            }
            5 | 6 if dtype.is_float() => {
                let c = self.operand(dtype, length);
                self.b.fma(a, b, c)
            }
            5 | 6 if dtype == Bool => {
                let compare = self.pick(&[Compare::Eq, Compare::Ne]);
                self.b.test(a, compare, b)
            }
            7 => {
                let middle = self.pick(&[1, 4, 16, 32, self.length]);
                let mixed = self.permutation(a, b, middle);
                self.permutation(mixed, b, length)
            }
            8 => {
                let index = self.operand(S32, length);
                self.b.shuffle(a, index)
            }
            9 => {
                let (op, src) = (self.combining_op(dtype), self.exactly(dtype, self.length));
                let result = self.b.reduce(op, src);
                self.settled(op, result)
            }
            _ => self.binary(a, b),
        }
    }

    fn bitcast(&mut self, mut value: Value) -> Value {
        let from = self.b[value].dtype;
        if from.is_float() {
            let is_number = self.b.eq(value, value);
            value = self.b.select(is_number, value, 1.5);
        }
        let alike: Vec<_> = self.types.iter().copied().filter(|dtype| dtype.bytes() == from.bytes()).collect();
        let dtype = self.pick(&alike);
        self.b.bitcast(dtype, value)
    }

    fn permutation(&mut self, a: Value, b: Value, length: u32) -> Value {
        let count = self.b[a].length + self.b[b].length;
        let (first, step, kind) = (self.rng.u32(..count), self.pick(&[0, 1, 1, 2, 3, 4, count - 1]), self.rng.u32(..4));
        let index = |i| {
            [self.rng.u32(..count), i ^ first, first + i * step, (first / length + 1) * length + i][kind as usize]
                % count
        };
        let indices: Vec<u32> = (0..length).map(index).collect();
        self.b.permute(a, b, &indices)
    }

    /// Its result is only stored, since it may differ from the interpreter's.
    pub(super) fn approximation(&mut self, length: u32) {
        use UnaryOp::*;
        let dtype = if self.types.contains(&F64) && length <= 16 && self.one_in(3) { F64 } else { F32 };
        let (a, b) = (self.operand(dtype, length), self.operand(dtype, length));
        let op =
            self.pick(&[Some(Exp2), Some(Log2), Some(Recip), Some(Sqrt), Some(Rsqrt), None]).filter(|_| dtype == F32);
        let result = match op {
            Some(op) => self.b.unary(op, a),
            None => self.b.div(a, b),
        };
        self.observe(result);
        let least = if dtype == F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        self.slots.last_mut().unwrap().scale = Some(if op == Some(Log2) { 1.0 } else { least });
    }
}

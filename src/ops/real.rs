//! A float together with its builder, so that formulas can be written with operators.

use crate::ir::{BinaryOp, Builder, Compare, Operand, UnaryOp, Value};
use crate::types::DataType;
use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

#[derive(Clone, Copy)]
pub(super) struct Real<'a> {
    builder: &'a RefCell<&'a mut Builder>,
    value: Value,
    /// Of the formula's numbers.
    dtype: DataType,
}

/// The outcome of a comparison.
#[derive(Clone, Copy)]
pub(super) struct Mask<'a>(Real<'a>);

/// Builds `formula` of `x`.
pub(super) fn apply(b: &mut Builder, x: Value, formula: impl for<'a> FnOnce(Real<'a>) -> Real<'a>) -> Value {
    let (dtype, builder) = (b[x].dtype, RefCell::new(b));
    formula(Real { builder: &builder, value: x, dtype }).value
}

impl Operand for Real<'_> {
    fn value(self, _: &mut Builder, _: DataType) -> Value {
        self.value
    }
}

macro_rules! methods {
    (unary: $($unary:ident => $op:ident),*; test: $($test:ident => $compare:ident),*) => {
        $(pub fn $unary(self) -> Self {
            self.then(|b, x| b.unary(UnaryOp::$op, x))
        })*
        $(pub fn $test(self, other: impl Operand) -> Mask<'a> {
            Mask(self.then(|b, x| b.test(x, Compare::$compare, other)))
        })*
    };
}

impl<'a> Real<'a> {
    methods! {
        unary: abs => Abs, exp2 => Exp2, log2 => Log2, recip => Recip, sqrt => Sqrt, round => Round;
        test: eq => Eq, lt => Lt, le => Le, gt => Gt, ge => Ge
    }

    pub fn then(self, build: impl FnOnce(&mut Builder, Value) -> Value) -> Self {
        Self { value: build(&mut self.builder.borrow_mut(), self.value), ..self }
    }

    pub fn constant(self, number: f32) -> Self {
        self.then(|b, _| number.value(b, self.dtype))
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Operand, addend: impl Operand) -> Self {
        self.then(|b, x| b.fma(x, factor, addend))
    }

    /// Like `max` and `bounded`, it turns NaN into the bound.
    pub fn min(self, bound: f32) -> Self {
        self.then(|b, x| b.min(x, bound))
    }

    pub fn max(self, bound: f32) -> Self {
        self.then(|b, x| b.max(x, bound))
    }

    pub fn bounded(self, least: f32, most: f32) -> Self {
        self.max(least).min(most)
    }

    /// Keeps NaN.
    pub fn clamp(self, least: f32, most: f32) -> Self {
        self.gt(most).select(most, self.lt(least).select(least, self))
    }

    /// Costs nothing if `factor` is 1.
    pub fn scaled(self, factor: f32) -> Self {
        if factor == 1.0 { self } else { self * factor }
    }

    /// The coefficients start with the constant term, and are at least two.
    pub fn polynomial(self, coefficients: &[f32]) -> Self {
        let (&last, rest) = coefficients.split_last().expect("a polynomial has coefficients");
        rest.iter().rev().fold(self.constant(last), |sum, &coefficient| self.fma(sum, coefficient))
    }
}

impl<'a> Mask<'a> {
    pub fn select(self, if_true: impl Operand, if_false: impl Operand) -> Real<'a> {
        self.0.then(|b, mask| {
            let if_true = if_true.value(b, self.0.dtype);
            b.select(mask, if_true, if_false)
        })
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<T: Operand> $trait<T> for Real<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.then(|b, x| b.binary(BinaryOp::$trait, x, other))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Real<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.then(Builder::neg)
    }
}

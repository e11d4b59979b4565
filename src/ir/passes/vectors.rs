//! Moves between a vector's elements: shuffles and reductions, in terms of constant permutations.

use super::emit::{Emitter, Expr};
use super::facts::Facts;
use crate::ir::fold::Folded;
use crate::ir::*;
use crate::types::DataType::*;

/// A vector, and an index in it.
pub(super) type Element = (Value, u32);

/// How deep an expression is searched to see whether it is a constant vector.
const CONSTANT_DEPTH: u32 = 6;

impl Emitter<'_> {
    pub(super) fn iota(&mut self, length: u32) -> Value {
        self.pure(Expr::Iota, S32, length)
    }

    /// The vector of these elements, of which there are a power of two.
    pub(super) fn pick(&mut self, elements: &[Element]) -> Value {
        let mut elements = elements.to_vec();
        let (dtype, length) = (self[elements[0].0].dtype, elements.len() as u32);
        if dtype == Bool {
            elements.iter_mut().for_each(|element| element.0 = self.cast(S32, element.0));
            let picked = self.pick(&elements);
            return self.cast(Bool, picked);
        }
        // Each step brings the elements of two sources into their places.
        loop {
            elements.iter_mut().for_each(|(source, at)| *at %= self[*source].length);
            if elements.iter().all(|element| *element == elements[0]) {
                elements.truncate(1);
            }
            let a = elements[0].0;
            let b = elements.iter().map(|element| element.0).find(|&other| other != a).unwrap_or(a);
            if a == b && elements.iter().map(|element| element.1).eq(0..self[a].length) {
                return a;
            }
            let index = |(place, &(source, at)): (u32, &Element)| match source {
                _ if source == a => at as u8,
                _ if source == b => (self[a].length + at) as u8,
                _ => (place % self[a].length) as u8,
            };
            let pattern = (0..).zip(&elements).map(index).collect();
            let pattern = self.intern(pattern);
            let merged = self.pure(Expr::Permute(a, b, pattern), dtype, elements.len() as u32);
            for (place, element) in (0..length).zip(&mut elements).filter(|(_, element)| [a, b].contains(&element.0)) {
                *element = (merged, place);
            }
        }
    }

    pub(super) fn slice(&mut self, src: Value, first: u32, length: u32) -> Value {
        self.pick(&(first..first + length).map(|at| (src, at)).collect::<Vec<_>>())
    }

    fn constant_element(&self, value: Value, at: u32, depth: u32) -> Option<u64> {
        let (dtype, inner) = (self[value].dtype, |value| self.constant_element(value, at, depth.checked_sub(1)?));
        let bits = match self.expr(value) {
            Expr::Constant(bits) => bits,
            Expr::Iota => at.into(),
            Expr::Move(src) => fold::extend(self[src].dtype, inner(src)?) as u64,
            Expr::Binary(op, a, b) => match fold::binary(op, dtype, Some(inner(a)?), inner(b)?)? {
                Folded::Constant(bits) => bits,
                _ => return None,
            },
            _ => return None,
        };
        Some(fold::truncate(dtype, bits))
    }

    pub(super) fn shuffle(&mut self, src: Value, index: Value) -> Value {
        let element = |at| Some((src, self.constant_element(index, at, CONSTANT_DEPTH)? as u32));
        match (0..self[index].length).map(element).collect::<Option<Vec<_>>>() {
            Some(elements) => self.pick(&elements),
            None => {
                let bits = (0..self[src].length.ilog2()).map(|bit| {
                    let masked = self.and(index, 1 << bit);
                    self.test(masked, Compare::Ne, 0)
                });
                let bits: Vec<Value> = bits.collect();
                self.choose(src, 0, &bits)
            }
        }
    }

    /// The element whose index is `first` plus these low bits.
    fn choose(&mut self, src: Value, first: u32, bits: &[Value]) -> Value {
        let Some((&top, lower)) = bits.split_last() else { return self.slice(src, first, 1) };
        let [low, high] = [0, 1 << lower.len()].map(|half| self.choose(src, first + half, lower));
        self.select(top, high, low)
    }

    pub(super) fn any(&mut self, mask: Value) -> Value {
        if self[mask].length == 1 { mask } else { self.pure(Expr::Any(mask), Bool, 1) }
    }

    /// Of `length` elements, or of those that `mask` has.
    pub(super) fn reduce(&mut self, op: BinaryOp, mut src: Value, length: u32, mask: Option<Value>) -> Value {
        use BinaryOp::*;
        let dtype = self[src].dtype;
        if let Some(mask) = mask {
            let Facts { least, most, .. } = Facts::of_type(dtype);
            src = match (op, dtype.is_float()) {
                (Add, true) => self.select(mask, src, -0.0),
                (Mul, true) => self.select(mask, src, 1.0),
                (_, true) => self.select(mask, src, f32::NAN),
                (Mul, _) => self.select(mask, src, 1),
                (Min, _) => self.select(mask, src, most),
                (Max, _) => self.select(mask, src, least),
                (And, _) => self.select(mask, src, -1),
                _ => self.select(mask, src, 0),
            };
        }
        match (dtype, op) {
            (Bool, Or) => self.any(src),
            (Bool, And) => {
                let opposite = self.unary(UnaryOp::Not, src);
                let any = self.any(opposite);
                self.unary(UnaryOp::Not, any)
            }
            (Bool, _) => {
                let numbers = self.cast(S32, src);
                let parity = self.reduce(op, numbers, length, None);
                self.cast(Bool, parity)
            }
            _ => (0..length.ilog2()).rev().fold(src, |rest, log| {
                let [low, high] = [0, 1 << log].map(|first| self.slice(rest, first, 1 << log));
                self.binary(op, low, high)
            }),
        }
    }
}

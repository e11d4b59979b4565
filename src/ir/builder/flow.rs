//! Building control flow: with closures, or bracket by bracket.

use super::{Builder, Operand};
use crate::ir::*;

/// What decides a branch: a [`Condition`], or a value of bools.
pub trait Predicate {
    fn condition(self, builder: &mut Builder) -> Condition;
}

impl Predicate for Condition {
    fn condition(self, _: &mut Builder) -> Condition {
        self
    }
}

impl Predicate for Value {
    fn condition(self, builder: &mut Builder) -> Condition {
        Condition(self, Compare::Ne, builder.constant(DataType::Bool, 0))
    }
}

impl Builder {
    pub fn compare(&mut self, a: Value, compare: Compare, b: impl Operand) -> Condition {
        let b = b.value(self, self[a].dtype);
        Condition(a, compare, b)
    }

    pub fn begin_if(&mut self, predicate: impl Predicate) {
        let condition = predicate.condition(self);
        self.push(Op::If(condition));
    }

    pub fn begin_else(&mut self) {
        self.push(Op::Else);
    }

    pub fn end_if(&mut self) {
        self.push(Op::EndIf);
    }

    /// Gives the counter.
    pub fn begin_for(&mut self, start: impl Operand, end: Value, step: impl Operand) -> Value {
        let (start, step) = (start.value(self, DataType::S32), step.value(self, DataType::S32));
        let length = self.longest([start, end, step]);
        self.define_vector(DataType::S32, length, |counter| Op::Loop { counter, start, end, step })
    }

    pub fn end_for(&mut self) {
        self.push(Op::EndLoop);
    }

    /// What follows, up to [`Self::begin_do`], computes the condition.
    pub fn begin_while(&mut self) {
        self.push(Op::While);
    }

    pub fn begin_do(&mut self, predicate: impl Predicate) {
        let condition = predicate.condition(self);
        self.push(Op::Do(condition));
    }

    pub fn end_while(&mut self) {
        self.push(Op::EndWhile);
    }

    pub fn when(&mut self, predicate: impl Predicate, then: impl FnOnce(&mut Self)) {
        self.begin_if(predicate);
        then(self);
        self.end_if();
    }

    pub fn either(
        &mut self,
        predicate: impl Predicate,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        self.when(predicate, |b| {
            then(b);
            b.begin_else();
            otherwise(b);
        });
    }

    pub fn repeat(&mut self, start: impl Operand, end: Value, step: impl Operand, body: impl FnOnce(&mut Self, Value)) {
        let counter = self.begin_for(start, end, step);
        body(self, counter);
        self.end_for();
    }

    pub fn repeat_while<P: Predicate>(&mut self, test: impl FnOnce(&mut Self) -> P, body: impl FnOnce(&mut Self)) {
        self.begin_while();
        let predicate = test(self);
        self.begin_do(predicate);
        body(self);
        self.end_while();
    }
}

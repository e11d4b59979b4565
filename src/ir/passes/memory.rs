//! Loads, stores and atomics of vectors. An access whose elements are neighbours becomes a block, with all the
//! alignment that can be proved.

use super::emit::{Emitter, Expr};
use crate::ir::*;
use crate::types::DataType::*;

/// No message gains from more.
const MAX_ALIGNMENT: u32 = 256;
/// A displacement stays small enough for the offset fields of instructions.
const MAX_DISPLACEMENT: i128 = 1 << 15;

/// An access, whose offsets and mask may be scalars that stand for vectors.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub at: Address,
    /// The offsets place each element, even if they are all the same.
    pub is_scattered: bool,
    pub dtype: DataType,
    pub length: u32,
}

impl Emitter<'_> {
    /// The first of a vector of offsets that rise by `bytes`.
    fn first_of_neighbours(&mut self, offsets: Value, bytes: u32) -> Option<Value> {
        let (steps, first) = self.terms(offsets).map_or((offsets, None), |(steps, first)| (steps, Some(first)));
        (self.steps(steps)?.1 == bytes.into()).then(|| first.unwrap_or_else(|| self.constant(S32, 0)))
    }

    /// The address in one of the core's two forms, and the scalar mask that must be tested around the access.
    fn core_address(&mut self, request: Request, allows_block: bool) -> (Address, Option<Value>) {
        let Request { mut at, is_scattered, dtype, length } = request;
        let guard = at.mask.take_if(|mask| self[*mask].length == 1).filter(|&mask| self.integer(mask) != Some(1));
        let is_block = allows_block && at.mask.is_none();
        let (uniform, offsets) = match at.offsets {
            Some(offsets) if is_scattered => match self.first_of_neighbours(offsets, dtype.bytes()) {
                Some(first) if is_block => (Some(first), None),
                _ => (None, Some(offsets)),
            },
            uniform if is_block => (uniform, None),
            uniform => {
                let iota = self.iota(length);
                at.alignment = 1;
                (uniform, Some(self.mul(iota, i128::from(dtype.bytes()))))
            }
        };
        if let Some(uniform) = uniform {
            let uniform = self.wrap(self[at.base].dtype, uniform);
            at.base = self.add(at.base, uniform);
        }
        let offsets = offsets.map(|offsets| match self.expr(offsets) {
            Expr::Move(narrow) if self[narrow].dtype == S32 && self[offsets].dtype == S64 => narrow,
            _ => offsets,
        });
        let parts = [at.base].into_iter().chain(offsets).map(|part| self.facts(part).zeros);
        let zeros = parts.fold((at.displacement | MAX_ALIGNMENT as i32).trailing_zeros(), u32::min);
        at.alignment = at.alignment.min(MAX_ALIGNMENT).max(dtype.bytes()).max(1 << zeros);
        at.base = self.without_constant(at.base, &mut at.displacement);
        at.offsets = offsets.map(|offsets| self.without_constant(offsets, &mut at.displacement));
        at.offsets = at.offsets.map(|offsets| self.spread(offsets, length));
        (at, guard)
    }

    /// Moves a sum's constant term into a displacement, so that neighbouring accesses share the rest.
    fn without_constant(&self, sum: Value, displacement: &mut i32) -> Value {
        let Some((rest, term)) = self.terms(sum) else { return sum };
        let is_exact = self[sum].dtype.bytes() == 8 || self.adds_exactly(rest, term) && self.facts(rest).least >= 0;
        match self.integer(term).map(|term| term + i128::from(*displacement)) {
            Some(total @ 0..MAX_DISPLACEMENT) if is_exact => {
                *displacement = total as i32;
                rest
            }
            _ => sum,
        }
    }

    fn guarded(&mut self, guard: Option<Value>, access: impl FnOnce(&mut Self)) {
        match guard {
            None => access(self),
            Some(guard) if self.integer(guard) == Some(0) => {}
            Some(guard) => {
                self.begin_if(guard);
                access(self);
                self.end(Op::EndIf);
            }
        }
    }

    /// What `access` gives, or zero if its guard is false.
    fn guarded_value(&mut self, guard: Option<Value>, like: Request, access: impl FnOnce(&mut Self) -> Value) -> Value {
        if guard.is_none() {
            return access(self);
        }
        let zero = self.constant(like.dtype, 0);
        let result = self.variable(zero, like.length);
        self.guarded(guard, |this| {
            let value = access(this);
            this.assign(result, value);
        });
        self.read(result)
    }

    pub(super) fn load(&mut self, mut request: Request) -> Value {
        let is_uniform = |value: Option<Value>| value.is_none_or(|value| self[value].length == 1);
        if request.is_scattered && is_uniform(request.at.offsets) && is_uniform(request.at.mask) {
            request = Request { is_scattered: false, length: 1, ..request };
        }
        let (from, guard) = self.core_address(request, true);
        let Request { dtype, length, .. } = request;
        self.guarded_value(guard, request, |this| this.opaque(dtype, length, |dst| Op::LoadVector { dst, from }))
    }

    pub(super) fn store(&mut self, request: Request, src: Value) {
        let ((to, guard), src) = (self.core_address(request, true), self.spread(src, request.length));
        self.guarded(guard, |this| this.push(Op::StoreVector { src, to }));
    }

    pub(super) fn prefetch(&mut self, mut at: Address, bytes: u32) {
        let length = at.offsets.map_or(1, |offsets| self[offsets].length);
        if length == 1 {
            at.mask = at.mask.map(|mask| self.any(mask));
        }
        let (at, guard) = self.core_address(Request { at, is_scattered: length > 1, dtype: U8, length }, length == 1);
        if at.space == Space::Global {
            self.guarded(guard, |this| this.push(Op::PrefetchVector { at, bytes }));
        }
    }

    pub(super) fn atomic(&mut self, op: AtomicOp, request: Request, src: Value, expected: Option<Value>) -> Value {
        let ((at, guard), length) = (self.core_address(request, false), request.length);
        self.guarded_value(guard, request, |this| match (request.dtype, op) {
            (F32, AtomicOp::Add) => this.update_floats(BinaryOp::Add, at, length, src),
            (F32, AtomicOp::Min) => this.update_floats(BinaryOp::Min, at, length, src),
            (F32, AtomicOp::Max) => this.update_floats(BinaryOp::Max, at, length, src),
            (dtype, _) => {
                let old = this.core_atomic(op, at, length, src, expected);
                this.bitcast(dtype, old)
            }
        })
    }

    fn core_atomic(&mut self, op: AtomicOp, at: Address, length: u32, src: Value, expected: Option<Value>) -> Value {
        let dtype = if self[src].dtype == F32 { U32 } else { self[src].dtype };
        let mut operand = |value| {
            let bits = self.bitcast(dtype, value);
            self.spread(bits, length)
        };
        let (src, expected) = (operand(src), expected.map(operand));
        self.opaque(dtype, length, |dst| Op::Atomic { dst: Some(dst), op, at, src, expected })
    }

    /// Guesses that the memory holds zero, and tries again with what it found until each element has had its turn.
    fn update_floats(&mut self, op: BinaryOp, at: Address, length: u32, src: Value) -> Value {
        let (zero, all) = (self.constant(U32, 0), self.constant(Bool, 1));
        let (guesses, waiting) = (self.variable(zero, length), self.variable(at.mask.unwrap_or(all), length));
        self.begin_while();
        let (guess, mask) = (self.read(guesses), self.read(waiting));
        let old = self.bitcast(F32, guess);
        let new = self.binary(op, old, src);
        let at = Address { mask: (length > 1).then_some(mask), ..at };
        let found = self.core_atomic(AtomicOp::CompareExchange, at, length, new, Some(guess));
        let (differs, next) = (self.test(found, Compare::Ne, guess), self.select(mask, found, guess));
        let failed = self.and(mask, differs);
        self.assign(guesses, next);
        self.assign(waiting, failed);
        let again = self.any(failed);
        self.begin_do(again);
        self.end(Op::EndWhile);
        let old = self.read(guesses);
        self.bitcast(F32, old)
    }
}

//! Control flow, and the reuse of address arithmetic within it: what a loop does not change is computed before the
//! loop, and what has been computed on every path here is not computed again.

use super::Lowering;
use crate::ir::{Value, View};
use crate::layout::{Axis, Layout};
use crate::xe::isa::{Condition, Inst, Label, Opcode, Operand, Predicate, Type};
use std::mem;

pub(super) struct Scope {
    end: Label,
    repeat: Option<Loop>,
}

struct Loop {
    counter: Value,
    end: Value,
    step: Value,
    /// The code before the loop. Its body is built apart, so that more can be added to this.
    before: Vec<Inst>,
}

/// Names something computed. A missing coordinate of an origin is zero, or is left for later.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Key {
    /// The part of a 2D block's header that describes the matrix.
    Surface(View),
    Header {
        view: View,
        shape: u32,
        in_dwords: bool,
        origin: [Option<Value>; 2],
        offset: [u32; 2],
    },
    /// A value divided by a power of two.
    InUnits(Value, u32),
    SharedAddress(Value),
    LaneIds,
    /// Each lane's coordinate in a message with this layout, whose lanes hold this many elements.
    LanePositions(Layout, u32, Axis),
    LaneOffsets(View, Layout, u32),
    /// The bytes from one line of a matrix to the one this many later.
    Pitch(View, u32),
    LineAddress(View, Value, u32),
}

/// What is available, and the depth of the scope that computed it.
#[derive(Default)]
pub(super) struct Memo {
    entries: Vec<(Key, Operand, usize)>,
    /// While code goes before the innermost loop: the depth there.
    hoisting_to: Option<usize>,
}

impl Lowering<'_> {
    pub(super) fn begin_if(&mut self, a: Operand, condition: Condition, b: Operand) {
        let end = self.skip_unless(a, condition, b);
        self.scopes.push(Scope { end, repeat: None });
    }

    pub(super) fn begin_else(&mut self) {
        let end = self.asm.label();
        self.asm.jump(end);
        self.end_scope();
        self.scopes.push(Scope { end, repeat: None });
    }

    pub(super) fn begin_loop(&mut self, counter: Value, start: Value, end: Value, step: Value) {
        self.asm.op(Opcode::Mov, 1, self.value(counter), [self.value(start)]);
        let skip = self.skip_unless(self.value(counter), Condition::Lt, self.value(end));
        let before = mem::replace(&mut self.asm.code, Vec::with_capacity(128));
        self.scopes.push(Scope { end: skip, repeat: Some(Loop { counter, end, step, before }) });
    }

    pub(super) fn end_scope(&mut self) {
        let Some(scope) = self.scopes.pop() else { return };
        if let Some(Loop { counter, end, step, before }) = scope.repeat {
            let (body, top, counter) =
                (mem::replace(&mut self.asm.code, before), self.asm.label(), self.value(counter));
            self.asm.bind(top);
            self.asm.code.extend_from_slice(&body);
            self.asm.op(Opcode::Add, 1, counter, [counter, self.value(step)]);
            self.asm.branch(Predicate::IfSet, counter, Condition::Lt, self.value(end), top);
        }
        self.asm.bind(scope.end);
        self.memo.entries.retain(|entry| entry.2 <= self.scopes.len());
    }

    fn innermost_loop(&self) -> Option<usize> {
        self.scopes.iter().rposition(|scope| scope.repeat.is_some())
    }

    /// Whether `value` is the same in every iteration of the innermost loop.
    pub(super) fn is_invariant(&self, value: Value) -> bool {
        let counter = self.scopes.iter().rev().find_map(|scope| Some(scope.repeat.as_ref()?.counter));
        self.kernel[value].constant.is_some() || counter.is_none_or(|counter| value < counter)
    }

    /// Runs `emit` before the innermost loop if `hoist`, and otherwise here.
    pub(super) fn placed<T>(&mut self, hoist: bool, emit: impl FnOnce(&mut Self) -> T) -> T {
        let Some(index) = self.innermost_loop().filter(|_| hoist && self.memo.hoisting_to.is_none()) else {
            return emit(self);
        };
        let swap = |this: &mut Self| {
            if let Some(repeat) = &mut this.scopes[index].repeat {
                mem::swap(&mut this.asm.code, &mut repeat.before);
            }
        };
        swap(self);
        // A loop that runs no times skips this code too, so its results end with the loop's scope.
        self.memo.hoisting_to = Some(index + 1);
        let result = emit(self);
        self.memo.hoisting_to = None;
        swap(self);
        result
    }

    /// The operand that `key` names, from `compute` unless it is already there. What is hoisted may use only keys
    /// that are hoisted too.
    pub(super) fn once(&mut self, key: Key, hoist: bool, compute: impl FnOnce(&mut Self) -> Operand) -> Operand {
        if let Some(entry) = self.memo.entries.iter().rev().find(|entry| entry.0 == key) {
            return entry.1;
        }
        self.placed(hoist, |this| {
            let operand = compute(this);
            this.memo.entries.push((key, operand, this.memo.hoisting_to.unwrap_or(this.scopes.len())));
            operand
        })
    }

    /// A scalar register with `value`, an `s32`, divided by a power of two.
    pub(super) fn in_units(&mut self, value: Value, unit: u32) -> Operand {
        if unit == 1 {
            return self.asm.in_register(self.value(value));
        }
        self.once(Key::InUnits(value, unit), self.is_invariant(value), |this| {
            let units = this.asm.scalar(Type::D);
            this.asm.eshr(1, units, this.value(value), Operand::number(unit.ilog2()));
            units
        })
    }

    /// Whether the address, extents and stride of a view are all invariant.
    pub(super) fn is_view_invariant(&self, view: View) -> bool {
        let matrix = &self.kernel[view];
        [matrix.address, matrix.stride, matrix.extent[0], matrix.extent[1]]
            .iter()
            .all(|&value| self.is_invariant(value))
    }
}

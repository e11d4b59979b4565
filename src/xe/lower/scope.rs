//! Control flow, and the reuse of address arithmetic within it: what a loop does not change is computed before the
//! loop, and what has been computed on every path here is not computed again.

use super::Lowering;
use super::mask::Comparison;
use crate::error::{Result, invalid};
use crate::ir::{self, Value, View};
use crate::layout::{Axis, Layout};
use crate::xe::isa::{Condition, Inst, Label, Opcode, Operand, Predicate, Type};
use std::mem;

pub(super) struct Scope {
    end: Label,
    repeat: Option<Loop>,
}

struct Count {
    counter: Value,
    end: Value,
    step: Value,
}

struct Loop {
    /// A `while` has none.
    count: Option<Count>,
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
    /// A dword in a register.
    Constant(u32),
    OddLaneShifts,
    /// A header of shared memory whose address is 1.
    SharedField,
    LaneIds,
    /// The lane ids times a number, as dwords spaced like this type.
    LaneMultiples(u32, Type),
    /// Each lane's coordinate in a message with this layout, whose lanes hold this many elements.
    LanePositions(Layout, u32, Axis),
    LaneOffsets(View, Layout, u32),
    /// The bytes from one line of a matrix to the one this many later.
    Pitch(View, u32),
    /// A matrix's address, moved along one axis by a value and a constant.
    PartAddress(View, Axis, Value, u32),
}

/// What is available, and the depth of the scope that computed it.
#[derive(Default)]
pub(super) struct Memo {
    entries: Vec<(Key, Operand, usize)>,
    /// While code goes before the innermost loop: the depth there.
    hoisting_to: Option<usize>,
}

impl Lowering<'_> {
    pub(super) fn begin_if(&mut self, condition: ir::Condition) -> Result<()> {
        let end = self.asm.label();
        self.scopes.push(Scope { end, repeat: None });
        self.branch_unless(condition, end)
    }

    pub(super) fn begin_else(&mut self) -> Result<()> {
        let end = self.asm.label();
        self.asm.jump(end);
        self.end_scope()?;
        self.scopes.push(Scope { end, repeat: None });
        Ok(())
    }

    pub(super) fn begin_for(&mut self, counter: Value, start: Value, end: Value, step: Value) -> Result<()> {
        self.copy(counter, self.value(start))?;
        let skip = self.asm.label();
        // A loop with constant bounds is known to start.
        let constant = |value: Value| self.kernel[value].constant.map(|bits| bits as i32);
        if constant(start).zip(constant(end)).is_none_or(|(start, end)| start >= end) {
            self.branch(Comparison(self.value(counter), Condition::Lt, self.value(end)), Predicate::IfClear, skip)?;
        }
        self.begin_loop(skip, Some(Count { counter, end, step }));
        Ok(())
    }

    pub(super) fn begin_while(&mut self) {
        let end = self.asm.label();
        self.begin_loop(end, None);
    }

    fn begin_loop(&mut self, end: Label, count: Option<Count>) {
        let before = mem::replace(&mut self.asm.code, Vec::with_capacity(128));
        self.scopes.push(Scope { end, repeat: Some(Loop { count, before }) });
    }

    pub(super) fn leave_unless(&mut self, condition: ir::Condition) -> Result<()> {
        let Some(scope) = self.scopes.last() else { invalid!("'do' is outside any loop") };
        self.branch_unless(condition, scope.end)
    }

    pub(super) fn end_scope(&mut self) -> Result<()> {
        let Some(scope) = self.scopes.pop() else { invalid!("more is ended than was begun") };
        if let Some(Loop { count, before }) = scope.repeat {
            let (body, top) = (mem::replace(&mut self.asm.code, before), self.asm.label());
            self.asm.bind(top);
            self.asm.code.extend_from_slice(&body);
            match count {
                Some(Count { counter, end, step }) => {
                    let counter = self.value(counter);
                    self.asm.op(Opcode::Add, 1, counter, [counter, self.value(step)]);
                    self.branch(Comparison(counter, Condition::Lt, self.value(end)), Predicate::IfSet, top)?;
                }
                None => self.asm.jump(top),
            }
        }
        self.asm.bind(scope.end);
        self.memo.entries.retain(|entry| entry.2 <= self.scopes.len());
        Ok(())
    }

    fn innermost_loop(&self) -> Option<usize> {
        self.scopes.iter().rposition(|scope| scope.repeat.is_some())
    }

    /// Whether `value` is known to be the same in every iteration of the innermost loop.
    pub(super) fn is_invariant(&self, value: Value) -> bool {
        let innermost = self.scopes.iter().rev().find_map(|scope| scope.repeat.as_ref());
        let is_older = |repeat: &Loop| repeat.count.as_ref().is_some_and(|count| value < count.counter);
        self.kernel[value].constant.is_some() || innermost.is_none_or(is_older)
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
            // The value may share the register of an unsigned one.
            let (units, signed) = (this.asm.scalar(Type::D), this.asm.in_register(this.value(value)).typed(Type::D));
            this.asm.eshr(1, units, signed, Operand::number(unit.ilog2()));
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

//! Walks a kernel and hands its operations to the emitter. Divergent control flow becomes masks here, so that all
//! branches that remain are uniform.

use super::emit::{Emitter, Expr};
use super::memory::Request;
use crate::error::{Result, unsupported};
use crate::ir::operands::{Nesting, Slot};
use crate::ir::*;
use crate::types::DataType::*;
use std::ops::Range;

/// A divergent branch of at most this many operations is cheaper to run masked than to test and skip.
const MAX_UNSKIPPED: usize = 12;

pub(super) fn run(source: &Kernel, e: Emitter) -> Result<Kernel> {
    let values = vec![None; source.values.len()];
    let mut rewriter = Rewriter { source, nesting: Nesting::of(&source.ops), e, values, active: None };
    rewriter.choose_layouts();
    rewriter.block(0..source.ops.len())?;
    Ok(rewriter.e.finish())
}

struct Rewriter<'a> {
    source: &'a Kernel,
    nesting: Nesting,
    e: Emitter<'a>,
    /// The emitter's, for each of the source's.
    values: Vec<Option<Value>>,
    /// In divergent code: which elements are active, and how many there are.
    active: Option<(Value, u32)>,
}

impl Rewriter<'_> {
    /// Gives a product's tiles the back end's layouts, where nothing in the kernel can tell the difference.
    fn choose_layouts(&mut self) {
        let source = self.source;
        let mut is_pinned = vec![false; source.tiles.len()];
        for op in &source.ops {
            let sees_slots = !matches!(
                op,
                Op::Fill { .. } | Op::Convert { .. } | Op::ReduceTile { .. } | Op::Mma { .. } | Op::ScaledMma { .. }
            ) && !matches!(op, Op::Load { .. } | Op::Store { .. });
            { *op }.visit(|slot| {
                if let Slot::ReadTile(tile) | Slot::WriteTile(tile) = slot {
                    is_pinned[source[tile].storage.index()] |= sees_slots || source[tile].storage != tile;
                }
            });
        }
        for op in &source.ops {
            let (&Op::Mma { acc, a, b } | &Op::ScaledMma { acc, a, b, .. }) = op else { continue };
            let Ok(layouts) = self.e.product_layouts(a, b) else { continue };
            for (tile, layout) in [(acc, layouts.acc), (a, layouts.a), (b, layouts.b)] {
                let is_free = !std::mem::replace(&mut is_pinned[source[tile].storage.index()], true);
                if is_free && layout.shape() == source[tile].layout.shape() {
                    self.e.kernel.tiles[tile.index()].layout = layout;
                }
            }
        }
    }

    fn get(&mut self, value: Value) -> Value {
        let ValueInfo { dtype, constant, is_variable, .. } = self.source[value];
        if let Some(bits) = constant {
            return self.e.constant(dtype, bits);
        }
        let new = self.values[value.index()].expect("the verifier has seen its definition");
        if is_variable { self.e.read(new) } else { new }
    }

    fn set(&mut self, dst: Value, mut value: Value) {
        let ValueInfo { length, is_variable, .. } = self.source[dst];
        match self.values[dst.index()] {
            Some(variable) if is_variable => {
                if let Some(mask) = self.mask(length) {
                    let old = self.e.read(variable);
                    value = self.e.select(mask, value, old);
                }
                self.e.assign(variable, value);
            }
            _ => self.values[dst.index()] = Some(if is_variable { self.e.variable(value, length) } else { value }),
        }
    }

    fn view(&mut self, view: View) -> View {
        let mut matrix = self.source[view];
        matrix.values().into_iter().for_each(|value| *value = self.get(*value));
        self.e.view(matrix)
    }

    fn mask(&self, length: u32) -> Option<Value> {
        self.active.filter(|active| active.1 == length).map(|active| active.0)
    }

    /// The active elements among those of `truth`.
    fn among_active(&mut self, truth: Value, length: u32) -> Value {
        self.mask(length).map_or(truth, |mask| self.e.and(mask, truth))
    }

    fn test(&mut self, Condition(a, compare, b): Condition) -> Value {
        let (a, b) = (self.get(a), self.get(b));
        self.e.test(a, compare, b)
    }

    fn block(&mut self, mut range: Range<usize>) -> Result<()> {
        while let Some(index) = range.next() {
            if self.source.ops[index].opens() {
                range.start = self.construct(index)? + 1;
            } else {
                self.op(self.source.ops[index])?;
            }
            if self.e.emitted > 4 * MAX_OPERATIONS {
                unsupported!("the kernel expands to more than {} operations", 4 * MAX_OPERATIONS);
            }
        }
        Ok(())
    }

    fn masked_block(&mut self, mask: Value, width: u32, range: Range<usize>) -> Result<()> {
        let outer = self.active.replace((mask, width));
        self.block(range)?;
        self.active = outer;
        Ok(())
    }

    /// Returns the index of its last bracket.
    fn construct(&mut self, index: usize) -> Result<usize> {
        let (middle, width) = (self.nesting.next[index] as usize, self.nesting.width(self.source, index));
        let last = if self.source.ops[middle].divides() { self.nesting.next[middle] as usize } else { middle };
        let parts = [index + 1..middle, middle + 1..last];
        match (self.source.ops[index], self.source.ops[middle]) {
            (Op::If(condition), _) => {
                let truth = self.test(condition);
                if width == 1 { self.uniform_if(truth, parts) } else { self.divergent_if(truth, width, parts) }
            }
            (Op::Loop { counter, start, end, step }, _) => {
                let ([body, _], bounds) = (parts, [start, end, step].map(|bound| self.get(bound)));
                match self.e.longest(&bounds) == 1 && width == 1 {
                    true => self.uniform_for(counter, bounds, body),
                    false => self.divergent_for(counter, bounds, body),
                }
            }
            (_, Op::Do(condition)) => self.repeat_while(condition, width, parts),
            _ => unreachable!("the verifier has paired the brackets"),
        }?;
        Ok(last)
    }

    fn uniform_if(&mut self, truth: Value, [then, otherwise]: [Range<usize>; 2]) -> Result<()> {
        if let Some(truth) = self.e.integer(truth) {
            return self.block(if truth == 1 { then } else { otherwise });
        }
        self.e.begin_if(truth);
        self.block(then)?;
        if !otherwise.is_empty() {
            self.e.begin_else();
            self.block(otherwise)?;
        }
        self.e.end(Op::EndIf);
        Ok(())
    }

    fn divergent_if(&mut self, truth: Value, width: u32, parts: [Range<usize>; 2]) -> Result<()> {
        let sides = [truth, self.e.unary(UnaryOp::Not, truth)];
        for (side, range) in sides.into_iter().zip(parts).filter(|part| !part.1.is_empty()) {
            let mask = self.among_active(side, width);
            let is_harmless = |op: &Op| match *op {
                Op::LoadVector { dst: value, .. } | Op::StoreVector { src: value, .. } => self.source[value].length > 1,
                _ => !op.opens(),
            };
            let is_skipped = range.len() > MAX_UNSKIPPED || !self.source.ops[range.clone()].iter().all(is_harmless);
            if is_skipped {
                let any = self.e.any(mask);
                self.e.begin_if(any);
            }
            self.masked_block(mask, width, range)?;
            if is_skipped {
                self.e.end(Op::EndIf);
            }
        }
        Ok(())
    }

    fn uniform_for(&mut self, counter: Value, bounds: [Value; 3], body: Range<usize>) -> Result<()> {
        match bounds.map(|bound| self.e.integer(bound)) {
            [Some(start), Some(end), _] if start >= end => return Ok(()),
            [Some(start), Some(end), Some(step)] if start + step >= end => {
                self.set(counter, bounds[0]);
                return self.block(body);
            }
            _ => {}
        }
        let count = self.e.begin_for(bounds);
        self.set(counter, count);
        self.block(body)?;
        self.e.end(Op::EndLoop);
        Ok(())
    }

    /// The variable that holds which elements are still in a loop.
    fn begin_divergent_loop(&mut self, width: u32) -> Value {
        let all = self.e.constant(Bool, 1);
        let first = self.among_active(all, width);
        let staying = self.e.variable(first, width);
        self.e.begin_while();
        staying
    }

    fn stay_if(&mut self, staying: Value, truth: Value) -> Value {
        let before = self.e.read(staying);
        let mask = self.e.and(before, truth);
        self.e.assign(staying, mask);
        let any = self.e.any(mask);
        self.e.begin_do(any);
        mask
    }

    fn divergent_for(&mut self, counter: Value, [start, end, step]: [Value; 3], body: Range<usize>) -> Result<()> {
        let width = self.source[counter].length;
        let counts = self.e.variable(start, self.e.longest(&[start, step]));
        let staying = self.begin_divergent_loop(width);
        let count = self.e.read(counts);
        let truth = self.e.test(count, Compare::Lt, end);
        let mask = self.stay_if(staying, truth);
        self.set(counter, count);
        self.masked_block(mask, width, body)?;
        let next = self.e.add(count, step);
        self.e.assign(counts, next);
        self.e.end(Op::EndWhile);
        Ok(())
    }

    fn repeat_while(&mut self, condition: Condition, width: u32, [test, body]: [Range<usize>; 2]) -> Result<()> {
        if width == 1 {
            self.e.begin_while();
            self.block(test)?;
            let truth = self.test(condition);
            self.e.begin_do(truth);
            self.block(body)?;
        } else {
            let staying = self.begin_divergent_loop(width);
            let mask = self.e.read(staying);
            self.masked_block(mask, width, test)?;
            let truth = self.test(condition);
            let mask = self.stay_if(staying, truth);
            self.masked_block(mask, width, body)?;
        }
        self.e.end(Op::EndWhile);
        Ok(())
    }

    /// For the source's operation `old`, whose operands in the emitter's terms are those of `at`.
    fn request(&mut self, mut at: Address, old: Address, data: Value) -> Request {
        let ValueInfo { dtype, length, .. } = self.source[data];
        at.mask = at.mask.map(|mask| self.among_active(mask, length)).or(self.mask(length));
        Request { at, is_scattered: old.offsets.is_some_and(|offsets| self.source[offsets].length > 1), dtype, length }
    }

    fn op(&mut self, old: Op) -> Result<()> {
        let (source, mut op, mut dst) = (self.source, old, None);
        op.visit(|slot| match slot {
            Slot::Read(value) => *value = self.get(*value),
            Slot::Write(value) => dst = Some(*value),
            Slot::View(view) => *view = self.view(*view),
            Slot::ReadTile(_) | Slot::WriteTile(_) => {}
        });
        let ValueInfo { dtype, length, .. } = source[dst.unwrap_or(NO_VALUE)];
        let e = &mut self.e;
        let value = match (op, old) {
            (Op::Builtin { which: Builtin::GridIndex(dimension), .. }, _) => self.grid_index(dimension),
            (Op::Builtin { which, .. }, _) => e.pure(Expr::Builtin(which), S32, 1),
            (Op::Iota { .. }, _) => e.iota(length),
            (Op::Move { src, .. }, _) => e.wrap(dtype, src),
            (Op::Cast { src, .. }, _) => e.cast(dtype, src),
            (Op::Bitcast { src, .. }, _) => e.bitcast(dtype, src),
            (Op::Unary { op, a, .. }, _) => e.unary(op, a),
            (Op::Binary { op, a, b, .. }, _) => e.binary(op, a, b),
            (Op::Fma { a, b, c, .. }, _) => e.fma(a, b, c),
            (Op::Test { condition: Condition(a, compare, b), .. }, _) => e.test(a, compare, b),
            (Op::Select { mask, a, b, .. }, _) => e.select(mask, a, b),
            (Op::Permute { dst, a, b, pattern }, Op::Permute { a: first, .. }) => {
                let element =
                    |&at: &u8| u32::from(at).checked_sub(source[first].length).map_or((a, at.into()), |at| (b, at));
                e.pick(&source.pattern(dst, pattern).iter().map(element).collect::<Vec<_>>())
            }
            (Op::Shuffle { src, index, .. }, _) => e.shuffle(src, index),
            (Op::Reduce { op, src, .. }, Op::Reduce { src: whole, .. }) => {
                let mask = self.mask(source[whole].length);
                self.e.reduce(op, src, source[whole].length, mask)
            }
            (Op::LoadVector { dst, from }, Op::LoadVector { from: old, .. }) => {
                let request = self.request(from, old, dst);
                self.e.load(request)
            }
            (Op::Atomic { op, at, src, expected, .. }, Op::Atomic { at: old, src: data, .. }) => {
                let request = self.request(at, old, data);
                self.e.atomic(op, request, src, expected)
            }
            (Op::ReadTile { src, slot, .. }, _) => e.read_tile(src, slot, length),
            (Op::Argument { index, .. }, _) => {
                let value = e.opaque(dtype, 1, |dst| Op::Argument { dst, index });
                e.facts_mut(value).zeros = source.parameters[index as usize].alignment.ilog2();
                value
            }
            _ if dst.is_some() => e.opaque(dtype, length, |new| {
                op.visit(|slot| {
                    if let Slot::Write(dst) = slot {
                        *dst = new;
                    }
                });
                op
            }),
            _ => return self.effect(op, old),
        };
        if let Some(dst) = dst {
            self.set(dst, value);
        }
        Ok(())
    }

    fn effect(&mut self, op: Op, old: Op) -> Result<()> {
        match (op, old) {
            (Op::StoreVector { src, to }, Op::StoreVector { src: data, to: old }) => {
                let request = self.request(to, old, data);
                self.e.store(request, src);
            }
            (Op::PrefetchVector { at, bytes }, _) => self.e.prefetch(at, bytes),
            (Op::Export { src, port }, Op::Export { src: data, .. }) => {
                let src = self.e.spread(src, self.source[data].length);
                self.e.push(Op::Export { src, port });
            }
            (Op::WriteTile { dst, slot, src }, Op::WriteTile { src: data, .. }) => {
                self.e.write_tile(dst, slot, src, self.source[data].length)
            }
            _ => self.e.tile_op(op)?,
        }
        Ok(())
    }

    fn grid_index(&mut self, dimension: u8) -> Value {
        let (e, order) = (&mut self.e, &self.source.options.walk_order);
        if order.0.is_empty() {
            return e.pure(Expr::Builtin(Builtin::GroupId(dimension)), S32, 1);
        }
        let (mut index, mut weight, mut strides) = (e.constant(S32, 0), 1, [1; 3]);
        for block in &order.0 {
            let (axis, size) = (usize::from(block.axis), i128::from(block.size));
            if block.dimension == dimension {
                let id = e.pure(Expr::Builtin(Builtin::GroupId(block.axis)), S32, 1);
                e.facts_mut(id).most = i128::from(order.groups()[axis]) - 1;
                let steps = e.binary(BinaryOp::DivIndex, id, strides[axis]);
                let digit = e.binary(BinaryOp::RemIndex, steps, size);
                (index, weight) = (e.mad(digit, weight, index), weight * size);
            }
            strides[axis] *= size;
        }
        index
    }
}

//! The emitter: it places core operations, once each and outside the loops that do not change them.
//!
//! A vector whose elements are all the same stays a scalar here, until [`Emitter::spread`] has to make it long.

use super::facts::Facts;
use super::{Products, Thrift};
use crate::ir::*;

/// A computation that has no effect and cannot fail.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Expr {
    /// Anything else.
    Opaque,
    Constant(u64),
    Builtin(Builtin),
    Iota,
    Move(Value),
    Cast(Value),
    Bitcast(Value),
    Unary(UnaryOp, Value),
    Binary(BinaryOp, Value, Value),
    Fma(Value, Value, Value),
    Test(Condition),
    Select(Value, Value, Value),
    Permute(Value, Value, Pattern),
    Any(Value),
}

impl Expr {
    fn op(self, dst: Value) -> Op {
        match self {
            Self::Opaque | Self::Constant(_) => unreachable!("no expression defines these"),
            Self::Builtin(which) => Op::Builtin { dst, which },
            Self::Iota => Op::Iota { dst },
            Self::Move(src) => Op::Move { dst, src },
            Self::Cast(src) => Op::Cast { dst, src },
            Self::Bitcast(src) => Op::Bitcast { dst, src },
            Self::Unary(op, a) => Op::Unary { dst, op, a },
            Self::Binary(op, a, b) => Op::Binary { dst, op, a, b },
            Self::Fma(a, b, c) => Op::Fma { dst, a, b, c },
            Self::Test(condition) => Op::Test { dst, condition },
            Self::Select(mask, a, b) => Op::Select { dst, mask, a, b },
            Self::Permute(a, b, pattern) => Op::Permute { dst, a, b, pattern },
            Self::Any(src) => Op::Reduce { dst, op: BinaryOp::Or, src },
        }
    }
}

/// A value, or a number that takes the other operand's type.
pub(super) trait Input: Copy {
    fn value(self, emitter: &mut Emitter, dtype: DataType) -> Value;
}

impl Input for Value {
    fn value(self, _: &mut Emitter, _: DataType) -> Value {
        self
    }
}

impl Input for i128 {
    fn value(self, emitter: &mut Emitter, dtype: DataType) -> Value {
        emitter.constant(dtype, self as u64)
    }
}

impl Input for f32 {
    fn value(self, emitter: &mut Emitter, dtype: DataType) -> Value {
        emitter.constant(dtype, fold::float_bits(dtype, self.into()))
    }
}

/// An open scope. Its operations join its parent's when it ends, so until then more can be put before it.
#[derive(Default)]
struct Block {
    id: u32,
    ops: Vec<Op>,
    /// The loops that contain it, itself included.
    loops: u32,
    counting: Option<Counting>,
}

struct Counting {
    counter: Value,
    start: Value,
    step: Value,
    /// Multiples of the counter: each one's variable, its value in this iteration and what it then grows by.
    multiples: Vec<[Value; 3]>,
}

/// Each takes a register for the whole loop.
const MAX_MULTIPLES: usize = 8;

#[derive(Clone, Copy)]
struct Definition {
    expr: Expr,
    facts: Facts,
    depth: u32,
    block: u32,
}

pub(super) struct Emitter<'a> {
    pub target: &'a Target,
    pub products: Products,
    pub kernel: Kernel,
    pub emitted: usize,
    thrift: Thrift,
    definitions: Vec<Definition>,
    blocks: Vec<Block>,
    /// Counts brackets.
    epoch: u32,
    computed: HashMap<(Expr, DataType, u32), Value>,
    patterns: HashMap<Vec<u8>, Pattern>,
    views: HashMap<Matrix, View>,
    /// What each variable was last read as, and in which epoch.
    readings: HashMap<Value, (Value, u32)>,
    /// Bytes of vectors that have been hoisted out of the open loops.
    hoisted_bytes: u32,
}

impl std::ops::Deref for Emitter<'_> {
    type Target = Kernel;

    fn deref(&self) -> &Kernel {
        &self.kernel
    }
}

impl<'a> Emitter<'a> {
    pub fn new(target: &'a Target, products: Products, thrift: Thrift, source: &Kernel) -> Self {
        let size = 2 * source.ops.len();
        let kernel = Kernel {
            name: source.name.clone(),
            options: source.options.clone(),
            parameters: source.parameters.clone(),
            tiles: source.tiles.clone(),
            values: Vec::with_capacity(size),
            views: Vec::new(),
            patterns: Vec::new(),
            ops: Vec::new(),
            ..*source
        };
        Self {
            target,
            products,
            kernel,
            emitted: 0,
            thrift,
            definitions: Vec::with_capacity(size),
            blocks: vec![Block { ops: Vec::with_capacity(size), ..Block::default() }],
            epoch: 0,
            computed: HashMap::with_capacity_and_hasher(size, Default::default()),
            patterns: HashMap::default(),
            views: HashMap::default(),
            readings: HashMap::default(),
            hoisted_bytes: 0,
        }
    }

    pub fn finish(mut self) -> Kernel {
        for (value, definition) in self.kernel.values.iter_mut().zip(&self.definitions) {
            value.zero_bits = definition.facts.zeros as u8;
        }
        Kernel { ops: self.blocks.swap_remove(0).ops, ..self.kernel }
    }

    pub fn expr(&self, value: Value) -> Expr {
        self.definitions[value.index()].expr
    }

    pub fn facts(&self, value: Value) -> Facts {
        self.definitions[value.index()].facts
    }

    pub fn facts_mut(&mut self, value: Value) -> &mut Facts {
        &mut self.definitions[value.index()].facts
    }

    /// How costly a sum with this value is: a constant least, then scalars and then vectors, each by its loops.
    pub fn rank(&self, value: Value) -> (bool, bool, u32) {
        let loops = self.blocks.get(self.definitions[value.index()].depth as usize).map_or(0, |block| block.loops);
        (self[value].constant.is_none(), self[value].length > 1, loops)
    }

    fn depth(&self) -> usize {
        self.blocks.len() - 1
    }

    fn declare(&mut self, info: ValueInfo, expr: Expr, depth: usize) -> Value {
        let facts = self.deduce(expr, info);
        self.definitions.push(Definition { expr, facts, depth: depth as u32, block: self.blocks[depth].id });
        self.kernel.values.push(info);
        Value(self.values.len() as u32 - 1, self.owner)
    }

    pub fn push(&mut self, op: Op) {
        self.place(self.depth(), op);
    }

    fn place(&mut self, depth: usize, op: Op) {
        self.emitted += 1;
        self.blocks[depth].ops.push(op);
    }

    /// A value that must be made here.
    pub fn opaque(&mut self, dtype: DataType, length: u32, op: impl FnOnce(Value) -> Op) -> Value {
        let dst = self.declare(ValueInfo::new(dtype, length), Expr::Opaque, self.depth());
        self.push(op(dst));
        dst
    }

    pub fn constant(&mut self, dtype: DataType, bits: u64) -> Value {
        let bits = fold::truncate(dtype, bits);
        let key = (Expr::Constant(bits), dtype, 1);
        self.computed.get(&key).copied().unwrap_or_else(|| {
            let value = self.declare(ValueInfo { constant: Some(bits), ..ValueInfo::new(dtype, 1) }, key.0, 0);
            self.computed.insert(key, value);
            value
        })
    }

    pub fn number(&mut self, dtype: DataType, number: impl Input) -> Value {
        number.value(self, dtype)
    }

    pub fn intern(&mut self, indices: Vec<u8>) -> Pattern {
        *self.patterns.entry(indices).or_insert_with_key(|indices| {
            self.kernel.patterns.extend(indices);
            Pattern((self.kernel.patterns.len() - indices.len()) as u32)
        })
    }

    pub fn view(&mut self, matrix: Matrix) -> View {
        *self.views.entry(matrix).or_insert_with(|| {
            self.kernel.views.push(matrix);
            View(self.kernel.views.len() as u32 - 1, self.kernel.owner)
        })
    }

    fn find(&self, key: &(Expr, DataType, u32)) -> Option<Value> {
        let is_open = |value: &Value| {
            let Definition { depth, block, .. } = self.definitions[value.index()];
            self.blocks.get(depth as usize).is_some_and(|open| open.id == block)
        };
        self.computed.get(key).copied().filter(is_open)
    }

    /// The value of a core expression.
    pub fn pure(&mut self, expr: Expr, dtype: DataType, length: u32) -> Value {
        let (key, info) = ((expr, dtype, length), ValueInfo::new(dtype, length));
        if let Some(value) = self.find(&key) {
            return value;
        }
        let Facts { least, most, .. } = self.deduce(expr, info);
        if least == most {
            return self.constant(dtype, least as u64);
        }
        let mut needs = 0;
        expr.op(NO_VALUE).visit(|slot| {
            if let operands::Slot::Read(value) = slot {
                needs = needs.max(self.definitions[value.index()].depth as usize);
            }
        });
        let loops = self.blocks[needs].loops;
        let outside = (needs..self.depth()).find(|&depth| self.blocks[depth + 1].loops > loops);
        let depth = outside.filter(|_| self.may_hoist(info)).unwrap_or(self.depth());
        let dst = self.declare(info, expr, depth);
        self.place(depth, expr.op(dst));
        if length == 1 || self.thrift == Thrift::Instructions || expr == Expr::Iota {
            self.computed.insert(key, dst);
        }
        dst
    }

    /// Hoisted vectors get at most a quarter of the registers.
    fn may_hoist(&mut self, info: ValueInfo) -> bool {
        let budget = self.requirements.registers.saturating_mul(self.target.subgroup_size());
        if info.length > 1 {
            self.hoisted_bytes = self.hoisted_bytes.saturating_add(info.length * info.dtype.bytes());
        }
        info.length == 1 || self.thrift == Thrift::Instructions && self.hoisted_bytes <= budget
    }

    pub fn spread(&mut self, value: Value, length: u32) -> Value {
        let ValueInfo { dtype, length: present, .. } = self[value];
        if present == length { value } else { self.opaque(dtype, length, |dst| Op::Move { dst, src: value }) }
    }

    pub fn variable(&mut self, src: Value, length: u32) -> Value {
        let info = ValueInfo { is_variable: true, ..ValueInfo::new(self[src].dtype, length) };
        let dst = self.declare(info, Expr::Opaque, self.depth());
        self.push(Op::Move { dst, src });
        dst
    }

    pub fn read(&mut self, src: Value) -> Value {
        if let Some(&(value, _)) = self.readings.get(&src).filter(|reading| reading.1 == self.epoch) {
            return value;
        }
        let value = self.opaque(self[src].dtype, self[src].length, |dst| Op::Move { dst, src });
        self.readings.insert(src, (value, self.epoch));
        value
    }

    pub fn assign(&mut self, dst: Value, src: Value) {
        self.readings.remove(&dst);
        self.push(Op::Move { dst, src });
    }

    fn open(&mut self, is_loop: bool) {
        self.epoch += 1;
        let loops = self.blocks[self.depth()].loops + u32::from(is_loop);
        self.blocks.push(Block { id: self.epoch, loops, ..Block::default() });
    }

    fn close(&mut self) {
        self.epoch += 1;
        let (mut block, depth) = (self.blocks.pop().expect("brackets are paired"), self.depth());
        self.blocks[depth].ops.append(&mut block.ops);
        if self.blocks[depth].loops == 0 {
            self.hoisted_bytes = 0;
        }
    }

    /// The comparison that gives a scalar bool.
    fn condition(&mut self, truth: Value) -> Condition {
        match self.expr(truth) {
            Expr::Test(condition) => condition,
            Expr::Unary(UnaryOp::Not, opposite) => Condition(opposite, Compare::Eq, self.constant(DataType::Bool, 0)),
            _ => Condition(truth, Compare::Ne, self.constant(DataType::Bool, 0)),
        }
    }

    pub fn begin_if(&mut self, truth: Value) {
        let condition = self.condition(truth);
        self.open(false);
        self.push(Op::If(condition));
    }

    pub fn begin_else(&mut self) {
        self.close();
        self.open(false);
        self.push(Op::Else);
    }

    pub fn begin_while(&mut self) {
        self.open(true);
        self.push(Op::While);
    }

    pub fn begin_do(&mut self, truth: Value) {
        let condition = self.condition(truth);
        self.epoch += 1;
        self.push(Op::Do(condition));
    }

    pub fn begin_for(&mut self, [start, end, step]: [Value; 3]) -> Value {
        self.open(true);
        let counter = self.opaque(DataType::S32, 1, |counter| Op::Loop { counter, start, end, step });
        let [from, to, by] = [start, end, step].map(|bound| self.facts(bound));
        let most = (to.most - 1).max(from.least);
        *self.facts_mut(counter) = Facts { least: from.least, most, zeros: from.zeros.min(by.zeros), ..from };
        let depth = self.depth();
        self.blocks[depth].counting = Some(Counting { counter, start, step, multiples: Vec::new() });
        counter
    }

    pub fn end(&mut self, bracket: Op) {
        let depth = self.depth();
        for [variable, now, growth] in self.blocks[depth].counting.take().into_iter().flat_map(|each| each.multiples) {
            let next = self.add(now, growth);
            self.assign(variable, next);
        }
        self.push(bracket);
        self.close();
    }

    /// `a * factor` as a running sum, if `a` is a loop's counter, perhaps widened, and the loop keeps `factor`.
    pub fn running_product(&mut self, a: Value, factor: Value) -> Option<Value> {
        let (dtype, key) = (self[a].dtype, (Expr::Binary(BinaryOp::Mul, a, factor), self[a].dtype, 1));
        let counter = if let Expr::Move(counter) = self.expr(a) { counter } else { a };
        let depth = self.definitions[counter.index()].depth as usize;
        let counting = self.blocks.get(depth)?.counting.as_ref().filter(|counting| counting.counter == counter)?;
        let is_kept = self[factor].length == 1 && (self.definitions[factor.index()].depth as usize) < depth;
        if !is_kept || counting.multiples.len() == MAX_MULTIPLES || self.find(&key).is_some() || dtype.bytes() < 4 {
            return None;
        }
        // These are computed as if before the loop.
        let (bounds, inner) = ([counting.start, counting.step], self.blocks.split_off(depth));
        let [first, growth] = bounds.map(|bound| {
            let bound = self.wrap(dtype, bound);
            self.mul(bound, factor)
        });
        let variable = self.variable(first, 1);
        self.blocks.extend(inner);

        let now = self.declare(ValueInfo::new(dtype, 1), Expr::Opaque, depth);
        *self.facts_mut(now) = self.deduce(key.0, self[now]);
        self.place(depth, Op::Move { dst: now, src: variable });
        self.blocks[depth].counting.as_mut()?.multiples.push([variable, now, growth]);
        self.computed.insert(key, now);
        Some(now)
    }
}

//! Seeded random programs whose results are fully defined. Each subgroup stores what it computes in *slots* of its own.

mod memory;
mod tiles;
mod values;

use crate::launch::{Argument, Launch};
use crate::numbers::{float, from_bytes, from_float, from_integer, limits};
use fastrand::Rng;
use ngenrs::DataType::{self, *};
use ngenrs::ir::*;

const INPUT_BYTES: u32 = 1 << 14;
const SLOT_BYTES: u32 = 1024;
/// Values that are kept for later statements. More would not fit the smallest register file.
const POOL: usize = 5;
const MAX_DEPTH: u32 = 3;
const STATEMENTS: u32 = 14;
/// Of an approximation, relative to its result or, for a logarithm near zero, to one.
const TOLERANCE: f64 = 1e-6;
const DOUBLE_TOLERANCE: f64 = 2.5 * f64::EPSILON;

pub struct Program {
    pub kernel: Kernel,
    pub launch: Launch,
    slots: Vec<Slot>,
}

#[derive(Clone, Copy)]
struct Slot {
    dtype: DataType,
    /// An approximation's error is relative to its result, or to this if that is smaller.
    scale: Option<f64>,
}

impl Program {
    pub fn new(seed: u64, has_f64: bool) -> Self {
        Self::of(seed, has_f64, |maker| maker.scope(STATEMENTS))
    }

    /// Every operation on one type, with each constant at which immediates or their folding change, on either side.
    pub fn drill(dtype: DataType) -> Self {
        Self::of(0, false, |maker| maker.drill(dtype))
    }

    fn of(seed: u64, has_f64: bool, body: impl FnOnce(&mut Maker)) -> Self {
        let mut rng = Rng::with_seed(seed);
        let subgroups = rng.choice([[1, 1, 1], [2, 1, 1], [2, 1, 1], [1, 2, 1], [1, 1, 2], [2, 2, 1]]).unwrap();
        let count = subgroups.iter().product();
        let groups = if count > 2 { [1; 3] } else { rng.choice([[1, 1, 1], [2, 1, 1], [1, 2, 1], [1, 1, 2]]).unwrap() };
        let mut b = Builder::new("random", Requirements { subgroups: count, registers: 128 });
        b.options_mut().outer_subgroups = [subgroups[1], subgroups[2]];
        b.options_mut().simd = rng.choice([None, None, Some(16), Some(32)]).unwrap();
        if rng.bool() {
            let block = |axis: u8| WalkBlock { dimension: 2 - axis, size: groups[usize::from(axis)], axis };
            b.options_mut().walk_order = WalkOrder((0..3).map(block).collect());
        }

        let alignment = rng.choice([8, 16, 64]).unwrap();
        let [input, output] = ["input", "output"].map(|name| b.parameter(Parameter::pointer(name).aligned(alignment)));
        let pitch = b.parameter(Parameter::scalar("pitch", S32).aligned(SLOT_BYTES));
        let types: Vec<_> =
            DataType::ALL.into_iter().filter(|&dtype| dtype != E8M0 && (has_f64 || dtype != F64)).collect();
        let scalar_type = types[rng.usize(..types.len())];
        let scalar = b.parameter(Parameter::scalar("scalar", scalar_type));
        let subgroup = b.builtin(Builtin::SubgroupId);
        let place = (0..3).fold(b.s32(0), |place, axis| {
            let (id, count) = (b.builtin(Builtin::GroupId(axis)), b.builtin(Builtin::GroupCount(axis)));
            b.mad(place, count, id)
        });
        let place = b.mad(place, count, subgroup);
        let offset = b.mul(place, pitch);
        let offset = b.cast(U64, offset);
        let own = b.add(output, offset);
        b.reserve_shared(count * SLOT_BYTES);

        let (length, pool) = (rng.choice([2, 4, 8, 8, 16, 16, 16, 32, 32, 64]).unwrap(), vec![scalar]);
        let (slots, variables, counters) = (Vec::new(), Vec::new(), Vec::new());
        let mut maker = Maker {
            b,
            rng,
            types,
            input,
            output,
            own,
            subgroup,
            length,
            slots,
            pool,
            variables,
            counters,
            depth: 0,
            is_divergent: false,
            may_vary: false,
        };
        body(&mut maker);

        let Maker { b, mut rng, slots, .. } = maker;
        let pitch = slots.len() as u32 * SLOT_BYTES;
        let (mut input, scalar) = (Vec::new(), Argument::Scalar(scalar_type, number(&mut rng, scalar_type)));
        while input.len() < INPUT_BYTES as usize {
            let dtype = rng.choice(DataType::ALL).unwrap();
            (0..8 / dtype.bytes())
                .for_each(|_| input.extend(&number(&mut rng, dtype).to_le_bytes()[..dtype.bytes() as usize]));
        }
        let output = 4f32.to_le_bytes().repeat((pitch / 4 * count * groups.iter().product::<u32>()) as usize);
        let arguments = vec![Argument::Buffer(0), Argument::Buffer(1), Argument::Scalar(S32, pitch.into()), scalar];
        Self { kernel: b.finish().unwrap(), launch: Launch { groups, arguments, buffers: vec![input, output] }, slots }
    }

    /// The first difference between two launches' buffers. All NaNs are alike.
    pub fn difference(&self, expected: &[Vec<u8>], found: &[Vec<u8>]) -> Option<String> {
        if expected[0] != found[0] {
            return Some("the input has changed".into());
        }
        let slots = expected[1].chunks(SLOT_BYTES as usize).zip(found[1].chunks(SLOT_BYTES as usize));
        slots.enumerate().filter(|(_, (expected, found))| expected != found).find_map(|(index, (expected, found))| {
            let (subgroup, slot) = (index / self.slots.len(), index % self.slots.len());
            let Slot { dtype, scale } = self.slots[slot];
            let [expected, found] = [expected, found].map(|bytes| bytes.chunks(dtype.bytes() as usize).map(from_bytes));
            let (tolerance, most) =
                if dtype == F64 { (DOUBLE_TOLERANCE, f64::MAX) } else { (TOLERANCE, f32::MAX.into()) };
            let is_near = |a: f64, b: f64| {
                a.is_nan() && b.is_nan()
                    || scale.is_some_and(|scale| (a - b).abs() <= tolerance * a.abs().min(most).max(scale))
            };
            let differs = |&(_, (a, b)): &(usize, (u64, u64))| {
                a != b && !(dtype.is_float() && is_near(float(dtype, a), float(dtype, b)))
            };
            let (element, (expected, found)) = expected.zip(found).enumerate().find(differs)?;
            let offset = slot as u32 * SLOT_BYTES;
            Some(format!("subgroup {subgroup}, slot at {offset}, {dtype} {element} is {found:#x}, not {expected:#x}"))
        })
    }
}

/// Any bits, but often those of a small number or of one at an edge.
fn number(rng: &mut Rng, dtype: DataType) -> u64 {
    const EDGES: [f64; 16] = [
        0.0,
        1.0,
        0.5,
        2.5,
        127.5,
        464.0,
        61440.0,
        65520.0,
        2147483648.0,
        1e19,
        1e-40,
        1e-310,
        3e38,
        1e308,
        f64::INFINITY,
        f64::NAN,
    ];
    let sign = rng.choice([1, 1, -1]).unwrap();
    match (rng.u32(..8), dtype.is_float()) {
        (0..2, _) => from_integer(dtype, rng.i128(..)),
        (2..4, true) => from_float(dtype, sign as f64 * rng.choice(EDGES).unwrap()),
        (_, true) => from_float(dtype, rng.i32(-2000..2000) as f64 / 8.0),
        (2, false) => from_integer(dtype, rng.choice(limits(dtype)).unwrap()),
        (3..5, false) => from_integer(dtype, sign * (1 << rng.u32(..8 * dtype.bytes())) + rng.i128(-1..=1)),
        (_, false) => from_integer(dtype, sign * rng.i128(0..12)),
    }
}

struct Maker {
    b: Builder,
    rng: Rng,
    /// Those that the target has arithmetic on.
    types: Vec<DataType>,
    input: Value,
    output: Value,
    /// The address of this subgroup's slots.
    own: Value,
    subgroup: Value,
    /// Of its vectors, and of its divergent conditions.
    length: u32,
    slots: Vec<Slot>,
    pool: Vec<Value>,
    /// Each with whether it was declared in the innermost divergent code, or there is none.
    variables: Vec<(Variable, bool)>,
    counters: Vec<Value>,
    depth: u32,
    is_divergent: bool,
    /// Some subgroups may not get here.
    may_vary: bool,
}

impl Maker {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn any_length(&mut self) -> u32 {
        self.pick(&[1, self.length, self.length, self.length])
    }

    fn keep(&mut self, value: Value) {
        self.observe(value);
        self.pool.push(value);
        if self.pool.len() > POOL {
            self.pool.remove(self.rng.usize(..POOL));
        }
    }

    fn scope(&mut self, statements: u32) {
        let (pool, variables) = (self.pool.clone(), self.variables.len());
        (0..statements).for_each(|_| self.statement());
        for (variable, _) in self.variables.split_off(variables) {
            let value = self.b.read(variable);
            self.observe(value);
        }
        self.pool = pool;
    }

    /// The body of a construct whose condition has this length.
    fn body(&mut self, width: u32, may_vary: bool) {
        let outer = (self.is_divergent, self.may_vary, self.variables.clone());
        self.variables.iter_mut().for_each(|variable| variable.1 &= width == 1);
        (self.is_divergent, self.may_vary, self.depth) = (outer.0 || width > 1, outer.1 || may_vary, self.depth + 1);
        let statements = self.rng.u32(1..=4);
        self.scope(statements);
        (self.is_divergent, self.may_vary, self.variables) = outer;
        self.depth -= 1;
    }

    fn statement(&mut self) {
        let (dtype, length) = (self.any_type(), self.any_length());
        match self.rng.u32(..26) {
            0..2 if self.variables.len() < 3 => {
                let first = self.exactly(dtype, length);
                self.variables.push((self.b.variable(first), true));
            }
            0..6 if !self.variables.is_empty() => self.assignment(),
            6..9 if self.depth < MAX_DEPTH => self.choice(length),
            9..11 if self.depth < MAX_DEPTH => self.counted_loop(length),
            11 if self.depth < MAX_DEPTH => self.while_loop(length),
            12 => self.scatter(length),
            13 => self.atomic(length),
            14 => self.through_shared_memory(length),
            15 => self.approximation(length),
            16 | 17 if !self.is_divergent => self.tiles(),
            _ => {
                let value = self.expression(dtype, length);
                self.keep(value);
            }
        }
    }

    fn assignment(&mut self) {
        let (variable, is_near) = self.pick(&self.variables.clone());
        let ValueInfo { dtype, length, .. } = self.b[variable.0];
        if is_near || length > 1 {
            let (old, other) = (self.b.read(variable), self.operand(dtype, length));
            let new = if self.one_in(4) { other } else { self.binary(old, other) };
            self.b.assign(variable, new);
            if self.one_in(3) {
                self.keep(old);
            }
        }
    }

    fn choice(&mut self, width: u32) {
        let truth = self.condition(width);
        self.b.begin_if(truth);
        self.body(self.b[truth].length, true);
        if self.rng.bool() {
            self.b.begin_else();
            self.body(self.b[truth].length, true);
        }
        self.b.end_if();
    }

    /// An `s32` from 0 to `mask`.
    fn small(&mut self, mask: u32, length: u32) -> Value {
        let value = self.operand(S32, length);
        self.b.and(value, mask)
    }

    fn counted_loop(&mut self, width: u32) {
        let is_fixed = self.one_in(3);
        let (start, step) = (self.rng.i32(-2..2), self.rng.i32(1..4));
        let end = if is_fixed { self.b.s32(self.rng.u32(..4)) } else { self.small(3, width) };
        let counter = match self.one_in(3) && !is_fixed {
            true => {
                let (start, more) = (self.small(1, width), self.small(1, width));
                let step = self.b.add(more, 1);
                self.b.begin_for(start, end, step)
            }
            false => self.b.begin_for(start, end, step),
        };
        self.counters.push(counter);
        self.body(self.b[counter].length, !is_fixed);
        self.counters.pop();
        self.b.end_for();
    }

    fn while_loop(&mut self, width: u32) {
        let first = self.small(3, width);
        let left = self.b.variable(first);
        self.b.begin_while();
        let count = self.b.read(left);
        let fewer = self.b.sub(count, 1);
        self.b.assign(left, fewer);
        let goes_on = self.b.gt(count, 0);
        self.b.begin_do(goes_on);
        self.counters.push(count);
        self.body(self.b[count].length, true);
        self.counters.pop();
        self.b.end_while();
        let last = self.b.read(left);
        self.observe(last);
    }
}

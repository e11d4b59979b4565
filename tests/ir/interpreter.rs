//! A plain interpreter of the IR, element by element. It shares nothing with the passes or the back ends.

use crate::launch::{Argument, Launch};
use crate::numbers::{self, from_bytes, from_integer, integer};
use ngenrs::DataType::{self, *};
use ngenrs::ir::*;
use ngenrs::layout::{Axis, corners};

/// A buffer's address is its number, shifted by this.
const BUFFER_SHIFT: u32 = 40;

/// Returns the buffers as the kernel leaves them.
pub fn run(kernel: &Kernel, launch: &Launch) -> Vec<Vec<u8>> {
    let mut memory = Memory { global: launch.buffers.clone(), shared: Vec::new() };
    let [width, height, depth] = launch.groups;
    for index in 0..width * height * depth {
        let group = [index % width, index / width % height, index / width / height];
        memory.shared = vec![0; kernel.shared_bytes as usize];
        let mut running: Vec<_> =
            (0..kernel.requirements.subgroups).map(|id| Subgroup::new(kernel, launch, group, id)).collect();
        while !running.is_empty() {
            running.retain_mut(|subgroup| subgroup.run_to_barrier(&mut memory));
        }
    }
    memory.global
}

struct Memory {
    global: Vec<Vec<u8>>,
    shared: Vec<u8>,
}

impl Memory {
    fn element(&mut self, address: i128, dtype: DataType) -> &mut [u8] {
        let (bytes, offset) = (dtype.bytes() as usize, address as usize % (1 << BUFFER_SHIFT));
        assert!(offset.is_multiple_of(bytes), "{dtype} at {address:#x}");
        match (address >> BUFFER_SHIFT) as usize {
            0 => &mut self.shared[offset..offset + bytes],
            buffer => &mut self.global[buffer - 1][offset..offset + bytes],
        }
    }

    fn read(&mut self, address: Option<i128>, dtype: DataType) -> u64 {
        address.map_or(0, |address| from_bytes(self.element(address, dtype)))
    }

    fn write(&mut self, address: Option<i128>, dtype: DataType, bits: u64) {
        if let Some(address) = address {
            self.element(address, dtype).copy_from_slice(&bits.to_le_bytes()[..dtype.bytes() as usize]);
        }
    }
}

/// An open if, for or while.
struct Frame {
    start: usize,
    /// What was active before it.
    outer: Vec<bool>,
    /// An if's condition.
    truth: Vec<bool>,
    /// A for's end and step.
    bounds: [Vec<u64>; 2],
}

struct Subgroup<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch,
    group: [u32; 3],
    id: u32,
    next: usize,
    values: Vec<Vec<u64>>,
    /// The operation that first gives each value.
    definitions: Vec<Option<usize>>,
    tiles: Vec<Vec<u64>>,
    frames: Vec<Frame>,
    /// One element, unless the code is divergent.
    active: Vec<bool>,
}

fn repeated<T: Copy>(elements: &[T], index: usize) -> T {
    elements[index % elements.len()]
}

impl<'a> Subgroup<'a> {
    fn new(kernel: &'a Kernel, launch: &'a Launch, group: [u32; 3], id: u32) -> Self {
        Self {
            kernel,
            launch,
            group,
            id,
            next: 0,
            values: kernel.values.iter().map(|value| value.constant.into_iter().collect()).collect(),
            definitions: vec![None; kernel.values.len()],
            tiles: kernel.tiles.iter().map(|tile| vec![0; tile.layout.span().next_multiple_of(32) as usize]).collect(),
            frames: Vec::new(),
            active: vec![true],
        }
    }

    /// Returns whether there is more to run.
    fn run_to_barrier(&mut self, memory: &mut Memory) -> bool {
        while let Some(&op) = self.kernel.ops.get(self.next) {
            self.next += 1;
            if op == Op::Barrier {
                return true;
            }
            let is_known = self.compute(op) || self.access(op, memory) || self.branch(op) || self.on_tiles(op, memory);
            assert!(is_known, "the interpreter has no {}", op.name());
        }
        false
    }

    fn dtype(&self, value: Value) -> DataType {
        self.kernel[value].dtype
    }

    fn length(&self, value: Value) -> usize {
        self.kernel[value].length as usize
    }

    fn get(&self, value: Value, index: usize) -> u64 {
        repeated(&self.values[value.index()], index)
    }

    fn integer(&self, value: Value, index: usize) -> i128 {
        integer(self.dtype(value), self.get(value, index))
    }

    fn is_active(&self, length: usize, index: usize) -> bool {
        self.active.len() != length || self.active[index]
    }

    fn set(&mut self, dst: Value, mut element: impl FnMut(&Self, usize) -> u64) {
        let (length, is_new) = (self.length(dst), *self.definitions[dst.index()].get_or_insert(self.next) == self.next);
        let choose = |i| if is_new || self.is_active(length, i) { element(self, i) } else { self.get(dst, i) };
        self.values[dst.index()] = (0..length).map(choose).collect();
    }

    fn holds(&self, Condition(a, compare, b): Condition, index: usize) -> bool {
        numbers::holds(compare, self.dtype(a), self.get(a, index), self.get(b, index))
    }

    fn builtin(&self, which: Builtin) -> u32 {
        let order = &self.kernel.options.walk_order.0;
        match which {
            Builtin::SubgroupId => self.id,
            Builtin::GroupCount(axis) => self.launch.groups[usize::from(axis)],
            Builtin::GridIndex(dimension) if !order.is_empty() => {
                let (mut ids, mut index, mut weight) = (self.group, 0, 1);
                for block in order {
                    let id = &mut ids[usize::from(block.axis)];
                    if block.dimension == dimension {
                        (index, weight) = (index + *id % block.size * weight, weight * block.size);
                    }
                    *id /= block.size;
                }
                index
            }
            Builtin::GroupId(axis) | Builtin::GridIndex(axis) => self.group[usize::from(axis)],
        }
    }

    fn reduce(&self, op: BinaryOp, src: Value) -> u64 {
        let length = self.length(src);
        let mut terms: Vec<_> = (0..length).map(|i| self.is_active(length, i).then(|| self.get(src, i))).collect();
        while terms.len() > 1 {
            let upper = terms.split_off(terms.len() / 2);
            for (a, b) in terms.iter_mut().zip(upper) {
                *a = a.zip(b).map(|(a, b)| numbers::binary(op, self.dtype(src), a, b)).or(*a).or(b);
            }
        }
        terms[0].unwrap()
    }

    fn compute(&mut self, op: Op) -> bool {
        match op {
            Op::Argument { dst, index } => self.set(dst, |s, _| match s.launch.arguments[index as usize] {
                Argument::Buffer(buffer) => (buffer as u64 + 1) << BUFFER_SHIFT,
                Argument::Scalar(_, bits) => bits,
            }),
            Op::Builtin { dst, which } => self.set(dst, |s, _| s.builtin(which).into()),
            Op::Iota { dst } => self.set(dst, |_, i| i as u64),
            Op::Move { dst, src } => self.set(dst, |s, i| from_integer(s.dtype(dst), s.integer(src, i))),
            Op::Cast { dst, src } => self.set(dst, |s, i| numbers::cast(s.dtype(dst), s.dtype(src), s.get(src, i))),
            Op::Bitcast { dst, src } => self.set(dst, |s, i| s.get(src, i)),
            Op::Unary { dst, op, a } => self.set(dst, |s, i| numbers::unary(op, s.dtype(a), s.get(a, i))),
            Op::Binary { dst, op, a, b } => {
                self.set(dst, |s, i| numbers::binary(op, s.dtype(a), s.get(a, i), s.get(b, i)))
            }
            Op::Fma { dst, a, b, c } => {
                self.set(dst, |s, i| numbers::multiply_add(s.dtype(a), s.get(a, i), s.get(b, i), s.get(c, i)))
            }
            Op::Test { dst, condition } => self.set(dst, |s, i| s.holds(condition, i).into()),
            Op::Select { dst, mask, a, b } => self.set(dst, |s, i| s.get(if s.get(mask, i) == 1 { a } else { b }, i)),
            Op::Permute { dst, a, b, pattern } => {
                let both = [a, b].map(|source| self.values[source.index()].clone()).concat();
                self.set(dst, |s, i| both[usize::from(s.kernel.pattern(dst, pattern)[i])])
            }
            Op::Shuffle { dst, src, index } => self.set(dst, |s, i| s.get(src, s.get(index, i) as usize)),
            Op::Reduce { dst, op, src } => self.set(dst, |s, _| s.reduce(op, src)),
            _ => return false,
        }
        true
    }

    /// Of an element that is accessed. The promised alignment is checked.
    fn address(&self, at: Address, data: Value, index: usize) -> Option<i128> {
        let is_on = self.is_active(self.length(data), index) && at.mask.is_none_or(|mask| self.get(mask, index) == 1);
        is_on.then(|| {
            let offset = at.offsets.map_or(0, |offsets| self.integer(offsets, index));
            let address = self.integer(at.base, 0) + offset + i128::from(at.displacement);
            assert_eq!(address % i128::from(at.alignment), 0, "{at:?}");
            let is_block = at.offsets.is_none_or(|offsets| self.length(offsets) == 1);
            (address + if is_block { index as i128 * i128::from(self.dtype(data).bytes()) } else { 0 })
                .rem_euclid(1 << 64)
        })
    }

    fn access(&mut self, op: Op, memory: &mut Memory) -> bool {
        match op {
            Op::LoadVector { dst, from } => self.set(dst, |s, i| memory.read(s.address(from, dst, i), s.dtype(dst))),
            Op::StoreVector { src, to } => (0..self.length(src))
                .for_each(|i| memory.write(self.address(to, src, i), self.dtype(src), self.get(src, i))),
            Op::Atomic { dst, op, at, src, expected } => {
                let update = |i| {
                    let (address, dtype, new) = (self.address(at, src, i), self.dtype(src), self.get(src, i));
                    let old = memory.read(address, dtype);
                    let new = match BinaryOp::ALL.iter().find(|binary| binary.name() == op.name()) {
                        Some(&op) => numbers::binary(op, dtype, old, new),
                        None if expected.is_none_or(|expected| self.get(expected, i) == old) => new,
                        None => old,
                    };
                    memory.write(address, dtype, new);
                    old
                };
                let old: Vec<u64> = (0..self.length(src)).map(update).collect();
                dst.into_iter().for_each(|dst| self.set(dst, |_, i| old[i]));
            }
            Op::PrefetchVector { .. } | Op::Prefetch { .. } | Op::Fence => {}
            _ => return false,
        }
        true
    }

    /// Moves on to the next bracket of the innermost construct.
    fn skip(&mut self) {
        let mut depth = 0;
        loop {
            match self.kernel.ops[self.next] {
                Op::If(_) | Op::Loop { .. } | Op::While => depth += 1,
                Op::Else | Op::EndIf | Op::EndLoop | Op::EndWhile if depth == 0 => return,
                Op::EndIf | Op::EndLoop | Op::EndWhile => depth -= 1,
                _ => {}
            }
            self.next += 1;
        }
    }

    /// Leaves active only the elements of `truth`, and returns whether there are any.
    fn narrow(&mut self, truth: &[bool]) -> bool {
        let width = truth.len().max(self.active.len());
        self.active = (0..width).map(|i| repeated(&self.active, i) && repeated(truth, i)).collect();
        self.active.contains(&true)
    }

    fn truth(&self, condition: Condition) -> Vec<bool> {
        (0..self.length(condition.0).max(self.length(condition.2))).map(|i| self.holds(condition, i)).collect()
    }

    fn open(&mut self, truth: Vec<bool>, bounds: [Vec<u64>; 2]) {
        self.frames.push(Frame { start: self.next, outer: self.active.clone(), truth, bounds });
    }

    fn close(&mut self) {
        self.active = self.frames.pop().unwrap().outer;
    }

    fn stay_if(&mut self, truth: &[bool]) {
        if !self.narrow(truth) {
            self.skip();
            self.next += 1;
            self.close();
        }
    }

    fn stay_below_end(&mut self, counter: Value) {
        let end = &self.frames.last().unwrap().bounds[0];
        let is_below = |i| self.integer(counter, i) < integer(S32, repeated(end, i));
        self.stay_if(&(0..self.length(counter)).map(is_below).collect::<Vec<_>>());
    }

    fn branch(&mut self, op: Op) -> bool {
        match op {
            Op::If(_) | Op::Else => {
                if let Op::If(condition) = op {
                    self.open(self.truth(condition), Default::default());
                }
                let frame = self.frames.last().unwrap();
                let side: Vec<bool> = frame.truth.iter().map(|&truth| truth != (op == Op::Else)).collect();
                self.active = frame.outer.clone();
                if !self.narrow(&side) {
                    self.skip();
                }
            }
            Op::EndIf => self.close(),
            Op::While => self.open(Vec::new(), Default::default()),
            Op::Do(condition) => self.stay_if(&self.truth(condition)),
            Op::EndWhile => self.next = self.frames.last().unwrap().start,
            Op::Loop { counter, start, end, step } => {
                self.open(Vec::new(), [end, step].map(|bound| self.values[bound.index()].clone()));
                self.set(counter, |s, i| s.get(start, i));
                self.stay_below_end(counter);
            }
            Op::EndLoop => {
                let Frame { start, bounds: [_, step], .. } = self.frames.last().unwrap();
                let Op::Loop { counter, .. } = self.kernel.ops[start - 1] else { panic!("unpaired brackets") };
                for (i, count) in self.values[counter.index()].iter_mut().enumerate() {
                    *count = numbers::binary(BinaryOp::Add, S32, *count, repeated(step, i));
                }
                self.next = *start;
                self.stay_below_end(counter);
            }
            _ => return false,
        }
        true
    }

    fn slot(&self, tile: Tile, slot: u32) -> u64 {
        let TileInfo { dtype, storage, first_slot, .. } = self.kernel[tile];
        let (slots, slot) = (&self.tiles[storage.index()], (first_slot + slot) as usize);
        if dtype.bits() < 8 { slots[slot / 2] >> (slot % 2 * 4) & 0xf } else { slots[slot] }
    }

    fn set_slot(&mut self, tile: Tile, slot: u32, bits: u64) {
        self.tiles[self.kernel[tile].storage.index()][(self.kernel[tile].first_slot + slot) as usize] = bits;
    }

    /// An axis of one element is repeated.
    fn element(&self, tile: Tile, at: [u32; 2]) -> u64 {
        let layout = &self.kernel[tile].layout;
        self.slot(tile, layout.slot(Axis::BOTH.map(|axis| at[axis] % layout.shape()[axis])))
    }

    fn source(&self, source: Source, at: [u32; 2]) -> u64 {
        match source {
            Source::Tile(tile) => self.element(tile, at),
            Source::Scalar(value) => self.get(value, 0),
        }
    }

    fn positions(&self, tile: Tile) -> impl Iterator<Item = [u32; 2]> + use<> {
        corners(self.kernel[tile].layout.shape(), [1, 1])
    }

    fn fill(&mut self, dst: Tile, mut element: impl FnMut(&Self, [u32; 2]) -> u64) {
        let elements: Vec<_> =
            self.positions(dst).map(|at| (self.kernel[dst].layout.slot(at), element(self, at))).collect();
        elements.into_iter().for_each(|(slot, bits)| self.set_slot(dst, slot, bits));
    }

    fn address_in_view(&self, place: Place, at: [u32; 2]) -> Option<i128> {
        let matrix = &self.kernel[place.view];
        let at = Axis::BOTH.map(|axis| self.integer(place.origin[axis], 0) + i128::from(place.offset[axis] + at[axis]));
        let index = at[matrix.contiguous.other()] * self.integer(matrix.stride, 0) + at[matrix.contiguous];
        let is_inside = Axis::BOTH.iter().all(|&axis| at[axis] < self.integer(matrix.extent[axis], 0));
        is_inside.then(|| self.integer(matrix.address, 0) + index * i128::from(matrix.dtype.bytes()))
    }

    fn address_of_slot(&self, tile: Tile, address: Value, offset: u32, at: [u32; 2]) -> Option<i128> {
        let TileInfo { dtype, layout, .. } = &self.kernel[tile];
        Some(self.integer(address, 0) + i128::from(offset + layout.slot(at) * dtype.bytes()))
    }

    fn on_tiles(&mut self, op: Op, memory: &mut Memory) -> bool {
        let kernel = self.kernel;
        let dtype = |tile: Tile| kernel[tile].dtype;
        match op {
            Op::ReadTile { dst, src, slot } => self.set(dst, |s, i| s.slot(src, slot + i as u32)),
            Op::WriteTile { dst, slot, src } => {
                (0..self.length(src)).for_each(|i| self.set_slot(dst, slot + i as u32, self.get(src, i)))
            }
            Op::Fill { dst, value } => self.fill(dst, |s, _| s.get(value, 0)),
            Op::Convert { dst, src } => {
                self.fill(dst, |s, at| numbers::cast(dtype(dst), dtype(src), s.element(src, at)))
            }
            Op::Map { dst, op, a, b } => {
                self.fill(dst, |s, at| numbers::binary(op, dtype(dst), s.source(a, at), s.source(b, at)))
            }
            Op::Accumulate { dst, a, b } => self.fill(dst, |s, at| {
                numbers::multiply_add(dtype(dst), s.source(a, at), s.source(b, at), s.element(dst, at))
            }),
            Op::Affine { dst, a, b, c } => self.fill(dst, |s, at| {
                let math = if matches!(dtype(dst), S32 | F64) { dtype(dst) } else { F32 };
                let value = |source| match source {
                    Source::Tile(tile) => numbers::cast(math, dtype(tile), s.element(tile, at)),
                    Source::Scalar(value) => numbers::cast(math, kernel[value].dtype, s.get(value, 0)),
                };
                let result = match (value(a), b.map(value), c.map(value)) {
                    (a, Some(b), Some(c)) => numbers::multiply_add(math, a, b, c),
                    (a, Some(b), None) => numbers::binary(BinaryOp::Mul, math, a, b),
                    (a, None, c) => c.map_or(a, |c| numbers::binary(BinaryOp::Add, math, a, c)),
                };
                numbers::cast(dtype(dst), math, result)
            }),
            Op::ReduceTile { dst, op, src } => self.fill(dst, |s, [row, col]| {
                let [rows, cols] = kernel[dst].layout.shape();
                let terms = s.positions(src).filter(|at| (at[0] % rows, at[1] % cols) == (row, col));
                terms
                    .map(|at| numbers::cast(dtype(dst), dtype(src), s.element(src, at)))
                    .reduce(|a, b| numbers::binary(op, dtype(dst), a, b))
                    .unwrap()
            }),
            Op::Mma { acc, a, b } => self.fill(acc, |s, [row, col]| {
                let factor = |tile, at| numbers::cast(dtype(acc), dtype(tile), s.element(tile, at));
                (0..kernel[a].layout.shape()[1]).fold(s.element(acc, [row, col]), |sum, k| {
                    numbers::multiply_add(dtype(acc), factor(a, [row, k]), factor(b, [k, col]), sum)
                })
            }),
            Op::ScaledMma { acc, a, b, scales } => self.fill(acc, |s, [row, col]| {
                let depth = kernel[a].layout.shape()[1];
                let factor = |tile, scales: Option<Tile>, k_axis: Axis, k, line| {
                    let element = numbers::cast(F32, dtype(tile), s.element(tile, k_axis.pair(k, line)));
                    scales.map_or(element, |scales| {
                        let group = k / (depth / kernel[scales].layout.shape()[k_axis]);
                        let scale = numbers::cast(F32, E8M0, s.element(scales, k_axis.pair(group, line)));
                        numbers::binary(BinaryOp::Mul, F32, element, scale)
                    })
                };
                (0..depth).fold(s.element(acc, [row, col]), |sum, k| {
                    let (left, right) =
                        (factor(a, scales[0], Axis::Col, k, row), factor(b, scales[1], Axis::Row, k, col));
                    numbers::multiply_add(F32, left, right, sum)
                })
            }),
            Op::Load { dst, from } => self.fill(dst, |s, at| memory.read(s.address_in_view(from, at), dtype(dst))),
            Op::LoadShared { dst, address, offset } => {
                self.fill(dst, |s, at| memory.read(s.address_of_slot(dst, address, offset, at), dtype(dst)))
            }
            Op::Store { src, to } => self
                .positions(src)
                .for_each(|at| memory.write(self.address_in_view(to, at), dtype(src), self.element(src, at))),
            Op::StoreShared { src, address, offset } => self.positions(src).for_each(|at| {
                memory.write(self.address_of_slot(src, address, offset, at), dtype(src), self.element(src, at))
            }),
            _ => return false,
        }
        true
    }
}

//! What each operation reads and writes, and how operations nest.

use super::hopper::{HopperOp, SharedMatrix};
use super::weights::WeightedProduct;
use super::*;

/// One operand of an operation.
pub(super) enum Slot<'a> {
    Read(&'a mut Value),
    Write(&'a mut Value),
    ReadTile(Tile),
    /// Other slots of its storage keep what they hold.
    WriteTile(Tile),
    View(&'a mut View),
}

struct Visitor<F>(F);

impl<F: FnMut(Slot)> Visitor<F> {
    fn read<'a>(&mut self, values: impl IntoIterator<Item = &'a mut Value>) -> &mut Self {
        values.into_iter().for_each(|value| self.0(Slot::Read(value)));
        self
    }

    fn write(&mut self, value: &mut Value) -> &mut Self {
        self.slot(Slot::Write(value))
    }

    fn slot(&mut self, slot: Slot) -> &mut Self {
        self.0(slot);
        self
    }

    fn read_tile(&mut self, tile: &Tile) -> &mut Self {
        self.slot(Slot::ReadTile(*tile))
    }

    fn write_tile(&mut self, tile: &Tile) -> &mut Self {
        self.slot(Slot::WriteTile(*tile))
    }

    fn address(&mut self, address: &mut Address) -> &mut Self {
        self.read([&mut address.base]).read(&mut address.offsets).read(&mut address.mask)
    }

    fn place(&mut self, place: &mut Place) -> &mut Self {
        self.slot(Slot::View(&mut place.view)).read(&mut place.origin)
    }

    fn source(&mut self, source: &mut Source) -> &mut Self {
        match source {
            Source::Tile(tile) => self.read_tile(tile),
            Source::Scalar(value) => self.read([value]),
        }
    }

    fn hopper(&mut self, op: &mut HopperOp) -> &mut Self {
        use HopperOp::*;
        match op {
            SharedMemory { dst, .. } => self.write(dst),
            InitBarriers { first, .. } => self.read([first]),
            Arrive { barrier, bytes } => self.read([barrier]).read(bytes),
            Wait { barrier, parity } => self.read([barrier, parity]),
            MakeMap { map, scratch, view, lines, .. } => self.read([map, scratch, lines]).slot(Slot::View(view)),
            CountIn { dst, counter, by } => self.read([counter]).read(by).write(dst),
            ArriveAfterCopies { barrier } => self.read([barrier]),
            TmaLoad { dst, map, from, barrier } => {
                self.read([&mut dst.address, &mut map.address, barrier]).read(&mut map.shift).place(from)
            }
            TmaStore { src, map, to } => self.read([&mut src.address, &mut map.address]).read(&mut map.shift).place(to),
            CopyAsync { to, from, mask, .. } => self.read([to, from, mask]),
            LoadShared { dst, from } => self.read([&mut from.address]).write_tile(dst),
            Fma { acc, a, b } => self.read_tile(a).read_tile(b).read_tile(acc).write_tile(acc),
            LoadOnce { dst, from } => self.place(from).write_tile(dst),
            MmaWeights(WeightedProduct { acc, a, b, scales, zero_points, .. }) => {
                self.read_tile(a).read_tile(b).read_tile(scales).read_tile(zero_points).read_tile(acc).write_tile(acc)
            }
            StoreShared { src, to: SharedMatrix { address, .. } } => self.read([address]).read_tile(src),
            Wgmma { acc, a, b, .. } => self.read([&mut a.address, &mut b.address]).read_tile(acc).write_tile(acc),
            SetRegisters(_) | WaitStores { .. } | SyncLanes | Publish | WaitWgmma { .. } => self,
        }
    }
}

impl Op {
    /// Visits the operands, those that are read first.
    pub(super) fn visit(&mut self, each: impl FnMut(Slot)) {
        use Op::*;
        let v = &mut Visitor(each);
        match self {
            Argument { dst, .. } | Builtin { dst, .. } | Import { dst, .. } | Iota { dst } => v.write(dst),
            Export { src, .. } => v.read([src]),
            Move { dst, src } | Cast { dst, src } | Bitcast { dst, src } | Reduce { dst, src, .. } => {
                v.read([src]).write(dst)
            }
            Unary { dst, a, .. } => v.read([a]).write(dst),
            Binary { dst, a, b, .. }
            | Test { dst, condition: Condition(a, _, b) }
            | Permute { dst, a, b, .. }
            | Shuffle { dst, src: a, index: b } => v.read([a, b]).write(dst),
            Fma { dst, a, b, c } | Select { dst, mask: a, a: b, b: c } => v.read([a, b, c]).write(dst),
            LoadVector { dst, from } => v.address(from).write(dst),
            StoreVector { src, to } => v.address(to).read([src]),
            PrefetchVector { at, .. } => v.address(at),
            Atomic { dst: None, at, src, expected, .. } => v.address(at).read([src]).read(expected),
            Atomic { dst: Some(dst), at, src, expected, .. } => v.address(at).read([src]).read(expected).write(dst),
            Loop { counter, start, end, step } => v.read([start, end, step]).write(counter),
            Do(Condition(a, _, b)) | If(Condition(a, _, b)) => v.read([a, b]),
            Fence | EndLoop | While | EndWhile | Else | EndIf | Barrier => v,
            ReadTile { dst, src, .. } => v.read_tile(src).write(dst),
            WriteTile { dst, src, .. } | Fill { dst, value: src } | LoadShared { dst, address: src, .. } => {
                v.read([src]).write_tile(dst)
            }
            ReduceTile { dst, src, .. } | Convert { dst, src } => v.read_tile(src).write_tile(dst),
            Map { dst, a, b, .. } => v.source(a).source(b).write_tile(dst),
            Accumulate { dst, a, b } => v.source(a).source(b).read_tile(dst).write_tile(dst),
            Affine { dst, a, b, c } => b.iter_mut().chain(c).fold(v.source(a), Visitor::source).write_tile(dst),
            Mma { acc, a, b } => v.read_tile(a).read_tile(b).read_tile(acc).write_tile(acc),
            ScaledMma { acc, a, b, scales } => {
                scales.iter().flatten().chain([&*a, &*b]).fold(v, Visitor::read_tile).read_tile(acc).write_tile(acc)
            }
            Load { dst, from } => v.place(from).write_tile(dst),
            Store { src, to } => v.place(to).read_tile(src),
            Prefetch { at, .. } => v.place(at),
            StoreShared { src, address, .. } => v.read([address]).read_tile(src),
            Hopper(op) => v.hopper(op),
        };
    }

    pub(crate) fn for_each_read(mut self, mut each: impl FnMut(Value)) {
        self.visit(|slot| {
            if let Slot::Read(value) = slot {
                each(*value);
            }
        });
    }

    /// The value that it writes.
    pub(crate) fn result(mut self) -> Option<Value> {
        let mut result = None;
        self.visit(|slot| {
            if let Slot::Write(value) = slot {
                result = Some(*value);
            }
        });
        result
    }

    pub(crate) fn opens(&self) -> bool {
        matches!(self, Op::Loop { .. } | Op::While | Op::If(_))
    }

    pub(crate) fn divides(&self) -> bool {
        matches!(self, Op::Else | Op::Do(_))
    }

    pub(crate) fn closes(&self) -> bool {
        matches!(self, Op::EndLoop | Op::EndWhile | Op::EndIf)
    }
}

impl Matrix {
    pub(super) fn values(&mut self) -> [&mut Value; 4] {
        let [rows, cols] = &mut self.extent;
        [&mut self.address, rows, cols, &mut self.stride]
    }
}

/// How the operations of a verified kernel nest.
pub(super) struct Nesting {
    /// The bracket that opens each operation's construct. `Else`, `Do` and the ends are inside their own.
    pub parent: Vec<Option<u32>>,
    /// Of each bracket but the last of a construct, the next.
    pub next: Vec<u32>,
}

impl Nesting {
    pub fn of(ops: &[Op]) -> Self {
        let (mut parent, mut next) = (Vec::with_capacity(ops.len()), vec![0; ops.len()]);
        // Each open construct's first bracket and its latest.
        let mut open: Vec<(u32, u32)> = Vec::new();
        for (index, op) in (0..).zip(ops) {
            parent.push(open.last().map(|construct| construct.0));
            if op.opens() {
                open.push((index, index));
            } else if let Some((_, latest)) = open.last_mut().filter(|_| op.divides() || op.closes()) {
                next[*latest as usize] = index;
                *latest = index;
                open.truncate(open.len() - usize::from(op.closes()));
            }
        }
        Self { parent, next }
    }

    /// The elements of the condition of the construct that opens at `index`. With more than one, it is divergent.
    pub fn width(&self, kernel: &Kernel, index: usize) -> u32 {
        match kernel.ops[index] {
            Op::Loop { counter, .. } => kernel[counter].length,
            Op::If(Condition(a, _, b)) | Op::Do(Condition(a, _, b)) => kernel[a].length.max(kernel[b].length),
            Op::While => self.width(kernel, self.next[index] as usize),
            _ => 1,
        }
    }
}

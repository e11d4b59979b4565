//! The text form, one line to an operation. This file says, once for printing and parsing, which words each has.

mod parse;
mod print;

use super::hopper::{self, HopperOp, Panels, SharedMatrix};
use super::weights::WeightedProduct;
use super::*;
use crate::layout::Axis;
use std::{fmt::Display, str::FromStr};

/// Writes each field as a word, or reads it from one.
trait Words {
    fn value(&mut self, value: &mut Value) -> &mut Self;
    fn tile(&mut self, tile: &mut Tile) -> &mut Self;
    fn view(&mut self, view: &mut View) -> &mut Self;
    fn source(&mut self, source: &mut Source) -> &mut Self;
    fn parameter(&mut self, index: &mut u32) -> &mut Self;
    fn pattern(&mut self, pattern: &mut Pattern) -> &mut Self;
    fn number<T: Display + FromStr>(&mut self, number: &mut T) -> &mut Self;
    fn choice<T: Copy>(&mut self, chosen: &mut T, all: &[T], name: fn(T) -> &'static str) -> &mut Self;
    fn keyword(&mut self, word: &str) -> &mut Self;
    /// A keyword that is written only if `is_present`. Returns whether it is there.
    fn flag(&mut self, word: &str, is_present: bool) -> bool;

    fn optional(&mut self, word: &str, value: &mut Option<Value>) -> &mut Self {
        if self.flag(word, value.is_some()) { self.value(value.get_or_insert(NO_VALUE)) } else { self }
    }

    fn optional_source(&mut self, word: &str, source: &mut Option<Source>) -> &mut Self {
        if self.flag(word, source.is_some()) {
            self.source(source.get_or_insert(Source::Scalar(NO_VALUE)))
        } else {
            self
        }
    }

    fn optional_tile(&mut self, word: &str, tile: &mut Option<Tile>) -> &mut Self {
        if self.flag(word, tile.is_some()) { self.tile(tile.get_or_insert(Tile(0, 0))) } else { self }
    }

    fn unless<T: Display + FromStr + PartialEq>(&mut self, usual: T, word: &str, number: &mut T) -> &mut Self {
        if self.flag(word, *number != usual) { self.number(number) } else { self }
    }

    fn pair(&mut self, [first, second]: &mut [u32; 2]) -> &mut Self {
        self.number(first).number(second)
    }

    fn dtype(&mut self, dtype: &mut DataType) -> &mut Self {
        self.choice(dtype, &DataType::ALL, DataType::name)
    }

    fn axis(&mut self, axis: &mut Axis) -> &mut Self {
        self.keyword("along").choice(axis, &Axis::BOTH, |axis| ["rows", "cols"][axis])
    }

    fn binary(&mut self, op: &mut BinaryOp) -> &mut Self {
        self.choice(op, BinaryOp::ALL, BinaryOp::name)
    }

    fn address(&mut self, at: &mut Address) -> &mut Self {
        self.choice(&mut at.space, Space::ALL, Space::name).value(&mut at.base).optional("offsets", &mut at.offsets);
        self.unless(0, "plus", &mut at.displacement)
            .unless(1, "align", &mut at.alignment)
            .optional("mask", &mut at.mask)
    }

    fn place(&mut self, Place { view, origin: [row, col], offset }: &mut Place) -> &mut Self {
        self.view(view).keyword("at").value(row).value(col);
        if self.flag("plus", *offset != [0, 0]) { self.pair(offset) } else { self }
    }

    fn matrix(&mut self, Matrix { dtype, address, extent: [rows, cols], contiguous, stride, access }: &mut Matrix) {
        self.dtype(dtype).value(address).keyword("shape").value(rows).value(cols).axis(contiguous);
        let name = |access| ["block", "dword", "element", "unaligned"][access as usize];
        self.keyword("stride").value(stride).choice(
            access,
            &[Access::Block, Access::Dword, Access::Element, Access::Unaligned],
            name,
        );
    }

    fn panels(&mut self, Panels { dtype, shape, contiguous }: &mut Panels) -> &mut Self {
        self.keyword("panels").dtype(dtype).pair(shape).axis(contiguous)
    }

    fn shared(&mut self, SharedMatrix { panels, address, offset }: &mut SharedMatrix) -> &mut Self {
        self.value(address).panels(panels);
        if self.flag("from", *offset != [0, 0]) { self.pair(offset) } else { self }
    }

    fn map(&mut self, map: &mut hopper::Map) -> &mut Self {
        self.value(&mut map.address).optional("shift", &mut map.shift)
    }

    fn switch(&mut self, word: &str, is_on: &mut bool) -> &mut Self {
        *is_on = self.flag(word, *is_on);
        self
    }

    /// All that follows an operation's name.
    fn operands(&mut self, op: &mut Op) -> &mut Self {
        use Op::*;
        match op {
            Argument { index, .. } => self.parameter(index),
            Builtin { which: super::Builtin::SubgroupId, .. } | Iota { .. } => self,
            Builtin {
                which: super::Builtin::GroupId(n) | super::Builtin::GroupCount(n) | super::Builtin::GridIndex(n),
                ..
            } => self.number(n),
            Import { port, .. } => self.number(port),
            Export { src, port } => self.number(port).value(src),
            Move { src, .. } | Cast { src, .. } | Bitcast { src, .. } | Unary { a: src, .. } => self.value(src),
            Binary { a, b, .. } | Test { condition: Condition(a, _, b), .. } | Shuffle { src: a, index: b, .. } => {
                self.value(a).value(b)
            }
            Fma { a, b, c, .. } | Select { mask: a, a: b, b: c, .. } | Loop { start: a, end: b, step: c, .. } => {
                self.value(a).value(b).value(c)
            }
            Permute { a, b, pattern, .. } => self.value(a).value(b).pattern(pattern),
            Reduce { op, src, .. } => self.binary(op).value(src),
            LoadVector { from, .. } => self.address(from),
            StoreVector { src, to } => self.value(src).address(to),
            PrefetchVector { at, bytes } => self.number(bytes).address(at),
            Atomic { op, at, src, expected, .. } => {
                self.choice(op, AtomicOp::ALL, AtomicOp::name).value(src).optional("expecting", expected).address(at)
            }
            Do(Condition(a, compare, b)) | If(Condition(a, compare, b)) => {
                self.value(a).choice(compare, Compare::ALL, Compare::name).value(b)
            }
            Fence | EndLoop | While | EndWhile | Else | EndIf | Barrier => self,
            ReadTile { src, slot, .. } => self.tile(src).number(slot),
            WriteTile { dst, slot, src } => self.tile(dst).number(slot).value(src),
            ReduceTile { dst, op, src } => self.tile(dst).binary(op).tile(src),
            Fill { dst, value } => self.tile(dst).value(value),
            Convert { dst, src } => self.tile(dst).tile(src),
            Map { dst, op, a, b } => self.tile(dst).binary(op).source(a).source(b),
            Accumulate { dst, a, b } => self.tile(dst).source(a).source(b),
            Affine { dst, a, b, c } => self.tile(dst).source(a).optional_source("times", b).optional_source("plus", c),
            Mma { acc, a, b } => self.tile(acc).tile(a).tile(b),
            ScaledMma { acc, a, b, scales: [of_a, of_b] } => {
                self.tile(acc).tile(a).optional_tile("times", of_a).tile(b).optional_tile("times", of_b)
            }
            Load { dst: tile, from: place } | Store { src: tile, to: place } => self.tile(tile).place(place),
            Prefetch { at, shape } => self.pair(shape).place(at),
            LoadShared { dst: tile, address, offset } | StoreShared { src: tile, address, offset } => {
                self.tile(tile).value(address).unless(0, "plus", offset)
            }
            Hopper(op) => self.hopper(op),
        }
    }

    fn hopper(&mut self, op: &mut HopperOp) -> &mut Self {
        use HopperOp::*;
        match op {
            SharedMemory { bytes: n, .. } | SetRegisters(n) | WaitStores { pending: n } | WaitWgmma { pending: n } => {
                self.number(n)
            }
            InitBarriers { first, count, arrivals } => self.value(first).number(count).number(arrivals),
            Arrive { barrier, bytes } => self.value(barrier).optional("bytes", bytes),
            Wait { barrier, parity } => self.value(barrier).value(parity),
            MakeMap { map, scratch, view, panels, lines, is_shifted } => {
                self.value(map).value(scratch).view(view).panels(panels).value(lines).switch("shifted", is_shifted)
            }
            TmaLoad { dst, map, from, barrier } => self.shared(dst).map(map).place(from).value(barrier),
            TmaStore { src, map, to } => self.shared(src).map(map).place(to),
            StoreShared { src, to } => self.tile(src).shared(to),
            CountIn { counter, by, .. } => self.value(counter).optional("by", by),
            ArriveAfterCopies { barrier } => self.value(barrier),
            CopyAsync { to, from, mask, bytes, displacements } => {
                self.number(bytes).value(to).value(from).value(mask).pair(displacements)
            }
            LoadShared { dst, from } => self.tile(dst).shared(from),
            SyncLanes | Publish => self,
            Wgmma { acc, a, b, depth, overwrites } => {
                self.tile(acc).shared(a).shared(b);
                let all = b.panels.shape[Axis::Row];
                *depth = if *depth == 0 { all } else { *depth };
                self.unless(all, "depth", depth).switch("overwrites", overwrites)
            }
            Fma { acc, a, b } => self.tile(acc).tile(a).tile(b),
            MmaWeights(WeightedProduct { acc, a, b, stored, scales, zero_points }) => self
                .tile(acc)
                .tile(a)
                .tile(b)
                .choice(stored, &DataType::TENSORS, DataType::name)
                .tile(scales)
                .tile(zero_points),
            LoadOnce { dst, from } => self.tile(dst).place(from),
        }
    }
}

/// Every operation, with operands that are yet to be read.
#[rustfmt::skip]
fn blanks() -> impl Iterator<Item = Op> {
    use {HopperOp::*, Op::*};
    let [dst, src, a, b, c] = [NO_VALUE; 5];
    let (tile, view, op, at, source) = (Tile(0, 0), View(0, 0), BinaryOp::Add, Address::global(a), Source::Scalar(a));
    let (place, condition) = (Place::new(view, [a, b]), Condition(a, Compare::Eq, b));
    let panels = Panels { dtype: DataType::F32, shape: [0, 0], contiguous: Axis::Col };
    let (shared, map) = (panels.at(a), hopper::Map { address: a, shift: None });
    let builtins = [super::Builtin::GroupId(0), super::Builtin::GroupCount(0), super::Builtin::SubgroupId, super::Builtin::GridIndex(0)];
    let common = [
        Argument { dst, index: 0 }, Import { dst, port: 0 }, Export { src, port: 0 }, Iota { dst }, Move { dst, src },
        Cast { dst, src }, Bitcast { dst, src }, Op::Fma { dst, a, b, c }, Select { dst, mask: c, a, b },
        Permute { dst, a, b, pattern: Pattern(0) }, Shuffle { dst, src, index: a }, Reduce { dst, op, src },
        LoadVector { dst, from: at }, StoreVector { src, to: at }, PrefetchVector { at, bytes: 0 },
        Atomic { dst: Some(dst), op: AtomicOp::Add, at, src, expected: None }, Fence,
        Loop { counter: dst, start: a, end: b, step: c }, EndLoop, While, Do(condition), EndWhile, If(condition), Else,
        EndIf, ReadTile { dst, src: tile, slot: 0 }, WriteTile { dst: tile, slot: 0, src },
        ReduceTile { dst: tile, op, src: tile }, Fill { dst: tile, value: a }, Convert { dst: tile, src: tile },
        Map { dst: tile, op, a: source, b: source }, Accumulate { dst: tile, a: source, b: source },
        Affine { dst: tile, a: source, b: None, c: None }, Mma { acc: tile, a: tile, b: tile }, Load { dst: tile, from: place }, Store { src: tile, to: place },
        ScaledMma { acc: tile, a: tile, b: tile, scales: [None; 2] },
        Prefetch { at: place, shape: [0, 0] }, Op::LoadShared { dst: tile, address: a, offset: 0 },
        Op::StoreShared { src: tile, address: a, offset: 0 }, Barrier,
    ];
    let hopper = [
        SharedMemory { dst, bytes: 0 }, SetRegisters(0), InitBarriers { first: a, count: 0, arrivals: 0 },
        Arrive { barrier: a, bytes: None }, Wait { barrier: a, parity: b },
        MakeMap { map: a, scratch: b, view, panels, lines: c, is_shifted: false }, ArriveAfterCopies { barrier: a },
        TmaLoad { dst: shared, map, from: place, barrier: b }, TmaStore { src: shared, map, to: place },
        WaitStores { pending: 0 }, CopyAsync { to: a, from: b, mask: c, bytes: 0, displacements: [0, 0] },
        HopperOp::StoreShared { src: tile, to: shared }, HopperOp::LoadShared { dst: tile, from: shared }, SyncLanes,
        Publish, Wgmma { acc: tile, a: shared, b: shared, depth: 0, overwrites: false }, WaitWgmma { pending: 0 },
        HopperOp::Fma { acc: tile, a: tile, b: tile }, CountIn { dst, counter: a, by: None },
        MmaWeights(WeightedProduct { acc: tile, a: tile, b: tile, stored: DataType::U8, scales: tile, zero_points: tile }),
        LoadOnce { dst: tile, from: place },
    ];
    common.into_iter()
        .chain(hopper.map(Hopper))
        .chain(builtins.map(|which| Builtin { dst, which }))
        .chain(UnaryOp::ALL.iter().map(move |&op| Unary { dst, op, a }))
        .chain(BinaryOp::ALL.iter().map(move |&op| Binary { dst, op, a, b }))
        .chain(Compare::ALL.iter().map(move |&compare| Test { dst, condition: Condition(a, compare, b) }))
}

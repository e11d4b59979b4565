//! Brings a step's inputs to the lanes of the sums that they go with.
//!
//! A matrix is loaded a block at a time, well ahead of its use. A *line*, which has a value for each row or for each
//! column, is loaded once. Whatever has groups or 4-bit elements is gathered.

use super::blocks::Block;
use super::output;
use super::steps::{Input, Step, is_single, late_scales};
use crate::gemm::interface::Gemm;
use crate::gemm::side_values::SideValues;
use crate::gemm::{Scalar, access};
use crate::ir::{Builder, Matrix, Operand, Place, Source, Tile, Value, View};
use crate::layout::{Axis, Layout};
use crate::types::DataType::{self, S32};
use smallvec::SmallVec;
use std::collections::VecDeque;

/// The lines that stay in registers from block to block. Further ones are read again for each.
pub(super) const HELD_LINES: usize = 4;
/// The fewest values of a line that are loaded, or converted, together.
const LEAST_CHUNK: u32 = 16;

/// An input's values for one piece.
pub(super) enum Loaded {
    Scalar(Value),
    Tile(Tile),
    /// One for each of the piece's vectors.
    Values(SmallVec<[Value; 8]>),
}

impl Loaded {
    /// As the source of an operation on a whole tile.
    pub fn whole(&self) -> Option<Source> {
        match *self {
            Self::Scalar(value) => Some(Source::Scalar(value)),
            Self::Tile(tile) => Some(Source::Tile(tile)),
            Self::Values(_) => None,
        }
    }

    pub fn vector(&self, b: &mut Builder, index: usize, slot: u32, length: u32) -> Value {
        match self {
            Self::Scalar(value) => *value,
            Self::Tile(tile) => b.read_tile(*tile, slot, length),
            Self::Values(values) => values[index],
        }
    }
}

#[derive(Clone, Copy)]
enum Way {
    Single(Value),
    /// With whether it is C.
    Matrix(View, bool),
    /// On Xe: a tile of all that the blocks need along the axis, from this offset on.
    Line(Tile, Axis, u32),
    /// On Hopper: a line along the axis, as a matrix in which each lane finds its own copy.
    Repeated(View, Axis),
    Gathered(SideValues),
    /// The index of the batch's first element, and C's leading dimension.
    Index(Value, Value),
}

/// What is done to values once they have the step's type.
#[derive(Clone, Copy)]
enum Change {
    None,
    Times(Value),
    Invert,
}

/// Names values that several vectors share: their first row and column, and how many they are.
type Key = ([u32; 2], u32);

pub(super) struct Reader {
    way: Way,
    change: Change,
    dtype: DataType,
    /// What this piece has used, and the piece that last had its columns.
    known: Vec<(Key, Value)>,
    keeps: bool,
}

impl Reader {
    /// For each input of each step.
    pub fn all(b: &mut Builder, gemm: &Gemm, steps: &[Step], blocks: &[Block]) -> Vec<Self> {
        let (mut readers, mut lines) = (Vec::new(), 0);
        for step in steps {
            for &input in &step.inputs {
                let is_line = input.values(&gemm.problem).is_some_and(|it| !it.is_matrix() && !is_single(&it));
                lines += usize::from(is_line);
                readers.push(Self::new(b, gemm, input, step.input_type(), blocks, is_line && lines <= HELD_LINES));
            }
        }
        readers
    }

    fn new(b: &mut Builder, gemm: &Gemm, input: Input, dtype: DataType, blocks: &[Block], keeps: bool) -> Self {
        let change = match input {
            Input::Factor(_) => common_factor(b, gemm, dtype).map_or(Change::None, Change::Times),
            Input::Reciprocal(_) => Change::Invert,
            _ => Change::None,
        };
        let reader = |way| Self { way, change, dtype, known: Vec::new(), keeps };
        match (input, input.side().and_then(|side| gemm.side(side))) {
            (Input::Old(stored), _) => reader(old(b, gemm, stored)),
            (Input::Index, _) => reader(index(b, gemm)),
            (_, None) => {
                reader(Way::Single(if let Change::Times(factor) = change { factor } else { 1.value(b, dtype) }))
            }
            (_, Some(side)) if is_single(&side.values) => {
                let (value, reader) = (side.only_value(b), reader(Way::Gathered(*side)));
                Self { way: Way::Single(reader.prepared(b, value)), ..reader }
            }
            (_, Some(side)) => reader(varying(b, gemm, side, blocks, keeps)),
        }
    }

    /// Whether a vector is best only one row, which then takes a scalar.
    pub fn prefers_rows(&self) -> bool {
        matches!(self.way, Way::Line(_, Axis::Row, _))
    }

    fn prepared(&self, b: &mut Builder, stored: Value) -> Value {
        let value = b.saturate(self.dtype, stored);
        match self.change {
            Change::None => value,
            Change::Times(factor) => b.mul(value, factor),
            Change::Invert => {
                let one = 1.value(b, self.dtype);
                b.div(one, value)
            }
        }
    }

    fn shared(&mut self, b: &mut Builder, key: Key, make: impl FnOnce(&mut Self, &mut Builder) -> Value) -> Value {
        if let Some(known) = self.known.iter().find(|known| known.0 == key) {
            return known.1;
        }
        let value = make(self, b);
        self.known.push((key, value));
        value
    }

    /// For the piece at `corner` of `block`. `fetched` is the block's part of a matrix.
    pub fn read(
        &mut self,
        b: &mut Builder,
        block: &Block,
        corner: [u32; 2],
        fetched: Option<Tile>,
        runs: &[(u32, u32)],
    ) -> Loaded {
        let (layout, place) = (b[block.pieces[0]].layout, block.place.moved(corner));
        if corner == [0, 0] {
            // Blocks run down the columns, so only what does not vary along them is of further use.
            let is_useful = |[row, col]: [u32; 2]| row == 0 && col >= place.offset[1];
            self.known.retain(|known| self.keeps && is_useful(known.0.0) && block.place.offset[0] > 0);
        }
        let tile = match (self.way, fetched) {
            (Way::Single(value), _) => return Loaded::Scalar(value),
            (_, Some(whole)) if block.pieces.len() > 1 => Some(b.part(whole, corner, layout.shape())),
            (Way::Repeated(view, axis), _) => Some(load_repeated(b, view, axis, &layout, place)),
            _ => fetched,
        };
        if let (Way::Matrix(..), Change::None, Some(tile)) = (self.way, self.change, tile) {
            return Loaded::Tile(b.converted(tile, self.dtype, layout));
        }
        let tile = tile.map(|tile| if fetched.is_some() { b.converted(tile, self.dtype, layout) } else { tile });
        Loaded::Values(runs.iter().map(|&run| self.vector(b, &layout, place, tile, run)).collect())
    }

    fn vector(
        &mut self,
        b: &mut Builder,
        layout: &Layout,
        place: Place,
        tile: Option<Tile>,
        (slot, length): (u32, u32),
    ) -> Value {
        let (inside, start) = (layout.position(slot), place.moved(layout.position(slot)).offset);
        let coordinates = |b: &mut Builder| {
            let in_vector = b.positions(layout, 0, length);
            Axis::BOTH.map(|axis| {
                let first = b.add(place.origin[axis], start[axis]);
                b.add(in_vector[axis], first)
            })
        };
        match (self.way, tile) {
            (Way::Line(line, axis, first), _) => self.shared(b, (axis.pair(start[axis], 0), length), |this, b| {
                let at: Vec<u32> = (0..length).map(|lane| start[axis] - first + layout.position(lane)[axis]).collect();
                let size = (1u32 << (32 - (at[0] ^ at[at.len() - 1]).leading_zeros())).max(LEAST_CHUNK);
                let chunk = this.shared(b, (axis.pair(first + at[0] / size * size, 0), 0), |this, b| {
                    let stored = b.read_tile(line, at[0] / size * size, size);
                    this.prepared(b, stored)
                });
                let count = if at[0] == at[at.len() - 1] { 1 } else { at.len() };
                b.permute(chunk, chunk, &at[..count].iter().map(|at| at % size).collect::<Vec<_>>())
            }),
            (Way::Repeated(_, axis), Some(tile)) => self.shared(b, (axis.pair(start[axis], 0), length), |this, b| {
                let stored = b.read_tile(tile, layout.slot(axis.pair(inside[axis], 0)), length);
                this.prepared(b, stored)
            }),
            (Way::Gathered(side), _) => {
                let key = Axis::BOTH.map(|axis| if side.values.varies_along(axis) { start[axis] } else { 0 });
                self.shared(b, (key, length), |this, b| {
                    let at = coordinates(b);
                    let stored = side.gather(b, at);
                    this.prepared(b, stored)
                })
            }
            (Way::Index(first, ld), _) => {
                let [row, col] = coordinates(b);
                let line = b.mad(row, ld, first);
                b.add(line, col)
            }
            (_, tile) => {
                let stored = b.read_tile(tile.expect("a matrix has been fetched"), slot, length);
                self.prepared(b, stored)
            }
        }
    }
}

/// Alpha, times the scales of A and B that have one value.
fn common_factor(b: &mut Builder, gemm: &Gemm, dtype: DataType) -> Option<Value> {
    let singles = late_scales(&gemm.problem).filter(|(_, scales)| is_single(scales));
    let mut factors: SmallVec<[Value; 3]> =
        singles.filter_map(|(side, _)| gemm.side(side)).map(|side| side.only_value(b)).collect();
    factors.extend((gemm.problem.alpha != Scalar::One).then_some(gemm.alpha));
    factors.into_iter().fold(None, |product, factor| {
        let factor = b.saturate(dtype, factor);
        Some(product.map_or(factor, |product| b.mul(product, factor)))
    })
}

fn old(b: &mut Builder, gemm: &Gemm, dtype: DataType) -> Way {
    let matrix = b[gemm.c];
    if dtype.bits() >= 8 {
        return Way::Matrix(if dtype == matrix.dtype { gemm.c } else { b.view(Matrix { dtype, ..matrix }) }, true);
    }
    Way::Gathered(SideValues::of_pairs(b, dtype, matrix, [gemm.m, gemm.n]))
}

fn index(b: &mut Builder, gemm: &Gemm) -> Way {
    let dtype = gemm.problem.c.dtype;
    let [first, stride] = [gemm.batch_offsets[2], b[gemm.c].stride].map(|wide| b.cast(S32, wide));
    Way::Index(first, b.mul(stride, 8 * dtype.bytes() / dtype.bits()))
}

fn varying(b: &mut Builder, gemm: &Gemm, side: &SideValues, blocks: &[Block], is_held: bool) -> Way {
    let (values, along) = (&side.values, side.values.contiguous());
    let is_on_xe = gemm.target.xe().is_some();
    let is_loaded = values.is_matrix() || is_held || !is_on_xe;
    if values.dtype.bits() < 8 || values.group.iter().any(|&group| group > 1) || !is_loaded {
        return Way::Gathered(*side);
    }
    let matrix = side.matrix(b, access::beside_c(values, &gemm.problem, b[gemm.c].access));
    if values.is_matrix() {
        return Way::Matrix(b.view(matrix), false);
    }
    if !is_on_xe {
        let extent = along.pair(matrix.extent[along], b.s32(i32::MAX as u32));
        return Way::Repeated(b.view(Matrix { extent, ..matrix }), along);
    }
    // Nothing steps by the stride of one line, but a 2D block needs one that would do.
    let view = b.view(Matrix { stride: b[gemm.c].stride, ..matrix });
    let offsets = || blocks.iter().map(|block| block.place.offset[along]);
    let (first, last) = (offsets().min().unwrap_or(0), offsets().max().unwrap_or(0));
    let length = (last - first + blocks[0].layout.shape()[along]).next_power_of_two().max(LEAST_CHUNK);
    let (tile, zero) = (b.tile(values.dtype, Layout::dense(&[(along, length)])), b.s32(0));
    b.load(tile, Place::new(view, along.pair(blocks[0].place.origin[along], zero)).moved(along.pair(first, 0)));
    Way::Line(tile, along, first)
}

/// The slots of `layout` that have its first elements across the line, in each of a warp's lanes.
fn load_repeated(b: &mut Builder, view: View, along: Axis, layout: &Layout, place: Place) -> Tile {
    const LANES: u32 = 32;
    let modes = |axis: Axis| -> SmallVec<[(u32, u32); 4]> {
        let most = |stride: u32| if axis == along { u32::MAX } else { (LANES / stride).max(1) };
        layout.modes(axis).iter().map(|mode| (mode.size.min(most(mode.stride)), mode.stride)).collect()
    };
    let (tile, zero) = (b.tile(b[view].dtype, Layout::new(&modes(Axis::Row), &modes(Axis::Col))), b.s32(0));
    b.load(tile, Place::new(view, along.pair(place.origin[along], zero)).moved(along.pair(place.offset[along], 0)));
    tile
}

/// The loads of matrices, in the order of their use.
pub(super) struct Fetches<'a> {
    blocks: &'a [Block],
    views: SmallVec<[(View, bool); 4]>,
    /// How many are in registers at once.
    window: usize,
    started: usize,
    waiting: VecDeque<Tile>,
}

impl<'a> Fetches<'a> {
    pub fn new(readers: &[Reader], blocks: &'a [Block], window: u32) -> Self {
        let views = readers
            .iter()
            .filter_map(|reader| if let Way::Matrix(view, is_c) = reader.way { Some((view, is_c)) } else { None });
        Self { blocks, views: views.collect(), window: window as usize, started: 0, waiting: VecDeque::new() }
    }

    /// The next block's part of each of one step's inputs that is a matrix. Starts the loads that then have room.
    pub fn take(&mut self, b: &mut Builder, gemm: &Gemm, readers: &[Reader]) -> SmallVec<[Option<Tile>; 2]> {
        let is_matrix = |reader: &Reader| matches!(reader.way, Way::Matrix(..));
        let wanted = self.window.max(readers.iter().filter(|reader| is_matrix(reader)).count());
        while self.waiting.len() < wanted && self.started < self.blocks.len() * self.views.len() {
            let (block, (view, is_c)) =
                (&self.blocks[self.started / self.views.len()], self.views[self.started % self.views.len()]);
            let tile = b.tile(b[view].dtype, block.layout);
            let place = Place { view, ..block.place };
            let place = if is_c { output::in_memory(b, gemm, place) } else { place };
            b.load(tile, place);
            self.waiting.push_back(tile);
            self.started += 1;
        }
        readers.iter().map(|reader| if is_matrix(reader) { self.waiting.pop_front() } else { None }).collect()
    }
}

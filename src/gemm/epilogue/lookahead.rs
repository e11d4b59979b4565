//! Prefetches what the epilogue will read, while the main loop runs.
//!
//! All work-groups reach their epilogues at about one time, and would then wait for memory together. A large tile of a
//! matrix is too much to ask for at once, as A and B would queue behind it. So the last iterations each ask for one row.

use super::steps::{Input, Steps, is_single, late_scales};
use crate::gemm::interface::Gemm;
use crate::gemm::schedule::Depth;
use crate::gemm::{Grouped, access};
use crate::ir::{Access, Address, Builder, Compare, MAX_PREFETCH_BYTES, Matrix, Place, Value, Variable};
use crate::layout::Axis;
use crate::types::DataType::{S64, U32, U64};
use smallvec::SmallVec;

/// Of each kind. Longer chains have enough work of their own to wait behind.
const MOST_INPUTS: usize = 4;
/// The elements of a tile that is asked for before the loop, whose iterations are too quick to spare a branch.
const SMALL_TILE: u32 = 256;

/// A matrix that is left for the last iterations.
struct Rows {
    next: Variable,
    pitch: Value,
    bytes: u32,
}

pub(in crate::gemm) struct Lookahead {
    matrices: SmallVec<[Rows; MOST_INPUTS]>,
    /// Of the tile, within C.
    rows: Value,
}

impl Lookahead {
    /// Asks for all that is small, for the subgroup whose tile is at `origin`.
    pub fn begin(b: &mut Builder, gemm: &Gemm, origin: [Value; 2]) -> Self {
        let (problem, tile) = (&gemm.problem, [gemm.strategy.tile[0], gemm.strategy.tile[1]]);
        let mut this = Self { matrices: SmallVec::new(), rows: origin[0] };
        if !gemm.target.xe().is_some_and(|generation| generation.has_lsc) {
            return this;
        }
        let steps = Steps::new(problem, problem.accumulator_type());
        let singles = late_scales(problem).filter(|(_, scales)| is_single(scales)).map(|(side, _)| Input::Side(side));
        let (mut lines, mut matrices) = (0, 0);
        for input in steps.all.iter().flat_map(|step| step.inputs.iter().copied()).chain(singles) {
            let is_plain = |it: &Grouped| !it.is_host && it.dtype.bits() >= 8 && it.group.iter().all(|&size| size <= 1);
            let Some(values) = input.values(problem).filter(is_plain) else { continue };
            let (side, along) = (input.side().and_then(|side| gemm.side(side)), values.contiguous());
            let count = if values.is_matrix() { &mut matrices } else { &mut lines };
            *count += 1;
            if *count > MOST_INPUTS
                || values.is_matrix() && (along == Axis::Row || side.is_none() && problem.c.is_packed)
            {
                continue;
            }
            let access = access::beside_c(&values, problem, b[gemm.c].access);
            let matrix = side.map_or(b[gemm.c], |side| side.matrix(b, access));
            let zero = b.s32(0);
            if !values.is_matrix() {
                let (first, count) = if is_single(&values) { (zero, 1) } else { (origin[along], tile[along]) };
                let address = nearest(b, &matrix, along.pair(first, zero));
                prefetch(b, address, &matrix, count);
            } else if tile[0] * tile[1] <= SMALL_TILE {
                whole_tile(b, gemm, matrix, origin, tile);
            } else {
                let (first, pitch) = (nearest(b, &matrix, origin), b.mul(matrix.stride, matrix.dtype.bytes()));
                this.matrices.push(Rows { next: b.variable(first), pitch, bytes: bytes(&matrix, tile[1]) });
            }
        }
        if !this.matrices.is_empty() {
            let room = b.sub(gemm.m, origin[0]);
            let room = b.max(room, 0);
            this.rows = b.min(room, tile[0]);
        }
        this
    }

    /// In the iteration that sums `iteration` of `depth` from `k` on.
    pub fn step(&self, b: &mut Builder, depth: Depth, k: Value, iteration: u32) {
        if self.matrices.is_empty() {
            return;
        }
        let (end, late) = (b.add(depth.start, depth.length), b.mul(self.rows, iteration));
        let last = b.sub(end, 1);
        // An iteration past the end seems far from it.
        let [left, late] = [b.sub(last, k), late].map(|it| b.cast(U32, it));
        let is_late = b.compare(left, Compare::Lt, late);
        b.when(is_late, |b| {
            for &Rows { next, pitch, bytes } in &self.matrices {
                let address = b.read(next);
                b.prefetch_vector(Address::global(address), bytes);
                let below = b.add(address, pitch);
                b.assign(next, below);
            }
        });
    }
}

/// The address of the element at `at`, or of the nearest that the matrix has.
fn nearest(b: &mut Builder, matrix: &Matrix, at: [Value; 2]) -> Value {
    let [index, line] = [matrix.contiguous, matrix.contiguous.other()].map(|axis| {
        let last = b.sub(matrix.extent[axis], 1);
        let inside = b.min(at[axis], last);
        b.cast(U64, inside)
    });
    let element = b.mad(line, matrix.stride, index);
    b.mad(element, matrix.dtype.bytes(), matrix.address)
}

fn bytes(matrix: &Matrix, elements: u32) -> u32 {
    (elements * matrix.dtype.bytes()).next_power_of_two().min(MAX_PREFETCH_BYTES)
}

fn prefetch(b: &mut Builder, address: Value, matrix: &Matrix, elements: u32) {
    b.prefetch_vector(Address::global(address), bytes(matrix, elements));
}

fn whole_tile(b: &mut Builder, gemm: &Gemm, matrix: Matrix, origin: [Value; 2], tile @ [rows, cols]: [u32; 2]) {
    if matrix.access == Access::Block && gemm.target.xe().is_some_and(|generation| generation.has_block_2d) {
        let view = b.view(matrix);
        return b.prefetch(Place::new(view, origin), tile);
    }
    let first = nearest(b, &matrix, origin);
    if rows == 1 {
        return prefetch(b, first, &matrix, cols);
    }
    // A lane for each row, which is seldom more than a cache line.
    let (lanes, room) = (b.iota(rows.next_power_of_two()), b.sub(gemm.m, origin[0]));
    let last = b.sub(room, 1);
    let (last, pitch) = (b.max(last, 0), b.mul(matrix.stride, matrix.dtype.bytes()));
    let inside = b.min(lanes, last);
    let [inside, pitch] = [inside, pitch].map(|it| b.cast(S64, it));
    let offsets = b.mul(inside, pitch);
    b.prefetch_vector(Address::global(first).at(offsets), 1);
}

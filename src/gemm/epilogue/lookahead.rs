//! Prefetches what the epilogue will read, while the main loop runs.
//!
//! All work-groups reach their epilogues at about one time, and would then wait for memory together. A tile of a matrix
//! is too much to ask for at once, as A and B would queue behind it. So the last iterations each ask for one row.

use super::steps::{Input, Steps, is_single};
use crate::gemm::interface::Gemm;
use crate::gemm::schedule::Depth;
use crate::ir::{Access, Address, Builder, Compare, MAX_PREFETCH_BYTES, Matrix, Value};
use crate::layout::Axis;
use crate::types::DataType::U64;
use smallvec::SmallVec;

/// Of each kind. Longer chains have enough work of their own to wait behind.
const MOST_INPUTS: usize = 4;
/// The rows of a tile that is small enough to ask for before the loop.
const FEW_ROWS: u32 = 4;

pub(in crate::gemm) struct Lookahead {
    /// Those that are left for the last iterations.
    matrices: SmallVec<[Matrix; MOST_INPUTS]>,
    origin: [Value; 2],
    tile: [u32; 2],
}

impl Lookahead {
    /// Asks for all that is small, for the subgroup whose tile is at `origin`.
    pub fn begin(b: &mut Builder, gemm: &Gemm, origin: [Value; 2]) -> Self {
        let [m, n, _] = gemm.strategy.tile;
        let mut this = Self { matrices: SmallVec::new(), origin, tile: [m, n] };
        if !gemm.target.xe().is_some_and(|generation| generation.has_lsc) {
            return this;
        }
        let steps = Steps::new(&gemm.problem, gemm.problem.accumulator_type());
        let mut inputs: SmallVec<[Input; 8]> = steps.all.iter().flat_map(|step| step.inputs.clone()).collect();
        inputs
            .extend(super::steps::late_scales(&gemm.problem).filter(|it| is_single(&it.1)).map(|it| Input::Side(it.0)));
        let mut small = 0;
        for input in inputs {
            let Some(values) = input.values(&gemm.problem) else { continue };
            if values.is_host || values.dtype.bits() < 8 || values.group.iter().any(|&size| size > 1) {
                continue;
            }
            let side = input.side().and_then(|side| gemm.side(side));
            let is_plain = values.contiguous() == Axis::Col && (side.is_some() || !gemm.problem.c.is_packed);
            if values.is_matrix() && is_plain && this.matrices.len() < MOST_INPUTS {
                this.matrices.push(side.map_or(b[gemm.c], |side| side.matrix(b, Access::Element)));
            } else if let Some(side) = side.filter(|_| !values.is_matrix() && small < MOST_INPUTS) {
                let (line, zero, along) = (side.matrix(b, Access::Element), b.s32(0), values.contiguous());
                let (first, count) = if is_single(&values) { (zero, 1) } else { (origin[along], this.tile[along]) };
                prefetch(b, &line, along.pair(first, zero), count);
                small += 1;
            }
        }
        if m <= FEW_ROWS {
            for row in 0..m {
                let row = b.s32(row);
                this.row(b, row);
            }
            this.matrices.clear();
        }
        this
    }

    /// In the iteration that sums `iteration` of `depth` from `k` on.
    pub fn step(&self, b: &mut Builder, depth: Depth, k: Value, iteration: u32) {
        if self.matrices.is_empty() {
            return;
        }
        let done = b.sub(k, depth.start);
        let left = b.sub(depth.length, done);
        let is_late = b.compare(left, Compare::Le, self.tile[0] * iteration);
        b.when(is_late, |b| {
            let (rows, iterations) = (b.s32(self.tile[0]), b.div_ceil(left, iteration));
            let row = b.sub(rows, iterations);
            self.row(b, row);
        });
    }

    fn row(&self, b: &mut Builder, row: Value) {
        for matrix in &self.matrices {
            let row = b.add(self.origin[0], row);
            prefetch(b, matrix, [row, self.origin[1]], self.tile[1]);
        }
    }
}

/// `count` neighbours from `at` on, or from the nearest element that the matrix has.
fn prefetch(b: &mut Builder, matrix: &Matrix, at: [Value; 2], count: u32) {
    let [index, line] = [matrix.contiguous, matrix.contiguous.other()].map(|axis| {
        let last = b.sub(matrix.extent[axis], 1);
        let inside = b.min(at[axis], last);
        b.cast(U64, inside)
    });
    let (bytes, element) = (matrix.dtype.bytes(), b.mad(line, matrix.stride, index));
    let address = b.mad(element, bytes, matrix.address);
    b.prefetch_vector(
        Address::global(address).aligned(bytes),
        (count * bytes).next_power_of_two().min(MAX_PREFETCH_BYTES),
    );
}

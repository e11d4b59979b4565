//! The reference product, in f64, which is exact for integers. It works from the problem as the user wrote it, and
//! shares nothing with the library or with [`crate::mapping`].

use crate::data::Values;
use crate::matmul::{DST, Matmul, SRC, WEI, row_major_strides};
use ndarray::{Array2, linalg::general_mat_mul};
use rayon::prelude::*;

/// Rows, columns and depth of a block. Blocks bound the memory, and are large enough to repay making their inputs.
const BLOCK: [usize; 3] = [512, 512, 256];

/// One element of `src × wei`.
pub struct Sum {
    /// Row-major, in dst.
    pub index: usize,
    pub value: f64,
    /// The product of the norms of its row and its column, which no partial sum can exceed.
    pub bound: f64,
}

/// Some axes of dst, each with its size and its row-major strides in src, wei and dst.
#[derive(Default)]
struct Axes(Vec<(usize, [usize; 3])>);

impl Axes {
    fn len(&self) -> usize {
        self.0.iter().map(|axis| axis.0).product()
    }

    fn offsets(&self, mut position: usize) -> [usize; 3] {
        self.0.iter().rev().fold([0; 3], |offsets, &(size, strides)| {
            let along = position % size;
            position /= size;
            [SRC, WEI, DST].map(|role| offsets[role] + along * strides[role])
        })
    }
}

/// Gives each block's sums to `judge`, in parallel.
pub fn judge_blocks<'a, T: Send>(
    matmul: &'a Matmul,
    inputs: &'a [Values; 3],
    judge: impl Fn(&mut dyn Iterator<Item = Sum>) -> T + Send + Sync + 'a,
) -> impl ParallelIterator<Item = T> + 'a {
    let (rank, k) = (matmul.rank(), matmul.k());
    let shapes = matmul.tensors.each_ref().map(|tensor| &tensor.shape);
    let strides = shapes.map(|shape| row_major_strides(shape));
    let n = shapes[DST][rank - 1];

    // Rows that meet the same weights go together, whichever batch they are in.
    let (mut batches, mut rows) = (Axes::default(), Axes::default());
    for axis in 0..rank - 2 {
        let steps = [SRC, WEI, DST].map(|role| if shapes[role][axis] == 1 { 0 } else { strides[role][axis] });
        let axes = if shapes[WEI][axis] == 1 { &mut rows } else { &mut batches };
        axes.0.push((shapes[DST][axis], steps));
    }
    rows.0.push((shapes[DST][rank - 2], [k, 0, n]));

    let (row_blocks, col_blocks) = (rows.len().div_ceil(BLOCK[0]), n.div_ceil(BLOCK[1]));
    (0..batches.len() * row_blocks * col_blocks).into_par_iter().map(move |block| {
        let batch = batches.offsets(block / col_blocks / row_blocks);
        let (first_row, first_col) = (block / col_blocks % row_blocks * BLOCK[0], block % col_blocks * BLOCK[1]);
        let rows: Vec<_> = (first_row..rows.len().min(first_row + BLOCK[0])).map(|row| rows.offsets(row)).collect();
        let width = BLOCK[1].min(n - first_col);

        let mut sums = Array2::zeros((rows.len(), width));
        let (mut row_squares, mut col_squares) = (vec![0.0; rows.len()], vec![0.0; width]);
        for first in (0..k).step_by(BLOCK[2]) {
            let depth = BLOCK[2].min(k - first);
            let a = Array2::from_shape_fn((rows.len(), depth), |(row, step)| {
                inputs[SRC].get(batch[SRC] + rows[row][SRC] + first + step)
            });
            let b = Array2::from_shape_fn((depth, width), |(step, col)| {
                inputs[WEI].get(batch[WEI] + (first + step) * n + first_col + col)
            });
            general_mat_mul(1.0, &a, &b, 1.0, &mut sums);
            row_squares.iter_mut().zip(a.rows()).for_each(|(total, row)| *total += row.dot(&row));
            for row in b.rows() {
                col_squares.iter_mut().zip(row).for_each(|(total, value)| *total += value * value);
            }
        }
        judge(&mut sums.indexed_iter().map(|((row, col), &value)| Sum {
            index: batch[DST] + rows[row][DST] + first_col + col,
            value,
            bound: f64::sqrt(row_squares[row] * col_squares[col]),
        }))
    })
}

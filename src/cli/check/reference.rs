//! The reference product, in f64, which is exact for integers. It works from the problem as the user wrote it, and
//! shares nothing with the library or with [`crate::mapping`].

use super::view::{Line, View};
use crate::data::Values;
use crate::matmul::{DST, Kind, Matmul, SRC, WEI};
use ndarray::{Array2, linalg::general_mat_mul};
use rayon::prelude::*;

/// Rows, columns and depth of a block. Blocks bound the memory, and are large enough to repay making their inputs.
const BLOCK: [usize; 3] = [256, 512, 128];

/// Some sums, in which the zero points of src and wei, and their scales that vary along k, are counted.
pub struct Block {
    pub lines: Vec<Line>,
    pub first_column: usize,
    pub sums: Array2<f64>,
    /// Of each row of src and each column of wei. No partial sum can exceed the product of the two.
    pub norms: [Vec<f64>; 2],
}

/// src or wei as the terms of the sums.
struct Terms<'a> {
    values: View<'a>,
    zero_points: Option<View<'a>>,
    scales: Option<View<'a>>,
}

impl<'a> Terms<'a> {
    fn new(matmul: &Matmul, values: &'a [Values], role: usize) -> Self {
        Self {
            values: View::of_tensor(matmul, role, &values[role]),
            zero_points: View::of_companion(matmul, Kind::ZeroPoints(role), values),
            scales: View::of_companion(matmul, Kind::Scales(role), values).filter(|_| matmul.scales_along_k(role)),
        }
    }

    fn block(&mut self, lines: impl ExactSizeIterator<Item = Line>, first: usize, width: usize) -> Array2<f64> {
        let mut terms = Vec::with_capacity(lines.len() * width);
        for line in lines {
            let start = terms.len();
            terms.extend_from_slice(self.values.run(line, first, width));
            if let Some(view) = &mut self.zero_points {
                terms[start..].iter_mut().zip(view.run(line, first, width)).for_each(|(term, zero)| *term -= zero);
            }
            if let Some(view) = &mut self.scales {
                terms[start..].iter_mut().zip(view.run(line, first, width)).for_each(|(term, scale)| *term *= scale);
            }
        }
        Array2::from_shape_vec((terms.len() / width, width), terms).expect("every row is whole")
    }
}

/// The batch index of the `position`th combination of these axes, each with its size and its step in that index.
fn batch_index(axes: &[(usize, usize)], position: usize) -> usize {
    axes.iter().fold((0, position), |(index, rest), (size, step)| (index + rest % size * step, rest / size)).0
}

pub fn blocks<'a>(matmul: &'a Matmul, values: &'a [Values]) -> impl ParallelIterator<Item = Block> + 'a {
    let [m, n, k] = matmul.extents();
    // Rows that meet the same weights go together, whichever batch they are in.
    let (mut shared, mut own, mut step) = (Vec::new(), Vec::new(), 1);
    for (axis, &size) in matmul.tensors[DST].shape.iter().enumerate().rev().skip(2) {
        let of_weights = matmul.companions.iter().filter(|it| it.kind.role() == WEI).map(|it| &it.tensor);
        let is_shared = of_weights.chain([&matmul.tensors[WEI]]).all(|tensor| tensor.shape[axis] == 1);
        (if is_shared { &mut shared } else { &mut own }).push((size, step));
        step *= size;
    }
    let [sharers, batches] = [&shared, &own].map(|axes| axes.iter().map(|axis| axis.0).product::<usize>());
    let (row_blocks, column_blocks) = ((sharers * m).div_ceil(BLOCK[0]), n.div_ceil(BLOCK[1]));

    (0..batches * row_blocks * column_blocks).into_par_iter().map(move |block| {
        let batch = batch_index(&own, block / column_blocks / row_blocks);
        let (first_row, first_column) =
            (block / column_blocks % row_blocks * BLOCK[0], block % column_blocks * BLOCK[1]);
        let line = |row| Line { batch: batch + batch_index(&shared, row / m), row: row % m };
        let lines: Vec<_> = (first_row..(sharers * m).min(first_row + BLOCK[0])).map(line).collect();
        let width = BLOCK[1].min(n - first_column);

        let [mut src, mut wei] = [SRC, WEI].map(|role| Terms::new(matmul, values, role));
        let mut sums = Array2::zeros((lines.len(), width));
        let (mut row_squares, mut column_squares) = (vec![0.0; lines.len()], vec![0.0; width]);
        for first in (0..k).step_by(BLOCK[2]) {
            let end = k.min(first + BLOCK[2]);
            let a = src.block(lines.iter().copied(), first, end - first);
            let b = wei.block((first..end).map(|row| Line { batch, row }), first_column, width);
            general_mat_mul(1.0, &a, &b, 1.0, &mut sums);
            row_squares.iter_mut().zip(a.rows()).for_each(|(total, row)| *total += row.dot(&row));
            for row in b.as_slice().expect("it is row-major").chunks_exact(width) {
                column_squares.iter_mut().zip(row).for_each(|(total, value)| *total += value * value);
            }
        }
        let norms = [row_squares, column_squares].map(|squares| squares.into_iter().map(f64::sqrt).collect());
        Block { lines, first_column, sums, norms }
    })
}

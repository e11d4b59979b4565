//! Any tensor as the one that it goes with sees it: a value for each element, a run of columns at a time.

use crate::data::Values;
use crate::matmul::{DST, Kind, Matmul, Tensor, row_major_strides};

/// A row of one matrix.
#[derive(Debug, Clone, Copy)]
pub struct Line {
    /// Row-major, over the batch axes of dst.
    pub batch: usize,
    pub row: usize,
}

pub struct View<'a> {
    values: &'a Values,
    /// The size in dst and the stride here of each batch axis, the innermost first.
    batch_axes: Vec<(usize, usize)>,
    pub group: [usize; 2],
    row_stride: usize,
    /// The last run, with the index of its row's first value and with its first column.
    run: (Option<[usize; 2]>, Vec<f64>),
}

impl<'a> View<'a> {
    fn new(matmul: &Matmul, Tensor { shape, .. }: &Tensor, group: [usize; 2], values: &'a Values) -> Self {
        let strides = row_major_strides(shape).into_iter().zip(shape).map(|(it, &size)| if size == 1 { 0 } else { it });
        let axes = matmul.tensors[DST].shape.iter().copied().zip(strides).rev().skip(2);
        let group = group.map(|size| if size == 0 { usize::MAX } else { size });
        let batch_axes = axes.filter(|axis| axis.0 > 1).collect();
        Self { values, batch_axes, group, row_stride: shape[shape.len() - 1], run: (None, Vec::new()) }
    }

    pub fn of_tensor(matmul: &Matmul, role: usize, values: &'a Values) -> Self {
        Self::new(matmul, &matmul.tensors[role], [1, 1], values)
    }

    /// `values` has those of every tensor.
    pub fn of_companion(matmul: &Matmul, kind: Kind, values: &'a [Values]) -> Option<Self> {
        let index = matmul.find(kind)?;
        Some(Self::new(matmul, &matmul.companions[index].tensor, matmul.companions[index].group, &values[3 + index]))
    }

    /// The row-major index of the first value of a line.
    pub fn start(&self, Line { batch, row }: Line) -> usize {
        let first = (row / self.group[0] * self.row_stride, batch);
        self.batch_axes
            .iter()
            .fold(first, |(index, rest), (size, stride)| (index + rest % size * stride, rest / size))
            .0
    }

    pub fn run(&mut self, line: Line, first: usize, width: usize) -> &[f64] {
        let (start, group, (key, run)) = (self.start(line), self.group[1], &mut self.run);
        if key.replace([start, first]) != Some([start, first]) || run.len() != width {
            run.resize(width, 0.0);
            if group == 1 {
                self.values.fill(start + first, run);
            } else {
                let (head, rest) = run.split_at_mut(width.min(group - first % group));
                let parts = std::iter::once(head).chain(rest.chunks_mut(group));
                parts.zip(start + first / group..).for_each(|(part, index)| part.fill(self.values.get(index)));
            }
        }
        run
    }
}

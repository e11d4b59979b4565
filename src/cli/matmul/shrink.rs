//! A smaller problem that the same kernel can run.

use super::{AXES, DST, Matmul, SRC, Tensor, WEI};
use std::cmp::Reverse;

/// Sizes keep their remainders by this, and so their tensors keep their alignments.
const LEAST_PERIOD: usize = 128;

impl Matmul {
    /// Leaves `batches` of each batch axis. Of m, n and k it leaves one whole period, and the last, which may be short.
    pub fn shrunk(&self, periods: [usize; 3], batches: usize) -> Self {
        let (old, mut periods) = (self.extents(), periods.map(|period| period.next_multiple_of(LEAST_PERIOD)));
        for companion in &self.companions {
            for (group, axis) in companion.group.into_iter().zip(AXES[companion.kind.role()]) {
                if (2..old[axis]).contains(&group) {
                    periods[axis] *= (1..=group).find(|count| periods[axis] * count % group == 0).unwrap_or(group);
                }
            }
        }
        let new = [0, 1, 2].map(|axis| old[axis].min(periods[axis] + old[axis].saturating_sub(1) % periods[axis] + 1));

        let mut shrunk = self.clone();
        for role in [SRC, WEI, DST] {
            shrunk.tensors[role].shrink(AXES[role].map(|axis| new[axis]), batches);
        }
        for companion in &mut shrunk.companions {
            let axes = AXES[companion.kind.role()];
            let counts = [0, 1].map(|inner| {
                let (group, axis) = (&mut companion.group[inner], axes[inner]);
                if *group == old[axis] {
                    *group = new[axis];
                }
                new[axis].checked_div(*group).unwrap_or(1)
            });
            companion.tensor.shrink(counts, batches);
        }
        shrunk
    }
}

impl Tensor {
    /// The axes keep their order in memory, and the padding between their steps.
    fn shrink(&mut self, matrix: [usize; 2], batches: usize) {
        let rank = self.shape.len();
        let shape: Vec<_> = self.shape[..rank - 2].iter().map(|&size| size.min(batches)).chain(matrix).collect();
        let mut order: Vec<_> = (0..rank).collect();
        order.sort_by_key(|&axis| (self.strides[axis], self.shape[axis] > 1, Reverse(axis)));
        let (mut old_span, mut span) = (1, 1);
        for axis in order {
            let (old, size) = (self.strides[axis], self.shape[axis]);
            self.strides[axis] = span + old.saturating_sub(old_span);
            if size > 1 {
                (old_span, span) = (old * size, self.strides[axis] * shape[axis]);
            }
        }
        self.shape = shape;
    }
}

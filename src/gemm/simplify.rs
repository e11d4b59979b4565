//! Restates a GEMM in the form that runs fastest, on the same memory.

use super::{Grouped, MAX_BATCH_DIMS, MAX_EXTENT, Order, Problem, Role, Side, Sizes, Strides};
use crate::layout::Axis;
use smallvec::SmallVec;

/// Folds batches into m or n where one operand is shared and the strides allow, joins batch dimensions, makes a group
/// that covers all of k a whole one, and gives a single row or column the order in which its elements are neighbours.
///
/// The result is the same, for the same buffers and offsets. `sides` has the strides of each of [`Problem::sides`].
/// What is not valid, or has a packed operand, is left as it is.
pub fn simplify<'a>(
    problem: &mut Problem,
    sizes: &mut Sizes,
    sides: impl IntoIterator<Item = (Side, &'a mut Strides)>,
) {
    let mut sides: SmallVec<[_; Side::MOST]> = sides.into_iter().collect();
    let Some(mut form) = Form::new(problem, sizes, &sides) else { return };
    // The random bits of an element follow from its place, and sums have one form only.
    if !problem.rounds_stochastically && !problem.has_sums() {
        for dim in (0..MAX_BATCH_DIMS).rev() {
            let _ = form.fold(dim, Axis::Row) || form.fold(dim, Axis::Col);
        }
        form.join_batches();
    }
    form.widen_groups();

    let kept: SmallVec<[usize; MAX_BATCH_DIMS]> = (0..MAX_BATCH_DIMS).filter(|&dim| form.batch[dim] > 1).collect();
    let packed =
        |all: [i64; MAX_BATCH_DIMS], rest| std::array::from_fn(|at| kept.get(at).map_or(rest, |&dim| all[dim]));
    let mut placed = form.tensors.iter().map(|tensor| {
        let (order, ld) = tensor.placed(form.extents).expect("each step keeps every tensor expressible");
        (tensor, order, Strides { ld, batch: packed(tensor.batch, 0) })
    });
    let [a, b, c] = Role::ALL.map(|role| {
        let (_, order, strides) = placed.next().expect("A, B and C come first");
        problem.operand_mut(role).order = order;
        strides
    });
    for ((side, strides), (tensor, order, simpler)) in sides.iter_mut().zip(placed) {
        let values = problem.side(*side).expect("it was checked");
        problem.set_side(*side, Grouped { group: tensor.group, order, ..values });
        **strides = simpler;
    }
    problem.batch_dims = kept.len() as u8;
    let (batch, batch_strides) = (packed(form.batch, 1), [a.batch, b.batch, c.batch]);
    *sizes = Sizes { batch, batch_strides, ..Sizes::new(form.extents, [a.ld, b.ld, c.ld]) };
}

/// Any tensor, as the distance from each group to the next along each axis.
#[derive(Clone, Copy)]
struct Tensor {
    role: Role,
    group: [u32; 2],
    /// 0 along an axis that is one whole group.
    strides: [i64; 2],
    batch: [i64; MAX_BATCH_DIMS],
    /// The order that it has if either will do.
    order: Order,
    /// Whether lines must start on even elements.
    is_paired: bool,
}

impl Tensor {
    fn counts(&self, extents: [i64; 3]) -> [i64; 2] {
        Grouped::new(crate::DataType::F32, self.group).counts(self.role.shape(extents))
    }

    /// The order and leading dimension that give these strides, if there are any.
    fn placed(&self, extents: [i64; 3]) -> Option<(Order, i64)> {
        let counts = self.counts(extents);
        let is_dense_along = |axis: Axis| counts[axis] == 1 || self.strides[axis] == 1;
        if self.group.contains(&Grouped::WHOLE) {
            return Axis::BOTH.into_iter().all(is_dense_along).then_some((Order::RowMajor, 0));
        }
        let orders = [self.order, self.order.transposed()].into_iter().filter_map(|order| {
            let (along, across) = (order.contiguous(), order.contiguous().other());
            let ld = if counts[across] == 1 { counts[along] } else { self.strides[across] };
            let is_whole_bytes = !self.is_paired || counts[across] == 1 || ld % 2 == 0;
            (is_dense_along(along) && ld >= counts[along] && is_whole_bytes).then_some((order, ld))
        });
        orders.min_by_key(|(order, _)| counts[order.contiguous()] == 1)
    }
}

#[derive(Clone)]
struct Form {
    /// m, n and k.
    extents: [i64; 3],
    batch: [i64; MAX_BATCH_DIMS],
    /// A, B, C and the sides.
    /// With room for A, B, C and [`Side::MOST`].
    tensors: SmallVec<[Tensor; 36]>,
}

impl Form {
    fn new(problem: &Problem, sizes: &Sizes, sides: &[(Side, &mut Strides)]) -> Option<Self> {
        let is_valid =
            !problem.has_packed_operands() && sizes.spans(problem).is_ok() && sides.len() == problem.sides().count();
        let mut tensors = SmallVec::new();
        for (role, footprint) in Role::ALL.into_iter().zip(sizes.footprints(problem)) {
            let (order, batch, is_paired) =
                (problem.operand(role).order, footprint.batch_strides, footprint.element_bits < 8);
            let strides = order.contiguous().pair(1, footprint.stride);
            tensors.push(Tensor { role, group: [1, 1], strides, batch, order, is_paired });
        }
        for (side, given) in sides {
            let values = problem.side(*side)?;
            let footprint = sizes.side_footprint(*side, &values, given);
            let steps = values.contiguous().pair(1, footprint.stride);
            let strides = Axis::BOTH.map(|axis| if values.varies_along(axis) { steps[axis] } else { 0 });
            let Grouped { group, order, .. } = values;
            let batch = if values.is_host { [0; MAX_BATCH_DIMS] } else { footprint.batch_strides };
            tensors.push(Tensor { role: side.role(), group, strides, batch, order, is_paired: false });
        }
        let form = Self { extents: [sizes.m, sizes.n, sizes.k], batch: sizes.batch, tensors };
        (is_valid && !sizes.is_empty() && sizes.k > 0 && form.is_expressible()).then_some(form)
    }

    fn is_expressible(&self) -> bool {
        self.tensors.iter().all(|tensor| tensor.placed(self.extents).is_some())
    }

    /// Makes a batch dimension more of C's rows or columns, if it can be.
    fn fold(&mut self, dim: usize, axis: Axis) -> bool {
        let (count, extent, shared) = (self.batch[dim], self.extents[axis as usize], [Role::B, Role::A][axis]);
        if count == 1 || count * extent > MAX_EXTENT {
            return false;
        }
        let mut folded = self.clone();
        (folded.batch[dim], folded.extents[axis as usize]) = (1, count * extent);
        for (index, tensor) in folded.tensors.iter_mut().enumerate() {
            let (step, groups) = (std::mem::take(&mut tensor.batch[dim]), tensor.counts(self.extents)[axis]);
            let (group, stride) = (&mut tensor.group[axis as usize], &mut tensor.strides[axis as usize]);
            match (step, *group) {
                _ if tensor.role == shared && step != 0 => return false,
                _ if tensor.role == shared => {}
                (0, Grouped::WHOLE) => {}
                (0, _) if index >= Role::ALL.len() && groups == 1 => (*group, *stride) = (Grouped::WHOLE, 0),
                (_, Grouped::WHOLE | 1) if extent == 1 => (*group, *stride) = (1, step),
                (_, 1..) if stride.checked_mul(groups) == Some(step) => {}
                _ => return false,
            }
        }
        let is_folded = folded.is_expressible();
        if is_folded {
            *self = folded;
        }
        is_folded
    }

    /// Makes one dimension of two wherever, in every tensor, the outer continues the inner.
    fn join_batches(&mut self) {
        let mut inner = MAX_BATCH_DIMS - 1;
        for outer in (0..inner).rev() {
            let continues =
                |tensor: &Tensor| tensor.batch[inner].checked_mul(self.batch[inner]) == Some(tensor.batch[outer]);
            if self.batch[outer] == 1 {
                continue;
            }
            if self.batch[inner] > 1 && self.tensors.iter().all(continues) {
                self.batch[inner] *= std::mem::replace(&mut self.batch[outer], 1);
            } else {
                inner = outer;
            }
        }
    }

    /// What does not vary along k is applied once, after the sum.
    fn widen_groups(&mut self) {
        for tensor in &mut self.tensors[3..] {
            let Some(axis) = tensor.role.k_axis() else { continue };
            let mut whole = *tensor;
            (whole.group[axis as usize], whole.strides[axis as usize]) = (Grouped::WHOLE, 0);
            if i64::from(tensor.group[axis]) == self.extents[2] && whole.placed(self.extents).is_some() {
                *tensor = whole;
            }
        }
    }
}

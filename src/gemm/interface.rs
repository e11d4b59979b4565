//! The kernel's arguments, and the problem as the parts of the generator see it.

use super::batch::{BatchStrides, Batches};
use super::side_values::SideValues;
use super::{Problem, Role, Scalar, Side, Strategy, mainloop};
use crate::ir::{Access, Builder, Matrix, Parameter, Value, View};
use crate::target::Target;
use crate::types::DataType;
use std::borrow::Cow;

/// A problem with a row-major C, inside a kernel. Its matrices and sides are those of one batch: the first as it
/// is declared, and a tile's own as the schedule hands it out.
#[derive(Clone)]
pub(super) struct Gemm {
    pub target: Target,
    pub problem: Problem,
    pub strategy: Strategy,
    /// Counted with the last dimension fastest; `s32`.
    pub batch: Value,
    pub batches: Batches,
    /// Of A, B and C: the elements from the first batch to this one; `u64`.
    pub batch_offsets: [Value; 3],
    batch_strides: [BatchStrides; 3],
    /// A matrix of 4-bit elements is seen as `u8`, half as long along its lines.
    pub a: View,
    pub b: View,
    pub c: View,
    pub m: Value,
    pub n: Value,
    pub k: Value,
    /// `f32`. This and the next have been read, if they come by pointer.
    pub alpha: Value,
    pub beta: Value,
    pub workspace: Option<Value>,
    sides: Vec<SideValues>,
}

impl Gemm {
    /// Declares the arguments, in the caller's terms and in the order that a [`super::LaunchPlan`] fills them.
    pub fn declare(b: &mut Builder, target: Target, problem: Problem, strategy: Strategy) -> Self {
        let buffers = ["A", "B", "C"].map(|name| b.parameter(Parameter::pointer(name)));
        let mut declare = |name, dtype| b.parameter(Parameter::scalar(name, dtype));
        let offsets = ["offset_A", "offset_B", "offset_C"].map(|name| declare(name, DataType::U64));
        let strides = ["lda", "ldb", "ldc"].map(|name| declare(name, DataType::U64));
        let [m, n, k] = ["m", "n", "k"].map(|name| declare(name, DataType::S32));
        let [alpha, beta] = ["alpha", "beta"].map(|name| declare(name, DataType::F32));
        let batches = Batches::declare(b, problem.batch_dims);
        let mut batch_strides = Role::ALL.map(|role| batches.declare_strides(b, &role));

        let [matrix_a, matrix_b, matrix_c] = Role::ALL.map(|role| {
            let (operand, index) = (problem.operand(role), role as usize);
            let (mut extent, contiguous) = (role.shape([m, n, k]), operand.contiguous());
            let (mut dtype, [mut first, mut stride]) = (operand.dtype, [offsets[index], strides[index]]);
            if dtype.bits() < 8 {
                extent[contiguous as usize] = b.div_ceil(extent[contiguous], 2);
                (dtype, [first, stride]) = (DataType::U8, [first, stride].map(|elements| b.shr(elements, 1)));
            }
            let address = b.mad(first, dtype.bytes(), buffers[index]);
            // No block message may take the view of a packed operand for a plain matrix.
            let access = if operand.is_packed { Access::Element } else { strategy.access[index] };
            Matrix { dtype, address, extent, contiguous, stride, access }
        });
        let declare_side =
            |(side, values): (Side, _)| SideValues::declare(b, side, values, side.role().shape([m, n, k]), &batches);
        let mut sides: Vec<_> = problem.sides().map(declare_side).collect();
        let has_workspace = mainloop::workspace_bytes(&problem, &strategy) > 0;
        let workspace = has_workspace.then(|| b.parameter(Parameter::pointer("workspace")));
        let [alpha, beta] =
            [(Side::Alpha, problem.alpha, alpha), (Side::Beta, problem.beta, beta)].map(|(side, kind, passed)| {
                let by_pointer = sides.iter().find(|values| kind == Scalar::Pointer && values.side == side);
                by_pointer.map_or(passed, |values| values.only_value(b))
            });

        let is_swapped = problem.is_swapped();
        if is_swapped {
            sides.iter_mut().for_each(SideValues::transpose);
            batch_strides.swap(0, 1);
        }
        let (problem, strategy, matrices) = if is_swapped {
            (problem.transposed(), strategy.transposed(), [matrix_b, matrix_a, matrix_c].map(Matrix::transposed))
        } else {
            (problem, strategy, [matrix_a, matrix_b, matrix_c])
        };
        let [m, n] = if is_swapped { [n, m] } else { [m, n] };
        let (batch, batch_offsets) = (b.s32(0), [b.constant(DataType::U64, 0); 3]);
        let [a, b, c] = matrices.map(|matrix| b.view(matrix));
        Self {
            target,
            problem,
            strategy,
            batch,
            batches,
            batch_offsets,
            batch_strides,
            a,
            b,
            c,
            m,
            n,
            k,
            alpha,
            beta,
            workspace,
            sides,
        }
    }

    /// The declared problem, moved to the batch with this number.
    pub fn in_batch(&self, b: &mut Builder, batch: Value) -> Cow<'_, Self> {
        if self.problem.batch_dims == 0 {
            return Cow::Borrowed(self);
        }
        let (at, mut moved) = (self.batches.coordinates(b, batch), Self { batch, ..self.clone() });
        for (index, view) in [&mut moved.a, &mut moved.b, &mut moved.c].into_iter().enumerate() {
            let (matrix, offset) = (b[*view], self.batch_strides[index].offset(b, &at));
            let units = if self.problem.operands()[index].dtype.bits() < 8 { b.shr(offset, 1) } else { offset };
            let address = b.mad(units, matrix.dtype.bytes(), matrix.address);
            (*view, moved.batch_offsets[index]) = (b.view(Matrix { address, ..matrix }), offset);
        }
        moved.sides.iter_mut().for_each(|side| side.move_to(b, &at));
        Cow::Owned(moved)
    }

    pub fn side(&self, side: Side) -> Option<&SideValues> {
        self.sides.iter().find(|values| values.side == side)
    }
}

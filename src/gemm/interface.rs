//! The kernel's arguments, and the problem as the parts of the generator see it.

use super::side_values::{Batch, SideValues};
use super::{Problem, Role, Scalar, Side, Strategy, mainloop};
use crate::ir::{Builder, Matrix, Parameter, Value, View};
use crate::target::Target;
use crate::types::DataType;

/// A problem with a row-major C, inside a kernel. Its matrices and sides are those of the work-group's batch.
pub(super) struct Gemm {
    pub target: Target,
    pub problem: Problem,
    pub strategy: Strategy,
    /// Whether the caller's C is column-major, so that all here is the transpose of the caller's.
    pub is_swapped: bool,
    /// Counted with the last dimension fastest; `s32`.
    pub batch: Value,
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
        let batch = Batch::declare(b, problem.batch_dims);

        let [matrix_a, matrix_b, matrix_c] = Role::ALL.map(|role| {
            let (operand, index) = (problem.operand(role), role as usize);
            let first = batch.declare_strides(b, &role, offsets[index]);
            let (mut extent, contiguous) = (role.shape([m, n, k]), operand.contiguous());
            let (mut dtype, [mut first, mut stride]) = (operand.dtype, [first, strides[index]]);
            if dtype.bits() < 8 {
                extent[contiguous as usize] = b.div_ceil(extent[contiguous], 2);
                (dtype, [first, stride]) = (DataType::U8, [first, stride].map(|elements| b.shr(elements, 1)));
            }
            let address = b.mad(first, dtype.bytes(), buffers[index]);
            Matrix { dtype, address, extent, contiguous, stride, access: strategy.access[index] }
        });
        let declare_side =
            |(side, values): (Side, _)| SideValues::declare(b, side, values, side.role().shape([m, n, k]), &batch);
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
        }
        let (problem, strategy, matrices) = if is_swapped {
            (problem.transposed(), strategy.transposed(), [matrix_b, matrix_a, matrix_c].map(Matrix::transposed))
        } else {
            (problem, strategy, [matrix_a, matrix_b, matrix_c])
        };
        let [m, n] = if is_swapped { [n, m] } else { [m, n] };
        let [a, b, c] = matrices.map(|matrix| b.view(matrix));
        Self {
            target,
            problem,
            strategy,
            is_swapped,
            batch: batch.index,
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

    pub fn side(&self, side: Side) -> Option<&SideValues> {
        self.sides.iter().find(|values| values.side == side)
    }
}

//! The kernel's arguments, and the problem as the parts of the generator see it.

use super::{Problem, Strategy, chain};
use crate::ir::{Builder, Matrix, Parameter, Value, View};
use crate::target::Target;
use crate::types::DataType;

/// A problem with a row-major C, inside a kernel.
pub(super) struct Gemm {
    pub target: Target,
    pub problem: Problem,
    pub strategy: Strategy,
    pub a: View,
    pub b: View,
    pub c: View,
    pub m: Value,
    pub n: Value,
    pub k: Value,
    pub alpha: Value,
    pub beta: Value,
    pub post_operands: Vec<chain::Operand>,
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
        let post_operands = problem.post_ops.operands().enumerate();
        let post_operands = post_operands.map(|(index, operand)| chain::Operand::declare(b, index, operand)).collect();

        let [matrix_a, matrix_b, matrix_c] = [0, 1, 2].map(|index| {
            let operand = problem.operands()[index];
            Matrix {
                dtype: operand.dtype,
                address: b.mad(offsets[index], operand.dtype.bytes(), buffers[index]),
                extent: [[m, k], [k, n], [m, n]][index],
                contiguous: operand.contiguous(),
                stride: strides[index],
                access: strategy.access[index],
            }
        });
        let (problem, strategy, matrices) = if problem.is_swapped() {
            (problem.transposed(), strategy.transposed(), [matrix_b, matrix_a, matrix_c].map(Matrix::transposed))
        } else {
            (problem, strategy, [matrix_a, matrix_b, matrix_c])
        };
        let [m, n] = matrices[2].extent;
        let [a, b, c] = matrices.map(|matrix| b.view(matrix));
        Self { target, problem, strategy, a, b, c, m, n, k, alpha, beta, post_operands }
    }
}

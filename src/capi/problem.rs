//! A GEMM in C's terms: the part that is compiled into a kernel, and the part that each launch gives.

use super::boundary::{required, sized};
use super::buffer::ngenrs_buffer;
use super::enums::{
    Coded, NGENRS_MODE_DEFAULT, NGENRS_TYPE_NONE, check_mode, ngenrs_mode, ngenrs_order, ngenrs_scalar, ngenrs_type,
};
use super::post_ops::{ngenrs_post_argument, ngenrs_post_ops, read_array};
use crate::error::{Result, unsupported};
use crate::gemm::{MAX_ALIGNMENT, Operand, Order, Problem, Scalar, Side, Sizes, Strides};
use crate::ops::{MAX_OPERANDS, PostOps};
use crate::runtime::{Arguments, Buffer, SideArgument};
use crate::types::DataType;

/// A (m x k), B (k x n) or C (m x n).
#[repr(C)]
pub struct ngenrs_operand {
    /// In memory.
    pub element_type: ngenrs_type,
    pub order: ngenrs_order,
    /// A power of two that divides the first element's address, in bytes. 0 stands for the start of a device buffer.
    pub alignment: u32,
    /// What A or B is multiplied in, or C is summed in. `NGENRS_TYPE_NONE` leaves it to the library.
    pub compute_type: ngenrs_type,
}

/// The part of `C = post_ops(alpha * A x B + beta * C)` that is compiled into a kernel.
#[repr(C)]
pub struct ngenrs_gemm_problem {
    pub struct_size: usize,
    pub a: ngenrs_operand,
    pub b: ngenrs_operand,
    pub c: ngenrs_operand,
    pub alpha: ngenrs_scalar,
    pub beta: ngenrs_scalar,
    pub mode: ngenrs_mode,
    /// Null for none.
    pub post_ops: *const ngenrs_post_ops,
}

/// The part that may change from launch to launch. Leading dimensions and offsets count elements.
#[repr(C)]
pub struct ngenrs_gemm_call {
    pub struct_size: usize,
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub lda: i64,
    pub ldb: i64,
    pub ldc: i64,
    pub offset_a: i64,
    pub offset_b: i64,
    pub offset_c: i64,
    pub alpha: f32,
    pub beta: f32,
    /// The operands of the post-ops, in their order. It may be null if there are none.
    pub post_arguments: *const ngenrs_post_argument,
    pub post_argument_count: usize,
}

impl ngenrs_operand {
    fn decode(&self, [type_name, order_name]: [&str; 2]) -> Result<Operand> {
        let operand =
            Operand::new(DataType::decode(self.element_type, type_name)?, Order::decode(self.order, order_name)?);
        Ok(Operand { alignment: if self.alignment == 0 { MAX_ALIGNMENT } else { self.alignment }, ..operand })
    }
}

fn compute_types(problem: &Problem) -> [DataType; 3] {
    [problem.a.dtype, problem.b.dtype, problem.accumulator_type()]
}

pub(super) unsafe fn read_problem(problem: *const ngenrs_gemm_problem) -> Result<Problem> {
    let given = unsafe { sized(problem, "problem") }?;
    check_mode(given.mode)?;
    let problem = Problem {
        alpha: Scalar::decode(given.alpha, "alpha")?,
        beta: Scalar::decode(given.beta, "beta")?,
        post_ops: unsafe { given.post_ops.as_ref() }.map_or(PostOps::NONE, |chain| chain.0),
        ..Problem::new(
            given.a.decode(["A's type", "A's order"])?,
            given.b.decode(["B's type", "B's order"])?,
            given.c.decode(["C's type", "C's order"])?,
        )
    };
    problem.check()?;
    let names = ["A's compute type", "B's compute type", "the accumulator's type"];
    for ((operand, used), name) in [&given.a, &given.b, &given.c].into_iter().zip(compute_types(&problem)).zip(names) {
        if operand.compute_type != NGENRS_TYPE_NONE && operand.compute_type != used.encode() {
            let wanted = DataType::decode(operand.compute_type, name)?;
            unsupported!("{name} is {wanted}, but only {used} is supported for these operands");
        }
    }
    Ok(problem)
}

impl From<&Problem> for ngenrs_gemm_problem {
    fn from(problem: &Problem) -> Self {
        let [a, b, c] = [0, 1, 2].map(|index| {
            let Operand { dtype, order, alignment, .. } = problem.operands()[index];
            let compute_type = compute_types(problem)[index].encode();
            ngenrs_operand { element_type: dtype.encode(), order: order.encode(), alignment, compute_type }
        });
        let (alpha, beta) = (problem.alpha.encode(), problem.beta.encode());
        Self {
            struct_size: size_of::<Self>(),
            a,
            b,
            c,
            alpha,
            beta,
            mode: NGENRS_MODE_DEFAULT,
            post_ops: std::ptr::null(),
        }
    }
}

pub(super) fn buffers([a, b, c]: [Option<&ngenrs_buffer>; 3]) -> Result<[&Buffer; 3]> {
    Ok([&required(a, "A's buffer")?.0, &required(b, "B's buffer")?.0, &required(c, "C's buffer")?.0])
}

impl ngenrs_gemm_call {
    pub(super) fn sizes(&self) -> Sizes {
        let &Self { m, n, k, lda, ldb, ldc, .. } = self;
        Sizes::new([m, n, k], [lda, ldb, ldc])
    }

    pub(super) fn offsets(&self) -> [i64; 3] {
        [self.offset_a, self.offset_b, self.offset_c]
    }

    pub(super) unsafe fn post_arguments(&self) -> Result<Vec<&ngenrs_post_argument>> {
        unsafe { read_array(self.post_arguments, self.post_argument_count, MAX_OPERANDS, "post_arguments") }
    }

    /// Calls `act` with the call on these buffers.
    pub(super) unsafe fn on<T>(
        &self,
        given: [Option<&ngenrs_buffer>; 3],
        act: impl FnOnce(&Arguments) -> Result<T>,
    ) -> Result<T> {
        let buffers = buffers(given)?;
        let mut post_operands = Vec::new();
        for (index, given) in unsafe { self.post_arguments() }?.iter().enumerate() {
            let buffer = required(unsafe { given.buffer.as_ref() }, &format!("the buffer of post_arguments[{index}]"))?;
            let strides = Strides { ld: given.ld, ..Strides::default() };
            post_operands.push(SideArgument {
                offset: given.offset,
                strides,
                ..SideArgument::new(Side::Post(index as u8), &buffer.0)
            });
        }
        let (sizes, offsets, post_operands) = (self.sizes(), self.offsets(), &post_operands[..]);
        act(&Arguments { sizes, alpha: self.alpha, beta: self.beta, buffers, offsets, sides: post_operands })
    }
}

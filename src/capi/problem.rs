//! The part of a GEMM that is compiled into a kernel, in C's terms.

use super::boundary::{Grown, grown};
use super::enums::{
    Coded, NGENRS_TYPE_NONE, ngenrs_mode, ngenrs_order, ngenrs_scalar, ngenrs_scales, ngenrs_type, operand_order,
    optional_type, packed_order,
};
use super::post_ops::ngenrs_post_ops;
use crate::error::{Result, invalid, unsupported};
use crate::gemm::{Grouped, MAX_ALIGNMENT, MAX_BATCH_DIMS, Mode, Operand, Order, Problem, Role, Scalar};
use crate::ops::PostOps;
use crate::types::DataType;
use std::{fmt::Display, mem::offset_of};

/// A (m x k), B (k x n) or C (m x n).
#[repr(C)]
pub struct ngenrs_operand {
    /// In memory.
    pub element_type: ngenrs_type,
    pub order: ngenrs_order,
    /// A power of two that divides the address of each batch's first element, in bytes. 0 stands for 64, which the
    /// start of a device buffer has.
    pub alignment: u32,
    /// The least that A or B may be multiplied in, or C summed in. `NGENRS_TYPE_NONE` leaves it to the library.
    pub compute_type: ngenrs_type,
}

/// Values that go with A, B or C, one for each group of its elements: scales, zero points, group sums or a bias.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ngenrs_grouped {
    /// `NGENRS_TYPE_NONE` if the problem has no such values.
    pub element_type: ngenrs_type,
    /// The rows and the columns of a group. Each divides its extent, and 0 is the whole of it.
    pub group: [u32; 2],
    /// Of values that vary along both axes. 0 is row-major.
    pub order: ngenrs_order,
    /// If not 0, there is one value, and the launch gives it in place of a buffer.
    pub is_host: u32,
    /// If not 0, a promise that allows faster loads: each batch's first value is at a multiple of 64 bytes, and a
    /// leading dimension is a multiple of 16 bytes, up to 2^24. If a matrix of A's or B's has its lines across k,
    /// each is also a multiple of 16 bytes long, from 64.
    pub is_aligned: u32,
}

/// What is compiled into a kernel, of
/// `C = post_ops(alpha * sum((A - za) * sa * (B - zb) * sb) + bias + beta * C) / sc + zc`.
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
    /// Of A, B and C.
    pub scales: [ngenrs_grouped; 3],
    pub zero_points: [ngenrs_grouped; 3],
    /// The elements of A, and of B, summed over each group along k. They spare the kernel that work.
    pub group_sums: [ngenrs_grouped; 2],
    pub bias: ngenrs_grouped,
    /// Where C's scales come from.
    pub computed_scales: ngenrs_scales,
    /// Unless it is `NGENRS_TYPE_NONE`, the kernel also writes the sum of each row of A, in this type.
    pub row_sums: ngenrs_type,
    /// Likewise, of each column of B.
    pub column_sums: ngenrs_type,
    /// If not 0, C is rounded up or down at random, from `NGENRS_SIDE_SEED`.
    pub rounds_stochastically: u32,
    /// From 0 to 4. It is 64 bits wide so that the struct ends with no padding.
    pub batch_dims: u64,
}

impl Grown for ngenrs_gemm_problem {
    const FIRST_BYTES: usize = offset_of!(Self, scales);
}

impl ngenrs_grouped {
    fn decode(&self, name: impl Display) -> Result<Option<Grouped>> {
        let &Self { element_type, group, order, is_host, is_aligned } = self;
        let Some(dtype) = optional_type(element_type, format_args!("the type of {name}"))? else {
            if group != [0; 2] || is_host != 0 {
                invalid!("{name} has groups or is_host set, but no element_type");
            }
            return Ok(None);
        };
        let order =
            if order == 0 { Order::RowMajor } else { Order::decode(order, format_args!("the order of {name}"))? };
        let values = Grouped { is_host: is_host != 0, is_aligned: is_aligned != 0, ..Grouped::new(dtype, group) };
        // An order that says nothing must not make another kernel.
        Ok(Some(if values.is_matrix() { Grouped { order, ..values } } else { values }))
    }

    fn encode(values: Option<Grouped>) -> Self {
        values.map_or_else(Self::default, |Grouped { dtype, group, order, is_host, is_aligned }| Self {
            element_type: dtype.encode(),
            group,
            order: order.encode(),
            is_host: is_host.into(),
            is_aligned: is_aligned.into(),
        })
    }
}

impl ngenrs_gemm_problem {
    fn operand(&self, role: Role) -> Result<Operand> {
        let index = role as usize;
        let given = [&self.a, &self.b, &self.c][index];
        let dtype = DataType::decode(given.element_type, format_args!("{role}'s type"))?;
        let group_sums = self.group_sums.get(index).copied().unwrap_or_default();
        let (order, is_packed) = operand_order(given.order, format_args!("{role}'s order"))?;
        Ok(Operand {
            is_packed,
            alignment: if given.alignment == 0 { MAX_ALIGNMENT } else { given.alignment },
            scales: self.scales[index].decode(format_args!("{role}'s scale tensor"))?,
            zero_points: self.zero_points[index].decode(format_args!("{role}'s zero point tensor"))?,
            group_sums: group_sums.decode(format_args!("{role}'s group sum tensor"))?,
            ..Operand::new(dtype, order)
        })
    }

    /// Refuses compute types that would give another result than ours, but for an accumulator that is only narrower.
    fn check_compute_types(&self, problem: &Problem) -> Result<()> {
        for (role, given) in [(Role::A, &self.a), (Role::B, &self.b)] {
            let (name, stored) = (format_args!("{role}'s compute type"), problem.operand(role).dtype);
            let Some(wanted) = optional_type(given.compute_type, name)? else { continue };
            let widens = wanted.bits() > stored.bits() && (wanted.is_float() || stored.is_int());
            if wanted != stored && (!widens || wanted == DataType::F64) {
                unsupported!(
                    "{name} is {wanted}, which is not supported for {stored}; the mode allows a narrower type"
                );
            }
        }
        let (name, used) = ("the accumulator's type", problem.accumulator_type());
        match optional_type(self.c.compute_type, name)? {
            Some(wanted) if wanted.bits() > used.bits() => {
                unsupported!("{name} is {wanted}, but these operands are summed in {used}")
            }
            _ => Ok(()),
        }
    }

    /// For a struct of `bytes`. It points to `post_ops`, which are the problem's.
    pub(super) fn describe(problem: &Problem, post_ops: &ngenrs_post_ops, bytes: usize) -> Result<Self> {
        let operands = problem.operands();
        let [a, b, c] = Role::ALL.map(|role| {
            let &Operand { dtype, order, is_packed, alignment, .. } = problem.operand(role);
            let order = if is_packed { packed_order(order) } else { order.encode() };
            let compute_type = if role == Role::C { problem.accumulator_type() } else { dtype }.encode();
            ngenrs_operand { element_type: dtype.encode(), order, alignment, compute_type }
        });
        let described = Self {
            struct_size: bytes,
            a,
            b,
            c,
            alpha: problem.alpha.encode(),
            beta: problem.beta.encode(),
            mode: problem.mode.bits(),
            post_ops: if post_ops.0.is_empty() { std::ptr::null() } else { post_ops },
            scales: operands.map(|operand| ngenrs_grouped::encode(operand.scales)),
            zero_points: operands.map(|operand| ngenrs_grouped::encode(operand.zero_points)),
            group_sums: [problem.a.group_sums, problem.b.group_sums].map(ngenrs_grouped::encode),
            bias: ngenrs_grouped::encode(problem.bias),
            computed_scales: problem.computed_scales.encode(),
            row_sums: problem.row_sums.map_or(NGENRS_TYPE_NONE, Coded::encode),
            column_sums: problem.column_sums.map_or(NGENRS_TYPE_NONE, Coded::encode),
            rounds_stochastically: problem.rounds_stochastically.into(),
            batch_dims: problem.batch_dims.into(),
        };
        // SAFETY: the bytes are the struct's own, and past the first header's fields none is padding.
        if (bytes..size_of::<Self>()).any(|at| unsafe { *(&raw const described).cast::<u8>().add(at) } != 0) {
            unsupported!("the problem needs fields that a struct_size of {bytes} leaves out");
        }
        Ok(described)
    }
}

pub(super) unsafe fn read_problem(problem: *const ngenrs_gemm_problem) -> Result<Problem> {
    let given = unsafe { grown(problem, "problem") }?;
    if given.batch_dims > MAX_BATCH_DIMS as u64 {
        unsupported!("batch_dims is {}, but the limit is {MAX_BATCH_DIMS}", given.batch_dims);
    }
    let problem = Problem {
        alpha: Scalar::decode(given.alpha, "alpha")?,
        beta: Scalar::decode(given.beta, "beta")?,
        post_ops: unsafe { given.post_ops.as_ref() }.map_or(PostOps::NONE, |chain| chain.0),
        batch_dims: given.batch_dims as u8,
        bias: given.bias.decode("the bias")?,
        computed_scales: Coded::decode(given.computed_scales, "computed_scales")?,
        row_sums: optional_type(given.row_sums, "row_sums")?,
        column_sums: optional_type(given.column_sums, "column_sums")?,
        rounds_stochastically: given.rounds_stochastically != 0,
        mode: Mode::from_bits_retain(given.mode),
        ..Problem::new(given.operand(Role::A)?, given.operand(Role::B)?, given.operand(Role::C)?)
    };
    problem.check()?;
    given.check_compute_types(&problem).map(|()| problem)
}

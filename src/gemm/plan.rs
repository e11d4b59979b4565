//! Checks one call against a kernel, and gives its arguments and ranges to whoever enqueues it.

use super::problem::{LD_NAMES, NAMES};
use super::{Desc, MAX_ALIGNMENT, PostPlacement, Problem, Scalar, Sizes, access, schedule};
use crate::error::{Result, invalid, unsupported};
use crate::types::DataType;
use smallvec::SmallVec;

/// Where an operand lies in its buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placement {
    /// Elements before the operand's first.
    pub offset: i64,
    pub buffer_bytes: u64,
    /// A power of two that divides the buffer's address.
    pub buffer_alignment: u32,
}

impl Placement {
    /// The alignment of the operand's first element, up to [`MAX_ALIGNMENT`].
    pub fn alignment(&self, dtype: DataType) -> u32 {
        let offset_bytes = (self.offset as u32).wrapping_mul(dtype.bytes());
        1 << (offset_bytes | self.buffer_alignment | MAX_ALIGNMENT).trailing_zeros()
    }
}

/// All that may change from one launch of a kernel to the next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Call {
    pub sizes: Sizes,
    pub alpha: f32,
    pub beta: f32,
    /// Of A, B and C.
    pub placements: [Placement; 3],
}

impl Call {
    /// `problem`'s types and orders, with the alignments and scalars of this call.
    pub fn specialize(&self, mut problem: Problem) -> Problem {
        for (operand, placement) in [&mut problem.a, &mut problem.b, &mut problem.c].into_iter().zip(self.placements) {
            operand.alignment = placement.alignment(operand.dtype);
        }
        Problem { alpha: Scalar::of(self.alpha), beta: Scalar::of(self.beta), ..problem }
    }

    /// Checks the sizes, and that each operand lies within its buffer.
    pub fn check(&self, problem: &Problem) -> Result<()> {
        let spans = self.sizes.spans(problem)?;
        for (index, operand) in problem.operands().into_iter().enumerate() {
            let (name, Placement { offset, buffer_bytes, .. }) = (NAMES[index], self.placements[index]);
            if offset < 0 {
                invalid!("{name}'s offset is {offset}, but it cannot be negative");
            }
            let needed = offset as u128 * u128::from(operand.dtype.bytes()) + u128::from(spans[index]);
            if spans[index] > 0 && needed > buffer_bytes.into() {
                let ld = LD_NAMES[index];
                invalid!("{name}'s buffer has {buffer_bytes} bytes, but its sizes, {ld} and offset need {needed}");
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Argument {
    /// The buffer of A (0), B (1), C (2), or from 3 on, of an operand of the post-ops.
    Buffer(usize),
    /// A buffer of [`super::DriverInfo::workspace_bytes`], which no other running launch uses. It may hold anything.
    Workspace,
    U64(u64),
    S32(i32),
    F32(f32),
}

/// One `clEnqueueNDRangeKernel`, in three dimensions.
#[derive(Debug, Clone, PartialEq)]
pub struct LaunchPlan {
    pub global: [usize; 3],
    pub local: [usize; 3],
    pub arguments: SmallVec<[Argument; 16]>,
}

impl Desc {
    /// The launch that performs `call`, or `None` if C has no elements.
    pub fn plan(&self, call: &Call) -> Result<Option<LaunchPlan>> {
        self.plan_with(call, &[])
    }

    /// As [`Self::plan`], for a kernel whose post-ops have operands.
    pub fn plan_with(&self, call: &Call, post_operands: &[PostPlacement]) -> Result<Option<LaunchPlan>> {
        let (problem, info) = (self.problem(), self.driver_info());
        call.check(problem)?;
        problem.check_post_placements(&call.sizes, post_operands)?;
        for (name, kind, value) in [("alpha", problem.alpha, call.alpha), ("beta", problem.beta, call.beta)] {
            if kind != Scalar::Variable && kind != Scalar::of(value) {
                invalid!("{name} is {value}, but the kernel was made for {name} = {}", u8::from(kind == Scalar::One));
            }
        }
        let Sizes { m, n, k, .. } = call.sizes;
        if m == 0 || n == 0 {
            return Ok(None);
        }
        self.check_access(call)?;

        let [x, y, z] = match problem.is_swapped() {
            true => schedule::grid(&self.strategy().transposed(), n as u64, m as u64),
            false => schedule::grid(self.strategy(), m as u64, n as u64),
        };
        let [height, width] = self.strategy().group_tile().map(u64::from);
        if (m as u64).div_ceil(height) * (n as u64).div_ceil(width) * u64::from(self.strategy().band) >= 1 << 30 {
            unsupported!("C is {m} x {n}, which is too many tiles of {height} x {width} for one launch");
        }
        let local = (info.subgroups * info.subgroup_size) as usize;

        let mut arguments: SmallVec<_> = (0..3).map(Argument::Buffer).collect();
        arguments.extend(call.placements.map(|placement| Argument::U64(placement.offset as u64)));
        arguments.extend(call.sizes.footprints(problem).map(|operand| Argument::U64(operand.kernel_stride() as u64)));
        // As in BLAS, an alpha of zero means that A and B are not read.
        arguments.extend([m, n, if call.alpha == 0.0 { 0 } else { k }].map(|extent| Argument::S32(extent as i32)));
        arguments.extend([call.alpha, call.beta].map(Argument::F32));
        self.plan_post_operands(&call.sizes, post_operands, &mut arguments)?;
        arguments.extend((info.workspace_bytes > 0).then_some(Argument::Workspace));
        Ok(Some(LaunchPlan { global: [x as usize * local, y as usize, z as usize], local: [local, 1, 1], arguments }))
    }

    fn check_access(&self, call: &Call) -> Result<()> {
        for (index, footprint) in call.sizes.footprints(self.problem()).iter().enumerate() {
            let (name, operand) = (NAMES[index], self.problem().operands()[index]);
            let (given, promised) = (call.placements[index].alignment(operand.dtype), operand.alignment);
            if given < promised.min(MAX_ALIGNMENT) && !footprint.is_empty() {
                invalid!("{name} is aligned to {given} bytes, but the kernel was made for {promised}");
            }
            let (target, main_loop, access) = (self.target(), self.strategy().main_loop, self.strategy().access[index]);
            let broken = access::broken_rule(target, access, footprint, given);
            if let Some(rule) = broken.or(access::broken_chunk_rule(target, main_loop, index, access, footprint)) {
                invalid!("this kernel needs {name} to have {rule}; select a kernel for these sizes");
            }
        }
        Ok(())
    }
}

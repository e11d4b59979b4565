//! Where the operands of a GEMM's post-ops lie, and the checks of a launch's.

use super::problem::Footprint;
use super::{Access, Argument, Desc, MAX_ALIGNMENT, Order, Placement, Problem, Sizes, access};
use crate::error::{Result, invalid};
use crate::ops::{Broadcast, PostOperand};

/// What 2D block messages and vectors ask of a leading dimension.
const PITCH_UNIT_BYTES: i64 = 16;
const MAX_PITCH_BYTES: i64 = 1 << 24;

/// One operand of the post-ops, in a launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PostPlacement {
    pub placement: Placement,
    /// In elements. Only a matrix has one.
    pub ld: i64,
}

impl From<Order> for Broadcast {
    fn from(order: Order) -> Self {
        if order == Order::RowMajor { Self::RowMajor } else { Self::ColMajor }
    }
}

/// An aligned matrix whose lines run along C's, and are no shorter, can be moved as C is.
pub(super) fn access(operand: &PostOperand, problem: &Problem, c_access: Access) -> Access {
    let is_like_c = operand.broadcast == problem.c.order.into() && operand.dtype.bytes() >= problem.c.dtype.bytes();
    if operand.is_aligned && is_like_c { c_access } else { Access::Element }
}

impl PostPlacement {
    pub(crate) fn footprint(&self, operand: &PostOperand, &Sizes { m, n, .. }: &Sizes) -> Footprint {
        let is_read = i64::from(m > 0 && n > 0);
        let (lines, length, stride) = match operand.broadcast {
            Broadcast::Scalar => (is_read, 1, 1),
            Broadcast::PerRow => (is_read, m, m),
            Broadcast::PerColumn => (is_read, n, n),
            Broadcast::RowMajor => (m, n, self.ld),
            Broadcast::ColMajor => (n, m, self.ld),
        };
        Footprint { lines, length, stride, element_bytes: operand.dtype.bytes().into() }
    }

    fn is_aligned(&self, operand: &PostOperand, sizes: &Sizes) -> bool {
        let footprint = self.footprint(operand, sizes);
        let pitch = footprint.kernel_stride().saturating_mul(footprint.element_bytes);
        operand.is_matrix()
            && self.placement.alignment(operand.dtype) == MAX_ALIGNMENT
            && pitch % PITCH_UNIT_BYTES == 0
            && pitch <= MAX_PITCH_BYTES
    }
}

impl Problem {
    /// The problem, with each operand of its post-ops promised to be as aligned as it is in this launch.
    pub fn with_post_placements(mut self, sizes: &Sizes, placements: &[PostPlacement]) -> Self {
        let mut placements = placements.iter();
        let is_valid = placements.len() > 0 && sizes.spans(&self).is_ok();
        self.post_ops.change_operands(|operand| {
            operand.is_aligned = placements.next().is_some_and(|given| is_valid && given.is_aligned(operand, sizes));
        });
        self
    }

    /// Checks that the post-ops have their operands, each within its buffer. The sizes must have been checked.
    pub fn check_post_placements(&self, sizes: &Sizes, placements: &[PostPlacement]) -> Result<()> {
        let (wanted, given) = (self.post_ops.operands().count(), placements.len());
        if given < wanted {
            let name = self.post_ops.operand_name(given);
            invalid!("{name} is missing: the call has {given} post-op operands, but needs {wanted}");
        }
        if given > wanted {
            invalid!("the call has {given} post-op operands, but the post-ops take {wanted}");
        }
        for (index, (operand, given)) in self.post_ops.operands().zip(placements).enumerate() {
            let name = || self.post_ops.operand_name(index);
            let (footprint, Placement { offset, buffer_bytes, .. }) =
                (given.footprint(operand, sizes), given.placement);
            if offset < 0 {
                invalid!("{} has an offset of {offset}, but it cannot be negative", name());
            }
            if footprint.stride < footprint.length {
                let unit = if operand.broadcast == Broadcast::RowMajor { "columns" } else { "rows" };
                invalid!("{} has a leading dimension of {}, but {} {unit}", name(), given.ld, footprint.length);
            }
            let needed = i128::from(offset) * i128::from(footprint.element_bytes) + footprint.span_bytes();
            if !footprint.is_empty() && needed > buffer_bytes.into() {
                invalid!("{} has a buffer of {buffer_bytes} bytes, but its sizes and offset need {needed}", name());
            }
        }
        Ok(())
    }
}

impl Desc {
    /// Appends the arguments that `chain::Operand::declare` declares.
    pub(super) fn plan_post_operands(
        &self,
        sizes: &Sizes,
        placements: &[PostPlacement],
        arguments: &mut impl Extend<Argument>,
    ) -> Result<()> {
        let problem = self.problem();
        for (index, (operand, given)) in problem.post_ops.operands().zip(placements).enumerate() {
            let (footprint, alignment) = (given.footprint(operand, sizes), given.placement.alignment(operand.dtype));
            let access = access(operand, problem, self.strategy().access[2]);
            if let Some(rule) = access::broken_rule(self.target(), access, &footprint, alignment) {
                let name = problem.post_ops.operand_name(index);
                invalid!("{name} was promised to be aligned, so this kernel needs it to have {rule}");
            }
            arguments.extend([Argument::Buffer(3 + index), Argument::U64(given.placement.offset as u64)]);
            arguments.extend(operand.is_matrix().then(|| Argument::U64(footprint.kernel_stride() as u64)));
        }
        Ok(())
    }
}

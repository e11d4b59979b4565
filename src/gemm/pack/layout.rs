//! The sizes of the packed layouts, and what can be packed.
//!
//! A matrix has *lines* (A's rows, B's columns) and a *depth* (k). It is cut into *panels* of 64 lines, and a panel into
//! *blocks* of 32 bytes of each line, which is what one DPAS sums. None of this depends on a strategy, so weights that
//! were packed once serve every kernel.

use crate::error::{Result, invalid, unsupported};
use crate::gemm::{Footprint, MAX_ALIGNMENT, Operand, Problem, Role};
use crate::layout::Axis;
use crate::target::Target;
use crate::types::DataType::{self, *};
use std::fmt::Display;

pub(in crate::gemm) const PANEL_LINES: u32 = 64;
/// Of each line.
pub(in crate::gemm) const BLOCK_BYTES: u32 = 32;
/// Lines are padded with zeros to a multiple of this, and then have as many more. A load past the depth reads those.
pub(super) const SLAB_BYTES: u32 = 2 * BLOCK_BYTES;
/// The largest k of a packed A or B. An offset within a panel then has 32 bits.
pub const MAX_PACKED_DEPTH: i64 = 1 << 24;

impl Operand {
    /// A packed C is a later product's A if it is row-major, and its B if not.
    fn depth_axis(&self, role: Role) -> Axis {
        role.k_axis().unwrap_or(self.contiguous())
    }
}

/// A packed operand of this shape, as a row-major matrix whose rows are its panels.
pub(in crate::gemm) fn as_panels(operand: &Operand, role: Role, shape: [i64; 2]) -> [i64; 2] {
    let (axis, slab) = (operand.depth_axis(role), i64::from(SLAB_BYTES / operand.dtype.bytes()));
    let count = |extent: i64, unit: i64| extent.saturating_add(unit - 1) / unit;
    [
        count(shape[axis.other()], PANEL_LINES.into()),
        (count(shape[axis], slab) + 1).saturating_mul(slab * i64::from(PANEL_LINES)),
    ]
}

pub(super) fn check_type(name: impl Display, dtype: DataType) -> Result<()> {
    if !matches!(dtype, F16 | Bf16 | S8 | U8) {
        unsupported!("{name} is {dtype}, but only f16, bf16, s8 and u8 can be packed");
    }
    Ok(())
}

pub(in crate::gemm) fn check_target(target: &Target) -> Result<()> {
    if target.xe().is_none() || !target.has_systolic {
        unsupported!("packed operands need an Xe GPU with a systolic array, which this {} is not", target.arch);
    }
    Ok(())
}

/// Refuses packed operands that no kernel takes.
pub(in crate::gemm) fn check(problem: &Problem) -> Result<()> {
    let [a, b] = [problem.a.dtype, problem.b.dtype];
    for role in Role::ALL.into_iter().filter(|&role| problem.operand(role).is_packed) {
        let &Operand { dtype, order, alignment, .. } = problem.operand(role);
        check_type(format_args!("packed {role}"), dtype)?;
        if order != problem.c.order {
            invalid!("{role} is packed {order:?}, but C is {:?}: pack it in C's order", problem.c.order);
        }
        if alignment < MAX_ALIGNMENT {
            invalid!("packed {role} is aligned to {alignment} bytes, but each batch must start at a multiple of 64");
        }
        if [problem.row_sums, problem.column_sums, None][role as usize].is_some() {
            unsupported!("a GEMM does not write the sums of a packed {role}; the kernel that packs it does");
        }
        if role != Role::C && a != b && !(matches!(a, S8 | U8) && matches!(b, S8 | U8)) {
            unsupported!("A is {a} and B is {b}, but if one is packed, both must be f16, or bf16, or each s8 or u8");
        }
    }
    Ok(())
}

/// For the panels of an operand of this shape. `ld` names their stride.
pub(in crate::gemm) fn check_panels(
    operand: &Operand,
    role: Role,
    shape: [i64; 2],
    panels: &Footprint,
    ld: &str,
) -> Result<()> {
    let (depth, &Footprint { length, stride, .. }) = (shape[operand.depth_axis(role)], panels);
    if depth > MAX_PACKED_DEPTH {
        unsupported!("packed {role} has lines of {depth} elements, but the limit is {MAX_PACKED_DEPTH}");
    }
    if stride < length || stride % i64::from(MAX_ALIGNMENT / operand.dtype.bytes()) != 0 {
        invalid!(
            "{ld} is {stride} elements, but {role} is packed: its panels have {length}, and must be a multiple of 64 \
             bytes apart"
        );
    }
    Ok(())
}

//! Which ways of moving an operand its address, stride and extents allow.

use super::{Footprint, Grouped, MainLoop, Problem};
use crate::error::first_broken;
use crate::ir::Access;
use crate::layout::Axis;
use crate::target::Target;

// Of a matrix that 2D blocks move: cl_intel_subgroup_2d_block_io, "Restrictions". The pitch has 24 bits in the message.
pub(super) const PITCH_UNIT_BYTES: i64 = 16;
pub(super) const MAX_PITCH_BYTES: i64 = 1 << 24;
pub(super) const MIN_LINE_BYTES: i64 = 64;
pub(super) const MAX_LINES: i64 = 1 << 24;

/// The rule of `access` that the operand breaks, if any. `alignment` is that of its first element.
pub(super) fn broken_rule(
    target: &Target,
    access: Access,
    operand: &Footprint,
    alignment: u32,
) -> Option<&'static str> {
    if operand.is_empty() {
        return None;
    }
    let (width, pitch) = (operand.width_bytes(), operand.pitch_bytes());
    let alignment = alignment.min(operand.batch_alignment());
    let rules: &[(bool, &str)] = match access {
        Access::Element => &[],
        Access::Unaligned => &[(width >= 4, "a contiguous extent of at least 4 bytes")],
        Access::Dword => &[
            (alignment >= 4, "an address that is a multiple of 4 bytes"),
            (pitch % 4 == 0, "a leading dimension that is a multiple of 4 bytes"),
            (width % 4 == 0, "a contiguous extent that is a multiple of 4 bytes"),
        ],
        Access::Block if target.xe().is_some_and(|generation| generation.has_block_2d) => &[
            (alignment >= 64, "an address that is a multiple of 64 bytes"),
            (pitch % PITCH_UNIT_BYTES == 0, "a leading dimension that is a multiple of 16 bytes"),
            (
                width % 4 == 0 && width >= MIN_LINE_BYTES,
                "a contiguous extent of at least 64 bytes, and a multiple of 4",
            ),
            (pitch <= MAX_PITCH_BYTES && operand.lines <= MAX_LINES, "at most 2^24 lines, at most 2^24 bytes apart"),
        ],
        // The CUDA driver API, cuTensorMapEncodeTiled. It also suits lanes that move vectors.
        Access::Block => &[
            (alignment >= 16, "an address that is a multiple of 16 bytes"),
            (pitch % 16 == 0 && pitch < 1 << 40, "a leading dimension that is a multiple of 16 bytes, below 2^40"),
        ],
    };
    first_broken(rules)
}

/// A further rule for operand `index`: only 2D blocks and TMA loads can stop inside 16 bytes. A lane's vector cannot,
/// and a TMA store writes all of its last 16 bytes.
pub(super) fn broken_chunk_rule(
    target: &Target,
    main_loop: MainLoop,
    index: usize,
    access: Access,
    operand: &Footprint,
) -> Option<&'static str> {
    let has_block_2d = target.xe().is_some_and(|generation| generation.has_block_2d);
    let in_chunks = !has_block_2d && access == Access::Block && (main_loop != MainLoop::Tma || index == 2);
    let is_ragged = !operand.is_empty() && operand.width_bytes() % 16 != 0;
    (in_chunks && is_ragged).then_some("a contiguous extent that is a multiple of 16 bytes")
}

/// The fastest of `choices` that the operand allows.
pub(super) fn best(target: &Target, choices: &[Access], operand: &Footprint, alignment: u32) -> Access {
    let allowed = |&access: &Access| broken_rule(target, access, operand, alignment).is_none();
    choices.iter().copied().find(allowed).unwrap_or(Access::Element)
}

/// For a side that has a value for each of a row-major C's elements, rows or columns. If it is aligned, and its lines run
/// along C's and are no shorter, it can be moved as C is. A single line has no pitch of its own, and borrows C's.
pub(super) fn beside_c(values: &Grouped, problem: &Problem, c_access: Access) -> Access {
    let (bits, c_bits) = (values.dtype.bits(), problem.c.dtype.bits());
    match c_access {
        // Whole bytes of C do not tell whether n is even.
        _ if c_bits < 8 => Access::Element,
        _ if !values.is_aligned || values.contiguous() == Axis::Row || bits < c_bits => Access::Element,
        Access::Block if !values.is_matrix() && bits > c_bits => Access::Dword,
        _ => c_access,
    }
}

//! The one rule of arithmetic that compares registers, and so cannot be remembered by shape.

use super::{Verdict, rule};
use crate::target::Arch;
use crate::xe::isa::{File, Inst, Operand, Unit, form::Form};

/// An instruction that writes two registers runs as two halves, and the second must not read a dword that the first has
/// written (IGC: `avoidDstSrcOverlap`). The instruction is otherwise legal.
#[inline]
pub(super) fn halves(form: &Form, inst: &Inst) -> Verdict {
    let (dst, register) = (&inst.dst, |operand: &Operand| operand.bits >> form.grf_shift);
    // A source that the second half reads there starts in that register, or in the one before.
    let is_near = |source: &Operand| source.file == dst.file && register(dst).wrapping_sub(register(source)) < 2;
    let is_in_place = |source: &Operand| {
        source.bits == dst.bits && source.stride_bytes() == dst.stride_bytes() && source.width | dst.width == 0
    };
    if inst.lanes > 1 && inst.src.iter().any(|source| is_near(source) && !is_in_place(source)) {
        near_halves(form, inst)
    } else {
        Ok(())
    }
}

#[inline(never)]
fn near_halves(form: &Form, inst: &Inst) -> Verdict {
    let (dst, lanes) = (&inst.dst, u32::from(inst.lanes));
    let start = form.subregister(dst);
    let is_split = matches!(dst.file, File::Grf | File::Virtual) && start + dst.span_bytes(lanes) > form.grf_bytes;
    if !is_split || form.arch < Arch::Gen11 || !matches!(inst.unit(form.target), Unit::InOrder(_) | Unit::SharedMath) {
        return Ok(());
    }
    let (step, register) = (dst.element_of(1).max(1) * dst.ty.bytes(), dst.bits - u64::from(start));
    let second_half = (form.grf_bytes - start).div_ceil(step);
    // A bit for each dword of the destination's first register.
    let dwords = |operand: &Operand, lanes: std::ops::Range<u32>| {
        let offsets = lanes.map(|lane| operand.from_lane(lane).bits.wrapping_sub(register));
        let each = (1 << operand.ty.bytes().div_ceil(4)) - 1;
        offsets.filter(|&offset| offset < form.grf_bytes.into()).fold(0u32, |all, offset| all | each << (offset / 4))
    };
    let is_safe = |source: &Operand| {
        source.file != dst.file || dwords(source, second_half..lanes) & dwords(dst, 0..second_half) == 0
    };
    rule(
        inst.sources().iter().all(is_safe),
        "the lanes that write the second register read what the others have overwritten",
    )
}

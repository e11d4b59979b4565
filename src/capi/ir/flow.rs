//! Control flow, bracket by bracket.

use super::{ngenrs_ir, ngenrs_ir_value, statement, value};
use crate::capi::boundary::ngenrs_status;

/// On a vector of bools a branch is divergent: its body runs if any element is true, and there variables, memory and
/// reductions see only the true elements.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_if(ir: Option<&mut ngenrs_ir>, condition: ngenrs_ir_value) -> ngenrs_status {
    statement(ir, |b| b.begin_if(condition.get()))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_else(ir: Option<&mut ngenrs_ir>) -> ngenrs_status {
    statement(ir, |b| b.begin_else())
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_end_if(ir: Option<&mut ngenrs_ir>) -> ngenrs_status {
    statement(ir, |b| b.end_if())
}

/// Gives the counter of `for (i = start; i < end; i += step)`, in `s32`. On vectors it is divergent.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_for(
    ir: Option<&mut ngenrs_ir>,
    start: ngenrs_ir_value,
    end: ngenrs_ir_value,
    step: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.begin_for(start.get(), end.get(), step.get())))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_end_for(ir: Option<&mut ngenrs_ir>) -> ngenrs_status {
    statement(ir, |b| b.end_for())
}

/// What follows, up to `ngenrs_ir_do`, computes the condition.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_while(ir: Option<&mut ngenrs_ir>) -> ngenrs_status {
    statement(ir, |b| b.begin_while())
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_do(ir: Option<&mut ngenrs_ir>, condition: ngenrs_ir_value) -> ngenrs_status {
    statement(ir, |b| b.begin_do(condition.get()))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_end_while(ir: Option<&mut ngenrs_ir>) -> ngenrs_status {
    statement(ir, |b| b.end_while())
}

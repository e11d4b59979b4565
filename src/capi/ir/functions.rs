//! Element-wise functions, reductions and post-ops on `f32` values.

use super::{ngenrs_ir, ngenrs_ir_value, value};
use crate::capi::boundary::list;
use crate::capi::enums::Coded;
use crate::capi::post_ops::{ngenrs_eltwise, ngenrs_post_ops, ngenrs_reduction};
use crate::error::Result;
use crate::ops::{Eltwise, PostOps, Reduction};

fn eltwise(function: ngenrs_eltwise, alpha: f32, beta: f32) -> Result<Eltwise> {
    Ok(Eltwise::new(Coded::decode(function, "function")?, alpha, beta))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_eltwise(
    ir: Option<&mut ngenrs_ir>,
    function: ngenrs_eltwise,
    x: ngenrs_ir_value,
    alpha: f32,
    beta: f32,
) -> ngenrs_ir_value {
    value(ir, |b| eltwise(function, alpha, beta)?.forward(b, x.get()))
}

/// The derivative. `x` is the forward input, or for a `_DST` function the forward result.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_eltwise_backward(
    ir: Option<&mut ngenrs_ir>,
    function: ngenrs_eltwise,
    x: ngenrs_ir_value,
    alpha: f32,
    beta: f32,
) -> ngenrs_ir_value {
    value(ir, |b| eltwise(function, alpha, beta)?.backward(b, x.get()))
}

/// The partial result of no terms.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_reduction_identity(
    ir: Option<&mut ngenrs_ir>,
    reduction: ngenrs_reduction,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.f32(Reduction::decode(reduction, "reduction")?.identity())))
}

/// Joins terms to partial results, element by element.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_reduction_step(
    ir: Option<&mut ngenrs_ir>,
    reduction: ngenrs_reduction,
    partial: ngenrs_ir_value,
    x: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.binary(Reduction::decode(reduction, "reduction")?.op(), partial.get(), x.get())))
}

/// The scalar result, from partial results of `count` terms in all.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_reduction_result(
    ir: Option<&mut ngenrs_ir>,
    reduction: ngenrs_reduction,
    partial: ngenrs_ir_value,
    count: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| {
        let reduction = Reduction::decode(reduction, "reduction")?;
        let all = b.reduce(reduction.op(), partial.get());
        Ok(reduction.finish(b, all, count.get()))
    })
}

/// Applies a chain, which may be null. The inputs are each step's operands in turn, and for a sum the old result.
/// They have any type, and are as long as `x` or are scalars.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_ir_post_ops(
    ir: Option<&mut ngenrs_ir>,
    post_ops: Option<&ngenrs_post_ops>,
    x: ngenrs_ir_value,
    inputs: *const ngenrs_ir_value,
    count: usize,
) -> ngenrs_ir_value {
    value(ir, |b| {
        let inputs: Vec<_> = unsafe { list(inputs, count, "inputs") }?.iter().map(|input| input.get()).collect();
        post_ops.map_or(&PostOps::NONE, |chain| &chain.0).apply(b, x.get(), &inputs)
    })
}

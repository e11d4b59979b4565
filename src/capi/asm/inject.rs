//! The injectors. Their instructions ignore the execution mask, and may overwrite acc0.

use super::operand::{NGENRS_F, NGENRS_FILE_GRF, NGENRS_FILE_NONE, NGENRS_UQ, ngenrs_xe_operand};
use super::{ngenrs_asm, step};
use crate::capi::boundary::{fill, ngenrs_status, required, structs};
use crate::capi::enums::Coded;
use crate::capi::post_ops::{ngenrs_eltwise, ngenrs_post_ops, ngenrs_reduction};
use crate::capi::target::{ngenrs_target, read_target};
use crate::error::{Result, invalid};
use crate::inject::{EltwiseInjector, Input, PostOpInjector, ReductionInjector};
use crate::ops::{Eltwise, Function, MAX_OPERANDS, MAX_POST_OPS, Reduction};
use std::ops::Range;

/// An operand of a post-op, or a sum's old values, in registers. Element i of the results meets element
/// `i / repeat % count` of it.
#[repr(C)]
pub struct ngenrs_post_input {
    pub struct_size: usize,
    /// The first of `count` elements in a row. If its type is open, they are floats.
    pub first: ngenrs_xe_operand,
    pub count: u32,
    pub repeat: u32,
}

/// How many scratch registers an injector needs, and how many make it fastest.
#[repr(C)]
pub struct ngenrs_scratch_needs {
    pub struct_size: usize,
    pub least: u32,
    pub preferred: u32,
}

/// A range, or one register.
fn read_range(operand: ngenrs_xe_operand, name: &str) -> Result<Range<u32>> {
    match (operand.file, u16::try_from(operand.number), u16::try_from(operand.registers)) {
        (NGENRS_FILE_GRF, Ok(first), Ok(count)) => Ok(first.into()..u32::from(first) + u32::from(count.max(1))),
        _ => invalid!("{name} must be a general register, or a range of them"),
    }
}

fn read_scratch(scratch: ngenrs_xe_operand) -> Result<Range<u32>> {
    if scratch.file == NGENRS_FILE_NONE { Ok(0..0) } else { read_range(scratch, "the scratch") }
}

/// Replaces each float x in `registers` by `scale * function(x)`, or if not `is_forward`, by its derivative. It
/// overwrites f0 and `scratch`. If that is no operand, it takes registers that are free in the allocator.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_inject_eltwise(
    assembler: Option<&mut ngenrs_asm>,
    function: ngenrs_eltwise,
    alpha: f32,
    beta: f32,
    scale: f32,
    is_forward: u32,
    registers: ngenrs_xe_operand,
    scratch: ngenrs_xe_operand,
) -> ngenrs_status {
    step(assembler, |generator| {
        let eltwise = Eltwise { function: Function::decode(function, "function")?, alpha, beta, scale };
        let mut injector = EltwiseInjector::new(eltwise, is_forward != 0)?;
        injector.set_scratch(read_scratch(scratch)?);
        injector.compute(generator, read_range(registers, "the results")?)
    })
}

/// The same for a chain. `inputs` has one for each sum and each operand, in its order, and may be null if none has any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_inject_post_ops(
    assembler: Option<&mut ngenrs_asm>,
    post_ops: Option<&ngenrs_post_ops>,
    is_forward: u32,
    registers: ngenrs_xe_operand,
    scratch: ngenrs_xe_operand,
    inputs: *const ngenrs_post_input,
    input_count: usize,
) -> ngenrs_status {
    step(assembler, |generator| {
        let mut injector = PostOpInjector::new(required(post_ops, "post_ops")?.0, is_forward != 0);
        injector.set_scratch(read_scratch(scratch)?);
        let grf_bytes = generator.generation().grf_bytes;
        let read = |&ngenrs_post_input { first, count, repeat, .. }| {
            Ok(Input { first: first.read(NGENRS_F, grf_bytes, "an input")?, count, repeat })
        };
        let inputs = unsafe { structs(inputs, input_count, MAX_POST_OPS + MAX_OPERANDS, "inputs") }?;
        let inputs = inputs.collect::<crate::Result<Vec<_>>>()?;
        let inputs = inputs.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        injector.compute(generator, read_range(registers, "the results")?, &inputs)
    })
}

/// For `ngenrs_inject_eltwise`, give a chain of that one step.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_inject_scratch_needs(
    target: *const ngenrs_target,
    post_ops: Option<&ngenrs_post_ops>,
    is_forward: u32,
    needs: *mut ngenrs_scratch_needs,
) -> ngenrs_status {
    let find = || {
        let target = unsafe { read_target(target) }?;
        let injector = PostOpInjector::new(required(post_ops, "post_ops")?.0, is_forward != 0);
        let (least, preferred) = (injector.min_scratch_regs(&target)?, injector.preferred_scratch_regs(&target)?);
        Ok(ngenrs_scratch_needs { struct_size: size_of::<ngenrs_scratch_needs>(), least, preferred })
    };
    unsafe { fill(needs, find) }
}

/// Float i of `registers` becomes the reduction of `address[i + j * stride]` over `j < rows`, where `address` is a
/// qword that points to floats. Its temporaries and its flag are free ones of the allocator.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_inject_reduction(
    assembler: Option<&mut ngenrs_asm>,
    reduction: ngenrs_reduction,
    address: ngenrs_xe_operand,
    registers: ngenrs_xe_operand,
    stride: i64,
    rows: i64,
) -> ngenrs_status {
    step(assembler, |generator| {
        let injector = ReductionInjector(Reduction::decode(reduction, "reduction")?);
        let address = address.read(NGENRS_UQ, generator.generation().grf_bytes, "the address")?;
        injector.compute(generator, address, read_range(registers, "the results")?, stride, rows)
    })
}

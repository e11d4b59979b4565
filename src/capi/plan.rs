//! The launch plan, for callers who enqueue a kernel themselves.

use super::boundary::{Grown, fill_grown, ngenrs_status, required};
use super::call::{ngenrs_buffer_extent, ngenrs_gemm_call, read_call};
use super::desc::{finalized, ngenrs_gemm_desc};
use crate::error::{Result, invalid};
use crate::gemm::{Argument, LaunchPlan};
use std::mem::offset_of;

pub const NGENRS_MAX_ARGUMENTS: usize = 240;

pub type ngenrs_argument_kind = u32;
/// The first `size` bytes of the argument's `value`.
pub const NGENRS_ARGUMENT_VALUE: ngenrs_argument_kind = 0;
pub const NGENRS_ARGUMENT_A: ngenrs_argument_kind = 1;
pub const NGENRS_ARGUMENT_B: ngenrs_argument_kind = 2;
pub const NGENRS_ARGUMENT_C: ngenrs_argument_kind = 3;
/// A buffer of the driver info's `workspace_bytes`, which no other running launch uses. Its first
/// `workspace_zero_bytes` must be zero, and the rest may hold anything.
pub const NGENRS_ARGUMENT_WORKSPACE: ngenrs_argument_kind = 4;
/// The buffer of one of the call's `post_arguments`. The argument's `value` starts with its index, as a `uint32_t`.
pub const NGENRS_ARGUMENT_POST_OPERAND: ngenrs_argument_kind = 5;
/// Likewise, of one of the call's `sides`.
pub const NGENRS_ARGUMENT_SIDE: ngenrs_argument_kind = 6;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ngenrs_argument {
    pub kind: ngenrs_argument_kind,
    pub size: u32,
    pub value: [u8; 8],
}

/// One `clEnqueueNDRangeKernel`, in three dimensions.
#[repr(C)]
pub struct ngenrs_launch_plan {
    pub struct_size: usize,
    pub global_size: [usize; 3],
    pub local_size: [usize; 3],
    /// 0 if C has no elements, and there is nothing to enqueue.
    pub argument_count: usize,
    pub arguments: [ngenrs_argument; NGENRS_MAX_ARGUMENTS],
}

impl Grown for ngenrs_launch_plan {
    const FIRST_BYTES: usize = offset_of!(Self, arguments) + 64 * size_of::<ngenrs_argument>();
}

impl ngenrs_argument {
    fn new(argument: Argument, post_argument_count: usize) -> Self {
        let indexed = |kind, index: usize| Self { kind, ..Self::by_value(&(index as u32).to_ne_bytes()) };
        let buffer = |kind| Self { kind, ..Self::default() };
        match argument {
            Argument::Buffer(index @ 3..) => match (index - 3).checked_sub(post_argument_count) {
                Some(index) => indexed(NGENRS_ARGUMENT_SIDE, index),
                None => indexed(NGENRS_ARGUMENT_POST_OPERAND, index - 3),
            },
            Argument::Buffer(operand) => buffer([NGENRS_ARGUMENT_A, NGENRS_ARGUMENT_B, NGENRS_ARGUMENT_C][operand]),
            Argument::Workspace => buffer(NGENRS_ARGUMENT_WORKSPACE),
            Argument::U64(value) => Self::by_value(&value.to_ne_bytes()),
            Argument::S32(value) => Self::by_value(&value.to_ne_bytes()),
            Argument::F32(value) => Self::by_value(&value.to_ne_bytes()),
        }
    }

    fn by_value(bytes: &[u8]) -> Self {
        let mut value = [0; 8];
        value[..bytes.len()].copy_from_slice(bytes);
        Self { kind: NGENRS_ARGUMENT_VALUE, size: bytes.len() as u32, value }
    }
}

impl ngenrs_launch_plan {
    /// For a struct of `bytes`, and a call with this many `post_arguments`.
    pub(super) fn new(plan: Option<LaunchPlan>, post_argument_count: usize, bytes: usize) -> Result<Self> {
        let (global_size, local_size, given) =
            plan.map(|plan| (plan.global, plan.local, plan.arguments)).unwrap_or_default();
        let room = (bytes - offset_of!(Self, arguments)) / size_of::<ngenrs_argument>();
        if given.len() > room {
            invalid!("the kernel has {} arguments, but the plan's struct_size leaves room for {room}", given.len());
        }
        let mut arguments = [ngenrs_argument::default(); NGENRS_MAX_ARGUMENTS];
        for (place, &argument) in arguments.iter_mut().zip(&given) {
            *place = ngenrs_argument::new(argument, post_argument_count);
        }
        Ok(Self { struct_size: bytes, global_size, local_size, argument_count: given.len(), arguments })
    }
}

/// Checks `call` against the kernel and `buffers`, and gives its arguments and ranges. The buffers are those of A, B
/// and C, then one for each of the call's `post_arguments`, then one for each of its `sides`. That of a host scalar
/// is not looked at.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_desc_plan(
    desc: Option<&ngenrs_gemm_desc>,
    call: *const ngenrs_gemm_call,
    buffers: *const ngenrs_buffer_extent,
    plan: *mut ngenrs_launch_plan,
) -> ngenrs_status {
    let make = |bytes| {
        let (given, desc) = (unsafe { read_call(call) }?, finalized(desc)?);
        required((!buffers.is_null()).then_some(()), "buffers")?;
        let (call, sides) = unsafe { given.placed(desc.problem(), buffers) }?;
        ngenrs_launch_plan::new(desc.plan_with(&call, &sides)?, given.post_argument_count, bytes)
    };
    unsafe { fill_grown(plan, make) }
}

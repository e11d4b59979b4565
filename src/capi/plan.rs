//! The launch plan, for callers who enqueue a kernel themselves.

use super::boundary::{fill, ngenrs_status, required, sized};
use super::desc::{finalized, ngenrs_gemm_desc};
use super::problem::ngenrs_gemm_call;
use crate::error::invalid;
use crate::gemm::{Argument, Call, LaunchPlan, Placement, Side, SidePlacement, Strides};

pub const NGENRS_MAX_ARGUMENTS: usize = 64;

pub type ngenrs_argument_kind = u32;
/// The first `size` bytes of the argument's `value`.
pub const NGENRS_ARGUMENT_VALUE: ngenrs_argument_kind = 0;
pub const NGENRS_ARGUMENT_A: ngenrs_argument_kind = 1;
pub const NGENRS_ARGUMENT_B: ngenrs_argument_kind = 2;
pub const NGENRS_ARGUMENT_C: ngenrs_argument_kind = 3;
/// A buffer of the driver info's `workspace_bytes`, which no other running launch uses. It may hold anything.
pub const NGENRS_ARGUMENT_WORKSPACE: ngenrs_argument_kind = 4;
/// The buffer of one of the call's `post_arguments`. The argument's `value` starts with its index, as a `uint32_t`.
pub const NGENRS_ARGUMENT_POST_OPERAND: ngenrs_argument_kind = 5;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ngenrs_argument {
    pub kind: ngenrs_argument_kind,
    pub size: u32,
    pub value: [u8; 8],
}

/// What the plan must know of one of the caller's buffers.
#[repr(C)]
pub struct ngenrs_buffer_extent {
    pub bytes: u64,
    /// A power of two that divides the buffer's address: 64 for one that OpenCL allocated.
    pub alignment: u32,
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

impl From<Argument> for ngenrs_argument {
    fn from(argument: Argument) -> Self {
        let buffer = |kind| Self { kind, ..Self::default() };
        match argument {
            Argument::Buffer(index @ 3..) => {
                Self { kind: NGENRS_ARGUMENT_POST_OPERAND, ..Self::by_value(&(index as u32 - 3).to_ne_bytes()) }
            }
            Argument::Buffer(operand) => buffer([NGENRS_ARGUMENT_A, NGENRS_ARGUMENT_B, NGENRS_ARGUMENT_C][operand]),
            Argument::Workspace => buffer(NGENRS_ARGUMENT_WORKSPACE),
            Argument::U64(value) => Self::by_value(&value.to_ne_bytes()),
            Argument::S32(value) => Self::by_value(&value.to_ne_bytes()),
            Argument::F32(value) => Self::by_value(&value.to_ne_bytes()),
        }
    }
}

impl ngenrs_argument {
    fn by_value(bytes: &[u8]) -> Self {
        let mut value = [0; 8];
        value[..bytes.len()].copy_from_slice(bytes);
        Self { kind: NGENRS_ARGUMENT_VALUE, size: bytes.len() as u32, value }
    }
}

impl From<Option<LaunchPlan>> for ngenrs_launch_plan {
    fn from(plan: Option<LaunchPlan>) -> Self {
        let (global_size, local_size, given) =
            plan.map(|plan| (plan.global, plan.local, plan.arguments)).unwrap_or_default();
        let mut arguments = [ngenrs_argument::default(); NGENRS_MAX_ARGUMENTS];
        for (index, &argument) in given.iter().enumerate() {
            arguments[index] = argument.into();
        }
        Self { struct_size: size_of::<Self>(), global_size, local_size, argument_count: given.len(), arguments }
    }
}

/// Checks `call` against the kernel and `buffers`, and gives its arguments and ranges. The buffers are those of A, B
/// and C, and then one for each of the call's `post_arguments`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_desc_plan(
    desc: Option<&ngenrs_gemm_desc>,
    call: *const ngenrs_gemm_call,
    buffers: *const ngenrs_buffer_extent,
    plan: *mut ngenrs_launch_plan,
) -> ngenrs_status {
    let make = || {
        let call = unsafe { sized(call, "call") }?;
        let post_arguments = unsafe { call.post_arguments() }?;
        required((!buffers.is_null()).then_some(()), "buffers")?;
        let buffers = unsafe { std::slice::from_raw_parts(buffers, 3 + post_arguments.len()) };
        if let Some(buffer) = buffers.iter().find(|buffer| !buffer.alignment.is_power_of_two()) {
            invalid!("a buffer's alignment is {}, but it must be a power of two", buffer.alignment);
        }
        let place = |buffer: &ngenrs_buffer_extent, offset| Placement {
            offset,
            buffer_bytes: buffer.bytes,
            buffer_alignment: buffer.alignment,
        };
        let placements = [0, 1, 2].map(|index| place(&buffers[index], call.offsets()[index]));
        let post_operands: Vec<_> = ((0..).zip(post_arguments.iter().zip(&buffers[3..])))
            .map(|(index, (given, buffer))| {
                SidePlacement::new(
                    Side::Post(index),
                    place(buffer, given.offset),
                    Strides { ld: given.ld, ..Strides::default() },
                )
            })
            .collect();
        let call = Call { sizes: call.sizes(), alpha: call.alpha, beta: call.beta, placements };
        Ok(finalized(desc)?.plan_with(&call, &post_operands)?.into())
    };
    unsafe { fill(plan, make) }
}

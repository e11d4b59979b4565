//! The part of a GEMM that each launch gives, in C's terms. Reading it allocates nothing.

use super::boundary::{Grown, grown, required, structs};
use super::buffer::ngenrs_buffer;
use super::enums::Coded;
use super::post_ops::ngenrs_post_argument;
use crate::error::{Result, invalid};
use crate::gemm::{Call, MAX_ALIGNMENT, Placement, Problem, Role, Side, SidePlacement, Sizes, Strides};
use crate::ops::MAX_OPERANDS;
use crate::runtime::{Arguments, Buffer, SideArgument};
use smallvec::SmallVec;
use std::mem::offset_of;

pub(super) type Sides<T> = SmallVec<[T; Side::MOST]>;

/// For `ngenrs_gemm_select`: a size or a stride that only the launch will know. It is `DNNL_RUNTIME_DIM_VAL`.
pub const NGENRS_UNKNOWN: i64 = -0x7fffffffffffffff - 1;
const _: () = assert!(NGENRS_UNKNOWN == Sizes::UNKNOWN);

/// A tensor beside A, B and C.
pub type ngenrs_side = u32;
pub const NGENRS_SIDE_A_SCALES: ngenrs_side = 1;
pub const NGENRS_SIDE_B_SCALES: ngenrs_side = 2;
pub const NGENRS_SIDE_C_SCALES: ngenrs_side = 3;
pub const NGENRS_SIDE_A_ZERO_POINTS: ngenrs_side = 4;
pub const NGENRS_SIDE_B_ZERO_POINTS: ngenrs_side = 5;
pub const NGENRS_SIDE_C_ZERO_POINTS: ngenrs_side = 6;
pub const NGENRS_SIDE_A_GROUP_SUMS: ngenrs_side = 7;
pub const NGENRS_SIDE_B_GROUP_SUMS: ngenrs_side = 8;
pub const NGENRS_SIDE_BIAS: ngenrs_side = 9;
pub const NGENRS_SIDE_ROW_SUMS: ngenrs_side = 10;
pub const NGENRS_SIDE_COLUMN_SUMS: ngenrs_side = 11;
/// This and the next are one f32, for `NGENRS_SCALAR_POINTER`.
pub const NGENRS_SIDE_ALPHA: ngenrs_side = 12;
pub const NGENRS_SIDE_BETA: ngenrs_side = 13;
/// One s32, for stochastic rounding.
pub const NGENRS_SIDE_SEED: ngenrs_side = 14;
/// The post-ops' first operand. Add 1 for each later one.
pub const NGENRS_SIDE_POST_OPERAND: ngenrs_side = 32;

impl Coded for Side {
    const C_NAME: &'static str = "ngenrs_side";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_SIDE_A_SCALES, Self::Scales(Role::A)),
        (NGENRS_SIDE_B_SCALES, Self::Scales(Role::B)),
        (NGENRS_SIDE_C_SCALES, Self::Scales(Role::C)),
        (NGENRS_SIDE_A_ZERO_POINTS, Self::ZeroPoints(Role::A)),
        (NGENRS_SIDE_B_ZERO_POINTS, Self::ZeroPoints(Role::B)),
        (NGENRS_SIDE_C_ZERO_POINTS, Self::ZeroPoints(Role::C)),
        (NGENRS_SIDE_A_GROUP_SUMS, Self::GroupSums(Role::A)),
        (NGENRS_SIDE_B_GROUP_SUMS, Self::GroupSums(Role::B)),
        (NGENRS_SIDE_BIAS, Self::Bias),
        (NGENRS_SIDE_ROW_SUMS, Self::RowSums),
        (NGENRS_SIDE_COLUMN_SUMS, Self::ColumnSums),
        (NGENRS_SIDE_ALPHA, Self::Alpha),
        (NGENRS_SIDE_BETA, Self::Beta),
        (NGENRS_SIDE_SEED, Self::Seed),
    ];
}

/// A side in a launch. The offset and the strides count elements.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ngenrs_side_argument {
    pub struct_size: usize,
    pub side: ngenrs_side,
    /// Null for a host scalar. `ngenrs_gemm_desc_plan` does not look at it.
    pub buffer: *const ngenrs_buffer,
    pub offset: i64,
    /// Only values that vary along both axes have one. 0 stands for no padding.
    pub ld: i64,
    /// With 0, the batches share their values.
    pub batch_strides: [i64; 4],
    /// Of a host scalar.
    pub value: f64,
}

/// The part that may change from launch to launch. Leading dimensions, strides and offsets count elements.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ngenrs_gemm_call {
    pub struct_size: usize,
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub lda: i64,
    pub ldb: i64,
    pub ldc: i64,
    pub offset_a: i64,
    pub offset_b: i64,
    pub offset_c: i64,
    pub alpha: f32,
    pub beta: f32,
    /// The operands of the post-ops, in their order, unless `sides` has them. It may be null if there are none.
    pub post_arguments: *const ngenrs_post_argument,
    pub post_argument_count: usize,
    /// The extent of each of the problem's `batch_dims`, the outermost first. The rest are 0 or 1.
    pub batch: [i64; 4],
    /// Of A, B and C. With 0, an input is broadcast.
    pub batch_strides: [[i64; 4]; 3],
    /// Each side that the problem has, in any order. It may be null if there are none.
    pub sides: *const ngenrs_side_argument,
    pub side_count: usize,
}

impl Grown for ngenrs_gemm_call {
    const FIRST_BYTES: usize = offset_of!(Self, batch);
}

/// What a plan must know of one of the caller's buffers.
#[repr(C)]
pub struct ngenrs_buffer_extent {
    pub bytes: u64,
    /// A power of two that divides the buffer's address: 64 for one that OpenCL allocated.
    pub alignment: u32,
}

impl ngenrs_buffer_extent {
    pub(super) fn placement(&self, offset: i64) -> Result<Placement> {
        if !self.alignment.is_power_of_two() {
            invalid!("a buffer's alignment is {}, but it must be a power of two", self.alignment);
        }
        Ok(Placement { offset, buffer_bytes: self.bytes, buffer_alignment: self.alignment })
    }
}

#[inline]
pub(super) unsafe fn read_call(call: *const ngenrs_gemm_call) -> Result<ngenrs_gemm_call> {
    unsafe { grown(call, "call") }
}

pub(super) fn buffers([a, b, c]: [Option<&ngenrs_buffer>; 3]) -> Result<[&Buffer; 3]> {
    Ok([&required(a, "A's buffer")?.0, &required(b, "B's buffer")?.0, &required(c, "C's buffer")?.0])
}

impl ngenrs_side_argument {
    fn strides(&self) -> Strides {
        Strides { ld: self.ld, batch: self.batch_strides }
    }
}

impl ngenrs_gemm_call {
    pub(super) fn sizes(&self, batch_dims: u8) -> Sizes {
        let &Self { m, n, k, lda, ldb, ldc, mut batch, batch_strides, .. } = self;
        batch.iter_mut().skip(batch_dims.into()).filter(|extent| **extent == 0).for_each(|extent| *extent = 1);
        Sizes { batch, batch_strides, ..Sizes::new([m, n, k], [lda, ldb, ldc]) }
    }

    fn offsets(&self) -> [i64; 3] {
        [self.offset_a, self.offset_b, self.offset_c]
    }

    /// Calls `visit` with each of `post_arguments`, as a side, and then with each of `sides`.
    pub(super) unsafe fn for_each_side(
        &self,
        mut visit: impl FnMut(Side, &ngenrs_side_argument) -> Result<()>,
    ) -> Result<()> {
        let post = unsafe { structs(self.post_arguments, self.post_argument_count, MAX_OPERANDS, "post_arguments") }?;
        for (index, given) in (0..).zip(post) {
            let &ngenrs_post_argument { buffer, offset, ld, .. } = given?;
            let (struct_size, side) = (size_of::<ngenrs_side_argument>(), NGENRS_SIDE_POST_OPERAND + u32::from(index));
            let whole =
                ngenrs_side_argument { struct_size, side, buffer, offset, ld, batch_strides: [0; 4], value: 0.0 };
            visit(Side::Post(index), &whole)?;
        }
        for (index, given) in unsafe { structs(self.sides, self.side_count, Side::MOST, "sides") }?.enumerate() {
            let given = given?;
            match given.side.wrapping_sub(NGENRS_SIDE_POST_OPERAND) as usize {
                operand @ ..MAX_OPERANDS => visit(Side::Post(operand as u8), given)?,
                _ => visit(Side::decode(given.side, format_args!("the side of sides[{index}]"))?, given)?,
            }
        }
        Ok(())
    }

    /// Calls `act` with the call on these buffers, for a problem with `batch_dims`.
    pub(super) unsafe fn on<T>(
        &self,
        batch_dims: u8,
        given: [Option<&ngenrs_buffer>; 3],
        act: impl FnOnce(&Arguments) -> Result<T>,
    ) -> Result<T> {
        let (buffers, mut sides) = (buffers(given)?, Sides::new());
        let add = |side, given: &ngenrs_side_argument| {
            let buffer = unsafe { given.buffer.as_ref() }.map(|buffer| &buffer.0);
            if buffer.is_none() && sides.len() < self.post_argument_count {
                invalid!("the buffer of post_arguments[{}] is null", sides.len());
            }
            sides.push(SideArgument {
                side,
                buffer,
                offset: given.offset,
                strides: given.strides(),
                value: given.value,
            });
            Ok(())
        };
        unsafe { self.for_each_side(add) }?;
        let (alpha, beta, offsets) = (self.alpha, self.beta, self.offsets());
        act(&Arguments { alpha, beta, offsets, sides: &sides, ..Arguments::new(self.sizes(batch_dims), buffers) })
    }

    /// The call on buffers of these extents. If they are null, each is a device buffer that is long enough.
    pub(super) unsafe fn placed(
        &self,
        problem: &Problem,
        extents: *const ngenrs_buffer_extent,
    ) -> Result<(Call, Sides<SidePlacement>)> {
        let place = |index: usize, offset| {
            const ROOMY: ngenrs_buffer_extent = ngenrs_buffer_extent { bytes: u64::MAX, alignment: MAX_ALIGNMENT };
            // SAFETY: the caller gave one for each tensor.
            let extent = if extents.is_null() { &ROOMY } else { unsafe { &*extents.add(index) } };
            extent.placement(offset)
        };
        let [a, b, c] = self.offsets();
        let (placements, mut sides) = ([place(0, a)?, place(1, b)?, place(2, c)?], Sides::new());
        let add = |side, given: &ngenrs_side_argument| {
            sides.push(match problem.side(side) {
                Some(values) if !values.is_host => {
                    SidePlacement::new(side, place(3 + sides.len(), given.offset)?, given.strides())
                }
                _ => SidePlacement::host(side, given.value),
            });
            Ok(())
        };
        unsafe { self.for_each_side(add) }?;
        Ok((Call { sizes: self.sizes(problem.batch_dims), alpha: self.alpha, beta: self.beta, placements }, sides))
    }
}

//! Element-wise functions, reductions, chains of post-ops, and their operands in a launch.

use super::boundary::{boundary, create, destroy, ngenrs_status, output, required, sized};
use super::buffer::ngenrs_buffer;
use super::enums::{Coded, ngenrs_type, optional_type};
use crate::error::Result;
use crate::ops::{Binary, Broadcast, Eltwise, Function, PostOp, PostOperand, PostOps, Reduction, Sum};
use crate::types::DataType;
use std::mem::MaybeUninit;

/// An element-wise function. One that ends in `_DST` is the same forward, and takes its result backward.
pub type ngenrs_eltwise = u32;
pub const NGENRS_ELTWISE_ABS: ngenrs_eltwise = 1;
pub const NGENRS_ELTWISE_CLIP: ngenrs_eltwise = 2;
pub const NGENRS_ELTWISE_CLIP_V2: ngenrs_eltwise = 3;
pub const NGENRS_ELTWISE_ELU: ngenrs_eltwise = 4;
pub const NGENRS_ELTWISE_EXP: ngenrs_eltwise = 5;
pub const NGENRS_ELTWISE_GELU_ERF: ngenrs_eltwise = 6;
pub const NGENRS_ELTWISE_GELU_TANH: ngenrs_eltwise = 7;
pub const NGENRS_ELTWISE_HARDSIGMOID: ngenrs_eltwise = 8;
pub const NGENRS_ELTWISE_HARDSWISH: ngenrs_eltwise = 9;
pub const NGENRS_ELTWISE_LINEAR: ngenrs_eltwise = 10;
pub const NGENRS_ELTWISE_LOG: ngenrs_eltwise = 11;
pub const NGENRS_ELTWISE_LOGISTIC: ngenrs_eltwise = 12;
pub const NGENRS_ELTWISE_MISH: ngenrs_eltwise = 13;
pub const NGENRS_ELTWISE_POW: ngenrs_eltwise = 14;
pub const NGENRS_ELTWISE_RELU: ngenrs_eltwise = 15;
pub const NGENRS_ELTWISE_ROUND: ngenrs_eltwise = 16;
pub const NGENRS_ELTWISE_SOFT_RELU: ngenrs_eltwise = 17;
pub const NGENRS_ELTWISE_SQRT: ngenrs_eltwise = 18;
pub const NGENRS_ELTWISE_SQUARE: ngenrs_eltwise = 19;
pub const NGENRS_ELTWISE_SWISH: ngenrs_eltwise = 20;
pub const NGENRS_ELTWISE_TANH: ngenrs_eltwise = 21;
pub const NGENRS_ELTWISE_CLIP_V2_DST: ngenrs_eltwise = 22;
pub const NGENRS_ELTWISE_ELU_DST: ngenrs_eltwise = 23;
pub const NGENRS_ELTWISE_EXP_DST: ngenrs_eltwise = 24;
pub const NGENRS_ELTWISE_LOGISTIC_DST: ngenrs_eltwise = 25;
pub const NGENRS_ELTWISE_RELU_DST: ngenrs_eltwise = 26;
pub const NGENRS_ELTWISE_SQRT_DST: ngenrs_eltwise = 27;
pub const NGENRS_ELTWISE_TANH_DST: ngenrs_eltwise = 28;

/// Of the running result x and an operand y. Comparisons give 1 or 0, and prelu is `x > 0 ? x : x * y`.
pub type ngenrs_binary_op = u32;
pub const NGENRS_BINARY_ADD: ngenrs_binary_op = 101;
pub const NGENRS_BINARY_SUB: ngenrs_binary_op = 102;
pub const NGENRS_BINARY_MUL: ngenrs_binary_op = 103;
pub const NGENRS_BINARY_DIV: ngenrs_binary_op = 104;
pub const NGENRS_BINARY_MIN: ngenrs_binary_op = 105;
pub const NGENRS_BINARY_MAX: ngenrs_binary_op = 106;
pub const NGENRS_BINARY_EQ: ngenrs_binary_op = 107;
pub const NGENRS_BINARY_NE: ngenrs_binary_op = 108;
pub const NGENRS_BINARY_LT: ngenrs_binary_op = 109;
pub const NGENRS_BINARY_LE: ngenrs_binary_op = 110;
pub const NGENRS_BINARY_GT: ngenrs_binary_op = 111;
pub const NGENRS_BINARY_GE: ngenrs_binary_op = 112;
pub const NGENRS_BINARY_PRELU: ngenrs_binary_op = 113;

/// Which values an operand has for an m x n result: 1, m, n, or a matrix with a leading dimension.
pub type ngenrs_broadcast = u32;
pub const NGENRS_BROADCAST_SCALAR: ngenrs_broadcast = 1;
pub const NGENRS_BROADCAST_PER_ROW: ngenrs_broadcast = 2;
pub const NGENRS_BROADCAST_PER_COLUMN: ngenrs_broadcast = 3;
pub const NGENRS_BROADCAST_ROW_MAJOR: ngenrs_broadcast = 4;
pub const NGENRS_BROADCAST_COL_MAJOR: ngenrs_broadcast = 5;

impl Coded for Function {
    const C_NAME: &'static str = "ngenrs_eltwise";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_ELTWISE_ABS, Self::Abs),
        (NGENRS_ELTWISE_CLIP, Self::Clip),
        (NGENRS_ELTWISE_CLIP_V2, Self::ClipV2),
        (NGENRS_ELTWISE_ELU, Self::Elu),
        (NGENRS_ELTWISE_EXP, Self::Exp),
        (NGENRS_ELTWISE_GELU_ERF, Self::GeluErf),
        (NGENRS_ELTWISE_GELU_TANH, Self::GeluTanh),
        (NGENRS_ELTWISE_HARDSIGMOID, Self::HardSigmoid),
        (NGENRS_ELTWISE_HARDSWISH, Self::HardSwish),
        (NGENRS_ELTWISE_LINEAR, Self::Linear),
        (NGENRS_ELTWISE_LOG, Self::Log),
        (NGENRS_ELTWISE_LOGISTIC, Self::Logistic),
        (NGENRS_ELTWISE_MISH, Self::Mish),
        (NGENRS_ELTWISE_POW, Self::Pow),
        (NGENRS_ELTWISE_RELU, Self::Relu),
        (NGENRS_ELTWISE_ROUND, Self::Round),
        (NGENRS_ELTWISE_SOFT_RELU, Self::SoftRelu),
        (NGENRS_ELTWISE_SQRT, Self::Sqrt),
        (NGENRS_ELTWISE_SQUARE, Self::Square),
        (NGENRS_ELTWISE_SWISH, Self::Swish),
        (NGENRS_ELTWISE_TANH, Self::Tanh),
        (NGENRS_ELTWISE_CLIP_V2_DST, Self::ClipV2Dst),
        (NGENRS_ELTWISE_ELU_DST, Self::EluDst),
        (NGENRS_ELTWISE_EXP_DST, Self::ExpDst),
        (NGENRS_ELTWISE_LOGISTIC_DST, Self::LogisticDst),
        (NGENRS_ELTWISE_RELU_DST, Self::ReluDst),
        (NGENRS_ELTWISE_SQRT_DST, Self::SqrtDst),
        (NGENRS_ELTWISE_TANH_DST, Self::TanhDst),
    ];
}

impl Coded for Binary {
    const C_NAME: &'static str = "ngenrs_binary_op";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_BINARY_ADD, Self::Add),
        (NGENRS_BINARY_SUB, Self::Sub),
        (NGENRS_BINARY_MUL, Self::Mul),
        (NGENRS_BINARY_DIV, Self::Div),
        (NGENRS_BINARY_MIN, Self::Min),
        (NGENRS_BINARY_MAX, Self::Max),
        (NGENRS_BINARY_EQ, Self::Eq),
        (NGENRS_BINARY_NE, Self::Ne),
        (NGENRS_BINARY_LT, Self::Lt),
        (NGENRS_BINARY_LE, Self::Le),
        (NGENRS_BINARY_GT, Self::Gt),
        (NGENRS_BINARY_GE, Self::Ge),
        (NGENRS_BINARY_PRELU, Self::Prelu),
    ];
}

impl Coded for Broadcast {
    const C_NAME: &'static str = "ngenrs_broadcast";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_BROADCAST_SCALAR, Self::Scalar),
        (NGENRS_BROADCAST_PER_ROW, Self::PerRow),
        (NGENRS_BROADCAST_PER_COLUMN, Self::PerColumn),
        (NGENRS_BROADCAST_ROW_MAJOR, Self::RowMajor),
        (NGENRS_BROADCAST_COL_MAJOR, Self::ColMajor),
    ];
}

/// `MAX` and `MIN` pass over NaN.
pub type ngenrs_reduction = u32;
pub const NGENRS_REDUCTION_SUM: ngenrs_reduction = 201;
pub const NGENRS_REDUCTION_MEAN: ngenrs_reduction = 202;
pub const NGENRS_REDUCTION_MAX: ngenrs_reduction = 203;
pub const NGENRS_REDUCTION_MIN: ngenrs_reduction = 204;
pub const NGENRS_REDUCTION_MUL: ngenrs_reduction = 205;

impl Coded for Reduction {
    const C_NAME: &'static str = "ngenrs_reduction";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_REDUCTION_SUM, Self::Sum),
        (NGENRS_REDUCTION_MEAN, Self::Mean),
        (NGENRS_REDUCTION_MAX, Self::Max),
        (NGENRS_REDUCTION_MIN, Self::Min),
        (NGENRS_REDUCTION_MUL, Self::Mul),
    ];
}

/// At most 32 post-ops, with at most 16 operands. Whatever takes a chain copies it.
pub struct ngenrs_post_ops(pub(super) PostOps);

/// What a kernel knows of a post-op's operand.
#[repr(C)]
pub struct ngenrs_post_operand {
    pub struct_size: usize,
    pub element_type: ngenrs_type,
    pub broadcast: ngenrs_broadcast,
    /// If not 0, a promise that allows faster loads of a matrix: its first element is at a multiple of 64 bytes, and
    /// its leading dimension is a multiple of 16 bytes, up to 2^24.
    pub is_aligned: u32,
}

/// A post-op's operand in a launch, which all batches share. The offset and the leading dimension count elements.
#[repr(C)]
pub struct ngenrs_post_argument {
    pub struct_size: usize,
    /// `ngenrs_gemm_desc_plan` does not look at it.
    pub buffer: *const ngenrs_buffer,
    pub offset: i64,
    /// Only a matrix has one.
    pub ld: i64,
}

unsafe fn read_operand(operand: *const ngenrs_post_operand, name: &str) -> Result<PostOperand> {
    let given = unsafe { sized(operand, name) }?;
    Ok(PostOperand {
        dtype: DataType::decode(given.element_type, format_args!("{name}'s type"))?,
        broadcast: Broadcast::decode(given.broadcast, format_args!("{name}'s broadcast"))?,
        is_aligned: given.is_aligned != 0,
    })
}

fn append(chain: Option<&mut ngenrs_post_ops>, step: impl FnOnce() -> Result<PostOp>) -> ngenrs_status {
    boundary(|| required(chain, "post_ops")?.0.push(step()?))
}

/// A copy of `original`, or an empty chain if that is null.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_post_ops_create(
    original: Option<&ngenrs_post_ops>,
    post_ops: Option<&mut MaybeUninit<*mut ngenrs_post_ops>>,
) -> ngenrs_status {
    create(post_ops, || Ok(ngenrs_post_ops(original.map_or(PostOps::NONE, |original| original.0))))
}

/// Appends `x = scale * function(x)`.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_post_ops_append_eltwise(
    post_ops: Option<&mut ngenrs_post_ops>,
    function: ngenrs_eltwise,
    alpha: f32,
    beta: f32,
    scale: f32,
) -> ngenrs_status {
    append(post_ops, || {
        Ok(PostOp::Eltwise(Eltwise { function: Function::decode(function, "function")?, alpha, beta, scale }))
    })
}

/// Appends `x += scale * (old C - zero_point)`. The old bits are read as `old_type`, unless it is `NGENRS_TYPE_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_post_ops_append_sum(
    post_ops: Option<&mut ngenrs_post_ops>,
    scale: f32,
    zero_point: i32,
    old_type: ngenrs_type,
) -> ngenrs_status {
    append(post_ops, || {
        let dtype = optional_type(old_type, "old_type")?;
        Ok(PostOp::Sum(Sum { scale, zero_point, dtype }))
    })
}

/// Appends `x = op(x, operand)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_post_ops_append_binary(
    post_ops: Option<&mut ngenrs_post_ops>,
    op: ngenrs_binary_op,
    operand: *const ngenrs_post_operand,
) -> ngenrs_status {
    append(post_ops, || Ok(PostOp::Binary(Binary::decode(op, "op")?, unsafe { read_operand(operand, "operand") }?)))
}

/// Appends `x = condition != 0 ? x : operand`. A launch gives the operand, then the condition.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_post_ops_append_select(
    post_ops: Option<&mut ngenrs_post_ops>,
    operand: *const ngenrs_post_operand,
    condition: *const ngenrs_post_operand,
) -> ngenrs_status {
    append(post_ops, || unsafe {
        Ok(PostOp::Select([read_operand(operand, "operand")?, read_operand(condition, "condition")?]))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_post_ops_length(
    post_ops: Option<&ngenrs_post_ops>,
    length: Option<&mut MaybeUninit<usize>>,
) -> ngenrs_status {
    output(length, || Ok(required(post_ops, "post_ops")?.0.len()))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_post_ops_destroy(post_ops: Option<Box<ngenrs_post_ops>>) {
    destroy(post_ops)
}

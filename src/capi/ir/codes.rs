//! The IR's enumerations. Each family of operations has values of its own, so that a mix-up is refused.

use crate::capi::enums::{Coded, ngenrs_type};
use crate::error::Result;
use crate::ir::{Access, AtomicOp, BinaryOp, Compare, UnaryOp};
use crate::types::DataType;

/// This and the next six types are only for the IR.
pub const NGENRS_TYPE_S64: ngenrs_type = 32;
pub const NGENRS_TYPE_U64: ngenrs_type = 33;
pub const NGENRS_TYPE_U32: ngenrs_type = 34;
pub const NGENRS_TYPE_S16: ngenrs_type = 35;
pub const NGENRS_TYPE_U16: ngenrs_type = 36;
pub const NGENRS_TYPE_BOOL: ngenrs_type = 37;
pub const NGENRS_TYPE_TF32: ngenrs_type = 38;

const IR_TYPES: [(ngenrs_type, DataType); 7] = [
    (NGENRS_TYPE_S64, DataType::S64),
    (NGENRS_TYPE_U64, DataType::U64),
    (NGENRS_TYPE_U32, DataType::U32),
    (NGENRS_TYPE_S16, DataType::S16),
    (NGENRS_TYPE_U16, DataType::U16),
    (NGENRS_TYPE_BOOL, DataType::Bool),
    (NGENRS_TYPE_TF32, DataType::Tf32),
];

pub(super) fn read_type(code: ngenrs_type) -> Result<DataType> {
    IR_TYPES.iter().find(|row| row.0 == code).map_or_else(|| DataType::decode(code, "the type"), |row| Ok(row.1))
}

pub(super) fn type_code(dtype: DataType) -> ngenrs_type {
    IR_TYPES.iter().find(|row| row.1 == dtype).map_or_else(|| dtype.encode(), |row| row.0)
}

/// All but the first three are for floats. Those from `EXP2` to `RSQRT` are the hardware's approximations.
pub type ngenrs_ir_unary_op = u32;
pub const NGENRS_IR_NEG: ngenrs_ir_unary_op = 101;
pub const NGENRS_IR_ABS: ngenrs_ir_unary_op = 102;
pub const NGENRS_IR_NOT: ngenrs_ir_unary_op = 103;
pub const NGENRS_IR_EXP2: ngenrs_ir_unary_op = 104;
pub const NGENRS_IR_LOG2: ngenrs_ir_unary_op = 105;
pub const NGENRS_IR_RECIP: ngenrs_ir_unary_op = 106;
pub const NGENRS_IR_SQRT: ngenrs_ir_unary_op = 107;
pub const NGENRS_IR_RSQRT: ngenrs_ir_unary_op = 108;
pub const NGENRS_IR_ROUND: ngenrs_ir_unary_op = 109;
pub const NGENRS_IR_TRUNC: ngenrs_ir_unary_op = 110;
pub const NGENRS_IR_FLOOR: ngenrs_ir_unary_op = 111;
pub const NGENRS_IR_CEIL: ngenrs_ir_unary_op = 112;

impl Coded for UnaryOp {
    const C_NAME: &'static str = "ngenrs_ir_unary_op";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_IR_NEG, Self::Neg),
        (NGENRS_IR_ABS, Self::Abs),
        (NGENRS_IR_NOT, Self::Not),
        (NGENRS_IR_EXP2, Self::Exp2),
        (NGENRS_IR_LOG2, Self::Log2),
        (NGENRS_IR_RECIP, Self::Recip),
        (NGENRS_IR_SQRT, Self::Sqrt),
        (NGENRS_IR_RSQRT, Self::Rsqrt),
        (NGENRS_IR_ROUND, Self::Round),
        (NGENRS_IR_TRUNC, Self::Trunc),
        (NGENRS_IR_FLOOR, Self::Floor),
        (NGENRS_IR_CEIL, Self::Ceil),
    ];
}

/// Integers wrap, and divide as in C. `MIN` and `MAX` pass over NaN. A shift's count is taken modulo the type's bits.
pub type ngenrs_ir_binary_op = u32;
pub const NGENRS_IR_ADD: ngenrs_ir_binary_op = 201;
pub const NGENRS_IR_SUB: ngenrs_ir_binary_op = 202;
pub const NGENRS_IR_MUL: ngenrs_ir_binary_op = 203;
pub const NGENRS_IR_DIV: ngenrs_ir_binary_op = 204;
pub const NGENRS_IR_REM: ngenrs_ir_binary_op = 205;
pub const NGENRS_IR_MIN: ngenrs_ir_binary_op = 206;
pub const NGENRS_IR_MAX: ngenrs_ir_binary_op = 207;
pub const NGENRS_IR_AND: ngenrs_ir_binary_op = 208;
pub const NGENRS_IR_OR: ngenrs_ir_binary_op = 209;
pub const NGENRS_IR_XOR: ngenrs_ir_binary_op = 210;
pub const NGENRS_IR_SHL: ngenrs_ir_binary_op = 211;
pub const NGENRS_IR_SHR: ngenrs_ir_binary_op = 212;
/// This and the next are cheaper, for integers that are not negative.
pub const NGENRS_IR_DIV_INDEX: ngenrs_ir_binary_op = 213;
pub const NGENRS_IR_REM_INDEX: ngenrs_ir_binary_op = 214;
/// The high half of a product of `u32`.
pub const NGENRS_IR_MUL_HIGH: ngenrs_ir_binary_op = 215;

impl Coded for BinaryOp {
    const C_NAME: &'static str = "ngenrs_ir_binary_op";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_IR_ADD, Self::Add),
        (NGENRS_IR_SUB, Self::Sub),
        (NGENRS_IR_MUL, Self::Mul),
        (NGENRS_IR_DIV, Self::Div),
        (NGENRS_IR_REM, Self::Rem),
        (NGENRS_IR_MIN, Self::Min),
        (NGENRS_IR_MAX, Self::Max),
        (NGENRS_IR_AND, Self::And),
        (NGENRS_IR_OR, Self::Or),
        (NGENRS_IR_XOR, Self::Xor),
        (NGENRS_IR_SHL, Self::Shl),
        (NGENRS_IR_SHR, Self::Shr),
        (NGENRS_IR_DIV_INDEX, Self::DivIndex),
        (NGENRS_IR_REM_INDEX, Self::RemIndex),
        (NGENRS_IR_MUL_HIGH, Self::MulHigh),
    ];
}

/// Only `NE` is true if either side is NaN.
pub type ngenrs_ir_comparison = u32;
pub const NGENRS_IR_EQ: ngenrs_ir_comparison = 301;
pub const NGENRS_IR_NE: ngenrs_ir_comparison = 302;
pub const NGENRS_IR_LT: ngenrs_ir_comparison = 303;
pub const NGENRS_IR_LE: ngenrs_ir_comparison = 304;
pub const NGENRS_IR_GT: ngenrs_ir_comparison = 305;
pub const NGENRS_IR_GE: ngenrs_ir_comparison = 306;

impl Coded for Compare {
    const C_NAME: &'static str = "ngenrs_ir_comparison";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_IR_EQ, Self::Eq),
        (NGENRS_IR_NE, Self::Ne),
        (NGENRS_IR_LT, Self::Lt),
        (NGENRS_IR_LE, Self::Le),
        (NGENRS_IR_GT, Self::Gt),
        (NGENRS_IR_GE, Self::Ge),
    ];
}

/// On integers of 32 bits, of 64 in global memory, and but for the bitwise ones on `f32`.
pub type ngenrs_ir_atomic_op = u32;
pub const NGENRS_IR_ATOMIC_ADD: ngenrs_ir_atomic_op = 401;
pub const NGENRS_IR_ATOMIC_MIN: ngenrs_ir_atomic_op = 402;
pub const NGENRS_IR_ATOMIC_MAX: ngenrs_ir_atomic_op = 403;
pub const NGENRS_IR_ATOMIC_AND: ngenrs_ir_atomic_op = 404;
pub const NGENRS_IR_ATOMIC_OR: ngenrs_ir_atomic_op = 405;
pub const NGENRS_IR_ATOMIC_XOR: ngenrs_ir_atomic_op = 406;
pub const NGENRS_IR_ATOMIC_EXCHANGE: ngenrs_ir_atomic_op = 407;

impl Coded for AtomicOp {
    const C_NAME: &'static str = "ngenrs_ir_atomic_op";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_IR_ATOMIC_ADD, Self::Add),
        (NGENRS_IR_ATOMIC_MIN, Self::Min),
        (NGENRS_IR_ATOMIC_MAX, Self::Max),
        (NGENRS_IR_ATOMIC_AND, Self::And),
        (NGENRS_IR_ATOMIC_OR, Self::Or),
        (NGENRS_IR_ATOMIC_XOR, Self::Xor),
        (NGENRS_IR_ATOMIC_EXCHANGE, Self::Exchange),
    ];
}

/// What the caller promises of a matrix in memory, which decides how it is moved.
pub type ngenrs_ir_access = u32;
/// Its address is a multiple of the element size.
pub const NGENRS_IR_ACCESS_ELEMENT: ngenrs_ir_access = 0;
/// Its address, its stride and its contiguous extent are multiples of 4 bytes.
pub const NGENRS_IR_ACCESS_DWORD: ngenrs_ir_access = 1;
/// Its address is a multiple of 64 bytes. Its stride and its contiguous extent are multiples of 16 bytes, from 64 to
/// 2^24, and it has at most 2^24 lines.
pub const NGENRS_IR_ACCESS_BLOCK: ngenrs_ir_access = 2;

impl Coded for Access {
    const C_NAME: &'static str = "ngenrs_ir_access";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_IR_ACCESS_ELEMENT, Self::Element),
        (NGENRS_IR_ACCESS_DWORD, Self::Dword),
        (NGENRS_IR_ACCESS_BLOCK, Self::Block),
    ];
}

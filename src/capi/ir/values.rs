//! Scalars, vectors and variables. Of an element-wise operation's operands, each is a scalar or has the one length.

use super::codes::{ngenrs_ir_binary_op, ngenrs_ir_comparison, ngenrs_ir_unary_op, read_type, type_code};
use super::{giving, ngenrs_ir, ngenrs_ir_value, statement, value};
use crate::capi::boundary::{list, ngenrs_status};
use crate::capi::enums::{Coded, NGENRS_TYPE_NONE, ngenrs_type};
use crate::ir::{Operand, Variable};

/// A scalar or a vector that may be assigned again.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ngenrs_ir_variable {
    pub value: ngenrs_ir_value,
}

/// `NGENRS_TYPE_NONE` after an error.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_type_of(ir: Option<&mut ngenrs_ir>, x: ngenrs_ir_value) -> ngenrs_type {
    giving(ir, NGENRS_TYPE_NONE, |b| Ok(type_code(b[x.get()].dtype)))
}

/// 1 for a scalar, and 0 after an error.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_length_of(ir: Option<&mut ngenrs_ir>, x: ngenrs_ir_value) -> u32 {
    giving(ir, 0, |b| Ok(b[x.get()].length))
}

/// A constant of any type. It wraps to an integer type, and rounds to a float.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_integer(
    ir: Option<&mut ngenrs_ir>,
    element_type: ngenrs_type,
    number: i64,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(number.value(b, read_type(element_type)?)))
}

/// A constant of a float type. For any other type it is an `f32`.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_real(
    ir: Option<&mut ngenrs_ir>,
    element_type: ngenrs_type,
    number: f32,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(number.value(b, read_type(element_type)?)))
}

/// A constant of type `f64`.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_double(ir: Option<&mut ngenrs_ir>, number: f64) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.f64(number)))
}

/// 0, 1, 2 and so on, in `s32`.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_iota(ir: Option<&mut ngenrs_ir>, length: u32) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.iota(length)))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_broadcast(ir: Option<&mut ngenrs_ir>, x: ngenrs_ir_value, length: u32) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.broadcast(x.get(), length)))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_unary(
    ir: Option<&mut ngenrs_ir>,
    op: ngenrs_ir_unary_op,
    x: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.unary(Coded::decode(op, "op")?, x.get())))
}

/// The operands have one type.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_binary(
    ir: Option<&mut ngenrs_ir>,
    op: ngenrs_ir_binary_op,
    x: ngenrs_ir_value,
    y: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.binary(Coded::decode(op, "op")?, x.get(), y.get())))
}

/// Gives bools.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_compare(
    ir: Option<&mut ngenrs_ir>,
    op: ngenrs_ir_comparison,
    x: ngenrs_ir_value,
    y: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.test(x.get(), Coded::decode(op, "op")?, y.get())))
}

/// `x * y + z` in floats, rounded once.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_fma(
    ir: Option<&mut ngenrs_ir>,
    x: ngenrs_ir_value,
    y: ngenrs_ir_value,
    z: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.fma(x.get(), y.get(), z.get())))
}

/// `mask ? x : y`
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_select(
    ir: Option<&mut ngenrs_ir>,
    mask: ngenrs_ir_value,
    x: ngenrs_ir_value,
    y: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.select(mask.get(), x.get(), y.get())))
}

/// As in C: between integers it wraps, and from a float to an integer it goes toward zero (and saturates).
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_cast(
    ir: Option<&mut ngenrs_ir>,
    element_type: ngenrs_type,
    x: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.cast(read_type(element_type)?, x.get())))
}

/// The nearest value of another type, with ties to even. NaN gives the integer 0.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_saturate(
    ir: Option<&mut ngenrs_ir>,
    element_type: ngenrs_type,
    x: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.saturate(read_type(element_type)?, x.get())))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_bitcast(
    ir: Option<&mut ngenrs_ir>,
    element_type: ngenrs_type,
    x: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.bitcast(read_type(element_type)?, x.get())))
}

/// Picks elements of `x` followed by `y`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_ir_permute(
    ir: Option<&mut ngenrs_ir>,
    x: ngenrs_ir_value,
    y: ngenrs_ir_value,
    indices: *const u32,
    count: usize,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.permute(x.get(), y.get(), unsafe { list(indices, count, "indices") }?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_slice(
    ir: Option<&mut ngenrs_ir>,
    x: ngenrs_ir_value,
    first: u32,
    length: u32,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.slice(x.get(), first, length)))
}

/// Picks elements by `s32` indices, which are taken modulo the length.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_shuffle(
    ir: Option<&mut ngenrs_ir>,
    x: ngenrs_ir_value,
    indices: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.shuffle(x.get(), indices.get())))
}

/// Combines the elements into a scalar, by an operation that commutes.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_reduce(
    ir: Option<&mut ngenrs_ir>,
    op: ngenrs_ir_binary_op,
    x: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.reduce(Coded::decode(op, "op")?, x.get())))
}

/// It keeps the type and the length of its first value.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_new_variable(ir: Option<&mut ngenrs_ir>, first: ngenrs_ir_value) -> ngenrs_ir_variable {
    ngenrs_ir_variable { value: value(ir, |b| Ok(b.variable(first.get()).0)) }
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_read(ir: Option<&mut ngenrs_ir>, variable: ngenrs_ir_variable) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.read(Variable(variable.value.get()))))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_assign(
    ir: Option<&mut ngenrs_ir>,
    variable: ngenrs_ir_variable,
    x: ngenrs_ir_value,
) -> ngenrs_status {
    statement(ir, |b| b.assign(Variable(variable.value.get()), x.get()))
}

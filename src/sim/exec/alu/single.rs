//! The common floating-point instructions in the host's own `f32`, which gives what `float` gives, but sooner.

use super::{Alu, Location};
use crate::sim::exec::formats::{Control, Rounding, half_to_single};
use crate::sim::isa::{Instruction, MAX_LANES, Opcode, Type};
use half::{bf16, f16};

/// Whether one rounding to `f32`, and then one to the destination, is right.
pub fn has(alu: &Alu, inst: &Instruction) -> bool {
    let is_float = |location: &Location| matches!(location.ty, Type::F | Type::HF | Type::BF);
    let source = &alu.src[0];
    let is_plain_integer =
        matches!(source.ty, Type::B | Type::UB | Type::W | Type::UW | Type::D) && !source.negate && !source.abs;
    let fits = match alu.opcode {
        Opcode::Mov => is_float(source) || is_plain_integer && alu.dst.ty != Type::BF,
        // Two roundings of a sum or product of halves are as good as one, for `f32` has twice their digits.
        Opcode::Add | Opcode::Mul if alu.dst.ty == Type::HF => alu.sources().iter().all(|source| source.ty == Type::HF),
        Opcode::Add | Opcode::Mul | Opcode::Mad => alu.dst.ty == Type::F && alu.sources().iter().all(is_float),
        _ => false,
    };
    fits && is_float(&alu.dst) && !inst.saturate && !alu.sets_flag && alu.second.is_none()
}

#[inline]
pub fn is_allowed(alu: &Alu, control: Control) -> bool {
    let has_half = || alu.dst.ty == Type::HF || alu.sources().iter().any(|source| source.ty == Type::HF);
    control.rounding() == Rounding::NearestEven && !(control.flushes(Type::HF) && has_half())
}

#[inline(always)]
pub fn execute(alu: &Alu, control: Control, written: u32, file: &mut [u8], lanes: &mut [[f32; MAX_LANES]; 3]) {
    let flushes = control.flushes(Type::F);
    for (source, values) in alu.sources().iter().zip(lanes.iter_mut()) {
        let values = &mut values[..alu.lanes];
        read(source, file, values);
        if flushes && source.ty == Type::F {
            flush(values);
        }
    }
    let [a, b, c] = lanes;
    let result = &mut a[..alu.lanes];
    match alu.opcode {
        Opcode::Add => result.iter_mut().zip(&*b).for_each(|(a, b)| *a += b),
        Opcode::Mul => result.iter_mut().zip(&*b).for_each(|(a, b)| *a *= b),
        Opcode::Mad => result.iter_mut().zip(b.iter().zip(&*c)).for_each(|(a, (b, &c))| *a = b.mul_add(c, *a)),
        _ => {}
    }
    match alu.dst.ty {
        Type::HF => alu.dst.scatter(file, written, result, |value| f16::from_f32(value).to_le_bytes()),
        Type::BF => alu.dst.scatter(file, written, result, |value| bf16::from_f32(value).to_le_bytes()),
        _ => {
            if flushes && alu.opcode != Opcode::Mov {
                flush(result);
            }
            alu.dst.scatter(file, written, result, f32::to_le_bytes)
        }
    }
}

#[inline(always)]
fn read(source: &Location, file: &[u8], values: &mut [f32]) {
    match source.ty {
        Type::F => source.gather(file, values, f32::from_le_bytes),
        Type::HF => source.gather(file, values, |bytes| half_to_single(u16::from_le_bytes(bytes))),
        Type::BF => source.gather(file, values, |bytes| f32::from_bits(u32::from(u16::from_le_bytes(bytes)) << 16)),
        _ => read_integers(source, file, values),
    }
    if source.negate || source.abs {
        let (kept, flipped) = (u32::MAX >> u32::from(source.abs), u32::from(source.negate) << 31);
        values.iter_mut().for_each(|value| *value = f32::from_bits(value.to_bits() & kept ^ flipped));
    }
}

fn read_integers(source: &Location, file: &[u8], values: &mut [f32]) {
    let mut integers = [0; MAX_LANES];
    source.read(file, &mut integers[..values.len()]);
    values.iter_mut().zip(integers).for_each(|(value, integer)| *value = integer as i32 as f32);
}

#[inline(always)]
fn flush(values: &mut [f32]) {
    for value in values {
        *value = if value.abs() < f32::MIN_POSITIVE { 0f32.copysign(*value) } else { *value };
    }
}

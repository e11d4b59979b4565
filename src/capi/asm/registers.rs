//! The register allocator, and questions about what operands an instruction can have.

use super::modifier::{ngenrs_modifier, read_modifier};
use super::operand::*;
use super::{ngenrs_asm, operand_from, read_generation, step};
use crate::capi::boundary::{list, ngenrs_status, output, required};
use crate::capi::target::ngenrs_target;
use crate::error::{Error, Result, invalid};
use crate::xe::asm::{self, Bundle, Generator, Holding, Position};
use crate::xe::isa::{File, Flag, Operand, Type};
use std::mem::MaybeUninit;

/// For a bank or a bundle that does not matter.
pub const NGENRS_ANY_BUNDLE: i32 = -1;

/// What to allocate.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ngenrs_allocation {
    /// `NGENRS_FILE_GRF` or `NGENRS_FILE_FLAG`.
    pub file: ngenrs_file,
    /// That of a scalar; `NGENRS_UW` or `NGENRS_UD` for a flag; 0 for whole registers.
    pub element_type: ngenrs_xe_type,
    /// If it is not 0, running out of registers gives no operand, and is no error.
    pub may_fail: u8,
    pub registers: i32,
    /// Of the first register.
    pub bank: i32,
    pub bundle: i32,
}

fn allocate(generator: &mut Generator, request: ngenrs_allocation) -> Result<ngenrs_xe_operand> {
    let part = |number: i32| match (number, u8::try_from(number)) {
        (NGENRS_ANY_BUNDLE, _) => Ok(None),
        (_, Ok(number)) => Ok(Some(number)),
        _ => invalid!("there is no bank or bundle {number}"),
    };
    // The payload's registers are taken first.
    generator.finalize_interface()?;
    let (bundle, grf_bytes) =
        (Bundle { bank: part(request.bank)?, bundle: part(request.bundle)? }, generator.generation().grf_bytes);
    let allocator = generator.allocator();
    match (request.file, read_type(request.element_type)?, request.registers) {
        (NGENRS_FILE_GRF, None, count @ 1..) => {
            let number = allocator.alloc_range(count as u32, bundle)? as i32;
            Ok(ngenrs_xe_operand {
                file: NGENRS_FILE_GRF,
                number,
                stride: 1,
                registers: count as i16,
                ..Default::default()
            })
        }
        (NGENRS_FILE_GRF, None, count) => invalid!("a range of {count} registers cannot be allocated"),
        (NGENRS_FILE_GRF, Some(ty), _) => {
            Ok(ngenrs_xe_operand::of(allocator.alloc_sub(ty, bundle)?.strided(0), grf_bytes))
        }
        (NGENRS_FILE_FLAG, Some(ty @ (Type::UW | Type::UD)), _) => {
            let index = u32::from(allocator.alloc_flag(ty == Type::UW)?.0);
            Ok(ngenrs_xe_operand::of(Operand::arf(File::Flag, index / 2, ty).scalar(index % 2), grf_bytes))
        }
        _ => invalid!("only general registers, and flags of 16 or 32 bits, can be allocated"),
    }
}

/// A range or a whole register, unless the operand is a scalar or a flag.
fn holding(generator: &Generator, operand: ngenrs_xe_operand) -> Result<Holding> {
    let grf_bytes = generator.generation().grf_bytes;
    let read = operand.read(NGENRS_UD, grf_bytes, "the register")?;
    Ok(match read.file {
        File::Flag if read.register_number() < 8 => {
            let flag = Flag((2 * read.register_number() + read.offset() / 2) as u8);
            Holding::Flag { flag, is_half: read.ty.bytes() < 4 }
        }
        File::Grf if read.stride == 0 => Holding::Bytes { offset: read.offset(), bytes: read.ty.bytes() },
        File::Grf => Holding::Registers { first: read.offset() / grf_bytes, count: operand.registers.max(1) as u32 },
        _ => invalid!("only general registers and flags are allocated"),
    })
}

/// A range, a scalar or a flag that nothing else holds, or no operand. The payload is held from the start, so this
/// finalizes the interface.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_alloc(
    assembler: Option<&mut ngenrs_asm>,
    request: ngenrs_allocation,
) -> ngenrs_xe_operand {
    operand_from(assembler, |generator| match allocate(generator, request) {
        Err(Error::OutOfRegisters(_)) if request.may_fail != 0 => Ok(ngenrs_xe_operand::default()),
        result => result,
    })
}

/// Marks a range, a register, a scalar or a flag as held.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_claim(assembler: Option<&mut ngenrs_asm>, operand: ngenrs_xe_operand) -> ngenrs_status {
    step(assembler, |g| holding(g, operand).and_then(|holding| g.allocator().claim(holding)))
}

/// Marks it as free. Releasing no operand does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_release(assembler: Option<&mut ngenrs_asm>, operand: ngenrs_xe_operand) -> ngenrs_status {
    step(assembler, |g| match operand.file {
        NGENRS_FILE_NONE => Ok(()),
        _ => holding(g, operand).and_then(|holding| g.allocator().release(holding)),
    })
}

/// A function that answers a question. One that cannot be understood is not kept as the assembler's error.
fn answer(
    assembler: Option<&mut ngenrs_asm>,
    out: Option<&mut MaybeUninit<u32>>,
    body: impl FnOnce(&mut Generator) -> Result<u32>,
) -> ngenrs_status {
    output(out, || body(&mut required(assembler, "the assembler")?.generator))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_is_free(
    assembler: Option<&mut ngenrs_asm>,
    operand: ngenrs_xe_operand,
    is_free: Option<&mut MaybeUninit<u32>>,
) -> ngenrs_status {
    answer(assembler, is_free, |g| holding(g, operand).map(|holding| g.allocator().is_free(holding).into()))
}

/// The registers of which any part is held.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_allocated_registers(
    assembler: Option<&mut ngenrs_asm>,
    count: Option<&mut MaybeUninit<u32>>,
) -> ngenrs_status {
    answer(assembler, count, |g| Ok(g.allocator().allocated_registers()))
}

/// Writes the bank and the bundle of an Xe target's general register.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_target_bundle(
    target: *const ngenrs_target,
    number: u32,
    place: Option<&mut MaybeUninit<[i32; 2]>>,
) -> ngenrs_status {
    output(place, || {
        let Bundle { bank, bundle } = Bundle::of(unsafe { read_generation(target) }?, number);
        Ok([bank, bundle].map(|part| part.map_or(NGENRS_ANY_BUNDLE, i32::from)))
    })
}

/// Whether a move, or a sum of two or three sources, is one legal instruction with these operands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_supports_signature(
    assembler: Option<&mut ngenrs_asm>,
    modifier: ngenrs_modifier,
    operands: *const ngenrs_xe_operand,
    count: usize,
    is_supported: Option<&mut MaybeUninit<u32>>,
) -> ngenrs_status {
    answer(assembler, is_supported, |g| {
        let read = |operand: &ngenrs_xe_operand| operand.read(0, g.generation().grf_bytes, "an operand");
        match &unsafe { list(operands, count, "operands") }?.iter().map(read).collect::<Result<Vec<_>>>()?[..] {
            [dst, sources @ ..] => {
                Ok(g.supports_signature(read_modifier(modifier)?.lanes.into(), *dst, sources).into())
            }
            [] => invalid!("a signature has at least a destination"),
        }
    })
}

/// Whether some instruction can have this operand at `position`: 0 for its destination, and 1 to 3 for its sources.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_supports_operand(
    assembler: Option<&mut ngenrs_asm>,
    modifier: ngenrs_modifier,
    operand: ngenrs_xe_operand,
    position: u32,
    is_supported: Option<&mut MaybeUninit<u32>>,
) -> ngenrs_status {
    answer(assembler, is_supported, |g| {
        let Some(&position) = [Position::Dst, Position::Src0, Position::Src1, Position::Src2].get(position as usize)
        else {
            invalid!("position is {position}, but it must be from 0 to 3")
        };
        let operand = operand.read(0, g.generation().grf_bytes, "the operand")?;
        Ok(g.supports_operand(read_modifier(modifier)?.lanes.into(), operand, position).into())
    })
}

/// Whether each lane of a destination has room for an execution type.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_supports_execution_type(
    assembler: Option<&mut ngenrs_asm>,
    dst: ngenrs_xe_operand,
    execution_type: ngenrs_xe_type,
    is_supported: Option<&mut MaybeUninit<u32>>,
) -> ngenrs_status {
    answer(assembler, is_supported, |g| {
        let dst = dst.read(0, g.generation().grf_bytes, "dst")?;
        Ok(read_type(execution_type)?.is_some_and(|ty| asm::supports_execution_type(&dst, ty)).into())
    })
}

/// The type in which sources of these types are computed, or 0 if there is none. Sources that are not there have 0.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_execution_type(
    src0: ngenrs_xe_type,
    src1: ngenrs_xe_type,
    src2: ngenrs_xe_type,
) -> ngenrs_xe_type {
    let types: Result<Vec<_>> = [src0, src1, src2].into_iter().filter_map(|code| read_type(code).transpose()).collect();
    types.ok().and_then(|types| asm::execution_type(&types)).map_or(0, type_code)
}

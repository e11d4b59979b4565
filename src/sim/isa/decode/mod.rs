//! Bytes into an [`Instruction`]: what the two families of encodings share.

mod gen9;
mod swsb;
mod xe;

use super::*;
use crate::error::{Error, Result, invalid};
use crate::sim::generation::{Encoding, Generation};
use crate::target::Arch;
use crate::target::compaction::COMPACTED_BIT;

/// The length of the instruction that `code` starts with.
pub fn instruction_bytes(code: &[u8]) -> usize {
    if code.get(3).is_some_and(|byte| byte >> (COMPACTED_BIT - 24) & 1 != 0) { 8 } else { 16 }
}

/// Decodes the instruction that `code` starts with.
pub fn decode(generation: &Generation, code: &[u8]) -> Result<Instruction> {
    let length = instruction_bytes(code);
    let Some(bytes) = code.get(..length) else { invalid!("the code ends inside an instruction") };
    let mut padded = [0; 16];
    padded[..length].copy_from_slice(bytes);
    let mut bits = u128::from_le_bytes(padded);
    let is_xe = !matches!(generation.encoding, Encoding::Gen9 | Encoding::Gen11);
    let opcode = known("opcode", if is_xe { Opcode::from_code } else { gen9::opcode }, field(bits, 0, 7))?;
    if !opcode.generations().contains(&generation.arch) {
        invalid!("{} has no {}", generation.arch, opcode.name());
    }
    let compacted = length == 8;
    if compacted {
        bits = compaction::expand(generation.arch, opcode, bits as u64)?;
    }
    let fields = Fields { generation, bits, opcode };
    let syntax = match generation.arch {
        Arch::Gen9 | Arch::Gen11 => Syntax::Gen9,
        Arch::XeLp | Arch::XeHp => Syntax::XeLp,
        _ => Syntax::XeHpg,
    };
    let mut inst = Instruction { opcode, compacted, syntax, ..Instruction::default() };
    inst.hints.set(Hints::Breakpoint, fields.bit(30) || compacted && padded[0] >> 7 != 0);
    if is_xe { xe::decode(fields, &mut inst) } else { gen9::decode(fields, &mut inst) }?;
    Ok(inst)
}

fn known<T>(what: &str, from_code: impl Fn(u32) -> Option<T>, code: u32) -> Result<T> {
    from_code(code).ok_or_else(|| Error::Invalid(format!("{code:#x} is no {what}")))
}

/// Strides are encoded as 0, or as one more than their logarithm.
fn stride(code: u32) -> u8 {
    (1u32 << code >> 1) as u8
}

/// A register of either file.
fn register(is_general: bool, number: u32, byte: u32) -> Result<Place> {
    let byte = byte as u8;
    Ok(match number >> 4 {
        _ if is_general => Place::Grf { register: number as u16, byte },
        0 => Place::Null,
        kind => Place::Arf {
            kind: known("architecture register", Arf::from_code, kind)?,
            register: number as u8 & 15,
            byte,
        },
    })
}

fn condition(code: u32) -> Result<Option<Condition>> {
    (code != 0).then(|| known("conditional modifier", Condition::from_code, code)).transpose()
}

/// A three-source operand's width is implied (Programmer's Reference Manual, "Register Region Restrictions").
fn ternary_region(vertical: u8, horizontal: u8) -> Region {
    match vertical {
        0 => Region::strided(horizontal),
        _ => Region { vertical: Some(vertical), width: (vertical / horizontal.max(1)).max(1), horizontal },
    }
}

/// An instruction in its full form.
#[derive(Clone, Copy)]
struct Fields<'a> {
    generation: &'a Generation,
    bits: u128,
    opcode: Opcode,
}

impl Fields<'_> {
    fn get(&self, low: u32, count: u32) -> u32 {
        field(self.bits, low, count)
    }

    fn bit(&self, at: u32) -> bool {
        self.get(at, 1) != 0
    }

    /// A value in pieces, each its place in the instruction, its length, and its place in the value.
    fn assemble(&self, pieces: &[(u32, u32, u32)]) -> u32 {
        pieces.iter().map(|&(at, count, to)| self.get(at, count) << to).sum()
    }

    fn lanes(&self, at: u32) -> Result<u8> {
        match self.get(at, 3) {
            size @ 0..=5 => Ok(1 << size),
            size => invalid!("{size} is no execution size"),
        }
    }

    /// The predicate whose control has `count` bits from `at`, and is followed by the bit that inverts it.
    fn predicate(&self, at: u32, count: u32) -> Result<Option<Predicate>> {
        let code = self.get(at, count);
        let all = code & 1 != 0;
        let combine = match code {
            0 => return Ok(None),
            1 => Combine::Lane,
            2 | 3 if count == 2 => Combine::Whole { all },
            2 | 3 => Combine::Vertical { all },
            4..=13 => Combine::Groups { all, bits: 1 << (code / 2 - 1) },
            _ => invalid!("{code} is no predicate control"),
        };
        Ok(Some(Predicate { invert: self.bit(at + count), combine }))
    }

    /// The region whose width is at `at`, followed by a vertical stride of `vertical_bits`.
    fn region(&self, at: u32, vertical_bits: u32, horizontal_at: u32) -> Result<Region> {
        let vertical = match self.get(at + 3, vertical_bits) {
            code if code == (1 << vertical_bits) - 1 => None,
            code @ 0..=6 => Some(stride(code)),
            code => invalid!("{code} is no vertical stride"),
        };
        match self.get(at, 3) {
            code @ 0..=4 => Ok(Region { vertical, width: 1 << code, horizontal: stride(self.get(horizontal_at, 2)) }),
            code => invalid!("{code} is no region width"),
        }
    }

    fn modified(&self, operand: Operand, at: u32) -> Operand {
        Operand { abs: self.bit(at), negate: self.bit(at + 1), ..operand }
    }

    /// Reads the math function at `at`, which says how many sources there are.
    fn math(&self, at: u32, inst: &mut Instruction) -> Result<()> {
        let function = known("math function", |code| MathFunction::of(self.generation.arch, code), self.get(at, 4))?;
        inst.detail = Detail::Math(function);
        inst.source_count = function.source_count();
        inst.condition = self.is_macro(at).then_some(Condition::EarlyOut);
        Ok(())
    }

    /// The macro instructions use the subregister field to name an extension of the mantissa.
    fn is_macro(&self, function_at: u32) -> bool {
        self.opcode == Opcode::Madm
            || self.opcode == Opcode::Math && self.get(function_at, 4) >= MathFunction::Invm as u32
    }
}

impl Instruction {
    /// Whether this runs in a math pipe that completes out of order, and so takes a token.
    pub fn is_unordered_math(&self, generation: &Generation) -> bool {
        let has_double = || self.sources().iter().chain([&self.dst]).any(|operand| operand.ty == Type::DF);
        !generation.in_order_math && self.opcode == Opcode::Math || generation.doubles_as_math && has_double()
    }
}

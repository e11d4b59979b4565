//! Expands an 8-byte compacted instruction to the 16 bytes that it stands for.

use super::{Format, Opcode, Type, field, signed};
use crate::error::{Result, invalid};
use crate::target::Arch;
use crate::target::compaction::{Compaction, Immediate, Table, spread};

fn look_up(table: &Table, compacted: u64) -> u128 {
    let index = table.index.iter().rev().fold(0, |index, &(low, count)| index << count | field(compacted, low, count));
    spread(table.entries.get(index as usize).copied().unwrap_or(0), table.fields)
}

pub(super) fn expand(arch: Arch, opcode: Opcode, compacted: u64) -> Result<u128> {
    let forms = Compaction::of(arch);
    let form = match (opcode.format(), &forms.immediate) {
        (Format::Unary | Format::Sync, _) => Some(forms.unary.as_ref().unwrap_or(&forms.basic)),
        (Format::Binary, _) => Some(&forms.basic),
        (Format::Branch, Immediate::Signed) if opcode == Opcode::Jmpi => Some(&forms.basic),
        (Format::Ternary, _) => forms.ternary.as_ref(),
        (Format::Systolic, _) if opcode != Opcode::Bdpas => forms.systolic.as_ref().or(forms.ternary.as_ref()),
        _ => None,
    };
    let Some(form) = form else { invalid!("{} has no compacted form", opcode.name()) };
    let moved =
        form.moves.iter().fold(0, |bits, &(from, count, to)| bits | u128::from(field(compacted, from, count)) << to);
    let bits = form.tables.iter().fold(moved, |bits, table| bits | look_up(table, compacted));
    let immediate = match forms.immediate {
        _ if matches!(opcode.format(), Format::Ternary | Format::Systolic) => return Ok(bits),
        Immediate::Signed if field(bits, 41, 2) == 3 || field(bits, 89, 2) == 3 => {
            signed(field(compacted, 35, 5) << 8 | field(compacted, 56, 8), 13) as u32
        }
        Immediate::Typed if field(bits, 46, 2) != 0 => {
            let type_at = if field(bits, 47, 1) == 0 { 40 } else { 88 };
            immediate(field(bits, type_at, 4), field(compacted, 52, 12))?
        }
        _ => return Ok(bits),
    };
    Ok(bits & (u128::MAX >> 32) | u128::from(immediate) << 96)
}

/// The 32 bits that a 12-bit immediate stands for.
fn immediate(type_code: u32, bits: u32) -> Result<u32> {
    let twice = |half: u32| (half & 0xffff) * 0x1_0001;
    Ok(match Type::from_code(type_code) {
        // With an immediate, the byte types' codes mean packed vectors.
        Some(Type::UD | Type::UB | Type::B | Type::BF8) => bits,
        Some(Type::D) => signed(bits, 12) as u32,
        Some(Type::UW) => twice(bits),
        Some(Type::W) => twice(signed(bits, 12) as u32),
        Some(Type::HF) => twice(bits << 4),
        Some(Type::F) => bits << 20,
        _ => invalid!("an immediate of type code {type_code} has no compacted form"),
    })
}

//! Expands an 8-byte compacted instruction to the 16 bytes that it stands for.

mod gen9;
mod narrow;
mod wide;

use super::{Format, Opcode, Type, field, signed};
use crate::error::{Result, invalid};
pub use gen9::{GEN9, GEN11};
pub use narrow::{XE_HP, XE_LP};
pub use wide::{XE_HPC, XE2, XE3P};

/// Runs of bits, each a start and a length, from least significant to most.
type Pieces = &'static [(u32, u32)];

/// A few bits of the compacted form choose an entry, which is spread over fields of the full form.
#[derive(Debug)]
struct Table {
    index: Pieces,
    fields: Pieces,
    entries: &'static [u64],
}

impl Table {
    fn expand(&self, compacted: u64) -> u128 {
        let index =
            self.index.iter().rev().fold(0, |index, &(low, count)| index << count | field(compacted, low, count));
        let mut entry = self.entries.get(index as usize).copied().unwrap_or(0);
        let mut bits = 0;
        for &(low, count) in self.fields {
            bits |= u128::from(field(entry, 0, count)) << low;
            entry >>= count;
        }
        bits
    }
}

/// Fields that are copied: where each starts in the compacted form, its length, and where it starts in the full one.
type Moves = &'static [(u32, u32, u32)];

#[derive(Debug)]
struct Form {
    moves: Moves,
    tables: &'static [Table],
}

#[derive(Debug)]
enum Immediate {
    /// 13 bits, extended by their sign.
    Signed,
    /// 12 bits, whose place depends on the type.
    Typed,
}

/// One generation's forms.
#[derive(Debug)]
pub struct Compaction {
    basic: Form,
    /// What replaces `basic` for one source.
    unary: Option<Form>,
    ternary: Option<Form>,
    /// What replaces `ternary` for `dpas`.
    systolic: Option<Form>,
    immediate: Immediate,
}

impl Compaction {
    pub(super) fn expand(&self, opcode: Opcode, compacted: u64) -> Result<u128> {
        let form = match (opcode.format(), &self.immediate) {
            (Format::Unary | Format::Sync, _) => Some(self.unary.as_ref().unwrap_or(&self.basic)),
            (Format::Binary, _) => Some(&self.basic),
            (Format::Branch, Immediate::Signed) if opcode == Opcode::Jmpi => Some(&self.basic),
            (Format::Ternary, _) => self.ternary.as_ref(),
            (Format::Systolic, _) => self.systolic.as_ref().or(self.ternary.as_ref()),
            _ => None,
        };
        let Some(form) = form else { invalid!("{} has no compacted form", opcode.name()) };
        let moved = form
            .moves
            .iter()
            .fold(0, |bits, &(from, count, to)| bits | u128::from(field(compacted, from, count)) << to);
        let bits = form.tables.iter().fold(moved, |bits, table| bits | table.expand(compacted));
        let immediate = match self.immediate {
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

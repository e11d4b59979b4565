//! Expands an 8-byte compacted instruction to the 16 bytes that it stands for.

mod tables;

use super::{Format, Opcode, Type, field, signed};
use crate::error::{Result, invalid};
pub use tables::{XE_HP, XE_HPC, XE2};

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
        let mut entry = self.entries[index as usize];
        let mut bits = 0;
        for &(low, count) in self.fields {
            bits |= u128::from(field(entry, 0, count)) << low;
            entry >>= count;
        }
        bits
    }
}

/// One generation's tables.
#[derive(Debug)]
pub struct Compaction {
    swsb_bits: u32,
    dst_register: u32,
    /// Control, types, subregisters and the two sources' regions.
    basic: [Table; 5],
    /// Control and sources.
    ternary: [Table; 2],
    ternary_subregisters: Table,
    /// What replaces `ternary` for `dpas`.
    systolic: Option<[Table; 2]>,
}

impl Compaction {
    pub(super) fn expand(&self, opcode: Opcode, compacted: u64) -> Result<u128> {
        let moved = |from, count, to: u32| u128::from(field(compacted, from, count)) << to;
        let looked_up = |tables: &[Table]| tables.iter().fold(0, |bits, table| bits | table.expand(compacted));
        let registers = moved(self.dst_register, 8, 56) | moved(40, 8, 72) | moved(56, 8, 104);
        let common = moved(0, 7, 0) | moved(8, self.swsb_bits, 8) | registers;
        match opcode.format() {
            format @ (Format::Ternary | Format::Systolic) => {
                let tables = self.systolic.as_ref().filter(|_| format == Format::Systolic).unwrap_or(&self.ternary);
                Ok(common | moved(48, 8, 120) | looked_up(tables) | self.ternary_subregisters.expand(compacted))
            }
            Format::Unary | Format::Binary | Format::Sync => {
                let bits = common | looked_up(&self.basic);
                let type_at = match field(bits, 46, 2) {
                    0 => return Ok(bits),
                    1 => 40,
                    _ => 88,
                };
                let immediate = immediate(field(bits, type_at, 4), field(compacted, 52, 12))?;
                Ok(bits & (u128::MAX >> 32) | u128::from(immediate) << 96)
            }
            _ => invalid!("{} has no compacted form", opcode.name()),
        }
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

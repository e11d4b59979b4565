//! The tables by which an instruction of 8 bytes stands for one of 16.
//!
//! They are all that the encoder and the simulator share. Tests compare each side with Intel's assembler.

mod gen9;
mod narrow;
mod wide;

use super::Arch;

pub const COMPACTED_BIT: u32 = 29;

/// Runs of bits, each a start and a length, from least significant to most.
type Pieces = &'static [(u32, u32)];

/// A few bits of the compacted form choose an entry, which is spread over fields of the full form.
#[derive(Debug)]
pub struct Table {
    pub index: Pieces,
    pub fields: Pieces,
    pub entries: &'static [u64],
}

/// The low bits of `value`, dealt out to these places.
pub fn spread(mut value: u64, pieces: Pieces) -> u128 {
    pieces.iter().fold(0, |bits, &(low, count)| {
        let piece = value & ((1 << count) - 1);
        value >>= count;
        bits | u128::from(piece) << low
    })
}

/// Fields that are copied: where each starts in the compacted form, its length, and where it starts in the full one.
pub type Moves = &'static [(u32, u32, u32)];

#[derive(Debug)]
pub struct Form {
    pub moves: Moves,
    pub tables: &'static [Table],
}

#[derive(Debug)]
pub enum Immediate {
    /// 13 bits, extended by their sign.
    Signed,
    /// 12 bits, whose place depends on the type.
    Typed,
}

/// One generation's forms.
#[derive(Debug)]
pub struct Compaction {
    pub basic: Form,
    /// What replaces `basic` for one source.
    pub unary: Option<Form>,
    pub ternary: Option<Form>,
    /// What replaces `ternary` for `dpas`.
    pub systolic: Option<Form>,
    pub immediate: Immediate,
}

impl Compaction {
    pub fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::Gen9 => &gen9::GEN9,
            Arch::Gen11 => &gen9::GEN11,
            Arch::XeLp => &narrow::XE_LP,
            Arch::XeHp | Arch::XeHpg => &narrow::XE_HP,
            Arch::XeHpc => &wide::XE_HPC,
            Arch::Xe2 | Arch::Xe3 => &wide::XE2,
            _ => &wide::XE3P,
        }
    }
}

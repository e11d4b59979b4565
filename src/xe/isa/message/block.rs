//! 2D blocks: their shapes, their limits and the registers that they fill.

use super::{Operation, Rule, rule};
use crate::target::{Arch, XeGeneration};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockKind {
    Plain,
    /// Packs each dword with elements of successive lines.
    Vnni,
    Transposed,
}

/// A 2D block in memory: `count` side by side, each of `height` lines of `width` elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    pub kind: BlockKind,
    pub element_bytes: u32,
    pub width: u32,
    pub height: u32,
    pub count: u32,
}

impl Block {
    pub const MAX_WIDTH_BYTES: u32 = 64;
    pub const MAX_LOAD_HEIGHT: u32 = 32;
    /// What every generation with immediate offsets can add: ten bits with a sign.
    pub const MAX_OFFSET: u32 = 511;

    /// Wa_14020375314
    pub fn takes_x_offset(generation: &XeGeneration, offset: i32) -> bool {
        generation.arch != Arch::Xe2 || offset & 15 != 11
    }

    /// Whether every generation that has 2D blocks has this one.
    pub fn is_legal(&self, is_store: bool) -> bool {
        self.check_shape(is_store, Self::MAX_LOAD_HEIGHT).is_ok() && self.line_bytes() <= Self::MAX_WIDTH_BYTES
    }

    pub(super) fn check(&self, generation: &XeGeneration, operation: Operation) -> Result<(), Rule> {
        rule(generation.has_block_2d, "2D blocks begin with XeHPC")?;
        rule(!matches!(operation, Operation::Atomic { .. }), "there are no atomics on 2D blocks")?;
        let is_xe3p = generation.arch >= Arch::Xe3p;
        self.check_shape(operation == Operation::Store, Self::MAX_LOAD_HEIGHT << u32::from(is_xe3p))?;
        let is_wide_prefetch = is_xe3p && operation == Operation::Prefetch && self.line_bytes() == 256;
        rule(
            self.line_bytes() <= Self::MAX_WIDTH_BYTES || is_wide_prefetch,
            "the blocks together are at most 64 bytes wide (or 256, for a prefetch on Xe3P)",
        )
    }

    /// The limits are those of vISA's `lsc_load_block2d` and of `cl_intel_subgroup_2d_block_io`.
    fn check_shape(&self, is_store: bool, max_height: u32) -> Result<(), Rule> {
        let Self { kind, element_bytes, width, height, count } = *self;
        rule(matches!(element_bytes, 1 | 2 | 4 | 8), "a block's elements have 1, 2, 4 or 8 bytes")?;
        rule(
            (1..=256).contains(&width) && (width * element_bytes).is_multiple_of(4),
            "a block's width is a whole number of dwords, at most 256 elements",
        )?;
        rule((1..=max_height).contains(&height), "a block has 1 to 32 lines (64 on Xe3P)")?;
        rule(
            count.is_power_of_two() && count <= (8 / element_bytes).min(4),
            "there are 1, 2 or 4 blocks of bytes or words, 1 or 2 of dwords, and 1 of qwords",
        )?;
        match kind {
            _ if is_store => {
                rule(kind == BlockKind::Plain, "a store has neither VNNI nor transposition")?;
                rule(count == 1 && height <= 8, "a store has one block of at most 8 lines")
            }
            BlockKind::Plain => Ok(()),
            BlockKind::Vnni => rule(
                element_bytes < 4 && (height * element_bytes).is_multiple_of(4),
                "VNNI packs bytes of four lines or words of two, and the height must be a multiple of that",
            ),
            BlockKind::Transposed => {
                rule(element_bytes >= 4 && count == 1, "only a single block of dwords or qwords can be transposed")?;
                rule(width * element_bytes <= 32, "a transposed block is at most 32 bytes wide")?;
                rule(element_bytes == 4 || height == 8, "a transposed block of qwords has 8 lines")
            }
        }
    }

    fn line_bytes(&self) -> u32 {
        self.width * self.element_bytes * self.count
    }

    /// The bytes of one of the `count` blocks in registers, where each line is padded to a power of two of elements.
    pub fn bytes(&self) -> u32 {
        self.element_bytes
            * match self.kind {
                BlockKind::Transposed => self.height.next_power_of_two() * self.width,
                _ => self.width.next_power_of_two() * self.height,
            }
    }

    /// Each block is padded to whole registers.
    pub fn registers(&self, generation: &XeGeneration) -> u32 {
        self.bytes().div_ceil(generation.grf_bytes) * self.count
    }

    /// The last dword of the message's header.
    pub fn shape_dword(&self) -> u32 {
        (self.width - 1) | (self.height - 1) << 8 | (self.count - 1) << 16
    }
}

//! What the simulator knows of each generation, as table rows.

use super::isa::compaction::{self, Compaction};
use crate::error::{Result, unsupported};
use crate::target::Arch;

/// How an instruction's 128 bits are laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// 32-byte registers, two flag registers, 16 tokens and an `AccWrEn` bit.
    Narrow,
    /// 64-byte registers, four flag registers and 32 tokens.
    Wide,
}

/// One generation of the execution unit.
#[derive(Debug)]
pub struct Generation {
    pub arch: Arch,
    /// `GFXCORE_FAMILY` in a zebin's notes.
    pub(super) core_family: u32,
    /// The range of `major * 100 + minor` in a zebin's product configuration.
    pub(super) ip_versions: &'static [(u32, u32)],
    pub encoding: Encoding,
    pub(super) compaction: &'static Compaction,
    pub grf_bytes: usize,
    pub eus_per_core: usize,
    pub max_threads_per_eu: usize,
    pub max_slm_bytes: usize,
    /// Math runs in order. Otherwise it, and every `df` instruction, takes a token.
    pub in_order_math: bool,
    /// 64-bit integers run in the long pipe rather than the integer pipe.
    pub long_integers: bool,
    /// Execution units come in fused pairs, which share an operand of `dpasw`.
    pub fused_eus: bool,
    /// What the pitch of a 2D block's surface is a multiple of. `None` where there are no 2D blocks.
    pub block_pitch_alignment: Option<u32>,
    /// A message carries an immediate address offset.
    pub message_offsets: bool,
}

const XE2: Generation = Generation {
    arch: Arch::Xe2,
    core_family: 0xc09,
    ip_versions: &[(2000, 2099)],
    encoding: Encoding::Wide,
    compaction: &compaction::XE2,
    grf_bytes: 64,
    eus_per_core: 8,
    max_threads_per_eu: 8,
    max_slm_bytes: 128 << 10,
    in_order_math: true,
    long_integers: false,
    fused_eus: false,
    block_pitch_alignment: Some(16),
    message_offsets: true,
};

static GENERATIONS: [Generation; 4] = [
    Generation {
        arch: Arch::XeHpg,
        core_family: 0xc07,
        ip_versions: &[(1255, 1257), (1270, 1274)],
        encoding: Encoding::Narrow,
        compaction: &compaction::XE_HP,
        grf_bytes: 32,
        eus_per_core: 16,
        max_threads_per_eu: 8,
        max_slm_bytes: 64 << 10,
        in_order_math: false,
        long_integers: true,
        fused_eus: true,
        block_pitch_alignment: None,
        message_offsets: false,
    },
    Generation {
        arch: Arch::XeHpc,
        core_family: 0xc08,
        ip_versions: &[(1260, 1261)],
        compaction: &compaction::XE_HPC,
        // The OpenCL extension asks for 16 everywhere, but oneDNN's kernels for this generation use 8.
        block_pitch_alignment: Some(8),
        message_offsets: false,
        ..XE2
    },
    XE2,
    Generation { arch: Arch::Xe3, core_family: 0x1e00, ip_versions: &[(3000, 3099)], max_threads_per_eu: 10, ..XE2 },
];

impl Generation {
    /// The row of a generation that the simulator runs.
    pub fn of(arch: Arch) -> Result<&'static Self> {
        Self::find(arch.name(), |row| row.arch == arch)
    }

    pub(super) fn find(wanted: &str, matches: impl Fn(&Self) -> bool) -> Result<&'static Self> {
        match GENERATIONS.iter().find(|row| matches(row)) {
            Some(row) => Ok(row),
            None => {
                let known = GENERATIONS.each_ref().map(|row| row.arch.name()).join(", ");
                unsupported!("the simulator runs kernels for {known}, and this one is for {wanted}")
            }
        }
    }

    /// The threads of an execution unit share 1,024 registers.
    pub fn threads_per_eu(&self, grf_count: usize) -> usize {
        self.max_threads_per_eu.min(1024 / grf_count)
    }
}

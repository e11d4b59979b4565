//! What the simulator knows of each generation, as table rows.

use crate::error::{Result, unsupported};
use crate::target::Arch;

/// How an instruction's 128 bits are laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// No scoreboard annotation, and three-source instructions in four-element vectors.
    Gen9,
    /// The same with regions on three sources, and other type codes.
    Gen11,
    /// 32-byte registers, two flag registers, 16 tokens and an `AccWrEn` bit.
    Narrow,
    /// 64-byte registers, four flag registers and 32 tokens.
    Wide,
    /// The same with 512 registers, whose ninth bit takes the place of the second source's region.
    Xe3p,
}

/// Who keeps an instruction from using a register too early.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scoreboarding {
    Hardware,
    /// Annotations, whose distances count all in-order instructions.
    OnePipe,
    /// Annotations, whose distances count in the pipe that they name.
    Pipes,
}

/// How a thread gets its arguments and local ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// It starts with them in registers.
    Pushed,
    /// It loads them from a heap, at an offset in `r0.0`.
    Heap,
    /// It loads them from a 64-bit address.
    Pointer,
}

/// What a 2D block message may be.
#[derive(Debug, Clone, Copy)]
pub struct BlockLimits {
    pub base_alignment: u64,
    /// The alignment of the pitch that is published, and the least that oneDNN's kernels rely on.
    pub pitch_alignment: [u64; 2],
    pub max_rows: usize,
    pub max_stored_rows: usize,
    pub max_transposed_bytes: usize,
    pub max_prefetched_bytes: usize,
}

/// One generation of the execution unit.
#[derive(Debug)]
pub struct Generation {
    pub arch: Arch,
    /// `GFXCORE_FAMILY` in a zebin's notes.
    pub(super) core_family: u32,
    /// `PRODUCT_FAMILY`, which is all that older compilers note.
    pub(super) product_families: &'static [u32],
    /// The ranges of `major * 100 + minor` in a zebin's product configuration.
    pub(super) ip_versions: &'static [(u32, u32)],
    pub encoding: Encoding,
    pub scoreboarding: Scoreboarding,
    pub delivery: Delivery,
    pub grf_bytes: usize,
    pub max_grf_count: usize,
    pub eus_per_core: usize,
    pub max_threads_per_eu: usize,
    pub max_slm_bytes: usize,
    /// Math runs in order. Otherwise it takes a token.
    pub in_order_math: bool,
    /// `df` instructions run as math does.
    pub doubles_as_math: bool,
    /// 64-bit integers run in the long pipe rather than the integer pipe.
    pub long_integers: bool,
    /// Conversions to floats narrower than `df` run in the integer pipe.
    pub integer_pipe_converts: bool,
    /// `mach` with no `AccWrEn` gives the low half of the product, as `macl` does later.
    pub mach_as_macl: bool,
    /// A forward `goto` takes the channels whose predicate is false (IGC's `gotoJumpOnTrue`).
    pub goto_on_false: bool,
    /// Execution units come in fused pairs, which follow one instruction pointer and share an operand of `dpasw`.
    pub fused_eus: bool,
    /// A barrier's message says which barrier and how many threads. Otherwise there is one, for the whole work-group.
    pub counted_barriers: bool,
    /// `None` where there are no 2D blocks.
    pub block_limits: Option<BlockLimits>,
    /// A message carries an immediate address offset.
    pub message_offsets: bool,
}

const GEN9: Generation = Generation {
    arch: Arch::Gen9,
    core_family: 12,
    product_families: &[18, 19, 20, 22, 23],
    ip_versions: &[(900, 999)],
    encoding: Encoding::Gen9,
    scoreboarding: Scoreboarding::Hardware,
    delivery: Delivery::Pushed,
    grf_bytes: 32,
    max_grf_count: 128,
    eus_per_core: 8,
    max_threads_per_eu: 7,
    max_slm_bytes: 64 << 10,
    in_order_math: false,
    doubles_as_math: false,
    long_integers: true,
    integer_pipe_converts: false,
    mach_as_macl: false,
    goto_on_false: true,
    fused_eus: false,
    counted_barriers: false,
    block_limits: None,
    message_offsets: false,
};

const GEN11: Generation = Generation {
    arch: Arch::Gen11,
    core_family: 15,
    product_families: &[26, 27, 28],
    ip_versions: &[(1100, 1199)],
    encoding: Encoding::Gen11,
    mach_as_macl: true,
    goto_on_false: false,
    ..GEN9
};

const XE_LP: Generation = Generation {
    arch: Arch::XeLp,
    core_family: 18,
    product_families: &[29, 30, 31, 32, 33, 1210],
    ip_versions: &[(1200, 1210)],
    encoding: Encoding::Narrow,
    scoreboarding: Scoreboarding::OnePipe,
    eus_per_core: 16,
    fused_eus: true,
    ..GEN11
};

const XE_HP: Generation = Generation {
    arch: Arch::XeHp,
    core_family: 0xc05,
    product_families: &[1250],
    ip_versions: &[(1250, 1250)],
    scoreboarding: Scoreboarding::Pipes,
    delivery: Delivery::Heap,
    max_grf_count: 256,
    max_threads_per_eu: 8,
    ..XE_LP
};

const XE_HPG: Generation = Generation {
    arch: Arch::XeHpg,
    core_family: 0xc07,
    product_families: &[1270, 1272, 1273],
    ip_versions: &[(1255, 1257), (1270, 1274)],
    doubles_as_math: true,
    counted_barriers: true,
    ..XE_HP
};

const BLOCK_LIMITS: BlockLimits = BlockLimits {
    base_alignment: 64,
    pitch_alignment: [16, 16],
    max_rows: 32,
    max_stored_rows: 8,
    max_transposed_bytes: 32,
    max_prefetched_bytes: 64,
};

const XE_HPC: Generation = Generation {
    arch: Arch::XeHpc,
    core_family: 0xc08,
    product_families: &[1271],
    ip_versions: &[(1260, 1261)],
    encoding: Encoding::Wide,
    grf_bytes: 64,
    eus_per_core: 8,
    max_slm_bytes: 128 << 10,
    in_order_math: true,
    doubles_as_math: false,
    long_integers: false,
    mach_as_macl: false,
    fused_eus: false,
    block_limits: Some(BlockLimits { pitch_alignment: [16, 4], ..BLOCK_LIMITS }),
    ..XE_HPG
};

const XE2: Generation = Generation {
    arch: Arch::Xe2,
    core_family: 0xc09,
    product_families: &[1274, 1275],
    ip_versions: &[(2000, 2099)],
    block_limits: Some(BLOCK_LIMITS),
    message_offsets: true,
    ..XE_HPC
};

const XE3: Generation = Generation {
    arch: Arch::Xe3,
    core_family: 0x1e00,
    product_families: &[1300],
    ip_versions: &[(3000, 3099)],
    max_threads_per_eu: 10,
    ..XE2
};

const XE3P: Generation = Generation {
    arch: Arch::Xe3p,
    core_family: 0x2300,
    product_families: &[],
    ip_versions: &[(3500, 3599)],
    encoding: Encoding::Xe3p,
    delivery: Delivery::Pointer,
    max_grf_count: 512,
    max_slm_bytes: 384 << 10,
    integer_pipe_converts: true,
    block_limits: Some(BlockLimits {
        base_alignment: 4,
        pitch_alignment: [4, 4],
        max_rows: 64,
        max_stored_rows: 8,
        max_transposed_bytes: 64,
        max_prefetched_bytes: 256,
    }),
    ..XE3
};

static GENERATIONS: [Generation; 9] = [GEN9, GEN11, XE_LP, XE_HP, XE_HPG, XE_HPC, XE2, XE3, XE3P];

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

    /// The threads of an execution unit share room for four of the largest register files, or for 1,024 registers.
    pub fn threads_per_eu(&self, grf_count: usize) -> usize {
        self.max_threads_per_eu.min((4 * self.max_grf_count).max(1024) / grf_count)
    }
}

//! One row of facts for each Xe generation. A row lists only what changed from the one before.

use super::Arch;

/// Of every cache of every generation, that of instructions included.
pub(crate) const CACHE_LINE_BYTES: u32 = 64;

/// The family of bit layouts that instructions have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    /// Gen9 and Gen11. The hardware tracks dependencies itself.
    Gen9,
    /// XeLP to XeHPG: 32-byte registers and an 8-bit scoreboard annotation.
    XeLp,
    /// XeHPC to Xe3: 64-byte registers and a 10-bit annotation.
    XeHpc,
    /// Nine-bit register numbers, and the formats of `sendg`.
    Xe3p,
}

#[derive(Debug, PartialEq, Eq)]
pub struct XeGeneration {
    pub arch: Arch,
    pub encoding: Encoding,
    /// `GFXCORE_FAMILY`, by which the driver accepts or refuses a zebin.
    pub core_family: u32,

    pub grf_bytes: u32,
    /// The sizes of register file that a thread may ask for.
    pub register_counts: &'static [u32],
    /// Threads on an EU with 128 registers each. With more registers there are fewer in proportion.
    pub threads_per_eu: u32,
    pub eus_per_core: u32,
    pub icache_bytes: u32,
    /// The most shared local memory that a work-group can have.
    pub slm_bytes: u32,
    pub max_work_items: u32,
    /// EUs run in pairs, from one instruction pointer: two threads of a group must take a `jmpi` together.
    pub has_fused_eus: bool,
    /// f16 flop per clock per EU on the systolic array, or 0 where there is none.
    pub dpas_flops_per_eu: u32,

    /// 64-bit integer operands. [`super::Target::has_int64`] also knows the steppings.
    pub has_int64: bool,
    /// `mul` takes a dword as its second source.
    pub has_dword_multiply: bool,
    pub has_dp4a: bool,
    /// `mov` converts to bf16.
    pub has_bf16: bool,
    /// `mov` converts to tf32, and DPAS multiplies it.
    pub has_tf32: bool,
    /// `mov` converts between f16 and these.
    pub has_e5m2: bool,
    pub has_e4m3: bool,
    /// DPAS multiplies 8-bit floats, and `bdpas` scales its products.
    pub has_f8_dpas: bool,
    /// Messages to the load/store cache.
    pub has_lsc: bool,
    pub has_block_2d: bool,
    /// A 2D block message can add immediates to its header's coordinates.
    pub has_block_offsets: bool,
    /// The kernel loads its arguments and local ids from memory. Before, they are in its registers when it starts.
    pub loads_own_payload: bool,
    /// "Efficient 64-bit addressing": every message is a `sendg`, and there are no heaps or binding tables.
    pub has_sendg: bool,

    /// A send may report that it has read its payload before it has read the last two registers, so only its
    /// completion makes them safe to overwrite. IGC and nGEN both work around this.
    pub has_send_read_erratum: bool,
}

impl XeGeneration {
    /// `bfn`, any logic function of three sources.
    pub fn has_bfn(&self) -> bool {
        self.arch >= Arch::XeHp
    }
}

const GEN9: XeGeneration = XeGeneration {
    arch: Arch::Gen9,
    encoding: Encoding::Gen9,
    core_family: 12,
    grf_bytes: 32,
    register_counts: &[128],
    threads_per_eu: 7,
    eus_per_core: 8,
    icache_bytes: 48 << 10,
    slm_bytes: 64 << 10,
    max_work_items: 256,
    has_fused_eus: false,
    dpas_flops_per_eu: 0,
    has_int64: true,
    has_dword_multiply: true,
    has_dp4a: false,
    has_bf16: false,
    has_tf32: false,
    has_e5m2: false,
    has_e4m3: false,
    has_f8_dpas: false,
    has_lsc: false,
    has_block_2d: false,
    has_block_offsets: false,
    loads_own_payload: false,
    has_sendg: false,
    has_send_read_erratum: false,
};

const GEN11: XeGeneration =
    XeGeneration { arch: Arch::Gen11, core_family: 15, has_int64: false, has_dword_multiply: false, ..GEN9 };

const XE_LP: XeGeneration = XeGeneration {
    arch: Arch::XeLp,
    encoding: Encoding::XeLp,
    core_family: 18,
    eus_per_core: 16,
    max_work_items: 512,
    has_fused_eus: true,
    has_dp4a: true,
    ..GEN11
};

const XE_HP: XeGeneration = XeGeneration {
    arch: Arch::XeHp,
    core_family: 0xc05,
    register_counts: &[128, 256],
    threads_per_eu: 8,
    dpas_flops_per_eu: 128,
    has_int64: true,
    has_bf16: true,
    loads_own_payload: true,
    ..XE_LP
};

const XE_HPG: XeGeneration = XeGeneration {
    arch: Arch::XeHpg,
    core_family: 0xc07,
    icache_bytes: 96 << 10,
    has_int64: false,
    has_lsc: true,
    ..XE_HP
};

const XE_HPC: XeGeneration = XeGeneration {
    arch: Arch::XeHpc,
    encoding: Encoding::XeHpc,
    core_family: 0xc08,
    grf_bytes: 64,
    eus_per_core: 8,
    icache_bytes: 80 << 10,
    slm_bytes: 128 << 10,
    max_work_items: 1024,
    has_fused_eus: false,
    dpas_flops_per_eu: 512,
    has_int64: true,
    has_tf32: true,
    has_e5m2: true,
    has_block_2d: true,
    has_send_read_erratum: true,
    ..XE_HPG
};

const XE2: XeGeneration = XeGeneration {
    arch: Arch::Xe2,
    core_family: 0xc09,
    icache_bytes: 96 << 10,
    dpas_flops_per_eu: 256,
    has_block_offsets: true,
    has_send_read_erratum: false,
    ..XE_HPC
};

const XE3: XeGeneration = XeGeneration { arch: Arch::Xe3, core_family: 0x1e00, has_e4m3: true, ..XE2 };

const XE3P: XeGeneration = XeGeneration {
    arch: Arch::Xe3p,
    encoding: Encoding::Xe3p,
    core_family: 0x2300,
    register_counts: &[128, 256, 512],
    icache_bytes: 80 << 10,
    has_dword_multiply: true,
    has_f8_dpas: true,
    has_sendg: true,
    ..XE3
};

/// `send` cannot name a register past r255.
pub(super) static XE3P_WITH_LEGACY_ADDRESSING: XeGeneration =
    XeGeneration { has_sendg: false, register_counts: XE3.register_counts, ..XE3P };

/// In the order of [`Arch`].
pub(super) static GENERATIONS: [XeGeneration; 9] = [GEN9, GEN11, XE_LP, XE_HP, XE_HPG, XE_HPC, XE2, XE3, XE3P];

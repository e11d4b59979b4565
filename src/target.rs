//! What each GPU generation and product can do, as table rows. Code asks a target for a capability, never for its name.

use crate::error::{Error, Result, invalid, unsupported};
use std::{fmt, str::FromStr};

/// A GPU generation. The Xe ones are in order of age.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arch {
    Gen9,
    Gen11,
    XeLp,
    XeHp,
    XeHpg,
    XeHpc,
    Xe2,
    Xe3,
    Xe3p,
    Hopper,
}

const ARCH_NAMES: [(Arch, &str); 10] = [
    (Arch::Gen9, "gen9"),
    (Arch::Gen11, "gen11"),
    (Arch::XeLp, "xelp"),
    (Arch::XeHp, "xehp"),
    (Arch::XeHpg, "xehpg"),
    (Arch::XeHpc, "xehpc"),
    (Arch::Xe2, "xe2"),
    (Arch::Xe3, "xe3"),
    (Arch::Xe3p, "xe3p"),
    (Arch::Hopper, "hopper"),
];

impl Arch {
    pub fn all() -> impl Iterator<Item = Self> {
        ARCH_NAMES.into_iter().map(|row| row.0)
    }

    pub const fn name(self) -> &'static str {
        ARCH_NAMES[self as usize].1
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match ARCH_NAMES.iter().find(|row| row.1 == name) {
            Some(row) => Ok(row.0),
            None => invalid!("unknown GPU generation '{name}'; known: {}", ARCH_NAMES.map(|row| row.1).join(", ")),
        }
    }
}

/// What the code generator needs to know of one Xe generation.
#[derive(Debug, PartialEq, Eq)]
pub struct XeGeneration {
    pub arch: Arch,
    /// `GFXCORE_FAMILY`, by which the driver accepts or refuses a zebin.
    pub core_family: u32,
    pub grf_bytes: u32,
    /// Threads on an EU with 128 registers each. With 256 registers there are half as many.
    pub threads_per_eu: u32,
    pub eus_per_core: u32,
    pub icache_bytes: u32,
    /// f16 flop per clock per EU on the systolic array.
    pub dpas_flops_per_eu: u32,
    /// A 2D block message can add immediates to its header's coordinates.
    pub has_block_offsets: bool,
    /// Packing bytes or words out of dwords works only between matching subregisters.
    pub restricts_subdword_regions: bool,
    /// A send may report that it has read its payload before it has read the last two registers, so only its
    /// completion makes them safe to overwrite. IGC and nGEN both work around this.
    pub has_send_read_erratum: bool,
}

static XE_GENERATIONS: [XeGeneration; 2] = [
    XeGeneration {
        arch: Arch::XeHpc,
        core_family: 0xc08,
        grf_bytes: 64,
        threads_per_eu: 8,
        eus_per_core: 8,
        icache_bytes: 80 << 10,
        dpas_flops_per_eu: 512,
        has_block_offsets: false,
        restricts_subdword_regions: false,
        has_send_read_erratum: true,
    },
    XeGeneration {
        arch: Arch::Xe2,
        core_family: 0xc09,
        grf_bytes: 64,
        threads_per_eu: 8,
        eus_per_core: 8,
        icache_bytes: 96 << 10,
        dpas_flops_per_eu: 256,
        has_block_offsets: true,
        restricts_subdword_regions: true,
        has_send_read_erratum: false,
    },
];

/// A GPU that kernels are generated for. It needs no device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    pub arch: Arch,
    pub stepping: u32,
    /// Execution units on Xe, multiprocessors on Hopper.
    pub eu_count: u32,
    pub has_systolic: bool,
    pub is_integrated: bool,
}

const fn product(arch: Arch, stepping: u32, eu_count: u32, is_integrated: bool) -> Target {
    Target { arch, stepping, eu_count, has_systolic: true, is_integrated }
}

/// The first product of a generation stands for it.
const PRODUCTS: [(&str, Target); 4] = [
    ("pvc", product(Arch::XeHpc, 7, 512, false)),
    ("bmg", product(Arch::Xe2, 0, 160, false)),
    ("lnl", product(Arch::Xe2, 4, 64, true)),
    ("h100", product(Arch::Hopper, 0, 132, false)),
];

impl Target {
    /// The usual product of a generation that has a back end.
    pub fn new(arch: Arch) -> Result<Self> {
        match PRODUCTS.iter().find(|row| row.1.arch == arch) {
            Some(row) => Ok(row.1),
            None => unsupported!("kernels cannot be generated for {arch}; use xehpc, xe2 or hopper"),
        }
    }

    pub fn check(&self) -> Result<()> {
        if !(1..=1 << 16).contains(&self.eu_count) {
            invalid!("eu_count is {}, but it must be from 1 to 65536", self.eu_count);
        }
        Ok(())
    }

    /// The generation's row, or `None` if this is not an Xe generation with a back end.
    pub fn xe(&self) -> Option<&'static XeGeneration> {
        XE_GENERATIONS.iter().find(|row| row.arch == self.arch)
    }
}

/// Parses a product (`pvc`, `bmg`, `lnl`, `h100`) or a generation.
impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match PRODUCTS.iter().find(|row| row.0 == name) {
            Some(row) => Ok(row.1),
            None => Self::new(name.parse()?),
        }
    }
}

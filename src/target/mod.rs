//! What each GPU generation and product can do, as table rows. Code asks a target for a capability, never for its name.

pub(crate) mod compaction;
mod ip_version;
mod xe;

pub(crate) use xe::CACHE_LINE_BYTES;
pub use xe::{Encoding, XeGeneration};

use crate::error::{Error, Result, invalid};
use crate::types::DataType;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// A GPU generation. The Xe ones are in order of age.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

/// A GPU that kernels are generated for. It needs no device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default = "Target::stored_default")]
pub struct Target {
    pub arch: Arch,
    /// The middle number of an Intel GPU's IP version, which tells a generation's products apart.
    pub release: u32,
    /// The last number of the IP version.
    pub stepping: u32,
    /// Execution units on Xe, multiprocessors on Hopper.
    pub eu_count: u32,
    pub has_systolic: bool,
    pub is_integrated: bool,
    /// An Xe3P whose driver has "efficient 64-bit addressing" off, so that messages and arguments are as on Xe3.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_legacy_addressing: bool,
}

const DISCRETE: bool = false;
const INTEGRATED: bool = true;

const fn product(arch: Arch, [release, stepping]: [u32; 2], eu_count: u32, is_integrated: bool) -> Target {
    let has_systolic = arch as u32 >= Arch::XeHp as u32;
    Target { arch, release, stepping, eu_count, has_systolic, is_integrated, has_legacy_addressing: false }
}

/// By the names that Intel's driver uses. The first product of a generation stands for it.
const PRODUCTS: [(&str, Target); 16] = [
    ("skl", product(Arch::Gen9, [0, 9], 24, INTEGRATED)),
    ("icllp", product(Arch::Gen11, [0, 0], 64, INTEGRATED)),
    ("tgllp", product(Arch::XeLp, [0, 0], 96, INTEGRATED)),
    ("dg1", product(Arch::XeLp, [10, 0], 96, DISCRETE)),
    ("xe_hp_sdv", product(Arch::XeHp, [50, 4], 512, DISCRETE)),
    ("dg2", product(Arch::XeHpg, [55, 8], 512, DISCRETE)),
    ("mtl", Target { has_systolic: false, ..product(Arch::XeHpg, [71, 4], 128, INTEGRATED) }),
    ("arl", product(Arch::XeHpg, [74, 4], 128, INTEGRATED)),
    ("pvc", product(Arch::XeHpc, [60, 7], 512, DISCRETE)),
    ("bmg", product(Arch::Xe2, [1, 0], 160, DISCRETE)),
    ("lnl", product(Arch::Xe2, [4, 4], 64, INTEGRATED)),
    ("ptl", product(Arch::Xe3, [0, 4], 96, INTEGRATED)),
    ("nvl-s", product(Arch::Xe3, [4, 4], 16, INTEGRATED)),
    ("nvl-p", product(Arch::Xe3p, [10, 4], 96, INTEGRATED)),
    ("cri", product(Arch::Xe3p, [11, 0], 256, DISCRETE)),
    ("h100", product(Arch::Hopper, [0, 0], 132, DISCRETE)),
];

/// XeHPC's first stepping with 64-bit integer arithmetic, XT B0.
const XE_HPC_INT64_STEPPING: u32 = 5;

/// XeHPG's first product after DG2, Meteor Lake.
const METEOR_LAKE_RELEASE: u32 = 70;

const NOVA_LAKE_RELEASE: u32 = 10;

impl Target {
    /// The usual product of a generation.
    pub fn new(arch: Arch) -> Self {
        PRODUCTS.iter().find(|row| row.1.arch == arch).expect("every generation has a product").1
    }

    /// Gives the fields that a blob of an earlier release lacks.
    fn stored_default() -> Self {
        Self::new(Arch::Xe2)
    }

    pub fn products() -> impl Iterator<Item = (&'static str, Self)> {
        PRODUCTS.into_iter()
    }

    /// Work-items in a subgroup of a generated kernel: on Xe, the dwords of a register.
    pub fn subgroup_size(&self) -> u32 {
        self.xe().map_or(32, |row| row.grf_bytes / 4)
    }

    pub fn has_int64(&self) -> bool {
        self.xe().is_none_or(|row| row.has_int64)
            && (self.arch != Arch::XeHpc || self.stepping >= XE_HPC_INT64_STEPPING)
    }

    /// DPAS multiplies `f4_e2m1`. oneDNN's table of data types has that for Crescent Island, and not for Nova Lake.
    pub(crate) fn has_f4_dpas(&self) -> bool {
        self.has_systolic && self.arch == Arch::Xe3p && self.release != NOVA_LAKE_RELEASE
    }

    /// `bdpas` multiplies this type, and applies `e8m0` scales as it does.
    pub(crate) fn scales_products(&self, input: DataType) -> bool {
        let has_bdpas = self.has_systolic && self.xe().is_some_and(|row| row.has_f8_dpas);
        match input {
            DataType::F4E2M1 => self.has_f4_dpas(),
            _ => has_bdpas && (input.is_f8() || matches!(input, DataType::F16 | DataType::Bf16)),
        }
    }

    /// Errata go by product.
    pub(crate) fn is_dg2(&self) -> bool {
        self.arch == Arch::XeHpg && self.release < METEOR_LAKE_RELEASE
    }

    /// IGC: `noFP64`.
    pub fn has_f64(&self) -> bool {
        match self.arch {
            Arch::Gen11 | Arch::XeLp => false,
            Arch::XeHpg => !self.is_dg2(),
            _ => true,
        }
    }

    pub fn check(&self) -> Result<()> {
        if self.has_systolic && self.xe().is_some_and(|row| row.dpas_flops_per_eu == 0) {
            invalid!("has_systolic is set, but {} has no systolic array", self.arch);
        }
        if self.has_legacy_addressing && self.arch != Arch::Xe3p {
            invalid!("has_legacy_addressing is set, but only xe3p has two kinds of addressing, not {}", self.arch);
        }
        if !(1..=1 << 16).contains(&self.eu_count) {
            invalid!("eu_count is {}, but it must be from 1 to 65536", self.eu_count);
        }
        Ok(())
    }

    /// The generation's row, or `None` for Hopper.
    pub fn xe(&self) -> Option<&'static XeGeneration> {
        match self.arch {
            Arch::Xe3p if self.has_legacy_addressing => Some(&xe::XE3P_WITH_LEGACY_ADDRESSING),
            arch => xe::GENERATIONS.get(arch as usize),
        }
    }
}

/// Parses a product, such as `dg2` or `h100`, or a generation.
impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match PRODUCTS.iter().find(|row| row.0 == name) {
            Some(row) => Ok(row.1),
            None => name.parse().map(Self::new),
        }
    }
}

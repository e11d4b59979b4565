//! The figures that the model rests on, by generation and by product. Times are in clocks of the Xe-core.
//!
//! `docs/timing-model.md` gives the source of each, and says which are assumed.

use crate::error::{Result, unsupported};
use crate::sim::Generation;
use crate::target::{Arch, Target};

/// The unit of caches and of the ports between them.
pub const LINE_BYTES: u64 = 64;
/// Shared local memory serves one dword from each bank in a pass.
pub const SLM_BANKS: usize = 16;

// From IGC's `LatencyTable.h`.
pub const ACCUMULATOR_LATENCY: u32 = 6;
/// For flags and the address register.
pub const ARF_LATENCY: u32 = 16;
pub const JUMP_LATENCY: u64 = 23;
pub const BARRIER_LATENCY: u64 = 30;
pub const SLM_LATENCY: u64 = 28;
pub const SLM_FENCE_LATENCY: u64 = 23;
pub const FENCE_LATENCY: u64 = 35;
pub const L1_LATENCY: u64 = 45;
/// Before a message's payload is read.
pub const SEND_ARBITRATION: u64 = 8;
/// How many times slower than the ALU the math pipe is.
pub const MATH_SLOWDOWN: u32 = 4;

/// What a branch takes of its thread's time when it does not jump (Mesa, `brw_analysis_performance.cpp`).
pub const BRANCH_CYCLES: u32 = 8;

// Assumed.
/// Between the starts of two threads on an Xe-core.
pub const DISPATCH_CYCLES: u64 = 4;
/// What a miss in L3 adds to the latency.
const MEMORY_NANOSECONDS: u64 = 200;
/// The registers that the systolic array reads in a clock: one from each bank.
pub const SYSTOLIC_READS: u32 = 2;

/// Where a register lies (IGC, `G4_BB::getConflictTimesForTGL`): one bit of its number is the bank.
#[derive(Debug, Clone, Copy)]
pub struct Banks {
    pub bank_bit: u16,
    pub bundle_bits: u16,
}

/// An Xe-core of one generation.
#[derive(Debug, Clone, Copy)]
pub struct Core {
    pub alu_latency: u32,
    pub math_latency: u32,
    /// The `df` lanes that an EU computes in a clock.
    pub double_lanes: u32,
    pub banks: Banks,
    /// Of `dpas` with one row and with eight.
    pub systolic_latency: [u32; 2],
    /// How many operands a chain of `dpas` keeps for its third source. It keeps one for its second.
    pub kept_third_sources: usize,
    /// L1, with shared local memory where the two are one array.
    pub l1_bytes: u64,
    pub slm_is_in_l1: bool,
    /// The shared local memory of all the work-groups on the core.
    pub slm_bytes: u64,
    /// For L1 and shared local memory together.
    pub port_bytes_per_clock: u64,
    /// Between the core and L3.
    pub link_bytes_per_clock: u64,
    pub l3_latency: u64,
}

const GEN9: Core = Core {
    alu_latency: 14,
    math_latency: 22,
    double_lanes: 2,
    banks: Banks { bank_bit: 1, bundle_bits: 0x40 },
    systolic_latency: [0; 2],
    kept_third_sources: 0,
    l1_bytes: 0,
    slm_is_in_l1: false,
    slm_bytes: 64 << 10,
    port_bytes_per_clock: 64,
    link_bytes_per_clock: 64,
    l3_latency: 400,
};

const GEN11: Core = Core { banks: Banks { bank_bit: 2, bundle_bits: 0x40 }, ..GEN9 };

const XE_LP: Core = Core {
    alu_latency: 10,
    math_latency: 17,
    banks: Banks { bank_bit: 1, bundle_bits: 0x0e },
    l1_bytes: 64 << 10,
    slm_bytes: 128 << 10,
    port_bytes_per_clock: 128,
    l3_latency: 146,
    ..GEN9
};

const XE_HP: Core =
    Core { double_lanes: 8, banks: Banks { bank_bit: 2, bundle_bits: 0x3c }, systolic_latency: [21, 28], ..XE_LP };

const XE_HPG: Core = Core {
    double_lanes: 1,
    systolic_latency: [21, 32],
    l1_bytes: 192 << 10,
    slm_is_in_l1: true,
    port_bytes_per_clock: 512,
    l3_latency: 200,
    ..XE_HP
};

const XE_HPC: Core = Core {
    double_lanes: 16,
    banks: Banks { bank_bit: 1, bundle_bits: 0x1e },
    systolic_latency: [22, 29],
    kept_third_sources: 4,
    l1_bytes: 512 << 10,
    ..XE_HPG
};

const XE2: Core =
    Core { double_lanes: 1, banks: XE_LP.banks, systolic_latency: [22, 33], l1_bytes: 256 << 10, ..XE_HPC };

/// In the order of [`Arch`]. Xe3 and Xe3P differ from Xe2 in nothing that is known and modelled.
const CORES: [Core; Arch::Xe3p as usize + 1] = [GEN9, GEN11, XE_LP, XE_HP, XE_HPG, XE_HPC, XE2, XE2, XE2];

/// The name of a product, its clock in MHz, its L3 in KiB, and its memory's GB/s.
const PRODUCTS: [(&str, u64, u64, u64); 15] = [
    ("skl", 1150, 768, 34),
    ("icllp", 1100, 3 << 10, 60),
    ("tgllp", 1300, 3840, 68),
    ("dg1", 1650, 16 << 10, 68),
    ("xe_hp_sdv", 1400, 16 << 10, 800),
    ("dg2", 2100, 16 << 10, 560),
    ("mtl", 2250, 4 << 10, 120),
    ("arl", 2350, 8 << 10, 134),
    ("pvc", 1600, 204 << 10, 1000),
    ("bmg", 2850, 18 << 10, 456),
    ("lnl", 1950, 8 << 10, 136),
    ("ptl", 2500, 16 << 10, 154),
    ("nvl-s", 2000, 4 << 10, 102),
    ("nvl-p", 2500, 16 << 10, 154),
    ("cri", 2000, 32 << 10, 680),
];

/// A whole GPU.
#[derive(Debug, Clone, Copy)]
pub struct Hardware {
    pub core: Core,
    pub generation: &'static Generation,
    pub cores: u64,
    pub eus_per_core: usize,
    pub grf_bytes: u32,
    /// The time that a row of `dpas` takes of the systolic array.
    pub systolic_row_cycles: u32,
    pub clock_mhz: u64,
    pub l3_bytes: u64,
    pub memory_bytes_per_clock: f64,
    /// What a miss in L3 adds.
    pub memory_latency: u64,
}

impl Hardware {
    /// A release that has no row takes the figures of its generation's first product.
    pub fn of(target: &Target) -> Result<Self> {
        target.check()?;
        let Some(generation) = target.xe() else { unsupported!("there is no timing model of {}", target.arch) };
        let rows = PRODUCTS.iter().filter_map(|row| Some((row.0.parse::<Target>().ok()?, row)));
        let nearest = rows.filter(|row| row.0.arch == target.arch).min_by_key(|row| row.0.release != target.release);
        let &(_, clock_mhz, l3_kib, gigabytes_per_second) = nearest.expect("every Xe generation has a product").1;
        // A row has a dword in each lane for each of eight stages, and a dword of f16 is four operations.
        let row_flops = 8 * generation.grf_bytes;
        Ok(Self {
            core: CORES[target.arch as usize],
            generation: Generation::of(target.arch)?,
            cores: target.eu_count.div_ceil(generation.eus_per_core).into(),
            eus_per_core: generation.eus_per_core as usize,
            grf_bytes: generation.grf_bytes,
            systolic_row_cycles: row_flops.div_ceil(generation.dpas_flops_per_eu.max(1)),
            clock_mhz,
            l3_bytes: l3_kib << 10,
            memory_bytes_per_clock: gigabytes_per_second as f64 * 1e3 / clock_mhz as f64,
            memory_latency: MEMORY_NANOSECONDS * clock_mhz / 1000,
        })
    }
}

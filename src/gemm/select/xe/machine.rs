//! What the selector assumes of an Xe GPU. The figures are those of each generation's usual product, by the core.

use crate::target::{Arch, CACHE_LINE_BYTES, Target, XeGeneration};

pub(super) const LINE_BYTES: f32 = CACHE_LINE_BYTES as f32;

pub(super) struct Machine {
    pub cores: u32,
    pub eus_per_core: u32,
    /// Of a core's L1 and shared local memory together.
    pub lines_per_clock: f32,
    pub l1_bytes: u32,
    pub l3_bytes: f32,
    /// From a load to its data, if they come from memory.
    pub miss_cycles: f32,
    pub memory_bytes_per_clock: f32,
    /// Integers and floats have a pipe each.
    pub has_two_pipes: bool,
    /// How many times slower than `f32` a product of `f64` is.
    pub double_slowdown: f32,
}

impl Machine {
    pub fn of(target: &Target, generation: &XeGeneration) -> Self {
        let (lines_per_clock, l1_kib, l3_kib, miss_cycles, memory_bytes_per_clock) = match target.arch {
            Arch::Gen9 | Arch::Gen11 => (1.0, 0, 320, 630.0, 8.0),
            Arch::XeLp | Arch::XeHp => (2.0, 64, 640, 410.0, 8.7),
            Arch::XeHpg => (8.0, 192, 512, 620.0, if target.is_integrated { 6.7 } else { 8.3 }),
            Arch::XeHpc => (8.0, 512, 3264, 520.0, 9.8),
            Arch::Xe2 => (8.0, 256, 920, 770.0, 8.0),
            _ => (8.0, 256, 1365, 700.0, if target.is_integrated { 5.1 } else { 10.0 }),
        };
        let cores = target.eu_count.div_ceil(generation.eus_per_core);
        Self {
            cores,
            eus_per_core: generation.eus_per_core,
            lines_per_clock,
            l1_bytes: l1_kib << 10,
            l3_bytes: cores as f32 * (l3_kib << 10) as f32,
            miss_cycles,
            memory_bytes_per_clock: cores as f32 * memory_bytes_per_clock,
            has_two_pipes: target.arch >= Arch::XeHp,
            double_slowdown: if matches!(target.arch, Arch::XeHp | Arch::XeHpc) { 1.0 } else { 8.0 },
        }
    }
}

//! Cache settings of load/store cache messages, and each generation's defaults.

use super::{Operation, Rule, rule};
use crate::target::{Arch, Target, XeGeneration};

/// The four-bit code of a descriptor. UC is uncached, C cached, CC cached as constant, S streaming, WT written through,
/// WB written back and IAR invalidated after the read. A code means one thing to loads and another to stores, and other
/// things again on Xe3P, which has three levels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Cache(pub u8);

/// What the caller knows of how the data is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum CacheHint {
    /// The setting that suits the generation.
    #[default]
    None,
    LoadOnce,
    /// Whatever the driver has set for the buffer.
    HardwareDefault,
}

impl Cache {
    pub const DEFAULT: Self = Self(0);
    pub const L1UC_L3UC: Self = Self(2);
    pub const L1UC_L3C: Self = Self(4);
    pub const L1UC_L3WB: Self = Self(4);
    pub const L1C_L3C: Self = Self(8);
    pub const L1C_L3CC: Self = Self(9);
    pub const L1WB_L3WB: Self = Self(14);
    pub const L1UC_L2UC_L3WB: Self = Self(3);
    pub const L1C_L2C_L3C: Self = Self(9);

    pub fn from_hint(target: &Target, hint: CacheHint, operation: Operation) -> Self {
        let [load, store] = match (hint, target.arch) {
            (CacheHint::LoadOnce, _) => return Self::L1C_L3C,
            // oneDNN suspects the driver of mishandling this setting on the parts that have no systolic array.
            (CacheHint::None, Arch::XeHpg) if target.has_systolic => [Self::DEFAULT, Self::L1WB_L3WB],
            (CacheHint::None, Arch::XeHpc) => [Self::L1C_L3C, Self::L1UC_L3WB],
            (CacheHint::None, Arch::Xe3p) => [Self::L1C_L2C_L3C, Self::L1UC_L2UC_L3WB],
            _ => return Self::DEFAULT,
        };
        match operation {
            Operation::Load | Operation::Prefetch => load,
            Operation::Store => store,
            Operation::Atomic { .. } => Self::DEFAULT,
        }
    }

    pub(super) fn check(self, generation: &XeGeneration, operation: Operation) -> Result<(), Rule> {
        const EVEN_CODES: u16 = 0x5555;
        let is_load = matches!(operation, Operation::Load | Operation::Prefetch);
        let codes = match generation.arch {
            Arch::Xe3p if is_load => !(1 << 1 | 1 << 15),
            Arch::Xe3p => !(1 << 1 | 1 << 5 | 1 << 9),
            Arch::Xe2 | Arch::Xe3 if is_load => EVEN_CODES | 1 << 5 | 1 << 9,
            _ => EVEN_CODES,
        };
        rule(self.0 < 16 && codes >> self.0 & 1 != 0, "this generation has no such cache setting for the operation")?;
        rule(self.0 <= 4 || !matches!(operation, Operation::Atomic { .. }), "an atomic cannot be cached in L1")
    }
}

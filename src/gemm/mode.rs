//! What a caller allows or demands of a GEMM's arithmetic.

use crate::error::{Result, invalid};
use serde::{Deserialize, Serialize};

bitflags::bitflags! {
    /// With the values of oneDNN's `compute_mode`.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
    #[serde(transparent)]
    pub struct Mode: u32 {
        /// This and the next two allow `f32` operands to be rounded to a narrower type before they are multiplied.
        const TF32 = 0x1;
        const BF16X1 = 0x2;
        const F16X1 = 0x4;
        /// Integer operands may be dequantized to the type that is multiplied.
        const W_DECOMP = 0x8;
        /// Partial sums may be less precise.
        const RELAXED_ACC = 0x10;
        /// No operand is rounded.
        const STRICT = 0x20;
        /// Every kernel gives the same bits on every run, so this changes nothing.
        const DETERMINISTIC = 0x8000;
    }
}

impl Mode {
    pub(super) fn check(self) -> Result<()> {
        if Self::from_bits(self.bits()).is_none() {
            invalid!("mode is {:#x}, which has a flag that is not a known mode", self.bits());
        }
        let rounding = self & (Self::TF32 | Self::BF16X1 | Self::F16X1);
        if let Some((name, _)) = rounding.iter_names().next().filter(|_| self.contains(Self::STRICT)) {
            invalid!(
                "mode has both strict, which forbids rounding A and B, and {}, which allows it",
                name.to_lowercase()
            );
        }
        Ok(())
    }
}

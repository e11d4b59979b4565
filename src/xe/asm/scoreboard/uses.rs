//! What an instruction reads and writes, as far as the scoreboard must know.

use crate::target::{Arch, Target};
use crate::xe::isa::{ArfUses, Inst, Opcode};
use std::ops::Range;

#[derive(Clone, Default)]
pub(super) struct Uses {
    /// Bytes of the register file.
    pub written: Range<u32>,
    pub read: [Range<u32>; 3],
    pub architectural: ArfUses,
}

impl Uses {
    #[inline]
    pub fn of(inst: &Inst, target: &Target, grf_bytes: u32) -> Self {
        let [written, mut read @ ..] = inst.footprints(grf_bytes);
        let architectural = inst.arf_uses(grf_bytes);
        if target.arch == Arch::XeHpc
            && !target.has_int64()
            && !read[1].is_empty()
            && !matches!(inst.opcode, Opcode::Send(_))
        {
            // On the first steppings, src1 can go stale in any part of its registers (IGC: `hasSrc1ReadSuppressionIssue`).
            read[1] = read[1].start & !(grf_bytes - 1)..((read[1].end - 1) | (grf_bytes - 1)).saturating_add(1);
        }
        Self { written, read, architectural }
    }

    /// What `bdpas` reads besides its three sources.
    pub fn of_scales(inst: &Inst, grf_bytes: u32) -> Option<Self> {
        matches!(inst.opcode, Opcode::Bdpas { .. }).then(|| {
            let [first, second] = inst.scale_footprints(grf_bytes);
            Self { read: [first, second, 0..0], ..Self::default() }
        })
    }
}

pub(super) fn overlap(a: &Range<u32>, b: &Range<u32>) -> bool {
    a.start < b.end && b.start < a.end
}

//! What an instruction reads and writes, as far as the scoreboard must know.

use crate::target::{Arch, Target};
use crate::xe::isa::{ArfUses, File, Inst, Opcode, Operand};
use std::ops::Range;

/// Rules out most overlaps at once: a bit for each register, modulo 64. The architecture registers share r0's.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    pub writes: u64,
    pub reads: u64,
}

impl Summary {
    #[inline(always)]
    pub fn may_depend_on(self, earlier: Self) -> bool {
        (self.reads | self.writes) & earlier.writes | self.writes & earlier.reads != 0
    }

    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        self.writes |= other.writes;
        self.reads |= other.reads;
    }
}

#[derive(Clone, Default)]
pub(super) struct Uses {
    /// Bytes of the register file.
    pub written: Range<u32>,
    pub read: [Range<u32>; 3],
    pub architectural: ArfUses,
    pub summary: Summary,
    /// Writes of single bytes to one word are not kept in order even within a pipe.
    pub writes_bytes: bool,
    pub is_manual: bool,
}

#[inline(always)]
fn registers(bytes: &Range<u32>, grf_shift: u32) -> u64 {
    if bytes.is_empty() {
        return 0;
    }
    let (first, last) = (bytes.start >> grf_shift, (bytes.end - 1) >> grf_shift);
    (u64::MAX >> 63u32.saturating_sub(last - first)).rotate_left(first)
}

impl Uses {
    #[inline(always)]
    fn new(inst: &Inst, [written, a, b, c]: [Range<u32>; 4], architectural: ArfUses, grf_shift: u32) -> Self {
        let reads = registers(&a, grf_shift) | registers(&b, grf_shift) | registers(&c, grf_shift);
        let summary = Summary {
            writes: registers(&written, grf_shift) | u64::from(!architectural.writes.is_empty()),
            reads: reads | u64::from(!architectural.reads.is_empty()),
        };
        let (writes_bytes, is_manual) = (inst.dst.ty.bytes() == 1, inst.has_manual_scoreboard());
        Self { written, read: [a, b, c], architectural, summary, writes_bytes, is_manual }
    }

    #[inline(always)]
    pub fn of(inst: &Inst, target: &Target, grf_shift: u32) -> Self {
        let grf_bytes = 1 << grf_shift;
        let ([written, a, mut b, c], architectural) = (inst.footprints(grf_bytes), inst.arf_uses(grf_bytes));
        if Self::widens_second_source(target) && !b.is_empty() && !matches!(inst.opcode, Opcode::Send(_)) {
            b = b.start & !(grf_bytes - 1)..((b.end - 1) | (grf_bytes - 1)).saturating_add(1);
        }
        // Wa_14013341720: a DPAS waits as if `src1` had eight registers, whatever its type.
        if grf_bytes == 32 && matches!(inst.opcode, Opcode::Dpas { .. }) {
            b.end = b.start + 8 * grf_bytes;
        }
        let mut uses = Self::new(inst, [written, a, b, c], architectural, grf_shift);
        uses.widen_shared_sources(target, grf_shift);
        uses
    }

    /// Wa_14018126777: on XeLP, a register that two sources share is read whole.
    #[inline(always)]
    pub fn widen_shared_sources(&mut self, target: &Target, grf_shift: u32) {
        if target.arch != Arch::XeLp {
            return;
        }
        let whole = |bytes: &Range<u32>| match bytes.is_empty() {
            true => 0..0,
            false => {
                bytes.start >> grf_shift << grf_shift..((bytes.end - 1) | ((1 << grf_shift) - 1)).saturating_add(1)
            }
        };
        let wholes = self.read.each_ref().map(whole);
        for (a, b) in [(0, 1), (0, 2), (1, 2)].into_iter().filter(|&(a, b)| overlap(&wholes[a], &wholes[b])) {
            (self.read[a], self.read[b]) = (wholes[a].clone(), wholes[b].clone());
        }
    }

    /// On XeHPC's first steppings, src1 can go stale in any part of its registers (IGC: `hasSrc1ReadSuppressionIssue`).
    #[inline]
    pub fn widens_second_source(target: &Target) -> bool {
        target.arch == Arch::XeHpc && !target.has_int64()
    }

    /// [`Self::of`] for the commonest instructions: arithmetic that touches just its operands, in general registers.
    #[inline(always)]
    pub fn of_plain(inst: &Inst, grf_shift: u32) -> Option<Self> {
        use Opcode::*;
        let [a, b, c] = &inst.src;
        let files = 1 << inst.dst.file as u32 | 1 << a.file as u32 | 1 << b.file as u32 | 1 << c.file as u32;
        let is_plain = files & !(1u32 << File::Null as u32 | 1 << File::Grf as u32 | 1 << File::Immediate as u32) == 0
            && matches!(
                inst.opcode,
                Mov | Sel | Not | And | Or | Xor | Shr | Shl | Asr | Cmp | Add | Add3 | Mul | Mad | Dp4a
            );
        if !is_plain {
            return None;
        }
        let bytes = |operand: &Operand| match operand.file {
            File::Grf => operand.offset()..operand.offset().saturating_add(operand.span_bytes(inst.lanes.into())),
            _ => 0..0,
        };
        let uses_flag = inst.predicate.is_some() || inst.condition.is_some();
        let architectural = if uses_flag { inst.arf_uses(1 << grf_shift) } else { ArfUses::default() };
        Some(Self::new(inst, [bytes(&inst.dst), bytes(a), bytes(b), bytes(c)], architectural, grf_shift))
    }

    /// What `bdpas` reads besides its three sources.
    pub fn of_scales(inst: &Inst, grf_shift: u32) -> Self {
        let [first, second] = inst.scale_footprints(1 << grf_shift);
        Self::new(inst, [0..0, first, second, 0..0], ArfUses::default(), grf_shift)
    }

    #[inline(always)]
    pub fn reads(&self, bytes: &Range<u32>) -> bool {
        overlap(&self.read[0], bytes) | overlap(&self.read[1], bytes) | overlap(&self.read[2], bytes)
    }
}

#[inline(always)]
pub(super) fn overlap(a: &Range<u32>, b: &Range<u32>) -> bool {
    (a.start < b.end) & (b.start < a.end)
}

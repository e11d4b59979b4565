//! The rules for DPAS, from vISA's `DPAS.md` and the types that IGA's models give.

use super::{Checker, Verdict, rule};
use crate::target::Arch;
use crate::xe::isa::{File, Inst, Opcode, Operand, Options, Type, Type::*};

impl Checker<'_> {
    pub(super) fn systolic(&self, inst: &Inst, rows: u8, depth: u8) -> Verdict {
        let (dst, [acc, b, a], lanes) = (&inst.dst, &inst.src, u32::from(inst.lanes));
        rule(self.target.has_systolic, "this product has no systolic array")?;
        rule(lanes * 4 == self.grf_bytes, "DPAS has a lane for each dword of a register")?;
        rule((1..=8).contains(&rows) && depth == 8, "DPAS has 1 to 8 rows, and every product's depth is 8")?;
        rule(inst.predicate.is_none() || self.arch >= Arch::Xe3p, "before Xe3P, DPAS cannot be predicated")?;
        rule(
            self.accumulates(inst, dst.ty) && self.accumulates(inst, acc.ty),
            "DPAS does not multiply these types into those here",
        )?;
        let is_general = |operand: &Operand| matches!(operand.file, File::Grf | File::Virtual);
        rule(
            is_general(dst) && is_general(b) && is_general(a) && (is_general(acc) || acc.file == File::Null),
            "DPAS takes general registers, but src0 may be null",
        )?;
        let extents = inst.extents(self.grf_bytes);
        let row_bytes =
            if matches!(inst.opcode, Opcode::Dpas { .. }) { extents[3] / u32::from(rows) } else { self.grf_bytes };
        let alignments = [lanes * dst.ty.bytes(), lanes * acc.ty.bytes(), self.grf_bytes, row_bytes];
        for ((operand, bytes), alignment) in [dst, acc, b, a].into_iter().zip(extents).zip(alignments) {
            rule(
                self.subregister(operand) & (alignment - 1) == 0,
                "a DPAS operand starts at one of its rows, and src1 at a register",
            )?;
            self.place(operand, bytes)?;
        }
        // IGC: `checkDPASSrcDstOverlap`.
        let is_apart = |source: &Operand, bytes: u32| {
            source.file != dst.file
                || source.bits.saturating_add(bytes.into()) <= dst.bits
                || dst.bits.saturating_add(extents[0].into()) <= source.bits
        };
        rule(is_apart(b, extents[2]) && is_apart(a, extents[3]), "a DPAS cannot overwrite src1 or src2")?;
        rule(inst.atomic || !inst.options.contains(Options::FORWARD), "only a chained DPAS can forward its result")?;
        let Opcode::Bdpas { scales, .. } = inst.opcode else { return Ok(()) };
        // IGC: `verifyDpas`. The scales of the second 32 of k lie 32 bytes on.
        let is_low = |offset: &u16| offset % 64 < 32;
        rule(
            a.ty.bits() > 4 || scales.iter().flatten().all(is_low),
            "with 4-bit types, bdpas has its scales in the first half of a register",
        )?;
        for (scale, alignment) in scales.into_iter().zip([16, 8]) {
            let scale = scale.map_or(Operand::NULL, |offset| Operand::grf(UB, offset.into()));
            rule(scale.offset().is_multiple_of(alignment), "bdpas has src3 at a multiple of 16 bytes, and src4 of 8")?;
            self.place(&scale, alignment)?;
        }
        Ok(())
    }

    /// Whether sums of the products of `src1` and `src2` can have this type.
    fn accumulates(&self, inst: &Inst, sum: Type) -> bool {
        let (from_xe_hpc, from_xe3p) = (self.arch >= Arch::XeHpc, self.arch >= Arch::Xe3p);
        let is_scaled = matches!(inst.opcode, Opcode::Bdpas { .. });
        match (inst.src[1].ty, inst.src[2].ty) {
            (UB | B | U4 | S4 | U2 | S2, UB | B | U4 | S4 | U2 | S2) => matches!(sum, D | UD) && !is_scaled,
            (input @ HF, HF) | (input @ BF, BF) => sum == F || sum == input && from_xe_hpc,
            (TF32, TF32) => sum == F && from_xe_hpc && !is_scaled,
            (BF8 | HF8, BF8 | HF8) | (E2M1, E2M1) => matches!(sum, F | BF) && from_xe3p,
            (E2M1 | E3M0, E2M1 | E3M0) => matches!(sum, F | BF) && self.has_e3m0(),
            _ => false,
        }
    }

    /// nGEN offers it on Xe3P, but IGC knows it on neither of the two released products.
    pub(super) fn has_e3m0(&self) -> bool {
        self.arch >= Arch::Xe3p && !matches!(self.target.release, 10 | 11)
    }

    /// IGC's SWSB pass: with fewer than 8 rows, Atomic tells the hardware that the next DPAS has the same `src1`.
    pub(super) fn chain(&self, inst: &Inst, next: Option<&Inst>) -> Verdict {
        let continues = next.is_some_and(|next| {
            let is_full = next.opcode.systolic_shape() == Some((8, 8));
            let keeps_types = next.src[1].ty == inst.src[1].ty && next.src[2].ty == inst.src[2].ty;
            let is_same_kind = std::mem::discriminant(&next.opcode) == std::mem::discriminant(&inst.opcode);
            is_same_kind
                && keeps_types
                && (next.src[1].bits == inst.src[1].bits || is_full && inst.opcode.systolic_shape() == Some((8, 8)))
        });
        rule(
            continues,
            "a chained DPAS is followed by one of the same kind and types, with 8 rows each or the same src1",
        )
    }
}

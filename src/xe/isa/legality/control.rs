//! The rules for branches, `sync` and `wait`.

use super::{Checker, Verdict, rule};
use crate::target::{Arch, Encoding};
use crate::xe::isa::{Branch, File, Inst, Opcode, Operand, SyncKind, Type};

impl Checker<'_> {
    pub(super) fn branch(&self, inst: &Inst, kind: Branch) -> Verdict {
        use Branch::*;
        rule(kind != Jmpi || inst.lanes == 1, "jmpi has one lane")?;
        match kind.is_call() {
            true => self.dwords(&inst.dst, 2)?,
            false => rule(inst.dst.file == File::Null, "only a call has a destination")?,
        }
        let target = &inst.src[0];
        if !matches!(inst.opcode, Opcode::Jump(_)) {
            return rule(
                !matches!(kind, CallAbsolute | Return) && target.file == File::Null,
                "it takes an operand or labels, and was given the other",
            );
        }
        match kind {
            CallAbsolute if target.is_immediate() => self.immediate(&target.typed(Type::UD)),
            // IGC: `supportCallaRegSrc`.
            CallAbsolute if self.arch < Arch::XeHpg => Err("before XeHPG, calla takes only an immediate"),
            Jmpi | Diverging | Call | CallAbsolute => self.dwords(target, 1),
            Converging | Return => self.dwords(target, 2),
            _ => Err("it takes only labels"),
        }
    }

    fn dwords(&self, operand: &Operand, count: u32) -> Verdict {
        let is_general = matches!(operand.file, File::Grf | File::Virtual);
        rule(
            is_general && matches!(operand.ty, Type::D | Type::UD) && operand.offset().is_multiple_of(4 * count),
            "a branch's operand is a dword of a general register, or an aligned pair for a return address or brc",
        )?;
        self.place(operand, 4 * count)
    }

    pub(super) fn sync(&self, inst: &Inst, kind: SyncKind) -> Verdict {
        let source = &inst.src[0];
        rule(kind != SyncKind::Flush || self.arch >= Arch::Xe2, "sync.flush needs Xe2")?;
        let names_barrier = kind == SyncKind::Barrier && self.encoding >= Encoding::XeHpc;
        let is_taken = match source.file {
            File::Null => true,
            File::Immediate => {
                source.ty == Type::UD && (names_barrier || matches!(kind, SyncKind::AllRead | SyncKind::AllWritten))
            }
            File::Flag => names_barrier && matches!(source.ty, Type::UW | Type::UD),
            _ => false,
        };
        rule(is_taken, "sync takes null, a ud mask of tokens, or from XeHPC a barrier's number as ud or in a flag")?;
        self.place(source, source.ty.bytes())
    }

    pub(super) fn wait(&self, inst: &Inst) -> Verdict {
        let source = &inst.src[0];
        rule(
            source.file == File::Notification && source.ty == Type::UD && inst.lanes == 1,
            "wait takes one dword of n0",
        )?;
        self.place(source, 4)
    }
}

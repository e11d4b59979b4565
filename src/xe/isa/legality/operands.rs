//! The rules for where an arithmetic instruction's operands are.

use super::{Checker, Verdict, rule};
use crate::target::{Arch, Encoding};
use crate::xe::isa::{Condition, File, Inst, MathFunction, Opcode, Operand, PredicateGroup, Type};

impl Checker<'_> {
    /// That `bytes` from an operand's start exist.
    #[inline]
    pub(super) fn place(&self, operand: &Operand, bytes: u32) -> Verdict {
        let end = u64::from(operand.offset()) + u64::from(bytes);
        match operand.file {
            File::Grf => {
                rule(end <= u64::from(self.registers * self.grf_bytes), "an operand runs past the last register")?
            }
            File::Null => return Ok(()),
            File::Immediate => return self.immediate(operand),
            File::Virtual => rule(!self.is_final, "a register has not been allocated")?,
            File::Indirect => self.address(operand)?,
            _ => {
                rule(
                    end <= self.architectural_bytes(operand).into(),
                    "there is no such architecture register, or it is shorter",
                )?;
                rule(
                    operand.ty.bytes() >= self.grain_bytes(operand),
                    "this architecture register is not accessed in pieces so small",
                )?;
            }
        }
        rule(
            operand.offset() & (operand.ty.bytes() - 1) == 0 || operand.file == File::Indirect,
            "an operand is not aligned to its type",
        )
    }

    /// As IGA's models have it, but oneDNN writes bytes of a0.
    fn grain_bytes(&self, operand: &Operand) -> u32 {
        match operand.file {
            File::Accumulator if self.is_macro_accumulator(operand) => 4,
            File::Accumulator | File::Address | File::Scalar | File::State => 1,
            File::Flag | File::ThreadDependency => 2,
            _ => 4,
        }
    }

    /// From the start of the operand's register on, as IGA's models and IGC's `GRFMode` have it.
    fn architectural_bytes(&self, operand: &Operand) -> u32 {
        let (arch, number) = (self.arch, operand.register_number());
        let since = |first: Arch, then: u32, before: u32| if arch >= first { then } else { before };
        match (operand.file, number) {
            (File::Accumulator, _) => {
                let count = since(Arch::XeHp, if self.registers >= 256 { 8 } else { 4 }, 2);
                // Gen9 has no Align1 name for the math macro accumulators.
                let is_macro = number >= self.first_macro_accumulator() && arch > Arch::Gen9;
                let end = if is_macro { self.first_macro_accumulator() + 8 } else { count };
                end.saturating_sub(number) * self.grf_bytes
            }
            (File::Flag, _) if number < since(Arch::XeHpc, 4, 2) => 4,
            (File::Address, 0) => 2 * self.address_words(),
            (File::ChannelEnable | File::InstructionPointer, 0) => 4,
            // Before Xe2, IGA and nGEN count the elements of msg and fc differently, so only the first can be named.
            (File::MessageControl, 0) => since(Arch::Xe2, 12, 4),
            (File::MessageControl, 1) => since(Arch::Xe2, 32, 4),
            (File::MessageControl, 2..8) => since(Arch::Xe2, 0, 4),
            (File::StackPointer, 0) => since(Arch::XeHp, 0, 16),
            (File::Scalar, 0) => since(Arch::Xe3p, 64, since(Arch::Xe3, 32, 0)),
            (File::State | File::ThreadDependency, 0) => since(Arch::Xe3, 20, 16),
            (File::State, 1) => since(Arch::XeLp, 0, 16),
            (File::Control | File::Notification, 0) => 12,
            (File::Timestamp, 0) => since(Arch::Gen11, 20, 16),
            (File::FlowControl, 0 | 1) => since(Arch::Xe2, 64, 4),
            (File::FlowControl, 2) => since(Arch::Xe2, 8, 4),
            (File::Debug, 0) => 8,
            _ => 0,
        }
    }

    pub(super) fn address_words(&self) -> u32 {
        if self.arch >= Arch::Xe3p { 32 } else { 16 }
    }

    fn address(&self, operand: &Operand) -> Verdict {
        let reach = if self.encoding >= Encoding::XeHpc { 1024 } else { 512 };
        rule(
            operand.register_number() < self.address_words() && (-reach..reach).contains(&(operand.offset() as i32)),
            "an indirect operand has a word of a0, and an offset from -512 to 511 (twice that from XeHPC)",
        )
    }

    pub(super) fn immediate(&self, operand: &Operand) -> Verdict {
        let ty = operand.ty;
        let exists = match ty {
            // IGC: `hasPackedRestrictedFloatVector`.
            Type::VF => self.arch < Arch::Xe2,
            _ => ty.bytes() > 1 && !matches!(ty, Type::BF | Type::TF32),
        };
        rule(exists && !operand.has_modifier(), "there is no immediate of this type, or with a modifier")?;
        let spare = 64 - if ty.is_vector() { 32 } else { ty.bits() };
        let fits = operand.bits << spare >> spare == operand.bits
            || !ty.is_float() && ((operand.bits << spare) as i64 >> spare) as u64 == operand.bits;
        rule(fits, "an immediate does not fit its type")
    }

    pub(super) fn operands(&self, inst: &Inst, sources: &[Operand]) -> Verdict {
        let (dst, lanes) = (&inst.dst, u32::from(inst.lanes));
        let is_plain = |operand: &Operand| matches!(operand.file, File::Grf | File::Virtual);
        let extents = match inst.opcode {
            Opcode::Mullh | Opcode::Math(MathFunction::Idiv) | Opcode::Line | Opcode::Pln => {
                inst.extents(self.grf_bytes)
            }
            _ => inst.operands().map(|operand| operand.span_bytes(lanes)),
        };
        if !is_plain(dst) {
            self.special_destination(inst, sources)?;
        }
        self.place(dst, extents[0])?;
        for (index, source) in sources.iter().enumerate() {
            if !is_plain(source) {
                self.special_source(inst, sources, index)?;
            }
            self.place(source, extents[index + 1])?;
        }
        let mut unused = inst.src[sources.len()..].iter().filter(|source| source.file != File::Null);
        if let Some(extra) = unused.next() {
            let is_index = self.source_count(inst) > sources.len()
                && extra == &inst.src[1]
                && extra.is_immediate()
                && extra.ty.bytes() < 8;
            rule(is_index && unused.next().is_none(), "it has too many sources")?;
            self.immediate(extra)?;
        }
        self.by_opcode(inst, sources)
    }

    fn special_destination(&self, inst: &Inst, sources: &[Operand]) -> Verdict {
        let (dst, is_ternary) = (&inst.dst, sources.len() == 3);
        rule(!matches!(dst.file, File::Immediate | File::ChannelEnable), "the destination cannot be written")?;
        let is_encodable = match dst.file {
            File::Accumulator => self.arch >= Arch::Gen11 && !self.is_macro_accumulator(dst),
            file => file == File::Null && self.arch >= Arch::XeLp,
        };
        rule(
            is_encodable || !is_ternary,
            "three sources write a direct general register, an accumulator from Gen11, or null from XeLP",
        )?;
        if dst.file == File::Scalar {
            let source = &sources[0];
            let is_copy = matches!(inst.opcode, Opcode::Mov) && source.file != File::Scalar && source.ty == dst.ty;
            let is_single = !source.is_immediate() || inst.lanes == 1 && inst.condition.is_none();
            rule(
                is_copy && is_single && !dst.ty.is_float() && dst.ty.bytes() > 1,
                "s0 is written only by a mov of words, dwords or qwords of its own type, and from an immediate one at a time",
            )?;
        }
        Ok(())
    }

    fn special_source(&self, inst: &Inst, sources: &[Operand], index: usize) -> Verdict {
        let (source, is_ternary) = (&sources[index], sources.len() == 3);
        match source.file {
            File::Null => {
                let is_unread = matches!(inst.opcode, Opcode::Dnscl(scale) if index == 2 && !scale.is_stochastic);
                // IGC adds null to a number for no result, to get around an erratum.
                rule(
                    is_unread || inst.dst.file == File::Null && index == 0 && !is_ternary && inst.condition.is_none(),
                    "a source is missing",
                )
            }
            File::Immediate if is_ternary => {
                rule(
                    index != 1 && source.ty.bytes() == 2 && !source.ty.is_vector(),
                    "of three sources, only src0 and src2 may be immediates, of 16 bits",
                )?;
                let takes_it = match (self.arch, inst.opcode) {
                    (Arch::Gen9, _) | (_, Opcode::Madm | Opcode::Dnscl(_)) => false,
                    (Arch::Gen11, Opcode::Mad) => !(sources[0].is_immediate() && sources[2].is_immediate()),
                    (arch, _) => arch > Arch::Gen11,
                };
                rule(takes_it, "it takes no immediates here, or on Gen11 only one")
            }
            File::Immediate => {
                rule(index + 1 == sources.len(), "only the last source may be an immediate")?;
                let is_plain_move = matches!(inst.opcode, Opcode::Mov) && inst.condition.is_none();
                rule(source.ty.bytes() < 8 || is_plain_move, "only a mov with no condition takes a 64-bit immediate")
            }
            File::Scalar => {
                let is_broadcast = source.linear_stride(inst.lanes.into()) == Some(0);
                rule(matches!(inst.opcode, Opcode::Mov) && is_broadcast, "s0 is read only by mov, as a scalar")
            }
            file if is_ternary => {
                // IGC: `canMadHaveAcc`, `canMadHaveSrc0Acc` and `relaxedACCRestrictions3`.
                let first = [Arch::XeLp, Arch::Gen11, Arch::XeHpg][index];
                rule(
                    file == File::Accumulator
                        && !self.is_macro_accumulator(source)
                        && self.arch >= first
                        && (index < 2 || source.ty.is_float()),
                    "three sources are direct general registers or accumulators: src1 from Gen11, src0 from XeLP, a float src2 from XeHPG",
                )
            }
            File::Indirect => rule(
                index == 0 || source.offset().is_multiple_of(2) || self.encoding < Encoding::XeHpc,
                "from XeHPC, an indirect src1 has an even offset",
            ),
            _ => rule(index == 0 || self.arch >= Arch::XeLp, "before XeLP, only src0 may be an architecture register"),
        }
    }

    fn by_opcode(&self, inst: &Inst, sources: &[Operand]) -> Verdict {
        let (dst, lanes) = (&inst.dst, u32::from(inst.lanes));
        let is_general = |operand: &Operand| matches!(operand.file, File::Grf | File::Virtual);
        match inst.opcode {
            // IGC and nGEN copy a register onto itself so, to get around errata of read suppression.
            Opcode::Csel if sources.iter().all(|source| source.bits == dst.bits) => Ok(()),
            Opcode::Cmp | Opcode::Cmpn | Opcode::Csel => rule(inst.condition.is_some(), "it needs a condition"),
            Opcode::Sel => rule(
                inst.condition.is_some() != inst.predicate.is_some(),
                "sel needs a predicate or a condition, but not both",
            ),
            Opcode::Not | Opcode::And | Opcode::Or | Opcode::Xor => {
                let is_modified =
                    |source: &Operand| source.absolute || source.negated && source.file == File::Accumulator;
                rule(!sources.iter().any(is_modified), "logic takes no abs, and no complement of an accumulator")?;
                rule(
                    !matches!(inst.condition, Some(Condition::Overflow | Condition::Unordered)),
                    "logic has no overflow or unordered condition",
                )
            }
            Opcode::Bfn(_) => rule(
                matches!(inst.condition, None | Some(Condition::Eq | Condition::Gt | Condition::Lt)),
                "bfn's conditions are eq, gt and lt",
            ),
            Opcode::Movi => rule(
                sources[0].file == File::Indirect && matches!(inst.src[1].ty, Type::UD | Type::UW | Type::D | Type::W),
                "movi's source is indirect, and its indices are integers",
            ),
            Opcode::Srnd => rule(!inst.saturate || self.arch >= Arch::Xe3p, "before Xe3P, srnd cannot saturate"),
            Opcode::Lzd => {
                rule(!sources[0].has_modifier() || self.arch < Arch::Xe2, "from Xe2, lzd takes no source modifier")
            }
            Opcode::Line | Opcode::Pln => rule(
                sources[0].linear_stride(lanes) == Some(0)
                    && is_general(&sources[0])
                    && sources[0].offset().is_multiple_of(16),
                "its coefficients are a scalar at a multiple of 16 bytes",
            ),
            Opcode::Mul if !dst.ty.is_float() && self.arch < Arch::Xe3p => rule(
                sources.iter().all(|source| source.file != File::Accumulator),
                "before Xe3P, an integer mul cannot read an accumulator",
            ),
            Opcode::Dp4a => rule(
                sources[..2].iter().any(|source| source.file != File::Accumulator),
                "dp4a reads at most one accumulator",
            ),
            Opcode::Mach | Opcode::Macl | Opcode::Addc | Opcode::Subb => {
                // IGC: `splitDWMULInst`.
                rule(lanes <= 8 || self.arch >= Arch::XeHp, "before XeHP, the accumulator holds only 8 dwords")?;
                let is_macl = matches!(self.opcode(inst), Opcode::Macl);
                rule(!is_macl || sources[1].ty.bytes() == 4, "from XeHPC, macl's immediate is a dword")
            }
            Opcode::Mullh => rule(
                is_general(dst)
                    && self.subregister(dst) == 0
                    && sources.iter().all(|source| source.file != File::Indirect),
                "mullh writes from the start of a general register, and has no indirect source",
            ),
            Opcode::Madm | Opcode::Math(MathFunction::Invm | MathFunction::Rsqtm) => {
                let is_plain = lanes > 1 && (inst.predicate.is_none() || inst.predicate_group == PredicateGroup::Lane);
                rule(
                    is_plain || self.arch > Arch::Gen9,
                    "on Gen9, a macro has more than one lane, and only a plain predicate",
                )?;
                // IGC: `useAccForMadm`.
                let takes_accumulators = self.arch >= Arch::XeHp && matches!(inst.opcode, Opcode::Madm);
                let is_whole = |operand: &Operand| {
                    (is_general(operand)
                        || takes_accumulators
                            && operand.file == File::Accumulator
                            && operand.macro_accumulator != Operand::NO_MME)
                        && self.subregister(operand) == 0
                        && (lanes == 1 || operand.linear_stride(lanes) == Some(1))
                        && operand.macro_accumulator <= Operand::NO_MME
                };
                rule(
                    is_whole(dst) && sources.iter().all(is_whole),
                    "a macro's operands are packed, from the start of a register, with mme0 to mme7 or none",
                )
            }
            Opcode::Math(_) => {
                let is_taken = |operand: &Operand| {
                    is_general(operand) || operand.file == File::Accumulator && self.arch >= Arch::Xe3p
                };
                rule(
                    is_taken(dst)
                        && is_taken(&sources[0])
                        && sources.iter().all(|source| is_taken(source) || source.is_immediate()),
                    "math takes direct general registers, accumulators from Xe3P, and an immediate src1",
                )
            }
            _ => Ok(()),
        }
    }
}

//! The rules for the types of an arithmetic instruction. Which an opcode takes is as IGA's models give it.

use super::{Checker, Verdict, rule};
use crate::target::Arch;
use crate::xe::isa::{Downscale, Inst, MathFunction, Opcode, Operand, Type, Type::*};

/// A bit for each type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Types(u64);

const fn set<const N: usize>(types: [Type; N]) -> Types {
    let (mut bits, mut index) = (0, 0);
    while index < N {
        bits |= 1 << types[index] as u32;
        index += 1;
    }
    Types(bits)
}

impl std::ops::BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Types {
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn has(self, ty: Type) -> bool {
        self.meets(set([ty]))
    }

    fn is_within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    fn when(self, condition: bool) -> Self {
        if condition { self } else { Self(0) }
    }
}

const BYTES: Types = set([UB, B]);
const WORDS: Types = set([UW, W]);
const DWORDS: Types = set([UD, D]);
const QWORDS: Types = set([UQ, Q]);
const INTEGERS: Types = set([UB, B, UW, W, UD, D]);
const FLOATS: Types = set([HF, BF, F, DF]);
pub(super) const BYTE_FLOATS: Types = set([BF8, HF8]);
pub(super) const SHORT_FLOATS: Types = set([HF, BF]);
pub(super) const LONG: Types = set([UQ, Q, DF]);
pub(super) const VECTORS: Types = set([UV, V, VF]);

/// The type that a source is read as.
fn element(source: &Operand) -> Type {
    match source.ty {
        UV if source.is_immediate() => UW,
        V if source.is_immediate() => W,
        VF if source.is_immediate() => F,
        ty => ty,
    }
}

impl Checker<'_> {
    /// Those that instructions other than DPAS take here.
    pub(super) fn known_types(form: &crate::xe::isa::form::Form) -> Types {
        let (arch, target) = (form.arch, form.target);
        // XeHPC's early steppings lack only the addition. Meteor Lake lacks bf (IGC: `hasBFMixMode`).
        INTEGERS
            | set([HF, F])
            | QWORDS.when(form.generation.has_int64)
            | set([DF]).when(target.has_f64())
            | set([BF]).when(form.generation.has_bf16 && (target.has_systolic || arch >= Arch::XeHpc))
            | set([TF32]).when(form.generation.has_tf32)
            | set([BF8]).when(form.generation.has_e5m2)
            | set([HF8]).when(form.generation.has_e4m3)
    }

    /// Returns the types of all its operands.
    pub(super) fn types(&self, inst: &Inst, sources: &[Operand]) -> Result<Types, &'static str> {
        let (dst, read) = (inst.dst.ty, sources.iter().fold(Types(0), |all, source| all | set([element(source)])));
        let all = read | set([dst]);
        rule(all.is_within(self.known), "this product has no such type, or only DPAS or an immediate has it")?;
        rule(!all.meets(LONG) || !all.meets(BYTES | set([HF])), "64-bit types do not convert to or from bytes or hf")?;
        match inst.opcode {
            Opcode::Mov => self.conversion(inst, dst, element(&sources[0]))?,
            Opcode::Srnd => self.stochastic_rounding(dst, sources[0].ty, sources[1].ty)?,
            _ => {
                let exists = match inst.opcode {
                    Opcode::Math(function) => self.math_types(function) != Types(0),
                    opcode => opcode != Opcode::Madm || self.has_macros(),
                };
                rule(exists, "this generation has no such math function or macro")?;
                rule(self.takes(inst, read, all), "it does not take these types here")?;
                let has_late_byte = all.meets(BYTES) && sources[1..].iter().any(|source| source.ty.bytes() == 1);
                rule(
                    !has_late_byte || self.arch == Arch::Gen9 || matches!(inst.opcode, Opcode::Shfl),
                    "after Gen9, only src0 may be bytes",
                )?;
                match all.meets(FLOATS) {
                    true => self.float_mix(inst, sources, read, all)?,
                    false => self.integer_product(inst, sources)?,
                }
            }
        }
        Ok(sources.iter().fold(all, |all, source| all | set([source.ty])))
    }

    fn conversion(&self, inst: &Inst, to: Type, from: Type) -> Verdict {
        let exists = match (to, from) {
            (BF, BF) => self.arch >= Arch::Xe3p,
            (BF, F) | (F, BF) | (TF32, F) | (BF8 | HF8, HF) | (HF, BF8 | HF8) => true,
            _ => !set([to, from]).meets(BYTE_FLOATS | set([BF, TF32])),
        };
        rule(exists, "bf converts only to and from f, an 8-bit float to and from hf, and tf32 from f")?;
        // IGC: `noHFToInteger`.
        rule(
            self.arch != Arch::XeHpc || from != HF || !matches!(to, W | D),
            "on XeHPC, hf converts to w or d only by way of f",
        )?;
        // IGC: `fixMovCvtBetweenFp16AndFp32` and `fixBFMove`.
        let is_modified = inst.saturate || inst.condition.is_some() || inst.src[0].has_modifier();
        rule(
            !is_modified || to == from || !set([to, from]).meets(BYTE_FLOATS | set([BF, TF32])),
            "this conversion takes no saturation, condition or source modifier",
        )
    }

    fn stochastic_rounding(&self, to: Type, from: Type, random: Type) -> Verdict {
        let exists = match (to, from) {
            (HF, F) | (BF8, HF) if random == from => true,
            (HF, F) => random == UW && self.arch >= Arch::Xe3p,
            (BF8 | HF8, HF | BF) => random == UB && self.arch >= Arch::Xe3p,
            _ => false,
        };
        rule(
            exists,
            "srnd rounds f to hf or hf to bf8 with random bits of the source's type, and has more forms on Xe3P",
        )
    }

    fn takes(&self, inst: &Inst, read: Types, all: Types) -> bool {
        use Opcode::*;
        let (arch, dst) = (self.arch, inst.dst.ty);
        // From XeHPC, qwords are only moved, added and shifted.
        let early_qwords = QWORDS.when(arch < Arch::XeHpc);
        let is_uniform = all == set([dst]);
        all.is_within(match inst.opcode {
            Add => INTEGERS | FLOATS | QWORDS.when(self.target.has_int64()),
            Sel | Cmp => INTEGERS | FLOATS | early_qwords,
            Cmpn => INTEGERS | set([HF, F, DF]) | set([BF]).when(arch >= Arch::Xe3p),
            Mac => INTEGERS | FLOATS,
            Mul => INTEGERS | FLOATS | QWORDS.when(!read.meets(QWORDS)),
            Mad if arch == Arch::Gen9 => FLOATS,
            Mad => (INTEGERS | FLOATS | QWORDS.when(arch >= Arch::Xe3p && QWORDS.has(dst))).when(dst.bytes() > 1),
            Not | And | Or | Xor => INTEGERS | early_qwords,
            Shl | Shr | Asr => INTEGERS | QWORDS,
            Ror | Rol => (WORDS | DWORDS | QWORDS.when(arch >= Arch::XeHpc)).when(inst.src[0].ty.raw() == dst.raw()),
            Avg => INTEGERS,
            Sad2 | Sada2 => (WORDS | BYTES).when(WORDS.has(dst) && read.is_within(BYTES)),
            Smov => INTEGERS | FLOATS | QWORDS,
            Movi => (INTEGERS | set([F]).when(arch < Arch::XeHp)).when(inst.src[0].ty == dst),
            Csel if arch == Arch::Gen9 => set([F]),
            Csel => [WORDS, DWORDS, set([HF]), set([BF]), set([F])]
                .into_iter()
                .find(|kind| kind.has(dst))
                .unwrap_or(Types(0)),
            Frc | Rndu | Rndd | Rnde | Rndz | Dp2 | Dp3 | Dp4 | Dph | Line | Pln | Lrp => set([F]),
            Lzd if !(Arch::XeHpc..Arch::Xe3p).contains(&arch) => DWORDS,
            Lzd | Cbit => INTEGERS.when(DWORDS.has(dst)),
            Bfrev | Fbh | Fbl => DWORDS,
            // A word immediate stands for a dword.
            Bfe | Bfi1 | Bfi2 | Dp4a | Mach | Macl | Mullh | Addc | Subb | Lfsr(_) => {
                let is_wide = |source: &Operand| source.is_immediate() || DWORDS.has(source.ty);
                let is_signed = matches!(inst.opcode, Addc | Subb | Lfsr(_))
                    && (dst == D || inst.sources().iter().any(|source| source.ty == D && !source.is_immediate()));
                (DWORDS | WORDS).when(DWORDS.has(dst) && inst.sources().iter().all(is_wide) && !is_signed)
            }
            Add3 | Bfn(_) => WORDS | DWORDS,
            Shfl => set([UB, UW, UD]).when(dst == UD && inst.src[0].ty == UD),
            Dnscl(Downscale { from, to, mode, .. }) => set([UD])
                .when(SHORT_FLOATS.has(from) && mode < 4 && (matches!(to, S4 | E2M1) || to == E3M0 && self.has_e3m0())),
            Madm => set([F, DF]).when(is_uniform),
            Math(function) => self.math_types(function).when(is_uniform || arch < Arch::XeHp && !function.is_macro()),
            _ => Types(0),
        })
    }

    /// nGEN: `hasIEEEMacro`. IGC: `hasMadm`.
    fn has_macros(&self) -> bool {
        !matches!(self.arch, Arch::Gen11 | Arch::XeLp | Arch::XeHpg)
    }

    /// None, for a function that the generation lacks.
    fn math_types(&self, function: MathFunction) -> Types {
        use MathFunction::*;
        let floats = set([HF, F]) | set([BF]).when(self.arch >= Arch::Xe3p);
        match function {
            Invm | Rsqtm => set([F, DF]).when(self.has_macros()),
            Idiv | Iqot | Irem => DWORDS.when(self.arch < Arch::XeHp),
            // IGC: `hasFdivPow`.
            Fdiv | Pow => floats.when(self.arch < Arch::XeLp),
            Tanh | Sigm => floats.when(self.arch >= Arch::Xe3p),
            Inv | Log | Exp | Sqt | Rsqt | Sin | Cos => floats,
        }
    }

    fn float_mix(&self, inst: &Inst, sources: &[Operand], read: Types, all: Types) -> Verdict {
        let arch = self.arch;
        let is_comparison = matches!(inst.opcode, Opcode::Cmp | Opcode::Cmpn);
        if !all.is_within(FLOATS) {
            let converts = is_comparison && arch < Arch::Xe3p
                || matches!(inst.opcode, Opcode::Add) && inst.dst.ty.is_float() && arch < Arch::XeHp;
            let is_apart = read.is_within(FLOATS) && read.0.is_power_of_two() && !read.has(BF) || !read.meets(FLOATS);
            return rule(
                converts && is_apart || matches!(inst.opcode, Opcode::Smov),
                "it cannot mix floats and integers",
            );
        }
        if all == set([inst.dst.ty]) {
            return rule(inst.dst.ty != BF || arch >= Arch::Xe3p, "before Xe3P, an instruction cannot be all bf");
        }
        // IGC: `hasMixMode`, `getMixModeType` and `fixBFMixedMode`.
        let can_mix = match arch {
            _ if matches!(inst.opcode, Opcode::Smov) || is_comparison && read.0.is_power_of_two() && !read.has(BF) => {
                return Ok(());
            }
            Arch::Gen9 | Arch::XeLp => all == set([HF, F]),
            Arch::Gen11 => false,
            _ => all == set([BF, F]) && !matches!(inst.opcode, Opcode::Cmpn),
        };
        rule(can_mix, "only f mixes with another float: with hf on Gen9 and XeLP, and with bf from XeHP")?;
        let is_product = matches!(inst.opcode, Opcode::Mul | Opcode::Mac | Opcode::Mad);
        rule(
            !is_product || arch == Arch::Gen9 || element(&sources[sources.len() - 1]) == F,
            "in a mixed product, the last source must be f",
        )
    }

    fn integer_product(&self, inst: &Inst, sources: &[Operand]) -> Verdict {
        let (Opcode::Mul | Opcode::Mad | Opcode::Mac, [.., wide, narrow]) = (inst.opcode, sources) else {
            let is_division = matches!(inst.opcode, Opcode::Math(_));
            return rule(
                !is_division || inst.lanes <= 8 && !sources.iter().any(Operand::has_modifier),
                "integer division has at most 8 lanes, and no source modifiers",
            );
        };
        let (dst_bytes, is_mul) = (inst.dst.ty.bytes(), matches!(inst.opcode, Opcode::Mul));
        rule(narrow.ty.bytes() <= wide.ty.bytes().max(2), "of a dword and a narrower factor, the dword comes first")?;
        // IGC: `hasQDDMul`, `noDwDstForDwordMul` and `hasWideMulMadOpsEnabled`.
        let has_wide_multiplier = match inst.opcode {
            Opcode::Mul => self.generation.has_dword_multiply || self.arch == Arch::XeHp && dst_bytes == 8,
            Opcode::Mad => self.arch >= Arch::Xe3p && wide.ty.bytes() == 4,
            _ => false,
        };
        rule(has_wide_multiplier || narrow.ty.bytes() <= 2 && dst_bytes <= 4, "the multiplier is 32 by 16 bits here")?;
        let has_dwords =
            wide.ty.bytes() == 4 && (narrow.ty.bytes() == 4 || narrow.is_immediate() && self.arch >= Arch::Xe3p);
        rule(dst_bytes < 8 || has_dwords, "a 64-bit product is of two dwords")?;
        if is_mul && wide.ty.bytes() == 4 {
            rule(
                dst_bytes == 8 || !inst.saturate && inst.condition.is_none(),
                "a product of a dword is cut short, so it takes no saturation or condition",
            )?;
            rule(
                self.arch < Arch::XeLp || narrow.ty.bytes() == 4 || !narrow.has_modifier(),
                "from XeLP, a word that multiplies a dword takes no modifier",
            )?;
        }
        Ok(())
    }
}

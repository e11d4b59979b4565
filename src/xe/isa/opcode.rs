//! The opcodes, and a row of facts for each: nGEN's codes, and the generations and modifiers that IGA's models give.

use super::{Message, Type};
use crate::target::Arch::{self, *};
use std::ops::RangeInclusive;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Label(pub u32);

impl Label {
    /// The instruction after the branch. It needs no binding.
    pub const NEXT: Self = Self(u32::MAX);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Opcode {
    Mov,
    Sel,
    /// Gathers through an indirect source. From Gen11 it may have an immediate `src[1]`.
    Movi,
    Not,
    And,
    Or,
    Xor,
    Shr,
    Shl,
    Smov,
    Asr,
    Ror,
    Rol,
    Cmp,
    Cmpn,
    Csel,
    Bfrev,
    Bfe,
    Bfi1,
    Bfi2,
    Add,
    Mul,
    Avg,
    Frc,
    Rndu,
    Rndd,
    Rnde,
    Rndz,
    Mac,
    /// Completes a `mul` to the accumulator, and gives the high dword.
    Mach,
    Lzd,
    Fbh,
    Fbl,
    Cbit,
    Addc,
    Subb,
    Sad2,
    Sada2,
    Add3,
    /// Gives the low dword. Before XeHPC it is a `mach` that does not write the accumulator.
    Macl,
    /// Rounds stochastically, with the random bits in `src1`.
    Srnd,
    Dp4,
    Dph,
    Dp3,
    Dp2,
    Dp4a,
    Line,
    Pln,
    /// `src0 + src1 * src2`
    Mad,
    Lrp,
    /// A step of a correctly rounded division or root. See [`super::Operand::with_macro_accumulator`].
    Madm,
    /// Writes the low dwords of the products, and from the next register the high ones.
    Mullh,
    /// `shfl.idx4`
    Shfl,
    /// Waits on the notification register in `src[0]`.
    Wait,
    Nop,
    Illegal,
    Math(MathFunction),
    /// Any Boolean function, by its truth table: src0 is 0xaa, src1 0xcc and src2 0xf0.
    Bfn(u8),
    Lfsr(LfsrMode),
    /// Its operands are dwords that hold packed elements.
    Dnscl(Downscale),
    /// `src0 + src2 × src1`, where `src2` has this many rows of `depth` dwords.
    Dpas {
        rows: u8,
        depth: u8,
    },
    /// A DPAS for which each of two fused EUs gives half of the rows of `src2`.
    Dpasw {
        rows: u8,
        depth: u8,
    },
    /// An 8x8 DPAS with scales for `src1` and `src2`, each at a byte offset in the register file, or absent.
    Bdpas {
        scales: [Option<u16>; 2],
        /// The virtual registers that the offsets count from, or [`Self::PLACED`].
        bases: [u32; 2],
    },
    Send(Message),
    Sync(SyncKind),
    /// It ignores the execution mask, as do `call` and `calla`.
    Jmpi(Label),
    /// Only the kinds that [`Branch::has_uip`] look at `uip`.
    Branch {
        kind: Branch,
        jip: Label,
        uip: Label,
    },
    /// A branch to the offset, or for `calla` and `ret` the address, in `src[0]`.
    Jump(Branch),
    /// Marks a place, and takes no space.
    Label(Label),
}

/// The values are the function codes, in their low four bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MathFunction {
    Inv = 1,
    Log,
    Exp,
    Sqt,
    Rsqt,
    Sin,
    Cos,
    Fdiv = 9,
    Pow,
    /// Writes the quotients, and in the next register the remainders.
    Idiv,
    Iqot,
    Irem,
    Invm,
    Rsqtm,
    Tanh = 0x19,
    Sigm,
}

impl MathFunction {
    /// It starts a correctly rounded sequence, and sets the instruction's flag in the lanes that are done already.
    pub const fn is_macro(self) -> bool {
        matches!(self, Self::Invm | Self::Rsqtm)
    }

    pub const fn is_integer(self) -> bool {
        matches!(self, Self::Idiv | Self::Iqot | Self::Irem)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LfsrMode {
    B32,
    B16v2,
    B8v4,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Downscale {
    /// `HF` or `BF`.
    pub from: Type,
    /// `E3M0`, `E2M1` or `S4`.
    pub to: Type,
    /// Where the results go in each dword, from 0 to 3.
    pub mode: u8,
    /// Rounds with the random bits in `src2`, not to nearest even.
    pub is_stochastic: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SyncKind {
    Nop = 0,
    /// Waits until each token in a mask, or with a null source every token, has read its sources.
    AllRead = 2,
    /// Waits until they have finished.
    AllWritten = 3,
    Flush = 12,
    /// Waits for a barrier: from XeHPC, the one that an immediate or a flag register names.
    Barrier = 14,
    Host = 15,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Branch {
    Jmpi,
    /// `brd`
    Diverging,
    If,
    /// `brc`
    Converging,
    Else,
    EndIf,
    While,
    Break,
    Continue,
    Halt,
    /// `calla`
    CallAbsolute,
    /// Saves the return address and the mask in two dwords at its destination.
    Call,
    Return,
    Goto,
    Join,
}

impl Branch {
    pub const fn has_uip(self) -> bool {
        use Branch::*;
        matches!(self, If | Converging | Else | Break | Continue | Halt | Goto)
    }

    pub const fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::CallAbsolute)
    }
}

pub(super) struct Row {
    pub mnemonic: &'static str,
    /// XeLP moved the codes from 0x01 to 0x1f, and `nop`. This is the older one.
    pub code: u8,
    pub sources: u8,
    pub generations: RangeInclusive<Arch>,
    pub modifiers: u8,
}

/// The modifiers that an opcode takes: predicate, condition, saturation, and those of sources.
pub(super) mod modifier {
    pub const NONE: u8 = 0;
    pub const P: u8 = 1;
    pub const C: u8 = 2;
    pub const S: u8 = 4;
    pub const M: u8 = 8;
}

macro_rules! row {
    ($mnemonic:literal, $code:literal, $sources:literal, $generations:expr, $modifiers:expr) => {
        &const {
            Row {
                mnemonic: $mnemonic,
                code: $code,
                sources: $sources,
                generations: $generations,
                modifiers: $modifiers,
            }
        }
    };
}

impl Opcode {
    /// In place of a virtual register: the start of the register file.
    pub const PLACED: u32 = u32::MAX;

    /// Those that need no more than a name.
    #[rustfmt::skip]
    pub const PLAIN: [Self; 56] = {
        use Opcode::*;
        [
            Mov, Sel, Movi, Not, And, Or, Xor, Shr, Shl, Smov, Asr, Ror, Rol, Cmp, Cmpn, Csel, Bfrev, Bfe, Bfi1,
            Bfi2, Add, Mul, Avg, Frc, Rndu, Rndd, Rnde, Rndz, Mac, Mach, Lzd, Fbh, Fbl, Cbit, Addc, Subb, Sad2,
            Sada2, Add3, Macl, Srnd, Dp4, Dph, Dp3, Dp2, Dp4a, Line, Pln, Mad, Lrp, Madm, Mullh, Shfl, Wait, Nop,
            Illegal,
        ]
    };

    /// A DPAS of the usual depth.
    pub const fn dpas(rows: u8) -> Self {
        Self::Dpas { rows, depth: 8 }
    }

    pub const fn mnemonic(&self) -> &'static str {
        self.row().mnemonic
    }

    #[inline]
    pub const fn source_count(&self) -> usize {
        self.row().sources as usize
    }

    /// The rows and depth of a DPAS of any kind.
    pub const fn systolic_shape(&self) -> Option<(u8, u8)> {
        match *self {
            Self::Dpas { rows, depth } | Self::Dpasw { rows, depth } => Some((rows, depth)),
            Self::Bdpas { .. } => Some((8, 8)),
            _ => None,
        }
    }

    pub const fn branch(&self) -> Option<Branch> {
        match *self {
            Self::Jmpi(_) => Some(Branch::Jmpi),
            Self::Branch { kind, .. } | Self::Jump(kind) => Some(kind),
            _ => None,
        }
    }

    /// Whether it is a label or a branch, at which straight code ends.
    pub(crate) fn is_control(&self) -> bool {
        matches!(self, Self::Label(_)) || self.branch().is_some()
    }

    /// The virtual registers that hold a `bdpas`'s scales, and are none of its operands.
    pub(crate) fn virtual_scales(&self) -> impl Iterator<Item = usize> {
        let bases = if let Self::Bdpas { bases, .. } = *self { bases } else { [Self::PLACED; 2] };
        bases.into_iter().filter(|&base| base != Self::PLACED).map(|base| base as usize)
    }

    /// The JIP and the UIP. Either may be [`Label::NEXT`].
    pub fn labels(&self) -> [Option<Label>; 2] {
        match *self {
            Self::Jmpi(jip) => [Some(jip), None],
            Self::Branch { kind, jip, uip } => [Some(jip), kind.has_uip().then_some(uip)],
            _ => [None; 2],
        }
    }

    #[inline(always)]
    pub(super) const fn row(&self) -> &'static Row {
        use {MathFunction::*, modifier::*};
        match self {
            Self::Mov => row!("mov", 0x01, 1, Gen9..=Xe3p, P | C | S | M),
            Self::Sel => row!("sel", 0x02, 2, Gen9..=Xe3p, P | C | S | M),
            Self::Movi => row!("movi", 0x03, 1, Gen9..=Xe3p, P | S | M),
            Self::Not => row!("not", 0x04, 1, Gen9..=Xe3p, P | C | M),
            Self::And => row!("and", 0x05, 2, Gen9..=Xe3p, P | C | M),
            Self::Or => row!("or", 0x06, 2, Gen9..=Xe3p, P | C | M),
            Self::Xor => row!("xor", 0x07, 2, Gen9..=Xe3p, P | C | M),
            Self::Shr => row!("shr", 0x08, 2, Gen9..=Xe3p, P | C | S | M),
            Self::Shl => row!("shl", 0x09, 2, Gen9..=Xe3p, P | C | S | M),
            Self::Smov => row!("smov", 0x0a, 2, Gen9..=Gen11, P),
            Self::Asr => row!("asr", 0x0c, 2, Gen9..=Xe3p, P | C | S | M),
            Self::Ror => row!("ror", 0x0e, 2, Gen11..=Xe3p, P | C),
            Self::Rol => row!("rol", 0x0f, 2, Gen11..=Xe3p, P | C),
            Self::Cmp => row!("cmp", 0x10, 2, Gen9..=Xe3p, P | C | M),
            Self::Cmpn => row!("cmpn", 0x11, 2, Gen9..=Xe3p, P | C | M),
            Self::Csel => row!("csel", 0x12, 3, Gen9..=Xe3p, C | S | M),
            Self::Bfrev => row!("bfrev", 0x17, 1, Gen9..=Xe3p, P),
            Self::Bfe => row!("bfe", 0x18, 3, Gen9..=Xe3p, P),
            Self::Bfi1 => row!("bfi1", 0x19, 2, Gen9..=Xe3p, P),
            Self::Bfi2 => row!("bfi2", 0x1a, 3, Gen9..=Xe3p, P),
            Self::Add => row!("add", 0x40, 2, Gen9..=Xe3p, P | C | S | M),
            Self::Mul => row!("mul", 0x41, 2, Gen9..=Xe3p, P | C | S | M),
            Self::Avg => row!("avg", 0x42, 2, Gen9..=Xe3p, P | C | S | M),
            Self::Frc => row!("frc", 0x43, 1, Gen9..=Xe3p, P | C | M),
            Self::Rndu => row!("rndu", 0x44, 1, Gen9..=Xe3p, P | C | S | M),
            Self::Rndd => row!("rndd", 0x45, 1, Gen9..=Xe3p, P | C | S | M),
            Self::Rnde => row!("rnde", 0x46, 1, Gen9..=Xe3p, P | C | S | M),
            Self::Rndz => row!("rndz", 0x47, 1, Gen9..=Xe3p, P | C | S | M),
            Self::Mac => row!("mac", 0x48, 2, Gen9..=Xe3, P | C | S | M),
            Self::Mach => row!("mach", 0x49, 2, Gen9..=Xe3, P | M),
            Self::Lzd => row!("lzd", 0x4a, 1, Gen9..=Xe3p, P | C | M),
            Self::Fbh => row!("fbh", 0x4b, 1, Gen9..=Xe3p, P),
            Self::Fbl => row!("fbl", 0x4c, 1, Gen9..=Xe3p, P),
            Self::Cbit => row!("cbit", 0x4d, 1, Gen9..=Xe3p, P),
            Self::Addc => row!("addc", 0x4e, 2, Gen9..=Xe3p, P | C),
            Self::Subb => row!("subb", 0x4f, 2, Gen9..=Xe3p, P | C | S),
            Self::Sad2 => row!("sad2", 0x50, 2, Gen9..=Gen9, P | C | S | M),
            Self::Sada2 => row!("sada2", 0x51, 2, Gen9..=Gen9, P | C | S | M),
            Self::Add3 => row!("add3", 0x52, 3, XeHp..=Xe3p, P | C | S | M),
            Self::Macl => row!("macl", 0x53, 2, Gen11..=Xe3, P | M),
            Self::Srnd => row!("srnd", 0x54, 2, XeHpc..=Xe3p, S),
            Self::Dp4 => row!("dp4", 0x54, 2, Gen9..=Gen9, P | C | S | M),
            Self::Dph => row!("dph", 0x55, 2, Gen9..=Gen9, P | C | S | M),
            Self::Dp3 => row!("dp3", 0x56, 2, Gen9..=Gen9, P | C | S | M),
            Self::Dp2 => row!("dp2", 0x57, 2, Gen9..=Gen9, P | C | S | M),
            Self::Dp4a => row!("dp4a", 0x58, 3, XeLp..=Xe3p, P | C | S),
            Self::Line => row!("line", 0x59, 2, Gen9..=Gen9, P | C | S | M),
            Self::Pln => row!("pln", 0x5a, 2, Gen9..=Gen9, P | C | S),
            Self::Mad => row!("mad", 0x5b, 3, Gen9..=Xe3p, P | C | S | M),
            Self::Lrp => row!("lrp", 0x5c, 3, Gen9..=Gen9, P | C | S | M),
            Self::Madm => row!("madm", 0x5d, 3, Gen9..=Xe3p, P | M),
            Self::Mullh => row!("mullh", 0x5f, 2, Xe3p..=Xe3p, P | M),
            Self::Shfl => row!("shfl", 0x50, 2, Xe3p..=Xe3p, P),
            Self::Wait => row!("wait", 0x30, 1, Gen9..=Gen11, NONE),
            Self::Nop => row!("nop", 0x7e, 0, Gen9..=Xe3p, NONE),
            Self::Illegal => row!("illegal", 0x00, 0, Gen9..=Xe3p, NONE),
            Self::Math(Fdiv | Pow | Idiv | Iqot | Irem | Invm) => row!("math", 0x38, 2, Gen9..=Xe3p, P | S | M),
            Self::Math(_) => row!("math", 0x38, 1, Gen9..=Xe3p, P | S | M),
            Self::Bfn(_) => row!("bfn", 0x6b, 3, XeHp..=Xe3p, P | C),
            Self::Lfsr(_) => row!("lfsr", 0x39, 2, Xe3p..=Xe3p, P),
            Self::Dnscl(_) => row!("dnscl", 0x55, 3, Xe3p..=Xe3p, P | S),
            Self::Dpas { .. } => row!("dpas", 0x59, 3, XeHp..=Xe3p, P),
            Self::Dpasw { .. } => row!("dpasw", 0x5a, 3, XeHp..=XeHpg, NONE),
            Self::Bdpas { .. } => row!("bdpas", 0x5c, 3, Xe3p..=Xe3p, P),
            Self::Send(_) => row!("send", 0x31, 2, Gen9..=Xe3p, P),
            Self::Sync(_) => row!("sync", 0x01, 1, XeLp..=Xe3p, NONE),
            Self::Jmpi(_) => Branch::Jmpi.row(),
            Self::Branch { kind, .. } | Self::Jump(kind) => kind.row(),
            Self::Label(_) => row!("label", 0x00, 0, Gen9..=Xe3p, NONE),
        }
    }
}

impl Branch {
    const fn row(self) -> &'static Row {
        use modifier::*;
        match self {
            Self::Jmpi => row!("jmpi", 0x20, 1, Gen9..=Xe3p, P),
            Self::Diverging => row!("brd", 0x21, 1, Gen9..=Xe2, P),
            Self::If => row!("if", 0x22, 1, Gen9..=Xe3p, P),
            Self::Converging => row!("brc", 0x23, 1, Gen9..=Xe2, P),
            Self::Else => row!("else", 0x24, 1, Gen9..=Xe3p, NONE),
            Self::EndIf => row!("endif", 0x25, 1, Gen9..=Xe3p, NONE),
            Self::While => row!("while", 0x27, 1, Gen9..=Xe3p, P),
            Self::Break => row!("break", 0x28, 1, Gen9..=Xe3p, P),
            Self::Continue => row!("cont", 0x29, 1, Gen9..=Xe3p, P),
            Self::Halt => row!("halt", 0x2a, 1, Gen9..=Xe3p, P),
            Self::CallAbsolute => row!("calla", 0x2b, 1, Gen9..=Xe3p, P),
            Self::Call => row!("call", 0x2c, 1, Gen9..=Xe3p, P),
            Self::Return => row!("ret", 0x2d, 1, Gen9..=Xe3p, P),
            Self::Goto => row!("goto", 0x2e, 1, Gen9..=Xe3p, P),
            Self::Join => row!("join", 0x2f, 1, Gen9..=Xe3p, P),
        }
    }
}

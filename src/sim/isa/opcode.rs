//! Opcodes and function codes, each with its number and its name in Intel's syntax.

use crate::target::Arch;
use std::ops::RangeInclusive;

/// An enum whose variants are a code and a name.
macro_rules! codes {
    ($(#[$meta:meta])* $name:ident { $($(#[$mark:meta])* $variant:ident = $code:literal $text:literal,)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        $(#[$meta])*
        pub enum $name { $($(#[$mark])* $variant = $code),* }

        impl $name {
            pub fn from_code(code: u32) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }
    };
}
pub(super) use codes;

codes! {
    #[derive(Default)]
    Opcode {
        #[default] Illegal = 0x00 "illegal", Sync = 0x01 "sync", Nop = 0x60 "nop",
        Jmpi = 0x20 "jmpi", Brd = 0x21 "brd", If = 0x22 "if", Brc = 0x23 "brc", Else = 0x24 "else",
        Endif = 0x25 "endif", While = 0x27 "while", Break = 0x28 "break", Cont = 0x29 "cont", Halt = 0x2a "halt",
        Calla = 0x2b "calla", Call = 0x2c "call", Ret = 0x2d "ret", Goto = 0x2e "goto", Join = 0x2f "join",
        Send = 0x31 "send", Sendc = 0x32 "sendc", Math = 0x38 "math",
        Add = 0x40 "add", Mul = 0x41 "mul", Avg = 0x42 "avg", Frc = 0x43 "frc", Rndu = 0x44 "rndu",
        Rndd = 0x45 "rndd", Rnde = 0x46 "rnde", Rndz = 0x47 "rndz", Mac = 0x48 "mac", Mach = 0x49 "mach",
        Lzd = 0x4a "lzd", Fbh = 0x4b "fbh", Fbl = 0x4c "fbl", Cbit = 0x4d "cbit", Addc = 0x4e "addc",
        Subb = 0x4f "subb", Add3 = 0x52 "add3", Macl = 0x53 "macl", Srnd = 0x54 "srnd", Dp4a = 0x58 "dp4a",
        Dpas = 0x59 "dpas", Dpasw = 0x5a "dpasw", Mad = 0x5b "mad", Madm = 0x5d "madm",
        Mov = 0x61 "mov", Sel = 0x62 "sel", Movi = 0x63 "movi", Not = 0x64 "not", And = 0x65 "and", Or = 0x66 "or",
        Xor = 0x67 "xor", Shr = 0x68 "shr", Shl = 0x69 "shl", Bfn = 0x6b "bfn", Asr = 0x6c "asr", Ror = 0x6e "ror",
        Rol = 0x6f "rol", Cmp = 0x70 "cmp", Cmpn = 0x71 "cmpn", Csel = 0x72 "csel", Bfrev = 0x77 "bfrev",
        Bfe = 0x78 "bfe", Bfi1 = 0x79 "bfi1", Bfi2 = 0x7a "bfi2",
        Sendg = 0x33 "sendg", Sendgc = 0x34 "sendgc", Sendgx = 0x35 "sendgx", Sendgxc = 0x36 "sendgxc",
        Lfsr = 0x39 "lfsr", Shfl = 0x50 "shfl", Mullh = 0x5f "mullh", Bdpas = 0x5c "bdpas",
        // These ended with Gen11, and later opcodes have their numbers.
        Wait = 0x80 "wait", Sends = 0x81 "sends", Sendsc = 0x82 "sendsc", Lrp = 0x83 "lrp", Smov = 0x84 "smov",
    }
}

codes! {
    /// A conditional modifier. `EarlyOut` has no code of its own: `math.invm` and `math.rsqtm` imply it.
    Condition {
        Equal = 1 "eq", NotEqual = 2 "ne", Greater = 3 "gt", GreaterOrEqual = 4 "ge", Less = 5 "lt",
        LessOrEqual = 6 "le", Overflow = 8 "ov", Unordered = 9 "un", EarlyOut = 16 "eo",
    }
}

codes! {
    MathFunction {
        Inv = 1 "inv", Log = 2 "log", Exp = 3 "exp", Sqrt = 4 "sqt", Rsqt = 5 "rsqt", Sin = 6 "sin", Cos = 7 "cos",
        Fdiv = 9 "fdiv", Pow = 10 "pow", Idiv = 11 "idiv", Iqot = 12 "iqot", Irem = 13 "irem",
        Invm = 14 "invm", Rsqtm = 15 "rsqtm",
        // On Xe3P these have the codes of `fdiv` and `pow`.
        Tanh = 25 "tanh", Sigm = 26 "sigm",
    }
}

codes! {
    SyncFunction {
        Nop = 0 "nop", AllRead = 2 "allrd", AllWrite = 3 "allwr", Flush = 12 "flush", Fence = 13 "fence",
        Barrier = 14 "bar", Host = 15 "host",
    }
}

/// Which fields an opcode's encoding has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Bare,
    Sync,
    Unary,
    Binary,
    Ternary,
    Systolic,
    Send,
    Branch,
}

impl Opcode {
    pub fn format(self) -> Format {
        use Opcode::*;
        match self {
            Illegal | Nop => Format::Bare,
            Sync | Wait => Format::Sync,
            Mov | Movi | Not | Frc | Rndu | Rndd | Rnde | Rndz | Lzd | Fbh | Fbl | Cbit | Bfrev => Format::Unary,
            Add | Mul | Avg | Mac | Mach | Macl | Addc | Subb | Srnd | Sel | And | Or | Xor | Shr | Shl | Asr | Ror
            | Rol | Cmp | Cmpn | Bfi1 | Math | Lfsr | Shfl | Mullh | Smov => Format::Binary,
            Add3 | Dp4a | Mad | Madm | Bfn | Csel | Bfe | Bfi2 | Lrp => Format::Ternary,
            Dpas | Dpasw | Bdpas => Format::Systolic,
            Send | Sendc | Sends | Sendsc | Sendg | Sendgc | Sendgx | Sendgxc => Format::Send,
            Jmpi | Brd | If | Brc | Else | Endif | While | Break | Cont | Halt | Calla | Call | Ret | Goto | Join => {
                Format::Branch
            }
        }
    }

    /// The generations that have it.
    pub fn generations(self) -> RangeInclusive<Arch> {
        use Opcode::*;
        match self {
            Lrp => Arch::Gen9..=Arch::Gen9,
            Wait | Sends | Sendsc | Smov => Arch::Gen9..=Arch::Gen11,
            Rol | Ror => Arch::Gen11..=Arch::Xe3p,
            Sync | Dp4a => Arch::XeLp..=Arch::Xe3p,
            Add3 | Bfn | Dpas => Arch::XeHp..=Arch::Xe3p,
            Dpasw => Arch::XeHp..=Arch::XeHpg,
            Macl | Srnd => Arch::XeHpc..=Arch::Xe3p,
            Sendg | Sendgc | Sendgx | Sendgxc | Lfsr | Shfl | Mullh | Bdpas => Arch::Xe3p..=Arch::Xe3p,
            _ => Arch::Gen9..=Arch::Xe3p,
        }
    }

    /// Whether a branch has a second target, where its channels meet again.
    pub fn has_uip(self) -> bool {
        matches!(self, Self::If | Self::Else | Self::Break | Self::Cont | Self::Halt | Self::Goto | Self::Brc)
    }

    /// Whether a source's negate bit means bitwise complement.
    pub fn is_logic(self) -> bool {
        matches!(self, Self::Not | Self::And | Self::Or | Self::Xor)
    }
}

impl MathFunction {
    pub(super) fn of(arch: Arch, code: u32) -> Option<Self> {
        match code {
            9 | 10 if arch == Arch::Xe3p => Self::from_code(code + 16),
            9 | 10 if arch > Arch::Gen11 => None,
            11..=13 if arch > Arch::XeHp => None,
            _ => Self::from_code(code),
        }
    }

    pub fn source_count(self) -> u8 {
        if (Self::Fdiv as u8..=Self::Invm as u8).contains(&(self as u8)) { 2 } else { 1 }
    }
}

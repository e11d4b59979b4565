//! Opcodes and function codes, each with its number and its name in Intel's syntax.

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
        Invm = 14 "invm", Rsqtm = 15 "rsqtm",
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
            Sync => Format::Sync,
            Mov | Movi | Not | Frc | Rndu | Rndd | Rnde | Rndz | Lzd | Fbh | Fbl | Cbit | Bfrev => Format::Unary,
            Add | Mul | Avg | Mac | Mach | Macl | Addc | Subb | Srnd | Sel | And | Or | Xor | Shr | Shl | Asr | Ror
            | Rol | Cmp | Cmpn | Bfi1 | Math => Format::Binary,
            Add3 | Dp4a | Mad | Madm | Bfn | Csel | Bfe | Bfi2 => Format::Ternary,
            Dpas | Dpasw => Format::Systolic,
            Send | Sendc => Format::Send,
            Jmpi | Brd | If | Brc | Else | Endif | While | Break | Cont | Halt | Calla | Call | Ret | Goto | Join => {
                Format::Branch
            }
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

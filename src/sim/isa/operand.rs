//! Operands: their types, places and regions.

use super::opcode::codes;

codes! {
    /// An operand's type. The codes below 16 are those of the register type field.
    #[derive(Default)]
    Type {
        UB = 0 "ub", UW = 1 "uw", #[default] UD = 2 "ud", UQ = 3 "uq", B = 4 "b", W = 5 "w", D = 6 "d", Q = 7 "q",
        BF8 = 8 "bf8", HF = 9 "hf", F = 10 "f", DF = 11 "df", HF8 = 12 "hf8", BF = 13 "bf", TF32 = 14 "tf32",
        UV = 16 "uv", V = 17 "v", VF = 18 "vf", U4 = 19 "u4", S4 = 20 "s4", U2 = 21 "u2", S2 = 22 "s2",
        E2M1 = 23 "e2m1",
    }
}

impl Type {
    /// The size of an element. Packed vector immediates count as the elements that they expand to.
    pub fn bits(self) -> usize {
        use Type::*;
        match self {
            U2 | S2 => 2,
            U4 | S4 | E2M1 => 4,
            UB | B | BF8 | HF8 => 8,
            UW | W | HF | BF | UV | V => 16,
            UD | D | F | TF32 | VF => 32,
            UQ | Q | DF => 64,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits() / 8
    }

    pub fn is_float(self) -> bool {
        use Type::*;
        matches!(self, E2M1 | BF8 | HF8 | HF | BF | F | TF32 | DF | VF)
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::S2 | Self::S4 | Self::B | Self::W | Self::D | Self::Q | Self::V)
    }
}

codes! {
    /// A kind of architecture register: the high half of its register number.
    Arf {
        Address = 1 "a", Accumulator = 2 "acc", Flag = 3 "f", ChannelEnable = 4 "ce", MessageControl = 5 "msg",
        Scalar = 6 "s", State = 7 "sr", Control = 8 "cr", Notification = 9 "n", InstructionPointer = 10 "ip",
        ThreadDependency = 11 "tdr", Timestamp = 12 "tm", FlowControl = 13 "fc", Debug = 15 "dbg",
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Null,
    Grf {
        register: u16,
        byte: u8,
    },
    Arf {
        kind: Arf,
        register: u8,
        byte: u8,
    },
    /// The byte address in word `address` of `a0`, plus `offset`.
    Indirect {
        address: u8,
        offset: i16,
    },
    Immediate(u64),
}

/// Lane `i` is element `i / width * vertical + i % width * horizontal`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Region {
    /// `None` where each row has an address of its own in `a0`.
    pub vertical: Option<u8>,
    pub width: u8,
    pub horizontal: u8,
}

impl Region {
    pub const fn strided(stride: u8) -> Self {
        Self { vertical: Some(stride), width: 1, horizontal: 0 }
    }
}

impl Default for Region {
    fn default() -> Self {
        Self::strided(0)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Operand {
    pub place: Place,
    pub ty: Type,
    pub region: Region,
    pub negate: bool,
    pub abs: bool,
    /// In the macro instructions for division and square root: `mme0` to `mme7`, or 8 for `nomme`.
    pub extension: Option<u8>,
}

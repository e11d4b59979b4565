//! Xe instructions before they are encoded, the rules that they obey, and their encoding.

mod encode;
mod legality;
mod message;
mod operand;
mod text;

pub use encode::{INSTRUCTION_BYTES, encode};
pub use legality::check;
pub use message::{Block, BlockKind, Message};
pub use operand::{File, Operand, Type};

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Label(pub u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Opcode {
    Mov,
    Sel,
    And,
    Or,
    Xor,
    Shr,
    Shl,
    Asr,
    Cmp,
    Add,
    Mul,
    Rnde,
    Mach,
    Macl,
    /// `src0 + src1 * src2`
    Mad,
    /// `src0 + src2 × src1` at depth 8, where `src2` has this many rows.
    Dpas {
        rows: u8,
    },
    Send(Message),
    Sync(SyncKind),
    Jmpi(Label),
    /// Marks a place, and takes no space.
    Label(Label),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SyncKind {
    Nop = 0,
    /// Waits until each token in a mask has read its sources.
    AllRead = 2,
    /// Waits until each token in a mask has finished.
    AllWritten = 3,
}

impl Opcode {
    /// Mnemonic, opcode byte (XeLP and later) and number of sources.
    fn row(&self) -> (&'static str, u8, usize) {
        match self {
            Self::Mov => ("mov", 0x61, 1),
            Self::Sel => ("sel", 0x62, 2),
            Self::And => ("and", 0x65, 2),
            Self::Or => ("or", 0x66, 2),
            Self::Xor => ("xor", 0x67, 2),
            Self::Shr => ("shr", 0x68, 2),
            Self::Shl => ("shl", 0x69, 2),
            Self::Asr => ("asr", 0x6c, 2),
            Self::Cmp => ("cmp", 0x70, 2),
            Self::Add => ("add", 0x40, 2),
            Self::Mul => ("mul", 0x41, 2),
            Self::Rnde => ("rnde", 0x46, 1),
            Self::Mach => ("mach", 0x49, 2),
            Self::Macl => ("macl", 0x53, 2),
            Self::Mad => ("mad", 0x5b, 3),
            Self::Dpas { .. } => ("dpas", 0x59, 3),
            Self::Send(_) => ("send", 0x31, 2),
            Self::Sync(_) => ("sync", 0x01, 1),
            Self::Jmpi(_) => ("jmpi", 0x20, 0),
            Self::Label(_) => ("label", 0, 0),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Eq = 1,
    Ne,
    Gt,
    Ge,
    Lt,
    Le,
}

/// A 16-bit flag subregister, from f0.0 to f3.1. An instruction of 32 lanes uses an even one and the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Flag(pub u8);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Predicate {
    IfSet,
    IfClear,
}

/// The in-order pipes, by their codes in a scoreboard annotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pipe {
    All = 1,
    Float,
    Int,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenUse {
    /// Waits until the token's holder has finished.
    Written,
    /// Waits until it has read its sources.
    Read,
    /// Takes the token, once its holder has finished.
    Set,
}

/// A software scoreboard annotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Swsb {
    /// Waits for the instruction this many (1 to 7) back in a pipe.
    pub distance: Option<(Pipe, u8)>,
    pub token: Option<(u8, TokenUse)>,
}

/// Every instruction ignores the execution mask: control flow is uniform.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Inst {
    pub opcode: Opcode,
    pub lanes: u8,
    pub dst: Operand,
    pub src: [Operand; 3],
    /// Serves both the predicate and the condition.
    pub flag: Flag,
    pub predicate: Option<Predicate>,
    pub condition: Option<Condition>,
    pub saturate: bool,
    /// The next instruction follows without a thread switch. It chains DPAS.
    pub atomic: bool,
    pub swsb: Swsb,
}

impl Inst {
    pub fn new<const N: usize>(opcode: Opcode, lanes: u32, dst: Operand, sources: [Operand; N]) -> Self {
        Self {
            opcode,
            lanes: lanes as u8,
            dst,
            src: std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Operand::NULL)),
            flag: Flag::default(),
            predicate: None,
            condition: None,
            saturate: false,
            atomic: false,
            swsb: Swsb::default(),
        }
    }

    pub fn predicated(self, predicate: Predicate, flag: Flag) -> Self {
        Self { predicate: Some(predicate), flag, ..self }
    }

    pub fn with_condition(self, condition: Condition, flag: Flag) -> Self {
        Self { condition: Some(condition), flag, ..self }
    }

    pub fn saturated(self) -> Self {
        Self { saturate: true, ..self }
    }

    pub fn sources(&self) -> &[Operand] {
        &self.src[..self.opcode.row().2]
    }

    /// The bytes of the register file that the destination and each source cover. They are empty for other operands.
    pub fn footprints(&self, grf_bytes: u32) -> [Range<u32>; 4] {
        let lanes = u32::from(self.lanes);
        let operands = [&self.dst, &self.src[0], &self.src[1], &self.src[2]];
        let bytes = match self.opcode {
            Opcode::Send(message) => [message.dst_registers, message.address_registers, message.data_registers, 0]
                .map(|registers| u32::from(registers) * grf_bytes),
            Opcode::Dpas { rows } => {
                let rows = u32::from(rows);
                [rows * lanes * self.dst.ty.bytes(), rows * lanes * self.src[0].ty.bytes(), 8 * lanes * 4, rows * 8 * 4]
            }
            _ => operands.map(|operand| operand.span_bytes(lanes)),
        };
        std::array::from_fn(|index| match operands[index].file {
            File::Grf => operands[index].offset()..operands[index].offset() + bytes[index],
            _ => 0..0,
        })
    }
}

//! The decoded instruction, from which the simulator executes and reports.
//!
//! Bit layouts are those of Mesa's `brw_eu_inst.h`, checked against Intel's assembler.

mod compaction;
mod dataport;
mod decode;
mod display;
mod lsc;
mod message;
mod opcode;
mod operand;

pub use decode::{decode, instruction_bytes};
pub use message::{Access, Addressing, Atomic, Block2d, General, Message, Operation, Send, Space, Target};
pub use opcode::{Condition, Format, MathFunction, Opcode, SyncFunction};
pub use operand::{Arf, Operand, Place, Region, Type};

/// The most channels that one instruction has.
pub const MAX_LANES: usize = 32;

/// One instruction of any generation.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Instruction {
    pub opcode: Opcode,
    pub compacted: bool,
    pub syntax: Syntax,
    pub hints: Hints,
    /// The execution size.
    pub lanes: u8,
    /// The channel of the execution mask, and the bit of the flag, that lane 0 uses.
    pub first_channel: u8,
    /// `(W)`: the execution mask is ignored.
    pub no_mask: bool,
    pub predicate: Option<Predicate>,
    /// The 16-bit flag of the predicate and the condition: `f1.0` is 2.
    pub flag: u8,
    pub condition: Option<Condition>,
    pub saturate: bool,
    pub atomic: bool,
    /// `Fwd`: a `dpas` hands its result straight to the next.
    pub forward: bool,
    /// `AccWrEn`: the result also goes to the accumulator.
    pub write_accumulator: bool,
    pub swsb: Swsb,
    pub dst: Operand,
    pub src: [Operand; 3],
    pub source_count: u8,
    pub detail: Detail,
}

impl Instruction {
    pub fn sources(&self) -> &[Operand] {
        &self.src[..self.source_count.into()]
    }
}

/// The dialect of Intel's assembler, named for the first generation that has it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Syntax {
    Gen9,
    XeLp,
    #[default]
    XeHpg,
}

bitflags::bitflags! {
    /// Options that change no result, by their names in Intel's assembler.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Hints: u8 {
        const Breakpoint = 1;
        const NoDDClr = 1 << 1;
        const NoDDChk = 1 << 2;
        const NoSrcDepSet = 1 << 3;
        const Switch = 1 << 4;
        const NoPreempt = 1 << 5;
    }
}

/// What only some opcodes have.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Detail {
    #[default]
    None,
    Math(MathFunction),
    Sync(SyncFunction),
    /// The truth table of `bfn`, or the function code of `shfl` and `lfsr`.
    Table(u8),
    Systolic {
        depth: u8,
        rows: u8,
        /// Of `bdpas`: the scales of `src1` and of `src2`. Null stands for ones.
        scales: Option<[Place; 2]>,
    },
    Send(Send),
    /// Byte distances from this instruction. `control` is the `.b` of `goto`, `if` and `else`.
    Branch {
        jip: i32,
        uip: i32,
        control: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Predicate {
    pub invert: bool,
    pub combine: Combine,
}

/// How flag bits become a lane's predicate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Combine {
    /// Each lane has its own bit.
    Lane,
    /// Over the bits of all the instruction's lanes.
    Whole { all: bool },
    /// Over each aligned group of bits.
    Groups { all: bool, bits: u8 },
    /// Over the same bit of both flag registers.
    Vertical { all: bool },
}

/// A pipe that completes its instructions in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pipe {
    Float,
    Int,
    Long,
    Math,
    Scalar,
}

/// The software scoreboard annotation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Swsb {
    /// Waits for the instruction this far back in a pipe.
    pub distance: Option<(Pipes, u8)>,
    pub token: Option<(TokenUse, u8)>,
    /// `NoAccSBSet`, which concerns only the hardware's own accumulator scoreboard.
    pub no_accumulator_set: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pipes {
    /// The pipe that the source types suggest.
    Inferred,
    All,
    One(Pipe),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenUse {
    Set,
    /// Joins the token's owners, with no wait for them.
    Increment,
    /// Waits until the token's owner has read its sources.
    Source,
    /// Waits until the token's owner is complete.
    Destination,
}

/// `count` bits of `value`, from bit `low` up.
fn field(value: impl Into<u128>, low: u32, count: u32) -> u32 {
    ((value.into() >> low) & ((1 << count) - 1)) as u32
}

fn signed(value: u32, bits: u32) -> i32 {
    (value << (32 - bits)) as i32 >> (32 - bits)
}

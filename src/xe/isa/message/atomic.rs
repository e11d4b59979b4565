//! The atomic operations, and which generation has each.

use super::{Rule, Space, rule};
use crate::target::{Arch, XeGeneration};

/// The values are the load/store cache's opcodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AtomicOp {
    Increment = 0x08,
    Decrement,
    Load,
    Store,
    Add,
    Sub,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    /// Writes the second operand where memory equals the first (`cmpwr`).
    CompareExchange,
    FloatAdd,
    FloatSub,
    FloatMin,
    FloatMax,
    FloatCompareExchange,
    And,
    Or,
    Xor,
    BfloatAdd = 0x21,
    BfloatSub,
    BfloatMin,
    BfloatMax,
    BfloatCompareExchange,
    /// The operand minus memory. Only legacy messages have it.
    ReverseSub = 0x40,
    /// A decrement that returns the new value. Only legacy messages have it.
    PreDecrement,
}

use AtomicOp::*;

impl AtomicOp {
    pub const fn operands(self) -> u32 {
        match self {
            Increment | Decrement | PreDecrement | Load => 0,
            CompareExchange | FloatCompareExchange | BfloatCompareExchange => 2,
            _ => 1,
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, FloatAdd | FloatSub | FloatMin | FloatMax | FloatCompareExchange)
    }

    fn is_bfloat(self) -> bool {
        matches!(self, BfloatAdd | BfloatSub | BfloatMin | BfloatMax | BfloatCompareExchange)
    }

    pub(super) fn lsc_opcode(self) -> Result<u32, Rule> {
        rule(!matches!(self, ReverseSub | PreDecrement), "only legacy messages have this atomic")?;
        Ok(self as u32)
    }

    /// Integer and float messages each have their own codes.
    pub(super) fn legacy_code(self, bytes: u32) -> Result<u32, Rule> {
        Ok(match self {
            And | FloatMax => 1,
            Or | FloatMin => 2,
            Xor | FloatCompareExchange => 3,
            FloatAdd if bytes == 8 => 6,
            FloatSub if bytes == 8 => 7,
            Store | FloatAdd => 4,
            Increment | FloatSub => 5,
            Decrement => 6,
            Add => 7,
            Sub => 8,
            ReverseSub => 9,
            SignedMax => 10,
            SignedMin => 11,
            UnsignedMax => 12,
            UnsignedMin => 13,
            CompareExchange => 14,
            PreDecrement => 15,
            _ => return Err("only load/store cache messages have this atomic"),
        })
    }

    /// The rules are vISA's for `dword_atomic`, `svm_atomic` and `lsc_atomic`, and oneDNN's for float sums.
    pub(super) fn check(self, generation: &XeGeneration, bytes: u32, space: Space) -> Result<(), Rule> {
        let (arch, is_slm, is_sum) = (generation.arch, space == Space::Slm, matches!(self, FloatAdd | FloatSub));
        rule(bytes > 1, "atomics work on 16, 32 or 64 bits")?;
        rule(bytes > 2 || arch >= Arch::XeLp, "16-bit atomics begin with XeLP")?;
        rule(!self.is_bfloat() || arch >= Arch::Xe3p, "bf16 atomics begin with Xe3P")?;
        rule(!self.is_bfloat() || bytes == 2, "bf16 atomics work on 16 bits")?;
        rule(!is_sum || arch >= Arch::XeHp, "atomic float sums begin with XeHP")?;
        rule(!is_sum || bytes > 2 && !is_slm || arch >= Arch::Xe3p, "atomic sums of f16 or in SLM begin with Xe3P")?;
        rule(
            bytes < 8 || !self.is_float() || is_sum && arch >= Arch::XeHpc,
            "the only f64 atomics are add and subtract, from XeHPC",
        )?;
        rule(bytes < 8 || !is_slm || self == CompareExchange, "the only 64-bit atomic in SLM is compare-exchange")
    }
}

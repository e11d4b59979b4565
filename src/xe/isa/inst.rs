//! One instruction, with its modifiers.

use super::{Opcode, Operand, Swsb};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Eq = 1,
    Ne,
    Gt,
    Ge,
    Lt,
    Le,
    Overflow = 8,
    Unordered,
}

/// A 16-bit flag subregister, from f0.0 to f3.1 (f1.1 before XeHPC). An instruction of 32 lanes uses an even one and
/// the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Flag(pub u8);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Predicate {
    IfSet,
    IfClear,
}

/// The flag bits that decide for a lane. The values are the codes before XeHPC, which has only `Any` and `All`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum PredicateGroup {
    #[default]
    Lane = 1,
    /// The lane's bit in both flag registers.
    AnyVertical,
    AllVertical,
    Any2,
    All2,
    Any4,
    All4,
    Any8,
    All8,
    Any16,
    All16,
    Any32,
    All32,
    /// Those of all the instruction's lanes.
    Any,
    All,
}

bitflags::bitflags! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
    pub struct Options: u16 {
        /// Also writes the accumulator, before XeHPC. `mach`, `addc` and `subb` do so unasked.
        const ACCUMULATOR_WRITE = 1;
        const BREAKPOINT = 1 << 1;
        /// On `if`, `else` and `goto`: the JIP points at a `join`.
        const BRANCH_CONTROL = 1 << 2;
        /// Gen9 and Gen11: yields to another thread.
        const SWITCH = 1 << 3;
        /// Gen11.
        const NO_PREEMPT = 1 << 4;
        /// Gen9 and Gen11: leaves the destination marked busy.
        const NO_DEPENDENCY_CLEAR = 1 << 5;
        /// Gen9 and Gen11: does not wait for the destination.
        const NO_DEPENDENCY_CHECK = 1 << 6;
        /// Gen9 and Gen11: a send does not mark its sources busy.
        const NO_SOURCE_DEPENDENCY = 1 << 7;
        /// XeLP to XeHPG: two fused EUs send one after the other.
        const SERIALIZE = 1 << 8;
        /// Xe3P: a DPAS hands its result straight to the next.
        const FORWARD = 1 << 9;
        /// From XeHPC: a write to the accumulator is not tracked. It takes the place of the annotation.
        const NO_ACCUMULATOR_DEPENDENCY = 1 << 10;
        /// The automatic scoreboard leaves the annotation as it is. It is not encoded.
        const MANUAL_SCOREBOARD = 1 << 11;
        /// [`super::compact`] has given it 8 bytes.
        const COMPACTED = 1 << 12;
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Inst {
    pub opcode: Opcode,
    pub lanes: u8,
    /// The first lane's place in the execution mask and the flag.
    pub channel_offset: u8,
    /// Obeys the execution mask. Otherwise it is NoMask, `(W)`.
    pub masked: bool,
    pub dst: Operand,
    pub src: [Operand; 3],
    /// Serves both the predicate and the condition.
    pub flag: Flag,
    pub predicate: Option<Predicate>,
    pub predicate_group: PredicateGroup,
    pub condition: Option<Condition>,
    pub saturate: bool,
    /// The next instruction follows without a thread switch. It chains DPAS.
    pub atomic: bool,
    pub options: Options,
    pub swsb: Swsb,
    /// Stands for the place in the user's source that made it, or is 0. It is not encoded.
    pub origin: u32,
}

const _: () = assert!(size_of::<Inst>() <= 104);

impl Inst {
    pub fn new<const N: usize>(opcode: Opcode, lanes: u32, dst: Operand, sources: [Operand; N]) -> Self {
        Self {
            opcode,
            lanes: lanes.min(u8::MAX.into()) as u8,
            channel_offset: 0,
            masked: false,
            dst,
            src: std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Operand::NULL)),
            flag: Flag::default(),
            predicate: None,
            predicate_group: PredicateGroup::Lane,
            condition: None,
            saturate: false,
            atomic: false,
            options: Options::empty(),
            swsb: Swsb::default(),
            origin: 0,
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

    pub fn with_options(self, options: Options) -> Self {
        Self { options: self.options | options, ..self }
    }

    pub fn has_manual_scoreboard(&self) -> bool {
        self.options.contains(Options::MANUAL_SCOREBOARD)
    }

    /// The destination, then all three places for sources.
    #[inline(always)]
    pub(crate) fn operands(&self) -> [&Operand; 4] {
        [&self.dst, &self.src[0], &self.src[1], &self.src[2]]
    }

    pub fn sources(&self) -> &[Operand] {
        &self.src[..self.opcode.source_count()]
    }

    /// Whether it writes its flag. The conditions of `sel` and `csel` only choose.
    pub fn writes_flag(&self) -> bool {
        match self.opcode {
            Opcode::Sel | Opcode::Csel => false,
            Opcode::Math(function) => function.is_macro(),
            _ => self.condition.is_some(),
        }
    }
}

//! An instruction's execution size and modifiers, as bits that C joins with `|`.

use crate::error::{Result, invalid};
use crate::xe::isa::{
    Condition, Flag, Inst, Opcode, Operand, Options, Pipe, Predicate, PredicateGroup, Swsb, TokenUse,
};

/// An execution size from 1 to 32, joined by `|` with any of the modifiers below and of those in `ngenrs/asm.h`.
pub type ngenrs_modifier = u64;

/// Where each field starts.
pub const NGENRS_CHANNEL_OFFSET_SHIFT: u32 = 8;
/// One bit for each of f0.0 to f3.1.
pub const NGENRS_FLAG_SHIFT: u32 = 13;
pub const NGENRS_GROUP_SHIFT: u32 = 23;
pub const NGENRS_CONDITION_SHIFT: u32 = 27;
pub const NGENRS_DISTANCE_SHIFT: u32 = 32;
pub const NGENRS_PIPE_SHIFT: u32 = 35;
pub const NGENRS_TOKEN_SHIFT: u32 = 38;
pub const NGENRS_TOKEN_USE_SHIFT: u32 = 43;
const OPTIONS_SHIFT: u32 = 51;

/// The flag is a predicate.
pub const NGENRS_PREDICATE: ngenrs_modifier = 1 << 21;
pub const NGENRS_INVERTED: ngenrs_modifier = 1 << 22;
/// A number did not fit in its field.
pub const NGENRS_OUT_OF_RANGE: ngenrs_modifier = (1 as ngenrs_modifier) << 31;

/// Conditions, which set the flag.
pub const NGENRS_EQ: ngenrs_modifier = 1 << NGENRS_CONDITION_SHIFT;
pub const NGENRS_NE: ngenrs_modifier = 2 << NGENRS_CONDITION_SHIFT;
pub const NGENRS_GT: ngenrs_modifier = 3 << NGENRS_CONDITION_SHIFT;
pub const NGENRS_GE: ngenrs_modifier = 4 << NGENRS_CONDITION_SHIFT;
pub const NGENRS_LT: ngenrs_modifier = 5 << NGENRS_CONDITION_SHIFT;
pub const NGENRS_LE: ngenrs_modifier = 6 << NGENRS_CONDITION_SHIFT;
pub const NGENRS_OVERFLOW: ngenrs_modifier = 8 << NGENRS_CONDITION_SHIFT;
pub const NGENRS_UNORDERED: ngenrs_modifier = 9 << NGENRS_CONDITION_SHIFT;
/// On `math.invm` and `math.rsqtm`.
pub const NGENRS_EARLY_OUT: ngenrs_modifier = 15 << NGENRS_CONDITION_SHIFT;

pub const NGENRS_SATURATE: ngenrs_modifier = (1 as ngenrs_modifier) << 45;
pub const NGENRS_NO_MASK: ngenrs_modifier = (1 as ngenrs_modifier) << 46;
pub const NGENRS_ATOMIC: ngenrs_modifier = (1 as ngenrs_modifier) << 47;
/// The scoreboard finds what the instruction waits for. It is a default modifier at first.
pub const NGENRS_AUTO_SWSB: ngenrs_modifier = (1 as ngenrs_modifier) << 48;
pub const NGENRS_END_OF_THREAD: ngenrs_modifier = (1 as ngenrs_modifier) << 49;
pub const NGENRS_BINDLESS_OFFSET: ngenrs_modifier = (1 as ngenrs_modifier) << 50;
pub const NGENRS_ACCUMULATOR_WRITE: ngenrs_modifier = (1 as ngenrs_modifier) << 51;
pub const NGENRS_BREAKPOINT: ngenrs_modifier = (1 as ngenrs_modifier) << 52;
pub const NGENRS_BRANCH_CONTROL: ngenrs_modifier = (1 as ngenrs_modifier) << 53;
pub const NGENRS_SWITCH: ngenrs_modifier = (1 as ngenrs_modifier) << 54;
pub const NGENRS_NO_PREEMPT: ngenrs_modifier = (1 as ngenrs_modifier) << 55;
pub const NGENRS_NO_DEPENDENCY_CLEAR: ngenrs_modifier = (1 as ngenrs_modifier) << 56;
pub const NGENRS_NO_DEPENDENCY_CHECK: ngenrs_modifier = (1 as ngenrs_modifier) << 57;
pub const NGENRS_NO_SOURCE_DEPENDENCY: ngenrs_modifier = (1 as ngenrs_modifier) << 58;
pub const NGENRS_SERIALIZE: ngenrs_modifier = (1 as ngenrs_modifier) << 59;
pub const NGENRS_FORWARD: ngenrs_modifier = (1 as ngenrs_modifier) << 60;
pub const NGENRS_NO_ACCUMULATOR_DEPENDENCY: ngenrs_modifier = (1 as ngenrs_modifier) << 61;

/// The pipes of a distance. With the first, the hardware goes by the instruction's types.
pub const NGENRS_PIPE_INFERRED: u32 = 0;
pub const NGENRS_PIPE_ALL: u32 = 1;
pub const NGENRS_PIPE_FLOAT: u32 = 2;
pub const NGENRS_PIPE_INT: u32 = 3;
pub const NGENRS_PIPE_LONG: u32 = 4;
pub const NGENRS_PIPE_MATH: u32 = 5;
pub const NGENRS_PIPE_SCALAR: u32 = 6;

/// What an instruction does with a token: waits for its holder's result, waits until that has read its sources, or
/// takes it.
pub const NGENRS_TOKEN_DST: u32 = 1;
pub const NGENRS_TOKEN_SRC: u32 = 2;
pub const NGENRS_TOKEN_SET: u32 = 3;

const _: () = {
    let options = [
        (NGENRS_ACCUMULATOR_WRITE, Options::ACCUMULATOR_WRITE),
        (NGENRS_BREAKPOINT, Options::BREAKPOINT),
        (NGENRS_BRANCH_CONTROL, Options::BRANCH_CONTROL),
        (NGENRS_SWITCH, Options::SWITCH),
        (NGENRS_NO_PREEMPT, Options::NO_PREEMPT),
        (NGENRS_NO_DEPENDENCY_CLEAR, Options::NO_DEPENDENCY_CLEAR),
        (NGENRS_NO_DEPENDENCY_CHECK, Options::NO_DEPENDENCY_CHECK),
        (NGENRS_NO_SOURCE_DEPENDENCY, Options::NO_SOURCE_DEPENDENCY),
        (NGENRS_SERIALIZE, Options::SERIALIZE),
        (NGENRS_FORWARD, Options::FORWARD),
        (NGENRS_NO_ACCUMULATOR_DEPENDENCY, Options::NO_ACCUMULATOR_DEPENDENCY),
    ];
    let mut index = 0;
    while index < options.len() {
        assert!(options[index].0 >> OPTIONS_SHIFT == options[index].1.bits() as u64);
        index += 1;
    }
};

/// An instruction with these modifiers, and no operands yet.
#[inline]
pub(super) fn read_modifier(bits: ngenrs_modifier) -> Result<Inst> {
    let mut inst = Inst::new(Opcode::Nop, 1, Operand::NULL, []);
    apply_modifier(bits, &mut inst).map(|()| inst)
}

/// Gives them to an instruction that has none.
#[inline]
pub(super) fn apply_modifier(bits: ngenrs_modifier, inst: &mut Inst) -> Result<()> {
    const COMMON: ngenrs_modifier = 0xff | NGENRS_NO_MASK | NGENRS_SATURATE | NGENRS_AUTO_SWSB;
    inst.lanes = (bits as u8).max(1);
    inst.masked = bits & NGENRS_NO_MASK == 0;
    inst.saturate = bits & NGENRS_SATURATE != 0;
    inst.options = if bits & NGENRS_AUTO_SWSB == 0 { Options::MANUAL_SCOREBOARD } else { Options::empty() };
    if bits & !COMMON == 0 { Ok(()) } else { apply_the_rest(bits, inst) }
}

fn apply_the_rest(bits: ngenrs_modifier, inst: &mut Inst) -> Result<()> {
    let field = |shift: u32, width: u32| (bits >> shift) as u8 & (u8::MAX >> (8 - width));
    let has = |modifier: ngenrs_modifier| bits & modifier != 0;
    if has(NGENRS_OUT_OF_RANGE) || bits >= 2 * NGENRS_NO_ACCUMULATOR_DEPENDENCY {
        invalid!("its execution size, channel offset, flag, distance or token is out of range, or given twice");
    }
    let (flags, group) = (field(NGENRS_FLAG_SHIFT, 8), field(NGENRS_GROUP_SHIFT, 4));
    if flags & flags.wrapping_sub(1) != 0 {
        invalid!("it names two flags, but its predicate and its condition must share one");
    }
    let sense = if has(NGENRS_INVERTED) { Predicate::IfClear } else { Predicate::IfSet };
    inst.channel_offset = field(NGENRS_CHANNEL_OFFSET_SHIFT, 5);
    inst.flag = Flag(flags.trailing_zeros() as u8 & 7);
    inst.predicate = (has(NGENRS_PREDICATE) || group != 0).then_some(sense);
    inst.predicate_group = GROUPS[usize::from(group)];
    inst.condition = condition(bits & 15 << NGENRS_CONDITION_SHIFT)?;
    inst.atomic = has(NGENRS_ATOMIC);
    inst.options |= Options::from_bits_retain((bits >> OPTIONS_SHIFT) as u16);
    inst.swsb = Swsb {
        distance: distance(field(NGENRS_PIPE_SHIFT, 3), field(NGENRS_DISTANCE_SHIFT, 3))?,
        token: token_use(field(NGENRS_TOKEN_USE_SHIFT, 2)).map(|usage| (field(NGENRS_TOKEN_SHIFT, 5), usage)),
    };
    Ok(())
}

/// By the codes of generations before XeHPC, which nGEN's `PredCtrl` has too.
const GROUPS: [PredicateGroup; 16] = {
    use PredicateGroup::*;
    [Lane, Lane, AnyVertical, AllVertical, Any2, All2, Any4, All4, Any8, All8, Any16, All16, Any32, All32, Any, All]
};

#[inline]
fn condition(bits: ngenrs_modifier) -> Result<Option<Condition>> {
    Ok(Some(match bits {
        0 | NGENRS_EARLY_OUT => return Ok(None),
        NGENRS_EQ => Condition::Eq,
        NGENRS_NE => Condition::Ne,
        NGENRS_GT => Condition::Gt,
        NGENRS_GE => Condition::Ge,
        NGENRS_LT => Condition::Lt,
        NGENRS_LE => Condition::Le,
        NGENRS_OVERFLOW => Condition::Overflow,
        NGENRS_UNORDERED => Condition::Unordered,
        _ => invalid!("it has more than one condition"),
    }))
}

#[inline]
fn distance(pipe: u8, distance: u8) -> Result<Option<(Pipe, u8)>> {
    let pipe = match pipe.into() {
        NGENRS_PIPE_INFERRED if distance == 0 => return Ok(None),
        NGENRS_PIPE_INFERRED => Pipe::Inferred,
        NGENRS_PIPE_ALL => Pipe::All,
        NGENRS_PIPE_FLOAT => Pipe::Float,
        NGENRS_PIPE_INT => Pipe::Int,
        NGENRS_PIPE_LONG => Pipe::Long,
        NGENRS_PIPE_MATH => Pipe::Math,
        NGENRS_PIPE_SCALAR => Pipe::Scalar,
        _ => invalid!("its distance is in no known pipe"),
    };
    Ok(Some((pipe, distance)))
}

fn token_use(code: u8) -> Option<TokenUse> {
    match code.into() {
        NGENRS_TOKEN_DST => Some(TokenUse::Written),
        NGENRS_TOKEN_SRC => Some(TokenUse::Read),
        NGENRS_TOKEN_SET => Some(TokenUse::Set),
        _ => None,
    }
}

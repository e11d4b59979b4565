//! Which bits of a result are undefined, given those of its sources.

use super::{Alu, Path, Values, integer};
use crate::sim::exec::registers::{Origin, Registers};
use crate::sim::exec::{lanes_where, set_bits};
use crate::sim::isa::{Condition, Instruction, MAX_LANES, Opcode};

#[derive(Clone, Copy)]
pub struct Taint {
    pub origin: Origin,
    /// The lanes whose flag is undefined.
    pub flags: u32,
}

/// Fills `shadow` for the lanes that are `written` or `unsure` (whose predicate is undefined), if any bit is undefined.
pub fn spread(
    alu: &Alu,
    inst: &Instruction,
    registers: &Registers,
    written: u32,
    predicate: u32,
    unsure: u32,
    shadow: &mut Values,
) -> Option<Taint> {
    let lanes = alu.lanes;
    let mut shadows = [[0; MAX_LANES]; 3];
    let mut tainted = [0; 3];
    for (index, source) in alu.sources().iter().enumerate().filter(|(_, source)| source.byte(0).is_some()) {
        source.read(&registers.shadow, &mut shadows[index][..lanes]);
        tainted[index] = written & lanes_where(lanes, |lane| shadows[index][lane] != 0);
    }
    if alu.opcode == Opcode::Sel && inst.condition.is_none() {
        tainted = [tainted[0] & predicate, tainted[1] & !predicate, 0];
    }
    // Comparing a register with itself is how compilers read the execution mask.
    if alu.path == Path::Integer && matches!(alu.opcode, Opcode::Cmp | Opcode::Xor) && inst.src[0] == inst.src[1] {
        tainted = [0; 3];
    }
    let any = tainted[0] | tainted[1] | tainted[2];
    if any | unsure == 0 {
        return None;
    }
    *shadow = std::array::from_fn(|lane| -i64::from(any >> lane & 1));
    let mut decided = 0;
    if alu.path == Path::Integer && !inst.saturate && any != 0 {
        decided = refine(alu, inst, registers, predicate, &shadows, tainted, shadow);
    }
    set_bits(unsure).for_each(|lane| shadow[lane] = -1);
    let kept = if matches!(alu.opcode, Opcode::Cmp | Opcode::Cmpn) { 64 } else { alu.dst.ty.bits() };
    let undefined = (written | unsure) & lanes_where(lanes, |lane| shadow[lane] << (64 - kept) != 0);
    let culprit = (0..3).find_map(|index| {
        let start = alu.src[index].byte(set_bits(tainted[index] & undefined).next()?)?;
        registers.origin(start..start + alu.src[index].ty.bytes())
    });
    let origin = culprit.unwrap_or_else(|| registers.predicate_origin(inst));
    Some(Taint { origin, flags: undefined & !decided | unsure })
}

/// Narrows `shadow` from whole lanes to the bits that can change. Returns the lanes whose condition cannot.
fn refine(
    alu: &Alu,
    inst: &Instruction,
    registers: &Registers,
    predicate: u32,
    shadows: &[Values; 3],
    tainted: [u32; 3],
    shadow: &mut Values,
) -> u32 {
    let mut values = [[0; MAX_LANES]; 3];
    alu.read_sources(registers, &mut values);
    let is_zero = |index: usize, lane: usize| values[index][lane] == 0 && shadows[index][lane] == 0;
    let product = |x: usize, y: usize, lane: usize| match is_zero(x, lane) || is_zero(y, lane) {
        true => 0,
        false => shadows[x][lane] | shadows[y][lane],
    };
    // A carry takes an undefined bit to all those above it.
    let mut carried = |bits: &dyn Fn(usize) -> i64| {
        *shadow = std::array::from_fn(|lane| bits(lane) | bits(lane).wrapping_neg());
        0
    };
    let has_arithmetic_modifier =
        !alu.opcode.is_logic() && alu.sources().iter().any(|source| source.negate || source.abs);
    // The sources that steer the instruction. Each bit of the result depends on at most one bit of each other source.
    let steering = match alu.opcode {
        _ if alu.sources().iter().any(|source| source.abs) => return 0,
        Opcode::Add | Opcode::Add3 => return carried(&|lane| shadows.iter().fold(0, |all, one| all | one[lane])),
        Opcode::Mul => return carried(&|lane| product(0, 1, lane)),
        Opcode::Mad => return carried(&|lane| shadows[0][lane] | product(1, 2, lane)),
        _ if has_arithmetic_modifier => return 0,
        Opcode::Mov | Opcode::Not | Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Bfn | Opcode::Bfrev => 0,
        Opcode::Sel if inst.condition.is_none() => 0,
        Opcode::Shl | Opcode::Shr | Opcode::Asr | Opcode::Rol | Opcode::Ror => {
            lanes_where(alu.lanes, |lane| shadows[1][lane] & 63 != 0)
        }
        Opcode::Csel => tainted[2],
        Opcode::Bfi2 => tainted[0],
        Opcode::Bfe => tainted[0] | tainted[1],
        _ => return 0,
    };
    // So flipping the undefined bits of each subset of the sources shows every bit that can change.
    let outcome = |flipped: usize| {
        let mut sources = values;
        for index in set_bits(flipped as u64) {
            sources[index].iter_mut().zip(&shadows[index]).for_each(|(value, shadow)| *value ^= shadow);
        }
        let (mut result, mut carry) = ([0; MAX_LANES], [0; MAX_LANES]);
        integer::evaluate(alu, inst, predicate, &sources, &mut result, &mut carry);
        result
    };
    let actual = outcome(0);
    let suspects = lanes_where(3, |index| tainted[index] != 0) as usize;
    *shadow = std::array::from_fn(|lane| -i64::from(steering >> lane & 1));
    for flipped in (1..8).filter(|flipped| flipped & !suspects == 0) {
        let other = outcome(flipped);
        shadow.iter_mut().enumerate().for_each(|(lane, shadow)| *shadow |= actual[lane] ^ other[lane]);
    }
    let tests_zero = matches!(inst.condition, Some(Condition::Equal | Condition::NotEqual));
    lanes_where(alu.lanes, |lane| tests_zero && (actual[lane] & !shadow[lane]) << (64 - alu.dst.ty.bits()) != 0)
}

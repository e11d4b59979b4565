//! Floating-point arithmetic and conversions, for every type, rounding mode and denormal mode.

use super::{Alu, Values, holds, range, widened};
use crate::sim::exec::formats::{self, Control, Exact, Rounding};
use crate::sim::isa::{Condition, Detail, Instruction, MathFunction, Opcode, Type};

pub fn has(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        Mov | Sel | Csel | Cmp | Cmpn | Add | Mul | Mad | Math | Frc | Rndu | Rndd | Rnde | Rndz | Srnd | Lrp
    )
}

/// Computes the bits of every lane of `result`, and returns the flags.
pub fn evaluate(
    alu: &Alu,
    inst: &Instruction,
    control: Control,
    predicate: u32,
    sources: &[Values; 3],
    result: &mut Values,
) -> u32 {
    let dst = alu.dst.ty;
    // A conversion to a wider type is exact, of denormals too.
    let widens = alu.opcode == Opcode::Mov && dst.bits() > alu.src[0].ty.bits() || alu.opcode == Opcode::Srnd;
    let rounding = match dst {
        _ if alu.opcode == Opcode::Srnd => Rounding::TowardZero,
        Type::DF | Type::F | Type::HF => control.rounding(),
        _ if dst.is_float() => Rounding::NearestEven,
        _ => control.integer_rounding(),
    };
    let mut flags = 0;
    for lane in 0..alu.lanes {
        let source = |index: usize| {
            let (ty, bits) = (alu.src[index].ty, sources[index][lane]);
            match ty.is_float() {
                true if control.flushes(ty) && !widens => formats::decode(ty, formats::flush(ty, bits as u64)),
                true => formats::decode(ty, bits as u64),
                false => bits as f64,
            }
        };
        let a = source(0);
        let mut exact = match alu.opcode {
            Opcode::Mov if matches!(alu.src[0].ty, Type::Q | Type::UQ) => {
                Exact::of_integer(widened(alu.src[0].ty, sources[0][lane]))
            }
            Opcode::Add => sum(a, source(1), rounding),
            Opcode::Mul if dst == Type::DF => Exact(a * source(1), a.mul_add(source(1), -a * source(1))),
            Opcode::Mul => (a * source(1)).into(),
            Opcode::Mad if dst == Type::DF => Exact::fused(source(1), source(2), a),
            Opcode::Mad => sum(a, source(1) * source(2), rounding),
            Opcode::Lrp => (a * source(1) + (1.0 - a) * source(2)).into(),
            Opcode::Frc => Exact::sum(a, -a.floor()),
            Opcode::Rndu => a.ceil().into(),
            Opcode::Rndd => a.floor().into(),
            Opcode::Rnde => a.round_ties_even().into(),
            Opcode::Rndz => a.trunc().into(),
            Opcode::Math => math(inst.detail, a, || source(1)),
            Opcode::Srnd => perturbed(alu.src[0].ty, dst, a, [sources[0][lane], sources[1][lane]]).into(),
            Opcode::Sel => match inst.condition {
                Some(condition) => extreme(condition, a, source(1)).into(),
                None => source(usize::from(predicate >> lane & 1 == 0)).into(),
            },
            Opcode::Csel => source(usize::from(!inst.condition.is_some_and(|is| holds(is, source(2), 0.0)))).into(),
            Opcode::Cmp | Opcode::Cmpn => {
                let b = source(1);
                let is_true = inst.condition.is_some_and(|condition| match alu.opcode {
                    Opcode::Cmpn if b.is_nan() => condition != Condition::NotEqual,
                    _ => holds(condition, a, b),
                });
                result[lane] = -i64::from(is_true);
                flags |= u32::from(is_true) << lane;
                continue;
            }
            _ => a.into(),
        };
        let written = if dst.is_float() {
            if inst.saturate && !(exact.0 > 0.0 && exact.0 < 1.0) {
                exact = f64::from(exact.0 >= 1.0).into();
            }
            let mut bits = formats::encode(dst, exact, rounding);
            if control.flushes(dst) && alu.opcode != Opcode::Srnd {
                bits = formats::flush(dst, bits);
            }
            result[lane] = bits as i64;
            if !alu.sets_flag {
                continue;
            }
            formats::decode(dst, bits)
        } else {
            // Conversion to an integer always saturates, and makes 0 of a NaN.
            let (least, greatest) = range(dst);
            let integer = (rounding.to_integer(exact.0) as i128).clamp(least, greatest);
            result[lane] = integer as i64;
            integer as f64
        };
        flags |= u32::from(inst.condition.is_some_and(|condition| holds(condition, written, 0.0))) << lane;
    }
    flags
}

fn sum(a: f64, b: f64, rounding: Rounding) -> Exact {
    // IEEE 754: when rounding down, terms that cancel give -0.
    if rounding == Rounding::Down && a + b == 0.0 { (-(-a - b)).into() } else { Exact::sum(a, b) }
}

/// The minimum or maximum. A number wins over a NaN, and -0 is below +0.
fn extreme(condition: Condition, a: f64, b: f64) -> f64 {
    if b.is_nan() || !a.is_nan() && holds(condition, a.total_cmp(&b), std::cmp::Ordering::Equal) { a } else { b }
}

/// Results are correctly rounded, which is within the error that the hardware is allowed. So `invm` and `rsqtm`
/// always take their early out, on which their result is the finished quotient or square root.
fn math(detail: Detail, a: f64, b: impl Fn() -> f64) -> Exact {
    let Detail::Math(function) = detail else { return a.into() };
    match function {
        MathFunction::Inv => a.recip().into(),
        MathFunction::Log => a.log2().into(),
        MathFunction::Exp => a.exp2().into(),
        MathFunction::Sqrt => a.sqrt().into(),
        MathFunction::Rsqt => a.sqrt().recip().into(),
        MathFunction::Sin => a.sin().into(),
        MathFunction::Cos => a.cos().into(),
        MathFunction::Tanh => a.tanh().into(),
        MathFunction::Sigm => (1.0 + (-a).exp()).recip().into(),
        MathFunction::Pow => a.abs().powf(b()).into(),
        MathFunction::Fdiv | MathFunction::Idiv | MathFunction::Iqot | MathFunction::Irem => (a / b()).into(),
        MathFunction::Invm => Exact(a / b(), (-a / b()).mul_add(b(), a) * b().signum()),
        MathFunction::Rsqtm => Exact(a.sqrt(), (-a.sqrt()).mul_add(a.sqrt(), a)),
    }
}

/// Stochastic rounding adds random bits to the part of the mantissa that is then cut off (vISA, `SRND.md`).
fn perturbed(from: Type, to: Type, value: f64, [bits, random]: [i64; 2]) -> f64 {
    let random = random & if to == Type::HF { 0x1fff } else { 0xff };
    if value.is_finite() { formats::decode(from, bits.wrapping_add(random) as u64) } else { value }
}

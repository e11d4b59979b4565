//! Integer arithmetic. Sources are extended to 64 bits, so a result is exact until it is written.

use super::{Alu, Values, holds, range, widened};
use crate::sim::exec::{formats, lane_mask, lanes_where};
use crate::sim::isa::{Condition, Detail, Instruction, MathFunction, Opcode, Type};

pub fn has(opcode: Opcode) -> bool {
    use Opcode::*;
    !matches!(opcode, Math | Frc | Rndu | Rndd | Rnde | Rndz | Srnd | Lrp | Lfsr | Shfl)
}

/// Computes every lane of `result`, and of `carry` where a second destination gets another value. Returns the flags.
#[inline(always)]
pub fn evaluate(
    alu: &Alu,
    inst: &Instruction,
    predicate: u32,
    sources: &[Values; 3],
    result: &mut Values,
    carry: &mut Values,
) -> u32 {
    let lanes = alu.lanes;
    let [a, b, c] = [&sources[0][..lanes], &sources[1][..lanes], &sources[2][..lanes]];
    let (result, carry) = (&mut result[..lanes], &mut carry[..lanes]);
    /// Sets each lane to an expression of the sources.
    macro_rules! each {
        ($out:expr, |$a:pat_param, $b:pat_param, $c:pat_param| $value:expr) => {
            for (out, ((&$a, &$b), &$c)) in $out.iter_mut().zip(a.iter().zip(b).zip(c)) {
                *out = $value;
            }
        };
    }
    let choose = |result: &mut [i64], first: u32| {
        result
            .iter_mut()
            .enumerate()
            .for_each(|(lane, out)| *out = if first >> lane & 1 != 0 { a[lane] } else { b[lane] })
    };
    let [a_type, b_type, c_type] = [alu.src[0].ty, alu.src[1].ty, alu.src[2].ty];
    let compare = |condition| match (a_type, b_type) {
        (Type::UQ, _) | (_, Type::UQ) => {
            lanes_where(lanes, |lane| holds(condition, widened(a_type, a[lane]), widened(b_type, b[lane])))
        }
        _ => compared(condition, a, b),
    };
    let a_bits = a_type.bits() as u32;
    let a_mask = u64::MAX >> (64 - a_bits);
    let count_mask = if a_bits == 64 || alu.dst.ty.bits() == 64 { 63 } else { 31 };
    match alu.opcode {
        Opcode::Not => each!(result, |a, _, _| !a),
        Opcode::And => each!(result, |a, b, _| a & b),
        Opcode::Or => each!(result, |a, b, _| a | b),
        Opcode::Xor => each!(result, |a, b, _| a ^ b),
        Opcode::Bfn => {
            let table = if let Detail::Table(table) = inst.detail { table } else { 0 };
            let entry: [i64; 8] = std::array::from_fn(|index| -i64::from(table >> index & 1));
            let pick = |by: i64, one: i64, zero: i64| by & one | !by & zero;
            let half =
                |a, b, at: usize| pick(b, pick(a, entry[at + 3], entry[at + 2]), pick(a, entry[at + 1], entry[at]));
            each!(result, |a, b, c| pick(c, half(a, b, 4), half(a, b, 0)));
        }
        Opcode::Add => each!(result, |a, b, _| a.wrapping_add(b)),
        Opcode::Add3 => each!(result, |a, b, c| a.wrapping_add(b).wrapping_add(c)),
        Opcode::Avg => each!(result, |a, b, _| a.wrapping_add(b).wrapping_add(1) >> 1),
        Opcode::Mul => each!(result, |a, b, _| a.wrapping_mul(b)),
        Opcode::Mad => each!(result, |a, b, c| a.wrapping_add(b.wrapping_mul(c))),
        // A `mul` by the low word of `b` came before, and left its product in the accumulator.
        Opcode::Macl => each!(result, |a, b, low| low.wrapping_add(a.wrapping_mul(b >> 16) << 16)),
        Opcode::Mach => {
            each!(carry, |a, b, low| low.wrapping_add(a.wrapping_mul(b >> 16) << 16));
            result.iter_mut().zip(&*carry).for_each(|(out, product)| *out = product >> 32);
        }
        Opcode::Mullh => {
            each!(result, |a, b, _| a.wrapping_mul(b));
            each!(carry, |a, b, _| a.wrapping_mul(b) >> 32);
        }
        Opcode::Math => {
            // Division by zero gives the largest value of the dividend's sign.
            let (least, greatest) = range(a_type);
            let limit = |a: i64| (if a < 0 { least } else { greatest }) as i64;
            each!(result, |a, b, _| a.checked_div(b).unwrap_or(limit(a)));
            each!(carry, |a, b, _| a.checked_rem(b).unwrap_or(limit(a)));
            if inst.detail == Detail::Math(MathFunction::Irem) {
                result.copy_from_slice(carry);
            }
        }
        Opcode::Addc => {
            each!(result, |a, b, _| a.wrapping_add(b));
            each!(carry, |a, b, _| (a as u32).overflowing_add(b as u32).1.into());
        }
        Opcode::Subb => {
            each!(result, |a, b, _| a.wrapping_sub(b));
            each!(carry, |a, b, _| ((a as u32) < b as u32).into());
        }
        Opcode::Dp4a => {
            let byte = |ty: Type, value: i64, at: u32| match ty.is_signed_integer() {
                true => i64::from((value >> at) as i8),
                false => i64::from((value >> at) as u8),
            };
            let dot = |b, c| [0, 8, 16, 24].iter().map(|&at| byte(b_type, b, at) * byte(c_type, c, at)).sum::<i64>();
            each!(result, |a, b, c| a.wrapping_add(dot(b, c)));
        }
        Opcode::Shl => each!(result, |a, b, _| a << (b & count_mask)),
        Opcode::Asr if a_type != Type::UQ => each!(result, |a, b, _| a >> (b & count_mask)),
        Opcode::Shr | Opcode::Asr => each!(result, |a, b, _| ((a as u64 & a_mask) >> (b & count_mask)) as i64),
        Opcode::Rol | Opcode::Ror => each!(result, |a, b, _| {
            let left = (if alu.opcode == Opcode::Rol { b } else { b.wrapping_neg() }) as u32 % a_bits;
            let a = a as u64 & a_mask;
            ((a << left | a >> ((a_bits - left) % a_bits)) & a_mask) as i64
        }),
        Opcode::Lzd => each!(result, |a, _, _| (a as u32).leading_zeros().into()),
        Opcode::Cbit => each!(result, |a, _, _| (a as u64 & a_mask).count_ones().into()),
        Opcode::Bfrev => each!(result, |a, _, _| (a as u32).reverse_bits().into()),
        Opcode::Fbl => each!(result, |a, _, _| if a as u32 == 0 { -1 } else { a.trailing_zeros().into() }),
        Opcode::Fbh => each!(result, |a, _, _| match (if a < 0 { !a } else { a }) as u32 {
            0 => -1,
            bits => bits.leading_zeros().into(),
        }),
        Opcode::Bfi1 => each!(result, |width, offset, _| ((1 << (width & 31)) - 1) << (offset & 31)),
        Opcode::Bfi2 => each!(result, |mask, b, c| b << ((mask as u32).trailing_zeros() & 31) & mask | c & !mask),
        Opcode::Bfe => each!(result, |width, offset, c| match (width & 31, c >> (offset & 31)) {
            (0, _) => 0,
            (width, field) if c_type.is_signed_integer() => field << (64 - width) >> (64 - width),
            (width, field) => field & ((1 << width) - 1),
        }),
        Opcode::Sel => choose(result, inst.condition.map_or(predicate, compare)),
        Opcode::Csel => {
            let number =
                |value: i64| if c_type.is_float() { formats::decode(c_type, value as u64) } else { value as f64 };
            choose(result, lanes_where(lanes, |lane| inst.condition.is_some_and(|is| holds(is, number(c[lane]), 0.0))));
        }
        Opcode::Cmp | Opcode::Cmpn => {
            let flags = inst.condition.map_or(0, compare);
            result.iter_mut().enumerate().for_each(|(lane, out)| *out = -i64::from(flags >> lane & 1));
            return flags;
        }
        _ => result.copy_from_slice(a),
    }
    if !inst.saturate && !alu.sets_flag {
        return 0;
    }
    // Only 64-bit operands give a result that 64 bits cannot hold.
    let exact = |lane: usize, value: i64| match alu.opcode {
        Opcode::Mov if !alu.src[0].negate => widened(a_type, value),
        Opcode::Add if !alu.src[0].negate && !alu.src[1].negate => widened(a_type, a[lane]) + widened(b_type, b[lane]),
        _ => value.into(),
    };
    let (least, greatest) = range(alu.dst.ty);
    let overflows = match inst.condition {
        Some(Condition::Overflow) => {
            lanes_where(lanes, |lane| !(least..=greatest).contains(&exact(lane, result[lane])))
        }
        _ => 0,
    };
    if inst.saturate {
        result.iter_mut().enumerate().for_each(|(lane, out)| *out = exact(lane, *out).clamp(least, greatest) as i64);
    }
    // A condition sees the result as it is written.
    let written = |lane: usize| ((i128::from(result[lane]) - least) & (greatest - least)) + least;
    match inst.condition {
        Some(Condition::Overflow) => overflows,
        Some(condition) => lanes_where(lanes, |lane| holds(condition, written(lane), 0)),
        None => 0,
    }
}

/// The lanes where a condition holds, with no decision in the loops.
#[inline(always)]
fn compared(condition: Condition, a: &[i64], b: &[i64]) -> u32 {
    let (mut less, mut greater) = (0, 0);
    for (lane, (a, b)) in a.iter().zip(b).enumerate() {
        less |= u64::from(a < b) << lane;
        greater |= u64::from(a > b) << lane;
    }
    let (less, greater) = (less as u32, greater as u32);
    let when = |a: i32, b: i32, lanes: u32| if holds(condition, a, b) { lanes } else { 0 };
    when(0, 1, less) | when(1, 0, greater) | when(0, 0, !(less | greater) & lane_mask(a.len()))
}

//! Emulated instructions against the host's arithmetic, on boundary and random values.
//!
//! The operands of a case lie anywhere in one stretch of registers, so they often overlap, and all of the stretch and
//! the flag register are compared afterwards.

use crate::rig::{Rig, seed, targets};
use fastrand::Rng;
use half::{bf16, f16};
use ngenrs::xe::asm::{Assembler, Position, execution_type, supports_execution_type};
use ngenrs::xe::isa::{Condition, File, Flag, Inst, Opcode, Opcode::*, Operand, Predicate, Type, Type::*};
use ngenrs::{Arch, Target};

const INTEGERS: [Type; 8] = [UB, B, UW, W, UD, D, UQ, Q];
const STRETCH_BYTES: u32 = 1024;
/// The stretch's last dword brings in the flag register and takes it out again.
const FLAG_OFFSET: usize = STRETCH_BYTES as usize - 4;
const FLAG: Operand = Operand::arf(File::Flag, 1, UD);
/// Of 32, so that the mask has work to do.
const WORK_ITEMS: u32 = 21;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Number {
    Integer(i128),
    Float(f64),
}
use Number::*;

fn wrapped(value: i128, ty: Type, is_signed: bool) -> i128 {
    let unused = 128 - ty.bits();
    if is_signed { value << unused >> unused } else { ((value as u128) << unused >> unused) as i128 }
}

fn place(operand: &Operand, lane: u32) -> std::ops::Range<usize> {
    let start = operand.at(operand.element_of(lane)).offset() as usize;
    start..start + operand.ty.bytes() as usize
}

fn decoded(bits: u64, ty: Type) -> Number {
    match ty {
        HF => Float(f16::from_bits(bits as u16).into()),
        BF => Float(bf16::from_bits(bits as u16).into()),
        F => Float(f32::from_bits(bits as u32).into()),
        DF => Float(f64::from_bits(bits)),
        _ => Integer(wrapped(bits.into(), ty, ty.is_signed())),
    }
}

fn bits_of(stretch: &[u8], operand: &Operand, lane: u32) -> u64 {
    match operand.is_immediate() {
        true => operand.bits,
        false => stretch[place(operand, lane)].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    }
}

fn source(stretch: &[u8], inst: &Inst, index: usize, lane: u32) -> Number {
    let operand = &inst.src[index];
    match decoded(bits_of(stretch, operand, lane), operand.ty) {
        Integer(value) if operand.negated && matches!(inst.opcode, And | Or | Xor | Not) => Integer(!value),
        Integer(value) => {
            Integer(if operand.absolute { value.abs() } else { value } * if operand.negated { -1 } else { 1 })
        }
        Float(value) => {
            Float(if operand.absolute { value.abs() } else { value } * if operand.negated { -1.0 } else { 1.0 })
        }
    }
}

fn encoded(number: Number, ty: Type, saturate: bool) -> u64 {
    let single = match number {
        Integer(value) => value as f32,
        Float(value) => value as f32,
    };
    let clamped = |value: i128| {
        let greatest = (1 << (ty.bits() - u32::from(ty.is_signed()))) - 1;
        value.clamp(if ty.is_signed() { -greatest - 1 } else { 0 }, greatest) as u64
    };
    match (ty, number) {
        (HF, _) => f16::from_f32(single).to_bits().into(),
        (BF, _) => bf16::from_f32(single).to_bits().into(),
        (F, _) => single.to_bits().into(),
        (DF, Integer(value)) => (value as f64).to_bits(),
        (DF, Float(value)) => value.to_bits(),
        (_, Float(value)) => clamped(value as i128),
        (_, Integer(value)) => {
            if saturate {
                clamped(value)
            } else {
                value as u64
            }
        }
    }
}

fn holds(condition: Condition, a: Number, b: Number) -> bool {
    match condition {
        Condition::Eq => a == b,
        Condition::Ne => a != b,
        Condition::Lt => a < b,
        Condition::Le => a <= b,
        Condition::Gt => a > b,
        _ => a >= b,
    }
}

fn result(inst: &Inst, sources: [Number; 3], is_chosen: bool) -> Number {
    let float = |number| match number {
        Integer(value) => f64::from(value as f32),
        Float(value) => value,
    };
    let count =
        |count: i128| (count & if inst.dst.ty.bytes().max(inst.src[0].ty.bytes()) == 8 { 63 } else { 31 }) as u32;
    match (inst.opcode, sources) {
        (Mov, [a, ..]) => a,
        (Sel, [a, b, _]) => {
            if inst.condition.map_or(is_chosen, |condition| holds(condition, a, b)) {
                a
            } else {
                b
            }
        }
        (opcode, [Integer(a), Integer(b), Integer(c)]) => Integer(match opcode {
            Add | Add3 => a + b + c,
            Mul => a.wrapping_mul(b),
            Mad => a.wrapping_add(b.wrapping_mul(c)),
            Shl => a << count(b),
            Shr | Asr => wrapped(a, inst.src[0].ty, opcode == Asr) >> count(b),
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            _ => !a,
        }),
        (Add, [a, b, _]) => Float((float(a) as f32 + float(b) as f32).into()),
        (Mul, [a, b, _]) => Float((float(a) as f32 * float(b) as f32).into()),
        (_, [a, b, c]) => Float((float(b) as f32).mul_add(float(c) as f32, float(a) as f32).into()),
    }
}

/// What the host makes of the stretch. Where a NaN is due, `actual`'s will do.
fn expected(inst: &Inst, before: &[u8], actual: &[u8]) -> Vec<u8> {
    let mut after = before.to_vec();
    let mut flag = u32::from_le_bytes(before[FLAG_OFFSET..].try_into().unwrap());
    for lane in 0..inst.lanes.into() {
        let channel = u32::from(inst.channel_offset) + lane;
        let is_chosen =
            inst.predicate.is_none_or(|predicate| (flag >> channel & 1 != 0) == (predicate == Predicate::IfSet));
        if inst.masked && channel >= WORK_ITEMS || !is_chosen && inst.opcode != Sel {
            continue;
        }
        let sources = [0, 1, 2]
            .map(|index| if index < inst.sources().len() { source(before, inst, index, lane) } else { Integer(0) });
        if inst.opcode == Cmp {
            flag =
                flag & !(1 << channel) | u32::from(holds(inst.condition.unwrap(), sources[0], sources[1])) << channel;
            continue;
        }
        let is_nan = |bits| matches!(decoded(bits, inst.dst.ty), Float(value) if value.is_nan());
        let (bits, found) =
            (encoded(result(inst, sources, is_chosen), inst.dst.ty, inst.saturate), bits_of(actual, &inst.dst, lane));
        let bits = if is_nan(bits) && is_nan(found) { found } else { bits };
        after[place(&inst.dst, lane)].copy_from_slice(&bits.to_le_bytes()[..inst.dst.ty.bytes() as usize]);
    }
    after[FLAG_OFFSET..].copy_from_slice(&flag.to_le_bytes());
    after
}

/// Often at or beside a power of two, or for floats halfway between two of a narrower type.
fn awkward_bits(rng: &mut Rng, ty: Type) -> u64 {
    let power = 1u64 << rng.choice([0, 5, 7, 8, 15, 16, 24, 31, 32, 33, 63]).unwrap();
    let near = rng.choice([power, power.wrapping_neg(), 0]).unwrap().wrapping_add_signed(rng.i64(-1..=1));
    let bits = match (rng.u32(..4), ty.is_float()) {
        (0, _) => rng.u64(..),
        (1, false) => rng.u64(..) >> rng.u32(..64),
        (_, false) => near,
        (1, true) if ty == F => {
            u64::from(rng.u32(..) & !0xffff | rng.choice([0x7fff, 0x8000, 0x8001, 0x1000]).unwrap())
        }
        (2, true) if ty == F => {
            rng.choice([0x7f80_0001, 0xffff_ffff, 0x7f80_0000, 0xff80_0000, 0x7f7f_ffff, 0x5f80_0000, 1]).unwrap()
        }
        (_, true) => encoded(Float(near as i64 as f64 + rng.choice([0.0, 0.5, -0.75]).unwrap()), ty, false),
    };
    bits & u64::MAX >> (64 - ty.bits())
}

fn register(rng: &mut Rng, ty: Type, lanes: u32, is_dst: bool) -> Operand {
    let start = Operand::grf(ty, 0);
    loop {
        let operand = match rng.u32(..8) {
            0 if !is_dst => start.strided(0),
            1 if !is_dst && lanes >= 4 => start.region(rng.choice([0, 1, 4]).unwrap(), 2, rng.u32(..=1)),
            2 => start.strided(2),
            3 => start.strided(4),
            _ => start,
        };
        if let Some(room) = (FLAG_OFFSET as u32).checked_sub(operand.span_bytes(lanes)) {
            let alignment = rng.choice([ty.bytes(), 32, 64]).unwrap().max(ty.bytes() * u32::from(operand.width));
            return operand.at(rng.u32(..=room) / alignment * alignment / ty.bytes());
        }
    }
}

fn random_case(rng: &mut Rng, opcode: Opcode, types: [Type; 4]) -> Inst {
    let lanes = 1 << rng.u32(..6);
    let mut inst = Inst::new(opcode, lanes, register(rng, types[0], lanes, true), []);
    for index in 0..inst.sources().len() {
        let ty = types[index + 1];
        let fits_in_place = ty.bytes() <= inst.dst.ty.bytes() && inst.dst.stride_bytes() <= 4 * ty.bytes();
        let mut operand = match rng.u32(..6) {
            0 => Operand::immediate(ty, awkward_bits(rng, ty)),
            1 if fits_in_place => inst.dst.piece(ty, 0),
            _ => register(rng, ty, lanes, false),
        };
        // A modifier on 64 bits wraps around, which shows where more than the low 64 bits of the value count.
        let may_wrap = matches!(ty, Q | UQ) && (matches!(opcode, Cmp | Sel) || types.iter().any(|ty| ty.is_float()));
        operand.negated = !may_wrap && rng.u32(..5) == 0;
        operand.absolute = !may_wrap && !matches!(opcode, And | Or | Xor | Not) && rng.u32(..8) == 0;
        inst.src[index] = operand;
    }
    inst.flag = Flag(2);
    inst.masked = rng.u32(..4) == 0;
    inst.predicate = rng.choice([None, None, Some(Predicate::IfSet), Some(Predicate::IfClear)]).unwrap();
    inst.channel_offset = (rng.u32(..32) & !(lanes.max(8) - 1)) as u8;
    inst.saturate =
        opcode == Mov && !types[0].is_float() && types[0].bytes() < 8 && !inst.src[0].has_modifier() && rng.bool();
    use Condition::*;
    match opcode {
        Cmp => Inst { dst: Operand::NULL.typed(types[0]), condition: rng.choice([Eq, Ne, Lt, Le, Gt, Ge]), ..inst },
        Sel if inst.predicate.is_none() => Inst { condition: rng.choice([Lt, Ge]), ..inst },
        _ => inst,
    }
}

fn check(target: &Target, forces_emulation: bool, rng: &mut Rng, cases: &[Inst]) {
    let mut rig = Rig::new(target, |_| {});
    rig.asm.always_emulates_int64 = forces_emulation;
    let stretch = rig.registers(STRETCH_BYTES);
    let flag_home = stretch.scalar(FLAG_OFFSET as u32 / 4);
    rig.asm.op(Or, 1, Operand::CR0, [Operand::CR0, Operand::number(0x4c0)]);
    let mut memory = Vec::new();
    for inst in cases {
        let mut bytes: Vec<u8> = (0..STRETCH_BYTES).map(|_| rng.u8(..)).collect();
        for operand in inst.sources().iter().filter(|operand| !operand.is_immediate()) {
            for lane in 0..inst.lanes.into() {
                let bits = awkward_bits(rng, operand.ty).to_le_bytes();
                bytes[place(operand, lane)].copy_from_slice(&bits[..operand.ty.bytes() as usize]);
            }
        }
        let moved = |operand: Operand| match operand.file {
            File::Grf => operand.at(stretch.offset() / operand.ty.bytes()),
            _ => operand,
        };
        rig.load(stretch, memory.len() as u32, STRETCH_BYTES);
        rig.asm.op(Mov, 1, FLAG, [flag_home]);
        let mut placed = Inst { dst: moved(inst.dst), src: inst.src.map(moved), ..*inst };
        let first = placed.src[0];
        let suits_address =
            first.file == File::Grf && first.offset().is_multiple_of(64) && first.width == 0 && first.stride < 2;
        if suits_address && rng.u32(..4) == 0 {
            rig.asm.op(Mov, 1, Operand::arf(File::Address, 0, UW), [Operand::number(first.offset())]);
            placed.src[0] = Operand { file: File::Indirect, bits: 0, ..first };
        }
        rig.emulate(placed).unwrap();
        rig.asm.op(Mov, 1, flag_home, [FLAG.strided(0)]);
        rig.store(stretch, memory.len() as u32, STRETCH_BYTES);
        memory.extend(bytes);
    }
    let results = rig.run(WORK_ITEMS as usize, &memory).unwrap_or_else(|error| panic!("{}: {error}", target.arch));
    let stretches = memory.chunks(STRETCH_BYTES as usize).zip(results.chunks(STRETCH_BYTES as usize));
    for (inst, (before, actual)) in cases.iter().zip(stretches) {
        let due = expected(inst, before, actual);
        let Some(byte) = (0..due.len()).find(|&byte| due[byte] != actual[byte]) else { continue };
        let lane = (0..inst.lanes.into()).find(|&lane| place(&inst.dst, lane).contains(&byte)).unwrap_or(0);
        let sources: Vec<_> = inst.sources().iter().map(|operand| bits_of(before, operand, lane)).collect();
        let [due, actual] = [&due[..], actual].map(|bytes| bits_of(bytes, &inst.dst, lane));
        panic!(
            "{target:?}, forced {forces_emulation}: `{}` differs at byte {byte}; lane {lane} of {sources:x?} gave {actual:x}, not {due:x}",
            inst.text(target)
        );
    }
}

/// Checks the cases that `make` gives on every target, and with forced emulation on those that have 64-bit integers.
fn check_everywhere(make: impl Fn(&Target, &mut Rng) -> Vec<Inst>) {
    let mut rng = Rng::with_seed(seed());
    for target in targets() {
        for forces_emulation in [false, true].into_iter().take(1 + usize::from(target.has_int64())) {
            let cases = make(&target, &mut rng);
            cases.chunks(64).for_each(|cases| check(&target, forces_emulation, &mut rng, cases));
        }
    }
}

fn every_integer_mix(opcodes: &[Opcode]) {
    check_everywhere(|_, rng| {
        let mut cases = Vec::new();
        for &opcode in opcodes {
            for mix in 0..512 {
                let types = [mix % 8, mix / 8 % 8, mix / 64, rng.usize(..8)].map(|index| INTEGERS[index]);
                cases.push(random_case(rng, opcode, types));
            }
        }
        cases
    });
}

#[test]
fn integer_moves_and_sums_match_the_host() {
    every_integer_mix(&[Mov, Add, Add3]);
}

#[test]
fn integer_products_match_the_host() {
    every_integer_mix(&[Mul, Mad]);
}

#[test]
fn shifts_match_the_host() {
    every_integer_mix(&[Shl, Shr, Asr]);
}

#[test]
fn logic_and_comparisons_match_the_host() {
    every_integer_mix(&[Cmp, Sel]);
    check_everywhere(|_, rng| {
        let case = |index: usize| {
            let types = [(); 4].map(|()| rng.choice(INTEGERS).unwrap());
            random_case(rng, [And, Or, Xor, Not][index % 4], types)
        };
        (0..512).map(case).collect()
    });
}

#[test]
fn conversions_match_the_host() {
    check_everywhere(|target, rng| {
        let doubles = (target.has_f64() && target.has_int64()).then_some(DF);
        let floats: Vec<_> = [HF, BF, F].into_iter().chain(doubles).collect();
        let mut cases = Vec::new();
        for &float in &floats {
            for &other in floats.iter().chain(&INTEGERS) {
                for types in [[float, other, F, F], [other, float, F, F]].repeat(6) {
                    cases.push(random_case(rng, Mov, types));
                }
            }
        }
        cases
    });
}

#[test]
fn mixed_float_arithmetic_matches_the_host() {
    check_everywhere(|_, rng| {
        let case = |index: usize| {
            let mut types = [(); 4].map(|()| rng.choice([F, F, HF, BF]).unwrap());
            types[rng.usize(1..=2)] = F;
            random_case(rng, [Add, Mul, Mad, Cmp][index % 4], types)
        };
        (0..256).map(case).collect()
    });
}

fn assembler(arch: Arch) -> Assembler {
    let target = Target::new(arch);
    Assembler::new(&target, target.xe().unwrap())
}

#[test]
fn what_the_target_has_is_one_instruction() {
    let r = |number: u32, ty| Operand::grf(ty, 128 * number);
    let count = |arch, opcode, [dst, a, b]: [Type; 3]| {
        let mut asm = assembler(arch);
        asm.emulate(Inst::new(opcode, 1, r(1, dst), [r(2, a), r(3, b)])).unwrap();
        asm.code.len()
    };
    for arch in Arch::all().filter(|&arch| arch != Arch::Hopper) {
        let target = Target::new(arch);
        assert_eq!(count(arch, Add, [Q, Q, D]) == 1, target.has_int64(), "{arch}");
        assert_eq!(count(arch, Shl, [Q, Q, UD]) == 1, target.has_int64(), "{arch}");
        assert_eq!(count(arch, Mul, [D, D, D]) == 1, matches!(arch, Arch::Gen9 | Arch::Xe3p), "{arch}");
        assert_eq!(count(arch, Mul, [Q, D, D]) == 1, matches!(arch, Arch::Gen9 | Arch::XeHp | Arch::Xe3p), "{arch}");
        assert_eq!(count(arch, Mul, [D, W, D]), 1, "{arch}");
    }
}

#[test]
fn what_cannot_be_emulated_is_refused_and_leaves_no_code() {
    let r = |number: u32, ty| Operand::grf(ty, 128 * number);
    let cases = [
        (Inst::new(Add, 8, r(1, Q), [r(2, Q), r(3, Q)]).saturated(), "no saturation"),
        (Inst::new(Mov, 8, r(1, DF), [r(2, D)]), "no such type"),
        (Inst::new(Shl, 8, r(1, F), [r(2, F), r(3, F)]), "does not take these types"),
        (Inst::new(Add, 3, r(1, D), [r(2, D), r(3, D)]), "execution size"),
        (Inst::new(Add, 8, r(1, D), [r(2, D), Operand::NULL]), "null"),
    ];
    for (inst, rule) in cases {
        let mut asm = assembler(Arch::XeLp);
        let message = asm.emulate(inst).unwrap_err().to_string();
        assert!(message.contains(rule) && message.contains(inst.opcode.mnemonic()) && asm.code.is_empty(), "{message}");
    }
}

#[test]
fn queries_tell_what_needs_no_emulation() {
    let (old, new) = (assembler(Arch::Gen9), assembler(Arch::XeHpc));
    let r = |number: u32, ty| Operand::grf(ty, 128 * number);
    assert_eq!([&[UW, UD][..], &[F, F, F], &[F, D], &[UB]].map(execution_type), [Some(D), Some(F), None, Some(B)]);
    assert_eq!([1, 2].map(|stride| supports_execution_type(&r(1, W).strided(stride), D)), [false, true]);
    assert_eq!([&old, &new].map(|asm| asm.supports_operand(8, r(1, B), Position::Src1)), [true, false]);
    assert_eq!([&old, &new].map(|asm| asm.supports_operand(32, r(1, D), Position::Dst)), [false, true]);
    assert_eq!([&old, &new].map(|asm| asm.supports_signature(8, r(1, Q), &[r(2, D)])), [true, false]);
    assert_eq!([&old, &new].map(|asm| asm.supports_signature(8, r(1, D), &[r(2, D); 3])), [false, true]);
}

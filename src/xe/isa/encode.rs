//! Legal instructions to bytes. Bit positions are those of the generations with 64-byte registers.

use super::{File, Illegal, Inst, Opcode, Operand, Predicate, Type};
use crate::target::Target;

pub const INSTRUCTION_BYTES: usize = 16;
const GRF_BYTES: u32 = 64;

pub fn encode(target: &Target, code: &[Inst]) -> Result<Vec<u8>, Illegal> {
    let mut bytes = Vec::with_capacity(code.len() * INSTRUCTION_BYTES);
    let (mut labels, mut jumps) = (Vec::new(), Vec::new());
    for inst in code {
        match inst.opcode {
            Opcode::Label(label) => {
                labels.resize(labels.len().max(label.0 as usize + 1), None);
                labels[label.0 as usize] = Some(bytes.len());
                continue;
            }
            Opcode::Jmpi(label) => jumps.push((bytes.len(), label, inst.origin)),
            _ => {}
        }
        bytes.extend_from_slice(&instruction(target, inst).to_le_bytes());
    }
    for (at, label, origin) in jumps {
        let Some(&Some(target)) = labels.get(label.0 as usize) else {
            return Err(Illegal { origin, message: format!("label L{} is not bound", label.0) });
        };
        bytes[at + 12..at + 16].copy_from_slice(&(target as i32 - at as i32).to_le_bytes());
    }
    Ok(bytes)
}

/// `value` with its lowest bit at `position`.
fn field(position: u32, value: impl Into<u128>) -> u128 {
    value.into() << position
}

fn instruction(target: &Target, inst: &Inst) -> u128 {
    let (code, sources) = (inst.opcode.row().code, inst.opcode.source_count());
    let opcode = if code < 0x20 && !matches!(inst.opcode, Opcode::Sync(_)) { code | 0x60 } else { code };
    let common = field(0, opcode)
        | field(8, inst.annotation(target, inst.swsb).map_or(0, |(bits, _)| bits))
        | field(18, inst.lanes.ilog2())
        | field(21, inst.flag.0)
        | field(26, inst.predicate.is_some())
        | field(28, inst.predicate == Some(Predicate::IfClear))
        | field(31, true) // NoMask
        | field(32, inst.atomic)
        | field(34, inst.saturate)
        | field(92, inst.condition.map_or(0, |condition| condition as u8));
    common
        | match inst.opcode {
            Opcode::Send(_) => send(inst),
            Opcode::Dpas { rows, .. } => ternary_registers(inst) | field(43, rows - 1) | field(48, 8u32.ilog2()),
            Opcode::Jmpi(_) => field(46, true),
            Opcode::Sync(kind) => {
                let mask = if inst.src[0].is_immediate() { basic_source_0(&inst.src[0], 1) } else { 0 };
                field(48, stride_code(1)) | field(92, kind as u8) | mask
            }
            _ if sources == 3 => ternary_registers(inst) | ternary_regions(inst),
            _ => basic(inst, sources),
        }
}

fn type_code(ty: Type) -> u8 {
    if ty == Type::UV { 0 } else { ty as u8 }
}

/// 0 for 0, and then the powers of two in turn.
fn stride_code(stride: u8) -> u32 {
    u8::BITS - stride.leading_zeros()
}

fn register_number(operand: &Operand) -> u32 {
    match operand.file {
        File::Accumulator => 0x20,
        File::Control => 0x80,
        File::Grf => operand.offset() / GRF_BYTES,
        _ => 0,
    }
}

/// The 16 bits that every format has for a register: room for a stride, then file, word offset and number.
fn register(operand: &Operand) -> u32 {
    u32::from(operand.file == File::Grf) << 2 | (operand.offset() % GRF_BYTES / 2) << 3 | register_number(operand) << 8
}

fn modifiers(operand: &Operand) -> u8 {
    u8::from(operand.negated) << 1
}

/// A word is repeated in both halves.
fn immediate_dword(operand: &Operand) -> u32 {
    if operand.ty.bytes() == 2 && operand.ty != Type::UV { operand.bits as u32 * 0x1_0001 } else { operand.bits as u32 }
}

/// With the region `<stride;1,0>`.
fn basic_register(operand: &Operand, lanes: u8) -> u32 {
    register(operand) | stride_code(operand.source_stride(lanes)) << 20 | (operand.offset() & 1) << 23
}

fn basic_source_0(source: &Operand, lanes: u8) -> u128 {
    field(40, type_code(source.ty))
        | match source.file {
            File::Immediate => field(46, true) | field(64, source.bits >> 32) | field(96, immediate_dword(source)),
            _ => field(44, modifiers(source)) | field(64, basic_register(source, lanes)),
        }
}

fn basic(inst: &Inst, sources: usize) -> u128 {
    let (dst, second) = (&inst.dst, &inst.src[1]);
    let unary = field(33, dst.offset() & 1)
        | field(36, type_code(dst.ty))
        | field(48, register(dst) | stride_code(dst.destination_stride()))
        | basic_source_0(&inst.src[0], inst.lanes);
    let with_second = unary | field(88, type_code(second.ty));
    match second.file {
        _ if sources == 1 => unary,
        File::Immediate => with_second | field(47, true) | field(96, immediate_dword(second)),
        _ => with_second | field(96, basic_register(second, inst.lanes)) | field(120, modifiers(second)),
    }
}

fn ternary_registers(inst: &Inst) -> u128 {
    let [first, second, third] = &inst.src;
    let operand = |source: &Operand| if source.is_immediate() { source.bits as u32 } else { register(source) };
    // One bit, the destination's, says whether all four types are floats.
    field(36, type_code(inst.dst.ty))
        | field(40, type_code(first.ty) & 7)
        | field(88, type_code(second.ty) & 7)
        | field(80, type_code(third.ty) & 7)
        | field(46, first.is_immediate())
        | field(47, third.is_immediate())
        | field(48, register(&inst.dst))
        | field(64, operand(first))
        | field(96, operand(second))
        | field(112, operand(third))
}

/// The first two sources have `<stride;0>` with a stride of 0 or 1, and the third has `<stride>`.
fn ternary_regions(inst: &Inst) -> u128 {
    let [first, second, third] = &inst.src;
    field(48, inst.dst.destination_stride().ilog2())
        | field(35, first.source_stride(inst.lanes))
        | field(83, second.source_stride(inst.lanes))
        | field(112, stride_code(third.source_stride(inst.lanes)))
        | field(44, modifiers(first))
        | field(86, modifiers(second))
        | field(84, modifiers(third))
}

fn send(inst: &Inst) -> u128 {
    let Opcode::Send(message) = inst.opcode else { return 0 };
    // Each descriptor is scattered in pieces: (its lowest bit, width, position in the instruction).
    let scatter = |descriptor: u32, pieces: &[(u32, u32, u32)]| {
        pieces.iter().fold(0, |all, &(low, width, at)| all | field(at, descriptor >> low & ((1 << width) - 1)))
    };
    let payload = |operand: &Operand, at: u32| field(at, register(operand));
    field(34, message.ends_thread)
        | field(92, message.shared_function)
        | field(99, message.data_registers)
        | scatter(message.descriptor, &[(0, 11, 81), (11, 9, 113), (20, 5, 51), (25, 5, 67), (30, 2, 122)])
        | scatter(message.extended, &[(11, 13, 35), (24, 2, 64), (26, 2, 96), (28, 4, 124)])
        | payload(&inst.dst, 48)
        | payload(&inst.src[0], 64)
        | payload(&inst.src[1], 96)
}

impl Operand {
    /// A single lane's source must be written as a scalar.
    pub(super) fn source_stride(&self, lanes: u8) -> u8 {
        if lanes == 1 { 0 } else { self.stride }
    }

    /// A destination's stride cannot be 0.
    pub(super) fn destination_stride(&self) -> u8 {
        self.stride.max(1)
    }
}

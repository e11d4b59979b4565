//! The bit layouts of Gen9 and Gen11.

use super::{field, scatter};
use crate::target::Arch;
use crate::xe::isa::form::{Form, stride_code};
use crate::xe::isa::{Branch, File, Inst, Message, Opcode, Operand, Options, Predicate, SendForm, Type, Type::*};

const ALIGN_16: u128 = 1 << 8;
const IMMEDIATE_FILE: u32 = 3;
const IP: Operand = Operand::arf(File::InstructionPointer, 0, UD);
/// Align16 swizzles, two bits for each of four channels.
const XYZW: u32 = 0b11_10_01_00;
const XYXY: u32 = 0b01_00_01_00;
const ZWZW: u32 = 0b11_10_11_10;

pub(super) fn instruction(form: &Form, inst: &Inst) -> u128 {
    let opcode = form.opcode(inst);
    let (mut code, mut lanes) = (opcode.row().code, inst.lanes);
    let operands = match *opcode {
        Opcode::Nop | Opcode::Illegal => return field(0, code) | option(inst, Options::BREAKPOINT, 30),
        Opcode::Send(message) => {
            let is_split = message.is_split();
            code += u8::from(message.is_conditional) + 2 * u8::from(is_split);
            send(form, inst, &message, is_split)
        }
        Opcode::Jmpi(_) => branch(form, inst, Branch::Jmpi),
        Opcode::Branch { kind, .. } | Opcode::Jump(kind) => branch(form, inst, kind),
        Opcode::Wait => destination(form, &inst.src[0], 1) | source(form, inst, 0, &inst.src[0]),
        _ if opcode.source_count() < 3 => basic(form, inst),
        _ if form.arch == Arch::Gen11 => ternary(form, inst),
        _ => {
            // A single lane is one enabled channel of a whole vector of four.
            if lanes == 1 {
                lanes = if inst.dst.ty == DF { 2 } else { 4 };
            }
            ternary_align_16(form, inst)
        }
    };
    let group = inst.predicate.and(form.predicate_group(inst)).map_or(0, |group| group as u32);
    operands
        | field(0, code)
        | option(inst, Options::NO_DEPENDENCY_CLEAR, 9)
        | option(inst, Options::NO_DEPENDENCY_CHECK, 10)
        | field(11, inst.channel_offset / 4)
        | field(14, inst.atomic)
        | field(15, form.switches_thread(inst))
        | field(14, 3 * u32::from(inst.options.contains(Options::NO_PREEMPT)))
        | field(16, group)
        | field(20, inst.predicate == Some(Predicate::IfClear))
        | field(21, lanes.trailing_zeros())
        | field(24, inst.function_code())
        | field(28, form.enables_accumulator_write(inst))
        | option(inst, Options::BRANCH_CONTROL | Options::NO_SOURCE_DEPENDENCY, 28)
        | option(inst, Options::BREAKPOINT, 30)
        | field(31, inst.saturate)
        | field(32, inst.flag_code())
        | field(34, inst.ignores_mask())
}

fn option(inst: &Inst, options: Options, position: u32) -> u128 {
    field(position, inst.options.intersects(options))
}

#[inline(always)]
fn type_code(form: &Form, operand: &Operand) -> u32 {
    // For a register on Gen9, an immediate on Gen9, and either on Gen11.
    let codes = match operand.ty {
        D => [1, 1, 1],
        UW => [2, 2, 2],
        W => [3, 3, 3],
        UB | UV => [4, 4, 4],
        B => [5, 5, 5],
        V => [6, 6, 5],
        VF => [5, 5, 11],
        DF => [6, 10, 10],
        F => [7, 7, 9],
        UQ => [8, 8, 6],
        Q => [9, 9, 7],
        HF => [10, 11, 8],
        _ => [0; 3],
    };
    codes[if form.arch == Arch::Gen11 { 2 } else { usize::from(operand.is_immediate()) }]
}

/// Two bits of file, and four of type.
#[inline(always)]
fn file_and_type(form: &Form, operand: &Operand) -> u32 {
    let file = match operand.file {
        File::Grf | File::Indirect => 1,
        File::Immediate => IMMEDIATE_FILE,
        _ => 0,
    };
    file | type_code(form, operand) << 2
}

/// The 13 bits of a place, and in bit 15 whether it is indirect.
#[inline(always)]
fn place(form: &Form, operand: &Operand) -> u32 {
    match operand.file {
        File::Indirect => operand.offset() & 0x1ff | (operand.register_number() & 15) << 9 | 1 << 15,
        _ => form.subregister(operand) & 31 | form.register_code(operand) << 5,
    }
}

/// The sign of an indirect operand's offset, which is kept apart.
fn is_before_address(operand: &Operand) -> bool {
    operand.file == File::Indirect && operand.offset() & 0x200 != 0
}

#[inline(always)]
fn destination(form: &Form, dst: &Operand, stride: u8) -> u128 {
    field(35, file_and_type(form, dst))
        | field(47, is_before_address(dst))
        | field(48, place(form, dst) | stride_code(stride) << 13)
}

fn region(row_stride: u8, width: u8, stride: u8) -> u32 {
    let rows = if row_stride == Operand::ADDRESS_PER_ROW { 15 } else { stride_code(row_stride) };
    stride_code(stride) << 16 | width.trailing_zeros() << 18 | rows << 21
}

#[inline(always)]
fn source(form: &Form, inst: &Inst, index: usize, source: &Operand) -> u128 {
    // Where the file and type, the rest, and the offset's sign are.
    let [kind, rest, sign] = [[41, 64, 95], [89, 96, 121]][index];
    let shape = form.region(inst, source);
    field(kind, file_and_type(form, source))
        | match source.file {
            File::Immediate if source.ty.bytes() == 8 => field(64, source.bits),
            File::Immediate => field(96, source.immediate_dword()),
            _ => {
                let shape = region(shape.row_stride, shape.width, shape.stride);
                field(rest, place(form, source) | source.modifier_code() << 13 | shape)
                    | field(sign, is_before_address(source))
            }
        }
}

fn basic(form: &Form, inst: &Inst) -> u128 {
    if inst.is_macro() {
        return math_macro(form, inst);
    }
    let unary = destination(form, &inst.dst, form.destination_stride(inst)) | source(form, inst, 0, &inst.src[0]);
    if form.source_count(inst) == 2 { unary | source(form, inst, 1, &inst.src[1]) } else { unary }
}

/// Only Gen9 has these. In Align16 mode, the accumulator takes the place of the swizzle.
fn math_macro(form: &Form, inst: &Inst) -> u128 {
    let place = |operand: &Operand| form.register_code(operand) << 5 | u32::from(operand.macro_accumulator);
    let source = |(source, (kind, rest)): (&Operand, (u32, u32))| {
        let rows = stride_code(if source.ty == DF { 2 } else { 4 });
        field(kind, file_and_type(form, source))
            | field(rest, place(source) | source.modifier_code() << 13 | rows << 21)
    };
    let dst = ALIGN_16 | field(35, file_and_type(form, &inst.dst)) | field(48, place(&inst.dst));
    inst.sources().iter().zip([(41, 64), (89, 96)]).map(source).fold(dst, |all, source| all | source)
}

/// Each source has 21 bits, from bit 64 on, and two for its modifiers, from bit 37 on.
fn ternary_sources(inst: &Inst, bits: impl Fn(usize, &Operand) -> u32) -> u128 {
    (0..3).fold(0, |all, index| {
        let (source, step) = (&inst.src[index], index as u32);
        all | field(64 + 21 * step, bits(index, source)) | field(37 + 2 * step, source.modifier_code())
    })
}

/// Gen11's.
fn ternary(form: &Form, inst: &Inst) -> u128 {
    let (dst, [first, second, third]) = (&inst.dst, &inst.src);
    let sources = ternary_sources(inst, |index, source| {
        let ty = type_code(form, source) & 7;
        if source.is_immediate() {
            return ty | u32::from(source.bits as u16) << 3;
        }
        let (row_stride, stride) = form.ternary_region(inst, index).map_or((0, 0), |it| (it.row_stride, it.stride));
        ty | stride_code(row_stride / 2) << 3 | stride_code(stride) << 5 | (place(form, source) & 0x1fff) << 7
    });
    sources
        | field(35, dst.ty.is_float())
        | field(36, dst.file != File::Grf)
        | field(43, first.is_immediate())
        | field(44, second.file != File::Grf)
        | field(45, third.is_immediate())
        | field(46, type_code(form, dst) & 7)
        | field(49, form.destination_stride(inst) == 2)
        | field(51, place(form, dst) & 0x1fff)
}

/// Gen9's. A source is packed, or one element that is replicated.
fn ternary_align_16(form: &Form, inst: &Inst) -> u128 {
    let (dst, [first, second, third]) = (&inst.dst, &inst.src);
    let type_code = |ty: Type| [F, D, UD, DF, HF].iter().position(|&known| known == ty).unwrap_or(0) as u32;
    let sources = ternary_sources(inst, |_, source| {
        let offset = form.subregister(source) & 31;
        let (is_replicated, swizzle, offset) = match source.linear_stride(inst.lanes.into()) {
            _ if inst.is_macro() => (false, source.macro_accumulator.into(), 0),
            Some(0) if source.ty == DF => (false, if offset & 8 == 0 { XYXY } else { ZWZW }, offset & 16),
            stride => (stride == Some(0), XYZW, offset),
        };
        u32::from(is_replicated)
            | swizzle << 1
            | offset >> 2 << 9
            | form.register_code(source) << 12
            | (offset & 2) << 19
    });
    let offset = form.subregister(dst) & 31;
    let (channels, offset) = match (inst.lanes, dst.ty) {
        _ if inst.is_macro() => (dst.macro_accumulator.into(), 0),
        (1, DF) => (3 << (offset / 4 % 4), offset & 16),
        (1, ty) => (1 << (offset / ty.bytes() % 4), offset & !(4 * ty.bytes() - 1)),
        _ => (15u32, offset),
    };
    ALIGN_16
        | sources
        | field(35, third.ty == HF)
        | field(36, second.ty == HF)
        | field(43, type_code(first.ty))
        | field(46, type_code(dst.ty))
        | field(49, channels)
        | field(53, offset >> 2)
        | field(56, form.register_code(dst))
}

fn send(form: &Form, inst: &Inst, message: &Message, is_split: bool) -> u128 {
    let [dst, address, data] = [&inst.dst, &inst.src[0], &inst.src[1]];
    let [descriptor_register, extended_register] = message.indirect;
    let common = field(35, dst.file == File::Grf)
        | field(53, form.register_code(dst))
        | field(69, form.register_code(address))
        | field(127, message.ends_thread);
    let (function, descriptor) = (field(24, message.shared_function), field(96, message.descriptor));
    if !is_split {
        let extended = scatter(message.extended, [(16, 4, 64), (20, 4, 80), (24, 4, 85), (28, 4, 91)]);
        let descriptor = match descriptor_register {
            Some(_) => field(96, place(form, &Operand::arf(File::Address, 0, UD))),
            None => field(89, IMMEDIATE_FILE) | descriptor,
        };
        return common | function | field(41, true) | field(61, stride_code(1)) | extended | descriptor;
    }
    // An extended descriptor in a register also holds the shared function and the data's length.
    let extended = match extended_register {
        Some(dword) => field(61, true) | field(80, dword),
        None => function | field(64, message.data_registers) | field(80, message.extended >> 16),
    };
    common
        | field(36, data.file == File::Grf)
        | field(44, form.register_code(data))
        | extended
        | if descriptor_register.is_some() { field(77, true) } else { descriptor }
}

/// The labels' offsets are filled in later.
fn branch(form: &Form, inst: &Inst, kind: Branch) -> u128 {
    let target = match inst.opcode {
        Opcode::Jump(_) => inst.src[0].typed(D).strided(0),
        _ => Operand::immediate(D, 0),
    };
    let pair = || field(41, file_and_type(form, &target)) | field(64, place(form, &target) | region(2, 2, 1));
    let (first, second) = (|| source(form, inst, 0, &target), || source(form, inst, 1, &target));
    let (dst, sources) = match kind {
        Branch::Jmpi => (IP, source(form, inst, 0, &IP.strided(0)) | second()),
        Branch::Call | Branch::CallAbsolute => {
            // IGA: the unused src0 needs these regions all the same.
            let unused = match (form.arch, kind) {
                (Arch::Gen9, _) => region(2, 2, 1),
                (_, Branch::Call) => region(2, 4, 1),
                _ => 0,
            };
            (inst.dst.typed(D), field(64, unused) | second())
        }
        Branch::Return => (Operand::NULL, pair()),
        Branch::Converging if !target.is_immediate() => (IP.typed(D), pair()),
        Branch::Converging | Branch::Diverging => (IP.typed(D), first()),
        _ if kind.has_uip() => (Operand::NULL, first()),
        _ => (Operand::NULL, second()),
    };
    destination(form, &dst, 1) | sources
}

impl Message {
    /// Only `sends` has a second source, or an extended descriptor in a register.
    pub(in crate::xe::isa) fn is_split(&self) -> bool {
        self.form == SendForm::Sends || self.data_registers > 0 || self.indirect[1].is_some()
    }
}

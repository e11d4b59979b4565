//! The bit layouts from XeLP on.
//!
//! XeHPC widened the annotation, and counts subregisters in words, with the odd byte's bit elsewhere. Xe3P gave up
//! `src1`'s region, and a bit of `src0`'s type, for the ninth bits of register numbers.

use super::{field, scatter};
use crate::target::{Arch, Encoding};
use crate::xe::isa::form::{Form, stride_code};
use crate::xe::isa::message::function::UNTYPED_GLOBAL_MEMORY;
use crate::xe::isa::{
    Branch, Condition, Downscale, File, Inst, Message, Opcode, Operand, Options, Predicate, SendForm, Type,
};

/// The code of `nop`, after which XeLP put those that had been below 0x20.
const MOVED: u8 = 0x60;
const SENDG: u8 = 0x33;
const SENDGX: u8 = 0x35;
/// `sendgx` has no bits for files.
const SENDGX_NULL: u32 = 511;

pub(super) fn instruction(form: &Form, inst: &Inst) -> u128 {
    let opcode = form.opcode(inst);
    let row = opcode.row();
    let mut code = if row.code < 0x20 { row.code | MOVED } else { row.code };
    let operands = match *opcode {
        Opcode::Illegal => return 0,
        Opcode::Nop => {
            return field(0, MOVED) | field(8, annotation(form, inst)) | option(inst, Options::BREAKPOINT, 30);
        }
        Opcode::Send(message) => {
            let is_extended = message.form == SendForm::Sendgx || form.needs_sendgx(inst);
            if message.is_wide() {
                code = if is_extended { SENDGX } else { SENDG };
            }
            code += u8::from(message.is_conditional);
            field(92, message.shared_function)
                | if !message.is_wide() { send(form, inst, &message) } else { sendg(form, inst, &message, is_extended) }
        }
        Opcode::Jmpi(_) => branch(form, inst, Branch::Jmpi),
        Opcode::Branch { kind, .. } | Opcode::Jump(kind) => branch(form, inst, kind),
        Opcode::Sync(_) => {
            code = row.code;
            sync(form, inst)
        }
        Opcode::Dpas { rows, depth } | Opcode::Dpasw { rows, depth } => {
            systolic(form, inst, depth) | field(43, rows.wrapping_sub(1))
        }
        Opcode::Bdpas { scales, .. } => systolic(form, inst, 8) | block_scales(scales),
        _ if row.sources == 3 => ternary_registers(form, inst) | ternary_regions(form, inst) | ternary_function(inst),
        // `movi` has a second source, which may be null.
        _ => basic(form, inst, row.sources == 2 || matches!(opcode, Opcode::Movi)),
    };
    operands | field(0, code) | common(form, inst)
}

fn option(inst: &Inst, options: Options, position: u32) -> u128 {
    field(position, inst.options.intersects(options))
}

fn annotation(form: &Form, inst: &Inst) -> u16 {
    inst.annotation(form.target, inst.swsb).map_or(0, |(bits, _)| bits)
}

/// The fields that all formats share, which end at bit 34.
fn common(form: &Form, inst: &Inst) -> u128 {
    let (size, offset, is_narrow) =
        (inst.lanes.trailing_zeros(), u32::from(inst.channel_offset), form.encoding == Encoding::XeLp);
    let flag = inst.flag_code();
    let mut low = if is_narrow {
        size << 16 | (offset / 4) << 19 | flag << 22
    } else {
        size << 18 | flag << 21 | (offset / 8) << 24
    };
    if let Some(predicate) = inst.predicate {
        let group = form.predicate_group(inst).map_or(0, |group| group as u32);
        low |=
            if is_narrow { group << 24 } else { (group & 3) << 26 } | u32::from(predicate == Predicate::IfClear) << 28;
    }
    low |= u32::from(annotation(form, inst)) << 8 | u32::from(inst.ignores_mask()) << 31;
    let has_control = form.enables_accumulator_write(inst)
        | inst.options.intersects(Options::BRANCH_CONTROL | Options::SERIALIZE | Options::FORWARD);
    field(0, low)
        | option(inst, Options::BREAKPOINT, 30)
        | field(32, inst.atomic)
        | field(33, has_control)
        | field(34, inst.saturate)
}

fn type_code(ty: Type) -> u32 {
    // A vector immediate has the code of a byte type, of which there are no immediates.
    ty as u32 & if ty.is_vector() { 12 } else { 15 }
}

/// An operand's place, in the three parts that the formats keep apart.
#[derive(Clone, Copy)]
struct Place {
    /// Room for a stride, and then the file, subregister and number, or the offset and the word of a0.
    bits: u32,
    is_odd_byte: bool,
    /// Xe3P: the ninth bit of the number, or the fifth of the word of a0.
    is_high: bool,
}

#[inline(always)]
fn place(form: &Form, inst: &Inst, operand: &Operand) -> Place {
    let halving = form.grf_shift - 5;
    let (number, offset) = match operand.file {
        File::Grf => (operand.offset() >> form.grf_shift, operand.offset() & (form.grf_bytes - 1)),
        File::Indirect => {
            let bits = (operand.offset() >> halving & 0x3ff) << 2 | (operand.register_number() & 15) << 12;
            return Place {
                bits,
                is_odd_byte: operand.offset() & halving != 0,
                is_high: operand.register_number() >= 16,
            };
        }
        _ => (form.register_code(operand), form.subregister(operand)),
    };
    let subregister = if inst.is_macro() { operand.macro_accumulator.into() } else { offset >> halving };
    let bits = u32::from(operand.file == File::Grf) << 2 | (subregister & 31) << 3 | (number & 0xff) << 8;
    Place { bits, is_odd_byte: offset & halving != 0, is_high: number > 255 }
}

/// The 24 bits of a register source of an instruction with one or two.
#[inline(always)]
fn source(form: &Form, inst: &Inst, source: &Operand, place: Place) -> u32 {
    let region = form.region(inst, source);
    let rows = match region.row_stride {
        Operand::ADDRESS_PER_ROW if form.encoding == Encoding::XeLp => 15,
        Operand::ADDRESS_PER_ROW => 7,
        row_stride => stride_code(row_stride),
    };
    place.bits
        | stride_code(region.stride)
        | u32::from(source.file == File::Indirect) << 16
        | region.width.trailing_zeros() << 17
        | rows << 20
        | u32::from(place.is_odd_byte) << 23
}

fn immediate(source: &Operand) -> u128 {
    field(96, source.immediate_dword()) | if source.ty.bytes() == 8 { field(64, source.bits >> 32) } else { 0 }
}

#[inline(always)]
fn basic(form: &Form, inst: &Inst, is_binary: bool) -> u128 {
    let [first, second, _] = &inst.src;
    let (to, from) = (place(form, inst, &inst.dst), place(form, inst, first));
    let is_xe3p = form.encoding == Encoding::Xe3p;
    let shares_float_bit = is_xe3p && (is_binary || matches!(inst.opcode, Opcode::Math(_)));
    let head = field(33, to.is_odd_byte)
        | field(35, inst.dst.file == File::Indirect)
        | field(36, type_code(inst.dst.ty))
        | field(40, type_code(first.ty) & if shares_float_bit { 7 } else { 15 })
        | field(48, to.bits | stride_code(form.destination_stride(inst)))
        | field(92, inst.function_code());
    if first.is_immediate() {
        return head | field(44, to.is_high) | field(46, true) | immediate(first);
    }
    let unary = head | field(44, first.modifier_code()) | field(64, source(form, inst, first, from));
    if is_binary && second.is_immediate() {
        let high_bits = field(43, from.is_high) | field(46, to.is_high);
        return unary | high_bits | field(47, true) | field(88, type_code(second.ty)) | immediate(second);
    }
    let unary = unary | field(96, to.is_high) | field(97, from.is_high);
    if !is_binary {
        return unary;
    }
    let other = place(form, inst, second);
    let register = match is_xe3p {
        false => source(form, inst, second, other),
        true => {
            let is_scalar = second.linear_stride(inst.lanes.into()) == Some(0);
            other.bits
                | u32::from(second.file == File::Indirect) << 16
                | u32::from(is_scalar) << 20
                | u32::from(other.is_odd_byte) << 23
        }
    };
    unary
        | field(88, type_code(second.ty))
        | field(96, register)
        | field(120, second.modifier_code())
        | field(122, other.is_high)
}

#[inline(always)]
fn ternary_registers(form: &Form, inst: &Inst) -> u128 {
    let [first, second, third] = &inst.src;
    let operand = |operand: &Operand, position: u32, high_bit: u32| match operand.file {
        File::Immediate => field(position, operand.bits as u16),
        _ => {
            let place = place(form, inst, operand);
            field(position, place.bits) | field(high_bit, place.is_high)
        }
    };
    // One bit, the destination's, says whether all four types are floats.
    field(36, type_code(inst.dst.ty))
        | field(40, type_code(first.ty) & 7)
        | field(88, type_code(second.ty) & 7)
        | field(80, type_code(third.ty) & 7)
        | field(46, first.is_immediate())
        | field(47, third.is_immediate())
        | operand(&inst.dst, 48, 96)
        | operand(first, 64, 97)
        | operand(second, 96, 83)
        | operand(third, 112, 91)
}

fn ternary_regions(form: &Form, inst: &Inst) -> u128 {
    // The row strides 0, 1, 4 and 8 have the codes 0 to 3.
    let codes = |index: usize| match form.ternary_region(inst, index) {
        Some(region) if !inst.src[index].is_immediate() => {
            (stride_code(region.row_stride) - u32::from(region.row_stride > 2), stride_code(region.stride))
        }
        _ => (0, 0),
    };
    let (first, second, third) = (codes(0), codes(1), codes(2));
    let second = match form.encoding {
        Encoding::Xe3p => field(49, second == (0, 0)),
        _ => scatter(second.0, [(0, 1, 83), (1, 1, 91)]) | field(96, second.1),
    };
    field(48, form.destination_stride(inst) == 2)
        | scatter(first.0, [(0, 1, 35), (1, 1, 43)])
        | field(64, first.1)
        | second
        | field(112, third.1)
}

/// `bfn` and `dnscl` keep their functions where the others have modifiers and a condition.
fn ternary_function(inst: &Inst) -> u128 {
    let function = |bits: u8| scatter(bits, [(0, 4, 84), (4, 4, 92)]);
    match inst.opcode {
        Opcode::Bfn(table) => {
            let conditions = [None, Some(Condition::Eq), Some(Condition::Gt), Some(Condition::Lt)];
            function(table)
                | field(44, conditions.iter().position(|&known| known == inst.condition).unwrap_or(0) as u32)
        }
        Opcode::Dnscl(Downscale { from, to, mode, is_stochastic }) => {
            let to = u8::from(to == Type::E2M1) | u8::from(to == Type::S4) << 1;
            function(to | u8::from(from == Type::BF) << 2 | u8::from(!is_stochastic) << 3 | mode << 4)
        }
        _ => {
            let [first, second, third] = inst.src.each_ref().map(Operand::modifier_code);
            field(44, first) | field(86, second) | field(84, third) | field(92, inst.function_code())
        }
    }
}

fn systolic(form: &Form, inst: &Inst, depth: u8) -> u128 {
    let precision = |source: &Operand| (source.ty as u32 >> 4).saturating_sub(1);
    ternary_registers(form, inst)
        | field(48, depth.trailing_zeros())
        | field(84, precision(&inst.src[2]))
        | field(86, precision(&inst.src[1]))
}

/// From the byte offsets of `bdpas`'s `src3` and `src4`.
fn block_scales([third, fourth]: [Option<u16>; 2]) -> u128 {
    let third =
        third.map(|at| field(35, true) | scatter(at, [(4, 2, 102), (6, 1, 47), (7, 2, 64), (9, 4, 92), (13, 2, 112)]));
    let fourth = fourth.map(|at| field(34, true) | scatter(at, [(3, 3, 99), (6, 4, 43), (10, 5, 115)]));
    third.unwrap_or(0) | fourth.unwrap_or(0)
}

fn sync(form: &Form, inst: &Inst) -> u128 {
    let source = &inst.src[0];
    field(48, stride_code(1))
        | field(92, inst.function_code())
        | match source.file {
            File::Null => 0,
            File::Immediate => field(40, type_code(source.ty)) | field(46, true) | immediate(source),
            _ => field(40, type_code(source.ty)) | field(64, place(form, inst, source).bits),
        }
}

/// The labels' offsets are filled in later.
fn branch(form: &Form, inst: &Inst, kind: Branch) -> u128 {
    let (to, target) = (place(form, inst, &inst.dst), &inst.src[0]);
    let dst = field(48, to.bits) | field(44, to.is_high);
    match inst.opcode {
        Opcode::Jump(_) if target.is_immediate() => dst | field(46, true) | field(96, target.bits as u32),
        Opcode::Jump(_) => {
            let from = place(form, inst, target);
            dst | field(64, from.bits) | field(45, from.is_high)
        }
        _ => dst | field(46, true) | field(47, kind.has_uip()),
    }
}

/// The file and number of the destination and of each source.
fn payloads(form: &Form, inst: &Inst) -> [(bool, u32); 3] {
    [&inst.dst, &inst.src[0], &inst.src[1]].map(|payload| (payload.file == File::Grf, form.register_code(payload)))
}

/// A gather send has no `src1`. Its length's field says where in s0 the list of registers starts.
fn data_length(inst: &Inst, message: &Message) -> u128 {
    let list = &inst.src[0];
    field(99, if list.file == File::Scalar { list.offset() / 2 } else { message.data_registers.into() })
}

fn send(form: &Form, inst: &Inst, message: &Message) -> u128 {
    let [dst, address, data] = payloads(form, inst);
    let descriptor = match message.indirect[0] {
        Some(_) => field(48, true),
        None => scatter(message.descriptor, [(0, 11, 81), (11, 9, 113), (20, 5, 51), (25, 5, 67), (30, 2, 122)]),
    };
    let extended = scatter(message.extended, [(11, 13, 35), (24, 2, 64), (26, 2, 96), (28, 4, 124)])
        | match message.indirect[1] {
            Some(dword) => {
                let length = if message.states_data_length(form) { data_length(inst, message) } else { 0 };
                field(49, true) | field(40, dword) | field(39, message.states_surface(form)) | length
            }
            None => data_length(inst, message),
        };
    field(34, message.ends_thread)
        | field(50, dst.0)
        | field(56, dst.1)
        | field(66, address.0)
        | field(72, address.1)
        | field(98, data.0)
        | field(104, data.1)
        | descriptor
        | extended
}

fn sendg(form: &Form, inst: &Inst, message: &Message, is_extended: bool) -> u128 {
    let payload = |(is_general, number): (bool, u32), file_position: u32, position: u32| {
        let number = if is_extended && !is_general { SENDGX_NULL } else { number };
        field(file_position, if is_extended { number > 255 } else { is_general }) | field(position, number & 0xff)
    };
    let ([dst, address, data], [first, second]) = (payloads(form, inst), message.indirect);
    let pieces = [(0, 16, 112), (16, 12, 80), (28, 2, 96), (30, 2, 64), (32, 8, 48), (40, 7, 36)];
    field(32, message.ends_thread)
        | payload(dst, 33, 56)
        | payload(address, 66, 72)
        | payload(data, 98, 104)
        | field(67, message.address_registers)
        | data_length(inst, message)
        | scatter(message.wide_descriptor(), pieces)
        | first.map_or(0, |qword| field(34, true) | field(43, qword))
        | second.map_or(0, |qword| field(35, true) | field(38, qword))
}

impl Message {
    /// From Xe2 an untyped message always takes its register for a surface, and has no bit to say so.
    pub(in crate::xe::isa) fn implies_surface(&self, form: &Form) -> bool {
        form.arch >= Arch::Xe2 && self.shared_function == UNTYPED_GLOBAL_MEMORY
    }

    pub(in crate::xe::isa) fn states_surface(&self, form: &Form) -> bool {
        self.is_bindless_offset && !self.implies_surface(form)
    }

    /// Otherwise the data's length is in the extended descriptor's register.
    pub(in crate::xe::isa) fn states_data_length(&self, form: &Form) -> bool {
        self.indirect[1].is_none() || self.is_bindless_offset || self.implies_surface(form)
    }
}

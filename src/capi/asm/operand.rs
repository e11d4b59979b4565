//! Operands as C writes them, in elements and with types that may be left open.

use crate::capi::boundary::{list, ngenrs_status, output};
use crate::error::{Error, Result, invalid};
use crate::xe::isa::{File, Label, Operand, Type};
use std::mem::MaybeUninit;

/// The type of an Xe operand. Its low three bits are the logarithm of its size in bits. 0 leaves it open.
pub type ngenrs_xe_type = u8;
pub const NGENRS_UB: ngenrs_xe_type = 0x03;
pub const NGENRS_UW: ngenrs_xe_type = 0x0c;
pub const NGENRS_UD: ngenrs_xe_type = 0x15;
pub const NGENRS_UQ: ngenrs_xe_type = 0x1e;
pub const NGENRS_B: ngenrs_xe_type = 0x23;
pub const NGENRS_W: ngenrs_xe_type = 0x2c;
pub const NGENRS_D: ngenrs_xe_type = 0x35;
pub const NGENRS_Q: ngenrs_xe_type = 0x3e;
pub const NGENRS_BF8: ngenrs_xe_type = 0x43;
pub const NGENRS_HF: ngenrs_xe_type = 0x4c;
pub const NGENRS_F: ngenrs_xe_type = 0x55;
pub const NGENRS_DF: ngenrs_xe_type = 0x5e;
pub const NGENRS_HF8: ngenrs_xe_type = 0x63;
pub const NGENRS_BF: ngenrs_xe_type = 0x6c;
pub const NGENRS_TF32: ngenrs_xe_type = 0x75;
pub const NGENRS_UV: ngenrs_xe_type = 0x7c;
pub const NGENRS_V: ngenrs_xe_type = 0x84;
pub const NGENRS_VF: ngenrs_xe_type = 0x8d;
pub const NGENRS_U4: ngenrs_xe_type = 0x92;
pub const NGENRS_S4: ngenrs_xe_type = 0x9a;
pub const NGENRS_E3M0: ngenrs_xe_type = 0xa2;
pub const NGENRS_U2: ngenrs_xe_type = 0xa9;
pub const NGENRS_S2: ngenrs_xe_type = 0xb1;
pub const NGENRS_E2M1: ngenrs_xe_type = 0xba;

#[rustfmt::skip]
const TYPES: [(ngenrs_xe_type, Type); 24] = [
    (NGENRS_UB, Type::UB), (NGENRS_UW, Type::UW), (NGENRS_UD, Type::UD), (NGENRS_UQ, Type::UQ),
    (NGENRS_B, Type::B), (NGENRS_W, Type::W), (NGENRS_D, Type::D), (NGENRS_Q, Type::Q),
    (NGENRS_BF8, Type::BF8), (NGENRS_HF, Type::HF), (NGENRS_F, Type::F), (NGENRS_DF, Type::DF),
    (NGENRS_HF8, Type::HF8), (NGENRS_BF, Type::BF), (NGENRS_TF32, Type::TF32), (NGENRS_UV, Type::UV),
    (NGENRS_V, Type::V), (NGENRS_VF, Type::VF), (NGENRS_U4, Type::U4), (NGENRS_S4, Type::S4),
    (NGENRS_E3M0, Type::E3M0), (NGENRS_U2, Type::U2), (NGENRS_S2, Type::S2), (NGENRS_E2M1, Type::E2M1),
];

/// What an operand is.
pub type ngenrs_file = u8;
/// No operand. A function that fails gives this.
pub const NGENRS_FILE_NONE: ngenrs_file = 0;
pub const NGENRS_FILE_GRF: ngenrs_file = 1;
/// `value` has the bits.
pub const NGENRS_FILE_IMMEDIATE: ngenrs_file = 2;
/// An immediate of the narrowest type that holds `value`, which is a `NGENRS_Q` or a `NGENRS_UQ`.
pub const NGENRS_FILE_INTEGER: ngenrs_file = 3;
/// General registers, `value` bytes after the address in word `number` of a0.
pub const NGENRS_FILE_INDIRECT: ngenrs_file = 4;
pub const NGENRS_FILE_LABEL: ngenrs_file = 5;
pub const NGENRS_FILE_NULL: ngenrs_file = 6;
pub const NGENRS_FILE_ADDRESS: ngenrs_file = 7;
pub const NGENRS_FILE_ACCUMULATOR: ngenrs_file = 8;
pub const NGENRS_FILE_FLAG: ngenrs_file = 9;
pub const NGENRS_FILE_CHANNEL_ENABLE: ngenrs_file = 10;
pub const NGENRS_FILE_MESSAGE_CONTROL: ngenrs_file = 11;
pub const NGENRS_FILE_STACK_POINTER: ngenrs_file = 12;
pub const NGENRS_FILE_SCALAR: ngenrs_file = 13;
pub const NGENRS_FILE_STATE: ngenrs_file = 14;
pub const NGENRS_FILE_CONTROL: ngenrs_file = 15;
pub const NGENRS_FILE_NOTIFICATION: ngenrs_file = 16;
pub const NGENRS_FILE_INSTRUCTION_POINTER: ngenrs_file = 17;
pub const NGENRS_FILE_THREAD_DEPENDENCY: ngenrs_file = 18;
pub const NGENRS_FILE_TIMESTAMP: ngenrs_file = 19;
pub const NGENRS_FILE_FLOW_CONTROL: ngenrs_file = 20;
pub const NGENRS_FILE_DEBUG: ngenrs_file = 21;

const ARCHITECTURE_FILES: [(ngenrs_file, File); 15] = [
    (NGENRS_FILE_ADDRESS, File::Address),
    (NGENRS_FILE_ACCUMULATOR, File::Accumulator),
    (NGENRS_FILE_FLAG, File::Flag),
    (NGENRS_FILE_CHANNEL_ENABLE, File::ChannelEnable),
    (NGENRS_FILE_MESSAGE_CONTROL, File::MessageControl),
    (NGENRS_FILE_STACK_POINTER, File::StackPointer),
    (NGENRS_FILE_SCALAR, File::Scalar),
    (NGENRS_FILE_STATE, File::State),
    (NGENRS_FILE_CONTROL, File::Control),
    (NGENRS_FILE_NOTIFICATION, File::Notification),
    (NGENRS_FILE_INSTRUCTION_POINTER, File::InstructionPointer),
    (NGENRS_FILE_THREAD_DEPENDENCY, File::ThreadDependency),
    (NGENRS_FILE_TIMESTAMP, File::Timestamp),
    (NGENRS_FILE_FLOW_CONTROL, File::FlowControl),
    (NGENRS_FILE_DEBUG, File::Debug),
];

/// Bits of an operand's `modifiers`.
pub const NGENRS_NEGATED: u8 = 1;
pub const NGENRS_ABSOLUTE: u8 = 2;
/// As the `row_stride` of an indirect source: each row has the next word of a0.
pub const NGENRS_ADDRESS_PER_ROW: i16 = -1;

/// A register, an immediate or a label. `ngenrs/asm.h` has functions that make them.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct ngenrs_xe_operand {
    pub file: ngenrs_file,
    pub element_type: ngenrs_xe_type,
    pub modifiers: u8,
    /// 1 to 8 for mme0 to mme7, on an operand of `madm`, `math.invm` or `math.rsqtm`.
    pub macro_accumulator: u8,
    /// Of the register or the label.
    pub number: i32,
    /// The region `<row_stride;width,stride>`, in elements. With a `width` of 0 it has one dimension.
    pub row_stride: i16,
    pub width: i16,
    pub stride: i16,
    /// How many registers a range has, or 0.
    pub registers: i16,
    /// A register's first element.
    pub value: i64,
}

#[inline]
fn known_type(code: ngenrs_xe_type) -> Option<Type> {
    static BY_CODE: [Option<Type>; 256] = {
        let (mut table, mut index) = ([None; 256], 0);
        while index < TYPES.len() {
            table[TYPES[index].0 as usize] = Some(TYPES[index].1);
            index += 1;
        }
        table
    };
    BY_CODE[usize::from(code)]
}

pub(super) fn read_type(code: ngenrs_xe_type) -> Result<Option<Type>> {
    match known_type(code) {
        None if code != 0 => invalid!("{code} is not a known ngenrs_xe_type"),
        ty => Ok(ty),
    }
}

/// What is wrong with an operand. Its text is made apart, since every instruction reads several.
#[derive(Clone, Copy)]
pub(super) enum Flaw {
    Type,
    Immediate,
    Number,
    Start,
    File,
    Region,
}

pub(super) fn type_code(ty: Type) -> ngenrs_xe_type {
    TYPES.iter().find(|row| row.1 == ty).map_or(0, |row| row.0)
}

impl ngenrs_xe_operand {
    /// A general register or a flag.
    pub(super) fn of(operand: Operand, grf_bytes: u32) -> Self {
        let (file, number, offset) = match operand.file {
            File::Flag => (NGENRS_FILE_FLAG, operand.register_number(), operand.offset()),
            _ => (NGENRS_FILE_GRF, operand.offset() / grf_bytes, operand.offset() % grf_bytes),
        };
        Self {
            file,
            element_type: type_code(operand.ty),
            number: number as i32,
            stride: operand.stride.into(),
            value: (8 * offset / operand.ty.bits()).into(),
            ..Self::default()
        }
    }

    pub(super) fn label(&self) -> Option<Label> {
        // No label has the number that a negative one becomes.
        (self.file == NGENRS_FILE_LABEL).then(|| Label(self.number.try_into().unwrap_or(i32::MAX as u32)))
    }

    /// A parameter of an instruction, such as a DPAS's depth.
    pub(super) fn parameter<T: TryFrom<i64>>(&self, name: &str) -> Result<T> {
        match (self.file, self.value.try_into()) {
            (NGENRS_FILE_IMMEDIATE | NGENRS_FILE_INTEGER, Ok(number)) => Ok(number),
            (NGENRS_FILE_IMMEDIATE | NGENRS_FILE_INTEGER, _) => {
                invalid!("{name} is {}, which is out of range", self.value)
            }
            _ => invalid!("{name} must be an immediate"),
        }
    }

    /// A register whose type does not matter, or `absent` for no operand.
    pub(super) fn read_or(&self, absent: Operand, grf_bytes: u32, name: &str) -> Result<Operand> {
        if self.file == NGENRS_FILE_NONE { Ok(absent) } else { self.read(NGENRS_UD, grf_bytes, name) }
    }

    /// `default_type` may be 0.
    #[inline]
    pub(super) fn read(&self, default_type: ngenrs_xe_type, grf_bytes: u32, name: &str) -> Result<Operand> {
        let mut operand = Operand::NULL;
        match self.read_into(&mut operand, default_type, grf_bytes) {
            Ok(()) => Ok(operand),
            Err(flaw) => Err(self.explain(flaw, default_type, grf_bytes, name)),
        }
    }

    #[inline(always)]
    fn type_or(&self, default_type: ngenrs_xe_type) -> ngenrs_xe_type {
        if self.element_type == 0 { default_type } else { self.element_type }
    }

    /// Writes each field where it stays: an operand that is passed around is packed and unpacked at every step.
    #[inline(always)]
    pub(super) fn read_into(&self, to: &mut Operand, default_type: ngenrs_xe_type, grf_bytes: u32) -> Checked<()> {
        let code = self.type_or(default_type);
        to.ty = known_type(code).ok_or(Flaw::Type)?;
        if self.file == NGENRS_FILE_GRF {
            to.file = File::Grf;
            to.bits = (self.register_number()? * grf_bytes + self.start(code, grf_bytes)?).into();
            self.read_region(to)?;
        } else {
            self.read_other(to, code, grf_bytes)?;
        }
        to.negated = self.modifiers & NGENRS_NEGATED != 0;
        to.absolute = self.modifiers & NGENRS_ABSOLUTE != 0;
        to.macro_accumulator = self.macro_accumulator.checked_sub(1).unwrap_or(Operand::NO_MME);
        Ok(())
    }

    #[inline(always)]
    fn register_number(&self) -> Checked<u32> {
        u16::try_from(self.number).map(u32::from).map_err(|_| Flaw::Number)
    }

    /// In bytes.
    #[inline(always)]
    fn start(&self, code: ngenrs_xe_type, grf_bytes: u32) -> Checked<u32> {
        let bit = u32::from(u16::try_from(self.value).map_err(|_| Flaw::Start)?) << (code & 7);
        if bit / 8 < grf_bytes && bit.is_multiple_of(8) { Ok(bit / 8) } else { Err(Flaw::Start) }
    }

    #[inline(always)]
    fn read_region(&self, to: &mut Operand) -> Checked<()> {
        let Self { row_stride, width, stride, .. } = *self;
        (to.row_stride, to.width, to.stride) = (row_stride as u8, width as u8, stride as u8);
        // No region has a number above 32.
        let is_region = ((row_stride | width | stride) as u16) < 64 && (width != 0 || row_stride == 0);
        if is_region { Ok(()) } else { Err(Flaw::Region) }
    }

    #[inline(never)]
    fn read_other(&self, to: &mut Operand, code: ngenrs_xe_type, grf_bytes: u32) -> Checked<()> {
        match self.file {
            NGENRS_FILE_IMMEDIATE | NGENRS_FILE_INTEGER => return self.immediate(to.ty).map(|read| *to = read),
            NGENRS_FILE_NULL => *to = Operand::NULL.typed(to.ty),
            NGENRS_FILE_INDIRECT => {
                let offset = self.value.clamp(i16::MIN.into(), i16::MAX.into()) as i32;
                *to = Operand::indirect(to.ty, self.register_number()?, offset);
                if self.row_stride == NGENRS_ADDRESS_PER_ROW && self.width > 0 {
                    *to = to.with_address_per_row(self.width as u32, self.stride as u32);
                    return Ok(());
                }
            }
            code_of_file => {
                let (_, file) = *ARCHITECTURE_FILES.iter().find(|row| row.0 == code_of_file).ok_or(Flaw::File)?;
                let register = Operand::arf(file, self.register_number()?, Type::UB);
                *to = register.at(self.start(code, grf_bytes)?).typed(to.ty);
            }
        }
        self.read_region(to)
    }

    fn immediate(&self, ty: Type) -> Checked<Operand> {
        let value = self.value;
        let ty = match (self.file, ty) {
            (NGENRS_FILE_INTEGER, Type::Q) if i16::try_from(value).is_ok() => Type::W,
            (NGENRS_FILE_INTEGER, Type::Q | Type::UQ) if u16::try_from(value).is_ok() => Type::UW,
            (NGENRS_FILE_INTEGER, Type::Q) if i32::try_from(value).is_ok() => Type::D,
            (NGENRS_FILE_INTEGER, Type::Q | Type::UQ) if u32::try_from(value).is_ok() => Type::UD,
            _ => ty,
        };
        let unused = 64 - if ty.is_vector() { 32 } else { ty.bits() };
        let bits = (value as u64) << unused >> unused;
        let fits = bits == value as u64 || ty.is_signed() && value << unused >> unused == value;
        if fits { Ok(Operand::immediate(ty, bits)) } else { Err(Flaw::Immediate) }
    }

    #[cold]
    fn explain(&self, flaw: Flaw, default_type: ngenrs_xe_type, grf_bytes: u32, name: &str) -> Error {
        let code = self.type_or(default_type);
        let Self { number, row_stride, width, stride, value, .. } = self;
        let ty = known_type(code).unwrap_or(Type::UD);
        Error::Invalid(match flaw {
            _ if self.file == NGENRS_FILE_NONE => {
                format!("{name} is an invalid operand: one that was never set, or whose allocation failed")
            }
            Flaw::Type if code == 0 => format!("{name} has no type, and the instruction has no default one"),
            Flaw::Type => format!("{name} has a type, but {code} is not a known ngenrs_xe_type"),
            Flaw::Immediate => format!("{name} is {value:#x}, which is no immediate of type {ty:?}"),
            Flaw::Number => format!("{name} is register {number}, which does not exist"),
            Flaw::Start => format!(
                "{name} starts at element {value} of type {ty:?}, outside a {grf_bytes}-byte register or inside a byte"
            ),
            Flaw::File => format!("{name} must be a register or an immediate"),
            Flaw::Region => {
                format!("{name} has the region <{row_stride};{width},{stride}>, but its numbers are from 0 to 32")
            }
        })
    }
}

type Checked<T> = std::result::Result<T, Flaw>;

/// An immediate of eight numbers for `NGENRS_UV` and `NGENRS_V`, or of four for `NGENRS_VF`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_vector_immediate(
    vector_type: ngenrs_xe_type,
    elements: *const f64,
    immediate: Option<&mut MaybeUninit<ngenrs_xe_operand>>,
) -> ngenrs_status {
    // Each code's number. VF has a sign, three bits of exponent with a bias of 3 and four of mantissa, and a zero.
    let quarter_float = |code: i32| match code & 0x7f {
        0 => 0.0,
        _ => f64::from((16 + (code & 15)) << (code >> 4 & 7)) / if code & 0x80 == 0 { 128.0 } else { -128.0 },
    };
    output(immediate, || {
        let (bits, number_of): (usize, fn(i32) -> f64) = match vector_type {
            NGENRS_UV => (4, f64::from),
            NGENRS_V => (4, |code| (code << 28 >> 28).into()),
            NGENRS_VF => (8, quarter_float),
            _ => invalid!("vector_type is {vector_type}, but it must be NGENRS_UV, NGENRS_V or NGENRS_VF"),
        };
        let mut value = 0;
        for (index, &element) in unsafe { list(elements, 32 / bits, "elements") }?.iter().enumerate() {
            let Some(code) = (0..1 << bits).find(|&code| number_of(code) == element) else {
                invalid!("element {index} of a vector immediate is {element}, which does not fit in {bits} bits")
            };
            value |= i64::from(code) << (bits * index);
        }
        Ok(ngenrs_xe_operand { file: NGENRS_FILE_IMMEDIATE, element_type: vector_type, value, ..Default::default() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_has_a_code_that_tells_its_size() {
        for ty in Type::EVERY {
            assert_eq!((read_type(type_code(ty)), 1 << (type_code(ty) & 7)), (Ok(Some(ty)), ty.bits()));
        }
    }
}

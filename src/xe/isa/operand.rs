//! Operands: typed, strided places in a register file, and immediates.

use crate::types::DataType;

/// In their low four bits, the values are the type codes of XeLP and later, but for the vector immediates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    UB = 0,
    UW,
    UD,
    UQ,
    B,
    W,
    D,
    Q,
    BF8,
    HF,
    F,
    DF,
    HF8,
    BF,
    TF32,
    /// An immediate of eight 4-bit numbers, read as words.
    UV = 0x11,
    V = 0x15,
    /// An immediate of four 8-bit floats, read as `F`.
    VF = 0x1a,
    /// Types of less than a byte, which only DPAS reads. Their operands are placed and counted in bytes.
    U4 = 0x20,
    S4 = 0x24,
    E3M0 = 0x28,
    U2 = 0x30,
    S2 = 0x34,
    E2M1 = 0x38,
}

impl Type {
    pub const EVERY: [Self; 24] = {
        use Type::*;
        [UB, UW, UD, UQ, B, W, D, Q, BF8, HF, F, DF, HF8, BF, TF32, UV, V, VF, U4, S4, E3M0, U2, S2, E2M1]
    };

    pub const fn bytes(self) -> u32 {
        1 << (self as u32 & 3)
    }

    pub const fn bits(self) -> u32 {
        match self {
            Self::U4 | Self::S4 | Self::E3M0 | Self::E2M1 => 4,
            Self::U2 | Self::S2 => 2,
            _ => 8 * self.bytes(),
        }
    }

    pub const fn is_float(self) -> bool {
        self as u32 & 8 != 0
    }

    pub const fn is_signed(self) -> bool {
        self as u32 & 12 != 0
    }

    pub const fn is_vector(self) -> bool {
        self as u32 >> 4 == 1
    }

    /// The unsigned type of the same size, which moves bits untouched.
    pub const fn raw(self) -> Self {
        [Self::UB, Self::UW, Self::UD, Self::UQ][self as usize & 3]
    }
}

impl From<DataType> for Type {
    fn from(dtype: DataType) -> Self {
        match dtype {
            DataType::F32 => Self::F,
            DataType::F64 => Self::DF,
            DataType::Tf32 => Self::TF32,
            DataType::F8E5M2 => Self::BF8,
            DataType::F8E4M3 => Self::HF8,
            DataType::F16 => Self::HF,
            DataType::Bf16 => Self::BF,
            DataType::S64 => Self::Q,
            DataType::U64 => Self::UQ,
            DataType::S32 => Self::D,
            DataType::U32 => Self::UD,
            DataType::S16 => Self::W,
            DataType::U16 => Self::UW,
            DataType::S8 => Self::B,
            DataType::S4 => Self::S4,
            DataType::U4 => Self::U4,
            _ => Self::UB,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum File {
    Null,
    Grf,
    /// General registers that the allocator has yet to place.
    Virtual,
    /// General registers at an address in a0.
    Indirect,
    Immediate,
    // The rest are the architecture registers (ARFs).
    Address,
    Accumulator,
    Flag,
    ChannelEnable,
    MessageControl,
    /// Until Xe2.
    StackPointer,
    /// From Xe3.
    Scalar,
    State,
    Control,
    Notification,
    InstructionPointer,
    ThreadDependency,
    Timestamp,
    FlowControl,
    Debug,
}

impl File {
    pub const fn is_architectural(self) -> bool {
        self as u8 >= Self::Address as u8
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Operand {
    pub file: File,
    pub ty: Type,
    /// Elements from lane to lane, within a row. With 0, every lane has the same element.
    pub stride: u8,
    /// Lanes in a row. With 0 the region has one dimension, and the encoder picks a legal way to write it.
    pub width: u8,
    /// Elements from row to row, or [`Self::ADDRESS_PER_ROW`].
    pub row_stride: u8,
    /// For the logic instructions, a bitwise complement.
    pub negated: bool,
    pub absolute: bool,
    /// Which of mme0 to mme7 extends an operand of `madm`, `math.invm` or `math.rsqtm`, or [`Self::NO_MME`].
    pub macro_accumulator: u8,
    /// An immediate's bits. Otherwise a byte offset, and above it the number of a virtual or architecture register or
    /// of the word of a0 that holds the address.
    pub bits: u64,
}

impl Operand {
    pub const NULL: Self = Self::new(File::Null, Type::UD, 0);
    pub const ACC0: Self = Self::new(File::Accumulator, Type::UD, 0);
    pub const CR0: Self = Self::new(File::Control, Type::UD, 0).strided(0);
    /// As `row_stride` of an indirect source: each row has the next word of a0 (Vx1 and VxH).
    pub const ADDRESS_PER_ROW: u8 = u8::MAX;
    pub const NO_MME: u8 = 8;

    const fn new(file: File, ty: Type, bits: u64) -> Self {
        let macro_accumulator = Self::NO_MME;
        Self { file, ty, stride: 1, width: 0, row_stride: 0, negated: false, absolute: false, macro_accumulator, bits }
    }

    /// The start of an architecture register: f1.1 is `arf(File::Flag, 1, UW).scalar(1)`. An offset past an
    /// accumulator's end is in the next one.
    pub const fn arf(file: File, number: u32, ty: Type) -> Self {
        Self::new(file, ty, (number as u64) << 32)
    }

    /// `r[a0.word, offset_bytes]`
    pub const fn indirect(ty: Type, word: u32, offset_bytes: i32) -> Self {
        Self::new(File::Indirect, ty, (word as u64) << 32 | offset_bytes as u32 as u64)
    }

    pub const fn grf(ty: Type, offset_bytes: u32) -> Self {
        Self::new(File::Grf, ty, offset_bytes as u64)
    }

    pub const fn virtual_register(ty: Type, number: u32) -> Self {
        Self::new(File::Virtual, ty, (number as u64) << 32)
    }

    pub const fn immediate(ty: Type, bits: u64) -> Self {
        Self::new(File::Immediate, ty, bits).strided(0)
    }

    /// An integer immediate of the narrowest type that holds it, since multipliers and three-source instructions
    /// take only words.
    pub fn number(number: impl Into<i64>) -> Self {
        let number = number.into();
        match number {
            0..=0xffff => Self::immediate(Type::UW, number as u64),
            -0x8000..0 => Self::immediate(Type::W, (number as u16).into()),
            0x1_0000..=0xffff_ffff => Self::immediate(Type::UD, number as u64),
            -0x8000_0000..-0x8000 => Self::immediate(Type::D, (number as u32).into()),
            _ => Self::immediate(Type::Q, number as u64),
        }
    }

    pub const fn is_immediate(&self) -> bool {
        matches!(self.file, File::Immediate)
    }

    /// In bytes, from the start of its file or of its virtual register.
    pub const fn offset(&self) -> u32 {
        self.bits as u32
    }

    pub const fn virtual_number(&self) -> usize {
        (self.bits >> 32) as usize
    }

    /// Of an architecture register, or of an indirect operand's word of a0.
    pub const fn register_number(&self) -> u32 {
        (self.bits >> 32) as u32
    }

    pub const fn typed(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    /// A region of one dimension.
    pub const fn strided(self, stride: u32) -> Self {
        Self { stride: saturate(stride), width: 0, row_stride: 0, ..self }
    }

    /// `<row_stride;width,stride>`
    pub const fn region(self, row_stride: u32, width: u32, stride: u32) -> Self {
        Self { row_stride: saturate(row_stride), width: saturate(width), stride: saturate(stride), ..self }
    }

    /// `<width,stride>`, on an indirect source.
    pub const fn with_address_per_row(self, width: u32, stride: u32) -> Self {
        Self { row_stride: Self::ADDRESS_PER_ROW, ..self.region(0, width, stride) }
    }

    pub const fn with_macro_accumulator(self, macro_accumulator: u8) -> Self {
        Self { macro_accumulator, ..self }
    }

    pub const fn abs(self) -> Self {
        Self { absolute: true, negated: false, ..self }
    }

    pub const fn has_modifier(&self) -> bool {
        self.negated | self.absolute
    }

    pub const fn negated(self) -> Self {
        Self { negated: !self.negated, ..self }
    }

    /// The same region, this many elements later.
    pub const fn at(self, elements: u32) -> Self {
        let offset = self.offset().wrapping_add(elements.wrapping_mul(self.ty.bytes()));
        Self { bits: self.bits >> 32 << 32 | offset as u64, ..self }
    }

    /// One element, in every lane.
    pub const fn scalar(self, index: u32) -> Self {
        self.at(index).strided(0)
    }

    /// The region from this lane on. With two dimensions, the lane must start a row or the rest must fit in its row.
    pub const fn from_lane(self, lane: u32) -> Self {
        if self.row_stride == Self::ADDRESS_PER_ROW && self.width > 0 {
            let (row, column) = (lane / self.width as u32, lane % self.width as u32);
            return Self { bits: self.bits.wrapping_add((row as u64) << 32), ..self }.at(column * self.stride as u32);
        }
        self.at(self.element_of(lane))
    }

    /// The element that a lane takes, counted from the first lane's.
    pub const fn element_of(&self, lane: u32) -> u32 {
        match self.width as u32 {
            0 => lane * self.stride as u32,
            width => lane / width * self.row_stride as u32 + lane % width * self.stride as u32,
        }
    }

    /// The stride, if this many lanes are evenly spaced.
    pub const fn linear_stride(&self, lanes: u32) -> Option<u32> {
        let (row_stride, width, stride) = (self.row_stride as u32, self.width as u32, self.stride as u32);
        if lanes <= 1 {
            Some(0)
        } else if width == 0 || width >= lanes || row_stride == width * stride {
            Some(stride)
        } else if width == 1 && self.row_stride != Self::ADDRESS_PER_ROW {
            Some(row_stride)
        } else {
            None
        }
    }

    /// In each element, the `index`th piece of a narrower type.
    pub const fn piece(self, ty: Type, index: u32) -> Self {
        match self.file {
            File::Immediate => {
                Self::immediate(ty, self.bits >> (8 * ty.bytes() * index) & u64::MAX >> (64 - 8 * ty.bytes()))
            }
            _ => {
                let row_stride = match self.row_stride {
                    Self::ADDRESS_PER_ROW => self.row_stride,
                    row_stride => saturate(row_stride as u32 * self.ty.bytes() / ty.bytes()),
                };
                Self { stride: saturate(self.stride_bytes() / ty.bytes()), row_stride, ..self.typed(ty).at(index) }
            }
        }
    }

    pub const fn stride_bytes(&self) -> u32 {
        self.stride as u32 * self.ty.bytes()
    }

    pub const fn span_bytes(&self, lanes: u32) -> u32 {
        (self.element_of(lanes.saturating_sub(1)) + 1) * self.ty.bytes()
    }
}

/// What is too large for a region stays too large, so that the legality check sees it.
const fn saturate(number: u32) -> u8 {
    if number < Operand::ADDRESS_PER_ROW as u32 { number as u8 } else { Operand::ADDRESS_PER_ROW - 1 }
}

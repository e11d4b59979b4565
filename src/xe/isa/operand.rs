//! Operands: typed, strided places in a register file, and immediates.

use crate::types::DataType;

/// The values are the type codes of XeLP and later, but for `UV`, which shares `UB`'s.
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
    HF = 9,
    F,
    BF = 13,
    /// An immediate of eight 4-bit numbers, read as words.
    UV = 17,
}

impl Type {
    pub const fn bytes(self) -> u32 {
        1 << (self as u32 & 3)
    }

    pub const fn is_float(self) -> bool {
        self as u32 & 8 != 0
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
            DataType::F16 => Self::HF,
            DataType::Bf16 => Self::BF,
            DataType::S64 => Self::Q,
            DataType::U64 => Self::UQ,
            DataType::S32 => Self::D,
            DataType::U32 => Self::UD,
            DataType::S16 => Self::W,
            DataType::U16 => Self::UW,
            DataType::S8 => Self::B,
            DataType::U8 => Self::UB,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum File {
    Null,
    Grf,
    /// General registers that the allocator has yet to place.
    Virtual,
    Accumulator,
    Control,
    Immediate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    pub file: File,
    pub ty: Type,
    /// Elements from lane to lane. With 0, every lane has the same element.
    pub stride: u8,
    pub negated: bool,
    /// An immediate's bits. Otherwise a byte offset, and above it a virtual register's number.
    pub bits: u64,
}

impl Operand {
    pub const NULL: Self = Self::new(File::Null, Type::UD, 0);
    pub const ACC0: Self = Self::new(File::Accumulator, Type::UD, 0);
    pub const CR0: Self = Self::new(File::Control, Type::UD, 0).strided(0);

    const fn new(file: File, ty: Type, bits: u64) -> Self {
        Self { file, ty, stride: 1, negated: false, bits }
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

    pub const fn typed(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    pub const fn strided(self, stride: u32) -> Self {
        Self { stride: stride as u8, ..self }
    }

    pub const fn negated(self) -> Self {
        Self { negated: !self.negated, ..self }
    }

    /// The same region, this many elements later.
    pub const fn at(self, elements: u32) -> Self {
        Self { bits: self.bits + (elements * self.ty.bytes()) as u64, ..self }
    }

    /// One element, in every lane.
    pub const fn scalar(self, index: u32) -> Self {
        self.at(index).strided(0)
    }

    /// The region from this lane on.
    pub const fn from_lane(self, lane: u32) -> Self {
        self.at(lane * self.stride as u32)
    }

    /// In each element, the `index`th piece of a narrower type.
    pub const fn piece(self, ty: Type, index: u32) -> Self {
        match self.file {
            File::Immediate => {
                Self::immediate(ty, self.bits >> (8 * ty.bytes() * index) & ((1 << (8 * ty.bytes())) - 1))
            }
            _ => self.typed(ty).at(index).strided(self.stride as u32 * self.ty.bytes() / ty.bytes()),
        }
    }

    pub const fn stride_bytes(&self) -> u32 {
        self.stride as u32 * self.ty.bytes()
    }

    pub const fn span_bytes(&self, lanes: u32) -> u32 {
        lanes.saturating_sub(1) * self.stride_bytes() + self.ty.bytes()
    }
}

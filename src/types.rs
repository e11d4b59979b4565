//! Element types of tensors and of IR values.

use crate::error::{Error, Result, unsupported};
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DataType {
    F32,
    F16,
    Bf16,
    S64,
    U64,
    S32,
    U32,
    S16,
    U16,
    S8,
    U8,
    /// Only IR values have it.
    Bool,
}

impl DataType {
    /// Those that memory can hold.
    pub const ALL: [Self; 11] = {
        use DataType::*;
        [F32, F16, Bf16, S64, U64, S32, U32, S16, U16, S8, U8]
    };

    pub const fn name(self) -> &'static str {
        ["f32", "f16", "bf16", "s64", "u64", "s32", "u32", "s16", "u16", "s8", "u8", "bool"][self as usize]
    }

    pub const fn bytes(self) -> u32 {
        match self {
            Self::S64 | Self::U64 => 8,
            Self::F32 | Self::S32 | Self::U32 => 4,
            Self::F16 | Self::Bf16 | Self::S16 | Self::U16 => 2,
            Self::S8 | Self::U8 | Self::Bool => 1,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::Bf16)
    }

    pub const fn is_int(self) -> bool {
        !self.is_float() && !matches!(self, Self::Bool)
    }

    pub const fn is_signed_int(self) -> bool {
        matches!(self, Self::S64 | Self::S32 | Self::S16 | Self::S8)
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for DataType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|ty| ty.name() == name) {
            Some(ty) => Ok(ty),
            None => unsupported!("data type '{name}' is not supported"),
        }
    }
}

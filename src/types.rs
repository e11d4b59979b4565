//! Element types of tensors and of IR values.

use crate::error::{Error, Result, unsupported};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    F64,
    /// An `f32` of which products use ten bits of mantissa. It is only multiplied: no tensor has it.
    Tf32,
    F8E5M2,
    F8E4M3,
    /// This and the next three lie two to a byte, the first in the low half.
    F4E2M1,
    F4E3M0,
    S4,
    U4,
    /// A power of two, for scales.
    E8M0,
}

impl DataType {
    /// Those that a GEMM's tensors can have.
    pub const TENSORS: [Self; 14] = {
        use DataType::*;
        [F64, F32, F16, Bf16, F8E5M2, F8E4M3, F4E2M1, F4E3M0, E8M0, S32, S8, U8, S4, U4]
    };

    /// Those that the IR can load and store.
    pub const ALL: [Self; 16] = {
        use DataType::*;
        [F32, F16, Bf16, S64, U64, S32, U32, S16, U16, S8, U8, F64, Tf32, F8E5M2, F8E4M3, E8M0]
    };

    pub const fn name(self) -> &'static str {
        const NAMES: [&str; 21] = [
            "f32", "f16", "bf16", "s64", "u64", "s32", "u32", "s16", "u16", "s8", "u8", "bool", "f64", "tf32",
            "f8_e5m2", "f8_e4m3", "f4_e2m1", "f4_e3m0", "s4", "u4", "e8m0",
        ];
        NAMES[self as usize]
    }

    pub const fn bits(self) -> u32 {
        match self {
            Self::S64 | Self::U64 | Self::F64 => 64,
            Self::F32 | Self::Tf32 | Self::S32 | Self::U32 => 32,
            Self::F16 | Self::Bf16 | Self::S16 | Self::U16 => 16,
            Self::S8 | Self::U8 | Self::Bool | Self::F8E5M2 | Self::F8E4M3 | Self::E8M0 => 8,
            Self::F4E2M1 | Self::F4E3M0 | Self::S4 | Self::U4 => 4,
        }
    }

    /// Rounded up.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The type of whole bytes that a 4-bit one is computed in. Any other is its own.
    pub const fn unpacked(self) -> Self {
        match self {
            Self::S4 => Self::S8,
            Self::U4 => Self::U8,
            Self::F4E2M1 | Self::F4E3M0 => Self::F16,
            other => other,
        }
    }

    pub const fn is_float(self) -> bool {
        !self.is_int() && !matches!(self, Self::Bool)
    }

    pub const fn is_f8(self) -> bool {
        matches!(self, Self::F8E5M2 | Self::F8E4M3)
    }

    pub const fn is_int(self) -> bool {
        self.is_signed_int() || matches!(self, Self::U64 | Self::U32 | Self::U16 | Self::U8 | Self::U4)
    }

    pub const fn is_signed_int(self) -> bool {
        matches!(self, Self::S64 | Self::S32 | Self::S16 | Self::S8 | Self::S4)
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
        match Self::ALL.into_iter().chain(Self::TENSORS).find(|ty| ty.name() == name) {
            Some(ty) => Ok(ty),
            None => unsupported!("data type '{name}' is not supported"),
        }
    }
}

//! A finished kernel, as a back end hands it over.

use crate::target::Target;
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, fmt};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// Intel's ELF container of Xe machine code.
    Zebin,
    /// Text, which NVIDIA's driver compiles.
    Ptx,
}

impl Format {
    pub const fn extension(self) -> &'static str {
        match self {
            Self::Zebin => "zebin",
            Self::Ptx => "ptx",
        }
    }
}

/// What a kernel takes as one argument.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Slot {
    Buffer,
    /// A size of shared local memory.
    Local,
    /// A scalar of this many bytes.
    Value(usize),
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer => f.write_str("a buffer"),
            Self::Local => f.write_str("local memory"),
            Self::Value(bytes) => write!(f, "a scalar of {bytes} bytes"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binary {
    pub target: Target,
    pub format: Format,
    pub kernel_name: Cow<'static, str>,
    pub signature: Vec<Slot>,
    /// The only local size that a launch may have, where the binary records one.
    pub work_group: Option<[u32; 3]>,
    /// What `clCreateProgramWithBinary` takes.
    #[serde(skip)]
    pub bytes: Vec<u8>,
    pub instructions: usize,
    /// The machine code alone; all the text, for PTX.
    pub code_bytes: usize,
    /// On Xe, the most registers that the payload and the generator's own values take at once. 0 for PTX.
    pub peak_regs: u32,
}

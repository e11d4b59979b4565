//! A finished kernel, as a back end hands it over.

use std::borrow::Cow;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Binary {
    pub format: Format,
    pub kernel_name: Cow<'static, str>,
    /// What `clCreateProgramWithBinary` takes.
    pub bytes: Vec<u8>,
    pub instructions: usize,
    /// The machine code alone; all the text, for PTX.
    pub code_bytes: usize,
    /// On Xe, the most registers that the payload and the generator's own values take at once. 0 for PTX.
    pub peak_regs: u32,
}

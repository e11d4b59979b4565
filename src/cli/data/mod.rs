//! A problem's data: where its values come from, and how they reach the device and files.

pub mod element;
pub mod npy;
pub mod operands;
mod random;
pub mod transfer;

use crate::mapping::Gemm;
use crate::matmul::{DST, Matmul, SRC, TENSOR_NAMES, WEI};
use ngenrs::{DataType, Error, Result};
use random::Random;
use std::path::Path;

/// A tensor's values by row-major index, whatever its layout on the device.
pub enum Values {
    Random(Random),
    Stored(Stored),
    Constant(f64),
}

impl Values {
    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        match self {
            Self::Random(random) => random.get(index),
            Self::Stored(stored) => stored.get(index),
            Self::Constant(value) => *value,
        }
    }
}

/// Values in host memory, in their own type.
pub struct Stored {
    dtype: DataType,
    bytes: Vec<u8>,
}

impl Stored {
    pub fn zeros(dtype: DataType, elements: usize) -> Result<Self> {
        let (mut bytes, length) = (Vec::new(), elements * dtype.bytes() as usize);
        let failed = |_| Error::OutOfMemory(format!("{length} bytes of host memory could not be allocated"));
        bytes.try_reserve_exact(length).map_err(failed)?;
        bytes.resize(length, 0);
        Ok(Self { dtype, bytes })
    }

    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        element::decode(self.dtype, &self.bytes[index * self.dtype.bytes() as usize..])
    }

    pub fn set(&mut self, index: usize, value: f64) {
        element::encode(self.dtype, value, &mut self.bytes[index * self.dtype.bytes() as usize..]);
    }
}

/// The file names of src, wei and the old dst.
pub const INPUT_NAMES: [&str; 3] = ["src", "wei", "dst_before"];

pub fn scale_name(role: usize) -> String {
    format!("scales_{}", TENSOR_NAMES[role])
}

/// Replaces each of the problem's scales that has a file in `folder`.
pub fn load_scales(matmul: &Matmul, gemm: &mut Gemm, folder: &Path) -> Result<()> {
    for role in [SRC, WEI, DST] {
        let Some(dtype) = gemm.scale_types[role] else { continue };
        if let Some(scale) = npy::read(folder, &scale_name(role), &vec![1; matmul.rank()], dtype)? {
            gemm.factors.scales[role] = scale.get(0);
        }
    }
    Ok(())
}

/// src, wei and the old dst.
pub fn inputs(matmul: &Matmul, gemm: &Gemm, folder: Option<&Path>) -> Result<[Values; 3]> {
    let random = random::inputs(gemm, gemm.factors.scalars()?[0]);
    let input = |role: usize| -> Result<Values> {
        let (shape, dtype) = (&matmul.tensors[role].shape, gemm.types()[role]);
        let is_read = role != DST || gemm.reads_dst();
        let file = folder.filter(|_| is_read).map(|folder| npy::read(folder, INPUT_NAMES[role], shape, dtype));
        Ok(match file.transpose()?.flatten() {
            Some(stored) => Values::Stored(stored),
            // It shows both an element that is not written and one that is read.
            None if !is_read && dtype.is_float() => Values::Constant(f64::NAN),
            None => Values::Random(random[role]),
        })
    };
    Ok([input(SRC)?, input(WEI)?, input(DST)?])
}

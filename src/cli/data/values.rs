//! A tensor's values by row-major index, whatever its layout on the device.

use super::Format;
use super::random::Random;
use ngenrs::{DataType, Error, Result};

pub enum Values {
    Random(Random),
    Stored(Stored),
}

impl Values {
    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        match self {
            Self::Random(random) => random.get(index),
            Self::Stored(stored) => stored.get(index),
        }
    }

    /// The bits of an element.
    #[inline]
    pub fn code(&self, index: usize) -> u64 {
        match self {
            Self::Random(random) => random.code(index),
            Self::Stored(stored) => stored.code(index),
        }
    }

    /// Fills `run` with the values from `first` on.
    pub fn fill(&self, first: usize, run: &mut [f64]) {
        let places = run.iter_mut().zip(first..);
        match self {
            Self::Random(random) => places.for_each(|(value, index)| *value = random.get(index)),
            Self::Stored(stored) => places.for_each(|(value, index)| *value = stored.get(index)),
        }
    }
}

/// Values in host memory, in their own type. One of 4 bits takes a byte.
pub struct Stored {
    pub dtype: DataType,
    pub format: Format,
    width: usize,
    bytes: Vec<u8>,
}

impl Stored {
    /// Every bit is 0.
    pub fn new(dtype: DataType, elements: usize) -> Result<Self> {
        let width = width(dtype);
        let (mut bytes, length) = (Vec::new(), elements * width);
        let failed = |_| Error::OutOfMemory(format!("{length} bytes of host memory could not be allocated"));
        bytes.try_reserve_exact(length).map_err(failed)?;
        bytes.resize(length, 0);
        Ok(Self { dtype, format: Format::of(dtype), width, bytes })
    }

    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        self.format.decode(self.code(index))
    }

    /// Rounds `value` to the type.
    pub fn set(&mut self, index: usize, value: f64) {
        self.set_code(index, self.format.encode(self.format.round(value)));
    }

    #[inline]
    pub fn code(&self, index: usize) -> u64 {
        read_code(&self.bytes, self.width, index)
    }

    #[inline]
    pub fn set_code(&mut self, index: usize, code: u64) {
        write_code(&mut self.bytes, self.width, index, code);
    }
}

/// The bytes of an element on the host.
pub fn width(dtype: DataType) -> usize {
    dtype.bits().div_ceil(8) as usize
}

#[inline]
pub fn read_code(bytes: &[u8], width: usize, index: usize) -> u64 {
    match width {
        1 => bytes[index].into(),
        2 => u16::from_le_bytes(bytes.as_chunks().0[index]).into(),
        4 => u32::from_le_bytes(bytes.as_chunks().0[index]).into(),
        _ => u64::from_le_bytes(bytes.as_chunks().0[index]),
    }
}

#[inline]
pub fn write_code(bytes: &mut [u8], width: usize, index: usize, code: u64) {
    match width {
        1 => bytes[index] = code as u8,
        2 => bytes.as_chunks_mut().0[index] = (code as u16).to_le_bytes(),
        4 => bytes.as_chunks_mut().0[index] = (code as u32).to_le_bytes(),
        _ => bytes.as_chunks_mut().0[index] = code.to_le_bytes(),
    }
}

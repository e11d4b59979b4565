//! A tensor of a case: its values, its bytes, and the comparison of an output.

use super::numbers::{decode, encode, range, round};
use ngenrs::DataType;
use ngenrs::gemm::{Grouped, Strides};
use ngenrs::layout::Axis;

/// After an output. Its offset and padding guard its other sides.
const GUARD_BYTES: usize = 256;

/// A value, and how far a kernel's arithmetic may stray from it.
pub type Estimate = (f64, f64);

pub struct Tensor {
    pub form: Grouped,
    /// Four batch dimensions, rows and columns.
    pub counts: [i64; 6],
    pub steps: [i64; 6],
    pub offset: i64,
    pub is_output: bool,
    /// In the order of `counts`, or none if the kernel must not read them.
    pub values: Vec<f64>,
}

impl Tensor {
    pub fn len(&self) -> usize {
        self.counts.iter().product::<i64>() as usize
    }

    pub fn value(&self, index: usize) -> f64 {
        self.values[index]
    }

    /// The value that goes with an element of the matrix, in one of C's batches.
    pub fn at(&self, batch: [i64; 4], position: [i64; 2]) -> f64 {
        let groups = [0, 1].map(|axis| position[axis].checked_div(self.form.group[axis].into()).unwrap_or(0));
        let coordinates = batch.into_iter().chain(groups).zip(self.counts);
        self.values[coordinates.fold(0, |index, (at, count)| index * count + at % count) as usize]
    }

    pub fn strides(&self) -> Strides {
        let ld = self.steps[if self.form.contiguous() == Axis::Col { 4 } else { 5 }];
        Strides { ld, batch: std::array::from_fn(|dim| if self.counts[dim] > 1 { self.steps[dim] } else { 0 }) }
    }

    fn first_bit(&self, index: usize) -> usize {
        let (mut rest, mut element) = (index as i64, self.offset);
        for (count, step) in self.counts.into_iter().zip(self.steps).rev() {
            (element, rest) = (element + rest % count * step, rest / count);
        }
        element as usize * self.form.dtype.bits() as usize
    }

    pub fn write(&self, memory: &mut [u8], index: usize, bits: u64) {
        let (at, dtype) = (self.first_bit(index), self.form.dtype);
        match dtype.bits() {
            4 => memory[at / 8] = memory[at / 8] & !(0xf << (at % 8)) | (bits as u8) << (at % 8),
            _ => memory[at / 8..][..dtype.bytes() as usize]
                .copy_from_slice(&bits.to_le_bytes()[..dtype.bytes() as usize]),
        }
    }

    pub fn read(&self, memory: &[u8], index: usize) -> u64 {
        let (at, dtype) = (self.first_bit(index), self.form.dtype);
        let bytes = memory[at / 8..][..dtype.bytes() as usize].iter().rev();
        bytes.fold(0, |bits, &byte| bits << 8 | u64::from(byte)) >> (at % 8) & u64::MAX >> (64 - dtype.bits())
    }

    /// All that is not an element is 0xff, which is NaN as a float. An input ends at its last element, so the
    /// simulator stops a kernel that reads further.
    pub fn memory(&self) -> Vec<u8> {
        let dtype = self.form.dtype;
        let end =
            self.len().checked_sub(1).map_or(1, |last| (self.first_bit(last) + dtype.bits() as usize).div_ceil(8));
        let mut memory = vec![0xff; end + if self.is_output { GUARD_BYTES } else { 0 }];
        self.values.iter().enumerate().for_each(|(index, &value)| self.write(&mut memory, index, encode(dtype, value)));
        memory
    }

    /// Checks each element, and that no other bit has changed.
    pub fn compare(&self, found: &[u8], wanted: &[Estimate]) -> Result<(), String> {
        let (dtype, mut untouched) = (self.form.dtype, self.memory());
        for (index, &(value, error)) in wanted.iter().enumerate() {
            // The 8-bit floats are reached through f16.
            let error = error + if dtype.is_float() && dtype.bits() <= 8 { value.abs() / 1024.0 } else { 0.0 };
            let (bits, [low, high]) =
                (self.read(found, index), [value - error, value + error].map(|end| round(dtype, end)));
            let may_overflow = dtype.is_float() && dtype.bits() > 4 && value.abs() + error > range(dtype)[1];
            let result = decode(dtype, bits);
            let margin = if dtype == DataType::S32 && high >= range(dtype)[1] { 128.0 } else { 0.0 };
            if !((low - margin..=high).contains(&result) || may_overflow && !result.is_finite()) {
                return Err(format!("element {index} of {:?} is {result}, not {value} ± {error:.1e}", self.counts));
            }
            self.write(&mut untouched, index, bits);
        }
        match untouched.iter().zip(found).position(|(before, after)| before != after) {
            Some(byte) => Err(format!("byte {byte}, which is no element's, has changed")),
            None => Ok(()),
        }
    }
}

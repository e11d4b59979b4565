//! Moves tensors to and from device buffers, a window at a time, so that the host holds no second image of them.
//!
//! Padding holds a known byte. Windows that hold no element are left alone, so a sparse tensor costs little.

use super::values::{read_code, width, write_code};
use super::{Stored, Values};
use crate::matmul::{Tensor, row_major_strides};
use ngenrs::runtime::{Buffer, Device};
use ngenrs::{DataType, Result};
use rayon::prelude::*;
use std::{cmp::Reverse, ops::Range};

const WINDOW_ELEMENTS: usize = 1 << 20;
/// On each side of an output. It is a multiple of any alignment that a kernel cares about.
const GUARD_BYTES: usize = 4096;
/// NaN in every type that has one, so that padding which reaches a sum spoils it.
const INPUT_PADDING: u8 = 0xff;
/// Unlike what a kernel makes of the inputs' padding.
const OUTPUT_PADDING: u8 = 0xaa;

#[derive(Debug, Clone, Copy)]
struct Axis {
    size: usize,
    stride: usize,
    /// The step in the row-major index.
    index_stride: usize,
    /// Places from the first element to past the last, for one position along this axis.
    inner_span: usize,
}

/// Where each element of a tensor lies in its buffer. Places count elements.
#[derive(Debug)]
pub struct Placed {
    dtype: DataType,
    elements: usize,
    /// The slowest first.
    axes: Vec<Axis>,
    pub offset: usize,
    places: usize,
    padding: u8,
}

impl Placed {
    pub fn new(tensor: &Tensor, is_output: bool) -> Self {
        let dtype = tensor.dtype;
        let index_strides = row_major_strides(&tensor.shape);
        let mut order: Vec<_> = (0..tensor.shape.len()).filter(|&axis| tensor.shape[axis] > 1).collect();
        order.sort_by_key(|&axis| Reverse(tensor.strides[axis]));
        let (mut axes, mut inner_span) = (Vec::new(), 1);
        for &axis in order.iter().rev() {
            let (size, stride) = (tensor.shape[axis], tensor.strides[axis]);
            axes.insert(0, Axis { size, stride, index_stride: index_strides[axis], inner_span });
            inner_span += (size - 1) * stride;
        }
        if axes.is_empty() {
            axes.push(Axis { size: 1, stride: 1, index_stride: 1, inner_span });
        }
        // The inputs' buffers end with them, so that the simulator stops a read past the end.
        let (guard, padding) = if is_output { (guard(dtype), OUTPUT_PADDING) } else { (0, INPUT_PADDING) };
        let places = (2 * guard + tensor.end()).next_multiple_of(if dtype.bits() == 4 { 2 } else { 1 });
        Self { dtype, elements: tensor.elements(), axes, offset: guard + tensor.offset, places, padding }
    }

    pub fn buffer_bytes(&self) -> usize {
        self.bytes(self.places)
    }

    /// An estimate of the part of the buffer that is ever touched.
    pub fn touched_bytes(&self) -> usize {
        let in_windows =
            |places: usize, axis: &Axis| places.saturating_mul(axis.size).min(places + (axis.size - 1) * axis.stride);
        self.bytes(self.axes.iter().rev().fold(WINDOW_ELEMENTS, in_windows).min(self.places))
    }

    pub fn upload(&self, device: &Device, values: &Values) -> Result<Buffer> {
        let (buffer, width) = (Buffer::new(device, self.buffer_bytes())?, width(self.dtype));
        self.windows().into_par_iter().try_for_each(|window| {
            let mut bytes = vec![self.padding; window.len() * width];
            self.for_each(&window, |place, index| write_code(&mut bytes, width, place, values.code(index)));
            if self.dtype.bits() == 4 {
                bytes = bytes.as_chunks().0.iter().map(|[low, high]| low & 0xf | high << 4).collect();
            }
            buffer.write(self.bytes(window.start), &bytes)
        })?;
        Ok(buffer)
    }

    /// The elements, and the first byte of padding that has changed, counted from the first element.
    pub fn download(&self, buffer: &Buffer) -> Result<(Stored, Option<isize>)> {
        let (mut stored, mut damage, width) = (Stored::new(self.dtype, self.elements)?, None, width(self.dtype));
        let padding = if self.dtype.bits() == 4 { self.padding & 0xf } else { self.padding };
        for window in self.windows() {
            let mut bytes = vec![0; self.bytes(window.len())];
            buffer.read(self.bytes(window.start), &mut bytes)?;
            if self.dtype.bits() == 4 {
                bytes = bytes.iter().flat_map(|pair| [pair & 0xf, pair >> 4]).collect();
            }
            self.for_each(&window, |place, index| {
                stored.set_code(index, read_code(&bytes, width, place));
                write_code(&mut bytes, width, place, u64::from_ne_bytes([padding; 8]));
            });
            if damage.is_none() && bytes.iter().fold(0, |changes, byte| changes | byte ^ padding) != 0 {
                let place = window.start + bytes.iter().take_while(|&&byte| byte == padding).count() / width;
                damage = Some(self.bytes(place) as isize - self.bytes(self.offset) as isize);
            }
        }
        Ok((stored, damage))
    }

    fn bytes(&self, places: usize) -> usize {
        places * (self.dtype.bits() as usize / 4) / 2
    }

    /// Those that hold an element, or lie within a guard's width of one.
    fn windows(&self) -> Vec<Range<usize>> {
        let guard = guard(self.dtype);
        let all =
            (0..self.places).step_by(WINDOW_ELEMENTS).map(|start| start..self.places.min(start + WINDOW_ELEMENTS));
        let is_near_element = |window: &Range<usize>| {
            let widened = window.start.saturating_sub(guard)..window.end + guard;
            self.elements > 0 && visit(&self.axes, self.offset, 0, &widened, &mut |_, _| None).is_none()
        };
        all.filter(is_near_element).collect()
    }

    /// Calls `act` with the place in the window and the row-major index of each element there.
    fn for_each(&self, window: &Range<usize>, mut act: impl FnMut(usize, usize)) {
        visit(&self.axes, self.offset, 0, window, &mut |place, index| {
            act(place - window.start, index);
            Some(())
        });
    }
}

/// In places.
fn guard(dtype: DataType) -> usize {
    8 * GUARD_BYTES / dtype.bits() as usize
}

/// Walks the elements that lie in `window`, from the one at `place` and `index`, until `act` returns `None`.
fn visit(
    axes: &[Axis],
    place: usize,
    index: usize,
    window: &Range<usize>,
    act: &mut impl FnMut(usize, usize) -> Option<()>,
) -> Option<()> {
    let (axis, inner) = axes.split_first()?;
    let first = (window.start + 1).saturating_sub(place + axis.inner_span).div_ceil(axis.stride);
    let end = window.end.saturating_sub(place).div_ceil(axis.stride).min(axis.size);
    let mut steps = (first..end).map(|step| (place + step * axis.stride, index + step * axis.index_stride));
    match inner {
        [] => steps.try_for_each(|(place, index)| act(place, index)),
        _ => steps.try_for_each(|(place, index)| visit(inner, place, index, window, act)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_any_padding_or_guard_is_found() {
        let dtype = DataType::F16;
        let far = 5 * WINDOW_ELEMENTS;
        let tensor = Tensor { dtype, shape: vec![2, 3, 2], strides: vec![3, far, 1], offset: 7 };
        let placed = Placed::new(&tensor, true);
        let mut values = Stored::new(dtype, 12).unwrap();
        (0..12).for_each(|index| values.set(index, index as f64));
        let values = Values::Stored(values);

        let buffer = placed.upload(&Device::default(), &values).unwrap();
        let mut bytes = [0; 2];
        buffer.read(2 * (placed.offset + 3 + 2 * far + 1), &mut bytes).unwrap();
        assert_eq!(half::f16::from_le_bytes(bytes).to_f64(), 11.0);
        let (back, damage) = placed.download(&buffer).unwrap();
        assert!(damage.is_none() && (0..12).all(|index| back.get(index) == index as f64));

        let end = 2 * (2 * far as isize + 5);
        for at in [-4096, -2, 4, 10, 2 * far as isize - 2, end, end + 4094] {
            let buffer = placed.upload(&Device::default(), &values).unwrap();
            buffer.write((2 * placed.offset).wrapping_add_signed(at), &[0]).unwrap();
            assert_eq!(placed.download(&buffer).unwrap().1, Some(at));
        }
    }
}

//! Tensors as NumPy files.

use super::Stored;
use crate::matmul::{joined, row_major_strides};
use ngenrs::{DataType, Result};
use npyz::{DType, Deserialize, Endianness, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::{fs::File, path::Path, path::PathBuf};

pub fn path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.npy"))
}

/// The tensor `name`, rounded to `dtype`, if it has a file in `folder`.
pub fn read(folder: &Path, name: &str, shape: &[usize], dtype: DataType) -> Result<Option<Stored>> {
    let path = path(folder, name);
    if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Ok(None);
    }
    let mut stored = Stored::new(dtype, shape.iter().product())?;
    match File::open(&path).and_then(|file| fill(&mut stored, shape, BufReader::with_capacity(1 << 16, file))) {
        Ok(()) => Ok(Some(stored)),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => invalid!("{}: the file is cut short", path.display()),
        Err(error) => invalid!("{}: {error}", path.display()),
    }
}

fn fill(stored: &mut Stored, shape: &[usize], mut file: impl Read) -> io::Result<()> {
    let header = NpyHeader::from_reader(&mut file)?;
    let found: Vec<_> = header.shape().iter().map(|&size| size as usize).collect();
    if found != shape {
        let found = if found.is_empty() { "that of a scalar".into() } else { joined(&found) };
        return Err(io::Error::other(format!("its shape is {found}, but the problem needs {}", joined(shape))));
    }
    let mut axes: Vec<_> = shape.iter().copied().zip(row_major_strides(shape)).collect();
    if header.order() == Order::C {
        axes = vec![(shape.iter().product(), 1)];
    }
    // The axes are in the file's order, the contiguous one first.
    let (mut counters, mut index) = (vec![0; axes.len()], 0);
    read_values(header, file, &mut |value| {
        if value.is_nan() && !stored.format.has_nan() {
            return Err(io::Error::other(format!("it holds NaN, which {} cannot", stored.dtype)));
        }
        stored.set(index, value);
        for (counter, &(size, stride)) in counters.iter_mut().zip(&axes) {
            (*counter, index) = (*counter + 1, index + stride);
            if *counter < size {
                break;
            }
            (*counter, index) = (0, index - size * stride);
        }
        Ok(())
    })
}

fn read_values(header: NpyHeader, mut file: impl Read, put: &mut dyn FnMut(f64) -> io::Result<()>) -> io::Result<()> {
    fn each<T: Deserialize>(file: NpyFile<impl Read>, mut put: impl FnMut(T) -> io::Result<()>) -> io::Result<()> {
        file.data().map_err(io::Error::other)?.try_for_each(|value| put(value?))
    }
    let not_real = io::Error::other(format!("its type, {}, is not a real number", header.dtype().descr()));
    let DType::Plain(kind) = header.dtype() else { return Err(not_real) };
    if (kind.type_char(), kind.size_field()) == (TypeChar::Float, 16) {
        let decode = if kind.endianness() == Endianness::Big { u128::from_be_bytes } else { u128::from_le_bytes };
        let mut bytes = [0; 16];
        return (0..header.len()).try_for_each(|_| {
            file.read_exact(&mut bytes)?;
            put(long_double(decode(bytes)))
        });
    }
    let file = NpyFile::with_header(header, file);
    match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 2) => each(file, |value: half::f16| put(value.into())),
        (TypeChar::Float, 4) => each(file, |value: f32| put(value.into())),
        (TypeChar::Float, 8) => each(file, put),
        (TypeChar::Int, 1) => each(file, |value: i8| put(value.into())),
        (TypeChar::Int, 2) => each(file, |value: i16| put(value.into())),
        (TypeChar::Int, 4) => each(file, |value: i32| put(value.into())),
        (TypeChar::Int, 8) => each(file, |value: i64| put(value as f64)),
        (TypeChar::Uint, 1) => each(file, |value: u8| put(value.into())),
        (TypeChar::Uint, 2) => each(file, |value: u16| put(value.into())),
        (TypeChar::Uint, 4) => each(file, |value: u32| put(value.into())),
        (TypeChar::Uint, 8) => each(file, |value: u64| put(value as f64)),
        (TypeChar::Bool, 1) => each(file, |value: bool| put(value.into())),
        _ => Err(not_real),
    }
}

/// NumPy's `longdouble` is the host's: x87's 80 bits on x86, and IEEE's binary128 elsewhere.
fn long_double(bits: u128) -> f64 {
    let (head, fraction) = match cfg!(target_arch = "x86_64") {
        true => ((bits >> 64) as u16, (bits as u64) << 1),
        false => ((bits >> 112) as u16, (bits >> 48) as u64),
    };
    let magnitude = match i32::from(head & 0x7fff) {
        0x7fff if fraction != 0 => f64::NAN,
        exponent => (1.0 + fraction as f64 / 2f64.powi(64)) * f64::from(exponent - 16383).exp2(),
    };
    if head >> 15 == 1 { -magnitude } else { magnitude }
}

/// Writes float64 in row-major order.
pub fn write(file: impl Write, shape: &[usize], value: impl Fn(usize) -> f64) -> io::Result<()> {
    let sizes: Vec<_> = shape.iter().map(|&size| size as u64).collect();
    let mut writer = npyz::WriteOptions::new().default_dtype().shape(&sizes).writer(file).begin_nd()?;
    writer.extend((0..shape.iter().product()).map(value))?;
    writer.finish()
}

//! The small values that flags are made of: numbers, lists and type names.

use super::MAX_ELEMENTS;
use ngenrs::{DataType, Error, Result};
use std::{fmt, num::IntErrorKind, str::FromStr};

/// A type that benchdnn knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Library(DataType),
    /// One that the library lacks.
    Other(&'static str),
}

const TYPE_NAMES: [&str; 14] =
    ["f64", "f32", "f16", "bf16", "f8_e5m2", "f8_e4m3", "f4_e2m1", "f4_e3m0", "e8m0", "s32", "s8", "u8", "s4", "u4"];

impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = one_of(text, &TYPE_NAMES, "a data type")?;
        Ok(name.parse().map_or(Self::Other(name), Self::Library))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Library(dtype) => dtype.fmt(f),
            Self::Other(name) => f.write_str(name),
        }
    }
}

pub fn one_of(text: &str, names: &[&'static str], what: &str) -> Result<&'static str> {
    match names.iter().find(|&&name| name == text) {
        Some(name) => Ok(name),
        None => invalid!("'{text}' is not {what}; known: {}", names.join(", ")),
    }
}

/// A size, stride, offset or mask.
pub fn count(text: &str) -> Result<usize> {
    match text.parse::<i64>() {
        Ok(value) if value < 0 => invalid!("{text} is negative"),
        Ok(value) if value as usize <= MAX_ELEMENTS => Ok(value as usize),
        Err(error) if *error.kind() != IntErrorKind::PosOverflow => invalid!("'{text}' is not a whole number"),
        _ => invalid!("{text} is more than 2^56"),
    }
}

pub fn count_or_zero(text: &str) -> Result<usize> {
    if text.is_empty() { Ok(0) } else { count(text) }
}

/// Such as `2x30x47`.
pub fn counts(text: &str) -> Result<Vec<usize>> {
    text.split('x').map(count).collect()
}

/// The inverse of [`counts`].
pub fn joined(counts: &[usize]) -> String {
    counts.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

pub fn real(text: &str) -> Result<f32> {
    match text.parse::<f32>() {
        Ok(value) if value.is_finite() => Ok(value),
        _ => invalid!("'{text}' is not a finite number"),
    }
}

pub fn per_tensor(text: &str) -> Result<[&str; 3]> {
    match text.split(':').collect::<Vec<_>>()[..] {
        [src, wei, dst] => Ok([src, wei, dst]),
        _ => invalid!("give three fields, as SRC:WEI:DST; any may be empty"),
    }
}

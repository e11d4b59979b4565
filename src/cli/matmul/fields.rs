//! The small values that flags are made of: numbers, lists and type names.

use super::{DST, MAX_ELEMENTS, SRC, WEI};
use ngenrs::{DataType, Result};
use std::num::IntErrorKind;

/// Those that benchdnn knows.
const TYPE_NAMES: [&str; 14] =
    ["f64", "f32", "f16", "bf16", "f8_e5m2", "f8_e4m3", "f4_e2m1", "f4_e3m0", "e8m0", "s32", "s8", "u8", "s4", "u4"];

const POLICIES: [(&str, usize); 9] = [
    ("common", 0),
    ("per_oc", 2),
    ("per_ocic", 3),
    ("per_dim_0", 1),
    ("per_dim_1", 2),
    ("per_dim_01", 3),
    ("per_dim_2", 4),
    ("per_dim_3", 8),
    ("per_tensor", usize::MAX),
];

pub fn data_type(text: &str) -> Result<DataType> {
    one_of(text, &TYPE_NAMES, "a data type")?.parse()
}

/// The axes along which values vary, from a number or the name of a policy. Bit 0 is the first axis.
pub fn mask(text: &str) -> Result<usize> {
    match POLICIES.iter().find(|policy| policy.0 == text) {
        Some(policy) => Ok(policy.1),
        None if text.starts_with(|first: char| first.is_ascii_digit()) => count(text),
        None => invalid!("'{text}' is not a policy; give a mask, or {}", POLICIES.map(|policy| policy.0).join(", ")),
    }
}

pub fn role(text: &str) -> Result<usize> {
    match text {
        "src" | "src0" => Ok(SRC),
        "wei" => Ok(WEI),
        "dst" => Ok(DST),
        _ => invalid!("'{text}' is not src, wei or dst"),
    }
}

pub fn truth(text: &str) -> Result<bool> {
    Ok(matches!(one_of(&text.to_lowercase(), &["true", "false", "1", "0"], "a truth value")?, "true" | "1"))
}

/// Splits at each `+` that is not part of a number, as it is in `1e+06`.
pub fn chain(text: &str) -> Vec<&str> {
    let (mut links, mut start) = (Vec::new(), 0);
    for (at, _) in text.match_indices('+') {
        if !text[at + 1..].starts_with(|next: char| next.is_ascii_digit()) {
            links.push(&text[start..at]);
            start = at + 1;
        }
    }
    links.push(&text[start..]);
    links
}

pub fn split_first(text: &str) -> (&str, &str) {
    text.split_once(':').unwrap_or((text, ""))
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

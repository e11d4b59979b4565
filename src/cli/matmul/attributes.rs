//! What a problem asks for beyond the product: quantization and modes of arithmetic.

use super::fields::{self, Type, one_of};
use super::{DST, SRC, WEI};
use crate::script::{Key, Request};
use ngenrs::{DataType, Result};

const POLICIES: &[&str] = &[
    "common",
    "host_scalar",
    "per_oc",
    "per_ocic",
    "per_dim_0",
    "per_dim_1",
    "per_dim_01",
    "per_dim_2",
    "per_dim_3",
    "per_tensor",
    "mx",
    "dynamic_fp",
];

/// The axes along which an operand's values vary.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Policy {
    /// None: there is this one value.
    Common(f32),
    Named(&'static str),
    /// Bit 0 is the first axis.
    Mask(usize),
}

/// The scales, zero points or precomputed reductions of one tensor.
#[derive(Debug, Clone, PartialEq)]
pub struct Quantization {
    pub policy: Policy,
    pub dtype: Type,
    /// Rows and columns that share a value; empty if none do.
    pub groups: Vec<usize>,
}

/// Arrays run over src, wei and dst.
#[derive(Debug, Clone)]
pub struct Attributes {
    pub scales: [Option<Quantization>; 3],
    pub zero_points: [Option<Quantization>; 3],
    pub reductions: [Option<Quantization>; 3],
    /// The type that sums must be kept in, if the problem names one.
    pub accumulator: Option<Type>,
    pub rounds_stochastically: bool,
    pub has_dropout: bool,
}

impl Attributes {
    pub fn parse(request: &Request) -> Result<Self> {
        request.parse::<()>(Key::Grouped, |_| unsupported!("grouped products are not supported"))?;
        request.parse(Key::Encoding, |text| match text.trim_matches(':') {
            "" => Ok(()),
            _ => unsupported!("sparse tensors are not supported"),
        })?;
        // This only permits less precision, so full precision always satisfies it.
        request.parse(Key::MathMode, |text| {
            let (mode, for_integers) = text.split_once(':').unwrap_or((text, "false"));
            one_of(mode, &["strict", "bf16", "f16", "tf32", "any"], "a math mode")?;
            one_of(for_integers, &["true", "false", "1", "0"], "a truth value")
        })?;
        let quantization = |key, default| {
            request.parse(key, |text| parse_quantization(text, Type::Library(default))).map(Option::unwrap_or_default)
        };
        let accumulator = |text: &str| {
            let mode = one_of(text, &["strict", "relaxed", "any", "f32", "s32", "f16"], "an accumulation mode")?;
            Ok(mode.parse().ok())
        };
        Ok(Self {
            scales: quantization(Key::Scales, DataType::F32)?,
            zero_points: quantization(Key::ZeroPoints, DataType::S32)?,
            reductions: quantization(Key::Reductions, DataType::S32)?,
            accumulator: request.parse(Key::AccumulationMode, accumulator)?.flatten(),
            rounds_stochastically: request.parse(Key::RoundingMode, is_stochastic)?.unwrap_or(false),
            has_dropout: request.parse(Key::Dropout, |text| fields::real(split_first(text).0))?.is_some(),
        })
    }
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

fn split_first(text: &str) -> (&str, &str) {
    text.split_once(':').unwrap_or((text, ""))
}

fn parse_role(text: &str) -> Result<usize> {
    match text {
        "src" | "src0" => Ok(SRC),
        "wei" => Ok(WEI),
        "dst" => Ok(DST),
        _ => invalid!("'{text}' is not src, wei or dst"),
    }
}

fn is_stochastic(text: &str) -> Result<bool> {
    text.split('+').try_fold(false, |found, link| {
        let (role, mode) = split_first(link);
        parse_role(role)?;
        Ok(found | (one_of(split_first(mode).0, &["environment", "stochastic"], "a rounding mode")? == "stochastic"))
    })
}

pub fn parse_policy(text: &str) -> Result<Policy> {
    match text.parse() {
        Ok(mask) => Ok(Policy::Mask(mask)),
        Err(_) => one_of(text, POLICIES, "a policy").map(Policy::Named),
    }
}

/// `ARG:POLICY[:VALUE][:TYPE[:GROUPS]][+…]`
fn parse_quantization(text: &str, default_type: Type) -> Result<[Option<Quantization>; 3]> {
    let mut all = [None, None, None];
    for link in chain(text) {
        let mut parts = link.split(':');
        let role = parse_role(parts.next().unwrap_or_default())?;
        let policy = match parse_policy(parts.next().unwrap_or_default())? {
            Policy::Named("common" | "host_scalar") => match parts.next() {
                Some(value) => Policy::Common(fields::real(value)?),
                None => invalid!("'{link}' needs a value, as in {link}:2"),
            },
            varying => varying,
        };
        let dtype = parts.next().map_or(Ok(default_type), str::parse)?;
        let groups = parts.next().map_or(Ok(Vec::new()), fields::counts)?;
        if parts.next().is_some() || groups.contains(&0) {
            invalid!("'{link}' is not of the form ARG:POLICY[:VALUE][:TYPE[:GROUPS]], with no group of 0");
        }
        if all[role].replace(Quantization { policy, dtype, groups }).is_some() {
            invalid!("{} is given twice", super::TENSOR_NAMES[role]);
        }
    }
    Ok(all)
}

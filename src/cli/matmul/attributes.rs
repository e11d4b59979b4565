//! What a problem asks for beyond the product: bias, quantization, post-ops and modes of arithmetic.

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
const ELTWISE: &str = "abs clip clip_v2 elu exp gelu_erf gelu_tanh hardsigmoid hardswish linear log logistic mish pow \
                       relu round soft_relu sqrt square swish tanh";
const BINARY: &str = "add div eq ge gt le lt max min mul ne select sub";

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

#[derive(Debug, Clone, PartialEq)]
pub enum PostOp {
    /// Adds `scale · (old dst - zero_point)`, reading dst as `dtype` if that is given.
    Sum {
        scale: f32,
        zero_point: f32,
        dtype: Option<Type>,
    },
    Eltwise(&'static str),
    Binary(&'static str),
    Prelu,
}

impl PostOp {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Sum { .. } => "sum",
            Self::Eltwise(name) | Self::Binary(name) => name,
            Self::Prelu => "prelu",
        }
    }
}

/// Arrays run over src, wei and dst.
#[derive(Debug, Clone)]
pub struct Attributes {
    pub bias: Option<Type>,
    pub scales: [Option<Quantization>; 3],
    pub zero_points: [Option<Quantization>; 3],
    pub reductions: [Option<Quantization>; 3],
    pub post_ops: Vec<PostOp>,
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
        request.parse(Key::BiasMask, fields::count)?;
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
        let post_ops = |text: &str| chain(text).into_iter().map(parse_post_op).collect();
        Ok(Self {
            bias: request.parse(Key::BiasType, |text| (text != "undef").then(|| text.parse()).transpose())?.flatten(),
            scales: quantization(Key::Scales, DataType::F32)?,
            zero_points: quantization(Key::ZeroPoints, DataType::S32)?,
            reductions: quantization(Key::Reductions, DataType::S32)?,
            post_ops: request.parse(Key::PostOps, post_ops)?.unwrap_or_default(),
            accumulator: request.parse(Key::AccumulationMode, accumulator)?.flatten(),
            rounds_stochastically: request.parse(Key::RoundingMode, is_stochastic)?.unwrap_or(false),
            has_dropout: request.parse(Key::Dropout, |text| fields::real(split_first(text).0))?.is_some(),
        })
    }
}

/// Splits at each `+` that is not part of a number, as it is in `1e+06`.
fn chain(text: &str) -> Vec<&str> {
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

fn parse_policy(text: &str) -> Result<Policy> {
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

fn parse_post_op(text: &str) -> Result<PostOp> {
    let mut parts = text.split(':');
    let kind = parts.next().unwrap_or_default();
    let among = |names: &'static str, name: &str| names.split(' ').find(|&known| known == name);
    let eltwise = kind.trim_start_matches("eltwise_").trim_end_matches("_use_dst_for_bwd").trim_end_matches("_dst");

    let post_op = if kind == "sum" {
        let scale = parts.next().map_or(Ok(1.0), fields::real)?;
        let zero_point = parts.next().map_or(Ok(0.0), fields::real)?;
        PostOp::Sum { scale, zero_point, dtype: parts.next().map(str::parse).transpose()? }
    } else if kind == "prelu" {
        parts.next().map(parse_policy).transpose()?;
        PostOp::Prelu
    } else if let Some(name) = among(ELTWISE, eltwise) {
        // Alpha, beta and a scale.
        parts.by_ref().take(3).try_for_each(|number| fields::real(number).map(drop))?;
        PostOp::Eltwise(name)
    } else if let Some(name) = among(BINARY, kind.trim_start_matches("binary_")) {
        // The operand's type, policy and tag. `select` joins them with dots, and may describe a second operand.
        let mut operand = parts.by_ref().take(3).flat_map(|part| part.split('.'));
        let Some(dtype) = operand.next() else { invalid!("'{text}' needs its operand's type, as in {text}:f32") };
        dtype.parse::<Type>()?;
        operand.next().map(parse_policy).transpose()?;
        operand.for_each(drop);
        PostOp::Binary(name)
    } else {
        invalid!("'{kind}' is not a post-op");
    };
    match parts.next() {
        Some(_) => invalid!("'{text}' has too many fields"),
        None => Ok(post_op),
    }
}

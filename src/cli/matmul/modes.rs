//! What a problem says of how it may be computed, and of what is known when its kernel is chosen.

use super::fields::{self, one_of};
use super::{DST, SRC, WEI};
use crate::script::{Key, Request};
use ngenrs::{DataType, Result};

/// The narrowest type that floats may be rounded to before they are multiplied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MathMode {
    Strict,
    Tf32,
    F16,
    Bf16,
    Any,
}

#[derive(Debug, Clone, Copy)]
pub struct Modes {
    pub math: MathMode,
    /// Whether integers may be multiplied as floats.
    pub math_applies_to_integers: bool,
    /// Whether partial sums may be kept in a narrower type.
    pub is_relaxed: bool,
    pub is_deterministic: bool,
    /// The seed, if dst is rounded stochastically.
    pub rounding_seed: Option<u32>,
    /// The axes of src and wei whose sizes are known only at launch. Bit 0 is the first axis.
    pub run_time_masks: [usize; 2],
}

impl Modes {
    pub fn parse(request: &Request, types: [DataType; 3]) -> Result<Self> {
        request.parse::<()>(Key::Grouped, |_| unsupported!("grouped products are not supported"))?;
        request.parse(Key::Encoding, |text| match text.trim_matches(':') {
            "" => Ok(()),
            _ => unsupported!("sparse tensors are not supported"),
        })?;
        request.parse::<()>(Key::Dropout, |text| {
            fields::real(fields::split_first(text).0)?;
            unsupported!("dropout is not supported")
        })?;
        let (math, math_applies_to_integers) =
            request.parse(Key::MathMode, parse_math)?.unwrap_or((MathMode::Strict, false));
        let is_relaxed = request.parse(Key::AccumulationMode, |text| {
            match one_of(text, &["strict", "relaxed", "any", "f32", "s32", "f16"], "an accumulation mode")? {
                "s32" if types[SRC].is_float() || types[WEI].is_float() => {
                    invalid!("products of {} and {} cannot be summed in s32", types[SRC], types[WEI])
                }
                mode => Ok(matches!(mode, "relaxed" | "any")),
            }
        })?;
        Ok(Self {
            math,
            math_applies_to_integers,
            is_relaxed: is_relaxed.unwrap_or(false),
            is_deterministic: request.parse(Key::Deterministic, fields::truth)?.unwrap_or(false),
            rounding_seed: request.parse(Key::RoundingMode, parse_rounding)?.flatten(),
            run_time_masks: request.parse(Key::RuntimeDims, parse_masks)?.unwrap_or_default(),
        })
    }
}

/// `MODE[:APPLY_TO_INT]`
fn parse_math(text: &str) -> Result<(MathMode, bool)> {
    let (mode, for_integers) = text.split_once(':').unwrap_or((text, "false"));
    let mode = match one_of(mode, &["strict", "tf32", "f16", "bf16", "any"], "a math mode")? {
        "strict" => MathMode::Strict,
        "tf32" => MathMode::Tf32,
        "f16" => MathMode::F16,
        "bf16" => MathMode::Bf16,
        _ => MathMode::Any,
    };
    Ok((mode, fields::truth(for_integers)?))
}

/// `ARG:MODE[:SEED][+…]`
fn parse_rounding(text: &str) -> Result<Option<u32>> {
    text.split('+').try_fold(None, |found, link| {
        let (role, rest) = fields::split_first(link);
        let (role, (mode, seed)) = (fields::role(role)?, fields::split_first(rest));
        match one_of(mode, &["environment", "stochastic"], "a rounding mode")? {
            "environment" => Ok(found),
            _ if role != DST => invalid!("only dst can be rounded stochastically"),
            _ => Ok(Some(fields::count_or_zero(seed)? as u32)),
        }
    })
}

fn parse_masks(text: &str) -> Result<[usize; 2]> {
    match text.split(':').map(fields::count_or_zero).collect::<Result<Vec<_>>>()?[..] {
        [src] => Ok([src, 0]),
        [src, wei] => Ok([src, wei]),
        _ => invalid!("give at most two masks, as SRC:WEI"),
    }
}

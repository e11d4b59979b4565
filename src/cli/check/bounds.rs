//! The values that an element may have, and what each post-op makes of them.

use super::definitions;
use ngenrs::ops::{Binary, Eltwise, Function};

/// benchdnn's tighter threshold for f32, as a part of the result or of `FLOOR`, whichever is more.
const FUNCTION_ERROR: f64 = 4e-6;
const FLOOR: f64 = 1e-5;
/// 2.5 units in the last place.
pub const DIVISION_ERROR: f64 = 2.5 * f32::EPSILON as f64;

/// What a value may be. With `least` above `most`, it is no number.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub least: f64,
    pub most: f64,
    pub may_be_nan: bool,
}

impl Bounds {
    const NONE: Self = Self { least: f64::INFINITY, most: f64::NEG_INFINITY, may_be_nan: false };

    #[inline]
    pub fn around(value: f64, error: f64) -> Self {
        match value.is_finite() {
            true => Self { least: value - error, most: value + error, may_be_nan: false },
            false => Self::NONE.with(value),
        }
    }

    #[inline]
    pub fn with(self, value: f64) -> Self {
        Self {
            least: if value < self.least { value } else { self.least },
            most: if value > self.most { value } else { self.most },
            may_be_nan: self.may_be_nan | value.is_nan(),
        }
    }

    #[inline]
    pub fn admits(&self, value: f64) -> bool {
        (self.least..=self.most).contains(&value) || value.is_nan() && self.may_be_nan
    }

    /// The image under a function that is monotonic between `turns`.
    #[inline]
    pub fn map(self, turns: &[f64], function: impl Fn(f64) -> f64) -> Self {
        let mut image = if self.may_be_nan { Self::NONE.with(function(f64::NAN)) } else { Self::NONE };
        if self.least <= self.most {
            image = image.with(function(self.least)).with(function(self.most));
        }
        turns.iter().filter(|&&turn| self.admits(turn)).fold(image, |image, &turn| image.with(function(turn)))
    }

    /// With room for an `error`, as a part of the value or of `floor`, whichever is more.
    #[inline]
    pub fn widened(self, error: f64, floor: f64) -> Self {
        let room = |value: f64| if value.is_finite() { error * value.abs().max(floor) } else { 0.0 };
        Self { least: self.least - room(self.least), most: self.most + room(self.most), ..self }
    }

    /// With room for rounding to f32 either way.
    #[inline]
    pub fn rounded(self) -> Self {
        let above = |value: f64| {
            let nearest = value as f32;
            let next = nearest.to_bits().wrapping_add_signed(nearest.to_bits() as i32 >> 31 | 1);
            f64::from(f32::from_bits(if f64::from(nearest) < value { next } else { nearest.to_bits() }))
        };
        Self { least: -above(-self.least), most: above(self.most), ..self }
    }

    pub fn eltwise(self, Eltwise { function, alpha, beta, scale }: Eltwise) -> Self {
        use Function::*;
        let (alpha, beta) = (f64::from(alpha), f64::from(beta));
        let turn = match function {
            GeluErf => -0.751_791_524_7,
            GeluTanh => -0.752_461_422_1,
            Mish => -1.192_431_214_5,
            Swish if alpha != 0.0 => -1.278_464_542_8 / alpha,
            HardSwish if alpha != 0.0 => -beta / (2.0 * alpha),
            _ => 0.0,
        };
        let corners =
            if function == HardSwish && alpha != 0.0 { [-beta / alpha, (1.0 - beta) / alpha] } else { [0.0; 2] };
        let image =
            self.map(&[-0.0, 0.0, turn, corners[0], corners[1]], |x| definitions::eltwise(function, x, alpha, beta));
        let rounds_once = matches!(
            function,
            Abs | Clip | ClipV2 | ClipV2Dst | HardSigmoid | Linear | Relu | ReluDst | Round | Square
        );
        let image = if rounds_once { image } else { image.widened(FUNCTION_ERROR, FLOOR) }.rounded();
        if scale == 1.0 { image } else { image.map(&[], |x| x * f64::from(scale)).rounded() }
    }

    #[inline]
    pub fn binary(self, op: Binary, y: f64) -> Self {
        match op {
            Binary::Add => self.map(&[], |x| x + y),
            Binary::Div => self.map(&[0.0], |x| x / y).widened(DIVISION_ERROR, f32::MIN_POSITIVE.into()),
            _ => self.map(&[0.0, y], |x| definitions::binary(op, x, y)),
        }
        .rounded()
    }

    /// The least and the greatest magnitude.
    pub fn magnitudes(self) -> [f64; 2] {
        [self.least.max(-self.most).max(0.0), self.most.max(-self.least).max(0.0)]
    }
}

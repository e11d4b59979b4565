//! How far a kernel's sum over k may be from the exact one.

use crate::data::sizing::{self, Factor, MAX_ROUNDED_K};
use crate::data::{Facts, Format, Values, power_of_two};
use crate::matmul::{Kind, Matmul, SRC, WEI};
use ngenrs::DataType;

pub struct Tolerance {
    /// The largest relative error of one rounding.
    pub roundoff: f64,
    /// The most that a sum may lose, as a part of the bound on its partial sums.
    part: f64,
    /// With a bound up to this, no partial sum is rounded.
    exact_bound: f64,
}

impl Tolerance {
    pub fn new(matmul: &Matmul, values: &[Values]) -> Self {
        let (k, kept) = (matmul.k() as f64, sizing::kept_bits(matmul));
        let is_double = matmul.types()[SRC] == DataType::F64;
        // In f64, the reference rounds as much as the kernel does.
        let roundoff = power_of_two(if is_double { -52 } else { -24 });
        let factors = [SRC, WEI].map(|role| {
            let facts = |kind| matmul.find(kind).map(|index| facts(&values[3 + index]));
            let scales = facts(Kind::Scales(role)).filter(|_| matmul.scales_along_k(role));
            Factor { values: self::facts(&values[role]), zero_points: facts(Kind::ZeroPoints(role)), scales }
        });
        let grain = factors[SRC].grain() * factors[WEI].grain();
        let is_random = [SRC, WEI].map(|role| matches!(values[role], Values::Random(_)));
        let roundings = match is_random {
            _ if sizing::sums_integers(matmul) => return Self { roundoff, part: 0.0, exact_bound: f64::INFINITY },
            // Such inputs were made coarse enough.
            [true, true] if matmul.k() > MAX_ROUNDED_K && !is_double && grain > 0.0 => 0.0,
            // The worst case, for any data in any order.
            [false, false] => k + 8.0,
            // Random signs keep partial sums near `bound / √k`, so this holds even for adders that truncate.
            _ => k.min(2.0 * k.sqrt()) + 8.0,
        };
        // tf32 is truncated, and so may lose a whole unit. The product of a value and its scale may be rounded again.
        let narrowed = factors.iter().filter(|it| it.bits() > kept).map(|it| 1 + u8::from(it.scales.is_some()));
        let part = roundings * roundoff + f64::from(narrowed.sum::<u8>()) * power_of_two(1 - kept as i32);
        // A zero point may be taken from a sum afterwards, when that sum has outgrown the bound.
        let is_plain = factors.iter().all(|factor| factor.zero_points.is_none() && factor.bits() <= kept);
        Self { roundoff, part, exact_bound: if is_plain { grain / roundoff } else { 0.0 } }
    }

    #[inline]
    pub fn error(&self, bound: f64) -> f64 {
        if bound <= self.exact_bound { 0.0 } else { self.part * bound }
    }
}

/// Of loaded values, no more is known than their type says.
fn facts(values: &Values) -> Facts {
    match values {
        Values::Random(random) => random.facts(),
        Values::Stored(stored) => {
            let format @ Format { range, precision, .. } = stored.format;
            Facts { range, mean: 0.0, variance: 0.0, grain: f64::from(format.is_integer()), bits: precision }
        }
    }
}

//! What may be stored in dst for a value, and in its scales where the kernel computes them.

use super::bounds::Bounds;
use crate::data::{Format, Values, binade};
use crate::matmul::{DST, Kind, Matmul, Recipe};
use ngenrs::DataType;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A sum of this many standard deviations happens by chance twice in a billion runs.
const DEVIATIONS: f64 = 6.0;

/// Rounding to a type.
pub struct Rounding {
    format: Format,
    /// As in oneDNN, an 8-bit float may be rounded through this.
    half: Option<Format>,
    is_stochastic: bool,
    saturates: bool,
}

impl Rounding {
    fn new(dtype: DataType, saturates: bool) -> Self {
        let half = matches!(dtype, DataType::F8E5M2 | DataType::F8E4M3).then(|| Format::of(DataType::F16));
        Self { format: Format::of(dtype), half, is_stochastic: false, saturates }
    }

    pub fn of_dst(matmul: &Matmul) -> Self {
        let is_stochastic = matmul.modes.rounding_seed.is_some();
        Self { is_stochastic, ..Self::new(matmul.types()[DST], is_stochastic || matmul.recipe.is_some()) }
    }

    #[inline]
    pub fn allowed(&self, value: Bounds) -> Bounds {
        let (format, [least, most]) = (&self.format, self.format.range);
        let mut rounded = value.map(&[], |x| format.round_unbounded(x));
        if let Some(half) = self.half.as_ref().filter(|_| value.least <= value.most) {
            let twice = |x| format.round_unbounded(half.round_unbounded(x));
            rounded = rounded.with(twice(value.least)).with(twice(value.most));
        }
        if self.is_stochastic && value.least <= value.most {
            let down = |x: f64| (x / format.step(x)).floor() * format.step(x);
            rounded = rounded.with(down(value.least)).with(-down(-value.most));
            // oneDNN flushes subnormals here.
            rounded = if value.magnitudes()[0] < format.least_normal { rounded.with(0.0) } else { rounded };
        }
        match least <= rounded.least && rounded.most <= most && !rounded.may_be_nan {
            true => rounded,
            false if self.saturates => rounded.map(&[], |x| format.bounded(x.clamp(least, most))),
            false => rounded.map(&[least, most], |x| format.bounded(x)),
        }
    }

    /// Notes which way a value was rounded, if that was left to chance and can be told.
    #[inline]
    pub fn tally(&self, value: Bounds, found: f64, chance: &mut Chance) {
        if !self.is_stochastic {
            return;
        }
        let [least, most] = value.magnitudes();
        let step = self.format.step(least);
        let steps = (least / step).floor();
        let is_plain = self.format.least_normal <= least && most < self.format.range[1];
        if is_plain && most - least < step / 256.0 && most < (steps + 1.0) * step {
            let part = least / step - steps;
            let excess = f64::from(found.abs() > steps * step) - part;
            *chance = chance.and(Chance {
                count: 1.0,
                variance: part * (1.0 - part),
                upward: excess,
                toward_nearest: if part < 0.5 { -excess } else { excess },
            });
        }
    }
}

/// Sums over stochastic roundings. The last two count roundings beyond those expected.
#[derive(Debug, Clone, Copy, Default)]
pub struct Chance {
    count: f64,
    variance: f64,
    upward: f64,
    toward_nearest: f64,
}

impl Chance {
    pub fn and(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            variance: self.variance + other.variance,
            upward: self.upward + other.upward,
            toward_nearest: self.toward_nearest + other.toward_nearest,
        }
    }

    pub fn fault(&self) -> Option<String> {
        let (room, count) = (DEVIATIONS * (self.variance.sqrt() + 1.0) + self.count / 128.0, self.count);
        let leanings = [(self.upward, "away from zero"), (self.toward_nearest, "to the nearest value")];
        let (excess, way) = leanings.into_iter().find(|(excess, _)| excess.abs() > room)?;
        Some(format!("stochastic rounding is biased: of {count} elements, {excess:+.0} more than expected went {way}"))
    }
}

/// The scales that the kernel computes. Each element is judged by the scale that was found, and each scale by these.
pub struct ComputedScales {
    recipe: Recipe,
    /// The place of the scales among the problem's tensors.
    slot: usize,
    rounding: Rounding,
    dst_most: f64,
    /// The least and the most that each group's greatest magnitude may be, as the bits of f32s.
    greatest: Vec<[AtomicU32; 2]>,
}

impl ComputedScales {
    pub fn new(matmul: &Matmul) -> Option<Self> {
        let (recipe, index) = matmul.recipe.zip(matmul.find(Kind::Scales(DST)))?;
        let scales = &matmul.companions[index].tensor;
        let greatest = (0..scales.elements()).map(|_| Default::default()).collect();
        let (rounding, dst_most) = (Rounding::new(scales.dtype, true), Format::of(matmul.types()[DST]).range[1]);
        Some(Self { recipe, slot: 3 + index, rounding, dst_most, greatest })
    }

    #[inline]
    pub fn note(&self, group: usize, value: Bounds) {
        // The bits of magnitudes sort as they do.
        for (greatest, magnitude) in self.greatest[group].iter().zip(value.rounded().magnitudes()) {
            let bits = (magnitude.abs() as f32).to_bits();
            if bits > greatest.load(Relaxed) {
                greatest.fetch_max(bits, Relaxed);
            }
        }
    }

    /// The index of each wrong scale, with its value and what is allowed.
    pub fn errors<'a>(&'a self, values: &'a [Values]) -> impl Iterator<Item = (usize, f64, Bounds)> + 'a {
        self.greatest.iter().enumerate().filter_map(|(index, ends)| {
            let [least, most] = ends.each_ref().map(|bits| f64::from(f32::from_bits(bits.load(Relaxed))));
            let (greatest, found) = (Bounds { least, most, may_be_nan: false }, values[self.slot].get(index));
            let allowed = self.rounding.allowed(match self.recipe {
                Recipe::Mx => greatest.map(&[], |x| binade(x) / binade(self.dst_most)),
                Recipe::Float if most == 0.0 => Bounds::around(1.0, 0.0),
                Recipe::Float => greatest.map(&[], |x| x / self.dst_most).rounded(),
            });
            let may_be_one = self.recipe == Recipe::Float && least == 0.0;
            (!(allowed.admits(found) || may_be_one && found == 1.0)).then_some((index, found, allowed))
        })
    }
}

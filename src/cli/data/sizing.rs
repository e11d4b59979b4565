//! Chooses the spread of each random tensor, so that a wrong result shows.
//!
//! Results use dst's range, but seldom overflow or saturate. What a kernel may round before it multiplies is exact
//! anyway, so that the check need not allow for it.

use super::format::{Format, binade, power_of_two};
use super::random::{Facts, Random, Spread};
use crate::matmul::{Companion, DST, Kind, MathMode, Matmul, SRC, WEI};
use ngenrs::DataType;

/// Past this k, f32 rounding could hide a lost term, so inputs are coarse enough for every sum to be exact.
pub const MAX_ROUNDED_K: usize = 8192;
/// Such inputs have this many bits. Their sums wander like √k, and stay far below 2^24 units for any k.
const COARSE_BITS: u32 = 3;
/// An input or its scale shrinks no further, so that their product is a normal f16.
const LEAST_TOP: f64 = 1.0 / 32.0;

/// The significant bits that a kernel must keep of src and wei, once zero points and scales along k are applied.
pub fn kept_bits(matmul: &Matmul) -> u32 {
    let ([src, wei, _], modes) = (matmul.types(), matmul.modes);
    let by_mode = match modes.math {
        MathMode::Bf16 | MathMode::Any => 8,
        MathMode::F16 | MathMode::Tf32 => 11,
        MathMode::Strict => 24,
    };
    match (src, wei) {
        (DataType::F64, _) => 53,
        (DataType::F32, _) => by_mode,
        (DataType::Bf16, _) | (_, DataType::Bf16) => 8,
        (DataType::F16, _) | (_, DataType::F16) => 11,
        _ if src.is_float() || wei.is_float() => 8,
        _ if modes.math_applies_to_integers => by_mode,
        _ => 24,
    }
}

/// What is known of the terms `(value - zero point) · scale` of src or wei.
#[derive(Debug, Clone, Copy)]
pub struct Factor {
    pub values: Facts,
    pub zero_points: Option<Facts>,
    pub scales: Option<Facts>,
}

impl Factor {
    /// The significant bits of `value - zero point`.
    pub fn centered_bits(&self) -> u32 {
        let Some(Facts { range: [least, most], .. }) = self.zero_points else { return self.values.bits };
        let farthest = (self.values.range[1] - least).max(most - self.values.range[0]);
        farthest.max(2.0).log2().ceil() as u32
    }

    pub fn bits(&self) -> u32 {
        self.centered_bits() + self.scales.map_or(0, |scales| if scales.bits > 1 { scales.bits } else { 0 })
    }

    pub fn grain(&self) -> f64 {
        (if self.zero_points.is_some() { 1.0 } else { self.values.grain }) * self.scales.map_or(1.0, |it| it.grain)
    }

    /// The size of what is common to a line, which adds up along k, and of a term.
    fn sizes(&self) -> [f64; 2] {
        let (mean, variance) = self.zero_points.map_or((0.0, 0.0), |it| (it.mean, it.variance));
        let common = (self.values.mean - mean).powi(2) + variance;
        [common, common + self.values.variance].map(|square| square.sqrt() * self.scales.map_or(1.0, |it| it.mean))
    }
}

/// The spreads of src or wei and of its companions.
#[derive(Clone, Copy)]
struct Input<'a> {
    matmul: &'a Matmul,
    role: usize,
    values: Spread,
    density: f64,
    scale_top: f64,
    scale_bits: u32,
    is_coarse: bool,
}

impl<'a> Input<'a> {
    fn new(matmul: &'a Matmul, role: usize) -> Self {
        let (format, kept) = (Format::of(matmul.types()[role]), kept_bits(matmul));
        let is_coarse = matmul.k() > MAX_ROUNDED_K && kept < 53 && !sums_integers(matmul);
        let bits = if is_coarse { COARSE_BITS } else { kept };
        let values = match matmul.companion(Kind::ZeroPoints(role)) {
            _ if !format.is_integer() && format.bits == 4 => Spread::Codes { top: format.range[1] },
            _ if !format.is_integer() => Spread::Floats { top: 1.0, bits: bits.min(format.precision) },
            Some(zero_points) => {
                let middle = (format.range[0] + format.range[1] + 1.0) / 2.0;
                let middle =
                    Format::of(zero_points.tensor.dtype).bounded(middle.min(if is_coarse { 8.0 } else { 128.0 }));
                Spread::Integers { center: zero_points.value.unwrap_or(middle), reach: 256.0 }
            }
            None => Spread::Integers { center: 0.0, reach: 256.0 },
        };
        let mut input = Self { matmul, role, values, density: 1.0, scale_top: 1.0, scale_bits: 1, is_coarse };
        // Scales keep some bits of their own, where the values can spare them.
        let spared = if matmul.scales_along_k(role) && !is_coarse && bits < 24 && format.bits > 8 { 3 } else { 0 };
        while input.factor().centered_bits() + spared > bits && input.coarsen() {}
        let spare = bits.saturating_sub(input.factor().centered_bits()).max(1);
        Self { scale_bits: if bits < 24 && matmul.scales_along_k(role) { spare } else { 24 }, ..input }
    }

    fn random(&self) -> Random {
        Random::new(self.role, self.matmul.types()[self.role], self.values).thinned(self.density, self.matmul.k())
    }

    fn companion(&self, kind: Kind) -> Option<Random> {
        let index = self.matmul.find(kind)?;
        let octaves = if self.is_coarse { 1.0 } else { 2.0 };
        let spread = match (kind, self.values) {
            (Kind::ZeroPoints(_), Spread::Integers { center, reach }) => {
                let [least, most] = Format::of(self.matmul.types()[self.role]).range;
                Spread::Integers { center, reach: reach.min((most - least + 1.0) / 2.0).min(127.0) }
            }
            _ => Spread::Scales { top: self.scale_top, octaves, bits: self.scale_bits },
        };
        Some(companion(self.matmul, index, spread))
    }

    fn factor(&self) -> Factor {
        let facts = |kind| self.companion(kind).map(|random| random.facts());
        let (zero_points, scales) = (facts(Kind::ZeroPoints(self.role)), facts(Kind::Scales(self.role)));
        Factor { values: self.random().facts(), zero_points, scales }
    }

    /// Takes a bit from the values, if they have one to give.
    fn coarsen(&mut self) -> bool {
        match &mut self.values {
            Spread::Floats { bits: bits @ 2.., .. } => *bits -= 1,
            Spread::Integers { reach, .. } if *reach > 1.0 => *reach = (*reach / 2.0).floor(),
            _ => return false,
        }
        true
    }

    /// Makes the terms smaller by a power of two, which changes no significand, if they can be.
    fn lower(&mut self) -> bool {
        let has_free_scales = self.matmul.companion(Kind::Scales(self.role)).is_some_and(|it| it.value.is_none());
        let top = match &mut self.values {
            _ if has_free_scales => &mut self.scale_top,
            Spread::Floats { top, .. } => top,
            _ => return false,
        };
        let can = *top > LEAST_TOP;
        *top /= if can { 2.0 } else { 1.0 };
        can
    }

    /// Leaves out the largest values.
    fn narrow(&mut self) -> bool {
        match &mut self.values {
            Spread::Codes { top } if *top > 1.0 => *top /= 2.0,
            Spread::Integers { .. } => return self.coarsen(),
            _ => return false,
        }
        true
    }
}

/// Whether every term is an integer.
pub fn sums_integers(matmul: &Matmul) -> bool {
    [SRC, WEI].into_iter().all(|role| matmul.types()[role].is_int() && !matmul.scales_along_k(role))
}

fn companion(matmul: &Matmul, index: usize, spread: Spread) -> Random {
    let Companion { tensor, value, .. } = &matmul.companions[index];
    Random::new(3 + index, tensor.dtype, value.map_or(spread, Spread::One))
}

/// Values that are added to a result or multiply it. Integers go up to `reach`.
fn modest(dtype: DataType, reach: f64) -> Spread {
    match Format::of(dtype) {
        format if format.is_integer() => Spread::Integers { center: 0.0, reach },
        format if format.bits == 4 => Spread::Codes { top: 1.5 },
        format => Spread::Floats { top: 1.0, bits: format.precision },
    }
}

/// src, wei and the old dst, and then the companions.
pub fn random_tensors(matmul: &Matmul) -> Vec<Random> {
    let (dst, k) = (matmul.types()[DST], matmul.k() as f64);
    let dst_room = Format::of(dst).range[1] / 3.0;
    let room = match matmul.companion(Kind::Scales(DST)) {
        Some(scales) if matmul.recipe.is_some() => dst_room * Format::of(scales.tensor.dtype).range[1] / 2.0,
        Some(scales) => dst_room * scales.value.map_or(1.0, f64::abs),
        None => dst_room,
    };
    let mut inputs = [SRC, WEI].map(|role| Input::new(matmul, role));
    let mut factors = inputs.map(|input| input.factor());
    // How many times too large a sum typically is, for dst or for the type that sums are exact in.
    let excess = |factors: [Factor; 2]| {
        let typical = |[src, wei]: [Factor; 2]| {
            let (src, wei) = (src.sizes(), wei.sizes());
            k * src[0] * wei[0] + k.sqrt() * src[1] * wei[1]
        };
        let summed = [SRC, WEI].map(|role| Factor {
            scales: factors[role].scales.filter(|_| matmul.scales_along_k(role)),
            ..factors[role]
        });
        let exact_room = match sums_integers(matmul) {
            true => power_of_two(28),
            false if matmul.k() > MAX_ROUNDED_K && kept_bits(matmul) < 53 => {
                power_of_two(21) * summed[SRC].grain() * summed[WEI].grain()
            }
            false => f64::INFINITY,
        };
        [typical(factors) / room, typical(summed) / exact_room]
    };
    loop {
        let [for_dst, for_sums] = excess(factors);
        let larger = usize::from(factors[WEI].values.variance >= factors[SRC].values.variance);
        let mut first_that = |change: fn(&mut Input<'_>) -> bool| {
            [larger, 1 - larger].into_iter().find(|&role| change(&mut inputs[role]))
        };
        if for_dst.max(for_sums) <= 1.0 {
            break;
        }
        let lowered = if for_sums > 1.0 { None } else { first_that(|input| input.lower()) };
        let role = match lowered.or_else(|| first_that(|input| input.narrow())) {
            Some(role) => role,
            None if inputs[SRC].density * k > 2.0 => {
                inputs[SRC].density /= 2.0;
                SRC
            }
            None => break,
        };
        factors[role] = inputs[role].factor();
    }
    // An integer dst keeps more of a large sum.
    if let (true, Spread::Floats { top, .. }) = (dst.is_int(), &mut inputs[SRC].values) {
        *top *= binade(excess(factors)[0].recip().clamp(1.0, 128.0));
    }

    let old = match matmul.reads_dst() || !Format::of(dst).has_nan() {
        true => modest(dst, dst_room.floor().min(power_of_two(20))),
        // It shows both an element that is not written and one that is read.
        false => Spread::One(f64::NAN),
    };
    let companions = matmul.companions.iter().enumerate().map(|(index, Companion { kind, tensor, .. })| match *kind {
        Kind::Scales(DST) if matmul.recipe.is_some() => companion(matmul, index, Spread::One(f64::NAN)),
        Kind::Scales(DST) => companion(matmul, index, Spread::Scales { top: 4.0, octaves: 2.0, bits: 24 }),
        Kind::Scales(role @ ..DST) | Kind::ZeroPoints(role @ ..DST) => {
            inputs[role].companion(*kind).expect("the problem has it")
        }
        Kind::Condition(_) => companion(matmul, index, modest(tensor.dtype, 7.0)).thinned(0.5, usize::MAX),
        _ => companion(matmul, index, modest(tensor.dtype, 7.0)),
    });
    [inputs[SRC].random(), inputs[WEI].random(), Random::new(DST, dst, old)].into_iter().chain(companions).collect()
}

//! Seeded inputs, computed from their index so that they need no memory, and sized so that a wrong result shows.

use super::element;
use crate::mapping::Gemm;
use crate::matmul::{DST, SRC, WEI};
use ngenrs::DataType;

/// Past this k, f32 rounding could hide a lost term, so inputs are coarse enough for every sum to be exact.
const MAX_ROUNDED_K: i64 = 8192;
/// Such inputs have this many bits. Their sums wander like √k, and stay far below 2^24 units for any k.
const COARSE_BITS: u32 = 3;

/// Values of `±(least..=most) · unit`, of which all but `density` are then made 0.
#[derive(Debug, Clone, Copy)]
pub struct Random {
    seed: u64,
    least: u64,
    most: u64,
    unit: f64,
    is_signed: bool,
    density: f64,
    /// The two ends of each row are never made 0, because faults gather there.
    row_length: usize,
}

impl Random {
    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        // SplitMix64.
        let bits = (index as u64).wrapping_add(self.seed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        let magnitude = (self.least + (((bits >> 32) * (self.most - self.least + 1)) >> 32)) as i32;
        let sign = 1 - 2 * ((bits >> 31) as i32 & i32::from(self.is_signed));
        let is_kept =
            f64::from(bits as i32 & i32::MAX) < self.density * 2f64.powi(31) || (index + 1) % self.row_length < 2;
        f64::from(magnitude * sign * i32::from(is_kept)) * self.unit
    }

    /// Whether sums of products of such values are exact in f32.
    pub fn is_coarse(&self) -> bool {
        self.most < 1 << COARSE_BITS
    }

    /// Magnitudes from 1/8 to 1, or any integer's but 0, so that a lost term is never too small to show.
    fn new(role: usize, dtype: DataType, bits: u32) -> Self {
        let (least, most, unit) = match dtype.is_float() {
            true => ((1 << bits) / 8, (1 << bits) - 1, 0.5f64.powi(bits as i32)),
            false => (1, element::range(dtype)[1] as u64, 1.0),
        };
        let is_signed = element::range(dtype)[0] < 0.0;
        Self { seed: (role as u64 + 1) << 60, least, most, unit, is_signed, density: 1.0, row_length: 1 }
    }

    fn mean(&self) -> f64 {
        if self.is_signed { 0.0 } else { self.density * self.unit * (self.least + self.most) as f64 / 2.0 }
    }

    fn mean_square(&self) -> f64 {
        let (least, most) = (self.least as f64, self.most as f64);
        self.density * self.unit * self.unit * (least * least + least * most + most * most) / 3.0
    }
}

/// An operand of a post-op. Integers are small, so that they do not drown the product, and half of a condition is 0.
pub fn operand(index: usize, dtype: DataType, is_condition: bool) -> Random {
    let random = Random::new(SRC, dtype, element::precision(dtype));
    let (most, density) = (if dtype.is_float() { random.most } else { 7 }, if is_condition { 0.5 } else { 1.0 });
    Random { seed: (index as u64 + 1) << 54, most, density, row_length: usize::MAX, ..random }
}

/// src, wei and the old dst. Results use dst's range, but seldom overflow or saturate, which would hide faults.
pub fn inputs(gemm: &Gemm, alpha: f32) -> [Random; 3] {
    let (types, k) = (gemm.types(), gemm.sizes.k);
    let [mut src, mut wei] = [SRC, WEI].map(|role| {
        Random::new(role, types[role], if k > MAX_ROUNDED_K { COARSE_BITS } else { element::precision(types[role]) })
    });
    let typical_sum = |src: &Random, wei: &Random| {
        k as f64 * src.mean() * wei.mean() + (k as f64 * src.mean_square() * wei.mean_square()).sqrt()
    };
    let gain = if alpha == 0.0 { 1.0 } else { f64::from(alpha.abs()) };
    let dst_room = element::range(types[DST])[1] / 3.0;
    let room = (dst_room / gain).min(element::range(gemm.problem.accumulator_type())[1] / 8.0);

    if types[SRC].is_float() {
        // An integer dst keeps more of a large sum. A power of two changes no significand.
        let most_growth = if types[DST].is_float() { 0.0 } else { 7.0 };
        src.unit *= (room / typical_sum(&src, &wei)).log2().floor().clamp(-10.0, most_growth).exp2();
    } else {
        while typical_sum(&src, &wei) > room {
            let terms = src.density * k as f64;
            match if src.most > wei.most { &mut src } else { &mut wei } {
                larger if larger.most > 1 => larger.most /= 2,
                _ if terms > 2.0 => (src.density, src.row_length) = (src.density / 2.0, k as usize),
                _ => break,
            }
        }
    }

    let mut old = Random::new(DST, types[DST], element::precision(types[DST]));
    if !types[DST].is_float() {
        old.most = (dst_room as u64).min(1 << 20);
    }
    [src, wei, old]
}

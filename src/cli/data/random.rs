//! Seeded values, drawn from a small table by their index, so that they need no memory.

use super::format::{Format, binade, power_of_two, round_to_step};
use ngenrs::DataType;

const SLOTS: usize = 1024;

/// Which values a tensor takes.
#[derive(Debug, Clone, Copy)]
pub enum Spread {
    /// Magnitudes from an eighth of `top`, a power of two, in steps of `top / 2^bits`. No term is too small to show.
    Floats {
        top: f64,
        bits: u32,
    },
    /// Every value of a 4-bit float up to this magnitude.
    Codes {
        top: f64,
    },
    /// Those of the type that are at most `reach` from `center`.
    Integers {
        center: f64,
        reach: f64,
    },
    /// From `top / 2^octaves` to `top`, with this many significant bits.
    Scales {
        top: f64,
        octaves: f64,
        bits: u32,
    },
    One(f64),
}

/// What is known of a set of values.
#[derive(Debug, Clone, Copy)]
pub struct Facts {
    pub range: [f64; 2],
    pub mean: f64,
    pub variance: f64,
    /// A power of two that divides them all.
    pub grain: f64,
    /// The most significant bits that any has.
    pub bits: u32,
}

#[derive(Debug, Clone)]
pub struct Random {
    seed: u64,
    /// Values with their bits. The last is what the elements that are left out take.
    table: Box<[(f64, u64); SLOTS + 1]>,
    /// The part of the elements that is kept, in units of 2⁻³².
    kept: u64,
    /// The two ends of each row are always kept, because faults gather there.
    row_length: usize,
}

/// The mixing function of wyrand.
#[inline]
fn mix(seed: u64, index: usize) -> u64 {
    let state = (index as u64).wrapping_add(seed).wrapping_mul(0x2d35_8dcc_aa6c_78a5);
    let product = u128::from(state) * u128::from(state ^ 0x8bb8_4b93_962e_acc9);
    (product >> 64) as u64 ^ product as u64
}

impl Spread {
    /// The value that lies a `part` of the way through the spread, for the table's `slot`.
    fn value(self, format: &Format, slot: usize, part: f64) -> f64 {
        match self {
            Self::Floats { top, bits } => {
                let steps = power_of_two(bits as i32);
                let magnitude = ((1.0 + 7.0 * part) / 8.0 * steps).floor().max(1.0) / steps * top;
                if slot.is_multiple_of(2) { magnitude } else { -magnitude }
            }
            Self::Codes { top } => {
                let count = (0..8).filter(|&code| format.decode(code) <= top).count();
                format.decode((part * count as f64) as u64 | (slot as u64 % 2) << 3)
            }
            Self::Integers { center, reach } => {
                let [least, most] = [center - reach, center + reach].map(|end| format.bounded(end));
                // A term of 0 hides its loss, so only the few values of a 4-bit type include it.
                let skips = format.bits > 4 && least < most && (least..=most).contains(&center);
                let value = least + (part * (most - least + f64::from(!skips))).floor();
                value + f64::from(skips && value >= center)
            }
            Self::Scales { top, octaves, bits } => {
                let value = top * (-octaves * part).exp2();
                round_to_step(value, binade(value) * power_of_two(1 - bits as i32))
            }
            Self::One(value) => value,
        }
    }
}

impl Random {
    /// Tensors with different `stream`s are independent.
    pub fn new(stream: usize, dtype: DataType, spread: Spread) -> Self {
        let (seed, format) = ((stream as u64 + 1) << 57, Format::of(dtype));
        let entry = |value| Some(format.round(value)).map(|value| (value, format.encode(value))).unwrap_or_default();
        let rest = if let Spread::Integers { center, .. } = spread { center } else { 0.0 };
        let mut table = Box::new([entry(rest); SLOTS + 1]);
        // Each pair of slots takes its own stretch of the spread, and a float takes both signs.
        for (slot, place) in table[..SLOTS].iter_mut().enumerate() {
            let jitter = (mix(!seed, slot / 2) >> 12) as f64 * power_of_two(-52);
            let part = ((slot / 2) as f64 + jitter) / (SLOTS / 2) as f64;
            *place = entry(spread.value(&format, slot, part.min(1f64.next_down())));
        }
        Self { seed, table, kept: 1 << 32, row_length: usize::MAX }
    }

    /// Leaves out all but `density` of the elements, which then count for nothing in a sum.
    pub fn thinned(self, density: f64, row_length: usize) -> Self {
        Self { kept: (density * power_of_two(32)) as u64, row_length, ..self }
    }

    #[inline]
    fn entry(&self, index: usize) -> (f64, u64) {
        let bits = mix(self.seed, index);
        let is_kept = bits >> 32 < self.kept || (index + 1) % self.row_length < 2;
        self.table[if is_kept { bits as usize % SLOTS } else { SLOTS }]
    }

    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        self.entry(index).0
    }

    #[inline]
    pub fn code(&self, index: usize) -> u64 {
        self.entry(index).1
    }

    pub fn facts(&self) -> Facts {
        let values = || self.table[..SLOTS].iter().map(|entry| entry.0);
        let (density, rest) = (self.kept as f64 * power_of_two(-32), self.table[SLOTS].0);
        let moment = |power| {
            density * values().map(|it| it.powi(power)).sum::<f64>() / SLOTS as f64 + (1.0 - density) * rest.powi(power)
        };
        let bits = |value: f64| 53 - (value.to_bits() | 1 << 52).trailing_zeros();
        let grain = |value: f64| binade(value) * power_of_two(1 - bits(value) as i32);
        Facts {
            range: [values().fold(f64::INFINITY, f64::min), values().fold(f64::NEG_INFINITY, f64::max)],
            mean: moment(1),
            variance: (moment(2) - moment(1).powi(2)).max(0.0),
            grain: values().filter(|&value| value != 0.0).map(grain).fold(f64::MAX, f64::min),
            bits: values().map(bits).max().unwrap_or(1),
        }
    }
}

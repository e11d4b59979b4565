//! What a launch writes, copied to the host: to put it back, and to compare two kernels' results.

use crate::error::{Error, Result};
use crate::gemm::{Footprint, Mode, Problem, Role};
use crate::runtime::{Arguments, Buffer};
use crate::types::DataType;

/// How far two right results may differ, as a part of their root mean square, beyond two steps of their type. Sums in
/// another order differ by some √k roundings. A lost step of k is far more.
const DOUBLE_SUMS: f64 = 1.0 / (1u64 << 36) as f64;
const SINGLE_SUMS: f64 = 1.0 / 4096.0;
/// One kernel may round its operands to 8 bits where another does not.
const ROUNDED_OPERANDS: f64 = 1.0 / 32.0;

/// From an output's first element to its last.
struct Span {
    name: String,
    buffer: Buffer,
    start: usize,
    dtype: DataType,
    before: Vec<u8>,
}

pub(super) struct Outputs {
    spans: Vec<Span>,
    tolerance: f64,
}

/// The bytes of each span.
pub(super) type Contents = Vec<Vec<u8>>;

fn read(buffer: &Buffer, start: usize, length: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let failed = |_| Error::OutOfMemory(format!("{length} bytes for a copy of the result could not be allocated"));
    bytes.try_reserve_exact(length).map_err(failed)?;
    bytes.resize(length, 0);
    buffer.read(start, &mut bytes)?;
    Ok(bytes)
}

impl Outputs {
    /// Copies what they hold now. The arguments must have been checked.
    pub fn new(problem: &Problem, arguments: &Arguments) -> Result<Self> {
        let span = |name, buffer: &Buffer, offset: i64, dtype: DataType, footprint: Footprint| {
            let start = offset as usize * dtype.bits() as usize / 8;
            let before = read(buffer, start, (footprint.end_bytes(offset) as usize).saturating_sub(start))?;
            Ok(Span { name, buffer: buffer.clone(), start, dtype, before })
        };
        let (sizes, c) = (&arguments.sizes, Role::C as usize);
        let of_c =
            span("C".into(), arguments.buffers[c], arguments.offsets[c], problem.c.dtype, sizes.footprints(problem)[c]);
        let sides = arguments.sides.iter().filter(|given| problem.is_output(given.side)).filter_map(|given| {
            let (values, name) = (problem.side(given.side)?, problem.side_name(given.side));
            let footprint = sizes.side_footprint(given.side, &values, &given.strides);
            Some(span(name, given.buffer?, given.offset, values.dtype, footprint))
        });
        let (a, b) = (problem.a, problem.b);
        let may_round = problem.mode.intersects(Mode::TF32 | Mode::BF16X1 | Mode::F16X1 | Mode::RELAXED_ACC)
            || a.scales.or(b.scales).is_some()
            || a.dtype.is_float() && (a.dtype != b.dtype || a.dtype.bits() < 16);
        let tolerance = match a.dtype {
            DataType::F64 if problem.post_ops.is_empty() => DOUBLE_SUMS,
            _ if may_round => ROUNDED_OPERANDS,
            _ => SINGLE_SUMS,
        };
        Ok(Self { spans: [of_c].into_iter().chain(sides).collect::<Result<_>>()?, tolerance })
    }

    pub fn restore(&self) -> Result<()> {
        self.spans.iter().try_for_each(|span| span.buffer.write(span.start, &span.before))
    }

    pub fn read(&self) -> Result<Contents> {
        self.spans.iter().map(|span| read(&span.buffer, span.start, span.before.len())).collect()
    }

    /// Whether a wrong result could be told from these. With inputs of zeros, it could not.
    pub fn is_telling(&self, contents: &Contents) -> bool {
        self.spans[0].root_mean_square(&contents[0]) > 0.0
    }

    /// Says where two results differ by more than rounding explains.
    pub fn compare(&self, expected: &Contents, found: &Contents) -> Result<()> {
        for ((span, expected), found) in self.spans.iter().zip(expected).zip(found).filter(|(it, found)| it.1 != *found)
        {
            let room = self.tolerance * span.root_mean_square(expected);
            for (place, [(x, step), (y, _)]) in span.differences(expected, found) {
                if !((x - y).abs() <= room + 2.0 * step || x.is_nan() && y.is_nan()) {
                    let name = &span.name;
                    return Err(Error::Fault(format!(
                        "it gives {y} at element {place} of {name}, where the default gives {x}"
                    )));
                }
            }
        }
        Ok(())
    }
}

impl Span {
    /// The place and the two numbers of each element whose bits differ.
    fn differences<'a>(&self, x: &'a [u8], y: &'a [u8]) -> impl Iterator<Item = (usize, [(f64, f64); 2])> + use<'a> {
        let (dtype, bits) = (self.dtype, self.dtype.bits() as usize);
        (0..8 * x.len() / bits).filter_map(move |place| {
            let codes = [x, y].map(|bytes| {
                let own = bytes[place * bits / 8..][..bits.div_ceil(8)].iter().rev();
                own.fold(0, |code, &byte| code << 8 | u64::from(byte)) >> (place * bits % 8) & u64::MAX >> (64 - bits)
            });
            (codes[0] != codes[1]).then(|| (place, codes.map(|code| number(dtype, code))))
        })
    }

    /// Of the elements that a launch changed, which leaves out the padding.
    fn root_mean_square(&self, bytes: &[u8]) -> f64 {
        let values =
            self.differences(bytes, &self.before).map(|(_, [(value, _), _])| value).filter(|it| it.is_finite());
        let (count, sum) = values.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value * value));
        (sum / f64::max(count, 1.0)).sqrt()
    }
}

/// An element's value, and the distance to the next.
fn number(dtype: DataType, code: u64) -> (f64, f64) {
    use DataType::*;
    let bits = dtype.bits();
    let fraction_bits = match dtype {
        F64 => 52,
        F32 => 23,
        F16 => 10,
        Bf16 => 7,
        F8E4M3 => 3,
        F8E5M2 => 2,
        F4E2M1 => 1,
        F4E3M0 => 0,
        E8M0 => return (2f64.powi(code as i32 - 127), 0.0),
        _ if dtype.is_signed_int() => return (((code << (64 - bits)) as i64 >> (64 - bits)) as f64, 0.5),
        _ => return (code as f64, 0.5),
    };
    let (most_exponent, fraction) = ((1 << (bits - 1 - fraction_bits)) - 1, code & ((1 << fraction_bits) - 1));
    let exponent = (code >> fraction_bits) as i32 & most_exponent;
    let step = 2f64.powi(exponent.max(1) - most_exponent / 2 - fraction_bits as i32);
    let magnitude = match dtype {
        F8E4M3 if code & 0x7f == 0x7f => f64::NAN,
        F64 | F32 | F16 | Bf16 | F8E5M2 if exponent == most_exponent => {
            [f64::INFINITY, f64::NAN][usize::from(fraction > 0)]
        }
        _ => (fraction | u64::from(exponent > 0) << fraction_bits) as f64 * step,
    };
    (if code >> (bits - 1) == 1 { -magnitude } else { magnitude }, if magnitude.is_finite() { step } else { 0.0 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gemm::{Operand, Order, Sizes};
    use crate::runtime::Device;
    use half::f16;

    #[test]
    fn numbers_follow_their_types() {
        for code in 0..=u16::MAX {
            let (value, expected) = (number(DataType::F16, code.into()).0, f16::from_bits(code).to_f64());
            assert!(value == expected || value.is_nan() && expected.is_nan(), "{code}");
        }
        assert_eq!(number(DataType::F64, (-0.3f64).to_bits()).0, -0.3);
        assert_eq!([0x7e, 0x81].map(|code| number(DataType::F8E4M3, code).0), [448.0, -1.0 / 512.0]);
        assert_eq!([DataType::F4E2M1, DataType::F4E3M0, DataType::S4].map(|it| number(it, 0xf).0), [-6.0, -16.0, -1.0]);
    }

    #[test]
    fn results_agree_only_within_rounding() {
        let bytes = |values: [f32; 4]| vec![values.iter().flat_map(|&it| f16::from_f32(it).to_le_bytes()).collect()];
        let buffer = Buffer::with_bytes(&Device::default(), &[0; 8]).unwrap();
        let operand = Operand::new(DataType::F16, Order::RowMajor);
        let problem = Problem::new(operand, operand, operand);
        let outputs = Outputs::new(&problem, &Arguments::new(Sizes::dense(&problem, 2, 2, 2), [&buffer; 3])).unwrap();
        let expected = bytes([10.0, -10.0, 0.001, f32::NAN]);
        assert!(outputs.is_telling(&expected) && !outputs.is_telling(&bytes([0.0; 4])));
        assert!(outputs.compare(&expected, &bytes([10.01, -10.0, -0.0005, -f32::NAN])).is_ok());
        for wrong in [[10.05, -10.0, 0.001, f32::NAN], [10.0, -10.0, 0.01, f32::NAN], [10.0, -10.0, 0.001, 0.0]] {
            assert!(outputs.compare(&expected, &bytes(wrong)).is_err(), "{wrong:?}");
        }
    }
}

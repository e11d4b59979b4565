//! Follows the values that an element may have through the bias, the post-ops and dst's scale.

use super::definitions;
use crate::data::{Values, element};
use crate::matmul::{DST, Matmul, Operand, PostOp, Type, row_major_strides};
use ngenrs::DataType;
use ngenrs::ops::{Binary, Eltwise, Function};

/// benchdnn's tighter threshold for f32, as a part of the result or of `FLOOR`, whichever is more.
const FUNCTION_ERROR: f64 = 4e-6;
const FLOOR: f64 = 1e-5;
/// 2.5 units in the last place.
const DIVISION_ERROR: f64 = 2.5 * f32::EPSILON as f64;

/// What a value may be. With `least` above `most`, it is no number.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub least: f64,
    pub most: f64,
    pub may_be_nan: bool,
}

impl Bounds {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let none = Self { least: f64::INFINITY, most: f64::NEG_INFINITY, may_be_nan: false };
        values.into_iter().fold(none, |Self { least, most, may_be_nan }, value| Self {
            least: least.min(value),
            most: most.max(value),
            may_be_nan: may_be_nan || value.is_nan(),
        })
    }

    pub fn admits(&self, value: f64) -> bool {
        (self.least..=self.most).contains(&value) || value.is_nan() && self.may_be_nan
    }

    /// The image under a function that is monotonic between `turns`.
    pub fn map(self, turns: &[f64], function: impl Fn(f64) -> f64) -> Self {
        let points = turns.iter().copied().chain([self.least, self.most, f64::NAN]);
        Self::of(points.filter(|&point| self.admits(point)).map(function))
    }

    /// With room for a relative `error`, and for rounding to f32 either way.
    fn widened(self, error: f64, floor: f64) -> Self {
        if self.least > self.most {
            return self;
        }
        let above = |value: f64| {
            let value = if value.is_finite() { value + error * value.abs().max(floor) } else { value };
            let nearest = value as f32;
            f64::from(if f64::from(nearest) < value { nearest.next_up() } else { nearest })
        };
        Self { least: -above(-self.least), most: above(self.most), ..self }
    }

    fn rounded(self) -> Self {
        self.widened(0.0, 0.0)
    }

    fn eltwise(self, Eltwise { function, alpha, beta, scale }: Eltwise) -> Self {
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
        image
            .widened(if rounds_once { 0.0 } else { FUNCTION_ERROR }, FLOOR)
            .map(&[], |x| x * f64::from(scale))
            .rounded()
    }
}

pub struct Chain<'a> {
    matmul: &'a Matmul,
    /// Of each operand in turn, with its row-major stride along each axis of dst.
    operands: Vec<(&'a Values, Vec<usize>)>,
    dst_type: DataType,
    dst_scale: f64,
}

impl<'a> Chain<'a> {
    pub fn new(matmul: &'a Matmul, values: &'a [Values], dst_type: DataType, dst_scale: f64) -> Self {
        let steps = |Operand { tensor, .. }: &Operand| {
            let strides = row_major_strides(&tensor.shape).into_iter().zip(&tensor.shape);
            strides.map(|(stride, &size)| if size == 1 { 0 } else { stride }).collect()
        };
        let operands = values.iter().zip(matmul.post_ops.iter().flat_map(PostOp::operands).map(steps)).collect();
        Self { matmul, operands, dst_type, dst_scale }
    }

    /// For the element of dst at the row-major `index`.
    pub fn follow(&self, sum: Bounds, index: usize, old_dst: &Values) -> Bounds {
        let mut operands = self.operands.iter().map(|(values, strides)| {
            let axes = self.matmul.tensors[DST].shape.iter().zip(strides).rev();
            let (own, _) =
                axes.fold((0, index), |(own, rest), (size, stride)| (own + rest % size * stride, rest / size));
            f64::from(values.get(own) as f32)
        });
        let mut operand = || operands.next().expect("each operand has values");
        let result = self.matmul.post_ops.iter().fold(sum.rounded(), |x, step| match *step {
            PostOp::Sum { scale: 0.0, .. } => x,
            PostOp::Sum { scale, zero_point, dtype } => {
                let old = self.reinterpreted(old_dst.get(index), dtype) as f32 - zero_point as f32;
                x.map(&[], |x| x + f64::from(scale) * f64::from(old)).rounded()
            }
            PostOp::Eltwise(eltwise) => x.eltwise(eltwise),
            PostOp::Binary(op, _) => {
                let (y, error) = (operand(), if op == Binary::Div { DIVISION_ERROR } else { 0.0 });
                x.map(&[0.0, y], |x| definitions::binary(op, x, y)).widened(error, f32::MIN_POSITIVE.into())
            }
            PostOp::Select(_) => match (operand(), operand()) {
                (y, 0.0) => Bounds::of([y]),
                _ => x,
            },
        });
        // The kernel multiplies by a rounded reciprocal.
        let is_exact = f64::from(self.dst_scale.recip() as f32) == self.dst_scale.recip();
        result.map(&[], |x| x / self.dst_scale).widened(if is_exact { 0.0 } else { f32::EPSILON.into() }, 0.0)
    }

    fn reinterpreted(&self, value: f64, dtype: Option<Type>) -> f64 {
        let Some(Type::Library(dtype)) = dtype else { return value };
        let mut bytes = [0; 4];
        element::encode(self.dst_type, value, &mut bytes);
        element::decode(dtype, &bytes)
    }
}

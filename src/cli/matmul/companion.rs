//! The tensors that go with src, wei or dst: scales, zero points, reductions, the bias and the post-ops' operands.

use super::{DST, TENSOR_NAMES, Tensor, row_major_strides};
use ngenrs::DataType;
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// These three are of src, wei or dst.
    Scales(usize),
    ZeroPoints(usize),
    /// Sums over groups along k, which the caller has made beforehand.
    Reductions(usize),
    /// Of stochastic rounding.
    Seed,
    Bias,
    /// These two are of the post-op at this place in the chain.
    Operand(usize),
    Condition(usize),
}

impl Kind {
    /// The tensor that it goes with.
    pub fn role(self) -> usize {
        match self {
            Self::Scales(role) | Self::ZeroPoints(role) | Self::Reductions(role) => role,
            Self::Seed | Self::Bias | Self::Operand(_) | Self::Condition(_) => DST,
        }
    }
}

/// The name of its file.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tensor = TENSOR_NAMES[self.role()];
        match self {
            Self::Scales(_) => write!(f, "scales_{tensor}"),
            Self::ZeroPoints(_) => write!(f, "zero_points_{tensor}"),
            Self::Reductions(_) => write!(f, "reductions_{tensor}"),
            Self::Seed => f.write_str("seed"),
            Self::Bias => f.write_str("bias"),
            Self::Operand(place) => write!(f, "post_op_{place}"),
            Self::Condition(place) => write!(f, "post_op_{place}_condition"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Companion {
    pub kind: Kind,
    /// Each axis holds its number of groups, which is 1 if it is broadcast.
    pub tensor: Tensor,
    /// The rows and the columns that share a value; 0 is the whole axis.
    pub group: [usize; 2],
    /// Its one value, if the flag gives it.
    pub value: Option<f64>,
    /// Whether that value is passed at launch.
    pub is_host: bool,
}

impl Companion {
    /// A row-major one for a tensor of `shape`. It varies along the axes of `mask`, whose bit 0 is the first axis.
    pub fn new(kind: Kind, dtype: DataType, shape: &[usize], mask: usize, group: [usize; 2]) -> Self {
        let batch_axes = shape.len() - 2;
        let varies = |axis: usize| mask >> axis & 1 == 1;
        let count = |(axis, &size): (usize, &usize)| match axis.checked_sub(batch_axes) {
            _ if !varies(axis) => 1,
            Some(inner) => size / group[inner],
            None => size,
        };
        let shape: Vec<_> = shape.iter().enumerate().map(count).collect();
        let group = [0, 1].map(|inner| if varies(batch_axes + inner) { group[inner] } else { 0 });
        let tensor = Tensor { dtype, strides: row_major_strides(&shape), shape, offset: 0 };
        Self { kind, tensor, group, value: None, is_host: false }
    }
}

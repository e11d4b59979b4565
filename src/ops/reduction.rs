//! Reductions, as a first value, a step and a last step.

use crate::ir::{BinaryOp, Builder, Value, named};

named! {
    /// `Max` and `Min` pass over NaN.
    Reduction {
        Sum = "sum",
        Mean = "mean",
        Max = "max",
        Min = "min",
        Mul = "mul",
    }
}

impl Reduction {
    /// The partial result of no terms.
    pub fn identity(self) -> f32 {
        match self {
            Self::Sum | Self::Mean => 0.0,
            Self::Max => f32::NEG_INFINITY,
            Self::Min => f32::INFINITY,
            Self::Mul => 1.0,
        }
    }

    /// Joins partial results: for [`Builder::binary`], [`Builder::reduce`] and [`Builder::reduce_tile`].
    pub fn op(self) -> BinaryOp {
        match self {
            Self::Sum | Self::Mean => BinaryOp::Add,
            Self::Max => BinaryOp::Max,
            Self::Min => BinaryOp::Min,
            Self::Mul => BinaryOp::Mul,
        }
    }

    /// The result, from the partial result of all terms. `count` is their number, in any type.
    pub fn finish(self, b: &mut Builder, partial: Value, count: Value) -> Value {
        if self != Self::Mean {
            return partial;
        }
        let count = b.cast(b[partial].dtype, count);
        b.div(partial, count)
    }
}

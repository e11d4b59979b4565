//! The batch dimensions as a kernel sees them: from a batch's number to where each tensor's part of it lies.

use super::MAX_BATCH_DIMS;
use crate::ir::{Builder, Parameter, Value};
use crate::types::DataType::{S32, U64};
use smallvec::SmallVec;
use std::fmt::Display;

/// One value for each dimension, the outermost first.
type PerDimension = SmallVec<[Value; MAX_BATCH_DIMS]>;

#[derive(Clone)]
pub(super) struct Batches {
    extents: PerDimension,
}

/// A tensor's elements from one batch to the next, along the dimensions that there are; `u64`.
#[derive(Clone, Copy, Default)]
pub(super) struct BatchStrides([Option<Value>; MAX_BATCH_DIMS]);

/// A batch's place along each dimension; `u64`.
pub(super) struct Coordinates(PerDimension);

impl Batches {
    pub fn declare(b: &mut Builder, dims: u8) -> Self {
        Self { extents: (0..dims).map(|dim| b.parameter(Parameter::scalar(format!("batch_{dim}"), S32))).collect() }
    }

    pub fn declare_strides(&self, b: &mut Builder, tensor: &dyn Display) -> BatchStrides {
        let mut declare = |dim| b.parameter(Parameter::scalar(format!("stride_{tensor}_{dim}"), U64));
        BatchStrides(std::array::from_fn(|dim| (dim < self.extents.len()).then(|| declare(dim))))
    }

    pub fn count(&self, b: &mut Builder) -> Value {
        self.extents.iter().fold(b.s32(1), |count, &extent| b.mul(count, extent))
    }

    /// Batches are numbered with the last dimension fastest.
    pub fn coordinates(&self, b: &mut Builder, mut number: Value) -> Coordinates {
        let mut coordinates = PerDimension::new();
        for (dim, &extent) in self.extents.iter().enumerate().rev() {
            let mut at = number;
            if dim > 0 {
                number = b.div_index(at, extent);
                let whole = b.mul(number, extent);
                at = b.sub(at, whole);
            }
            coordinates.insert(0, b.cast(U64, at));
        }
        Coordinates(coordinates)
    }
}

impl BatchStrides {
    /// The elements from the first batch to the one `at`; `u64`.
    pub fn offset(&self, b: &mut Builder, at: &Coordinates) -> Value {
        let terms = self.0.iter().flatten().zip(&at.0);
        terms.fold(b.constant(U64, 0), |offset, (&stride, &at)| b.mad(at, stride, offset))
    }
}

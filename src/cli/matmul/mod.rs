//! What a problem means: `dst = post_ops(src_scale · src × wei_scale · wei + bias) / dst_scale`, over batches.
//!
//! This holds all that benchdnn can say of dense tensors. [`crate::mapping`] decides what the library can run.

mod attributes;
mod fields;
mod post_ops;
mod shape;
mod strides;

pub use attributes::{Attributes, Policy, Quantization};
pub use fields::{Type, joined};
pub use post_ops::{Operand, PostOp};

use crate::error::prefixed;
use crate::script::{Key, Request};
use ngenrs::{DataType, Result};

pub const SRC: usize = 0;
pub const WEI: usize = 1;
pub const DST: usize = 2;
pub const TENSOR_NAMES: [&str; 3] = ["src", "wei", "dst"];

/// No tensor has more elements than this, padding included, so that index arithmetic cannot overflow.
const MAX_ELEMENTS: usize = 1 << 56;

/// A tensor as it lies in its buffer. No two elements share a place, unless a stride is 0.
#[derive(Debug, Clone)]
pub struct Tensor {
    pub dtype: Type,
    /// Batch axes, then rows and columns.
    pub shape: Vec<usize>,
    /// In elements, as is `offset`.
    pub strides: Vec<usize>,
    pub offset: usize,
}

impl Tensor {
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// Elements from the start of the buffer to the end of the tensor.
    pub fn end(&self) -> usize {
        let last: usize = self.shape.iter().zip(&self.strides).map(|(size, step)| size.saturating_sub(1) * step).sum();
        self.offset + if self.elements() == 0 { 0 } else { last + 1 }
    }
}

#[derive(Debug, Clone)]
pub struct Matmul {
    /// src, wei and dst, all of one rank.
    pub tensors: [Tensor; 3],
    pub attributes: Attributes,
    /// The first adds the bias, if there is one.
    pub post_ops: Vec<PostOp>,
}

impl Matmul {
    pub fn parse(request: &Request) -> Result<Self> {
        // First, because some attributes change what the shapes mean.
        let attributes = Attributes::parse(request)?;
        let place = request.descriptor.origin.to_string();
        let shapes = shape::parse(&request.descriptor.text).map_err(|error| prefixed(&place, error))?;
        let types = request.parse(Key::Types, parse_types)?.unwrap_or([Type::Library(DataType::F32); 3]);
        let offsets = request.parse(Key::Offsets, parse_offsets)?.unwrap_or_default();
        // Every size is a kernel argument anyway.
        request.parse(Key::RuntimeDims, |text| match text.split(':').collect::<Vec<_>>()[..] {
            ref masks @ ([_] | [_, _]) => masks.iter().try_for_each(|mask| fields::count_or_zero(mask).map(drop)),
            _ => invalid!("give at most two masks, as SRC:WEI"),
        })?;

        let tensor = |role: usize| -> Result<Tensor> {
            let strides = strides::of(request, role, &shapes[role])?;
            Ok(Tensor { dtype: types[role], shape: shapes[role].clone(), strides, offset: offsets[role] })
        };
        let post_ops = post_ops::parse(request, &shapes[DST])?;
        Ok(Self { tensors: [tensor(SRC)?, tensor(WEI)?, tensor(DST)?], attributes, post_ops })
    }

    pub fn rank(&self) -> usize {
        self.tensors[DST].shape.len()
    }

    pub fn k(&self) -> usize {
        self.tensors[SRC].shape[self.rank() - 1]
    }

    pub fn flops(&self) -> f64 {
        2.0 * self.tensors[DST].elements() as f64 * self.k() as f64
    }
}

/// The strides of a tensor with no padding and its last axis contiguous.
pub fn row_major_strides(shape: &[usize]) -> Vec<usize> {
    strides::dense(shape, &(0..shape.len()).collect::<Vec<_>>())
}

fn parse_types(text: &str) -> Result<[Type; 3]> {
    match text.split(':').map(str::parse).collect::<Result<Vec<Type>>>()?[..] {
        [all] => Ok([all; 3]),
        [src, wei, dst] => Ok([src, wei, dst]),
        _ => invalid!("give one type, or three as SRC:WEI:DST"),
    }
}

fn parse_offsets(text: &str) -> Result<[usize; 3]> {
    let [src, wei, dst] = fields::per_tensor(text)?.map(fields::count_or_zero);
    Ok([src?, wei?, dst?])
}

//! What a problem means, over batches:
//!
//! `dst = post_ops(Σ (src - zero) · scale · (wei - zero) · scale + bias) / dst_scale + dst_zero`
//!
//! This holds all that benchdnn can say of dense tensors. [`crate::mapping`] says it in the library's terms.

mod companion;
mod fields;
mod modes;
mod post_ops;
mod quantization;
mod shape;
mod shrink;
mod strides;

pub use companion::{Companion, Kind};
pub use fields::{chain, joined};
pub use modes::{MathMode, Modes};
pub use post_ops::PostOp;
pub use quantization::Recipe;

use crate::error::prefixed;
use crate::script::{Key, Request};
use ngenrs::{DataType, Result};

pub const SRC: usize = 0;
pub const WEI: usize = 1;
pub const DST: usize = 2;
/// Which of m, n and k the rows and the columns of each tensor are.
pub const AXES: [[usize; 2]; 3] = [[0, 2], [2, 1], [0, 1]];
pub const TENSOR_NAMES: [&str; 3] = ["src", "wei", "dst"];

/// No tensor has more elements than this, padding included, so that index arithmetic cannot overflow.
const MAX_ELEMENTS: usize = 1 << 56;

/// A tensor as it lies in its buffer. No two elements share a place, unless a stride is 0.
#[derive(Debug, Clone)]
pub struct Tensor {
    pub dtype: DataType,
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

    /// Its rows and columns.
    pub fn matrix(&self) -> [usize; 2] {
        *self.shape.last_chunk().expect("a tensor has at least two axes")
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
    /// Whether the tag of each says so.
    pub is_transposed: [bool; 3],
    /// The operands of the post-ops come last, in the order of the chain.
    pub companions: Vec<Companion>,
    pub post_ops: Vec<PostOp>,
    pub modes: Modes,
    /// How dst's scales are computed, if they are an output.
    pub recipe: Option<Recipe>,
}

impl Matmul {
    pub fn parse(request: &Request) -> Result<Self> {
        request.check()?;
        let types = request.parse(Key::Types, parse_types)?.unwrap_or([DataType::F32; 3]);
        // Before the shapes, because some modes change what they mean.
        let modes = Modes::parse(request, types)?;
        let place = request.descriptor.origin.to_string();
        let shapes = shape::parse(&request.descriptor.text).map_err(|error| prefixed(&place, error))?;
        let offsets = request.parse(Key::Offsets, parse_offsets)?.unwrap_or_default();

        let tensor = |role: usize| -> Result<Tensor> {
            let strides = strides::of(request, role, &shapes[role], types[role])?;
            Ok(Tensor { dtype: types[role], shape: shapes[role].clone(), strides, offset: offsets[role] })
        };
        let mut tensors = [tensor(SRC)?, tensor(WEI)?, tensor(DST)?];
        let (mut companions, recipe) = quantization::parse(request, &tensors)?;
        companions.extend(modes.rounding_seed.map(|seed| Companion {
            value: Some((seed as i32).into()),
            ..Companion::new(Kind::Seed, DataType::S32, &shapes[DST], 0, [1, 1])
        }));
        let post_ops = post_ops::parse(request, &shapes[DST], &mut companions)?;
        // A batch axis that repeats one matrix is a broadcast.
        for Tensor { shape, strides, .. } in &mut tensors[..DST] {
            let batch = shape.iter_mut().zip(strides.iter()).rev().skip(2);
            batch.filter(|&(_, &stride)| stride == 0).for_each(|(size, _)| *size = 1);
        }
        let [src, wei, dst] = [SRC, WEI, DST].map(|role| strides::is_transposed(request, role, shapes[role].len()));
        Ok(Self { tensors, is_transposed: [src?, wei?, dst?], companions, post_ops, modes, recipe })
    }

    pub fn rank(&self) -> usize {
        self.tensors[DST].shape.len()
    }

    pub fn k(&self) -> usize {
        self.tensors[SRC].matrix()[1]
    }

    /// m, n and k.
    pub fn extents(&self) -> [usize; 3] {
        let [m, n] = self.tensors[DST].matrix();
        [m, n, self.k()]
    }

    /// As in `MxK:KxN`.
    pub fn descriptor(&self) -> String {
        [SRC, WEI].map(|role| joined(&self.tensors[role].shape)).join(":")
    }

    pub fn types(&self) -> [DataType; 3] {
        self.tensors.each_ref().map(|tensor| tensor.dtype)
    }

    pub fn flops(&self) -> f64 {
        2.0 * self.tensors[DST].elements() as f64 * self.k() as f64
    }

    /// Its place among the companions.
    pub fn find(&self, kind: Kind) -> Option<usize> {
        self.companions.iter().position(|companion| companion.kind == kind)
    }

    pub fn companion(&self, kind: Kind) -> Option<&Companion> {
        self.find(kind).map(|index| &self.companions[index])
    }

    /// Whether the scales of src or wei take several values along k.
    pub fn scales_along_k(&self, role: usize) -> bool {
        self.companion(Kind::Scales(role)).is_some_and(|scales| scales.tensor.matrix()[1 - role] > 1)
    }

    pub fn reads_dst(&self) -> bool {
        self.post_ops.iter().any(|step| matches!(step, PostOp::Sum(_)))
    }

    /// The scale of the only post-op, if that is a plain sum. BLAS calls it beta.
    pub fn lone_sum(&self) -> Option<f32> {
        match self.post_ops[..] {
            [PostOp::Sum(sum)] if sum.zero_point == 0 && sum.dtype.is_none_or(|it| it == self.types()[DST]) => {
                Some(sum.scale)
            }
            _ => None,
        }
    }
}

/// The strides of a tensor with no padding and its last axis contiguous.
pub fn row_major_strides(shape: &[usize]) -> Vec<usize> {
    strides::dense(shape, &(0..shape.len()).collect::<Vec<_>>(), 1)
}

fn parse_types(text: &str) -> Result<[DataType; 3]> {
    match text.split(':').map(fields::data_type).collect::<Result<Vec<_>>>()?[..] {
        [all] => Ok([all; 3]),
        [src, wei, dst] => Ok([src, wei, dst]),
        _ => invalid!("give one type, or three as SRC:WEI:DST"),
    }
}

fn parse_offsets(text: &str) -> Result<[usize; 3]> {
    let [src, wei, dst] = fields::per_tensor(text)?.map(fields::count_or_zero);
    Ok([src?, wei?, dst?])
}

//! Expresses a problem as one GEMM of the library, or names all that stands in the way.

use crate::data::element;
use crate::matmul::{DST, Matmul, Policy, PostOp, Quantization, SRC, TENSOR_NAMES, Tensor, Type, WEI};
use ngenrs::gemm::{Operand, Order, Problem, Sizes};
use ngenrs::{DataType, Error, Result};

/// The factors in `dst = (src_scale · wei_scale · src × wei + sum · dst) / dst_scale`.
#[derive(Debug, Clone, Copy)]
pub struct Factors {
    pub scales: [f64; 3],
    pub sum: Option<f64>,
}

impl Factors {
    /// Alpha and beta.
    pub fn scalars(&self) -> Result<[f32; 2]> {
        let [src, wei, dst] = self.scales;
        if dst == 0.0 {
            invalid!("dst's scale is 0, but the result is divided by it");
        }
        let exact = [src * wei / dst, self.sum.unwrap_or(0.0) / dst];
        match exact.iter().find(|&&scalar| scalar != 0.0 && !(scalar as f32).is_normal()) {
            Some(scalar) => unsupported!("the scales combine to {scalar:e}, which is not a normal f32"),
            None => Ok(exact.map(|scalar| scalar as f32)),
        }
    }
}

pub struct Gemm {
    /// Its alignments and kinds of scalar are yet to be set from the call.
    pub problem: Problem,
    pub sizes: Sizes,
    pub factors: Factors,
    /// The types of the scales that the problem has.
    pub scale_types: [Option<DataType>; 3],
}

impl Gemm {
    pub fn of(matmul: &Matmul) -> Result<Self> {
        let mut lacking = Vec::new();
        let types = [SRC, WEI, DST].map(|role| match matmul.tensors[role].dtype {
            Type::Library(dtype) => dtype,
            Type::Other(name) => {
                lacking.push(format!("{} of type {name}", TENSOR_NAMES[role]));
                DataType::F32
            }
        });
        let [a, b, c] = types.map(|dtype| Operand::new(dtype, Order::RowMajor));
        let mut problem = Problem::new(a, b, c);
        if lacking.is_empty() && problem.check().is_err() {
            lacking.push(format!("the types {}:{}:{} together", a.dtype, b.dtype, c.dtype));
        }
        let scales = [SRC, WEI, DST].map(|role| {
            let scale = matmul.attributes.scales[role].as_ref()?;
            common_scale(scale).map_err(|what| lacking.push(format!("{} scales {what}", TENSOR_NAMES[role]))).ok()
        });
        let sum = lone_sum(matmul).map_err(|what| lacking.push(what)).ok().flatten();
        lacking.extend(other_attributes(matmul, &problem));
        let sizes = match fold(matmul, &mut problem) {
            Ok(sizes) if lacking.is_empty() => sizes,
            outcome => {
                lacking.extend(outcome.err());
                return Err(Error::Unsupported(format!("not supported: {}", lacking.join("; "))));
            }
        };
        let factors = Factors { scales: scales.map(|scale| scale.map_or(1.0, |scale| scale.1)), sum };
        Ok(Self { problem, sizes, factors, scale_types: scales.map(|scale| Some(scale?.0)) })
    }

    pub fn types(&self) -> [DataType; 3] {
        self.problem.operands().map(|operand| operand.dtype)
    }
}

/// A result, or the name of what the library lacks.
type OrLacking<T> = std::result::Result<T, String>;

fn common_scale(scale: &Quantization) -> OrLacking<(DataType, f64)> {
    match (scale.policy, scale.dtype) {
        (Policy::Named(name), _) => Err(format!("with the policy {name}")),
        (Policy::Mask(mask), _) => Err(format!("with the mask {mask}")),
        _ if !scale.groups.is_empty() => Err("in groups".into()),
        (Policy::Common(value), Type::Library(dtype)) if dtype.is_float() => {
            Ok((dtype, element::round(dtype, value.into())))
        }
        (_, dtype) => Err(format!("of type {dtype}")),
    }
}

fn lone_sum(matmul: &Matmul) -> OrLacking<Option<f64>> {
    match &matmul.attributes.post_ops[..] {
        [] => Ok(None),
        [PostOp::Sum { zero_point, .. }] if *zero_point != 0.0 => Err("a sum post-op with a zero point".into()),
        [PostOp::Sum { dtype: Some(dtype), .. }] if *dtype != matmul.tensors[DST].dtype => {
            Err(format!("a sum post-op that reads dst as {dtype}"))
        }
        [PostOp::Sum { scale, .. }] => Ok(Some(f64::from(*scale))),
        chain => Err(format!("post-ops ({})", chain.iter().map(PostOp::name).collect::<Vec<_>>().join("+"))),
    }
}

fn other_attributes(matmul: &Matmul, problem: &Problem) -> impl Iterator<Item = String> {
    let attributes = &matmul.attributes;
    let accumulator = attributes.accumulator.filter(|&dtype| dtype != Type::Library(problem.accumulator_type()));
    let named = [
        (attributes.bias.is_some(), "bias"),
        (attributes.zero_points.iter().any(Option::is_some), "zero points"),
        (attributes.reductions.iter().any(Option::is_some), "precomputed reductions"),
        (attributes.rounds_stochastically, "stochastic rounding"),
        (attributes.has_dropout, "dropout"),
    ];
    let present = named.into_iter().filter(|row| row.0).map(|row| row.1.to_owned());
    present.chain(accumulator.map(|dtype| format!("accumulation in {dtype}")))
}

/// One axis of a matrix.
#[derive(Clone, Copy)]
struct Axis {
    size: usize,
    stride: usize,
}

/// Folds the batch axes that only src has into m, and those that only wei has into n. Sets `problem`'s orders.
fn fold(matmul: &Matmul, problem: &mut Problem) -> OrLacking<Sizes> {
    let ([src, wei, dst], rank, k) = (&matmul.tensors, matmul.rank(), matmul.k());
    if dst.elements() == 0 {
        // With no result to compute, no input is read.
        return Ok(Sizes::dense(problem, 0, 0, 0));
    }
    let (mut m_axes, mut n_axes) = (vec![rank - 2], vec![rank - 1]);
    for axis in 0..rank - 2 {
        match (src.shape[axis], wei.shape[axis]) {
            (_, 1) => m_axes.push(axis),
            (1, _) => n_axes.push(axis),
            _ => return Err("batches with different weights".into()),
        }
    }
    let ([src_rows, dst_rows], [wei_cols, dst_cols]) = (merge(src, dst, m_axes)?, merge(wei, dst, n_axes)?);
    let (lda, ldb, ldc);
    (problem.a.order, lda) = order(SRC, src_rows, Axis { size: k, stride: src.strides[rank - 1] })?;
    (problem.b.order, ldb) = order(WEI, Axis { size: k, stride: wei.strides[rank - 2] }, wei_cols)?;
    (problem.c.order, ldc) = order(DST, dst_rows, dst_cols)?;
    Ok(Sizes { m: dst_rows.size as i64, n: dst_cols.size as i64, k: k as i64, lda, ldb, ldc })
}

/// `axes` as one axis of `input` and one of `dst`. Both must step through them evenly and in the same order.
fn merge(input: &Tensor, dst: &Tensor, mut axes: Vec<usize>) -> OrLacking<[Axis; 2]> {
    axes.retain(|&axis| dst.shape[axis] > 1);
    axes.sort_by_key(|&axis| dst.strides[axis]);
    let [input_axis, dst_axis] = [input, dst].map(|tensor| {
        let start = Axis { size: 1, stride: axes.first().map_or(1, |&axis| tensor.strides[axis]) };
        axes.iter().try_fold(start, |Axis { size, stride }, &axis| {
            let is_even = tensor.elements() == 0 || tensor.strides[axis] == stride * size;
            is_even.then_some(Axis { size: size * dst.shape[axis], stride })
        })
    });
    input_axis.zip(dst_axis).map(Into::into).ok_or_else(|| "batches whose strides do not form one matrix".into())
}

/// The order and leading dimension of a matrix. A vector lies along its contiguous axis if it can.
fn order(role: usize, rows: Axis, cols: Axis) -> OrLacking<(Order, i64)> {
    if rows.size == 0 || cols.size == 0 {
        return Ok((Order::RowMajor, cols.size.max(1) as i64));
    }
    let mut choices = [(Order::RowMajor, rows, cols), (Order::ColMajor, cols, rows)];
    choices.sort_by_key(|(_, _, along)| along.size == 1);
    let fitting = choices.into_iter().find_map(|(order, across, along)| {
        let leading = if across.size == 1 { along.size } else { across.stride };
        ((along.size == 1 || along.stride == 1) && leading >= along.size).then_some((order, leading as i64))
    });
    let flaw = if rows.stride == 0 || cols.stride == 0 { "a stride of 0" } else { "no contiguous rows or columns" };
    fitting.ok_or_else(|| format!("{} with {flaw}", TENSOR_NAMES[role]))
}

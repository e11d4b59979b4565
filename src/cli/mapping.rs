//! Expresses a problem as one GEMM of the library, or names all that stands in the way.

use crate::data::element;
use crate::matmul::{DST, Matmul, Policy, PostOp, Quantization, SRC, TENSOR_NAMES, Tensor, Type, WEI};
use ngenrs::gemm::{Operand, Order, Problem, Sizes};
use ngenrs::ops::{self, Broadcast, Eltwise, Function, PostOperand, PostOps};
use ngenrs::{DataType, Error, Result};

/// The factors in `dst = (src_scale · wei_scale · src × wei + sum · dst) / dst_scale`.
#[derive(Debug, Clone, Copy)]
pub struct Factors {
    pub scales: [f64; 3],
    pub sum: Option<f64>,
    /// Whether post-ops, which do the sum and the division, follow the product instead.
    pub has_chain: bool,
}

impl Factors {
    pub fn exact_scalars(&self) -> [f64; 2] {
        let [src, wei, dst] = self.scales;
        if self.has_chain { [src * wei, 0.0] } else { [src * wei / dst, self.sum.unwrap_or(0.0) / dst] }
    }

    /// Alpha and beta.
    pub fn scalars(&self) -> Result<[f32; 2]> {
        let dst = self.scales[DST];
        if dst == 0.0 {
            invalid!("dst's scale is 0, but the result is divided by it");
        }
        let exact = self.exact_scalars();
        match exact
            .iter()
            .chain(self.has_chain.then_some(&dst.recip()))
            .find(|&&scalar| scalar != 0.0 && !(scalar as f32).is_normal())
        {
            Some(scalar) => unsupported!("the scales combine to {scalar:e}, which is not a normal f32"),
            None => Ok(exact.map(|scalar| scalar as f32)),
        }
    }
}

pub struct Gemm {
    /// Its alignments and kinds of scalar are yet to be set from the call, and its post-ops lack dst's scale.
    pub problem: Problem,
    pub sizes: Sizes,
    pub factors: Factors,
    /// The types of the scales that the problem has.
    pub scale_types: [Option<DataType>; 3],
    /// The leading dimension of each operand of the post-ops.
    pub operand_lds: Vec<i64>,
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
        let sum = lone_sum(matmul);
        let (has_chain, mut operand_lds) = (sum.is_none() && !matmul.post_ops.is_empty(), Vec::new());
        if has_chain {
            problem.post_ops = chain(matmul, &mut operand_lds).map_err(|what| lacking.push(what)).unwrap_or_default();
        }
        lacking.extend(other_attributes(matmul, &problem));
        let sizes = match fold(matmul, &mut problem) {
            Ok(sizes) if lacking.is_empty() => sizes,
            outcome => {
                lacking.extend(outcome.err());
                return Err(Error::Unsupported(format!("not supported: {}", lacking.join("; "))));
            }
        };
        let factors = Factors { scales: scales.map(|scale| scale.map_or(1.0, |scale| scale.1)), sum, has_chain };
        Ok(Self { problem, sizes, factors, scale_types: scales.map(|scale| Some(scale?.0)), operand_lds })
    }

    /// The problem, once the scales are known.
    pub fn scaled_problem(&self) -> Result<Problem> {
        let (mut problem, dst_scale) = (self.problem, self.factors.scales[DST]);
        if self.factors.has_chain && dst_scale != 1.0 {
            problem.post_ops.push(ops::PostOp::Eltwise(Eltwise::new(
                Function::Linear,
                dst_scale.recip() as f32,
                0.0,
            )))?;
        }
        Ok(problem)
    }

    pub fn reads_dst(&self) -> bool {
        self.factors.sum.is_some() || self.problem.post_ops.iter().any(|step| matches!(step, ops::PostOp::Sum(_)))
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

/// The scale of a sum that beta can stand for.
fn lone_sum(matmul: &Matmul) -> Option<f64> {
    match matmul.post_ops[..] {
        [PostOp::Sum { scale, zero_point: 0, dtype }] if dtype.is_none_or(|it| it == matmul.tensors[DST].dtype) => {
            Some(scale.into())
        }
        _ => None,
    }
}

fn chain(matmul: &Matmul, lds: &mut Vec<i64>) -> OrLacking<PostOps> {
    let mut operand = |operand: &crate::matmul::Operand| {
        let Type::Library(dtype) = operand.tensor.dtype else {
            return Err(format!("{} of type {}", operand.name, operand.tensor.dtype));
        };
        let (broadcast, ld) = broadcast(matmul, &operand.tensor)
            .map_err(|_| format!("{} with a broadcast or a tag that does not fold into one matrix", operand.name))?;
        lds.push(ld);
        Ok(PostOperand::new(dtype, broadcast))
    };
    let mut chain = PostOps::NONE;
    for step in &matmul.post_ops {
        let step = match step {
            &PostOp::Sum { scale, zero_point, dtype } => {
                let dtype = match (dtype, matmul.tensors[DST].dtype) {
                    (None, _) => None,
                    (Some(Type::Library(old)), Type::Library(new)) if old.bytes() == new.bytes() => Some(old),
                    (Some(old), new) => return Err(format!("a sum post-op that reads dst of {new} as {old}")),
                };
                ops::PostOp::Sum(ops::Sum { scale, zero_point, dtype })
            }
            &PostOp::Eltwise(eltwise) => ops::PostOp::Eltwise(eltwise),
            PostOp::Binary(op, y) => ops::PostOp::Binary(*op, operand(y)?),
            PostOp::Select([y, condition]) => ops::PostOp::Select([operand(y)?, operand(condition)?]),
        };
        chain.push(step).map_err(|error| format!("so many post-ops ({error}, the bias included)"))?;
    }
    Ok(chain)
}

/// How a dense operand lies over the matrix that dst folds into, and its leading dimension.
fn broadcast(matmul: &Matmul, operand: &Tensor) -> OrLacking<(Broadcast, i64)> {
    let dst = &matmul.tensors[DST];
    // Batches that do not fold are reported on their own.
    let Some(axes) = folded_axes(matmul).filter(|_| dst.elements() > 0) else { return Ok((Broadcast::Scalar, 0)) };
    let strides = operand.strides.iter().zip(&operand.shape).map(|(&stride, &size)| if size == 1 { 0 } else { stride });
    let repeated = Tensor { strides: strides.collect(), ..operand.clone() };
    let [rows, cols] = axes.map(|axes| merge(&repeated, dst, axes));
    let (rows, cols) = (rows?[0], cols?[0]);
    Ok(match [rows, cols].map(|axis| axis.size > 1 && axis.stride > 0) {
        [false, false] => (Broadcast::Scalar, 0),
        [true, false] => (Broadcast::PerRow, 0),
        [false, true] => (Broadcast::PerColumn, 0),
        [true, true] => order(DST, rows, cols).map(|(order, ld)| (order.into(), ld))?,
    })
}

fn other_attributes(matmul: &Matmul, problem: &Problem) -> impl Iterator<Item = String> {
    let attributes = &matmul.attributes;
    let accumulator = attributes.accumulator.filter(|&dtype| dtype != Type::Library(problem.accumulator_type()));
    let named = [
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

/// The axes of m and of n. A batch axis goes with the one of src and wei that has it.
fn folded_axes(matmul: &Matmul) -> Option<[Vec<usize>; 2]> {
    let ([src, wei, _], rank) = (&matmul.tensors, matmul.rank());
    let (mut m_axes, mut n_axes) = (vec![rank - 2], vec![rank - 1]);
    for axis in 0..rank - 2 {
        match (src.shape[axis], wei.shape[axis]) {
            (_, 1) => m_axes.push(axis),
            (1, _) => n_axes.push(axis),
            _ => return None,
        }
    }
    Some([m_axes, n_axes])
}

/// Folds the batch axes into m and n. Sets `problem`'s orders.
fn fold(matmul: &Matmul, problem: &mut Problem) -> OrLacking<Sizes> {
    let ([src, wei, dst], rank, k) = (&matmul.tensors, matmul.rank(), matmul.k());
    if dst.elements() == 0 {
        // With no result to compute, no input is read.
        return Ok(Sizes::dense(problem, 0, 0, 0));
    }
    let [m_axes, n_axes] = folded_axes(matmul).ok_or("batches with different weights")?;
    let ([src_rows, dst_rows], [wei_cols, dst_cols]) = (merge(src, dst, m_axes)?, merge(wei, dst, n_axes)?);
    let (lda, ldb, ldc);
    (problem.a.order, lda) = order(SRC, src_rows, Axis { size: k, stride: src.strides[rank - 1] })?;
    (problem.b.order, ldb) = order(WEI, Axis { size: k, stride: wei.strides[rank - 2] }, wei_cols)?;
    (problem.c.order, ldc) = order(DST, dst_rows, dst_cols)?;
    Ok(Sizes::new([dst_rows.size as i64, dst_cols.size as i64, k as i64], [lda, ldb, ldc]))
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

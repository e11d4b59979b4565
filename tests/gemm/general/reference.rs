//! What a case computes, in f64, straight from the formula.

use super::draw::Case;
use super::tensor::{Estimate, Tensor};
use ngenrs::DataType::F64;
use ngenrs::gemm::{Role, Scalar, Side};
use ngenrs::ops::{Binary, PostOp};

/// A few roundings of f32, of the magnitudes that are summed. The values are such that no narrower type rounds them.
const F32_ERROR: f64 = 1.0 / (1 << 20) as f64;

pub fn batches(batch: [i64; 4]) -> impl Iterator<Item = [i64; 4]> {
    let digit = move |index: i64, dim: usize| index / batch[dim + 1..].iter().product::<i64>() % batch[dim];
    (0..batch.iter().product()).map(move |index| std::array::from_fn(|dim| digit(index, dim)))
}

impl Case {
    pub fn index(&self, side: Side) -> Option<usize> {
        self.problem.sides().position(|(known, _)| known == side).map(|index| 3 + index)
    }

    fn side(&self, side: Side) -> Option<&Tensor> {
        self.index(side).map(|index| &self.tensors[index])
    }

    /// A's rows or B's columns: each element dequantized, and the magnitude of what that subtracts.
    fn lines(&self, role: Role, batch: [i64; 4]) -> Vec<Vec<Estimate>> {
        let (k_axis, stored) = (role.k_axis().unwrap(), &self.tensors[role as usize]);
        let [scales, zero_points] = [Side::Scales(role), Side::ZeroPoints(role)].map(|side| self.side(side));
        let element = |at| {
            let [scale, zero] =
                [(scales, 1.0), (zero_points, 0.0)].map(|(side, none)| side.map_or(none, |side| side.at(batch, at)));
            let value = stored.at(batch, at);
            ((value - zero) * scale, (value.abs() + zero.abs()) * scale.abs())
        };
        let line = |line| (0..self.sizes.k).map(|depth| element(k_axis.pair(depth, line))).collect();
        (0..self.sizes.shape(role)[k_axis.other()]).map(line).collect()
    }

    /// Before any scales that the kernel computes.
    pub fn results(&self, batch: [i64; 4]) -> Vec<Estimate> {
        let (problem, [a, b]) = (&self.problem, [Role::A, Role::B].map(|role| self.lines(role, batch)));
        let [alpha, beta] = [(problem.alpha, Side::Alpha, self.alpha), (problem.beta, Side::Beta, self.beta)].map(
            |(kind, side, passed)| {
                if kind == Scalar::Pointer { self.side(side).unwrap().value(0) } else { passed.into() }
            },
        );
        let [bias, scales, zero_points] =
            [Side::Bias, Side::Scales(Role::C), Side::ZeroPoints(Role::C)].map(|side| self.side(side));
        let scales = scales.filter(|_| problem.computed_scales.is_none());
        let operands: Vec<_> = (0..).map_while(|index| self.side(Side::Post(index))).collect();
        let precision =
            if problem.a.dtype == F64 && problem.post_ops.is_empty() { F32_ERROR * F32_ERROR } else { F32_ERROR };
        let result = |at: [i64; 2]| {
            let pairs = a[at[0] as usize].iter().zip(&b[at[1] as usize]);
            let (sum, size) = pairs.fold((0.0, 0.0), |(sum, size), (a, b)| (sum + a.0 * b.0, size + a.1 * b.1));
            let add = |(x, size): Estimate, y: f64| (x + y, size + y.abs());
            let scale = |(x, size): Estimate, y: f64| (x * y, size * y.abs());
            let value = |side: Option<&Tensor>, none| side.map_or(none, |side| side.at(batch, at));
            let old = |factor: f64| if factor == 0.0 { 0.0 } else { factor * self.tensors[2].at(batch, at) };
            let (mut x, mut operands) =
                (add(add(scale((sum, size), alpha), value(bias, 0.0)), old(beta)), operands.iter());
            for step in problem.post_ops.iter() {
                x = match step {
                    PostOp::Sum(sum) => add(x, old(sum.scale.into())),
                    PostOp::Binary(Binary::Add, _) => add(x, value(operands.next().copied(), 0.0)),
                    PostOp::Binary(Binary::Mul, _) => scale(x, value(operands.next().copied(), 1.0)),
                    _ => (x.0.max(0.0), x.1),
                };
            }
            let (x, size) = add(scale(x, 1.0 / value(scales, 1.0)), value(zero_points, 0.0));
            (x, size * precision)
        };
        (0..self.sizes.m).flat_map(|row| (0..self.sizes.n).map(move |col| [row, col])).map(result).collect()
    }

    fn sums(&self, role: Role, batch: [i64; 4]) -> impl Iterator<Item = Estimate> {
        let (k_axis, stored) = (role.k_axis().unwrap(), &self.tensors[role as usize]);
        (0..self.sizes.shape(role)[k_axis.other()]).map(move |line| {
            let values = (0..self.sizes.k).map(|depth| stored.at(batch, k_axis.pair(depth, line)));
            (values.sum(), 0.0)
        })
    }
}

/// Each output's place among the tensors, and its elements.
pub fn outputs(case: &Case) -> Vec<(usize, Vec<Estimate>)> {
    let all = || batches(case.sizes.batch);
    let mut outputs = vec![(2, all().flat_map(|batch| case.results(batch)).collect())];
    for (side, role) in [(Side::RowSums, Role::A), (Side::ColumnSums, Role::B)] {
        outputs.extend(case.index(side).map(|index| (index, all().flat_map(|batch| case.sums(role, batch)).collect())));
    }
    outputs
}

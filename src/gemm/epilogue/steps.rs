//! What an epilogue does to each element, as a list.

use crate::gemm::{Grouped, Problem, Role, Scalar, Side};
use crate::ir::{Builder, Value};
use crate::ops::{PostOp, Sum, convert};
use crate::types::DataType::{self, F32, S32, U32};
use smallvec::SmallVec;

/// A value for each element.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Input {
    Side(Side),
    /// The product of alpha, of the scales of A and B that have one value, and of this side.
    Factor(Option<Side>),
    Reciprocal(Side),
    /// C as it was, read as this type.
    Old(DataType),
    /// The element's distance from C's first, modulo 2³².
    Index,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Operation {
    /// From `s32`.
    ToFloat,
    Multiply,
    MultiplyAdd,
    Add,
    /// In `s32`.
    AddSaturating,
    /// Adds beta times its input. In `s32` it wraps as the sums do, so that k can be summed in several calls.
    AddOld,
    Post(PostOp),
    /// To this type, stochastically.
    Round(DataType),
}

#[derive(Debug, Clone)]
pub(super) struct Step {
    pub operation: Operation,
    /// Of its result, and of its inputs.
    pub dtype: DataType,
    pub inputs: SmallVec<[Input; 2]>,
}

pub(super) struct Steps {
    pub all: Vec<Step>,
    /// How many come before C's scales are computed; all, if they are not.
    pub before_scales: usize,
    /// What the sums are, and what they have become after the last step.
    pub sums: DataType,
    pub result: DataType,
}

/// The scales of A and B that the main loop leaves to the epilogue: those that do not vary along k.
pub(super) fn late_scales(problem: &Problem) -> impl Iterator<Item = (Side, Grouped)> {
    [Role::B, Role::A].into_iter().filter_map(|role| {
        let scales = problem.operand(role).scales?;
        (!scales.varies_along(role.k_axis()?)).then_some((Side::Scales(role), scales))
    })
}

pub(super) fn is_single(values: &Grouped) -> bool {
    values.group == [Grouped::WHOLE; 2]
}

impl Steps {
    pub fn new(problem: &Problem, sums: DataType) -> Self {
        let mut steps = Self { all: Vec::new(), before_scales: 0, sums, result: sums };
        let has = |side| problem.side(side).map(|_| Input::Side(side));
        let (bias, zero_points) = (has(Side::Bias), has(Side::ZeroPoints(Role::C)));

        // With an alpha of zero the launch skips the product, unless sums of A or B need it.
        let has_alpha = problem.alpha != Scalar::One && (problem.alpha != Scalar::Zero || problem.has_sums());
        let mut varying = late_scales(problem).filter(|(_, scales)| !is_single(scales)).map(|(side, _)| side);
        let (last, other) = (varying.next(), varying.next());
        steps.affine(problem, other.map(Input::Side), None);
        let is_scaled = has_alpha || late_scales(problem).next().is_some();
        steps.affine(problem, is_scaled.then_some(Input::Factor(last)), bias);

        if problem.beta != Scalar::Zero {
            let is_whole = problem.beta == Scalar::One && problem.c.dtype == S32;
            steps.push(is_whole, Operation::AddOld, [Input::Old(problem.c.dtype)]);
        }
        let mut operands = (0..).map(|index| Input::Side(Side::Post(index)));
        for &post_op in problem.post_ops.iter() {
            match post_op {
                PostOp::Sum(Sum { scale: 0.0, .. }) => {}
                PostOp::Sum(Sum { scale, zero_point, dtype }) => {
                    let old = dtype.unwrap_or(problem.c.dtype);
                    let is_whole = steps.result == S32 && old.is_int() && scale == 1.0 && zero_point == 0;
                    let operation = if is_whole { Operation::AddSaturating } else { Operation::Post(post_op) };
                    steps.push(is_whole, operation, [Input::Old(old)]);
                }
                _ => steps.push(false, Operation::Post(post_op), operands.by_ref().take(post_op.operands().len())),
            }
        }

        let is_computed = problem.computed_scales.is_some();
        if is_computed {
            steps.make_float();
        }
        let before_scales = steps.all.len();
        let divisor = problem.c.scales.filter(|_| !is_computed).map(|_| Input::Reciprocal(Side::Scales(Role::C)));
        steps.affine(problem, divisor, zero_points);
        if problem.rounds_stochastically {
            steps.push(false, Operation::Round(problem.c.dtype), [Input::Index, Input::Side(Side::Seed)]);
        }
        // An integer that f32 would round is far past the range of any narrower one.
        if problem.c.dtype != S32 {
            steps.make_float();
        }
        Self { before_scales: if is_computed { before_scales } else { steps.all.len() }, ..steps }
    }

    fn make_float(&mut self) {
        if self.result == S32 {
            self.result = F32;
            self.all.push(Step { operation: Operation::ToFloat, dtype: F32, inputs: SmallVec::new() });
        }
    }

    /// f32 would round sums past 2²⁴, so integers stay integers for as long as each step `is_whole`.
    fn push(&mut self, is_whole: bool, operation: Operation, inputs: impl IntoIterator<Item = Input>) {
        if !is_whole {
            self.make_float();
        }
        self.all.push(Step { operation, dtype: self.result, inputs: inputs.into_iter().collect() });
    }

    fn affine(&mut self, problem: &Problem, factor: Option<Input>, addend: Option<Input>) {
        let is_integer = |input: Input| input.values(problem).is_some_and(|values| values.dtype.is_int());
        let operation = match (factor, addend) {
            (None, None) => return,
            (Some(_), None) => Operation::Multiply,
            (Some(_), Some(_)) => Operation::MultiplyAdd,
            (None, Some(addend)) if self.result == S32 && is_integer(addend) => Operation::AddSaturating,
            (None, Some(_)) => Operation::Add,
        };
        self.push(operation == Operation::AddSaturating, operation, factor.into_iter().chain(addend));
    }
}

impl Input {
    pub fn side(self) -> Option<Side> {
        match self {
            Self::Side(side) | Self::Reciprocal(side) => Some(side),
            Self::Factor(side) => side,
            Self::Old(_) | Self::Index => None,
        }
    }

    /// How it lies in memory, if it does.
    pub fn values(self, problem: &Problem) -> Option<Grouped> {
        match self {
            Self::Old(dtype) => Some(Grouped::new(dtype, [1, 1])),
            _ => problem.side(self.side()?),
        }
    }
}

impl Step {
    /// The step on a vector, unless it is [`Operation::ToFloat`] or has a beta other than 1: those work on tiles.
    pub fn apply(&self, b: &mut Builder, x: Value, inputs: &[Value]) -> Value {
        match self.operation {
            Operation::ToFloat => x,
            Operation::Multiply => b.mul(x, inputs[0]),
            Operation::MultiplyAdd => b.fma(x, inputs[0], inputs[1]),
            Operation::Add | Operation::AddOld => b.add(x, inputs[0]),
            Operation::AddSaturating => {
                let (below, above) = (b.min(inputs[0], 0), b.max(inputs[0], 0));
                let [least, most] = [(i32::MIN, below), (i32::MAX, above)].map(|(end, taken)| {
                    let end = b.s32(end as u32);
                    b.sub(end, taken)
                });
                let x = b.max(x, least);
                let x = b.min(x, most);
                b.add(x, inputs[0])
            }
            Operation::Post(post_op) => post_op.checked_apply(b, x, inputs),
            Operation::Round(dtype) => {
                let (x, [index, seed]) = (b.saturate(F32, x), [0, 1].map(|at| b.cast(U32, inputs[at])));
                let rounded = convert::round_stochastically(b, dtype, x, index, seed);
                b.saturate(self.dtype, rounded)
            }
        }
    }

    /// What its inputs are given as.
    pub fn input_type(&self) -> DataType {
        if matches!(self.operation, Operation::Round(_)) { S32 } else { self.dtype }
    }

    /// About how many operations a vector takes.
    pub fn operations(&self) -> u32 {
        match self.operation {
            Operation::AddSaturating => 3,
            Operation::Post(_) | Operation::Round(_) => {
                let mut b = Builder::fragment();
                let (x, input) = (b.import(0, self.dtype, 1), b.import(1, self.input_type(), 1));
                self.apply(&mut b, x, &[input; 2]);
                b.ops.len() as u32 - 2
            }
            _ => 1,
        }
    }
}

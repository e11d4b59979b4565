//! Post-ops: steps that follow a computation, on its `f32` results, before they are stored.

use super::{Eltwise, Function, identified_by};
use crate::error::{Result, invalid, unsupported};
use crate::ir::{BinaryOp, Builder, Compare, Operand, Value, named};
use crate::types::DataType;
use serde::{Deserialize, Serialize};
use std::{fmt, ops::Deref};

/// The longest chain, as in oneDNN.
pub const MAX_POST_OPS: usize = 32;
/// The most operands in a chain. Their addresses are kernel arguments, which take registers.
pub const MAX_OPERANDS: usize = 16;

named! {
    /// Of the running result `x` and an operand `y`. Comparisons give 1 or 0.
    #[derive(Serialize, Deserialize)]
    Binary {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        Div = "div",
        /// This and the next pass over NaN.
        Min = "min",
        Max = "max",
        Eq = "eq",
        Ne = "ne",
        Lt = "lt",
        Le = "le",
        Gt = "gt",
        Ge = "ge",
        /// `x > 0 ? x : x · y`
        Prelu = "prelu",
    }
}

/// Which values an operand has for an m × n result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Broadcast {
    /// One.
    Scalar,
    /// m, one after another.
    PerRow,
    /// n, one after another.
    PerColumn,
    /// m × n, with a leading dimension.
    RowMajor,
    ColMajor,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PostOperand {
    pub dtype: DataType,
    pub broadcast: Broadcast,
    /// A promise that allows faster loads: its first element is at a multiple of 64 bytes, and a matrix's leading
    /// dimension is a multiple of 16 bytes, up to 2²⁴.
    pub is_aligned: bool,
}

impl PostOperand {
    pub const fn new(dtype: DataType, broadcast: Broadcast) -> Self {
        Self { dtype, broadcast, is_aligned: false }
    }

    pub fn is_matrix(&self) -> bool {
        matches!(self.broadcast, Broadcast::RowMajor | Broadcast::ColMajor)
    }

    pub fn transposed(self) -> Self {
        let broadcast = match self.broadcast {
            Broadcast::Scalar => Broadcast::Scalar,
            Broadcast::PerRow => Broadcast::PerColumn,
            Broadcast::PerColumn => Broadcast::PerRow,
            Broadcast::RowMajor => Broadcast::ColMajor,
            Broadcast::ColMajor => Broadcast::RowMajor,
        };
        Self { broadcast, ..self }
    }
}

/// Adds `scale · (old - zero_point)`, where `old` is what the result will replace.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sum {
    #[serde(with = "crate::stored::as_text")]
    pub scale: f32,
    pub zero_point: i32,
    /// What the old bits are read as, if not the result's type. It has the same size.
    pub dtype: Option<DataType>,
}

identified_by!(Sum, |it: &Sum| (it.scale.to_bits(), it.zero_point, it.dtype));

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PostOp {
    Eltwise(Eltwise),
    Sum(Sum),
    Binary(Binary, PostOperand),
    /// With operands `y` and `condition`: `condition != 0 ? x : y`.
    Select([PostOperand; 2]),
}

impl PostOp {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Eltwise(eltwise) => eltwise.function.name(),
            Self::Sum(_) => "sum",
            Self::Binary(binary, _) => binary.name(),
            Self::Select(_) => "select",
        }
    }

    pub fn operands(&self) -> &[PostOperand] {
        match self {
            Self::Eltwise(_) | Self::Sum(_) => &[],
            Self::Binary(_, operand) => std::slice::from_ref(operand),
            Self::Select(operands) => operands,
        }
    }

    fn operands_mut(&mut self) -> &mut [PostOperand] {
        match self {
            Self::Eltwise(_) | Self::Sum(_) => &mut [],
            Self::Binary(_, operand) => std::slice::from_mut(operand),
            Self::Select(operands) => operands,
        }
    }

    /// How many values [`Self::apply`] takes: the operands, or for a sum the old result.
    pub fn input_count(&self) -> usize {
        self.operands().len() + usize::from(matches!(self, Self::Sum(_)))
    }

    pub fn check(&self) -> Result<()> {
        let old_type = match self {
            Self::Eltwise(eltwise) => return eltwise.check(),
            Self::Sum(Sum { scale, .. }) if !scale.is_finite() => {
                invalid!("sum's scale is {scale}, but it must be finite")
            }
            Self::Sum(sum) => sum.dtype,
            _ => None,
        };
        let mut types = self.operands().iter().map(|operand| operand.dtype).chain(old_type);
        match types.find(|dtype| !DataType::TENSORS.contains(dtype)) {
            Some(dtype) => unsupported!("{} reads {dtype}, which no tensor has", self.name()),
            None => Ok(()),
        }
    }

    /// The step on an `f32` vector. Each input has any type, and is as long as `x` or is a scalar.
    pub fn apply(&self, b: &mut Builder, x: Value, inputs: &[Value]) -> Result<Value> {
        self.check()?;
        super::eltwise::require_f32(self.name(), b, x)?;
        if inputs.len() != self.input_count() {
            invalid!("{} takes {} inputs, but has {}", self.name(), self.input_count(), inputs.len());
        }
        Ok(self.checked_apply(b, x, inputs))
    }

    /// For a step of a [`PostOps`], which has been checked. `x` may also be `f64`.
    pub(crate) fn checked_apply(&self, b: &mut Builder, x: Value, inputs: &[Value]) -> Value {
        let dtype = b[x].dtype;
        let mut input = |index: usize| b.cast(dtype, inputs[index]);
        match *self {
            Self::Eltwise(eltwise) => eltwise.checked_forward(b, x),
            // As with a beta of 0, the old result may then hold anything.
            Self::Sum(Sum { scale: 0.0, .. }) => x,
            Self::Sum(Sum { scale, zero_point, .. }) => {
                let old = input(0);
                let old = if zero_point == 0 { old } else { b.sub(old, zero_point as f32) };
                if scale == 1.0 { b.add(x, old) } else { b.fma(old, scale, x) }
            }
            Self::Binary(binary, _) => {
                let y = input(0);
                binary.apply(b, x, y)
            }
            Self::Select(_) => {
                let (y, condition) = (input(0), input(1));
                let keeps = b.ne(condition, 0.0);
                b.select(keeps, x, y)
            }
        }
    }
}

impl Binary {
    /// On `f32` or `f64`.
    pub fn apply(self, b: &mut Builder, x: Value, y: Value) -> Value {
        let compare = match self {
            Self::Add => return b.binary(BinaryOp::Add, x, y),
            Self::Sub => return b.binary(BinaryOp::Sub, x, y),
            Self::Mul => return b.binary(BinaryOp::Mul, x, y),
            Self::Div => return b.binary(BinaryOp::Div, x, y),
            Self::Min => return b.binary(BinaryOp::Min, x, y),
            Self::Max => return b.binary(BinaryOp::Max, x, y),
            Self::Prelu => {
                let (scaled, is_positive) = (b.mul(x, y), b.gt(x, 0.0));
                return b.select(is_positive, x, scaled);
            }
            Self::Eq => Compare::Eq,
            Self::Ne => Compare::Ne,
            Self::Lt => Compare::Lt,
            Self::Le => Compare::Le,
            Self::Gt => Compare::Gt,
            Self::Ge => Compare::Ge,
        };
        let dtype = b[x].dtype;
        let (holds, one) = (b.test(x, compare, y), 1.0.value(b, dtype));
        b.select(holds, one, 0.0)
    }
}

/// A chain whose steps have been checked. It is held in place, so that a problem stays `Copy`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "Vec<PostOp>", try_from = "Vec<PostOp>")]
pub struct PostOps {
    length: u8,
    steps: [PostOp; MAX_POST_OPS],
}

identified_by!(PostOps, <PostOps as Deref>::deref);

impl From<PostOps> for Vec<PostOp> {
    fn from(chain: PostOps) -> Self {
        chain.to_vec()
    }
}

impl TryFrom<Vec<PostOp>> for PostOps {
    type Error = crate::Error;

    fn try_from(steps: Vec<PostOp>) -> Result<Self> {
        Self::new(steps)
    }
}

impl PostOps {
    pub const NONE: Self =
        Self { length: 0, steps: [PostOp::Eltwise(Eltwise::new(Function::Abs, 0.0, 0.0)); MAX_POST_OPS] };

    pub fn new(steps: impl IntoIterator<Item = PostOp>) -> Result<Self> {
        let mut chain = Self::NONE;
        steps.into_iter().try_for_each(|step| chain.push(step))?;
        Ok(chain)
    }

    pub fn push(&mut self, step: PostOp) -> Result<()> {
        step.check()?;
        if self.len() == MAX_POST_OPS {
            unsupported!("a chain has at most {MAX_POST_OPS} post-ops");
        }
        if self.operands().count() + step.operands().len() > MAX_OPERANDS {
            unsupported!("a chain of post-ops has at most {MAX_OPERANDS} operands");
        }
        self.steps[usize::from(self.length)] = step;
        self.length += 1;
        Ok(())
    }

    /// All steps on an `f32` vector. `inputs` are those of each [`PostOp::apply`] in turn.
    pub fn apply(&self, b: &mut Builder, x: Value, mut inputs: &[Value]) -> Result<Value> {
        let count: usize = self.iter().map(PostOp::input_count).sum();
        if inputs.len() != count {
            invalid!("the chain of post-ops takes {count} inputs, but has {}", inputs.len());
        }
        self.iter().try_fold(x, |x, step| {
            let own;
            (own, inputs) = inputs.split_at(step.input_count());
            step.apply(b, x, own)
        })
    }

    /// In the order in which a launch gives them.
    pub fn operands(&self) -> impl Iterator<Item = &PostOperand> {
        self.iter().flat_map(PostOp::operands)
    }

    /// `change` must keep each operand's type.
    pub(crate) fn change_operands(&mut self, change: impl FnMut(&mut PostOperand)) {
        self.steps[..usize::from(self.length)].iter_mut().flat_map(PostOp::operands_mut).for_each(change);
    }

    /// What messages call the operand at `index`.
    pub fn operand_name(&self, index: usize) -> String {
        let all = self.iter().enumerate().flat_map(|(place, step)| {
            ["operand", "condition"].into_iter().take(step.operands().len()).map(move |role| (place, step, role))
        });
        let name =
            |(place, step, role): (usize, &PostOp, &str)| format!("the {role} of post-op {place} ({})", step.name());
        all.map(name).nth(index).unwrap_or_else(|| format!("post-op operand {index}"))
    }
}

impl Default for PostOps {
    fn default() -> Self {
        Self::NONE
    }
}

impl Deref for PostOps {
    type Target = [PostOp];

    fn deref(&self) -> &[PostOp] {
        &self.steps[..usize::from(self.length)]
    }
}

impl fmt::Debug for PostOps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

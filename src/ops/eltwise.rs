//! Names and parameters of the element-wise functions.

use super::{backward, forward, identified_by, real};
use crate::error::{Result, invalid, unsupported};
use crate::ir::{Builder, Value, named};
use crate::types::DataType;
use serde::{Deserialize, Serialize};

named! {
    /// With benchdnn's names. A `Dst` function is the same forward, and takes its result backward.
    #[derive(Serialize, Deserialize)]
    Function {
        Abs = "abs",
        Clip = "clip",
        ClipV2 = "clip_v2",
        Elu = "elu",
        Exp = "exp",
        GeluErf = "gelu_erf",
        GeluTanh = "gelu_tanh",
        HardSigmoid = "hardsigmoid",
        HardSwish = "hardswish",
        Linear = "linear",
        Log = "log",
        Logistic = "logistic",
        Mish = "mish",
        Pow = "pow",
        Relu = "relu",
        Round = "round",
        SoftRelu = "soft_relu",
        Sqrt = "sqrt",
        Square = "square",
        Swish = "swish",
        Tanh = "tanh",
        ClipV2Dst = "clip_v2_dst",
        EluDst = "elu_dst",
        ExpDst = "exp_dst",
        LogisticDst = "logistic_dst",
        ReluDst = "relu_dst",
        SqrtDst = "sqrt_dst",
        TanhDst = "tanh_dst",
    }
}

/// `scale · function(x)`. A function ignores the parameters that it does not have.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Eltwise {
    pub function: Function,
    #[serde(with = "crate::stored::as_text")]
    pub alpha: f32,
    #[serde(with = "crate::stored::as_text")]
    pub beta: f32,
    #[serde(with = "crate::stored::as_text")]
    pub scale: f32,
}

identified_by!(Eltwise, |it: &Eltwise| (it.function, [it.alpha, it.beta, it.scale].map(f32::to_bits)));

/// The formulas and their error bounds hold for no other type.
pub(super) fn require_f32(name: &str, b: &Builder, x: Value) -> Result<()> {
    match b[x].dtype {
        DataType::F32 => Ok(()),
        other => invalid!("{name} takes f32, not {other}; cast its input first"),
    }
}

impl Eltwise {
    pub const fn new(function: Function, alpha: f32, beta: f32) -> Self {
        Self { function, alpha, beta, scale: 1.0 }
    }

    pub fn check(&self) -> Result<()> {
        use Function::*;
        let (name, &Self { function, alpha, beta, scale }) = (self.function.name(), self);
        let clips = matches!(function, Clip | ClipV2 | ClipV2Dst);
        for (parameter, value, is_bound) in [("alpha", alpha, clips), ("beta", beta, clips), ("scale", scale, false)] {
            if value.is_nan() || value.is_infinite() && !is_bound {
                invalid!("{name}'s {parameter} is {value}, but it must be finite");
            }
        }
        match function {
            _ if clips && alpha > beta => invalid!("{name}'s lower bound, alpha = {alpha}, is above beta = {beta}"),
            SoftRelu if alpha == 0.0 => invalid!("soft_relu divides by its alpha, which is 0; the usual alpha is 1"),
            SoftRelu | Swish if alpha != 0.0 && !(1e-30..=1e30).contains(&alpha.abs()) => {
                unsupported!("{name}'s alpha is {alpha:e}, but its magnitude must be from 1e-30 to 1e30")
            }
            EluDst | ReluDst if alpha < 0.0 => {
                invalid!("{name}'s alpha is {alpha}, but with a negative one the result does not tell the input's sign")
            }
            _ => Ok(()),
        }
    }

    /// Of an `f32` scalar or vector.
    pub fn forward(&self, b: &mut Builder, x: Value) -> Result<Value> {
        self.check()?;
        require_f32(self.function.name(), b, x)?;
        Ok(self.checked_forward(b, x))
    }

    /// The derivative, by which the caller multiplies the result's gradient. `x` is the forward input, or for a `Dst`
    /// function the forward result before `scale`.
    pub fn backward(&self, b: &mut Builder, x: Value) -> Result<Value> {
        self.check()?;
        require_f32(self.function.name(), b, x)?;
        if self.function == Function::Round {
            unsupported!("round has no backward form");
        }
        Ok(self.build(b, x, backward::backward))
    }

    /// `x` may also be `f64`. The functions that are only sums and products then keep its precision.
    pub(super) fn checked_forward(&self, b: &mut Builder, x: Value) -> Value {
        use Function::*;
        let is_exact = matches!(
            self.function,
            Abs | Clip | ClipV2 | ClipV2Dst | HardSigmoid | HardSwish | Linear | Relu | ReluDst | Square
        );
        let dtype = b[x].dtype;
        let x = if is_exact { x } else { b.saturate(DataType::F32, x) };
        let result = self.build(b, x, forward::forward);
        b.saturate(dtype, result)
    }

    fn build(&self, b: &mut Builder, x: Value, formula: fn(Function, real::Real, f32, f32) -> real::Real) -> Value {
        let result = real::apply(b, x, |x| formula(self.function, x, self.alpha, self.beta).scaled(self.scale));
        b.broadcast(result, b[x].length)
    }
}

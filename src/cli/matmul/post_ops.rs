//! The bias and the post-ops, with the tensors that they read.

use super::attributes::{Policy, chain, parse_policy};
use super::fields::{self, Type};
use super::{Tensor, row_major_strides, strides};
use crate::script::{Key, Request};
use ngenrs::ops::{Binary, Eltwise, Function};
use ngenrs::{DataType, Result};

/// As in benchdnn: the bias varies along the second axis.
const DEFAULT_BIAS_MASK: usize = 2;

/// A tensor of dst's rank, each of whose axes is dst's or is 1.
#[derive(Debug, Clone)]
pub struct Operand {
    /// Of its file.
    pub name: String,
    pub tensor: Tensor,
}

#[derive(Debug, Clone)]
pub enum PostOp {
    /// Adds `scale · (old dst - zero_point)`, reading dst as `dtype` if that is given.
    Sum {
        scale: f32,
        zero_point: i32,
        dtype: Option<Type>,
    },
    Eltwise(Eltwise),
    Binary(Binary, Operand),
    /// The other value, and the condition.
    Select([Operand; 2]),
}

impl PostOp {
    pub fn operands(&self) -> &[Operand] {
        match self {
            Self::Sum { .. } | Self::Eltwise(_) => &[],
            Self::Binary(_, operand) => std::slice::from_ref(operand),
            Self::Select(operands) => operands,
        }
    }
}

/// The bias as an addition, and then the post-ops.
pub fn parse(request: &Request, dst: &[usize]) -> Result<Vec<PostOp>> {
    let mask = request.parse(Key::BiasMask, fields::count)?.unwrap_or(DEFAULT_BIAS_MASK);
    let bias = |text: &str| {
        let add =
            |dtype| Operand::new("bias".into(), dtype, dst, mask, "any").map(|it| PostOp::Binary(Binary::Add, it));
        (text != "undef").then(|| add(text.parse()?)).transpose()
    };
    let post_ops = |text: &str| -> Result<Vec<_>> {
        chain(text)
            .into_iter()
            .enumerate()
            .map(|(place, link)| parse_one(link, format!("post_op_{place}"), dst))
            .collect()
    };
    let bias = request.parse(Key::BiasType, bias)?.flatten();
    Ok(bias.into_iter().chain(request.parse(Key::PostOps, post_ops)?.unwrap_or_default()).collect())
}

impl Operand {
    fn new(name: String, dtype: Type, dst: &[usize], mask: usize, tag: &str) -> Result<Self> {
        let shape: Vec<_> = (0..dst.len()).map(|axis| if mask >> axis & 1 == 1 { dst[axis] } else { 1 }).collect();
        let order = strides::axis_order(tag, shape.len())?;
        let strides = order.map_or_else(|| row_major_strides(&shape), |order| strides::dense(&shape, &order));
        Ok(Self { name, tensor: Tensor { dtype, shape, strides, offset: 0 } })
    }

    /// From `[POLICY, TAG]`, of which any at the end may be missing.
    fn parse(name: String, dtype: Type, dst: &[usize], fields: &[&str], default_mask: usize) -> Result<Self> {
        let mask = match fields.first().copied().map(parse_policy).transpose()? {
            None => default_mask,
            Some(Policy::Mask(mask)) => mask,
            Some(Policy::Common(_) | Policy::Named("common")) => 0,
            Some(Policy::Named("per_dim_0")) => 1,
            Some(Policy::Named("per_dim_1" | "per_oc")) => 2,
            Some(Policy::Named("per_dim_01" | "per_ocic")) => 3,
            Some(Policy::Named("per_dim_2")) => 4,
            Some(Policy::Named("per_dim_3")) => 8,
            Some(Policy::Named("per_tensor")) => usize::MAX,
            Some(Policy::Named(policy)) => invalid!("{policy} is a policy of scales, not of a post-op's operand"),
        };
        Self::new(name, dtype, dst, mask, fields.get(1).unwrap_or(&"any"))
    }
}

fn parse_one(text: &str, name: String, dst: &[usize]) -> Result<PostOp> {
    let parts: Vec<_> = text.split(':').collect();
    let (kind, given) = (parts[0], &parts[1..]);
    let at_most = |count: usize, fields: &[&str]| match fields.len() > count {
        true => invalid!("'{text}' has too many fields"),
        false => Ok(()),
    };
    at_most(3, given)?;
    let number = |index: usize, default| given.get(index).map_or(Ok(default), |text| fields::real(text));
    let eltwise_name = kind.trim_start_matches("eltwise_").replace("_use_dst_for_bwd", "_dst");
    let binary_name = kind.trim_start_matches("binary_");
    let operand_type = |field: Option<&&str>| match field {
        Some(dtype) => dtype.parse::<Type>(),
        None => invalid!("'{text}' needs its operand's type, as in {text}:f32"),
    };

    Ok(if kind == "sum" {
        let Ok(zero_point) = given.get(1).map_or(Ok(0), |text| text.parse()) else {
            invalid!("the zero point in '{text}' is not a whole number of 32 bits");
        };
        PostOp::Sum { scale: number(0, 1.0)?, zero_point, dtype: given.get(2).map(|it| it.parse()).transpose()? }
    } else if kind == "prelu" {
        at_most(1, given)?;
        PostOp::Binary(Binary::Prelu, Operand::parse(name, Type::Library(DataType::F32), dst, given, 0)?)
    } else if binary_name == "select" {
        // TYPE[.POLICY[.TAG]][:POLICY[.TAG]]
        let [other, condition] = [0, 1].map(|index| given.get(index).map_or(Vec::new(), |it| it.split('.').collect()));
        at_most(2, given).and(at_most(3, &other)).and(at_most(2, &condition))?;
        let condition =
            Operand::parse(format!("{name}_condition"), Type::Library(DataType::S8), dst, &condition, usize::MAX)?;
        PostOp::Select([Operand::parse(name, operand_type(other.first())?, dst, &other[1..], 0)?, condition])
    } else if let Some(&function) = Function::ALL.iter().find(|function| function.name() == eltwise_name) {
        let eltwise = Eltwise { function, alpha: number(0, 0.0)?, beta: number(1, 0.0)?, scale: number(2, 1.0)? };
        eltwise.check()?;
        PostOp::Eltwise(eltwise)
    } else if let Some(&binary) = Binary::ALL.iter().find(|binary| binary.name() == binary_name) {
        PostOp::Binary(binary, Operand::parse(name, operand_type(given.first())?, dst, &given[1..], 0)?)
    } else {
        invalid!("'{kind}' is not a post-op");
    })
}

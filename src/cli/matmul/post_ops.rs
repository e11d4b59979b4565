//! The bias and the post-ops, with the tensors that they read.

use super::{Companion, Kind, fields, strides};
use crate::script::{Key, Request};
use ngenrs::ops::{Binary, Eltwise, Function, Sum};
use ngenrs::{DataType, Result};

/// As in benchdnn: the bias varies along the second axis.
const DEFAULT_BIAS_MASK: usize = 2;

/// The operands are companions of dst.
#[derive(Debug, Clone, Copy)]
pub enum PostOp {
    Sum(Sum),
    Eltwise(Eltwise),
    Binary(Binary),
    /// It has an operand and a condition.
    Select,
}

/// Adds the bias and the operands to `companions`.
pub fn parse(request: &Request, dst: &[usize], companions: &mut Vec<Companion>) -> Result<Vec<PostOp>> {
    let mask = request.parse(Key::BiasMask, fields::count)?.unwrap_or(DEFAULT_BIAS_MASK);
    let dtype = request.parse(Key::BiasType, |text| (text != "undef").then(|| fields::data_type(text)).transpose())?;
    companions.extend(dtype.flatten().map(|dtype| Companion::new(Kind::Bias, dtype, dst, mask, [1, 1])));
    let post_ops = request.parse(Key::PostOps, |text| {
        fields::chain(text).into_iter().enumerate().map(|(place, link)| step(link, place, dst, companions)).collect()
    })?;
    Ok(post_ops.unwrap_or_default())
}

/// From `[POLICY, TAG, STRIDES]`, of which any at the end may be missing.
fn operand(kind: Kind, dtype: DataType, dst: &[usize], given: &[&str], default_mask: usize) -> Result<Companion> {
    let mask = given.first().map_or(Ok(default_mask), |policy| fields::mask(policy))?;
    let mut operand = Companion::new(kind, dtype, dst, mask, [1, 1]);
    let tensor = &mut operand.tensor;
    if let Some(text) = given.get(2) {
        tensor.strides = strides::checked(&kind.to_string(), &tensor.shape, fields::counts(text)?, false)?;
    } else if let Some(order) = strides::axis_order(given.get(1).unwrap_or(&"any"), dst.len())? {
        tensor.strides = strides::dense(&tensor.shape, &order, 1);
    }
    Ok(operand)
}

fn step(text: &str, place: usize, dst: &[usize], companions: &mut Vec<Companion>) -> Result<PostOp> {
    let parts: Vec<_> = text.split(':').collect();
    let (kind, given) = (parts[0], &parts[1..]);
    let at_most = |count: usize, fields: &[&str]| match fields.len() > count {
        true => invalid!("'{text}' has too many fields"),
        false => Ok(()),
    };
    let number = |index: usize, default| given.get(index).map_or(Ok(default), |text| fields::real(text));
    let eltwise_name = kind.trim_start_matches("eltwise_").replace("_use_dst_for_bwd", "_dst");
    let binary_name = kind.trim_start_matches("binary_");
    let typed_operand = |given: &[&str]| match given.split_first() {
        Some((dtype, rest)) => operand(Kind::Operand(place), fields::data_type(dtype)?, dst, rest, 0),
        None => invalid!("'{text}' needs its operand's type, as in {text}:f32"),
    };

    Ok(if kind == "sum" {
        at_most(3, given)?;
        let Ok(zero_point) = given.get(1).map_or(Ok(0), |text| text.parse()) else {
            invalid!("the zero point in '{text}' is not a whole number of 32 bits");
        };
        let dtype = given.get(2).map(|name| fields::data_type(name)).transpose()?;
        PostOp::Sum(Sum { scale: number(0, 1.0)?, zero_point, dtype })
    } else if kind == "prelu" {
        at_most(1, given)?;
        companions.push(operand(Kind::Operand(place), DataType::F32, dst, given, 0)?);
        PostOp::Binary(Binary::Prelu)
    } else if binary_name == "select" {
        // TYPE[.POLICY[.TAG]][:POLICY[.TAG]]
        let [other, condition] = [0, 1].map(|index| given.get(index).map_or(Vec::new(), |it| it.split('.').collect()));
        at_most(2, given).and(at_most(4, &other)).and(at_most(3, &condition))?;
        companions.push(typed_operand(&other)?);
        companions.push(operand(Kind::Condition(place), DataType::S8, dst, &condition, usize::MAX)?);
        PostOp::Select
    } else if let Some(&function) = Function::ALL.iter().find(|function| function.name() == eltwise_name) {
        at_most(3, given)?;
        let eltwise = Eltwise { function, alpha: number(0, 0.0)?, beta: number(1, 0.0)?, scale: number(2, 1.0)? };
        eltwise.check()?;
        PostOp::Eltwise(eltwise)
    } else if let Some(&binary) = Binary::ALL.iter().find(|binary| binary.name() == binary_name) {
        at_most(4, given)?;
        companions.push(typed_operand(given)?);
        PostOp::Binary(binary)
    } else {
        invalid!("'{kind}' is not a post-op");
    })
}

//! Scales, zero points and precomputed reductions: `ARG:POLICY[:VALUE][:TYPE[:GROUPS]][+…]`.

use super::{Companion, DST, Kind, TENSOR_NAMES, Tensor, WEI, fields};
use crate::data::Format;
use crate::script::{Key, Request};
use ngenrs::{DataType, Result};

/// How a scale of dst follows from the greatest magnitude in its group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recipe {
    /// The power of two below it, over the one below the greatest value of dst's type.
    Mx,
    /// It, over the greatest value of dst's type.
    Float,
}

pub fn parse(request: &Request, tensors: &[Tensor; 3]) -> Result<(Vec<Companion>, Option<Recipe>)> {
    let (mut companions, mut recipe) = (Vec::<Companion>::new(), None);
    for key in [Key::Scales, Key::ZeroPoints, Key::Reductions] {
        let kind_of = match key {
            Key::Scales => Kind::Scales,
            Key::ZeroPoints => Kind::ZeroPoints,
            _ => Kind::Reductions,
        };
        request.parse(key, |text| {
            for link in fields::chain(text) {
                let (role, rest) = fields::split_first(link);
                let kind = kind_of(fields::role(role)?);
                if companions.iter().any(|other| other.kind == kind) {
                    invalid!("{} is given twice", TENSOR_NAMES[kind.role()]);
                }
                let (companion, computed) = parse_one(kind, link, rest, &tensors[kind.role()])?;
                check(&companion, &companions, tensors)?;
                companions.push(companion);
                recipe = recipe.or(computed);
            }
            Ok(())
        })?;
    }
    Ok((companions, recipe))
}

/// `text` is the part of `link` from the policy on.
fn parse_one(kind: Kind, link: &str, text: &str, tensor: &Tensor) -> Result<(Companion, Option<Recipe>)> {
    let (mut parts, rank) = (text.split(':'), tensor.shape.len());
    let policy = parts.next().unwrap_or_default();
    // For these flags alone, benchdnn counts these three policies from the last axis.
    let mask = match policy {
        "per_oc" | "per_dim_1" => 1 << (rank - 1),
        "per_ocic" => 3 << (rank - 2),
        "host_scalar" => 0,
        "mx" | "dynamic_fp" => usize::MAX,
        _ => fields::mask(policy)?,
    };
    let value = (mask == 0).then(|| match parts.next() {
        Some(value) => Ok(value),
        None => invalid!("'{link}' needs a value, as in {link}:2"),
    });
    let (value, extents) = (value.transpose()?, tensor.matrix());
    let (recipe, dtype, group) = match (kind, policy) {
        (Kind::Scales(_), "mx") => (Some(Recipe::Mx), DataType::E8M0, [1, 32]),
        (Kind::Scales(_), "dynamic_fp") => (Some(Recipe::Float), DataType::F8E4M3, [1, 16]),
        (_, "mx" | "dynamic_fp") => invalid!("{policy} is a policy of scales"),
        (Kind::Scales(_), _) => (None, DataType::F32, [1, 1]),
        (Kind::Reductions(role), _) => (None, DataType::S32, [1, extents[usize::from(role != WEI)].max(1)]),
        _ => (None, DataType::S32, [1, 1]),
    };
    let dtype = parts.next().map_or(Ok(dtype), fields::data_type)?;
    let default_group = if kind.role() == WEI { [group[1], group[0]] } else { group };
    let group = match parts.next().map(fields::counts).transpose()?.as_deref() {
        None => default_group,
        Some(&[rows, columns]) if rows.min(columns) > 0 && parts.next().is_none() => [rows, columns],
        _ => invalid!("'{link}' is not of the form ARG:POLICY[:VALUE][:TYPE[:ROWSxCOLUMNS]], with no group of 0"),
    };
    for (inner, what) in ["rows", "columns"].into_iter().enumerate() {
        let (name, extent, group) = (TENSOR_NAMES[kind.role()], extents[inner], group[inner]);
        if extent % group != 0 {
            invalid!("{name} has {extent} {what}, which groups of {group} do not divide");
        }
    }
    match (kind, dtype.is_int()) {
        (Kind::Scales(_), true) => invalid!("scales cannot be of {dtype}, which is an integer type"),
        (Kind::ZeroPoints(_) | Kind::Reductions(_), false) => invalid!("{dtype} is not an integer type"),
        (Kind::Reductions(_), _) if policy != "per_tensor" && mask + 1 != 1 << rank => {
            invalid!("precomputed reductions vary along every axis, so their policy is per_tensor")
        }
        _ => {}
    }
    let value = value.map(|text| parse_value(kind, dtype, text)).transpose()?;
    let companion = Companion::new(kind, dtype, &tensor.shape, mask, group);
    Ok((Companion { value, is_host: policy == "host_scalar", ..companion }, recipe.filter(|_| kind.role() == DST)))
}

fn parse_value(kind: Kind, dtype: DataType, text: &str) -> Result<f64> {
    let given = text.parse::<i32>().map_or_else(|_| fields::real(text).map(f64::from), |whole| Ok(whole.into()))?;
    match Format::of(dtype).round(given) {
        value if !value.is_finite() || dtype.is_int() && value != given => invalid!("{dtype} cannot hold {text}"),
        0.0 if kind == Kind::Scales(DST) => invalid!("dst's scale is 0, but the result is divided by it"),
        value => Ok(value),
    }
}

fn check(companion: &Companion, earlier: &[Companion], tensors: &[Tensor; 3]) -> Result<()> {
    let role = companion.kind.role();
    match companion.kind {
        // As in benchdnn, zero points go with integer weights, whichever tensor has them.
        Kind::ZeroPoints(_) if !tensors[WEI].dtype.is_int() => {
            invalid!("zero points need integer weights, but wei is of {}", tensors[WEI].dtype)
        }
        Kind::Reductions(DST) => invalid!("dst has no axis k to reduce"),
        Kind::Reductions(_) if earlier.iter().all(|other| other.kind != Kind::ZeroPoints(1 - role)) => {
            invalid!("reductions of {} serve the zero points of {}", TENSOR_NAMES[role], TENSOR_NAMES[1 - role])
        }
        Kind::ZeroPoints(_) | Kind::Reductions(_) if role != DST && !tensors[role].dtype.is_int() => {
            invalid!("{} must be of an integer type, but it is of {}", TENSOR_NAMES[role], tensors[role].dtype)
        }
        _ => Ok(()),
    }
}

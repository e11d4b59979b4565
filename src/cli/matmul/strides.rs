//! Memory layouts: format tags and explicit strides.

use super::{DST, MAX_ELEMENTS, TENSOR_NAMES, fields, row_major_strides};
use crate::script::{Key, Request};
use ngenrs::{DataType, Result};

const TAG_KEYS: [Key; 3] = [Key::SrcTag, Key::WeiTag, Key::DstTag];

/// oneDNN also names a plain layout with the letters of a domain. Each of these is `abc…` in such letters.
const DOMAIN_TAGS: [&str; 11] = ["nc", "ncw", "nchw", "ncdhw", "oi", "oiw", "oihw", "oidhw", "tn", "tnc", "ldnc"];

/// The strides of src, wei or dst.
pub fn of(request: &Request, role: usize, shape: &[usize], dtype: DataType) -> Result<Vec<usize>> {
    let (name, per_byte) = (TENSOR_NAMES[role], if dtype.bits() == 4 { 2 } else { 1 });
    let order = request.parse(TAG_KEYS[role], |tag| axis_order(tag, shape.len()))?.flatten();
    let explicit = request.parse(Key::Strides, |text| match fields::per_tensor(text)?[role] {
        "" => Ok(None),
        _ if order.is_some() => invalid!("{name} also has --{}; give its tag or its strides", TAG_KEYS[role].name()),
        strides => {
            let strides = checked(name, shape, fields::counts(strides)?, role != DST)?;
            match strides.iter().zip(shape).find(|&(&stride, &size)| size > 1 && stride > 1 && stride % per_byte != 0) {
                Some((stride, _)) => invalid!("{name} is of {dtype}, so a stride of {stride} ends within a byte"),
                None => Ok(Some(strides)),
            }
        }
    })?;
    let order = order.unwrap_or_else(|| (0..shape.len()).collect());
    Ok(explicit.flatten().unwrap_or_else(|| dense(shape, &order, per_byte)))
}

/// Whether the tensor's tag puts its rows inside its columns. Strides cannot say so of an axis with one element.
pub fn is_transposed(request: &Request, role: usize, rank: usize) -> Result<bool> {
    let order = request.parse(TAG_KEYS[role], |tag| axis_order(tag, rank))?.flatten().unwrap_or_default();
    Ok(order.into_iter().rfind(|&axis| axis + 2 >= rank) == Some(rank - 2))
}

/// `order` lists the axes from the slowest to the contiguous one, whose lines, like batches, start at multiples of `unit`.
pub fn dense(shape: &[usize], order: &[usize], unit: usize) -> Vec<usize> {
    let (mut strides, mut step) = (vec![0; shape.len()], 1usize);
    for &axis in order.iter().rev() {
        if step > 1 || axis + 2 < shape.len() && shape[axis] > 1 {
            step = step.next_multiple_of(unit);
        }
        strides[axis] = step;
        step *= shape[axis].max(1);
    }
    strides
}

/// Refuses strides by which elements overlap. A tensor that `may_repeat` can have strides of 0.
pub fn checked(name: &str, shape: &[usize], strides: Vec<usize>, may_repeat: bool) -> Result<Vec<usize>> {
    if strides.len() != shape.len() {
        invalid!("{name} has {} axes, but {} strides", shape.len(), strides.len());
    }
    if shape.contains(&0) {
        return Ok(row_major_strides(shape));
    }
    let mut axes: Vec<_> = (0..shape.len()).filter(|&axis| shape[axis] > 1).collect();
    axes.sort_by_key(|&axis| strides[axis]);
    let mut span: usize = 1;
    for axis in axes {
        let stride = strides[axis];
        if stride < span && (stride > 0 || !may_repeat) {
            invalid!("{name}'s elements overlap: axis {axis} has a stride of {stride}, but needs at least {span}");
        }
        span = stride.saturating_mul(shape[axis] - 1).saturating_add(span);
        if span > MAX_ELEMENTS {
            invalid!("{name} spans more than 2^56 elements");
        }
    }
    Ok(strides)
}

/// The axes from the slowest to the contiguous one, or `None` if the tag leaves that open.
pub fn axis_order(tag: &str, rank: usize) -> Result<Option<Vec<usize>>> {
    if tag == "any" {
        return Ok(None);
    }
    let is_blocked = tag.contains(char::is_uppercase) && tag.contains(char::is_numeric);
    if is_blocked && tag.chars().all(|letter| letter.is_ascii_alphanumeric()) {
        unsupported!("blocked layouts are not supported");
    }
    let domain = DOMAIN_TAGS.into_iter().find(|row| row.len() == tag.len() && tag.chars().all(|c| row.contains(c)));
    let letters = domain.unwrap_or("abcdefghijkl");
    let named = tag.chars().filter_map(|letter| letters.find(letter)).max().map_or(0, |last| last + 1);
    let mut order = Vec::new();
    for letter in tag.chars() {
        match (letters.find(letter), letter) {
            (Some(axis), _) => order.push(axis),
            (None, 'x' | 'y') => order.extend(named..rank),
            _ => invalid!("'{tag}' is not a format tag, such as ab, acb, abx or any"),
        }
    }
    // As in benchdnn, a tag for more axes than the problem has loses its last letters.
    order.retain(|&axis| axis < rank);
    if order.len() != rank || !(0..rank).all(|axis| order.contains(&axis)) {
        invalid!("the tag must name each of the problem's {rank} axes once");
    }
    if tag.contains('y') {
        order.swap(rank - 2, rank - 1);
    }
    Ok(Some(order))
}

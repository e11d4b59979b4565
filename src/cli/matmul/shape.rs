//! Problem descriptors: `[BATCHx…]MxK:[BATCHx…]KxN[:DST][_nNAME]`.

use super::fields::{counts, joined};
use super::{MAX_ELEMENTS, TENSOR_NAMES};
use crate::error::prefixed;
use ngenrs::Result;

/// As in oneDNN.
const MAX_RANK: usize = 12;

/// The shapes of src, wei and dst.
pub fn parse(descriptor: &str) -> Result<[Vec<usize>; 3]> {
    let sizes = descriptor.split_once('n').map_or(descriptor, |(sizes, _name)| sizes.trim_end_matches('_'));
    let not_a_problem = format!("'{descriptor}' is not a problem of the form MxK:KxN");
    if !(1..=2).contains(&sizes.matches(':').count()) {
        invalid!("{not_a_problem}");
    }
    let given: Result<Vec<_>> = sizes.split(':').map(counts).collect();
    let given = given.map_err(|error| prefixed(&format!("{not_a_problem}: "), error))?;
    let (src, wei) = (&given[0], &given[1]);

    let rank = src.len();
    if wei.len() != rank {
        invalid!("src has {rank} axes, but wei has {}", wei.len());
    }
    if !(2..=MAX_RANK).contains(&rank) {
        invalid!("a tensor has from 2 to {MAX_RANK} axes, but src has {rank}");
    }
    if src[rank - 1] != wei[rank - 2] {
        invalid!("k is {} in src, but {} in wei", src[rank - 1], wei[rank - 2]);
    }
    let mut dst = Vec::new();
    for axis in 0..rank - 2 {
        dst.push(match (src[axis], wei[axis]) {
            (size, 1) | (1, size) => size,
            (in_src, in_wei) if in_src == in_wei => in_src,
            (in_src, in_wei) => {
                invalid!("batch axis {axis} is {in_src} in src and {in_wei} in wei; they must be equal, or one be 1")
            }
        });
    }
    dst.extend([src[rank - 2], wei[rank - 1]]);
    if let Some(stated) = given.get(2).filter(|&stated| *stated != dst) {
        invalid!("dst is given as {}, but the product is {}", joined(stated), joined(&dst));
    }

    let shapes = [src.clone(), wei.clone(), dst];
    for (shape, name) in shapes.iter().zip(TENSOR_NAMES) {
        if shape.iter().fold(1, |elements: usize, &size| elements.saturating_mul(size.max(1))) > MAX_ELEMENTS {
            invalid!("{name} is {}, which is more than 2^56 elements", joined(shape));
        }
    }
    Ok(shapes)
}

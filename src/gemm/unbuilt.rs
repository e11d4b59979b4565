//! What a [`Problem`] can describe, but the generator cannot yet make.

use super::Problem;
use crate::error::{Result, first_broken, unsupported};
use crate::types::DataType::*;

pub(super) fn check(problem: &Problem) -> Result<()> {
    let Problem { a, b, .. } = problem;
    let k_groups = [a.scales.map(|scales| scales.group[1]), b.scales.map(|scales| scales.group[0])];
    let rules = [
        // The main loop.
        (
            matches!((a.dtype, b.dtype), (F32, F32) | (F16, F16) | (Bf16, Bf16) | (S8 | U8, S8 | U8)),
            "this mix of types for A and B",
        ),
        (a.zero_points.or(b.zero_points).or(a.group_sums).or(b.group_sums).is_none(), "a zero point of A or B"),
        (k_groups.iter().flatten().all(|&group| group == 0), "a scale that varies along k"),
        (problem.row_sums.or(problem.column_sums).is_none(), "a row or column sum"),
    ];
    match first_broken(&rules) {
        Some(what) => unsupported!("{what} is not supported"),
        None => Ok(()),
    }
}

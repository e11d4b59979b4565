//! What packed operands ask of a problem, and oneDNN's way of choosing their strategies: by *unrolls*.

use super::{Entry, xe};
use crate::error::{Result, invalid, unsupported};
use crate::gemm::arithmetic::{Arithmetic, Use};
use crate::gemm::pack::{self, PANEL_LINES};
use crate::gemm::{Problem, Sizes, Strategy};
use crate::target::Target;

/// A k that is split between launches should have parts of at least this: shorter ones spend over a twentieth of their
/// time on C. No kernel needs k to be split.
pub const MIN_BLOCK_K: i64 = 2048;

const MAX_UNROLL: u32 = 256;

/// The m × n part of C that a subgroup computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unrolls {
    pub m: u32,
    pub n: u32,
    /// Whether a work-group's subgroups also share out k, as suits a small C.
    pub alt: bool,
}

impl Unrolls {
    fn of(&Strategy { tile: [m, n, _], slices, .. }: &Strategy) -> Self {
        Self { m, n, alt: slices > 1 }
    }
}

/// The unrolls of the best strategy.
pub fn choose_unrolls(target: &Target, problem: &Problem, sizes: &Sizes) -> Result<Unrolls> {
    Ok(Unrolls::of(&super::select(target, problem, sizes)?[0].strategy))
}

/// The best strategy that has these unrolls, for a problem whose A or B is packed. The layouts do not depend on them, so
/// unrolls that no kernel has give the nearest that one does: powers of two that fit the registers.
pub fn select_unrolled(target: &Target, problem: &Problem, sizes: &Sizes, unrolls: Unrolls) -> Result<Entry> {
    let (ranked, Unrolls { m, n, alt }) = (super::select(target, problem, sizes)?, unrolls);
    let (seen, sizes) = super::as_seen(target, problem, sizes)?;
    let Some(space) = xe::Space::new(target, &seen).filter(|_| seen.a.is_packed || seen.b.is_packed) else {
        invalid!("unrolls are for a problem whose A or B is packed")
    };
    if ![m, n].iter().all(|size| (1..=MAX_UNROLL).contains(size)) {
        invalid!("the unrolls are {} x {}, but each must be from 1 to {MAX_UNROLL}", m as i32, n as i32);
    }
    if let Some(entry) = ranked.iter().find(|entry| Unrolls::of(&entry.strategy) == unrolls) {
        return Ok(*entry);
    }
    let (wanted, least) = (if problem.is_swapped() { [n, m] } else { [m, n] }, space.least_tile());
    let mut tile = [0, 1].map(|axis| (1 << wanted[axis].ilog2()).clamp(least[axis], PANEL_LINES));
    loop {
        let fitting = space.best_with_tile(&sizes, tile, alt).or_else(|| space.best_with_tile(&sizes, tile, false));
        match (fitting, (0..2).filter(|&axis| tile[axis] > least[axis]).max_by_key(|&axis| tile[axis])) {
            (Some(entry), _) if problem.is_swapped() => {
                return Ok(Entry { strategy: entry.strategy.transposed(), ..entry });
            }
            (Some(entry), _) => return Ok(entry),
            (None, Some(axis)) => tile[axis] /= 2,
            (None, None) => return Ok(ranked[0]),
        }
    }
}

/// Refuses a problem with packed operands that the target cannot multiply as they lie.
pub(super) fn check(target: &Target, problem: &Problem) -> Result<()> {
    if !problem.has_packed_operands() {
        return Ok(());
    }
    pack::check_target(target)?;
    let is_as_stored = |used| Arithmetic::new(target, problem, used).input().bits() == problem.a.dtype.bits();
    if (problem.a.is_packed || problem.b.is_packed)
        && ![Use::FewRows, Use::ManyRows, Use::Shared].into_iter().all(is_as_stored)
    {
        unsupported!("with a packed A or B, groups of scales and zero points along k must be multiples of 32 bytes");
    }
    Ok(())
}

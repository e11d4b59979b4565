//! The selector. There is no catalog: each target lists its legal strategies, and one cost model ranks them.

mod class;
mod cost;
mod hopper;
mod packed;
mod ring;
mod ring_model;
mod stream;
mod xe;

pub use packed::{MIN_BLOCK_K, Unrolls, choose_unrolls, select_unrolled};

use super::epilogue::Demands;
use super::{Access, Desc, MAX_EXTENT, MainLoop, Problem, Role, Sizes, Strategy, mainloop};
use crate::error::{Error, Result};
use crate::target::Target;

/// The most entries that a selection returns, not counting the one that always fits.
const MAX_ENTRIES: usize = 15;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entry {
    pub strategy: Strategy,
    /// The cost model's estimate, which serves only to rank entries.
    pub modelled_cycles: f32,
}

/// Strategies that can run these sizes, the most promising first. The last fits any register file.
/// Any size may be [`Sizes::UNKNOWN`].
pub fn select(target: &Target, problem: &Problem, sizes: &Sizes) -> Result<Vec<Entry>> {
    let roles = if problem.is_swapped() { [Role::B, Role::A] } else { [Role::A, Role::B] };
    let is_open = roles.map(|role| sizes.shape(role)[problem.operand(role).contiguous()] == Sizes::UNKNOWN);
    let (swapped, (problem, sizes)) = (problem.is_swapped(), as_seen(target, problem, sizes)?);
    let (mut entries, mut smallest) = match xe::Space::new(target, &problem) {
        Some(space) => space.candidates(&sizes, is_open),
        None => hopper::candidates(target, &problem, &sizes),
    };
    if target.xe().is_none() {
        entries.extend(stream::candidates(target, &problem, &sizes));
    }
    let demands = Demands::of(target, &problem);
    entries.retain(|entry| demands.broken_rule(&entry.strategy).is_none());
    smallest.strategy.tile.iter_mut().zip(demands.least_tile).for_each(|(size, least)| *size = least.max(*size));
    entries.sort_by(|a, b| a.modelled_cycles.total_cmp(&b.modelled_cycles));
    entries.truncate(MAX_ENTRIES);
    if entries.iter().all(|entry| entry.strategy != smallest.strategy) {
        entries.push(smallest);
    }
    if swapped {
        entries.iter_mut().for_each(|entry| entry.strategy = entry.strategy.transposed());
    }
    Ok(entries)
}

/// Checks all three, and gives the problem with a row-major C, and the sizes that stand for these.
fn as_seen(target: &Target, problem: &Problem, sizes: &Sizes) -> Result<(Problem, Sizes)> {
    target.check()?;
    problem.check()?;
    let (problem, sizes) = (sizes.without_alignment_of_open_lines(*problem), sizes.guessed(problem));
    sizes.spans(&problem)?;
    let sizes = sizes.class(&problem);
    let (problem, sizes) =
        if problem.is_swapped() { (problem.transposed(), sizes.transposed()) } else { (problem, sizes) };
    packed::check(target, &problem).map(|()| (problem, sizes))
}

/// Calls `make` on each selected entry in turn, until one does not run out of registers.
pub fn first_that_fits<T>(
    target: &Target,
    problem: &Problem,
    sizes: &Sizes,
    mut make: impl FnMut(&Desc) -> Result<T>,
) -> Result<T> {
    let mut outcome = Err(Error::Unsupported("no strategy suits this problem".into()));
    for entry in select(target, problem, sizes)? {
        outcome = make(&Desc::new(*target, *problem, entry.strategy)?);
        if !matches!(outcome, Err(Error::OutOfRegisters(_))) {
            break;
        }
    }
    outcome
}

/// Refuses a strategy, which may be the caller's own, that the target cannot use for this problem.
pub(super) fn check(target: &Target, problem: &Problem, strategy: &Strategy) -> Result<()> {
    let (problem, seen) =
        if problem.is_swapped() { (problem.transposed(), strategy.transposed()) } else { (*problem, *strategy) };
    packed::check(target, &problem)?;
    let broken = match xe::Space::new(target, &problem) {
        Some(space) => space.broken_rule(&seen),
        None if seen.access.contains(&Access::Unaligned) => Some("only Xe has unaligned access"),
        None if seen.main_loop == MainLoop::Stream => stream::broken_rule(&problem, &seen),
        None if seen.main_loop == MainLoop::Direct => {
            hopper::broken_rule(&hopper::as_multiplied(target, &problem), &seen)
        }
        None => hopper::broken_rule(&problem, &seen),
    };
    let broken = broken.or_else(|| Demands::of(target, &problem).broken_rule(&seen));
    // The last piece of k may reach this far past its end.
    let overhang = i64::from(seen.split * seen.slices) * i64::from(mainloop::granule(&problem, &seen));
    let is_too_fine = MAX_EXTENT + 2 * overhang > i32::MAX.into();
    match broken.or(is_too_fine.then_some("it cuts k into too many pieces for their length")) {
        Some(rule) => Err(Error::Invalid(format!("strategy '{strategy}' cannot be used on {}: {rule}", target.arch))),
        None => Ok(()),
    }
}

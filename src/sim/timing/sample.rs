//! Chooses the work-groups to record, and those to play, so that the cost does not grow with the launch.

use super::grid::Grid;
use super::replay::Turn;
use super::trace::{Recorder, Trace};
use crate::error::{Result, unsupported};
use crate::sim::{Kernel, Launch};
use num_integer::gcd;

/// What each of sampling and probing may cost, in [`super::trace::Group::work`]: some tenths of a second.
pub const BUDGET: u64 = 3_000_000;
/// Playing a record is much quicker than making it.
const REPLAY_BUDGET: u64 = 2 * BUDGET;
/// For a launch that cannot be sampled.
const WHOLE_BUDGET: u64 = 50 * BUDGET;
/// By then the waves of a launch have fallen into their rhythm.
const MAX_WAVES: u64 = 4;
/// After this many, a last wave that is not full is not worth a long replay of its own.
const MANY_WAVES: u64 = 8;

/// Records every work-group if that is cheap or if they wait for each other, and otherwise some from all over
/// the launch.
pub fn record<'a>(kernel: &Kernel, launch: &Launch, grid: &Grid, start: impl Fn() -> Recorder<'a>) -> Result<Trace> {
    if let Some(trace) = some(kernel, launch, grid, start())? {
        return Ok(trace);
    }
    let (mut recorder, mut spent, name) = (start(), 0, &kernel.info().name);
    for index in 0..grid.groups {
        let id = grid.id(index);
        let Some(work) = recorder.record(kernel, launch, id, grid.threads)? else {
            unsupported!("kernel {name} cannot be modelled: work-group {id:?} waits for a later one")
        };
        spent += work;
        if (spent / (index + 1)).saturating_mul(grid.groups) > WHOLE_BUDGET {
            unsupported!(
                "kernel {name} cannot be modelled: its work-groups wait for each other, and are too much to record"
            );
        }
    }
    Ok(recorder.trace)
}

/// `None` if one of them waits for another.
fn some(kernel: &Kernel, launch: &Launch, grid: &Grid, mut recorder: Recorder) -> Result<Option<Trace>> {
    let Some(mut spent) = recorder.record(kernel, launch, grid.id(0), grid.threads)? else { return Ok(None) };
    let count = (BUDGET / spent).clamp(1, grid.cores.max(MAX_WAVES * grid.resident).min(grid.groups));
    let rest: Vec<_> = match spent.saturating_mul(grid.groups) <= BUDGET {
        true => (1..grid.groups).collect(),
        false => spread(grid.groups).take(count as usize).skip(1).collect(),
    };
    for index in rest {
        // The first may have been an unusually short one.
        if spent > 2 * BUDGET {
            break;
        }
        let Some(work) = recorder.record(kernel, launch, grid.id(index), grid.threads)? else { return Ok(None) };
        spent += work;
    }
    Ok(Some(recorder.trace))
}

/// The numbers below `groups`, from 0. However few are taken, they come from all over the range, as their step is its
/// golden section. That step has no factor of `groups`, so they also fall evenly on the grid's columns, and on any
/// pattern that a kernel repeats along them.
fn spread(groups: u64) -> impl Iterator<Item = u64> {
    const GOLDEN_SECTION: f64 = 0.618_033_988_75;
    let step = ((groups as f64 * GOLDEN_SECTION) as u64..).find(|&step| gcd(step, groups) == 1).unwrap_or(1);
    (0..groups).map(move |turn| (u128::from(turn) * u128::from(step) % u128::from(groups)) as u64)
}

/// What the busiest core does.
pub struct Schedule<'a> {
    pub turns: Vec<Turn<'a>>,
    /// Its work-groups, with those that have no turn.
    pub groups: u64,
    /// The part of the launch's work that the turns are.
    pub played: f64,
}

/// Deals the records out to as many cores as they fill, and takes the one with most work.
pub fn schedule<'a>(grid: &Grid, trace: &'a Trace) -> Schedule<'a> {
    let (records, count) = (&trace.groups, trace.groups.len() as u64);
    let mean_work = records.iter().map(|group| group.work).sum::<u64>() as f64 / count as f64;
    let cores = if count == grid.groups { grid.cores.min(count) } else { (count / grid.per_core()).max(1) } as usize;
    let of_core = |core: usize| records.iter().skip(core).step_by(cores).take(grid.per_core() as usize);
    let busiest = (0..cores).rev().max_by_key(|&core| of_core(core).map(|group| group.work).sum::<u64>());
    let dealt: Vec<_> = of_core(busiest.unwrap_or(0)).collect();
    let groups = if count == grid.groups { dealt.len() as u64 } else { grid.per_core() };
    let waves = (REPLAY_BUDGET / (grid.resident * mean_work as u64)).min(MAX_WAVES);
    let turns = match waves {
        _ if dealt.len() as u64 == groups => groups,
        0 if groups > MANY_WAVES * grid.resident => grid.resident,
        _ => groups.min(groups % grid.resident + waves.max(1) * grid.resident),
    };
    let turns: Vec<_> = (0..turns as usize).map(|turn| (dealt[turn % dealt.len()], turn / dealt.len())).collect();
    let played = turns.iter().map(|turn| turn.0.work).sum::<u64>() as f64 / (mean_work * grid.groups as f64);
    Schedule { turns, groups, played }
}

#[cfg(test)]
mod tests {
    use super::spread;

    /// Every other work-group of a launch may be idle, or every third.
    #[test]
    fn a_sample_is_fair_to_a_pattern() {
        for (period, groups) in (2..9).flat_map(|period| (8..200).map(move |repeats| (period, period * repeats))) {
            let sample: Vec<u64> = spread(groups).take(4 * period as usize).collect();
            let in_phase = |phase| sample.iter().filter(|&index| index % period == phase).count();
            assert!((0..period).all(|phase| in_phase(phase) == 4), "{sample:?} of {groups}");
        }
    }
}

//! The main loops. Each walks its tiles with `schedule` and ends them with `epilogue`; the data path is its own.

mod dequantize;
mod direct;
mod feed;
mod fold;
mod lines;
pub(super) mod lookup;
pub(super) mod pace;
pub(super) mod prefetch;
mod seat;
pub(super) mod slm;
mod stream;
pub(super) mod tma;
mod totals;
mod work;

use super::interface::Gemm;
use super::{MainLoop, Problem, Strategy, split};
use crate::error::Result;
use crate::ir::{Builder, hopper::WARPGROUP};

/// Subgroups in a work-group.
pub(super) fn subgroups(strategy: &Strategy) -> u32 {
    match strategy.main_loop {
        MainLoop::Tma | MainLoop::Async => strategy.computing_subgroups().next_multiple_of(WARPGROUP) + WARPGROUP,
        _ => strategy.computing_subgroups(),
    }
}

/// A loop's range of k starts at a multiple of this, and ends at one unless it reaches k. So it is a multiple of all
/// that an iteration sums.
pub(super) fn granule(_: &Problem, strategy: &Strategy) -> u32 {
    strategy.tile[2]
        * if matches!(strategy.main_loop, MainLoop::Direct | MainLoop::Stream) { strategy.stages.max(1) } else { 1 }
}

/// Of a subgroup that computes, or of its lanes.
pub(super) fn registers(problem: &Problem, strategy: &Strategy) -> u32 {
    let recipe = matches!(strategy.main_loop, MainLoop::Tma | MainLoop::Async).then(|| tma::Recipe::of(problem).ok());
    recipe.flatten().map_or(strategy.registers, |recipe| tma::Plan::new(problem, recipe, strategy).registers[1])
}

/// What `split` needs, and after it the loop's own.
pub(super) fn workspace_bytes(problem: &Problem, strategy: &Strategy) -> u64 {
    let own = if strategy.main_loop == MainLoop::Tma { strategy.persistent * tma::SLOT_BYTES } else { 0 };
    split::workspace_bytes(problem, strategy) + u64::from(own)
}

pub(super) fn emit(b: &mut Builder, gemm: &Gemm) -> Result<()> {
    match gemm.strategy.main_loop {
        MainLoop::Direct => direct::emit(b, gemm)?,
        MainLoop::Slm => slm::emit(b, gemm)?,
        MainLoop::Tma | MainLoop::Async => tma::emit(b, gemm)?,
        MainLoop::Stream => stream::emit(b, gemm),
    }
    Ok(())
}

//! The main loops. Each walks its tiles with `schedule` and ends them with `epilogue`; the data path is its own.

mod direct;
pub(super) mod slm;
pub(super) mod tma;
mod work;

use super::interface::Gemm;
use super::{MainLoop, Strategy};
use crate::error::Result;
use crate::ir::{Builder, hopper::WARPGROUP};

/// Subgroups in a work-group.
pub(super) fn subgroups(strategy: &Strategy) -> u32 {
    let producers = if strategy.main_loop == MainLoop::Tma { WARPGROUP } else { 0 };
    strategy.group[0] * strategy.group[1] + producers
}

pub(super) fn workspace_bytes(strategy: &Strategy) -> u64 {
    if strategy.main_loop == MainLoop::Tma { u64::from(strategy.persistent * tma::SLOT_BYTES) } else { 0 }
}

pub(super) fn emit(b: &mut Builder, gemm: &Gemm) -> Result<()> {
    match gemm.strategy.main_loop {
        MainLoop::Direct => direct::emit(b, gemm)?,
        MainLoop::Slm => slm::emit(b, gemm)?,
        MainLoop::Tma => tma::emit(b, gemm),
    }
    Ok(())
}

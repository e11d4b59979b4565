//! The main loops. Each walks its tiles with `schedule` and ends them with `epilogue`; the data path is its own.

mod direct;

use super::interface::Gemm;
use super::{MainLoop, Strategy};
use crate::error::{Result, unsupported};
use crate::ir::Builder;

/// Subgroups in a work-group.
pub(super) fn subgroups(strategy: &Strategy) -> u32 {
    strategy.group[0] * strategy.group[1]
}

pub(super) fn emit(b: &mut Builder, gemm: &Gemm) -> Result<()> {
    match gemm.strategy.main_loop {
        MainLoop::Direct => direct::emit(b, gemm),
        MainLoop::Tma => unsupported!("{} has no TMA main loop", gemm.target.arch),
    }
}

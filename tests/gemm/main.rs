//! GEMM on Xe: results in the simulator, Intel's tools as judges, and the selector.

mod case;
#[path = "../common/mod.rs"]
mod common;
mod faults;
mod oracles;
mod results;
mod selection;

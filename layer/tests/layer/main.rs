//! The layer's tests. Each starts this binary again under `scripts/simulate`, where it is an ordinary OpenCL program.
//!
//! One kernel on one generation: `KERNEL=collatz cargo test -p ngenrs-layer kernels::xe2`.
//! With `GPU=mtl`, say, a test that is named for a generation runs on that GPU instead.
#![allow(unsafe_op_in_unsafe_fn)]

mod api;
mod clblast;
mod faults;
mod gpu;
mod kernels;
mod start;
#[path = "../../../tests/common/tools.rs"]
mod tools;

//! The simulator on kernels that Intel's compiler made. The OpenCL layer's tests run many more.

#[path = "../common/mod.rs"]
mod common;
mod compaction;
mod compiled;
mod fuzz;
mod launches;
mod listing;
mod mutation;

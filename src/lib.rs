//! A JIT for Intel Xe and NVIDIA Hopper GEMM kernels, with a C ABI and a built-in Xe simulator.
//!
//! Data flows one way: problem → ranked strategies → tile IR → Xe instructions or PTX → binary → kernel → launch.

pub mod backend;
pub mod binary;
mod capi;
pub mod error;
pub mod gemm;
pub mod inject;
pub mod ir;
pub mod ir_kernel;
pub mod layout;
mod logging;
pub mod ops;
pub mod ptx;
pub mod runtime;
pub mod sim;
mod stored;
pub mod target;
pub mod tuning;
pub mod types;
pub mod xe;
mod zebin;

pub use binary::Binary;
pub use error::{Error, Result};
pub use target::{Arch, Target};
pub use types::DataType;
pub use xe::asm::Generator;

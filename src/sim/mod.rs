//! The Xe simulator: it loads a zebin, builds thread payloads as Intel's driver does, and executes the encoded bytes.
//!
//! It shares nothing with the encoder, so that one misreading of the hardware cannot be in both.

mod buffer;
mod launch;
mod program;

pub use buffer::Buffer;
pub use launch::{Arg, Checks, Launch, Stats};
pub use program::{Kernel, Program};

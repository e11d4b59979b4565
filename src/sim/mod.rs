//! The Xe simulator: it loads a zebin, builds thread payloads as Intel's driver does, and executes the encoded bytes.
//!
//! It shares nothing with the encoder, so that one misreading of the hardware cannot be in both.

mod arguments;
mod buffer;
mod container;
mod disassembly;
mod dispatch;
mod exec;
mod generation;
pub mod isa;
mod launch;
mod observer;
mod payload;
mod program;
mod source_line;
pub mod timing;
mod ze_info;

pub use buffer::Buffer;
pub use disassembly::{Listing, disassemble};
pub use exec::{Footprint, Overlay, Touch, Unit, Usage};
pub use generation::{BlockLimits, Delivery, Encoding, Generation, Scoreboarding};
pub use launch::{Arg, Checks, Launch, Stats};
pub use observer::{Event, Observer};
pub use program::{Kernel, Program};
pub use ze_info::KernelInfo;

//! All that talks to an OpenCL driver. The library is loaded on first use, so a machine without one lists no devices.

mod detect;
mod memory;
mod object;
mod program;
mod queue;
mod svm;

pub(super) use detect::identify;
pub use detect::{ListedDevice, list_devices};
pub(super) use memory::Memory;
pub(super) use program::Program;
pub(super) use queue::Queue;
pub(super) use svm::Svm;

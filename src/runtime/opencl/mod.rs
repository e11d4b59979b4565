//! All that talks to an OpenCL driver. The library is loaded on first use, so a machine without one lists no devices.

mod detect;
mod event;
mod memory;
mod object;
mod program;
mod queue;
mod svm;
mod usm;

pub(super) use detect::identify;
pub use detect::{ListedDevice, list_devices, try_list_devices};
pub use event::Event;
pub(super) use memory::{Memory, PointerKind};
pub(super) use program::{Launcher, Program};
pub(super) use queue::Queue;
pub(super) use svm::Svm;

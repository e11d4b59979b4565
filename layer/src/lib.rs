//! An OpenCL layer that runs every enqueued kernel in the ngenrs simulator.
//!
//! Below it is Intel's driver in its no-hardware mode, which answers queries and compiles. Platforms, devices and
//! contexts are the driver's. Queues, programs and kernels are the driver's too, with the layer's state beside them.
//! Memory and events are the layer's alone and never reach the driver.

mod api;
mod buffer;
mod driver;
mod dump;
mod event;
mod handles;
mod kernel;
mod launch;
mod memory;
mod parameters;
mod program;
mod queue;
mod rect;
mod settings;
mod status;
mod timing;

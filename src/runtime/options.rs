//! Where and when a launch runs, and what it gives back.

use super::{Buffer, Event};
use crate::sim::Stats;
use opencl3::types::cl_command_queue;
use std::marker::PhantomData;

/// The default is a launch on the device's queue, with no events, in the library's own workspace.
#[derive(Debug, Clone, Copy, Default)]
pub struct LaunchOptions<'a> {
    /// In place of the device's queue.
    pub queue: Option<QueueRef<'a>>,
    /// The kernel starts once these are complete.
    pub wait_list: &'a [Event],
    pub wants_event: bool,
    /// Memory that no other running launch uses. The library's own serves only the device's queue, if it is in-order.
    pub workspace: Option<&'a Buffer>,
    /// A promise that the kernel's [`crate::gemm::DriverInfo::workspace_zero_bytes`] are zero, as each of its launches
    /// leaves them. Without it, a fill is enqueued first.
    pub workspace_is_zeroed: bool,
}

/// One of the caller's queues, in-order or not, of the device and its context.
#[derive(Debug, Clone, Copy)]
pub struct QueueRef<'a>(cl_command_queue, PhantomData<&'a ()>);

// SAFETY: OpenCL's calls on a queue are thread safe.
unsafe impl Send for QueueRef<'_> {}
// SAFETY: as above.
unsafe impl Sync for QueueRef<'_> {}

impl QueueRef<'_> {
    /// `None` for null.
    ///
    /// # Safety
    /// `queue` must be null, or a `cl_command_queue` that is live whenever this is used.
    pub unsafe fn new(queue: cl_command_queue) -> Option<Self> {
        (!queue.is_null()).then_some(Self(queue, PhantomData))
    }

    pub fn raw(self) -> cl_command_queue {
        self.0
    }
}

#[derive(Debug, Default)]
pub struct Launched {
    /// The simulator's counts; `None` on a GPU.
    pub stats: Option<Stats>,
    /// Complete when the launch has ended. Present if it was asked for.
    pub event: Option<Event>,
}

impl From<Stats> for Launched {
    fn from(stats: Stats) -> Self {
        Self { stats: Some(stats), event: None }
    }
}

impl From<Option<Event>> for Launched {
    fn from(event: Option<Event>) -> Self {
        Self { stats: None, event }
    }
}

//! Where and when a launch runs: a queue, a wait list, an event and a workspace.

use super::boundary::{list, sized};
use super::buffer::ngenrs_buffer;
use super::device::_cl_command_queue;
use crate::error::{Result, invalid};
use crate::runtime::{Event, LaunchOptions, Launched, QueueRef};
use std::slice;

/// What a `cl_event` points to.
pub struct _cl_event;

/// In bytes, of a workspace's start. Every buffer that a driver or the library allocates has it.
pub const NGENRS_WORKSPACE_ALIGNMENT: usize = 128;
const _: () = assert!(NGENRS_WORKSPACE_ALIGNMENT == crate::runtime::WORKSPACE_ALIGNMENT);

/// Every field but `struct_size` may be zero, and so may a pointer to this. The simulator takes only the workspace.
#[repr(C)]
pub struct ngenrs_launch_options {
    pub struct_size: usize,
    /// In place of the device's queue: any of its context and device, in-order or not.
    pub queue: *mut _cl_command_queue,
    /// The kernel starts once these are complete.
    pub wait_list: *const *mut _cl_event,
    pub wait_count: usize,
    /// Gets an event that is complete when the launch has ended. The caller releases it.
    pub event: *mut *mut _cl_event,
    /// Memory that no other running launch uses. The library's own serves only the device's queue, if it is in-order.
    pub workspace: *const ngenrs_buffer,
    /// A promise that the kernel's `workspace_zero_bytes` are zero, as each of its launches leaves them. Without it, a
    /// fill is enqueued first.
    pub workspace_is_zeroed: u32,
}

/// Calls `launch` with the caller's options, and hands over its event.
#[inline]
pub(super) unsafe fn with_options(
    options: *const ngenrs_launch_options,
    launch: impl FnOnce(&LaunchOptions) -> Result<Launched>,
) -> Result<()> {
    let given = (!options.is_null()).then(|| unsafe { sized(options, "options") }).transpose()?;
    let options = given.map_or(Ok(LaunchOptions::default()), |given| unsafe { given.read() })?;
    if let (Some(event), Some(given)) = (launch(&options)?.event, given) {
        // SAFETY: there is an event only if the caller gave a place for it.
        unsafe { given.event.write(event.into_raw().cast()) }
    }
    Ok(())
}

impl ngenrs_launch_options {
    unsafe fn read(&self) -> Result<LaunchOptions<'_>> {
        if u32::try_from(self.wait_count).is_err() {
            invalid!("wait_count is {}, but OpenCL's limit is {}", self.wait_count, u32::MAX);
        }
        let events = unsafe { list(self.wait_list, self.wait_count, "wait_list") }?;
        if let Some(index) = events.iter().position(|event| event.is_null()) {
            invalid!("wait_list[{index}] is null");
        }
        // SAFETY: an `Event` is a `cl_event`, and these are only borrowed. The other handles are null or live.
        unsafe {
            Ok(LaunchOptions {
                queue: QueueRef::new(self.queue.cast()),
                wait_list: slice::from_raw_parts(events.as_ptr().cast::<Event>(), events.len()),
                wants_event: !self.event.is_null(),
                workspace: self.workspace.as_ref().map(|buffer| &buffer.0),
                workspace_is_zeroed: self.workspace_is_zeroed != 0,
            })
        }
    }
}

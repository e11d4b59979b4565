//! Events, and the wait list and event that end every enqueue call.

use super::object::{ClResult, Named, call};
use crate::error::Result;
use opencl3::types::{cl_event, cl_int, cl_uint};
use std::{mem::ManuallyDrop, ptr, time::Duration};

/// One reference to a `cl_event`. A slice of them is an OpenCL wait list.
#[derive(Debug)]
#[repr(transparent)]
pub struct Event(cl_event);

// SAFETY: OpenCL's calls on an event are thread safe.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    /// Takes over one of the caller's references.
    ///
    /// # Safety
    /// `event` must be a live `cl_event`.
    pub unsafe fn from_raw(event: cl_event) -> Self {
        Self(event)
    }

    pub fn raw(&self) -> cl_event {
        self.0
    }

    /// Hands the reference to the caller.
    pub fn into_raw(self) -> cl_event {
        ManuallyDrop::new(self).0
    }

    /// Returns when the command has ended.
    pub fn wait(&self) -> Result<()> {
        call!(clWaitForEvents(1, &self.0)).named("clWaitForEvents")
    }

    /// Of a command that has ended on a queue with profiling.
    pub(super) fn duration(&self) -> Result<Duration> {
        use opencl3::event::{CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_START, get_event_profiling_info};
        let time = |name| get_event_profiling_info(self.0, name).named("clGetEventProfilingInfo");
        let (start, end) = (time(CL_PROFILING_COMMAND_START)?.to_ulong(), time(CL_PROFILING_COMMAND_END)?.to_ulong());
        Ok(Duration::from_nanos(end.saturating_sub(start)))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // Nothing can be done about a failure.
        let _ = call!(clReleaseEvent(self.0));
    }
}

/// Calls `enqueue` with a wait list's length, the list, and where the event goes. OpenCL wants null for an empty list.
#[inline]
pub(super) fn after(
    wait_list: &[Event],
    wants_event: bool,
    enqueue: impl FnOnce(cl_uint, *const cl_event, *mut cl_event) -> ClResult<()>,
) -> ClResult<Option<Event>> {
    const TOO_LONG: cl_int = opencl3::error_codes::CL_INVALID_EVENT_WAIT_LIST;
    let count = wait_list.len().try_into().map_err(|_| TOO_LONG)?;
    let list = if count == 0 { ptr::null() } else { wait_list.as_ptr().cast() };
    let mut event = ptr::null_mut();
    enqueue(count, list, if wants_event { &raw mut event } else { ptr::null_mut() })?;
    Ok(wants_event.then(|| Event(event)))
}

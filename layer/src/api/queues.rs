//! Command queues, markers and barriers, and the part that all enqueue calls share.

use super::{Answer, install_counting, list};
use crate::driver::{create, driver};
use crate::event::{EVENTS, Event, Work};
use crate::queue::{QUEUES, Queue};
use crate::status::{Result, check, fail, object, status};
use opencl_sys::{cl_icd::cl_icd_dispatch, *};
use std::{ffi::c_void, ptr, sync::Arc, time::Instant};

pub fn install(table: &mut cl_icd_dispatch) {
    install_counting!(table, QUEUES, clRetainCommandQueue, clReleaseCommandQueue);
    table.clCreateCommandQueue = Some(create_queue);
    table.clCreateCommandQueueWithProperties = Some(create_with_properties);
    table.clGetCommandQueueInfo = Some(info);
    table.clFlush = Some(flush);
    table.clFinish = Some(finish);
    table.clEnqueueMarkerWithWaitList = Some(marker_after);
    table.clEnqueueBarrierWithWaitList = Some(barrier_after);
    table.clEnqueueMarker = Some(marker);
    table.clEnqueueBarrier = Some(barrier);
    table.clEnqueueWaitForEvents = Some(wait_for_events);
}

/// The last three arguments of an enqueue call: the length of the wait list, the list, and where the event goes.
#[derive(Clone, Copy)]
pub struct Events(pub cl_uint, pub *const cl_event, pub *mut cl_event);

/// An enqueue call whose queue and wait list have been checked.
pub struct Request {
    pub queue: Arc<Queue>,
    call: &'static str,
    dependencies: Vec<Arc<Event>>,
    event: *mut cl_event,
    blocking: bool,
}

/// The boundary of an enqueue call.
pub unsafe fn enqueue(
    call: &'static str,
    queue: cl_command_queue,
    events: Events,
    body: impl FnOnce(Request) -> Result<()>,
) -> cl_int {
    status(call, || body(Request::new(call, queue, events)?))
}

impl Request {
    pub unsafe fn new(call: &'static str, queue: cl_command_queue, events: Events) -> Result<Self> {
        let (queue, Events(count, waits, event)) = (QUEUES.get(queue)?, events);
        if (count == 0) != waits.is_null() {
            fail!(CL_INVALID_EVENT_WAIT_LIST, "the wait list is {waits:p}, but its length is {count}");
        }
        let dependency = |index| match EVENTS.get(*waits.add(index)) {
            Ok(event) => queue.context.must_own(&event.context, "event").map(|()| event),
            Err(_) => fail!(CL_INVALID_EVENT_WAIT_LIST, "entry {index} of the wait list is not a live event"),
        };
        let dependencies = (0..count as usize).map(dependency).collect::<Result<_>>()?;
        Ok(Self { queue, call, dependencies, event, blocking: false })
    }

    pub fn blocking(self, blocking: cl_bool) -> Self {
        Self { blocking: blocking != CL_FALSE, ..self }
    }

    pub unsafe fn submit_work(self, command_type: cl_command_type, work: Work) -> Result<()> {
        let event = self.queue.submit(self.call, command_type, self.dependencies, work)?;
        if self.blocking {
            self.queue.block_on(&event)?;
        }
        if !self.event.is_null() {
            *self.event = EVENTS.insert(event.handle, event);
        }
        Ok(())
    }

    /// Submits a command that cannot fail, and takes the device as long as it takes the host.
    pub unsafe fn submit(self, command_type: cl_command_type, action: impl FnOnce() + Send + 'static) -> Result<()> {
        let work = || {
            let start = Instant::now();
            action();
            Ok(start.elapsed())
        };
        self.submit_work(command_type, Box::new(work))
    }
}

unsafe extern "C" fn create_queue(
    context: cl_context,
    device: cl_device_id,
    properties: cl_command_queue_properties,
    code: *mut cl_int,
) -> cl_command_queue {
    object("clCreateCommandQueue", code, || Queue::adopt(create!(clCreateCommandQueue(context, device, properties))?))
}

pub unsafe extern "C" fn create_with_properties(
    context: cl_context,
    device: cl_device_id,
    properties: *const cl_queue_properties,
    code: *mut cl_int,
) -> cl_command_queue {
    object("clCreateCommandQueueWithProperties", code, || {
        Queue::adopt(create!(clCreateCommandQueueWithProperties(context, device, properties))?)
    })
}

unsafe extern "C" fn info(
    queue: cl_command_queue,
    name: cl_command_queue_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status("clGetCommandQueueInfo", || match (name, QUEUES.reference_count(queue)?) {
        (CL_QUEUE_REFERENCE_COUNT, count) => Answer { size, value, needed }.with(count),
        _ => check(driver!(clGetCommandQueueInfo(queue, name, size, value, needed))),
    })
}

/// Commands start as soon as they can, so there is never anything to flush.
extern "C" fn flush(queue: cl_command_queue) -> cl_int {
    status("clFlush", || QUEUES.get(queue).map(drop))
}

extern "C" fn finish(queue: cl_command_queue) -> cl_int {
    status("clFinish", || QUEUES.get(queue)?.finish())
}

unsafe extern "C" fn marker_after(
    queue: cl_command_queue,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let events = Events(count, waits, event);
    enqueue("clEnqueueMarkerWithWaitList", queue, events, |request| request.submit(CL_COMMAND_MARKER, || ()))
}

unsafe extern "C" fn barrier_after(
    queue: cl_command_queue,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let events = Events(count, waits, event);
    enqueue("clEnqueueBarrierWithWaitList", queue, events, |request| request.submit(CL_COMMAND_BARRIER, || ()))
}

unsafe extern "C" fn marker(queue: cl_command_queue, event: *mut cl_event) -> cl_int {
    enqueue("clEnqueueMarker", queue, Events(0, ptr::null(), event), |request| {
        if event.is_null() {
            fail!(CL_INVALID_VALUE, "the pointer to the event is null");
        }
        request.submit(CL_COMMAND_MARKER, || ())
    })
}

unsafe extern "C" fn barrier(queue: cl_command_queue) -> cl_int {
    barrier_after(queue, 0, ptr::null(), ptr::null_mut())
}

unsafe extern "C" fn wait_for_events(queue: cl_command_queue, count: cl_uint, waits: *const cl_event) -> cl_int {
    status("clEnqueueWaitForEvents", || {
        list(waits, count, "events")?.iter().try_for_each(|&event| EVENTS.get(event).map(drop))?;
        check(barrier_after(queue, count, waits, ptr::null_mut()))
    })
}

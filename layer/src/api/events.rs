//! Events: waiting, queries, profiling, user events and callbacks.

use super::{Answer, install_counting, list};
use crate::driver::{Context, Opaque};
use crate::event::{EVENTS, Event};
use crate::status::{Result, check, fail, object, status};
use opencl_sys::{cl_icd::cl_icd_dispatch, *};
use std::{ffi::c_void, ptr};

pub fn install(table: &mut cl_icd_dispatch) {
    install_counting!(table, EVENTS, clRetainEvent, clReleaseEvent);
    table.clWaitForEvents = Some(wait);
    table.clGetEventInfo = Some(info);
    table.clGetEventProfilingInfo = Some(profiling_info);
    table.clCreateUserEvent = Some(create_user_event);
    table.clSetUserEventStatus = Some(set_user_event);
    table.clSetEventCallback = Some(set_callback);
}

unsafe extern "C" fn wait(count: cl_uint, events: *const cl_event) -> cl_int {
    status("clWaitForEvents", || {
        let events =
            list(events, count, "events")?.iter().map(|&event| EVENTS.get(event)).collect::<Result<Vec<_>>>()?;
        events.iter().try_for_each(|event| events[0].context.must_own(&event.context, "event"))?;
        let mut outcome = CL_SUCCESS;
        for failed in events.iter().filter(|event| event.wait() < 0) {
            outcome = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
            // The program has now been told, so the queue need not tell it again.
            failed.queue.as_ref().map(|queue| queue.take_failure());
        }
        check(outcome)
    })
}

unsafe extern "C" fn info(
    handle: cl_event,
    name: cl_event_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status("clGetEventInfo", || {
        let (event, answer) = (EVENTS.get(handle)?, Answer { size, value, needed });
        match name {
            CL_EVENT_COMMAND_QUEUE => {
                answer.with(event.queue.as_ref().map_or(ptr::null_mut(), |queue| queue.handle.get()))
            }
            CL_EVENT_CONTEXT => answer.with(event.context.handle()),
            CL_EVENT_COMMAND_TYPE => answer.with(event.command_type),
            CL_EVENT_COMMAND_EXECUTION_STATUS => answer.with(event.status()),
            CL_EVENT_REFERENCE_COUNT => answer.with(EVENTS.reference_count(handle)?),
            _ => fail!(CL_INVALID_VALUE, "{name:#x} is not a query of events"),
        }
    })
}

unsafe extern "C" fn profiling_info(
    handle: cl_event,
    name: cl_profiling_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status("clGetEventProfilingInfo", || {
        let event = EVENTS.get(handle)?;
        let is_profiled = event.queue.as_ref().is_some_and(|queue| queue.properties & CL_QUEUE_PROFILING_ENABLE != 0);
        if !is_profiled || event.status() != CL_COMPLETE {
            return Err(CL_PROFILING_INFO_NOT_AVAILABLE.into());
        }
        let times = event.times();
        Answer { size, value, needed }.with(match name {
            CL_PROFILING_COMMAND_QUEUED => times.queued,
            CL_PROFILING_COMMAND_SUBMIT => times.submitted,
            CL_PROFILING_COMMAND_START => times.started,
            CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => times.ended,
            _ => fail!(CL_INVALID_VALUE, "{name:#x} is not a profiling query"),
        })
    })
}

unsafe extern "C" fn create_user_event(context: cl_context, code: *mut cl_int) -> cl_event {
    object("clCreateUserEvent", code, || {
        let event = Event::new(Context::retain(context)?, None, CL_COMMAND_USER);
        Ok(EVENTS.insert(event.handle, event))
    })
}

extern "C" fn set_user_event(event: cl_event, outcome: cl_int) -> cl_int {
    status("clSetUserEventStatus", || EVENTS.get(event)?.set_by_user(outcome))
}

unsafe extern "C" fn set_callback(
    handle: cl_event,
    awaited: cl_int,
    callback: Option<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)>,
    data: *mut c_void,
) -> cl_int {
    status("clSetEventCallback", || {
        let (event, data) = (EVENTS.get(handle)?, Opaque::new(data));
        let (Some(callback), CL_COMPLETE | CL_RUNNING | CL_SUBMITTED) = (callback, awaited) else {
            fail!(CL_INVALID_VALUE, "the callback is null, or {awaited} is not a status to call it at");
        };
        // The callback may use its event even if the program has released it.
        let held = event.clone();
        event.on_status(awaited, Box::new(move |reached| callback(held.handle.get(), reached, data.get())));
        Ok(())
    })
}

//! The order of commands: wait lists, user events, markers, barriers, callbacks, profiling and threads.

use crate::gpu::*;
use crate::start::on;
use opencl_sys::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::{sync::Mutex, thread};

const FAILED_BEFORE: cl_int = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

#[test]
fn an_in_order_queue_holds_everything_behind_a_user_event() {
    on("xe2", &[], |gpu| {
        let (buffer, gate, observer) = (gpu.buffer(&[0u32]), gpu.user_event(), gpu.with_queue(0));
        let first = gpu.fill(buffer, 1, &[gate]);
        // Long enough to overflow the stack if one command's end ran the next by recursion.
        let last = (2..=50_000).fold(first, |_, value| gpu.fill(buffer, value, &[]));
        assert_eq!([gate, first, last].map(status_of), [CL_SUBMITTED, CL_QUEUED, CL_QUEUED]);
        assert_eq!(observer.read::<u32>(buffer), [0]);
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        ok!(clWaitForEvents(1, &last));
        assert_eq!(observer.read::<u32>(buffer), [50_000]);
        assert_eq!(query!(clGetEventInfo(last, CL_EVENT_COMMAND_TYPE) as u32), CL_COMMAND_FILL_BUFFER);
        assert_eq!(query!(clGetEventInfo(last, CL_EVENT_COMMAND_QUEUE) as usize), gpu.queue.addr());
    });
}

#[test]
fn an_out_of_order_queue_stops_only_at_barriers() {
    on("xe2", &[], |gpu| {
        let gpu = gpu.with_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let (buffer, gate) = (gpu.buffer(&[0u32]), gpu.user_event());
        let held = gpu.fill(buffer, 1, &[gate]);
        let marker = enqueue!(clEnqueueMarkerWithWaitList(gpu.queue)).unwrap();
        let free = gpu.fill(buffer, 2, &[]);
        let narrow_barrier = enqueue!(clEnqueueBarrierWithWaitList(gpu.queue) after [free]).unwrap();
        assert_eq!(gpu.read::<u32>(buffer), [2]);
        ok!(clEnqueueBarrier(gpu.queue));
        let barred = gpu.fill(buffer, 3, &[]);
        assert_eq!([held, marker, barred].map(status_of), [CL_QUEUED; 3]);
        assert_eq!([free, narrow_barrier].map(status_of), [CL_COMPLETE; 2]);
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        ok!(clFinish(gpu.queue));
        assert_eq!((status_of(marker), gpu.read::<u32>(buffer)), (CL_COMPLETE, vec![3]));
    });
}

#[test]
fn a_failure_ends_what_waits_for_it_and_is_reported_once() {
    on("xe2", &[], |gpu| {
        let (buffer, gate) = (gpu.buffer(&[0u32]), gpu.user_event());
        let events = [gpu.fill(buffer, 1, &[gate]), gpu.fill(buffer, 2, &[])];
        ok!(clSetUserEventStatus(gate, -1000));
        assert_eq!(events.map(status_of), [FAILED_BEFORE; 2]);
        assert_eq!([cl!(clFinish(gpu.queue)), cl!(clFinish(gpu.queue))], [FAILED_BEFORE, CL_SUCCESS]);
        let write = enqueue!(clEnqueueWriteBuffer(gpu.queue, buffer, CL_TRUE, 0, 4, input(&[5u32])) after [gate]);
        assert_eq!((write, cl!(clWaitForEvents(2, events.as_ptr()))), (Err(FAILED_BEFORE), FAILED_BEFORE));
        assert_eq!(gpu.read::<u32>(buffer), [0]);
    });
}

#[test]
fn callbacks_come_once_each_and_may_call_opencl() {
    static SEEN: Mutex<Vec<(usize, cl_int)>> = Mutex::new(Vec::new());
    extern "C" fn note(event: cl_event, status: cl_int, label: *mut c_void) {
        assert!(status_of(event) <= status);
        SEEN.lock().unwrap().push((label.addr(), status));
    }
    extern "C" fn open(_: cl_event, _: cl_int, gate: *mut c_void) {
        ok!(clSetUserEventStatus(gate, -7));
    }
    on("xe2", &[], |gpu| {
        let (gate, second_gate) = (gpu.user_event(), gpu.user_event());
        let event = gpu.fill(gpu.buffer(&[0u32]), 1, &[gate]);
        let watch = |event, status, label: usize| ok!(clSetEventCallback(event, status, Some(note), label as _));
        watch(event, CL_COMPLETE, 1);
        watch(event, CL_SUBMITTED, 2);
        watch(event, CL_RUNNING, 3);
        watch(second_gate, CL_COMPLETE, 4);
        ok!(clSetEventCallback(event, CL_COMPLETE, Some(open), second_gate));
        ok!(clReleaseEvent(event));
        assert_eq!(*SEEN.lock().unwrap(), []);
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        watch(gate, CL_COMPLETE, 5);
        assert_eq!(
            *SEEN.lock().unwrap(),
            [(2, CL_SUBMITTED), (3, CL_RUNNING), (1, CL_COMPLETE), (4, -7), (5, CL_COMPLETE)]
        );
    });
}

#[test]
fn profiling_times_ascend_on_the_device_clock() {
    on("xe2", &[], |plain| {
        let gpu = plain.with_queue(CL_QUEUE_PROFILING_ENABLE);
        let clock = || {
            let mut time = 0;
            ok!(clGetDeviceAndHostTimer(gpu.device, &mut time, &mut 0));
            time
        };
        let (buffer, gate, before) = (gpu.buffer(&[0u32; 1000]), gpu.user_event(), clock());
        let (first, second) = (gpu.fill(buffer, 1, &[gate]), gpu.fill(buffer, 2, &[]));
        for event in [gate, first, plain.fill(buffer, 3, &[])] {
            let code =
                cl!(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, output(&mut [0u64]), null_mut()));
            assert_eq!(code, CL_PROFILING_INFO_NOT_AVAILABLE);
        }
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        ok!(clFinish(gpu.queue));
        let times = |event| {
            [0, 1, 2, 3].map(|step| query!(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED + step) as u64))
        };
        let ([queued, submitted, started, ended], later) = (times(first), times(second));
        assert!([before, queued, later[0], submitted, started, ended, later[2], later[3], clock()].is_sorted());
        assert!(started < ended);
    });
}

#[test]
fn threads_share_a_queue_and_wake_each_other() {
    on("xe2", &[], |gpu| {
        let gate = gpu.user_event();
        gpu.fill(gpu.buffer(&[0u32]), 0, &[gate]);
        thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || {
                    for value in (0..500).map(|round| round * 4 + thread) {
                        let buffer = gpu.buffer(&[0u32; 64]);
                        ok!(clReleaseEvent(gpu.fill(buffer, value, &[])));
                        assert_eq!(gpu.read::<u32>(buffer), [value; 64]);
                        ok!(clReleaseMemObject(buffer));
                    }
                });
            }
            ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        });
    });
}

#[test]
fn bad_events_are_refused() {
    on("xe2", &["entry 1 of the wait list", "set already", "not a user event"], |gpu| {
        let (gate, released, foreign) = (gpu.user_event(), gpu.user_event(), Gpu::open().user_event());
        ok!(clReleaseEvent(released));
        let after = |waits: &[cl_event]| enqueue!(clEnqueueMarkerWithWaitList(gpu.queue) after waits);
        assert_eq!(after(&[gate, released]), Err(CL_INVALID_EVENT_WAIT_LIST));
        assert_eq!(after(&[foreign]), Err(CL_INVALID_CONTEXT));
        assert_eq!(cl!(clEnqueueMarkerWithWaitList(gpu.queue, 1, null(), null_mut())), CL_INVALID_EVENT_WAIT_LIST);
        assert_eq!(cl!(clWaitForEvents(0, null())), CL_INVALID_VALUE);
        assert_eq!(cl!(clWaitForEvents(1, &released)), CL_INVALID_EVENT);
        assert_eq!(cl!(clSetEventCallback(gate, CL_COMPLETE, None, null_mut())), CL_INVALID_VALUE);
        assert_eq!(cl!(clSetUserEventStatus(after(&[]).unwrap(), CL_COMPLETE)), CL_INVALID_EVENT);
        let outcomes = [CL_RUNNING, CL_COMPLETE, CL_COMPLETE].map(|status| cl!(clSetUserEventStatus(gate, status)));
        assert_eq!(outcomes, [CL_INVALID_VALUE, CL_SUCCESS, CL_INVALID_OPERATION]);
    });
}

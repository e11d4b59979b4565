//! Objects live as long as something needs them, and no longer.

use super::{ADD, buffers::part};
use crate::gpu::*;
use crate::start::on;
use opencl_sys::*;
use std::{ffi::c_void, ptr::null_mut, sync::Mutex};

/// The labels of the objects that have been destroyed, in order.
static DESTROYED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

extern "C" fn destroyed(_: *mut c_void, label: *mut c_void) {
    DESTROYED.lock().unwrap().push(label.addr());
}

fn watch(buffer: cl_mem, label: usize) {
    ok!(clSetMemObjectDestructorCallback(buffer, Some(destroyed), label as _));
}

#[test]
fn a_buffer_outlives_its_parts_and_commands() {
    on("xe2", &["has been released"], |gpu| {
        let (whole, gate) = (gpu.buffer(&[0u32; 64]), gpu.user_event());
        let half = part(whole, 0, 128, 128).unwrap();
        [(whole, 3), (whole, 2), (half, 1)].into_iter().for_each(|(buffer, label)| watch(buffer, label));
        ok!(clRetainMemObject(whole));
        assert_eq!(query!(clGetMemObjectInfo(whole, CL_MEM_REFERENCE_COUNT) as u32), 2);
        gpu.fill(half, 1, &[gate]);
        [whole, whole, half].into_iter().for_each(|buffer| ok!(clReleaseMemObject(buffer)));
        assert_eq!(cl!(clReleaseMemObject(whole)), CL_INVALID_MEM_OBJECT);
        assert_eq!(*DESTROYED.lock().unwrap(), [0; 0]);
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!(*DESTROYED.lock().unwrap(), [1, 2, 3]);
        assert_eq!(cl!(clRetainMemObject(whole)), CL_INVALID_MEM_OBJECT);
    });
}

/// Every object holds its context, so the context's end shows that none has leaked.
#[test]
fn the_context_ends_with_its_last_object() {
    on("xe2", &[], |gpu| {
        ok!(clSetContextDestructorCallback(gpu.context, Some(destroyed), 2 as _));
        let (program, buffer, gate) = (gpu.build(ADD, ""), gpu.buffer(&[0u32; 16]), gpu.user_event());
        watch(buffer, 1);
        let add = kernel(program, "add");
        ok!(clReleaseProgram(program));
        assert_eq!(query!(clGetKernelInfo(add, CL_KERNEL_PROGRAM) as usize), program.addr());
        ok!(clRetainProgram(program));
        assert_eq!(query!(clGetProgramInfo(program, CL_PROGRAM_REFERENCE_COUNT) as u32), 1);
        set_arg(add, 0, buffer);
        set_arg(add, 1, 1u32);
        let copy = create!(clCloneKernel(add)).unwrap();
        let events = [gpu.fill(buffer, 1, &[gate]), gpu.launch(copy, &[16], &[]).unwrap()];
        let mut sums = [0u32; 16];
        let read = enqueue!(clEnqueueReadBuffer(gpu.queue, buffer, CL_FALSE, 0, 64, output(&mut sums))).unwrap();

        [add, copy].into_iter().for_each(|kernel| ok!(clReleaseKernel(kernel)));
        events.into_iter().for_each(|event| ok!(clReleaseEvent(event)));
        ok!(clReleaseProgram(program));
        ok!(clReleaseMemObject(buffer));
        ok!(clReleaseCommandQueue(gpu.queue));
        ok!(clReleaseContext(gpu.context));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        ok!(clWaitForEvents(1, &read));
        assert_eq!((sums, DESTROYED.lock().unwrap().clone()), ([2; 16], vec![1]));
        [gate, read].into_iter().for_each(|event| ok!(clReleaseEvent(event)));
        assert_eq!(*DESTROYED.lock().unwrap(), [1, 2]);
    });
}

#[test]
fn released_memory_goes_back() {
    on("xe2", &[], |gpu| {
        const SIZE: usize = 40 << 20;
        let resident_bytes = || {
            let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
            pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * 4096
        };
        let before = resident_bytes();
        for _ in 0..3 {
            let svm = cl!(clSVMAlloc(gpu.context, 0, SIZE, 0));
            let buffer = create!(clCreateBuffer(gpu.context, 0, SIZE, null_mut())).unwrap();
            gpu.fill(buffer, 1, &[]);
            enqueue!(clEnqueueReadBuffer(gpu.queue, buffer, CL_TRUE, 0, SIZE, svm)).unwrap();
            assert!(resident_bytes() > before + SIZE);
            ok!(clReleaseMemObject(buffer));
            cl!(clSVMFree(gpu.context, svm));
        }
        assert!(resident_bytes() < before + SIZE / 2);
    });
}

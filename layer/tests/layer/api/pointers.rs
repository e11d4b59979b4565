//! USM and SVM.

use super::ADD;
use crate::gpu::*;
use crate::start::on;
use opencl_sys::*;
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::{mem, thread};

/// A function of the USM extension, by the name of its type.
macro_rules! usm {
    ($gpu:expr, $type:ident) => {{
        let name = CString::new(stringify!($type).trim_end_matches("_t")).unwrap();
        let address = cl!(clGetExtensionFunctionAddressForPlatform($gpu.platform, name.as_ptr()));
        mem::transmute::<*mut c_void, $type>(address).unwrap()
    }};
}

/// Host, device and shared memory.
unsafe fn each_kind(gpu: &Gpu, size: usize) -> [*mut c_void; 3] {
    [
        usm!(gpu, clHostMemAllocINTEL_t)(gpu.context, null(), size, 0, null_mut()),
        usm!(gpu, clDeviceMemAllocINTEL_t)(gpu.context, gpu.device, null(), size, 4096, null_mut()),
        usm!(gpu, clSharedMemAllocINTEL_t)(gpu.context, null_mut(), null(), size, 0, null_mut()),
    ]
}

unsafe fn copy(gpu: &Gpu, to: *mut c_void, from: *const c_void, size: usize) -> cl_int {
    usm!(gpu, clEnqueueMemcpyINTEL_t)(gpu.queue, CL_TRUE, to, from, size, 0, null(), null_mut())
}

unsafe fn ask(gpu: &Gpu, pointer: *const c_void, name: cl_mem_info_intel) -> usize {
    let mut value = [0usize];
    assert_eq!(usm!(gpu, clGetMemAllocInfoINTEL_t)(gpu.context, pointer, name, 8, output(&mut value), null_mut()), 0);
    value[0]
}

#[test]
fn usm_is_filled_copied_and_described() {
    on("xehpc", &[], |gpu| unsafe {
        let kinds = [CL_MEM_TYPE_HOST_INTEL, CL_MEM_TYPE_DEVICE_INTEL, CL_MEM_TYPE_SHARED_INTEL];
        for (start, kind) in each_kind(gpu, 16).into_iter().zip(kinds) {
            let (queue, middle, mut bytes) = (gpu.queue, start.byte_add(4), [0u8; 16]);
            assert_eq!(usm!(gpu, clEnqueueMemsetINTEL_t)(queue, start, b'.'.into(), 16, 0, null(), null_mut()), 0);
            assert_eq!(usm!(gpu, clEnqueueMemFillINTEL_t)(queue, middle, input(b"ab"), 2, 6, 0, null(), null_mut()), 0);
            assert_eq!(usm!(gpu, clEnqueueMigrateMemINTEL_t)(queue, middle, 8, 1, 0, null(), null_mut()), 0);
            assert_eq!(usm!(gpu, clEnqueueMemAdviseINTEL_t)(queue, middle, 8, 0, 0, null(), null_mut()), 0);
            assert_eq!([copy(gpu, start.byte_add(13), middle, 2), copy(gpu, output(&mut bytes), start, 16)], [0; 2]);
            assert_eq!(&bytes, b"....ababab...ab.");

            let is_device = kind == CL_MEM_TYPE_DEVICE_INTEL;
            let names = [CL_MEM_ALLOC_TYPE_INTEL, CL_MEM_ALLOC_BASE_PTR_INTEL, CL_MEM_ALLOC_SIZE_INTEL];
            assert_eq!(names.map(|name| ask(gpu, middle, name)), [kind as usize, start.addr(), 16]);
            assert_eq!(ask(gpu, middle, CL_MEM_ALLOC_DEVICE_INTEL), if is_device { gpu.device.addr() } else { 0 });
            assert!(start.addr().is_multiple_of(if is_device { 4096 } else { 128 }));
            assert_eq!(ask(gpu, start.byte_add(16), CL_MEM_ALLOC_TYPE_INTEL), CL_MEM_TYPE_UNKNOWN_INTEL as usize);
            assert_eq!(usm!(gpu, clMemFreeINTEL_t)(gpu.context, start), 0);
            assert_eq!(names.map(|name| ask(gpu, middle, name)), [CL_MEM_TYPE_UNKNOWN_INTEL as usize, 0, 0]);
        }
    });
}

#[test]
fn a_blocking_free_waits_for_the_commands_that_use_the_memory() {
    on("xehpc", &[], |gpu| unsafe {
        let ([start, ..], gate) = (each_kind(gpu, 16), gpu.user_event());
        let set = usm!(gpu, clEnqueueMemsetINTEL_t);
        let event =
            with_events(&[gate], |count, waits, event| set(gpu.queue, start, 1, 16, count, waits, event)).unwrap();
        let (gate, address) = (gate as usize, start as usize);
        thread::scope(|scope| {
            scope.spawn(|| {
                while ask(gpu, address as _, CL_MEM_ALLOC_SIZE_INTEL) != 0 {
                    thread::yield_now();
                }
                ok!(clSetUserEventStatus(gate as _, CL_COMPLETE));
            });
            assert_eq!(usm!(gpu, clMemBlockingFreeINTEL_t)(gpu.context, start), 0);
            assert!(status_of(event) <= CL_RUNNING);
        });
    });
}

#[test]
fn bad_pointers_are_refused() {
    on(
        "xehpc",
        &["is not the start of an allocation", "not in a USM or SVM allocation", "power of two"],
        |gpu| unsafe {
            let allocate = |device, properties: &[u64], size, alignment| {
                let mut code = 0;
                let start = usm!(gpu, clDeviceMemAllocINTEL_t)(
                    gpu.context,
                    device,
                    properties.as_ptr(),
                    size,
                    alignment,
                    &mut code,
                );
                assert!(start.is_null());
                code
            };
            assert_eq!(allocate(gpu.device, &[0], 0, 0), CL_INVALID_BUFFER_SIZE);
            assert_eq!(allocate(gpu.device, &[0], usize::MAX, 0), CL_INVALID_BUFFER_SIZE);
            assert_eq!(allocate(gpu.device, &[0], 16, 24), CL_INVALID_VALUE);
            assert_eq!(allocate(gpu.device, &[CL_MEM_ALLOC_FLAGS_INTEL, 1 << 9, 0], 16, 0), CL_INVALID_PROPERTY);
            assert_eq!(allocate(null_mut(), &[0], 16, 0), CL_INVALID_DEVICE);
            assert!(cl!(clSVMAlloc(gpu.context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 16, 0)).is_null());

            let ([start, other, _], mut own) = (each_kind(gpu, 16), [0u8; 32]);
            assert_eq!(copy(gpu, start.byte_add(8), other, 9), CL_INVALID_VALUE);
            assert_eq!(copy(gpu, start.byte_add(4), start, 8), CL_MEM_COPY_OVERLAP);
            assert_eq!(copy(gpu, start, null(), 8), CL_INVALID_VALUE);
            assert_eq!(
                enqueue!(clEnqueueSVMMemFill(gpu.queue, output(&mut own), input(b"x"), 1, 4)),
                Err(CL_INVALID_VALUE)
            );
            let outcomes = [start.byte_add(1), null_mut(), start, start]
                .map(|start| usm!(gpu, clMemFreeINTEL_t)(gpu.context, start));
            assert_eq!(outcomes, [CL_INVALID_VALUE, CL_SUCCESS, CL_SUCCESS, CL_INVALID_VALUE]);
        },
    );
}

#[test]
fn svm_is_shared_with_kernels_and_buffers() {
    on("xehpg", &["not in a USM or SVM allocation"], |gpu| unsafe {
        let (start, queue) = (cl!(clSVMAlloc(gpu.context, CL_MEM_READ_WRITE, 32, 0)), gpu.queue);
        enqueue!(clEnqueueSVMMemFill(queue, start, input(&[10u32]), 4, 32)).unwrap();
        enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, start.byte_add(12), input(&[20u32]), 4)).unwrap();
        enqueue!(clEnqueueSVMMigrateMem(queue, 1, &start.cast_const(), null(), 0)).unwrap();
        let add = kernel(gpu.build(ADD, ""), "add");
        ok!(clSetKernelArgSVMPointer(add, 0, start.byte_add(8)));
        set_arg(add, 1, 1u32);
        gpu.launch(add, &[4], &[]).unwrap();
        enqueue!(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, start, 32)).unwrap();
        assert_eq!(*start.cast::<[u32; 8]>(), [10, 10, 11, 21, 11, 11, 10, 10]);
        enqueue!(clEnqueueSVMUnmap(queue, start)).unwrap();

        let buffer = create!(clCreateBuffer(gpu.context, CL_MEM_USE_HOST_PTR, 16, start)).unwrap();
        assert_eq!(query!(clGetMemObjectInfo(buffer, CL_MEM_USES_SVM_POINTER) as cl_bool), CL_TRUE);
        assert_eq!(gpu.read::<u32>(buffer), [10, 10, 11, 21]);
        enqueue!(clEnqueueSVMFree(queue, 1, &start.cast_const(), None, null_mut())).unwrap();
        assert_eq!(enqueue!(clEnqueueSVMUnmap(queue, start)), Err(CL_INVALID_VALUE));
    });
}

#[test]
fn a_kernel_reaches_only_the_memory_that_it_was_given() {
    on("xehpc", &["out of bounds"], |gpu| unsafe {
        let source = "kernel void follow(global ulong *link) { *(global uint *)*link += 1; }";
        let (program, [link, _, target]) = (gpu.build(source, ""), each_kind(gpu, 8));
        let svm = cl!(clSVMAlloc(gpu.context, 0, 8, 0));
        let follow = |target: *mut c_void, name, value: &[u8]| {
            let follow = kernel(program, "follow");
            (*link.cast(), *target.cast()) = (target, 0u32);
            assert_eq!(usm!(gpu, clSetKernelArgMemPointerINTEL_t)(follow, 0, link), 0);
            ok!(clSetKernelExecInfo(follow, name, value.len(), input(value)));
            gpu.launch(follow, &[1], &[1]).map(|_| *target.cast::<u32>())
        };
        let (yes, no) = (CL_TRUE.to_ne_bytes(), CL_FALSE.to_ne_bytes());
        assert_eq!(follow(target, CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL, &yes), Ok(1));
        assert_eq!(follow(target, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, &target.addr().to_ne_bytes()), Ok(1));
        assert_eq!(follow(svm, CL_KERNEL_EXEC_INFO_SVM_PTRS, &svm.addr().to_ne_bytes()), Ok(1));
        assert_eq!(follow(target, CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL, &no), Err(CL_OUT_OF_RESOURCES));
        assert_eq!(follow(target, CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, &yes), Err(CL_OUT_OF_RESOURCES));

        let (follow, own) = (kernel(program, "follow"), [link.addr()]);
        assert_eq!(usm!(gpu, clSetKernelArgMemPointerINTEL_t)(follow, 0, input(&own)), 0);
        assert_eq!(
            gpu.launch(follow, &[1], &[1]),
            Err(CL_OUT_OF_RESOURCES),
            "the program's own memory is out of reach"
        );
    });
}

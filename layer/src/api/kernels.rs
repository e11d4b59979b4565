//! Kernels: making them, setting their arguments and enqueueing them.

use super::queues::{Events, enqueue};
use super::{Answer, install_counting};
use crate::driver::{Opaque, create, driver};
use crate::kernel::{KERNELS, Kernel};
use crate::launch::{self, Range};
use crate::memory::Kind;
use crate::program::PROGRAMS;
use crate::status::{Result, check, fail, object, status};
use opencl_sys::{cl_icd::cl_icd_dispatch, *};
use std::ffi::{c_char, c_void};
use std::{array, slice};

pub fn install(table: &mut cl_icd_dispatch) {
    install_counting!(table, KERNELS, clRetainKernel, clReleaseKernel);
    table.clCreateKernel = Some(create_kernel);
    table.clCreateKernelsInProgram = Some(create_all);
    table.clCloneKernel = Some(clone);
    table.clGetKernelInfo = Some(info);
    table.clSetKernelArg = Some(set_argument);
    table.clSetKernelArgSVMPointer = Some(set_svm_argument);
    table.clSetKernelExecInfo = Some(set_exec_info);
    table.clEnqueueNDRangeKernel = Some(enqueue_range);
    table.clEnqueueTask = Some(enqueue_task);
}

unsafe extern "C" fn create_kernel(handle: cl_program, name: *const c_char, code: *mut cl_int) -> cl_kernel {
    object("clCreateKernel", code, || {
        let program = PROGRAMS.get(handle)?;
        Kernel::adopt(create!(clCreateKernel(handle, name))?, program, None)
    })
}

unsafe extern "C" fn create_all(
    handle: cl_program,
    room: cl_uint,
    kernels: *mut cl_kernel,
    count: *mut cl_uint,
) -> cl_int {
    status("clCreateKernelsInProgram", || {
        let (program, mut made) = (PROGRAMS.get(handle)?, 0);
        check(driver!(clCreateKernelsInProgram(handle, room, kernels, &mut made)))?;
        if !kernels.is_null() {
            for &kernel in slice::from_raw_parts(kernels, made as usize) {
                Kernel::adopt(kernel, program.clone(), None)?;
            }
        }
        if !count.is_null() {
            *count = made;
        }
        Ok(())
    })
}

unsafe extern "C" fn clone(handle: cl_kernel, code: *mut cl_int) -> cl_kernel {
    object("clCloneKernel", code, || {
        let original = KERNELS.get(handle)?;
        let bindings = original.bindings.lock().clone();
        Kernel::adopt(create!(clCloneKernel(handle))?, original.program.clone(), Some(bindings))
    })
}

unsafe extern "C" fn info(
    kernel: cl_kernel,
    name: cl_kernel_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status("clGetKernelInfo", || match (name, KERNELS.reference_count(kernel)?) {
        (CL_KERNEL_REFERENCE_COUNT, count) => Answer { size, value, needed }.with(count),
        _ => check(driver!(clGetKernelInfo(kernel, name, size, value, needed))),
    })
}

unsafe extern "C" fn set_argument(kernel: cl_kernel, index: cl_uint, size: usize, value: *const c_void) -> cl_int {
    status("clSetKernelArg", || KERNELS.get(kernel)?.set_argument(index, size, value))
}

extern "C" fn set_svm_argument(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> cl_int {
    status("clSetKernelArgSVMPointer", || KERNELS.get(kernel)?.set_pointer(index, pointer))
}

pub extern "C" fn set_usm_argument(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> cl_int {
    status("clSetKernelArgMemPointerINTEL", || KERNELS.get(kernel)?.set_pointer(index, pointer))
}

unsafe fn pointer_list(size: usize, value: *const c_void) -> Result<Vec<Opaque>> {
    if !size.is_multiple_of(size_of::<usize>()) || (value.is_null() && size != 0) {
        fail!(CL_INVALID_VALUE, "{size} bytes at {value:p} are not a list of pointers");
    }
    Ok((0..size / size_of::<usize>()).map(|index| Opaque::new(*value.cast::<*mut c_void>().add(index))).collect())
}

unsafe extern "C" fn set_exec_info(
    handle: cl_kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> cl_int {
    status("clSetKernelExecInfo", || {
        let kernel = KERNELS.get(handle)?;
        let bindings = &mut *kernel.bindings.lock();
        let kind = match name {
            CL_KERNEL_EXEC_INFO_SVM_PTRS => return pointer_list(size, value).map(|list| bindings.indirect_svm = list),
            CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => {
                return pointer_list(size, value).map(|list| bindings.indirect_usm = list);
            }
            CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL => Kind::Host,
            CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL => Kind::Device,
            CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => Kind::Shared,
            _ => return check(driver!(clSetKernelExecInfo(handle, name, size, value))),
        };
        if value.is_null() || size != size_of::<cl_bool>() {
            fail!(CL_INVALID_VALUE, "{size} bytes at {value:p} are not a cl_bool");
        }
        bindings.indirect_kinds.retain(|&other| other != kind);
        bindings.indirect_kinds.extend((*value.cast::<cl_bool>() != CL_FALSE).then_some(kind));
        Ok(())
    })
}

unsafe extern "C" fn enqueue_range(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueNDRangeKernel", queue, Events(count, waits, event), |request| {
        let kernel = KERNELS.get(kernel)?;
        if !(1..=3).contains(&dimensions) {
            fail!(CL_INVALID_WORK_DIMENSION, "there are {dimensions} dimensions, but there must be 1, 2 or 3");
        }
        let read = |sizes: *const usize, unused| {
            let size = |index| if index < dimensions as usize { *sizes.add(index) } else { unused };
            (!sizes.is_null()).then(|| array::from_fn(size))
        };
        let (offset, global) = (read(offset, 0).unwrap_or_default(), read(global, 1).unwrap_or_default());
        let work =
            launch::prepare(&request.queue, &kernel, &Range { dimensions, offset, global, local: read(local, 1) })?;
        request.submit_work(CL_COMMAND_NDRANGE_KERNEL, work)
    })
}

unsafe extern "C" fn enqueue_task(
    queue: cl_command_queue,
    kernel: cl_kernel,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueTask", queue, Events(count, waits, event), |request| {
        let one_item = Range { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
        let work = launch::prepare(&request.queue, &*KERNELS.get(kernel)?, &one_item)?;
        request.submit_work(CL_COMMAND_TASK, work)
    })
}

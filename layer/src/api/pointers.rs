//! Memory by pointer: shared virtual memory, and `cl_intel_unified_shared_memory`.

use super::queues::{Events, enqueue};
use super::transfers::map_access;
use super::{Answer, MEM_FLAGS_INTEL, kernels, list, property_pairs};
use crate::buffer::ALLOW_UNRESTRICTED_SIZE;
use crate::driver::{Context, Opaque};
use crate::memory::{Allocation, Kind, Properties, Span};
use crate::status::{Result, fail, object, status};
use opencl_sys::{cl_icd::cl_icd_dispatch, *};
use std::{ffi::c_void, ptr};

pub fn install(table: &mut cl_icd_dispatch) {
    table.clSVMAlloc = Some(svm_alloc);
    table.clSVMFree = Some(svm_free);
    table.clEnqueueSVMFree = Some(svm_free_later);
    table.clEnqueueSVMMemcpy = Some(copy::<CL_COMMAND_SVM_MEMCPY>);
    table.clEnqueueSVMMemFill = Some(fill::<CL_COMMAND_SVM_MEMFILL>);
    table.clEnqueueSVMMap = Some(svm_map);
    table.clEnqueueSVMUnmap = Some(svm_unmap);
    table.clEnqueueSVMMigrateMem = Some(svm_migrate);
}

pub fn usm_function(name: &str) -> Option<*mut c_void> {
    // The cast to the extension's own type checks each signature.
    macro_rules! address {
        ($function:expr, $type:ty) => {{
            let function: $type = Some($function);
            function? as *mut c_void
        }};
    }
    Some(match name {
        "clHostMemAllocINTEL" => address!(host_alloc, clHostMemAllocINTEL_t),
        "clDeviceMemAllocINTEL" => address!(device_alloc::<false>, clDeviceMemAllocINTEL_t),
        "clSharedMemAllocINTEL" => address!(device_alloc::<true>, clSharedMemAllocINTEL_t),
        "clMemFreeINTEL" => address!(free, clMemFreeINTEL_t),
        "clMemBlockingFreeINTEL" => address!(blocking_free, clMemBlockingFreeINTEL_t),
        "clGetMemAllocInfoINTEL" => address!(info, clGetMemAllocInfoINTEL_t),
        "clSetKernelArgMemPointerINTEL" => address!(kernels::set_usm_argument, clSetKernelArgMemPointerINTEL_t),
        "clEnqueueMemFillINTEL" => address!(fill::<CL_COMMAND_MEMFILL_INTEL>, clEnqueueMemFillINTEL_t),
        "clEnqueueMemsetINTEL" => address!(set, clEnqueueMemsetINTEL_t),
        "clEnqueueMemcpyINTEL" => address!(copy::<CL_COMMAND_MEMCPY_INTEL>, clEnqueueMemcpyINTEL_t),
        "clEnqueueMigrateMemINTEL" => address!(migrate, clEnqueueMigrateMemINTEL_t),
        "clEnqueueMemAdviseINTEL" => address!(advise, clEnqueueMemAdviseINTEL_t),
        _ => return None,
    })
}

/// A part of a USM or SVM allocation, and not the program's own memory.
unsafe fn allocated(start: *const c_void, len: usize) -> Result<Span> {
    if Allocation::containing(start).is_none() {
        fail!(CL_INVALID_VALUE, "{start:p} is not in a USM or SVM allocation");
    }
    Span::at(start, len)
}

unsafe fn usm_alloc(
    kind: Kind,
    context: cl_context,
    device: cl_device_id,
    list: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
) -> Result<*mut c_void> {
    const PLACEMENT: cl_bitfield =
        CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
    let devices = Context::retain(context)?.devices()?;
    if (kind == Kind::Device || !device.is_null()) && !devices.contains(&device) {
        fail!(CL_INVALID_DEVICE, "{device:p} is not a device of the context");
    }
    let (mut flags, mut unrestricted) = (0, false);
    for [name, value] in property_pairs(list) {
        match name {
            CL_MEM_ALLOC_FLAGS_INTEL
                if value & PLACEMENT != PLACEMENT && value & !PLACEMENT <= CL_MEM_ALLOC_WRITE_COMBINED_INTEL =>
            {
                flags = value
            }
            _ if name == u64::from(CL_MEM_FLAGS) => unrestricted = value & ALLOW_UNRESTRICTED_SIZE != 0,
            MEM_FLAGS_INTEL => {}
            _ => fail!(CL_INVALID_PROPERTY, "the property {name:#x} with the value {value:#x} is not supported"),
        }
    }
    Context::retain(context)?.check_allocation(size, unrestricted)?;
    let properties = Properties { kind, context: Opaque::new(context), device: Opaque::new(device), flags };
    Allocation::create(properties, size, alignment as usize)
}

unsafe extern "C" fn host_alloc(
    context: cl_context,
    properties: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
    code: *mut cl_int,
) -> *mut c_void {
    object("clHostMemAllocINTEL", code, || usm_alloc(Kind::Host, context, ptr::null_mut(), properties, size, alignment))
}

unsafe extern "C" fn device_alloc<const SHARED: bool>(
    context: cl_context,
    device: cl_device_id,
    properties: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
    code: *mut cl_int,
) -> *mut c_void {
    let (call, kind) =
        if SHARED { ("clSharedMemAllocINTEL", Kind::Shared) } else { ("clDeviceMemAllocINTEL", Kind::Device) };
    object(call, code, || usm_alloc(kind, context, device, properties, size, alignment))
}

unsafe extern "C" fn svm_alloc(
    context: cl_context,
    flags: cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> *mut c_void {
    object("clSVMAlloc", ptr::null_mut(), || {
        if ![0, CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY, CL_MEM_READ_ONLY].contains(&flags) {
            fail!(CL_INVALID_VALUE, "the flags are {flags:#x}, but the device has only coarse-grained SVM buffers");
        }
        Context::retain(context)?.check_allocation(size, false)?;
        let (context, device) = (Opaque::new(context), Opaque::new(ptr::null_mut()));
        Allocation::create(Properties { kind: Kind::Svm, context, device, flags: 0 }, size, alignment as usize)
    })
}

extern "C" fn free(context: cl_context, start: *mut c_void) -> cl_int {
    status("clMemFreeINTEL", || Allocation::free(context, start, false))
}

extern "C" fn blocking_free(context: cl_context, start: *mut c_void) -> cl_int {
    status("clMemBlockingFreeINTEL", || Allocation::free(context, start, true))
}

extern "C" fn svm_free(context: cl_context, start: *mut c_void) {
    status("clSVMFree", || Allocation::free(context, start, false));
}

unsafe extern "C" fn svm_free_later(
    queue: cl_command_queue,
    pointer_count: cl_uint,
    pointers: *mut *mut c_void,
    callback: Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>,
    data: *mut c_void,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueSVMFree", queue, Events(count, waits, event), |request| {
        let is_empty = pointer_count == 0 && pointers.is_null();
        let pointers = if is_empty { &[] } else { list(pointers, pointer_count, "pointers")? };
        let pointers: Vec<_> = pointers.iter().copied().map(Opaque::new).collect();
        let (queue, data) = (request.queue.clone(), Opaque::new(data));
        request.submit(CL_COMMAND_SVM_FREE, move || {
            let mut pointers: Vec<_> = pointers.into_iter().map(Opaque::get).collect();
            match callback {
                Some(callback) => callback(queue.handle.get(), pointer_count, pointers.as_mut_ptr(), data.get()),
                None => pointers.into_iter().for_each(|start| svm_free(queue.context.handle(), start)),
            }
        })
    })
}

unsafe extern "C" fn info(
    context: cl_context,
    pointer: *const c_void,
    name: cl_mem_info_intel,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status("clGetMemAllocInfoINTEL", || {
        let (context, answer) = (Context::retain(context)?, Answer { size, value, needed });
        let found = Allocation::containing(pointer).filter(|found| found.properties.context.get() == context.handle());
        let found = found.as_deref().filter(|found| found.properties.kind != Kind::Svm);
        match name {
            CL_MEM_ALLOC_TYPE_INTEL => answer.with(match found.map(|found| found.properties.kind) {
                Some(Kind::Host) => CL_MEM_TYPE_HOST_INTEL,
                Some(Kind::Device) => CL_MEM_TYPE_DEVICE_INTEL,
                Some(Kind::Shared) => CL_MEM_TYPE_SHARED_INTEL,
                _ => CL_MEM_TYPE_UNKNOWN_INTEL,
            }),
            CL_MEM_ALLOC_BASE_PTR_INTEL => answer.with(found.map_or(ptr::null_mut(), |found| found.bytes.as_ptr())),
            CL_MEM_ALLOC_SIZE_INTEL => answer.with(found.map_or(0, |found| found.bytes.len())),
            CL_MEM_ALLOC_DEVICE_INTEL => {
                answer.with(found.map_or(ptr::null_mut(), |found| found.properties.device.get()))
            }
            _ if CL_MEM_ALLOC_FLAGS_INTEL == u64::from(name) => {
                answer.with(found.map_or(0, |found| found.properties.flags))
            }
            _ => fail!(CL_INVALID_VALUE, "{name:#x} is not a query of allocations"),
        }
    })
}

unsafe extern "C" fn copy<const COMMAND: cl_command_type>(
    queue: cl_command_queue,
    blocking: cl_bool,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let call = if COMMAND == CL_COMMAND_SVM_MEMCPY { "clEnqueueSVMMemcpy" } else { "clEnqueueMemcpyINTEL" };
    enqueue(call, queue, Events(count, waits, event), |request| {
        request.blocking(blocking).copy(COMMAND, Span::at(to, size)?, Span::at(from, size)?)
    })
}

unsafe extern "C" fn fill<const COMMAND: cl_command_type>(
    queue: cl_command_queue,
    to: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let call = if COMMAND == CL_COMMAND_SVM_MEMFILL { "clEnqueueSVMMemFill" } else { "clEnqueueMemFillINTEL" };
    enqueue(call, queue, Events(count, waits, event), |request| {
        request.fill(COMMAND, allocated(to, size)?, pattern, pattern_size)
    })
}

unsafe extern "C" fn set(
    queue: cl_command_queue,
    to: *mut c_void,
    value: cl_int,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueMemsetINTEL", queue, Events(count, waits, event), |request| {
        request.fill(CL_COMMAND_MEMFILL_INTEL, allocated(to, size)?, [value as u8].as_ptr().cast(), 1)
    })
}

unsafe extern "C" fn migrate(
    queue: cl_command_queue,
    start: *const c_void,
    size: usize,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueMigrateMemINTEL", queue, Events(count, waits, event), |request| {
        allocated(start, size).and_then(|_| request.migrate(CL_COMMAND_MIGRATEMEM_INTEL, flags))
    })
}

unsafe extern "C" fn advise(
    queue: cl_command_queue,
    start: *const c_void,
    size: usize,
    _advice: cl_mem_advice_intel,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueMemAdviseINTEL", queue, Events(count, waits, event), |request| {
        allocated(start, size).and_then(|_| request.submit(CL_COMMAND_MEMADVISE_INTEL, || ()))
    })
}

unsafe extern "C" fn svm_map(
    queue: cl_command_queue,
    blocking: cl_bool,
    flags: cl_map_flags,
    start: *mut c_void,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueSVMMap", queue, Events(count, waits, event), |request| {
        map_access(flags)?;
        allocated(start, size).and_then(|_| request.blocking(blocking).submit(CL_COMMAND_SVM_MAP, || ()))
    })
}

unsafe extern "C" fn svm_unmap(
    queue: cl_command_queue,
    start: *mut c_void,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueSVMUnmap", queue, Events(count, waits, event), |request| {
        allocated(start, 0).and_then(|_| request.submit(CL_COMMAND_SVM_UNMAP, || ()))
    })
}

unsafe extern "C" fn svm_migrate(
    queue: cl_command_queue,
    pointer_count: cl_uint,
    pointers: *mut *const c_void,
    sizes: *const usize,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueSVMMigrateMem", queue, Events(count, waits, event), |request| {
        for (index, &start) in list(pointers, pointer_count, "pointers")?.iter().enumerate() {
            allocated(start, if sizes.is_null() { 0 } else { *sizes.add(index) })?;
        }
        request.migrate(CL_COMMAND_SVM_MIGRATE_MEM, flags)
    })
}

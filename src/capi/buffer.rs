//! Buffers: new ones, the caller's `cl_mem`, or host memory on the simulator.

use super::boundary::{boundary, create, destroy, ngenrs_status, required};
use super::device::ngenrs_device;
use crate::error::{Result, invalid};
use crate::runtime::Buffer;
use std::{ffi::c_void, mem::MaybeUninit, ptr::NonNull, slice};

/// What a `cl_mem` points to.
pub struct _cl_mem;

/// Memory on a device.
pub struct ngenrs_buffer(pub(super) Buffer);

/// A buffer with unspecified contents. It may have no bytes.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_buffer_create(
    device: Option<&ngenrs_device>,
    bytes: usize,
    buffer: Option<&mut MaybeUninit<*mut ngenrs_buffer>>,
) -> ngenrs_status {
    create(buffer, || Buffer::new(&required(device, "device")?.device, bytes).map(ngenrs_buffer))
}

/// The caller's OpenCL buffer, which is retained.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_buffer_from_cl_mem(
    device: Option<&ngenrs_device>,
    memory: *mut _cl_mem,
    buffer: Option<&mut MaybeUninit<*mut ngenrs_buffer>>,
) -> ngenrs_status {
    create(buffer, || {
        unsafe { Buffer::from_cl_mem(&required(device, "device")?.device, memory.cast()) }.map(ngenrs_buffer)
    })
}

/// The caller's memory, in which the simulator works directly. `memory` may be null if `bytes` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_buffer_from_host(
    device: Option<&ngenrs_device>,
    memory: *mut c_void,
    bytes: usize,
    buffer: Option<&mut MaybeUninit<*mut ngenrs_buffer>>,
) -> ngenrs_status {
    create(buffer, || {
        unsafe { Buffer::from_host(&required(device, "device")?.device, memory.cast(), bytes) }.map(ngenrs_buffer)
    })
}

/// Any part of one of the caller's SVM allocations, which must outlive the buffer's launches. If it is
/// coarse-grained, it must not be mapped while it is used. `memory` may be null if `bytes` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_buffer_from_svm(
    device: Option<&ngenrs_device>,
    memory: *mut c_void,
    bytes: usize,
    buffer: Option<&mut MaybeUninit<*mut ngenrs_buffer>>,
) -> ngenrs_status {
    create(buffer, || {
        unsafe { Buffer::from_svm(&required(device, "device")?.device, memory, bytes) }.map(ngenrs_buffer)
    })
}

/// Likewise, of a host, device or shared allocation of `cl_intel_unified_shared_memory`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_buffer_from_usm(
    device: Option<&ngenrs_device>,
    memory: *mut c_void,
    bytes: usize,
    buffer: Option<&mut MaybeUninit<*mut ngenrs_buffer>>,
) -> ngenrs_status {
    create(buffer, || {
        unsafe { Buffer::from_usm(&required(device, "device")?.device, memory, bytes) }.map(ngenrs_buffer)
    })
}

/// The start of a slice of `bytes` bytes.
fn host_bytes(data: *const c_void, bytes: usize) -> Result<*mut u8> {
    if bytes > isize::MAX as usize {
        invalid!("{bytes} bytes do not fit in any buffer");
    }
    let start = NonNull::new(data.cast_mut().cast()).or((bytes == 0).then(NonNull::dangling));
    required(start, "data").map(NonNull::as_ptr)
}

/// Waits for the device's queue, then copies from byte `offset` into `data`, which may be null if `bytes` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_buffer_read(
    buffer: Option<&ngenrs_buffer>,
    offset: usize,
    bytes: usize,
    data: *mut c_void,
) -> ngenrs_status {
    boundary(|| {
        let data = unsafe { slice::from_raw_parts_mut(host_bytes(data, bytes)?, bytes) };
        required(buffer, "buffer")?.0.read(offset, data)
    })
}

/// Copies `data`, which may be null if `bytes` is 0, to byte `offset`. The caller may then reuse `data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_buffer_write(
    buffer: Option<&ngenrs_buffer>,
    offset: usize,
    bytes: usize,
    data: *const c_void,
) -> ngenrs_status {
    boundary(|| {
        let data = unsafe { slice::from_raw_parts(host_bytes(data, bytes)?, bytes) };
        required(buffer, "buffer")?.0.write(offset, data)
    })
}

/// Launches that use the buffer need not have ended.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_buffer_destroy(buffer: Option<Box<ngenrs_buffer>>) {
    destroy(buffer)
}

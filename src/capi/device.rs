//! Devices: the simulator, a listed OpenCL device, or the caller's own context and queue.

use super::boundary::{boundary, c_string, create, destroy, fill, fill_grown, ngenrs_status, output, required, text};
use super::target::{ngenrs_target, read_target};
use crate::error::Result;
use crate::runtime::{self, Device};
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

/// What a `cl_context` points to. This header needs no OpenCL header.
pub struct _cl_context;
/// What a `cl_device_id` points to.
pub struct _cl_device_id;
/// What a `cl_command_queue` points to.
pub struct _cl_command_queue;

/// Where kernels run.
pub struct ngenrs_device {
    pub(super) device: Device,
    name: CString,
}

#[repr(C)]
pub struct ngenrs_device_info {
    pub struct_size: usize,
    /// Valid as long as the handle.
    pub name: *const c_char,
    pub is_simulator: u32,
}

fn handle(device: Result<Device>) -> Result<ngenrs_device> {
    device.map(|device| ngenrs_device { name: c_string(device.name()), device })
}

/// The device "sim:ARCH", such as "sim:xe2", or "opencl:N".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_device_create(
    name: *const c_char,
    device: Option<&mut MaybeUninit<*mut ngenrs_device>>,
) -> ngenrs_status {
    create(device, || handle(unsafe { text(name, "name") }?.parse()))
}

/// The first supported GPU, or else "sim:xe2".
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_device_create_best(device: Option<&mut MaybeUninit<*mut ngenrs_device>>) -> ngenrs_status {
    create(device, || handle(Device::best()))
}

/// The simulator, as any Xe target that kernels are generated for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_device_create_simulator(
    target: *const ngenrs_target,
    device: Option<&mut MaybeUninit<*mut ngenrs_device>>,
) -> ngenrs_status {
    create(device, || handle(Device::simulator(unsafe { read_target(target) }?)))
}

/// The caller's OpenCL objects, which are retained. The queue may be out-of-order; with null, the device
/// gets an in-order one of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_device_from_opencl(
    context: *mut _cl_context,
    device_id: *mut _cl_device_id,
    queue: *mut _cl_command_queue,
    device: Option<&mut MaybeUninit<*mut ngenrs_device>>,
) -> ngenrs_status {
    create(device, || handle(unsafe { Device::from_opencl(context.cast(), device_id.cast(), queue.cast()) }))
}

/// How many devices "opencl:N" can name, refused ones included. With no OpenCL library there are none.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_opencl_device_count(count: Option<&mut MaybeUninit<usize>>) -> ngenrs_status {
    output(count, || Ok(runtime::try_list_devices()?.len()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_device_get_info(
    device: Option<&ngenrs_device>,
    info: *mut ngenrs_device_info,
) -> ngenrs_status {
    let describe = |handle: &ngenrs_device| ngenrs_device_info {
        struct_size: size_of::<ngenrs_device_info>(),
        name: handle.name.as_ptr(),
        is_simulator: handle.device.is_simulator().into(),
    };
    unsafe { fill(info, || required(device, "device").map(describe)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_device_target(
    device: Option<&ngenrs_device>,
    target: *mut ngenrs_target,
) -> ngenrs_status {
    unsafe { fill_grown(target, |_| Ok(required(device, "device")?.device.target().into())) }
}

/// Waits for every launch so far on the device's queue.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_device_finish(device: Option<&ngenrs_device>) -> ngenrs_status {
    boundary(|| required(device, "device")?.device.finish())
}

/// Buffers, kernels and caches of the device stay usable.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_device_destroy(device: Option<Box<ngenrs_device>>) {
    destroy(device)
}

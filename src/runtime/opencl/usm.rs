//! The functions of `cl_intel_unified_shared_memory`, which a platform gives by name.

use super::Queue;
use super::object::{Named, checked};
use crate::error::{Error, Result, invalid};
use cl3::ext::*;
use opencl3::device::Device;
use std::ffi::{CStr, c_void};
use std::{mem, ptr};

#[derive(Debug, Clone, Copy)]
pub(super) struct Usm {
    info: unsafe extern "C" fn(cl_context, *const c_void, cl_uint, usize, *mut c_void, *mut usize) -> cl_int,
    pub set_argument: unsafe extern "C" fn(cl_kernel, cl_uint, *const c_void) -> cl_int,
    pub copy: Copy,
    pub fill: Fill,
}

type Copy = unsafe extern "C" fn(
    cl_command_queue,
    cl_bool,
    *mut c_void,
    *const c_void,
    usize,
    cl_uint,
    *const cl_event,
    *mut cl_event,
) -> cl_int;

type Fill = unsafe extern "C" fn(
    cl_command_queue,
    *mut c_void,
    *const c_void,
    usize,
    usize,
    cl_uint,
    *const cl_event,
    *mut cl_event,
) -> cl_int;

impl Usm {
    pub fn load(device: Device) -> Result<Self> {
        let missing = || Error::Unsupported("this device's driver lacks cl_intel_unified_shared_memory".into());
        // A function's address does not show that the device has its extension.
        let extensions = device.extensions().named("clGetDeviceInfo")?;
        extensions.split_whitespace().find(|&name| name == "cl_intel_unified_shared_memory").ok_or_else(missing)?;
        let platform = device.platform().named("clGetDeviceInfo")?;
        let address = |name: &CStr| {
            let driver = cl3::load_library().as_ref().ok();
            let found = driver.and_then(|it| it.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()));
            found.unwrap_or(ptr::null_mut())
        };
        macro_rules! function {
            ($name:literal, $type:ty) => {
                // SAFETY: the address is null, or that of the function whose type the extension's header gives.
                unsafe { mem::transmute::<*mut c_void, $type>(address($name)) }.ok_or_else(missing)?
            };
        }
        Ok(Self {
            info: function!(c"clGetMemAllocInfoINTEL", clGetMemAllocInfoINTEL_t),
            set_argument: function!(c"clSetKernelArgMemPointerINTEL", clSetKernelArgMemPointerINTEL_t),
            copy: function!(c"clEnqueueMemcpyINTEL", clEnqueueMemcpyINTEL_t),
            fill: function!(c"clEnqueueMemFillINTEL", clEnqueueMemFillINTEL_t),
        })
    }

    /// Intel's driver takes any pointer as an argument, and a wrong one faults the GPU.
    pub fn check_range(&self, queue: &Queue, start: usize, bytes: usize) -> Result<()> {
        let query = |name| {
            let mut value = 0usize;
            let (at, to) = (ptr::with_exposed_provenance(start), (&raw mut value).cast());
            // SAFETY: the context is live, and each answer is a pointer or a size.
            let status = unsafe { (self.info)(queue.context(), at, name, size_of::<usize>(), to, ptr::null_mut()) };
            checked(status).named("clGetMemAllocInfoINTEL").map(|()| value)
        };
        let (base, size) = (query(CL_MEM_ALLOC_BASE_PTR_INTEL)?, query(CL_MEM_ALLOC_SIZE_INTEL)?);
        if base == 0 {
            invalid!("{start:#x} is not in a USM allocation of the device's context");
        }
        let left = size.saturating_sub(start.wrapping_sub(base));
        if bytes > left {
            invalid!("the USM allocation has {left} bytes from {start:#x} on, not {bytes}");
        }
        Ok(())
    }
}

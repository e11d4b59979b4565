//! Platform and device queries, less what the layer does not support, and the extension functions.

use super::{Answer, buffers, pointers, programs, queues};
use crate::driver::{driver, query_all, query_text};
use crate::event::{device_clock_ns, host_clock_ns};
use crate::status::{Result, check, fail, object, status};
use opencl_sys::{cl_icd::cl_icd_dispatch, *};
use std::ffi::{CStr, c_char, c_void};
use std::ptr;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clGetPlatformInfo = Some(platform_info);
    table.clGetDeviceInfo = Some(device_info);
    table.clGetHostTimer = Some(host_timer);
    table.clGetDeviceAndHostTimer = Some(device_and_host_timer);
    table.clGetExtensionFunctionAddress = Some(function);
    table.clGetExtensionFunctionAddressForPlatform = Some(platform_function);
}

/// An extension or a feature with one of these in its name is not advertised.
const HIDDEN: [&str; 12] = [
    "accelerator",
    "allocations_info",
    "command_buffer",
    "external",
    "_gl_",
    "image",
    "media",
    "motion_estimation",
    "semaphore",
    "sharing",
    "va_api",
    "yuv",
];

/// The extension functions that touch neither memory nor commands, which the driver may therefore keep.
const LEFT_TO_THE_DRIVER: [&str; 7] = [
    "clGetICDLoaderInfoOCLICD",
    "clGetKernelSubGroupInfoKHR",
    "clGetKernelSuggestedLocalWorkSize",
    "clGetKernelSuggestedLocalWorkSizeINTEL",
    "clGetKernelSuggestedLocalWorkSizeKHR",
    "clIcdGetPlatformIDsKHR",
    "clSetProgramSpecializationConstant",
];

fn is_offered(name: &str) -> bool {
    !HIDDEN.iter().any(|part| name.contains(part))
}

unsafe fn answer_names(answer: Answer, names: &str) -> Result<()> {
    let offered: String = names.split_inclusive(' ').filter(|name| is_offered(name)).chain(["\0"]).collect();
    answer.with_all(offered.as_bytes())
}

unsafe fn answer_versions(answer: Answer, mut versions: Vec<cl_name_version>) -> Result<()> {
    versions.retain(|version| is_offered(&CStr::from_ptr(version.name.as_ptr().cast()).to_string_lossy()));
    answer.with_all(&versions)
}

unsafe extern "C" fn platform_info(
    platform: cl_platform_id,
    name: cl_platform_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    let answer = Answer { size, value, needed };
    status("clGetPlatformInfo", || match name {
        CL_PLATFORM_EXTENSIONS => answer_names(answer, &query_text!(clGetPlatformInfo(platform, name))?),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => answer_versions(answer, query_all!(clGetPlatformInfo(platform, name))?),
        _ => check(driver!(clGetPlatformInfo(platform, name, size, value, needed))),
    })
}

unsafe extern "C" fn device_info(
    device: cl_device_id,
    name: cl_device_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    let answer = Answer { size, value, needed };
    status("clGetDeviceInfo", || match name {
        CL_DEVICE_IMAGE_SUPPORT => check_device(device).and_then(|()| answer.with(CL_FALSE)),
        CL_DEVICE_EXTENSIONS => answer_names(answer, &query_text!(clGetDeviceInfo(device, name))?),
        CL_DEVICE_EXTENSIONS_WITH_VERSION | CL_DEVICE_OPENCL_C_FEATURES => {
            answer_versions(answer, query_all!(clGetDeviceInfo(device, name))?)
        }
        _ => check(driver!(clGetDeviceInfo(device, name, size, value, needed))),
    })
}

fn check_device(device: cl_device_id) -> Result<()> {
    query_all!(clGetDeviceInfo(device, CL_DEVICE_TYPE)).map(|_: Vec<cl_device_type>| ())
}

unsafe extern "C" fn host_timer(device: cl_device_id, host: *mut cl_ulong) -> cl_int {
    device_and_host_timer(device, &mut 0, host)
}

/// The clocks are the layer's, because profiling times are.
unsafe extern "C" fn device_and_host_timer(id: cl_device_id, device: *mut cl_ulong, host: *mut cl_ulong) -> cl_int {
    status("clGetDeviceAndHostTimer", || {
        check_device(id)?;
        if device.is_null() || host.is_null() {
            fail!(CL_INVALID_VALUE, "a pointer to a timestamp is null");
        }
        (*device, *host) = (device_clock_ns(), host_clock_ns());
        Ok(())
    })
}

unsafe extern "C" fn function(name: *const c_char) -> *mut c_void {
    look_up(name, || driver!(clGetExtensionFunctionAddress(name)))
}

unsafe extern "C" fn platform_function(platform: cl_platform_id, name: *const c_char) -> *mut c_void {
    look_up(name, || driver!(clGetExtensionFunctionAddressForPlatform(platform, name)))
}

/// Extension functions bypass the dispatch table, so one that the layer does not know must not be handed out.
unsafe fn look_up(name: *const c_char, in_driver: impl FnOnce() -> *mut c_void) -> *mut c_void {
    object("clGetExtensionFunctionAddress", ptr::null_mut(), || {
        if name.is_null() {
            fail!(CL_INVALID_VALUE, "the name is null");
        }
        Ok(match &*CStr::from_ptr(name).to_string_lossy() {
            "clCreateBufferWithPropertiesINTEL" => buffers::create_with_properties as _,
            "clCreateCommandQueueWithPropertiesKHR" => queues::create_with_properties as _,
            "clCreateProgramWithILKHR" => programs::create_with_il as _,
            name if LEFT_TO_THE_DRIVER.contains(&name) => in_driver(),
            name => match pointers::usm_function(name) {
                Some(function) => function,
                None => fail!(CL_INVALID_OPERATION, "{name} is not supported"),
            },
        })
    })
}

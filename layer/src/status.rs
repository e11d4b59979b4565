//! Failures, and the boundary at which they and panics become OpenCL status codes.

use cl3::error_codes::error_text;
use opencl_sys::*;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::{ffi::c_void, ptr};

/// A status code, and what to tell the user if that has not been told yet.
#[derive(Debug, Clone)]
pub struct Failure {
    pub code: cl_int,
    pub message: Option<String>,
}

pub type Result<T> = std::result::Result<T, Failure>;

/// Returns a [`Failure`] with a formatted message.
macro_rules! fail {
    ($code:expr, $($message:tt)*) => {
        return Err($crate::status::Failure { code: $code, message: Some(format!($($message)*)) })
    };
}
pub(crate) use fail;

impl From<cl_int> for Failure {
    fn from(code: cl_int) -> Self {
        Self { code, message: None }
    }
}

impl From<ngenrs::Error> for Failure {
    fn from(error: ngenrs::Error) -> Self {
        let code = match error {
            ngenrs::Error::Invalid(_) | ngenrs::Error::Unsupported(_) => CL_INVALID_OPERATION,
            ngenrs::Error::OutOfMemory(_) => CL_OUT_OF_HOST_MEMORY,
            // What drivers return for a kernel that crashed.
            _ => CL_OUT_OF_RESOURCES,
        };
        Self { code, message: Some(error.to_string()) }
    }
}

/// Passes on a status code that needs no message.
pub fn check(code: cl_int) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(code.into()) }
}

/// Runs the body of `call`, and prints why it failed if it did.
pub fn guard<T>(call: &str, body: impl FnOnce() -> Result<T>) -> std::result::Result<T, cl_int> {
    let panicked = |_| fail!(CL_OUT_OF_HOST_MEMORY, "internal error in the layer or the simulator");
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked).map_err(|failure| {
        if let Some(message) = failure.message {
            let line = format!("ngenrs layer: {call}: {}: {message}\n", error_text(failure.code));
            // With standard error closed there is still the status code.
            let _ = io::stderr().write_all(line.as_bytes());
        }
        failure.code
    })
}

/// The boundary of a call that returns its status.
pub fn status(call: &str, body: impl FnOnce() -> Result<()>) -> cl_int {
    guard(call, body).err().unwrap_or(CL_SUCCESS)
}

/// The boundary of a call that returns an object, and its status through `code` unless that is null.
pub unsafe fn object(call: &str, code: *mut cl_int, body: impl FnOnce() -> Result<*mut c_void>) -> *mut c_void {
    let result = guard(call, body);
    // SAFETY: the caller's pointer is null or writable.
    if let Some(code) = unsafe { code.as_mut() } {
        *code = result.err().unwrap_or(CL_SUCCESS);
    }
    result.unwrap_or(ptr::null_mut())
}

//! Reference counts of OpenCL objects, and OpenCL's statuses as errors.

use crate::error::{Error, Result};
use opencl3::error_codes::*;
use std::{ffi::c_void, mem::ManuallyDrop};

pub(super) type ClResult<T> = std::result::Result<T, i32>;

pub(super) fn checked(status: i32) -> ClResult<()> {
    if status == CL_SUCCESS { Ok(()) } else { Err(status) }
}

/// Calls the driver itself, where opencl3's wrapper would ask for an event each time.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        let status = cl3::load_library().as_ref().ok().and_then(|driver| driver.$function($($argument),*));
        $crate::runtime::opencl::object::checked(status.unwrap_or(opencl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE))
    }};
}

pub(super) use call;

/// A `clRetain…` or `clRelease…`.
type Counter = unsafe fn(*mut c_void) -> ClResult<()>;

/// One reference to an OpenCL object.
#[derive(Debug)]
pub(super) struct Object {
    raw: *mut c_void,
    release: Counter,
}

// SAFETY: every OpenCL call is thread safe but those on a kernel's arguments, which `Program` keeps under a lock.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

impl Object {
    /// Takes over the reference that a `clCreate…` gave.
    ///
    /// # Safety
    /// `raw` must be live, and `release` must be of its type.
    pub unsafe fn own(raw: *mut c_void, release: Counter) -> Self {
        Self { raw, release }
    }

    /// Adds a reference to the caller's object.
    ///
    /// # Safety
    /// As for [`Self::own`], and `retain` must be of its type too.
    pub unsafe fn share(raw: *mut c_void, retain: Counter, release: Counter) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { retain(raw) }.named("retaining an OpenCL object")?;
        Ok(Self { raw, release })
    }

    pub fn raw(&self) -> *mut c_void {
        self.raw
    }

    /// Hands the reference to the caller.
    pub fn into_raw(self) -> *mut c_void {
        ManuallyDrop::new(self).raw
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: this reference keeps the object alive. Nothing can be done about a failure.
        let _ = unsafe { (self.release)(self.raw) };
    }
}

pub(super) trait Named<T> {
    /// Turns a status into an error that names the call.
    fn named(self, call: &str) -> Result<T>;
}

impl<T, E: Into<ClError>> Named<T> for std::result::Result<T, E> {
    #[inline]
    fn named(self, call: &str) -> Result<T> {
        self.map_err(|status| failure(call, status.into()))
    }
}

#[cold]
fn failure(call: &str, ClError(status): ClError) -> Error {
    let message = format!("{call} failed with {} ({status})", error_text(status));
    match status {
        CL_INVALID_BUFFER_SIZE | CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => {
            Error::OutOfMemory(message)
        }
        // Only a queue or an event of the caller's can cause these.
        CL_INVALID_COMMAND_QUEUE | CL_INVALID_CONTEXT | CL_INVALID_EVENT_WAIT_LIST => Error::Invalid(message),
        _ => Error::Runtime(message),
    }
}

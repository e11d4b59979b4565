//! Calls into the driver below the layer.

use crate::status::{Result, check, fail};
use opencl_sys::{cl_icd::cl_icd_dispatch, *};
use std::{ffi::c_void, ptr, sync::OnceLock};

/// The next layer's functions, or the loader's.
pub static BELOW: OnceLock<cl_icd_dispatch> = OnceLock::new();

/// Calls a function of the driver. It is as unsafe as that function.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::BELOW.get().and_then(|below| below.$function).expect("the loader has it")($($argument),*)
    };
}

/// Calls a function of the driver that makes an object and takes a pointer to its status last.
macro_rules! create {
    ($function:ident($($argument:expr),*)) => {{
        let mut code = 0;
        let object = $crate::driver::driver!($function($($argument,)* &mut code));
        $crate::status::check(code).map(|()| object)
    }};
}

/// Asks a `clGet…Info` function of the driver for an array, given the arguments up to the query's name.
macro_rules! query_all {
    ($function:ident($($argument:expr),*)) => {
        $crate::driver::array(|size, value, needed| {
            // SAFETY: queries check their handles, and write no more than `size` bytes.
            #[allow(unused_unsafe)]
            unsafe { $crate::driver::driver!($function($($argument,)* size, value, needed)) }
        })
    };
}

/// The same for a single value.
macro_rules! query {
    ($($call:tt)*) => { $crate::driver::query_all!($($call)*).map(|values| values[0]) };
}

/// The same for a string.
macro_rules! query_text {
    ($($call:tt)*) => {
        $crate::driver::query_all!($($call)*)
            .map(|bytes: Vec<u8>| String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
    };
}

pub(crate) use {create, driver, query, query_all, query_text};

/// `T` is plain data, of which any bytes are a value.
pub fn array<T: Copy>(query: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> Result<Vec<T>> {
    let mut bytes = 0;
    check(query(0, ptr::null_mut(), &mut bytes))?;
    // SAFETY: zeros are a value of plain data.
    let mut values = vec![unsafe { std::mem::zeroed::<T>() }; bytes / size_of::<T>()];
    if !values.is_empty() {
        check(query(size_of_val(&values[..]), values.as_mut_ptr().cast(), ptr::null_mut()))?;
    }
    Ok(values)
}

/// A handle or a caller's pointer that the layer only keeps and hands on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Opaque(*mut c_void);

// SAFETY: OpenCL objects and the user data of callbacks may be used from any thread.
unsafe impl Send for Opaque {}
// SAFETY: as above.
unsafe impl Sync for Opaque {}

impl Opaque {
    pub fn new(pointer: *mut c_void) -> Self {
        Self(pointer)
    }

    pub fn get(self) -> *mut c_void {
        self.0
    }
}

/// One reference to a context of the driver's.
#[derive(Debug, PartialEq, Eq)]
pub struct Context(Opaque);

impl Context {
    pub fn retain(context: cl_context) -> Result<Self> {
        // SAFETY: the driver checks the handle.
        check(unsafe { driver!(clRetainContext(context)) })?;
        Ok(Self(Opaque(context)))
    }

    pub fn handle(&self) -> cl_context {
        self.0.get()
    }

    pub fn devices(&self) -> Result<Vec<cl_device_id>> {
        query_all!(clGetContextInfo(self.handle(), CL_CONTEXT_DEVICES))
    }

    /// Refuses an object, named by `noun`, that belongs to `other`.
    pub fn must_own(&self, other: &Self, noun: &str) -> Result<()> {
        if self != other {
            fail!(CL_INVALID_CONTEXT, "the {noun} belongs to another context");
        }
        Ok(())
    }

    /// Refuses a size that the context's devices could not allocate.
    pub fn check_allocation(&self, bytes: usize, unrestricted: bool) -> Result<()> {
        let device = self.devices()?[0];
        let limit: cl_ulong = query!(clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE))?;
        if bytes == 0 || (bytes as u64 > limit && !unrestricted) {
            fail!(CL_INVALID_BUFFER_SIZE, "the size is {bytes} bytes, but the device allocates from 1 to {limit}");
        }
        Ok(())
    }
}

impl Clone for Context {
    fn clone(&self) -> Self {
        Self::retain(self.handle()).expect("a context that is held can be retained")
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this is the reference that `retain` took.
        unsafe { driver!(clReleaseContext(self.handle())) };
    }
}

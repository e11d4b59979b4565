//! The C boundary: the layer's entry points and dispatch table, and what its functions share.
//!
//! Every pointer here is the program's, and is trusted as far as the OpenCL specification says that it is valid. That
//! one reason stands for all unsafe operations in these modules.
#![allow(unsafe_op_in_unsafe_fn)]

mod buffers;
mod devices;
mod events;
mod kernels;
mod pointers;
mod programs;
mod queues;
mod refused;
mod transfers;

use crate::driver::BELOW;
use crate::status::{Result, fail, status};
use opencl_sys::{cl_icd::cl_icd_dispatch, cl_layer::*, *};
use std::{ffi::c_void, mem, ptr, slice, sync::OnceLock};

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    name: cl_layer_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    let answer = Answer { size, value, needed };
    status("clGetLayerInfo", || match name {
        CL_LAYER_API_VERSION => answer.with(CL_LAYER_API_VERSION_100),
        CL_LAYER_NAME => answer.with_all(c"ngenrs simulator".to_bytes_with_nul()),
        _ => Err(CL_INVALID_VALUE.into()),
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    entries: cl_uint,
    below: *const cl_icd_dispatch,
    own_entries: *mut cl_uint,
    own: *mut *const cl_icd_dispatch,
) -> cl_int {
    static TABLE: OnceLock<cl_icd_dispatch> = OnceLock::new();
    status("clInitLayer", || {
        let bytes = size_of::<cl_icd_dispatch>().min(entries as usize * size_of::<usize>());
        let is_complete = bytes > mem::offset_of!(cl_icd_dispatch, clSetContextDestructorCallback);
        if below.is_null() || own_entries.is_null() || own.is_null() || !is_complete {
            fail!(CL_INVALID_VALUE, "the layer needs a loader with all of OpenCL 3.0");
        }
        let mut table: cl_icd_dispatch = mem::zeroed();
        ptr::copy_nonoverlapping(below.cast::<u8>(), (&raw mut table).cast(), bytes);
        if BELOW.set(table).is_err() {
            fail!(CL_INVALID_OPERATION, "the layer is loaded already");
        }
        buffers::install(&mut table);
        devices::install(&mut table);
        events::install(&mut table);
        kernels::install(&mut table);
        pointers::install(&mut table);
        programs::install(&mut table);
        queues::install(&mut table);
        refused::install(&mut table);
        transfers::install(&mut table);
        *own_entries = (bytes / size_of::<usize>()) as cl_uint;
        *own = TABLE.get_or_init(|| table);
        Ok(())
    })
}

/// Sets the table's retain and release functions for one table of handles.
macro_rules! install_counting {
    ($table:ident, $handles:ident, $retain:ident, $release:ident) => {{
        extern "C" fn retain(handle: *mut c_void) -> cl_int {
            status(stringify!($retain), || $handles.retain(handle))
        }
        extern "C" fn release(handle: *mut c_void) -> cl_int {
            status(stringify!($release), || $handles.release(handle))
        }
        $table.$retain = Some(retain);
        $table.$release = Some(release);
    }};
}
use install_counting;

/// Where a `clGet…Info` call wants its answer.
#[derive(Clone, Copy)]
struct Answer {
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
}

impl Answer {
    unsafe fn with<T: Copy>(self, value: T) -> Result<()> {
        self.with_all(&[value])
    }

    unsafe fn with_all<T: Copy>(self, values: &[T]) -> Result<()> {
        let bytes = size_of_val(values);
        if !self.value.is_null() {
            if self.size < bytes {
                fail!(CL_INVALID_VALUE, "the answer has {bytes} bytes, but there is room for {}", self.size);
            }
            ptr::copy_nonoverlapping(values.as_ptr().cast::<u8>(), self.value.cast(), bytes);
        }
        if !self.needed.is_null() {
            *self.needed = bytes;
        }
        Ok(())
    }
}

/// An array that must not be empty.
unsafe fn list<'a, T>(start: *const T, count: cl_uint, noun: &str) -> Result<&'a [T]> {
    if start.is_null() || count == 0 {
        fail!(CL_INVALID_VALUE, "the list of {noun} is empty or null");
    }
    Ok(slice::from_raw_parts(start, count as usize))
}

/// The names and values of a property list, which is null or ends with a name of 0.
unsafe fn property_pairs(mut next: *const cl_properties) -> Vec<[cl_properties; 2]> {
    let mut pairs = Vec::new();
    while !next.is_null() && *next != 0 {
        pairs.push([*next, *next.add(1)]);
        next = next.add(2);
    }
    pairs
}

/// `CL_MEM_FLAGS_INTEL`, from the driver's `cl_ext_private.h`. Its values are caching hints.
const MEM_FLAGS_INTEL: cl_properties = 0x10001;

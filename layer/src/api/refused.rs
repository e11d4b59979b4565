//! The calls that the layer does not support. Left to the driver, they would succeed and do nothing.

use crate::driver::Context;
use crate::status::{Result, fail, object, status};
use opencl_sys::{cl_icd::cl_icd_dispatch, *};
use std::ffi::c_void;

fn refuse<T>(feature: &str) -> Result<T> {
    fail!(CL_INVALID_OPERATION, "the simulator has no {feature}")
}

/// Each function has a letter for each argument, whose types the table supplies. `code` is a pointer to the status.
macro_rules! refuse {
    ($table:ident, $feature:literal: $($function:ident($($argument:ident)*) $($code:ident)?),* $(,)?) => {
        $(refuse!(@one $table, $feature, $function($($argument)*) $($code)?);)*
    };
    (@one $table:ident, $feature:literal, $function:ident($($argument:ident)*)) => {{
        extern "C" fn refused<$($argument),*>($(_: $argument),*) -> cl_int {
            status(stringify!($function), || refuse($feature))
        }
        $table.$function = Some(refused);
    }};
    (@one $table:ident, $feature:literal, $function:ident($($argument:ident)*) code) => {{
        unsafe extern "C" fn refused<$($argument),*>($(_: $argument,)* code: *mut cl_int) -> *mut c_void {
            object(stringify!($function), code, || refuse($feature))
        }
        $table.$function = Some(refused);
    }};
}

pub fn install(table: &mut cl_icd_dispatch) {
    table.clGetSupportedImageFormats = Some(no_image_formats);
    refuse! { table, "images":
        clCreateImage(A B C D E) code,
        clCreateImageWithProperties(A B C D E F) code,
        clCreateImage2D(A B C D E F G) code,
        clCreateImage3D(A B C D E F G H I) code,
        clGetImageInfo(A B C D E),
        clEnqueueReadImage(A B C D E F G H I J K),
        clEnqueueWriteImage(A B C D E F G H I J K),
        clEnqueueFillImage(A B C D E F G H),
        clEnqueueCopyImage(A B C D E F G H I),
        clEnqueueCopyImageToBuffer(A B C D E F G H I),
        clEnqueueCopyBufferToImage(A B C D E F G H I),
        clEnqueueMapImage(A B C D E F G H I J K) code,
    }
    refuse! { table, "samplers": clCreateSampler(A B C D) code, clCreateSamplerWithProperties(A B) code }
    refuse! { table, "pipes": clCreatePipe(A B C D E) code, clGetPipeInfo(A B C D E) }
    refuse! { table, "native kernels": clEnqueueNativeKernel(A B C D E F G H I J) }
    refuse! { table, "built-in kernels": clCreateProgramWithBuiltInKernels(A B C D) code }
    refuse! { table, "device-side queues": clSetDefaultDeviceCommandQueue(A B C) }
    refuse! { table, "queues whose properties can change": clSetCommandQueueProperty(A B C D) }
    refuse! { table, "sharing with OpenGL or EGL":
        clCreateFromGLBuffer(A B C) code,
        clCreateFromGLRenderbuffer(A B C) code,
        clCreateFromGLTexture(A B C D E) code,
        clCreateFromGLTexture2D(A B C D E) code,
        clCreateFromGLTexture3D(A B C D E) code,
        clCreateEventFromGLsyncKHR(A B) code,
        clGetGLObjectInfo(A B C),
        clGetGLTextureInfo(A B C D E),
        clEnqueueAcquireGLObjects(A B C D E F),
        clEnqueueReleaseGLObjects(A B C D E F),
        clCreateFromEGLImageKHR(A B C D E) code,
        clCreateEventFromEGLSyncKHR(A B C) code,
        clEnqueueAcquireEGLObjectsKHR(A B C D E F),
        clEnqueueReleaseEGLObjectsKHR(A B C D E F),
    }
}

unsafe extern "C" fn no_image_formats(
    context: cl_context,
    _: cl_mem_flags,
    _: cl_mem_object_type,
    _: cl_uint,
    _: *mut cl_image_format,
    count: *mut cl_uint,
) -> cl_int {
    status("clGetSupportedImageFormats", || {
        Context::retain(context)?;
        if !count.is_null() {
            *count = 0;
        }
        Ok(())
    })
}

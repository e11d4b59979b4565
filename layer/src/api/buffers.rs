//! Making and querying buffers.

use super::{Answer, MEM_FLAGS_INTEL, install_counting, property_pairs};
use crate::buffer::{BUFFERS, Buffer};
use crate::driver::{Context, Opaque};
use crate::memory::{Allocation, Kind};
use crate::status::{fail, object, status};
use opencl_sys::{cl_icd::cl_icd_dispatch, *};
use std::{ffi::c_void, ptr};

pub fn install(table: &mut cl_icd_dispatch) {
    install_counting!(table, BUFFERS, clRetainMemObject, clReleaseMemObject);
    table.clCreateBuffer = Some(create);
    table.clCreateBufferWithProperties = Some(create_with_properties);
    table.clCreateSubBuffer = Some(create_sub_buffer);
    table.clGetMemObjectInfo = Some(info);
    table.clSetMemObjectDestructorCallback = Some(set_destructor);
}

unsafe extern "C" fn create(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    code: *mut cl_int,
) -> cl_mem {
    object("clCreateBuffer", code, || Buffer::create(Context::retain(context)?, Vec::new(), flags, size, host))
}

pub unsafe extern "C" fn create_with_properties(
    context: cl_context,
    properties: *const cl_mem_properties,
    mut flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    code: *mut cl_int,
) -> cl_mem {
    object("clCreateBufferWithProperties", code, || {
        let pairs = property_pairs(properties);
        for &[name, value] in &pairs {
            match name {
                _ if name == u64::from(CL_MEM_FLAGS) => flags |= value,
                MEM_FLAGS_INTEL => {}
                _ => fail!(CL_INVALID_PROPERTY, "the property {name:#x} is not supported"),
            }
        }
        let kept = pairs.into_iter().flatten().chain((!properties.is_null()).then_some(0)).collect();
        Buffer::create(Context::retain(context)?, kept, flags, size, host)
    })
}

unsafe extern "C" fn create_sub_buffer(
    buffer: cl_mem,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: *const c_void,
    code: *mut cl_int,
) -> cl_mem {
    object("clCreateSubBuffer", code, || {
        match (BUFFERS.get(buffer)?, kind, region.cast::<cl_buffer_region>().as_ref()) {
            (buffer, CL_BUFFER_CREATE_TYPE_REGION, Some(region)) => {
                buffer.create_part(flags, region.origin, region.size)
            }
            _ => fail!(CL_INVALID_VALUE, "a sub-buffer needs CL_BUFFER_CREATE_TYPE_REGION and a region"),
        }
    })
}

unsafe extern "C" fn info(
    handle: cl_mem,
    name: cl_mem_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status("clGetMemObjectInfo", || {
        let (buffer, answer) = (BUFFERS.get(handle)?, Answer { size, value, needed });
        let parent = buffer.parent.as_ref();
        match name {
            CL_MEM_TYPE => answer.with(CL_MEM_OBJECT_BUFFER),
            CL_MEM_FLAGS => answer.with(buffer.flags),
            CL_MEM_SIZE => answer.with(buffer.len()),
            CL_MEM_HOST_PTR => answer.with(buffer.host.get()),
            CL_MEM_MAP_COUNT => answer.with(buffer.mappings.lock().len() as cl_uint),
            CL_MEM_REFERENCE_COUNT => answer.with(BUFFERS.reference_count(handle)?),
            CL_MEM_CONTEXT => answer.with(buffer.context.handle()),
            CL_MEM_ASSOCIATED_MEMOBJECT => answer.with(parent.map_or(ptr::null_mut(), |parent| parent.0.handle.get())),
            CL_MEM_OFFSET => answer.with(parent.map_or(0, |parent| parent.1)),
            CL_MEM_USES_SVM_POINTER => {
                let kind = Allocation::containing(buffer.host.get()).map(|allocation| allocation.properties.kind);
                answer.with(cl_bool::from(kind == Some(Kind::Svm)))
            }
            CL_MEM_PROPERTIES => answer.with_all(&buffer.properties),
            _ => fail!(CL_INVALID_VALUE, "{name:#x} is not a query of buffers"),
        }
    })
}

unsafe extern "C" fn set_destructor(
    handle: cl_mem,
    callback: Option<unsafe extern "C" fn(cl_mem, *mut c_void)>,
    data: *mut c_void,
) -> cl_int {
    status("clSetMemObjectDestructorCallback", || {
        let buffer = BUFFERS.get(handle)?;
        let Some(callback) = callback else { fail!(CL_INVALID_VALUE, "the callback is null") };
        let (handle, data) = (buffer.handle, Opaque::new(data));
        buffer.destructors.lock().push(Box::new(move || callback(handle.get(), data.get())));
        Ok(())
    })
}

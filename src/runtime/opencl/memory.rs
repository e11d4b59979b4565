//! Memory on an OpenCL device: a buffer, or a range of shared virtual or unified shared memory.

use super::Queue;
use super::event::{Event, after};
use super::object::{ClResult, Named, Object, call, checked};
use super::usm::Usm;
use crate::error::{Result, invalid, unsupported};
use crate::gemm::MAX_ALIGNMENT;
use crate::runtime::LaunchOptions;
use crate::runtime::buffer::Region;
use crate::sim;
use opencl3::memory::{
    CL_MEM_ASSOCIATED_MEMOBJECT, CL_MEM_CONTEXT, CL_MEM_COPY_HOST_PTR, CL_MEM_FLAGS, CL_MEM_HOST_PTR,
    CL_MEM_OBJECT_BUFFER, CL_MEM_OFFSET, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_SIZE, CL_MEM_TYPE,
    CL_MEM_WRITE_ONLY, create_buffer, get_mem_object_info, release_mem_object, retain_mem_object,
};
use opencl3::types::{CL_BLOCKING, cl_kernel, cl_mem};
use std::{ffi::c_void, ptr};

#[derive(Debug)]
pub(in crate::runtime) struct Memory {
    handle: Handle,
    queue: Queue,
}

#[derive(Debug)]
enum Handle {
    Buffer(Object),
    Svm(usize),
    Usm(usize, Usm),
}

#[derive(Debug, Clone, Copy)]
pub(in crate::runtime) enum PointerKind {
    Svm,
    Usm,
}

fn at(address: usize) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address)
}

impl Memory {
    /// Zeros come with the buffer, because a command to write them would queue behind the caller's.
    pub fn new(queue: &Queue, bytes: usize, is_zeroed: bool) -> Result<(Self, Region)> {
        // OpenCL has no empty buffers.
        let size = bytes.max(1);
        let zeros = is_zeroed.then(|| sim::Buffer::new(size)).transpose()?;
        let (copy, host) = zeros.as_ref().map_or((0, ptr::null_mut()), |it| (CL_MEM_COPY_HOST_PTR, it.as_ptr().cast()));
        // SAFETY: the host pointer is null or has that many bytes, and the buffer is new.
        let object = unsafe {
            let memory = create_buffer(queue.context(), CL_MEM_READ_WRITE | copy, size, host);
            Object::own(memory.named(&format!("clCreateBuffer of {bytes} bytes"))?, release_mem_object)
        };
        let region = Region { bytes, ..region(queue, object.raw())? };
        Ok((Self { handle: Handle::Buffer(object), queue: queue.clone() }, region))
    }

    /// # Safety
    /// `memory` must be null or a live `cl_mem`.
    pub unsafe fn adopt(queue: &Queue, memory: cl_mem) -> Result<(Self, Region)> {
        if memory.is_null() {
            invalid!("the cl_mem is null");
        }
        // SAFETY: the caller's promise.
        let object = unsafe { Object::share(memory, retain_mem_object, release_mem_object) }?;
        Ok((Self { handle: Handle::Buffer(object), queue: queue.clone() }, region(queue, memory)?))
    }

    /// # Safety
    /// The range must be memory of that kind whenever it is used.
    pub unsafe fn at_pointer(queue: &Queue, kind: PointerKind, start: usize, bytes: usize) -> Result<(Self, Region)> {
        let handle = match kind {
            PointerKind::Svm if queue.svm_capabilities()? == 0 => {
                unsupported!("this device's driver has no shared virtual memory")
            }
            PointerKind::Svm => Handle::Svm(if bytes == 0 { 0 } else { start }),
            PointerKind::Usm if bytes == 0 => Handle::Usm(0, *queue.usm()?),
            PointerKind::Usm => {
                queue.usm()?.check_range(queue, start, bytes)?;
                Handle::Usm(start, *queue.usm()?)
            }
        };
        Ok((Self { handle, queue: queue.clone() }, Region::on_host(start, bytes)))
    }

    pub fn cl_mem(&self) -> Option<cl_mem> {
        if let Handle::Buffer(object) = &self.handle { Some(object.raw()) } else { None }
    }

    /// The caller holds the lock on `kernel`'s arguments.
    pub(super) fn set_as_argument(&self, kernel: cl_kernel, index: u32) -> ClResult<()> {
        match self.handle {
            Handle::Buffer(ref object) => {
                call!(clSetKernelArg(kernel, index, size_of::<cl_mem>(), ptr::from_ref(&object.raw()).cast()))
            }
            // Intel's driver skips a null pointer after an earlier one, even if a buffer was set between them.
            Handle::Svm(0) | Handle::Usm(0, _) => {
                call!(clSetKernelArg(kernel, index, size_of::<cl_mem>(), ptr::null()))
            }
            Handle::Svm(start) => call!(clSetKernelArgSVMPointer(kernel, index, at(start))),
            // SAFETY: the kernel is live.
            Handle::Usm(start, usm) => checked(unsafe { (usm.set_argument)(kernel, index, at(start)) }),
        }
    }

    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.queue.drain_if_out_of_order()?;
        let (queue, len, host) = (self.queue.raw(), bytes.len(), bytes.as_mut_ptr().cast());
        let (list, event) = (ptr::null(), ptr::null_mut());
        match self.handle {
            Handle::Buffer(ref object) => {
                call!(clEnqueueReadBuffer(queue, object.raw(), CL_BLOCKING, offset, len, host, 0, list, event))
                    .named("clEnqueueReadBuffer")
            }
            Handle::Svm(start) | Handle::Usm(start, _) => self.copy(host, at(start + offset), len),
        }
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.queue.drain_if_out_of_order()?;
        let (queue, len, host) = (self.queue.raw(), bytes.len(), bytes.as_ptr().cast());
        match self.handle {
            Handle::Buffer(ref object) => {
                let write = |count, list, event| {
                    call!(clEnqueueWriteBuffer(queue, object.raw(), CL_BLOCKING, offset, len, host, count, list, event))
                };
                // A blocking write may return once `bytes` can be reused, before another queue would see them.
                after(&[], true, write).named("clEnqueueWriteBuffer")?.expect("it was asked for").wait()
            }
            Handle::Svm(start) | Handle::Usm(start, _) => self.copy(at(start + offset), host, len),
        }
    }

    /// It blocks, so the driver is done with the host's side when it returns.
    fn copy(&self, to: *mut c_void, from: *const c_void, bytes: usize) -> Result<()> {
        let (queue, list, event) = (self.queue.raw(), ptr::null(), ptr::null_mut());
        match self.handle {
            // SAFETY: both ranges were checked.
            Handle::Usm(_, usm) => checked(unsafe { (usm.copy)(queue, CL_BLOCKING, to, from, bytes, 0, list, event) })
                .named("clEnqueueMemcpyINTEL"),
            _ => call!(clEnqueueSVMMemcpy(queue, CL_BLOCKING, to, from, bytes, 0, list, event))
                .named("clEnqueueSVMMemcpy"),
        }
    }

    /// Enqueues a fill of the first bytes with zeros, after the wait list. `queue` is the launch's device.
    pub fn clear(&self, bytes: usize, queue: &Queue, options: &LaunchOptions) -> Result<Event> {
        let (queue, zero) = (queue.chosen(options), ptr::from_ref(&0u32).cast());
        let pattern = if bytes.is_multiple_of(4) { 4 } else { 1 };
        let fill = |count, list, event| match self.handle {
            Handle::Buffer(ref object) => {
                call!(clEnqueueFillBuffer(queue, object.raw(), zero, pattern, 0, bytes, count, list, event))
            }
            Handle::Svm(start) => {
                call!(clEnqueueSVMMemFill(queue, at(start), zero, pattern, bytes, count, list, event))
            }
            // SAFETY: the range was checked, and the driver copies the pattern.
            Handle::Usm(start, usm) => {
                checked(unsafe { (usm.fill)(queue, at(start), zero, pattern, bytes, count, list, event) })
            }
        };
        let event = after(options.wait_list, true, fill).named("the fill of the workspace's counters")?;
        Ok(event.expect("it was asked for"))
    }
}

fn region(queue: &Queue, memory: cl_mem) -> Result<Region> {
    let info = |name| get_mem_object_info(memory, name).named("clGetMemObjectInfo");
    if info(CL_MEM_CONTEXT)?.to_ptr() != queue.context() as isize {
        invalid!("the cl_mem belongs to another context than the device's");
    }
    if info(CL_MEM_TYPE)?.to_uint() != CL_MEM_OBJECT_BUFFER {
        invalid!("the cl_mem is an image or a pipe, not a buffer");
    }
    let (bytes, flags) = (info(CL_MEM_SIZE)?.to_size(), info(CL_MEM_FLAGS)?.to_ulong());
    let place = match info(CL_MEM_HOST_PTR)?.to_ptr() as usize {
        0 => {
            let parent = info(CL_MEM_ASSOCIATED_MEMOBJECT)?.to_ptr() as usize;
            let space = if parent == 0 { memory as usize } else { parent };
            Region { space, ..Region::on_host(info(CL_MEM_OFFSET)?.to_size(), bytes) }
        }
        // The device may work in the host's memory, at the host's alignment.
        host => Region::on_host(host, bytes),
    };
    Ok(Region {
        alignment: place.alignment.min(1 << (queue.base_alignment() | MAX_ALIGNMENT).trailing_zeros()),
        readable: flags & CL_MEM_WRITE_ONLY == 0,
        writable: flags & CL_MEM_READ_ONLY == 0,
        ..place
    })
}

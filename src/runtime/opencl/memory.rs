//! An OpenCL buffer, and what the driver tells of its place.

use super::Queue;
use super::object::{Named, Object};
use crate::error::{Result, invalid};
use crate::gemm::MAX_ALIGNMENT;
use crate::runtime::buffer::Region;
use opencl3::command_queue::{enqueue_read_buffer, enqueue_write_buffer};
use opencl3::device::Device;
use opencl3::event::Event;
use opencl3::memory::{
    CL_MEM_ASSOCIATED_MEMOBJECT, CL_MEM_CONTEXT, CL_MEM_FLAGS, CL_MEM_HOST_PTR, CL_MEM_OBJECT_BUFFER, CL_MEM_OFFSET,
    CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_SIZE, CL_MEM_TYPE, CL_MEM_WRITE_ONLY, create_buffer,
    get_mem_object_info, release_mem_object, retain_mem_object,
};
use opencl3::types::{CL_BLOCKING, cl_mem};
use std::ptr;

#[derive(Debug)]
pub(in crate::runtime) struct Memory {
    object: Object,
    queue: Queue,
}

impl Memory {
    pub fn new(queue: &Queue, bytes: usize) -> Result<(Self, Region)> {
        // SAFETY: there is no host pointer, and the buffer is new. OpenCL has no empty buffers.
        let object = unsafe {
            let memory = create_buffer(queue.context(), CL_MEM_READ_WRITE, bytes.max(1), ptr::null_mut());
            Object::own(memory.named(&format!("clCreateBuffer of {bytes} bytes"))?, release_mem_object)
        };
        let memory = Self { object, queue: queue.clone() };
        let region = Region { bytes, ..memory.region()? };
        Ok((memory, region))
    }

    /// # Safety
    /// `memory` must be null or a live `cl_mem`.
    pub unsafe fn adopt(queue: &Queue, memory: cl_mem) -> Result<(Self, Region)> {
        if memory.is_null() {
            invalid!("the cl_mem is null");
        }
        // SAFETY: the caller's promise.
        let object = unsafe { Object::share(memory, retain_mem_object, release_mem_object) }?;
        let memory = Self { object, queue: queue.clone() };
        let region = memory.region()?;
        Ok((memory, region))
    }

    fn region(&self) -> Result<Region> {
        let info = |name| get_mem_object_info(self.raw(), name).named("clGetMemObjectInfo");
        if info(CL_MEM_CONTEXT)?.to_ptr() != self.queue.context() as isize {
            invalid!("the cl_mem belongs to another context than the device's");
        }
        if info(CL_MEM_TYPE)?.to_uint() != CL_MEM_OBJECT_BUFFER {
            invalid!("the cl_mem is an image or a pipe, not a buffer");
        }
        let (bytes, flags) = (info(CL_MEM_SIZE)?.to_size(), info(CL_MEM_FLAGS)?.to_ulong());
        let place = match info(CL_MEM_HOST_PTR)?.to_ptr() as usize {
            0 => {
                let parent = info(CL_MEM_ASSOCIATED_MEMOBJECT)?.to_ptr() as usize;
                let space = if parent == 0 { self.raw() as usize } else { parent };
                Region { space, ..Region::on_host(info(CL_MEM_OFFSET)?.to_size(), bytes) }
            }
            // The device may work in the host's memory, at the host's alignment.
            host => Region::on_host(host, bytes),
        };
        let base_bits = Device::new(self.queue.device()).mem_base_addr_align().named("clGetDeviceInfo")?;
        Ok(Region {
            alignment: place.alignment.min(1 << ((base_bits / 8) | MAX_ALIGNMENT).trailing_zeros()),
            readable: flags & CL_MEM_WRITE_ONLY == 0,
            writable: flags & CL_MEM_READ_ONLY == 0,
            ..place
        })
    }

    pub fn raw(&self) -> cl_mem {
        self.object.raw()
    }

    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let (queue, len, host) = (self.queue.raw(), bytes.len(), bytes.as_mut_ptr().cast());
        // SAFETY: the call blocks, so the driver is done with `bytes` when it returns.
        let event = unsafe { enqueue_read_buffer(queue, self.raw(), CL_BLOCKING, offset, len, host, 0, ptr::null()) };
        event.map(Event::new).map(drop).named("clEnqueueReadBuffer")
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let (queue, len, host) = (self.queue.raw(), bytes.len(), bytes.as_ptr().cast());
        // SAFETY: as in `read`.
        let event = unsafe { enqueue_write_buffer(queue, self.raw(), CL_BLOCKING, offset, len, host, 0, ptr::null()) };
        event.map(Event::new).map(drop).named("clEnqueueWriteBuffer")
    }
}

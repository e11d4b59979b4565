//! Shared virtual memory that the host can use between launches.
//!
//! Intel's driver has the fine-grained kind only on Gen9. The coarse-grained kind stays mapped, but for each launch.

use super::Queue;
use super::object::Named;
use crate::error::{Error, Result, unsupported};
use opencl3::command_queue::{enqueue_svm_map, enqueue_svm_unmap};
use opencl3::device::{CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_BUFFER};
use opencl3::event::Event;
use opencl3::memory::{
    CL_MAP_READ, CL_MAP_WRITE, CL_MEM_READ_WRITE, CL_MEM_SVM_FINE_GRAIN_BUFFER, svm_alloc, svm_free,
};
use opencl3::types::CL_BLOCKING;
use std::{ffi::c_void, ptr};

#[derive(Debug)]
pub(in crate::runtime) struct Svm {
    address: usize,
    bytes: usize,
    is_fine_grained: bool,
    queue: Queue,
}

impl Svm {
    pub fn new(queue: &Queue, bytes: usize) -> Result<Self> {
        let kinds = queue.svm_capabilities()?;
        if kinds & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER == 0 {
            unsupported!("debug memory is shared virtual memory, which this device's driver does not have");
        }
        let is_fine_grained = kinds & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0;
        let flags = CL_MEM_READ_WRITE | if is_fine_grained { CL_MEM_SVM_FINE_GRAIN_BUFFER } else { 0 };
        // It has no status, and these arguments are valid.
        let failed = |_| Error::OutOfMemory(format!("clSVMAlloc of {bytes} bytes failed"));
        // SAFETY: the context is live.
        let start = unsafe { svm_alloc(queue.context(), flags, bytes, 0) }.map_err(failed)?;
        let svm = Self { address: start.expose_provenance(), bytes, is_fine_grained, queue: queue.clone() };
        svm.give_to_host(queue).map(|()| svm)
    }

    pub fn as_ptr(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address)
    }

    pub(super) fn raw(&self) -> *mut c_void {
        self.as_ptr().cast()
    }

    pub(super) fn give_to_device(&self, queue: &Queue) -> Result<()> {
        if self.is_fine_grained {
            return Ok(());
        }
        // SAFETY: the memory is of the queue's context, and is mapped.
        let event = unsafe { enqueue_svm_unmap(queue.raw(), self.raw(), 0, ptr::null()) };
        event.map(Event::new).map(drop).named("clEnqueueSVMUnmap")?;
        queue.drain_if_out_of_order()
    }

    /// Waits for the queue's launches.
    pub(super) fn give_to_host(&self, queue: &Queue) -> Result<()> {
        if self.is_fine_grained {
            return queue.finish();
        }
        queue.drain_if_out_of_order()?;
        let access = CL_MAP_READ | CL_MAP_WRITE;
        // SAFETY: the memory is of the queue's context.
        let event =
            unsafe { enqueue_svm_map(queue.raw(), CL_BLOCKING, access, self.raw(), self.bytes, 0, ptr::null()) };
        event.map(Event::new).map(drop).named("clEnqueueSVMMap")
    }
}

impl Drop for Svm {
    fn drop(&mut self) {
        // `clSVMFree` waits for nothing. Nothing can be done about a failure.
        let _ = self.give_to_device(&self.queue).and_then(|()| self.queue.finish());
        // SAFETY: the memory is this object's own.
        let _ = unsafe { svm_free(self.queue.context(), self.raw()) };
    }
}

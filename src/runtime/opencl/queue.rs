//! An OpenCL device with a context and a queue.

use super::event::{Event, after};
use super::object::{Named, Object, call};
use super::usm::Usm;
use crate::error::{Result, invalid};
use crate::runtime::LaunchOptions;
use once_cell::sync::OnceCell;
use opencl3::command_queue::{
    CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE,
    CL_QUEUE_PROPERTIES, create_command_queue, finish, release_command_queue, retain_command_queue,
};
use opencl3::context::context::{CL_CONTEXT_PLATFORM, create_context, release_context, retain_context};
use opencl3::device::{CL_DEVICE_SVM_CAPABILITIES, Device, get_device_info, release_device, retain_device};
use opencl3::error_codes::CL_INVALID_VALUE;
use opencl3::types::{cl_command_queue, cl_context, cl_device_id};
use std::{ptr, sync::Arc};

#[derive(Debug, Clone)]
pub(in crate::runtime) struct Queue(Arc<Objects>);

/// In the order in which they are released.
#[derive(Debug)]
struct Objects {
    /// Apart from `queue`, so that only timed launches pay for profiling.
    profiled: OnceCell<Object>,
    queue: Object,
    context: Object,
    device: Object,
    is_in_order: bool,
    /// In bytes, of every buffer.
    base_alignment: u32,
    usm: OnceCell<Usm>,
}

impl Queue {
    /// With a new context.
    pub fn new(device: Device) -> Result<Self> {
        // With no platform named, the choice of one would be the loader's.
        let properties = [CL_CONTEXT_PLATFORM, device.platform().named("clGetDeviceInfo")? as isize, 0];
        let context = create_context(&[device.id()], properties.as_ptr(), None, ptr::null_mut());
        // SAFETY: the context is new, and the device is one that a platform listed.
        unsafe {
            let context = Object::own(context.named("clCreateContext")?, release_context);
            Self::adopt(context.raw(), device.id(), ptr::null_mut())
        }
    }

    /// A null `queue` stands for a new, in-order one.
    ///
    /// # Safety
    /// Each handle must be null or a live OpenCL object of its type.
    pub unsafe fn adopt(context: cl_context, device: cl_device_id, queue: cl_command_queue) -> Result<Self> {
        for (handle, name) in [(context, "cl_context"), (device, "cl_device_id")] {
            if handle.is_null() {
                invalid!("the {name} is null");
            }
        }
        // SAFETY: the caller's promise.
        let context = unsafe { Object::share(context, retain_context, release_context) }?;
        // SAFETY: as above.
        let device = unsafe { Object::share(device, retain_device, release_device) }?;
        let (queue, is_in_order) = if queue.is_null() {
            (create_queue(&context, &device, 0)?, true)
        } else {
            check_owners(queue, context.raw(), device.raw())?;
            let is_in_order = query(queue, CL_QUEUE_PROPERTIES)? & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
            // SAFETY: as above.
            (unsafe { Object::share(queue, retain_command_queue, release_command_queue) }?, is_in_order)
        };
        let base_alignment = Device::new(device.raw()).mem_base_addr_align().named("clGetDeviceInfo")? / 8;
        let (profiled, usm) = Default::default();
        Ok(Self(Arc::new(Objects { profiled, queue, context, device, is_in_order, base_alignment, usm })))
    }

    pub fn context(&self) -> cl_context {
        self.0.context.raw()
    }

    pub fn driver_version(&self) -> Option<String> {
        Device::new(self.device()).driver_version().ok()
    }

    pub fn finish(&self) -> Result<()> {
        finish(self.raw()).named("clFinish")
    }

    /// Comes before a blocking command, to make it follow all earlier ones on any kind of queue.
    pub(super) fn drain_if_out_of_order(&self) -> Result<()> {
        if self.0.is_in_order { Ok(()) } else { self.finish() }
    }

    /// The queue of a launch.
    pub fn chosen(&self, options: &LaunchOptions) -> cl_command_queue {
        options.queue.map_or(self.raw(), |queue| queue.raw())
    }

    pub fn check(&self, options: &LaunchOptions) -> Result<()> {
        let queue = self.chosen(options);
        if queue == self.raw() { Ok(()) } else { check_owners(queue, self.context(), self.device()) }
    }

    /// Whether a launch is on this queue, and can overlap no other on it.
    pub fn serializes(&self, options: &LaunchOptions) -> bool {
        self.0.is_in_order && self.chosen(options) == self.raw()
    }

    /// Stands for a launch with nothing to do, which must still pass its order on.
    pub fn mark(&self, options: &LaunchOptions) -> Result<Option<Event>> {
        if options.wait_list.is_empty() && !options.wants_event {
            return Ok(None);
        }
        let mark = |count, list, event| call!(clEnqueueMarkerWithWaitList(self.chosen(options), count, list, event));
        after(options.wait_list, options.wants_event, mark).named("clEnqueueMarkerWithWaitList")
    }

    pub(super) fn base_alignment(&self) -> u32 {
        self.0.base_alignment
    }

    pub(super) fn usm(&self) -> Result<&Usm> {
        self.0.usm.get_or_try_init(|| Usm::load(Device::new(self.device())))
    }

    pub(super) fn svm_capabilities(&self) -> Result<u64> {
        match get_device_info(self.device(), CL_DEVICE_SVM_CAPABILITIES) {
            // OpenCL 1.2 does not know the query.
            Err(CL_INVALID_VALUE) => Ok(0),
            answer => answer.map(u64::from).named("clGetDeviceInfo"),
        }
    }

    pub(super) fn device(&self) -> cl_device_id {
        self.0.device.raw()
    }

    pub(super) fn raw(&self) -> cl_command_queue {
        self.0.queue.raw()
    }

    /// A second queue, whose events carry times.
    pub(super) fn profiled(&self) -> Result<cl_command_queue> {
        let create = || create_queue(&self.0.context, &self.0.device, CL_QUEUE_PROFILING_ENABLE);
        self.0.profiled.get_or_try_init(create).map(Object::raw)
    }
}

/// An answer of 8 bytes.
fn query(queue: cl_command_queue, name: u32) -> Result<u64> {
    let mut answer = 0u64;
    call!(clGetCommandQueueInfo(queue, name, size_of::<u64>(), (&raw mut answer).cast(), ptr::null_mut()))
        .named("clGetCommandQueueInfo")?;
    Ok(answer)
}

/// Intel's driver enqueues a kernel on another context's queue, although the specification has an error for that.
fn check_owners(queue: cl_command_queue, context: cl_context, device: cl_device_id) -> Result<()> {
    for (name, owner, kind) in [(CL_QUEUE_CONTEXT, context, "context"), (CL_QUEUE_DEVICE, device, "device")] {
        if query(queue, name)? != owner as u64 {
            invalid!("the cl_command_queue belongs to another {kind}");
        }
    }
    Ok(())
}

fn create_queue(context: &Object, device: &Object, properties: u64) -> Result<Object> {
    // SAFETY: both objects are live, and the queue is new.
    unsafe {
        let queue = create_command_queue(context.raw(), device.raw(), properties).named("clCreateCommandQueue")?;
        Ok(Object::own(queue, release_command_queue))
    }
}

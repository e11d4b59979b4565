//! An OpenCL device with a context and an in-order queue.

use super::object::{Named, Object};
use crate::error::{Result, invalid, unsupported};
use once_cell::sync::OnceCell;
use opencl3::command_queue::{
    CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE,
    CL_QUEUE_PROPERTIES, create_command_queue, finish, get_command_queue_info, release_command_queue,
    retain_command_queue,
};
use opencl3::context::context::{create_context, release_context, retain_context};
use opencl3::device::{Device, release_device, retain_device};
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
}

impl Queue {
    /// With a new context.
    pub fn new(device: Device) -> Result<Self> {
        let context = create_context(&[device.id()], ptr::null(), None, ptr::null_mut()).named("clCreateContext")?;
        // SAFETY: the context is new, and the device is one that a platform listed.
        let (context, device) = unsafe {
            (Object::own(context, release_context), Object::share(device.id(), retain_device, release_device)?)
        };
        let queue = create_queue(&context, &device, 0)?;
        Ok(Self(Arc::new(Objects { profiled: OnceCell::new(), queue, context, device })))
    }

    /// # Safety
    /// Each handle must be null or a live OpenCL object of its type.
    pub unsafe fn adopt(context: cl_context, device: cl_device_id, queue: cl_command_queue) -> Result<Self> {
        for (handle, name) in [(context, "cl_context"), (device, "cl_device_id"), (queue, "cl_command_queue")] {
            if handle.is_null() {
                invalid!("the {name} is null");
            }
        }
        let info = |name| get_command_queue_info(queue, name).named("clGetCommandQueueInfo");
        for (name, handle, kind) in [(CL_QUEUE_CONTEXT, context, "context"), (CL_QUEUE_DEVICE, device, "device")] {
            if info(name)?.to_ptr() != handle as isize {
                invalid!("the cl_command_queue belongs to another {kind} than the one given");
            }
        }
        // Reads rely on the order to follow launches, and so does a kernel's one workspace.
        if info(CL_QUEUE_PROPERTIES)?.to_ulong() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            unsupported!("an out-of-order cl_command_queue is not supported; give an in-order one");
        }
        // SAFETY: the caller's promise.
        let objects = unsafe {
            Objects {
                profiled: OnceCell::new(),
                queue: Object::share(queue, retain_command_queue, release_command_queue)?,
                context: Object::share(context, retain_context, release_context)?,
                device: Object::share(device, retain_device, release_device)?,
            }
        };
        Ok(Self(Arc::new(objects)))
    }

    pub fn context(&self) -> cl_context {
        self.0.context.raw()
    }

    pub fn finish(&self) -> Result<()> {
        finish(self.raw()).named("clFinish")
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

fn create_queue(context: &Object, device: &Object, properties: u64) -> Result<Object> {
    // SAFETY: both objects are live, and the queue is new.
    unsafe {
        let queue = create_command_queue(context.raw(), device.raw(), properties).named("clCreateCommandQueue")?;
        Ok(Object::own(queue, release_command_queue))
    }
}

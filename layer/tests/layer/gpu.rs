//! Short forms of the OpenCL calls that tests make. They are the C calls, so that tests can make wrong ones too.
//!
//! Each test has its own process, and releases objects only where that is what it tests.

use cl3::{context, device, platform, program};
use opencl_sys::*;
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

/// Calls a function of the loader.
macro_rules! cl {
    ($function:ident($($argument:expr),* $(,)?)) => {
        cl3::load_library().as_ref().unwrap().$function($($argument),*).unwrap()
    };
}

/// Calls one that must succeed.
macro_rules! ok {
    ($function:ident $arguments:tt) => {
        assert_eq!($crate::gpu::cl!($function $arguments), 0, stringify!($function))
    };
}

/// Calls one that takes a pointer to its status last.
macro_rules! create {
    ($function:ident($($argument:expr),*)) => {{
        let mut code = 1;
        let object = $crate::gpu::cl!($function($($argument,)* &mut code));
        assert_eq!(object.is_null(), code != 0, stringify!($function));
        if code == 0 { Ok(object) } else { Err(code) }
    }};
}

/// Asks for one value, given the arguments up to the query's name.
macro_rules! query {
    ($function:ident($($argument:expr),*) as $type:ty) => {{
        let (mut value, mut size) = (<$type>::default(), 0);
        $crate::gpu::ok!($function($($argument,)* size_of::<$type>(), (&raw mut value).cast(), &mut size));
        assert_eq!(size, size_of::<$type>());
        value
    }};
}

/// Enqueues a command after a list of events, and gives its event.
macro_rules! enqueue {
    ($function:ident($($argument:expr),*)) => { $crate::gpu::enqueue!($function($($argument),*) after []) };
    ($function:ident($($argument:expr),*) after $waits:expr) => {
        $crate::gpu::with_events(&$waits, |count, waits, event| {
            $crate::gpu::cl!($function($($argument,)* count, waits, event))
        })
    };
}

pub(crate) use {cl, create, enqueue, ok, query};

pub fn with_events(
    waits: &[cl_event],
    call: impl FnOnce(cl_uint, *const cl_event, *mut cl_event) -> cl_int,
) -> Result<cl_event, cl_int> {
    let mut event = null_mut();
    let code = call(waits.len() as cl_uint, if waits.is_empty() { null() } else { waits.as_ptr() }, &mut event);
    assert_eq!(event.is_null(), code != CL_SUCCESS);
    if code == CL_SUCCESS { Ok(event) } else { Err(code) }
}

pub fn input<T>(values: &[T]) -> *const c_void {
    values.as_ptr().cast()
}

pub fn output<T>(values: &mut [T]) -> *mut c_void {
    values.as_mut_ptr().cast()
}

pub fn status_of(event: cl_event) -> cl_int {
    query!(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS) as cl_int)
}

pub fn set_arg<T>(kernel: cl_kernel, index: cl_uint, value: T) {
    ok!(clSetKernelArg(kernel, index, size_of::<T>(), input(&[value])));
}

pub fn kernel(program: cl_program, name: &str) -> cl_kernel {
    let name = CString::new(name).unwrap();
    create!(clCreateKernel(program, name.as_ptr())).unwrap()
}

/// A context on the only device, with an in-order queue.
pub struct Gpu {
    pub platform: cl_platform_id,
    pub device: cl_device_id,
    pub context: cl_context,
    pub queue: cl_command_queue,
}

// SAFETY: OpenCL objects may be used from any thread.
unsafe impl Sync for Gpu {}

impl Gpu {
    pub fn open() -> Self {
        let platform = platform::get_platform_ids().unwrap()[0];
        let device = device::get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap()[0];
        let context = context::create_context(&[device], null(), None, null_mut()).unwrap();
        Self { platform, device, context, queue: create!(clCreateCommandQueue(context, device, 0)).unwrap() }
    }

    /// The same context with another queue.
    pub fn with_queue(&self, properties: cl_command_queue_properties) -> Self {
        let list = [CL_QUEUE_PROPERTIES.into(), properties, 0];
        let queue = create!(clCreateCommandQueueWithProperties(self.context, self.device, list.as_ptr())).unwrap();
        Self { queue, ..*self }
    }

    pub fn has(&self, extension: &str) -> bool {
        let extensions = String::from(device::get_device_info(self.device, CL_DEVICE_EXTENSIONS).unwrap());
        extensions.split(' ').any(|name| name == extension)
    }

    pub fn buffer<T>(&self, values: &[T]) -> cl_mem {
        create!(clCreateBuffer(self.context, CL_MEM_COPY_HOST_PTR, size_of_val(values), input(values).cast_mut()))
            .unwrap()
    }

    pub fn read<T: Clone + Default>(&self, buffer: cl_mem) -> Vec<T> {
        let size = query!(clGetMemObjectInfo(buffer, CL_MEM_SIZE) as usize);
        let mut values = vec![T::default(); size / size_of::<T>()];
        ok!(clEnqueueReadBuffer(self.queue, buffer, CL_TRUE, 0, size, output(&mut values), 0, null(), null_mut()));
        values
    }

    pub fn fill(&self, buffer: cl_mem, value: u32, waits: &[cl_event]) -> cl_event {
        let size = query!(clGetMemObjectInfo(buffer, CL_MEM_SIZE) as usize);
        enqueue!(clEnqueueFillBuffer(self.queue, buffer, input(&[value]), 4, 0, size) after waits).unwrap()
    }

    pub fn user_event(&self) -> cl_event {
        create!(clCreateUserEvent(self.context)).unwrap()
    }

    pub fn build(&self, source: &str, options: &str) -> cl_program {
        let program = program::create_program_with_source(self.context, &[source]).unwrap();
        if program::build_program(program, &[self.device], &CString::new(options).unwrap(), None, null_mut()).is_err() {
            panic!("{}", program::get_program_build_info(program, self.device, CL_PROGRAM_BUILD_LOG).unwrap());
        }
        program
    }

    /// An empty `local` leaves the choice to the driver.
    pub fn launch(&self, kernel: cl_kernel, global: &[usize], local: &[usize]) -> Result<cl_event, cl_int> {
        let local = if local.is_empty() { null() } else { local.as_ptr() };
        enqueue!(clEnqueueNDRangeKernel(self.queue, kernel, global.len() as cl_uint, null(), global.as_ptr(), local))
    }
}

//! A binary that the driver has built, and its launches.

use super::object::{ClResult, Named, Object};
use super::{Memory, Queue, Svm};
use crate::binary::{Binary, Format};
use crate::error::{Error, Result};
use crate::gemm::{Argument, LaunchPlan};
use crate::runtime::{Arguments, KernelArgument};
use opencl3::error_codes::{CL_SUCCESS, DLOPEN_FUNCTION_NOT_AVAILABLE};
use opencl3::event::Event;
use opencl3::kernel::{create_kernel, release_kernel, set_kernel_arg, set_kernel_arg_svm_pointer};
use opencl3::program::{
    CL_PROGRAM_BUILD_LOG, build_program, create_program_with_binary, get_program_build_info, release_program,
};
use opencl3::types::{cl_command_queue, cl_event, cl_kernel};
use parking_lot::Mutex;
use std::{borrow::Cow, ffi::CString, ptr, time::Duration};

pub(in crate::runtime) struct Program {
    /// `clSetKernelArg` is not thread safe, and the enqueue is what captures the arguments.
    launcher: Mutex<Launcher>,
    /// One serves every launch, because the queue runs them in order.
    workspace: Option<Memory>,
    program: Object,
    name: CString,
    queue: Queue,
}

struct Launcher {
    kernel: Object,
    /// The bits that each scalar argument holds, so that only those which change cost a call.
    scalars: Vec<Option<u64>>,
}

impl Program {
    pub fn new(queue: &Queue, binary: &Binary, workspace_bytes: u64) -> Result<Self> {
        let program = build(queue, binary)?;
        let name =
            CString::new(&*binary.kernel_name).map_err(|error| Error::Invalid(format!("kernel name: {error}")))?;
        let launcher = Mutex::new(Launcher { kernel: kernel_of(&program, &name)?, scalars: Vec::new() });
        let workspace = (workspace_bytes > 0).then(|| Memory::new(queue, workspace_bytes as usize)).transpose()?;
        Ok(Self { launcher, workspace: workspace.map(|(memory, _)| memory), program, name, queue: queue.clone() })
    }

    pub fn create_kernel(&self) -> Result<cl_kernel> {
        kernel_of(&self.program, &self.name).map(Object::into_raw)
    }

    pub fn launch(&self, plan: &LaunchPlan, arguments: &Arguments) -> Result<()> {
        let mut launcher = self.launcher.lock();
        launcher.set_arguments(plan, arguments, self.workspace.as_ref()).named("clSetKernelArg")?;
        launcher.enqueue(self.queue.raw(), [&plan.global, &plan.local], None)
    }

    /// The arguments have been checked against the kernel's. A launch with debug memory has ended when this returns.
    pub fn enqueue(&self, global: [usize; 3], local: [usize; 3], arguments: &[KernelArgument]) -> Result<()> {
        let mut launcher = self.launcher.lock();
        launcher.scalars.clear();
        let mut shared: Vec<&Svm> = Vec::new();
        for (index, argument) in (0..).zip(arguments) {
            let kernel = launcher.kernel.raw();
            // SAFETY: each value has the bytes that it says, and `launcher` is the lock.
            let set = |bytes, value: *const u8| unsafe { set_kernel_arg(kernel, index, bytes, value.cast()) };
            match *argument {
                KernelArgument::Buffer(buffer) => {
                    set(size_of::<usize>(), buffer.cl_mem().map_or(0, <*mut _>::addr).to_ne_bytes().as_ptr())
                }
                KernelArgument::Null => set(size_of::<usize>(), ptr::null()),
                KernelArgument::Value(bytes) => set(bytes.len(), bytes.as_ptr()),
                KernelArgument::Local(bytes) => set(bytes, ptr::null()),
                KernelArgument::Debug(memory) => {
                    let svm = memory.svm().expect("its device was checked");
                    if !shared.iter().any(|&known| ptr::eq(known, svm)) {
                        shared.push(svm);
                    }
                    // SAFETY: as above.
                    unsafe { set_kernel_arg_svm_pointer(kernel, index, svm.raw()) }
                }
            }
            .named("clSetKernelArg")?;
        }
        shared.iter().try_for_each(|svm| svm.give_to_device(&self.queue))?;
        let enqueued = launcher.enqueue(self.queue.raw(), [&global, &local], None);
        enqueued.and(shared.iter().try_for_each(|svm| svm.give_to_host(&self.queue)))
    }

    pub fn time(&self, plan: &LaunchPlan, arguments: &Arguments) -> Result<Duration> {
        // Held to the end, so that no launch on the other queue shares the workspace.
        let mut launcher = self.launcher.lock();
        self.queue.finish()?;
        launcher.set_arguments(plan, arguments, self.workspace.as_ref()).named("clSetKernelArg")?;
        let mut event = ptr::null_mut();
        launcher.enqueue(self.queue.profiled()?, [&plan.global, &plan.local], Some(&mut event))?;
        let event = Event::new(event);
        event.wait().named("clWaitForEvents")?;
        let [start, end] = [event.profiling_command_start(), event.profiling_command_end()]
            .map(|time| time.named("clGetEventProfilingInfo"));
        Ok(Duration::from_nanos(end?.saturating_sub(start?)))
    }
}

impl Launcher {
    fn set_arguments(&mut self, plan: &LaunchPlan, arguments: &Arguments, workspace: Option<&Memory>) -> ClResult<()> {
        self.scalars.resize(plan.arguments.len(), None);
        for (index, (argument, held)) in plan.arguments.iter().zip(&mut self.scalars).enumerate() {
            // A buffer is always set: a new one may have the handle of one that was released.
            let (bits, bytes, is_scalar) = match *argument {
                Argument::Buffer(operand) => (arguments.buffer(operand).cl_mem().map_or(0, |raw| raw as u64), 8, false),
                Argument::Workspace => (workspace.map_or(0, |memory| memory.raw() as u64), 8, false),
                Argument::U64(value) => (value, 8, true),
                Argument::S32(value) => (value as u64, 4, true),
                Argument::F32(value) => (value.to_bits().into(), 4, true),
            };
            if *held != Some(bits) {
                *held = None;
                // SAFETY: the value has at least `bytes` bytes, and `&mut self` is the lock.
                unsafe { set_kernel_arg(self.kernel.raw(), index as u32, bytes, bits.to_le_bytes().as_ptr().cast()) }?;
                *held = is_scalar.then_some(bits);
            }
        }
        Ok(())
    }

    /// Calls the driver itself, because opencl3's wrapper asks for an event on every launch.
    fn enqueue(
        &mut self,
        queue: cl_command_queue,
        sizes: [&[usize; 3]; 2],
        event: Option<&mut cl_event>,
    ) -> Result<()> {
        let [global, local] = sizes.map(|size| size.as_ptr());
        let event = event.map_or(ptr::null_mut(), ptr::from_mut);
        let status = cl3::load_library().as_ref().ok().and_then(|driver| {
            driver.clEnqueueNDRangeKernel(
                queue,
                self.kernel.raw(),
                3,
                ptr::null(),
                global,
                local,
                0,
                ptr::null(),
                event,
            )
        });
        match status.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
            CL_SUCCESS => Ok(()),
            status => Err(status).named("clEnqueueNDRangeKernel"),
        }
    }
}

fn build(queue: &Queue, binary: &Binary) -> Result<Object> {
    // PTX is a C string to NVIDIA's driver.
    let bytes: Cow<[u8]> = match binary.format {
        Format::Ptx => [&binary.bytes[..], b"\0"].concat().into(),
        Format::Zebin => (&binary.bytes).into(),
    };
    let devices = [queue.device()];
    // SAFETY: the device is of this context, and the program is new.
    let program = unsafe {
        let program = create_program_with_binary(queue.context(), &devices, &[&bytes]);
        Object::own(program.named("clCreateProgramWithBinary")?, release_program)
    };
    build_program(program.raw(), &devices, c"", None, ptr::null_mut()).named("clBuildProgram").map_err(|error| {
        let log = get_program_build_info(program.raw(), devices[0], CL_PROGRAM_BUILD_LOG);
        Error::Runtime(format!("{error}: {}", log.map(String::from).unwrap_or_default().trim()))
    })?;
    Ok(program)
}

fn kernel_of(program: &Object, name: &CString) -> Result<Object> {
    let kernel = create_kernel(program.raw(), name).named("clCreateKernel")?;
    // SAFETY: the kernel is new.
    Ok(unsafe { Object::own(kernel, release_kernel) })
}

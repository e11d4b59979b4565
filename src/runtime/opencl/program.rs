//! A binary that the driver has built, and its launches.

use super::event::{Event, after};
use super::object::{Named, Object, call};
use super::{Queue, Svm};
use crate::binary::{Binary, Format};
use crate::error::{Error, Result, unsupported};
use crate::runtime::{KernelArgument, LaunchOptions, QueueRef};
use opencl3::kernel::{create_kernel, release_kernel};
use opencl3::program::{
    CL_PROGRAM_BUILD_LOG, build_program, create_program_with_binary, get_program_build_info, release_program,
};
use opencl3::types::{cl_kernel, cl_mem};
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::{borrow::Cow, ffi::CString, ptr, time::Duration};

pub(in crate::runtime) struct Program {
    /// `clSetKernelArg` is not thread safe, and the enqueue is what captures the arguments.
    launcher: Mutex<Launcher>,
    program: Object,
    name: CString,
    queue: Queue,
}

pub(in crate::runtime) struct Launcher {
    kernel: Object,
    /// The bits that each scalar argument holds, so that only those which change cost a call.
    scalars: Box<[Option<u64>]>,
}

/// The global and the local size.
pub(in crate::runtime) type Ranges<'a> = [&'a [usize; 3]; 2];

impl Program {
    pub fn new(queue: &Queue, binary: &Binary) -> Result<Self> {
        let program = build(queue, binary)?;
        let name =
            CString::new(&*binary.kernel_name).map_err(|error| Error::Invalid(format!("kernel name: {error}")))?;
        let launcher =
            Launcher { kernel: kernel_of(&program, &name)?, scalars: vec![None; binary.signature.len()].into() };
        Ok(Self { launcher: Mutex::new(launcher), program, name, queue: queue.clone() })
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    pub fn create_kernel(&self) -> Result<cl_kernel> {
        kernel_of(&self.program, &self.name).map(Object::into_raw)
    }

    /// Enqueues the kernel, with the arguments that `set` gives it.
    #[inline]
    pub fn launch(
        &self,
        [global, local]: Ranges,
        options: &LaunchOptions,
        set: impl FnOnce(&mut Launcher) -> Result<()>,
    ) -> Result<Option<Event>> {
        let mut launcher = self.launcher.lock();
        set(&mut launcher)?;
        let (queue, kernel) = (self.queue.chosen(options), launcher.kernel.raw());
        let (offset, global, local) = (ptr::null(), global.as_ptr(), local.as_ptr());
        let enqueue = |count, list, event| {
            call!(clEnqueueNDRangeKernel(queue, kernel, 3, offset, global, local, count, list, event))
        };
        after(options.wait_list, options.wants_event, enqueue).named("clEnqueueNDRangeKernel")
    }

    /// The arguments have been checked against the kernel's. A launch with debug memory has ended when this returns.
    pub fn enqueue(
        &self,
        ranges: Ranges,
        arguments: &[KernelArgument],
        options: &LaunchOptions,
    ) -> Result<Option<Event>> {
        let mut shared = SmallVec::<[&Svm; 2]>::new();
        for argument in arguments {
            if let KernelArgument::Debug(memory) = argument
                && !shared.iter().any(|&known| ptr::eq(known, memory.svm()))
            {
                shared.push(memory.svm());
            }
        }
        if !shared.is_empty() && self.queue.chosen(options) != self.queue.raw() {
            unsupported!("a launch with debug memory must be on the device's own queue");
        }
        let given = shared.iter().try_for_each(|svm| svm.give_to_device(&self.queue));
        let set = |launcher: &mut Launcher| (0..).zip(arguments).try_for_each(|(index, &it)| launcher.set(index, it));
        let enqueued = given.and_then(|()| self.launch(ranges, options, set));
        let returned = shared.iter().try_for_each(|svm| svm.give_to_host(&self.queue));
        enqueued.and_then(|event| returned.map(|()| event))
    }

    /// Runs the kernel alone, on a queue that records times.
    pub fn time(&self, ranges: Ranges, set: impl FnOnce(&mut Launcher) -> Result<()>) -> Result<Duration> {
        self.queue.finish()?;
        // SAFETY: the queue lives as long as `self`.
        let queue = unsafe { QueueRef::new(self.queue.profiled()?) };
        let options = LaunchOptions { queue, wants_event: true, ..LaunchOptions::default() };
        let event = self.launch(ranges, &options, set)?.expect("it was asked for");
        event.wait()?;
        event.duration()
    }
}

impl Launcher {
    /// Most of a launch's arguments are scalars that have not changed, which cost only this comparison.
    #[inline(always)]
    pub fn set(&mut self, index: u32, argument: KernelArgument) -> Result<()> {
        let bits = match argument {
            KernelArgument::Value(&[a, b, c, d]) => Some(u32::from_ne_bytes([a, b, c, d]).into()),
            KernelArgument::Value(bytes) => bytes.try_into().ok().map(u64::from_ne_bytes),
            // A buffer is always set: a new one may have the handle of one that was released.
            _ => None,
        };
        if bits.is_some() && self.scalars[index as usize] == bits { Ok(()) } else { self.change(index, argument, bits) }
    }

    fn change(&mut self, index: u32, argument: KernelArgument, bits: Option<u64>) -> Result<()> {
        let kernel = self.kernel.raw();
        let outcome = match argument {
            KernelArgument::Buffer(buffer) => buffer.memory().set_as_argument(kernel, index),
            KernelArgument::Debug(memory) => call!(clSetKernelArgSVMPointer(kernel, index, memory.svm().raw())),
            KernelArgument::Null => call!(clSetKernelArg(kernel, index, size_of::<cl_mem>(), ptr::null())),
            KernelArgument::Local(bytes) => call!(clSetKernelArg(kernel, index, bytes, ptr::null())),
            KernelArgument::Value(bytes) => call!(clSetKernelArg(kernel, index, bytes.len(), bytes.as_ptr().cast())),
        };
        self.scalars[index as usize] = bits.filter(|_| outcome.is_ok());
        outcome.named("clSetKernelArg")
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
    match build_program(program.raw(), &devices, c"", None, ptr::null_mut()).named("clBuildProgram") {
        Err(Error::Runtime(failure)) => {
            let log = get_program_build_info(program.raw(), devices[0], CL_PROGRAM_BUILD_LOG);
            let message = format!("{failure}: {}", log.map(String::from).unwrap_or_default().trim());
            // NVIDIA's drivers differ in how much shared memory a kernel may declare, and a smaller kernel may fit.
            let is_too_large = message.contains("too much shared data");
            Err(if is_too_large { Error::OutOfRegisters(message) } else { Error::Runtime(message) })
        }
        built => built.map(|()| program),
    }
}

fn kernel_of(program: &Object, name: &CString) -> Result<Object> {
    let kernel = create_kernel(program.raw(), name).named("clCreateKernel")?;
    // SAFETY: the kernel is new.
    Ok(unsafe { Object::own(kernel, release_kernel) })
}

//! Any binary, loaded on a device and launched with any arguments.

use super::opencl::Program;
use super::{Buffer, DebugMemory, Device, LaunchOptions, Launched};
use crate::binary::{Binary, Slot};
use crate::error::{Result, invalid, unsupported};
use crate::logging::report;
use crate::sim::{self, Arg, Stats, timing};
use crate::target::{Arch, Target};
use opencl3::types::cl_kernel;
use std::{fmt, sync::Arc};

/// One argument of a launch.
#[derive(Debug, Clone, Copy)]
pub enum KernelArgument<'a> {
    Buffer(&'a Buffer),
    Debug(&'a DebugMemory),
    /// A null pointer to global memory.
    Null,
    /// A scalar's bytes.
    Value(&'a [u8]),
    /// A pointer to this many bytes of shared local memory.
    Local(usize),
}

#[derive(Clone)]
pub struct LoadedKernel(Arc<State>);

struct State {
    device: Device,
    binary: Binary,
    code: Code,
}

pub(super) enum Code {
    Simulator(sim::Kernel),
    OpenCl(Box<Program>),
}

impl LoadedKernel {
    pub fn new(device: &Device, binary: Binary) -> Result<Self> {
        let (wanted, present) = (&binary.target, device.target());
        if wanted.arch != present.arch {
            invalid!("the kernel is for {}, but the device ({}) is {}", wanted.arch, device.name(), present.arch);
        }
        if wanted.has_systolic && !present.has_systolic {
            invalid!("the kernel is for a GPU with a systolic array, but {} has none", device.name());
        }
        if wanted.has_int64() && !present.has_int64() {
            invalid!("the kernel is for a stepping with 64-bit integers, but {} is an earlier one", device.name());
        }
        if wanted.has_legacy_addressing != present.has_legacy_addressing {
            let [wanted, present] = [wanted, present].map(|it| if it.has_legacy_addressing { "off" } else { "on" });
            invalid!("the kernel has efficient 64-bit addressing {wanted}, but {} has it {present}", device.name());
        }
        // The driver itself compares only the generation. Errata and instructions differ among these products.
        let is_released = |it: &Target| matches!(it.release, 10 | 11);
        let lacks_features = wanted.arch == Arch::Xe3p && is_released(present) && !is_released(wanted);
        if wanted.is_dg2() != present.is_dg2() || lacks_features {
            let [wanted, present] = [wanted, present].map(|it| format!("release {} of {}", it.release, it.arch));
            invalid!("the kernel is for {wanted}, but the device ({}) is {present}", device.name());
        }
        let code = match device.queue() {
            Some(queue) => Code::OpenCl(Box::new(Program::new(queue, &binary)?)),
            None => Code::Simulator(sim::Program::load(&binary.bytes)?.kernel(&binary.kernel_name)?),
        };
        Ok(Self(Arc::new(State { device: device.clone(), binary, code })))
    }

    pub fn device(&self) -> &Device {
        &self.0.device
    }

    pub fn binary(&self) -> &Binary {
        &self.0.binary
    }

    /// A new `cl_kernel`, which the caller releases. Its arguments are its own, so setting them disturbs no launch.
    pub fn create_cl_kernel(&self) -> Result<cl_kernel> {
        self.program("a cl_kernel")?.create_kernel()
    }

    /// Enqueues `global` work-items in groups of `local` on a GPU, and returns `None`. On the simulator it runs them,
    /// and returns their counts.
    pub fn launch(&self, global: [usize; 3], local: [usize; 3], arguments: &[KernelArgument]) -> Result<Option<Stats>> {
        Ok(self.launch_with(global, local, arguments, &LaunchOptions::default())?.stats)
    }

    /// As [`Self::launch`], on any queue and with events. A workspace in `options` is not used.
    pub fn launch_with(
        &self,
        global: [usize; 3],
        local: [usize; 3],
        arguments: &[KernelArgument],
        options: &LaunchOptions,
    ) -> Result<Launched> {
        self.check(global, local, arguments)?;
        self.device().check_options(options)?;
        report!(
            Debug,
            "launch of {} on {}: {global:?} in groups of {local:?}",
            self.binary().kernel_name,
            self.device()
        );
        match self.code() {
            _ if global.contains(&0) => self.device().launch_nothing(options),
            Code::OpenCl(program) => program.enqueue([&global, &local], arguments, options).map(Launched::from),
            Code::Simulator(kernel) => {
                Ok(kernel.run(&sim::Launch::new(global, local, arguments.iter().map(simulated).collect()))?.into())
            }
        }
    }

    /// What a timing model says of a launch on the simulator. No buffer changes.
    pub fn model(
        &self,
        model: &timing::Model,
        global: [usize; 3],
        local: [usize; 3],
        arguments: &[KernelArgument],
    ) -> Result<timing::Report> {
        self.check(global, local, arguments)?;
        model.run(self.simulated_code()?, &sim::Launch::new(global, local, arguments.iter().map(simulated).collect()))
    }

    pub(super) fn simulated_code(&self) -> Result<&sim::Kernel> {
        match self.code() {
            Code::Simulator(kernel) => Ok(kernel),
            Code::OpenCl(_) => unsupported!("modelling a launch needs the simulator, but this is {}", self.device()),
        }
    }

    pub(super) fn code(&self) -> &Code {
        &self.0.code
    }

    pub(super) fn program(&self, purpose: &str) -> Result<&Program> {
        match self.code() {
            Code::OpenCl(program) => Ok(program),
            Code::Simulator(_) => unsupported!("{purpose} needs an OpenCL device, but this is {}", self.device()),
        }
    }

    pub(crate) fn check_argument_count(&self, count: usize) -> Result<()> {
        let Binary { kernel_name: name, signature, .. } = self.binary();
        if count != signature.len() {
            invalid!("kernel {name} takes {} arguments, but {count} were given", signature.len());
        }
        Ok(())
    }

    /// A driver would take a scalar for a buffer's handle, and tells a wrong size by a number alone.
    fn check(&self, global: [usize; 3], local: [usize; 3], arguments: &[KernelArgument]) -> Result<()> {
        let Binary { kernel_name: name, signature, work_group, .. } = self.binary();
        if let Some(required) = work_group.filter(|required| required.map(|size| size as usize) != local) {
            invalid!("the work-group size is {local:?}, but kernel {name} requires {required:?}");
        }
        if (0..3).any(|axis| local[axis] == 0 || !global[axis].is_multiple_of(local[axis])) {
            invalid!("the global size {global:?} is not a multiple of the work-group size {local:?}");
        }
        self.check_argument_count(arguments.len())?;
        for (index, (argument, &wanted)) in arguments.iter().zip(signature).enumerate() {
            let (given, owner) = match *argument {
                KernelArgument::Buffer(buffer) => (Slot::Buffer, Some(buffer.device())),
                KernelArgument::Debug(memory) => (Slot::Buffer, Some(memory.device())),
                KernelArgument::Null => (Slot::Buffer, None),
                KernelArgument::Value(bytes) => (Slot::Value(bytes.len()), None),
                KernelArgument::Local(0) => invalid!("argument {index} of kernel {name} has no bytes of local memory"),
                KernelArgument::Local(_) => (Slot::Local, None),
            };
            if given != wanted {
                invalid!("argument {index} of kernel {name} is {wanted}, but {given} was given");
            }
            if let Some(owner) = owner.filter(|owner| !self.device().shares_memory_with(owner)) {
                invalid!("argument {index} of kernel {name} belongs to another device ({owner})");
            }
        }
        Ok(())
    }
}

pub(super) fn simulated(argument: &KernelArgument) -> Arg {
    match *argument {
        KernelArgument::Buffer(buffer) => buffer.simulated().into(),
        KernelArgument::Debug(memory) => memory.simulated().into(),
        KernelArgument::Null => Arg::Null,
        KernelArgument::Value(bytes) => Arg::Value(bytes.into()),
        KernelArgument::Local(bytes) => Arg::Local(bytes),
    }
}

impl fmt::Debug for LoadedKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LoadedKernel({} on {})", self.binary().kernel_name, self.device())
    }
}

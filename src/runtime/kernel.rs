//! A GEMM kernel that is loaded on a device.

use super::buffer::Storage;
use super::loaded::Code;
use super::{Arguments, Device, LoadedKernel};
use crate::binary::Binary;
use crate::error::{Result, unsupported};
use crate::gemm::{Argument, Desc, LaunchPlan};
use crate::sim::{self, Arg, Stats, timing};
use opencl3::types::cl_kernel;
use std::{fmt, sync::Arc, time::Duration};

#[derive(Clone)]
pub struct Kernel(Arc<State>);

struct State {
    desc: Desc,
    loaded: LoadedKernel,
}

impl Kernel {
    /// Generates the kernel and loads it.
    pub fn new(device: &Device, desc: &Desc) -> Result<Self> {
        Self::from_binary(device, desc, desc.generate()?)
    }

    /// Loads what [`Desc::generate`] gave for `desc`.
    pub fn from_binary(device: &Device, desc: &Desc, binary: Binary) -> Result<Self> {
        let loaded = LoadedKernel::with_workspace(device, binary, desc.driver_info().workspace_bytes)?;
        Ok(Self(Arc::new(State { desc: *desc, loaded })))
    }

    /// The same kernel, for a caller who sets its arguments from a [`LaunchPlan`].
    pub fn loaded(&self) -> &LoadedKernel {
        &self.0.loaded
    }

    pub fn device(&self) -> &Device {
        self.loaded().device()
    }

    pub fn desc(&self) -> &Desc {
        &self.0.desc
    }

    pub fn binary(&self) -> &Binary {
        self.loaded().binary()
    }

    /// A new `cl_kernel`, which the caller releases. Its arguments are its own, so setting them disturbs no launch.
    pub fn create_cl_kernel(&self) -> Result<cl_kernel> {
        self.loaded().create_cl_kernel()
    }

    /// Enqueues the kernel on a GPU, and returns `None`. On the simulator it runs the kernel, and returns its counts.
    pub fn launch(&self, arguments: &Arguments) -> Result<Option<Stats>> {
        match (self.loaded().code(), self.plan(arguments)?) {
            (Code::Simulator(kernel), Some(plan)) => kernel.run(&self.simulated(&plan, arguments)?).map(Some),
            (Code::Simulator(_), None) => Ok(Some(Stats::default())),
            (Code::OpenCl(program), Some(plan)) => program.launch(&plan, arguments).map(|()| None),
            (Code::OpenCl(_), None) => Ok(None),
        }
    }

    /// Runs the kernel alone on a GPU, and returns the time between its start and its end by the GPU's clock.
    pub fn time(&self, arguments: &Arguments) -> Result<Duration> {
        let program = self.loaded().program("timing a launch")?;
        self.plan(arguments)?.map_or(Ok(Duration::ZERO), |plan| program.time(&plan, arguments))
    }

    /// What a timing model says of a launch on the simulator. No buffer changes.
    pub fn model(&self, model: &timing::Model, arguments: &Arguments) -> Result<timing::Report> {
        match (self.loaded().code(), self.plan(arguments)?) {
            (Code::Simulator(kernel), Some(plan)) => model.run(kernel, &self.simulated(&plan, arguments)?),
            (Code::Simulator(_), None) => Ok(model.nothing()),
            (Code::OpenCl(_), _) => {
                unsupported!("modelling a launch needs the simulator, but this is {}", self.device())
            }
        }
    }

    fn plan(&self, arguments: &Arguments) -> Result<Option<LaunchPlan>> {
        let plan = self.desc().plan_with(&arguments.call(), &arguments.side_placements())?;
        arguments.check_buffers(self.device(), self.desc().problem())?;
        Ok(plan)
    }

    fn simulated(&self, plan: &LaunchPlan, arguments: &Arguments) -> Result<sim::Launch> {
        let convert = |argument: &Argument| {
            Ok(match *argument {
                Argument::Buffer(index) => match arguments.buffer(index).storage() {
                    Storage::Simulator(buffer) => buffer.into(),
                    Storage::OpenCl(_) => unreachable!("the plan's buffers were checked"),
                },
                Argument::Workspace => (&sim::Buffer::new(self.desc().driver_info().workspace_bytes as usize)?).into(),
                Argument::U64(value) => Arg::Value(value.to_le_bytes().into()),
                Argument::S32(value) => Arg::Value(value.to_le_bytes().into()),
                Argument::F32(value) => Arg::Value(value.to_le_bytes().into()),
            })
        };
        Ok(sim::Launch::new(plan.global, plan.local, plan.arguments.iter().map(convert).collect::<Result<_>>()?))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.desc().strategy(), self.device())
    }
}

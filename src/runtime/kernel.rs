//! A GEMM kernel that is loaded on a device.

use super::loaded::{Code, simulated};
use super::opencl::{Launcher, Program};
use super::workspace::{Needs, Shared};
use super::{Arguments, Blob, Buffer, Device, KernelArgument, LaunchOptions, Launched, LoadedKernel};
use crate::binary::Binary;
use crate::error::{Result, invalid};
use crate::gemm::{Argument, Desc, LaunchPlan, Sizes};
use crate::logging::report;
use crate::sim::{self, Stats, timing};
use opencl3::types::cl_kernel;
use std::{fmt, slice, sync::Arc, time::Duration};

#[derive(Clone)]
pub struct Kernel(Arc<State>);

struct State {
    desc: Desc,
    loaded: LoadedKernel,
    needs: Option<Needs>,
    /// Allocated with the kernel, so that no launch need be. The simulator has a new one for each launch.
    own_workspace: Option<Arc<Shared>>,
}

impl Kernel {
    /// Generates the kernel and loads it.
    pub fn new(device: &Device, desc: &Desc) -> Result<Self> {
        Self::from_binary(device, desc, desc.generate()?)
    }

    /// Loads what [`Desc::generate`] gave for `desc`.
    pub fn from_binary(device: &Device, desc: &Desc, binary: Binary) -> Result<Self> {
        let (loaded, needs) = (LoadedKernel::new(device, binary)?, Needs::of(&desc.driver_info()));
        let own_workspace =
            needs.filter(|_| !device.is_simulator()).map(|needs| device.workspaces().get(device, needs)).transpose()?;
        Ok(Self(Arc::new(State { desc: *desc, loaded, needs, own_workspace })))
    }

    /// The inverse of [`Self::to_blob`], on a device of the same product and stepping.
    pub fn from_blob(device: &Device, bytes: &[u8]) -> Result<Self> {
        Blob::from_bytes(bytes)?.kernel(0, device)
    }

    /// The bytes of a [`Blob`] of this kernel alone.
    pub fn to_blob(&self) -> Result<Vec<u8>> {
        let mut blob = Blob::default();
        blob.add_kernel(self)?;
        blob.to_bytes()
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
        Ok(self.launch_with(arguments, &LaunchOptions::default())?.stats)
    }

    /// As [`Self::launch`], on any queue, with events, and in the caller's workspace.
    pub fn launch_with(&self, arguments: &Arguments, options: &LaunchOptions) -> Result<Launched> {
        let plan = &mut LaunchPlan::default();
        if !self.plan_into(arguments, plan)? {
            return self.device().launch_nothing(options);
        }
        self.device().check_options(options)?;
        let workspace = self.0.needs.zip(options.workspace);
        if let Some((needs, workspace)) = workspace {
            needs.check(self.device(), workspace)?;
            arguments.check_apart_from(self.desc().problem(), workspace, needs.bytes)?;
        }
        let Sizes { m, n, k, .. } = arguments.sizes;
        report!(Debug, "launch of {} with m={m} n={n} k={k} batches={}", self.desc(), arguments.sizes.batch_count());
        let to_clear = workspace.filter(|(needs, _)| needs.zero_bytes > 0 && !options.workspace_is_zeroed);
        match (self.loaded().code(), to_clear) {
            (Code::Simulator(kernel), _) => {
                if let Some((needs, workspace)) = to_clear {
                    workspace.write(0, &vec![0; needs.zero_bytes])?;
                }
                Ok(kernel.run(&self.simulated(plan, arguments, options.workspace)?)?.into())
            }
            (Code::OpenCl(program), None) => self.enqueue(program, plan, arguments, options),
            (Code::OpenCl(program), Some((needs, workspace))) => {
                let cleared = workspace.memory().clear(needs.zero_bytes, program.queue(), options)?;
                self.enqueue(
                    program,
                    plan,
                    arguments,
                    &LaunchOptions { wait_list: slice::from_ref(&cleared), ..*options },
                )
            }
        }
    }

    fn enqueue(
        &self,
        program: &Program,
        plan: &LaunchPlan,
        arguments: &Arguments,
        options: &LaunchOptions,
    ) -> Result<Launched> {
        if let Some(Needs { bytes, .. }) = self.0.needs.filter(|_| !self.device().has_workspace(options)) {
            invalid!(
                "the kernel needs a workspace of {bytes} bytes from the caller: launches on this queue may overlap \
                 others, so they cannot share the library's own"
            );
        }
        let own = self.0.own_workspace.as_ref().filter(|_| options.workspace.is_none()).map(|shared| shared.lock());
        let workspace = own.as_deref().or(options.workspace);
        let set = |launcher: &mut Launcher| each_argument(plan, arguments, workspace, |at, it| launcher.set(at, it));
        program.launch([&plan.global, &plan.local], options, set).map(Launched::from)
    }

    /// Runs the kernel alone on a GPU, and returns the time between its start and its end by the GPU's clock.
    pub fn time(&self, arguments: &Arguments) -> Result<Duration> {
        let program = self.loaded().program("timing a launch")?;
        let Some(plan) = self.plan(arguments)? else { return Ok(Duration::ZERO) };
        let own = self.0.own_workspace.as_ref().map(|shared| shared.lock());
        let set =
            |launcher: &mut Launcher| each_argument(&plan, arguments, own.as_deref(), |at, it| launcher.set(at, it));
        program.time([&plan.global, &plan.local], set)
    }

    /// What a timing model says of a launch on the simulator. No buffer changes.
    pub fn model(&self, model: &timing::Model, arguments: &Arguments) -> Result<timing::Report> {
        let (plan, kernel) = (self.plan(arguments)?, self.loaded().simulated_code()?);
        plan.map_or(Ok(model.nothing()), |plan| model.run(kernel, &self.simulated(&plan, arguments, None)?))
    }

    fn plan(&self, arguments: &Arguments) -> Result<Option<LaunchPlan>> {
        let mut plan = LaunchPlan::default();
        Ok(self.plan_into(arguments, &mut plan)?.then_some(plan))
    }

    fn plan_into(&self, arguments: &Arguments, plan: &mut LaunchPlan) -> Result<bool> {
        let has_work = match arguments.sides {
            [] => self.desc().plan_into(&arguments.call(), &[], plan),
            _ => self.desc().plan_into(&arguments.call(), &arguments.side_placements(), plan),
        }?;
        arguments.check_buffers(self.device(), self.desc().problem()).map(|()| has_work)
    }

    fn simulated(&self, plan: &LaunchPlan, arguments: &Arguments, workspace: Option<&Buffer>) -> Result<sim::Launch> {
        let own = self.0.needs.filter(|_| workspace.is_none()).map(|needs| Buffer::zeroed(self.device(), needs.bytes));
        let mut converted = Vec::new();
        each_argument(plan, arguments, own.transpose()?.as_ref().or(workspace), |_, argument| {
            converted.push(simulated(&argument));
            Ok(())
        })?;
        Ok(sim::Launch::new(plan.global, plan.local, converted))
    }
}

#[inline]
fn each_argument(
    plan: &LaunchPlan,
    arguments: &Arguments,
    workspace: Option<&Buffer>,
    mut take: impl FnMut(u32, KernelArgument) -> Result<()>,
) -> Result<()> {
    use KernelArgument::Value;
    (0..).zip(&plan.arguments).try_for_each(|(index, argument)| match *argument {
        Argument::Buffer(which) => take(index, KernelArgument::Buffer(arguments.buffer(which))),
        Argument::Workspace => take(index, KernelArgument::Buffer(workspace.expect("a kernel that needs one has one"))),
        Argument::U64(value) => take(index, Value(&value.to_le_bytes())),
        Argument::S32(value) => take(index, Value(&value.to_le_bytes())),
        Argument::F32(value) => take(index, Value(&value.to_le_bytes())),
    })
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.desc().strategy(), self.device())
    }
}

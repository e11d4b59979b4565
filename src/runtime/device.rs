//! Where kernels run: the simulator, or one OpenCL device with its context and queue.

use super::opencl::{self, Queue};
use super::workspace::Pool;
use super::{LaunchOptions, Launched};
use crate::error::{Error, Result, invalid, unsupported};
use crate::sim::Stats;
use crate::target::{Arch, Target};
use opencl3::types::{cl_command_queue, cl_context, cl_device_id};
use std::{fmt, str::FromStr, sync::Arc};

#[derive(Clone)]
pub struct Device(Arc<State>);

struct State {
    id: String,
    name: String,
    target: Target,
    /// `None` on the simulator.
    queue: Option<Queue>,
    workspaces: Pool,
}

impl Device {
    fn new(id: String, name: String, target: Target, queue: Option<Queue>) -> Self {
        Self(Arc::new(State { id, name, target, queue, workspaces: Pool::default() }))
    }

    /// The simulator, as this Xe target.
    pub fn simulator(target: Target) -> Result<Self> {
        target.check()?;
        if target.xe().is_none() {
            unsupported!("the simulator cannot run {}; use sim:xehpc or sim:xe2", target.arch);
        }
        let (id, name) = (format!("sim:{}", target.arch), format!("{} simulator", target.arch));
        Ok(Self::new(id, name, target, None))
    }

    /// A device of [`super::list_devices`], with a context and a queue of its own.
    pub fn opencl(index: usize) -> Result<Self> {
        let mut devices = opencl::try_list_devices()?;
        if index >= devices.len() {
            invalid!("there is no device opencl:{index}: OpenCL lists {} devices", devices.len());
        }
        Self::open(devices.swap_remove(index))
    }

    /// The first supported GPU, or else the simulator as Xe2.
    pub fn best() -> Result<Self> {
        let gpu = opencl::try_list_devices()?.into_iter().find(|device| device.target.is_ok());
        gpu.map_or_else(|| Ok(Self::default()), Self::open)
    }

    fn open(listed: opencl::ListedDevice) -> Result<Self> {
        let (id, target) = (format!("opencl:{}", listed.index), listed.target?);
        Ok(Self::new(id, listed.name, target, Some(Queue::new(listed.id)?)))
    }

    /// The caller's own OpenCL objects, which are retained. The queue may be out-of-order; with null, the
    /// device gets an in-order one of its own.
    ///
    /// # Safety
    /// Each handle must be null or a live OpenCL object of its type.
    pub unsafe fn from_opencl(context: cl_context, device: cl_device_id, queue: cl_command_queue) -> Result<Self> {
        // SAFETY: the caller's promise.
        let queue = unsafe { Queue::adopt(context, device, queue) }?;
        let (name, target) = opencl::identify(device)?;
        Ok(Self::new("opencl".into(), name, target?, Some(queue)))
    }

    pub fn target(&self) -> &Target {
        &self.0.target
    }

    /// The driver's name for a GPU.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// `None` on the simulator, or if the driver does not say.
    pub fn driver_version(&self) -> Option<String> {
        self.queue()?.driver_version()
    }

    pub fn is_simulator(&self) -> bool {
        self.0.queue.is_none()
    }

    /// Waits for every launch so far on the device's queue. A launch on the simulator has ended when it returns.
    pub fn finish(&self) -> Result<()> {
        self.queue().map_or(Ok(()), Queue::finish)
    }

    pub(super) fn queue(&self) -> Option<&Queue> {
        self.0.queue.as_ref()
    }

    pub(super) fn check_options(&self, options: &LaunchOptions) -> Result<()> {
        match self.queue() {
            Some(queue) => queue.check(options),
            None if options.queue.is_some() || !options.wait_list.is_empty() || options.wants_event => {
                unsupported!("the simulator has no queues or events: its launches have ended when they return")
            }
            None => Ok(()),
        }
    }

    pub(super) fn launch_nothing(&self, options: &LaunchOptions) -> Result<Launched> {
        self.check_options(options)?;
        self.queue().map_or(Ok(Stats::default().into()), |queue| queue.mark(options).map(Launched::from))
    }

    /// Whether such a launch has a workspace, the caller's or the library's.
    pub(super) fn has_workspace(&self, options: &LaunchOptions) -> bool {
        options.workspace.is_some() || self.queue().is_none_or(|queue| queue.serializes(options))
    }

    pub(super) fn workspaces(&self) -> &Pool {
        &self.0.workspaces
    }

    /// Whether this device's kernels may use `other`'s buffers.
    pub(super) fn shares_memory_with(&self, other: &Self) -> bool {
        self == other || self.queue().zip(other.queue()).is_some_and(|(a, b)| a.context() == b.context())
    }
}

/// A device equals only its clones.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The simulator as Xe2.
impl Default for Device {
    fn default() -> Self {
        Self::simulator(Target::new(Arch::Xe2)).expect("the simulator has Xe2")
    }
}

/// Parses `sim:ARCH`, where ARCH may also be a product, or `opencl:N`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once(':').map(|(kind, rest)| (kind, rest, rest.parse())) {
            Some(("sim", target, _)) => Self::simulator(target.parse()?),
            Some(("opencl", _, Ok(index))) => Self::opencl(index),
            _ => invalid!("unknown device '{text}'; use sim:ARCH, such as sim:xe2, or opencl:N, such as opencl:0"),
        }
    }
}

/// `sim:ARCH`, `opencl:N`, or `opencl` for the caller's own.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.id)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self}, {})", self.name())
    }
}

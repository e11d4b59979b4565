//! A packing kernel that is loaded on a device, and its arguments.

use super::arguments::placement;
use super::{Buffer, Device, KernelArgument, LaunchOptions, Launched, LoadedKernel};
use crate::error::{Result, invalid};
use crate::gemm::{Argument, LaunchPlan, Pack, PackCall, PackSizes};
use crate::sim::timing;
use smallvec::SmallVec;

#[derive(Debug, Clone, Copy)]
pub struct PackArguments<'a> {
    pub sizes: PackSizes,
    pub source: &'a Buffer,
    pub packed: &'a Buffer,
    /// If and only if [`Pack::has_sums`].
    pub sums: Option<&'a Buffer>,
    /// Elements before the first of each of those.
    pub offsets: [i64; 3],
}

impl<'a> PackArguments<'a> {
    /// With no sums, and each matrix at the start of its buffer.
    pub fn new(sizes: PackSizes, source: &'a Buffer, packed: &'a Buffer) -> Self {
        Self { sizes, source, packed, sums: None, offsets: [0; 3] }
    }

    fn buffers(&self) -> [&'a Buffer; 3] {
        [self.source, self.packed, self.sums.unwrap_or(self.packed)]
    }

    /// The same call, with what is known of each buffer in its place.
    pub fn call(&self, pack: &Pack) -> Result<PackCall> {
        match (pack.has_sums, self.sums) {
            (true, None) => invalid!("the sum vector has no buffer"),
            (false, Some(_)) => invalid!("the call gives a buffer for sums, but the kernel writes none"),
            _ => {}
        }
        let placements = [0, 1, 2].map(|index| placement(self.buffers()[index], self.offsets[index]));
        Ok(PackCall { sizes: self.sizes, placements })
    }

    /// The call must have a plan.
    fn check_buffers(&self, pack: &Pack) -> Result<()> {
        let (regions, footprints) = (self.buffers().map(Buffer::region), pack.footprints(&self.sizes));
        let lines = |index: usize| footprints[index].at(regions[index].start as u64, self.offsets[index]);
        if !regions[0].readable {
            invalid!("the source's buffer is CL_MEM_WRITE_ONLY, but the kernel reads it");
        }
        for index in 1..2 + usize::from(pack.has_sums) {
            let name = Pack::TENSOR_NAMES[index];
            if !regions[index].writable {
                invalid!("the buffer of {name} is CL_MEM_READ_ONLY, but the kernel writes it");
            }
            let meets = |&other: &usize| regions[index].meets(regions[other]) && lines(index).overlaps(&lines(other));
            if let Some(other) = (0..index).find(meets) {
                invalid!("{name} overlaps {} in memory", Pack::TENSOR_NAMES[other]);
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub struct PackKernel {
    pack: Pack,
    loaded: LoadedKernel,
}

impl PackKernel {
    /// Generates the kernel and loads it.
    pub fn new(device: &Device, pack: &Pack) -> Result<Self> {
        Ok(Self { pack: *pack, loaded: LoadedKernel::new(device, pack.generate(device.target())?)? })
    }

    /// The same kernel, for a caller who sets its arguments from [`Pack::plan`].
    pub fn loaded(&self) -> &LoadedKernel {
        &self.loaded
    }

    /// Enqueues the kernel on a GPU, or runs it on the simulator.
    pub fn launch(&self, arguments: &PackArguments, options: &LaunchOptions) -> Result<Launched> {
        let launch =
            |plan: &LaunchPlan, all: &[KernelArgument]| self.loaded.launch_with(plan.global, plan.local, all, options);
        self.with_plan(arguments, launch)?.map_or_else(|| self.loaded.device().launch_nothing(options), Ok)
    }

    /// What a timing model says of a launch on the simulator. No buffer changes.
    pub fn model(&self, model: &timing::Model, arguments: &PackArguments) -> Result<timing::Report> {
        let run = |plan: &LaunchPlan, all: &[KernelArgument]| self.loaded.model(model, plan.global, plan.local, all);
        Ok(self.with_plan(arguments, run)?.unwrap_or_else(|| model.nothing()))
    }

    fn with_plan<T>(
        &self,
        arguments: &PackArguments,
        act: impl FnOnce(&LaunchPlan, &[KernelArgument]) -> Result<T>,
    ) -> Result<Option<T>> {
        let call = arguments.call(&self.pack)?;
        let Some(plan) = self.pack.plan(self.loaded.device().target(), &call)? else { return Ok(None) };
        arguments.check_buffers(&self.pack)?;
        let bytes = |argument: &Argument| match *argument {
            Argument::U64(value) => SmallVec::from_slice(&value.to_le_bytes()),
            Argument::S32(value) => SmallVec::from_slice(&value.to_le_bytes()),
            _ => SmallVec::new(),
        };
        let values: SmallVec<[SmallVec<[u8; 8]>; 16]> = plan.arguments.iter().map(bytes).collect();
        let all = plan.arguments.iter().zip(&values).map(|(argument, value)| match *argument {
            Argument::Buffer(index) => KernelArgument::Buffer(arguments.buffers()[index]),
            _ => KernelArgument::Value(value),
        });
        act(&plan, &all.collect::<SmallVec<[_; 16]>>()).map(Some)
    }
}

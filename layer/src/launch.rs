//! From an enqueued kernel to a run of the simulator, with the checks that the driver would make on the way.

use crate::driver::{driver, query, query_all};
use crate::event::Work;
use crate::kernel::{Bound, Kernel};
use crate::queue::Queue;
use crate::settings::{self, Settings, Time};
use crate::status::{Result, check, fail};
use crate::{dump, timing};
use ngenrs::sim::{self, timing::Model};
use opencl_sys::*;
use std::time::{Duration, Instant};
use std::{ffi::c_void, mem};

/// An index space, with unused dimensions filled in.
pub struct Range {
    pub dimensions: cl_uint,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    /// `None` leaves the choice to the driver.
    pub local: Option<[usize; 3]>,
}

/// Takes the kernel's arguments as they are now, and returns the command that will run it.
pub fn prepare(queue: &Queue, kernel: &Kernel, range: &Range) -> Result<Work> {
    queue.context.must_own(&kernel.context, "kernel")?;
    let settings = settings::get()?;
    let Bound { args, reachable, memory } = kernel.bound()?;
    if range.global.contains(&0) {
        return Ok(Box::new(|| Ok(Duration::ZERO)));
    }
    if range.offset.iter().zip(range.global).any(|(offset, size)| offset.checked_add(size).is_none()) {
        fail!(CL_INVALID_GLOBAL_OFFSET, "the offset {:?} plus the size {:?} overflows", range.offset, range.global);
    }
    check_local_memory(queue, kernel, &args)?;
    let local = local_size(queue, kernel, range)?;
    let launch = sim::Launch {
        offset: range.offset,
        work_dim: range.dimensions,
        // The driver has refused them where the program does not allow them.
        allows_ragged_groups: true,
        reachable,
        checks: settings.checks,
        ..sim::Launch::new(range.global, local, args)
    };
    if let Some(folder) = &settings.dump {
        dump::record(folder, &kernel.program.zebin()?, &kernel.name, &launch)?;
    }
    let code = kernel.program.loaded()?.kernel(&kernel.name)?;
    let model = timing::model(queue, code.generation().arch, settings)?;
    Ok(Box::new(move || {
        let _held_until_the_end = memory;
        run(&code, &launch, model, settings)
    }))
}

/// Runs a launch and returns its time on the device, which is what profiling reports. This is the one place that
/// decides that time.
fn run(kernel: &sim::Kernel, launch: &sim::Launch, model: Option<Model>, settings: &Settings) -> Result<Duration> {
    // First, so that the model sees the buffers as the kernel will.
    let report = model.map(|model| timing::run(&model, kernel, launch, settings)).transpose()?;
    let start = Instant::now();
    if settings.time != Time::ModelledOnly {
        kernel.run(launch)?;
    }
    Ok(report.filter(|_| settings.time != Time::Host).map_or(start.elapsed(), |report| report.time()))
}

fn check_local_memory(queue: &Queue, kernel: &Kernel, args: &[sim::Arg]) -> Result<()> {
    let (handle, device) = (kernel.handle.get(), queue.device.get());
    let limit: cl_ulong = query!(clGetDeviceInfo(device, CL_DEVICE_LOCAL_MEM_SIZE))?;
    let total: cl_ulong = query!(clGetKernelWorkGroupInfo(handle, device, CL_KERNEL_LOCAL_MEM_SIZE))?;
    // The driver's total has only 32 bits.
    let sizes = args.iter().map(|arg| if let sim::Arg::Local(bytes) = arg { *bytes as u64 } else { 0 });
    let needed = total.max(sizes.fold(0, u64::saturating_add));
    if needed > limit {
        fail!(CL_OUT_OF_RESOURCES, "{} needs {needed} bytes of local memory, but the device has {limit}", kernel.name);
    }
    Ok(())
}

fn local_size(queue: &Queue, kernel: &Kernel, range: &Range) -> Result<[usize; 3]> {
    let (handle, device, name) = (kernel.handle.get(), queue.device.get(), &kernel.name);
    let required: Vec<usize> = query_all!(clGetKernelWorkGroupInfo(handle, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE))?;
    let limit: usize = query!(clGetKernelWorkGroupInfo(handle, device, CL_KERNEL_WORK_GROUP_SIZE))?;
    let local = range.local.map_or_else(|| suggested_local_size(queue, kernel, range), Ok)?;
    if required[0] != 0 && required != local {
        fail!(CL_INVALID_WORK_GROUP_SIZE, "the local size is {local:?}, but {name} requires {required:?}");
    }
    if !(1..=limit).contains(&local.into_iter().fold(1, usize::saturating_mul)) {
        fail!(CL_INVALID_WORK_GROUP_SIZE, "the local size is {local:?}, but {name} takes 1 to {limit} work-items");
    }
    let is_uniform = range.global.iter().zip(local).all(|(global, local)| global % local == 0);
    if !is_uniform && !kernel.program.allows_non_uniform()? {
        fail!(
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} does not divide the global size {:?}, and {name} needs uniform work-groups",
            range.global
        );
    }
    Ok(local)
}

/// What the driver would choose for a launch with no local size.
fn suggested_local_size(queue: &Queue, kernel: &Kernel, range: &Range) -> Result<[usize; 3]> {
    let platform = query!(clGetDeviceInfo(queue.device.get(), CL_DEVICE_PLATFORM))?;
    let name = c"clGetKernelSuggestedLocalWorkSizeKHR";
    // SAFETY: the extension gives the function this type.
    let suggest = unsafe {
        let address = driver!(clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()));
        mem::transmute::<*mut c_void, clGetKernelSuggestedLocalWorkSizeKHR_t>(address)
    };
    let Some(suggest) = suggest else { fail!(CL_INVALID_WORK_GROUP_SIZE, "the driver cannot choose a local size") };
    let (offset, global, mut local) = (range.offset.as_ptr(), range.global.as_ptr(), [1; 3]);
    // SAFETY: the arrays have three elements, which is as many as there can be dimensions.
    check(unsafe {
        suggest(queue.handle.get(), kernel.handle.get(), range.dimensions, offset, global, local.as_mut_ptr())
    })?;
    Ok(local)
}

//! Asks the timing model about a launch, and writes down what it says.

use crate::driver::query;
use crate::queue::Queue;
use crate::settings::Settings;
use crate::status::{Result, fail};
use ngenrs::sim::timing::{Model, Report};
use ngenrs::{Arch, Target, sim};
use opencl_sys::*;
use serde_json::json;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, path::Path, process};

/// The model of the queue's GPU, if the settings need one.
pub fn model(queue: &Queue, arch: Arch, settings: &Settings) -> Result<Option<Model>> {
    if !settings.needs_model() {
        return Ok(None);
    }
    let version: cl_uint = query!(clGetDeviceInfo(queue.device.get(), CL_DEVICE_IP_VERSION_INTEL))?;
    let eu_count = query!(clGetDeviceInfo(queue.device.get(), CL_DEVICE_MAX_COMPUTE_UNITS))?;
    // Old drivers give another form of version, with no architecture in its top bits and no release.
    let usual = Target::new(arch);
    let release = if version >> 22 == 0 { usual.release } else { version >> 14 & 0xff };
    Ok(Some(Model::new(&Target { release, eu_count, ..usual })?.with_timeline(settings.timelines.is_some())))
}

/// Models a launch that has not run yet.
pub fn run(model: &Model, kernel: &sim::Kernel, launch: &sim::Launch, settings: &Settings) -> Result<Report> {
    static LAUNCHES: AtomicU64 = AtomicU64::new(0);
    let report = model.run(kernel, launch)?;
    let mut line = json!(report);
    (line["kernel"], line["modelled_us"]) = (json!(kernel.info().name), json!(report.time().as_nanos() as f64 / 1e3));
    (line["global"], line["local"]) = (json!(launch.global), json!(launch.local));
    if let Some((folder, timeline)) = settings.timelines.as_ref().zip(report.timeline.as_ref()) {
        let name = format!("{}-{}.json", process::id(), LAUNCHES.fetch_add(1, Ordering::Relaxed));
        written("NGENRS_LAYER_TIMELINES", folder, || {
            let partial = folder.join(format!(".{name}.partial"));
            fs::create_dir_all(folder)?;
            fs::write(&partial, serde_json::to_vec(timeline)?)?;
            fs::rename(partial, folder.join(&name))
        })?;
        line["timeline"] = name.into();
    }
    if let Some(path) = &settings.report {
        let line = format!("{line}\n");
        written("NGENRS_LAYER_REPORT", path, || {
            fs::File::options().create(true).append(true).open(path)?.write_all(line.as_bytes())
        })?;
    }
    Ok(report)
}

fn written(variable: &str, path: &Path, write: impl FnOnce() -> io::Result<()>) -> Result<()> {
    if let Err(error) = write() {
        fail!(CL_OUT_OF_RESOURCES, "{variable}: cannot write {}: {error}", path.display());
    }
    Ok(())
}

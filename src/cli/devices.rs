//! `ngenrs devices`.

use crate::report;
use ngenrs::runtime::{Device, list_devices};
use ngenrs::{Arch, Result, Target};
use serde_json::json;

pub fn list(as_json: bool) -> Result<()> {
    let opencl = list_devices().into_iter().map(|gpu| (format!("opencl:{}", gpu.index), gpu.name, gpu.target));
    let simulators = Arch::all().filter_map(|arch| Device::simulator(Target::new(arch)).ok());
    let simulators = simulators.map(|device| (device.to_string(), device.name().to_owned(), Ok(*device.target())));
    let devices: Vec<_> = opencl.chain(simulators).collect();

    let fallback = Device::default().to_string();
    let default =
        devices.iter().position(|(id, _, target)| target.is_ok() && (!id.starts_with("sim:") || *id == fallback));
    let lines = devices.iter().enumerate().map(|(index, (id, name, target))| {
        let is_default = Some(index) == default;
        if as_json {
            let arch = target.as_ref().ok().map(|target| target.arch.name());
            let message = target.as_ref().err().map(ToString::to_string).unwrap_or_default();
            let supported = target.is_ok();
            return json!({
                "device": id, "name": name, "arch": arch, "supported": supported, "default": is_default,
                "message": message,
            })
            .to_string();
        }
        match target {
            Ok(target) => {
                format!("{id:<10} {:<7} {name}{}", target.arch.name(), if is_default { " (default)" } else { "" })
            }
            Err(refusal) => format!("{id:<10} {:<7} {refusal}", "-"),
        }
    });
    report::print(&lines.collect::<Vec<_>>().join("\n")).map(drop)
}

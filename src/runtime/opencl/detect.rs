//! Lists OpenCL devices, and finds the target that each one is.

use super::object::{ClResult, Named};
use crate::error::{Error, Result};
use crate::logging::report;
use crate::target::{Arch, Target};
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device, get_device_ids};
use opencl3::error_codes::{CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, ClError};
use opencl3::platform::platform::get_platform_ids;
use opencl3::types::cl_device_id;
use parking_lot::Mutex;

const INTEL: u32 = 0x8086;
const NVIDIA: u32 = 0x10de;
/// `CL_DEVICE_FEATURE_FLAG_DPAS_INTEL`, of `cl_intel_device_attribute_query`.
const FEATURE_DPAS: u64 = 1 << 1;

/// The PCI id of Ponte Vecchio XL, whose steppings come before those of XT.
const PVC_XL: u32 = 0x0bd0;

#[derive(Debug, Clone)]
pub struct ListedDevice {
    /// The N of `opencl:N`.
    pub index: usize,
    pub name: String,
    /// Or why the device is refused.
    pub target: Result<Target>,
    pub(in crate::runtime) id: Device,
}

/// The devices of all platforms. There are none if a driver runs out of memory or resources as they are listed.
pub fn list_devices() -> Vec<ListedDevice> {
    try_list_devices().inspect_err(|error| report!(Warn, "no OpenCL device is listed: {error}")).unwrap_or_default()
}

/// As [`list_devices`], but a shortage is an error: it may pass, and must not change what `opencl:N` names meanwhile.
/// A platform that fails in any other way is taken to have no devices.
pub fn try_list_devices() -> Result<Vec<ListedDevice>> {
    let or_none = |ids: ClResult<Vec<_>>, call| match ids {
        Err(CL_OUT_OF_HOST_MEMORY | CL_OUT_OF_RESOURCES) => ids.named(call),
        _ => Ok(ids.named(call).inspect_err(|error| report!(Info, "{error}")).unwrap_or_default()),
    };
    let mut devices = Vec::new();
    for platform in or_none(alone(get_platform_ids), "clGetPlatformIDs")? {
        for id in or_none(alone(|| get_device_ids(platform, CL_DEVICE_TYPE_ALL)), "clGetDeviceIDs")? {
            let (name, target) = identify(id)?;
            devices.push(ListedDevice { index: devices.len(), name, target, id: Device::new(id) });
        }
    }
    Ok(devices)
}

/// While PoCL starts up for one thread, it tells the others that it has no devices, which would renumber the rest.
fn alone<T>(ask: impl FnOnce() -> T) -> T {
    static ASKING: Mutex<()> = Mutex::new(());
    let _turn = ASKING.lock();
    ask()
}

/// A live device's name, and its target or a refusal that names it.
pub(in crate::runtime) fn identify(id: cl_device_id) -> Result<(String, Result<Target>)> {
    let device = Device::new(id);
    let (name, verdict) = match device.name().map(|name| (name.trim().to_owned(), target_of(&device))) {
        Ok((name, verdict)) => (name, verdict),
        Err(status) => ("unnamed device".into(), Err(status)),
    };
    let verdict = match verdict {
        Err(ClError(CL_OUT_OF_HOST_MEMORY | CL_OUT_OF_RESOURCES)) => verdict.named("clGetDeviceInfo")?,
        _ => verdict.named("clGetDeviceInfo").unwrap_or_else(|error| Err(error.to_string())),
    };
    let refusal = |reason| {
        Error::Unsupported(format!(
            "the OpenCL device '{name}' is not supported: {reason}; use Intel Gen9 to Xe3P, or NVIDIA Hopper"
        ))
    };
    let target = verdict.map_err(refusal);
    Ok((name, target))
}

type Verdict = std::result::Result<Target, String>;

fn target_of(device: &Device) -> opencl3::Result<Verdict> {
    if device.dev_type()? & CL_DEVICE_TYPE_GPU == 0 {
        return Ok(Err("it is not a GPU".into()));
    }
    let (vendor, extensions) = (device.vendor_id()?, device.extensions()?);
    let has = |wanted| extensions.split_whitespace().any(|extension| extension == wanted);
    match vendor {
        INTEL if has("cl_intel_device_attribute_query") => intel(device),
        NVIDIA if has("cl_nv_device_attribute_query") => nvidia(device),
        INTEL | NVIDIA => Ok(Err("its driver does not tell its generation".into())),
        _ => Ok(Err(format!("its vendor is {vendor:#06x}"))),
    }
}

fn intel(device: &Device) -> opencl3::Result<Verdict> {
    let version = device.device_ip_version_intel()?;
    let (eu_count, is_integrated) = (device.max_compute_units()?, device.host_unified_memory()?);
    let target = match version >> 22 {
        0 => Target::from_ip_fields(early_ip_version(device, version)?, eu_count, is_integrated),
        _ => Target::from_ip_version(version, eu_count, is_integrated),
    };
    Ok(match target {
        Ok(target) => {
            Ok(Target { has_systolic: device.device_feature_capabilities_intel()? & FEATURE_DPAS != 0, ..target })
        }
        Err(refusal) => Err(refusal.to_string()),
    })
}

/// Drivers of 2022 and before give a byte each to a generation's two numbers and to whether the GPU is discrete
/// (`makeDeviceIpVersion`). They tell no stepping, so a product gets the one that was sold.
fn early_ip_version(device: &Device, version: u32) -> opencl3::Result<[u32; 3]> {
    let [_, major, minor, is_discrete] = version.to_be_bytes().map(u32::from);
    let product = match (major, minor, is_discrete) {
        (9, 0, _) => "skl",
        (12, 0, 1) => "dg1",
        (12, 5, _) => "xe_hp_sdv",
        (12, 7, 1) => "dg2",
        (12, 7, 0) => "mtl",
        (12, 8, _) if device.device_id_intel()? == PVC_XL => return Ok([12, 60, 0]),
        (12, 8, _) => "pvc",
        _ => return Ok([major, minor, 0]),
    };
    let (_, sold) = Target::products().find(|row| row.0 == product).expect("these are products");
    Ok([major, sold.release, sold.stepping])
}

/// wgmma exists in `sm_90a` alone, so later GPUs are refused as well as earlier ones.
fn nvidia(device: &Device) -> opencl3::Result<Verdict> {
    let (major, minor) = (device.compute_capability_major_nv()?, device.compute_capability_minor_nv()?);
    if (major, minor) != (9, 0) {
        return Ok(Err(format!("its compute capability is {major}.{minor}")));
    }
    let eu_count = device.max_compute_units()?;
    Ok(Ok(Target { eu_count, ..Target::new(Arch::Hopper) }))
}

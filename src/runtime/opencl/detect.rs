//! Lists OpenCL devices, and finds the target that each one is.

use super::object::Named;
use crate::error::{Error, Result};
use crate::target::{Arch, Target};
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device, get_device_ids};
use opencl3::platform::platform::get_platform_ids;
use opencl3::types::cl_device_id;
use std::ops::RangeInclusive;

const INTEL: u32 = 0x8086;
const NVIDIA: u32 = 0x10de;
/// `CL_DEVICE_FEATURE_FLAG_DPAS_INTEL`, of `cl_intel_device_attribute_query`.
const FEATURE_DPAS: u64 = 1 << 1;

/// The architecture and releases in the IP version of each generation that has a back end.
const IP_VERSIONS: [(u32, RangeInclusive<u32>, Arch); 2] = [(12, 60..=61, Arch::XeHpc), (20, 0..=255, Arch::Xe2)];

#[derive(Debug, Clone)]
pub struct ListedDevice {
    /// The N of `opencl:N`.
    pub index: usize,
    pub name: String,
    /// Or why the device is refused.
    pub target: Result<Target>,
    pub(in crate::runtime) id: Device,
}

/// The devices of all platforms. A platform that fails to answer has none.
pub fn list_devices() -> Vec<ListedDevice> {
    let platforms = get_platform_ids().unwrap_or_default();
    let ids = platforms.into_iter().flat_map(|id| get_device_ids(id, CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let listed = ids.enumerate().map(|(index, id)| {
        let (name, target) = identify(id);
        ListedDevice { index, name, target, id: Device::new(id) }
    });
    listed.collect()
}

/// A live device's name, and its target or a refusal that names it.
pub(in crate::runtime) fn identify(id: cl_device_id) -> (String, Result<Target>) {
    let device = Device::new(id);
    let name = device.name().map_or_else(|_| "unnamed device".into(), |name| name.trim().to_owned());
    let target = target_of(&device).named("clGetDeviceInfo").unwrap_or_else(|error| Err(error.to_string()));
    let refusal = |reason| {
        Error::Unsupported(format!(
            "the OpenCL device '{name}' is not supported: {reason}; use Intel XeHPC or Xe2, or NVIDIA Hopper"
        ))
    };
    let target = target.map_err(refusal);
    (name, target)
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
    // The fields of `HardwareIpVersion`, in Intel's driver.
    let version = device.device_ip_version_intel()?;
    let (architecture, release, stepping) = (version >> 22, version >> 14 & 0xff, version & 0x3f);
    let Some(row) = IP_VERSIONS.iter().find(|row| row.0 == architecture && row.1.contains(&release)) else {
        return Ok(Err(format!("its IP version is {architecture}.{release}.{stepping}")));
    };
    Ok(Ok(Target {
        arch: row.2,
        release,
        stepping,
        eu_count: device.max_compute_units()?,
        has_systolic: device.device_feature_capabilities_intel()? & FEATURE_DPAS != 0,
        is_integrated: device.host_unified_memory()?,
    }))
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

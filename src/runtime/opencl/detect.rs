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

/// The PCI id of Ponte Vecchio XL, whose steppings come before those of XT.
const PVC_XL: u32 = 0x0bd0;

/// The architecture and releases in the IP version of each generation.
const IP_VERSIONS: [(u32, RangeInclusive<u32>, Arch); 10] = [
    (9, 0..=255, Arch::Gen9),
    (11, 0..=255, Arch::Gen11),
    (12, 0..=10, Arch::XeLp),
    (12, 50..=50, Arch::XeHp),
    (12, 55..=57, Arch::XeHpg),
    (12, 60..=61, Arch::XeHpc),
    (12, 70..=74, Arch::XeHpg),
    (20, 0..=255, Arch::Xe2),
    (30, 0..=255, Arch::Xe3),
    (35, 0..=255, Arch::Xe3p),
];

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
            "the OpenCL device '{name}' is not supported: {reason}; use Intel Gen9 to Xe3P, or NVIDIA Hopper"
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
    let version = device.device_ip_version_intel()?;
    // The fields of `HardwareIpVersion`, in Intel's driver.
    let [architecture, release, stepping] = match version >> 22 {
        0 => early_ip_version(device, version)?,
        architecture => [architecture, version >> 14 & 0xff, version & 0x3f],
    };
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

//! The target of an Intel GPU's IP version, which both OpenCL and Level Zero tell.

use super::{Arch, Target};
use crate::error::{Result, unsupported};
use std::ops::RangeInclusive;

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

/// The releases of 12 that lack DPAS although their generation has it: Ponte Vecchio VG and Meteor Lake
/// (`isMatrixMultiplyAccumulateSupported`, in Intel's driver).
const WITHOUT_SYSTOLIC: [u32; 3] = [61, 70, 71];

impl Target {
    /// From `ze_device_ip_version_ext_t::ipVersion` or `CL_DEVICE_IP_VERSION_INTEL`.
    pub fn from_ip_version(version: u32, eu_count: u32, is_integrated: bool) -> Result<Self> {
        // The fields of `HardwareIpVersion`, in Intel's driver.
        Self::from_ip_fields([version >> 22, version >> 14 & 0xff, version & 0x3f], eu_count, is_integrated)
    }

    pub(crate) fn from_ip_fields(fields: [u32; 3], eu_count: u32, is_integrated: bool) -> Result<Self> {
        let [architecture, release, stepping] = fields;
        let Some(&(.., arch)) = IP_VERSIONS.iter().find(|row| row.0 == architecture && row.1.contains(&release)) else {
            unsupported!("its IP version is {architecture}.{release}.{stepping}");
        };
        let has_systolic = arch >= Arch::XeHp && !(architecture == 12 && WITHOUT_SYSTOLIC.contains(&release));
        let target = Self { release, stepping, eu_count, has_systolic, is_integrated, ..Self::new(arch) };
        target.check().map(|()| target)
    }
}

//! Targets: what kernels are generated for, with or without a device.

use super::boundary::{Grown, fill_grown, grown, ngenrs_status, text};
use super::enums::{Coded, NGENRS_ARCH_XE3P_35_10, NGENRS_ARCH_XE3P_35_11, ngenrs_arch};
use crate::error::{Error, Result};
use crate::target::{Arch, Target};
use std::{ffi::c_char, mem::offset_of};

/// Xe3P's releases have C values of their own.
const XE3P_RELEASES: [(ngenrs_arch, u32); 2] = [(NGENRS_ARCH_XE3P_35_10, 10), (NGENRS_ARCH_XE3P_35_11, 11)];

/// A GPU that kernels are generated for.
#[repr(C)]
pub struct ngenrs_target {
    pub struct_size: usize,
    pub arch: ngenrs_arch,
    pub stepping: i32,
    /// Execution units on Xe, multiprocessors on Hopper.
    pub eu_count: i32,
    pub has_systolic: u32,
    pub is_integrated: u32,
    /// The middle number of an Intel GPU's IP version. 0 stands for that of the usual product with these traits.
    pub release: u32,
    /// Only for an Xe3P whose driver has "efficient 64-bit addressing" off.
    pub has_legacy_addressing: u32,
}

impl Grown for ngenrs_target {
    const FIRST_BYTES: usize = offset_of!(Self, has_legacy_addressing);
}

impl From<&Target> for ngenrs_target {
    fn from(target: &Target) -> Self {
        Self {
            struct_size: size_of::<Self>(),
            arch: XE3P_RELEASES
                .into_iter()
                .find(|row| (Arch::Xe3p, row.1) == (target.arch, target.release))
                .map_or(target.arch.encode(), |row| row.0),
            release: target.release,
            stepping: target.stepping as i32,
            eu_count: target.eu_count as i32,
            has_systolic: target.has_systolic.into(),
            is_integrated: target.is_integrated.into(),
            has_legacy_addressing: target.has_legacy_addressing.into(),
        }
    }
}

pub(super) unsafe fn read_target(target: *const ngenrs_target) -> Result<Target> {
    let target = unsafe { grown(target, "target") }?;
    let count = |value: i32, name| {
        u32::try_from(value).map_err(|_| Error::Invalid(format!("{name} is {value}, but it cannot be negative")))
    };
    let arch = Arch::decode(target.arch, "the target's arch")?;
    let traits = (arch, target.has_systolic != 0, target.is_integrated != 0);
    let alike = Target::products().map(|row| row.1).find(|it| (it.arch, it.has_systolic, it.is_integrated) == traits);
    let usual = XE3P_RELEASES.into_iter().find(|row| row.0 == target.arch);
    let usual = usual.map_or(alike.unwrap_or(Target::new(arch)).release, |row| row.1);
    let target = Target {
        arch,
        release: if target.release == 0 { usual } else { target.release },
        stepping: count(target.stepping, "stepping")?,
        eu_count: count(target.eu_count, "eu_count")?,
        has_systolic: target.has_systolic != 0,
        is_integrated: target.is_integrated != 0,
        has_legacy_addressing: target.has_legacy_addressing != 0,
    };
    target.check().map(|()| target)
}

/// The target of a product such as "pvc" or "h100", or the usual one of a generation such as "xe2" or "hopper".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_target_from_name(name: *const c_char, target: *mut ngenrs_target) -> ngenrs_status {
    unsafe { fill_grown(target, |_| Ok((&text(name, "name")?.parse::<Target>()?).into())) }
}

/// The usual product of a generation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_target_from_arch(arch: ngenrs_arch, target: *mut ngenrs_target) -> ngenrs_status {
    let usual = |_| {
        let generation = Arch::decode(arch, "arch")?;
        let is_named = |product: &ngenrs_target| product.arch == arch;
        let named = Target::products().map(|row| ngenrs_target::from(&row.1)).find(is_named);
        Ok(named.unwrap_or(ngenrs_target { arch, release: 0, ..(&Target::new(generation)).into() }))
    };
    unsafe { fill_grown(target, usual) }
}

/// The Intel GPU of Level Zero's `ze_device_ip_version_ext_t::ipVersion`, for callers who load binaries themselves.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_target_from_ip_version(
    ip_version: u32,
    eu_count: u32,
    is_integrated: u32,
    target: *mut ngenrs_target,
) -> ngenrs_status {
    let refusal = |error| match error {
        Error::Unsupported(reason) => Error::Unsupported(format!("the GPU is not supported: {reason}")),
        other => other,
    };
    let found = || Target::from_ip_version(ip_version, eu_count, is_integrated != 0).map_err(refusal);
    unsafe { fill_grown(target, |_| Ok((&found()?).into())) }
}

//! Targets: what kernels are generated for, with or without a device.

use super::boundary::{fill, ngenrs_status, sized, text};
use super::enums::{Coded, ngenrs_arch};
use crate::error::{Error, Result};
use crate::target::{Arch, Target};
use std::ffi::c_char;

/// A GPU that kernels are generated for.
#[repr(C)]
pub struct ngenrs_target {
    pub struct_size: usize,
    pub arch: ngenrs_arch,
    pub stepping: i32,
    /// Execution units on Xe, multiprocessors on Hopper.
    pub eu_count: i32,
    pub has_systolic: u16,
    pub is_integrated: u16,
}

impl From<&Target> for ngenrs_target {
    fn from(target: &Target) -> Self {
        Self {
            struct_size: size_of::<Self>(),
            arch: target.arch.encode(),
            stepping: target.stepping as i32,
            eu_count: target.eu_count as i32,
            has_systolic: target.has_systolic.into(),
            is_integrated: target.is_integrated.into(),
        }
    }
}

pub(super) unsafe fn read_target(target: *const ngenrs_target) -> Result<Target> {
    let target = unsafe { sized(target, "target") }?;
    let count = |value: i32, name| {
        u32::try_from(value).map_err(|_| Error::Invalid(format!("{name} is {value}, but it cannot be negative")))
    };
    let target = Target {
        arch: Arch::decode(target.arch, "the target's arch")?,
        stepping: count(target.stepping, "stepping")?,
        eu_count: count(target.eu_count, "eu_count")?,
        has_systolic: target.has_systolic != 0,
        is_integrated: target.is_integrated != 0,
    };
    target.check().map(|()| target)
}

/// The target of a product ("pvc", "bmg", "lnl", "h100"), or the usual one of a generation ("xehpc", "xe2", "hopper").
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_target_from_name(name: *const c_char, target: *mut ngenrs_target) -> ngenrs_status {
    unsafe { fill(target, || Ok((&text(name, "name")?.parse::<Target>()?).into())) }
}

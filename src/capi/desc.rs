//! Descriptors: a target, a problem and a strategy, which together decide a kernel.

use super::boundary::{Grown, boundary, create, destroy, fill, fill_grown, ngenrs_status, output, required, text};
use super::enums::{Coded, ngenrs_type};
use super::post_ops::ngenrs_post_ops;
use super::problem::{ngenrs_gemm_problem, read_problem};
use super::select::{ngenrs_gemm_entry, ngenrs_gemm_strategy};
use super::target::{ngenrs_target, read_target};
use crate::error::{Error, Result};
use crate::gemm::{Desc, Problem};
use crate::target::Target;
use std::{ffi::c_char, mem::MaybeUninit, mem::offset_of};

/// All that decides a kernel's bytes. Give it an entry or a strategy, then finalize it.
pub struct ngenrs_gemm_desc {
    target: Target,
    problem: Problem,
    /// The problem's, for `ngenrs_gemm_desc_problem` to point to.
    post_ops: ngenrs_post_ops,
    entry: Option<ngenrs_gemm_entry>,
    finalized: Option<Desc>,
}

/// The shape of a kernel's launch. Arrays run over m, n and k, or over A, B and C.
#[repr(C)]
pub struct ngenrs_gemm_driver_info {
    pub struct_size: usize,
    /// Of the workspace argument; 0 if there is none.
    pub workspace_bytes: u64,
    pub subgroup_size: u32,
    pub registers: u32,
    /// What one subgroup computes per step.
    pub unroll: [u32; 3],
    /// Computing subgroups in a work-group.
    pub work_group: [u32; 3],
    /// All subgroups in a work-group, those that only move data included.
    pub subgroups: u32,
    pub is_persistent: u32,
    /// In bytes, of each operand's first element.
    pub alignment: [u32; 3],
    /// The workspace starts with this many bytes that must be zero before the first launch. Launches leave them zero.
    pub workspace_zero_bytes: u64,
}

impl Grown for ngenrs_gemm_driver_info {
    const FIRST_BYTES: usize = offset_of!(Self, workspace_zero_bytes);
}

/// How k is shared out.
#[repr(C)]
pub struct ngenrs_gemm_aux_params {
    pub struct_size: usize,
    /// The part of k that one subgroup sums; 0 for all of it.
    pub k0: i64,
    /// Subgroups along k in a work-group.
    pub wg_k: u32,
    /// Whether several work-groups share a tile's k.
    pub k_parallel: u32,
}

impl ngenrs_gemm_desc {
    fn set(&mut self, entry: ngenrs_gemm_entry) {
        (self.entry, self.finalized) = (Some(entry), None);
    }

    fn entry(&self) -> Result<&ngenrs_gemm_entry> {
        self.entry.as_ref().ok_or_else(|| Error::Invalid("desc has no strategy; set an entry or a strategy".into()))
    }
}

impl From<&Desc> for ngenrs_gemm_desc {
    fn from(desc: &Desc) -> Self {
        let (problem, entry) = (*desc.problem(), Some(ngenrs_gemm_entry::new(*desc.strategy(), 0.0)));
        Self {
            target: *desc.target(),
            problem,
            post_ops: ngenrs_post_ops(problem.post_ops),
            entry,
            finalized: Some(*desc),
        }
    }
}

pub(super) fn finalized(desc: Option<&ngenrs_gemm_desc>) -> Result<&Desc> {
    required(desc, "desc")?.finalized.as_ref().ok_or_else(|| Error::Invalid("desc is not finalized".into()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_desc_create(
    target: *const ngenrs_target,
    problem: *const ngenrs_gemm_problem,
    desc: Option<&mut MaybeUninit<*mut ngenrs_gemm_desc>>,
) -> ngenrs_status {
    create(desc, || {
        let (target, problem) = unsafe { (read_target(target)?, read_problem(problem)?) };
        Ok(ngenrs_gemm_desc {
            target,
            problem,
            post_ops: ngenrs_post_ops(problem.post_ops),
            entry: None,
            finalized: None,
        })
    })
}

/// Copies the entry. The desc must then be finalized again.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_gemm_desc_set_entry(
    desc: Option<&mut ngenrs_gemm_desc>,
    entry: Option<&ngenrs_gemm_entry>,
) -> ngenrs_status {
    boundary(|| {
        required(desc, "desc")?.set(required(entry, "entry")?.clone());
        Ok(())
    })
}

/// In place of an entry, takes a strategy such as "direct tile=32x32x32 group=4x4 stages=1 access=block/block/block".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_desc_set_strategy(
    desc: Option<&mut ngenrs_gemm_desc>,
    strategy: *const c_char,
) -> ngenrs_status {
    boundary(|| {
        required(desc, "desc")?.set(ngenrs_gemm_entry::new(unsafe { text(strategy, "strategy") }?.parse()?, 0.0));
        Ok(())
    })
}

/// Refuses a strategy that the target or the problem cannot use.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_gemm_desc_finalize(desc: Option<&mut ngenrs_gemm_desc>) -> ngenrs_status {
    boundary(|| {
        let desc = required(desc, "desc")?;
        desc.finalized = Some(Desc::new(desc.target, desc.problem, desc.entry()?.strategy)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_desc_target(
    desc: Option<&ngenrs_gemm_desc>,
    target: *mut ngenrs_target,
) -> ngenrs_status {
    unsafe { fill_grown(target, |_| Ok((&required(desc, "desc")?.target).into())) }
}

/// The problem, with its alignments and compute types filled in. Its post-ops belong to the desc.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_desc_problem(
    desc: Option<&ngenrs_gemm_desc>,
    problem: *mut ngenrs_gemm_problem,
) -> ngenrs_status {
    let describe = |bytes| {
        let desc = required(desc, "desc")?;
        ngenrs_gemm_problem::describe(&desc.problem, &desc.post_ops, bytes)
    };
    unsafe { fill_grown(problem, describe) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_desc_strategy(
    desc: Option<&ngenrs_gemm_desc>,
    strategy: *mut ngenrs_gemm_strategy,
) -> ngenrs_status {
    unsafe { fill(strategy, || Ok(required(desc, "desc")?.entry()?.describe())) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_desc_driver_info(
    desc: Option<&ngenrs_gemm_desc>,
    info: *mut ngenrs_gemm_driver_info,
) -> ngenrs_status {
    let describe = |desc: &Desc| {
        let info = desc.driver_info();
        ngenrs_gemm_driver_info {
            struct_size: size_of::<ngenrs_gemm_driver_info>(),
            workspace_bytes: info.workspace_bytes,
            subgroup_size: info.subgroup_size,
            registers: info.registers,
            unroll: info.unroll,
            work_group: info.work_group,
            subgroups: info.subgroups,
            is_persistent: info.is_persistent.into(),
            alignment: info.alignment,
            workspace_zero_bytes: info.workspace_zero_bytes,
        }
    };
    unsafe { fill_grown(info, |_| finalized(desc).map(describe)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_desc_aux_params(
    desc: Option<&ngenrs_gemm_desc>,
    params: *mut ngenrs_gemm_aux_params,
) -> ngenrs_status {
    let describe = |desc: &Desc| {
        let (aux, struct_size) = (desc.aux_params(), size_of::<ngenrs_gemm_aux_params>());
        ngenrs_gemm_aux_params { struct_size, k0: aux.k0, wg_k: aux.wg_k, k_parallel: aux.k_parallel.into() }
    };
    unsafe { fill(params, || finalized(desc).map(describe)) }
}

/// The type of the kernel's alpha and beta arguments.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_gemm_desc_scalar_type(
    desc: Option<&ngenrs_gemm_desc>,
    scalar_type: Option<&mut MaybeUninit<ngenrs_type>>,
) -> ngenrs_status {
    output(scalar_type, || Ok(finalized(desc)?.scalar_type().encode()))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_gemm_desc_destroy(desc: Option<Box<ngenrs_gemm_desc>>) {
    destroy(desc)
}

//! Selection: ranked entries, and the strategy of each.

use super::boundary::{c_string, create, destroy, fill, ngenrs_status, output, required};
use super::call::{ngenrs_gemm_call, read_call};
use super::problem::{ngenrs_gemm_problem, read_problem};
use super::target::{ngenrs_target, read_target};
use crate::error::{Result, invalid};
use crate::gemm::{self, Entry, Problem, Sizes, Strategy};
use crate::target::Target;
use once_cell::sync::OnceCell;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

/// Strategies for one problem, the most promising first. The last fits any register file.
pub struct ngenrs_gemm_entries(Vec<ngenrs_gemm_entry>);

/// One strategy of a selection.
#[derive(Clone)]
pub struct ngenrs_gemm_entry {
    pub(super) strategy: Strategy,
    modelled_cycles: f32,
    /// Written when first asked for, because most entries are never looked at.
    text: OnceCell<CString>,
}

/// The choices that turn a problem into a kernel.
#[repr(C)]
pub struct ngenrs_gemm_strategy {
    pub struct_size: usize,
    /// All of them, as `ngenrs_gemm_desc_set_strategy` takes them. Valid while the entry or desc is unchanged.
    pub text: *const c_char,
    /// The m x n part of C that a subgroup computes, and its step along k.
    pub tile: [u32; 3],
    /// Computing subgroups in a work-group, along m and n.
    pub group: [u32; 2],
    /// Steps along k whose operands are loaded ahead.
    pub stages: u32,
    pub registers: u32,
    /// The cost model's estimate, which serves only to rank entries; 0 for the caller's own strategy.
    pub modelled_cycles: f32,
}

impl ngenrs_gemm_entries {
    pub(super) fn new(ranked: &[Entry]) -> Self {
        Self(ranked.iter().map(|entry| ngenrs_gemm_entry::new(entry.strategy, entry.modelled_cycles)).collect())
    }
}

impl ngenrs_gemm_entry {
    pub(super) fn new(strategy: Strategy, modelled_cycles: f32) -> Self {
        Self { strategy, modelled_cycles, text: OnceCell::new() }
    }

    pub(super) fn describe(&self) -> ngenrs_gemm_strategy {
        let Self { strategy: Strategy { tile, group, stages, registers, .. }, modelled_cycles, .. } = *self;
        let text = self.text.get_or_init(|| c_string(&self.strategy.to_string())).as_ptr();
        let struct_size = size_of::<ngenrs_gemm_strategy>();
        ngenrs_gemm_strategy { struct_size, text, tile, group, stages, registers, modelled_cycles }
    }
}

/// Ranks strategies for the sizes and strides of `call`, any of which may be `NGENRS_UNKNOWN`.
///
/// If the call's own `batch` is all zeros, `batch` is the number of products, and their strides are taken to be as
/// aligned as the problem says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_select(
    target: *const ngenrs_target,
    problem: *const ngenrs_gemm_problem,
    call: *const ngenrs_gemm_call,
    batch: i64,
    entries: Option<&mut MaybeUninit<*mut ngenrs_gemm_entries>>,
) -> ngenrs_status {
    create(entries, || {
        let (target, problem, sizes) = unsafe { read_selection(target, problem, call, batch) }?;
        Ok(ngenrs_gemm_entries::new(&gemm::select(&target, &problem, &sizes)?))
    })
}

pub(super) unsafe fn read_selection(
    target: *const ngenrs_target,
    problem: *const ngenrs_gemm_problem,
    call: *const ngenrs_gemm_call,
    batch: i64,
) -> Result<(Target, Problem, Sizes)> {
    let (target, problem, call) = unsafe { (read_target(target)?, read_problem(problem)?, read_call(call)?) };
    let mut sizes = call.sizes(problem.batch_dims);
    match batch {
        ..0 if batch != Sizes::UNKNOWN => invalid!("batch is {batch}, but a size cannot be negative"),
        2.. | Sizes::UNKNOWN if problem.batch_dims == 0 => {
            invalid!("batch is {batch}, but the problem's batch_dims is 0")
        }
        _ if problem.batch_dims > 0 && call.batch == [0; 4] => {
            (sizes.batch, sizes.batch_strides) = ([batch, 1, 1, 1], [[Sizes::UNKNOWN, 0, 0, 0]; 3]);
        }
        _ => {}
    }
    Ok((target, problem, sizes))
}

/// At least 1.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_gemm_entries_count(
    entries: Option<&ngenrs_gemm_entries>,
    count: Option<&mut MaybeUninit<usize>>,
) -> ngenrs_status {
    output(count, || Ok(required(entries, "entries")?.0.len()))
}

/// The entry is valid as long as `entries`.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_gemm_entries_get(
    entries: Option<&ngenrs_gemm_entries>,
    index: usize,
    entry: Option<&mut MaybeUninit<*const ngenrs_gemm_entry>>,
) -> ngenrs_status {
    output(entry, || {
        let ranked = &required(entries, "entries")?.0;
        match ranked.get(index) {
            Some(entry) => Ok(entry),
            None => invalid!("index is {index}, but there are {} entries", ranked.len()),
        }
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_entry_strategy(
    entry: Option<&ngenrs_gemm_entry>,
    strategy: *mut ngenrs_gemm_strategy,
) -> ngenrs_status {
    unsafe { fill(strategy, || Ok(required(entry, "entry")?.describe())) }
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_gemm_entries_destroy(entries: Option<Box<ngenrs_gemm_entries>>) {
    destroy(entries)
}

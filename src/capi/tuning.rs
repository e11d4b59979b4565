//! Tuning: the fastest of the selector's candidates on the caller's own GPU, kept in a file.

use super::boundary::{boundary, create, destroy, fill, ngenrs_status, output, path, required};
use super::buffer::ngenrs_buffer;
use super::call::{ngenrs_gemm_call, read_call};
use super::desc::ngenrs_gemm_desc;
use super::device::ngenrs_device;
use super::gemm::ngenrs_cache;
use super::problem::{ngenrs_gemm_problem, read_problem};
use crate::error::Error;
use crate::gemm::Desc;
use crate::runtime::Device;
use crate::tuning::{DEFAULT_CANDIDATES, Trial, Tuning};
use std::{ffi::c_char, mem::MaybeUninit, path::PathBuf, ptr};

/// A tuning file, open for one device. One thread at a time may tune with it.
pub struct ngenrs_tuning {
    tuning: Tuning,
    device: Device,
    path: PathBuf,
}

/// What `ngenrs_tuning_tune` found.
#[repr(C)]
pub struct ngenrs_tuning_result {
    pub struct_size: usize,
    /// Of the winner, and of the selector's own choice.
    pub time_ns: u64,
    pub default_time_ns: u64,
    /// The candidates that were timed: none if the file had the problem already.
    pub timed: u32,
    /// The candidates that were left out because they went wrong, or gave another result than the default.
    pub wrong: u32,
    /// 1 if the times come from the simulator's timing model.
    pub is_modelled: u32,
    /// 1 if the results were compared. They are not if they are all zero, or if the simulator would take long.
    pub is_checked: u32,
}

/// Reads the file, if there is one. One that is corrupt or for another device is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_tuning_open(
    device: Option<&ngenrs_device>,
    tuning_file: *const c_char,
    tuning: Option<&mut MaybeUninit<*mut ngenrs_tuning>>,
) -> ngenrs_status {
    create(tuning, || {
        let (device, file) = (required(device, "device")?.device.clone(), unsafe { path(tuning_file, "tuning_file") }?);
        // Absolute, because the program may change its working directory.
        let path = std::path::absolute(file).map_err(|error| Error::Invalid(format!("tuning_file: {error}")))?;
        Ok(ngenrs_tuning { tuning: Tuning::load_or_new(&device, file)?, device, path })
    })
}

/// Times the selector's first `candidates` kernels (0 stands for 8) on a call as `ngenrs_gemm_run` takes it, and saves
/// the winner in the file. A call that the file has already returns at once, so a loop of these can be resumed.
///
/// The inputs should hold realistic values. The outputs hold what they did before when it returns. `result` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_tuning_tune(
    tuning: Option<&mut ngenrs_tuning>,
    problem: *const ngenrs_gemm_problem,
    call: *const ngenrs_gemm_call,
    a: Option<&ngenrs_buffer>,
    b: Option<&ngenrs_buffer>,
    c: Option<&ngenrs_buffer>,
    candidates: usize,
    result: *mut ngenrs_tuning_result,
) -> ngenrs_status {
    let tune = || unsafe {
        let (ngenrs_tuning { tuning, device, path }, problem) = (required(tuning, "tuning")?, read_problem(problem)?);
        let count = if candidates == 0 { DEFAULT_CANDIDATES } else { candidates };
        let trial = read_call(call)?.on(problem.batch_dims, [a, b, c], |arguments| {
            if let Some(&choice) = tuning.find_for_call(device, &problem, arguments)? {
                return Ok(Trial {
                    choice,
                    candidates: Vec::new(),
                    is_modelled: device.is_simulator(),
                    is_checked: false,
                });
            }
            let (trial, mut extended) = (Trial::run(device, &problem, arguments, count)?, tuning.clone());
            // What could not be saved is not remembered, so that the next call tries again.
            extended.add(trial.choice)?;
            extended.save(&*path)?;
            *tuning = extended;
            Ok(trial)
        })?;
        let times = || trial.candidates.iter().map(|candidate| &candidate.time);
        Ok(ngenrs_tuning_result {
            struct_size: size_of::<ngenrs_tuning_result>(),
            time_ns: trial.choice.time.as_nanos() as u64,
            default_time_ns: trial.choice.default_time.as_nanos() as u64,
            timed: times().filter(|time| time.is_ok()).count() as u32,
            wrong: times().filter(|time| matches!(time, Err(Error::Fault(_)))).count() as u32,
            is_modelled: trial.is_modelled.into(),
            is_checked: trial.is_checked.into(),
        })
    };
    if result.is_null() { boundary(|| tune().map(drop)) } else { unsafe { fill(result, tune) } }
}

/// How many problems the tuning has.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_tuning_count(
    tuning: Option<&ngenrs_tuning>,
    count: Option<&mut MaybeUninit<usize>>,
) -> ngenrs_status {
    output(count, || Ok(required(tuning, "tuning")?.tuning.choices().len()))
}

/// For a caller with no cache: the finalized desc of the winner, or null if there is none that this release can use.
///
/// `problem` and `call` are as `ngenrs_gemm_form_create` simplified them, with the alignments of the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_tuning_find(
    tuning: Option<&ngenrs_tuning>,
    problem: *const ngenrs_gemm_problem,
    call: *const ngenrs_gemm_call,
    desc: Option<&mut MaybeUninit<*mut ngenrs_gemm_desc>>,
) -> ngenrs_status {
    output(desc, || unsafe {
        let (ngenrs_tuning { tuning, device, .. }, problem) = (required(tuning, "tuning")?, read_problem(problem)?);
        let choice = tuning.find(&problem, &read_call(call)?.sizes(problem.batch_dims));
        let desc = choice.and_then(|choice| Desc::new(*device.target(), problem, choice.strategy).ok());
        Ok(desc.map_or(ptr::null_mut(), |desc| Box::into_raw(Box::new((&desc).into()))))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_tuning_destroy(tuning: Option<Box<ngenrs_tuning>>) {
    destroy(tuning)
}

/// From now on, the cache uses the file's winners in place of the selector's choices. A file that is missing, corrupt
/// or for another device is refused, and the cache stays as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_cache_load_tuning(
    cache: Option<&ngenrs_cache>,
    tuning_file: *const c_char,
) -> ngenrs_status {
    boundary(|| {
        let cache = &required(cache, "cache")?.0;
        Tuning::load(cache.device(), unsafe { path(tuning_file, "tuning_file") }?)?.apply(cache)
    })
}

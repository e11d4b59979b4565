//! The kernel cache, and the GEMM that selects, makes and launches in one call.

use super::boundary::{boundary, create, destroy, ngenrs_status, output, path, required};
use super::buffer::ngenrs_buffer;
use super::call::{buffers, ngenrs_gemm_call, read_call};
use super::device::ngenrs_device;
use super::enums::{Coded, ngenrs_order, ngenrs_transpose, ngenrs_type};
use super::options::{ngenrs_launch_options, with_options};
use super::problem::{ngenrs_gemm_problem, read_problem};
use crate::gemm::{Operand, Order, Problem, Sizes};
use crate::runtime::{Arguments, Cache};
use crate::types::DataType;
use std::ffi::c_char;
use std::{mem::MaybeUninit, ptr};

/// One device's kernels, kept up to a bound.
pub struct ngenrs_cache(pub(super) Cache);

/// A cache that keeps at most `capacity` kernels, from 2 to 65536.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_cache_create(
    device: Option<&ngenrs_device>,
    capacity: usize,
    cache: Option<&mut MaybeUninit<*mut ngenrs_cache>>,
) -> ngenrs_status {
    create(cache, || Cache::new(&required(device, "device")?.device, capacity).map(ngenrs_cache))
}

/// From now on, a kernel that the cache lacks is looked for in this folder, and stored there once it is generated.
///
/// Processes may share the folder, which is created if it is missing. Past `max_bytes`, at least 1 MiB, the kernels
/// that were used least recently are removed. A cache has one folder for its life.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_cache_set_folder(
    cache: Option<&ngenrs_cache>,
    folder: *const c_char,
    max_bytes: u64,
) -> ngenrs_status {
    boundary(|| required(cache, "cache")?.0.set_folder(unsafe { path(folder, "folder") }?, max_bytes))
}

/// How many kernels the cache keeps now.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_cache_kernel_count(
    cache: Option<&ngenrs_cache>,
    count: Option<&mut MaybeUninit<usize>>,
) -> ngenrs_status {
    output(count, || Ok(required(cache, "cache")?.0.kernel_count()))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_cache_destroy(cache: Option<Box<ngenrs_cache>>) {
    destroy(cache)
}

/// `C = alpha * op(A) x op(B) + beta * C` on the cache's device, where op(A) is m x k and op(B) is k x n.
///
/// The arguments are those of `cblas_sgemm`, with a buffer, a type and an offset in elements for each pointer.
/// On a GPU it returns once the kernel is enqueued.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_gemm(
    cache: Option<&ngenrs_cache>,
    order: ngenrs_order,
    trans_a: ngenrs_transpose,
    trans_b: ngenrs_transpose,
    m: i64,
    n: i64,
    k: i64,
    alpha: f32,
    a: Option<&ngenrs_buffer>,
    type_a: ngenrs_type,
    offset_a: i64,
    lda: i64,
    b: Option<&ngenrs_buffer>,
    type_b: ngenrs_type,
    offset_b: i64,
    ldb: i64,
    beta: f32,
    c: Option<&ngenrs_buffer>,
    type_c: ngenrs_type,
    offset_c: i64,
    ldc: i64,
) -> ngenrs_status {
    boundary(|| {
        let order = Order::decode(order, "order")?;
        let flipped = if order == Order::RowMajor { Order::ColMajor } else { Order::RowMajor };
        let operand = |dtype, is_transposed| Operand::new(dtype, if is_transposed { flipped } else { order });
        let problem = Problem::new(
            operand(DataType::decode(type_a, "A's type")?, bool::decode(trans_a, "trans_a")?),
            operand(DataType::decode(type_b, "B's type")?, bool::decode(trans_b, "trans_b")?),
            operand(DataType::decode(type_c, "C's type")?, false),
        );
        let (sizes, offsets) = (Sizes::new([m, n, k], [lda, ldb, ldc]), [offset_a, offset_b, offset_c]);
        let arguments = Arguments { alpha, beta, offsets, ..Arguments::new(sizes, buffers([a, b, c])?) };
        required(cache, "cache")?.0.gemm(&problem, &arguments).map(drop)
    })
}

/// As `ngenrs_gemm`, for any problem. It runs in the form that `ngenrs_gemm_form_create` gives, so alignments, and the
/// kinds of an alpha and a beta that are not pointers, are the call's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_run(
    cache: Option<&ngenrs_cache>,
    problem: *const ngenrs_gemm_problem,
    call: *const ngenrs_gemm_call,
    a: Option<&ngenrs_buffer>,
    b: Option<&ngenrs_buffer>,
    c: Option<&ngenrs_buffer>,
) -> ngenrs_status {
    unsafe { ngenrs_gemm_run_with(cache, problem, call, a, b, c, ptr::null()) }
}

/// As `ngenrs_gemm_run`, on any queue, with events, and in the caller's workspace. A launch that cannot have the
/// library's workspace, and is given none, gets the best kernel that needs none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_run_with(
    cache: Option<&ngenrs_cache>,
    problem: *const ngenrs_gemm_problem,
    call: *const ngenrs_gemm_call,
    a: Option<&ngenrs_buffer>,
    b: Option<&ngenrs_buffer>,
    c: Option<&ngenrs_buffer>,
    options: *const ngenrs_launch_options,
) -> ngenrs_status {
    boundary(|| unsafe {
        let (cache, problem, call) = (&required(cache, "cache")?.0, read_problem(problem)?, read_call(call)?);
        with_options(options, |options| {
            call.on(problem.batch_dims, [a, b, c], |arguments| cache.gemm_with(&problem, arguments, options))
        })
    })
}

/// The size of the workspace that `ngenrs_gemm_run_with` needs for this call, which may be 0. It makes the kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_workspace_bytes(
    cache: Option<&ngenrs_cache>,
    problem: *const ngenrs_gemm_problem,
    call: *const ngenrs_gemm_call,
    a: Option<&ngenrs_buffer>,
    b: Option<&ngenrs_buffer>,
    c: Option<&ngenrs_buffer>,
    bytes: Option<&mut MaybeUninit<u64>>,
) -> ngenrs_status {
    output(bytes, || unsafe {
        let (cache, problem, call) = (&required(cache, "cache")?.0, read_problem(problem)?, read_call(call)?);
        call.on(problem.batch_dims, [a, b, c], |arguments| cache.workspace_bytes(&problem, arguments))
    })
}

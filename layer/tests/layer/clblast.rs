//! Debian's CLBlast, unmodified, gives right SGEMM and HGEMM results.

use crate::gpu::Gpu;
use crate::start::on;
use half::f16;
use opencl_sys::*;
use std::ffi::{CStr, c_char, c_void};
use std::{mem, ptr};

/// `CLBlastSgemm` and its siblings, whose scalars are an `S`.
#[rustfmt::skip]
type Gemm<S> = unsafe extern "C" fn(
    i32, i32, i32, usize, usize, usize,
    S, cl_mem, usize, usize, cl_mem, usize, usize, S, cl_mem, usize, usize,
    *const cl_command_queue, *mut cl_event,
) -> i32;
type OverrideParameters =
    unsafe extern "C" fn(cl_device_id, *const c_char, i32, usize, *const *const c_char, *const usize) -> i32;

const ROW_MAJOR: i32 = 101;
const PLAIN: i32 = 111;

fn symbol(name: &CStr) -> *mut c_void {
    // SAFETY: both names are C strings.
    let address = unsafe { libc::dlsym(libc::dlopen(c"libclblast.so.1".as_ptr(), libc::RTLD_NOW), name.as_ptr()) };
    assert!(!address.is_null(), "CLBlast is missing: run scripts/get-tools on a new folder");
    address
}

/// The values are small whole numbers, so every sum is exact in any order, even in half precision.
unsafe fn check<S: Copy + Default + PartialEq>(gpu: &Gpu, routine: &CStr, scalar: fn(i32) -> S) {
    let gemm = mem::transmute::<*mut c_void, Gemm<S>>(symbol(routine));
    let set = mem::transmute::<*mut c_void, OverrideParameters>(symbol(c"CLBlastOverrideParameters"));
    // Brings its kernel for large problems, with the padding and transposing ones around it, down to the second size.
    let (name, bits) = (c"XGEMM_MIN_INDIRECT_SIZE".as_ptr(), 8 * size_of::<S>() as i32);
    assert_eq!(set(gpu.device, c"GemmRoutine".as_ptr(), bits, 1, &name, &48), 0);

    let matrix =
        |len: usize, seed: usize| -> Vec<i32> { (0..len).map(|i| ((i * i + seed * i) % 251 % 5) as i32 - 2).collect() };
    let upload = |values: &[i32]| gpu.buffer(&values.iter().map(|&value| scalar(value)).collect::<Vec<_>>());
    for (m, n, k) in [(33, 17, 41), (70, 65, 50)] {
        for (a_turned, b_turned) in [(false, false), (false, true), (true, false), (true, true)] {
            let (a, b, c) = (matrix(m * k, 3), matrix(k * n, 7), matrix(m * n, 11));
            let (a_at, lda) = if a_turned { ([1, m], m) } else { ([k, 1], k) };
            let (b_at, ldb) = if b_turned { ([1, k], k) } else { ([n, 1], n) };
            let dot = |i, j| (0..k).map(|p| a[i * a_at[0] + p * a_at[1]] * b[p * b_at[0] + j * b_at[1]]).sum::<i32>();
            let expected: Vec<_> = (0..m * n).map(|at| scalar(2 * dot(at / n, at % n) - c[at])).collect();

            let (a_form, b_form, result) = (PLAIN + i32::from(a_turned), PLAIN + i32::from(b_turned), upload(&c));
            #[rustfmt::skip]
            let status = gemm(
                ROW_MAJOR, a_form, b_form, m, n, k,
                scalar(2), upload(&a), 0, lda, upload(&b), 0, ldb, scalar(-1), result, 0, n,
                &gpu.queue, ptr::null_mut(),
            );
            assert_eq!(status, 0);
            assert!(gpu.read::<S>(result) == expected, "{m}x{n}x{k}, transposed: {a_turned}, {b_turned}");
        }
    }
}

#[test]
fn sgemm() {
    on("xehpg", &[], |gpu| unsafe { check(gpu, c"CLBlastSgemm", |value| value as f32) });
}

#[test]
fn hgemm() {
    on("xe2", &[], |gpu| unsafe { check(gpu, c"CLBlastHgemm", |value| f16::from_f32(value as f32)) });
}

//! Binaries, which need no device, and kernels, which are loaded on one.

use super::boundary::{boundary, c_string, create, destroy, fill, ngenrs_status, output, required};
use super::buffer::ngenrs_buffer;
use super::call::{ngenrs_gemm_call, read_call};
use super::desc::{finalized, ngenrs_gemm_desc};
use super::device::ngenrs_device;
use super::gemm::ngenrs_cache;
use super::options::{ngenrs_launch_options, with_options};
use crate::binary::{Binary, Format};
use crate::error::{Result, invalid};
use crate::gemm::Desc;
use crate::runtime::{Cache, Device, Kernel, LoadedKernel};
use std::ffi::{CStr, CString, c_char};
use std::{mem::MaybeUninit, ptr};

pub type ngenrs_format = u32;
/// Intel's ELF container of Xe machine code.
pub const NGENRS_FORMAT_ZEBIN: ngenrs_format = 1;
/// Text with no terminating zero, which NVIDIA's driver compiles.
pub const NGENRS_FORMAT_PTX: ngenrs_format = 2;

/// What a `cl_kernel` points to.
pub struct _cl_kernel;

/// A generated kernel that is on no device.
pub struct ngenrs_binary {
    pub(super) binary: Binary,
    /// What generated it, if it is a GEMM.
    pub(super) desc: Option<Box<Desc>>,
    name: CString,
}

/// A kernel that is loaded on a device.
pub struct ngenrs_kernel {
    pub(super) loaded: LoadedKernel,
    pub(super) gemm: Option<Kernel>,
    name: CString,
}

impl ngenrs_binary {
    pub(super) fn new(binary: Binary) -> Self {
        Self::of_gemm(binary, None)
    }

    pub(super) fn of_gemm(binary: Binary, desc: Option<&Desc>) -> Self {
        Self { name: c_string(&binary.kernel_name), binary, desc: desc.copied().map(Box::new) }
    }
}

impl From<LoadedKernel> for ngenrs_kernel {
    fn from(loaded: LoadedKernel) -> Self {
        Self { name: c_string(&loaded.binary().kernel_name), loaded, gemm: None }
    }
}

impl From<Kernel> for ngenrs_kernel {
    fn from(kernel: Kernel) -> Self {
        let handle = Self::from(kernel.loaded().clone());
        Self { gemm: Some(kernel), ..handle }
    }
}

/// A cache that may be null, but not another device's.
pub(super) fn cache_of<'a>(device: &Device, cache: Option<&'a ngenrs_cache>) -> Result<Option<&'a Cache>> {
    match cache.map(|handle| &handle.0) {
        Some(cache) if cache.device() != device => invalid!("the cache belongs to another device ({})", cache.device()),
        cache => Ok(cache),
    }
}

fn gemm(kernel: Option<&ngenrs_kernel>) -> Result<&Kernel> {
    match required(kernel, "kernel")? {
        ngenrs_kernel { gemm: Some(kernel), .. } => Ok(kernel),
        other => invalid!("kernel {:?} was made from a binary, so only ngenrs_kernel_enqueue launches it", other.name),
    }
}

/// Its pointers are valid as long as the binary or kernel that it describes.
#[repr(C)]
pub struct ngenrs_binary_info {
    pub struct_size: usize,
    pub kernel_name: *const c_char,
    /// What `clCreateProgramWithBinary` takes.
    pub data: *const u8,
    pub size: usize,
    pub instructions: usize,
    /// The machine code alone; all the text, for PTX.
    pub code_bytes: usize,
    pub format: ngenrs_format,
}

fn describe(binary: &Binary, name: &CStr) -> ngenrs_binary_info {
    ngenrs_binary_info {
        struct_size: size_of::<ngenrs_binary_info>(),
        kernel_name: name.as_ptr(),
        data: binary.bytes.as_ptr(),
        size: binary.bytes.len(),
        instructions: binary.instructions,
        code_bytes: binary.code_bytes,
        format: match binary.format {
            Format::Zebin => NGENRS_FORMAT_ZEBIN,
            Format::Ptx => NGENRS_FORMAT_PTX,
        },
    }
}

/// Generates a finalized desc's kernel. This needs no device.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_gemm_generate(
    desc: Option<&ngenrs_gemm_desc>,
    binary: Option<&mut MaybeUninit<*mut ngenrs_binary>>,
) -> ngenrs_status {
    create(binary, || finalized(desc).and_then(|desc| Ok(ngenrs_binary::of_gemm(desc.generate()?, Some(desc)))))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_binary_get_info(
    binary: Option<&ngenrs_binary>,
    info: *mut ngenrs_binary_info,
) -> ngenrs_status {
    unsafe { fill(info, || required(binary, "binary").map(|handle| describe(&handle.binary, &handle.name))) }
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_binary_destroy(binary: Option<Box<ngenrs_binary>>) {
    destroy(binary)
}

/// Generates a finalized desc's kernel and loads it, unless `cache` has it. `cache` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_make_kernel(
    device: Option<&ngenrs_device>,
    desc: Option<&ngenrs_gemm_desc>,
    cache: Option<&ngenrs_cache>,
    kernel: Option<&mut MaybeUninit<*mut ngenrs_kernel>>,
) -> ngenrs_status {
    create(kernel, || {
        let (device, desc) = (&required(device, "device")?.device, finalized(desc)?);
        cache_of(device, cache)?.map_or_else(|| Kernel::new(device, desc), |cache| cache.kernel(desc)).map(Into::into)
    })
}

/// Loads any binary, for `ngenrs_kernel_enqueue`. The binary may then be destroyed.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_kernel_from_binary(
    device: Option<&ngenrs_device>,
    binary: Option<&ngenrs_binary>,
    kernel: Option<&mut MaybeUninit<*mut ngenrs_kernel>>,
) -> ngenrs_status {
    create(kernel, || {
        let (device, binary) = (&required(device, "device")?.device, &required(binary, "binary")?.binary);
        LoadedKernel::new(device, binary.clone()).map(Into::into)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_kernel_binary(
    kernel: Option<&ngenrs_kernel>,
    info: *mut ngenrs_binary_info,
) -> ngenrs_status {
    unsafe { fill(info, || required(kernel, "kernel").map(|handle| describe(handle.loaded.binary(), &handle.name))) }
}

/// A new `cl_kernel`, which the caller releases. Setting its arguments disturbs no other launch.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_kernel_create_cl_kernel(
    kernel: Option<&ngenrs_kernel>,
    opencl_kernel: Option<&mut MaybeUninit<*mut _cl_kernel>>,
) -> ngenrs_status {
    output(opencl_kernel, || Ok(required(kernel, "kernel")?.loaded.create_cl_kernel()?.cast()))
}

/// Enqueues the kernel on a GPU; on the simulator, runs it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_kernel_launch(
    kernel: Option<&ngenrs_kernel>,
    call: *const ngenrs_gemm_call,
    a: Option<&ngenrs_buffer>,
    b: Option<&ngenrs_buffer>,
    c: Option<&ngenrs_buffer>,
) -> ngenrs_status {
    unsafe { ngenrs_kernel_launch_with(kernel, call, a, b, c, ptr::null()) }
}

/// As `ngenrs_kernel_launch`, on any queue, with events, and in the caller's workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_kernel_launch_with(
    kernel: Option<&ngenrs_kernel>,
    call: *const ngenrs_gemm_call,
    a: Option<&ngenrs_buffer>,
    b: Option<&ngenrs_buffer>,
    c: Option<&ngenrs_buffer>,
    options: *const ngenrs_launch_options,
) -> ngenrs_status {
    boundary(|| unsafe {
        let (kernel, call) = (gemm(kernel)?, read_call(call)?);
        let batch_dims = kernel.desc().problem().batch_dims;
        with_options(options, |options| {
            call.on(batch_dims, [a, b, c], |arguments| kernel.launch_with(arguments, options))
        })
    })
}

/// Runs the kernel alone on a GPU, and gives the time from its start to its end by the GPU's clock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_kernel_time(
    kernel: Option<&ngenrs_kernel>,
    call: *const ngenrs_gemm_call,
    a: Option<&ngenrs_buffer>,
    b: Option<&ngenrs_buffer>,
    c: Option<&ngenrs_buffer>,
    seconds: Option<&mut MaybeUninit<f64>>,
) -> ngenrs_status {
    output(seconds, || {
        let kernel = gemm(kernel)?;
        unsafe {
            read_call(call)?.on(kernel.desc().problem().batch_dims, [a, b, c], |arguments| {
                Ok(kernel.time(arguments)?.as_secs_f64())
            })
        }
    })
}

/// The kernel's launches need not have ended.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_kernel_destroy(kernel: Option<Box<ngenrs_kernel>>) {
    destroy(kernel)
}

//! Launches with any arguments, and debug memory to pass to them.

use super::boundary::{boundary, create, destroy, list, ngenrs_status, required};
use super::buffer::ngenrs_buffer;
use super::device::ngenrs_device;
use super::kernel::ngenrs_kernel;
use super::options::{ngenrs_launch_options, with_options};
use crate::error::{Result, invalid};
use crate::runtime::{DebugMemory, KernelArgument};
use smallvec::SmallVec;
use std::{ffi::c_void, mem::MaybeUninit, ptr};

/// A launch with no more allocates nothing.
const FEW_ARGUMENTS: usize = 64;

pub const NGENRS_DEBUG_MEMORY_BYTES: usize = 1048576;
const _: () = assert!(NGENRS_DEBUG_MEMORY_BYTES == DebugMemory::BYTES);

/// Memory that is at one address on the host and on a device, and starts as bytes of 0xcd.
pub struct ngenrs_debug_memory(DebugMemory);

pub type ngenrs_arg_kind = u32;
/// `pointer` is an `ngenrs_buffer`, or null for a null pointer.
pub const NGENRS_ARG_BUFFER: ngenrs_arg_kind = 1;
/// `pointer` has a scalar's `bytes`.
pub const NGENRS_ARG_VALUE: ngenrs_arg_kind = 2;
/// `bytes` of shared local memory.
pub const NGENRS_ARG_LOCAL: ngenrs_arg_kind = 3;
/// `pointer` is what `ngenrs_debug_memory_data` gave. The launch has ended when it returns.
pub const NGENRS_ARG_DEBUG_MEMORY: ngenrs_arg_kind = 4;

/// One argument of `ngenrs_kernel_enqueue`.
#[repr(C)]
pub struct ngenrs_arg {
    pub kind: ngenrs_arg_kind,
    pub pointer: *const c_void,
    pub bytes: usize,
}

/// On a GPU it is shared virtual memory.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_debug_memory_create(
    device: Option<&ngenrs_device>,
    memory: Option<&mut MaybeUninit<*mut ngenrs_debug_memory>>,
) -> ngenrs_status {
    create(memory, || DebugMemory::new(&required(device, "device")?.device).map(ngenrs_debug_memory))
}

/// Its first byte, or null for null.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_debug_memory_data(memory: Option<&ngenrs_debug_memory>) -> *mut c_void {
    memory.map_or(ptr::null_mut(), |memory| memory.0.as_ptr().cast())
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_debug_memory_destroy(memory: Option<Box<ngenrs_debug_memory>>) {
    destroy(memory)
}

/// Enqueues `global` work-items in groups of `local`, each three sizes, on a GPU; on the simulator, runs them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_kernel_enqueue(
    kernel: Option<&ngenrs_kernel>,
    global: *const usize,
    local: *const usize,
    arguments: *const ngenrs_arg,
    count: usize,
) -> ngenrs_status {
    unsafe { ngenrs_kernel_enqueue_with(kernel, global, local, arguments, count, ptr::null()) }
}

/// As `ngenrs_kernel_enqueue`, on any queue and with events.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_kernel_enqueue_with(
    kernel: Option<&ngenrs_kernel>,
    global: *const usize,
    local: *const usize,
    arguments: *const ngenrs_arg,
    count: usize,
    options: *const ngenrs_launch_options,
) -> ngenrs_status {
    boundary(|| {
        // SAFETY: each points to three sizes.
        let sizes = |sizes: *const usize, name| required(unsafe { sizes.cast::<[usize; 3]>().as_ref() }, name).copied();
        let (kernel, global, local) =
            (&required(kernel, "kernel")?.loaded, sizes(global, "global")?, sizes(local, "local")?);
        kernel.check_argument_count(count)?;
        let given = unsafe { list(arguments, count, "arguments") }?;
        let find =
            |it: &ngenrs_arg| (it.kind == NGENRS_ARG_DEBUG_MEMORY).then(|| DebugMemory::find(it.pointer.cast()))?;
        let memories: SmallVec<[_; FEW_ARGUMENTS]> = given.iter().map(find).collect();
        let arguments = (0..count).map(|index| unsafe { read(index, &given[index], memories[index].as_ref()) });
        let arguments = arguments.collect::<Result<SmallVec<[_; FEW_ARGUMENTS]>>>()?;
        unsafe { with_options(options, |options| kernel.launch_with(global, local, &arguments, options)) }
    })
}

unsafe fn read<'a>(index: usize, argument: &ngenrs_arg, memory: Option<&'a DebugMemory>) -> Result<KernelArgument<'a>> {
    Ok(match (argument.kind, memory) {
        // SAFETY: the pointer is null or a handle.
        (NGENRS_ARG_BUFFER, _) => match unsafe { argument.pointer.cast::<ngenrs_buffer>().as_ref() } {
            Some(buffer) => KernelArgument::Buffer(&buffer.0),
            None => KernelArgument::Null,
        },
        (NGENRS_ARG_VALUE, _) => {
            KernelArgument::Value(unsafe { list(argument.pointer.cast(), argument.bytes, "a scalar's pointer") }?)
        }
        (NGENRS_ARG_LOCAL, _) => KernelArgument::Local(argument.bytes),
        (NGENRS_ARG_DEBUG_MEMORY, Some(memory)) => KernelArgument::Debug(memory),
        (NGENRS_ARG_DEBUG_MEMORY, None) => invalid!("argument {index} is not the start of a live debug memory"),
        (kind, _) => invalid!("argument {index} has the kind {kind}, which is not a known ngenrs_arg_kind"),
    })
}

//! Buffers and sub-buffers.

use crate::driver::{Context, Opaque};
use crate::handles::{Handles, fresh_handle};
use crate::memory::{Allocation, LARGEST_TYPE_BYTES, Span, check_range};
use crate::status::{Result, fail};
use ngenrs::sim;
use opencl_sys::*;
use parking_lot::Mutex;
use std::{ffi::c_void, sync::Arc};

pub static BUFFERS: Handles<Buffer> = Handles::new("buffer", CL_INVALID_MEM_OBJECT);

/// `CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL`, from the driver's `cl_ext_private.h`.
pub const ALLOW_UNRESTRICTED_SIZE: cl_bitfield = 1 << 23;
const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
const INTEL_HINTS: cl_mem_flags = CL_MEM_FORCE_HOST_MEMORY_INTEL | ALLOW_UNRESTRICTED_SIZE;

pub struct Buffer {
    pub handle: Opaque,
    pub context: Context,
    pub flags: cl_mem_flags,
    pub properties: Vec<cl_mem_properties>,
    /// A sub-buffer's buffer and its origin there.
    pub parent: Option<(Arc<Buffer>, usize)>,
    /// The pointer given with `CL_MEM_USE_HOST_PTR`, else null.
    pub host: Opaque,
    pub mappings: Mutex<Vec<Mapping>>,
    pub destructors: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    bytes: Span,
}

/// A mapped region.
pub struct Mapping {
    pub pointer: Opaque,
    pub offset: usize,
    pub len: usize,
    pub writes: bool,
}

impl Buffer {
    /// # Safety
    /// `host` is null or valid for `size` bytes: with `CL_MEM_USE_HOST_PTR`, for as long as the buffer lives.
    pub unsafe fn create(
        context: Context,
        properties: Vec<cl_mem_properties>,
        flags: cl_mem_flags,
        size: usize,
        host: *mut c_void,
    ) -> Result<cl_mem> {
        check_flags(flags, KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER | INTEL_HINTS)?;
        let uses_host = flags & CL_MEM_USE_HOST_PTR != 0;
        if uses_host && flags & HOST_POINTER != CL_MEM_USE_HOST_PTR {
            fail!(CL_INVALID_VALUE, "CL_MEM_USE_HOST_PTR excludes CL_MEM_ALLOC_HOST_PTR and CL_MEM_COPY_HOST_PTR");
        }
        context.check_allocation(size, flags & ALLOW_UNRESTRICTED_SIZE != 0)?;
        if host.is_null() != (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) == 0) {
            fail!(CL_INVALID_HOST_PTR, "a host pointer goes with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, only");
        }
        // SAFETY: the caller's promise.
        let initial = if host.is_null() { None } else { Some(unsafe { Span::at(host, size) }?) };
        let shared = Allocation::containing(host).map(|allocation| allocation.storage.clone());

        // Kernels may assume a buffer's alignment, so host memory that lacks it is cached, as the specification allows.
        let bytes = if uses_host && (shared.is_some() || host.addr().is_multiple_of(LARGEST_TYPE_BYTES)) {
            // SAFETY: the caller's promise.
            unsafe { Span::new(host, size, Some(Arc::new(shared))) }
        } else {
            let storage = sim::Buffer::new(size)?;
            // SAFETY: the storage is the owner.
            let bytes = unsafe { Span::new(storage.as_ptr().cast(), size, Some(Arc::new(storage))) };
            initial.inspect(|initial| bytes.copy_from(initial));
            bytes
        };
        let flags = if flags == 0 { CL_MEM_READ_WRITE } else { flags };
        let host = Opaque::new(if uses_host { host } else { std::ptr::null_mut() });
        let (handle, mappings, destructors) = (fresh_handle(), Mutex::default(), Mutex::default());
        let buffer = Self { handle, context, flags, properties, parent: None, host, mappings, destructors, bytes };
        Ok(BUFFERS.insert(handle, Arc::new(buffer)))
    }

    pub fn create_part(self: Arc<Self>, mut flags: cl_mem_flags, origin: usize, size: usize) -> Result<cl_mem> {
        if self.parent.is_some() {
            fail!(CL_INVALID_MEM_OBJECT, "a sub-buffer cannot have sub-buffers");
        }
        check_flags(flags, KERNEL_ACCESS | HOST_ACCESS)?;
        for (group, always_allowed) in [(KERNEL_ACCESS, 0), (HOST_ACCESS, CL_MEM_HOST_NO_ACCESS)] {
            let (own, inherited) = (flags & group, self.flags & group);
            if own == 0 {
                flags |= inherited;
            } else if ![0, CL_MEM_READ_WRITE, own].contains(&inherited) && own != always_allowed {
                fail!(CL_INVALID_VALUE, "the flags {flags:#x} allow more than the buffer's, {:#x}", self.flags);
            }
        }
        if size == 0 {
            fail!(CL_INVALID_BUFFER_SIZE, "the region is empty");
        }
        let bytes = self.span(origin, size)?;
        if !origin.is_multiple_of(LARGEST_TYPE_BYTES) {
            fail!(CL_MISALIGNED_SUB_BUFFER_OFFSET, "the origin {origin} is not a multiple of {LARGEST_TYPE_BYTES}");
        }
        let part = Self {
            handle: fresh_handle(),
            context: self.context.clone(),
            flags: flags | self.flags & HOST_POINTER,
            properties: Vec::new(),
            host: if self.host.get().is_null() { self.host } else { Opaque::new(self.mapped_address(origin)) },
            parent: Some((self, origin)),
            mappings: Mutex::default(),
            destructors: Mutex::default(),
            bytes,
        };
        Ok(BUFFERS.insert(part.handle, Arc::new(part)))
    }

    /// The buffer behind a handle that is used with an object of `context`.
    pub fn of(context: &Context, handle: cl_mem) -> Result<Arc<Self>> {
        let buffer = BUFFERS.get(handle)?;
        context.must_own(&buffer.context, "buffer")?;
        Ok(buffer)
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn span(self: &Arc<Self>, offset: usize, len: usize) -> Result<Span> {
        check_range(offset, len, self.len())?;
        // SAFETY: the range is inside the buffer, which is the owner.
        Ok(unsafe { Span::new(self.bytes.start().wrapping_add(offset).cast(), len, Some(self.clone())) })
    }

    /// Where the program finds a byte while it is mapped.
    pub fn mapped_address(&self, offset: usize) -> *mut c_void {
        let start = if self.host.get().is_null() { self.bytes.start().cast() } else { self.host.get() };
        start.wrapping_byte_add(offset)
    }

    /// The program's memory for a mapped region, if the buffer is only a cache of it.
    pub fn cached_host(&self, offset: usize, len: usize) -> Option<Span> {
        // SAFETY: the program keeps this memory for as long as the buffer lives, and the command holds the buffer.
        let host = unsafe { Span::new(self.mapped_address(offset), len, None) };
        (self.mapped_address(0) != self.bytes.start().cast()).then_some(host)
    }

    pub fn check_host_access(&self, reads: bool, writes: bool) -> Result<()> {
        if reads && self.flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS) != 0 {
            fail!(CL_INVALID_OPERATION, "the buffer's flags forbid the host to read it");
        }
        if writes && self.flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS) != 0 {
            fail!(CL_INVALID_OPERATION, "the buffer's flags forbid the host to write it");
        }
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        BUFFERS.forget(self.handle);
        self.destructors.get_mut().drain(..).rev().for_each(|destructor| destructor());
    }
}

fn check_flags(flags: cl_mem_flags, allowed: cl_mem_flags) -> Result<()> {
    if flags & !allowed != 0 {
        fail!(CL_INVALID_VALUE, "the flags {:#x} are not supported here", flags & !allowed);
    }
    if (flags & KERNEL_ACCESS).count_ones() > 1 || (flags & HOST_ACCESS).count_ones() > 1 {
        fail!(CL_INVALID_VALUE, "the access flags in {flags:#x} exclude each other");
    }
    Ok(())
}

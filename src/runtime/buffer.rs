//! A device's memory, owned or the caller's.

use super::Device;
use super::opencl::{Memory, PointerKind};
use crate::error::{Result, invalid, unsupported};
use crate::gemm::MAX_ALIGNMENT;
use crate::sim;
use opencl3::types::cl_mem;
use std::{ffi::c_void, sync::Arc};

/// A shared handle. The caller orders its reads and writes against launches on other threads.
#[derive(Clone, Debug)]
pub struct Buffer(Arc<State>);

#[derive(Debug)]
struct State {
    device: Device,
    storage: Storage,
    region: Region,
}

#[derive(Debug)]
enum Storage {
    Simulator(sim::Buffer),
    OpenCl(Memory),
}

/// What is known of where a buffer lies, and of what kernels may do with it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Region {
    /// Names the allocation that `start` counts from; 0 is the host's address space.
    pub space: usize,
    pub start: usize,
    pub bytes: usize,
    pub alignment: u32,
    pub readable: bool,
    pub writable: bool,
}

impl Region {
    pub fn on_host(start: usize, bytes: usize) -> Self {
        let alignment = 1 << (start as u32 | MAX_ALIGNMENT).trailing_zeros();
        Self { space: 0, start, bytes, alignment, readable: true, writable: true }
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.space == other.space && self.start < other.start + other.bytes && other.start < self.start + self.bytes
    }
}

impl Buffer {
    /// A new buffer, whose contents are unspecified. It may have no bytes.
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        Self::allocate(device, bytes, false)
    }

    /// A new buffer of zeros. This waits for no launch.
    pub fn zeroed(device: &Device, bytes: usize) -> Result<Self> {
        Self::allocate(device, bytes, true)
    }

    fn allocate(device: &Device, bytes: usize, is_zeroed: bool) -> Result<Self> {
        match device.queue() {
            Some(queue) => Ok(Self::in_opencl(device, Memory::new(queue, bytes, is_zeroed)?)),
            None => Ok(Self::in_simulator(device, sim::Buffer::new(bytes)?)),
        }
    }

    /// A new buffer that holds a copy of `bytes`.
    pub fn with_bytes(device: &Device, bytes: &[u8]) -> Result<Self> {
        let buffer = Self::new(device, bytes.len())?;
        buffer.write(0, bytes)?;
        Ok(buffer)
    }

    /// The caller's own OpenCL buffer, which is retained.
    ///
    /// # Safety
    /// `memory` must be null, which is refused, or a live `cl_mem`.
    pub unsafe fn from_cl_mem(device: &Device, memory: cl_mem) -> Result<Self> {
        let Some(queue) = device.queue() else { invalid!("a cl_mem cannot be used on the simulator ({device})") };
        // SAFETY: the caller's promise.
        Ok(Self::in_opencl(device, unsafe { Memory::adopt(queue, memory) }?))
    }

    /// The caller's shared virtual memory: any part of an allocation. If it is coarse-grained, it must not be mapped
    /// while it is used.
    ///
    /// # Safety
    /// The range must be shared virtual memory of the device's context until its last launch has ended.
    pub unsafe fn from_svm(device: &Device, start: *mut c_void, bytes: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::at_pointer(device, PointerKind::Svm, start, bytes) }
    }

    /// Any part of one of the caller's host, device or shared allocations of `cl_intel_unified_shared_memory`.
    ///
    /// # Safety
    /// The allocation must not be freed until the buffer's last launch has ended.
    pub unsafe fn from_usm(device: &Device, start: *mut c_void, bytes: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::at_pointer(device, PointerKind::Usm, start, bytes) }
    }

    unsafe fn at_pointer(device: &Device, kind: PointerKind, start: *mut c_void, bytes: usize) -> Result<Self> {
        let Some(queue) = device.queue() else {
            unsupported!("the simulator ({device}) has no SVM or USM, but takes host memory as a buffer")
        };
        check_addresses("the memory", start.addr(), bytes)?;
        // SAFETY: the caller's promise.
        Ok(Self::in_opencl(device, unsafe { Memory::at_pointer(queue, kind, start.expose_provenance(), bytes) }?))
    }

    /// The caller's own memory, in which the simulator works directly.
    ///
    /// # Safety
    /// `start` must be valid for `bytes` bytes whenever the buffer is read, written or launched.
    pub unsafe fn from_host(device: &Device, start: *mut u8, bytes: usize) -> Result<Self> {
        if !device.is_simulator() {
            unsupported!("host memory can be a buffer only on the simulator, not on {}", device.name());
        }
        check_addresses("the host memory", start.addr(), bytes)?;
        // SAFETY: the caller's promise.
        Ok(Self::in_simulator(device, unsafe { sim::Buffer::borrowed(start, bytes) }))
    }

    fn in_simulator(device: &Device, buffer: sim::Buffer) -> Self {
        let region = Region::on_host(buffer.as_ptr() as usize, buffer.len());
        Self(Arc::new(State { device: device.clone(), storage: Storage::Simulator(buffer), region }))
    }

    fn in_opencl(device: &Device, (memory, region): (Memory, Region)) -> Self {
        Self(Arc::new(State { device: device.clone(), storage: Storage::OpenCl(memory), region }))
    }

    pub fn device(&self) -> &Device {
        &self.0.device
    }

    pub fn len(&self) -> usize {
        self.0.region.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The OpenCL buffer, which lives as long as this one; `None` on the simulator, and for SVM and USM.
    pub fn cl_mem(&self) -> Option<cl_mem> {
        match self.storage() {
            Storage::Simulator(_) => None,
            Storage::OpenCl(memory) => memory.cl_mem(),
        }
    }

    /// Fills `bytes` from `offset` on, once earlier launches on the device's queue have ended.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.check_range(offset, bytes.len())?;
        match self.storage() {
            _ if bytes.is_empty() => Ok(()),
            Storage::Simulator(buffer) => buffer.read(offset, bytes),
            Storage::OpenCl(memory) => memory.read(offset, bytes),
        }
    }

    /// Copies `bytes` to `offset`, after earlier launches on the device's queue and before all later ones.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.check_range(offset, bytes.len())?;
        match self.storage() {
            _ if bytes.is_empty() => Ok(()),
            Storage::Simulator(buffer) => buffer.write(offset, bytes),
            Storage::OpenCl(memory) => memory.write(offset, bytes),
        }
    }

    fn check_range(&self, offset: usize, bytes: usize) -> Result<()> {
        if offset.checked_add(bytes).is_none_or(|end| end > self.len()) {
            invalid!("{bytes} bytes at offset {offset} do not fit in a buffer of {} bytes", self.len());
        }
        Ok(())
    }

    /// For a launch, which has checked that the buffer is of its device.
    pub(super) fn simulated(&self) -> &sim::Buffer {
        let Storage::Simulator(buffer) = self.storage() else { unreachable!("its device was checked") };
        buffer
    }

    /// As [`Self::simulated`].
    pub(super) fn memory(&self) -> &Memory {
        let Storage::OpenCl(memory) = self.storage() else { unreachable!("its device was checked") };
        memory
    }

    fn storage(&self) -> &Storage {
        &self.0.storage
    }

    pub(super) fn region(&self) -> &Region {
        &self.0.region
    }
}

fn check_addresses(name: &str, start: usize, bytes: usize) -> Result<()> {
    if start == 0 && bytes > 0 {
        invalid!("{name} is null, but its size is {bytes} bytes");
    }
    if bytes > isize::MAX as usize || start.checked_add(bytes).is_none() {
        invalid!("{name} has {bytes} bytes, which do not fit in the address space");
    }
    Ok(())
}

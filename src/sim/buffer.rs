//! Device memory. A device address is the host address, so pointers stored in memory work as they do with SVM.

use crate::error::{Error, Result, invalid};
use std::{alloc, alloc::Layout, fmt, ptr, sync::Arc};

/// What Intel's driver gives a buffer at least, and what kernels may therefore assume.
const ALIGNMENT: usize = 256;

/// A shared handle to device memory. Kernels may touch its bytes and not one more.
///
/// As on a real device, the caller orders its reads and writes against running kernels.
#[derive(Clone)]
pub struct Buffer(Arc<Storage>);

struct Storage {
    start: *mut u8,
    len: usize,
    /// `None` where the memory is the caller's.
    allocation: Option<(*mut u8, Layout)>,
}

// SAFETY: the storage is plain bytes that are only ever reached through raw pointers.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Some((allocation, layout)) = self.allocation {
            // SAFETY: `Buffer::new` allocated it with this layout.
            unsafe { alloc::dealloc(allocation, layout) }
        }
    }
}

impl Buffer {
    /// A buffer of zeros, whose pages cost nothing until they are touched.
    pub fn new(bytes: usize) -> Result<Self> {
        let failed = || Error::OutOfMemory(format!("a simulator buffer of {bytes} bytes could not be allocated"));
        // Aligned by hand, because the allocator zeroes an over-aligned block eagerly.
        let layout = Layout::array::<u8>(bytes.checked_add(ALIGNMENT).ok_or_else(failed)?).map_err(|_| failed())?;
        // SAFETY: the layout is not empty.
        let allocation = unsafe { alloc::alloc_zeroed(layout) };
        if allocation.is_null() {
            return Err(failed());
        }
        let start = allocation.wrapping_add((allocation as usize).wrapping_neg() % ALIGNMENT);
        Ok(Self(Arc::new(Storage { start, len: bytes, allocation: Some((allocation, layout)) })))
    }

    /// The caller's own memory as a buffer.
    ///
    /// # Safety
    /// `start` must be valid for reads and writes of `bytes` bytes whenever the buffer is read, written or launched.
    pub unsafe fn borrowed(start: *mut u8, bytes: usize) -> Self {
        Self(Arc::new(Storage { start, len: bytes, allocation: None }))
    }

    pub fn len(&self) -> usize {
        self.0.len
    }

    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// The first byte's address, on the host and on the device.
    pub fn as_ptr(&self) -> *mut u8 {
        self.0.start
    }

    /// Fills `bytes` from the buffer, starting at `offset`.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let source = self.range(offset, bytes.len())?;
        // SAFETY: the range is inside the buffer.
        unsafe { ptr::copy(source, bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    /// Copies `bytes` into the buffer, starting at `offset`.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let destination = self.range(offset, bytes.len())?;
        // SAFETY: the range is inside the buffer.
        unsafe { ptr::copy(bytes.as_ptr(), destination, bytes.len()) };
        Ok(())
    }

    fn range(&self, offset: usize, bytes: usize) -> Result<*mut u8> {
        if offset > self.len() || bytes > self.len() - offset {
            invalid!("{bytes} bytes at offset {offset} do not fit in a buffer of {} bytes", self.len());
        }
        Ok(self.0.start.wrapping_add(offset))
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes at {:p})", self.len(), self.as_ptr())
    }
}

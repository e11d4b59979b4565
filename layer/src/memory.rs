//! Memory that programs reach by pointer (USM and SVM), and the spans of bytes that commands copy and fill.

use crate::driver::{Context, Opaque};
use crate::status::{Result, fail};
use ngenrs::sim;
use opencl_sys::*;
use parking_lot::Mutex;
use std::sync::{Arc, mpsc};
use std::{collections::BTreeMap, ffi::c_void, ptr};

/// The size of `long16`, the largest OpenCL type: the least alignment of a buffer and the longest fill pattern.
pub const LARGEST_TYPE_BYTES: usize = 128;

/// Bytes that a command will touch, with whatever keeps them allocated until then.
#[derive(Clone)]
pub struct Span {
    pub bytes: sim::Buffer,
    _owner: Option<Arc<dyn Send + Sync>>,
}

impl Span {
    /// # Safety
    /// The bytes stay valid for as long as `owner` lives or, with none, until the command that uses them has run.
    pub unsafe fn new(start: *const c_void, len: usize, owner: Option<Arc<dyn Send + Sync>>) -> Self {
        // SAFETY: the caller's promise.
        Self { bytes: unsafe { sim::Buffer::borrowed(start.cast_mut().cast(), len) }, _owner: owner }
    }

    /// The program's own memory, or a part of an allocation, which it must then fit in.
    ///
    /// # Safety
    /// Memory that is the program's own stays valid until the command has run.
    pub unsafe fn at(start: *const c_void, len: usize) -> Result<Self> {
        if start.is_null() {
            fail!(CL_INVALID_VALUE, "a pointer to the data is null");
        }
        let allocation = Allocation::containing(start);
        if let Some(allocation) = &allocation {
            check_range(allocation.offset_of(start), len, allocation.bytes.len())?;
        }
        // SAFETY: the allocation holds the bytes, or the caller does.
        Ok(unsafe { Self::new(start, len, allocation.map(|allocation| allocation as _)) })
    }

    pub fn start(&self) -> *mut u8 {
        self.bytes.as_ptr()
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.start().max(other.start()) < self.end().min(other.end())
    }

    pub fn copy_from(&self, source: &Self) {
        assert_eq!(self.len(), source.len());
        // SAFETY: both spans are valid and as long as each other.
        unsafe { ptr::copy(source.start(), self.start(), self.len()) }
    }

    /// The pattern's length divides the span's.
    pub fn fill(&self, pattern: &[u8]) {
        let block = pattern.repeat(self.len().min(4096) / pattern.len());
        for offset in (0..self.len()).step_by(block.len().max(1)) {
            let part = &block[..block.len().min(self.len() - offset)];
            self.bytes.write(offset, part).expect("the part ends inside the span");
        }
    }

    fn end(&self) -> *mut u8 {
        self.start().wrapping_add(self.len())
    }
}

pub fn check_range(offset: usize, len: usize, size: usize) -> Result<()> {
    if offset > size || len > size - offset {
        fail!(CL_INVALID_VALUE, "{len} bytes at offset {offset} do not fit in {size} bytes");
    }
    Ok(())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Host,
    Device,
    Shared,
    Svm,
}

/// What a program says of an allocation, and can ask back.
pub struct Properties {
    pub kind: Kind,
    pub context: Opaque,
    pub device: Opaque,
    pub flags: cl_mem_alloc_flags_intel,
}

/// One USM or SVM allocation.
pub struct Allocation {
    pub properties: Properties,
    /// The aligned part of `storage` that the program asked for.
    pub bytes: sim::Buffer,
    pub storage: sim::Buffer,
    /// Hangs up when the last command that uses the allocation has ended.
    _in_use: mpsc::Sender<()>,
}

type Registered = (Arc<Allocation>, mpsc::Receiver<()>);

/// By first address.
static ALLOCATIONS: Mutex<BTreeMap<usize, Registered>> = Mutex::new(BTreeMap::new());

impl Allocation {
    /// An alignment of 0 asks for the default.
    pub fn create(properties: Properties, size: usize, alignment: usize) -> Result<*mut c_void> {
        if alignment != 0 && !alignment.is_power_of_two() {
            fail!(CL_INVALID_VALUE, "the alignment is {alignment}, which is not a power of two");
        }
        let storage = sim::Buffer::new(size.saturating_add(alignment))?;
        let start = storage.as_ptr().map_addr(|address| address.next_multiple_of(alignment.max(1)));
        // SAFETY: the storage has room for the padding, and goes wherever this view of it goes.
        let bytes = unsafe { sim::Buffer::borrowed(start, size) };
        let (in_use, unused) = mpsc::channel();
        let allocation = Arc::new(Self { properties, bytes, storage, _in_use: in_use });
        ALLOCATIONS.lock().insert(start.addr(), (allocation, unused));
        Ok(start.cast())
    }

    /// Commands that are already enqueued keep the memory until they end. With `wait`, this returns only then.
    pub fn free(context: cl_context, start: *mut c_void, wait: bool) -> Result<()> {
        if start.is_null() {
            return Ok(());
        }
        let mut allocations = ALLOCATIONS.lock();
        if allocations.get(&start.addr()).is_none_or(|(found, _)| found.properties.context.get() != context) {
            fail!(
                CL_INVALID_VALUE,
                "{start:p} is not the start of an allocation of this context, or it has been freed"
            );
        }
        let (_, unused) = allocations.remove(&start.addr()).expect("it was just found");
        drop(allocations);
        if wait {
            let _hung_up = unused.recv();
        }
        Ok(())
    }

    pub fn containing(pointer: *const c_void) -> Option<Arc<Self>> {
        let allocations = ALLOCATIONS.lock();
        let (_, (allocation, _)) = allocations.range(..=pointer.addr()).next_back()?;
        (allocation.offset_of(pointer) < allocation.bytes.len()).then(|| allocation.clone())
    }

    pub fn all_of(context: &Context, kinds: &[Kind]) -> Vec<Arc<Self>> {
        let wanted = |all: &Properties| all.context.get() == context.handle() && kinds.contains(&all.kind);
        ALLOCATIONS.lock().values().filter(|(found, _)| wanted(&found.properties)).map(|row| row.0.clone()).collect()
    }

    pub fn offset_of(&self, pointer: *const c_void) -> usize {
        pointer.addr() - self.bytes.as_ptr().addr()
    }

    pub fn span(self: Arc<Self>) -> Span {
        Span { bytes: self.bytes.clone(), _owner: Some(self) }
    }
}

//! Tables from OpenCL handles to the layer's objects, with the program's reference counts.
//!
//! A handle is never dereferenced, so a wrong one gets a status code. An object outlives the program's last release
//! for as long as a command or another object needs it, and its `Drop` takes it out of the table.

use crate::driver::Opaque;
use crate::status::{Result, fail};
use opencl_sys::{cl_int, cl_uint};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::{collections::BTreeMap, ffi::c_void, ptr};

/// A handle for an object that the driver never sees. None is used twice, so a stale one is always noticed.
pub fn fresh_handle() -> Opaque {
    static NEXT: AtomicUsize = AtomicUsize::new(1 << 48);
    Opaque::new(ptr::without_provenance_mut(NEXT.fetch_add(16, Ordering::Relaxed)))
}

pub struct Handles<T> {
    noun: &'static str,
    invalid: cl_int,
    entries: Mutex<BTreeMap<Opaque, Entry<T>>>,
}

struct Entry<T> {
    object: Weak<T>,
    /// One for each reference that the program holds.
    references: Vec<Arc<T>>,
}

impl<T> Handles<T> {
    pub const fn new(noun: &'static str, invalid: cl_int) -> Self {
        Self { noun, invalid, entries: Mutex::new(BTreeMap::new()) }
    }

    /// Gives the program its first reference.
    pub fn insert(&self, handle: Opaque, object: Arc<T>) -> *mut c_void {
        self.entries.lock().insert(handle, Entry { object: Arc::downgrade(&object), references: vec![object] });
        handle.get()
    }

    pub fn get(&self, handle: *mut c_void) -> Result<Arc<T>> {
        self.with_entry(handle, |entry| entry.object.upgrade())
    }

    pub fn retain(&self, handle: *mut c_void) -> Result<()> {
        self.with_entry(handle, |entry| entry.object.upgrade().map(|object| entry.references.push(object)))
    }

    pub fn release(&self, handle: *mut c_void) -> Result<()> {
        // Dropped here, after the lock, because the object's `Drop` takes it again.
        self.with_entry(handle, |entry| entry.references.pop()).map(drop)
    }

    pub fn reference_count(&self, handle: *mut c_void) -> Result<cl_uint> {
        self.with_entry(handle, |entry| Some(entry.references.len() as cl_uint))
    }

    pub fn forget(&self, handle: Opaque) {
        self.entries.lock().remove(&handle);
    }

    fn with_entry<R>(&self, handle: *mut c_void, action: impl FnOnce(&mut Entry<T>) -> Option<R>) -> Result<R> {
        match self.entries.lock().get_mut(&Opaque::new(handle)).and_then(action) {
            Some(result) => Ok(result),
            None => fail!(self.invalid, "{handle:p} is not a {}, or it has been released", self.noun),
        }
    }
}

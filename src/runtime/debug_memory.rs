//! Memory at one address on the host and on a device, for a kernel to write what its author wants to see.

use super::Device;
use super::opencl::Svm;
use crate::error::Result;
use crate::sim;
use parking_lot::Mutex;
use std::sync::{Arc, Weak};

/// No kernel is likely to write this by chance.
const FILL: u8 = 0xcd;

/// Every debug memory, so that a bare address can be passed to a launch.
static LIVE: Mutex<Vec<Weak<State>>> = Mutex::new(Vec::new());

/// [`Self::BYTES`] bytes of 0xcd: shared virtual memory on a GPU. A debugger can watch it at [`Self::as_ptr`].
#[derive(Debug, Clone)]
pub struct DebugMemory(Arc<State>);

#[derive(Debug)]
struct State {
    device: Device,
    storage: Storage,
}

#[derive(Debug)]
enum Storage {
    Simulator(sim::Buffer),
    OpenCl(Svm),
}

impl DebugMemory {
    pub const BYTES: usize = 1 << 20;

    pub fn new(device: &Device) -> Result<Self> {
        let storage = match device.queue() {
            Some(queue) => Storage::OpenCl(Svm::new(queue, Self::BYTES)?),
            None => Storage::Simulator(sim::Buffer::new(Self::BYTES)?),
        };
        let memory = Self(Arc::new(State { device: device.clone(), storage }));
        // SAFETY: the memory is new, and the host's until a launch takes it.
        unsafe { memory.as_ptr().write_bytes(FILL, Self::BYTES) };
        let mut live = LIVE.lock();
        live.retain(|state| state.strong_count() > 0);
        live.push(Arc::downgrade(&memory.0));
        Ok(memory)
    }

    /// The one that starts at `address`.
    pub fn find(address: *const u8) -> Option<Self> {
        LIVE.lock().iter().filter_map(Weak::upgrade).map(Self).find(|memory| memory.as_ptr().cast_const() == address)
    }

    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The host may use the memory whenever the launches that took it have ended.
    pub fn as_ptr(&self) -> *mut u8 {
        match &self.0.storage {
            Storage::Simulator(buffer) => buffer.as_ptr(),
            Storage::OpenCl(svm) => svm.as_ptr(),
        }
    }

    /// A copy, once earlier launches on its device have ended.
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        self.device().finish()?;
        // SAFETY: the caller orders this against launches on other threads, as for a buffer.
        Ok(unsafe { std::slice::from_raw_parts(self.as_ptr(), Self::BYTES) }.to_vec())
    }

    /// For a launch, which has checked that the memory is of its device.
    pub(super) fn simulated(&self) -> &sim::Buffer {
        let Storage::Simulator(buffer) = &self.0.storage else { unreachable!("its device was checked") };
        buffer
    }

    /// As [`Self::simulated`].
    pub(super) fn svm(&self) -> &Svm {
        let Storage::OpenCl(svm) = &self.0.storage else { unreachable!("its device was checked") };
        svm
    }
}

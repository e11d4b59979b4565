//! A kernel's workspace: the checks on the caller's, and the library's own, which a device's kernels share.

use super::{Buffer, Device};
use crate::error::{Result, invalid};
use crate::gemm::{DriverInfo, MAX_ALIGNMENT};
use parking_lot::{Mutex, MutexGuard};
use std::sync::{Arc, Weak};

/// Hopper's tensor maps need it (PTX ISA, `tensormap.cp_fenceproxy`), and every OpenCL buffer has it.
pub const WORKSPACE_ALIGNMENT: usize = 128;

/// What a kernel asks of its workspace.
#[derive(Debug, Clone, Copy)]
pub(super) struct Needs {
    pub bytes: usize,
    /// These first bytes are zero before and after each launch.
    pub zero_bytes: usize,
}

impl Needs {
    pub fn of(info: &DriverInfo) -> Option<Self> {
        let [bytes, zero_bytes] = [info.workspace_bytes, info.workspace_zero_bytes].map(|bytes| bytes as usize);
        (bytes > 0).then_some(Self { bytes, zero_bytes })
    }

    pub fn check(&self, device: &Device, workspace: &Buffer) -> Result<()> {
        let region = workspace.region();
        if !device.shares_memory_with(workspace.device()) {
            invalid!("the workspace belongs to another device or context ({})", workspace.device());
        }
        if region.bytes < self.bytes {
            invalid!("the workspace has {} bytes, but the kernel needs {}", region.bytes, self.bytes);
        }
        if !region.start.is_multiple_of(WORKSPACE_ALIGNMENT) || region.alignment < MAX_ALIGNMENT {
            invalid!("the workspace must start at a multiple of {WORKSPACE_ALIGNMENT} bytes");
        }
        if !region.readable || !region.writable {
            invalid!("the workspace is CL_MEM_READ_ONLY or CL_MEM_WRITE_ONLY, but the kernel reads and writes it");
        }
        Ok(())
    }
}

/// One of the library's own. Its launches are on one in-order queue, so they never overlap.
pub(super) struct Shared {
    /// A timed launch is on another queue, and keeps the lock until it has ended.
    buffer: Mutex<Buffer>,
    provides: Needs,
}

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, Buffer> {
        self.buffer.lock()
    }
}

/// A device's own workspaces. Each lives as long as a kernel that uses it.
#[derive(Default)]
pub(super) struct Pool(Mutex<Vec<Weak<Shared>>>);

impl Pool {
    /// Kernels share one only if their counters end at the same byte, or one would write over another's. Sizes are
    /// powers of two, so that those of one kind sum to less than twice the largest.
    pub fn get(&self, device: &Device, needs: Needs) -> Result<Arc<Shared>> {
        let mut all = self.0.lock();
        all.retain(|shared| shared.strong_count() > 0);
        let suits = |it: &Arc<Shared>| it.provides.zero_bytes == needs.zero_bytes && it.provides.bytes >= needs.bytes;
        if let Some(shared) = all.iter().filter_map(Weak::upgrade).find(suits) {
            return Ok(shared);
        }
        let provides = Needs { bytes: needs.bytes.next_power_of_two(), ..needs };
        let create = if needs.zero_bytes > 0 { Buffer::zeroed } else { Buffer::new };
        let shared = Arc::new(Shared { buffer: Mutex::new(create(device, provides.bytes)?), provides });
        all.push(Arc::downgrade(&shared));
        Ok(shared)
    }
}

//! How a launch's work-groups fall on the Xe-cores: in turn, each core taking as many as it has room for.

use super::hardware::Hardware;
use crate::sim::{Arg, Kernel, Launch};

pub struct Grid {
    counts: [u64; 3],
    pub groups: u64,
    /// Of a whole work-group.
    pub threads: u64,
    pub slm_bytes: u64,
    pub cores: u64,
    /// The work-groups that fit on a core at once.
    pub resident: u64,
}

impl Grid {
    /// The launch need not be valid: the simulator says so when it runs the first work-group.
    pub fn new(kernel: &Kernel, launch: &Launch, hardware: &Hardware) -> Self {
        let (info, counts) = (kernel.info(), launch.group_counts().map(|count| count as u64));
        let threads = launch.local.into_iter().fold(1, usize::saturating_mul).div_ceil(info.simd).max(1) as u64;
        let locals = launch.args.iter().map(|arg| if let Arg::Local(bytes) = arg { *bytes } else { 0 });
        let slm_bytes = locals.fold(info.slm_bytes, usize::saturating_add) as u64;
        let room = (hardware.eus_per_core * hardware.generation.threads_per_eu(info.grf_count)) as u64;
        let resident = (room / threads).min(hardware.core.slm_bytes / slm_bytes.max(1)).max(1);
        let groups = counts.into_iter().fold(1, u64::saturating_mul);
        Self { counts, groups, threads, slm_bytes, cores: hardware.cores, resident }
    }

    /// The work-groups that the whole GPU holds at once.
    pub fn wave(&self) -> u64 {
        self.cores * self.resident
    }

    /// The work-groups of the first core, which no other outdoes.
    pub fn per_core(&self) -> u64 {
        self.groups.div_ceil(self.cores)
    }

    pub fn id(&self, index: u64) -> [u32; 3] {
        let [x, y, _] = self.counts;
        [index % x, index / x % y, index / x / y].map(|id| id as u32)
    }
}

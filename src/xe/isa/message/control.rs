//! Messages that move no data: fences, the barrier's signal and the end of a thread. One lane sends each.

use super::Message;
use super::function::*;
use crate::target::{Arch, XeGeneration};

/// Who is to see the thread's earlier writes. Before the load/store cache, everyone does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FenceScope {
    Group,
    Core,
    Tile,
    Gpu,
    AllGpus,
    SystemRelease,
    SystemAcquire,
}

/// What a fence does to the caches inside its scope.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    None,
    Evict,
    Invalidate,
    Discard,
    Clean,
    L3,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fence {
    Slm,
    Global(FenceScope, Flush),
}

const LSC_FENCE: u32 = 0x1f;
const LSC_OPCODE_MASK: u32 = 0x3f;
const LEGACY_FENCE: u32 = 7 << 14;
const LEGACY_TYPE_MASK: u32 = 0x1f << 14;
/// The fence answers once earlier accesses are visible.
const LEGACY_COMMIT: u32 = 1 << 13;
const LEGACY_FLUSH_L1: u32 = 1 << 8;
/// XeHPG takes a fence with no flush to have the group's scope. This code, otherwise unused, also flushes nothing
/// (Wa_14012437816).
const NO_FLUSH_ON_XE_HPG: u32 = 6;

const SIGNAL_BARRIER: u32 = 4;
/// As in IGC's kernels, the barrier does not wait for threads that have ended.
const ONLY_LIVE_THREADS: u64 = 1 << 7;
const SIGNAL_NAMED_BARRIER: u64 = 5;
const END_THREAD: u32 = 0x10;

impl Message {
    /// Its payload is the thread's r0. It has finished when its destination, if it has one, is written.
    pub fn fence(generation: &XeGeneration, fence: Fence) -> Self {
        let (function, scope, flush) = match fence {
            Fence::Slm => (SHARED_LOCAL_MEMORY, FenceScope::Group, Flush::None),
            Fence::Global(scope, flush) => (UNTYPED_GLOBAL_MEMORY, scope, flush),
        };
        if generation.has_sendg {
            return Self::raw_wide(
                function,
                (LSC_FENCE | (flush as u32) << 8 | (scope as u32) << 11).into(),
                [0, 1, 0],
            );
        }
        if generation.has_lsc {
            let is_misread =
                generation.arch == Arch::XeHpg && flush == Flush::None && scope as u32 > FenceScope::Core as u32;
            let flush = if is_misread { NO_FLUSH_ON_XE_HPG } else { flush as u32 };
            let descriptor = LSC_FENCE | super::lsc::ADDRESS_32 | (scope as u32) << 9 | flush << 12;
            return Self::with_lengths(generation, function, [descriptor, 0], [1, 1, 0]);
        }
        // Gen9's SLM is part of L3, and one fence serves both.
        let options = match fence {
            Fence::Slm if generation.arch > Arch::Gen9 => super::legacy::SLM_SURFACE,
            Fence::Global(..) if generation.arch >= Arch::XeLp && flush != Flush::None => LEGACY_FLUSH_L1,
            _ => 0,
        };
        let descriptor = LEGACY_FENCE | LEGACY_COMMIT | super::legacy::HEADER | options;
        Self::with_lengths(generation, DATA_CACHE_0, [descriptor, 0], [1, 1, 0])
    }

    pub fn is_fence(&self) -> bool {
        let is_known = self.is_wide() || self.indirect[0].is_none();
        is_known
            && match self.shared_function {
                SHARED_LOCAL_MEMORY | UNTYPED_GLOBAL_MEMORY => self.descriptor & LSC_OPCODE_MASK == LSC_FENCE,
                DATA_CACHE_0 => self.descriptor & LEGACY_TYPE_MASK == LEGACY_FENCE,
                _ => false,
            }
    }

    /// A global atomic that returns nothing, or a store that L1 neither writes back nor streams, on a generation before Xe2.
    pub fn writes_past_l1(&self) -> bool {
        const STORES: std::ops::RangeInclusive<u32> = 4..=7;
        const ATOMICS: std::ops::RangeInclusive<u32> = 8..=0x1a;
        let (opcode, is_uncached) = (self.descriptor & LSC_OPCODE_MASK, self.descriptor >> 17 & 7 < 5);
        self.shared_function == UNTYPED_GLOBAL_MEMORY
            && (STORES.contains(&opcode) && is_uncached || ATOMICS.contains(&opcode) && self.dst_registers == 0)
    }

    pub fn is_slm(&self) -> bool {
        let is_legacy = matches!(self.shared_function, DATA_CACHE_0 | DATA_CACHE_1);
        self.shared_function == SHARED_LOCAL_MEMORY || is_legacy && self.descriptor & 0xff == super::legacy::SLM_SURFACE
    }

    /// Tells the group's barrier that this thread has arrived. Dword 2 of its payload names the barrier.
    pub fn barrier_signal(generation: &XeGeneration) -> Self {
        match generation.has_sendg {
            true => Self::raw_wide(GATEWAY, u64::from(SIGNAL_BARRIER) | ONLY_LIVE_THREADS, [0, 1, 0]),
            false => Self::with_lengths(generation, GATEWAY, [SIGNAL_BARRIER, 0], [0, 1, 0]),
        }
    }

    /// From XeHPC.
    pub fn named_barrier_signal(generation: &XeGeneration) -> Self {
        match generation.has_sendg {
            true => Self::raw_wide(GATEWAY, SIGNAL_NAMED_BARRIER, [0, 1, 0]),
            false => Self::barrier_signal(generation),
        }
    }

    /// Its payload is the thread's r0.
    pub fn end_of_thread(generation: &XeGeneration) -> Self {
        let function = if generation.has_lsc { GATEWAY } else { THREAD_SPAWNER };
        let message = match generation.has_sendg {
            true => Self::raw_wide(function, 0, [0, 1, 0]),
            false => Self::with_lengths(generation, function, [END_THREAD, 0], [0, 1, 0]),
        };
        Self { ends_thread: true, ..message }
    }
}

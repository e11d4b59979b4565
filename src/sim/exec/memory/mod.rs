//! All the memory that a thread can reach. Every access is checked here before it touches the host's.

mod atomic;
mod overlay;
mod races;
mod space;

use super::registers::Source;
use super::{Outcome, little_endian, trap};
use crate::sim::isa::{Access, Atomic, Operation, Space};
pub use overlay::Overlay;
pub use races::Races;
pub use space::{AddressSpace, Surface};
use std::ops::Range;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

/// Where each thread sees its own private memory. No host address is this high.
pub const PRIVATE_BASE: u64 = 1 << 52;
/// Where each thread sees its own scratch memory in the heap, on generations that have no scratch surface.
pub const SCRATCH_OFFSET: u64 = 1 << 30;

/// One access, as an observer sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Touch {
    pub operation: Operation,
    /// `Flat` for everything in the host's memory but the heap, whatever surface named it.
    pub space: Space,
    pub address: u64,
    pub bytes: usize,
}

impl Touch {
    /// Whether each thread has memory of its own at this address.
    pub fn is_private(&self) -> bool {
        self.space != Space::Slm && Memory::keeps_shadow(self.space, self.address)
    }
}

/// Memory that starts undefined and belongs to one work-group or thread. It grows as it is used.
#[derive(Default)]
pub struct Local {
    bytes: Vec<u8>,
    shadow: Vec<u8>,
    limit: usize,
    /// The shadow of a byte that was never written.
    unwritten: u8,
}

impl Local {
    pub fn reset(&mut self, limit: usize, checked: bool) {
        self.bytes.clear();
        self.shadow.clear();
        (self.limit, self.unwritten) = (limit, if checked { 0xff } else { 0 });
    }

    #[inline]
    fn reach(&mut self, address: u64, length: usize, name: &str) -> Outcome<Target<'_>> {
        let (start, limit) = (address as usize, self.limit);
        if start > limit || length > limit - start {
            trap!("access out of bounds: {length} bytes at offset {start} of {name}, which has {limit} bytes");
        }
        if self.bytes.len() < start + length {
            self.bytes.resize((start + length).next_multiple_of(1024), 0);
            self.shadow.resize(self.bytes.len(), self.unwritten);
        }
        Ok(Target::Local(&mut self.bytes[start..start + length], &mut self.shadow[start..start + length]))
    }
}

/// Bytes that passed the bounds check.
enum Target<'a> {
    Host(*mut u8),
    /// With their shadow.
    Local(&'a mut [u8], &'a mut [u8]),
}

/// A thread's own memory.
#[derive(Default)]
pub struct Own {
    pub scratch: [Local; 2],
    pub private: Local,
    /// A hash of the addresses that were touched, by which a loop is seen to poll.
    pub trail: u64,
}

pub struct Memory<'a> {
    pub global: &'a AddressSpace,
    /// The range of host memory that the last access was in.
    pub recent: &'a mut Range<u64>,
    pub slm: &'a mut Local,
    pub races: Option<&'a mut Races>,
    pub thread: usize,
    pub is_strict: bool,
    pub own: &'a mut Own,
    pub touches: Option<&'a mut Vec<Touch>>,
    pub overlay: Option<&'a mut Overlay>,
}

impl Memory<'_> {
    fn surface(&self, space: Space) -> Outcome<Option<Surface>> {
        let (found, kind, index) = match space {
            Space::Flat | Space::Slm | Space::Scratch(_) => return Ok(None),
            Space::Heap => return Ok(Some(self.global.heap)),
            Space::Bindless(index) => (self.global.bindless.get(index as usize), "bindless heap", index),
            Space::Bound(index) => {
                let entry = self.global.bound.iter().find(|entry| entry.0 == usize::from(index));
                (entry.map(|entry| &entry.1), "binding table", index.into())
            }
        };
        match found {
            Some(surface) => Ok(Some(*surface)),
            None => trap!("access out of bounds: the {kind} has no surface {index}"),
        }
    }

    /// What an address is a multiple of depends on its surface's base too.
    pub fn base(&self, space: Space) -> Outcome<u64> {
        Ok(self.surface(space)?.map_or(0, |surface| surface.base))
    }

    /// Notes an access. A prefetch does no more than this: it has no effect, and may go anywhere.
    #[inline]
    pub fn note(&mut self, operation: Operation, space: Space, address: u64, bytes: usize) {
        self.own.trail = (self.own.trail.rotate_left(7) ^ address).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
        if self.touches.is_some() {
            self.record(Touch { operation, space, address, bytes });
        }
    }

    fn record(&mut self, mut touch: Touch) {
        if touch.space != Space::Heap
            && let Ok(Some(surface)) = self.surface(touch.space)
        {
            (touch.space, touch.address) = (Space::Flat, surface.base.wrapping_add(touch.address));
        }
        self.touches.iter_mut().for_each(|touches| touches.push(touch));
    }

    #[inline]
    fn reach(&mut self, operation: Operation, space: Space, address: u64, length: usize) -> Outcome<Target<'_>> {
        self.note(operation, space, address, length);
        match space {
            Space::Flat if self.recent.contains(&address) && length as u64 <= self.recent.end - address => {
                Ok(Target::Host(address as *mut u8))
            }
            Space::Slm => self.slm.reach(address, length, "shared local memory"),
            _ => self.reach_further(space, address, length),
        }
    }

    fn reach_further(&mut self, space: Space, address: u64, length: usize) -> Outcome<Target<'_>> {
        if space == Space::Heap && address >= SCRATCH_OFFSET {
            return self.own.scratch[0].reach(address - SCRATCH_OFFSET, length, "scratch memory");
        }
        if let Some(surface) = self.surface(space)? {
            let start = surface.base.wrapping_add(address);
            if address > surface.length || length as u64 > surface.length - address {
                return Err(self.global.out_of_bounds(start, length as u64));
            }
            return Ok(Target::Host(start as *mut u8));
        }
        match space {
            Space::Scratch(index) => match index.map_or(0, |index| index.wrapping_sub(Space::SCRATCH_SURFACE)) {
                slot @ (0 | 1) => self.own.scratch[slot as usize].reach(address, length, "scratch memory"),
                _ => trap!("access out of bounds: the message names a surface that is not the thread's scratch memory"),
            },
            _ if address >> 32 == PRIVATE_BASE >> 32 => {
                self.own.private.reach(address - PRIVATE_BASE, length, "private memory")
            }
            _ => {
                *self.recent = self.global.find(address, length as u64)?;
                Ok(Target::Host(address as *mut u8))
            }
        }
    }

    #[inline]
    fn check_race(&mut self, space: Space, address: u64, length: usize, writes: bool) -> Outcome {
        match &mut self.races {
            Some(races) if space == Space::Slm => races.access(self.thread, address as usize, length, writes),
            _ => Ok(()),
        }
    }

    /// Fills `data`. If any bit of that is undefined it fills `shadow` too, and says why.
    #[inline]
    pub fn read(&mut self, space: Space, address: u64, data: &mut [u8], shadow: &mut [u8]) -> Outcome<Option<Source>> {
        let mut undefined = None;
        match self.reach(Operation::Load, space, address, data.len()) {
            Ok(Target::Host(source)) => {
                // SAFETY: the bytes are inside a buffer that the address space keeps alive.
                unsafe { copy(source, data.as_mut_ptr(), data.len()) };
                if let Some(overlay) = &self.overlay {
                    overlay.patch(source as u64, data);
                }
            }
            Ok(Target::Local(bytes, marks)) => {
                data.copy_from_slice(bytes);
                if marks.iter().fold(0, |any, mark| any | mark) != 0 {
                    shadow.copy_from_slice(marks);
                    undefined = Some(if space == Space::Slm { Source::Slm } else { Source::PrivateMemory });
                }
                self.check_race(space, address, data.len(), false)?;
            }
            Err(trap) => return self.read_past_end(space, address, data, shadow).unwrap_or(Err(trap)),
        }
        Ok(undefined)
    }

    /// `None` where that is not tolerated.
    #[cold]
    fn read_past_end(
        &mut self,
        space: Space,
        address: u64,
        data: &mut [u8],
        shadow: &mut [u8],
    ) -> Option<Outcome<Option<Source>>> {
        let limit = match space {
            _ if self.is_strict => return None,
            Space::Flat => self.global.end_in_page(address, data.len() as u64)?,
            Space::Slm => self.slm.limit as u64,
            Space::Bound(_) | Space::Bindless(_) => self.surface(space).ok()??.length,
            _ => return None,
        };
        let inside = limit.saturating_sub(address) as usize;
        data[inside..].fill(0);
        shadow[..inside].fill(0);
        shadow[inside..].fill(self.slm.unwritten);
        let read =
            if inside > 0 { self.read(space, address, &mut data[..inside], &mut shadow[..inside]) } else { Ok(None) };
        Some(read.map(|_| Some(Source::PastTheEnd)))
    }

    /// Whether an address is in memory that remembers undefined bits.
    pub fn keeps_shadow(space: Space, address: u64) -> bool {
        match space {
            Space::Slm | Space::Scratch(_) => true,
            Space::Flat => address >> 32 == PRIVATE_BASE >> 32,
            Space::Heap => address >= SCRATCH_OFFSET,
            Space::Bound(_) | Space::Bindless(_) => false,
        }
    }

    #[inline]
    pub fn write(&mut self, space: Space, address: u64, data: &[u8], shadow: &[u8]) -> Outcome {
        match self.reach(Operation::Store, space, address, data.len())? {
            Target::Host(destination) => match &mut self.overlay {
                Some(overlay) => overlay.write(destination as u64, data),
                // SAFETY: as in `read`.
                None => unsafe { copy(data.as_ptr(), destination, data.len()) },
            },
            // Storing what is there already cannot change what any thread sees, in any order.
            Target::Local(bytes, marks) if bytes == data && marks == shadow && shadow.iter().all(|&mark| mark == 0) => {
            }
            Target::Local(bytes, marks) => {
                bytes.copy_from_slice(data);
                marks.copy_from_slice(shadow);
                self.check_race(space, address, data.len(), true)?;
            }
        }
        Ok(())
    }

    /// Performs an atomic operation, whose operands are defined if `is_sure`. Returns the old value, and whether that was undefined.
    pub fn update(
        &mut self,
        access: &Access,
        address: u64,
        atomic: Atomic,
        operands: [u64; 2],
        is_sure: bool,
    ) -> Outcome<(u64, bool)> {
        let (space, bytes) = (access.space, access.memory_bytes);
        let apply = |old| atomic::apply(atomic, access, old, operands);
        macro_rules! update {
            ($atomic:ty, $pointer:expr) => {{
                // SAFETY: the bytes are inside a live buffer, and aligned.
                let cell = unsafe { <$atomic>::from_ptr($pointer.cast()) };
                if let Some(overlay) = &mut self.overlay {
                    let mut old = cell.load(SeqCst).to_le_bytes();
                    overlay.patch($pointer as u64, &mut old);
                    overlay.write($pointer as u64, &apply(little_endian(&old)).to_le_bytes()[..bytes]);
                    return Ok((little_endian(&old), false));
                }
                let (Ok(old) | Err(old)) = cell.fetch_update(SeqCst, SeqCst, |old| Some(apply(old as u64) as _));
                Ok((old as u64, false))
            }};
        }
        match self.reach(Operation::Atomic(atomic), space, address, bytes)? {
            Target::Host(pointer) => match bytes {
                _ if !(pointer as usize).is_multiple_of(bytes) => {
                    trap!("misaligned access: an atomic of {bytes} bytes at {pointer:p}")
                }
                2 => update!(AtomicU16, pointer),
                4 => update!(AtomicU32, pointer),
                8 => update!(AtomicU64, pointer),
                _ => trap!("an atomic has 2, 4 or 8 bytes, not {bytes}"),
            },
            Target::Local(data, marks) => {
                let (old, undefined) = (little_endian(data), little_endian(marks) != 0);
                data.copy_from_slice(&apply(old).to_le_bytes()[..bytes]);
                marks.fill(if !is_sure || undefined && atomic != Atomic::Store { 0xff } else { 0 });
                Ok((old, undefined))
            }
        }
    }
}

/// A copy with no call for the sizes that are common.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
unsafe fn copy(source: *const u8, destination: *mut u8, length: usize) {
    // SAFETY: the caller's.
    unsafe {
        match length {
            4 => source.copy_to_nonoverlapping(destination, 4),
            32 => source.copy_to_nonoverlapping(destination, 32),
            64 => source.copy_to_nonoverlapping(destination, 64),
            _ => source.copy_to_nonoverlapping(destination, length),
        }
    }
}

//! The messages that move whole registers to and from a thread's scratch memory, as IGC's spill code has them.

use super::function::DATA_CACHE_0;
use super::{Access, Data, DataSize, Message, Operation, Space, legacy};
use crate::error::Result;
use crate::target::{Arch, XeGeneration};

/// How a generation finds its scratch memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scratch {
    /// The message's header is r0, and its descriptor has the offset.
    Header,
    /// The message's payload is the offset, and [`Self::SURFACE_DWORD`] of a0 names the surface.
    Surface,
    /// Likewise, but [`Self::POINTER_QWORD`] of s0 points to the surface's state.
    Pointer,
}

const HWORD_BYTES: u32 = 32;
const LEGACY_SCRATCH: u32 = 1 << 18;
/// A write, whose lanes are dwords.
const LEGACY_WRITE: u32 = 3 << 16;
/// The fields of the two descriptors that say what kind of address a message has, and their codes for this kind.
const ADDRESS_KIND: u32 = 3 << 29;
const SURFACE_STATE: u32 = 2 << 29;
const WIDE_SURFACE_STATE: u32 = 3 << 14;

impl Scratch {
    pub const SURFACE_DWORD: u8 = 2;
    pub const POINTER_QWORD: u8 = 7;
    /// What the offset in a legacy descriptor reaches.
    pub const MAX_BYTES: u32 = HWORD_BYTES << 12;
    pub const MAX_MESSAGE_BYTES: u32 = 256;

    pub fn of(generation: &XeGeneration) -> Self {
        match generation.has_sendg {
            true => Self::Pointer,
            false if generation.arch >= Arch::Xe2 => Self::Surface,
            false => Self::Header,
        }
    }

    /// Loads or stores a power of two of bytes. Gives the lanes that it is sent with, too.
    pub fn message(generation: &XeGeneration, operation: Operation, offset: u32, bytes: u32) -> Result<(Message, u32)> {
        let block = |space| Access::new(operation, Data::Contiguous(DataSize::D32, bytes / 4), space);
        Ok(match Self::of(generation) {
            Self::Header => {
                let direction = if operation == Operation::Store { LEGACY_WRITE } else { 0 };
                let place = (bytes / HWORD_BYTES).ilog2() << 12 | (offset / HWORD_BYTES);
                let descriptor = legacy::HEADER | LEGACY_SCRATCH | direction | place;
                let lengths = block(Space::A32).lengths(1, bytes / generation.grf_bytes);
                (Message::with_lengths(generation, DATA_CACHE_0, [descriptor, 0], lengths), (bytes / 4).min(16))
            }
            Self::Surface => {
                let message = block(Space::Surface(0)).message(generation, 1)?;
                let descriptor = message.descriptor & !ADDRESS_KIND | SURFACE_STATE;
                (Message { descriptor, indirect: [None, Some(Self::SURFACE_DWORD)], ..message }, 1)
            }
            Self::Pointer => {
                let access = Access { base: Some(Self::POINTER_QWORD), ..block(Space::UnsignedOffsets) };
                let message = access.message(generation, 1)?;
                (Message { descriptor: message.descriptor | WIDE_SURFACE_STATE, ..message }, 1)
            }
        })
    }
}

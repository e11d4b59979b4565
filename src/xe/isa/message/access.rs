//! The description of a load, a store or an atomic.

use super::{AtomicOp, Block, Cache, Message, Rule, legacy, lsc, rule};
use crate::error::{Result, invalid};
use crate::target::XeGeneration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Load,
    /// A load with no destination.
    Prefetch,
    Store,
    /// The data payload has each operand's registers in turn. With `returns`, the old values come back.
    Atomic {
        op: AtomicOp,
        returns: bool,
    },
}

/// What addresses mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    A64,
    /// 32-bit stateless addresses.
    A32,
    /// Offsets into the surface at this index of the binding table.
    Surface(u8),
    Slm,
    /// On Xe3P: 32-bit offsets from [`Access::base`].
    UnsignedOffsets,
    SignedOffsets,
}

/// The size of a load/store cache message's element. The values are the descriptor's codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataSize {
    D8,
    D16,
    D32,
    D64,
    /// A byte in memory, and a dword in registers.
    D8U32,
    D16U32,
}

impl DataSize {
    pub const fn memory_bytes(self) -> u32 {
        1 << (self as u32 & 3)
    }

    pub const fn register_bytes(self) -> u32 {
        if self as u32 >= Self::D8U32 as u32 { 4 } else { self.memory_bytes() }
    }
}

/// The kind of message and how much it moves. Where each lane has several elements, every lane's first comes first in
/// registers, and each next one starts a register.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Data {
    /// Legacy: 1, 2 or 4 bytes per lane, in the low end of a dword. The address needs no alignment.
    ScatteredBytes(u32),
    /// Legacy: a word per lane, in a dword. Only for atomics.
    ScatteredWord,
    /// Legacy. Except with A64 and for atomics, addresses count dwords.
    ScatteredDwords(u32),
    ScatteredQwords(u32),
    /// Legacy: of the four dwords at each lane's address, those whose bits are set.
    SurfaceDwords(u8),
    /// Legacy: a block of 16-byte units at a multiple of 16 bytes. Except with A64, the address counts them.
    Owords(u32),
    /// Legacy: a block of 16-byte units at a byte address that is a multiple of 4. Only for loads.
    DwordAlignedOwords(u32),
    /// Legacy: a block of 32-byte units.
    Hwords(u32),
    /// Load/store cache: this many elements per lane.
    Scattered(DataSize, u32),
    /// Load/store cache: of the four dwords at each lane's address, those whose bits are set.
    Channels(u8),
    /// Load/store cache: this many consecutive elements at one address (a transposed message).
    Contiguous(DataSize, u32),
    Block2d(Block),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Access {
    pub operation: Operation,
    pub data: Data,
    pub space: Space,
    pub cache: Cache,
    /// Legacy stateless messages may give up coherence with the host.
    pub is_coherent: bool,
    /// On Xe3P, lets a load bring whole cache lines into L1.
    pub overfetch: bool,
    /// From Xe2: bytes to add to each address, or elements and lines to add to a 2D block's x and y.
    pub offset: [i32; 2],
    /// On Xe3P: the qword of s0 to add to each address.
    pub base: Option<u8>,
    /// On Xe3P: the bytes that each address counts. It is 1, or 1, 2 or 4 times those that a lane moves.
    pub scale: u32,
}

impl Access {
    pub const fn new(operation: Operation, data: Data, space: Space) -> Self {
        Self {
            operation,
            data,
            space,
            cache: Cache::DEFAULT,
            is_coherent: true,
            overfetch: false,
            offset: [0; 2],
            base: None,
            scale: 1,
        }
    }

    pub fn is_legacy(&self) -> bool {
        !matches!(self.data, Data::Scattered(..) | Data::Channels(_) | Data::Contiguous(..) | Data::Block2d(_))
    }

    /// The message for a send of this execution size.
    pub fn message(&self, generation: &XeGeneration, lanes: u32) -> Result<Message> {
        match self.encode(generation, lanes) {
            Ok(message) => Ok(message),
            Err(broken) => invalid!(
                "the message {:?} of {:?} in {:?} with {lanes} lanes is illegal on {}: {broken}",
                self.operation,
                self.data,
                self.space,
                generation.arch
            ),
        }
    }

    fn encode(&self, generation: &XeGeneration, lanes: u32) -> std::result::Result<Message, Rule> {
        rule(lanes.is_power_of_two() && lanes <= 32, "the execution size must be 1, 2, 4, 8, 16 or 32")?;
        let has_base = matches!(self.space, Space::UnsignedOffsets | Space::SignedOffsets) || self.base.is_some();
        rule(
            generation.has_sendg || !has_base && self.scale == 1 && !self.overfetch,
            "only Xe3P has a base address, a scale and overfetch",
        )?;
        rule(self.offset == [0; 2] || generation.has_block_offsets, "immediate offsets begin with Xe2")?;
        if self.is_legacy() { legacy::encode(self, generation, lanes) } else { lsc::encode(self, generation, lanes) }
    }

    /// The registers of the destination and the two sources.
    pub(super) fn lengths(&self, address: u32, data: u32) -> [u32; 3] {
        match self.operation {
            Operation::Load => [data, address, 0],
            Operation::Prefetch => [0, address, 0],
            Operation::Store => [0, address, data],
            Operation::Atomic { op, returns } => [if returns { data } else { 0 }, address, op.operands() * data],
        }
    }
}

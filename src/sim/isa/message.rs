//! What a `send` asks of a shared function, in one form for every family of descriptors.

use super::opcode::codes;
use super::{dataport, field, lsc};
use crate::error::{Result, unsupported};
use crate::sim::generation::Generation;

codes! {
    /// The shared function that receives a message.
    Target {
        Null = 0 "null", Ugml = 1 "ugml", Sampler = 2 "smpl", Gateway = 3 "gtwy", Dc2 = 4 "dc2", Render = 5 "rc",
        Urb = 6 "urb", Dispatcher = 7 "btd", RayTracing = 8 "rta", ReadOnly = 9 "dcro", Dc0 = 10 "dc0",
        Interpolator = 11 "pixi", Dc1 = 12 "dc1", Tgm = 13 "tgm", Slm = 14 "slm", Ugm = 15 "ugm",
    }
}

/// The fields of a `send`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Send {
    pub target: Target,
    /// `None` where it is in `a0.0`.
    pub descriptor: Option<u32>,
    /// The extended descriptor. Where that is in a register, the immediate offset that goes with it.
    pub extended: u32,
    /// The dword of `a0` that holds the extended descriptor.
    pub extended_register: Option<u8>,
    /// `ExBSO`.
    pub bindless_offset: bool,
    /// In registers. `None` where it is a part of the extended descriptor in `a0`.
    pub src1_length: Option<u8>,
    pub end_of_thread: bool,
    pub serialize: bool,
    /// With this, `descriptor` and `extended` are the halves of one descriptor, which has no lengths.
    pub general: Option<General>,
}

/// What only `sendg` has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct General {
    pub src0_length: u8,
    /// The qwords of `s0` that complete the descriptor.
    pub scalars: [Option<u8>; 2],
}

/// The registers in a message's destination, if the descriptor says, and in its two sources.
pub type Lengths = (Option<usize>, [usize; 2]);

impl Send {
    /// Whether the message is known only when `a0` or `s0` is.
    pub fn is_indirect(&self) -> bool {
        self.descriptor.is_none()
            || self.extended_register.is_some()
            || self.general.is_some_and(|general| general.scalars[0].is_some())
    }

    /// The message, given the descriptor and extended descriptor, and the first scalar of a `sendg`.
    pub fn message(
        &self,
        generation: &Generation,
        lanes: usize,
        [descriptor, extended]: [u32; 2],
        scalar: u64,
    ) -> Result<(Message, Lengths)> {
        let src1_length = self.src1_length.map_or(field(extended, 6, 5) as usize, usize::from);
        let lengths = match self.general {
            Some(general) => (None, [general.src0_length.into(), src1_length]),
            None => (Some(field(descriptor, 20, 5) as usize), [field(descriptor, 25, 4) as usize, src1_length]),
        };
        let is_general = self.general.is_some();
        let mut message = match (self.target, field(descriptor, 0, 4)) {
            (Target::Ugm | Target::Slm, _) if is_general => lsc::decode_general(
                generation,
                self.target,
                lanes,
                u64::from(extended) << 32 | u64::from(descriptor),
                scalar,
            )?,
            (Target::Ugm | Target::Ugml | Target::Slm, _) => {
                lsc::decode(generation, self, lanes, descriptor, extended)?
            }
            (Target::Tgm, _) if field(descriptor, 0, 6) == lsc::FENCE => Message::Fence,
            (Target::Dc0 | Target::Dc1 | Target::ReadOnly, _) if !is_general => {
                return Ok((dataport::decode(generation, self.target, descriptor, extended)?, lengths));
            }
            (Target::Gateway, 4) if is_general || !generation.counted_barriers => Message::GroupBarrier,
            (Target::Gateway, 4) => Message::Barrier,
            (Target::Gateway, 5) if is_general => Message::Barrier,
            (Target::Gateway | Target::Dispatcher, _) if self.end_of_thread => Message::EndOfThread,
            (target, _) => unsupported!("message {descriptor:#x} to {} is not simulated", target.name()),
        };
        // The load-store cache takes its data from the second source, however long the first is.
        if let Message::Access(access) = &mut message
            && src1_length > 0
        {
            access.data_byte = lengths.1[0] * generation.grf_bytes;
        }
        Ok((message, lengths))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Message {
    Access(Access),
    Block2d(Block2d),
    Fence,
    /// Signals the barrier that the payload names.
    Barrier,
    /// Signals the barrier of the whole work-group.
    GroupBarrier,
    EndOfThread,
}

/// What an address is relative to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    /// 64-bit addresses.
    Flat,
    /// 32-bit addresses with no surface: the heap that holds the thread payloads.
    Heap,
    Slm,
    /// A surface, by its index in the binding table.
    Bound(u8),
    /// A surface, by its index in the bindless heap.
    Bindless(u32),
    /// The thread's scratch memory, by the index of its surface if the message names one.
    Scratch(Option<u32>),
}

impl Space {
    /// Where the state of the first scratch surface is said to be. Those of bindless surfaces start at 0.
    pub const SCRATCH_STATE_ADDRESS: u64 = 1 << 40;
    /// The index of the first scratch surface in the surface heap.
    pub const SCRATCH_SURFACE: u32 = 1;

    pub(super) fn from_state_address(address: u64) -> Self {
        let index = |offset: u64| (offset >> 6).min(u32::MAX as u64 / 2) as u32;
        match address.checked_sub(Self::SCRATCH_STATE_ADDRESS) {
            Some(offset) => Self::Scratch(Some(Self::SCRATCH_SURFACE + index(offset))),
            None => Self::Bindless(index(address)),
        }
    }
    pub(super) fn from_binding_table(index: u32) -> Self {
        match index {
            253 | 255 => Self::Heap,
            254 => Self::Slm,
            _ => Self::Bound(index as u8),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Load,
    Store,
    Atomic(Atomic),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Atomic {
    Increment,
    Decrement,
    Load,
    Store,
    Add,
    Subtract,
    SubtractFrom,
    /// It returns the new value.
    DecrementFirst,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    CompareExchange,
    FloatAdd,
    FloatSubtract,
    FloatMin,
    FloatMax,
    FloatCompareExchange,
    And,
    Or,
    Xor,
}

impl Atomic {
    pub fn operand_count(self) -> usize {
        match self {
            Self::Increment | Self::Decrement | Self::DecrementFirst | Self::Load => 0,
            Self::CompareExchange | Self::FloatCompareExchange => 2,
            _ => 1,
        }
    }
}

/// Where the addresses are in the payload: the first source's registers, followed by the second's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Addressing {
    pub payload_byte: usize,
    pub bytes: usize,
    /// The bytes of memory that one unit of an address stands for.
    pub scale: u64,
    pub is_signed: bool,
    pub offset: i64,
    /// The header's `r0.5` adds the offset of the thread's scratch memory.
    pub has_header_base: bool,
    pub alignment: u64,
}

impl Addressing {
    pub(super) fn plain(payload_byte: usize, bytes: usize, alignment: u64) -> Self {
        Self { payload_byte, bytes, scale: 1, is_signed: false, offset: 0, has_header_base: false, alignment }
    }
}

/// A gather, a scatter or an atomic. A block is one lane with one large element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Access {
    pub operation: Operation,
    pub space: Space,
    pub addressing: Addressing,
    pub lanes: usize,
    /// A block moves if any channel is enabled.
    pub is_block: bool,
    /// The size of an element in memory.
    pub memory_bytes: usize,
    /// The size of an element in a register.
    pub register_bytes: usize,
    /// A bit for each of the consecutive elements at an address that moves. Each has registers of its own.
    pub elements: u8,
    /// Where the data to be written starts in the payload.
    pub data_byte: usize,
    /// A float atomic on two bytes takes them as `bf` rather than `hf`.
    pub is_bfloat: bool,
}

impl Access {
    /// The bytes of registers from one element to the next. Even a narrow message has room for a register's dwords.
    pub fn stride(&self, grf_bytes: usize) -> usize {
        self.lanes.max(grf_bytes / 4) * self.register_bytes
    }

    /// The bytes of registers from the first of `count` elements to the end of the last.
    pub fn extent(&self, count: usize, grf_bytes: usize) -> usize {
        count.checked_sub(1).map_or(0, |last| last * self.stride(grf_bytes) + self.lanes * self.register_bytes)
    }
}

/// A 2D block message, whose surface and shape are in its payload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block2d {
    pub store: bool,
    pub element_bytes: usize,
    pub transpose: bool,
    pub vnni: bool,
    /// Added to the block's position, in elements and rows.
    pub offset: [i32; 2],
}

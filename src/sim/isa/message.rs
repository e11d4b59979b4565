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
}

impl Send {
    /// Whether the message is known only when `a0` is.
    pub fn is_indirect(&self) -> bool {
        self.descriptor.is_none() || self.extended_register.is_some()
    }

    /// The message, and the registers in its destination and two sources. `address` gives a dword of `a0`.
    pub fn message(
        &self,
        generation: &Generation,
        lanes: usize,
        address: impl Fn(u8) -> u32,
    ) -> Result<(Message, [usize; 3])> {
        let descriptor = self.descriptor.unwrap_or_else(|| address(0));
        let extended = self.extended_register.map_or(self.extended, &address);
        let src1_length = self.src1_length.map_or(field(extended, 6, 5), u32::from);
        let lengths = [field(descriptor, 20, 5), field(descriptor, 25, 4), src1_length].map(|length| length as usize);
        let message = match self.target {
            Target::Ugm | Target::Ugml | Target::Slm => {
                lsc::decode(generation, self, lanes, descriptor, extended, lengths)?
            }
            Target::Tgm if field(descriptor, 0, 6) == lsc::FENCE => Message::Fence,
            Target::Dc0 | Target::Dc1 | Target::ReadOnly => {
                dataport::decode(generation, self.target, descriptor, extended)?
            }
            Target::Gateway if field(descriptor, 0, 4) == 4 => Message::Barrier,
            Target::Gateway | Target::Dispatcher if self.end_of_thread => Message::EndOfThread,
            target => unsupported!("message {descriptor:#x} to {} is not simulated", target.name()),
        };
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
            Self::Increment | Self::Decrement | Self::Load => 0,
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
    pub offset: i32,
    pub alignment: u64,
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

//! What a send instruction says: its shared function, its descriptors and the lengths of its payloads.
//!
//! An [`Access`] describes a load, a store or an atomic, and makes the [`Message`] for a target or names the rule that
//! it breaks there. A [`Transfer`] picks the access for code that runs on every generation.

mod access;
mod atomic;
mod block;
mod cache;
mod control;
mod legacy;
mod lsc;
mod scratch;
mod transfer;

pub use access::{Access, Data, DataSize, Operation, Space};
pub use atomic::AtomicOp;
pub use block::{Block, BlockKind};
pub use cache::{Cache, CacheHint};
pub use control::{Fence, FenceScope, Flush};
pub(crate) use scratch::Scratch;
pub use transfer::{Addressing, Transfer};

use crate::target::{Encoding, XeGeneration};

/// The numbers of the shared functions (SFID).
pub mod function {
    pub const GATEWAY: u8 = 0x3;
    pub const THREAD_SPAWNER: u8 = 0x7;
    pub const DATA_CACHE_0: u8 = 0xa;
    pub const DATA_CACHE_1: u8 = 0xc;
    pub const SHARED_LOCAL_MEMORY: u8 = 0xe;
    pub const UNTYPED_GLOBAL_MEMORY: u8 = 0xf;
}

/// Why a message cannot be made.
type Rule = &'static str;

fn rule(holds: bool, text: Rule) -> Result<(), Rule> {
    if holds { Ok(()) } else { Err(text) }
}

/// The instruction that carries a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SendForm {
    Send,
    /// The split send of Gen9 and Gen11, whose plain send has only one source. Later every send has two.
    Sends,
    /// Xe3P's send, with one 64-bit descriptor.
    Sendg,
    /// `sendg` with nine-bit register numbers.
    Sendgx,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Message {
    pub form: SendForm,
    /// `sendc` and its kin, which first wait for older threads.
    pub is_conditional: bool,
    pub shared_function: u8,
    pub ends_thread: bool,
    /// The lengths hold even where a descriptor is in a register, since the scoreboard goes by them.
    pub dst_registers: u8,
    pub address_registers: u8,
    pub data_registers: u8,
    /// With its lengths. For `sendg`, the low dword of its descriptor.
    pub descriptor: u32,
    /// The extended descriptor, from bit 11 up. For `sendg`, the high dword of its descriptor.
    pub extended: u32,
    /// The dwords of a0 that take the place of the descriptor (always dword 0) and of the extended descriptor.
    /// For `sendg`, the qwords of s0 that are its two indirect operands.
    pub indirect: [Option<u8>; 2],
    /// The extended descriptor's register holds nothing but a bindless surface's offset (ExBSO).
    pub is_bindless_offset: bool,
}

/// A descriptor's length fields. A 2D block of more registers says 31, and the hardware goes by its shape.
const DST_LENGTH_SHIFT: u32 = 20;
const MAX_DST_LENGTH: u32 = 31;
const ADDRESS_LENGTH_SHIFT: u32 = 25;
const DATA_LENGTH_SHIFT: u32 = 6;
const FIRST_EXTENDED_BIT: u32 = 11;

impl Message {
    /// A send with immediate descriptors, as they are written in assembly: the length of its second source is in bits
    /// 6 to 10 of `extended`, and the bits below are ignored.
    pub fn raw(generation: &XeGeneration, shared_function: u8, descriptor: u32, extended: u32) -> Self {
        let data_registers = (extended >> DATA_LENGTH_SHIFT & 31) as u8;
        let is_split = data_registers > 0 && generation.encoding == Encoding::Gen9;
        Self {
            form: if is_split { SendForm::Sends } else { SendForm::Send },
            is_conditional: false,
            shared_function,
            ends_thread: false,
            dst_registers: (descriptor >> DST_LENGTH_SHIFT & MAX_DST_LENGTH) as u8,
            address_registers: (descriptor >> ADDRESS_LENGTH_SHIFT & 15) as u8,
            data_registers,
            descriptor,
            extended: extended >> FIRST_EXTENDED_BIT << FIRST_EXTENDED_BIT,
            indirect: [None; 2],
            is_bindless_offset: false,
        }
    }

    /// A `sendg`, with the registers of its destination and its two sources.
    pub fn raw_wide(shared_function: u8, descriptor: u64, [dst, address, data]: [u32; 3]) -> Self {
        Self {
            form: SendForm::Sendg,
            is_conditional: false,
            shared_function,
            ends_thread: false,
            dst_registers: dst as u8,
            address_registers: address as u8,
            data_registers: data as u8,
            descriptor: descriptor as u32,
            extended: (descriptor >> 32) as u32,
            indirect: [None; 2],
            is_bindless_offset: false,
        }
    }

    /// [`Self::raw`] for descriptors that lack their lengths.
    fn with_lengths(generation: &XeGeneration, function: u8, control: [u32; 2], lengths: [u32; 3]) -> Self {
        let [dst, address, data] = lengths;
        let descriptor = control[0] | dst.min(MAX_DST_LENGTH) << DST_LENGTH_SHIFT | address << ADDRESS_LENGTH_SHIFT;
        let extended = control[1] | data << DATA_LENGTH_SHIFT;
        Self { dst_registers: dst as u8, ..Self::raw(generation, function, descriptor, extended) }
    }

    pub fn is_wide(&self) -> bool {
        matches!(self.form, SendForm::Sendg | SendForm::Sendgx)
    }

    pub fn wide_descriptor(&self) -> u64 {
        u64::from(self.extended) << 32 | u64::from(self.descriptor)
    }

    /// As Intel's assembler spells it.
    pub fn shared_function_name(&self, generation: &XeGeneration) -> &'static str {
        const NAMES: [&str; 16] = [
            "null", "ugml", "smpl", "gtwy", "dc2", "rc", "urb", "btd", "rta", "dcro", "dc0", "pixi", "dc1", "tgm",
            "slm", "ugm",
        ];
        match (self.shared_function, generation.has_lsc) {
            (0x7, false) => "ts",
            (0x8, false) => "vme",
            (0xd, false) => "cre",
            (number, _) => NAMES[usize::from(number & 15)],
        }
    }
}

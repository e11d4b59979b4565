//! The message that each generation has for a plain load or store of global memory (A64) or SLM.

use super::{Access, Block, Cache, CacheHint, Data, DataSize, Message, Operation, Space};
use crate::error::{Result, unsupported};
use crate::target::{Arch, Target, XeGeneration};

/// Where a message takes its address, in its first source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Addressing {
    /// 8 or 4. Each lane's address follows the last one's.
    pub bytes: u32,
    /// Whether the register is a header, in which all but the address must be zero.
    pub is_header: bool,
    /// Of the first address in the register.
    pub offset_bytes: u32,
    /// What an address counts: 1, or 16.
    pub unit_bytes: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Transfer {
    generation: &'static XeGeneration,
    /// Its offset may be set where `XeGeneration::has_block_offsets`.
    pub access: Access,
    /// The most that a per-lane message can have. A block must be sent with exactly these.
    pub lanes: u32,
    pub addressing: Addressing,
    /// Every address must be a multiple of this many bytes.
    pub alignment: u32,
}

impl Transfer {
    /// Each lane moves 1 or 2 bytes, which sit in the low end of a dword, or 1 to 4 dwords. Every lane's first dword
    /// comes first in registers, and each next one starts a register.
    pub fn per_lane(target: &Target, operation: Operation, space: Space, bytes: u32) -> Result<Self> {
        let (generation, dwords) = (generation(target)?, bytes / 4);
        let data = match (bytes, generation.has_lsc) {
            (1, true) => Data::Scattered(DataSize::D8U32, 1),
            (2, true) => Data::Scattered(DataSize::D16U32, 1),
            (4 | 8 | 12 | 16, true) => Data::Scattered(DataSize::D32, dwords),
            (1 | 2, false) => Data::ScatteredBytes(bytes),
            (4, false) if space == Space::A64 => Data::ScatteredDwords(1),
            (4 | 8 | 12 | 16, false) => Data::SurfaceDwords((1 << dwords) - 1),
            _ => unsupported!("a lane moves 1, 2, 4, 8, 12 or 16 bytes, not {bytes}"),
        };
        Ok(Self::new(target, generation, Access::new(operation, data, space), generation.grf_bytes / 2, bytes.min(4)))
    }

    /// The most that [`Self::contiguous`] moves at once, or 0 if there is no such message (SLM on Gen9).
    pub fn most_contiguous_bytes(generation: &XeGeneration, space: Space) -> u32 {
        match space {
            _ if generation.has_lsc => 8 * generation.grf_bytes,
            Space::Slm if generation.arch == Arch::Gen9 => 0,
            Space::Slm if generation.arch >= Arch::XeHp => 256,
            _ => 128,
        }
    }

    /// A power of two of consecutive bytes, from 16 up, at one address. A load may write all of its last register.
    pub fn contiguous(target: &Target, operation: Operation, space: Space, bytes: u32) -> Result<Self> {
        let generation = generation(target)?;
        let most = Self::most_contiguous_bytes(generation, space);
        if !bytes.is_power_of_two() || !(16..=most).contains(&bytes) {
            unsupported!("{} has no block message of {bytes} bytes in {space:?}; its largest has {most}", target.arch);
        }
        let (data, alignment) = match generation.has_lsc {
            true if bytes > 256 => (Data::Contiguous(DataSize::D64, bytes / 8), 8),
            true => (Data::Contiguous(DataSize::D32, bytes / 4), 4),
            false if operation == Operation::Store || space == Space::Slm => (Data::Owords(bytes / 16), 16),
            false => (Data::DwordAlignedOwords(bytes / 16), 4),
        };
        // A legacy block's dwords are enabled by the lanes, repeating every 16.
        let lanes = if generation.has_lsc { 1 } else { (bytes / 4).min(16) };
        let mut transfer = Self::new(target, generation, Access::new(operation, data, space), lanes, alignment);
        transfer.addressing.is_header = !generation.has_lsc;
        if !generation.has_lsc && space != Space::A64 {
            transfer.addressing.offset_bytes = 8;
            transfer.addressing.unit_bytes = if matches!(data, Data::Owords(_)) { 16 } else { 1 };
        }
        Ok(transfer)
    }

    /// A 2D block of global memory, whose header the caller fills.
    pub fn block_2d(target: &Target, operation: Operation, block: Block) -> Result<Self> {
        let access = Access::new(operation, Data::Block2d(block), Space::A64);
        Ok(Self::new(target, generation(target)?, access, 1, 64))
    }

    fn new(target: &Target, generation: &'static XeGeneration, access: Access, lanes: u32, alignment: u32) -> Self {
        let bytes = if access.space == Space::A64 { 8 } else { 4 };
        let addressing = Addressing { bytes, is_header: false, offset_bytes: 0, unit_bytes: 1 };
        Self { generation, access: access.tuned(target, CacheHint::None), lanes, addressing, alignment }
    }

    /// The message, whose lengths tell the registers that its payloads take.
    pub fn message(&self, lanes: u32) -> Result<Message> {
        self.access.message(self.generation, lanes)
    }
}

impl Access {
    /// With the cache setting for `hint`, and with overfetch where it applies.
    pub fn tuned(self, target: &Target, hint: CacheHint) -> Self {
        if self.is_legacy() || self.space == Space::Slm {
            return self;
        }
        let overfetch = target.xe().is_some_and(|generation| generation.has_sendg)
            && matches!(self.operation, Operation::Load | Operation::Prefetch)
            && !matches!(self.data, Data::Block2d(_));
        Self { cache: Cache::from_hint(target, hint, self.operation), overfetch, ..self }
    }
}

fn generation(target: &Target) -> Result<&'static XeGeneration> {
    match target.xe() {
        Some(generation) => Ok(generation),
        None => unsupported!("{} is not an Xe target", target.arch),
    }
}

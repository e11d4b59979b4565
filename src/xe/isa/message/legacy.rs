//! Descriptors of the legacy data port (HDC), which Gen9 to XeHPC have.

use super::function::{DATA_CACHE_0, DATA_CACHE_1};
use super::{Access, AtomicOp, Cache, Data, Message, Operation, Rule, Space, rule};
use crate::target::{Arch, XeGeneration};

pub(super) const HEADER: u32 = 1 << 19;
pub(super) const SLM_SURFACE: u32 = 254;
const COHERENT_SURFACE: u32 = 255;
const NONCOHERENT_SURFACE: u32 = 253;
const MAX_DATA_REGISTERS: u32 = 8;

/// What sets one kind of message apart.
struct Kind {
    function: u8,
    /// Its message types, for a load and for a store.
    types: [u32; 2],
    /// Bits 8 to 13 of the descriptor.
    control: u32,
}

pub(super) fn encode(access: &Access, generation: &XeGeneration, lanes: u32) -> Result<Message, Rule> {
    rule(generation.arch < Arch::Xe2, "legacy messages end with XeHPC")?;
    rule(access.cache == Cache::DEFAULT, "a legacy message has no cache setting")?;
    rule(lanes <= 16, "a legacy message has at most 16 lanes")?;
    let is_block = matches!(access.data, Data::Owords(_) | Data::DwordAlignedOwords(_) | Data::Hwords(_));
    // A message is as wide as one register of dwords, or two.
    let width = lanes.max(generation.grf_bytes / 4);
    let (kind, data_bytes) = match access.operation {
        Operation::Atomic { op, returns } => atomic(access, generation, width, op, returns)?,
        _ if is_block => block(access, generation)?,
        _ => scattered(access, generation, width)?,
    };
    let surface = match access.space {
        Space::Surface(index) => index.into(),
        Space::Slm => SLM_SURFACE,
        _ if access.is_coherent => COHERENT_SURFACE,
        _ => NONCOHERENT_SURFACE,
    };
    let address_bytes = if access.space == Space::A64 { 8 } else { 4 };
    let (header, address) = if is_block { (HEADER, 1) } else { (0, width * address_bytes / generation.grf_bytes) };
    let data = data_bytes.div_ceil(generation.grf_bytes);
    rule(data <= MAX_DATA_REGISTERS, "a message moves at most 8 registers")?;
    let message_type = kind.types[usize::from(access.operation == Operation::Store)];
    let descriptor = surface | kind.control << 8 | message_type << 14 | header;
    Ok(Message::with_lengths(generation, kind.function, [descriptor, 0], access.lengths(address, data)))
}

fn logarithm(count: u32, most: u32, otherwise: Rule) -> Result<u32, Rule> {
    rule(count.is_power_of_two() && count <= most, otherwise)?;
    Ok(count.ilog2())
}

fn scattered(access: &Access, generation: &XeGeneration, width: u32) -> Result<(Kind, u32), Rule> {
    let (is_a64, simd16) = (access.space == Space::A64, u32::from(width == 16));
    // Each of bytes, dwords and qwords has a subtype of the A64 message, and message types of its own otherwise.
    let (subtype, types, count, lane_bytes) = match access.data {
        Data::ScatteredBytes(bytes) => (0, [0x4, 0xc], logarithm(bytes, 4, "a lane moves 1, 2 or 4 bytes")?, 4),
        Data::ScatteredDwords(count) => {
            rule(access.space != Space::Slm, "SLM has no scattered dwords, but it has surface dwords")?;
            (1, [0x3, 0xb], logarithm(count, 8, "a lane moves 1, 2, 4 or 8 dwords")?, 4 * count)
        }
        Data::ScatteredQwords(count) => {
            rule(is_a64 || generation.arch >= Arch::XeHp, "before XeHP, scattered qwords need A64")?;
            (2, [0x5, 0xd], logarithm(count, 4, "a lane moves 1, 2 or 4 qwords")?, 8 * count)
        }
        Data::SurfaceDwords(channels) => {
            rule((1..16).contains(&channels), "a lane moves 1 to 4 channels")?;
            let is_prefix = (channels + 1).is_power_of_two();
            rule(is_prefix || access.operation != Operation::Store, "a store's channels are the first ones")?;
            let control = u32::from(!channels & 15) | (2 - simd16) << 4;
            let types = if is_a64 { [0x11, 0x19] } else { [0x1, 0x9] };
            return Ok((Kind { function: DATA_CACHE_1, types, control }, 4 * channels.count_ones() * width));
        }
        _ => return Err("scattered words are only for atomics"),
    };
    let kind = match is_a64 {
        true => Kind { function: DATA_CACHE_1, types: [0x10, 0x1a], control: subtype | count << 2 | simd16 << 4 },
        false => Kind { function: DATA_CACHE_0, types, control: simd16 | u32::from(subtype > 0) << 1 | count << 2 },
    };
    Ok((kind, lane_bytes * width))
}

fn block(access: &Access, generation: &XeGeneration) -> Result<(Kind, u32), Rule> {
    let is_slm = access.space == Space::Slm;
    rule(!is_slm || generation.arch >= Arch::Gen11, "block messages to SLM begin with Gen11")?;
    let oword_size = |count| {
        let most = if is_slm && generation.arch >= Arch::XeHp { 16 } else { 8 };
        let size = logarithm(count, most, "a block has 1, 2, 4 or 8 owords (or 16, in SLM from XeHP)")?;
        Ok::<_, Rule>(if count == 1 { 0 } else { size + 1 })
    };
    let (a64_subtype, types, size, bytes) = match access.data {
        Data::Owords(count) => (0, [0x0, 0x8], oword_size(count)?, 16 * count),
        Data::DwordAlignedOwords(count) => {
            rule(access.operation != Operation::Store, "a block store must be aligned to 16 bytes")?;
            (1, [0x1; 2], oword_size(count)?, 16 * count)
        }
        Data::Hwords(count) => {
            rule(
                access.space == Space::A64 || generation.has_lsc && access.operation != Operation::Store,
                "hword blocks need A64, except for loads from XeHPG on",
            )?;
            let size = logarithm(count, 8, "a block has 1, 2, 4 or 8 hwords")?;
            // With A64 the codes start at 1, as nGEN has them. IGA reads both from 0.
            (3, [0x1; 2], if access.space == Space::A64 { size + 1 } else { size | 1 << 5 }, 32 * count)
        }
        _ => return Err("it is not a block"),
    };
    let kind = match access.space {
        Space::A64 => Kind { function: DATA_CACHE_1, types: [0x14, 0x15], control: size | a64_subtype << 3 },
        _ => Kind { function: DATA_CACHE_0, types, control: size },
    };
    Ok((kind, bytes))
}

fn atomic(
    access: &Access,
    generation: &XeGeneration,
    width: u32,
    op: AtomicOp,
    returns: bool,
) -> Result<(Kind, u32), Rule> {
    let bytes = match access.data {
        Data::ScatteredWord => 2,
        Data::ScatteredDwords(1) => 4,
        Data::ScatteredQwords(1) => 8,
        _ => return Err("an atomic has one scattered word, dword or qword per lane"),
    };
    let (is_a64, code) = (access.space == Space::A64, op.legacy_code(bytes)?);
    op.check(generation, bytes, access.space)?;
    rule(is_a64 || bytes < 8, "legacy 64-bit atomics need A64")?;
    rule(!is_a64 || width * 4 == generation.grf_bytes, "a legacy A64 atomic has at most 8 lanes (16 on XeHPC)")?;
    let is_sum = matches!(op, AtomicOp::FloatAdd | AtomicOp::FloatSub);
    rule(is_a64 || !is_sum, "legacy atomic float sums need A64")?;
    let first_type = match (op.is_float(), is_a64) {
        (false, false) => 0x2,
        (false, true) => 0x12,
        (true, false) => 0x1b,
        (true, true) => 0x1d,
    };
    // With A64, the bit that would say SIMD8 says that an integer has 64 bits.
    let size_bit = if is_a64 { bytes == 8 && !op.is_float() } else { width == 8 };
    let control = code | u32::from(size_bit) << 4 | u32::from(returns) << 5;
    let types = [first_type + u32::from(bytes == 2); 2];
    Ok((Kind { function: DATA_CACHE_1, types, control }, bytes.max(4) * width))
}

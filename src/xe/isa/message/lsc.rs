//! Descriptors of the load/store cache (LSC), for `send` from XeHPG to Xe3 and for `sendg` on Xe3P.
//!
//! The rules are those of vISA's verifier.

use super::function::{SHARED_LOCAL_MEMORY, UNTYPED_GLOBAL_MEMORY};
use super::{Access, BlockKind, Data, DataSize, Message, Operation, Rule, Space, rule};
use crate::target::XeGeneration;

const LOAD: u32 = 0;
const LOAD_CHANNELS: u32 = 2;
const LOAD_2D: u32 = 3;
/// Added to a load's opcode.
const STORE: u32 = 4;
const TRANSPOSE: u32 = 1 << 3;
pub(super) const ADDRESS_32: u32 = 2 << 7;
const ADDRESS_64: u32 = 3 << 7;
const BINDING_TABLE: u32 = 3 << 29;
/// The binding table index that stands for 32-bit stateless addresses.
const STATELESS_SURFACE: u8 = 255;
const MAX_DATA_REGISTERS: u32 = 8;

/// What both forms of descriptor say, in different places.
struct Fields {
    opcode: u32,
    size: DataSize,
    /// The vector's length and [`TRANSPOSE`], or the channels.
    shape: u32,
    /// In one lane, or at the one address.
    elements: u32,
    is_vnni: bool,
    lengths: [u32; 3],
}

pub(super) fn encode(access: &Access, generation: &XeGeneration, lanes: u32) -> Result<Message, Rule> {
    rule(generation.has_lsc, "load/store cache messages begin with XeHPG")?;
    rule(lanes * 2 <= generation.grf_bytes, "a message has at most 16 lanes on XeHPG")?;
    access.cache.check(generation, access.operation)?;
    let is_slm = access.space == Space::Slm;
    rule(!is_slm || access.operation != Operation::Prefetch, "SLM cannot be prefetched")?;
    let mut fields = fields(access, generation, lanes)?;
    match access.operation {
        Operation::Store => fields.opcode |= STORE,
        Operation::Atomic { op, .. } => {
            rule(matches!(access.data, Data::Scattered(_, 1)), "an atomic has one scattered element per lane")?;
            op.check(generation, fields.size.memory_bytes(), access.space)?;
            fields.opcode = op.lsc_opcode()?;
        }
        _ => {}
    }
    let function = if is_slm { SHARED_LOCAL_MEMORY } else { UNTYPED_GLOBAL_MEMORY };
    if generation.has_sendg {
        let message = Message::raw_wide(function, wide_descriptor(access, &fields)?, fields.lengths);
        return Ok(Message { indirect: [access.base, None], ..message });
    }
    Ok(Message::with_lengths(generation, function, descriptors(access, &fields)?, fields.lengths))
}

fn vector_code(count: u32) -> Result<u32, Rule> {
    match count {
        1..=4 => Ok(count - 1),
        8 | 16 | 32 | 64 => Ok(count.ilog2() + 1),
        _ => Err("a vector has 1, 2, 3, 4, 8, 16, 32 or 64 elements"),
    }
}

fn fields(access: &Access, generation: &XeGeneration, lanes: u32) -> Result<Fields, Rule> {
    let grf_bytes = generation.grf_bytes;
    // A payload has room for at least a register of dwords' worth of lanes.
    let per_lane = |bytes: u32| lanes.max(grf_bytes / 4) * bytes / grf_bytes;
    let addresses = per_lane(if access.space == Space::A64 { 8 } else { 4 });
    let vector = |opcode, size, shape, elements, address, data| {
        rule(data <= MAX_DATA_REGISTERS, "a message moves at most 8 registers")?;
        Ok(Fields { opcode, size, shape, elements, is_vnni: false, lengths: access.lengths(address, data) })
    };
    match access.data {
        Data::Scattered(size, count) => {
            rule(size.register_bytes() >= 4, "scattered bytes and words take a dword each: use D8U32 or D16U32")?;
            rule(count == 1 || size.memory_bytes() >= 4, "D8U32 and D16U32 have one element per lane")?;
            vector(LOAD, size, vector_code(count)?, count, addresses, count * per_lane(size.register_bytes()))
        }
        Data::Channels(channels) => {
            rule((1..16).contains(&channels), "a lane moves 1 to 4 channels")?;
            let count = channels.count_ones();
            vector(LOAD_CHANNELS, DataSize::D32, channels.into(), count, addresses, count * per_lane(4))
        }
        Data::Contiguous(size, count) => {
            rule(lanes == 1, "a block message has one lane")?;
            rule(size.memory_bytes() >= 4, "a block is made of dwords or qwords")?;
            vector(
                LOAD,
                size,
                vector_code(count)? | TRANSPOSE,
                count,
                1,
                (count * size.memory_bytes()).div_ceil(grf_bytes),
            )
        }
        Data::Block2d(block) => {
            block.check(generation, access.operation)?;
            rule(lanes == 1, "a block message has one lane")?;
            rule(access.space == Space::A64 && access.base.is_none(), "a 2D block's header has its A64 address")?;
            rule(
                access.offset[0].wrapping_mul(block.element_bytes as i32) % 4 == 0,
                "a 2D block's x offset is a whole number of dwords",
            )?;
            rule(
                super::Block::takes_x_offset(generation, access.offset[0]),
                "on Xe2, a 2D block's x offset is not 11 modulo 16",
            )?;
            Ok(Fields {
                opcode: LOAD_2D,
                size: [DataSize::D8, DataSize::D16, DataSize::D32, DataSize::D64][block.element_bytes.ilog2() as usize],
                shape: if block.kind == BlockKind::Transposed { TRANSPOSE } else { 0 },
                elements: 1,
                is_vnni: block.kind == BlockKind::Vnni,
                lengths: access.lengths(1, block.registers(generation)),
            })
        }
        _ => Err("it is a legacy message"),
    }
}

/// `value` in two's complement.
fn signed(value: i32, bits: u32) -> Result<u32, Rule> {
    rule(matches!(value >> (bits - 1), 0 | -1), "the immediate offset is too large for the descriptor")?;
    Ok(value as u32 & ((1 << bits) - 1))
}

fn linear_offset(access: &Access, unit_bytes: u32) -> Result<i32, Rule> {
    rule(access.offset[1] == 0, "only a 2D block has a y offset")?;
    rule(
        access.offset[0] % unit_bytes as i32 == 0,
        "the immediate offset is a whole number of dwords (of elements on Xe3P)",
    )?;
    Ok(access.offset[0])
}

fn descriptors(access: &Access, fields: &Fields) -> Result<[u32; 2], Rule> {
    let in_table = |index: u8| -> Result<_, Rule> {
        Ok((ADDRESS_32 | BINDING_TABLE, u32::from(index) << 24 | signed(linear_offset(access, 4)?, 12)? << 12))
    };
    let (addressing, extended) = match (access.data, access.space) {
        (Data::Block2d(_), _) => {
            (u32::from(fields.is_vnni) << 7, signed(access.offset[0], 10)? << 12 | signed(access.offset[1], 10)? << 22)
        }
        (_, Space::A32) => in_table(STATELESS_SURFACE)?,
        (_, Space::Surface(index)) => in_table(index)?,
        (_, space) => {
            (if space == Space::A64 { ADDRESS_64 } else { ADDRESS_32 }, signed(linear_offset(access, 4)?, 20)? << 12)
        }
    };
    let data = (fields.size as u32) << 9 | fields.shape << 12 | u32::from(access.cache.0) << 16;
    Ok([fields.opcode | addressing | data, extended])
}

fn wide_descriptor(access: &Access, fields: &Fields) -> Result<u64, Rule> {
    let addressing = match access.space {
        Space::UnsignedOffsets | Space::Slm => 0,
        Space::SignedOffsets => 1,
        Space::A64 => 2,
        Space::A32 | Space::Surface(_) => return Err("Xe3P has no binding table and no A32: use offsets from a base"),
    };
    rule(access.base.is_none_or(|qword| qword < 8), "s0 has 8 qwords")?;
    let is_global_load =
        matches!(access.operation, Operation::Load | Operation::Prefetch) && access.space != Space::Slm;
    rule(is_global_load || !access.overfetch, "only loads from global memory overfetch")?;
    let element_bytes = fields.size.memory_bytes();
    let offsets = match access.data {
        Data::Block2d(_) => {
            rule(access.scale == 1 && !access.overfetch, "a 2D block has neither scale nor overfetch")?;
            signed(access.offset[0], 12)? | signed(access.offset[1], 12)? << 12
        }
        _ => {
            let lane_bytes = element_bytes * fields.elements;
            let scale = [1, lane_bytes, 2 * lane_bytes, 4 * lane_bytes].iter().position(|&bytes| bytes == access.scale);
            let scale = scale.ok_or("the scale is 1, or 1, 2 or 4 times the bytes that a lane moves")?;
            signed(linear_offset(access, element_bytes)? / element_bytes as i32, 22)? | (scale as u32) << 22
        }
    };
    let low = fields.opcode
        | fields.shape << 7
        | u32::from(fields.is_vnni) << 9
        | (fields.size as u32) << 11
        | addressing << 14
        | u32::from(access.cache.0) << 16
        | u32::from(access.overfetch) << 21;
    Ok(u64::from(low) | u64::from(offsets) << 22)
}

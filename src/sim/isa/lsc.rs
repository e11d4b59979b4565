//! Descriptors of the load-store cache (IGC, `MessageDecoderLSC.cpp`, `MessageDecoderLscE64.cpp` and `LSC_UNTYPED.md`).

use super::{Access, Addressing, Atomic, Block2d, Message, Operation, Send, Space, Target, field, signed};
use crate::error::{Result, invalid, unsupported};
use crate::sim::generation::Generation;

pub const FENCE: u32 = 0x1f;

/// In the order of their opcodes, from 8.
#[rustfmt::skip]
const ATOMICS: [Atomic; 19] = {
    use Atomic::*;
    [
        Increment, Decrement, Load, Store, Add, Subtract, SignedMin, SignedMax, UnsignedMin, UnsignedMax,
        CompareExchange, FloatAdd, FloatSubtract, FloatMin, FloatMax, FloatCompareExchange, And, Or, Xor,
    ]
};

/// The fields that `send` and `sendg` have in different places.
struct Request {
    opcode: u32,
    data_size: u32,
    /// A vector size and a bit that transposes, or a mask of four channels.
    vector: u32,
    lanes: usize,
}

impl Request {
    fn is_block_2d(&self) -> bool {
        matches!(self.opcode, 3 | 7)
    }

    /// The access at plain addresses of `address_bytes`, whose data follows them in the payload.
    fn access(&self, generation: &Generation, space: Space, address_bytes: usize) -> Result<Access> {
        let &Self { opcode, vector, lanes, .. } = self;
        let (operation, has_channel_mask) = match opcode {
            0 | 2 => (Operation::Load, opcode == 2),
            4 | 6 => (Operation::Store, opcode == 6),
            8..=0x1a => (Operation::Atomic(ATOMICS[opcode as usize - 8]), false),
            // The float atomics again, on `bf`.
            0x21..=0x25 => (Operation::Atomic(ATOMICS[opcode as usize - 0x16]), false),
            _ => unsupported!("LSC operation {opcode:#x} is not simulated"),
        };
        let (memory_bytes, register_bytes) = match self.data_size {
            2 => (4, 4),
            3 => (8, 8),
            4 => (1, 4),
            5 => (2, 4),
            code => invalid!("data size {code} is not one of d32, d64, d8u32 and d16u32"),
        };
        let is_block = !has_channel_mask && vector & 8 != 0;
        let count = [1, 2, 3, 4, 8, 16, 32, 64][vector as usize & 7];
        let elements = match () {
            _ if has_channel_mask => vector as u8,
            _ if is_block && lanes != 1 => invalid!("a transposed message has one lane, not {lanes}"),
            _ if is_block => 1,
            _ if count <= 8 => (u16::MAX >> (16 - count)) as u8,
            _ => invalid!("a vector of {count} elements must be transposed"),
        };
        let is_single = elements == 1 && !is_block;
        let is_atomic = matches!(operation, Operation::Atomic(_));
        if !is_single && (is_atomic || memory_bytes < 4) {
            invalid!("atomics, d8u32 and d16u32 take one element for each lane");
        }
        // Only a plain access to a single element may have any address.
        let alignment = if is_single && !is_atomic { 1 } else { memory_bytes as u64 };
        let repeats = if is_block { count } else { 1 };
        Ok(Access {
            operation,
            space,
            addressing: Addressing::plain(0, address_bytes, alignment),
            lanes,
            is_block,
            memory_bytes: memory_bytes * repeats,
            register_bytes: register_bytes * repeats,
            elements,
            data_byte: (lanes * address_bytes).next_multiple_of(generation.grf_bytes),
            is_bfloat: opcode > 0x20,
        })
    }

    fn block_2d(&self, generation: &Generation, space: Space, vnni: bool, offset: [i32; 2]) -> Result<Message> {
        if generation.block_limits.is_none() {
            invalid!("{} has no 2D block messages", generation.arch);
        }
        if !matches!(space, Space::Flat | Space::Heap) {
            invalid!("a 2D block must be in global memory, with a flat address");
        }
        let element_bytes = match self.data_size {
            code @ 0..=3 => 1 << code,
            code => invalid!("data size {code} of a 2D block is not one of d8, d16, d32 and d64"),
        };
        Ok(Message::Block2d(Block2d {
            store: self.opcode == 7,
            element_bytes,
            transpose: self.vector & 8 != 0,
            vnni,
            offset,
        }))
    }
}

pub fn decode(generation: &Generation, send: &Send, lanes: usize, descriptor: u32, extended: u32) -> Result<Message> {
    let get = |low, count| field(descriptor, low, count);
    let request = Request { opcode: get(0, 6), data_size: get(9, 3), vector: get(12, 4), lanes };
    let immediate = if generation.message_offsets { send.extended } else { 0 };
    let flat_offset = signed(field(immediate, 12, 20), 20);
    let surface_offset =
        send.extended_register.map_or(0, |_| signed(field(immediate, 19, 13) << 4 | field(immediate, 12, 4), 17));
    let (space, offset) = match get(29, 2) {
        0 if send.target == Target::Slm => (Space::Slm, flat_offset),
        0 => (if get(7, 2) == 3 { Space::Flat } else { Space::Heap }, flat_offset),
        1 => (Space::Bindless(extended >> 6), surface_offset),
        2 => (Space::Scratch(Some(extended >> 6)), surface_offset),
        _ if generation.message_offsets => {
            (Space::from_binding_table(extended >> 24), signed(field(extended, 12, 12), 12))
        }
        _ => (Space::from_binding_table(extended >> 24), 0),
    };
    match get(7, 2) {
        _ if request.opcode == FENCE => Ok(Message::Fence),
        _ if request.is_block_2d() => request.block_2d(
            generation,
            space,
            get(7, 1) != 0,
            [12, 22].map(|low| signed(field(immediate, low, 10), 10)),
        ),
        0 => invalid!("the message has no address size"),
        size => {
            let mut access = request.access(generation, space, 1 << size)?;
            access.addressing.offset = offset.into();
            Ok(Message::Access(access))
        }
    }
}

/// The descriptor of `sendg`. `scalar` is its base address, or the address of its surface's state.
pub fn decode_general(
    generation: &Generation,
    target: Target,
    lanes: usize,
    descriptor: u64,
    scalar: u64,
) -> Result<Message> {
    let get = |low, count| field(descriptor, low, count);
    let request = Request { opcode: get(0, 6), data_size: get(11, 3), vector: get(7, 4), lanes };
    let (space, base, offset) = match get(14, 2) {
        _ if target == Target::Slm => (Space::Slm, scalar, signed(get(22, 22), 22)),
        3 => (Space::from_state_address(scalar.wrapping_add(u64::from(get(22, 5)) << 6)), 0, signed(get(27, 17), 17)),
        _ => (Space::Flat, scalar, signed(get(22, 22), 22)),
    };
    if request.opcode == FENCE {
        return Ok(Message::Fence);
    }
    if request.is_block_2d() {
        return request.block_2d(generation, space, get(9, 1) != 0, [22, 34].map(|low| signed(get(low, 12), 12)));
    }
    let mut access = request.access(generation, space, if space == Space::Flat && get(14, 2) == 2 { 8 } else { 4 })?;
    // The offset counts elements, and the addresses may count whole vectors.
    let element_bytes = if access.is_block { access.addressing.alignment as usize } else { access.memory_bytes };
    let vector_bytes = (access.memory_bytes * access.elements.count_ones() as usize) as u64;
    access.addressing.scale = if get(44, 2) == 0 { 1 } else { vector_bytes << (get(44, 2) - 1) };
    access.addressing.offset = (base as i64).wrapping_add(i64::from(offset) * element_bytes as i64);
    access.addressing.is_signed = get(14, 2) == 1;
    Ok(Message::Access(access))
}

//! Descriptors of the load-store cache (IGC, `MessageDecoderLSC.cpp` and `LSC_UNTYPED.md`).

use super::{Access, Addressing, Atomic, Block2d, Message, Operation, Send, Space, Target, field, signed};
use crate::error::{Result, invalid, unsupported};
use crate::sim::generation::Generation;

pub const FENCE: u32 = 0x1f;

/// In the order of their opcodes, from 8.
const ATOMICS: [Atomic; 19] = {
    use Atomic::*;
    [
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
    ]
};

pub fn decode(
    generation: &Generation,
    send: &Send,
    lanes: usize,
    descriptor: u32,
    extended: u32,
    [_, src0_length, src1_length]: [usize; 3],
) -> Result<Message> {
    let opcode = field(descriptor, 0, 6);
    let (operation, has_channel_mask) = match opcode {
        0 | 2 => (Operation::Load, opcode == 2),
        4 | 6 | 0x1c => (Operation::Store, opcode == 6),
        3 | 7 => return block_2d(generation, send, descriptor),
        8..=0x1a => (Operation::Atomic(ATOMICS[opcode as usize - 8]), false),
        FENCE => return Ok(Message::Fence),
        _ => unsupported!("LSC operation {opcode:#x} is not simulated"),
    };
    let address_bytes = match field(descriptor, 7, 2) {
        0 => invalid!("the message has no address size"),
        code => 1 << code,
    };
    let (mut memory_bytes, mut register_bytes) = match field(descriptor, 9, 3) {
        2 => (4, 4),
        3 => (8, 8),
        4 => (1, 4),
        5 => (2, 4),
        code => invalid!("data size {code} is not one of d32, d64, d8u32 and d16u32"),
    };
    let is_block = !has_channel_mask && field(descriptor, 15, 1) != 0;
    let count = [1, 2, 3, 4, 8, 16, 32, 64][field(descriptor, 12, 3) as usize];
    let elements = match () {
        _ if has_channel_mask => field(descriptor, 12, 4) as u8,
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
    if is_block {
        if lanes != 1 {
            invalid!("a transposed message has one lane, not {lanes}");
        }
        memory_bytes *= count;
        register_bytes *= count;
    }
    let immediate = if generation.message_offsets { send.extended } else { 0 };
    let surface_offset = signed(field(immediate, 19, 13) << 4 | field(immediate, 12, 4), 17);
    let flat_offset = signed(field(immediate, 12, 20), 20);
    let (space, offset) = match field(descriptor, 29, 2) {
        0 if send.target == Target::Slm => (Space::Slm, flat_offset),
        0 => (if address_bytes == 8 { Space::Flat } else { Space::Heap }, flat_offset),
        1 => (Space::Bindless(extended >> 6), send.extended_register.map_or(0, |_| surface_offset)),
        2 => (Space::Scratch(Some(extended >> 6)), send.extended_register.map_or(0, |_| surface_offset)),
        _ => {
            let offset = if generation.message_offsets { signed(field(extended, 12, 12), 12) } else { 0 };
            (Space::from_binding_table(extended >> 24), offset)
        }
    };
    Ok(Message::Access(Access {
        operation,
        space,
        addressing: Addressing { payload_byte: 0, bytes: address_bytes, scale: 1, offset, alignment },
        lanes,
        is_block,
        memory_bytes,
        register_bytes,
        elements,
        // With no second source, the data follows the addresses.
        data_byte: match src1_length {
            0 => (lanes * address_bytes).next_multiple_of(generation.grf_bytes),
            _ => src0_length * generation.grf_bytes,
        },
    }))
}

fn block_2d(generation: &Generation, send: &Send, descriptor: u32) -> Result<Message> {
    if generation.block_pitch_alignment.is_none() {
        invalid!("{} has no 2D block messages", generation.arch);
    }
    if send.target == Target::Slm || field(descriptor, 29, 2) != 0 {
        invalid!("a 2D block must be in global memory, with a flat address");
    }
    let element_bytes = match field(descriptor, 9, 3) {
        code @ 0..=3 => 1 << code,
        code => invalid!("data size {code} of a 2D block is not one of d8, d16, d32 and d64"),
    };
    let immediate = if generation.message_offsets { send.extended } else { 0 };
    Ok(Message::Block2d(Block2d {
        store: field(descriptor, 0, 6) == 7,
        element_bytes,
        transpose: field(descriptor, 15, 1) != 0,
        vnni: field(descriptor, 7, 1) != 0,
        offset: [12, 22].map(|low| signed(field(immediate, low, 10), 10)),
    }))
}

//! Descriptors of the data port that came before the load-store cache (IGC, `MessageDecoderHDC.cpp`).

use super::{Access, Addressing, Atomic, Message, Operation, Space, Target, field};
use crate::error::{Result, invalid, unsupported};
use crate::sim::generation::{Delivery, Generation};

const BINDLESS: u32 = 252;
const SCRATCH: u32 = 251;

pub fn decode(generation: &Generation, target: Target, descriptor: u32, extended: u32) -> Result<Message> {
    use Operation::{Load, Store};
    let port = Port { grf_bytes: generation.grf_bytes, descriptor, extended };
    let get = |low, count| field(descriptor, low, count);
    let lanes = |bit| 8 << get(bit, 1);
    let fewer_lanes = |bit| 16 >> get(bit, 1);
    let owords = || match get(8, 3) {
        0 => Ok(16),
        code @ 2..=5 => Ok(8 << code),
        code => unsupported!("block size {code} is not simulated"),
    };

    let vector = ((1u32 << (1 << get(10, 2))) - 1) as u8;
    let kind = get(14, 5);
    let direction = if kind & 8 == 0 { Load } else { Store };
    let mut access = match (target, kind) {
        (Target::Dc0, 7) => return Ok(Message::Fence),
        // A block of the thread's scratch memory, whose address is all in the descriptor.
        (Target::Dc0, 0x10..) => Access {
            space: Space::Scratch(None),
            addressing: Addressing { offset: 32 * i64::from(get(0, 12)), ..Addressing::plain(0, 0, 1) },
            ..port.block(direction, 4, 32 << get(12, 2), 1, 1)
        },
        (Target::Dc0 | Target::ReadOnly, 0) | (Target::Dc0, 8) => port.block(direction, 4, owords()?, 16, 16),
        (Target::Dc0 | Target::ReadOnly, 1) | (Target::Dc0, 9) => match get(13, 1) {
            0 => port.block(direction, 4, owords()?, 1, 4),
            _ => port.block(direction, 4, 32 << get(8, 2), 1, 4),
        },
        (Target::Dc0 | Target::ReadOnly, 3) | (Target::Dc0, 11) => {
            let access = port.scattered(direction, 4, lanes(8), 4, vector);
            Access { addressing: Addressing { scale: 4, ..access.addressing }, ..access }
        }
        (Target::Dc0, 5 | 13) => port.scattered(direction, 4, lanes(8), 8, vector),
        (Target::Dc0, 4 | 12) => port.bytes(direction, 4, lanes(8))?,
        (Target::Dc1, 1 | 9 | 0x11 | 0x19) => {
            let address_bytes = if kind & 0x10 == 0 { 4 } else { 8 };
            port.scattered(direction, address_bytes, fewer_lanes(13), 4, !get(8, 4) as u8 & 15)
        }
        (Target::Dc1, 0x10 | 0x1a) => match get(8, 2) {
            0 => port.bytes(direction, 8, lanes(12))?,
            size @ (1 | 2) => port.scattered(direction, 8, lanes(12), 4 * size as usize, vector),
            _ => unsupported!("a read with status is not simulated"),
        },
        (Target::Dc1, 0x14 | 0x15) => {
            let operation = if kind == 0x14 { Load } else { Store };
            match get(11, 2) {
                0 => port.block(operation, 8, owords()?, 1, 16),
                1 => port.block(operation, 8, owords()?, 1, 4),
                // oneDNN's kernels show that the size is half of what Intel's assembler prints.
                3 => port.block(operation, 8, 16 << get(8, 3), 1, 4),
                _ => unsupported!("a dual block is not simulated"),
            }
        }
        (Target::Dc1, 2 | 3) => port.scattered(port.integer_atomic()?, 4, fewer_lanes(12), 4 >> (kind - 2), 1),
        (Target::Dc1, 0x12) => port.scattered(port.integer_atomic()?, 8, port.grf_bytes / 4, 4 << get(12, 1), 1),
        (Target::Dc1, 0x13) => port.scattered(port.integer_atomic()?, 8, port.grf_bytes / 4, 2, 1),
        (Target::Dc1, 0x1b | 0x1c) => port.scattered(port.float_atomic()?, 4, fewer_lanes(12), 4 >> (kind - 0x1b), 1),
        (Target::Dc1, 0x1d | 0x1e) => {
            // The last two operations are on doubles.
            let bytes = if get(8, 3) >= 6 { 8 } else { 4 >> (kind - 0x1d) };
            port.scattered(port.float_atomic()?, 8, port.grf_bytes / 4, bytes, 1)
        }
        _ => unsupported!("message type {kind:#x} to {} is not simulated", target.name()),
    };
    access.addressing.has_header_base =
        generation.delivery == Delivery::Pushed && access.space == Space::Heap && get(19, 1) != 0;
    Ok(Message::Access(access))
}

struct Port {
    grf_bytes: usize,
    descriptor: u32,
    extended: u32,
}

impl Port {
    fn space(&self, address_bytes: usize) -> Space {
        match field(self.descriptor, 0, 8) {
            _ if address_bytes == 8 => Space::Flat,
            BINDLESS => Space::Bindless(self.extended >> 6),
            SCRATCH => Space::Scratch(Some(self.extended >> 6)),
            index => Space::from_binding_table(index),
        }
    }

    /// One address in a header: its first qword, or its third dword.
    fn block(&self, operation: Operation, address_bytes: usize, bytes: usize, scale: u64, alignment: u64) -> Access {
        let payload_byte = if address_bytes == 8 { 0 } else { 8 };
        Access {
            operation,
            space: self.space(address_bytes),
            addressing: Addressing { scale, ..Addressing::plain(payload_byte, address_bytes, alignment) },
            lanes: 1,
            is_block: true,
            memory_bytes: bytes,
            register_bytes: bytes,
            elements: 1,
            data_byte: self.grf_bytes,
            is_bfloat: false,
        }
    }

    fn scattered(
        &self,
        operation: Operation,
        address_bytes: usize,
        lanes: usize,
        bytes: usize,
        elements: u8,
    ) -> Access {
        let payload_byte = field(self.descriptor, 19, 1) as usize * self.grf_bytes;
        Access {
            operation,
            space: self.space(address_bytes),
            addressing: Addressing::plain(payload_byte, address_bytes, bytes as u64),
            lanes,
            is_block: false,
            memory_bytes: bytes,
            register_bytes: bytes.max(4),
            elements,
            data_byte: payload_byte + lanes * address_bytes,
            is_bfloat: false,
        }
    }

    /// Up to four bytes for each lane, at any address.
    fn bytes(&self, operation: Operation, address_bytes: usize, lanes: usize) -> Result<Access> {
        let bytes = match field(self.descriptor, 10, 2) {
            3 => invalid!("a byte-scattered message moves at most 4 bytes for each lane"),
            code => 1 << code,
        };
        let access = self.scattered(operation, address_bytes, lanes, bytes, 1);
        Ok(Access { addressing: Addressing { alignment: 1, ..access.addressing }, ..access })
    }

    fn integer_atomic(&self) -> Result<Operation> {
        use Atomic::*;
        Ok(Operation::Atomic(match field(self.descriptor, 8, 4) {
            code @ 1..=8 => [And, Or, Xor, Store, Increment, Decrement, Add, Subtract][code as usize - 1],
            9 => SubtractFrom,
            15 => DecrementFirst,
            code @ 10..=14 => [SignedMax, SignedMin, UnsignedMax, UnsignedMin, CompareExchange][code as usize - 10],
            code => unsupported!("integer atomic {code} is not simulated"),
        }))
    }

    fn float_atomic(&self) -> Result<Operation> {
        use Atomic::*;
        Ok(Operation::Atomic(match field(self.descriptor, 8, 3) {
            code @ 1..=3 => [FloatMax, FloatMin, FloatCompareExchange][code as usize - 1],
            4 | 6 => FloatAdd,
            5 | 7 => FloatSubtract,
            code => unsupported!("float atomic {code} is not simulated"),
        }))
    }
}

//! Executes gathers, scatters, block transfers and atomics.

use super::footprint::{Footprint, Usage};
use super::memory::Memory;
use super::registers::{ADDRESS, Origin, Registers, SCALAR, Shape, Source};
use super::{Outcome, block2d, little_endian, set_bits, trap};
use crate::sim::Generation;
use crate::sim::isa::{
    Access, Addressing, Arf, Atomic, Instruction, MAX_LANES, Message, Operation, Place, Send, Space,
};
use std::ops::Range;

/// A message and its registers.
#[derive(Debug, Clone)]
pub struct Transfer {
    pub message: Message,
    pub end_of_thread: bool,
    /// Empty where nothing comes back.
    pub response: Range<usize>,
    sources: [Range<usize>; 2],
}

impl Transfer {
    /// Whether a `send` can be prepared only from a thread's registers.
    pub fn is_dynamic(inst: &Instruction, send: &Send) -> bool {
        // The length of what `sendg` loads as a 2D block is in the header.
        let loads_block = send.general.is_some() && send.descriptor.is_some_and(|descriptor| descriptor & 0x3f == 3);
        send.is_indirect() || loads_block || matches!(inst.src[0].place, Place::Arf { kind: Arf::Scalar, .. })
    }

    /// A gathering send's payload is copied together here.
    pub fn new(
        inst: &Instruction,
        send: &Send,
        generation: &Generation,
        shape: Shape,
        mut thread: Option<&mut Registers>,
    ) -> Outcome<(Self, Usage)> {
        let read = |file: usize, bytes: usize, index: Option<u8>| match (&thread, index) {
            (Some(registers), Some(index)) => {
                let start = file + bytes * usize::from(index % (64 / bytes as u8));
                registers.require(start..start + bytes, "the message's descriptor")?;
                Outcome::Ok(Some(little_endian(&registers.bytes[start..start + bytes])))
            }
            _ => Ok(None),
        };
        let descriptor =
            read(ADDRESS, 4, send.descriptor.is_none().then_some(0))?.map(|dword| dword as u32).or(send.descriptor);
        let extended = read(ADDRESS, 4, send.extended_register)?.map_or(send.extended, |dword| dword as u32);
        let scalar = read(SCALAR, 8, send.general.and_then(|general| general.scalars[0]))?.unwrap_or(0);
        let (message, (response_length, lengths)) =
            send.message(generation, inst.lanes.into(), [descriptor.unwrap_or(0), extended], scalar)?;
        let locate = |place, length: usize| match length * shape.grf_bytes {
            bytes if bytes == 0 || place == Place::Null => Ok(0..0),
            bytes => shape.locate_grf(place, bytes).map(|start| start..start + bytes),
        };
        let mut usage = Usage::default();
        let sources = match (inst.src[0].place, &mut thread) {
            (list @ Place::Arf { kind: Arf::Scalar, .. }, Some(registers)) => {
                [registers.gather(shape.locate(list, lengths[0])?, lengths[0], &mut usage.reads)?, 0..0]
            }
            (place, _) => [locate(place, lengths[0])?, locate(inst.src[1].place, lengths[1])?],
        };
        let mut transfer = Self { message, end_of_thread: send.end_of_thread, response: 0..0, sources };
        if usage.reads.spans.is_empty() {
            transfer.add_reads(shape.grf_bytes, &mut usage.reads)?;
        }
        let response_bytes = match (response_length, &message, thread) {
            (Some(length), ..) => length * shape.grf_bytes,
            (None, Message::Access(access), _) => access.extent(access.elements.count_ones() as usize, shape.grf_bytes),
            (None, Message::Block2d(block), Some(registers)) => {
                block2d::register_bytes(block, &registers.bytes[transfer.payload(0, 32)?], shape.grf_bytes)
            }
            _ => 0,
        };
        transfer.response = locate(inst.dst.place, response_bytes.div_ceil(shape.grf_bytes))?;
        usage.writes.add(transfer.response.start, transfer.response.len());
        Ok((transfer, usage))
    }

    /// Only the bytes that a message uses matter. oneDNN keeps other values beside an address, and does not wait for it.
    fn add_reads(&self, grf_bytes: usize, reads: &mut Footprint) -> Outcome {
        let mut add = |range: Range<usize>| reads.add(range.start, range.len());
        let access = match &self.message {
            Message::Access(access) => access,
            Message::Fence => return Ok(()),
            _ => {
                self.sources.iter().cloned().for_each(add);
                return Ok(());
            }
        };
        add(self.payload(access.addressing.payload_byte, access.lanes * access.addressing.bytes)?);
        let count = match access.operation {
            Operation::Load => 0,
            Operation::Store => access.elements.count_ones() as usize,
            Operation::Atomic(atomic) => atomic.operand_count(),
        };
        for element in 0..count {
            add(self.payload(access.data_byte + element * access.stride(grf_bytes), access.extent(1, grf_bytes))?);
        }
        Ok(())
    }

    /// The registers of some bytes of the payload, which is the two sources one after the other.
    #[inline]
    pub fn payload(&self, start: usize, length: usize) -> Outcome<Range<usize>> {
        let [first, second] = &self.sources;
        let (source, offset) = start.checked_sub(first.len()).map_or((first, start), |offset| (second, offset));
        if offset + length > source.len() {
            trap!("the message needs {} bytes of a source that has {}", offset + length, source.len());
        }
        Ok(source.start + offset..source.start + offset + length)
    }

    /// The registers of `length` bytes of data, which are in the second source or else follow a one-register header.
    pub fn data(&self, grf_bytes: usize, length: usize) -> Outcome<Range<usize>> {
        self.payload(if self.sources[1].is_empty() { grf_bytes } else { self.sources[0].len() }, length)
    }

    /// Where the response starts, which must hold `length` bytes.
    pub fn response(&self, length: usize) -> Outcome<usize> {
        if length > self.response.len() {
            trap!("the message returns {length} bytes to a destination that has {}", self.response.len());
        }
        Ok(self.response.start)
    }

    /// The address of each enabled lane. They are all read before any of them can be overwritten.
    #[inline]
    fn addresses(
        &self,
        access: &Access,
        enabled: u32,
        registers: &Registers,
        is_checked: bool,
    ) -> Outcome<[u64; MAX_LANES]> {
        let Addressing { payload_byte, bytes, scale, is_signed, mut offset, has_header_base, .. } = access.addressing;
        let start = self.payload(payload_byte, access.lanes * bytes)?.start;
        if has_header_base {
            offset += i64::from(registers.dword(self.payload(20, 4)?.start) & !0x3ff);
        }
        let mask = match access.space {
            Space::Flat => u64::MAX,
            // The hardware ignores the high bits. IGC sets bit 28, so that no local pointer is null.
            Space::Slm => 0xff_ffff,
            _ => 0xffff_ffff,
        };
        let mut addresses = [0; MAX_LANES];
        for lane in set_bits(enabled) {
            let range = start + lane * bytes..start + (lane + 1) * bytes;
            if is_checked {
                registers.require(range.clone(), "an address")?;
            }
            let index = little_endian(&registers.bytes[range]);
            let index = if is_signed { index as i32 as u64 } else { index };
            addresses[lane] = index.wrapping_mul(scale).wrapping_add_signed(offset) & mask;
        }
        Ok(addresses)
    }

    pub fn access(
        &self,
        access: &Access,
        usage: &Usage,
        enabled: u32,
        registers: &mut Registers,
        memory: &mut Memory,
    ) -> Outcome {
        let &Access { operation, space, memory_bytes, register_bytes, .. } = access;
        let enabled = if access.is_block { 1 } else { enabled & super::lane_mask(access.lanes) };
        let is_prefetch = operation == Operation::Load && self.response.is_empty();
        let reads_undefined = !is_prefetch && registers.is_tainted(&usage.reads);
        let addresses = self.addresses(access, enabled, registers, reads_undefined)?;
        let (base, alignment) = (memory.base(space)?, access.addressing.alignment);
        if let Some(lane) =
            set_bits(enabled).find(|&lane| base.wrapping_add(addresses[lane]) & (alignment - 1) != 0 && !is_prefetch)
        {
            let address = base.wrapping_add(addresses[lane]);
            trap!("misaligned access: address {address:#x} of lane {lane} is not a multiple of {alignment}");
        }
        let grf_bytes = registers.shape.grf_bytes;
        let stride = access.stride(grf_bytes);
        let extent = access.extent(access.elements.count_ones() as usize, grf_bytes);
        // Each element's address, and its offset in the registers.
        let elements = set_bits(access.elements).enumerate().flat_map(|(slot, element)| {
            let place = move |lane: usize| {
                (addresses[lane].wrapping_add((element * memory_bytes) as u64), slot * stride + lane * register_bytes)
            };
            set_bits(enabled).map(place)
        });
        let mut response = Response { access, changes_shadow: registers.is_tainted(&usage.writes), source: None };
        match operation {
            Operation::Load if is_prefetch => {
                elements.for_each(|(address, _)| memory.note(operation, space, address, memory_bytes))
            }
            Operation::Load => {
                let start = self.response(extent)?;
                for (address, offset) in elements {
                    let range = start + offset..start + offset + memory_bytes;
                    let source = memory.read(
                        space,
                        address,
                        &mut registers.bytes[range.clone()],
                        &mut registers.shadow[range],
                    )?;
                    response.finish_element(start + offset, source, registers);
                }
            }
            Operation::Store => {
                let start = self.payload(access.data_byte, extent)?.start;
                for (address, offset) in elements {
                    let range = start + offset..start + offset + memory_bytes;
                    if reads_undefined && !Memory::keeps_shadow(space, address) {
                        registers.require(range.clone(), "the data that it stores")?;
                    }
                    memory.write(space, address, &registers.bytes[range.clone()], &registers.shadow[range])?;
                }
            }
            Operation::Atomic(atomic) => {
                for (address, offset) in elements {
                    let (mut operands, mut is_sure) = ([0; 2], true);
                    for (index, operand) in operands[..atomic.operand_count()].iter_mut().enumerate() {
                        let range = self.payload(access.data_byte + index * stride + offset, memory_bytes)?;
                        if let Err(trap) = registers.require(range.clone(), "an operand of the atomic") {
                            is_sure = if Memory::keeps_shadow(space, address) { false } else { return Err(trap) };
                        }
                        *operand = little_endian(&registers.bytes[range]);
                    }
                    let (old, is_undefined) = memory.update(access, address, atomic, operands, is_sure)?;
                    let old = old.wrapping_sub((atomic == Atomic::DecrementFirst).into());
                    if !self.response.is_empty() {
                        let start = self.response(extent)? + offset;
                        registers.bytes[start..][..memory_bytes].copy_from_slice(&old.to_le_bytes()[..memory_bytes]);
                        registers.shadow[start..][..memory_bytes].fill(if is_undefined { 0xff } else { 0 });
                        response.finish_element(start, is_undefined.then_some(Source::Slm), registers);
                    }
                }
            }
        }
        if response.changes_shadow {
            let instruction = registers.instruction;
            registers.summarize(&usage.writes, response.source.map(|source| Origin { instruction, source }));
        }
        Ok(())
    }
}

/// What is known so far of the values that a message returns.
struct Response<'a> {
    access: &'a Access,
    changes_shadow: bool,
    source: Option<Source>,
}

impl Response<'_> {
    /// Extends an element with zeros. With a `source`, the element's own shadow has been written.
    #[inline]
    fn finish_element(&mut self, start: usize, source: Option<Source>, registers: &mut Registers) {
        let (loaded, end) = (start + self.access.memory_bytes, start + self.access.register_bytes);
        if loaded < end {
            registers.bytes[loaded..end].fill(0);
        }
        if source.is_some() {
            (self.source, self.changes_shadow) = (source, true);
        }
        if self.changes_shadow {
            registers.shadow[if source.is_some() { loaded } else { start }..end].fill(0);
        }
    }
}

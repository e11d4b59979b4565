//! Executes gathers, scatters, block transfers and atomics.

use super::footprint::{Footprint, Usage};
use super::memory::Memory;
use super::registers::{ADDRESS, Origin, Registers, Shape, Source};
use super::{Outcome, little_endian, set_bits, trap};
use crate::sim::Generation;
use crate::sim::isa::{Access, Arf, Instruction, Message, Operation, Place, Send, Space};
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
        send.is_indirect() || matches!(inst.src[0].place, Place::Arf { kind: Arf::Scalar, .. })
    }

    /// A gathering send's payload is copied together here.
    pub fn new(
        inst: &Instruction,
        send: &Send,
        generation: &Generation,
        shape: Shape,
        thread: Option<&mut Registers>,
    ) -> Outcome<(Self, Usage)> {
        let mut address = [0; 8];
        if let Some(registers) = &thread {
            for dword in send.extended_register.into_iter().chain(send.descriptor.is_none().then_some(0)) {
                let start = ADDRESS + 4 * usize::from(dword);
                registers.require(start..start + 4, "the message's descriptor")?;
                address[usize::from(dword)] = registers.dword(start);
            }
        }
        let (message, lengths) = send.message(generation, inst.lanes.into(), |dword| address[usize::from(dword)])?;
        let locate = |place, length: usize| match length * shape.grf_bytes {
            bytes if bytes == 0 || place == Place::Null => Ok(0..0),
            bytes => shape.locate_grf(place, bytes).map(|start| start..start + bytes),
        };
        let response = locate(inst.dst.place, lengths[0])?;
        let mut usage = Usage { reads: Footprint::default(), writes: Footprint::of(response.start, response.len()) };
        let sources = match (inst.src[0].place, thread) {
            (list @ Place::Arf { kind: Arf::Scalar, .. }, Some(registers)) => {
                [registers.gather(shape.locate(list, lengths[1])?, lengths[1], &mut usage.reads)?, 0..0]
            }
            (place, _) => {
                let sources = [locate(place, lengths[1])?, locate(inst.src[1].place, lengths[2])?];
                sources.iter().for_each(|source| usage.reads.add(source.start, source.len()));
                sources
            }
        };
        Ok((Self { message, end_of_thread: send.end_of_thread, response, sources }, usage))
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

    pub fn access(
        &self,
        access: &Access,
        usage: &Usage,
        enabled: u32,
        registers: &mut Registers,
        memory: &mut Memory,
    ) -> Outcome {
        let &Access { operation, space, addressing, lanes, memory_bytes, register_bytes, elements, .. } = access;
        let enabled = if access.is_block { 1 } else { enabled & super::lane_mask(lanes) };
        let is_prefetch = operation == Operation::Load && self.response.is_empty();
        let addresses = self.payload(addressing.payload_byte, lanes * addressing.bytes)?;
        // The lanes of each element start a register.
        let stride = (lanes * register_bytes).next_multiple_of(registers.shape.grf_bytes);
        let extent = |count: usize| count.checked_sub(1).map_or(0, |last| last * stride + lanes * register_bytes);
        let element_count = elements.count_ones() as usize;
        let data = match operation {
            Operation::Store => self.payload(access.data_byte, extent(element_count))?.start,
            Operation::Atomic(atomic) if atomic.operand_count() > 0 => {
                self.payload(access.data_byte, extent(atomic.operand_count()))?.start
            }
            _ => 0,
        };
        let response = match operation == Operation::Store || self.response.is_empty() {
            true => None,
            false => Some(self.response(extent(element_count))?),
        };
        let reads_undefined = !is_prefetch && registers.is_tainted(&usage.reads);
        let mut origin = None;
        let mut changes_shadow = registers.is_tainted(&usage.writes);
        // The addresses are all read before any of them can be overwritten.
        let mut targets = [0; 32];
        let base = memory.base(space)?;
        let address_mask = match space {
            Space::Flat => u64::MAX,
            // The hardware ignores the high bits. IGC sets bit 28, so that no local pointer is null.
            Space::Slm => 0xff_ffff,
            _ => 0xffff_ffff,
        };
        for lane in set_bits(enabled) {
            let at = addresses.start + lane * addressing.bytes;
            if reads_undefined {
                registers.require(at..at + addressing.bytes, "an address")?;
            }
            let address = little_endian(&registers.bytes[at..at + addressing.bytes]).wrapping_mul(addressing.scale);
            let address = address.wrapping_add_signed(addressing.offset.into());
            targets[lane] = address & address_mask;
            if base.wrapping_add(targets[lane]) & (addressing.alignment - 1) != 0 && !is_prefetch {
                trap!(
                    "misaligned access: address {:#x} of lane {lane} is not a multiple of {}",
                    base.wrapping_add(targets[lane]),
                    addressing.alignment
                );
            }
        }
        for (slot, element) in set_bits(elements).enumerate() {
            for lane in set_bits(enabled) {
                let address = targets[lane].wrapping_add((element * memory_bytes) as u64);
                let offset = slot * stride + lane * register_bytes;
                let mut undefined = false;
                match (operation, response) {
                    (Operation::Load, None) => memory.note(operation, space, address, memory_bytes),
                    (Operation::Load, Some(response)) => {
                        let range = response + offset..response + offset + memory_bytes;
                        undefined = memory.read(
                            space,
                            address,
                            &mut registers.bytes[range.clone()],
                            &mut registers.shadow[range],
                        )?;
                    }
                    (Operation::Store, _) => {
                        let range = data + offset..data + offset + memory_bytes;
                        if reads_undefined && !Memory::keeps_shadow(space, address) {
                            registers.require(range.clone(), "the data that it stores")?;
                        }
                        memory.write(space, address, &registers.bytes[range.clone()], &registers.shadow[range])?;
                    }
                    (Operation::Atomic(atomic), _) => {
                        let mut operands = [0; 2];
                        for (index, operand) in operands[..atomic.operand_count()].iter_mut().enumerate() {
                            let start = data + index * stride + offset;
                            registers.require(start..start + memory_bytes, "an operand of the atomic")?;
                            *operand = little_endian(&registers.bytes[start..start + memory_bytes]);
                        }
                        let (old, was_undefined) = memory.update(space, address, memory_bytes, atomic, operands)?;
                        if let Some(start) = response.map(|response| response + offset) {
                            registers.bytes[start..][..memory_bytes]
                                .copy_from_slice(&old.to_le_bytes()[..memory_bytes]);
                            registers.shadow[start..][..memory_bytes].fill(if was_undefined { 0xff } else { 0 });
                            undefined = was_undefined;
                        }
                    }
                }
                let Some(start) = response.map(|response| response + offset) else { continue };
                if memory_bytes < register_bytes {
                    registers.bytes[start + memory_bytes..start + register_bytes].fill(0);
                }
                if undefined {
                    let source = if space == Space::Slm { Source::Slm } else { Source::PrivateMemory };
                    (origin, changes_shadow) = (Some(Origin { instruction: registers.instruction, source }), true);
                }
                if changes_shadow {
                    registers.shadow[start + if undefined { memory_bytes } else { 0 }..start + register_bytes].fill(0);
                }
            }
        }
        if changes_shadow {
            registers.summarize(&usage.writes, origin);
        }
        Ok(())
    }
}

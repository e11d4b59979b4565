//! Global and shared memory, mbarriers, and the copies that are under way.

use std::collections::{HashMap, VecDeque};

/// A buffer's number is in the bits of an address from here up.
const BUFFER_BITS: u32 = 44;
/// What a copy's destination holds until the copy ends: NaN in every float type.
pub const POISON: u8 = 0xff;

pub fn buffer_address(index: usize) -> u64 {
    (index as u64 + 1) << BUFFER_BITS
}

/// PTX ISA, "Swizzling Modes", for lines of this many bytes.
pub fn swizzled(address: u64, line_bytes: u64) -> u64 {
    address ^ address >> 3 & (line_bytes - 16)
}

/// Shared addresses, and what a copy brings there.
pub type Writes = Vec<(u64, Vec<u8>)>;

/// Copies that end together, and then tell an mbarrier.
pub struct Transfer {
    pub writes: Writes,
    pub barrier: u64,
    pub arrivals: i64,
    pub bytes: i64,
}

struct Mbarrier {
    expected: i64,
    pending: i64,
    bytes: i64,
    phase: u64,
}

/// As one work-group sees it.
pub struct Memory<'a> {
    buffers: &'a mut [Vec<u8>],
    shared: Vec<u8>,
    barriers: HashMap<u64, Mbarrier>,
    pub transfers: VecDeque<Transfer>,
}

impl<'a> Memory<'a> {
    pub fn new(buffers: &'a mut [Vec<u8>], shared_bytes: usize) -> Self {
        Self { buffers, shared: vec![POISON; shared_bytes], barriers: HashMap::new(), transfers: VecDeque::new() }
    }

    pub fn bytes(&mut self, is_shared: bool, address: u64, count: usize) -> Result<&mut [u8], String> {
        let (space, start) = match is_shared {
            true => (Some(&mut self.shared), address as u32 as usize),
            false => {
                let buffer = self.buffers.get_mut(((address >> BUFFER_BITS) as usize).wrapping_sub(1));
                (buffer, (address % (1 << BUFFER_BITS)) as usize)
            }
        };
        let bytes = space.and_then(|space| space.get_mut(start..start + count)).filter(|_| start % count == 0);
        bytes.ok_or_else(|| format!("{count} bytes at {address:#x} are misaligned or outside memory"))
    }

    pub fn read(&mut self, is_shared: bool, address: u64, count: usize) -> Result<u64, String> {
        Ok(self.bytes(is_shared, address, count)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    pub fn write(&mut self, is_shared: bool, address: u64, count: usize, value: u64) -> Result<(), String> {
        self.bytes(is_shared, address, count).map(|bytes| bytes.copy_from_slice(&value.to_le_bytes()[..count]))
    }

    /// With no source, it brings zeros.
    pub fn start_copy(&mut self, to: u64, from: Option<u64>, count: usize, writes: &mut Writes) -> Result<(), String> {
        let data =
            from.map_or(Ok(vec![0; count]), |from| self.bytes(false, from, count).map(|bytes| bytes.to_vec()))?;
        self.bytes(true, to, count)?.fill(POISON);
        writes.push((to, data));
        Ok(())
    }

    pub fn end_copies(&mut self, writes: Writes) {
        for (address, data) in writes {
            self.shared[address as u32 as usize..][..data.len()].copy_from_slice(&data);
        }
    }

    /// Whether there was one.
    pub fn end_oldest_transfer(&mut self) -> Result<bool, String> {
        let Some(Transfer { writes, barrier, arrivals, bytes }) = self.transfers.pop_front() else { return Ok(false) };
        self.end_copies(writes);
        self.arrive(barrier, arrivals, -bytes).map(|()| true)
    }

    pub fn init_barrier(&mut self, address: u64, expected: i64) -> Result<(), String> {
        self.barriers.insert(address as u32 as u64, Mbarrier { expected, pending: expected, bytes: 0, phase: 0 });
        self.bytes(true, address, 8).map(|bytes| bytes.fill(POISON))
    }

    fn barrier(&mut self, address: u64) -> Result<&mut Mbarrier, String> {
        self.barriers.get_mut(&(address as u32 as u64)).ok_or_else(|| format!("there is no mbarrier at {address:#x}"))
    }

    pub fn arrive(&mut self, address: u64, arrivals: i64, more_bytes: i64) -> Result<(), String> {
        let barrier = self.barrier(address)?;
        (barrier.pending, barrier.bytes) = (barrier.pending - arrivals, barrier.bytes + more_bytes);
        match (barrier.pending, barrier.bytes) {
            (..0, _) => return Err("a phase of an mbarrier has too many arrivals".into()),
            (0, 0) => (barrier.pending, barrier.phase) = (barrier.expected, barrier.phase + 1),
            _ => {}
        }
        Ok(())
    }

    pub fn has_ended(&mut self, address: u64, parity: u64) -> Result<bool, String> {
        self.barrier(address).map(|barrier| (barrier.phase ^ parity) & 1 == 1)
    }

    /// A tensor map's bytes are opaque, so this one has its own layout.
    pub fn map_field(map: u64, field: &str, index: u64) -> (u64, usize) {
        let names = ["rank", "elemtype", "swizzle_mode", "interleave_layout", "fill_mode"];
        let (first, bytes) = match field {
            "global_address" => (0, 8),
            "global_stride" => (8, 8),
            "global_dim" => (40, 4),
            "box_dim" => (60, 4),
            "element_stride" => (80, 4),
            _ => (100 + 4 * names.iter().position(|&name| name == field).unwrap() as u64, 4),
        };
        (map + first + index * bytes, bytes as usize)
    }

    /// The box of a tensor copy, in pieces: each one's shared address, its global one if it is inside, and its bytes.
    /// A store writes the whole of a 16-byte chunk that is partly inside, as an H100 does.
    pub fn tensor_box(
        &mut self,
        [map, shared]: [u64; 2],
        corner: &[u64],
        is_store: bool,
    ) -> Result<Vec<(u64, Option<u64>, usize)>, String> {
        let mut field = |name, index| {
            let (address, bytes) = Self::map_field(map, name, index);
            self.read(false, address, bytes)
        };
        let (element, line_bytes) = ((2 * field("elemtype", 0)?).max(1), 16 << field("swizzle_mode", 0)?);
        let (length, lines, mut first) = (field("box_dim", 0)?, field("box_dim", 1)?, field("global_address", 0)?);
        let (extents, pitch) = ([field("global_dim", 0)?, field("global_dim", 1)?], field("global_stride", 0)?);
        let mut is_legal = field("rank", 0)? + 1 == corner.len() as u64
            && length * element == line_bytes
            && (1..=256).contains(&lines)
            && (first | pitch | (corner[0] * element)).is_multiple_of(16)
            && shared.is_multiple_of(8 * line_bytes);
        for (index, &at) in (2..).zip(&corner[2..]) {
            is_legal &= field("box_dim", index)? == 1 && at < field("global_dim", index)?;
            first += at * field("global_stride", index - 1)?;
        }
        if !is_legal {
            return Err("the tensor map or the box breaks a rule of TMA".into());
        }
        let mut pieces = Vec::new();
        for (line, chunk) in (0..lines).flat_map(|line| (0..line_bytes).step_by(16).map(move |chunk| (line, chunk))) {
            let (to, start) = (swizzled(shared + line * line_bytes + chunk, line_bytes), corner[0] * element + chunk);
            let inside = if corner[1] + line < extents[1] { (extents[0] * element).saturating_sub(start) } else { 0 };
            let step = if is_store || inside == 0 || inside >= 16 { 16 } else { element };
            let from = |byte| (byte < inside).then(|| first + (corner[1] + line) * pitch + start + byte);
            pieces.extend((0..16).step_by(step as usize).map(|byte| (to + byte, from(byte), step as usize)));
        }
        Ok(pieces)
    }
}

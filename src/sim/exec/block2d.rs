//! 2D block loads, stores and prefetches, and their limits.
//!
//! The layout is that of vISA's `LSC_UNTYPED.md`. What lies outside the surface loads as zero and is not stored.

use super::footprint::Usage;
use super::group::Setup;
use super::memory::Memory;
use super::registers::Registers;
use super::send::Transfer;
use super::{Outcome, little_endian, trap};
use crate::sim::BlockLimits;
use crate::sim::isa::{Block2d, Operation, Space};
use std::ops::Range;

const MAX_ROW_BYTES: usize = 64;
const MAX_ROWS: usize = 64;
const MAX_EXTENT: u64 = 1 << 24;

/// The rows of all the blocks, as they are in memory.
#[repr(align(64))]
pub struct Scratch([[u8; MAX_ROW_BYTES]; MAX_ROWS]);

impl Default for Scratch {
    fn default() -> Self {
        Self([[0; _]; _])
    }
}

/// The message's payload.
struct Header {
    base: u64,
    surface_bytes: u64,
    surface_rows: u64,
    pitch: u64,
    x_bytes: i64,
    y: i64,
    /// In elements.
    width: usize,
    height: usize,
    count: usize,
}

impl Header {
    fn read(block: &Block2d, bytes: &[u8]) -> Self {
        let dword = |index: usize| little_endian(&bytes[4 * index..][..4]);
        let position = |axis: usize| i64::from((dword(5 + axis) as i32).wrapping_add(block.offset[axis]));
        Self {
            base: little_endian(&bytes[..8]),
            surface_bytes: dword(2) + 1,
            surface_rows: dword(3) + 1,
            pitch: dword(4) + 1,
            x_bytes: position(0) * block.element_bytes as i64,
            y: position(1),
            width: usize::from(bytes[28]) + 1,
            height: usize::from(bytes[29]) + 1,
            count: usize::from(bytes[30] & 15) + 1,
        }
    }

    /// The restrictions of `cl_intel_subgroup_2d_block_io`, or the laxer ones that oneDNN's kernels show.
    fn check_surface(&self, element_bytes: usize, limits: &BlockLimits, is_published: bool) -> Outcome {
        let &Self { base, surface_bytes, surface_rows, pitch, x_bytes, .. } = self;
        let unit = element_bytes.max(4);
        let (least, pitch_alignment) =
            if is_published { (64, limits.pitch_alignment[0]) } else { (4, limits.pitch_alignment[1]) };
        if base % limits.base_alignment != 0 {
            trap!("illegal 2D block: the base address {base:#x} is not a multiple of {}", limits.base_alignment);
        }
        if !(least..=MAX_EXTENT).contains(&surface_bytes) || surface_bytes % unit as u64 != 0 {
            trap!(
                "illegal 2D block: the surface width of {surface_bytes} bytes is not a multiple of {unit} from {least} to 2^24"
            );
        }
        if surface_rows > MAX_EXTENT {
            trap!("illegal 2D block: the surface height of {surface_rows} rows is more than 2^24");
        }
        if !(surface_bytes..=MAX_EXTENT).contains(&pitch) || pitch % pitch_alignment != 0 {
            trap!(
                "illegal 2D block: the pitch of {pitch} bytes is not a multiple of {pitch_alignment} from the surface \
                 width ({surface_bytes}) to 2^24"
            );
        }
        if x_bytes % unit as i64 != 0 {
            trap!("illegal 2D block: the x offset of {x_bytes} bytes is not a multiple of {unit}");
        }
        Ok(())
    }

    /// The shapes that the hardware takes (IGC, `IsaVerification.cpp`).
    fn check_shape(&self, block: &Block2d, limits: &BlockLimits, is_prefetch: bool) -> Outcome {
        let (&Self { width, height, count, .. }, size) = (self, block.element_bytes);
        let rule = match () {
            _ if is_prefetch && width * count * size == limits.max_prefetched_bytes && height <= limits.max_rows => {
                return Ok(());
            }
            _ if width * count * size > MAX_ROW_BYTES => "a row of all its blocks has at most 64 bytes",
            _ if width * size % 4 != 0 => "a row of a block is a whole number of dwords",
            _ if height > limits.max_rows => "that is too many rows",
            _ if !count.is_power_of_two() || count > (8 / size).min(4) => {
                "that is too many blocks of this element size"
            }
            _ if block.store && (height > limits.max_stored_rows || count > 1) => {
                "a store has one block of at most 8 rows"
            }
            _ if block.store && (block.transpose || block.vnni) => "a store cannot transpose or pack",
            _ if block.transpose && (size < 4 || block.vnni) => "only dwords and qwords transpose",
            _ if block.transpose && (count > 1 || width * size > limits.max_transposed_bytes) => {
                "that is too wide to transpose"
            }
            _ if block.vnni && size > 2 => "only bytes and words pack as VNNI",
            _ if block.vnni && height * size % 4 != 0 => "the rows of a VNNI block must fill whole dwords",
            _ => return Ok(()),
        };
        trap!("illegal 2D block: {count} x {height} rows x {width} elements of {size} bytes, but {rule}")
    }

    /// In registers, rows are padded to a power of two and blocks to whole registers. Returns the bytes of both.
    fn pitches(&self, block: &Block2d, grf_bytes: usize) -> (usize, usize) {
        let (along, across) = if block.transpose { (self.height, self.width) } else { (self.width, self.height) };
        let row_pitch = along.next_power_of_two() * block.element_bytes;
        (row_pitch, (row_pitch * across).next_multiple_of(grf_bytes))
    }

    /// The rows that are inside the surface, each with its address and those of its `row_bytes` that are inside.
    fn rows_inside(&self, row_bytes: usize) -> impl Iterator<Item = (usize, u64, Range<usize>)> {
        let clip = |start: i64, length: usize, limit: u64| {
            (-start).clamp(0, length as i64) as usize..(limit as i64 - start).clamp(0, length as i64) as usize
        };
        let bytes = clip(self.x_bytes, row_bytes, self.surface_bytes);
        let rows = if bytes.is_empty() { 0..0 } else { clip(self.y, self.height, self.surface_rows) };
        let corner = self.base.wrapping_add_signed(self.y * self.pitch as i64 + self.x_bytes + bytes.start as i64);
        rows.map(move |row| (row, corner.wrapping_add(row as u64 * self.pitch), bytes.clone()))
    }
}

/// The bytes of registers that a header's blocks fill.
pub fn register_bytes(block: &Block2d, header: &[u8], grf_bytes: usize) -> usize {
    let header = Header::read(block, header);
    header.pitches(block, grf_bytes).1 * header.count
}

pub fn execute(
    transfer: &Transfer,
    block: &Block2d,
    usage: &Usage,
    setup: &Setup,
    registers: &mut Registers,
    memory: &mut Memory,
    Scratch(rows): &mut Scratch,
) -> Outcome {
    let payload = transfer.payload(0, 32)?;
    registers.require(payload.clone(), "the header of a 2D block")?;
    let header = Header::read(block, &registers.bytes[payload]);
    let generation = setup.code.generation;
    let Some(limits) = &generation.block_limits else { trap!("{} has no 2D blocks", generation.arch) };
    header.check_surface(block.element_bytes, limits, setup.checks.strict)?;
    header.check_shape(block, limits, !block.store && transfer.response.is_empty())?;
    let size = block.element_bytes;
    let row_bytes = header.width * size;
    let inside = header.rows_inside(row_bytes * header.count);
    let (row_pitch, block_pitch) = header.pitches(block, generation.grf_bytes);
    if block.store {
        let data = transfer.data(generation.grf_bytes, block_pitch)?.start;
        let is_tainted = registers.is_tainted(&usage.reads);
        for (row, address, bytes) in inside {
            let range = data + row * row_pitch + bytes.start..data + row * row_pitch + bytes.end;
            if is_tainted {
                registers.require(range.clone(), "the data that it stores")?;
            }
            memory.write(Space::Flat, address, &registers.bytes[range.clone()], &registers.shadow[range])?;
        }
        return Ok(());
    }
    if transfer.response.is_empty() {
        inside.for_each(|(_, address, bytes)| memory.note(Operation::Load, Space::Flat, address, bytes.len()));
        return Ok(());
    }
    let length = block_pitch * header.count;
    // A descriptor has room for 31 registers, which stands for 32 too.
    let start = match transfer.response.len() / generation.grf_bytes {
        31 if length == 32 * generation.grf_bytes && transfer.response.start + length <= registers.shape.grf_end() => {
            transfer.response.start
        }
        _ => transfer.response(length)?,
    };
    let rows = &mut rows[..header.height];
    rows.fill([0; _]);
    for (row, address, bytes) in inside {
        memory.read(Space::Flat, address, &mut rows[row][bytes.clone()], &mut [0; MAX_ROW_BYTES][bytes])?;
    }
    let response = &mut registers.bytes[start..start + length];
    if row_bytes * header.height != block_pitch {
        response.fill(0);
    }
    for (index, out) in response.chunks_exact_mut(block_pitch).enumerate() {
        let columns = index * row_bytes..(index + 1) * row_bytes;
        match (block.transpose, block.vnni, size) {
            (true, _, 4) => transpose::<4>(rows, header.width, out, row_pitch),
            (true, ..) => transpose::<8>(rows, header.width, out, row_pitch),
            (_, true, 1) => interleave::<1, 4>(rows, columns, out, row_pitch),
            (_, true, _) => interleave::<2, 2>(rows, columns, out, row_pitch),
            _ if row_bytes == 32 => copy_rows(rows, columns.start..columns.start + 32, out, row_pitch),
            _ => copy_rows(rows, columns, out, row_pitch),
        }
    }
    registers.define_bytes(start, length);
    Ok(())
}

type Rows = [[u8; MAX_ROW_BYTES]];

#[inline(always)]
fn copy_rows(rows: &Rows, columns: Range<usize>, out: &mut [u8], pitch: usize) {
    for (out, row) in out.chunks_exact_mut(pitch).zip(rows) {
        out[..columns.len()].copy_from_slice(&row[columns.clone()]);
    }
}

fn transpose<const SIZE: usize>(rows: &Rows, width: usize, out: &mut [u8], pitch: usize) {
    for (column, out) in out.chunks_exact_mut(pitch).take(width).enumerate() {
        for (out, row) in out.as_chunks_mut::<SIZE>().0.iter_mut().zip(rows) {
            *out = row.as_chunks().0[column];
        }
    }
}

/// VNNI: each dword holds a column's elements from `COUNT` consecutive rows.
fn interleave<const SIZE: usize, const COUNT: usize>(rows: &Rows, columns: Range<usize>, out: &mut [u8], pitch: usize) {
    for (out, rows) in out.chunks_exact_mut(COUNT * pitch).zip(rows.as_chunks::<COUNT>().0) {
        let elements = rows.each_ref().map(|row| &row[columns.clone()].as_chunks::<SIZE>().0[..columns.len() / SIZE]);
        let dwords = &mut out.as_chunks_mut::<SIZE>().0.as_chunks_mut::<COUNT>().0[..columns.len() / SIZE];
        for (column, dword) in dwords.iter_mut().enumerate() {
            for row in 0..COUNT {
                dword[row] = elements[row][column];
            }
        }
    }
}

//! The lanes' own accesses to swizzled panels in shared memory, and their copies and prefetches from global memory.

use super::lanes::{Fragment, LANES};
use super::memory::{MAX_VECTOR_BYTES, vectors};
use super::writer::{Arg, LANE, List, Writer, define, emit};
use crate::error::Result;
use crate::ir::hopper::{Panels, SharedMatrix, copy_bytes};
use crate::ir::{Access, Place, Tile};
use crate::layout::Axis;
use smallvec::SmallVec;

/// What one lane's prefetch is sure to bring.
const PREFETCH_BYTES: u32 = 64;

/// A lane's addresses in panels. PTX ISA, "Swizzling Modes": the index of a 16-byte chunk in its line is XORed with
/// address bits 7 and up. Lanes and offsets count in different bits of the address, so each can be swizzled alone.
struct Swizzled {
    matrix: SharedMatrix,
    /// Of the lane's first element, by the pattern that it has been XORed with.
    addresses: SmallVec<[(u32, Arg); 8]>,
}

impl Swizzled {
    /// `first` is the index and the line of the lane's first element.
    fn new(w: &mut Writer, matrix: SharedMatrix, [index, line]: [Arg; 2]) -> Self {
        let (panels, address) = (matrix.panels, w.value(matrix.address));
        let panel = define!(w, word, "shr.u32", "{index}, {}", panels.line_elements().ilog2());
        let in_line = define!(w, word, "and.b32", "{index}, {}", panels.line_elements() - 1);
        let line = define!(w, word, "mad.lo.s32", "{panel}, {}, {line}", panels.lines());
        let element = define!(w, word, "mad.lo.s32", "{line}, {}, {in_line}", panels.line_elements());
        let plain = define!(w, word, "mad.lo.s32", "{element}, {}, {address}", panels.dtype.bytes());
        let shifted = define!(w, word, "shr.u32", "{plain}, 3");
        let pattern = define!(w, word, "and.b32", "{shifted}, {}", chunk_bits(&panels));
        let first = define!(w, word, "xor.b32", "{plain}, {pattern}");
        Self { matrix, addresses: [(0, first)].into_iter().collect() }
    }

    fn of(w: &mut Writer, matrix: SharedMatrix, fragment: &Fragment) -> Self {
        let along = matrix.panels.contiguous;
        let first = [along, along.other()].map(|axis| w.lane_coordinate(fragment, axis, Arg::Integer(0)));
        Self::new(w, matrix, first)
    }

    /// A register and a displacement.
    fn at(&mut self, w: &mut Writer, offset: [u32; 2]) -> (Arg, u32) {
        let (panels, first) = (self.matrix.panels, self.addresses[0].1);
        let offset = panels.offset_bytes(self.matrix.moved(offset).offset);
        let pattern = (offset ^ offset >> 3) & chunk_bits(&panels);
        let address =
            self.addresses.iter().find(|known| known.0 == pattern).map(|known| known.1).unwrap_or_else(|| {
                let address = define!(w, word, "xor.b32", "{first}, {pattern}");
                self.addresses.push((pattern, address));
                address
            });
        (address, offset & !chunk_bits(&panels))
    }
}

fn chunk_bits(panels: &Panels) -> u32 {
    panels.line_bytes().saturating_sub(16)
}

/// The lanes of a warp, laid along the lines of a block of a view, and then across them.
struct Sweep {
    along: Axis,
    /// Lanes along a line, and the elements that each takes.
    width: u32,
    piece: u32,
    /// This lane's index and line in the block.
    first: [Arg; 2],
}

impl Sweep {
    fn new(w: &mut Writer, along: Axis, length: u32, piece: u32) -> Self {
        let width = 1 << (length / piece).clamp(1, LANES).ilog2();
        let in_line = define!(w, word, "and.b32", "{LANE}, {}", width - 1);
        let index = define!(w, word, "mul.lo.s32", "{in_line}, {piece}");
        Self { along, width, piece, first: [index, define!(w, word, "shr.u32", "{LANE}, {}", width.ilog2())] }
    }

    /// Calls `each` on every piece's offset from the lane's first, whether it is outside the view, and its address.
    fn for_each(
        &self,
        w: &mut Writer,
        place: Place,
        shape: [u32; 2],
        mut each: impl FnMut(&mut Writer, [u32; 2], Arg, (Arg, u32)),
    ) {
        let (matrix, axes) = (w.kernel[place.view], [self.along, self.along.other()]);
        let [index, line] = [0, 1].map(|which| {
            let origin = w.value(place.origin[axes[which]]);
            let corner = define!(w, word, "add.s32", "{origin}, {}", place.offset[axes[which]]);
            define!(w, word, "add.s32", "{corner}, {}", self.first[which])
        });
        let [length, lines] = axes.map(|axis| w.value(matrix.extent[axis]));
        let (length, lines) =
            (define!(w, word, "sub.s32", "{length}, {index}"), define!(w, word, "sub.s32", "{lines}, {line}"));
        let (address, stride, bytes) = (w.value(matrix.address), w.value(matrix.stride), matrix.dtype.bytes());
        let pitch = define!(w, wide, "mul.lo.u64", "{stride}, {bytes}");
        let line = define!(w, wide, "cvt.u64.u32", "{line}");
        let line_start = define!(w, wide, "mad.lo.u64", "{line}, {pitch}, {address}");
        let first = define!(w, wide, "mad.wide.u32", "{index}, {bytes}, {line_start}");
        let leap = define!(w, wide, "mul.lo.u64", "{pitch}, {}", LANES / self.width);

        for index in (0..shape[axes[0]]).step_by((self.width * self.piece) as usize) {
            let has_piece = define!(w, predicate, "setp.gt.s32", "{length}, {index}");
            let (room, mut address) = (define!(w, word, "selp.s32", "{lines}, 0, {has_piece}"), first);
            for line in (0..shape[axes[1]]).step_by((LANES / self.width) as usize) {
                if line > 0 {
                    address = define!(w, wide, "add.s64", "{address}, {leap}");
                }
                let is_outside = define!(w, predicate, "setp.le.s32", "{room}, {line}");
                each(w, self.along.pair(index, line), is_outside, (address, index * bytes));
            }
        }
    }
}

impl Writer<'_> {
    pub fn store_panels(&mut self, src: Tile, to: SharedMatrix) -> Result<()> {
        let fragment = self.fragment(src)?;
        let mut swizzled = Swizzled::of(self, to, &fragment);
        for vector in vectors(&fragment, to.panels.contiguous, MAX_VECTOR_BYTES) {
            let (words, (address, offset)) = (self.gather(&vector), swizzled.at(self, vector.offset));
            emit!(self, "st.shared.{} [{address}+{offset}], {}", vector.suffix(), List(&words));
        }
        Ok(())
    }

    pub fn load_panels(&mut self, dst: Tile, from: SharedMatrix) -> Result<()> {
        let fragment = self.fragment(dst)?;
        let (mut swizzled, mut moves) = (Swizzled::of(self, from, &fragment), Vec::new());
        for vector in vectors(&fragment, from.panels.contiguous, MAX_VECTOR_BYTES) {
            let (words, (address, offset)) =
                (self.landing_words(&vector, &mut moves), swizzled.at(self, vector.offset));
            emit!(self, "ld.shared.{} {}, [{address}+{offset}]", vector.suffix(), List(&words));
        }
        self.assign(&fragment, moves);
        Ok(())
    }

    /// PTX ISA, cp.async: only 16 bytes can pass the L1 cache by, and a source that is ignored gives zeros.
    pub fn copy_async(&mut self, dst: SharedMatrix, from: Place, shape: [u32; 2]) {
        let (along, access) = (dst.panels.contiguous, self.kernel[from.view].access);
        let (bytes, cache) = (copy_bytes(access), if access == Access::Block { "cg" } else { "ca" });
        let sweep = Sweep::new(self, along, shape[along], bytes / dst.panels.dtype.bytes());
        let mut swizzled = Swizzled::new(self, dst, sweep.first);
        // A block may have fewer pieces than a warp has lanes.
        let has_piece = define!(self, predicate, "setp.lt.s32", "{}, {}", sweep.first[1], shape[along.other()]);
        let guard = if sweep.width * shape[along.other()] < LANES { format!("@{has_piece} ") } else { String::new() };
        sweep.for_each(self, from, shape, |w, corner, is_outside, (source, skip)| {
            let (address, offset) = swizzled.at(w, corner);
            let opcode = format_args!("cp.async.{cache}.shared.global.L2::128B");
            emit!(w, "{guard}{opcode} [{address}+{offset}], [{source}+{skip}], {bytes}, {is_outside}");
        });
    }

    pub fn prefetch(&mut self, at: Place, shape: [u32; 2]) {
        let matrix = self.kernel[at.view];
        let sweep =
            Sweep::new(self, matrix.contiguous, shape[matrix.contiguous], PREFETCH_BYTES / matrix.dtype.bytes());
        sweep.for_each(self, at, shape, |w, _, is_outside, (address, skip)| {
            emit!(w, "@!{is_outside} prefetch.global.L2 [{address}+{skip}]");
        });
    }
}

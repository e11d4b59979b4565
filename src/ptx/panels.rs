//! The lanes' own accesses to swizzled panels in shared memory, and their prefetches from global memory.

use super::lanes::{Fragment, LANES};
use super::memory::{MAX_VECTOR_BYTES, vectors};
use super::writer::{Arg, LANE, List, Writer, define, emit};
use crate::error::Result;
use crate::ir::hopper::SharedMatrix;
use crate::ir::{Place, Tile};
use crate::layout::corners;
use smallvec::SmallVec;

/// What one lane's prefetch is sure to bring.
const PREFETCH_BYTES: u32 = 64;

/// A lane's addresses in panels. Lanes and offsets count in different bits, so each can be swizzled alone.
struct Swizzled {
    matrix: SharedMatrix,
    /// Of the lane's first element, by the pattern that it has been XORed with.
    addresses: SmallVec<[(u32, Arg); 8]>,
}

impl Swizzled {
    fn of(w: &mut Writer, matrix: SharedMatrix, fragment: &Fragment) -> Self {
        let along = matrix.panels.contiguous;
        let [index, line] = [along, along.other()].map(|axis| w.lane_coordinate(fragment, axis, Arg::Integer(0)));
        let line = if matrix.panels.lines() == 1 { Arg::Integer(0) } else { line };
        let (panels, address) = (matrix.panels, w.value(matrix.address));
        let panel = define!(w, word, "shr.u32", "{index}, {}", panels.line_elements().ilog2());
        let in_line = define!(w, word, "and.b32", "{index}, {}", panels.line_elements() - 1);
        let line = define!(w, word, "mad.lo.s32", "{panel}, {}, {line}", panels.lines());
        let element = define!(w, word, "mad.lo.s32", "{line}, {}, {in_line}", panels.line_elements());
        let plain = define!(w, word, "mad.lo.s32", "{element}, {}, {address}", panels.dtype.bytes());
        let shifted = define!(w, word, "shr.u32", "{plain}, 3");
        let pattern = define!(w, word, "and.b32", "{shifted}, {}", panels.swizzled_bits());
        let first = define!(w, word, "xor.b32", "{plain}, {pattern}");
        Self { matrix, addresses: [(0, first)].into_iter().collect() }
    }

    /// A register and a displacement.
    fn at(&mut self, w: &mut Writer, offset: [u32; 2]) -> (Arg, u32) {
        let (panels, first) = (self.matrix.panels, self.addresses[0].1);
        let (along, at) = (panels.contiguous, self.matrix.moved(offset).offset);
        let [offset, pattern] = panels.swizzled_offset(along.pair(at[along], at[along.other()] % panels.lines()));
        let address =
            self.addresses.iter().find(|known| known.0 == pattern).map(|known| known.1).unwrap_or_else(|| {
                let address = define!(w, word, "xor.b32", "{first}, {pattern}");
                self.addresses.push((pattern, address));
                address
            });
        (address, offset)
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

    /// Lanes lie along the lines, and then across them.
    pub fn prefetch(&mut self, at: Place, shape: [u32; 2]) {
        let matrix = self.kernel[at.view];
        let (axes, bytes) = ([matrix.contiguous, matrix.contiguous.other()], matrix.dtype.bytes());
        let piece = PREFETCH_BYTES / bytes;
        let width: u32 = 1 << (shape[axes[0]] / piece).clamp(1, LANES).ilog2();
        let in_line = define!(self, word, "and.b32", "{LANE}, {}", width - 1);
        let lanes = [(in_line, piece), (define!(self, word, "shr.u32", "{LANE}, {}", width.ilog2()), 1)];
        let [(index, length), (line, lines)] = [0, 1].map(|which| {
            let (axis, (lane, step)) = (axes[which], lanes[which]);
            let [origin, extent] = [at.origin[axis], matrix.extent[axis]].map(|value| self.value(value));
            let corner = define!(self, word, "add.s32", "{origin}, {}", at.offset[axis]);
            let end = define!(self, word, "add.s32", "{corner}, {}", shape[axis]);
            let end = define!(self, word, "min.s32", "{end}, {extent}");
            let first = define!(self, word, "mad.lo.s32", "{lane}, {step}, {corner}");
            (first, define!(self, word, "sub.s32", "{end}, {first}"))
        });
        let (address, stride) = (self.value(matrix.address), self.value(matrix.stride));
        let pitch = define!(self, wide, "mul.lo.u64", "{stride}, {bytes}");
        let line = define!(self, wide, "cvt.u64.u32", "{line}");
        let line_start = define!(self, wide, "mad.lo.u64", "{line}, {pitch}, {address}");
        let first = define!(self, wide, "mad.wide.u32", "{index}, {bytes}, {line_start}");
        for [index, line] in corners(axes.map(|axis| shape[axis]), [width * piece, LANES / width]) {
            let has_line = define!(self, predicate, "setp.gt.s32", "{lines}, {line}");
            let is_inside = define!(self, predicate, "setp.gt.and.s32", "{length}, {index}, {has_line}");
            let address = define!(self, wide, "mad.lo.u64", "{pitch}, {line}, {first}");
            emit!(self, "@{is_inside} prefetch.global.L2 [{address}+{}]", index * bytes);
        }
    }
}

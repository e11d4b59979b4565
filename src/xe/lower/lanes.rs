//! How a tile is cut into messages that give each lane an address, and where each lane's element then lies.
//!
//! A message's lanes simply follow the tile's registers, so any layout can be moved. What is known of the matrix's
//! alignment decides how much one lane moves.

use super::Lowering;
use super::scope::Key;
use crate::error::{Result, unsupported};
use crate::ir::{Access, Tile, View};
use crate::layout::{Axis, Layout};
use crate::xe::isa::{Opcode::*, Operand, Type};

/// The fewest that every generation's messages can have.
const MIN_LANES: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Pattern {
    pub view: View,
    /// Of the lanes' first units.
    pub layout: Layout,
    /// Elements in a unit, which are neighbours both in memory and in registers.
    pub bundle: u32,
    /// Dwords that follow one another in memory at a lane's address. In registers each has a row of lanes.
    pub vector: u32,
    pub lanes: u32,
    /// Of all that a message moves.
    pub shape: [u32; 2],
    /// Its dwords lie anywhere in their lines, so the last of a line is read from before its place.
    pub reads_early: bool,
}

impl Lowering<'_> {
    pub(super) fn pattern(&self, tile: Tile, view: View, is_store: bool) -> Result<Pattern> {
        let (matrix, whole, elements) = (&self.kernel[view], &self.kernel[tile].layout, self.dense_lanes(tile)?);
        let (along, bytes, generation) = (matrix.contiguous, matrix.dtype.bytes(), self.asm.generation);
        let (run, across, most_lanes) = (whole.run(along), whole.run(along.other()), self.most_lanes());
        let aligned_elements = match matrix.access {
            Access::Block if !generation.has_block_2d => 16,
            Access::Block | Access::Dword => 4,
            Access::Unaligned if !is_store => 4,
            Access::Unaligned | Access::Element => 1,
        } / bytes;
        let neighbours = if run.stride == 1 { 1 << run.size.trailing_zeros() } else { 1 };
        let widest = neighbours.min(aligned_elements).min(8 / bytes).min(elements / MIN_LANES);
        let bundle = if widest * bytes >= 4 { widest } else { 1 };

        // Where the lanes run across memory and the next registers along it, a lane takes several dwords.
        let next = whole.modes(along).get(usize::from(bundle > 1)).copied().unwrap_or_default();
        let fills_registers = (generation.grf_bytes / 4..=most_lanes).contains(&across.size);
        let is_vector =
            bundle * bytes == 4 && across.stride == bundle && next.stride == across.size * bundle && fills_registers;
        let (lanes, vector) = match is_vector && aligned_elements > bundle {
            true => (across.size, (aligned_elements / bundle).min(1 << next.size.trailing_zeros())),
            false => ((elements / bundle).min(most_lanes), 1),
        };
        match whole.part(whole.leading_shape(lanes * bundle)) {
            Some(layout) if lanes.is_power_of_two() && layout.span() == lanes * bundle => {
                let (shape, reads_early) =
                    (whole.leading_shape(lanes * bundle * vector), matrix.access == Access::Unaligned && bundle > 1);
                Ok(Pattern { view, layout, bundle, vector, lanes, shape, reads_early })
            }
            _ => unsupported!("a {} tile in the layout {whole} cannot be cut into messages", matrix.dtype),
        }
    }

    pub(super) fn lane_ids(&mut self) -> Operand {
        self.once(Key::LaneIds, true, |this| {
            let most = this.most_lanes();
            let ids = this.asm.vector(Type::UW, most);
            this.asm.op(Mov, 8, ids, [Operand::immediate(Type::UV, 0x7654_3210)]);
            this.asm.op(Mov, 8, ids.at(8), [Operand::immediate(Type::UV, 0xfedc_ba98)]);
            this.asm.eadd(most - 16, ids.at(16), ids, Operand::number(16));
            ids
        })
    }

    /// The lane ids times `factor`, placed so that they can be added to `ty`.
    pub(super) fn lane_multiples(&mut self, factor: u32, ty: Type) -> Operand {
        self.once(Key::LaneMultiples(factor, ty), true, |this| {
            let (ids, lanes) = (this.lane_ids(), this.most_lanes());
            let multiples = this.asm.vector(ty, lanes).piece(Type::UD, 0);
            this.asm.emul(lanes, multiples, ids, Operand::number(factor));
            multiples
        })
    }

    /// Each lane's coordinate along `axis`, as words, or `None` if all are zero.
    pub(super) fn lane_positions(&mut self, pattern: &Pattern, axis: Axis) -> Option<Operand> {
        let Pattern { layout, bundle, lanes, .. } = *pattern;
        (layout.position((lanes - 1) * bundle)[axis] > 0).then(|| {
            self.once(Key::LanePositions(layout, bundle, axis), true, |this| {
                let (ids, positions) = (this.lane_ids(), this.asm.vector(Type::UW, lanes));
                let mut weight = 1;
                for (index, mode) in layout.modes(axis).iter().enumerate() {
                    // The mode is a bit field of the slot, which is the lane times the bundle.
                    let digit = if index == 0 { positions } else { this.asm.vector(Type::UW, lanes) };
                    let left = (bundle * weight).ilog2() as i32 - mode.stride.ilog2() as i32;
                    this.asm.op(if left >= 0 { Shl } else { Shr }, lanes, digit, [ids, Operand::number(left.abs())]);
                    this.asm.op(And, lanes, digit, [digit, Operand::number((mode.size - 1) * weight)]);
                    if index > 0 {
                        this.asm.op(Or, lanes, positions, [positions, digit]);
                    }
                    weight *= mode.size;
                }
                positions
            })
        })
    }
}

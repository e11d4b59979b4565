//! The producers' asynchronous copies. A step of a small tile lasts little longer than it takes to start them, so all
//! that does not change along k is worked out before.

use super::{Group, K_AXES, Step, place};
use crate::gemm::schedule::Job;
use crate::ir::hopper::HopperOp::CopyAsync;
use crate::ir::hopper::{Panels, WARPGROUP};
use crate::ir::{Builder, Value, Variable};
use crate::layout::corners;
use crate::ptx::LANES;
use crate::types::DataType::U64;

/// One operand's. The lanes of all producers lie along a panel's lines and then across them, and *sweep* the stage.
pub(super) struct Copier {
    operand: usize,
    panels: Panels,
    /// That a lane copies at a time.
    bytes: u32,
    sweep_lines: u32,
    /// Each lane's row and column in a sweep.
    lanes: [Value; 2],
    /// Where in the panels each lane's first piece goes, by the pattern that a sweep XORs that with.
    offsets: Vec<(u32, Value)>,
}

/// What the lanes copy in one job.
pub(super) struct Source {
    /// Of each lane's first piece in the next step, and how far that moves with each step and each sweep.
    address: Variable,
    step_bytes: Value,
    sweep_bytes: Value,
    /// The rows and columns from there to the edges, where k is 0.
    room: [Value; 2],
}

impl Copier {
    pub fn new(b: &mut Builder, group: &Group, operand: usize, producer: Value) -> Self {
        let (panels, lane) = (group.plan.panels[operand], b.iota(LANES));
        let bytes = group.plan.copy_bytes(group.gemm.strategy.access[operand]);
        let (width, lane) = (panels.line_bytes() / bytes, b.mad(producer, LANES, lane));
        let (in_line, line) = (b.rem_index(lane, width), b.div_index(lane, width));
        let lanes = panels.contiguous.pair(b.mul(in_line, bytes / panels.dtype.bytes()), line);
        let mut copier =
            Self { operand, panels, bytes, sweep_lines: WARPGROUP * LANES / width, lanes, offsets: Vec::new() };

        let plain = b.mul(lane, bytes);
        let lowered = b.shr(plain, 3);
        let pattern = b.and(lowered, panels.swizzled_bits());
        let first = b.xor(plain, pattern);
        for [_, pattern] in copier.sweeps().map(|corner| panels.swizzled_offset(corner)) {
            if copier.offsets.iter().all(|known| known.0 != pattern) {
                copier.offsets.push((pattern, b.xor(first, pattern)));
            }
        }
        copier
    }

    /// Their corners, panel by panel.
    fn sweeps(&self) -> impl Iterator<Item = [u32; 2]> + use<> {
        let (panels, along) = (self.panels, self.panels.contiguous);
        let steps = [panels.line_elements(), self.sweep_lines];
        corners([panels.shape[along], panels.lines()], steps).map(move |[index, line]| along.pair(index, line))
    }

    pub fn source(&self, b: &mut Builder, job: &Job) -> Source {
        let (first, along, k_axis) =
            (place(job, self.operand, job.depth.start), self.panels.contiguous, K_AXES[self.operand]);
        let (matrix, bytes) = (b[first.view], self.panels.dtype.bytes());
        let mut at = [0, 1].map(|axis| b.add(self.lanes[axis], first.origin[axis]));
        let ([index, line], pitch) =
            ([along, along.other()].map(|axis| b.cast(U64, at[axis])), b.mul(matrix.stride, bytes));
        let line_start = b.mad(line, pitch, matrix.address);
        let address = b.mad(index, bytes, line_start);
        let spacing = if along == k_axis { b.constant(U64, bytes.into()) } else { pitch };
        at[k_axis as usize] = self.lanes[k_axis];
        Source {
            address: b.variable(address),
            step_bytes: b.mul(spacing, self.panels.shape[k_axis]),
            sweep_bytes: b.mul(pitch, self.sweep_lines),
            room: [0, 1].map(|axis| b.sub(matrix.extent[axis], at[axis])),
        }
    }

    pub fn copy(&self, b: &mut Builder, step: &Step, source: &Source) {
        let (panels, along, k_axis, mut room) =
            (self.panels, self.panels.contiguous, K_AXES[self.operand], source.room);
        room[k_axis as usize] = b.sub(room[k_axis], step.k);
        let (first, stage) = (b.read(source.address), step.operands[self.operand].address);
        let targets: Vec<_> = self.offsets.iter().map(|&(pattern, offset)| (pattern, b.add(offset, stage))).collect();
        let (mut from, mut lines) = (first, room[along.other()]);
        for corner in self.sweeps() {
            if corner[along.other()] == 0 {
                let has_piece = b.gt(room[along], corner[along]);
                (from, lines) = (first, b.select(has_piece, room[along.other()], 0));
            } else {
                from = b.add(from, source.sweep_bytes);
            }
            let ([offset, pattern], mask) = (panels.swizzled_offset(corner), b.gt(lines, corner[along.other()]));
            let to = targets.iter().find(|target| target.0 == pattern).expect("each pattern has one").1;
            let displacements = [offset, corner[along] * panels.dtype.bytes()];
            b.hopper(CopyAsync { to, from, mask, bytes: self.bytes, displacements });
        }
        let next = b.add(first, source.step_bytes);
        b.assign(source.address, next);
    }
}

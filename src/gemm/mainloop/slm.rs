//! The SLM main loop: each subgroup loads a share of its work-group's A and B, puts it in the form that is multiplied,
//! and passes it on through shared local memory. So what is costly about a load is paid once, not by every user.
//!
//! Shared memory holds *images*: the operands of each subgroup's products, laid out just as in its registers. There
//! are two sets. An iteration loads a step, multiplies the step before while that arrives, stores it in the other
//! set, and meets one barrier.

use super::work::{CACHE_LINE_BYTES, Work};
use crate::backend;
use crate::error::Result;
use crate::gemm::interface::Gemm;
use crate::ir::{Builder, Compare, Place, Tile, Value, View};
use crate::layout::{Axis, Layout, corners};

pub(in crate::gemm) const STAGES: u32 = 2;

pub(super) fn emit(b: &mut Builder, gemm: &Gemm) -> Result<()> {
    let depth = (backend::of(&gemm.target).multiplier)(&gemm.target, gemm.problem.a.dtype).depth;
    Work::for_each(b, gemm, [gemm.strategy.tile[1], depth], |b, work, accumulators| k_loop(b, work, accumulators[0]))
}

/// A or B on its way through shared memory.
struct Operand {
    view: View,
    k_axis: Axis,
    /// Of one product's factor.
    factor: Layout,
    /// Of all that the work-group needs in a step.
    image: Layout,
    /// Where the first set's image starts.
    offset: u32,
    /// The subgroup's share as it lies in the image, and its corner there.
    share: Layout,
    corner: [Value; 2],
    /// The byte addresses in the image of that share, and of what the subgroup multiplies.
    share_address: Value,
    factors_address: Value,
}

fn k_loop(b: &mut Builder, work: &Work, acc: Tile) {
    let (gemm, step) = (work.gemm, work.gemm.strategy.tile[2]);
    let operands = [(gemm.a, Axis::Col, work.layouts.a), (gemm.b, Axis::Row, work.layouts.b)]
        .map(|(view, k_axis, factor)| Operand::new(b, work, view, k_axis, factor));
    let set_bytes = b.shared_bytes;
    b.reserve_shared((STAGES - 1) * set_bytes);

    let end = b.add(work.depth.length, step);
    b.repeat(0, end, step, |b, done| {
        let k = b.add(done, work.depth.start);
        let loaded = operands.each_ref().map(|operand| operand.load(b, work, k));
        let iteration = b.div_index(done, step);
        let parity = b.rem_index(iteration, STAGES);
        let (filling, whole) = (b.mul(parity, set_bytes), b.s32(set_bytes));
        let full = b.sub(whole, filling);

        let has_begun = b.compare(done, Compare::Gt, 0);
        b.when(has_begun, |b| {
            let addresses = operands.each_ref().map(|operand| b.add(operand.factors_address, full));
            for depth in (0..step).step_by(work.multiplier.depth as usize) {
                let [a, b_factor] = [0, 1].map(|index| operands[index].fetch(b, work, addresses[index], depth));
                b.mma(acc, a, b_factor);
            }
        });
        operands.iter().zip(loaded).for_each(|(operand, loaded)| operand.pass_on(b, work, loaded, filling));
        b.barrier();
    });
}

impl Operand {
    fn new(b: &mut Builder, work: &Work, view: View, k_axis: Axis, factor: Layout) -> Self {
        let (strategy, bytes) = (&work.gemm.strategy, work.multiplier.input.bytes());
        let factors = factor.repeated(k_axis, strategy.tile[2] / work.multiplier.depth);
        let image = factors.repeated(k_axis.other(), strategy.group[k_axis.other()]);
        let (block, along) = (image.shape(), b[view].contiguous);

        // A share is whole registers of the image. It grows to a cache line along memory, then across it.
        let elements = image.elements() / work.peers;
        let mut shape = image.leading_shape(4 * work.gemm.target.subgroup_size() / bytes);
        let line = block[along].min(CACHE_LINE_BYTES / b[view].dtype.bytes());
        for (axis, limit) in [(along, line), (along.other(), block[along.other()]), (along, block[along])] {
            shape[axis as usize] = shape[axis].max(limit.min(elements / shape[axis.other()]));
        }
        let cuts_along = block[along] / shape[along];
        let index = along.pair(b.rem_index(work.subgroup, cuts_along), b.div_index(work.subgroup, cuts_along));
        let corner = Axis::BOTH.map(|axis| b.mul(index[axis], shape[axis]));
        let first_slot = b.slot(&image, corner);
        Self {
            view,
            k_axis,
            factor,
            image,
            offset: b.reserve_shared(image.elements() * bytes),
            share: image.part(shape).expect("powers of two cut no mode"),
            corner,
            share_address: b.mul(first_slot, bytes),
            factors_address: b.mul(work.seat[k_axis.other()], factors.elements() * bytes),
        }
    }

    fn load(&self, b: &mut Builder, work: &Work, k: Value) -> Tile {
        let block_origin = self.k_axis.pair(k, work.group_origin[self.k_axis.other()]);
        let origin = Axis::BOTH.map(|axis| b.add(self.corner[axis], block_origin[axis]));
        let tile = work.tile_to_load(b, self.view, self.share.compacted());
        b.load(tile, Place::new(self.view, origin));
        tile
    }

    fn pass_on(&self, b: &mut Builder, work: &Work, loaded: Tile, set: Value) {
        let (share, address) = (work.factor(b, loaded, self.share.compacted()), b.add(self.share_address, set));
        let run = self.share.unbroken_shape();
        for corner in corners(self.share.shape(), run) {
            let part = b.part(share, corner, run);
            b.store_shared(part, address, self.offset + self.image.slot(corner) * work.multiplier.input.bytes());
        }
    }

    fn fetch(&self, b: &mut Builder, work: &Work, address: Value, depth: u32) -> Tile {
        let input = (backend::of(&work.gemm.target).multiplier)(&work.gemm.target, b[self.view].dtype).input;
        let tile = b.tile(input, self.factor);
        b.load_shared(tile, address, self.offset + self.image.slot(self.k_axis.pair(depth, 0)) * input.bytes());
        tile
    }
}

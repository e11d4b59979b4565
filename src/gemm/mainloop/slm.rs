//! The SLM main loop: each subgroup loads a share of its work-group's A and B, puts it in the form that is multiplied,
//! and passes it on through shared local memory. So what is costly about a load is paid once, not by every user.
//!
//! Shared memory holds *images*: the operands of each subgroup's products, laid out just as in its registers. There
//! are two sets for each slice. An iteration loads a step, multiplies the step before while that arrives, stores it in
//! the other set, and meets one barrier.

use super::dequantize::Dequantizer;
use super::feed::Loaded;
use super::fold::Folder;
use super::lines::Lines;
use super::lookup::Schedule;
use super::pace::Cadence;
use super::prefetch::Prefetcher;
use super::work::Work;
use crate::error::Result;
use crate::gemm::arithmetic::FACTORS;
use crate::gemm::epilogue::Lookahead;
use crate::gemm::interface::Gemm;
use crate::gemm::pack::{BLOCK_BYTES, PANEL_LINES};
use crate::gemm::{Role, Strategy};
use crate::ir::{Builder, Compare, Tile, Value};
use crate::layout::{Axis, Layout, corners};
use crate::target::CACHE_LINE_BYTES;
use crate::types::DataType;

pub(in crate::gemm) const STAGES: u32 = 2;
/// Elements of a plain operand, which take more registers once they are widened.
pub(in crate::gemm) const WIDENED_AT_ONCE: u32 = 64;

pub(super) fn emit(b: &mut Builder, gemm: &Gemm) -> Result<()> {
    Work::for_each(b, gemm, k_loop)
}

/// A or B on its way through shared memory.
struct Operand<'a> {
    dequantizer: Dequantizer<'a>,
    k_axis: Axis,
    /// The type and layout of one product's factor, as it lies in shared memory.
    input: DataType,
    factor: Layout,
    /// The elements of k in one of those: 2 where DPAS takes 4-bit elements, which pass as bytes.
    packing: u32,
    /// Of all that the work-group needs in a step.
    image: Layout,
    /// Where the first set's image starts.
    offset: u32,
    /// The subgroup's share as it lies in the image, its k there, and its first line in the operand.
    share: Layout,
    depth: Value,
    line: Value,
    /// What is converted at once of the share's k. It has the same scales and zero points.
    span: u32,
    /// The byte addresses in the image of that share, and of what the subgroup multiplies.
    share_address: Value,
    factors_address: Value,
}

fn k_loop(b: &mut Builder, work: &Work, accumulators: &[Tile]) {
    let Strategy { tile: [_, _, step], slices, persistent, .. } = work.gemm.strategy;
    let mut operands = FACTORS.map(|role| Operand::new(b, work, role));
    let folder = Folder::new(b, work, accumulators);
    let set_bytes = b.shared_bytes;
    b.reserve_shared((slices * STAGES - 1) * set_bytes);
    let own_sets = b.mul(work.seat.slice, STAGES * set_bytes);
    for operand in &mut operands {
        operand.share_address = b.add(operand.share_address, own_sets);
        operand.factors_address = b.add(operand.factors_address, own_sets);
    }
    let prefetcher = Prefetcher::new(b, work, 0);
    if slices > 1 && persistent > 0 {
        // The slices' sums of the tile before lie where the images go.
        b.barrier();
    }

    let (lookahead, end) = (Lookahead::begin(b, work.gemm, work.origin), b.add(work.depth.length, step));
    b.repeat(0, end, step, |b, done| {
        let k = b.add(done, work.depth.start);
        let loaded = operands.each_ref().map(|operand| operand.load(b, k));
        lookahead.step(b, work.depth, k, step);
        let prefetched = prefetcher.origins(b, k);
        prefetcher.advance(b, &prefetched, 0);
        let iteration = b.div_index(done, step);
        let parity = b.rem_index(iteration, STAGES);
        let (filling, whole) = (b.mul(parity, set_bytes), b.s32(set_bytes));
        let full = b.sub(whole, filling);

        let has_begun = b.compare(done, Compare::Gt, 0);
        b.when(has_begun, |b| {
            let addresses = operands.each_ref().map(|operand| b.add(operand.factors_address, full));
            let before = if work.arithmetic.folds() { b.sub(k, step) } else { k };
            for depth in (0..step).step_by(work.pace.depth as usize) {
                let a = operands[0].fetch(b, addresses[0], depth, 0);
                folder.sum_rows(b, a, depth);
                for (strip, col) in work.strips().enumerate() {
                    let factor = operands[1].fetch(b, addresses[1], depth, col);
                    folder.multiply(b, strip, [a, factor], [None; 2], depth);
                }
                if let Some(period) = folder.period_ending(b, before, depth + work.pace.depth) {
                    (0..accumulators.len()).for_each(|strip| folder.fold(b, &period, strip));
                }
            }
            folder.end_iteration(b, before);
        });
        operands.iter_mut().zip(loaded).for_each(|(operand, loaded)| operand.pass_on(b, loaded, filling));
        b.barrier();
        operands.iter_mut().for_each(|operand| operand.dequantizer.end_iteration(b, k));
    });
    folder.end_loop(b);
}

impl<'a> Operand<'a> {
    fn new(b: &mut Builder, work: &'a Work, role: Role) -> Self {
        let (strategy, feed, index) = (&work.gemm.strategy, work.feeds[role as usize], role as usize);
        let (input, factor) = (work.arithmetic.operands[index].input, [work.layouts.a, work.layouts.b][index]);
        let (k_axis, bytes) = (feed.k_axis, input.bytes());
        let (input, factor, packing) =
            if input.bits() < 8 { (DataType::U8, factor.halved(k_axis, 1), 2) } else { (input, factor, 1) };
        let factors = factor.repeated(k_axis, strategy.tile[2] / work.pace.depth);
        let factors = factors.repeated(k_axis.other(), strategy.tile[index] / factor.shape()[k_axis.other()]);
        let image = factors.repeated(k_axis.other(), strategy.group[k_axis.other()]);
        let (block, along) = (image.shape(), feed.contiguous);

        // A share is whole registers of the image. It grows to a cache line along memory, then across it.
        let elements = image.elements() / work.peers;
        // 4-bit elements must be left room to come in pairs.
        let most = elements >> u32::from(feed.dtype.bits() < 8 && packing == 1);
        let mut shape =
            image.leading_shape((CACHE_LINE_BYTES / bytes).min(most).max(4 * work.gemm.target.subgroup_size() / bytes));
        let line = block[along].min(8 * CACHE_LINE_BYTES / feed.dtype.bits() / packing);
        for (axis, limit) in [(along, line), (along.other(), block[along.other()]), (along, block[along])] {
            shape[axis as usize] = shape[axis].max(limit.min(elements / shape[axis.other()]));
        }
        if feed.is_packed {
            // It is whole blocks of lines of one panel, which lie in memory as they do here.
            let lines = (elements * bytes / BLOCK_BYTES).min(PANEL_LINES).min(block[k_axis.other()]);
            shape = k_axis.pair(elements / lines, lines);
        }
        let cuts_along = block[along] / shape[along];
        let seat = along.pair(b.rem_index(work.seat.peer, cuts_along), b.div_index(work.seat.peer, cuts_along));
        let corner = Axis::BOTH.map(|axis| b.mul(seat[axis], shape[axis]));
        let (first_slot, share) = (b.slot(&image, corner), image.part(shape).expect("powers of two cut no mode"));

        let line = b.add(corner[k_axis.other()], work.group_origin[k_axis.other()]);
        let lines = Lines { k_axis, first: line, count: shape[k_axis.other()] };
        let mut span = work.pace.elements[index].within(shape[k_axis]);
        if work.arithmetic.is_plain && input != feed.dtype {
            span = span.min((WIDENED_AT_ONCE / lines.count).max(work.pace.depth));
        }
        let cadence = match work.pace.elements[index] {
            Cadence::Every(_) => Cadence::Every(span),
            other => other,
        };
        let first = b.add(corner[k_axis], work.depth.start);
        let schedule = Schedule { first, depth: shape[k_axis], ..work.schedule(cadence) };
        Self {
            dequantizer: Dequantizer::new(b, work, role, lines, share.compacted(), schedule),
            k_axis,
            input,
            factor,
            packing,
            image,
            offset: b.reserve_shared(image.elements() * bytes),
            share,
            depth: b.mul(corner[k_axis], packing),
            line,
            span,
            share_address: b.mul(first_slot, bytes),
            factors_address: b.mul(work.position[k_axis.other()], factors.elements() * bytes),
        }
    }

    /// Also gives the share's own k.
    fn load(&self, b: &mut Builder, k: Value) -> (Loaded, Value) {
        let (feed, k) = (&self.dequantizer.feed, b.add(self.depth, k));
        let share = self.share.compacted();
        let share = share.doubled(self.k_axis).filter(|_| self.packing > 1).unwrap_or(share);
        let (loaded, place) = (feed.registers(b, share), feed.place(b, k, self.line));
        feed.load(b, loaded, place, 0, 0);
        (loaded, k)
    }

    fn pass_on(&mut self, b: &mut Builder, (loaded, k): (Loaded, Value), set: Value) {
        let (address, whole) = (b.add(self.share_address, set), self.share.shape());
        let shape = self.k_axis.pair(self.span, whole[self.k_axis.other()]);
        let piece = self.share.part(shape).expect("powers of two cut no mode");
        for depth in (0..whole[self.k_axis]).step_by(self.span as usize) {
            self.dequantizer.begin_span(b, k, depth);
            let factor = if self.packing > 1 {
                b.converted(loaded.storage, self.input, piece.compacted())
            } else {
                let part = self.dequantizer.feed.part(b, loaded.elements, depth, self.span);
                self.dequantizer.factor(b, part, piece.compacted(), (k, depth), 0)
            };
            let run = piece.unbroken_shape();
            for corner in corners(shape, run) {
                let slot = self.image.slot(corner) + self.image.slot(self.k_axis.pair(depth, 0));
                let part = b.part(factor, corner, run);
                b.store_shared(part, address, self.offset + slot * self.input.bytes());
            }
        }
    }

    fn fetch(&self, b: &mut Builder, address: Value, depth: u32, line: u32) -> Tile {
        let tile = b.tile(self.input, self.factor);
        let slot = self.image.slot(self.k_axis.pair(depth / self.packing, line));
        b.load_shared(tile, address, self.offset + slot * self.input.bytes());
        if self.packing > 1 { b.nibbles(tile, self.dequantizer.feed.dtype, self.k_axis) } else { tile }
    }
}

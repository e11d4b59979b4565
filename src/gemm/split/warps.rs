//! The exchange of sums on Hopper, where it is much of a short launch: lanes move 16 bytes at a time, many loads are in
//! flight at once, and one atomic does the work of two fences.

use super::{Exchange, slot_bytes, zero_bytes};
use crate::gemm::mainloop;
use crate::ir::{Access, Builder, Compare, Matrix, Place, Tile, Value};
use crate::layout::{Axis, Layout};
use crate::ptx::LANES;
use crate::types::DataType::U64;

const VECTOR_BYTES: u32 = 16;
/// What a lane keeps beside its sums and its loads.
const SPARE_REGISTERS: u32 = 40;
const LEAST_REGISTERS_IN_FLIGHT: u32 = 32;

/// One multiprocessor reads less than this in about the time that it takes to look at a counter.
const LEAST_SPREAD_BYTES: u32 = 32 << 10;
const MOST_LOOKS: u32 = 16;

/// The sums as one element in each lane: each one's tile and slot.
fn elements(b: &Builder, sums: &[Tile]) -> Vec<(Tile, u32)> {
    sums.iter().flat_map(|&sum| b[sum].runs(LANES).into_iter().map(move |(slot, _)| (sum, slot))).collect()
}

impl Exchange<'_> {
    /// A row for each of `count` work-groups from `first` on, with what their subgroup of this number has left.
    fn images(&self, b: &mut Builder, sum: Tile, first: Value, count: Value) -> Place {
        let (gemm, dtype) = (self.gemm, b[sum].dtype);
        let (slot, pitch) = (b.add(first, self.share.tile), slot_bytes(&gemm.problem, &gemm.strategy));
        let in_slot = b.mad(self.subgroup, self.own_bytes, zero_bytes(&gemm.strategy));
        let [slot, in_slot] = [slot, in_slot].map(|value| b.cast(U64, value));
        let start = b.mad(slot, pitch, self.workspace);
        // A line has no end that a load need test for.
        let (address, extent) = (b.add(start, in_slot), [count, b.s32(i32::MAX as u32)]);
        let stride = b.constant(U64, (pitch / dtype.bytes()).into());
        let view = b.view(Matrix { dtype, address, extent, contiguous: Axis::Col, stride, access: Access::Block });
        Place::new(view, [b.s32(0); 2])
    }

    /// For `count` elements of each lane from each of `rows` work-groups, in that order.
    fn image(&self, b: &mut Builder, sum: Tile, rows: u32, count: u32) -> Tile {
        let run = 1 << (count | (VECTOR_BYTES / self.element_bytes)).trailing_zeros();
        let layout = Layout::new(&[(rows, count * LANES)], &[(run, LANES), (LANES, 1), (count / run, run * LANES)]);
        b.tile(b[sum].dtype, layout)
    }

    fn leave(&self, b: &mut Builder, sums: &[Tile]) {
        let (elements, group, one) = (elements(b, sums), self.share.group, b.s32(1));
        let image = self.image(b, sums[0], 1, elements.len() as u32);
        for (at, (sum, slot)) in (0..).step_by(LANES as usize).zip(elements) {
            let element = b.read_tile(sum, slot, LANES);
            b.write_tile(image, at, element);
        }
        let place = self.images(b, sums[0], group, one);
        b.store(image, place);
    }

    /// Leaves the sums, and gives the count of pieces that have arrived with them.
    ///
    /// The slowest work-group would be the last in all its subgroups, and read everything through one multiprocessor.
    /// So where each has one piece, each lets the others go first in some of its subgroups. It watches the counter for
    /// a few microseconds at most, since the others may not be running, and then arrives like any.
    pub(super) fn arrive_in_warp(&self, b: &mut Builder, sums: &[Tile]) -> Value {
        let (strategy, counter, pieces) = (&self.gemm.strategy, self.counter(b).base, self.share.pieces);
        let (split, subgroups) = (strategy.split, strategy.computing_subgroups());
        let count_in = |b: &mut Builder| {
            let before = b.count_in(counter, Some(pieces));
            b.add(before, pieces)
        };
        if subgroups == 1 || split * subgroups * self.own_bytes < LEAST_SPREAD_BYTES {
            self.leave(b, sums);
            return count_in(b);
        }
        if split > 2 {
            self.leave(b, sums);
        }
        let (group, zero, most) = (self.share.group, b.s32(0), b.s32(MOST_LOOKS));
        let [piece, turn] = [group, self.subgroup].map(|number| b.rem_index(number, split));
        let (has_turn, has_one_piece) = (b.eq(piece, turn), b.eq(self.share.run, 1));
        let is_chosen = b.and(has_turn, has_one_piece);
        let looks = b.select(is_chosen, most, 0);
        let (looks, count) = (b.variable(looks), b.variable(zero));
        let may_look = |b: &mut Builder| {
            let looks = b.read(looks);
            b.compare(looks, Compare::Gt, 0)
        };
        b.repeat_while(may_look, |b| {
            let (others, left) = (b.count_in(counter, None), b.read(looks));
            let (all, fewer) = (b.add(others, 1), b.sub(left, 1));
            let is_last = b.eq(all, split);
            let left = b.select(is_last, zero, fewer);
            b.assign(looks, left);
            b.assign(count, all);
        });
        let seen = b.read(count);
        let is_early = b.compare(seen, Compare::Lt, split);
        b.when(is_early, |b| {
            if split == 2 {
                self.leave(b, sums);
            }
            let arrived = count_in(b);
            b.assign(count, arrived);
        });
        b.read(count)
    }

    /// Adds up the sums of the work-groups from `first` to `last`.
    pub(super) fn collect_in_warp(&self, b: &mut Builder, sums: &[Tile], [first, last]: [Value; 2]) {
        let (elements, strategy, words) = (elements(b, sums), &self.gemm.strategy, self.element_bytes / 4);
        let registers = mainloop::registers(&self.gemm.problem, strategy);
        let spare = registers.saturating_sub(elements.len() as u32 * words + SPARE_REGISTERS);
        let in_flight = (spare.max(LEAST_REGISTERS_IN_FLIGHT) / words / 4 * 4) as usize;
        // Each batch of loads costs a trip to the L2 cache, so there are as few as fit, of equal size.
        let batch = elements.len().div_ceil(elements.len().div_ceil(in_flight)).next_multiple_of(4);
        let add = |b: &mut Builder, first, count, rows: u32| {
            let place = self.images(b, sums[0], first, count);
            for (start, elements) in (0..).step_by(batch).zip(elements.chunks(batch)) {
                let image = self.image(b, sums[0], rows, elements.len() as u32);
                b.load(image, place.moved([0, start * LANES]));
                for (at, &(sum, slot)) in
                    (0..b[image].layout.span()).step_by(LANES as usize).zip(elements.iter().cycle())
                {
                    let (so_far, addend) = (b.read_tile(sum, slot, LANES), b.read_tile(image, at, LANES));
                    let total = b.add(so_far, addend);
                    b.write_tile(sum, slot, total);
                }
            }
        };
        if strategy.split == 2 {
            // Two numbers have one sum in either order, so this subgroup's own need not be read back.
            let (both, own, one) = (b.add(first, last), self.share.group, b.s32(1));
            let other = b.sub(both, own);
            return add(b, other, one, 1);
        }
        sums.iter().for_each(|&sum| b.fill(sum, 0));
        let (end, most) = (b.add(last, 1), (in_flight / elements.len()).max(1) as u32);
        let at_once = strategy.split.div_ceil(strategy.split.div_ceil(most));
        b.repeat(first, end, at_once, |b, group| {
            let count = if at_once == 1 { b.s32(1) } else { b.sub(end, group) };
            add(b, group, count, at_once);
        });
    }
}

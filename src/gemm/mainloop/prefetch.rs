//! Brings a work-group's A and B into the cache some steps before they are loaded. Each subgroup takes a share.

use super::feed::Feed;
use super::work::Work;
use crate::gemm::pack::{self, Panels};
use crate::ir::{Access, Address, Builder, Place, Value};
use crate::layout::Axis;
use crate::target::CACHE_LINE_BYTES;
use crate::types::DataType::{S64, U64};
use smallvec::SmallVec;

pub(super) struct Prefetcher {
    shares: SmallVec<[(Feed, Share); 2]>,
    /// From a step to the one that is prefetched during it.
    lead: u32,
}

/// A subgroup's part of one operand's step, in the view's elements.
enum Share {
    /// Its corner is along k from the start of the step, and along the other axis in the operand.
    Block { corner: [Value; 2], shape: [u32; 2] },
    /// A lane for each cache line. Lanes that would leave the operand stay at its edge, so none needs a mask.
    Lanes { offsets: SmallVec<[Value; 2]>, last_step: Value, step_bytes: Value },
    /// Runs of a packed operand's blocks.
    Panels(pack::Runs),
}

/// What an iteration's prefetches share.
pub(super) struct Origins(SmallVec<[[Value; 2]; 2]>);

/// The lanes along k and across it that touch each cache line of a block. Lines need not start where it does.
fn lane_counts(bits: u32, along_k: bool, [depth, width]: [u32; 2]) -> [u32; 2] {
    let lines = |elements: u32| (elements * bits).div_ceil(8 * CACHE_LINE_BYTES);
    if along_k { [lines(depth), width] } else { [depth, lines(width) + 1] }
}

/// How many each of the `peers` has, of a block that is `depth` along k and `width` across it.
pub(in crate::gemm) fn own_lanes(bits: u32, along_k: bool, block: [u32; 2], peers: u32) -> u32 {
    lane_counts(bits, along_k, block).iter().product::<u32>().div_ceil(peers).next_power_of_two()
}

impl Prefetcher {
    /// Prefetches the first steps, but for the `loaded` that are loaded before the loop.
    pub fn new(b: &mut Builder, work: &Work, loaded: u32) -> Self {
        let strategy = &work.gemm.strategy;
        let generation = work.gemm.target.xe().filter(|generation| generation.has_lsc && strategy.prefetch > 0);
        let mut this = Self { shares: SmallVec::new(), lead: (loaded + strategy.prefetch) * strategy.tile[2] };
        let Some(generation) = generation else { return this };
        for feed in work.feeds {
            if feed.is_packed {
                let ((block, first), panels) = (block_of(b, work, feed), Panels::new(b, feed.view, feed.k_axis));
                this.shares.push((feed, Share::Panels(panels.share(b, first, block, (work.seat.peer, work.peers)))));
                continue;
            }
            let is_2d = generation.has_block_2d && b[feed.view].access == Access::Block;
            this.shares.push((feed, if is_2d { Share::block(b, work, feed) } else { Share::lanes(b, work, feed) }));
        }
        let origins = this.origins(b, work.depth.start);
        (loaded.max(1)..loaded + strategy.prefetch).for_each(|step| this.fetch(b, &origins, step * strategy.tile[2]));
        this
    }

    /// For the iteration at `k`.
    pub fn origins(&self, b: &mut Builder, k: Value) -> Origins {
        let zero = b.s32(0);
        let origin = |(feed, share): &(Feed, Share)| {
            let step = feed.place(b, k, zero).origin;
            match share {
                Share::Block { corner, .. } => Axis::BOTH.map(|axis| b.add(corner[axis], step[axis])),
                Share::Lanes { .. } | Share::Panels(_) => step,
            }
        };
        Origins(self.shares.iter().map(origin).collect())
    }

    /// For the step that lies `depth` into the iteration.
    pub fn advance(&self, b: &mut Builder, origins: &Origins, depth: u32) {
        self.fetch(b, origins, depth + self.lead);
    }

    fn fetch(&self, b: &mut Builder, origins: &Origins, depth: u32) {
        for ((feed, share), &origin) in self.shares.iter().zip(&origins.0) {
            let distance = feed.in_view(feed.k_axis.pair(depth, 0));
            match share {
                Share::Block { shape, .. } => b.prefetch(Place::new(feed.view, origin).moved(distance), *shape),
                Share::Panels(runs) => {
                    let k = b.add(origin[feed.k_axis], depth);
                    Panels::new(b, feed.view, feed.k_axis).prefetch(b, runs, k);
                }
                Share::Lanes { offsets, last_step, step_bytes } => {
                    let k = b.add(origin[feed.k_axis], distance[feed.k_axis]);
                    let k = b.min(k, *last_step);
                    let k = b.cast(U64, k);
                    let base = Address::global(b.mad(k, *step_bytes, b[feed.view].address));
                    offsets.iter().for_each(|&offsets| b.prefetch_vector(base.at(offsets), 1));
                }
            }
        }
    }
}

/// A work-group's step of an operand, along k and across it, and where that starts across k.
fn block_of(b: &mut Builder, work: &Work, feed: Feed) -> ([u32; 2], Value) {
    let (strategy, across, zero) = (&work.gemm.strategy, feed.k_axis.other(), b.s32(0));
    let block = feed.in_view(feed.k_axis.pair(strategy.tile[2], strategy.group_tile()[across]));
    ([block[feed.k_axis], block[across]], feed.place(b, zero, work.group_origin[across]).origin[across])
}

impl Share {
    /// Cuts the block into whole cache lines first, and then across lines.
    fn block(b: &mut Builder, work: &Work, feed: Feed) -> Self {
        let (([depth, width], first), line) = (block_of(b, work, feed), CACHE_LINE_BYTES / b[feed.view].dtype.bytes());
        let (most_cuts, least_width) = match feed.contiguous == feed.k_axis {
            true => (depth / line, 1),
            false => (depth.min(work.peers / width.div_ceil(line)), line.min(width)),
        };
        let cuts = 1 << most_cuts.clamp(1, work.peers).ilog2();
        let own = width.div_ceil(work.peers / cuts).max(least_width).next_power_of_two();
        let [along, across] = [b.rem_index(work.seat.peer, cuts), b.div_index(work.seat.peer, cuts)];
        let mut skipped = b.mul(across, own);
        if (work.peers - 1) / cuts * own > width.saturating_sub(own) {
            skipped = b.min(skipped, width.saturating_sub(own));
        }
        let corner = feed.k_axis.pair(b.mul(along, depth / cuts), b.add(first, skipped));
        Self::Block { corner, shape: feed.k_axis.pair(depth / cuts, own) }
    }

    fn lanes(b: &mut Builder, work: &Work, feed: Feed) -> Self {
        let ((block, first), matrix) = (block_of(b, work, feed), b[feed.view]);
        let (bytes, along_k) = (matrix.dtype.bytes(), feed.contiguous == feed.k_axis);
        let (counts, own) = (lane_counts(8 * bytes, along_k, block), own_lanes(8 * bytes, along_k, block, work.peers));
        let spacing = if along_k { [CACHE_LINE_BYTES / bytes, 1] } else { [1, CACHE_LINE_BYTES / bytes] };
        let extents = [feed.k_axis, feed.k_axis.other()].map(|axis| matrix.extent[axis]);
        let [last_k, last] = extents.map(|extent| b.sub(extent, 1));
        let last_in_block = b.add(first, block[1] - 1);
        let (last, pitch) = (b.min(last, last_in_block), b.mul(matrix.stride, bytes));

        let length = own.min(2 * work.gemm.target.subgroup_size());
        let (lanes, first_lane) = (b.iota(length), b.mul(work.seat.peer, own));
        let offsets = |skipped: u32| {
            let start = b.add(first_lane, skipped);
            let lanes = b.add(lanes, start);
            let [k, across] = [b.rem_index(lanes, counts[0]), b.div_index(lanes, counts[0])];
            let [k, across] = [b.mul(k, spacing[0]), b.mad(across, spacing[1], first)];
            let [k, across] = [b.min(k, last_k), b.min(across, last)];
            let [element, line] = if along_k { [k, across] } else { [across, k] }.map(|at| b.cast(U64, at));
            let within = b.mul(element, bytes);
            let offsets = b.mad(line, pitch, within);
            b.cast(S64, offsets)
        };
        let offsets = (0..own).step_by(length as usize).map(offsets).collect();
        let last_step = b.sub(extents[0], block[0]);
        let step_bytes = if along_k { b.constant(U64, bytes.into()) } else { pitch };
        Self::Lanes { offsets, last_step: b.max(last_step, 0), step_bytes }
    }
}

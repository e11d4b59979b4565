//! Adds up the sums of subgroups and work-groups that share a tile's k. The order is always that of k, so results are
//! bitwise repeatable, and nobody depends on another work-group to be running.
//!
//! *Slices*, the subgroups along k in a work-group, meet in shared memory. Work-groups meet in the workspace: each
//! subgroup leaves its sums there and counts itself in, and the one that completes the count adds them all. The
//! workspace starts with the counters, one for each cut tile and subgroup. Then come *slots* of a work-group's sums.

mod warps;

use super::interface::Gemm;
use super::schedule::{self, Depth, Share};
use super::{MainLoop, Problem, Strategy, mainloop};
use crate::ir::{Address, AtomicOp, BinaryOp, Builder, Compare, MAX_LENGTH, Source, Tile, Value};
use crate::layout::Axis;
use crate::target::XeGeneration;
use crate::types::DataType;

const COUNTER_BYTES: u32 = 4;
/// Of the slots, and of what follows them.
const ALIGNMENT: u32 = 256;
/// Kernels can share a workspace if their counters take as many bytes.
const COUNTERS_UNIT: u32 = 64 << 10;
const SHARED_ALIGNMENT: u32 = 64;
/// No product's lanes are more.
const LEAST_ROUND_COLUMNS: u32 = 16;
/// Messages that move less than this cost more than sharing the epilogue saves.
const LEAST_PIECE_BYTES: u32 = 256;
/// Of a thread or a lane: what may be on its way from memory before the first of it is added.
const REGISTERS_IN_FLIGHT: u32 = 32;

/// The counters at the start of the workspace.
pub(super) fn zero_bytes(strategy: &Strategy) -> u32 {
    let counters = if strategy.split > 1 { strategy.persistent * strategy.computing_subgroups() } else { 0 };
    (counters * COUNTER_BYTES).next_multiple_of(COUNTERS_UNIT)
}

/// The counters and the slots. Each work-group may have a part in two tiles.
pub(super) fn workspace_bytes(problem: &Problem, strategy: &Strategy) -> u64 {
    let slots = if strategy.split > 1 { 2 * strategy.persistent } else { 0 };
    u64::from(zero_bytes(strategy)) + u64::from(slots) * u64::from(slot_bytes(problem, strategy))
}

fn slot_bytes(problem: &Problem, strategy: &Strategy) -> u32 {
    (strategy.group[0] * strategy.group[1] * sum_bytes(problem, strategy)).next_multiple_of(ALIGNMENT)
}

/// Of a subgroup's tile.
fn sum_bytes(problem: &Problem, strategy: &Strategy) -> u32 {
    strategy.tile[0] * strategy.tile[1] * problem.accumulator_type().bytes()
}

/// The columns of a tile that slices add up at once on Xe. Few enough leave room for a core full of threads.
fn round_columns(generation: &XeGeneration, sum_bytes: u32, strategy: &Strategy) -> u32 {
    let Strategy { tile: [m, n, _], registers, .. } = *strategy;
    let room =
        (registers.min(512) * generation.grf_bytes / 4).min(generation.slm_bytes / strategy.computing_subgroups());
    (1 << (room / (m * sum_bytes)).max(LEAST_ROUND_COLUMNS).ilog2()).min(n)
}

/// The shared memory in which slices meet on Xe, for sums of `sum_bytes` each.
pub(super) fn round_bytes(generation: &XeGeneration, sum_bytes: u32, strategy: &Strategy) -> u32 {
    if strategy.slices == 1 {
        return 0;
    }
    let own = strategy.tile[0] * round_columns(generation, sum_bytes, strategy) * sum_bytes;
    own.next_multiple_of(SHARED_ALIGNMENT).saturating_mul(strategy.computing_subgroups())
}

/// The shared memory in which slices meet on Hopper.
pub(super) fn shared_bytes(problem: &Problem, strategy: &Strategy) -> u32 {
    let subgroups = if strategy.slices > 1 { strategy.computing_subgroups() } else { 0 };
    subgroups.saturating_mul(sum_bytes(problem, strategy))
}

fn bytes_in_flight(gemm: &Gemm) -> u32 {
    let most = if gemm.target.xe().is_some() { gemm.strategy.registers / 8 } else { u32::MAX };
    REGISTERS_IN_FLIGHT.min(most) * 4 * gemm.target.subgroup_size()
}

/// A slice's part of its work-group's `depth`.
pub(super) fn slice_of(b: &mut Builder, gemm: &Gemm, depth: Depth, slice: Value) -> Depth {
    let (slices, granule) = (gemm.strategy.slices, mainloop::granule(&gemm.problem, &gemm.strategy));
    if slices == 1 {
        return depth;
    }
    let whole = if gemm.strategy.split > 1 { b.max(depth.length, 0) } else { depth.length };
    let rounded = b.add(whole, slices * granule - 1);
    let [granules, _] = schedule::divide_by(b, rounded, slices * granule);
    let length = b.mul(granules, granule);
    Depth { start: b.mad(slice, length, depth.start), length }
}

/// Adds up the slices' `sums`, which are strips of a tile. The first slices each finish some of its rows: `then` gets
/// those, and the first one's place in the tile. `peer` is the subgroup's number within its slice.
pub(super) fn gather_slices(
    b: &mut Builder,
    gemm: &Gemm,
    [slice, peer]: [Value; 2],
    sums: &[Tile],
    then: impl FnOnce(&mut Builder, &[Tile], Value),
) {
    let Strategy { slices, group, persistent, .. } = gemm.strategy;
    if slices == 1 {
        let first_row = b.s32(0);
        return then(b, sums, first_row);
    }
    let (dtype, layout, xe) = (b[sums[0]].dtype, b[sums[0]].layout, gemm.target.xe());
    let ([height, width], n) = (layout.shape(), gemm.strategy.tile[1]);
    let columns = xe.map_or(n, |generation| round_columns(generation, dtype.bytes(), &gemm.strategy));
    let (stored, run) = (width.min(columns), layout.run(Axis::Col).size.min(columns));
    // On Hopper a row's lanes depend on the tile's height, so there one slice finishes all.
    let least_rows = if xe.is_some() { (LEAST_PIECE_BYTES / (run * dtype.bytes())).max(1) } else { height };
    let mut choices = (height.div_ceil(slices).next_multiple_of(least_rows)..height).step_by(least_rows as usize);
    let rows = choices.find(|rows| height % rows == 0).unwrap_or(height);
    let (owners, piece) = (height / rows, [rows, if rows == height { stored } else { run }]);

    let image_bytes = (height * columns * dtype.bytes()).next_multiple_of(SHARED_ALIGNMENT);
    let slice_bytes = group[0] * group[1] * image_bytes;
    // The slm loop has done with its images.
    let first = match gemm.strategy.main_loop {
        MainLoop::Slm => {
            b.reserve_shared((slices * slice_bytes).saturating_sub(b.shared_bytes));
            0
        }
        _ => b.reserve_shared(slices * slice_bytes),
    };
    let offset = |col: u32| first + col % columns * height * dtype.bytes();
    let part = |b: &mut Builder, strips: &[Tile], col: u32, shape| {
        b.part(strips[(col / width) as usize], [0, col % width], shape)
    };
    let images = b.mul(peer, image_bytes);
    let own_image = b.mad(slice, slice_bytes, images);
    let first_row = if owners == 1 { b.s32(0) } else { b.mul(slice, rows) };
    let address = b.mad(first_row, layout.run(Axis::Row).stride * dtype.bytes(), images);
    let own = if owners == 1 { layout } else { layout.part([rows, width]).expect("rows divide").compacted() };
    let totals: Vec<Tile> = sums.iter().map(|_| b.tile(dtype, own)).collect();
    let batch = (bytes_in_flight(gemm) / (piece[0] * piece[1] * dtype.bytes())).max(1) as usize;

    let has_rows = (owners < slices).then(|| b.compare(slice, Compare::Lt, owners));
    for start in (0..n).step_by(columns as usize) {
        if start > 0 || persistent > 0 {
            // What was stored before may still be being read.
            b.barrier();
        }
        for col in (start..start + columns).step_by(stored as usize) {
            let sum = part(b, sums, col, [height, stored]);
            b.store_shared(sum, own_image, offset(col));
        }
        b.barrier();
        has_rows.into_iter().for_each(|has_rows| b.begin_if(has_rows));
        let cols = (start..start + columns).step_by(piece[1] as usize);
        let pieces: Vec<_> = cols.map(|col| (part(b, &totals, col, piece), offset(col))).collect();
        pieces.iter().for_each(|&(total, offset)| b.load_shared(total, address, offset));
        let others = (1..slices)
            .flat_map(|other| pieces.iter().map(move |&(total, offset)| (total, offset + other * slice_bytes)));
        others.collect::<Vec<_>>().chunks(batch).for_each(|terms| add_shared(b, address, terms));
        if start + columns == n {
            then(b, &totals, first_row);
            return has_rows.into_iter().for_each(|_| b.end_if());
        }
        has_rows.into_iter().for_each(|_| b.end_if());
    }
}

/// Adds to each tile what lies at its offset from `address`. All are loaded before the first is added.
fn add_shared(b: &mut Builder, address: Value, terms: &[(Tile, u32)]) {
    let load = |&(total, offset): &(Tile, u32)| {
        let addend = b.tile(b[total].dtype, b[total].layout);
        b.load_shared(addend, address, offset);
        addend
    };
    let addends: Vec<Tile> = terms.iter().map(load).collect();
    for (&(total, _), addend) in terms.iter().zip(addends) {
        b.map(total, BinaryOp::Add, Source::Tile(total), Source::Tile(addend));
    }
}

/// Emits `then` for the subgroup that has all of k in its `sums`: at once if the tile is not shared, and otherwise
/// in the last to arrive. The subgroups that call this are the first of their work-group, and have equal sums.
pub(super) fn gather_groups(
    b: &mut Builder,
    gemm: &Gemm,
    share: Option<Share>,
    subgroup: Value,
    sums: &[Tile],
    then: impl FnOnce(&mut Builder),
) {
    let (Some(share), Some(workspace)) = (share, gemm.workspace) else { return then(b) };
    let strategy = &gemm.strategy;
    let runs: Vec<_> =
        sums.iter().flat_map(|&sum| b[sum].runs(MAX_LENGTH).into_iter().map(move |run| (sum, run))).collect();
    let element_bytes = b[sums[0]].dtype.bytes();
    let own_bytes = runs.iter().map(|(_, (_, length))| length * element_bytes).sum();
    let exchange = Exchange { gemm, workspace, share, subgroup, own_bytes, element_bytes, runs };

    let (arrived, is_shared) = (b.variable(share.pieces), b.compare(share.pieces, Compare::Lt, strategy.split));
    b.when(is_shared, |b| {
        let count = if gemm.target.xe().is_some() { exchange.arrive(b) } else { exchange.arrive_in_warp(b, sums) };
        b.assign(arrived, count);
    });
    let count = b.read(arrived);
    let is_complete = b.compare(count, Compare::Eq, strategy.split);
    b.when(is_complete, |b| {
        b.when(is_shared, |b| exchange.collect(b, sums));
        then(b);
    });
}

/// A subgroup's dealings with the workspace, for one tile.
struct Exchange<'a> {
    gemm: &'a Gemm,
    workspace: Value,
    share: Share,
    subgroup: Value,
    /// Of the subgroup's sums.
    own_bytes: u32,
    element_bytes: u32,
    /// The sums as vectors: each one's tile, first slot and length.
    runs: Vec<(Tile, (u32, u32))>,
}

impl Exchange<'_> {
    fn counter(&self, b: &mut Builder) -> Address {
        let index = b.mad(self.share.tile, self.gemm.strategy.computing_subgroups(), self.subgroup);
        let index = b.cast(DataType::U64, index);
        Address::global(b.mad(index, COUNTER_BYTES, self.workspace)).aligned(COUNTER_BYTES)
    }

    /// Where each vector of a work-group's sums lies. From one run of pieces or tile to the next, the group's number or
    /// the tile's rises, so their sum names a slot.
    fn places(&self, b: &mut Builder, group: Value) -> Vec<Address> {
        let (slot, in_slot) = (b.add(group, self.share.tile), b.mul(self.subgroup, self.own_bytes));
        let [slot, in_slot] = [slot, in_slot].map(|value| b.cast(DataType::U64, value));
        let start = b.mad(slot, slot_bytes(&self.gemm.problem, &self.gemm.strategy), self.workspace);
        let base = b.add(start, in_slot);
        let mut next = zero_bytes(&self.gemm.strategy);
        let place = |&(_, (_, length)): &(Tile, (u32, u32))| {
            let (displacement, alignment) = (next as i32, 1 << (next | self.own_bytes | 64).trailing_zeros());
            next += length * self.element_bytes;
            Address::global(base).moved(displacement).aligned(alignment)
        };
        self.runs.iter().map(place).collect()
    }

    /// Leaves the sums, and gives the count of pieces that have arrived with them.
    fn arrive(&self, b: &mut Builder) -> Value {
        for (place, &(sum, (slot, length))) in self.places(b, self.share.group).into_iter().zip(&self.runs) {
            let vector = b.read_tile(sum, slot, length);
            b.store_vector(vector, place);
        }
        b.fence();
        let counter = self.counter(b);
        let before = b.atomic(AtomicOp::Add, counter, self.share.pieces);
        b.add(before, self.share.pieces)
    }

    /// Adds up what all have left, the subgroup's own part in its turn, and clears the counter for the next launch.
    fn collect(&self, b: &mut Builder, sums: &[Tile]) {
        let is_xe = self.gemm.target.xe().is_some();
        if is_xe {
            b.fence();
        }
        let (counter, zero, split) = (self.counter(b), b.s32(0), self.gemm.strategy.split);
        b.store_vector(zero, counter);
        let first_piece = b.mul(self.share.tile, split);
        let last_piece = b.add(first_piece, split - 1);
        let [first, last] = [first_piece, last_piece].map(|piece| b.div_index(piece, self.share.run));
        if !is_xe {
            return self.collect_in_warp(b, sums, [first, last]);
        }
        sums.iter().for_each(|&sum| b.fill(sum, 0));
        let end = b.add(last, 1);
        // Small sums are fetched from several work-groups at once.
        let in_flight = bytes_in_flight(self.gemm);
        let (at_once, batch) =
            ((in_flight / self.own_bytes).clamp(1, split.min(8)), in_flight / (MAX_LENGTH * self.element_bytes));
        b.repeat(first, end, at_once, |b, group| {
            let mut fetches = Vec::new();
            for ahead in 0..at_once {
                let wanted = b.add(group, ahead);
                let (exists, group) =
                    if ahead > 0 { (Some(b.le(wanted, last)), b.min(wanted, last)) } else { (None, group) };
                fetches.extend(
                    self.places(b, group).into_iter().zip(&self.runs).map(|(place, &run)| (place, run, exists)),
                );
            }
            for fetches in fetches.chunks(if at_once > 1 { fetches.len() } else { batch as usize }) {
                let addends: Vec<Value> = fetches
                    .iter()
                    .map(|&(place, (sum, (_, length)), _)| b.load_vector(b[sum].dtype, length, place))
                    .collect();
                for (addend, &(_, (sum, (slot, length)), exists)) in addends.into_iter().zip(fetches) {
                    let addend = exists.map_or(addend, |exists| b.select(exists, addend, 0));
                    let so_far = b.read_tile(sum, slot, length);
                    let total = b.add(so_far, addend);
                    b.write_tile(sum, slot, total);
                }
            }
        });
    }
}

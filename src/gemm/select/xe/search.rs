//! Finds the strategies that are worth ranking: first the tiles that could be fastest, then a work-group for each.

use super::launch::Launch;
use super::thread::Thread;
use super::{SIMPLEST, Space};
use crate::gemm::mainloop::slm;
use crate::gemm::select::Entry;
use crate::gemm::{MainLoop, Role, Sizes, Strategy, access};
use crate::ir::Access;
use crate::layout::Axis;
use crate::xe::lower::Engine;
use std::ops::RangeInclusive;

/// The tiles that get a work-group, and those whose work-group is then varied a little.
const SEARCHED: usize = 10;
const POLISHED: usize = 2;
/// After this many, a tile gets none if it cannot beat the best so far.
const ALWAYS_SEARCHED: usize = 4;
/// Instructions in an iteration. More gain little, and take long to generate.
const LONGEST_LOOP: f32 = 700.0;
const LONGEST_LOOP_WITHOUT_DPAS: f32 = 1300.0;
const INSTRUCTION_BYTES: f32 = 16.0;
/// The part of the time that must be saved by a split, which needs a workspace, or by doing without prefetches, which
/// trusts the threads to hide each other's misses.
const MARGIN: f32 = 0.05;

#[derive(Clone, Copy)]
struct Candidate {
    strategy: Strategy,
    thread: Thread,
    cycles: f32,
}

impl Candidate {
    fn improve(&mut self, other: Option<Self>) {
        if let Some(other) = other.filter(|other| other.cycles < self.cycles) {
            *self = other;
        }
    }
}

fn keep_best(candidates: &mut Vec<Candidate>, count: usize) {
    let mut order: Vec<_> = candidates.iter().zip(0..).map(|(it, index)| (it.cycles.to_bits(), index)).collect();
    order.sort_unstable();
    *candidates = order.iter().take(count).map(|&(_, index): &(_, usize)| candidates[index]).collect();
}

fn powers(first: u32, last: u32) -> impl DoubleEndedIterator<Item = u32> {
    (first.ilog2()..=last.max(first).ilog2()).map(|log| 1 << log)
}

impl Space<'_> {
    fn access(&self, sizes: &Sizes, is_open: [bool; 2]) -> [Access; 3] {
        let footprints = sizes.footprints(self.problem);
        Role::ALL.map(|role| {
            let (index, operand) = (role as usize, self.problem.operand(role));
            if operand.is_packed {
                // The lines of a packed C's blocks are too short for 2D blocks.
                return if role == Role::C && self.generation.has_block_2d { Access::Dword } else { Access::Block };
            }
            let is_ragged =
                access::broken_chunk_rule(self.target, MainLoop::Direct, index, Access::Block, &footprints[index]);
            let is_narrow = role != Role::C && operand.dtype.bits() < 32 && !is_open[index];
            let choices = [Access::Block, Access::Dword, Access::Unaligned];
            let choices = &choices[usize::from(is_ragged.is_some())..2 + usize::from(is_narrow)];
            access::best(self.target, choices, &footprints[index], operand.alignment)
        })
    }

    /// The best work-group for one tile, if it fits. With `shares_k`, one that has slices.
    pub fn best_with_tile(&self, sizes: &Sizes, tile: [u32; 2], shares_k: bool) -> Option<Entry> {
        let (launch, mut tiles) = (Launch::new(self, sizes), Vec::new());
        let access = self.access(sizes, [true; 2]);
        launch.direct_tiles(tile, access, &mut tiles);
        launch.shared_tiles(tile, access, &mut tiles);
        let groups = tiles.iter().filter_map(|tile| launch.best_group(tile, if shares_k { 2..=64 } else { 1..=1 }));
        let best = groups.min_by(|a, b| a.cycles.total_cmp(&b.cycles))?;
        Some(Entry { strategy: best.strategy, modelled_cycles: best.cycles })
    }

    /// The least rows and columns of a tile.
    pub fn least_tile(&self) -> [u32; 2] {
        let [m, n] = self.epilogue.least_tile;
        [m.max(self.least_m()), n.max(self.engine.lanes(self.target))]
    }

    /// The best work-group for each promising tile, and the entry that always fits. `is_open` says whether the lines of
    /// A and of B may have any length.
    pub fn candidates(&self, sizes: &Sizes, is_open: [bool; 2]) -> (Vec<Entry>, Entry) {
        let launch = Launch::new(self, sizes);
        let (mut tiles, mut found) =
            (launch.tiles(self.access(sizes, is_open)), Vec::<Candidate>::with_capacity(SEARCHED + 1));
        keep_best(&mut tiles, SEARCHED);
        for tile in &tiles {
            if found.len() < ALWAYS_SEARCHED || found.iter().all(|other| tile.cycles < other.cycles) {
                found.extend(launch.best_group(tile, 1..=64));
            }
        }
        keep_best(&mut found, SEARCHED);
        found.iter_mut().take(POLISHED).for_each(|candidate| launch.polish(candidate));
        found.extend(found.first().and_then(|best| launch.best_split(best)));

        let [m, n] = self.epilogue.least_tile;
        let smallest = Strategy { tile: [m.max(self.least_m()), n.max(16), self.least_k(m)], ..SIMPLEST };
        let mut strategy = self.fitted(smallest).unwrap_or(smallest);
        let thread = self.thread(&strategy);
        let modelled_cycles = launch.cycles(&mut strategy, &thread);
        let entries = found.iter().map(|it| Entry { strategy: it.strategy, modelled_cycles: it.cycles }).collect();
        (entries, Entry { strategy: Strategy { band: 1, ..strategy }, modelled_cycles })
    }
}

impl Launch<'_> {
    /// With no work-group yet, and the least that each could cost.
    fn tiles(&self, access: [Access; 3]) -> Vec<Candidate> {
        let (space, [rows, cols, _]) = (self.space, self.extents);
        let [least_rows, least_cols] = space.epilogue.least_tile;
        let is_tall = space.engine == Engine::Systolic && space.takes_any_height();
        // A taller tile converts each element of B for more rows.
        let is_converted = space.engine == Engine::Systolic && space.arithmetics.is_some();
        // One tile takes all of a few rows. Without DPAS, each row costs its own instructions.
        let fewest = rows.next_power_of_two().min(if space.engine == Engine::Systolic { 8 } else { 4 });
        let heights = powers(fewest.max(least_rows).max(space.least_m()), 32)
            .chain([24, 40, 48, 64].into_iter().filter(|&m| is_tall || m == 64 && is_converted));
        let most_sums =
            space.generation.register_counts.last().map_or(0, |count| count * space.generation.grf_bytes * 5 / 8);

        let mut tiles = Vec::with_capacity(128);
        for (index, m) in heights.enumerate() {
            if index > 0 && if m.is_power_of_two() { m >= 2 * rows } else { m >= rows + 8 } {
                continue;
            }
            let narrowest = space.engine.lanes(space.target).max(least_cols);
            for n in powers(narrowest, cols.saturating_mul(2).min(65) - 1) {
                if m * n * space.sum_bytes <= most_sums {
                    self.direct_tiles([m, n], access, &mut tiles);
                    self.shared_tiles([m, n], access, &mut tiles);
                }
            }
        }
        tiles
    }

    /// From the deepest that is worth trying.
    fn depths(&self, m: u32, lines: u32) -> impl Iterator<Item = u32> + use<> {
        let (problem, least) = (self.space.problem, self.space.least_k(m));
        let line = 512 / problem.a.dtype.bits().min(problem.b.dtype.bits());
        powers(least, (lines * line).min(self.extents[2].next_power_of_two()).min(256)).rev()
    }

    fn longest_loop(&self) -> f32 {
        if self.space.engine == Engine::Systolic { LONGEST_LOOP } else { LONGEST_LOOP_WITHOUT_DPAS }
    }

    fn tile(&self, strategy: Strategy) -> Option<Candidate> {
        let space = self.space;
        let strategy = space.fitted(Strategy { prefetch: self.usual_prefetch(&strategy), ..strategy })?;
        let thread = space.thread(&strategy);
        let length = thread.step.instructions
            * if strategy.main_loop == MainLoop::Slm { 1.0 } else { strategy.stages.max(1) as f32 };
        let is_least = strategy.tile[2] == space.least_k(strategy.tile[0]);
        let longest =
            if is_least { space.generation.icache_bytes as f32 / INSTRUCTION_BYTES / 2.0 } else { self.longest_loop() };
        (length <= longest).then(|| Candidate { strategy, thread, cycles: self.least_cycles(&strategy, &thread) })
    }

    fn direct_tiles(&self, [m, n]: [u32; 2], mut access: [Access; 3], tiles: &mut Vec<Candidate>) {
        let space = self.space;
        if space.is_short(m) {
            access[0] = Access::Element;
        }
        let in_blocks = space.comes_in_blocks(&access, 0) && space.comes_in_blocks(&access, 1);
        // Loads run ahead in registers where that is cheap, or where nothing else can hide them.
        let runs_ahead =
            !space.waits_for_load(&Strategy { access, ..SIMPLEST }) && (in_blocks || !space.generation.has_lsc);
        let tile = |k: u32| {
            let stages = u32::from(runs_ahead && self.extents[2] > k);
            self.tile(Strategy { tile: [m, n, k], stages, access, ..SIMPLEST })
        };
        let is_dense = in_blocks && space.arithmetics.is_none() && space.engine == Engine::Systolic;
        let count = if is_dense && self.extents[2] > 512 { 1 } else { 2 };
        tiles.extend(self.depths(m, if m <= 8 && !in_blocks { 2 } else { 1 }).filter_map(tile).take(count));
    }

    fn shared_tiles(&self, [m, n]: [u32; 2], access: [Access; 3], tiles: &mut Vec<Candidate>) {
        let space = self.space;
        // Loads by 2D block are cheap enough for each subgroup to do its own, unless they must be converted.
        let in_blocks = space.comes_in_blocks(&access, 0) && space.comes_in_blocks(&access, 1);
        if in_blocks && space.arithmetics.is_none() || !(8..=32).contains(&m) || !m.is_power_of_two() {
            return;
        }
        let [rows, cols] = self.count([m, n]).map(|count| count.min(32).next_power_of_two());
        let height = rows.min(4.max(16 / cols));
        let group = [height, cols.min(16 / height)];
        let tile = |k: u32| {
            let tile = [m, n, k];
            let strategy = Strategy { main_loop: MainLoop::Slm, tile, group, stages: slm::STAGES, access, ..SIMPLEST };
            space.broken_slm_rule(&strategy).is_none().then(|| self.tile(strategy))?
        };
        if group != [1, 1] {
            tiles.extend(self.depths(m, if space.engine == Engine::Systolic { 2 } else { 1 }).filter_map(tile).take(2));
        }
    }

    /// Small tiles take their steps quickly, and so need more of them on their way.
    fn usual_prefetch(&self, strategy: &Strategy) -> u32 {
        let (space, [m, n, _]) = (self.space, strategy.tile);
        let left = self.steps(strategy, strategy.split) - 1;
        // Quantized slices that load ahead already keep memory busy, and a prefetch only delays their scales.
        let is_streamed = space.arithmetics.is_some() && strategy.slices > 1 && strategy.stages > 0 && m <= 8;
        if !space.generation.has_lsc || left == 0 || is_streamed && space.generation.has_block_2d {
            return 0;
        }
        let ([a, b], [height, width]) = (self.line_bytes(strategy), strategy.group_tile());
        let resident = space.threads_per_core(strategy.registers) / (strategy.group[0] * strategy.group[1]);
        let step_bytes = (a * height as f32 + b * width as f32) * resident.min(2 * strategy.slices) as f32;
        let room = (space.machine.l1_bytes as f32 / 2.0 / step_bytes) as u32;
        left.min(if m * n >= 512 { 3 } else { 6 }).min(room.max(1))
    }

    /// `base` with another strategy around the same tile, if that is legal.
    fn priced(&self, base: &Candidate, mut strategy: Strategy) -> Option<Candidate> {
        let (space, mut thread) = (self.space, base.thread);
        if strategy.computing_subgroups() > space.threads_per_core(strategy.registers)
            || strategy.slices > 1 && !space.has_room_to_slice(&strategy)
        {
            return None;
        }
        if strategy.prefetch > 0 && !self.can_prefetch(&strategy) {
            strategy.prefetch = 0;
        }
        if strategy.main_loop == MainLoop::Slm && strategy.group != base.strategy.group {
            strategy = space.broken_slm_rule(&strategy).is_none().then(|| space.fitted(strategy))??;
            thread = space.thread(&strategy);
            (thread.step.instructions <= self.longest_loop().max(base.thread.step.instructions)).then_some(())?;
        } else if strategy.main_loop == MainLoop::Direct && strategy.stages > 0 && self.steps(&strategy, 1) == 1 {
            (strategy.stages, thread.steps_ahead, thread.misses) = (0, 0.0, 1.0);
        }
        space.broken_group_rule(&strategy).is_none().then(|| {
            let cycles = self.cycles(&mut strategy, &thread);
            Candidate { strategy, thread, cycles }
        })
    }

    fn with_group(&self, tile: &Candidate, group: [u32; 2], slices: u32) -> Option<Candidate> {
        let strategy = Strategy { group, slices, ..tile.strategy };
        let fits = strategy.computing_subgroups() <= self.space.threads_per_group(strategy.registers);
        fits.then(|| self.priced(tile, Strategy { prefetch: self.usual_prefetch(&strategy), ..strategy }))?
    }

    /// Tries each number of slices and size of group, in the shapes that load least.
    fn best_group(&self, tile: &Candidate, allowed: RangeInclusive<u32>) -> Option<Candidate> {
        let (space, strategy) = (self.space, &tile.strategy);
        let ([m, n, _], is_shared) = (strategy.tile, strategy.main_loop == MainLoop::Slm);
        let (counts, most) = (self.count([m, n]), space.threads_per_group(strategy.registers));
        let room = (space.machine.cores * space.threads_per_core(strategy.registers)) as f32;
        let useful = (2.0 * room / (counts[0] as f32 * counts[1] as f32 * self.batches)) as u32;
        let [a, b] = self.line_bytes(strategy);
        // The smallest that cuts an axis into as few groups.
        let fitted = |axis: usize, size: u32| match is_shared {
            true => size.min(counts[axis].min(64).next_power_of_two()),
            false => counts[axis].div_ceil(counts[axis].div_ceil(size)),
        };

        let mut best: Option<Candidate> = None;
        let useful = useful.max(2).min(self.steps(strategy, 1).next_power_of_two());
        for slices in powers(*allowed.start(), useful.min(if is_shared { 8 } else { most }).min(*allowed.end())) {
            let mut tried = [[0; 2]; 2];
            for peers in
                powers(if is_shared { 4 } else { 1 }, most / slices).rev().take(if slices == 1 { 6 } else { 3 })
            {
                let square = ((peers as f32 * n as f32 * b / (m as f32 * a)).sqrt() as u32).clamp(1, peers);
                for (index, height) in [1 << square.ilog2(), (2 << square.ilog2()).min(peers)].into_iter().enumerate() {
                    let cols = fitted(1, peers / height.min(counts[0]).next_power_of_two());
                    let group = [fitted(0, peers / cols.next_power_of_two()), cols];
                    if !tried.contains(&group) {
                        tried[index] = group;
                        let candidate = self.with_group(tile, group, slices);
                        best = best.or(candidate);
                        best.iter_mut().for_each(|best| best.improve(candidate));
                    }
                }
            }
        }
        best
    }

    /// Walks to whichever neighbour is faster.
    fn polish(&self, best: &mut Candidate) {
        for _ in 0..2 {
            let (before, Strategy { group: [rows, cols], slices, main_loop, .. }) = (*best, best.strategy);
            let sizes = [rows, cols, slices];
            let around =
                |size: u32| if main_loop == MainLoop::Slm { [size / 2, size * 2] } else { [size - 1, size + 1] };
            for axis in 0..3 {
                for size in around(sizes[axis]).into_iter().filter(|&size| size > 0) {
                    // Alone, and with each other axis making up for it.
                    for other in 0..3 {
                        let mut changed = sizes;
                        if other != axis {
                            changed[other] = (sizes[other] * sizes[axis] / size).max(1);
                        }
                        changed[axis] = size;
                        if other == axis || changed[other] != sizes[other] {
                            best.improve(self.with_group(&before, [changed[0], changed[1]], changed[2]));
                        }
                    }
                }
            }
            if best.strategy == before.strategy {
                break;
            }
        }
        let before = *best;
        let without = self.priced(&before, Strategy { prefetch: 0, ..before.strategy });
        best.improve(without.filter(|without| without.cycles < before.cycles * (1.0 - MARGIN)));
    }

    /// The same tile, with k shared among work-groups: for all of C if it is small, or else for what a last wave leaves.
    fn best_split(&self, base: &Candidate) -> Option<Candidate> {
        let (space, Strategy { group, slices, .. }) = (self.space, base.strategy);
        let mut best = Candidate { cycles: base.cycles * (1.0 - MARGIN), ..*base };
        let is_tall = space.problem.a.contiguous() == Axis::Col;
        let larger = if is_tall { [group[0] * 2, group[1]] } else { [group[0], group[1] * 2] };
        for (group, slices) in
            [(group, slices), (larger, (slices / 2).max(1)), ([group[0], group[1] * 2], (slices / 2).max(1))]
        {
            let Some(whole) = self.with_group(base, group, slices) else { continue };
            let [rows, cols] = self.count(whole.strategy.group_tile());
            let (tiles, steps) = (rows as f32 * cols as f32 * self.batches, self.steps(&whole.strategy, 1));
            for persistent in
                powers(1, space.resident(&whole.strategy).min(2)).map(|resident| resident * space.machine.cores)
            {
                let pieces = (persistent as f32 / tiles) as u32;
                let split = if pieces >= 2 { pieces } else { 16 }.min(steps / 4).min(64);
                if split > 1 && tiles < 8.0 * persistent as f32 {
                    let strategy = Strategy { persistent, split, ..whole.strategy };
                    if space.registers_needed(&strategy) <= strategy.registers {
                        best.improve(self.priced(&whole, strategy));
                    }
                }
            }
        }
        (best.strategy.split > 1).then_some(Candidate { cycles: best.cycles / (1.0 - MARGIN), ..best })
    }
}

//! What a launch costs its busiest core. That is the most of what its pipes, its port, its link to L3 and a thread's
//! own waits take, and then the more of that and of the time that memory needs.

use super::Space;
use super::fit::fit;
use super::machine::LINE_BYTES;
use super::thread::{Cost, Thread};
use crate::gemm::mainloop::prefetch;
use crate::gemm::{MainLoop, Role, Sizes, Strategy};
use crate::layout::Axis;

/// The most of L3 that tiles are planned to fill.
const L3_PART: f32 = 0.9;
const MAX_BAND: u32 = 64;
/// Each instruction of a kernel adds this part to its time. It stands for fetching it, and for generating it.
const CODE_WEIGHT: f32 = 1.0 / 50_000.0;

/// A problem at its sizes.
pub(super) struct Launch<'a> {
    pub space: &'a Space<'a>,
    /// m, n and k.
    pub extents: [u32; 3],
    pub batches: f32,
    /// Of an element of A and of B.
    element_bytes: [f32; 2],
    /// Of A, B and C, over all batches.
    total_bytes: [f32; 3],
}

/// What the busiest core does in all.
struct Load {
    /// Sets of threads that run one after another, and the steps that their lengths add up to.
    waves: f32,
    steps: f32,
    /// The threads of a wave, on average: of the core, and of its busiest EU.
    threads: f32,
    eu_threads: f32,
    /// For each thread's step.
    link_lines: f32,
    /// Whether one group's ends can pass during another's steps.
    overlaps: bool,
    memory_bytes: f32,
    /// What adding up the parts of split tiles takes.
    exchange_cycles: f32,
}

/// The largest, and a little more for each that comes near it.
fn blend<const N: usize>(times: [f32; N], weight: f32) -> f32 {
    let most = times.into_iter().fold(1.0, |most, time| if time > most { time } else { most });
    let scale = most.recip();
    most * (1.0 + weight * (times.into_iter().map(|time| (time * scale).powi(3)).sum::<f32>() - 1.0))
}

/// For a number that is not negative. `f32::ceil` is a call on the oldest x86-64.
fn ceil(number: f32) -> f32 {
    (number * (1.0 - f32::EPSILON)) as i64 as f32 + f32::from(number > 0.0)
}

impl<'a> Launch<'a> {
    pub fn new(space: &'a Space<'a>, sizes: &Sizes) -> Self {
        let footprints = sizes.footprints(space.problem);
        let total_bytes = footprints.map(|footprint| {
            let batches = footprint.batch.iter().zip(footprint.batch_strides).filter(|(_, stride)| *stride != 0);
            batches.fold(footprint.lines as f32 * footprint.width_bytes() as f32, |bytes, (&count, _)| {
                bytes * count as f32
            })
        });
        Self {
            space,
            extents: [sizes.m, sizes.n, sizes.k].map(|extent| extent.max(1) as u32),
            batches: sizes.batch.iter().map(|&extent| extent.max(1) as f32).product(),
            element_bytes: [0, 1].map(|index| footprints[index].element_bits as f32 / 8.0),
            total_bytes,
        }
    }

    /// Along m and n.
    pub fn count(&self, shape: [u32; 2]) -> [u32; 2] {
        [0, 1].map(|axis| self.extents[axis].div_ceil(shape[axis]))
    }

    /// What a thread takes of k, in steps.
    pub fn steps(&self, strategy: &Strategy, pieces: u32) -> u32 {
        let unrolled = if strategy.main_loop == MainLoop::Direct { strategy.stages.max(1) } else { 1 };
        self.extents[2].div_ceil(strategy.tile[2] * unrolled * strategy.slices * pieces) * unrolled
    }

    /// What a step loads for each of the tile's rows and columns.
    pub fn line_bytes(&self, strategy: &Strategy) -> [f32; 2] {
        self.element_bytes.map(|bytes| bytes * strategy.tile[2] as f32)
    }

    /// If the threads could be spread evenly, and L3 cost nothing. It serves to tell which tiles deserve a search.
    pub fn least_cycles(&self, strategy: &Strategy, thread: &Thread) -> f32 {
        let (machine, [rows, cols]) = (&self.space.machine, self.count([strategy.tile[0], strategy.tile[1]]));
        let (tiles, room) =
            (rows as f32 * cols as f32 * self.batches, self.space.threads_per_core(strategy.registers) as f32);
        let steps = self.steps(strategy, 1);
        let slices = ((room * machine.cores as f32 / tiles) as u32).clamp(1, steps.min(32));
        let strategy = &Strategy { slices: if self.space.can_slice() { slices } else { 1 }, ..*strategy };
        let all_threads = (tiles * strategy.slices as f32 / machine.cores as f32).max(1.0);
        let waves = (all_threads / room).max(1.0);
        let load = Load {
            waves,
            steps: waves * (self.steps(strategy, 1) + u32::from(strategy.main_loop == MainLoop::Slm)) as f32,
            threads: all_threads / waves,
            eu_threads: (all_threads / waves / machine.eus_per_core as f32).max(1.0),
            link_lines: 0.0,
            overlaps: true,
            memory_bytes: self.total_bytes.iter().sum(),
            exchange_cycles: 0.0,
        };
        self.time(strategy, thread, &load)
    }

    /// Also gives the strategy its band.
    pub fn cycles(&self, strategy: &mut Strategy, thread: &Thread) -> f32 {
        let (space, machine, fit) = (self.space, &self.space.machine, fit());
        let (shape, counts) = (strategy.group_tile(), self.count(strategy.group_tile()));
        let (tiles, size) = (counts[0] as f32 * counts[1] as f32 * self.batches, strategy.computing_subgroups() as f32);
        let (cores, resident) = (machine.cores as f32, space.resident(strategy) as f32);
        let on_eu = |groups: f32| ceil(groups * size / machine.eus_per_core as f32);

        let (memory_bytes, band) = self.walk(shape, counts, cores * resident);
        strategy.band = band;
        let extra_step = f32::from(strategy.main_loop == MainLoop::Slm);
        let mut load = Load {
            waves: 1.0,
            steps: 0.0,
            threads: 0.0,
            eu_threads: 0.0,
            link_lines: self.link_lines(strategy, resident.min(ceil(tiles * strategy.split as f32 / cores))) / size,
            overlaps: resident > 1.0,
            memory_bytes,
            exchange_cycles: 0.0,
        };
        if strategy.split == 1 {
            let groups = ceil(tiles / cores);
            load.waves = ceil(groups / resident);
            let (whole, last) = (load.waves - 1.0, groups - (load.waves - 1.0) * resident);
            (load.threads, load.eu_threads) =
                (groups * size / load.waves, (whole * on_eu(resident) + on_eu(last)) / load.waves);
            load.steps = load.waves * (self.steps(strategy, 1) as f32 + extra_step);
            return self.time(strategy, thread, &load);
        }
        let split = strategy.split as f32;
        let launched = (tiles * split).min(strategy.persistent as f32);
        let (rounds, groups) = ((tiles / launched) as i64 as f32, ceil(launched / cores));
        let cut = tiles - rounds * launched;
        let run = ceil(cut * split / launched);
        let (parts, sharers) = (if run == 1.0 { 1.0 } else { 2.0 }, ceil(split / run.max(1.0)));
        (load.waves, load.threads, load.eu_threads) = (rounds + parts, groups * size, on_eu(groups));
        load.steps = (rounds * split + run) * self.steps(strategy, strategy.split) as f32 + load.waves * extra_step;
        let bytes = (shape[0] * shape[1] * space.sum_bytes) as f32;
        load.memory_bytes += cut * (sharers + parts - 1.0) * bytes * fit.exchange_traffic;
        let fetches = (sharers * bytes / size / 2048.0).max(sharers / 8.0);
        load.exchange_cycles = machine.miss_cycles * (fit.exchange_misses + fetches * fit.fetch_misses)
            + (sharers + parts * groups) * bytes / LINE_BYTES;
        self.time(strategy, thread, &load)
    }

    /// The cache lines that a work-group's step brings from L3, with so many groups on its core.
    fn link_lines(&self, strategy: &Strategy, groups: f32) -> f32 {
        let (shape, step_bytes, slices) = (strategy.group_tile(), self.line_bytes(strategy), strategy.slices as f32);
        let [[a_used, a_touched], [b_used, b_touched]] = [0, 1].map(|index| {
            let width = shape[index].min(self.extents[index]) as f32;
            match self.space.problem.operand(Role::ALL[index]).contiguous() == Axis::BOTH[index] {
                true => [ceil(width * self.element_bytes[index] / LINE_BYTES) * strategy.tile[2] as f32; 2],
                false => [step_bytes[index], step_bytes[index].max(LINE_BYTES)].map(|bytes| width * bytes / LINE_BYTES),
            }
        });
        // The rest of a line waits in L1 for later steps, unless all that the core touches meanwhile drives it out.
        let (used, touched) = (a_used + b_used, a_touched + b_touched);
        let crowding = touched * slices * groups * LINE_BYTES / self.space.machine.l1_bytes.max(1) as f32;
        slices * (used + (touched - used) * (2.0 * (crowding - 1.0)).clamp(0.0, 1.0))
    }

    /// The bytes that memory moves when `wave` groups run at once, and the band that keeps them fewest.
    fn walk(&self, shape: [u32; 2], [rows, cols]: [u32; 2], wave: f32) -> (f32, u32) {
        let ([a, b, c], room) = (self.total_bytes, L3_PART * self.space.machine.l3_bytes);
        let [row_bytes, col_bytes] =
            [0, 1].map(|axis| shape[axis] as f32 * self.element_bytes[axis] * self.extents[2] as f32);
        let [height, width] = [rows, cols].map(|count| count as f32);
        let tile_bytes = c / (self.batches * height * width);
        let needs = |band: f32| band * row_bytes + ceil(wave / band).min(width) * col_bytes + wave * tile_bytes;
        // What a wave shares with the next stays in L3, if all of a wave's operands fit there.
        let row_by_row = ceil(wave / width) * row_bytes + width * col_bytes + wave * tile_bytes;
        if a + b + c <= room || wave >= height * width || wave >= width && row_by_row <= room {
            return (a + b + c, 1);
        }
        let even = |band: u32| rows.div_ceil(rows.div_ceil(band));
        let thickest = ((room - wave * tile_bytes - col_bytes) / row_bytes).min(wave) as u32;
        let square = (wave * col_bytes / row_bytes).sqrt() as u32;
        let mut bands = [thickest, thickest * 3 / 4, square].map(|band| even(band.clamp(1, MAX_BAND))).into_iter();
        if let Some(band) = bands.find(|&band| needs(band as f32) <= room) {
            return (a + b * rows.div_ceil(band) as f32 + c, band);
        }
        let band = even(square.clamp(1, MAX_BAND));
        ((self.batches * height * width / wave * needs(band as f32)).max(a + b + c), band)
    }

    /// For each thread's step, and before its first.
    fn prefetching(&self, strategy: &Strategy, link_lines: f32) -> [Cost; 2] {
        let (fit, mut messages, mut start) = (fit(), 0.0, 0.0);
        if strategy.prefetch == 0 {
            return Default::default();
        }
        for index in 0..2 {
            let in_blocks = self.space.comes_in_blocks(&strategy.access, index);
            messages += if in_blocks { 1.0 } else { fit.lane_prefetch };
            start += if in_blocks { 0.0 } else { fit.prefetch_start_cycles };
        }
        let step = Cost {
            busy: 2.0 * messages,
            lines: link_lines,
            alone: fit.block_cycles * messages,
            instructions: 3.0 * messages,
        };
        let own = Cost { busy: start * fit.start_busy, lines: 0.0, alone: start, instructions: start / 4.0 };
        [step, step * strategy.prefetch as f32 + own]
    }

    /// Whether each thread's lanes for prefetches are few enough to keep in registers.
    pub fn can_prefetch(&self, strategy: &Strategy) -> bool {
        let (space, peers) = (self.space, strategy.group[0] * strategy.group[1]);
        [Role::A, Role::B].into_iter().all(|role| {
            let (operand, block) =
                (space.problem.operand(role), [strategy.tile[2], strategy.group_tile()[role as usize]]);
            let along_k = Some(operand.contiguous()) == role.k_axis();
            space.comes_in_blocks(&strategy.access, role as usize)
                || prefetch::own_lanes(operand.dtype.bits(), along_k, block, peers) <= space.generation.grf_bytes
        })
    }

    fn time(&self, strategy: &Strategy, thread: &Thread, load: &Load) -> f32 {
        let (machine, fit, slices) = (&self.space.machine, fit(), strategy.slices as f32);
        let [prefetching, first_prefetches] = self.prefetching(strategy, load.link_lines);
        let (step, miss) = (thread.step + prefetching, machine.miss_cycles * fit.miss);
        let wait = match strategy.prefetch as f32 {
            0.0 if thread.steps_ahead == 0.0 => step.alone + thread.hit_cycles + miss * thread.misses,
            lead => blend(
                [step.alone + thread.hit_cycles, miss * fit.lead_miss / (lead + thread.steps_ahead)],
                fit.wait_blend,
            ),
        };

        // Threads fall into step with one another, so the others hide only a part of a wait. A barrier keeps them so.
        let waiting =
            thread.hit_cycles + f32::from(strategy.prefetch == 0) * miss * thread.misses / (1.0 + thread.steps_ahead);
        let exposed = match strategy.main_loop {
            MainLoop::Slm => {
                (waiting + fit.barrier_cycles)
                    * fit.shared_exposed
                    * (strategy.computing_subgroups() as f32 / load.threads).min(1.0)
            }
            _ => waiting * fit.exposed + thread.idle_cycles,
        };

        let mut ends = thread.start + first_prefetches + thread.finish * slices.recip();
        ends.alone += miss * fit.first_miss * f32::from(strategy.prefetch as f32 + thread.steps_ahead > 0.0);
        if strategy.slices > 1 {
            let [m, n, _] = strategy.tile;
            let (lines, owners) =
                ((m * n * self.space.sum_bytes) as f32 / LINE_BYTES, slices.min((m / 4).max(1) as f32));
            let adding = lines * slices / owners;
            let alone = fit.gather_slices_cycles + (lines + adding) * fit.slice_line_cycles + slices * fit.slice_cycles;
            let alone = alone + thread.finish.alone * (owners.recip() - slices.recip());
            ends = ends
                + Cost { busy: lines * fit.slice_busy, lines: 2.0 * lines, alone, instructions: lines / 2.0 + adding };
        }

        let port = load.threads / machine.lines_per_clock;
        let steps = [step.busy * load.eu_threads, step.lines * port, load.link_lines * load.threads * fit.link, wait];
        let stored = thread.finish.lines / slices * fit.store_link;
        let outside = [
            ends.busy * load.eu_threads,
            ends.lines * port,
            stored * load.threads,
            ends.alone + load.threads * fit.dispatch,
        ];
        let (steps, outside) = (steps.map(|time| time * load.steps), outside.map(|time| time * load.waves));
        let exposed = exposed * load.steps * (1.0 - (steps[3] / steps.into_iter().fold(1.0, f32::max)).powi(2));
        // Steps cannot go faster than memory feeds them, and in the first wave nothing else goes on meanwhile.
        let memory = load.memory_bytes / machine.memory_bytes_per_clock;
        let reading = memory * (1.0 - self.total_bytes[2] / load.memory_bytes.max(1.0));
        let apart = blend([blend(steps, fit.blend) + exposed, reading], fit.reading_blend) + blend(outside, fit.blend);
        let together = blend::<4>(std::array::from_fn(|index| steps[index] + outside[index]), fit.blend) + exposed;
        let overlap = if load.overlaps { fit.overlap * (1.0 - load.waves.recip()) } else { 0.0 };
        let core = apart + overlap * (together - apart);

        let launch =
            if self.space.generation.loads_own_payload { machine.miss_cycles * fit.launch_misses } else { 0.0 };
        let cycles = launch + blend([core, memory + thread.start.alone], fit.memory_blend) + load.exchange_cycles;
        let instructions = step.instructions * strategy.stages.max(1) as f32 + ends.instructions;
        cycles * (1.0 + instructions * CODE_WEIGHT)
    }
}

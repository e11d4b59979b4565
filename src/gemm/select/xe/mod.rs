//! The strategies of Xe targets: which are legal, and which are worth ranking.

mod model;
mod quantized;

use super::Entry;
use crate::error::first_broken;
use crate::gemm::epilogue::Demands;
use crate::gemm::mainloop::slm;
use crate::gemm::{MainLoop, Problem, Sizes, Strategy, access, split};
use crate::ir::{Access, Multiplier};
use crate::layout::Axis;
use crate::target::{Target, XeGeneration};
use crate::xe::lower::Engine;
use quantized::Arithmetics;

/// A problem with a row-major C, on an Xe target.
pub(super) struct Space<'a> {
    target: &'a Target,
    generation: &'static XeGeneration,
    problem: &'a Problem,
    engine: Engine,
    multiplier: Multiplier,
    epilogue: Demands,
    /// Of an element of A or B in memory, if the problem is plain. Otherwise, as it is multiplied.
    bytes: u32,
    /// `None` if the problem is plain.
    arithmetics: Option<Arithmetics>,
}

const SIMPLEST: Strategy = Strategy::new(MainLoop::Direct, [1, 16, 32]);

impl<'a> Space<'a> {
    pub fn new(target: &'a Target, problem: &'a Problem) -> Option<Self> {
        let (generation, arithmetics) = (target.xe()?, Arithmetics::of(target, problem));
        let dtype = arithmetics.as_ref().map_or(problem.a.dtype, |all| all.with(&SIMPLEST).input());
        let engine = Engine::of(target, dtype);
        Some(Self {
            target,
            generation,
            arithmetics,
            problem,
            engine,
            multiplier: crate::xe::lower::multiplier(target, dtype),
            epilogue: Demands::of(target, problem),
            bytes: dtype.bytes(),
        })
    }

    pub fn broken_rule(&self, strategy: &Strategy) -> Option<&'static str> {
        let Strategy { main_loop, tile: [m, n, k], group, registers, band, .. } = *strategy;
        let threads = strategy.computing_subgroups();
        let is_short = self.is_short(m) && main_loop == MainLoop::Direct;
        let rules = [
            (matches!(main_loop, MainLoop::Direct | MainLoop::Slm), "only the direct and slm loops run here"),
            (
                [m, n, k, group[0], group[1], strategy.slices, band].iter().all(|size| size.is_power_of_two()),
                "tile, group and band sizes must be powers of two",
            ),
            (n >= self.engine.lanes(self.target), "the tile is narrower than one instruction on C's contiguous axis"),
            (k >= self.least_k(m), "the tile's k is too short for one product"),
            (
                !is_short || strategy.access[0] == Access::Element,
                "a tile shorter than 4 bytes on an operand's contiguous axis needs element access",
            ),
            (m >= self.least_m(), "a tile must hold whole bytes of A and B"),
            (self.generation.register_counts.contains(&registers), "there is no register file of that size"),
            (threads <= self.threads_per_group(registers), "the group has more threads than a core"),
            (strategy.slices == 1 || m * n >= 16, "slices need a tile of at least 16 elements"),
            (self.slm_bytes(strategy) <= self.generation.slm_bytes, "the group does not fit shared local memory"),
        ];
        first_broken(&rules).or_else(|| (main_loop == MainLoop::Slm).then(|| self.broken_slm_rule(strategy)).flatten())
    }

    fn broken_slm_rule(&self, strategy: &Strategy) -> Option<&'static str> {
        let Strategy { tile: [m, n, _], stages, prefetch, .. } = *strategy;
        let (grf_bytes, input_bytes) = (self.generation.grf_bytes, self.multiplier.input.bytes());
        let has_nibbles = self.problem.a.dtype.bits().min(self.problem.b.dtype.bits()) < 8;
        let least_share = self.shares(strategy).into_iter().min()?;
        let rules = [
            (stages == slm::STAGES && prefetch == 0, "the slm loop has 2 stages and no prefetch"),
            (m.min(n) * self.multiplier.depth * input_bytes >= grf_bytes, "a product's factors must fill a register"),
            (
                least_share * input_bytes >= grf_bytes << u32::from(has_nibbles),
                "each subgroup's share of A and of B must fill a register, and two if either has 4 bits",
            ),
            (strategy.slices == 1, "the slm loop has one slice"),
        ];
        first_broken(&rules)
    }

    fn is_short(&self, m: u32) -> bool {
        self.problem.a.contiguous() == Axis::Row && m * self.problem.a.dtype.bits() < 32
    }

    fn least_m(&self) -> u32 {
        if self.problem.a.contiguous() == Axis::Row && self.problem.a.dtype.bits() < 8 { 2 } else { 1 }
    }

    /// No message has fewer than eight lanes.
    fn least_k(&self, m: u32) -> u32 {
        let own = self.arithmetics.as_ref().map_or(0, |all| all.with(&Strategy { tile: [m, 0, 0], ..SIMPLEST }).depth);
        self.multiplier.depth.max(own).max(if m >= 16 { 4 } else { 8 })
    }

    fn threads_per_core(&self, registers: u32) -> u32 {
        self.generation.eus_per_core * self.generation.threads_per_eu * 128 / registers.max(128)
    }

    fn threads_per_group(&self, registers: u32) -> u32 {
        self.threads_per_core(registers).min(self.generation.max_work_items / self.target.subgroup_size())
    }

    /// The elements of A and of B that a subgroup loads from memory in a step.
    fn shares(&self, strategy: &Strategy) -> [u32; 2] {
        let Strategy { tile: [m, n, k], group, .. } = *strategy;
        if strategy.main_loop == MainLoop::Slm { [m * k / group[1], n * k / group[0]] } else { [m * k, n * k] }
    }

    fn slm_bytes(&self, strategy: &Strategy) -> u32 {
        let [height, width] = strategy.group_tile();
        let stages = if strategy.main_loop == MainLoop::Slm { strategy.stages } else { 0 };
        stages * (height + width) * strategy.tile[2] * self.multiplier.input.bytes()
            + split::shared_bytes(self.problem, strategy).min(1 << 30)
    }

    fn is_2d(&self, access: Access) -> bool {
        self.generation.has_block_2d && access == Access::Block
    }

    /// Whether operand 0 or 1 arrives in another layout than it is multiplied in.
    fn reorders(&self, strategy: &Strategy, index: usize) -> bool {
        let (access, along_k) = (
            strategy.access[index],
            [self.problem.a.contiguous() == Axis::Col, self.problem.b.contiguous() == Axis::Row],
        );
        let suits = match (index, self.engine) {
            (0, _) => along_k[0],
            (_, Engine::Mad) => !along_k[1],
            _ => along_k[1] || self.is_2d(access),
        };
        self.bytes < 4 && access != Access::Element && !suits
    }

    /// An estimate, on the safe side; the allocator has the last word.
    fn registers_needed(&self, strategy: &Strategy) -> u32 {
        let Strategy { tile: [m, n, _], stages, access, .. } = *strategy;
        let (grf_bytes, input_bytes) = (self.generation.grf_bytes, self.multiplier.input.bytes());
        let registers = |elements: u32, bytes: u32| (elements * bytes).div_ceil(grf_bytes);
        let shares = self.shares(strategy);
        let loaded = shares.map(|share| registers(share, self.bytes));
        let copies = [0, 1].map(|index| {
            u32::from(self.reorders(strategy, index)) * loaded[index]
                + u32::from(self.bytes != input_bytes) * registers(shares[index], input_bytes)
        });
        let fixed = 384 / grf_bytes + self.epilogue.argument_registers;
        let addressing = if self.is_2d(access[0]) && self.is_2d(access[1]) { 10 + stages * (2 + n / 8) } else { 30 };
        let quantized = self.arithmetics.as_ref().map(|all| self.quantized_bytes(all.with(strategy), strategy));
        let main_loop = match strategy.main_loop {
            MainLoop::Slm if quantized.is_some() => registers(quantized.unwrap_or(0), 1) + addressing.min(20),
            _ if quantized.is_some() => registers(quantized.unwrap_or(0), 1) + addressing,
            MainLoop::Slm => {
                let factors = registers((m + n) * self.multiplier.depth, input_bytes) + 4;
                // Elements that are loaded one by one wait in dwords to be packed.
                let addressing = if access[..2].contains(&Access::Element) { 26 } else { addressing.min(16) };
                loaded[0] + loaded[1] + factors.max(copies[0].max(copies[1])).max(12) + addressing
            }
            _ => {
                (loaded[0] + loaded[1]) * stages.max(1)
                    + copies[0]
                    + copies[1]
                    + addressing
                    + if addressing == 30 { 12 } else { 0 }
            }
        };
        let epilogue = self.epilogue.registers([m, n], access[2]);
        fixed + registers(m * n, self.problem.accumulator_type().bytes()) + main_loop.max(epilogue)
    }

    /// `strategy` with the smallest register file that it fits.
    fn fitted(&self, strategy: Strategy) -> Option<Strategy> {
        let needed = self.registers_needed(&strategy);
        let &registers = self.generation.register_counts.iter().find(|&&registers| needed <= registers)?;
        Some(Strategy { registers, ..strategy })
    }

    /// The best work-group for each tile and main loop, and the entry that always fits.
    pub fn candidates(&self, sizes: &Sizes) -> (Vec<Entry>, Entry) {
        let footprints = sizes.footprints(self.problem);
        let access = [0, 1, 2].map(|index| {
            let (footprint, alignment) = (&footprints[index], self.problem.operands()[index].alignment);
            let is_ragged =
                access::broken_chunk_rule(self.target, MainLoop::Direct, index, Access::Block, footprint).is_some();
            access::best(self.target, &[Access::Block, Access::Dword][usize::from(is_ragged)..], footprint, alignment)
        });
        let in_blocks = self.is_2d(access[0]) && self.is_2d(access[1]);

        // No tile needs to be twice as large as C.
        let up_to = |first: u32, last: u32, extent: i64| {
            (first.ilog2()..=last.ilog2())
                .map(|log| 1 << log)
                .filter(move |&size: &u32| size == first || i64::from(size) < 2 * extent)
        };
        let mut entries = Vec::with_capacity(32);
        for m in up_to(self.least_m(), 32, sizes.m).filter(|&m| m >= 8 || i64::from(m) >= sizes.m) {
            for n in up_to(self.engine.lanes(self.target), 64, sizes.n) {
                if let Some(direct) = self.direct([m, n], access, in_blocks, sizes) {
                    entries.extend(self.best_group(sizes, direct.tile, |group| Some(Strategy { group, ..direct })));
                }
                // Loads by 2D block are cheap enough for each subgroup to do its own.
                if !in_blocks && m >= 8 {
                    // A small tile needs a deeper step to cover the time that its loads take.
                    let lines =
                        if self.engine == Engine::Systolic && sizes.k >= 512 { (512 / (m * n)).clamp(1, 4) } else { 1 };
                    let k = if self.engine == Engine::Mad { 16 } else { lines * 64 / self.bytes };
                    let shared =
                        Strategy { main_loop: MainLoop::Slm, tile: [m, n, k], stages: slm::STAGES, access, ..SIMPLEST };
                    entries.extend(self.best_group(sizes, shared.tile, |group| {
                        self.fitted(Strategy { group, ..shared })
                            .filter(|strategy| self.broken_rule(strategy).is_none())
                    }));
                }
            }
        }
        let [m, n] = self.epilogue.least_tile;
        (entries, self.entry(sizes, Strategy { tile: [m.max(self.least_m()), n.max(16), self.least_k(m)], ..SIMPLEST }))
    }

    /// The deepest pipeline that fits the fewest registers around an m × n tile.
    fn direct(&self, [m, n]: [u32; 2], mut access: [Access; 3], in_blocks: bool, sizes: &Sizes) -> Option<Strategy> {
        if self.is_short(m) {
            access[0] = Access::Element;
        }
        if self.arithmetics.is_some() {
            return self.quantized_direct([m, n], access, sizes);
        }
        // A cache line of k per step, unless that makes the loop's code long.
        let is_short = if self.engine == Engine::Mad { in_blocks && m * n <= 256 } else { in_blocks || m * n <= 64 };
        let lines = if self.engine == Engine::Systolic && !in_blocks && access[1] == Access::Block && sizes.k >= 512 {
            2
        } else {
            1
        };
        let k = if is_short { lines * 64 / self.multiplier.input.bytes() } else { self.least_k(1) };
        let steps = (sizes.k as u32).div_ceil(k);
        let deepest = match self.engine {
            _ if !in_blocks => 0,
            Engine::Systolic if m <= 8 => 4,
            Engine::Systolic => 2,
            _ => 1,
        };
        let prefetch = if steps > 8 && (self.is_2d(access[0]) || self.is_2d(access[1])) { 3 } else { 0 };
        let useful = deepest.min(1).min(steps / 2)..=deepest.min(steps / 2);
        let depths = [4, 2, 1, 0].into_iter().filter(|stages| useful.contains(stages));
        let fitting =
            depths.filter_map(|stages| self.fitted(Strategy { tile: [m, n, k], stages, prefetch, access, ..SIMPLEST }));
        fitting.min_by_key(|strategy| strategy.registers)
    }

    fn best_group(
        &self,
        sizes: &Sizes,
        tile: [u32; 3],
        with_group: impl Fn([u32; 2]) -> Option<Strategy>,
    ) -> Option<Entry> {
        let tiles = [(sizes.m as u32).div_ceil(tile[0]), (sizes.n as u32).div_ceil(tile[1])];
        let along = |axis: usize| [1, 2, 4, 8, 16].into_iter().filter(move |&size| size == 1 || size < 2 * tiles[axis]);
        let groups = along(0).flat_map(|rows| along(1).map(move |cols| [rows, cols]));
        let mut best = groups
            .filter(|group| group[0] * group[1] <= 32)
            .filter_map(with_group)
            .filter(|strategy| strategy.group[0] * strategy.group[1] <= self.threads_per_group(strategy.registers))
            .map(|strategy| self.entry(sizes, strategy))
            .min_by(|a, b| a.modelled_cycles.total_cmp(&b.modelled_cycles))?;
        // Make the groups that run together a square, if there are more than those.
        let [rows, cols] = [0, 1].map(|axis| tiles[axis].div_ceil(best.strategy.group[axis]));
        if u64::from(rows) * u64::from(cols) > self.cores().into() {
            best.strategy.band = 1 << self.cores().isqrt().min(rows).clamp(1, 64).ilog2();
        }
        Some(best)
    }

    fn cores(&self) -> u32 {
        self.target.eu_count.div_ceil(self.generation.eus_per_core)
    }
}

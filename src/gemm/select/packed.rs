//! The strategies of problems whose A or B is packed, and oneDNN's way of choosing among them by *unrolls*.
//!
//! A packed operand comes by block messages on every generation, and needs no reordering. So the direct loop takes it,
//! with large tiles and a prefetch that the work-group shares.

use super::Entry;
use super::cost::{self, Group, Machine};
use crate::error::{Result, first_broken, invalid, unsupported};
use crate::gemm::arithmetic::{Arithmetic, Use};
use crate::gemm::epilogue::Demands;
use crate::gemm::pack::{self, BLOCK_BYTES, PANEL_LINES};
use crate::gemm::{MainLoop, Problem, Role, Sizes, Strategy, access, split};
use crate::ir::Access;
use crate::layout::Axis;
use crate::target::{Target, XeGeneration};

/// A k that is split between launches should have parts of at least this: shorter ones spend over a twentieth of their
/// time on C. No kernel needs k to be split.
pub const MIN_BLOCK_K: i64 = 2048;

const MAX_UNROLL: u32 = 256;
/// Of a line, in a step.
const STEP_BYTES: u32 = 2 * BLOCK_BYTES;
/// IGC's latency table has 200 cycles for L3; a miss is taken as twice that.
const MISS_LATENCY: f32 = 400.0;
const L1_BYTES_PER_CLOCK: f32 = 512.0;

/// The m × n part of C that a subgroup computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unrolls {
    pub m: u32,
    pub n: u32,
    /// Whether a work-group's subgroups also share out k, as suits a small C.
    pub alt: bool,
}

/// The unrolls of the best strategy.
pub fn choose_unrolls(target: &Target, problem: &Problem, sizes: &Sizes) -> Result<Unrolls> {
    let Strategy { tile: [m, n, _], slices, .. } = super::select(target, problem, sizes)?[0].strategy;
    let [m, n] = [m, n].map(|size| 1 << size.ilog2());
    Ok(Unrolls { m, n, alt: slices > 1 })
}

/// The best strategy that has these unrolls, for a problem whose A or B is packed. The layouts do not depend on them, so
/// unrolls that no kernel has give the nearest that one does: powers of two that fit the registers.
pub fn select_unrolled(target: &Target, problem: &Problem, sizes: &Sizes, unrolls: Unrolls) -> Result<Entry> {
    let (seen, sizes) = super::as_seen(target, problem, sizes)?;
    let Some(space) = Space::new(target, &seen) else { invalid!("unrolls are for a problem whose A or B is packed") };
    let Unrolls { m, n, alt } = unrolls;
    if ![m, n].iter().all(|size| (1..=MAX_UNROLL).contains(size)) {
        invalid!("the unrolls are {} x {}, but each must be from 1 to {MAX_UNROLL}", m as i32, n as i32);
    }
    let (wanted, least) = (if problem.is_swapped() { [n, m] } else { [m, n] }, space.least_tile());
    let mut tile = [0, 1].map(|axis| (1 << wanted[axis].ilog2()).clamp(least[axis], PANEL_LINES));
    let entry = loop {
        let fitting = space.best(&sizes, tile, alt).or_else(|| space.best(&sizes, tile, false));
        match (fitting, (0..2).filter(|&axis| tile[axis] > least[axis]).max_by_key(|&axis| tile[axis])) {
            (Some(entry), _) => break entry,
            (None, Some(axis)) => tile[axis] /= 2,
            (None, None) => break space.smallest(&sizes),
        }
    };
    Ok(if problem.is_swapped() { Entry { strategy: entry.strategy.transposed(), ..entry } } else { entry })
}

/// A problem with a row-major C, on a target that takes packed operands.
pub(super) struct Space<'a> {
    target: &'a Target,
    generation: &'static XeGeneration,
    problem: &'a Problem,
    epilogue: Demands,
    bytes: u32,
}

impl<'a> Space<'a> {
    pub fn new(target: &'a Target, problem: &'a Problem) -> Option<Self> {
        let generation = target.xe().filter(|_| problem.a.is_packed || problem.b.is_packed)?;
        Some(Self {
            target,
            generation,
            problem,
            epilogue: Demands::of(target, problem),
            bytes: problem.a.dtype.bytes(),
        })
    }

    /// Beside those of any strategy on Xe.
    pub fn broken_rule(&self, strategy: &Strategy) -> Option<&'static str> {
        let Strategy { tile: tile @ [m, n, k], group, .. } = *strategy;
        first_broken(&[
            (strategy.main_loop == MainLoop::Direct, "only the direct loop takes packed operands"),
            (
                tile.iter().chain(&group).all(|size| size.is_power_of_two()) && m.max(n) <= PANEL_LINES,
                "with packed operands, tile and group sizes are powers of two, and a tile is at most 64 x 64",
            ),
            (k * self.bytes >= BLOCK_BYTES, "a step must be at least a block of the packed operands"),
            (m >= 8 || !self.problem.a.is_packed, "a tile has at least 8 lines of a packed operand"),
        ])
    }

    fn threads_per_core(&self, registers: u32) -> u32 {
        self.generation.eus_per_core * self.generation.threads_per_eu * 128 / registers.max(128)
    }

    fn cores(&self) -> u32 {
        self.target.eu_count.div_ceil(self.generation.eus_per_core)
    }

    /// Whether operand 0 or 1 comes without an address for each lane.
    fn comes_in_blocks(&self, strategy: &Strategy, index: usize) -> bool {
        self.problem.operands()[index].is_packed
            || self.generation.has_block_2d && strategy.access[index] == Access::Block
    }

    /// An estimate, on the safe side; the allocator has the last word.
    fn registers_needed(&self, strategy: &Strategy) -> u32 {
        let Strategy { tile: [m, n, k], stages, access, .. } = *strategy;
        let registers = |bytes: u32| bytes.div_ceil(self.generation.grf_bytes);
        let arithmetic = Arithmetic::new(self.target, self.problem, Use::of(strategy));
        let mut main_loop = 8;
        for (index, lines) in [m, n].into_iter().enumerate() {
            let (operand, loaded) = (self.problem.operands()[index], registers(lines * k * self.bytes));
            let is_reordered =
                !operand.is_packed && (operand.contiguous() == Axis::Row || !self.comes_in_blocks(strategy, index));
            let copies = u32::from(is_reordered) + u32::from(arithmetic.operands[index].changes_elements());
            let addressing = if self.comes_in_blocks(strategy, index) { 2 + 2 * stages } else { 30 };
            main_loop += loaded * (stages.max(1) + copies) + addressing;
        }
        if !arithmetic.is_plain || self.problem.has_sums() {
            let own_sums = u32::from(arithmetic.has_partial_sums) * n + u32::from(arithmetic.sums(Role::A)) * 16;
            main_loop += 16 + registers(4 * m * own_sums) + registers(16 * (m + n));
        }
        let fixed = registers(512) + self.epilogue.argument_registers;
        fixed + registers(4 * m * n) + main_loop.max(self.epilogue.registers([m, n], access[2]))
    }

    /// Each tile's best work-group, with and without subgroups along k; and the entry that always fits.
    pub fn candidates(&self, sizes: &Sizes) -> (Vec<Entry>, Entry) {
        let least = self.least_tile();
        // No tile needs to be twice as large as C.
        let up_to = |first: u32, extent: i64| {
            let all = (first.ilog2()..=PANEL_LINES.ilog2()).map(|log| 1u32 << log);
            all.filter(move |&size| size == first || i64::from(size) < 2 * extent)
        };
        let tiles = up_to(least[0], sizes.m).filter(|&m| m >= 8 || i64::from(m) >= sizes.m);
        let tiles = tiles.flat_map(|m| up_to(least[1], sizes.n).map(move |n| [m, n]));
        let entries = tiles.flat_map(|tile| [false, true].map(|alt| self.best(sizes, tile, alt))).flatten();
        (entries.collect(), self.smallest(sizes))
    }

    fn smallest(&self, sizes: &Sizes) -> Entry {
        let [m, n] = self.least_tile();
        self.entry(sizes, Strategy::new(MainLoop::Direct, [m, n, BLOCK_BYTES / self.bytes]))
    }

    fn least_tile(&self) -> [u32; 2] {
        let [m, n] = self.epilogue.least_tile;
        [m.max(if self.problem.a.is_packed { 8 } else { 1 }), n.max(self.target.subgroup_size())]
    }

    /// The deepest pipeline that fits the fewest registers around a tile.
    fn pipelined(&self, sizes: &Sizes, [m, n]: [u32; 2]) -> Option<Strategy> {
        let footprints = sizes.footprints(self.problem);
        let mut access = [0, 1, 2].map(|index| {
            let (operand, footprint) = (self.problem.operands()[index], &footprints[index]);
            let is_ragged = access::broken_chunk_rule(self.target, MainLoop::Direct, index, Access::Block, footprint);
            let choices = &[Access::Block, Access::Dword][usize::from(is_ragged.is_some())..];
            if operand.is_packed {
                Access::Block
            } else {
                access::best(self.target, choices, footprint, operand.alignment)
            }
        });
        if !self.problem.a.is_packed && self.problem.a.contiguous() == Axis::Row && m * self.bytes < 4 {
            access[0] = Access::Element;
        }
        let steps = (sizes.k as u32).div_ceil(STEP_BYTES / self.bytes);
        let prefetch = if steps > 8 && self.generation.has_lsc { 3 } else { 0 };
        let deepest = if m <= 8 { 4 } else { 2 }.min(steps.div_ceil(2)).max(1);
        let pipelines = [(STEP_BYTES, 4), (STEP_BYTES, 2), (STEP_BYTES, 1), (BLOCK_BYTES, 1)];
        let fitted = pipelines.into_iter().filter(|&(_, stages)| stages <= deepest).filter_map(|(bytes, stages)| {
            let strategy =
                Strategy { stages, prefetch, access, ..Strategy::new(MainLoop::Direct, [m, n, bytes / self.bytes]) };
            let needed = self.registers_needed(&strategy);
            let &registers = self.generation.register_counts.iter().find(|&&registers| needed <= registers)?;
            Some(Strategy { registers, ..strategy })
        });
        fitted.min_by_key(|strategy| (strategy.tile[2] * self.bytes < STEP_BYTES, strategy.registers))
    }

    fn best(&self, sizes: &Sizes, tile: [u32; 2], shares_k: bool) -> Option<Entry> {
        let plain = self.pipelined(sizes, tile)?;
        let tiles = [(sizes.m as u32).div_ceil(tile[0]), (sizes.n as u32).div_ceil(tile[1])];
        let along = |axis: usize| [1, 2, 4, 8, 16].into_iter().filter(move |&size| size == 1 || size < 2 * tiles[axis]);
        let most =
            self.threads_per_core(plain.registers).min(self.generation.max_work_items / self.target.subgroup_size());
        let slices: &[u32] = if shares_k { &[2, 4, 8, 16] } else { &[1] };
        let mut best = along(0)
            .flat_map(|rows| along(1).map(move |cols| [rows, cols]))
            .flat_map(|group| slices.iter().map(move |&slices| Strategy { group, slices, ..plain }))
            .filter(|strategy| strategy.computing_subgroups() <= most)
            .filter(|strategy| split::shared_bytes(self.problem, strategy) <= self.generation.slm_bytes)
            .filter(|strategy| self.epilogue.broken_rule(strategy).is_none())
            .map(|strategy| self.entry(sizes, strategy))
            .min_by(|a, b| a.modelled_cycles.total_cmp(&b.modelled_cycles))?;
        // Make the groups that run together a square, if there are more than those.
        let [rows, cols] = [0, 1].map(|axis| tiles[axis].div_ceil(best.strategy.group[axis]));
        if u64::from(rows) * u64::from(cols) > self.cores().into() {
            best.strategy.band = 1 << self.cores().isqrt().min(rows).clamp(1, 64).ilog2();
        }
        Some(best)
    }

    fn entry(&self, sizes: &Sizes, strategy: Strategy) -> Entry {
        let (cores, eus) = (self.cores() as f32, self.generation.eus_per_core);
        let ([m, n, k], bytes, grf_bytes) =
            (strategy.tile.map(|size| size as f32), self.bytes as f32, self.generation.grf_bytes as f32);
        // A DPAS of fewer than 8 rows still reads all of its B.
        let math = m.max(4.0) * n * k * bytes / self.generation.dpas_flops_per_eu as f32;
        // A block costs an address. Lanes cost an address, a mask and perhaps a reorder, and use a part of each cache line.
        let (mut alu, mut l1_bytes) = (16.0, 0.0);
        for (index, loaded) in [m * k * bytes, n * k * bytes].into_iter().enumerate() {
            let in_blocks = self.comes_in_blocks(&strategy, index);
            let lane_bytes = [8.0, 4.0, bytes][strategy.access[index] as usize];
            alu += if in_blocks { loaded / (2.0 * grf_bytes) } else { 24.0 * loaded / (lane_bytes * grf_bytes) };
            l1_bytes += loaded * if in_blocks { 1.0 } else { 4.0 };
        }
        let (threads, ahead) = (strategy.computing_subgroups(), (strategy.stages + strategy.prefetch).max(1));
        let finishing = 12.0 * m * n / grf_bytes + self.epilogue.cycles([strategy.tile[0], strategy.tile[1]]);
        let meeting = if strategy.slices > 1 { 200.0 + (m * n * strategy.slices as f32) / 32.0 } else { 0.0 };
        let group = Group {
            resident: (self.threads_per_core(strategy.registers) / threads) as f32,
            step_cycles: threads as f32 * (math.max(alu) / eus as f32).max(l1_bytes / L1_BYTES_PER_CLOCK),
            step_latency: (math + alu).max(MISS_LATENCY / ahead as f32),
            fix_up_cycles: 600.0 + MISS_LATENCY + meeting + finishing * threads.div_ceil(eus) as f32,
        };
        let machine = Machine {
            cores,
            launch_cycles: 5000.0,
            cache_bytes_per_clock: 32.0,
            memory_bytes_per_clock: cores * if self.target.is_integrated { 7.0 } else { 9.0 },
        };
        // The work-group's step is that of all its slices.
        let whole =
            Strategy { tile: [strategy.tile[0], strategy.tile[1], strategy.tile[2] * strategy.slices], ..strategy };
        Entry { strategy, modelled_cycles: cost::cycles(&machine, &group, self.problem, sizes, &whole) }
    }
}

/// Refuses a problem with packed operands that the target cannot multiply as they lie.
pub(super) fn check(target: &Target, problem: &Problem) -> Result<()> {
    if !problem.has_packed_operands() {
        return Ok(());
    }
    pack::check_target(target)?;
    let is_as_stored = |used| Arithmetic::new(target, problem, used).input().bits() == problem.a.dtype.bits();
    if (problem.a.is_packed || problem.b.is_packed) && ![Use::FewRows, Use::ManyRows].into_iter().all(is_as_stored) {
        unsupported!("with a packed A or B, groups of scales and zero points along k must be multiples of 32 bytes");
    }
    Ok(())
}

//! The strategies of Xe targets: which are legal, and what they need of a core.
//!
//! `search` finds those that are worth ranking, by what `thread` and `launch` estimate of their time.

mod fit;
mod launch;
mod machine;
mod quantized;
mod search;
mod thread;

use crate::error::first_broken;
use crate::gemm::epilogue::Demands;
use crate::gemm::mainloop::slm;
use crate::gemm::pack::PANEL_LINES;
use crate::gemm::{MainLoop, Problem, Strategy, split};
use crate::ir::{Access, Multiplier};
use crate::layout::Axis;
use crate::target::{Target, XeGeneration};
use crate::xe::lower::Engine;
use machine::Machine;
use quantized::Arithmetics;

/// A problem with a row-major C, on an Xe target.
pub(super) struct Space<'a> {
    target: &'a Target,
    generation: &'static XeGeneration,
    machine: Machine,
    problem: &'a Problem,
    has_sides: bool,
    /// Whether the scales and zero points that vary along k are all loaded a period ahead.
    looks_ahead: bool,
    /// Of an accumulator.
    sum_bytes: u32,
    engine: Engine,
    multiplier: Multiplier,
    epilogue: Demands,
    /// Of an element of A or B in memory, if the problem is plain. Otherwise, as it is multiplied.
    bytes: u32,
    /// `None` if the problem is plain.
    arithmetics: Option<Arithmetics>,
}

const CORE_SLM_BYTES: u32 = 128 << 10;
/// Of a thread's registers: its payload and its scalars.
const FIXED_BYTES: u32 = 384;
const SIMPLEST: Strategy = Strategy::new(MainLoop::Direct, [1, 16, 32]);

impl<'a> Space<'a> {
    pub fn new(target: &'a Target, problem: &'a Problem) -> Option<Self> {
        let (generation, arithmetics) = (target.xe()?, Arithmetics::of(target, problem));
        let dtype = arithmetics.as_ref().map_or(problem.a.dtype, |all| all.with(&SIMPLEST).input());
        let engine = Engine::of(target, dtype);
        Some(Self {
            target,
            generation,
            machine: Machine::of(target, generation),
            has_sides: problem.sides().any(|(_, values)| !values.is_host),
            looks_ahead: problem.sides().all(|(side, values)| {
                let k_axis = side.role().k_axis().filter(|&k_axis| values.varies_along(k_axis));
                k_axis.is_none_or(|k_axis| values.is_aligned && values.lies_across(k_axis))
            }),
            sum_bytes: problem.accumulator_type().bytes(),
            arithmetics,
            problem,
            engine,
            multiplier: crate::xe::lower::multiplier(target, dtype),
            epilogue: Demands::of(target, problem),
            bytes: dtype.bytes(),
        })
    }

    pub fn broken_rule(&self, strategy: &Strategy) -> Option<&'static str> {
        let Strategy { main_loop, tile: [m, n, k], registers, .. } = *strategy;
        let is_direct = main_loop == MainLoop::Direct;
        let rules = [
            (is_direct || main_loop == MainLoop::Slm, "only the direct and slm loops run here"),
            (
                n.is_power_of_two() && k.is_power_of_two(),
                "the tile must be powers of two along k and C's contiguous axis",
            ),
            (
                m.is_power_of_two() || m.is_multiple_of(8) && is_direct && self.takes_any_height(),
                "the tile must be powers of two, but for a multiple of 8 lines of C in the direct loop, if their \
                 operand runs along k and is multiplied as it is stored",
            ),
            (n >= self.engine.lanes(self.target), "the tile is narrower than one instruction on C's contiguous axis"),
            (k >= self.least_k(m), "the tile's k is too short for one product"),
            (
                !(is_direct && self.is_short(m)) || strategy.access[0] == Access::Element,
                "a tile shorter than 4 bytes on an operand's contiguous axis needs element access",
            ),
            (m >= self.least_m(), "a tile must hold whole bytes of A and B, and 8 lines of a packed one"),
            (
                (m <= PANEL_LINES || !self.problem.a.is_packed) && (n <= PANEL_LINES || !self.problem.b.is_packed),
                "a tile has at most 64 lines of a packed operand",
            ),
            (self.generation.register_counts.contains(&registers), "there is no register file of that size"),
        ];
        first_broken(&rules)
            .or_else(|| (!is_direct).then(|| self.broken_slm_rule(strategy))?)
            .or_else(|| self.broken_group_rule(strategy))
    }

    fn broken_group_rule(&self, strategy: &Strategy) -> Option<&'static str> {
        if strategy.computing_subgroups() > self.threads_per_group(strategy.registers) {
            return Some("the group has more threads than a core");
        }
        (self.slm_bytes(strategy) > self.generation.slm_bytes).then_some("the group does not fit shared local memory")
    }

    fn broken_slm_rule(&self, strategy: &Strategy) -> Option<&'static str> {
        let Strategy { tile: [m, n, _], group, stages, .. } = *strategy;
        let (grf_bytes, input_bytes) = (self.generation.grf_bytes, self.multiplier.input.bytes());
        let has_nibbles = self.problem.a.dtype.bits().min(self.problem.b.dtype.bits()) < 8;
        let least_share = self.shares(strategy).into_iter().min()?;
        let rules = [
            (stages == slm::STAGES, "the slm loop has 2 stages"),
            (
                group.iter().all(|size| size.is_power_of_two()),
                "the slm loop's group must be powers of two along m and n",
            ),
            (m.min(n) * self.multiplier.depth * input_bytes >= grf_bytes, "a product's factors must fill a register"),
            (
                least_share * input_bytes >= grf_bytes << u32::from(has_nibbles),
                "each subgroup's share of A and of B must fill a register, and two if either has 4 bits",
            ),
            (
                (0..2)
                    .all(|index| !self.is_packed(index) || self.shares(strategy)[index] * input_bytes >= 8 * grf_bytes),
                "each subgroup's share of a packed operand must fill 8 registers",
            ),
        ];
        first_broken(&rules)
    }

    /// Whether the direct loop's tile may have any multiple of 8 rows.
    fn takes_any_height(&self) -> bool {
        let is_as_stored = self.arithmetics.is_none() && self.bytes == self.multiplier.input.bytes();
        is_as_stored
            && self.problem.a.contiguous() == Axis::Col
            && !(self.problem.a.is_packed || self.problem.c.is_packed)
            && !self.problem.has_sums()
            && self.problem.computed_scales.is_none()
    }

    /// Whether the registers hold a tile, the half of it that a slice may finish, and what is on its way.
    fn has_room_to_slice(&self, &Strategy { tile: [m, n, _], registers, .. }: &Strategy) -> bool {
        let bytes = m * n * self.sum_bytes * 3 / 2 + FIXED_BYTES;
        self.can_slice() && bytes / self.generation.grf_bytes + self.epilogue.argument_registers <= registers * 7 / 8
    }

    fn can_slice(&self) -> bool {
        !self.epilogue.has_tall_groups
    }

    fn is_short(&self, m: u32) -> bool {
        self.problem.a.contiguous() == Axis::Row && m * self.problem.a.dtype.bits() < 32
    }

    fn least_m(&self) -> u32 {
        let is_paired = self.problem.a.contiguous() == Axis::Row && self.problem.a.dtype.bits() < 8;
        if self.problem.a.is_packed { 8 } else { 1 + u32::from(is_paired) }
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

    /// The slices' sums take the place of the slm loop's images.
    fn slm_bytes(&self, strategy: &Strategy) -> u32 {
        let [height, width] = strategy.group_tile();
        let sets = if strategy.main_loop == MainLoop::Slm { strategy.stages * strategy.slices } else { 0 };
        let input = self.multiplier.input;
        let b_input = self.arithmetics.as_ref().map_or(input, |all| all.with(strategy).operands[1].input);
        let images = sets * (height * input.bits() + width * b_input.bits()) * strategy.tile[2] / 8;
        images.max(split::round_bytes(self.generation, self.sum_bytes, strategy))
    }

    /// The work-groups that a core holds at once.
    fn resident(&self, strategy: &Strategy) -> u32 {
        let by_memory = CORE_SLM_BYTES.checked_div(self.slm_bytes(strategy)).unwrap_or(u32::MAX);
        (self.threads_per_core(strategy.registers) / strategy.computing_subgroups()).min(by_memory).max(1)
    }

    fn is_2d(&self, access: Access) -> bool {
        self.generation.has_block_2d && access == Access::Block
    }

    fn is_packed(&self, index: usize) -> bool {
        [&self.problem.a, &self.problem.b][index].is_packed
    }

    /// Whether operand 0 or 1 comes with no address for each lane.
    fn comes_in_blocks(&self, access: &[Access; 3], index: usize) -> bool {
        self.is_packed(index) || self.is_2d(access[index])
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
        // Widening to a dword takes the elements from wherever they lie.
        self.bytes < 4
            && self.multiplier.input.bytes() < 4
            && access != Access::Element
            && !suits
            && !self.is_packed(index)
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
        let fixed = FIXED_BYTES / grf_bytes + self.epilogue.argument_registers;
        let by_lanes = (0..2).filter(|&index| !self.comes_in_blocks(&access, index)).count() as u32;
        let addressing = if by_lanes == 0 { 10 + stages * (2 + n / 8) } else { 30 };
        let quantized = self.arithmetics.as_ref().map(|all| self.quantized_bytes(all.with(strategy), strategy));
        let main_loop = match strategy.main_loop {
            MainLoop::Slm if quantized.is_some() => registers(quantized.unwrap_or(0), 1) + addressing.min(20),
            _ if quantized.is_some() => registers(quantized.unwrap_or(0), 1) + addressing,
            MainLoop::Slm => {
                let strip = if self.engine == Engine::Mad { n.min(16) } else { n };
                let factors = registers((m + strip) * self.multiplier.depth, input_bytes);
                // A tall A needs many registers in a row, and products of words need temporaries.
                let factors = match self.engine {
                    Engine::Mad if input_bytes == 2 => factors + 18,
                    Engine::Mad if m > strip => factors + 12,
                    _ => factors + 2,
                };
                let most =
                    if self.bytes == input_bytes { u32::MAX } else { registers(2 * slm::WIDENED_AT_ONCE, input_bytes) };
                let copies = copies.map(|copy| copy.min(most));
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
        // With no offsets in a message, each block of a step has its own header.
        let blocks = (m + n) * strategy.tile[2] * self.bytes / 1024 + if m.is_power_of_two() { 0 } else { m / 8 };
        let has_headers = self.generation.has_block_2d && !self.generation.has_block_offsets;
        let main_loop = main_loop
            + if has_headers && quantized.is_some() { 2 * blocks } else { u32::from(has_headers) * blocks / 2 };
        let main_loop = main_loop + if strategy.prefetch > 0 { 5 * by_lanes } else { 0 };
        let main_loop = main_loop + if strategy.persistent > 0 { 320 / grf_bytes } else { 0 };
        // The copies of f64 operands, and the terms that scale them, are twice as wide as the rest allows for.
        let main_loop = if self.sum_bytes == 8 && quantized.is_some() { main_loop * 3 / 2 } else { main_loop };
        let epilogue = self.epilogue.registers([m, n], access[2]);
        fixed + registers(m * n, self.sum_bytes) + main_loop.max(epilogue)
    }

    /// `strategy` with the smallest register file that it fits.
    fn fitted(&self, strategy: Strategy) -> Option<Strategy> {
        let needed = self.registers_needed(&strategy);
        let &registers = self.generation.register_counts.iter().find(|&&registers| needed <= registers)?;
        Some(Strategy { registers, ..strategy })
    }
}

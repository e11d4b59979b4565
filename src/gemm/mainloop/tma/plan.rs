//! What a work-group of a ring is made of: who feeds each operand, each role's registers, and its shared memory.
//!
//! Shared memory has the stages, each consumer's buffers for C, a matrix of ones, and then the small things.

use super::recipe::{Engine, K_AXES, Recipe};
use crate::gemm::{MainLoop, Problem, Side, Strategy};
use crate::ir::Access;
use crate::ir::hopper::{MAX_LINE_BYTES, MBARRIER_BYTES, Panels, TENSOR_MAP_BYTES, WARPGROUP, WGMMA_ROWS};
use crate::layout::Axis;
use crate::ptx::LANES;
use crate::types::DataType;
use smallvec::SmallVec;

// CUDA programming guide, compute capability 9.0.
/// The most that one work-group may have.
pub const SHARED_BYTES: u32 = (228 << 10) - RESERVED_BYTES;
/// What each work-group loses: 1 KiB under any driver, and under OpenCL's a little more, which alignment makes another.
const RESERVED_BYTES: u32 = 2 << 10;
pub const REGISTER_FILE: u32 = 64 << 10;

/// The swizzle repeats after this many bytes.
const ALIGNMENT: u32 = 8 * MAX_LINE_BYTES;
/// Of the workspace, for each work-group of the tma loop.
pub const SLOT_BYTES: u32 = 3 * TENSOR_MAP_BYTES;
/// Multiplying by it gives the sums of the other operand along k.
pub(super) const ONES: Panels =
    Panels { dtype: DataType::S8, shape: [WARPGROUP * WGMMA_ROWS, MAX_LINE_BYTES], contiguous: Axis::Col };
/// What a consumer needs beside its sums, for the schedule and the epilogue.
const SPARE_REGISTERS: u32 = 40;
const PRODUCER_REGISTERS: u32 = 32;
const MAX_FLUSH_WIDTH: u32 = 128;
/// The most that setmaxnreg gives, in its eights.
const MAX_REGISTERS: u32 = 248;

/// How an operand reaches its stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feed {
    Tma,
    /// The producers' asynchronous copies.
    Async,
    /// Through the producers' registers.
    Registers,
}

/// How C leaves a consumer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Drain {
    Tma,
    /// Through shared memory, so that neighbouring lanes store neighbouring elements.
    Rearranged,
    Direct,
}

/// A side's values for one stage: for each flush, one for each row or column of the tile.
#[derive(Clone, Copy)]
pub(super) struct StagedSide {
    pub side: Side,
    pub operand: usize,
    pub panels: Panels,
    /// From the start of the stage.
    pub offset: u32,
}

impl StagedSide {
    /// Where each run of values starts that the producers' lanes take together.
    pub fn sweeps(&self) -> impl Iterator<Item = u32> + use<> {
        (0..self.panels.shape[self.panels.contiguous]).step_by((WARPGROUP * LANES) as usize)
    }
}

/// For a row-major C. Arrays run over A, B and C.
pub struct Plan {
    pub recipe: Recipe,
    pub feeds: [Feed; 2],
    pub drain: Drain,
    /// A stage of A, a stage of B, and the part of C that a subgroup stores at a time.
    pub panels: [Panels; 3],
    pub(super) sides: SmallVec<[StagedSide; 4]>,
    pub stages: u32,
    pub stage_bytes: u32,
    /// Whole warpgroups, of which a thin tile leaves some warps with no rows.
    pub consumers: u32,
    /// For each consumer.
    pub(super) c_buffers: u32,
    /// The work-groups that the register file holds.
    pub resident: u32,
    /// Of a producer's lane and of a consumer's. Those that differ from the launch's are had by setmaxnreg.
    pub registers: [u32; 2],
    /// A consumer's registers for its own sums and those of other work-groups, if it is given all that it can be.
    pub room_for_sums: u32,
    /// The columns that are flushed at a time.
    pub(super) flush_width: u32,
    /// Whether each role has the registers that it needs.
    pub has_registers: bool,
}

impl Plan {
    pub fn new(problem: &Problem, recipe: Recipe, strategy: &Strategy) -> Self {
        let ([height, width], [m, n, k]) = (strategy.group_tile(), strategy.tile);
        let is_tma = |index: usize| strategy.main_loop == MainLoop::Tma && strategy.access[index] == Access::Block;
        let feeds = [0, 1].map(|index| match strategy.access[index] {
            _ if !recipe.operands[index].is_as_stored => Feed::Registers,
            Access::Element if recipe.bytes() < 4 => Feed::Registers,
            _ if is_tma(index) => Feed::Tma,
            _ => Feed::Async,
        });
        let c = problem.c.dtype;
        let drain = match recipe.engine {
            Engine::Wgmma if c.bits() < 8 || height < WARPGROUP * WGMMA_ROWS => Drain::Direct,
            Engine::Wgmma if is_tma(2) => Drain::Tma,
            // Four lanes' pairs of a wider type already fill a sector.
            Engine::Wgmma if c.bytes() < 4 => Drain::Rearranged,
            _ => Drain::Direct,
        };
        let [a, b] = [(0, [height, k]), (1, [k, width])].map(|(index, shape)| Panels {
            dtype: recipe.operands[index].dtype,
            shape,
            contiguous: recipe.operands[index].contiguous,
        });
        let rows = Panels { dtype: c, shape: [WGMMA_ROWS, n], contiguous: Axis::Col };
        let part = Panels { shape: [WGMMA_ROWS, rows.line_elements()], ..rows };

        let mut stage_bytes = (a.bytes() + b.bytes()).next_multiple_of(ALIGNMENT);
        let sides = recipe.flushed_sides().map(|(operand, side)| {
            let (along, flushes) = (K_AXES[operand].other(), k / recipe.flush.unwrap_or(k));
            let count = (flushes * [height, width][operand]).next_multiple_of(WARPGROUP * LANES);
            let dtype = if matches!(side, Side::Scales(_)) { DataType::F32 } else { DataType::S32 };
            let (panels, offset) = (Panels { dtype, shape: along.pair(count, 1), contiguous: along }, stage_bytes);
            stage_bytes += panels.bytes().next_multiple_of(ALIGNMENT);
            StagedSide { side, operand, panels, offset }
        });
        let (sides, consumers) = (sides.collect(), strategy.computing_subgroups().next_multiple_of(WARPGROUP));
        let mut plan = Self {
            recipe,
            feeds,
            drain,
            panels: [a, b, part],
            sides,
            stages: strategy.stages,
            stage_bytes,
            consumers,
            c_buffers: u32::from(drain == Drain::Rearranged),
            resident: REGISTER_FILE / LANES / (consumers + WARPGROUP) / strategy.registers.next_multiple_of(8),
            registers: [strategy.registers; 2],
            room_for_sums: 0,
            flush_width: n,
            has_registers: false,
        };
        plan.share_registers(problem, strategy);
        if drain == Drain::Tma {
            let fitting = plan.budget().saturating_sub(plan.bytes()) / (consumers * part.bytes());
            plan.c_buffers = fitting.max(2).min(m * n / (WGMMA_ROWS * part.shape[1]).max(1));
        }
        plan
    }

    /// Producers keep what they need, and give the consumers the rest if those are short of any.
    fn share_registers(&mut self, problem: &Problem, strategy: &Strategy) {
        let ([m, n, _], launch) = (strategy.tile, strategy.registers);
        let feeding = |index: usize| {
            let (staging, operand) = (self.recipe.operands[index], problem.operands()[index]);
            let elements = self.panels[index].shape.iter().product::<u32>() / (WARPGROUP * LANES);
            let loads =
                if strategy.access[index] == Access::Element { elements } else { elements * operand.dtype.bits() / 16 };
            match self.feeds[index] {
                Feed::Tma => 0,
                Feed::Async if strategy.access[index] == Access::Block => 4,
                Feed::Async => 8,
                Feed::Registers if staging.is_computed => {
                    let values = if operand.contiguous() == K_AXES[index] { elements / 16 } else { elements / 4 };
                    loads + 32 + values * staging.applied.iter().flatten().count() as u32
                }
                Feed::Registers => loads + 16,
            }
        };
        let sides: u32 = self.sides.iter().map(|side| 6 + side.panels.bytes() / (2 * WARPGROUP * LANES)).sum();
        let producer = (PRODUCER_REGISTERS + feeding(0) + feeding(1) + sides).next_multiple_of(8).max(SPARE_REGISTERS);
        let warpgroups = self.consumers / WARPGROUP;
        let most = ((launch * (warpgroups + 1)).saturating_sub(producer) / warpgroups / 8 * 8).min(MAX_REGISTERS);

        let sums = m * n / LANES * problem.accumulator_type().bytes() / 4;
        // For a flush, its sums and those of A's and B's zero points; for a warp's own products, their operands.
        let [a_sums, b_sums] = [1, 0].map(|other| u32::from(self.recipe.operands[other].flushed[0].is_some()));
        let needed = |width: u32| match (self.recipe.engine, self.recipe.flush) {
            (Engine::Warp, _) => sums + SPARE_REGISTERS + 48,
            (_, None) => sums + SPARE_REGISTERS,
            (_, Some(_)) => {
                sums + SPARE_REGISTERS + (1 + b_sums) * width / 2 + 8 * a_sums + 2 * self.sides.len() as u32
            }
        };
        // A wgmma cannot start within a line that runs along n.
        let least = if self.panels[1].contiguous == Axis::Col { self.panels[1].line_elements() } else { WGMMA_ROWS };
        let mut widths = (1..=n.min(MAX_FLUSH_WIDTH) / least).rev().map(|count| count * least);
        let width = widths.find(|&width| n.is_multiple_of(width) && needed(width) <= most).unwrap_or(least);
        // With a split, they want all that they can get for the loads of other work-groups' sums.
        let wanted = needed(width) + if strategy.split > 1 { sums * strategy.split } else { SPARE_REGISTERS };
        let is_short = wanted > launch && most > launch && launch < MAX_REGISTERS || producer > launch;
        let registers = if is_short { [producer, most] } else { [launch; 2] };
        // The assembler wants the operands of one wgmma to fit the launch's registers too.
        let widest = if self.recipe.flush.is_some() { width } else { n };
        let fits_launch = self.recipe.engine == Engine::Warp || widest / 2 + 32 <= launch;
        self.has_registers = needed(width) <= registers[1] && producer <= MAX_REGISTERS && fits_launch;
        self.room_for_sums = most.saturating_sub(SPARE_REGISTERS);
        (self.registers, self.flush_width) = (registers, width);
    }

    /// What a lane copies at a time of an operand that has [`Feed::Async`].
    pub(super) fn copy_bytes(&self, access: Access) -> u32 {
        if access == Access::Block { 16 } else { self.recipe.bytes().max(4) }
    }

    pub fn is_swept_whole(&self, operand: usize, access: Access) -> bool {
        let panels = self.panels[operand];
        (panels.lines() * panels.line_bytes()).is_multiple_of(WARPGROUP * LANES * self.copy_bytes(access))
    }

    /// The shared memory that leaves room for as many work-groups as the registers do.
    pub fn budget(&self) -> u32 {
        (SHARED_BYTES + RESERVED_BYTES) / self.resident.max(1) - RESERVED_BYTES
    }

    pub(super) fn has_ones(&self) -> bool {
        self.sides.iter().any(|staged| matches!(staged.side, Side::ZeroPoints(_)))
    }

    pub(super) fn c_offset(&self) -> u32 {
        self.stages * self.stage_bytes
    }

    pub(super) fn ones_offset(&self) -> u32 {
        (self.c_offset() + self.consumers * self.c_buffers * self.panels[2].bytes()).next_multiple_of(ALIGNMENT)
    }

    /// Where the tensor maps are put together.
    pub(super) fn scratch_offset(&self) -> u32 {
        // wgmma reads 64 rows of A, however few the last stage has.
        let overrun = (WARPGROUP * WGMMA_ROWS).saturating_sub(self.panels[0].shape[0]) * MAX_LINE_BYTES;
        let last_read = self.c_offset() - self.stage_bytes + self.panels[0].bytes() + overrun;
        last_read.max(self.ones_offset() + u32::from(self.has_ones()) * ONES.bytes()).next_multiple_of(TENSOR_MAP_BYTES)
    }

    pub(super) fn barriers_offset(&self) -> u32 {
        self.scratch_offset() + SLOT_BYTES
    }

    /// Each stage has two barriers, and so have the maps.
    pub fn bytes(&self) -> u32 {
        self.barriers_offset() + 2 * (self.stages + 1) * MBARRIER_BYTES
    }
}

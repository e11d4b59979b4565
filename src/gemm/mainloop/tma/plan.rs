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
pub const SHARED_BYTES: u32 = 227 << 10;
/// What the driver takes for each work-group.
const RESERVED_BYTES: u32 = 1 << 10;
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
                Feed::Async => 8,
                Feed::Registers => loads + if staging.is_computed { 32 } else { 8 },
            }
        };
        let sides: u32 = self.sides.iter().map(|side| 4 + side.panels.bytes() / (2 * WARPGROUP * LANES)).sum();
        let producer = (SPARE_REGISTERS + feeding(0) + feeding(1) + sides).next_multiple_of(8);
        let warpgroups = self.consumers / WARPGROUP;
        let most = ((launch * (warpgroups + 1)).saturating_sub(producer) / warpgroups / 8 * 8).min(MAX_REGISTERS);

        let sums = m * n / LANES * problem.accumulator_type().bytes() / 4;
        // For a flush, its sums and those of A's and B's zero points; for a warp's own products, their operands.
        let [a_sums, b_sums] = [1, 0].map(|other| u32::from(self.recipe.operands[other].zero_points.is_some()));
        let needed = |width: u32| match (self.recipe.engine, self.recipe.flush) {
            (Engine::Warp, _) => sums + SPARE_REGISTERS + 48,
            (_, None) => sums + SPARE_REGISTERS,
            (_, Some(_)) => {
                sums + SPARE_REGISTERS + (1 + b_sums) * width / 2 + 8 * a_sums + 2 * self.sides.len() as u32
            }
        };
        let mut widths = [128, 96, 64, 32].into_iter().filter(|&width| n.is_multiple_of(width));
        let width = widths.find(|&width| needed(width) <= most).unwrap_or(WGMMA_ROWS);
        let is_short = needed(width) + SPARE_REGISTERS > launch && most > launch || producer > launch;
        let registers = if is_short { [producer, most] } else { [launch; 2] };
        self.has_registers = needed(width) <= registers[1] && producer <= MAX_REGISTERS;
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

//! What an epilogue asks of a strategy, what it costs, and how it spends the registers that it is left.

use super::inputs::HELD_LINES;
use super::steps::{Operation, Steps, is_single};
use crate::error::{Result, first_broken, unsupported};
use crate::gemm::pack::{BLOCK_BYTES, PANEL_LINES};
use crate::gemm::{Grouped, Problem, Role, Side, Strategy};
use crate::ir::Access;
use crate::layout::Axis;
use crate::target::{CACHE_LINE_BYTES, Target};
use crate::types::DataType;

/// Of a group whose scale is computed. One subgroup's tile must hold it.
const MAX_GROUP_SIDE: u32 = 32;
const MAX_GROUP_ELEMENTS: u32 = 512;
/// Past this many instructions, the steps are written once, in a loop.
const MAX_UNROLLED: u32 = 1800;
/// The most loads of matrices that are in flight.
const MAX_WINDOW: u32 = 8;
/// From the largest to the least: the rows of a block, and the registers of a vector.
const XE_PACES: [(u32, u32); 5] = [(16, 4), (8, 4), (8, 2), (4, 2), (2, 2)];

/// Refuses what no epilogue can do.
pub(in crate::gemm) fn check(problem: &Problem) -> Result<()> {
    if let Some(Grouped { group: group @ [rows, cols], .. }) = problem.computed_scales.and(problem.c.scales)
        && !(group.iter().all(|size| size.is_power_of_two() && *size <= MAX_GROUP_SIDE)
            && rows * cols <= MAX_GROUP_ELEMENTS)
    {
        unsupported!(
            "C's scales cannot be computed for groups of {rows}x{cols}: a group's sides must be powers of two up \
             to {MAX_GROUP_SIDE}, and it can have at most {MAX_GROUP_ELEMENTS} elements"
        );
    }
    Ok(())
}

/// Whether the epilogue is only operations that the back ends take as they are.
pub(in crate::gemm) fn is_core(problem: &Problem) -> bool {
    use DataType::*;
    let is_usual = matches!(problem.c.dtype, F32 | F16 | Bf16 | S32 | S8 | U8) && problem.a.dtype != F64;
    is_usual && !problem.has_packed_operands() && problem.post_ops.is_empty() && problem.sides().next().is_none()
}

/// How an epilogue goes through its sums.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// Of a vector.
    pub lanes: u32,
    /// Of a block on Xe, at most.
    pub shape: [u32; 2],
    /// Blocks of matrices that are in registers at once.
    pub window: u32,
    pub loops: bool,
}

/// Of a problem with a row-major C.
#[derive(Clone, Copy)]
pub(in crate::gemm) struct Demands {
    /// The rows and columns that one subgroup finishes must be multiples of these.
    pub least_tile: [u32; 2],
    /// The Xe registers that the sides' arguments take, from the kernel's start to its end.
    pub argument_registers: u32,
    /// Of an Xe register, or of a warp's.
    register_bytes: u32,
    is_packed: bool,
    /// Whether groups of computed scales span rows.
    pub has_tall_groups: bool,
    is_on_xe: bool,
    has_block_2d: bool,
    sum_bytes: u32,
    c_bits: u32,
    /// For each element: all operations, and those that a loop could hold.
    operations: u32,
    looped_operations: u32,
    /// Vectors that the most demanding step has at once, beside the sums.
    temporaries: u32,
    /// The inputs that have a value for each element: how many, and the bits of the widest.
    matrices: u32,
    widest_bits: u32,
    lines: u32,
    /// Whether some input needs an address for each lane, whatever C's access.
    gathers: bool,
}

impl Demands {
    pub fn of(target: &Target, problem: &Problem) -> Self {
        Self::with_steps(target, problem, &Steps::new(problem, problem.accumulator_type()))
    }

    pub(super) fn with_steps(target: &Target, problem: &Problem, steps: &Steps) -> Self {
        let (c, computed) = (problem.c.dtype, problem.computed_scales.and(problem.side(Side::Scales(Role::C))));
        let group = computed.map_or([1, 1], |scales| scales.group);
        let least = if problem.c.is_packed { [8, BLOCK_BYTES / c.bytes()] } else { [1, 8 / c.bits().min(8)] };
        let encoding = match c.bits() {
            4 => 16,
            8 if c.is_float() => 6,
            8 => 3,
            _ => u32::from(c != steps.result),
        };
        let register_bytes = target.xe().map_or(4 * target.subgroup_size(), |generation| generation.grf_bytes);
        let argument_bytes = problem.sides().count() as u32 * (24 + 8 * u32::from(problem.batch_dims));
        let mut demands = Self {
            least_tile: [group[0].max(least[0]), group[1].max(least[1])],
            is_packed: problem.c.is_packed,
            has_tall_groups: group[0] > 1,
            argument_registers: argument_bytes.div_ceil(register_bytes),
            register_bytes,
            is_on_xe: target.xe().is_some(),
            has_block_2d: target.xe().is_some_and(|generation| generation.has_block_2d),
            sum_bytes: steps.sums.bytes(),
            c_bits: c.bits(),
            operations: encoding + computed.map_or(0, |_| 12),
            looped_operations: 0,
            temporaries: if computed.is_some() { 8 } else { (encoding / 2).min(5) },
            matrices: 0,
            widest_bits: 0,
            lines: 0,
            gathers: computed.is_some() || problem.c.is_packed,
        };
        for step in &steps.all {
            let mut operations = step.operations();
            demands.temporaries = demands.temporaries.max(match step.operation {
                Operation::Round(_) => 12,
                Operation::Post(_) | Operation::AddSaturating => operations.min(5),
                _ => 0,
            });
            for values in step.inputs.iter().filter_map(|input| input.values(problem)).filter(|it| !is_single(it)) {
                let is_gathered = values.dtype.bits() < 8 || values.group.iter().any(|&size| size > 1);
                let is_like_c =
                    values.is_aligned && values.contiguous() == Axis::Col && values.dtype.bits() >= c.bits();
                if values.is_matrix() {
                    operations += if is_gathered { 16 } else { 1 };
                    demands.matrices += 1;
                    demands.widest_bits = demands.widest_bits.max(values.dtype.bits());
                } else {
                    demands.lines += 1;
                }
                demands.gathers |=
                    is_gathered || !is_like_c && values.is_matrix() && step.operation != Operation::AddOld;
            }
            demands.operations += operations;
            if demands.looped_operations > 0 || matches!(step.operation, Operation::Post(_) | Operation::Round(_)) {
                demands.looped_operations += operations;
            }
        }
        demands
    }

    /// The rule that a strategy breaks, if any.
    pub fn broken_rule(&self, strategy: &Strategy) -> Option<&'static str> {
        let ([m, n, _], [rows, cols]) = (strategy.tile, self.least_tile);
        let suits_panels =
            [m, n].iter().all(|size| size.is_power_of_two()) && (rows..=PANEL_LINES).contains(&m) && n >= cols;
        first_broken(&[
            (
                !self.is_packed || suits_panels,
                "a tile of a packed C is powers of two: 8 to 64 lines, of at least 32 bytes",
            ),
            (m % rows == 0 && n % cols == 0, "a tile must hold whole groups of the scales that are computed for C"),
            (
                !self.has_tall_groups || strategy.slices == 1,
                "subgroups along k would cut the groups of C's computed scales",
            ),
        ])
    }

    fn loops(&self, sums: u32) -> bool {
        let instruction_bytes = self.register_bytes * if self.is_on_xe { 2 } else { 1 };
        self.looped_operations * (sums * self.sum_bytes / instruction_bytes) > MAX_UNROLLED
    }

    /// Beside the sums and the kernel's arguments.
    fn xe_registers(&self, pace: &Pace, sums: u32, c_access: Access) -> u32 {
        let registers = |elements: u32, bits: u32| (elements * bits).div_ceil(8 * self.register_bytes);
        let (block, sum_bits) = ((pace.shape[0] * pace.shape[1]).min(sums), 8 * self.sum_bytes);
        let piece = registers(block, sum_bits).min(pace.shape[0]);
        let vector = registers(pace.lanes.min(sums), sum_bits);
        let addressing = if self.has_block_2d && c_access == Access::Block && !self.gathers { 8 } else { 24 };
        let loaded =
            self.matrices.min(1) * (pace.window.max(self.matrices.min(2)) * registers(block, self.widest_bits) + piece);
        let lines = self.lines.min(HELD_LINES as u32) * (2 + vector * registers(block, sum_bits).div_ceil(piece));
        let working = (self.temporaries * vector).max(registers(block, self.c_bits.max(8)));
        let looped = if pace.loops { registers(block, sum_bits) } else { 0 };
        // From block to block, each matrix keeps its headers or its lanes' offsets.
        let kept = if block < sums { self.matrices * if addressing > 8 { 5 } else { 2 } } else { 0 };
        // Half bytes are paired in dwords, and an odd line's last byte is read back.
        let working = working + if self.c_bits < 8 { 2 * registers(block, sum_bits) } else { 0 };
        kept + addressing + loaded + lines + working + looped
    }

    fn xe_pace(&self, (rows, vector_registers): (u32, u32), sums: u32) -> Pace {
        let lanes = vector_registers * self.register_bytes / self.sum_bytes;
        // A line of narrow elements is many sums, so their blocks have fewer rows.
        let cols = (8 * CACHE_LINE_BYTES / self.c_bits).min(if rows < 4 { 16 } else { 64 });
        let cols = if self.is_packed { 8 * BLOCK_BYTES / self.c_bits } else { cols };
        let shape = [if cols > 32 { rows / 2 } else { rows }, cols];
        Pace { lanes, shape, window: 1, loops: self.loops(sums) }
    }

    /// The fastest that a subgroup with this many registers and sums has room for.
    pub(super) fn pace(&self, registers: u32, sums: u32, c_access: Access) -> Pace {
        if !self.is_on_xe {
            return Pace { lanes: self.register_bytes / 4, shape: [1, 1], window: 1, loops: self.loops(sums) };
        }
        const USUAL_BYTES: u32 = 512;
        let room = registers
            .saturating_sub((USUAL_BYTES + sums * self.sum_bytes) / self.register_bytes + self.argument_registers);
        let fits = |pace: &Pace| self.xe_registers(pace, sums, c_access) <= room;
        let mut paces = XE_PACES.into_iter().map(|pace| self.xe_pace(pace, sums));
        let pace = paces.find(fits).unwrap_or(self.xe_pace(XE_PACES[XE_PACES.len() - 1], sums));
        (1..=MAX_WINDOW).rev().map(|window| Pace { window, ..pace }).find(fits).unwrap_or(pace)
    }

    /// The fewest Xe registers, or registers of a Hopper lane, that the epilogue of an m × n tile needs beside its sums
    /// and the kernel's arguments. It is faster with more.
    pub fn registers(&self, [m, n]: [u32; 2], c_access: Access) -> u32 {
        if !self.is_on_xe {
            return 16 + 8 * self.matrices.min(2) + 4 * self.lines.min(2) + self.temporaries;
        }
        self.xe_registers(&self.xe_pace(XE_PACES[XE_PACES.len() - 2], m * n), m * n, c_access)
    }

    /// The inputs that have a value for each element.
    pub fn matrices(&self) -> u32 {
        self.matrices
    }

    /// The time that a subgroup's arithmetic on an m × n tile takes of its ALU. Moving C is not counted.
    pub fn cycles(&self, [m, n]: [u32; 2]) -> f32 {
        (self.operations * m * n * self.sum_bytes) as f32 / self.register_bytes as f32
    }
}

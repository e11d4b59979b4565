//! The TMA main loop: producers fill a ring of stages in shared memory, and consumers multiply them with wgmma.
//!
//! Each stage has two mbarriers, *full* and *free*. The ring runs on from tile to tile, so the next tile's operands
//! arrive during the epilogue. Loads past an edge give zeros, so there is no remainder code. Sizes are kernel arguments,
//! so each work-group makes its own tensor maps, in its own slot of the workspace.

mod consumer;
mod producer;
mod shared;

pub use shared::{SHARED_BYTES, SharedPlan};

use crate::gemm::interface::Gemm;
use crate::gemm::schedule::Depth;
use crate::gemm::{Strategy, split};
use crate::ir::hopper::HopperOp::{InitBarriers, MakeMap, SetRegisters};
use crate::ir::hopper::{MBARRIER_BYTES, TENSOR_MAP_BYTES, WARPGROUP};
use crate::ir::{Access, BinaryOp, Builder, Builtin, Compare, Value, Variable, View};
use crate::layout::Axis;
use crate::types::DataType;

/// Per lane at launch, when three warpgroups fill the register file.
pub const LAUNCH_REGISTERS: u32 = 168;
/// Producers that only start TMA give their registers to the consumers.
const PRODUCER_REGISTERS: u32 = 40;
const CONSUMER_REGISTERS: u32 = 232;
/// Of the workspace, for each work-group.
pub(super) const SLOT_BYTES: u32 = 3 * TENSOR_MAP_BYTES;

/// Whether the producers themselves must copy A or B, which TMA cannot read.
pub fn copies(strategy: &Strategy) -> bool {
    strategy.access[..2] != [Access::Block; 2]
}

pub(super) fn emit(b: &mut Builder, gemm: &Gemm) {
    let plan = SharedPlan::new(&gemm.problem, &gemm.strategy);
    let workspace = gemm.workspace.expect("a persistent tma loop has a workspace");
    let workspace = b.add(workspace, split::workspace_bytes(&gemm.problem, &gemm.strategy) as i64);
    let group_id = b.builtin(Builtin::GroupId(0));
    let group_id = b.cast(DataType::U64, group_id);
    let slot = b.mad(group_id, SLOT_BYTES, workspace);
    let shared = b.shared_memory(plan.bytes());
    let full = b.add(shared, plan.barriers_offset());
    let group = Group {
        gemm,
        views: [gemm.a, gemm.b, gemm.c],
        subgroup: b.builtin(Builtin::SubgroupId),
        maps: [0, 1, 2].map(|index| b.add(slot, index * TENSOR_MAP_BYTES)),
        shared,
        full,
        free: b.add(full, plan.stages * MBARRIER_BYTES),
        plan,
    };
    group.set_up(b);

    let set_registers = |b: &mut Builder, count| {
        if !copies(&gemm.strategy) {
            b.hopper(SetRegisters(count));
        }
    };
    let is_consumer = b.compare(group.subgroup, Compare::Lt, group.plan.consumers);
    b.either(
        is_consumer,
        |b| {
            set_registers(b, CONSUMER_REGISTERS);
            group.consume(b);
        },
        |b| {
            set_registers(b, PRODUCER_REGISTERS);
            group.produce(b);
        },
    );
}

/// A work-group. Its consumers come first, and then one warpgroup of producers. Arrays run over A, B and C.
struct Group<'a> {
    gemm: &'a Gemm,
    plan: SharedPlan,
    views: [View; 3],
    maps: [Value; 3],
    subgroup: Value,
    shared: Value,
    /// The first stage's barriers.
    full: Value,
    free: Value,
}

/// A subgroup's position in the ring.
#[derive(Clone, Copy)]
struct Cursor {
    stage: Variable,
    parity: Variable,
}

/// Where one stage's things are.
struct Stage {
    /// A and B.
    operands: [Value; 2],
    full: Value,
    free: Value,
    parity: Value,
}

impl Cursor {
    fn new(b: &mut Builder, parity: u32) -> Self {
        let [stage, parity] = [0, parity].map(|first| {
            let first = b.s32(first);
            b.variable(first)
        });
        Self { stage, parity }
    }
}

impl Group<'_> {
    fn has_map(&self, operand: usize) -> bool {
        // The epilogue stores a 4-bit C itself.
        self.gemm.strategy.access[operand] == Access::Block && (operand < 2 || self.gemm.problem.c.dtype.bits() >= 8)
    }

    /// The lines of each panel that TMA moves. It is slow to fill lines with zeros, and rows of A and columns of B
    /// past the edge reach only sums that are never stored, so those of a matrix smaller than its tile are left out.
    fn moved_lines(&self, b: &mut Builder, operand: usize) -> Value {
        let panels = self.plan.panels[operand];
        let (across, all) = (panels.contiguous.other(), b.s32(panels.lines()));
        match (operand, across) {
            (0, Axis::Row) | (1, Axis::Col) => b.min(b[self.views[operand]].extent[across], all),
            _ => all,
        }
    }

    fn as_producer(&self, b: &mut Builder, index: u32, body: impl FnOnce(&mut Builder)) {
        let is_chosen = b.compare(self.subgroup, Compare::Eq, self.plan.consumers + index);
        b.when(is_chosen, body);
    }

    /// Three producers make a map each, while the fourth makes the barriers.
    fn set_up(&self, b: &mut Builder) {
        let plan = &self.plan;
        for operand in (0..3).filter(|&operand| self.has_map(operand)) {
            self.as_producer(b, operand as u32, |b| {
                let scratch = b.add(self.shared, plan.scratch_offset() + operand as u32 * TENSOR_MAP_BYTES);
                let (map, view, lines) = (self.maps[operand], self.views[operand], self.moved_lines(b, operand));
                b.hopper(MakeMap { map, scratch, view, panels: plan.panels[operand], lines, is_shifted: false });
            });
        }
        let fillers =
            u32::from(self.has_map(0) || self.has_map(1)) + u32::from(copies(&self.gemm.strategy)) * WARPGROUP;
        self.as_producer(b, 3, |b| {
            b.hopper(InitBarriers { first: self.full, count: plan.stages, arrivals: fillers });
            b.hopper(InitBarriers { first: self.free, count: plan.stages, arrivals: plan.consumers });
        });
        b.barrier();
    }

    /// Runs `body` for each step of `depth`, given its k, on the cursor's next stages.
    fn for_each_step(
        &self,
        b: &mut Builder,
        cursor: Cursor,
        depth: Depth,
        body: impl FnOnce(&mut Builder, Value, Stage),
    ) {
        depth.repeat(b, self.gemm.strategy.tile[2], |b, k| {
            let (index, parity) = (b.read(cursor.stage), b.read(cursor.parity));
            let a = b.mad(index, self.plan.stage_bytes(), self.shared);
            let [full, free] = [self.full, self.free].map(|first| b.mad(index, MBARRIER_BYTES, first));
            let stage = Stage { operands: [a, b.add(a, self.plan.panels[0].bytes())], full, free, parity };
            body(b, k, stage);

            let next = b.add(index, 1);
            b.assign(cursor.stage, next);
            let wraps = b.compare(next, Compare::Eq, self.plan.stages);
            b.when(wraps, |b| {
                let (first, flipped) = (b.s32(0), b.binary(BinaryOp::Xor, parity, 1));
                b.assign(cursor.stage, first);
                b.assign(cursor.parity, flipped);
            });
        });
    }
}

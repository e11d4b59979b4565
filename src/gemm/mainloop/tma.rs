//! The TMA main loop: one subgroup fills a ring of stages in shared memory, and warpgroups multiply them with wgmma.
//!
//! Each stage has two mbarriers, *full* and *free*. The ring runs on from tile to tile, so the next tile's operands
//! arrive during the epilogue. TMA reads zeros past an edge, so there is no remainder code. Sizes are kernel arguments,
//! so each work-group makes its own tensor maps, in its own slot of the workspace.

use crate::gemm::interface::Gemm;
use crate::gemm::{Problem, Strategy, epilogue, schedule};
use crate::ir::hopper::HopperOp::*;
use crate::ir::hopper::{
    MAX_LINE_BYTES, MBARRIER_BYTES, Panels, TENSOR_MAP_BYTES, WARPGROUP, WGMMA_ROWS, wgmma_layout,
};
use crate::ir::{Access, BinaryOp, Builder, Builtin, Compare, Parameter, Place, Tile, Value, Variable};
use crate::layout::Axis;
use crate::types::DataType;

/// The most that one work-group may have (CUDA programming guide, compute capability 9.0).
pub(in crate::gemm) const SHARED_BYTES: u32 = 227 << 10;
/// A step is one swizzled line of 16-bit elements.
pub(in crate::gemm) const K_STEP: u32 = MAX_LINE_BYTES / 2;
/// Per lane at launch, when three warpgroups fill the register file. The producers then give theirs to the others.
pub(in crate::gemm) const LAUNCH_REGISTERS: u32 = 168;
const PRODUCER_REGISTERS: u32 = 40;
const CONSUMER_REGISTERS: u32 = 232;
/// Of the workspace, for each work-group.
pub(super) const SLOT_BYTES: u32 = 3 * TENSOR_MAP_BYTES;

/// What a work-group keeps in shared memory: the stages, each subgroup's buffers for C, and then the small things.
pub(in crate::gemm) struct SharedPlan {
    /// A stage of A, a stage of B, and the part of C that a subgroup stores at a time.
    panels: [Panels; 3],
    stages: u32,
    consumers: u32,
    /// For each consumer; 0 if C is stored from registers.
    c_buffers: u32,
}

impl SharedPlan {
    /// For a row-major C. Buffers for C take what the stages leave.
    pub fn new(problem: &Problem, strategy: &Strategy) -> Self {
        let ([height, width], operands) = (strategy.group_tile(), problem.operands());
        let panels = |index: usize, shape| Panels {
            dtype: operands[index].dtype,
            shape,
            contiguous: operands[index].contiguous(),
        };
        let part_width = panels(2, [WGMMA_ROWS, width]).line_elements();
        let mut plan = Self {
            panels: [panels(0, [height, K_STEP]), panels(1, [K_STEP, width]), panels(2, [WGMMA_ROWS, part_width])],
            stages: strategy.stages,
            consumers: strategy.group[0],
            c_buffers: 0,
        };
        if strategy.access[2] == Access::Block {
            let fitting = SHARED_BYTES.saturating_sub(plan.bytes()) / (plan.consumers * plan.panels[2].bytes());
            plan.c_buffers = fitting.max(2).min(width / part_width);
        }
        plan
    }

    fn stage_bytes(&self) -> u32 {
        self.panels[0].bytes() + self.panels[1].bytes()
    }

    fn c_offset(&self) -> u32 {
        self.stages * self.stage_bytes()
    }

    fn scratch_offset(&self) -> u32 {
        self.c_offset() + self.consumers * self.c_buffers * self.panels[2].bytes()
    }

    fn barriers_offset(&self) -> u32 {
        self.scratch_offset() + SLOT_BYTES
    }

    pub fn bytes(&self) -> u32 {
        self.barriers_offset() + 2 * self.stages * MBARRIER_BYTES
    }
}

pub(super) fn emit(b: &mut Builder, gemm: &Gemm) {
    let plan = SharedPlan::new(&gemm.problem, &gemm.strategy);
    let workspace = b.parameter(Parameter { name: "workspace", dtype: DataType::U64, is_pointer: true });
    let group_id = b.builtin(Builtin::GroupId(0));
    let group_id = b.cast(DataType::U64, group_id);
    let slot = b.mad(group_id, SLOT_BYTES, workspace);
    let shared = b.shared_memory(plan.bytes());
    let full = b.add(shared, plan.barriers_offset());
    let group = Group {
        gemm,
        subgroup: b.builtin(Builtin::SubgroupId),
        maps: [0, 1, 2].map(|index| b.add(slot, index * TENSOR_MAP_BYTES)),
        shared,
        full,
        free: b.add(full, plan.stages * MBARRIER_BYTES),
        plan,
    };
    group.set_up(b);
    let is_consumer = b.compare(group.subgroup, Compare::Lt, group.plan.consumers);
    b.either(is_consumer, |b| group.consume(b), |b| group.produce(b));
}

/// A work-group. Its consumers come first, and then one warpgroup of producers.
struct Group<'a> {
    gemm: &'a Gemm,
    plan: SharedPlan,
    subgroup: Value,
    /// Of A, B and C.
    maps: [Value; 3],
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
    a: Value,
    b: Value,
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
    fn as_producer(&self, b: &mut Builder, index: u32, body: impl FnOnce(&mut Builder)) {
        let is_chosen = b.compare(self.subgroup, Compare::Eq, self.plan.consumers + index);
        b.when(is_chosen, body);
    }

    /// Three producers make a map each, while the fourth makes the barriers.
    fn set_up(&self, b: &mut Builder) {
        let (gemm, plan) = (self.gemm, &self.plan);
        for (index, view) in [gemm.a, gemm.b, gemm.c].into_iter().enumerate().take(2 + usize::from(plan.c_buffers > 0))
        {
            self.as_producer(b, index as u32, |b| {
                let scratch = b.add(self.shared, plan.scratch_offset() + index as u32 * TENSOR_MAP_BYTES);
                b.hopper(MakeMap { map: self.maps[index], scratch, view, panels: plan.panels[index] });
            });
        }
        self.as_producer(b, 3, |b| {
            b.hopper(InitBarriers { first: self.full, count: plan.stages, arrivals: 1 });
            b.hopper(InitBarriers { first: self.free, count: plan.stages, arrivals: plan.consumers });
        });
        b.hopper(SyncGroup);
    }

    /// Runs `body` for each k step of a tile, on the cursor's next stages.
    fn for_each_step(&self, b: &mut Builder, cursor: Cursor, body: impl FnOnce(&mut Builder, Value, Stage)) {
        b.repeat(0, self.gemm.k, K_STEP, |b, k| {
            let (index, parity) = (b.read(cursor.stage), b.read(cursor.parity));
            let a = b.mad(index, self.plan.stage_bytes(), self.shared);
            let [full, free] = [self.full, self.free].map(|first| b.mad(index, MBARRIER_BYTES, first));
            let stage = Stage { a, b: b.add(a, self.plan.panels[0].bytes()), full, free, parity };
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

    fn produce(&self, b: &mut Builder) {
        let (gemm, [a_panels, b_panels, _]) = (self.gemm, self.plan.panels);
        b.hopper(SetRegisters(PRODUCER_REGISTERS));
        self.as_producer(b, 0, |b| {
            // Every stage starts free.
            let cursor = Cursor::new(b, 1);
            schedule::for_each_tile(b, gemm, |b, [row, col]| {
                self.for_each_step(b, cursor, |b, k, stage| {
                    let (barrier, [a_map, b_map, _]) = (stage.full, self.maps);
                    b.hopper(Wait { barrier: stage.free, parity: stage.parity });
                    b.hopper(Arrive { barrier, bytes: self.plan.stage_bytes() });
                    let (a_place, b_place) = (Place::new(gemm.a, [row, k]), Place::new(gemm.b, [k, col]));
                    b.hopper(TmaLoad { dst: a_panels.at(stage.a), map: a_map, from: a_place, barrier });
                    b.hopper(TmaLoad { dst: b_panels.at(stage.b), map: b_map, from: b_place, barrier });
                });
            });
        });
    }

    fn consume(&self, b: &mut Builder) {
        b.hopper(SetRegisters(CONSUMER_REGISTERS));
        let cursor = Cursor::new(b, 0);
        schedule::for_each_tile(b, self.gemm, |b, [row, col]| {
            let acc = self.multiply(b, cursor);
            let row = b.mad(self.subgroup, WGMMA_ROWS, row);
            self.finish(b, acc, Place::new(self.gemm.c, [row, col]));
        });
        if self.plan.c_buffers > 0 {
            // Shared memory must outlive the copies that read it.
            b.hopper(WaitStores { pending: 0 });
        }
    }

    /// One wgmma stays in flight, so a stage is freed during the step after its own.
    fn multiply(&self, b: &mut Builder, cursor: Cursor) -> Tile {
        let [a_panels, b_panels, _] = self.plan.panels;
        // In either order of A, a warpgroup's rows are one run of bytes.
        let own_rows = Panels { shape: [WARPGROUP * WGMMA_ROWS, K_STEP], ..a_panels };
        let warpgroup = b.div(self.subgroup, WARPGROUP);
        let acc = b.tile(DataType::F32, wgmma_layout(b_panels.shape[Axis::Col]));
        b.fill(acc, 0);

        let previous = b.variable(self.free);
        let free_previous = |b: &mut Builder, depth: Value| {
            let has_previous = b.compare(depth, Compare::Gt, 0);
            b.when(has_previous, |b| {
                let barrier = b.read(previous);
                b.hopper(Arrive { barrier, bytes: 0 });
            });
        };
        self.for_each_step(b, cursor, |b, k, stage| {
            let a = own_rows.at(b.mad(warpgroup, own_rows.bytes(), stage.a));
            b.hopper(Wait { barrier: stage.full, parity: stage.parity });
            b.hopper(Wgmma { acc, a, b: b_panels.at(stage.b) });
            b.hopper(WaitWgmma { pending: 1 });
            free_previous(b, k);
            b.assign(previous, stage.free);
        });
        b.hopper(WaitWgmma { pending: 0 });
        free_previous(b, self.gemm.k);
        acc
    }

    /// Each subgroup stores its own rows, so none waits for another, and the last copies overlap the next tile.
    fn finish(&self, b: &mut Builder, acc: Tile, place: Place) {
        let (panels, buffers) = (self.plan.panels[2], self.plan.c_buffers);
        let columns = (0..self.gemm.strategy.tile[1]).step_by(panels.shape[1] as usize);
        let parts: Vec<_> = columns.map(|col| (b.part(acc, [0, col], panels.shape), place.moved([0, col]))).collect();
        if buffers == 0 {
            return epilogue::emit(b, self.gemm, &parts, Builder::store);
        }
        let first = b.add(self.shared, self.plan.c_offset());
        let own = b.mad(self.subgroup, buffers * panels.bytes(), first);
        epilogue::emit(b, self.gemm, &parts, |b, src, to| {
            let index = to.offset[1] / panels.shape[1];
            if index == 0 || index >= buffers {
                b.hopper(WaitStores { pending: if index == 0 { 0 } else { buffers - 1 } });
            }
            let buffer = panels.at(b.add(own, index % buffers * panels.bytes()));
            b.hopper(StoreShared { src, to: buffer });
            b.hopper(TmaStore { src: buffer, map: self.maps[2], to });
        });
    }
}

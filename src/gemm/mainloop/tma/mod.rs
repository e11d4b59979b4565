//! The tma and async main loops: producers fill a ring of stages in shared memory, and consumers multiply them.
//!
//! Each stage has two mbarriers, *full* and *free*. The ring runs on from tile to tile, so the next tile's operands
//! arrive during the epilogue. Loads past an edge give zeros, so there is no remainder code. Sizes are kernel arguments,
//! so a work-group of the tma loop first makes its own tensor maps, in its own slot of the workspace. The async loop
//! makes none and starts sooner.

mod consumer;
mod copies;
mod flush;
mod held;
mod plan;
mod producer;
mod recipe;
mod registers;
mod warps;

pub use plan::{Drain, Feed, Plan, REGISTER_FILE, SHARED_BYTES, SLOT_BYTES};
pub use recipe::{Engine, K_AXES, Recipe};

use crate::error::{Error, Result};
use crate::gemm::interface::Gemm;
use crate::gemm::schedule::Job;
use crate::gemm::{MainLoop, Problem, split};
use crate::ir::hopper::HopperOp::{Arrive, InitBarriers, MakeMap, SetRegisters, Wait};
use crate::ir::hopper::{MBARRIER_BYTES, Map, SharedMatrix, TENSOR_MAP_BYTES, WARPGROUP};
use crate::ir::{Builder, Builtin, Compare, Place, Value, Variable, View};
use crate::layout::Axis;
use crate::ptx::LANES;
use crate::types::DataType;

/// The loop whose rules of access hold for an operand. The tma loop moves one that it must change as the async loop does.
pub fn mover(problem: &Problem, main_loop: MainLoop, operand: usize) -> MainLoop {
    let is_changed = |recipe: Recipe| recipe.operands.get(operand).is_some_and(|staging| !staging.is_as_stored);
    if main_loop == MainLoop::Tma && Recipe::of(problem).is_ok_and(is_changed) { MainLoop::Async } else { main_loop }
}

pub(super) fn emit(b: &mut Builder, gemm: &Gemm) -> Result<()> {
    let recipe = Recipe::of(&gemm.problem).map_err(|cause| Error::Unsupported(cause.into()))?;
    let plan = Plan::new(&gemm.problem, recipe, &gemm.strategy);
    let shared = b.shared_memory(plan.bytes());
    let [full, free, made] =
        [0, 1, 2].map(|index| b.add(shared, plan.barriers_offset() + index * plan.stages * MBARRIER_BYTES));
    let subgroup = b.builtin(Builtin::SubgroupId);
    let group = Group { gemm, subgroup, shared, full, free, made, plan };
    group.set_up(b);

    let [producer, consumer] = group.plan.registers.map(|count| {
        move |b: &mut Builder| {
            if count != gemm.strategy.registers {
                b.hopper(SetRegisters(count));
            }
        }
    });
    let is_consumer = b.compare(subgroup, Compare::Lt, group.plan.consumers);
    b.begin_if(is_consumer);
    consumer(b);
    group.consume(b)?;
    b.begin_else();
    producer(b);
    group.make_maps(b);
    group.produce(b);
    b.end_if();
    Ok(())
}

/// A work-group. Its consumers come first, and then one warpgroup of producers.
struct Group<'a> {
    /// In its first batch.
    gemm: &'a Gemm,
    plan: Plan,
    subgroup: Value,
    shared: Value,
    /// The first stage's barriers.
    full: Value,
    free: Value,
    /// The barrier of A's and B's maps, which that of C's follows.
    made: Value,
}

/// A subgroup's position in the ring.
#[derive(Clone, Copy)]
struct Cursor {
    stage: Variable,
    parity: Variable,
}

/// One k step of a job, and where its things are.
struct Step {
    /// Its first k, and how much of the job's k comes before that.
    k: Value,
    done: Value,
    turn: usize,
    stage: Value,
    operands: [SharedMatrix; 2],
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

fn view(gemm: &Gemm, operand: usize) -> View {
    [gemm.a, gemm.b, gemm.c][operand]
}

/// Where a job's part of A or B starts, at this k.
fn place(job: &Job, operand: usize, k: Value) -> Place {
    Place::new(view(job.gemm, operand), K_AXES[operand].pair(k, job.origin[operand]))
}

impl Group<'_> {
    fn has_map(&self, operand: usize) -> bool {
        self.plan.feeds.get(operand).map_or(self.plan.drain == Drain::Tma, |&feed| feed == Feed::Tma)
    }

    /// Whether the producers' lanes write any of a stage.
    fn has_lane_writes(&self) -> bool {
        self.plan.feeds != [Feed::Tma; 2] || !self.plan.sides.is_empty()
    }

    fn has_register_writes(&self) -> bool {
        self.plan.feeds.contains(&Feed::Registers) || !self.plan.sides.is_empty()
    }

    fn map_address(&self, b: &mut Builder, operand: usize) -> Value {
        let (gemm, group) = (self.gemm, b.builtin(Builtin::GroupId(0)));
        let first =
            split::workspace_bytes(&gemm.problem, &gemm.strategy) + operand as u64 * u64::from(TENSOR_MAP_BYTES);
        let (first, group) =
            (b.add(gemm.workspace.expect("maps have one"), first as i64), b.cast(DataType::U64, group));
        b.mad(group, SLOT_BYTES, first)
    }

    /// One map serves all batches.
    fn map(&self, b: &mut Builder, job: &Job, operand: usize) -> Map {
        let (elements, bytes) = (job.gemm.batch_offsets[operand], self.plan.panels[operand].dtype.bytes());
        let shift = (self.gemm.problem.batch_dims > 0).then(|| b.mul(elements, bytes));
        Map { address: self.map_address(b, operand), shift }
    }

    fn made_barrier(&self, b: &mut Builder, operand: usize) -> Value {
        b.add(self.made, operand as u32 / 2 * MBARRIER_BYTES)
    }

    fn wait_for_map(&self, b: &mut Builder, operand: usize) {
        let (barrier, parity) = (self.made_barrier(b, operand), b.s32(0));
        b.hopper(Wait { barrier, parity });
    }

    /// The lines of each panel that TMA moves. It is slow to fill lines with zeros, and rows of A and columns of B
    /// past the edge reach only sums that are never stored, so those of a matrix smaller than its tile are left out.
    fn moved_lines(&self, b: &mut Builder, operand: usize) -> Value {
        let panels = self.plan.panels[operand];
        let (across, all) = (panels.contiguous.other(), b.s32(panels.lines()));
        match (operand, across) {
            (0, Axis::Row) | (1, Axis::Col) => b.min(b[view(self.gemm, operand)].extent[across], all),
            _ => all,
        }
    }

    fn as_producer(&self, b: &mut Builder, index: u32, body: impl FnOnce(&mut Builder)) {
        let is_chosen = b.compare(self.subgroup, Compare::Eq, self.plan.consumers + index);
        b.when(is_chosen, body);
    }

    /// Each producer makes some of the barriers.
    fn set_up(&self, b: &mut Builder) {
        let plan = &self.plan;
        let maps = u32::from(self.has_map(0)) + u32::from(self.has_map(1));
        let fillers = maps.min(1)
            + u32::from(plan.feeds.contains(&Feed::Async)) * WARPGROUP * LANES
            + u32::from(self.has_register_writes()) * WARPGROUP;
        let barriers = [
            (self.full, plan.stages, fillers),
            (self.free, plan.stages, plan.consumers),
            (self.made, 1, maps),
            (self.made_barrier(b, 2), 1, self.has_map(2).into()),
        ];
        for (index, (first, count, arrivals)) in (0..).zip(barriers).filter(|(_, barrier)| barrier.2 > 0) {
            self.as_producer(b, index, |b| b.hopper(InitBarriers { first, count, arrivals }));
        }
        if plan.has_ones() {
            self.write_ones(b);
        }
        b.barrier();
    }

    /// The last three producers make a map each, while the first finds its first job.
    fn make_maps(&self, b: &mut Builder) {
        for operand in (0..3).filter(|&operand| self.has_map(operand)) {
            self.as_producer(b, 1 + operand as u32, |b| {
                let scratch = b.add(self.shared, self.plan.scratch_offset() + operand as u32 * TENSOR_MAP_BYTES);
                let (map, lines) = (self.map_address(b, operand), self.moved_lines(b, operand));
                let (view, panels) = (view(self.gemm, operand), self.plan.panels[operand]);
                b.hopper(MakeMap { map, scratch, view, panels, lines, is_shifted: self.gemm.problem.batch_dims > 0 });
                let barrier = self.made_barrier(b, operand);
                b.hopper(Arrive { barrier, bytes: None });
            });
        }
    }

    /// Runs `body` for each k step of a job, on the cursor's next stages. The loop has `turns` copies of it.
    fn for_each_step(
        &self,
        b: &mut Builder,
        job: &Job,
        cursor: Cursor,
        turns: u32,
        mut body: impl FnMut(&mut Builder, &Step),
    ) {
        let ([a_panels, b_panels, _], depth) = (self.plan.panels, self.gemm.strategy.tile[2]);
        let mut step = |b: &mut Builder, done: Value, turn: usize| {
            let (index, parity, k) = (b.read(cursor.stage), b.read(cursor.parity), b.add(done, job.depth.start));
            let stage = b.mad(index, self.plan.stage_bytes, self.shared);
            let [full, free] = [self.full, self.free].map(|first| b.mad(index, MBARRIER_BYTES, first));
            let operands = [a_panels.at(stage), b_panels.at(b.add(stage, a_panels.bytes()))];
            body(b, &Step { k, done, turn, stage, operands, full, free, parity });

            let (next, first, flipped) = (b.add(index, 1), b.s32(0), b.xor(parity, 1));
            let wraps = b.eq(next, self.plan.stages);
            let (next, parity) = (b.select(wraps, first, next), b.select(wraps, flipped, parity));
            b.assign(cursor.stage, next);
            b.assign(cursor.parity, parity);
        };
        b.repeat(0, job.depth.length, turns * depth, |b, first| {
            step(b, first, 0);
            for turn in 1..turns {
                let done = b.add(first, turn * depth);
                let has_more = b.compare(done, Compare::Lt, job.depth.length);
                b.when(has_more, |b| step(b, done, turn as usize));
            }
        });
    }
}

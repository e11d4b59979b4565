//! The cost model of every target: `launch + waves × (max(compute, memory) + fix-up)`, in core clocks.

use crate::gemm::{Problem, Sizes, Strategy};

/// A device. A *core* is an Xe-core or a multiprocessor: what one work-group runs on.
pub(super) struct Machine {
    pub cores: f32,
    pub launch_cycles: f32,
    /// From the shared cache to one core.
    pub cache_bytes_per_clock: f32,
    /// From memory to the whole device.
    pub memory_bytes_per_clock: f32,
}

/// One work-group of a strategy.
pub(super) struct Group {
    /// How many fit on a core at once.
    pub resident: f32,
    /// The time that one k step takes of the core's busiest unit.
    pub step_cycles: f32,
    /// The time of one k step when the core is otherwise idle.
    pub step_latency: f32,
    /// The time before the first step and after the last.
    pub fix_up_cycles: f32,
}

/// The bytes that a work-group's k step loads of A and B together.
pub(super) fn step_bytes(problem: &Problem, sizes: &Sizes, strategy: &Strategy) -> f32 {
    let [height, width] = strategy.group_tile().map(i64::from);
    let [a, b] = [problem.a, problem.b].map(|operand| i64::from(strategy.tile[2] * operand.dtype.bits()));
    (height.min(sizes.m) * a + width.min(sizes.n) * b) as f32 / 8.0
}

pub(super) fn cycles(machine: &Machine, group: &Group, problem: &Problem, sizes: &Sizes, strategy: &Strategy) -> f32 {
    let count = |extent: i64, step: u32| (extent as u32).div_ceil(step) as f32;
    let [height, width] = strategy.group_tile();
    let per_core = (count(sizes.m, height) * count(sizes.n, width) / machine.cores).ceil();
    let waves = (per_core / group.resident).ceil();

    let cache_cycles = step_bytes(problem, sizes, strategy) / machine.cache_bytes_per_clock;
    let step = (per_core * group.step_cycles.max(cache_cycles)).max(waves * group.step_latency);
    let compute = count(sizes.k, strategy.tile[2]) * step;

    let [m, n, k] = [sizes.m, sizes.n, sizes.k].map(|extent| extent as f32);
    let [a, b, c] = problem.operands().map(|operand| operand.dtype.bits() as f32 / 8.0);
    let memory = (m * k * a + k * n * b + m * n * c) / machine.memory_bytes_per_clock;

    // Units never overlap perfectly, so the idler one still counts a little. That also breaks ties sensibly.
    let overlapped =
        compute.max(memory) + 0.05 * (compute.min(memory) + count(sizes.k, strategy.tile[2]) * per_core * cache_cycles);
    machine.launch_cycles + overlapped + waves * group.fix_up_cycles
}

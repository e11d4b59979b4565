//! What a launch of the tma or async loop takes, in clocks.

use crate::gemm::mainloop::tma::{Drain, Engine, Feed, Plan};
use crate::gemm::{Problem, Sizes, Strategy};
use crate::target::Target;

/// One strategy on one problem, with any split.
pub(super) struct Model {
    pub tiles: u64,
    cores: u64,
    groups: u64,
    steps: u64,
    start: f32,
    step: f32,
    step_latency: f32,
    memory: f32,
    finish: f32,
    sum_bytes: f32,
}

impl Model {
    pub fn new(target: &Target, problem: &Problem, sizes: &Sizes, plan: &Plan, strategy: &Strategy) -> Self {
        let ([height, width], k) = (strategy.group_tile(), strategy.tile[2]);
        let count = |extent: i64, step: u32| (extent as u64).div_ceil(step.into());
        let tiles = (count(sizes.m, height) * count(sizes.n, width)).saturating_mul(sizes.batch_count() as u64);
        let [a, b, c] = problem.operands().map(|operand| operand.dtype.bits() as f32 / 8.0);
        let [m, n, depth, batches] = [sizes.m, sizes.n, sizes.k, sizes.batch_count()].map(|size| size as f32);
        let (h, w, k_bytes) = (height as f32, width as f32, (k * plan.recipe.bytes()) as f32);
        let math = match plan.recipe.engine {
            Engine::Wgmma => (h.max(64.0) * w / 4096.0).max((h.max(64.0) * (1.0 + w / 64.0)) / 128.0) * k_bytes,
            Engine::Warp => h * w * k as f32 / 110.0,
        };
        let loading = (h.min(m) * a + w.min(n) * b) * k as f32 / 52.0;
        let through =
            |index: usize| if plan.feeds[index] == Feed::Registers { [h, w][index] * k as f32 / 16.0 } else { 0.0 };
        let feeding = through(0) + through(1);
        Self {
            tiles,
            cores: target.eu_count.into(),
            groups: strategy.persistent.into(),
            steps: count(sizes.k, k),
            start: if plan.feeds.contains(&Feed::Tma) { 7000.0 } else { 5000.0 },
            step: math.max(loading).max(feeding) * if plan.feeds.contains(&Feed::Async) { 1.1 } else { 1.0 }
                + 0.05 * loading,
            step_latency: (1200.0 / (plan.stages - 1) as f32).max(160.0) + if feeding > 0.0 { 600.0 } else { 0.0 },
            memory: batches * (m * depth * a + depth * n * b + m * n * c) / (13.0 * target.eu_count as f32),
            finish: 400.0 + h * w * c / if plan.drain == Drain::Tma { 48.0 } else { 32.0 },
            sum_bytes: h * w * 4.0,
        }
    }

    pub fn cycles(&self, split: u32) -> f32 {
        let split = u64::from(split);
        let groups = self.groups.min(self.tiles.saturating_mul(split)).max(1);
        let (rounds, cut) = (self.tiles / groups, self.tiles % groups);
        let run = (cut * split).div_ceil(groups);
        let steps = rounds as f32 * self.steps as f32 + (run * self.steps.div_ceil(split)) as f32;
        let streaming = steps * (groups.div_ceil(self.cores) as f32 * self.step).max(self.step_latency);
        let exchange = if run > 0 && run < split {
            2000.0 + (1 + split.div_ceil(run)) as f32 * self.sum_bytes / 48.0
        } else {
            0.0
        };
        let overlapped = streaming.max(self.memory) + 0.1 * streaming.min(self.memory);
        self.start + overlapped + (rounds + run.min(1)) as f32 * self.finish + exchange + split as f32
    }
}

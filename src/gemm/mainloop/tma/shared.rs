//! What a work-group keeps in shared memory: the stages, each consumer's buffers for C, and then the small things.

use super::SLOT_BYTES;
use crate::gemm::{Problem, Strategy};
use crate::ir::Access;
use crate::ir::hopper::{MBARRIER_BYTES, Panels, WGMMA_ROWS};

/// The most that one work-group may have (CUDA programming guide, compute capability 9.0).
pub const SHARED_BYTES: u32 = 227 << 10;

pub struct SharedPlan {
    /// A stage of A, a stage of B, and the part of C that a subgroup stores at a time.
    pub panels: [Panels; 3],
    pub stages: u32,
    pub consumers: u32,
    /// For each consumer; 0 if C is stored from registers.
    pub c_buffers: u32,
}

impl SharedPlan {
    /// For a row-major C. Buffers for C take what the stages leave.
    pub fn new(problem: &Problem, strategy: &Strategy) -> Self {
        let ([height, width], k, operands) = (strategy.group_tile(), strategy.tile[2], problem.operands());
        let panels = |index: usize, shape| Panels {
            dtype: operands[index].dtype,
            shape,
            contiguous: operands[index].contiguous(),
        };
        let part_width = panels(2, [WGMMA_ROWS, width]).line_elements();
        let mut plan = Self {
            panels: [panels(0, [height, k]), panels(1, [k, width]), panels(2, [WGMMA_ROWS, part_width])],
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

    pub fn stage_bytes(&self) -> u32 {
        self.panels[0].bytes() + self.panels[1].bytes()
    }

    pub fn c_offset(&self) -> u32 {
        self.stages * self.stage_bytes()
    }

    /// Where the tensor maps are put together.
    pub fn scratch_offset(&self) -> u32 {
        self.c_offset() + self.consumers * self.c_buffers * self.panels[2].bytes()
    }

    pub fn barriers_offset(&self) -> u32 {
        self.scratch_offset() + SLOT_BYTES
    }

    pub fn bytes(&self) -> u32 {
        self.barriers_offset() + 2 * self.stages * MBARRIER_BYTES
    }
}

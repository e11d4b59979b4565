//! Multiplies the stages where wgmma cannot: each warp loads its operands, for FMAs on f32 or `mma.sync` on f64.

use super::{Cursor, Group, K_AXES};
use crate::error::Result;
use crate::gemm::schedule::Job;
use crate::ir::hopper::HopperOp::{Arrive, Fma, LoadShared, Publish};
use crate::ir::{Builder, MmaLayouts, Tile, Value};
use crate::ptx;
use crate::types::DataType::F32;

/// The columns of an accumulator. Only so much of B is in registers at once.
const STRIP: u32 = 32;

impl Group<'_> {
    /// Of one product: all of a warp's rows, a strip of its columns, and as much of k as one load can bring a lane.
    pub(super) fn warp_layouts(&self) -> Result<MmaLayouts> {
        let (rows, operands) = (self.gemm.strategy.tile[0], self.plan.recipe.operands);
        match operands[0].dtype {
            F32 => Ok(ptx::fma_layouts([rows, STRIP], [0, 1].map(|index| operands[index].contiguous == K_AXES[index]))),
            dtype => ptx::mma_layouts(dtype, [rows, STRIP, 8]),
        }
    }

    pub(super) fn multiply_in_warps(
        &self,
        b: &mut Builder,
        job: &Job,
        cursor: Cursor,
        layouts: MmaLayouts,
        seat: [Value; 2],
    ) -> Vec<(Tile, [u32; 2])> {
        let (tile, dtype) = (self.gemm.strategy.tile, self.plan.recipe.operands[0].dtype);
        let strips: Vec<_> =
            (0..tile[1] / STRIP).map(|index| (b.tile(dtype, layouts.acc), [0, index * STRIP])).collect();
        strips.iter().for_each(|&(acc, _)| b.fill(acc, 0));
        self.for_each_step(b, job, cursor, 1, |b, step| {
            let [rows, cols] = [0, 1].map(|index| {
                let whole = step.operands[index];
                let spacing = whole.panels.offset_bytes(K_AXES[index].pair(0, tile[index]));
                whole.panels.at(b.mad(seat[index], spacing, whole.address))
            });
            self.wait_until_full(b, step);
            for depth in (0..tile[2]).step_by(layouts.a.shape()[1] as usize) {
                let left = b.tile(dtype, layouts.a);
                b.hopper(LoadShared { dst: left, from: rows.moved([0, depth]) });
                for &(acc, [_, col]) in &strips {
                    let right = b.tile(dtype, layouts.b);
                    b.hopper(LoadShared { dst: right, from: cols.moved([depth, col]) });
                    if dtype == F32 { b.hopper(Fma { acc, a: left, b: right }) } else { b.mma(acc, left, right) }
                }
            }
            // Without the fence, TMA can overwrite the stage before loads that are queued have read it.
            b.hopper(Publish);
            b.hopper(Arrive { barrier: step.free, bytes: None });
        });
        strips
    }
}

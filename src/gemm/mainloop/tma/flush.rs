//! Multiplies a stage a short depth at a time, and adds each product to the sums after its zero points and scales.
//!
//! `Σ (a - za)(b - zb) = Σ ab - zb Σ a - za (Σ b - zb · depth)`, and the tensor cores give `Σ a` and `Σ b` as products
//! with ones, already in the lanes that need them. While one warpgroup adds, the other's wgmma runs.

use super::plan::ONES;
use super::{Group, K_AXES, Step};
use crate::gemm::{Role, Side};
use crate::ir::hopper::HopperOp::{Arrive, LoadShared, Publish, StoreShared, SyncLanes, WaitWgmma, Wgmma};
use crate::ir::hopper::{Panels, SharedMatrix, WARPGROUP, WGMMA_ROWS, wgmma_layout};
use crate::ir::{Builder, Compare, Tile, Value};
use crate::layout::{Axis, Layout};
use crate::ptx::LANES;
use crate::types::DataType::{F32, S32, U32};

/// The columns whose zero points and scales are in registers at once.
const SIDE_COLUMNS: u32 = 16;

/// What the tensor cores have summed of one block's columns.
struct Products {
    ab: Tile,
    /// If the other operand has zero points.
    a: Option<Tile>,
    b: Option<Tile>,
    /// Of the first sum, in the work-group's tile less the subgroup's own rows; and which flush of the step it is.
    corner: [u32; 2],
    flush: u32,
    /// How much of its depth lies within k.
    inside: Value,
}

impl Group<'_> {
    pub(super) fn write_ones(&self, b: &mut Builder) {
        let is_chosen = b.compare(self.subgroup, Compare::Lt, WARPGROUP);
        b.when(is_chosen, |b| {
            let (bytes, first) = (ONES.bytes() / WARPGROUP, b.add(self.shared, self.plan.ones_offset()));
            let words = Panels { dtype: U32, shape: [bytes / (4 * LANES), LANES], contiguous: Axis::Col };
            let src = b.tile(U32, Layout::dense(&[(Axis::Col, LANES), (Axis::Row, words.shape[0])]));
            b.fill(src, 0x0101_0101);
            let to = words.at(b.mad(self.subgroup, bytes, first));
            b.hopper(StoreShared { src, to });
            b.hopper(Publish);
        });
    }

    pub(super) fn multiply_and_flush(&self, b: &mut Builder, step: &Step, blocks: &[(Tile, [u32; 2])], depth: u32) {
        let ([_, n, k], width, recipe) = (self.gemm.strategy.tile, self.plan.flush_width, &self.plan.recipe);
        let (own_rows, ones) = (self.own_rows(b, step), b.add(self.shared, self.plan.ones_offset()));
        let ones_across = Panels { shape: [ONES.shape[1], ONES.shape[0]], contiguous: Axis::Row, ..ONES };
        let sum_type = if recipe.operands[0].dtype.is_int() { S32 } else { F32 };
        let product = |b: &mut Builder, width, [left, right]: [SharedMatrix; 2]| {
            let acc = b.tile(sum_type, wgmma_layout(width));
            b.hopper(Wgmma { acc, a: left, b: right, depth, overwrites: true });
            acc
        };
        let [has_a_zero_points, has_b_zero_points] = recipe.operands.map(|staging| staging.flushed[0].is_some());
        let (has_sides, mut left) = (!self.plan.sides.is_empty(), k / depth * blocks.len() as u32 * (n / width));

        self.wait_until_full(b, step);
        for flush in 0..k / depth {
            let first = b.add(step.k, flush * depth);
            let rest = b.sub(self.gemm.k, first);
            let rest = b.max(rest, 0);
            let inside = b.min(rest, depth);
            for &(acc, [row, _]) in blocks {
                let rows = own_rows.moved([row, flush * depth]);
                let a = has_b_zero_points.then(|| product(b, WGMMA_ROWS, [rows, ones_across.at(ones)]));
                for col in (0..n).step_by(width as usize) {
                    let cols = step.operands[1].moved([flush * depth, col]);
                    let b_sums = has_a_zero_points.then(|| product(b, width, [ONES.at(ones), cols]));
                    let ab = product(b, width, [rows, cols]);
                    b.hopper(WaitWgmma { pending: 0 });
                    left -= 1;
                    if left == 0 && !has_sides {
                        b.hopper(Arrive { barrier: step.free, bytes: None });
                    }
                    self.add(b, step, acc, &Products { ab, a, b: b_sums, corner: [row, col], flush, inside });
                }
            }
        }
        if has_sides {
            b.hopper(SyncLanes);
            b.hopper(Arrive { barrier: step.free, bytes: None });
        }
    }

    /// The lanes' values of a side: for their two rows, or for each of their columns among [`SIDE_COLUMNS`].
    fn side_values(&self, b: &mut Builder, step: &Step, side: Side, flush: u32, first: u32) -> Option<Vec<Value>> {
        let staged = self.plan.sides.iter().find(|staged| staged.side == side)?;
        let (along, extent) = (K_AXES[staged.operand].other(), self.gemm.strategy.group_tile()[staged.operand]);
        let mut address = b.add(step.stage, staged.offset);
        let layout = match along {
            Axis::Row => {
                // Warps past a thin tile's rows read any.
                let block = b.rem_index(self.subgroup, extent / WGMMA_ROWS);
                address = b.mad(block, 4 * WGMMA_ROWS, address);
                Layout::new(&[(8, 4), (2, LANES)], &[(4, 1)])
            }
            Axis::Col => Layout::new(&[(8, 4)], &[(2, LANES), (4, 1), (SIDE_COLUMNS / 8, 2 * LANES)]),
        };
        let dst = b.tile(staged.panels.dtype, layout);
        b.hopper(LoadShared { dst, from: staged.panels.at(address).moved(along.pair(flush * extent + first, 0)) });
        Some((0..layout.span()).step_by(LANES as usize).map(|slot| b.read_tile(dst, slot, LANES)).collect())
    }

    fn add(&self, b: &mut Builder, step: &Step, acc: Tile, products: &Products) {
        let &Products { ab, corner: [row, col], flush, inside, .. } = products;
        let sides = |b: &mut Builder, role, first| {
            [Side::ZeroPoints(role), Side::Scales(role)].map(|side| self.side_values(b, step, side, flush, first))
        };
        let [za, sa] = sides(b, Role::A, row);
        let layout = b[ab].layout;
        let read = |b: &mut Builder, tile: Tile, at| b.read_tile(tile, b[tile].layout.slot(at), LANES);
        // A scale that a whole product shares is read once, and so multiplied by each row's once.
        let scale_group = self.gemm.problem.b.scales.map_or(1, |scales| scales.group[Axis::Col]);
        let (is_shared, mut first_scales) = (scale_group.is_multiple_of(layout.shape()[1]), None);

        for first in (0..layout.shape()[1]).step_by(SIDE_COLUMNS as usize) {
            let [zb, sb] = sides(b, Role::B, col + first);
            let sb = if is_shared { first_scales.get_or_insert(sb).clone() } else { sb };
            for (j, offset) in (0..SIDE_COLUMNS).filter(|offset| offset % 8 < 2).enumerate() {
                let zb = zb.as_ref().map(|values| values[j]);
                let b_sum = products.b.map(|sums| {
                    let sum = read(b, sums, [0, first + offset]);
                    zb.map_or(sum, |zb| less_product(b, sum, [zb, inside]))
                });
                for (i, at) in [[0, first + offset], [8, first + offset]].into_iter().enumerate() {
                    let mut term = read(b, ab, at);
                    if let Some((zb, sums)) = zb.zip(products.a) {
                        let a_sum = read(b, sums, [at[0], 0]);
                        term = less_product(b, term, [zb, a_sum]);
                    }
                    if let Some((za, b_sum)) = za.as_ref().zip(b_sum) {
                        term = less_product(b, term, [za[i], b_sum]);
                    }
                    let scales = [
                        sa.as_ref().map(|values| values[i]),
                        sb.as_ref().map(|values| values[if is_shared { 0 } else { j }]),
                    ];
                    let scale = scales.into_iter().flatten().reduce(|sa, sb| b.mul(sa, sb));
                    let slot = b[acc].layout.slot([at[0], col + at[1]]);
                    let so_far = b.read_tile(acc, slot, LANES);
                    let total = match scale {
                        Some(scale) => {
                            let term = if b[term].dtype == F32 { term } else { b.cast(F32, term) };
                            b.fma(term, scale, so_far)
                        }
                        None => b.add(so_far, term),
                    };
                    b.write_tile(acc, slot, total);
                }
            }
        }
    }
}

fn less_product(b: &mut Builder, sum: Value, [left, right]: [Value; 2]) -> Value {
    let negated = b.neg(right);
    b.mad(left, negated, sum)
}

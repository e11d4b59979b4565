//! Products of tiles of any type and layout, in terms of those that a back end has.

use super::emit::Emitter;
use crate::error::{Result, unsupported};
use crate::ir::*;
use crate::layout::Axis;
use crate::types::DataType::*;

impl Emitter<'_> {
    /// The layouts of the least product that the back end has and that contains this one.
    pub(super) fn product_layouts(&self, a: Tile, b: Tile) -> Result<MmaLayouts> {
        let Multiplier { input, depth } = (self.products.multiplier)(self.target, self[a].dtype.unpacked());
        let [[m, k], [_, n]] = [a, b].map(|tile| self[tile].layout.shape());
        let exact = (!m.is_power_of_two()).then(|| (self.products.layouts)(self.target, input, [m, n, k]).ok());
        if let Some(exact) = exact.flatten().filter(|exact| exact.a == self[a].layout) {
            return Ok(exact);
        }
        let [m, n, k] = [m, n, k].map(u32::next_power_of_two);
        let layouts = |[rows, cols]: [u32; 2]| {
            (self.products.layouts)(self.target, input, [m.max(rows), n.max(cols), k.max(depth)])
        };
        [[1, 8], [1, 16], [4, 8]].into_iter().find_map(|least| layouts(least).ok()).map_or_else(|| layouts([16, 8]), Ok)
    }

    /// Whether the back end takes a product's tiles as they are.
    fn is_as_multiplied(&self, [acc, a, b]: [Tile; 3]) -> bool {
        let ([m, n], [k, _]) = (self[acc].layout.shape(), self[b].layout.shape());
        let given = MmaLayouts { a: self[a].layout, b: self[b].layout, acc: self[acc].layout };
        self.is_native(&Op::Mma { acc, a, b })
            && (self.products.layouts)(self.target, self[b].dtype, [m, n, k]).ok() == Some(given)
    }

    fn new_tile(&mut self, dtype: DataType, layout: Layout) -> Tile {
        let storage = Tile(self.tiles.len() as u32, self.owner);
        self.kernel.tiles.push(TileInfo { dtype, layout, storage, first_slot: 0 });
        storage
    }

    /// Where the hardware cannot scale, the elements are scaled as `f32`.
    pub(super) fn multiply_scaled(&mut self, acc: Tile, [a, b]: [Tile; 2], scales: [Option<Tile>; 2]) -> Result<()> {
        let (sides, [rows, k]) = ([(a, Axis::Col), (b, Axis::Row)], self[a].layout.shape());
        let has_whole_blocks = sides.iter().zip(scales).all(|(&(_, along_k), scales)| {
            scales
                .map(|tile| self[tile].layout)
                .is_none_or(|layout| layout.is_binary() && [1, k / SCALED_DEPTH].contains(&layout.shape()[along_k]))
        });
        if self.target.scales_products(self[a].dtype)
            && rows >= 8
            && has_whole_blocks
            && self.is_as_multiplied([acc, a, b])
        {
            self.push(Op::ScaledMma { acc, a, b, scales });
            return Ok(());
        }
        let [a, b] = [0, 1].map(|index| {
            let ((factor, along_k), scales) = (sides[index], scales[index].map(|tile| self.snapshot(tile, F32)));
            let (elements, shape) = (self.snapshot(factor, F32), self[factor].layout.shape());
            let layout = Layout::dense(&[(Axis::Col, shape[1]), (Axis::Row, shape[0])]);
            let scaled = self.new_tile(F32, layout);
            for (slot, length) in self.runs_to_write(scaled) {
                let places = || (slot..slot + length).map(|slot| layout.position(slot));
                let mut run = self.pick(&places().map(|at| elements.at(at)).collect::<Vec<_>>());
                if let Some(scales) = &scales {
                    let group =
                        |at: [u32; 2]| along_k.pair(at[along_k] * scales.shape[along_k] / k, at[along_k.other()]);
                    let factors = self.pick(&places().map(|at| scales.at(group(at))).collect::<Vec<_>>());
                    run = self.mul(run, factors);
                }
                self.write_tile(scaled, slot, run, length);
            }
            scaled
        });
        self.multiply(acc, a, b)
    }

    pub(super) fn multiply(&mut self, acc: Tile, a: Tile, b: Tile) -> Result<()> {
        let (layouts, is_native) = (self.product_layouts(a, b)?, self.is_native(&Op::Mma { acc, a, b }));
        if let Some(layout) = [layouts.acc, layouts.a, layouts.b].iter().find(|layout| layout.span() > MAX_TILE_SLOTS) {
            unsupported!("a product needs a tile in the layout {layout}, which has over {MAX_TILE_SLOTS} slots");
        }
        if self[b].dtype.bits() < 8 && self.is_as_multiplied([acc, a, b]) {
            self.push(Op::Mma { acc, a, b });
            return Ok(());
        }
        let [a_type, b_type] =
            [a, b].map(|tile| (self.products.multiplier)(self.target, self[tile].dtype.unpacked()).input);
        let wanted = [(acc, self[acc].dtype, layouts.acc), (a, a_type, layouts.a), (b, b_type, layouts.b)];
        let mut operands = [acc, a, b];
        for (operand, (src, dtype, layout)) in operands.iter_mut().zip(wanted) {
            if !is_native || (self[src].dtype, self[src].layout) != (dtype, layout) {
                *operand = self.new_tile(dtype, layout);
                self.resize(*operand, src)?;
            }
        }
        let [sum, a, b] = operands;
        self.push(Op::Mma { acc: sum, a, b });
        if sum == acc { Ok(()) } else { self.resize(acc, sum) }
    }

    /// Converts what two tiles have in common, and fills the rest of `dst` with zeros.
    fn resize(&mut self, dst: Tile, src: Tile) -> Result<()> {
        if self[dst].layout.shape() == self[src].layout.shape() {
            return self.tile_op(Op::Convert { dst, src });
        }
        let (snapshot, zero) = (self.snapshot(src, self[dst].dtype), self.constant(self[dst].dtype, 0));
        let is_inside = |at: [u32; 2]| Axis::BOTH.iter().all(|&axis| at[axis] < snapshot.shape[axis]);
        self.assemble(dst, |at| if is_inside(at) { snapshot.at(at) } else { (zero, 0) });
        Ok(())
    }
}

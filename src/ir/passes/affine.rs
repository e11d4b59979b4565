//! 4-bit tiles and [`Op::Affine`]: when Xe takes them as they are, and what they are in terms of vectors.

use super::emit::Emitter;
use super::native::WARP;
use super::tiles::Snapshot;
use super::vectors::Element;
use crate::ir::*;
use crate::layout::corners;
use crate::types::DataType::*;

impl Emitter<'_> {
    /// Whether Xe's regions can follow the tile, and its moves convert it in any order.
    fn is_binary(&self, tile: Tile) -> bool {
        self.target.xe().is_some() && self[tile].layout.is_binary() && self[tile].dtype != E8M0
    }

    pub(super) fn unpacks_natively(&self, dst: Tile, src: Tile) -> bool {
        let (to, from) = (&self[dst], &self[src]);
        let holds_all = matches!((to.dtype, from.dtype), (F32 | Tf32 | F16 | Bf16, _) | (S8 | S16 | S32, S4 | U4));
        (holds_all || (to.dtype, from.dtype) == (U8, U4))
            && self.is_binary(dst)
            && self.is_binary(src)
            && (to.layout.shape(), to.layout.span()) == (from.layout.shape(), from.layout.elements())
            && to.storage != from.storage
    }

    pub(super) fn is_affine_native(&self, dst: Tile, sources: [Option<Source>; 3]) -> bool {
        if let [Some(Source::Tile(src)), None, Some(Source::Scalar(addend))] = sources
            && self[src].dtype.bits() < 8
        {
            return self[addend].constant.is_some() && self[addend].dtype == F32 && self.unpacks_natively(dst, src);
        }
        let to = &self[dst];
        let suits = |source: Source| match source {
            Source::Scalar(value) => matches!(self[value].dtype, F32 | S32),
            Source::Tile(tile) => {
                let from = &self[tile];
                let is_in_step = (to.layout, to.first_slot) == (from.layout, from.first_slot);
                self.is_binary(tile)
                    && matches!(from.dtype, F32 | F16 | Bf16 | S32 | S16 | S8 | U8)
                    && (to.storage != from.storage || is_in_step)
            }
        };
        self.is_binary(dst) && matches!(to.dtype, F32 | F16 | Bf16 | S32) && sources.into_iter().flatten().all(suits)
    }

    pub(super) fn affine(&mut self, dst: Tile, sources: [Option<Source>; 3]) {
        let TileInfo { dtype, layout, .. } = self[dst];
        let math = if matches!(dtype, S32 | F64) { dtype } else { F32 };
        let snapshots = sources.map(|source| {
            source.map(|source| match source {
                Source::Tile(tile) => self.snapshot(tile, math),
                Source::Scalar(value) => Snapshot { shape: [1, 1], elements: vec![(self.cast(math, value), 0)] },
            })
        });
        for (slot, length) in self.runs_to_write(dst) {
            let places: Vec<_> = (slot..slot + length).map(|slot| layout.position(slot)).collect();
            let picked = snapshots.each_ref().map(|snapshot| {
                let elements: Vec<Element> =
                    places.iter().map(|&at| Some(snapshot.as_ref()?.at(at))).collect::<Option<_>>()?;
                Some(self.pick(&elements))
            });
            let result = match picked {
                [Some(a), Some(b), Some(c)] => self.fma(a, b, c),
                [Some(a), Some(b), None] => self.mul(a, b),
                [Some(a), None, Some(c)] => self.add(a, c),
                [a, ..] => a.expect("the first source is always there"),
            };
            let result = self.cast(dtype, result);
            self.write_tile(dst, slot, result, length);
        }
    }

    /// Reads the bytes that hold a 4-bit tile, and decodes each run of them as its low and as its high nibbles.
    pub(super) fn snapshot_nibbles(&mut self, src: Tile, dtype: DataType) -> Snapshot {
        let TileInfo { layout, storage, first_slot, .. } = self[src];
        let runs = self[storage].runs(WARP);
        let mut decoded: Vec<Option<[Value; 2]>> = vec![None; runs.len()];
        let element = |at| {
            let (byte, half) = ((first_slot + layout.slot(at)) / 2, layout.slot(at) % 2);
            let index = runs.partition_point(|run| run.0 <= byte) - 1;
            let (slot, length) = runs[index];
            let halves = decoded[index].get_or_insert_with(|| {
                let bytes = self.read_tile(storage, slot, length);
                let bytes = self.wrap(S32, bytes);
                [28, 24].map(|shift| {
                    let top = self.shl(bytes, shift);
                    let value = self.top_nibble(self[src].dtype, top);
                    self.cast(dtype, value)
                })
            });
            (halves[half as usize], byte - slot)
        };
        Snapshot { shape: layout.shape(), elements: corners(layout.shape(), [1, 1]).map(element).collect() }
    }

    /// The value of the highest four bits of an `s32`.
    fn top_nibble(&mut self, dtype: DataType, bits: Value) -> Value {
        if dtype.is_int() {
            let signed = self.shr(bits, 28);
            return if dtype == S4 { signed } else { self.and(signed, 0xf) };
        }
        // The exponent and mantissa go to the low end of f32's exponent, and a product corrects its bias.
        let (lowest, bias) = if dtype == F4E2M1 { (22, 1) } else { (23, 3) };
        let moved = self.shr(bits, 28 - lowest);
        let masked = self.and(moved, i128::from(i32::MIN) | 7 << lowest);
        let tiny = self.bitcast(F32, masked);
        self.mul(tiny, 2f32.powi(127 - bias))
    }
}

//! Random tiles, in random layouts, and the operations on them.

use super::{Maker, SLOT_BYTES};
use ngenrs::DataType::{self, *};
use ngenrs::ir::*;
use ngenrs::layout::{Axis, Layout};

/// Of the matrices in the input: what 2D block messages need.
const LINE_BYTES: u32 = 128;

impl Maker {
    fn tile_type(&mut self) -> DataType {
        if self.one_in(6) { F32 } else { self.pick(&self.types.clone()) }
    }

    fn layout(&mut self, shape: [u32; 2]) -> Layout {
        let mut blocks = Vec::new();
        for axis in Axis::BOTH {
            let inner =
                if self.one_in(3) && shape[axis].is_multiple_of(2) { self.pick(&[2, shape[axis] / 2]) } else { 1 };
            blocks.extend([(axis, inner), (axis, shape[axis] / inner)]);
        }
        self.rng.shuffle(&mut blocks);
        Layout::dense(&blocks)
    }

    /// Sometimes a part of a larger one, all of which is then defined.
    fn tile(&mut self, dtype: DataType, shape: [u32; 2]) -> Tile {
        let axis = self.pick(&Axis::BOTH);
        if shape[axis].is_power_of_two() && shape[0] * shape[1] <= 64 && self.one_in(4) {
            let layout = self.layout(axis.pair(2 * shape[axis], shape[axis.other()]));
            let whole = self.b.tile(dtype, layout);
            self.b.fill(whole, 3);
            return self.b.part(whole, axis.pair(self.rng.u32(..2) * shape[axis], 0), shape);
        }
        let layout = self.layout(shape);
        self.b.tile(dtype, layout)
    }

    fn place(&mut self, matrix: Matrix, unit: u32) -> Place {
        let origin = [(); 2].map(|()| if self.rng.bool() { self.b.s32(0) } else { self.small(unit, 1) });
        Place::new(self.b.view(matrix), origin).moved([(); 2].map(|()| self.pick(&[0, 0, unit])))
    }

    fn loaded(&mut self, dtype: DataType, shape: [u32; 2]) -> Tile {
        let (access, contiguous) =
            (self.pick(&[Access::Element, Access::Unaligned, Access::Dword, Access::Block]), self.pick(&Axis::BOTH));
        let (unit, whole_line) =
            (if matches!(access, Access::Block | Access::Dword) { 4 } else { 1 }, LINE_BYTES / dtype.bytes());
        let length = match access {
            Access::Block => whole_line,
            Access::Unaligned => self.rng.u32(4..=whole_line),
            _ => unit * self.rng.u32(1..=whole_line / unit),
        };
        let extent = contiguous.pair(length, self.rng.u32(1..40)).map(|extent| self.b.s32(extent));
        let address = self.b.add(self.input, LINE_BYTES * self.rng.u32(..64));
        let stride = self.b.constant(U64, whole_line.into());
        let from = self.place(Matrix { dtype, address, extent, contiguous, stride, access }, unit);
        let tile = self.tile(dtype, shape);
        if self.one_in(4) {
            self.b.prefetch(from, shape);
        }
        self.b.load(tile, from);
        tile
    }

    fn converted_tile(&mut self, src: Tile, dtype: DataType) -> Tile {
        let layout = self.b[src].layout;
        let keeps_layout = self.one_in(3) && layout.span() == layout.elements();
        let dst = if keeps_layout { self.b.tile(dtype, layout) } else { self.tile(dtype, layout.shape()) };
        self.b.convert(dst, src);
        dst
    }

    /// Of whole numbers, whose sums are exact in any order.
    fn whole_numbers(&mut self, dtype: DataType, shape: [u32; 2]) -> Tile {
        let bytes = self.loaded(if dtype == U8 { U8 } else { S8 }, shape);
        if matches!(dtype, S8 | U8) { bytes } else { self.converted_tile(bytes, dtype) }
    }

    /// A matrix of at most a slot's size, which may cut off the tile's edges.
    fn matrix_for(&mut self, tile: Tile, address: Value) -> Place {
        let (dtype, shape, contiguous) = (self.b[tile].dtype, self.b[tile].layout.shape(), self.pick(&Axis::BOTH));
        let access =
            if shape[contiguous].is_multiple_of(4) && self.rng.bool() { Access::Dword } else { Access::Element };
        let extent = shape.map(|extent| {
            self.b.s32(if access == Access::Element { extent - self.rng.u32(..extent.min(2)) } else { extent })
        });
        let stride = self.b.constant(U64, shape[contiguous].into());
        Place::new(self.b.view(Matrix { dtype, address, extent, contiguous, stride, access }), [self.b.s32(0); 2])
    }

    fn observe_tile(&mut self, tile: Tile) {
        let TileInfo { dtype, layout, storage, .. } = self.b[tile];
        assert!(layout.elements() * dtype.bytes() <= SLOT_BYTES);
        let slot = self.new_slot(dtype);
        let address = self.b.add(self.own, slot);
        let to = self.matrix_for(tile, address);
        self.b.store(tile, to);
        if storage != tile {
            self.observe_tile(storage);
        }
    }

    pub(super) fn tiles(&mut self) {
        let (mut shape, dtype) = ([self.pick(&[1, 2, 3, 4, 8, 8]), self.pick(&[1, 4, 6, 8, 16, 16])], self.tile_type());
        if self.rng.bool() {
            shape.reverse();
        }
        let result = match self.rng.u32(..11) {
            0 | 1 => {
                let shrunk = shape.map(|extent| if self.one_in(6) { 1 } else { extent });
                let [from, to] = [dtype, self.tile_type()].map(|dtype| if self.one_in(12) { E8M0 } else { dtype });
                let src = self.loaded(from, shrunk);
                let dst = self.tile(to, shape);
                self.b.convert(dst, src);
                dst
            }
            2 => self.element_wise(dtype, shape),
            3 => self.by_vectors(dtype, shape),
            4 => {
                let dtype = if dtype.is_float() { F32 } else { dtype };
                let op =
                    if dtype == F32 { self.pick(&[BinaryOp::Add, BinaryOp::Max]) } else { self.combining_op(dtype) };
                let (src, kept) =
                    (self.whole_numbers(dtype, shape), self.pick(&[[shape[0], 1], [1, shape[1]], [1, 1]]));
                let dst = self.tile(dtype, kept);
                self.b.reduce_tile(dst, op, src);
                dst
            }
            5 => self.through_shared_tile(dtype, shape.map(|extent| extent.min(64 / dtype.bytes()))),
            6 => self.unpacked(shape),
            7 => self.affine(shape),
            8 => {
                let (bytes, shape) = (self.pick(&[S8, U8]), [self.pick(&[1, 2, 8]), self.pick(&[8, 32])]);
                let (loaded, run) = (self.loaded(bytes, shape), shape[1].min(self.pick(&[8, 16, 32])));
                let layout = Layout::dense(&[(Axis::Col, run), (Axis::Row, shape[0]), (Axis::Col, shape[1] / run)]);
                let (src, dst) = (self.b.converted(loaded, bytes, layout), self.tile(S32, [shape[0], 1]));
                self.b.reduce_tile(dst, BinaryOp::Add, src);
                dst
            }
            _ => self.product(),
        };
        self.observe_tile(result);
    }

    /// 4-bit elements as another type, sometimes with a constant added.
    fn unpacked(&mut self, shape: [u32; 2]) -> Tile {
        let along = self.pick(&Axis::BOTH);
        let shape = along.pair(shape[along].div_ceil(2), shape[along.other()]);
        let (bytes, from) = (self.loaded(U8, shape), self.pick(&[U4, S4, U4, S4, F4E2M1, F4E3M0]));
        let (src, to) = (self.b.nibbles(bytes, from, along), self.pick(&[F16, F16, Bf16, F32, S8, U8, S16, S32]));
        let dst = self.tile(to, self.b[src].layout.shape());
        let addend = self.pick(&[-3.0, 16.0, 128.0, 136.0]);
        let addend = (to.is_float() && self.rng.bool()).then(|| Source::Scalar(self.b.f32(addend)));
        if addend.is_some() {
            self.b.affine(dst, Source::Tile(src), None, addend)
        } else {
            self.b.convert(dst, src)
        }
        dst
    }

    fn affine(&mut self, shape: [u32; 2]) -> Tile {
        let to = self.pick(&[F32, F32, F16, Bf16, S32]);
        let [a, b, c] = [(); 3].map(|()| {
            let from = self.pick(&if to == S32 { [S32, S32, S16, U8] } else { [F32, to, to, S8] });
            let shrunk = shape.map(|extent| self.pick(&[extent, extent, 1, if extent % 2 == 0 { 2 } else { 1 }]));
            Source::Tile(self.whole_numbers(from, shrunk))
        });
        let (dst, [b, c]) = (self.tile(to, shape), [b, c].map(|source| (!self.one_in(4)).then_some(source)));
        self.b.affine(dst, a, b, c);
        dst
    }

    fn element_wise(&mut self, dtype: DataType, shape: [u32; 2]) -> Tile {
        use BinaryOp::*;
        let tile = self.loaded(dtype, shape);
        let other = self.b.tile(dtype, self.b[tile].layout);
        let (value, scalar) = (self.operand(dtype, 1), Source::Scalar(self.operand(dtype, 1)));
        self.b.fill(other, value);
        self.b.accumulate(other, Source::Tile(tile), scalar);
        let op = if dtype.is_float() {
            self.pick(&[Add, Sub, Mul])
        } else {
            self.pick(&[Add, Sub, Mul, Min, Max, Xor, Shr])
        };
        self.b.map(tile, op, Source::Tile(other), self.rng.choice([Source::Tile(tile), scalar]).unwrap());
        tile
    }

    fn by_vectors(&mut self, dtype: DataType, shape: [u32; 2]) -> Tile {
        let (tile, longest) = (self.loaded(dtype, shape), self.pick(&[8, 16, 32, 64]));
        let layout = self.b[tile].layout;
        self.b.update_tile(tile, longest, |b, old, slot| {
            let [row, col] = b.positions(&layout, slot, b[old].length);
            let index = b.mad(row, 5, col);
            let index = b.cast(dtype, index);
            b.sub(old, index)
        });
        tile
    }

    fn through_shared_tile(&mut self, dtype: DataType, shape: [u32; 2]) -> Tile {
        let (src, address) = (self.loaded(dtype, shape), self.shared_slot());
        if self.rng.bool() {
            let dst = self.b.tile(dtype, self.b[src].layout);
            self.b.store_shared(src, address, 64);
            self.b.load_shared(dst, address, 64);
            return dst;
        }
        let (dst, place) = (self.tile(dtype, shape), self.matrix_for(src, address));
        self.b.store(src, place);
        self.b.load(dst, place);
        dst
    }

    fn product(&mut self) -> Tile {
        let widest = if self.types.contains(&F64) { F64 } else { F32 };
        let [[f8, more_f8], [bytes, others]] =
            [[F8E5M2, F8E4M3], [S8, U8]].map(|pair| [(); 2].map(|()| self.pick(&pair)));
        let alike = self.pick(&[F32, Tf32, F16, Bf16]);
        let [sum, left, right] = self.pick(&[
            [widest; 3],
            [F32, alike, alike],
            [F32, alike, alike],
            [F32, f8, more_f8],
            [S32, bytes, others],
        ]);
        let deepest = 32 / left.bytes();
        let [m, n, k] = [self.pick(&[1, 3, 4, 8, 8]), self.pick(&[4, 8, 16, 16]), self.pick(&[3, 8, deepest, deepest])];
        let (acc, a, b) =
            (self.whole_numbers(sum, [m, n]), self.whole_numbers(left, [m, k]), self.whole_numbers(right, [k, n]));
        let scales = [(Axis::Col, m), (Axis::Row, n)].map(|(k_axis, lines)| {
            (sum == F32 && self.one_in(3)).then(|| {
                let shape =
                    k_axis.pair(self.pick(&[1, 1, if k % 2 == 0 { 2 } else { k }]), self.pick(&[lines, lines, 1]));
                let (codes, scales) = (self.loaded(U8, shape), [self.b.constant(U8, 1), self.b.constant(U8, 127)]);
                self.b.map(codes, BinaryOp::And, Source::Tile(codes), Source::Scalar(scales[0]));
                self.b.map(codes, BinaryOp::Add, Source::Tile(codes), Source::Scalar(scales[1]));
                self.b.alias(codes, E8M0)
            })
        });
        self.b.scaled_mma(acc, a, b, scales);
        acc
    }
}

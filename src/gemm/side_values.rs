//! The sides as a kernel sees them.

use super::batch::{BatchStrides, Batches, Coordinates};
use super::{Grouped, Side};
use crate::ir::{Access, Address, Builder, Matrix, Parameter, Value};
use crate::layout::Axis;
use crate::ops::convert;
use crate::types::DataType::{self, F32, S32, S64, U8, U32, U64};

#[derive(Clone, Copy)]
pub(super) struct SideValues {
    pub side: Side,
    pub values: Grouped,
    /// Of the matrix that they go with; `s32`.
    pub shape: [Value; 2],
    pub source: Source,
    batch_strides: BatchStrides,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    /// `f32`, or `s32` if the values are integers.
    Host(Value),
    /// All are `u64`. `first` counts the elements before this batch's first, and only a matrix has an `ld`.
    Memory { buffer: Value, first: Value, ld: Option<Value> },
}

impl SideValues {
    pub fn declare(b: &mut Builder, side: Side, values: Grouped, shape: [Value; 2], batches: &Batches) -> Self {
        let name = match side {
            Side::Scales(role) => format!("scales_{role}"),
            Side::ZeroPoints(role) => format!("zero_points_{role}"),
            Side::GroupSums(role) => format!("group_sums_{role}"),
            Side::Post(index) => format!("post_{index}"),
            Side::Bias => "bias".into(),
            Side::RowSums => "row_sums".into(),
            Side::ColumnSums => "column_sums".into(),
            Side::Alpha => "alpha_pointer".into(),
            Side::Beta => "beta_pointer".into(),
            Side::Seed => "seed".into(),
        };
        if values.is_host {
            let value = b.parameter(Parameter::scalar(name, if values.dtype.is_int() { S32 } else { F32 }));
            return Self { side, values, shape, source: Source::Host(value), batch_strides: BatchStrides::default() };
        }
        let buffer = b.parameter(Parameter::pointer(name.clone()));
        let offset = b.parameter(Parameter::scalar(format!("offset_{name}"), U64));
        let ld = values.is_matrix().then(|| b.parameter(Parameter::scalar(format!("ld_{name}"), U64)));
        let batch_strides = if side.is_global() { BatchStrides::default() } else { batches.declare_strides(b, &name) };
        Self { side, values, shape, source: Source::Memory { buffer, first: offset, ld }, batch_strides }
    }

    /// A matrix of 4-bit elements that lie as C's do in `bytes`, for [`Self::gather`].
    pub fn of_pairs(b: &mut Builder, dtype: DataType, bytes: Matrix, shape: [Value; 2]) -> Self {
        let (first, ld) = (b.constant(U64, 0), Some(b.mul(bytes.stride, 2)));
        let (values, source) = (Grouped::new(dtype, [1, 1]), Source::Memory { buffer: bytes.address, first, ld });
        Self { side: Side::Bias, values, shape, source, batch_strides: BatchStrides::default() }
    }

    /// From the first batch.
    pub fn move_to(&mut self, b: &mut Builder, batch: &Coordinates) {
        if let Source::Memory { first, .. } = &mut self.source {
            let offset = self.batch_strides.offset(b, batch);
            *first = b.add(*first, offset);
        }
    }

    pub fn transpose(&mut self) {
        (self.side, self.values) = (self.side.transposed(), self.values.transposed());
        self.shape.reverse();
    }

    /// Of the first value, which must be in memory. If it has 4 bits, of its byte.
    pub fn address(&self, b: &mut Builder) -> Value {
        let Source::Memory { buffer, first, .. } = self.source else { unreachable!("a host scalar has no address") };
        let units = if self.values.dtype.bits() < 8 { b.shr(first, 1) } else { first };
        b.mad(units, self.values.dtype.bytes(), buffer)
    }

    /// The rows and columns of values; `s32`.
    pub fn counts(&self, b: &mut Builder) -> [Value; 2] {
        Axis::BOTH.map(|axis| match self.values.group[axis] {
            Grouped::WHOLE => b.s32(1),
            group => b.div_index(self.shape[axis], group),
        })
    }

    /// The values as a matrix of groups. They must be in memory. Two of 4 bits are one `u8`, and must be aligned.
    pub fn matrix(&self, b: &mut Builder, access: Access) -> Matrix {
        let stride = match self.source {
            Source::Memory { ld: Some(ld), .. } => ld,
            _ => b.constant(U64, 0),
        };
        let (address, mut extent, contiguous) = (self.address(b), self.counts(b), self.values.contiguous());
        let (dtype, packing) = if self.values.dtype.bits() < 8 { (U8, 2) } else { (self.values.dtype, 1) };
        extent[contiguous as usize] = b.div_index(extent[contiguous], packing);
        Matrix { dtype, address, extent, contiguous, stride: b.div_index(stride, packing), access }
    }

    /// Of a side that does not vary, as [`Self::gather`] gives it.
    pub fn only_value(&self, b: &mut Builder) -> Value {
        let zero = b.s32(0);
        self.gather(b, [zero; 2])
    }

    /// The values that go with the elements at these rows and columns, which are `s32` vectors or scalars. An element
    /// past the edge gets the last value. Integers come as `s32`, `f64` as it is and other floats as `f32`.
    ///
    /// The matrix must not be empty. The result is a scalar if the values vary along no axis that is given a vector.
    pub fn gather(&self, b: &mut Builder, at: [Value; 2]) -> Value {
        let fetched = self.fetch(b, at);
        self.decode(b, fetched)
    }

    /// [`Self::gather`] in the side's own type, which has at least 8 bits. It must be in memory.
    pub fn gather_as_stored(&self, b: &mut Builder, at: [Value; 2]) -> Value {
        let [loaded, _] = self.fetch(b, at);
        b.bitcast(self.values.dtype, loaded)
    }

    /// The half of [`Self::gather`] that does not wait for memory: what is loaded, and each value's number.
    pub fn fetch(&self, b: &mut Builder, at: [Value; 2]) -> [Value; 2] {
        if let Source::Host(value) = self.source {
            return [value; 2];
        }
        let inside = Axis::BOTH.map(|axis| {
            let last = self.values.varies_along(axis).then(|| b.sub(self.shape[axis], 1));
            last.map_or(at[axis], |last| b.min(at[axis], last))
        });
        let (dtype, (address, element)) = (self.values.dtype, self.place(b, inside));
        [b.load_vector(if dtype.bytes() == 1 { U8 } else { dtype }, b[element].length, address), element]
    }

    pub fn decode(&self, b: &mut Builder, [loaded, element]: [Value; 2]) -> Value {
        let dtype = self.values.dtype;
        if self.values.is_host {
            return loaded;
        }
        if dtype.bytes() > 1 {
            return if dtype.bits() == 16 { b.cast(F32, loaded) } else { loaded };
        }
        let mut bits = b.cast(U32, loaded);
        if dtype.bits() < 8 {
            let low = b.cast(U32, element);
            let half = b.and(low, 1);
            let shift = b.shl(half, 2);
            let moved = b.shr(bits, shift);
            bits = b.and(moved, 0xf);
        }
        if dtype.is_float() {
            return convert::decode(b, dtype, bits);
        }
        let (value, spare) = (b.cast(S32, bits), if dtype.is_signed_int() { 32 - dtype.bits() } else { 0 });
        let raised = b.shl(value, spare);
        b.shr(raised, spare)
    }

    /// Writes the values, of the side's own type, that go with the elements at these rows and columns. Those past the
    /// edge are dropped. The type has at least 8 bits.
    pub fn scatter(&self, b: &mut Builder, at: [Value; 2], values: Value) {
        let at = at.map(|at| b.broadcast(at, b[values].length));
        let [has_row, has_col] = Axis::BOTH.map(|axis| b.lt(at[axis], self.shape[axis]));
        let (is_inside, (address, _)) = (b.and(has_row, has_col), self.place(b, at));
        b.store_vector(values, address.masked(is_inside));
    }

    /// The address of the value that goes with each element, and its number, whose last bit tells a byte's halves apart.
    fn place(&self, b: &mut Builder, at: [Value; 2]) -> (Address, Value) {
        let Source::Memory { buffer, first, ld } = self.source else { unreachable!("a host scalar has no address") };
        let (dtype, along) = (self.values.dtype, self.values.contiguous());
        let (mut base, mut element) =
            if dtype.bits() < 8 { (buffer, first) } else { (self.address(b), b.constant(U64, 0)) };
        for axis in Axis::BOTH.into_iter().filter(|&axis| self.values.varies_along(axis)) {
            let group = b.div_index(at[axis], self.values.group[axis]);
            let group = b.cast(U64, group);
            let skipped = ld.filter(|_| axis != along).map_or(group, |ld| b.mul(group, ld));
            // What all elements share is added once.
            match b[skipped].length == 1 && dtype.bits() >= 8 {
                true => base = b.mad(skipped, dtype.bytes(), base),
                false => element = b.add(skipped, element),
            }
        }
        let bytes = if dtype.bits() < 8 { b.shr(element, 1) } else { b.mul(element, dtype.bytes()) };
        (Address::global(base).at(b.cast(S64, bytes)).aligned(dtype.bytes()), element)
    }
}

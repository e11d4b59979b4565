//! Builds a kernel, folding scalars and verifying each operation as it arrives. The first error is kept for `finish`.

use super::fold::{self, Folded};
use super::*;
use crate::error::{Error, Result};

pub struct Builder {
    kernel: Kernel,
    error: Option<Error>,
}

/// Read access to what has been built so far.
impl std::ops::Deref for Builder {
    type Target = Kernel;

    fn deref(&self) -> &Kernel {
        &self.kernel
    }
}

/// The right side of a scalar operation: a value, or a number that takes the left side's type.
pub trait Operand {
    fn value(self, builder: &mut Builder, dtype: DataType) -> Value;
}

impl Operand for Value {
    fn value(self, _: &mut Builder, _: DataType) -> Value {
        self
    }
}

impl Operand for u32 {
    fn value(self, builder: &mut Builder, dtype: DataType) -> Value {
        builder.constant(dtype, self.into())
    }
}

macro_rules! binary_methods {
    ($($name:ident => $op:ident),*) => {$(
        pub fn $name(&mut self, a: Value, b: impl Operand) -> Value {
            self.binary(BinaryOp::$op, a, b)
        }
    )*};
}

impl Builder {
    pub fn new(name: &'static str, requirements: Requirements) -> Self {
        let kernel = Kernel {
            name,
            requirements,
            shared_bytes: 0,
            parameters: Vec::with_capacity(16),
            values: Vec::with_capacity(128),
            tiles: Vec::with_capacity(32),
            views: Vec::new(),
            ops: Vec::with_capacity(128),
        };
        Self { kernel, error: None }
    }

    pub fn finish(self) -> Result<Kernel> {
        self.error.map_or(Ok(self.kernel), Err)
    }

    pub(super) fn require(&mut self, holds: bool, rule: &str) {
        if !holds && self.error.is_none() {
            self.error = Some(Error::Invalid(format!("IR operation {}: {rule}", self.ops.len())));
        }
    }

    pub(super) fn push(&mut self, op: Op) {
        self.kernel.ops.push(op);
    }

    fn new_value(&mut self, dtype: DataType, constant: Option<u64>) -> Value {
        self.kernel.values.push(ValueInfo { dtype, constant });
        Value(self.values.len() as u32 - 1)
    }

    pub(super) fn define(&mut self, dtype: DataType, op: impl FnOnce(Value) -> Op) -> Value {
        let dst = self.new_value(dtype, None);
        self.push(op(dst));
        dst
    }

    pub fn parameter(&mut self, parameter: Parameter) -> Value {
        let index = self.parameters.len() as u32;
        self.kernel.parameters.push(parameter);
        self.define(parameter.dtype, |dst| Op::Argument { dst, index })
    }

    pub fn builtin(&mut self, which: Builtin) -> Value {
        self.require(!matches!(which, Builtin::GroupId(3..)), "a launch has three dimensions");
        match which {
            Builtin::SubgroupId if self.requirements.subgroups == 1 => self.s32(0),
            _ => self.define(DataType::S32, |dst| Op::Builtin { dst, which }),
        }
    }

    pub fn constant(&mut self, dtype: DataType, bits: u64) -> Value {
        self.new_value(dtype, Some(fold::truncate(dtype, bits)))
    }

    pub fn s32(&mut self, number: u32) -> Value {
        self.constant(DataType::S32, number.into())
    }

    /// Division and remainder are defined on operands that are not negative.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: impl Operand) -> Value {
        use BinaryOp::*;
        let dtype = self[a].dtype;
        let b = b.value(self, dtype);
        self.require(self[b].dtype == dtype, "both operands must have one type");
        self.require(dtype.bytes() >= 4, "scalar arithmetic needs 32 or 64 bits");
        let commutes = matches!(op, Add | Mul | Min | Max | And | Or | Xor);
        let (a, b) = if commutes && self[a].constant.is_some() { (b, a) } else { (a, b) };
        let right = self[b].constant.filter(|_| !dtype.is_float());
        match right.and_then(|right| fold::binary(op, dtype, self[a].constant, right)) {
            Some(Folded::Constant(bits)) => self.constant(dtype, bits),
            Some(Folded::Left) => a,
            Some(Folded::Reduced(op, bits)) => {
                let b = self.constant(dtype, bits);
                self.binary(op, a, b)
            }
            None => self.define(dtype, |dst| Op::Binary { dst, op, a, b }),
        }
    }

    binary_methods!(add => Add, sub => Sub, mul => Mul, div => Div, rem => Rem, min => Min, max => Max);

    /// `a * b + c`
    pub fn mad(&mut self, a: Value, b: impl Operand, c: impl Operand) -> Value {
        let product = self.mul(a, b);
        self.add(product, c)
    }

    /// For a positive `a`.
    pub fn div_ceil(&mut self, a: Value, b: u32) -> Value {
        let rounded = self.add(a, b - 1);
        self.div(rounded, b)
    }

    pub fn cast(&mut self, dtype: DataType, src: Value) -> Value {
        let from = self[src];
        self.require(!dtype.is_float() && !from.dtype.is_float(), "only integers can be cast");
        match from.constant {
            _ if from.dtype == dtype => src,
            Some(bits) => self.constant(dtype, fold::extend(from.dtype, bits) as u64),
            None => self.define(dtype, |dst| Op::Move { dst, src }),
        }
    }

    pub fn variable(&mut self, src: Value) -> Variable {
        Variable(self.define(self[src].dtype, |dst| Op::Move { dst, src }))
    }

    pub fn read(&mut self, Variable(src): Variable) -> Value {
        self.define(self[src].dtype, |dst| Op::Move { dst, src })
    }

    pub fn assign(&mut self, Variable(dst): Variable, src: Value) {
        self.require(self[dst].dtype == self[src].dtype, "a variable keeps its type");
        self.push(Op::Move { dst, src });
    }

    pub fn compare(&mut self, a: Value, compare: Compare, b: impl Operand) -> Condition {
        let b = b.value(self, self[a].dtype);
        self.require(self[a].dtype == self[b].dtype, "both sides of a comparison must have one type");
        Condition(a, compare, b)
    }

    pub fn when(&mut self, condition: Condition, then: impl FnOnce(&mut Self)) {
        self.push(Op::If(condition));
        then(self);
        self.push(Op::EndIf);
    }

    pub fn either(&mut self, condition: Condition, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        self.when(condition, |b| {
            then(b);
            b.push(Op::Else);
            otherwise(b);
        });
    }

    pub fn repeat(&mut self, start: impl Operand, end: Value, step: impl Operand, body: impl FnOnce(&mut Self, Value)) {
        let (start, step) = (start.value(self, DataType::S32), step.value(self, DataType::S32));
        self.require([start, end, step].iter().all(|&bound| self[bound].dtype == DataType::S32), "loops count in s32");
        let counter = self.define(DataType::S32, |counter| Op::Loop { counter, start, end, step });
        body(self, counter);
        self.push(Op::EndLoop);
    }

    pub fn view(&mut self, matrix: Matrix) -> View {
        let types = [matrix.address, matrix.stride, matrix.extent[0], matrix.extent[1]].map(|value| self[value].dtype);
        let expected = [DataType::U64, DataType::U64, DataType::S32, DataType::S32];
        self.require(types == expected, "a view has a u64 address and stride, and s32 extents");
        self.kernel.views.push(matrix);
        View(self.views.len() as u32 - 1)
    }

    fn new_tile(&mut self, info: TileInfo) -> Tile {
        self.kernel.tiles.push(info);
        Tile(self.tiles.len() as u32 - 1)
    }

    /// New registers, whose contents are undefined. They hold nothing from one iteration to the next of a loop
    /// that contains all their uses.
    pub fn tile(&mut self, dtype: DataType, layout: Layout) -> Tile {
        self.new_tile(TileInfo { dtype, layout, storage: Tile(self.tiles.len() as u32), first_slot: 0 })
    }

    /// The part of `tile` at `corner`, on the same registers.
    pub fn part(&mut self, tile: Tile, corner: [u32; 2], shape: [u32; 2]) -> Tile {
        let whole = self[tile];
        let fits = |axis: Axis| corner[axis].is_multiple_of(shape[axis]) && corner[axis] < whole.layout.shape()[axis];
        let layout = whole.layout.part(shape).filter(|_| Axis::BOTH.into_iter().all(fits));
        self.require(layout.is_some(), "a part must be one of equal pieces of its tile");
        let first_slot = whole.first_slot + whole.layout.slot(corner);
        self.new_tile(TileInfo { layout: layout.unwrap_or_default(), first_slot, ..whole })
    }

    /// The same registers, read as another type.
    pub fn alias(&mut self, tile: Tile, dtype: DataType) -> Tile {
        self.require(dtype.bytes() == self[tile].dtype.bytes(), "an alias keeps the element size");
        self.new_tile(TileInfo { dtype, ..self[tile] })
    }

    pub fn fill(&mut self, dst: Tile, value: impl Operand) {
        let value = value.value(self, self[dst].dtype);
        self.require_elementwise(dst, [Source::Scalar(value)]);
        self.push(Op::Fill { dst, value });
    }

    pub fn convert(&mut self, dst: Tile, src: Tile) {
        self.require(self[dst].layout.shape() == self[src].layout.shape(), "a conversion keeps the shape");
        self.push(Op::Convert { dst, src });
    }

    /// `src` in this type and layout: itself if it has them, else a new tile.
    pub fn converted(&mut self, src: Tile, dtype: DataType, layout: Layout) -> Tile {
        if (self[src].dtype, self[src].layout) == (dtype, layout) {
            return src;
        }
        let dst = self.tile(dtype, layout);
        self.convert(dst, src);
        dst
    }

    fn require_elementwise<const N: usize>(&mut self, dst: Tile, sources: [Source; N]) {
        let TileInfo { dtype, layout, .. } = self[dst];
        let matches = sources.into_iter().all(|source| match source {
            Source::Tile(tile) => (self[tile].dtype, self[tile].layout) == (dtype, layout),
            Source::Scalar(value) => self[value].dtype == dtype,
        });
        self.require(matches, "element-wise operands must have one type and one layout");
    }

    pub fn map(&mut self, dst: Tile, op: BinaryOp, a: Source, b: Source) {
        self.require_elementwise(dst, [a, b]);
        self.push(Op::Map { dst, op, a, b });
    }

    pub fn accumulate(&mut self, dst: Tile, a: Source, b: Source) {
        self.require_elementwise(dst, [a, b]);
        self.push(Op::Accumulate { dst, a, b });
    }

    pub fn mma(&mut self, acc: Tile, a: Tile, b: Tile) {
        let [[m, n], [a_m, k], [b_k, b_n]] = [acc, a, b].map(|tile| self[tile].layout.shape());
        self.require((m, k, n) == (a_m, b_k, b_n), "a product needs shapes m×n, m×k and k×n");
        self.push(Op::Mma { acc, a, b });
    }

    fn require_place(&mut self, place: Place, dtype: DataType) {
        self.require(self[place.view].dtype == dtype, "a tile and its view must have one type");
        self.require(place.origin.iter().all(|&at| self[at].dtype == DataType::S32), "coordinates are s32");
    }

    pub fn load(&mut self, dst: Tile, from: Place) {
        self.require_place(from, self[dst].dtype);
        self.push(Op::Load { dst, from });
    }

    pub fn store(&mut self, src: Tile, to: Place) {
        self.require_place(to, self[src].dtype);
        self.push(Op::Store { src, to });
    }

    /// Returns the offset of new shared memory.
    pub fn reserve_shared(&mut self, bytes: u32) -> u32 {
        self.kernel.shared_bytes += bytes;
        self.shared_bytes - bytes
    }

    pub fn load_shared(&mut self, dst: Tile, address: Value, offset: u32) {
        self.require(self[address].dtype == DataType::S32, "shared addresses are s32");
        self.push(Op::LoadShared { dst, address, offset });
    }

    pub fn store_shared(&mut self, src: Tile, address: Value, offset: u32) {
        self.require(self[address].dtype == DataType::S32, "shared addresses are s32");
        self.push(Op::StoreShared { src, address, offset });
    }

    pub fn barrier(&mut self) {
        self.push(Op::Barrier);
    }

    /// [`Layout::slot`], for a position that is known only at run time.
    pub fn slot(&mut self, layout: &Layout, at: [Value; 2]) -> Value {
        let mut slot = self.s32(0);
        for axis in Axis::BOTH {
            let mut rest = at[axis];
            for mode in layout.modes(axis) {
                let digit = self.rem(rest, mode.size);
                (slot, rest) = (self.mad(digit, mode.stride, slot), self.div(rest, mode.size));
            }
        }
        slot
    }

    pub fn prefetch(&mut self, at: Place, shape: [u32; 2]) {
        self.require_place(at, self[at.view].dtype);
        self.push(Op::Prefetch { at, shape });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn builder() -> Builder {
        Builder::new("test", Requirements { subgroups: 2, registers: 128 })
    }

    #[test]
    fn scalars_fold_as_they_are_built() {
        let mut b = builder();
        let id = b.builtin(Builtin::SubgroupId);
        assert_eq!(b.mad(id, 1, 0), id);
        let three = b.s32(3);
        let negative = b.sub(three, 5);
        let wide = b.cast(DataType::S64, negative);
        assert_eq!(b[wide].constant, Some(-2i64 as u64));
        b.rem(id, 8);
        assert!(matches!(b.ops[..], [_, Op::Binary { op: BinaryOp::And, b: mask, .. }] if b[mask].constant == Some(7)));
    }

    #[test]
    fn the_first_error_names_its_operation() {
        let mut b = builder();
        let id = b.builtin(Builtin::SubgroupId);
        let wide = b.cast(DataType::U64, id);
        b.add(id, wide);
        b.builtin(Builtin::GroupId(3));
        assert_eq!(b.finish().unwrap_err().to_string(), "IR operation 2: both operands must have one type");
    }
}

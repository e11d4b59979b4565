//! What a caller asks for: the part that is compiled into a kernel ([`Problem`]) and the part that is not ([`Sizes`]).

use crate::error::{Result, invalid, unsupported};
use crate::layout::Axis;
use crate::ops::{PostOp, PostOps, Sum};
use crate::types::DataType;

/// The largest m, n or k. It leaves room for tile coordinates past the edge to fit 32 bits.
pub const MAX_EXTENT: i64 = (1 << 31) - (1 << 20);
/// No kernel gains from an address that is aligned to more bytes than this.
pub const MAX_ALIGNMENT: u32 = 64;
/// More than any device can address.
const MAX_SPAN_BYTES: i128 = 1 << 56;

pub(super) const NAMES: [&str; 3] = ["A", "B", "C"];
pub(super) const LD_NAMES: [&str; 3] = ["lda", "ldb", "ldc"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Order {
    /// The elements of a column are neighbours; the leading dimension steps from column to column.
    ColMajor,
    RowMajor,
}

/// A (m × k), B (k × n) or C (m × n).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operand {
    pub dtype: DataType,
    pub order: Order,
    /// A power of two that divides the address of the first element, in bytes.
    pub alignment: u32,
}

impl Operand {
    /// One that starts at the beginning of a device buffer.
    pub const fn new(dtype: DataType, order: Order) -> Self {
        Self { dtype, order, alignment: MAX_ALIGNMENT }
    }

    pub(super) fn contiguous(&self) -> Axis {
        match self.order {
            Order::ColMajor => Axis::Row,
            Order::RowMajor => Axis::Col,
        }
    }

    fn transposed(self) -> Self {
        Self { order: if self.order == Order::RowMajor { Order::ColMajor } else { Order::RowMajor }, ..self }
    }
}

/// What a kernel knows of alpha or beta.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scalar {
    Zero,
    One,
    /// Any value, given at launch.
    Variable,
}

impl Scalar {
    /// The most specific kind that takes `value`.
    pub fn of(value: f32) -> Self {
        match value {
            0.0 => Self::Zero,
            1.0 => Self::One,
            _ => Self::Variable,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Problem {
    pub a: Operand,
    pub b: Operand,
    pub c: Operand,
    pub alpha: Scalar,
    pub beta: Scalar,
    /// They follow alpha and beta, in f32.
    pub post_ops: PostOps,
}

impl Problem {
    /// `C = A × B`
    pub const fn new(a: Operand, b: Operand, c: Operand) -> Self {
        Self { a, b, c, alpha: Scalar::One, beta: Scalar::Zero, post_ops: PostOps::NONE }
    }

    pub const fn operands(&self) -> [Operand; 3] {
        [self.a, self.b, self.c]
    }

    pub fn accumulator_type(&self) -> DataType {
        if self.a.dtype.is_float() { DataType::F32 } else { DataType::S32 }
    }

    pub fn check(&self) -> Result<()> {
        use DataType::*;
        let [a, b, c] = self.operands().map(|operand| operand.dtype);
        if !matches!((a, b), (F32, F32) | (F16, F16) | (Bf16, Bf16) | (S8 | U8, S8 | U8)) {
            unsupported!("A of {a} with B of {b} is not supported: both must be f32, f16 or bf16, or each s8 or u8");
        }
        if !matches!(c, F32 | F16 | Bf16 | S32 | S8 | U8) {
            unsupported!("C of {c} is not supported: it must be f32, f16, bf16, s32, s8 or u8");
        }
        for (Operand { dtype, alignment, .. }, name) in self.operands().into_iter().zip(NAMES) {
            if !alignment.is_power_of_two() || alignment < dtype.bytes() {
                let least = dtype.bytes();
                invalid!(
                    "{name}'s alignment is {alignment} bytes, but {dtype} needs a power of two of at least {least}"
                );
            }
        }
        for step in self.post_ops.iter() {
            if let PostOp::Sum(Sum { dtype: Some(old), .. }) = step
                && old.bytes() != c.bytes()
            {
                invalid!("a sum post-op cannot read C of {c} as {old}, which has another size");
            }
        }
        Ok(())
    }

    /// Whether the generator sees this problem transposed.
    pub(super) fn is_swapped(&self) -> bool {
        self.c.order == Order::ColMajor
    }

    pub(super) fn transposed(mut self) -> Self {
        self.post_ops.change_operands(|operand| *operand = operand.transposed());
        Self { a: self.b.transposed(), b: self.a.transposed(), c: self.c.transposed(), ..self }
    }
}

/// Extents and leading dimensions, in elements. They are kernel arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sizes {
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub lda: i64,
    pub ldb: i64,
    pub ldc: i64,
}

/// An operand as it lies in memory: `lines` runs of `length` elements, `stride` elements apart.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Footprint {
    pub lines: i64,
    pub length: i64,
    pub stride: i64,
    pub element_bytes: i64,
}

impl Footprint {
    pub fn is_empty(&self) -> bool {
        self.lines == 0 || self.length == 0
    }

    pub(super) fn span_bytes(&self) -> i128 {
        let elements = i128::from(self.lines - 1) * i128::from(self.stride) + i128::from(self.length);
        if self.is_empty() { 0 } else { elements * i128::from(self.element_bytes) }
    }

    /// The stride that the kernel is given. Nothing steps by that of a single line, so it may as well suit blocks.
    pub fn kernel_stride(&self) -> i64 {
        if self.lines > 1 { self.stride } else { (self.length + 15) / 16 * 16 }
    }
}

impl Sizes {
    /// With no padding between rows or columns.
    pub fn dense(problem: &Problem, m: i64, n: i64, k: i64) -> Self {
        let unpadded = Self { m, n, k, lda: 0, ldb: 0, ldc: 0 };
        let [lda, ldb, ldc] = unpadded.footprints(problem).map(|footprint| footprint.length.max(1));
        Self { lda, ldb, ldc, ..unpadded }
    }

    pub(crate) fn footprints(&self, problem: &Problem) -> [Footprint; 3] {
        let of = |operand: Operand, shape: [i64; 2], stride| Footprint {
            lines: shape[operand.contiguous().other()],
            length: shape[operand.contiguous()],
            stride,
            element_bytes: operand.dtype.bytes().into(),
        };
        let &Self { m, n, k, lda, ldb, ldc } = self;
        [of(problem.a, [m, k], lda), of(problem.b, [k, n], ldb), of(problem.c, [m, n], ldc)]
    }

    /// Checks the sizes, and returns the bytes from the first element to the end of the last for A, B and C.
    pub fn spans(&self, problem: &Problem) -> Result<[u64; 3]> {
        for (name, extent) in [("m", self.m), ("n", self.n), ("k", self.k)] {
            if extent < 0 {
                invalid!("{name} is {extent}, but a size cannot be negative");
            }
            if extent > MAX_EXTENT {
                unsupported!("{name} is {extent}, but the limit is {MAX_EXTENT}");
            }
        }
        let footprints = self.footprints(problem);
        for (index, footprint) in footprints.iter().enumerate() {
            let (name, ld, &Footprint { length, stride, .. }) = (NAMES[index], LD_NAMES[index], footprint);
            if stride < length {
                let (order, unit) = match problem.operands()[index].order {
                    Order::RowMajor => ("row", "columns"),
                    Order::ColMajor => ("column", "rows"),
                };
                invalid!("{ld} is {stride} elements, but {name} is {order}-major and has {length} {unit}");
            }
            if footprint.span_bytes() > MAX_SPAN_BYTES {
                invalid!("with {ld} = {stride}, {name} spans more than 2^56 bytes");
            }
        }
        Ok(footprints.map(|footprint| footprint.span_bytes() as u64))
    }

    pub(super) fn transposed(self) -> Self {
        Self { m: self.n, n: self.m, lda: self.ldb, ldb: self.lda, ..self }
    }
}

//! The part of a GEMM that is compiled into a kernel:
//!
//! `C = post_ops(alpha · Σ (A - za) · sa · (B - zb) · sb + bias + beta · C) / sc + zc`

use super::{Grouped, Mode};
use crate::error::{Result, invalid, unsupported};
use crate::layout::Axis;
use crate::ops::{PostOp, PostOps, Sum};
use crate::types::DataType;
use serde::{Deserialize, Serialize};
use std::fmt;

/// No kernel gains from an address that is aligned to more bytes than this.
pub const MAX_ALIGNMENT: u32 = 64;
pub const MAX_BATCH_DIMS: usize = 4;

/// A (m × k), B (k × n) or C (m × n).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    A,
    B,
    C,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::A, Self::B, Self::C];

    /// Its rows and columns, of these m, n and k.
    pub fn shape<T>(self, [m, n, k]: [T; 3]) -> [T; 2] {
        match self {
            Self::A => [m, k],
            Self::B => [k, n],
            Self::C => [m, n],
        }
    }

    /// C has none.
    pub fn k_axis(self) -> Option<Axis> {
        [Some(Axis::Col), Some(Axis::Row), None][self as usize]
    }

    pub(super) fn transposed(self) -> Self {
        [Self::B, Self::A, Self::C][self as usize]
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Order {
    /// The elements of a column are neighbours; the leading dimension steps from column to column.
    ColMajor,
    RowMajor,
}

impl Order {
    /// The axis along which elements are neighbours.
    pub fn contiguous(self) -> Axis {
        match self {
            Self::ColMajor => Axis::Row,
            Self::RowMajor => Axis::Col,
        }
    }

    pub fn transposed(self) -> Self {
        if self == Self::RowMajor { Self::ColMajor } else { Self::RowMajor }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default = "Operand::stored_default")]
pub struct Operand {
    pub dtype: DataType,
    pub order: Order,
    /// It lies in panels, as [`super::Pack`] leaves it. Its order is then C's, and its leading dimension steps from
    /// panel to panel.
    pub is_packed: bool,
    /// A power of two that divides the address of the first element of every batch, in bytes.
    pub alignment: u32,
    pub scales: Option<Grouped>,
    pub zero_points: Option<Grouped>,
    /// Of A or B: its elements as stored, summed over each group along k. With them, the other operand's zero points
    /// cost the kernel no sums of its own.
    pub group_sums: Option<Grouped>,
}

impl Operand {
    /// One that starts at the beginning of a device buffer.
    pub const fn new(dtype: DataType, order: Order) -> Self {
        Self {
            dtype,
            order,
            is_packed: false,
            alignment: MAX_ALIGNMENT,
            scales: None,
            zero_points: None,
            group_sums: None,
        }
    }

    /// Gives the fields that a blob of an earlier release lacks.
    fn stored_default() -> Self {
        Self::new(DataType::F32, Order::RowMajor)
    }

    pub(super) fn contiguous(&self) -> Axis {
        self.order.contiguous()
    }

    fn transposed(self) -> Self {
        let [scales, zero_points, group_sums] =
            [self.scales, self.zero_points, self.group_sums].map(|values| values.map(Grouped::transposed));
        Self { order: self.order.transposed(), scales, zero_points, group_sums, ..self }
    }
}

/// What a kernel knows of alpha or beta.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scalar {
    Zero,
    One,
    /// Any value, given at launch.
    Variable,
    /// Any value, which the kernel reads from [`super::Side::Alpha`] or [`super::Side::Beta`].
    Pointer,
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

/// How a kernel derives each of C's scales from the largest magnitude in its group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ComputedScales {
    /// A power of two, as in the OCP Microscaling Formats specification.
    Mx,
    /// That magnitude over the largest value of C's type.
    Float,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default = "Problem::stored_default")]
pub struct Problem {
    pub a: Operand,
    pub b: Operand,
    pub c: Operand,
    pub alpha: Scalar,
    pub beta: Scalar,
    /// They follow alpha, the bias and beta.
    pub post_ops: PostOps,
    /// How many of [`super::Sizes::batch`] count.
    pub batch_dims: u8,
    pub bias: Option<Grouped>,
    /// If set, the kernel writes C's scales, and does not read them.
    pub computed_scales: Option<ComputedScales>,
    /// If set, the kernel also writes the sum over k of each row of A as stored, in this type.
    pub row_sums: Option<DataType>,
    /// Likewise, of each column of B.
    pub column_sums: Option<DataType>,
    /// C is rounded up or down at random, from [`super::Side::Seed`].
    pub rounds_stochastically: bool,
    pub mode: Mode,
}

impl Problem {
    /// `C = A × B`
    pub const fn new(a: Operand, b: Operand, c: Operand) -> Self {
        Self {
            a,
            b,
            c,
            alpha: Scalar::One,
            beta: Scalar::Zero,
            post_ops: PostOps::NONE,
            batch_dims: 0,
            bias: None,
            computed_scales: None,
            row_sums: None,
            column_sums: None,
            rounds_stochastically: false,
            mode: Mode::empty(),
        }
    }

    /// Gives the fields that a blob of an earlier release lacks.
    fn stored_default() -> Self {
        let operand = Operand::stored_default();
        Self::new(operand, operand, operand)
    }

    pub const fn operands(&self) -> [Operand; 3] {
        [self.a, self.b, self.c]
    }

    pub const fn operand(&self, role: Role) -> &Operand {
        [&self.a, &self.b, &self.c][role as usize]
    }

    pub fn operand_mut(&mut self, role: Role) -> &mut Operand {
        match role {
            Role::A => &mut self.a,
            Role::B => &mut self.b,
            Role::C => &mut self.c,
        }
    }

    pub fn check(&self) -> Result<()> {
        use DataType::*;
        let [a, b, c] = Role::ALL.map(|role| self.operand(role).dtype);
        for role in Role::ALL {
            let &Operand { dtype, alignment, .. } = self.operand(role);
            if !DataType::TENSORS.contains(&dtype) || dtype == E8M0 || dtype == S32 && role != Role::C {
                unsupported!("{role} of {dtype} is not supported");
            }
            if !alignment.is_power_of_two() || alignment < dtype.bytes() {
                let least = dtype.bytes();
                invalid!(
                    "{role}'s alignment is {alignment} bytes, but {dtype} needs a power of two of at least {least}"
                );
            }
        }
        if (a == F64) != (b == F64) || c == F64 && a != F64 {
            unsupported!("A of {a}, B of {b} and C of {c} are not supported: with f64 anywhere, A and B must both be");
        }
        if usize::from(self.batch_dims) > MAX_BATCH_DIMS {
            unsupported!("batch_dims is {}, but the limit is {MAX_BATCH_DIMS}", self.batch_dims);
        }
        for step in self.post_ops.iter() {
            if let PostOp::Sum(Sum { dtype: Some(old), .. }) = step
                && old.bits() != c.bits()
            {
                invalid!("a sum post-op cannot read C of {c} as {old}, which has another size");
            }
        }
        if self.rounds_stochastically && !(c.is_float() && c.bits() < 32) {
            invalid!("stochastic rounding needs a C of a float type that is narrower than f32, but C is {c}");
        }
        self.mode.check()?;
        self.check_sides()?;
        super::pack::check(self)?;
        super::epilogue::check(self)
    }

    pub(super) fn has_packed_operands(&self) -> bool {
        self.a.is_packed || self.b.is_packed || self.c.is_packed
    }

    pub(crate) fn has_sums(&self) -> bool {
        self.row_sums.or(self.column_sums).is_some()
    }

    /// Whether the generator sees this problem transposed.
    pub(super) fn is_swapped(&self) -> bool {
        self.c.order == Order::ColMajor
    }

    pub(super) fn transposed(mut self) -> Self {
        self.post_ops.change_operands(|operand| *operand = operand.transposed());
        Self {
            a: self.b.transposed(),
            b: self.a.transposed(),
            c: self.c.transposed(),
            bias: self.bias.map(Grouped::transposed),
            row_sums: self.column_sums,
            column_sums: self.row_sums,
            ..self
        }
    }
}

//! The tensors beside A, B and C: scales, zero points, sums, the bias, scalars in memory and the post-ops' operands.
//! Each goes with one of the three, and has a value for each group of its elements.

use super::{ComputedScales, Operand, Order, Problem, Role, Scalar};
use crate::error::{Result, invalid, unsupported};
use crate::layout::Axis;
use crate::ops::{Broadcast, MAX_OPERANDS, PostOperand};
use crate::types::DataType;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Scales(Role),
    ZeroPoints(Role),
    GroupSums(Role),
    Bias,
    RowSums,
    ColumnSums,
    /// One `f32`, if the problem has [`Scalar::Pointer`].
    Alpha,
    Beta,
    /// One `s32`, for stochastic rounding.
    Seed,
    /// The post-ops' operands, counted along the chain.
    Post(u8),
}

impl Side {
    /// All but the post-ops' operands, in the order of a kernel's arguments.
    pub const FIXED: [Self; 14] = {
        use {Role::*, Side::*};
        [
            Scales(A),
            ZeroPoints(A),
            GroupSums(A),
            Scales(B),
            ZeroPoints(B),
            GroupSums(B),
            Scales(C),
            ZeroPoints(C),
            Bias,
            RowSums,
            ColumnSums,
            Alpha,
            Beta,
            Seed,
        ]
    };

    /// That a problem can have. Lists of sides are held in place, so that a launch allocates nothing.
    pub const MOST: usize = Self::FIXED.len() + MAX_OPERANDS;

    /// The matrix that it goes with.
    pub fn role(self) -> Role {
        match self {
            Self::Scales(role) | Self::ZeroPoints(role) | Self::GroupSums(role) => role,
            _ => Role::C,
        }
    }

    /// Whether all batches share it.
    pub fn is_global(self) -> bool {
        matches!(self, Self::Alpha | Self::Beta | Self::Seed)
    }

    pub(super) fn transposed(self) -> Self {
        match self {
            Self::Scales(role) => Self::Scales(role.transposed()),
            Self::ZeroPoints(role) => Self::ZeroPoints(role.transposed()),
            Self::GroupSums(role) => Self::GroupSums(role.transposed()),
            Self::RowSums => Self::ColumnSums,
            Self::ColumnSums => Self::RowSums,
            other => other,
        }
    }
}

/// Values that go with a matrix: one for each group of its rows and columns.
///
/// Values that vary along one axis lie one after another. Those that vary along both are a matrix, with an order and
/// a leading dimension.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default = "Grouped::stored_default")]
pub struct Grouped {
    pub dtype: DataType,
    /// The rows and the columns of a group. Each divides its extent, or is [`Self::WHOLE`].
    pub group: [u32; 2],
    pub order: Order,
    /// There is one value, and the launch gives it in place of a buffer.
    pub is_host: bool,
    /// A promise that allows faster loads: the first value of every batch is at a multiple of 64 bytes, and a matrix's
    /// leading dimension is a multiple of 16 bytes, up to 2²⁴. If a matrix of A's or B's has its lines across k, each
    /// is also a multiple of 16 bytes long, from 64.
    pub is_aligned: bool,
}

impl Grouped {
    /// A group that spans its axis, however long.
    pub const WHOLE: u32 = 0;

    /// Row-major, if it is a matrix.
    pub const fn new(dtype: DataType, group: [u32; 2]) -> Self {
        Self { dtype, group, order: Order::RowMajor, is_host: false, is_aligned: false }
    }

    /// One value, in a buffer.
    pub const fn common(dtype: DataType) -> Self {
        Self::new(dtype, [Self::WHOLE; 2])
    }

    /// One value, given at launch.
    pub const fn host(dtype: DataType) -> Self {
        Self { is_host: true, ..Self::common(dtype) }
    }

    pub const fn per_row(dtype: DataType) -> Self {
        Self::new(dtype, [1, Self::WHOLE])
    }

    pub const fn per_column(dtype: DataType) -> Self {
        Self::new(dtype, [Self::WHOLE, 1])
    }

    /// Gives the fields that a blob of an earlier release lacks.
    fn stored_default() -> Self {
        Self::common(DataType::F32)
    }

    pub fn varies_along(&self, axis: Axis) -> bool {
        self.group[axis] != Self::WHOLE
    }

    pub fn is_matrix(&self) -> bool {
        !self.group.contains(&Self::WHOLE)
    }

    /// Whether it is a matrix in which the values of one group along k lie together.
    pub(super) fn lies_across(&self, k_axis: Axis) -> bool {
        self.is_matrix() && self.contiguous() != k_axis
    }

    /// The axis along which values are neighbours.
    pub fn contiguous(&self) -> Axis {
        match Axis::BOTH.map(|axis| self.varies_along(axis)) {
            [true, true] => self.order.contiguous(),
            [true, false] => Axis::Row,
            [false, _] => Axis::Col,
        }
    }

    /// The rows and columns of values that a matrix of this shape has.
    pub fn counts(&self, shape: [i64; 2]) -> [i64; 2] {
        Axis::BOTH.map(|axis| match self.group[axis] {
            Self::WHOLE => 1,
            1 => shape[axis],
            group => shape[axis] / i64::from(group),
        })
    }

    pub(super) fn transposed(self) -> Self {
        let order = if self.is_matrix() { self.order.transposed() } else { self.order };
        Self { group: [self.group[1], self.group[0]], order, ..self }
    }
}

impl From<Order> for Broadcast {
    fn from(order: Order) -> Self {
        if order == Order::RowMajor { Self::RowMajor } else { Self::ColMajor }
    }
}

impl From<&PostOperand> for Grouped {
    fn from(&PostOperand { dtype, broadcast, is_aligned }: &PostOperand) -> Self {
        let values = match broadcast {
            Broadcast::Scalar => Self::common(dtype),
            Broadcast::PerRow => Self::per_row(dtype),
            Broadcast::PerColumn => Self::per_column(dtype),
            Broadcast::RowMajor => Self::new(dtype, [1, 1]),
            Broadcast::ColMajor => Self { order: Order::ColMajor, ..Self::new(dtype, [1, 1]) },
        };
        Self { is_aligned, ..values }
    }
}

impl Problem {
    /// The problem's sides, in the order of a kernel's arguments.
    pub fn sides(&self) -> impl Iterator<Item = (Side, Grouped)> {
        let candidates: &[Side] = if self.has_fixed_side() { &Side::FIXED } else { &[] };
        debug_assert!(self.has_fixed_side() || Side::FIXED.iter().all(|&side| self.side(side).is_none()));
        let fixed = candidates.iter().filter_map(|&side| Some((side, self.side(side)?)));
        fixed.chain((0..).zip(self.post_ops.operands()).map(|(index, operand)| (Side::Post(index), operand.into())))
    }

    /// A launch lists the sides three times, and asking for each one in turn was a quarter of its cost.
    fn has_fixed_side(&self) -> bool {
        let is_quantized = |it: &Operand| it.scales.is_some() | it.zero_points.is_some() | it.group_sums.is_some();
        let has_pointer = (self.alpha == Scalar::Pointer) | (self.beta == Scalar::Pointer);
        [&self.a, &self.b, &self.c].into_iter().any(is_quantized)
            | self.bias.is_some()
            | self.has_sums()
            | has_pointer
            | self.rounds_stochastically
    }

    #[inline]
    pub fn side(&self, side: Side) -> Option<Grouped> {
        let by_pointer = |scalar| (scalar == Scalar::Pointer).then_some(Grouped::common(DataType::F32));
        match side {
            Side::Scales(role) => self.operand(role).scales,
            Side::ZeroPoints(role) => self.operand(role).zero_points,
            Side::GroupSums(role) => self.operand(role).group_sums,
            Side::Bias => self.bias,
            Side::RowSums => self.row_sums.map(Grouped::per_row),
            Side::ColumnSums => self.column_sums.map(Grouped::per_column),
            Side::Alpha => by_pointer(self.alpha),
            Side::Beta => by_pointer(self.beta),
            Side::Seed => self.rounds_stochastically.then_some(Grouped::common(DataType::S32)),
            Side::Post(index) => self.post_ops.operands().nth(index.into()).map(Grouped::from),
        }
    }

    /// Changes what the problem has of a side, but for its type. Sums and scalars have only one form.
    pub(super) fn set_side(&mut self, side: Side, values: Grouped) {
        match side {
            Side::Scales(role) => self.operand_mut(role).scales = Some(values),
            Side::ZeroPoints(role) => self.operand_mut(role).zero_points = Some(values),
            Side::GroupSums(role) => self.operand_mut(role).group_sums = Some(values),
            Side::Bias => self.bias = Some(values),
            Side::Post(index) => {
                let broadcast = match Axis::BOTH.map(|axis| values.varies_along(axis)) {
                    [true, true] => values.order.into(),
                    [true, false] => Broadcast::PerRow,
                    [false, true] => Broadcast::PerColumn,
                    [false, false] => Broadcast::Scalar,
                };
                let mut places = 0..;
                self.post_ops.change_operands(|operand| {
                    if places.next() == Some(index) {
                        *operand = PostOperand { broadcast, is_aligned: values.is_aligned, ..*operand };
                    }
                });
            }
            Side::RowSums | Side::ColumnSums | Side::Alpha | Side::Beta | Side::Seed => {}
        }
    }

    /// Whether the kernel writes it.
    pub fn is_output(&self, side: Side) -> bool {
        matches!(side, Side::RowSums | Side::ColumnSums)
            || side == Side::Scales(Role::C) && self.computed_scales.is_some()
    }

    /// What messages call it.
    pub fn side_name(&self, side: Side) -> String {
        match side {
            Side::Scales(role) => format!("{role}'s scale tensor"),
            Side::ZeroPoints(role) => format!("{role}'s zero point tensor"),
            Side::GroupSums(role) => format!("{role}'s group sum tensor"),
            Side::Bias => "the bias".into(),
            Side::RowSums => "the row sum vector".into(),
            Side::ColumnSums => "the column sum vector".into(),
            Side::Alpha => "alpha by pointer".into(),
            Side::Beta => "beta by pointer".into(),
            Side::Seed => "the seed of stochastic rounding".into(),
            Side::Post(index) => self.post_ops.operand_name(index.into()),
        }
    }

    pub(super) fn check_sides(&self) -> Result<()> {
        use DataType::*;
        if self.c.group_sums.is_some() {
            invalid!("C has group sums, but only A and B can");
        }
        for (side, values @ Grouped { dtype, group, .. }) in self.sides() {
            let name = || self.side_name(side);
            let (takes_type, wanted) = match side {
                Side::Scales(_) => (dtype.is_float() && dtype.bits() >= 8, "a float type of at least 8 bits"),
                Side::ZeroPoints(_) => (dtype.is_int(), "s32, s8, u8, s4 or u4"),
                Side::GroupSums(_) => (dtype == S32, "s32"),
                Side::RowSums | Side::ColumnSums => {
                    (matches!(dtype, F64 | F32 | F16 | Bf16 | S32), "f64, f32, f16, bf16 or s32")
                }
                _ => (true, "a tensor's type"),
            };
            if !takes_type || !DataType::TENSORS.contains(&dtype) {
                unsupported!("{} is {dtype}, but it must be {wanted}", name());
            }
            if values.is_host && (group != [Grouped::WHOLE; 2] || self.is_output(side)) {
                invalid!("{} is a host scalar, so it can have no groups and cannot be computed", name());
            }
            if let Side::GroupSums(role) = side
                && let Some(k_axis) = role.k_axis()
                && (group[k_axis.other()] != 1 || !self.operand(role).dtype.is_int())
            {
                invalid!("{} needs an integer {role}, and groups that span nothing but k", name());
            }
        }
        match (self.computed_scales, self.c.scales) {
            (Some(_), None) => invalid!("C's scales are to be computed, but C has none"),
            (Some(_), Some(scales)) if !scales.is_matrix() => {
                invalid!("C's scales are to be computed, so their groups need a size along both axes")
            }
            (Some(ComputedScales::Mx), Some(Grouped { dtype, .. })) if dtype != E8M0 => {
                invalid!("C's scales are {dtype}, but MX scales are e8m0")
            }
            _ => Ok(()),
        }
    }
}

//! The kernel IR, from which both back ends work.
//!
//! A kernel is the program of one *subgroup*: an Xe hardware thread, or a Hopper warp. It computes on [`Value`]s, which
//! are assigned once, on [`Variable`]s, and on mutable [`Tile`]s. None of them depends on the subgroup's size, so one
//! kernel runs on every target. Operations are one flat array, in which control flow is marked by brackets.

mod builder;
mod fold;
mod graph;
pub mod hopper;
mod launch;
mod op;
mod operands;
pub(crate) mod passes;
mod text;
mod tile;
mod verify;
pub mod weights;

pub use builder::{Builder, Operand, Predicate};
pub use launch::*;
pub use op::*;
pub use tile::*;
pub use verify::{MAX_NESTING, MAX_OPERATIONS, MAX_PARAMETERS, MAX_TILE_SLOTS};

use crate::layout::Layout;
use crate::target::Target;
use crate::types::DataType;
use std::borrow::Cow;

/// The most elements that a vector can have.
pub const MAX_LENGTH: u32 = 64;
/// Of one [`Op::PrefetchVector`].
pub const MAX_PREFETCH_BYTES: u32 = 512;

macro_rules! handles {
    ($($(#[$doc:meta])* $handle:ident),*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $handle(pub(crate) u32, pub(crate) Owner);

        impl $handle {
            /// Its place in the kernel's table.
            pub fn index(self) -> usize {
                self.0 as usize
            }

            /// For handles that cross the C API. Zero is never one.
            pub fn to_bits(self) -> u64 {
                u64::from(self.1) << 32 | u64::from(self.0)
            }

            /// A builder refuses any that it did not make.
            pub fn from_bits(bits: u64) -> Self {
                Self(bits as u32, (bits >> 32) as u32)
            }
        }
    )*};
}

/// Tells one builder's handles from another's.
type Owner = u32;

handles! {
    /// A scalar or a vector. Of two values, the one defined first has the lower index.
    Value,
    /// A matrix in registers, spread over them by a [`Layout`].
    Tile,
    /// A [`Matrix`] in memory.
    View
}

/// A scalar or a vector that may be assigned again. Reading it gives a [`Value`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Variable(pub Value);

/// Where the indices of an [`Op::Permute`] start in [`Kernel::patterns`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pattern(pub(crate) u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ValueInfo {
    pub dtype: DataType,
    /// A power of two. A scalar has 1, and is the same in all lanes. On Hopper, element `i` is in lane `i % 32`.
    pub length: u32,
    /// The bits of a constant, zero-extended. It is a scalar, and no operation defines it.
    pub constant: Option<u64>,
    pub is_variable: bool,
    /// Low bits of an integer that the optimizer has found to be zero.
    pub zero_bits: u8,
}

impl ValueInfo {
    const fn new(dtype: DataType, length: u32) -> Self {
        Self { dtype, length, constant: None, is_variable: false, zero_bits: 0 }
    }
}

#[derive(Debug, Clone)]
pub struct Kernel {
    pub name: Cow<'static, str>,
    pub requirements: Requirements,
    pub options: Options,
    /// The size of [`Space::Shared`].
    pub shared_bytes: u32,
    pub parameters: Vec<Parameter>,
    pub values: Vec<ValueInfo>,
    pub tiles: Vec<TileInfo>,
    pub views: Vec<Matrix>,
    pub patterns: Vec<u8>,
    pub ops: Vec<Op>,
    owner: Owner,
}

impl Kernel {
    /// The indices of the [`Op::Permute`] that defines `dst`.
    pub fn pattern(&self, dst: Value, pattern: Pattern) -> &[u8] {
        &self.patterns[pattern.0 as usize..][..self[dst].length as usize]
    }

    fn is_shared(&self, view: View) -> bool {
        self[self[view].address].dtype == DataType::S32
    }

    /// Work-items in a subgroup.
    pub fn simd(&self, target: &Target) -> u32 {
        self.options.simd.filter(|_| target.xe().is_some()).unwrap_or(target.subgroup_size())
    }

    /// Along x, y and z of a work-group.
    pub fn subgroup_grid(&self) -> [u32; 3] {
        let [y, z] = self.options.outer_subgroups.map(|count| count.max(1));
        [self.requirements.subgroups / y / z, y, z]
    }

    /// The work-group's size in work-items, which a launch must have.
    pub fn local_range(&self, target: &Target) -> [u32; 3] {
        let [x, y, z] = self.subgroup_grid();
        [x.saturating_mul(self.simd(target)), y, z]
    }
}

const NO_VALUE: Value = Value(0, 0);

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;

/// Another builder's handle gives a stand-in, so that building can go on until the verifier's error is reported.
macro_rules! index_by {
    ($($handle:ty => $table:ident: $info:ty = $stand_in:expr),*) => {$(
        impl std::ops::Index<$handle> for Kernel {
            type Output = $info;

            fn index(&self, handle: $handle) -> &$info {
                self.$table.get(handle.index()).unwrap_or(&const { $stand_in })
            }
        }
    )*};
}

index_by! {
    Value => values: ValueInfo = ValueInfo::new(DataType::S32, 1),
    Tile => tiles: TileInfo = TileInfo { dtype: DataType::S32, layout: Layout::SINGLE, storage: Tile(0, 0), first_slot: 0 },
    View => views: Matrix = Matrix {
        dtype: DataType::S32,
        address: NO_VALUE,
        extent: [NO_VALUE; 2],
        contiguous: crate::layout::Axis::Col,
        stride: NO_VALUE,
        access: Access::Element,
    }
}

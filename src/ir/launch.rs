//! A kernel's interface: its parameters, and the launch that it is made for.

use crate::types::DataType;
use std::borrow::Cow;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parameter {
    pub name: Cow<'static, str>,
    pub dtype: DataType,
    /// A buffer, which the kernel sees as a `u64` address.
    pub is_pointer: bool,
    /// A power of two that the caller promises to divide the address or the integer.
    pub alignment: u32,
}

impl Parameter {
    pub fn pointer(name: impl Into<Cow<'static, str>>) -> Self {
        Self { is_pointer: true, ..Self::scalar(name, DataType::U64) }
    }

    pub fn scalar(name: impl Into<Cow<'static, str>>, dtype: DataType) -> Self {
        Self { name: name.into(), dtype, is_pointer: false, alignment: 1 }
    }

    pub fn aligned(self, alignment: u32) -> Self {
        Self { alignment, ..self }
    }
}

/// What a kernel asks of its launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Requirements {
    /// In a work-group.
    pub subgroups: u32,
    /// Per Xe thread, or per Hopper lane.
    pub registers: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Options {
    /// Work-items that a launch counts for each subgroup on Xe, if not the target's usual number. Hopper has 32.
    pub simd: Option<u32>,
    /// The work-group's subgroups along y and z. The rest lie along x.
    pub outer_subgroups: [u32; 2],
    /// Use no 64-bit integer instruction on Xe, even where there are some.
    pub force_emulate64: bool,
    pub walk_order: WalkOrder,
}

impl Default for Options {
    fn default() -> Self {
        Self { simd: None, outer_subgroups: [1, 1], force_emulate64: false, walk_order: WalkOrder::default() }
    }
}

/// One digit of a group id, which is also one digit of a problem dimension's index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WalkBlock {
    pub dimension: u8,
    pub size: u32,
    /// Of the launch: 0 to 2.
    pub axis: u8,
}

/// The order in which work-groups walk over a problem's dimensions: digits, the fastest first.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct WalkOrder(pub Vec<WalkBlock>);

impl WalkOrder {
    /// The work-groups to launch along x, y and z.
    pub fn groups(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| {
            let blocks = self.0.iter().filter(|block| block.axis == axis);
            blocks.fold(1, |groups: u64, block| groups.saturating_mul(block.size.into()))
        })
    }
}

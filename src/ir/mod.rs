//! The tile IR, from which both back ends work.
//!
//! A kernel is the program of one *subgroup*: an Xe hardware thread, or a Hopper warp. Scalars are the same in all its
//! lanes and are assigned once, except [`Variable`]s. Tiles are mutable and spread over its registers by a
//! [`Layout`]. Operations are one flat array, in which control flow is marked by brackets.

mod builder;
mod fold;
pub mod hopper;
mod text;

pub use builder::Builder;

use crate::layout::{Axis, Layout};
use crate::types::DataType;

/// A scalar. Of two values, the one defined first has the lower index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Value(pub(crate) u32);

/// A scalar that may be assigned again. Reading it gives a [`Value`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Variable(Value);

#[derive(Debug, Clone, Copy)]
pub struct ValueInfo {
    pub dtype: DataType,
    /// The bits of a constant, zero-extended. No operation defines one.
    pub constant: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tile(pub(crate) u32);

/// A tile is a window on a storage, which its parts and aliases share.
#[derive(Debug, Clone, Copy)]
pub struct TileInfo {
    pub dtype: DataType,
    pub layout: Layout,
    /// The tile that owns the registers.
    pub storage: Tile,
    pub first_slot: u32,
}

/// What the kernel's caller promises of a matrix in memory, which decides how it can be moved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Access {
    /// It meets the rules of the engine that moves it: 2D block messages, or TMA's loads. For any other, its address,
    /// its stride and its contiguous extent are multiples of 16 bytes.
    Block,
    /// Its address, its stride and its contiguous extent are multiples of four bytes.
    Dword,
    /// Its address is a multiple of the element size.
    Element,
}

/// A matrix in global memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Matrix {
    pub dtype: DataType,
    /// Of the first element; `u64`.
    pub address: Value,
    /// Rows and columns; `s32`, and positive wherever the matrix is touched.
    pub extent: [Value; 2],
    /// The axis along which elements are neighbours in memory.
    pub contiguous: Axis,
    /// Elements from one index of the other axis to the next; `u64`.
    pub stride: Value,
    pub access: Access,
}

impl Matrix {
    pub fn transposed(self) -> Self {
        Self { extent: [self.extent[1], self.extent[0]], contiguous: self.contiguous.other(), ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct View(pub(crate) u32);

/// A position in a view: a run-time origin (`s32`, not negative) plus a constant, kept apart so that accesses which
/// share an origin can share its address arithmetic. Unless the access is [`Access::Element`], the contiguous
/// coordinate is a whole number of dwords.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub view: View,
    pub origin: [Value; 2],
    pub offset: [u32; 2],
}

impl Place {
    pub fn new(view: View, origin: [Value; 2]) -> Self {
        Self { view, origin, offset: [0, 0] }
    }

    pub fn moved(self, by: [u32; 2]) -> Self {
        Self { offset: [self.offset[0] + by[0], self.offset[1] + by[1]], ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    And,
    Or,
    Xor,
    Shl,
    /// Arithmetic on signed types.
    Shr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compare {
    Eq,
    /// True if either side is NaN.
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Condition(pub Value, pub Compare, pub Value);

/// Where a subgroup is in the launch; `s32`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Builtin {
    GroupId(u8),
    /// Within the work-group.
    SubgroupId,
}

/// An input of an element-wise operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Tile(Tile),
    Scalar(Value),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Op {
    Argument { dst: Value, index: u32 },
    Builtin { dst: Value, which: Builtin },
    Binary { dst: Value, op: BinaryOp, a: Value, b: Value },
    /// A copy, or an integer conversion. It alone writes a variable.
    Move { dst: Value, src: Value },

    /// `for (counter = start; counter < end; counter += step)`, in `s32`.
    Loop { counter: Value, start: Value, end: Value, step: Value },
    EndLoop,
    If(Condition),
    Else,
    EndIf,

    Fill { dst: Tile, value: Value },
    /// Changes type and layout. It rounds to nearest even, and saturates to integers, where NaN gives 0.
    Convert { dst: Tile, src: Tile },
    /// Element-wise, on one type and one layout.
    Map { dst: Tile, op: BinaryOp, a: Source, b: Source },
    /// `dst += a * b` element-wise, rounded once.
    Accumulate { dst: Tile, a: Source, b: Source },
    /// `acc += a × b`, on tiles in the back end's [`MmaLayouts`].
    Mma { acc: Tile, a: Tile, b: Tile },
    /// Elements outside the view read as zero.
    Load { dst: Tile, from: Place },
    /// Elements outside the view are not written.
    Store { src: Tile, to: Place },
    /// A hint, which may reach outside the view.
    Prefetch { at: Place, shape: [u32; 2] },

    /// Copies a tile's registers, whole and as they are, from the work-group's shared memory. The byte address is
    /// `address + offset`, a multiple of the register size.
    LoadShared { dst: Tile, address: Value, offset: u32 },
    StoreShared { src: Tile, address: Value, offset: u32 },
    /// Waits for all subgroups of the work-group, and for their stores to shared memory.
    Barrier,

    Hopper(hopper::HopperOp),
}

/// How a back end multiplies matrices of some type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Multiplier {
    /// What they must first be converted to.
    pub input: DataType,
    /// The least k of a product.
    pub depth: u32,
}

/// The layouts in which a back end multiplies `a` (m × k) by `b` (k × n) into `acc` (m × n).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MmaLayouts {
    pub a: Layout,
    pub b: Layout,
    pub acc: Layout,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parameter {
    pub name: &'static str,
    pub dtype: DataType,
    /// A buffer, which the kernel sees as a `u64` address.
    pub is_pointer: bool,
}

/// What a kernel asks of its launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Requirements {
    /// In a work-group, which is one-dimensional.
    pub subgroups: u32,
    /// Per Xe thread, or per Hopper lane.
    pub registers: u32,
}

#[derive(Debug, Clone)]
pub struct Kernel {
    pub name: &'static str,
    pub requirements: Requirements,
    /// What [`Op::LoadShared`] and [`Op::StoreShared`] can reach.
    pub shared_bytes: u32,
    pub parameters: Vec<Parameter>,
    pub values: Vec<ValueInfo>,
    pub tiles: Vec<TileInfo>,
    pub views: Vec<Matrix>,
    pub ops: Vec<Op>,
}

macro_rules! index_by {
    ($($handle:ty => $table:ident: $info:ty),*) => {$(
        impl std::ops::Index<$handle> for Kernel {
            type Output = $info;

            fn index(&self, handle: $handle) -> &$info {
                &self.$table[handle.0 as usize]
            }
        }
    )*};
}

index_by!(Value => values: ValueInfo, Tile => tiles: TileInfo, View => views: Matrix);

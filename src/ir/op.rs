//! The operations, and what each means.

use super::hopper::HopperOp;
use super::{Pattern, Place, Source, Tile, Value};

/// Declares an enum whose variants have names in the text form.
macro_rules! named {
    ($(#[$doc:meta])* $enum:ident { $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum $enum {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $enum {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }
    };
}

pub(crate) use named;

named! {
    /// All but the first three are for floats.
    UnaryOp {
        Neg = "neg",
        Abs = "abs",
        /// Of an integer's bits, or of a bool.
        Not = "not",
        /// This and the next four are the hardware's approximations, and take no `f64`.
        Exp2 = "exp2",
        Log2 = "log2",
        Recip = "recip",
        Sqrt = "sqrt",
        Rsqrt = "rsqrt",
        /// To the nearest whole number, and ties to even.
        Round = "round",
        Trunc = "trunc",
        Floor = "floor",
        Ceil = "ceil",
    }
}

named! {
    /// Integers wrap. Floats round to nearest even and keep denormals.
    BinaryOp {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// Of integers, toward zero, and any value if the divisor is zero. Of floats, within 2.5 ulp.
        Div = "div",
        /// Of integers, with the sign of the dividend.
        Rem = "rem",
        /// If one operand is NaN, the other. Of two zeros, either.
        Min = "min",
        Max = "max",
        And = "and",
        Or = "or",
        Xor = "xor",
        /// The count is taken modulo the type's bits.
        Shl = "shl",
        /// Arithmetic on signed types.
        Shr = "shr",
        /// A cheaper `Div`, for integers that are not negative.
        DivIndex = "div_index",
        RemIndex = "rem_index",
        /// The high half of a product of `u32`.
        MulHigh = "mul_high",
    }
}

impl BinaryOp {
    pub const fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::Min | Self::Max | Self::And | Self::Or | Self::Xor | Self::MulHigh)
    }
}

named! {
    Compare {
        Eq = "eq",
        /// The only one that is true if either side is NaN.
        Ne = "ne",
        Lt = "lt",
        Le = "le",
        Gt = "gt",
        Ge = "ge",
    }
}

named! {
    AtomicOp {
        Add = "add",
        Min = "min",
        Max = "max",
        And = "and",
        Or = "or",
        Xor = "xor",
        Exchange = "exchange",
        /// Stores only where the memory has the expected bits.
        CompareExchange = "compare_exchange",
    }
}

named! {
    Space {
        Global = "global",
        /// The work-group's own memory.
        Shared = "shared",
    }
}

/// A comparison that decides a branch. On vectors the branch is *divergent*: its body runs if any element is true,
/// and there variables, memory and reductions see only the true elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Condition(pub Value, pub Compare, pub Value);

/// Where a subgroup is in the launch; `s32`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Builtin {
    GroupId(u8),
    GroupCount(u8),
    /// Within the work-group, counted along x first.
    SubgroupId,
    /// The work-group's index along a dimension of the [`super::WalkOrder`]. With none, it is the group id.
    GridIndex(u8),
}

/// Where the elements of a vector lie in memory. Each is at a multiple of its size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub space: Space,
    /// A scalar: `u64` in global memory, `s32` in shared memory.
    pub base: Value,
    /// Bytes from the base: `s32`, or in global memory `s64`. A vector places each element. With a scalar or with
    /// none, the elements are a *block*, one after another.
    pub offsets: Option<Value>,
    /// More bytes from the base.
    pub displacement: i32,
    /// A power of two that divides a block's address, or else each element's.
    pub alignment: u32,
    /// Where this is false, memory is not touched and zero is read.
    pub mask: Option<Value>,
}

impl Address {
    pub fn new(space: Space, base: Value) -> Self {
        Self { space, base, offsets: None, displacement: 0, alignment: 1, mask: None }
    }

    pub fn global(base: Value) -> Self {
        Self::new(Space::Global, base)
    }

    pub fn shared(base: Value) -> Self {
        Self::new(Space::Shared, base)
    }

    pub fn at(self, offsets: Value) -> Self {
        Self { offsets: Some(offsets), ..self }
    }

    pub fn moved(self, bytes: i32) -> Self {
        Self { displacement: self.displacement.wrapping_add(bytes), ..self }
    }

    pub fn aligned(self, alignment: u32) -> Self {
        Self { alignment, ..self }
    }

    pub fn masked(self, mask: Value) -> Self {
        Self { mask: Some(mask), ..self }
    }
}

/// In an element-wise operation, each operand is as long as `dst` or is a scalar, which is repeated.
/// Any operand or result may be a variable, except in a view and as a loop's counter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Op {
    Argument { dst: Value, index: u32 },
    Builtin { dst: Value, which: Builtin },
    /// In a fragment: reads the caller's registers that have this number.
    Import { dst: Value, port: u32 },
    Export { src: Value, port: u32 },

    /// 0, 1, 2 and so on, in `s32`.
    Iota { dst: Value },
    /// A copy, or an integer conversion that wraps.
    Move { dst: Value, src: Value },
    /// Rounds to nearest even, and saturates to integers, where NaN gives 0. A bool is whether a number is not zero.
    /// Some round twice: to `tf32` and from `f64` by way of `f32`, and to an 8-bit float by way of `f32` and `f16`.
    /// Past 464, `f8_e4m3` is NaN. `e8m0` takes the exponent of an `f32`.
    Cast { dst: Value, src: Value },
    /// The same bits, as another type of the same size.
    Bitcast { dst: Value, src: Value },
    Unary { dst: Value, op: UnaryOp, a: Value },
    Binary { dst: Value, op: BinaryOp, a: Value, b: Value },
    /// `a * b + c` in floats, rounded once.
    Fma { dst: Value, a: Value, b: Value, c: Value },
    /// Gives bools.
    Test { dst: Value, condition: Condition },
    /// `mask ? a : b`
    Select { dst: Value, mask: Value, a: Value, b: Value },

    /// `dst[i]` is element `pattern[i]` of `a` followed by `b`. Each of the three may have any length.
    Permute { dst: Value, a: Value, b: Value, pattern: Pattern },
    /// `dst[i] = src[index[i] mod length]`, with an `s32` index.
    Shuffle { dst: Value, src: Value, index: Value },
    /// Combines the lower half with the upper half until a scalar is left. `op` commutes.
    Reduce { dst: Value, op: BinaryOp, src: Value },

    /// A subgroup sees its own accesses to memory in their order.
    LoadVector { dst: Value, from: Address },
    /// Of elements that have one address, any is stored.
    StoreVector { src: Value, to: Address },
    /// A hint for this many bytes at a block, or at each element.
    PrefetchVector { at: Address, bytes: u32 },
    /// Gives what was there before. Elements that have one address take their turns in any order.
    Atomic { dst: Option<Value>, op: AtomicOp, at: Address, src: Value, expected: Option<Value> },
    /// Makes the whole device see this subgroup's earlier accesses to global memory before its later ones.
    Fence,

    /// `for (counter = start; counter < end; counter += step)`, in `s32`. It is divergent if the counter is a vector.
    Loop { counter: Value, start: Value, end: Value, step: Value },
    EndLoop,
    /// `While`, the operations that compute a condition, `Do`, the body, `EndWhile`.
    While,
    /// Leaves the loop unless the condition holds.
    Do(Condition),
    EndWhile,
    If(Condition),
    Else,
    EndIf,

    /// Copies a run of a tile's slots. In the tile's storage, it starts at a multiple of its length.
    ReadTile { dst: Value, src: Tile, slot: u32 },
    WriteTile { dst: Tile, slot: u32, src: Value },
    /// Combines, in any order, along each axis where `dst` has one element. `op` commutes. Bytes may be
    /// combined as `s32`.
    ReduceTile { dst: Tile, op: BinaryOp, src: Tile },
    Fill { dst: Tile, value: Value },
    /// Changes type and layout. It rounds to nearest even, and saturates to integers, where NaN gives 0.
    /// An axis along which `src` has one element is repeated.
    Convert { dst: Tile, src: Tile },
    /// Element-wise, on one type and one layout.
    Map { dst: Tile, op: BinaryOp, a: Source, b: Source },
    /// `dst += a * b` element-wise, rounded once.
    Accumulate { dst: Tile, a: Source, b: Source },
    /// `dst = a * b + c` element-wise, in `s32` or `f64` if `dst` has it, and otherwise in `f32`. A tile among the
    /// sources has any type and layout, and is repeated along an axis on which it is shorter.
    Affine { dst: Tile, a: Source, b: Option<Source>, c: Option<Source> },
    /// `acc += a × b`, in `f64`, `f32` or `s32`.
    Mma { acc: Tile, a: Tile, b: Tile },
    /// [`Op::Mma`] into `f32`, of factors whose elements are multiplied by tiles of `e8m0`. Those have a value for each
    /// row of `a` or column of `b`, or one for all, in each of some equal parts of k.
    ScaledMma { acc: Tile, a: Tile, b: Tile, scales: [Option<Tile>; 2] },
    /// Elements outside the view read as zero.
    Load { dst: Tile, from: Place },
    /// Elements outside the view are not written.
    Store { src: Tile, to: Place },
    /// A hint, which may reach outside the view.
    Prefetch { at: Place, shape: [u32; 2] },

    /// Copies a tile's registers, whole and as they are, from the work-group's shared memory. The byte address is
    /// `address + offset`, a multiple of the register size. With a `u64` address, the memory is global.
    LoadShared { dst: Tile, address: Value, offset: u32 },
    StoreShared { src: Tile, address: Value, offset: u32 },
    /// Waits for all subgroups of the work-group, and for their stores to shared memory.
    Barrier,

    Hopper(HopperOp),
}

impl Op {
    /// As in the text form and in messages.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Argument { .. } => "argument",
            Self::Builtin { which: Builtin::GroupId(_), .. } => "group_id",
            Self::Builtin { which: Builtin::GroupCount(_), .. } => "group_count",
            Self::Builtin { which: Builtin::SubgroupId, .. } => "subgroup_id",
            Self::Builtin { which: Builtin::GridIndex(_), .. } => "grid_index",
            Self::Unary { op, .. } => op.name(),
            Self::Binary { op, .. } => op.name(),
            Self::Test { condition, .. } => condition.1.name(),
            Self::Import { .. } => "import",
            Self::Export { .. } => "export",
            Self::Iota { .. } => "iota",
            Self::Move { .. } => "move",
            Self::Cast { .. } => "cast",
            Self::Bitcast { .. } => "bitcast",
            Self::Fma { .. } => "fma",
            Self::Select { .. } => "select",
            Self::Permute { .. } => "permute",
            Self::Shuffle { .. } => "shuffle",
            Self::Reduce { .. } => "reduce",
            Self::LoadVector { .. } => "load_vector",
            Self::StoreVector { .. } => "store_vector",
            Self::PrefetchVector { .. } => "prefetch_vector",
            Self::Atomic { .. } => "atomic",
            Self::Fence => "fence",
            Self::Loop { .. } => "for",
            Self::EndLoop => "end_for",
            Self::While => "while",
            Self::Do(_) => "do",
            Self::EndWhile => "end_while",
            Self::If(_) => "if",
            Self::Else => "else",
            Self::EndIf => "end_if",
            Self::ReadTile { .. } => "read_tile",
            Self::WriteTile { .. } => "write_tile",
            Self::ReduceTile { .. } => "reduce_tile",
            Self::Fill { .. } => "fill",
            Self::Convert { .. } => "convert",
            Self::Map { .. } => "map",
            Self::Accumulate { .. } => "accumulate",
            Self::Affine { .. } => "affine",
            Self::Mma { .. } => "mma",
            Self::ScaledMma { .. } => "scaled_mma",
            Self::Load { .. } => "load",
            Self::Store { .. } => "store",
            Self::Prefetch { .. } => "prefetch",
            Self::LoadShared { .. } => "load_shared",
            Self::StoreShared { .. } => "store_shared",
            Self::Barrier => "barrier",
            Self::Hopper(op) => op.name(),
        }
    }
}

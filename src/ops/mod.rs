//! Element-wise functions, reductions and post-op chains, as IR functions on `f32` scalars and vectors.
//!
//! GEMM's epilogue, IR kernels and the assembler's injectors all call these. `docs/post-ops.md` has their definitions
//! and error bounds.

mod backward;
pub mod convert;
mod elementary;
mod eltwise;
mod forward;
mod post_op;
mod power;
mod real;
mod reduction;

pub use eltwise::{Eltwise, Function};
pub use post_op::{Binary, Broadcast, MAX_OPERANDS, MAX_POST_OPS, PostOp, PostOperand, PostOps, Sum};
pub use reduction::Reduction;

/// Equality and hashing by `$key`, which has the bits of each float: 0 and -0 make different kernels.
macro_rules! identified_by {
    ($type:ty, $key:expr) => {
        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                $key(self) == $key(other)
            }
        }

        impl Eq for $type {}

        impl std::hash::Hash for $type {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                $key(self).hash(state)
            }
        }
    };
}

use identified_by;

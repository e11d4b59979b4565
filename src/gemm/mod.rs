//! GEMM: from a problem to ranked strategies, a binary and a launch plan.
//!
//! The generator knows only a row-major C. A column-major one is computed as `Cᵀ = Bᵀ × Aᵀ`; the public types stay
//! in the caller's terms.

mod access;
mod arithmetic;
mod batch;
mod call;
mod desc;
mod dump;
mod epilogue;
mod footprint;
mod interface;
mod mainloop;
mod mode;
mod pack;
mod plan;
mod problem;
mod schedule;
mod select;
mod side;
mod side_values;
mod simplify;
mod sizes;
mod split;
mod strategy;

pub use crate::ir::Access;
pub use call::{Call, Placement, SidePlacement};
pub use desc::{AuxParams, Desc, DriverInfo, KERNEL_NAME};
pub(crate) use footprint::{Footprint, Lines};
pub use mode::Mode;
pub use pack::{MAX_PACKED_DEPTH, Pack, PackCall, PackSizes};
pub use plan::{Argument, LaunchPlan};
pub use problem::{ComputedScales, MAX_ALIGNMENT, MAX_BATCH_DIMS, Operand, Order, Problem, Role, Scalar};
pub use select::{Entry, MIN_BLOCK_K, Unrolls, choose_unrolls, first_that_fits, select, select_unrolled};
pub use side::{Grouped, Side};
pub use simplify::simplify;
pub use sizes::{MAX_EXTENT, Sizes, Strides};
pub use strategy::{MainLoop, Strategy};

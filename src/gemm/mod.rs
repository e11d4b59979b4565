//! `C = post_ops(alpha · A × B + beta · C)`: from a problem to ranked strategies, a binary and a launch plan.
//!
//! The generator knows only a row-major C. A column-major one is computed as `Cᵀ = Bᵀ × Aᵀ`; the public types stay
//! in the caller's terms.

mod access;
mod chain;
mod desc;
mod dump;
mod epilogue;
mod interface;
mod mainloop;
mod plan;
mod post_operands;
mod problem;
mod schedule;
mod select;
mod strategy;

pub use crate::ir::Access;
pub use desc::{AuxParams, Desc, DriverInfo, KERNEL_NAME};
pub use plan::{Argument, Call, LaunchPlan, Placement};
pub use post_operands::PostPlacement;
pub(crate) use problem::Footprint;
pub use problem::{MAX_ALIGNMENT, MAX_EXTENT, Operand, Order, Problem, Scalar, Sizes};
pub use select::{Entry, first_that_fits, select};
pub use strategy::{MainLoop, Strategy};

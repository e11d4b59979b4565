//! Packed operands, which lie in memory just as the systolic array takes them from registers, and the kernels that
//! pack them. `docs/packing.md` has the layouts.

mod kernel;
mod layout;
mod panels;
mod plan;

pub use layout::MAX_PACKED_DEPTH;
pub(super) use layout::{BLOCK_BYTES, PANEL_LINES, as_panels, check, check_panels, check_target};
pub(super) use panels::{Panels, Runs};
pub use plan::{Pack, PackCall, PackSizes};

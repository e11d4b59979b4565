//! The operations that only Hopper has: shared memory, mbarriers, the tensor copy engine (TMA) and wgmma.
//!
//! Like every operation, each happens once per subgroup. Addresses in shared memory are `s32`.

use super::operands::Slot;
use super::verify::{Verdict, rule};
use super::{Builder, Kernel, Op, Place, Tile, Value, View};
use crate::layout::{Axis, Layout};
use crate::types::DataType;

/// Subgroups that issue a wgmma together. The first one's index is a multiple of this.
pub const WARPGROUP: u32 = 4;
/// The rows of a wgmma that each of them gets.
pub const WGMMA_ROWS: u32 = 16;
/// How deep one wgmma instruction is.
pub const WGMMA_K_BYTES: u32 = 32;
pub const TENSOR_MAP_BYTES: u32 = 128;
pub const MBARRIER_BYTES: u32 = 8;
/// The longest line that can be swizzled.
pub const MAX_LINE_BYTES: u32 = 128;
const MAX_PANEL_EXTENT: u32 = 4096;

/// The form of a matrix in shared memory, as TMA and wgmma see it. The contiguous axis is cut into *panels*, one after
/// another. A panel is a list of *lines*, whose 16-byte chunks are swizzled in a pattern that repeats every eight.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Panels {
    pub dtype: DataType,
    pub shape: [u32; 2],
    pub contiguous: Axis,
}

impl Panels {
    pub fn bytes(&self) -> u32 {
        self.shape[0] * self.shape[1] * self.dtype.bytes()
    }

    pub fn lines(&self) -> u32 {
        self.shape[self.contiguous.other()]
    }

    pub fn line_bytes(&self) -> u32 {
        1 << ((self.shape[self.contiguous] * self.dtype.bytes()) | MAX_LINE_BYTES).trailing_zeros()
    }

    pub fn line_elements(&self) -> u32 {
        self.line_bytes() / self.dtype.bytes()
    }

    /// Where an element would be without the swizzle.
    pub fn offset_bytes(&self, at: [u32; 2]) -> u32 {
        let (along, line) = (at[self.contiguous], at[self.contiguous.other()]);
        let panel = along / self.line_elements();
        (panel * self.lines() + line) * self.line_bytes() + along % self.line_elements() * self.dtype.bytes()
    }

    /// `address` is a multiple of eight lines.
    pub fn at(self, address: Value) -> SharedMatrix {
        SharedMatrix { panels: self, address }
    }

    /// cuTensorMapEncodeTiled: a box is at most 256 long, and its inner extent a multiple of 16 bytes.
    fn suit_tma(&self) -> bool {
        self.line_bytes() >= 16 && self.lines() <= 256 && self.lines().is_multiple_of(8)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SharedMatrix {
    pub panels: Panels,
    pub address: Value,
}

/// The accumulators that one subgroup holds of a wgmma that is `n` wide (PTX ISA, "Register Fragments").
pub fn wgmma_layout(n: u32) -> Layout {
    Layout::new(&[(8, 4), (2, 64)], &[(2, 32), (4, 1), (n / 8, 128)])
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[rustfmt::skip]
pub enum HopperOp {
    /// Reserves shared memory for the work-group, at a multiple of 1024 bytes.
    SharedMemory { dst: Value, bytes: u32 },
    /// A whole warpgroup gives registers back, or waits for more.
    SetRegisters(u32),

    /// Makes `count` neighbouring mbarriers, each of whose phases ends after `arrivals`.
    InitBarriers { first: Value, count: u32, arrivals: u32 },
    /// The phase then also waits for `bytes` from [`Self::TmaLoad`].
    Arrive { barrier: Value, bytes: Option<Value> },
    /// Waits for the end of the phase with this parity. A new barrier has just ended one of parity 1.
    Wait { barrier: Value, parity: Value },

    /// Writes a tensor map to the global address `map`, through `scratch` in shared memory. After [`Op::Barrier`],
    /// the whole work-group may use it. Copies by it move only the first `lines` of each panel.
    MakeMap { map: Value, scratch: Value, view: View, panels: Panels, lines: Value },
    /// Starts a copy, which ends on `barrier`. Elements outside the view read as zero.
    TmaLoad { dst: SharedMatrix, map: Value, from: Place, barrier: Value },
    /// Starts a copy. Lines outside the view are not written; nor are 16-byte chunks that lie wholly outside it.
    TmaStore { src: SharedMatrix, map: Value, to: Place },
    /// Waits until all but the last `pending` of this subgroup's TMA stores have read their source.
    WaitStores { pending: u32 },
    StoreShared { src: Tile, to: SharedMatrix },
    /// Lets TMA and wgmma see what this subgroup has stored in shared memory.
    Publish,

    /// A whole warpgroup starts `acc += a × b`. Only another wgmma may touch `acc` until it has been waited for.
    Wgmma { acc: Tile, a: SharedMatrix, b: SharedMatrix },
    /// Waits for all but the last `pending` wgmmas.
    WaitWgmma { pending: u32 },
}

impl Builder {
    pub fn shared_memory(&mut self, bytes: u32) -> Value {
        self.define(DataType::S32, |dst| Op::Hopper(HopperOp::SharedMemory { dst, bytes }))
    }

    pub fn hopper(&mut self, op: HopperOp) {
        self.push(Op::Hopper(op));
    }
}

impl HopperOp {
    pub fn name(&self) -> &'static str {
        match self {
            Self::SharedMemory { .. } => "shared_memory",
            Self::SetRegisters(_) => "set_registers",
            Self::InitBarriers { .. } => "init_barriers",
            Self::Arrive { .. } => "arrive",
            Self::Wait { .. } => "wait",
            Self::MakeMap { .. } => "make_map",
            Self::TmaLoad { .. } => "tma_load",
            Self::TmaStore { .. } => "tma_store",
            Self::WaitStores { .. } => "wait_stores",
            Self::StoreShared { .. } => "store_panels",
            Self::Publish => "publish",
            Self::Wgmma { .. } => "wgmma",
            Self::WaitWgmma { .. } => "wait_wgmma",
        }
    }

    fn check_operands(&self, kernel: &Kernel) -> Verdict {
        let (global, panels) = match *self {
            Self::MakeMap { map, panels, .. }
            | Self::TmaLoad { map, dst: SharedMatrix { panels, .. }, .. }
            | Self::TmaStore { map, src: SharedMatrix { panels, .. }, .. } => (Some(map), [Some(panels), None]),
            Self::StoreShared { to, .. } => (None, [Some(to.panels), None]),
            Self::Wgmma { a, b, .. } => (None, [Some(a.panels), Some(b.panels)]),
            _ => (None, [None; 2]),
        };
        let mut are_typed = true;
        Op::Hopper(*self).visit(|slot| {
            if let Slot::Read(value) | Slot::Write(value) = slot {
                are_typed &=
                    kernel.is_scalar(*value, if Some(*value) == global { DataType::U64 } else { DataType::S32 });
            }
        });
        rule(are_typed, "a map is a u64 scalar, and its other operands are s32 scalars")?;
        let fits = |panels: &Panels| panels.shape.iter().all(|extent| (1..=MAX_PANEL_EXTENT).contains(extent));
        rule(panels.iter().flatten().all(fits), "a shared matrix has 1 to 4096 rows and columns")
    }

    pub(super) fn check(&self, kernel: &Kernel) -> Verdict {
        self.check_operands(kernel)?;
        let copies = |view: View, panels: Panels| {
            (kernel[view].dtype, kernel[view].contiguous) == (panels.dtype, panels.contiguous) && panels.suit_tma()
        };
        let (holds, broken) = match *self {
            HopperOp::SetRegisters(count) => {
                ((24..=256).contains(&count) && count.is_multiple_of(8), "registers come in eights, from 24 to 256")
            }
            HopperOp::MakeMap { view, panels, .. }
            | HopperOp::TmaLoad { from: Place { view, .. }, dst: SharedMatrix { panels, .. }, .. }
            | HopperOp::TmaStore { to: Place { view, .. }, src: SharedMatrix { panels, .. }, .. } => {
                (copies(view, panels), "TMA needs panels of its view's type and order, of 8 to 256 lines")
            }
            HopperOp::StoreShared { src, to: SharedMatrix { panels, .. } } => (
                (kernel[src].dtype, kernel[src].layout.shape()) == (panels.dtype, panels.shape)
                    && panels.shape.iter().all(|extent| extent.is_power_of_two()),
                "a tile and its shared matrix must have one type and one shape, in powers of two",
            ),
            HopperOp::Wgmma { acc, a: SharedMatrix { panels: a, .. }, b: SharedMatrix { panels: b, .. } } => {
                use DataType::*;
                let [k, n] = b.shape;
                let shapes = a.shape == [WARPGROUP * WGMMA_ROWS, k]
                    && (k * a.dtype.bytes()).is_multiple_of(WGMMA_K_BYTES)
                    && n.is_multiple_of(16)
                    && n <= 256
                    && kernel[acc].layout == wgmma_layout(n);
                let types = match (kernel[acc].dtype, a.dtype, b.dtype) {
                    (F32, F16, F16) | (F32, Bf16, Bf16) => true,
                    (S32, S8 | U8, S8 | U8) => (a.contiguous, b.contiguous) == (Axis::Col, Axis::Row),
                    _ => false,
                };
                (shapes && types, "wgmma multiplies 64×k by k×n, of 16-bit floats or of bytes that run along k")
            }
            _ => (true, ""),
        };
        rule(holds, broken)
    }
}

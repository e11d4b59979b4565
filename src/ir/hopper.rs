//! The operations that only Hopper has: shared memory, mbarriers, the tensor copy engine (TMA) and wgmma.
//!
//! Like every operation, each happens once per subgroup. Addresses in shared memory are `s32`.

use super::operands::Slot;
use super::verify::{Verdict, rule};
use super::weights::WeightedProduct;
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

    /// PTX ISA, "Swizzling Modes": these bits of an address are XORed with those three places higher.
    pub fn swizzled_bits(&self) -> u32 {
        self.line_bytes().saturating_sub(16)
    }

    /// What an element's offset adds to an address whose own bits are others, and what it XORs that with.
    pub fn swizzled_offset(&self, at: [u32; 2]) -> [u32; 2] {
        let offset = self.offset_bytes(at);
        [offset & !self.swizzled_bits(), (offset ^ offset >> 3) & self.swizzled_bits()]
    }

    /// `address` is a multiple of eight lines.
    pub fn at(self, address: Value) -> SharedMatrix {
        SharedMatrix { panels: self, address, offset: [0, 0] }
    }

    /// cuTensorMapEncodeTiled: a box is at most 256 long, and its inner extent a multiple of 16 bytes.
    fn suit_tma(&self) -> bool {
        self.line_bytes() >= 16 && self.lines() <= 256 && self.lines().is_multiple_of(8)
    }
}

/// An operation works on the part of the panels that starts at `offset`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SharedMatrix {
    pub panels: Panels,
    pub address: Value,
    pub offset: [u32; 2],
}

impl SharedMatrix {
    pub fn moved(self, by: [u32; 2]) -> Self {
        Self { offset: Axis::BOTH.map(|axis| self.offset[axis].saturating_add(by[axis])), ..self }
    }

    /// Whether a part of this shape lies within the panels, in powers of two and at a multiple of them.
    fn has_part(&self, shape: [u32; 2]) -> bool {
        Axis::BOTH.into_iter().all(|axis| {
            shape[axis].is_power_of_two()
                && self.offset[axis].is_multiple_of(shape[axis])
                && self.offset[axis].saturating_add(shape[axis]) <= self.panels.shape[axis]
        })
    }
}

/// A tensor map in global memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Map {
    pub address: Value,
    /// For a map that was made to be shifted: how many bytes the view lies after its own; `u64`, a multiple of 16.
    pub shift: Option<Value>,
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
    /// Each of the subgroup's 32 lanes arrives, when what it has started by [`Self::CopyAsync`] is done.
    ArriveAfterCopies { barrier: Value },
    /// Waits for the end of the phase with this parity. A new barrier has just ended one of parity 1.
    Wait { barrier: Value, parity: Value },

    /// Gives the `s32` at a global address, and then adds `by` to it. The subgroup's later accesses see what those who
    /// had counted stored before, and if it adds, those who count later see its own earlier ones.
    CountIn { dst: Value, counter: Value, by: Option<Value> },

    /// Writes a tensor map to the global address `map`, through `scratch` in shared memory. Whoever has
    /// since met this subgroup at a barrier may use it. Copies by it move only the first `lines` of each panel.
    MakeMap { map: Value, scratch: Value, view: View, panels: Panels, lines: Value, is_shifted: bool },
    /// Starts a copy, which ends on `barrier`. Elements outside the view read as zero.
    TmaLoad { dst: SharedMatrix, map: Map, from: Place, barrier: Value },
    /// Starts a copy. Lines outside the view are not written; nor are 16-byte chunks that lie wholly outside it.
    TmaStore { src: SharedMatrix, map: Map, to: Place },
    /// Waits until all but the last `pending` of this subgroup's TMA stores have read their source.
    WaitStores { pending: u32 },
    /// Each lane starts a copy of `bytes`, or where `mask` is false, of zeros. The displacements add to `to` and `from`.
    CopyAsync { to: Value, from: Value, mask: Value, bytes: u32, displacements: [u32; 2] },
    StoreShared { src: Tile, to: SharedMatrix },
    /// Panels of one line are repeated across it.
    LoadShared { dst: Tile, from: SharedMatrix },
    /// Orders the lanes' earlier accesses to shared memory before their later ones.
    SyncLanes,
    /// Lets TMA and wgmma see what this subgroup has stored in shared memory, or has waited for others to store.
    Publish,

    /// A whole warpgroup starts `acc += a × b` over `depth` of k, or with `overwrites`, `acc = a × b`. Only another wgmma
    /// may touch `acc` until it has been waited for. If `a` has fewer than 64 rows, the rest are what follows it.
    Wgmma { acc: Tile, a: SharedMatrix, b: SharedMatrix, depth: u32, overwrites: bool },
    /// Waits for all but the last `pending` wgmmas.
    WaitWgmma { pending: u32 },
    /// `acc += a × b` by FMAs, in any layouts that give each lane the rows and columns of its own sums.
    Fma { acc: Tile, a: Tile, b: Tile },
    MmaWeights(WeightedProduct),
    /// As [`Op::Load`], of what the kernel never writes and reads only once, so that it takes no room in the L1 cache.
    LoadOnce { dst: Tile, from: Place },
}

impl Builder {
    pub fn shared_memory(&mut self, bytes: u32) -> Value {
        self.define(DataType::S32, |dst| Op::Hopper(HopperOp::SharedMemory { dst, bytes }))
    }

    pub fn count_in(&mut self, counter: Value, by: Option<Value>) -> Value {
        self.define(DataType::S32, |dst| Op::Hopper(HopperOp::CountIn { dst, counter, by }))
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
            Self::ArriveAfterCopies { .. } => "arrive_after_copies",
            Self::Wait { .. } => "wait",
            Self::CountIn { .. } => "count_in",
            Self::MakeMap { .. } => "make_map",
            Self::TmaLoad { .. } => "tma_load",
            Self::TmaStore { .. } => "tma_store",
            Self::WaitStores { .. } => "wait_stores",
            Self::StoreShared { .. } => "store_panels",
            Self::CopyAsync { .. } => "copy_async",
            Self::LoadShared { .. } => "load_panels",
            Self::SyncLanes => "sync_lanes",
            Self::Publish => "publish",
            Self::Fma { .. } => "fma_tiles",
            Self::LoadOnce { .. } => "load_once",
            Self::MmaWeights(_) => "mma_weights",
            Self::Wgmma { .. } => "wgmma",
            Self::WaitWgmma { .. } => "wait_wgmma",
        }
    }

    fn check_operands(&self, kernel: &Kernel) -> Verdict {
        let (wide, panels) = match *self {
            Self::CountIn { counter, .. } => ([Some(counter), None], [None; 2]),
            Self::MakeMap { map, panels, .. } => ([Some(map), None], [Some(panels), None]),
            Self::TmaLoad { map, dst: shared, .. } | Self::TmaStore { map, src: shared, .. } => {
                ([Some(map.address), map.shift], [Some(shared.panels), None])
            }
            Self::StoreShared { to: shared, .. } | Self::LoadShared { from: shared, .. } => {
                ([None; 2], [Some(shared.panels), None])
            }
            Self::CopyAsync { .. } => return Ok(()),
            Self::Wgmma { a, b, .. } => ([None; 2], [Some(a.panels), Some(b.panels)]),
            _ => ([None; 2], [None; 2]),
        };
        let mut are_typed = true;
        Op::Hopper(*self).visit(|slot| {
            if let Slot::Read(value) | Slot::Write(value) = slot {
                let dtype = if wide.contains(&Some(*value)) { DataType::U64 } else { DataType::S32 };
                are_typed &= kernel.is_scalar(*value, dtype);
            }
        });
        rule(are_typed, "a global address and a shift are u64 scalars, and its other operands are s32 scalars")?;
        let fits = |panels: &Panels| panels.shape.iter().all(|extent| (1..=MAX_PANEL_EXTENT).contains(extent));
        rule(panels.iter().flatten().all(fits), "a shared matrix has 1 to 4096 rows and columns")
    }

    /// Where it reads or writes global memory.
    pub(super) fn place(&self) -> Option<Place> {
        match *self {
            Self::TmaLoad { from, .. } | Self::LoadOnce { from, .. } => Some(from),
            Self::TmaStore { to, .. } => Some(to),
            _ => None,
        }
    }

    pub(super) fn check(&self, kernel: &Kernel) -> Verdict {
        self.check_operands(kernel)?;
        let are_alike = |view: View, panels: Panels| {
            (kernel[view].dtype, kernel[view].contiguous) == (panels.dtype, panels.contiguous)
                && !kernel.is_shared(view)
        };
        const TMA: &str = "TMA needs whole panels of its view's type and order, of 8 to 256 lines";
        let (holds, broken) = match *self {
            Self::SetRegisters(count) => {
                ((24..=256).contains(&count) && count.is_multiple_of(8), "registers come in eights, from 24 to 256")
            }
            Self::MakeMap { view, panels, .. } => (are_alike(view, panels) && panels.suit_tma(), TMA),
            Self::TmaLoad { from: place, dst: shared, .. } | Self::TmaStore { to: place, src: shared, .. } => {
                (are_alike(place.view, shared.panels) && shared.panels.suit_tma() && shared.offset == [0, 0], TMA)
            }
            Self::CopyAsync { to, from, mask, bytes, .. } => {
                let is = |value: Value, dtype| (kernel[value].dtype, kernel[value].length) == (dtype, 32);
                let are_typed = is(to, DataType::S32) && is(from, DataType::U64) && is(mask, DataType::Bool);
                (
                    are_typed && matches!(bytes, 4 | 8 | 16),
                    "it copies 4, 8 or 16 bytes by vectors of 32 s32, u64 and bools",
                )
            }
            Self::StoreShared { src: tile, to: shared } | Self::LoadShared { dst: tile, from: shared } => {
                let (mut shape, panels) = (kernel[tile].layout.shape(), shared.panels);
                if panels.lines() == 1 && matches!(self, Self::LoadShared { .. }) {
                    shape[panels.contiguous.other() as usize] = 1;
                }
                (
                    kernel[tile].dtype == panels.dtype && shared.has_part(shape),
                    "a tile must have its shared matrix's type, and be a part of it in powers of two",
                )
            }
            Self::Wgmma { acc, a, b, depth, .. } => (
                wgmma_has_shapes(kernel[acc].layout, a, b, depth)
                    && wgmma_has_types(kernel[acc].dtype, a.panels, b.panels),
                "wgmma multiplies 64×k by k×n, of 16-bit floats, or of tf32 or bytes that run along k",
            ),
            Self::LoadOnce { dst, from } => (
                kernel[dst].dtype == kernel[from.view].dtype && !kernel.is_shared(from.view),
                "it needs a view in global memory, of the tile's type",
            ),
            Self::MmaWeights(product) => return product.check(kernel),
            Self::Fma { acc, a, b } => {
                let [[m, n], [rows, k], [depth, cols]] = [acc, a, b].map(|tile| kernel[tile].layout.shape());
                let are_floats = [acc, a, b].iter().all(|&tile| kernel[tile].dtype == DataType::F32);
                (are_floats && [m, n, k] == [rows, cols, depth], "it multiplies m×k by k×n into m×n, all of f32")
            }
            _ => (true, ""),
        };
        rule(holds, broken)
    }
}

fn wgmma_has_shapes(acc: Layout, a: SharedMatrix, b: SharedMatrix, depth: u32) -> bool {
    let (n, step) = (acc.shape()[Axis::Col], WGMMA_K_BYTES / a.panels.dtype.bytes());
    // A part starts where the swizzle does, but for whole instructions along k.
    let starts_well = |shared: SharedMatrix, k_axis: Axis| {
        let (panels, first) = (shared.panels, shared.offset[k_axis]);
        let multiple = if panels.contiguous == k_axis { 8 } else { panels.line_elements() };
        shared.offset[k_axis.other()].is_multiple_of(multiple)
            && shared.offset[k_axis.other()] < panels.shape[k_axis.other()]
            && panels.line_bytes() >= WGMMA_K_BYTES
            && first.is_multiple_of(step)
            && first.saturating_add(depth) <= panels.shape[k_axis]
    };
    (depth > 0 && depth.is_multiple_of(step))
        && (n.is_multiple_of(16) && n <= 256 && acc == wgmma_layout(n))
        && (starts_well(a, Axis::Col) && starts_well(b, Axis::Row))
        && b.offset[Axis::Col] + n <= b.panels.shape[Axis::Col]
}

/// PTX ISA, wgmma.mma_async: only 16-bit floats can be transposed. Panels of f32 are multiplied as tf32.
fn wgmma_has_types(sum: DataType, a: Panels, b: Panels) -> bool {
    use DataType::*;
    match (sum, a.dtype, b.dtype) {
        (F32, F16, F16) | (F32, Bf16, Bf16) => true,
        (S32, S8 | U8, S8 | U8) | (F32, F8E4M3 | F8E5M2, F8E4M3 | F8E5M2) | (F32, F32, F32) => {
            (a.contiguous, b.contiguous) == (Axis::Col, Axis::Row)
        }
        _ => false,
    }
}

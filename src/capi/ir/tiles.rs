//! Tiles in registers, and the matrices in memory that they are parts of.

use super::codes::{ngenrs_ir_access, ngenrs_ir_binary_op, read_type, type_code};
use super::{FAILED, giving, ngenrs_ir, ngenrs_ir_value, statement, step, value};
use crate::capi::boundary::{ngenrs_status, required};
use crate::capi::enums::{Coded, NGENRS_TYPE_NONE, ngenrs_order, ngenrs_type};
use crate::error::{Error, Result, invalid};
use crate::gemm::Order;
use crate::ir::{Matrix, Place, Source, Tile, View};
use crate::ir_kernel::IrKernel;
use crate::layout::{Axis, Layout};

/// A matrix in registers, which operations change in place.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ngenrs_ir_tile {
    pub bits: u64,
}

/// A matrix in memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ngenrs_ir_view {
    pub bits: u64,
}

/// One digit of a coordinate: it counts to `size`, and each step moves `stride` slots. An unused one is all zero.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ngenrs_ir_mode {
    pub size: u32,
    pub stride: u32,
}

/// Gives each element of a tile a slot: on Xe its place in the registers, on Hopper `register * 32 + lane`. The fastest
/// digit comes first. Any layout is right on any target.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ngenrs_ir_layout {
    pub rows: [ngenrs_ir_mode; 4],
    pub cols: [ngenrs_ir_mode; 4],
}

/// The layouts of `acc += a x b`.
#[repr(C)]
#[derive(Default)]
pub struct ngenrs_ir_product {
    pub a: ngenrs_ir_layout,
    pub b: ngenrs_ir_layout,
    pub acc: ngenrs_ir_layout,
}

/// How the target multiplies matrices of some type.
#[repr(C)]
pub struct ngenrs_ir_multiplier {
    /// What it converts them to.
    pub input_type: ngenrs_type,
    /// The least k of a product.
    pub depth: u32,
}

#[repr(C)]
pub struct ngenrs_ir_matrix {
    pub element_type: ngenrs_type,
    /// A scalar: `u64` in global memory, `s32` in shared memory.
    pub address: ngenrs_ir_value,
    /// This and the next are `s32`, and positive.
    pub rows: ngenrs_ir_value,
    pub cols: ngenrs_ir_value,
    pub order: ngenrs_order,
    /// The leading dimension in elements; `u64`.
    pub stride: ngenrs_ir_value,
    pub access: ngenrs_ir_access,
}

/// A position in a view: `s32` scalars that are not negative. Unless the access is by elements, the contiguous one is a
/// whole number of dwords.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ngenrs_ir_place {
    pub view: ngenrs_ir_view,
    pub row: ngenrs_ir_value,
    pub col: ngenrs_ir_value,
}

/// Slots that one vector can hold.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ngenrs_ir_run {
    pub slot: u32,
    pub length: u32,
}

impl ngenrs_ir_tile {
    fn get(self) -> Tile {
        Tile::from_bits(self.bits)
    }
}

impl ngenrs_ir_layout {
    fn of(layout: Layout) -> Self {
        let [rows, cols] = Axis::BOTH.map(|axis| {
            let mut modes =
                layout.modes(axis).iter().map(|mode| ngenrs_ir_mode { size: mode.size, stride: mode.stride });
            std::array::from_fn(|_| modes.next().unwrap_or_default())
        });
        Self { rows, cols }
    }

    fn get(self) -> Result<Layout> {
        let [rows, cols] = [self.rows, self.cols].map(|modes| {
            modes.iter().map(|mode| (mode.size, mode.stride)).filter(|&mode| mode != (0, 0)).collect::<Vec<_>>()
        });
        Layout::checked(&rows, &cols)
            .ok_or_else(|| Error::Invalid(format!("the layout {rows:?} x {cols:?} has a 0 in a mode, or is too large")))
    }
}

impl ngenrs_ir_place {
    fn get(self) -> Place {
        Place::new(View::from_bits(self.view.bits), [self.row.get(), self.col.get()])
    }
}

fn tile(ir: Option<&mut ngenrs_ir>, body: impl FnOnce(&mut IrKernel) -> Result<Tile>) -> ngenrs_ir_tile {
    ngenrs_ir_tile { bits: giving(ir, FAILED, |b| body(b).map(Tile::to_bits)) }
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_new_view(ir: Option<&mut ngenrs_ir>, matrix: Option<&ngenrs_ir_matrix>) -> ngenrs_ir_view {
    let bits = giving(ir, FAILED, |b| {
        let matrix = required(matrix, "matrix")?;
        let view = b.view(Matrix {
            dtype: read_type(matrix.element_type)?,
            address: matrix.address.get(),
            extent: [matrix.rows.get(), matrix.cols.get()],
            contiguous: if Order::decode(matrix.order, "the order")? == Order::RowMajor {
                Axis::Col
            } else {
                Axis::Row
            },
            stride: matrix.stride.get(),
            access: Coded::decode(matrix.access, "the access")?,
        });
        Ok(view.to_bits())
    });
    ngenrs_ir_view { bits }
}

/// Its contents are undefined, also at each turn of a loop that contains all its uses.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_new_tile(
    ir: Option<&mut ngenrs_ir>,
    element_type: ngenrs_type,
    layout: ngenrs_ir_layout,
) -> ngenrs_ir_tile {
    tile(ir, |b| Ok(b.tile(read_type(element_type)?, layout.get()?)))
}

/// One of equal pieces of a tile, on the same registers.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_tile_part(
    ir: Option<&mut ngenrs_ir>,
    whole: ngenrs_ir_tile,
    row: u32,
    col: u32,
    rows: u32,
    cols: u32,
) -> ngenrs_ir_tile {
    tile(ir, |b| Ok(b.part(whole.get(), [row, col], [rows, cols])))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_tile_type(ir: Option<&mut ngenrs_ir>, tile: ngenrs_ir_tile) -> ngenrs_type {
    giving(ir, NGENRS_TYPE_NONE, |b| Ok(type_code(b[tile.get()].dtype)))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_get_multiplier(
    ir: Option<&mut ngenrs_ir>,
    element_type: ngenrs_type,
) -> ngenrs_ir_multiplier {
    giving(ir, ngenrs_ir_multiplier { input_type: NGENRS_TYPE_NONE, depth: 1 }, |b| {
        let multiplier = b.multiplier(read_type(element_type)?);
        Ok(ngenrs_ir_multiplier { input_type: type_code(multiplier.input), depth: multiplier.depth })
    })
}

/// The layouts in which a product of matrices of this type moves no registers.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_product_layouts(
    ir: Option<&mut ngenrs_ir>,
    element_type: ngenrs_type,
    m: u32,
    n: u32,
    k: u32,
) -> ngenrs_ir_product {
    giving(ir, ngenrs_ir_product::default(), |b| {
        let layouts = b.product_layouts(read_type(element_type)?, [m, n, k])?;
        let [a, b, acc] = [layouts.a, layouts.b, layouts.acc].map(ngenrs_ir_layout::of);
        Ok(ngenrs_ir_product { a, b, acc })
    })
}

/// Elements outside the view read as zero.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_load_tile(
    ir: Option<&mut ngenrs_ir>,
    dst: ngenrs_ir_tile,
    at: ngenrs_ir_place,
) -> ngenrs_status {
    statement(ir, |b| b.load(dst.get(), at.get()))
}

/// A new tile of this type and layout, loaded in the layout that suits the target's messages and then converted.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_load_as(
    ir: Option<&mut ngenrs_ir>,
    at: ngenrs_ir_place,
    element_type: ngenrs_type,
    layout: ngenrs_ir_layout,
) -> ngenrs_ir_tile {
    tile(ir, |b| Ok(b.load_as(at.get(), read_type(element_type)?, layout.get()?)))
}

/// Elements outside the view are not written.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_store_tile(
    ir: Option<&mut ngenrs_ir>,
    at: ngenrs_ir_place,
    src: ngenrs_ir_tile,
) -> ngenrs_status {
    statement(ir, |b| b.store(src.get(), at.get()))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_prefetch_tile(
    ir: Option<&mut ngenrs_ir>,
    at: ngenrs_ir_place,
    rows: u32,
    cols: u32,
) -> ngenrs_status {
    statement(ir, |b| b.prefetch(at.get(), [rows, cols]))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_fill(ir: Option<&mut ngenrs_ir>, dst: ngenrs_ir_tile, x: ngenrs_ir_value) -> ngenrs_status {
    statement(ir, |b| b.fill(dst.get(), x.get()))
}

/// Changes layout, and type as `ngenrs_ir_saturate` does. An axis along which `src` has one element is repeated.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_reorder(
    ir: Option<&mut ngenrs_ir>,
    dst: ngenrs_ir_tile,
    src: ngenrs_ir_tile,
) -> ngenrs_status {
    statement(ir, |b| b.convert(dst.get(), src.get()))
}

/// Element-wise, on one type and one layout.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_map(
    ir: Option<&mut ngenrs_ir>,
    dst: ngenrs_ir_tile,
    op: ngenrs_ir_binary_op,
    x: ngenrs_ir_tile,
    y: ngenrs_ir_tile,
) -> ngenrs_status {
    step(ir, |b| {
        b.map(dst.get(), Coded::decode(op, "op")?, Source::Tile(x.get()), Source::Tile(y.get()));
        Ok(())
    })
}

/// Combines along each axis where `dst` has one element, by an operation that commutes.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_reduce_tile(
    ir: Option<&mut ngenrs_ir>,
    dst: ngenrs_ir_tile,
    op: ngenrs_ir_binary_op,
    src: ngenrs_ir_tile,
) -> ngenrs_status {
    step(ir, |b| {
        b.reduce_tile(dst.get(), Coded::decode(op, "op")?, src.get());
        Ok(())
    })
}

/// `acc += x * y` as matrices, in `f32` or `s32`: on DPAS or tensor cores where the target has them for the type.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_multiply(
    ir: Option<&mut ngenrs_ir>,
    acc: ngenrs_ir_tile,
    x: ngenrs_ir_tile,
    y: ngenrs_ir_tile,
) -> ngenrs_status {
    statement(ir, |b| b.mma(acc.get(), x.get(), y.get()))
}

/// Cuts a tile into runs of at most `longest` slots. Gives their number, and writes the first `capacity`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_ir_tile_runs(
    ir: Option<&mut ngenrs_ir>,
    tile: ngenrs_ir_tile,
    longest: u32,
    runs: *mut ngenrs_ir_run,
    capacity: usize,
) -> usize {
    giving(ir, 0, |b| {
        let all = b[tile.get()].runs(longest);
        for (index, &(slot, length)) in all.iter().take(capacity).enumerate() {
            // SAFETY: the caller gave room for that many.
            unsafe { required(std::ptr::NonNull::new(runs), "runs")?.add(index).write(ngenrs_ir_run { slot, length }) };
        }
        Ok(all.len())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_read_tile(
    ir: Option<&mut ngenrs_ir>,
    src: ngenrs_ir_tile,
    run: ngenrs_ir_run,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.read_tile(src.get(), run.slot, run.length)))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_write_tile(
    ir: Option<&mut ngenrs_ir>,
    dst: ngenrs_ir_tile,
    slot: u32,
    x: ngenrs_ir_value,
) -> ngenrs_status {
    statement(ir, |b| b.write_tile(dst.get(), slot, x.get()))
}

/// The row (on axis 0) or the column (1) of each of a run's elements; a scalar if they share it.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_run_positions(
    ir: Option<&mut ngenrs_ir>,
    tile: ngenrs_ir_tile,
    run: ngenrs_ir_run,
    axis: u32,
) -> ngenrs_ir_value {
    value(ir, |b| {
        let Some(&axis) = Axis::BOTH.get(axis as usize) else {
            invalid!("the axis is {axis}, but a tile has axes 0 and 1")
        };
        // Reading the run checks that it is the tile's.
        b.step(|b| Ok(b.read_tile(tile.get(), run.slot, run.length)))?;
        let layout = b[tile.get()].layout;
        Ok(b.positions(&layout, run.slot, run.length)[axis])
    })
}

//! Packed operands: the kernels that pack them, and selection by unrolls.

use super::boundary::{boundary, create, fill, fill_grown, list, ngenrs_status, output, required, sized};
use super::buffer::ngenrs_buffer;
use super::call::{ngenrs_buffer_extent, ngenrs_gemm_call};
use super::enums::{Coded, NGENRS_COL_MAJOR, NGENRS_ROW_MAJOR, ngenrs_order, ngenrs_type, operand_order};
use super::gemm::ngenrs_cache;
use super::kernel::ngenrs_binary;
use super::options::{ngenrs_launch_options, with_options};
use super::plan::{NGENRS_ARGUMENT_A, NGENRS_ARGUMENT_B, NGENRS_ARGUMENT_C, ngenrs_argument_kind, ngenrs_launch_plan};
use super::problem::ngenrs_gemm_problem;
use super::select::{ngenrs_gemm_entries, read_selection};
use super::target::{ngenrs_target, read_target};
use crate::error::{Result, invalid};
use crate::gemm::{self, Access, Order, Pack, PackCall, PackSizes, Role, Unrolls};
use crate::runtime::PackArguments;
use crate::types::DataType;
use std::mem::MaybeUninit;

pub type ngenrs_matrix = u32;
pub const NGENRS_MATRIX_A: ngenrs_matrix = 1;
pub const NGENRS_MATRIX_B: ngenrs_matrix = 2;

/// The buffers in a packing kernel's plan.
pub const NGENRS_ARGUMENT_SOURCE: ngenrs_argument_kind = 7;
pub const NGENRS_ARGUMENT_PACKED: ngenrs_argument_kind = 8;
pub const NGENRS_ARGUMENT_SUMS: ngenrs_argument_kind = 9;

impl Coded for Role {
    const C_NAME: &'static str = "ngenrs_matrix";
    const VALUES: &'static [(u32, Self)] = &[(NGENRS_MATRIX_A, Role::A), (NGENRS_MATRIX_B, Role::B)];
}

/// All that is compiled into a packing kernel.
#[repr(C)]
pub struct ngenrs_pack {
    pub struct_size: usize,
    pub matrix: ngenrs_matrix,
    /// f16, bf16, s8 or u8.
    pub element_type: ngenrs_type,
    /// The source's: `NGENRS_ROW_MAJOR` or `NGENRS_COL_MAJOR`.
    pub from: ngenrs_order,
    /// `NGENRS_PACKED_ROWS` for a GEMM whose C is row-major, or else `NGENRS_PACKED_COLS`.
    pub to: ngenrs_order,
    /// If not 0, the kernel also writes the s32 sum over k of each row of A or column of B. A GEMM takes those as
    /// `group_sums`, for the other operand's zero points.
    pub has_sums: u32,
    /// If not 0, a promise that allows faster loads: each batch of the source starts at a multiple of 64 bytes, its
    /// lines are at least 64 bytes long, and they and `ld` are multiples of 16 bytes, up to 2^24.
    /// `ngenrs_gemm_pack` finds it out itself.
    pub is_aligned: u32,
}

/// A packing kernel's launch. All is in elements, and arrays run over the source, the packed matrix and the sums.
#[repr(C)]
pub struct ngenrs_pack_call {
    pub struct_size: usize,
    /// m x k, or k x n.
    pub rows: i64,
    pub cols: i64,
    /// Of the source.
    pub ld: i64,
    /// From panel to panel: the GEMM's lda or ldb.
    pub packed_ld: i64,
    pub batch: i64,
    pub batch_strides: [i64; 3],
    pub offsets: [i64; 3],
}

/// The m x n part of C that a subgroup computes.
#[repr(C)]
pub struct ngenrs_gemm_unrolls {
    pub struct_size: usize,
    pub m: u32,
    pub n: u32,
    /// If not 0, a work-group's subgroups also share out k, as suits a small C.
    pub alt: u32,
}

unsafe fn read_pack(pack: *const ngenrs_pack) -> Result<Pack> {
    let given = unsafe { sized(pack, "pack") }?;
    if ![NGENRS_ROW_MAJOR, NGENRS_COL_MAJOR].contains(&given.from) {
        invalid!("from is {}, but it must be NGENRS_ROW_MAJOR or NGENRS_COL_MAJOR", given.from);
    }
    let (to, true) = operand_order(given.to, "to")? else {
        invalid!("to is {}, but it must be NGENRS_PACKED_ROWS or NGENRS_PACKED_COLS", given.to)
    };
    Ok(Pack {
        role: Role::decode(given.matrix, "matrix")?,
        dtype: DataType::decode(given.element_type, "element_type")?,
        from: Order::decode(given.from, "from")?,
        to,
        has_sums: given.has_sums != 0,
        access: if given.is_aligned != 0 { Access::Block } else { Access::Element },
    })
}

impl ngenrs_pack_call {
    fn sizes(&self) -> PackSizes {
        let &Self { rows, cols, ld, packed_ld, batch, batch_strides, .. } = self;
        PackSizes { shape: [rows, cols], ld, packed_ld, batch, batch_strides }
    }
}

/// The call that packs `batch` matrices of this shape, with no gaps and no offsets. Each packed matrix then takes
/// `batch_strides[1]` elements. A packed C is laid out as an A of its shape, or if it is `NGENRS_PACKED_COLS`, as a B.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_pack_dense_call(
    pack: *const ngenrs_pack,
    rows: i64,
    cols: i64,
    batch: i64,
    call: *mut ngenrs_pack_call,
) -> ngenrs_status {
    let describe = || {
        let pack = unsafe { read_pack(pack) }?;
        let sizes @ PackSizes { ld, packed_ld, batch_strides, .. } = PackSizes::dense(&pack, [rows, cols], batch);
        pack.spans(&sizes)?;
        let struct_size = size_of::<ngenrs_pack_call>();
        Ok(ngenrs_pack_call { struct_size, rows, cols, ld, packed_ld, batch, batch_strides, offsets: [0; 3] })
    };
    unsafe { fill(call, describe) }
}

/// Packs `source` on the cache's device. `sums` is null unless the pack has them, and `options` may be.
/// On a GPU it returns once the kernel is enqueued.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_pack(
    cache: Option<&ngenrs_cache>,
    pack: *const ngenrs_pack,
    call: *const ngenrs_pack_call,
    source: Option<&ngenrs_buffer>,
    packed: Option<&ngenrs_buffer>,
    sums: Option<&ngenrs_buffer>,
    options: *const ngenrs_launch_options,
) -> ngenrs_status {
    boundary(|| unsafe {
        let (cache, pack, call) = (&required(cache, "cache")?.0, read_pack(pack)?, sized(call, "call")?);
        let plain = PackArguments::new(call.sizes(), &required(source, "source")?.0, &required(packed, "packed")?.0);
        let arguments = PackArguments { sums: sums.map(|buffer| &buffer.0), offsets: call.offsets, ..plain };
        with_options(options, |options| cache.pack_with(&pack, &arguments, options))
    })
}

/// Generates a packing kernel, for callers who enqueue it themselves. This needs no device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_pack_generate(
    target: *const ngenrs_target,
    pack: *const ngenrs_pack,
    binary: Option<&mut MaybeUninit<*mut ngenrs_binary>>,
) -> ngenrs_status {
    create(binary, || unsafe { read_pack(pack)?.generate(&read_target(target)?).map(ngenrs_binary::new) })
}

/// Checks `call` against that kernel and `buffers`, and gives its arguments and ranges. The buffers are those of the
/// source, the packed matrix and, if there are any, the sums.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_pack_plan(
    target: *const ngenrs_target,
    pack: *const ngenrs_pack,
    call: *const ngenrs_pack_call,
    buffers: *const ngenrs_buffer_extent,
    plan: *mut ngenrs_launch_plan,
) -> ngenrs_status {
    let make = |bytes| {
        let (target, pack, call) = unsafe { (read_target(target)?, read_pack(pack)?, sized(call, "call")?) };
        let buffers = unsafe { list(buffers, 2 + usize::from(pack.has_sums), "buffers") }?;
        let place = |index: usize| buffers[index.min(buffers.len() - 1)].placement(call.offsets[index]);
        let call = PackCall { sizes: call.sizes(), placements: [place(0)?, place(1)?, place(2)?] };
        let mut plan = ngenrs_launch_plan::new(pack.plan(&target, &call)?, 0, bytes)?;
        for argument in &mut plan.arguments {
            argument.kind = match argument.kind {
                NGENRS_ARGUMENT_A => NGENRS_ARGUMENT_SOURCE,
                NGENRS_ARGUMENT_B => NGENRS_ARGUMENT_PACKED,
                NGENRS_ARGUMENT_C => NGENRS_ARGUMENT_SUMS,
                other => other,
            };
        }
        Ok(plan)
    };
    unsafe { fill_grown(plan, make) }
}

/// The unrolls of the first entry that `ngenrs_gemm_select` gives for the same arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_systolic_choose_unrolls(
    target: *const ngenrs_target,
    problem: *const ngenrs_gemm_problem,
    call: *const ngenrs_gemm_call,
    batch: i64,
    unrolls: *mut ngenrs_gemm_unrolls,
) -> ngenrs_status {
    let choose = || {
        let (target, problem, sizes) = unsafe { read_selection(target, problem, call, batch) }?;
        let Unrolls { m, n, alt } = gemm::choose_unrolls(&target, &problem, &sizes)?;
        Ok(ngenrs_gemm_unrolls { struct_size: size_of::<ngenrs_gemm_unrolls>(), m, n, alt: alt.into() })
    };
    unsafe { fill(unrolls, choose) }
}

/// As `ngenrs_gemm_select` for a problem whose A or B is packed, but the one entry is the best that has these unrolls.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_systolic_select(
    target: *const ngenrs_target,
    problem: *const ngenrs_gemm_problem,
    call: *const ngenrs_gemm_call,
    batch: i64,
    unrolls: *const ngenrs_gemm_unrolls,
    entries: Option<&mut MaybeUninit<*mut ngenrs_gemm_entries>>,
) -> ngenrs_status {
    create(entries, || {
        let (target, problem, sizes) = unsafe { read_selection(target, problem, call, batch) }?;
        let &ngenrs_gemm_unrolls { m, n, alt, .. } = unsafe { sized(unrolls, "unrolls") }?;
        let entry = gemm::select_unrolled(&target, &problem, &sizes, Unrolls { m, n, alt: alt != 0 })?;
        Ok(ngenrs_gemm_entries::new(&[entry]))
    })
}

/// No kernel needs k to be split between launches. If a caller does split it, parts shorter than this lose speed.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_gemm_systolic_min_block_k(
    element_type: ngenrs_type,
    k: Option<&mut MaybeUninit<i64>>,
) -> ngenrs_status {
    output(k, || DataType::decode(element_type, "element_type").map(|_| gemm::MIN_BLOCK_K))
}

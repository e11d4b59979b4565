//! The kernel that packs a matrix, and sums its lines.
//!
//! A work-group packs one panel, or with no sums a stretch of it. Each subgroup moves a kilobyte at a time, cut so that
//! it reads whole cache lines. Its loads give zeros past the matrix's edges, which are the padding.

use super::layout::{BLOCK_BYTES, PANEL_LINES, SLAB_BYTES};
use super::{Pack, Panels};
use crate::backend;
use crate::error::Result;
use crate::gemm::{Order, Role};
use crate::ir::{
    Access, Address, Builder, Builtin, Compare, Kernel, Matrix, Parameter, Place, Requirements, Tile, Value,
};
use crate::layout::{Axis, Layout};
use crate::target::Target;
use crate::types::DataType::{S32, U64};

const NAME: &str = "pack_kernel";

/// How a work-group shares a panel out.
#[derive(Clone, Copy)]
pub(super) struct Shares {
    /// Of what a subgroup moves at once.
    pub lines: u32,
    pub depth: u32,
    /// Subgroups that have the same lines.
    pub along_depth: u32,
    pub subgroups: u32,
}

impl Pack {
    pub(super) fn shares(&self) -> Shares {
        let runs_along_depth = Some(self.from.contiguous()) == self.role.k_axis();
        let (lines, bytes) = if runs_along_depth { (16, SLAB_BYTES) } else { (32, BLOCK_BYTES) };
        // A group that sums has its panel to itself, and needs many loads in flight.
        let subgroups = if self.has_sums { 32 } else { 8 };
        Shares { lines, depth: bytes / self.dtype.bytes(), along_depth: subgroups * lines / PANEL_LINES, subgroups }
    }

    /// The kernel sees a row-major C, as a GEMM's does: a packed A gives the array its rows, and a packed B its lanes.
    pub(super) fn build(&self, target: &Target) -> Result<Kernel> {
        let (shares, is_swapped) = (self.shares(), self.to == Order::ColMajor);
        let (role, from) =
            if is_swapped { (self.role.transposed(), self.from.transposed()) } else { (self.role, self.from) };
        let axis = if role == Role::A { Axis::Col } else { Axis::Row };
        let mut builder = Builder::new(NAME, Requirements { subgroups: shares.subgroups, registers: 128 });
        let b = &mut builder;

        let batch = b.builtin(Builtin::GroupId(2));
        let batch = b.cast(U64, batch);
        let mut tensor = |name: &str, bytes: u32| {
            let buffer = b.parameter(Parameter::pointer(name.to_string()));
            let [offset, stride] =
                ["offset", "stride"].map(|it| b.parameter(Parameter::scalar(format!("{it}_{name}"), U64)));
            let first = b.mad(batch, stride, offset);
            b.mad(first, bytes, buffer)
        };
        let [source, packed] = ["source", "packed"].map(|name| tensor(name, self.dtype.bytes()));
        let sums = self.has_sums.then(|| tensor("sums", S32.bytes()));
        let [ld, packed_ld] = ["ld", "packed_ld"].map(|name| b.parameter(Parameter::scalar(name, U64)));
        let [lines, depth] = ["lines", "depth"].map(|name| b.parameter(Parameter::scalar(name, S32)));
        let (extent, contiguous) = (axis.pair(depth, lines), from.contiguous());
        let matrix = Matrix { dtype: self.dtype, address: source, extent, contiguous, stride: ld, access: self.access };
        let (source, packed) =
            (b.view(matrix), b.view(Matrix { address: packed, stride: packed_ld, access: Access::Element, ..matrix }));
        let panels = Panels::new(b, packed, axis);

        // The sums are the product with ones.
        let shape = if role == Role::A { [shares.lines, target.subgroup_size()] } else { [1, shares.lines] };
        let layouts = (backend::of(target).mma_layouts)(target, self.dtype, [shape[0], shape[1], shares.depth])?;
        let [layout, other] = if role == Role::A { [layouts.a, layouts.b] } else { [layouts.b, layouts.a] };
        let summing = sums.map(|_| {
            let [totals, ones] = [(S32, layouts.acc), (self.dtype, other)].map(|(dtype, layout)| b.tile(dtype, layout));
            b.fill(totals, 0);
            b.fill(ones, 1);
            [totals, ones]
        });

        let [subgroup, stretch, panel] =
            [Builtin::SubgroupId, Builtin::GroupId(0), Builtin::GroupId(1)].map(|it| b.builtin(it));
        let across = PANEL_LINES / shares.lines;
        let (turn, seat) = (b.div_index(subgroup, across), b.rem_index(subgroup, across));
        let (first_line, first_turn) = (b.mul(panel, PANEL_LINES), b.mad(stretch, shares.along_depth, turn));
        let (line, start, padded) =
            (b.mad(seat, shares.lines, first_line), b.mul(first_turn, shares.depth), panels.padded_depth(b));
        let end = b.add(padded, SLAB_BYTES / self.dtype.bytes());
        let pack = |b: &mut Builder, at: Value| {
            let (loaded, is_inside) =
                ((backend::of(target).load_layout)(target, &matrix, layout), b.compare(at, Compare::Lt, depth));
            let loaded = b.tile(self.dtype, loaded);
            b.either(is_inside, |b| b.load(loaded, Place::new(source, axis.pair(at, line))), |b| b.fill(loaded, 0));
            let tile = b.converted(loaded, self.dtype, layout);
            panels.store(b, tile, Place::new(packed, axis.pair(at, line)));
            if let Some([totals, ones]) = summing {
                let [left, right] = if role == Role::A { [tile, ones] } else { [ones, tile] };
                b.mma(totals, left, right);
            }
        };
        if let Some((address, [totals, _])) = sums.zip(summing) {
            b.repeat(start, end, shares.along_depth * shares.depth, pack);
            let own = b.part(totals, [0, 0], axis.pair(1, shares.lines));
            let own = b.converted(own, S32, Layout::dense(&[(axis.other(), shares.lines)]));
            write_sums(b, shares, own, [subgroup, line, lines], address);
        } else {
            let has_work = b.compare(start, Compare::Lt, end);
            b.when(has_work, |b| pack(b, start));
        }
        builder.finish()
    }
}

/// The subgroups leave their `own` sums in shared memory, and the first that has each line adds them up.
fn write_sums(b: &mut Builder, shares: Shares, own: Tile, [subgroup, line, lines]: [Value; 3], address: Value) {
    let (bytes, first) = (S32.bytes(), b.reserve_shared(shares.subgroups * shares.lines * S32.bytes()));
    let (place, own) = (b.mad(subgroup, shares.lines * bytes, first), b.read_tile(own, 0, shares.lines));
    let place = Address::shared(place).aligned(shares.lines * bytes);
    b.store_vector(own, place);
    b.barrier();
    let is_first = b.compare(subgroup, Compare::Lt, PANEL_LINES / shares.lines);
    b.when(is_first, |b| {
        let total = (1..shares.along_depth).fold(own, |total, turn| {
            let other = b.load_vector(S32, shares.lines, place.moved((turn * PANEL_LINES * bytes) as i32));
            b.add(total, other)
        });
        let lanes = b.iota(shares.lines);
        let at = b.add(lanes, line);
        let (is_inside, wide) = (b.lt(at, lines), b.cast(U64, line));
        let (base, offsets) = (b.mad(wide, bytes, address), b.mul(lanes, bytes));
        b.store_vector(total, Address::global(base).at(offsets).aligned(bytes).masked(is_inside));
    });
}

//! The rules that need the whole kernel: what divergent code may do, where barriers may stand, and what must exist.

use super::{Fault, Verdict, rule};
use crate::ir::operands::{Nesting, Slot};
use crate::ir::*;

/// The innermost divergent construct around an operation.
#[derive(Clone, Copy)]
struct Region {
    start: usize,
    width: u32,
}

pub(super) fn check(kernel: &Kernel) -> Result<(), Fault> {
    let nesting = Nesting::of(&kernel.ops);
    let meets_others = kernel.requirements.subgroups > 1 && kernel.ops.contains(&Op::Barrier);
    let varying = meets_others.then(|| kernel.varying(&nesting));
    let reserves = |op: &Op| matches!(op, Op::Hopper(hopper::HopperOp::SharedMemory { .. }));
    let has_shared = kernel.shared_bytes > 0 || kernel.ops.iter().any(reserves);
    let mut first_writes = vec![usize::MAX; kernel.values.len()];
    let mut is_written = vec![false; kernel.tiles.len()];
    for (index, op) in kernel.ops.iter().enumerate().rev() {
        { *op }.visit(|slot| match slot {
            Slot::Write(value) => first_writes[value.index()] = index,
            Slot::WriteTile(tile) => is_written[kernel[tile].storage.index()] = true,
            _ => {}
        });
    }

    let mut regions: Vec<Option<Region>> = Vec::new();
    for (index, op) in kernel.ops.iter().enumerate() {
        let (region, width) =
            (regions.last().copied().flatten(), if op.opens() { nesting.width(kernel, index) } else { 1 });
        let mut verdict = check_extent(kernel, op, has_shared);
        if let Some(region) = region {
            verdict = verdict.and(check_divergent(kernel, op, width, region, &first_writes));
        }
        if *op == Op::Barrier && varying.as_ref().is_some_and(|varying| varying[index]) {
            verdict = verdict.and(Err("a barrier cannot stand in code that only some subgroups may reach"));
        }
        { *op }.visit(|slot| {
            if let Slot::ReadTile(tile) = slot {
                verdict =
                    verdict.and(rule(is_written[kernel[tile].storage.index()], "it reads a tile that nothing writes"));
            }
        });
        verdict.map_err(|rule| Fault { index, name: op.name(), rule })?;
        if op.opens() {
            regions.push(if width > 1 { Some(Region { start: index, width }) } else { region });
        } else if op.closes() {
            regions.pop();
        }
    }
    Ok(())
}

/// That what an operation reaches exists, as far as constants tell.
fn check_extent(kernel: &Kernel, op: &Op, has_shared: bool) -> Verdict {
    let (base, displacement, bytes) = match *op {
        Op::Builtin { which: Builtin::GridIndex(dimension), .. } => {
            let blocks = &kernel.options.walk_order.0;
            let exists = blocks.iter().any(|block| block.dimension == dimension) || blocks.is_empty() && dimension < 3;
            return rule(exists, "the walk order has no such dimension");
        }
        Op::LoadVector { dst: value, from: at }
        | Op::StoreVector { src: value, to: at }
        | Op::Atomic { src: value, at, .. }
            if at.space == Space::Shared =>
        {
            let is_exact = at.offsets.is_none() && at.mask.is_none();
            let bytes = kernel[value].length * kernel[value].dtype.bytes();
            (kernel[at.base].constant.filter(|_| is_exact), at.displacement, bytes)
        }
        Op::LoadShared { dst: tile, address, offset } | Op::StoreShared { src: tile, address, offset }
            if kernel[address].dtype == DataType::S32 =>
        {
            (kernel[address].constant, offset as i32, kernel[tile].layout.span() * kernel[tile].dtype.bytes())
        }
        Op::Load { from: place, .. } | Op::Store { to: place, .. } if kernel.is_shared(place.view) => (None, 0, 0),
        _ => return Ok(()),
    };
    let first = base.map(|base| i64::from(base as i32) + i64::from(displacement));
    let is_inside = first.is_none_or(|first| first >= 0 && first + i64::from(bytes) <= kernel.shared_bytes.into());
    rule(is_inside && has_shared, "it reaches past the shared memory that was reserved")
}

fn check_divergent(kernel: &Kernel, op: &Op, width: u32, region: Region, first_writes: &[usize]) -> Verdict {
    let is_masked = |value: Value| kernel[value].length == region.width;
    let mut verdict = match *op {
        Op::Barrier => Err("a barrier cannot stand in divergent code"),
        Op::Hopper(_) | Op::Export { .. } | Op::Store { .. } | Op::StoreShared { .. } => {
            Err("it cannot stand in divergent code")
        }
        Op::LoadVector { dst: value, .. } | Op::StoreVector { src: value, .. } | Op::Reduce { src: value, .. } => rule(
            is_masked(value) || kernel[value].length == 1,
            "in divergent code, its vector must be as long as the condition",
        ),
        Op::Atomic { src, .. } => rule(is_masked(src), "in divergent code, it must be as long as the condition"),
        _ => {
            rule([1, region.width].contains(&width), "in divergent code, a condition must be as long as the outer one")
        }
    };
    { *op }.visit(|slot| match slot {
        Slot::WriteTile(_) => verdict = verdict.and(Err("a tile cannot be written in divergent code")),
        Slot::Write(value) if first_writes[value.index()] < region.start && !is_masked(*value) => {
            verdict = verdict.and(Err("divergent code assigns an outer variable that is not as long as the condition"))
        }
        _ => {}
    });
    verdict
}

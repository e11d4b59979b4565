//! A subgroup's place in its work-group, and so its part of a job, for the loops whose subgroups all compute.

use crate::gemm::schedule::{self, Depth, Job};
use crate::gemm::{Strategy, split};
use crate::ir::{Builder, Builtin, Tile, Value};

#[derive(Clone, Copy)]
pub(super) struct Seat {
    id: Value,
    /// Its place along k, and its number among its peers: those of its work-group that sum the same k.
    pub slice: Value,
    pub peer: Value,
}

/// What a subgroup does of a job.
pub(super) struct Part {
    pub depth: Depth,
    /// Its row and column in its work-group, and the first row and column of its tile.
    pub position: [Value; 2],
    pub origin: [Value; 2],
}

impl Seat {
    pub fn new(b: &mut Builder, &Strategy { group, slices, .. }: &Strategy) -> Self {
        let id = b.builtin(Builtin::SubgroupId);
        let [slice, peer] = if slices > 1 { schedule::divide_by(b, id, group[0] * group[1]) } else { [b.s32(0), id] };
        Self { id, slice, peer }
    }

    pub fn part(self, b: &mut Builder, job: &Job) -> Part {
        let Strategy { tile, group, .. } = job.gemm.strategy;
        let depth = split::slice_of(b, job.gemm, job.depth, self.slice);
        let position = schedule::divide_by(b, self.peer, group[1]);
        Part { depth, position, origin: [0, 1].map(|axis| b.mad(position[axis], tile[axis], job.origin[axis])) }
    }

    /// Adds up `sums` with those of other slices and work-groups. `finish` gets the rows that fall to this subgroup,
    /// if any do, and their origin.
    pub fn gather(
        self,
        b: &mut Builder,
        job: &Job,
        origin: [Value; 2],
        sums: &[Tile],
        finish: impl FnOnce(&mut Builder, &[Tile], [Value; 2]),
    ) {
        split::gather_slices(b, job.gemm, [self.slice, self.peer], sums, |b, sums, first_row| {
            let origin = [b.add(origin[0], first_row), origin[1]];
            split::gather_groups(b, job.gemm, job.share, self.id, sums, |b| finish(b, sums, origin));
        });
    }
}

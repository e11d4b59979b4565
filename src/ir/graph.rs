//! Which operations and values depend on which: what a kernel's results need, and what can differ between subgroups.

use super::operands::{Nesting, Slot};
use super::*;

/// Its nodes are a kernel's operations, then its values, then its tiles' storages.
struct Graph<'a> {
    kernel: &'a Kernel,
    /// Of each node, its latest edge.
    heads: Vec<Option<u32>>,
    /// Where each edge goes, and its node's edge before it.
    edges: Vec<(u32, Option<u32>)>,
}

impl<'a> Graph<'a> {
    fn new(kernel: &'a Kernel) -> Self {
        let nodes = kernel.ops.len() + kernel.values.len() + kernel.tiles.len();
        Self { kernel, heads: vec![None; nodes], edges: Vec::with_capacity(5 * kernel.ops.len()) }
    }

    fn link(&mut self, from: usize, to: usize) {
        self.edges.push((to as u32, self.heads[from]));
        self.heads[from] = Some(self.edges.len() as u32 - 1);
    }

    /// Calls `each` on every step that data takes through the operation at `index`.
    fn flows(&mut self, index: usize, mut each: impl FnMut(&mut Self, usize, usize)) {
        let kernel = self.kernel;
        let value = |value: &Value| kernel.ops.len() + value.index();
        let tile = |tile: Tile| kernel.ops.len() + kernel.values.len() + kernel[tile].storage.index();
        { kernel.ops[index] }.visit(|slot| match slot {
            Slot::Read(src) => each(self, value(src), index),
            Slot::Write(dst) => each(self, index, value(dst)),
            Slot::ReadTile(src) => each(self, tile(src), index),
            Slot::WriteTile(dst) => each(self, index, tile(dst)),
            Slot::View(view) => { kernel[*view] }.values().into_iter().for_each(|src| each(self, value(src), index)),
        });
    }

    fn reach(&self, is_root: impl Fn(&Op) -> bool) -> Reached {
        let mut ops = vec![false; self.heads.len()];
        let mut work: Vec<usize> = (0..self.kernel.ops.len()).filter(|&op| is_root(&self.kernel.ops[op])).collect();
        work.iter().for_each(|&root| ops[root] = true);
        while let Some(node) = work.pop() {
            let edges = std::iter::successors(self.heads[node], |&edge| self.edges[edge as usize].1);
            for next in edges.map(|edge| self.edges[edge as usize].0 as usize) {
                if !std::mem::replace(&mut ops[next], true) {
                    work.push(next);
                }
            }
        }
        ops.truncate(self.kernel.ops.len() + self.kernel.values.len());
        Reached { values: ops.split_off(self.kernel.ops.len()), ops }
    }
}

pub(super) struct Reached {
    pub ops: Vec<bool>,
    pub values: Vec<bool>,
}

impl Kernel {
    /// What has an effect, and all that it needs.
    pub(super) fn needed(&self, nesting: &Nesting) -> Reached {
        let mut graph = Graph::new(self);
        for (index, op) in self.ops.iter().enumerate() {
            graph.flows(index, |graph, from, to| graph.link(to, from));
            if let Some(parent) = nesting.parent[index] {
                graph.link(index, parent as usize);
            }
            if op.opens() || op.divides() {
                graph.link(index, nesting.next[index] as usize);
            }
        }
        graph.reach(|op| {
            use Op::*;
            matches!(op, Export { .. } | StoreVector { .. } | PrefetchVector { .. } | Atomic { .. } | Fence | Barrier)
                || matches!(op, Store { .. } | Prefetch { .. } | StoreShared { .. } | Hopper(_))
        })
    }

    /// The operations whose operands, or whether they run, may differ between subgroups. Memory that all of them
    /// read at one address is taken to hold one value.
    pub(super) fn varying(&self, nesting: &Nesting) -> Vec<bool> {
        let mut graph = Graph::new(self);
        for (index, op) in self.ops.iter().enumerate() {
            graph.flows(index, Graph::link);
            if let Some(parent) = nesting.parent[index] {
                graph.link(parent as usize, index);
                if let Op::Do(_) = op {
                    graph.link(index, parent as usize);
                }
            }
        }
        graph.reach(|op| matches!(op, Op::Builtin { which: Builtin::SubgroupId, .. } | Op::Atomic { .. })).ops
    }
}

//! One GEMM's sizes, scalars and buffers, and the checks that only the buffers can answer.

use super::{Buffer, Device};
use crate::error::{Result, invalid};
use crate::gemm::{Call, Footprint, Placement, PostPlacement, Problem, Sizes};
use crate::ops::{Broadcast, PostOp};

const NAMES: [&str; 3] = ["A", "B", "C"];

#[derive(Debug, Clone, Copy)]
pub struct Arguments<'a> {
    pub sizes: Sizes,
    pub alpha: f32,
    pub beta: f32,
    /// Of A, B and C.
    pub buffers: [&'a Buffer; 3],
    /// Elements before each operand's first.
    pub offsets: [i64; 3],
    /// The operands of the post-ops, in their order.
    pub post_operands: &'a [PostArgument<'a>],
}

#[derive(Debug, Clone, Copy)]
pub struct PostArgument<'a> {
    pub buffer: &'a Buffer,
    /// Elements before the operand's first.
    pub offset: i64,
    /// In elements. Only a matrix has one.
    pub ld: i64,
}

impl PostArgument<'_> {
    pub fn placement(&self) -> PostPlacement {
        PostPlacement { placement: placement(self.buffer, self.offset), ld: self.ld }
    }
}

fn placement(buffer: &Buffer, offset: i64) -> Placement {
    Placement { offset, buffer_bytes: buffer.region().bytes as u64, buffer_alignment: buffer.region().alignment }
}

impl<'a> Arguments<'a> {
    /// `C = A × B`, with each operand at the start of its buffer.
    pub fn new(sizes: Sizes, buffers: [&'a Buffer; 3]) -> Self {
        Self { sizes, alpha: 1.0, beta: 0.0, buffers, offsets: [0; 3], post_operands: &[] }
    }

    /// The same call, with what is known of each buffer in its place.
    pub fn call(&self) -> Call {
        let placements = [0, 1, 2].map(|index| placement(self.buffers[index], self.offsets[index]));
        Call { sizes: self.sizes, alpha: self.alpha, beta: self.beta, placements }
    }

    pub fn post_placements(&self) -> Vec<PostPlacement> {
        self.post_operands.iter().map(PostArgument::placement).collect()
    }

    /// What [`crate::gemm::Argument::Buffer`] names.
    pub(super) fn buffer(&self, index: usize) -> &'a Buffer {
        self.buffers.get(index).copied().unwrap_or_else(|| self.post_operands[index - 3].buffer)
    }

    /// Every check that needs no kernel.
    pub(super) fn check(&self, device: &Device, problem: &Problem) -> Result<()> {
        let call = self.call();
        call.specialize(*problem).check()?;
        call.check(problem)?;
        problem.check_post_placements(&self.sizes, &self.post_placements())?;
        self.check_buffers(device, problem)
    }

    /// The call must have passed [`Call::check`] and [`Problem::check_post_placements`].
    pub(super) fn check_buffers(&self, device: &Device, problem: &Problem) -> Result<()> {
        let reads_c = self.beta != 0.0 || problem.post_ops.iter().any(|step| matches!(step, PostOp::Sum(_)));
        for index in 0..3 + self.post_operands.len() {
            let name = || match NAMES.get(index) {
                Some(name) => format!("{name}'s buffer"),
                None => format!("the buffer of {}", problem.post_ops.operand_name(index - 3)),
            };
            let buffer = self.buffer(index);
            if !device.shares_memory_with(buffer.device()) {
                invalid!("{} belongs to another device or context ({})", name(), buffer.device());
            }
            if !buffer.region().readable && (index != 2 || reads_c) {
                invalid!("{} is CL_MEM_WRITE_ONLY, but the kernel reads it", name());
            }
        }
        if !self.buffers[2].region().writable {
            invalid!("C's buffer is CL_MEM_READ_ONLY, but the kernel writes it");
        }
        let lines =
            |index| Lines::new(self.buffers[index], self.offsets[index], &self.sizes.footprints(problem)[index]);
        let harm = "in memory, so the kernel would overwrite what it has yet to read";
        for (index, name) in NAMES[..2].iter().enumerate() {
            if self.meets_c(self.buffers[index]) && self.alpha != 0.0 && lines(index).overlaps(&lines(2)) {
                invalid!("C overlaps {name} {harm}");
            }
        }
        let operands = problem.post_ops.operands().zip(self.post_operands).enumerate();
        for (index, (operand, given)) in operands.filter(|(_, (_, given))| self.meets_c(given.buffer)) {
            let own = Lines::new(given.buffer, given.offset, &given.placement().footprint(operand, &self.sizes));
            // C itself is safe, because each element is read just before it is written.
            let is_c = own == lines(2) && operand.broadcast == Broadcast::from(problem.c.order);
            if !is_c && own.overlaps(&lines(2)) {
                invalid!("C overlaps {} {harm}", problem.post_ops.operand_name(index));
            }
        }
        Ok(())
    }

    fn meets_c(&self, buffer: &Buffer) -> bool {
        let (input, c) = (buffer.region(), self.buffers[2].region());
        input.space == c.space && input.start < c.start + c.bytes && c.start < input.start + input.bytes
    }
}

/// An operand's rows or columns, in bytes.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Lines {
    start: u64,
    length: u64,
    stride: u64,
    count: u64,
}

impl Lines {
    /// The operand must lie within its buffer.
    fn new(buffer: &Buffer, offset: i64, footprint: &Footprint) -> Self {
        if footprint.is_empty() {
            return Self { start: 0, length: 0, stride: 1, count: 0 };
        }
        let [offset, length, stride] = [offset, footprint.length, footprint.kernel_stride()]
            .map(|elements| (elements * footprint.element_bytes) as u64);
        Self { start: buffer.region().start as u64 + offset, length, stride, count: footprint.lines as u64 }
    }

    /// Exact, because blocks of one matrix interleave without touching, and factorizations multiply such blocks.
    fn overlaps(&self, other: &Self) -> bool {
        if self.count > other.count {
            return other.overlaps(self);
        }
        (0..self.count).map(|line| self.start + line * self.stride).any(|start| {
            let first_ending_later = (start + 1).saturating_sub(other.start + other.length).div_ceil(other.stride);
            first_ending_later < other.count && other.start + first_ending_later * other.stride < start + self.length
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Lines;

    #[test]
    fn overlap_agrees_with_a_byte_by_byte_search() {
        let shapes = (0..9).flat_map(|start| (1..4).map(move |length| (start, length)));
        let all: Vec<_> = shapes
            .flat_map(|(start, length)| {
                (0..16).map(move |i| Lines { start, length, stride: length + i / 4, count: i % 4 })
            })
            .collect();
        let bytes =
            |l: &Lines| (0..l.count).fold(0u64, |set, i| set | ((1 << l.length) - 1) << (l.start + i * l.stride));
        for a in &all {
            for b in &all {
                assert_eq!(a.overlaps(b), bytes(a) & bytes(b) != 0, "{a:?} {b:?}");
            }
        }
    }
}

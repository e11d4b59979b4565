//! One GEMM's sizes, scalars and buffers, and the checks that only the buffers can answer.

use super::{Buffer, Device};
use crate::error::{Result, invalid};
use crate::gemm::{Call, Placement, Problem, Sizes};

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
}

impl<'a> Arguments<'a> {
    /// `C = A × B`, with each operand at the start of its buffer.
    pub fn new(sizes: Sizes, buffers: [&'a Buffer; 3]) -> Self {
        Self { sizes, alpha: 1.0, beta: 0.0, buffers, offsets: [0; 3] }
    }

    /// The same call, with what is known of each buffer in its place.
    pub fn call(&self) -> Call {
        let placements = [0, 1, 2].map(|index| {
            let region = self.buffers[index].region();
            let offset = self.offsets[index];
            Placement { offset, buffer_bytes: region.bytes as u64, buffer_alignment: region.alignment }
        });
        Call { sizes: self.sizes, alpha: self.alpha, beta: self.beta, placements }
    }

    /// Every check that needs no kernel.
    pub(super) fn check(&self, device: &Device, problem: &Problem) -> Result<()> {
        let call = self.call();
        call.specialize(*problem).check()?;
        call.check(problem)?;
        self.check_buffers(device, problem)
    }

    /// The call must have passed [`Call::check`].
    pub(super) fn check_buffers(&self, device: &Device, problem: &Problem) -> Result<()> {
        for (index, (buffer, name)) in self.buffers.iter().zip(NAMES).enumerate() {
            if !device.shares_memory_with(buffer.device()) {
                invalid!("{name}'s buffer belongs to another device or context ({})", buffer.device());
            }
            if !buffer.region().readable && (index < 2 || self.beta != 0.0) {
                invalid!("{name}'s buffer is CL_MEM_WRITE_ONLY, but the kernel reads it");
            }
        }
        let c = self.buffers[2].region();
        if !c.writable {
            invalid!("C's buffer is CL_MEM_READ_ONLY, but the kernel writes it");
        }
        for (index, name) in NAMES[..2].iter().enumerate() {
            let input = self.buffers[index].region();
            let buffers_overlap =
                input.space == c.space && input.start < c.start + c.bytes && c.start < input.start + input.bytes;
            if buffers_overlap && self.alpha != 0.0 && self.lines(problem, index)?.overlaps(&self.lines(problem, 2)?) {
                invalid!("C overlaps {name} in memory, so the kernel would overwrite what it has yet to read");
            }
        }
        Ok(())
    }

    fn lines(&self, problem: &Problem, index: usize) -> Result<Lines> {
        let element = u64::from(problem.operands()[index].dtype.bytes());
        let span = self.sizes.spans(problem)?[index];
        if span == 0 {
            return Ok(Lines { start: 0, length: 0, stride: 1, count: 0 });
        }
        let leading = |sizes: Sizes| ([sizes.lda, sizes.ldb, sizes.ldc][index] as u64).saturating_mul(element);
        let length = leading(Sizes::dense(problem, self.sizes.m, self.sizes.n, self.sizes.k));
        let stride = leading(self.sizes).min(span);
        let start = self.buffers[index].region().start as u64 + self.offsets[index] as u64 * element;
        Ok(Lines { start, length, stride, count: (span - length) / stride + 1 })
    }
}

/// An operand's rows or columns, in bytes.
#[derive(Debug, Clone, Copy)]
struct Lines {
    start: u64,
    length: u64,
    stride: u64,
    count: u64,
}

impl Lines {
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

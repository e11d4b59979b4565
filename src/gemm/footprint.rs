//! Where a tensor's elements lie in memory, and whether two tensors share any.

use super::{MAX_ALIGNMENT, MAX_BATCH_DIMS};
use smallvec::SmallVec;

/// In each batch, `lines` runs of `length` elements, `stride` elements apart.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Footprint {
    pub lines: i64,
    pub length: i64,
    pub stride: i64,
    pub element_bits: i64,
    pub batch: [i64; MAX_BATCH_DIMS],
    /// In elements; 0 wherever there is one batch.
    pub batch_strides: [i64; MAX_BATCH_DIMS],
}

/// `count` of something, `stride` apart.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Repeat {
    stride: u64,
    count: u64,
}

impl Footprint {
    pub fn is_empty(&self) -> bool {
        self.lines == 0 || self.length == 0 || self.batch.contains(&0)
    }

    /// From the first element to the end of the last. No stride may be negative.
    pub fn span_elements(&self) -> u128 {
        let reach = |count: i64, stride: i64| u128::from((count - 1) as u64) * u128::from(stride as u64);
        if self.is_empty() {
            return 0;
        }
        let matrix = reach(self.lines, self.stride) + u128::from(self.length as u64);
        if self.batch_strides == [0; MAX_BATCH_DIMS] {
            return matrix;
        }
        matrix + self.batch.iter().zip(self.batch_strides).map(|(&count, stride)| reach(count, stride)).sum::<u128>()
    }

    /// The size of a buffer in which the tensor starts `offset` elements in.
    pub fn end_bytes(&self, offset: i64) -> u128 {
        if self.is_empty() {
            0
        } else {
            ((offset as u128 + self.span_elements()) * self.element_bits as u128).div_ceil(8)
        }
    }

    /// The stride that the kernel is given. Nothing steps by that of a single line, so it may as well suit blocks.
    pub fn kernel_stride(&self) -> i64 {
        let unit = if self.element_bits < 8 { 32 } else { 16 };
        if self.lines > 1 { self.stride } else { self.length.saturating_add(unit - 1) & -unit }
    }

    /// Of a line. Half a byte counts as one.
    pub fn width_bytes(&self) -> i64 {
        (self.length * self.element_bits + 7) / 8
    }

    /// From line to line, as the kernel is told.
    pub fn pitch_bytes(&self) -> i64 {
        self.kernel_stride().saturating_mul(self.element_bits) / 8
    }

    /// A power of two, up to [`MAX_ALIGNMENT`], that divides the bytes from any batch to any other. With half a byte
    /// between them, it is 0.
    pub fn batch_alignment(&self) -> u32 {
        let strides = self.batch_strides.iter().fold(0, |all, stride| all | stride);
        (1 << (strides.wrapping_mul(self.element_bits) | i64::from(8 * MAX_ALIGNMENT)).trailing_zeros()) / 8
    }

    /// What repeats a line, the shortest stride first, in units of `unit` to an element.
    fn repeats(&self, unit: u64) -> SmallVec<[Repeat; 1 + MAX_BATCH_DIMS]> {
        let all = self.batch.into_iter().zip(self.batch_strides).chain([(self.lines, self.stride)]);
        let mut repeats: SmallVec<_> = (all.filter(|&(count, _)| count > 1))
            .map(|(count, stride)| Repeat { stride: stride as u64 * unit, count: count as u64 })
            .collect();
        repeats.sort_unstable_by_key(|repeat: &Repeat| repeat.stride);
        repeats
    }

    /// Whether each stride steps past all that the shorter ones reach, so that no two elements share an address.
    pub fn is_nested(&self) -> bool {
        let step = |reach: u64, Repeat { stride, count }| (stride >= reach).then(|| reach + (count - 1) * stride);
        self.is_empty() || self.repeats(1).into_iter().try_fold(self.length as u64, step).is_some()
    }

    /// The tensor `offset` elements past this address. It must lie within its buffer.
    pub fn at(&self, address: u64, offset: i64) -> Lines {
        if self.is_empty() {
            return Lines { start: 0, length: 0, repeats: SmallVec::new() };
        }
        let bits = self.element_bits as u64;
        let mut repeats = self.repeats(bits);
        repeats.retain(|repeat| repeat.stride > 0);
        // An address has 57 bits at most, and Intel's driver sets all above them for a device's own memory.
        Lines { start: 8 * (address % (1 << 57)) + offset as u64 * bits, length: self.length as u64 * bits, repeats }
    }
}

/// A tensor's lines, in bits.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Lines {
    start: u64,
    length: u64,
    repeats: SmallVec<[Repeat; 1 + MAX_BATCH_DIMS]>,
}

impl Lines {
    /// Exact, because blocks of one matrix interleave without touching, and factorizations multiply such blocks.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.length > 0 && other.length > 0 && self.part().overlaps(other.part())
    }

    fn part(&self) -> Part<'_> {
        let reach: u64 = self.repeats.iter().map(|repeat| (repeat.count - 1) * repeat.stride).sum();
        Part { start: self.start, span: reach + self.length, repeats: &self.repeats }
    }
}

/// The lines under one index of each outer repeat.
#[derive(Clone, Copy)]
struct Part<'a> {
    start: u64,
    span: u64,
    repeats: &'a [Repeat],
}

impl Part<'_> {
    /// Splits whichever has the longer stride, and visits only the pieces within the other's span.
    fn overlaps(self, other: Self) -> bool {
        let (end, other_end) = (self.start + self.span, other.start + other.span);
        let outer_stride = |part: &Self| part.repeats.last().map_or(0, |repeat| repeat.stride);
        if end <= other.start || other_end <= self.start {
            return false;
        }
        if outer_stride(&self) < outer_stride(&other) {
            return other.overlaps(self);
        }
        let Some((&Repeat { stride, count }, repeats)) = self.repeats.split_last() else { return true };
        let span = self.span - (count - 1) * stride;
        let first = (other.start + 1).saturating_sub(self.start + span).div_ceil(stride);
        let starts = (first..count).map(|index| self.start + index * stride);
        starts.take_while(|&start| start < other_end).any(|start| Part { start, span, repeats }.overlaps(other))
    }
}

#[cfg(test)]
mod tests {
    use super::Footprint;

    /// A small tensor, its offset, and how often it has each of the first 128 elements.
    fn tensor(rng: &mut fastrand::Rng) -> (Footprint, i64, [u8; 128]) {
        let (length, offset) = (rng.i64(0..4), rng.i64(0..12));
        let (batch, batch_strides) = ([rng.i64(1..4), rng.i64(1..3), 1, 1], [rng.i64(0..30), rng.i64(0..9), 0, 0]);
        let (lines, stride) = (rng.i64(1..4), length + rng.i64(0..7));
        let mut counts = [0; 128];
        for index in 0..length * lines * batch[0] * batch[1] {
            let (line, outer) = (index / length % lines, index / length / lines);
            let first = outer % batch[0] * batch_strides[0] + outer / batch[0] * batch_strides[1];
            counts[(offset + first + line * stride + index % length) as usize] += 1;
        }
        (Footprint { lines, length, stride, element_bits: 4, batch, batch_strides }, offset, counts)
    }

    #[test]
    fn overlap_agrees_with_a_search_of_every_element() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let ((a, a_offset, in_a), (b, b_offset, in_b)) = (tensor(rng), tensor(rng));
            let meet = in_a.iter().zip(in_b).any(|(&a, b)| a > 0 && b > 0);
            assert_eq!(a.at(64, a_offset).overlaps(&b.at(64, b_offset)), meet, "{a:?} {a_offset} {b:?} {b_offset}");
            assert!(!a.is_nested() || in_a.iter().all(|&count| count <= 1), "{a:?}");
        }
    }
}

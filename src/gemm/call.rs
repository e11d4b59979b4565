//! One launch's sizes, scalars and places in memory, and the checks that need no kernel.

use super::access::{MAX_LINES, MAX_PITCH_BYTES, MIN_LINE_BYTES, PITCH_UNIT_BYTES};
use super::sizes::{LD_NAMES, check_strides};
use super::{Footprint, Grouped, MAX_ALIGNMENT, Problem, Role, Scalar, Side, Sizes, Strides};
use crate::error::{Result, invalid};
use crate::layout::Axis;
use crate::types::DataType;

/// Where a tensor lies in its buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placement {
    /// Elements before the tensor's first.
    pub offset: i64,
    pub buffer_bytes: u64,
    /// A power of two that divides the buffer's address.
    pub buffer_alignment: u32,
}

impl Placement {
    /// The alignment of the tensor's first element, up to [`MAX_ALIGNMENT`]. In the middle of a byte, it is 0.
    pub fn alignment(&self, dtype: DataType) -> u32 {
        let offset_bits = (self.offset as u32).wrapping_mul(dtype.bits());
        (1 << (offset_bits | (self.buffer_alignment | MAX_ALIGNMENT) << 3).trailing_zeros()) / 8
    }

    /// Likewise, of every batch's first element.
    pub(super) fn least_alignment(&self, dtype: DataType, footprint: &Footprint) -> u32 {
        self.alignment(dtype).min(footprint.batch_alignment())
    }
}

/// One of the problem's sides, in a launch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SidePlacement {
    pub side: Side,
    /// A host scalar has none.
    pub placement: Option<Placement>,
    pub strides: Strides,
    /// Of a host scalar.
    pub value: f64,
}

impl SidePlacement {
    pub fn new(side: Side, placement: Placement, strides: Strides) -> Self {
        Self { side, placement: Some(placement), strides, value: 0.0 }
    }

    pub fn host(side: Side, value: f64) -> Self {
        Self { side, placement: None, strides: Strides::default(), value }
    }

    /// Whether it keeps the promise of [`Grouped::is_aligned`].
    pub(super) fn is_aligned(&self, values: &Grouped, sizes: &Sizes) -> bool {
        let footprint = sizes.side_footprint(self.side, values, &self.strides);
        let pitch_bits = footprint.kernel_stride().saturating_mul(footprint.element_bits);
        let suits_blocks = pitch_bits % (8 * PITCH_UNIT_BYTES) == 0 && pitch_bits <= 8 * MAX_PITCH_BYTES;
        let line_bits = footprint.length * footprint.element_bits;
        let has_block_lines =
            line_bits % (8 * PITCH_UNIT_BYTES) == 0 && line_bits >= 8 * MIN_LINE_BYTES && footprint.lines <= MAX_LINES;
        self.placement.is_some_and(|placement| placement.least_alignment(values.dtype, &footprint) == MAX_ALIGNMENT)
            && (suits_blocks || !values.is_matrix())
            && (has_block_lines || !self.side.role().k_axis().is_some_and(|k_axis| values.lies_across(k_axis)))
    }

    fn check(&self, problem: &Problem, values: &Grouped, sizes: &Sizes) -> Result<()> {
        let (name, dtype) = (|| problem.side_name(self.side), values.dtype);
        let placement = match (self.placement, values.is_host) {
            (Some(placement), false) => placement,
            (None, false) => invalid!("{} has no buffer", name()),
            (Some(_), true) => invalid!("{} is a host scalar, but the call gives it a buffer", name()),
            (None, true) if dtype.is_int() && f64::from(self.value as i32) != self.value => {
                invalid!("{} is {}, but it must be an integer of 32 bits", name(), self.value)
            }
            (None, true) => return Ok(()),
        };
        let (footprint, offset) = (sizes.side_footprint(self.side, values, &self.strides), placement.offset);
        if offset < 0 {
            invalid!("{} has an offset of {offset}, but it cannot be negative", name());
        }
        if footprint.stride < footprint.length {
            let unit = if values.contiguous() == Axis::Col { "columns" } else { "rows" };
            invalid!("{} has a leading dimension of {}, but {} {unit}", name(), footprint.stride, footprint.length);
        }
        check_strides(&footprint, problem.is_output(self.side), name)?;
        let needed = footprint.end_bytes(offset);
        if needed > placement.buffer_bytes.into() && !sizes.is_empty() {
            invalid!(
                "{} has a buffer of {} bytes, but its sizes and offset need {needed}",
                name(),
                placement.buffer_bytes
            );
        }
        if placement.buffer_alignment < dtype.bytes() {
            invalid!("{} is aligned to {} bytes, but {dtype} needs more", name(), placement.buffer_alignment);
        }
        Ok(())
    }
}

/// All that may change from one launch of a kernel to the next, but for the sides.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Call {
    pub sizes: Sizes,
    /// This and the next count only if the kernel does not read them by pointer.
    pub alpha: f32,
    pub beta: f32,
    /// Of A, B and C.
    pub placements: [Placement; 3],
}

impl Call {
    /// `problem`, with the alignments and scalars of this call.
    pub fn specialize(&self, mut problem: Problem) -> Problem {
        for (index, footprint) in self.sizes.footprints(&problem).iter().enumerate() {
            let operand = problem.operand_mut(Role::ALL[index]);
            // Half a byte is for `check` to name.
            operand.alignment = self.placements[index].least_alignment(operand.dtype, footprint).max(1);
        }
        for (kind, value) in [(&mut problem.alpha, self.alpha), (&mut problem.beta, self.beta)] {
            if *kind != Scalar::Pointer {
                *kind = Scalar::of(value);
            }
        }
        problem
    }

    /// Checks the sizes, and that each operand lies within its buffer.
    pub fn check(&self, problem: &Problem) -> Result<()> {
        let spans = self.sizes.spans(problem)?;
        for (index, role) in Role::ALL.into_iter().enumerate() {
            let (Placement { offset, buffer_bytes, .. }, bits) =
                (self.placements[index], problem.operand(role).dtype.bits());
            if offset < 0 {
                invalid!("{role}'s offset is {offset}, but it cannot be negative");
            }
            if bits < 8 && offset % 2 != 0 {
                invalid!("{role}'s offset is {offset}, but it has 4-bit elements and must start on a byte");
            }
            let needed = offset as u128 * u128::from(bits) / 8 + u128::from(spans[index]);
            if spans[index] > 0 && needed > buffer_bytes.into() {
                let ld = LD_NAMES[index];
                invalid!("{role}'s buffer has {buffer_bytes} bytes, but its sizes, {ld} and offset need {needed}");
            }
        }
        Ok(())
    }
}

impl Problem {
    /// The problem, with each side promised to be as aligned as it is in this launch.
    pub fn with_side_placements(mut self, sizes: &Sizes, placements: &[SidePlacement]) -> Self {
        for given in placements {
            if let Some(values) = self.side(given.side) {
                let is_single = values.group == [Grouped::WHOLE; 2];
                let is_aligned = !is_single && given.is_aligned(&values, sizes);
                self.set_side(given.side, Grouped { is_aligned, ..values });
            }
        }
        self
    }

    /// Checks that a launch gives each side once, within its buffer. The sizes must have been checked.
    pub fn check_side_placements(&self, sizes: &Sizes, placements: &[SidePlacement]) -> Result<()> {
        let mut wanted = 0;
        for (side, values) in self.sides() {
            let Some(given) = placements.iter().find(|given| given.side == side) else {
                invalid!("{} is missing from the call", self.side_name(side));
            };
            given.check(self, &values, sizes)?;
            wanted += 1;
        }
        if placements.len() > wanted {
            match placements.iter().find(|given| self.side(given.side).is_none()) {
                Some(extra) => {
                    invalid!("the call gives {}, which the problem does not have", self.side_name(extra.side))
                }
                None => invalid!(
                    "the call gives {} tensors beside A, B and C, but the problem has {wanted}",
                    placements.len()
                ),
            }
        }
        Ok(())
    }
}

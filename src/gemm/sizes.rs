//! Extents and strides: the part of a GEMM that is not compiled into a kernel, and their checks.

use super::{Footprint, Grouped, MAX_BATCH_DIMS, Order, Problem, Role, Side, pack};
use crate::error::{Result, invalid, unsupported};
use crate::layout::Axis;

/// The largest m, n or k, and the most batches. It leaves room for tile coordinates past the edge to fit 32 bits.
pub const MAX_EXTENT: i64 = (1 << 31) - (1 << 20);
/// More than any device can address.
const MAX_SPAN_BYTES: u128 = 1 << 56;

pub(super) const LD_NAMES: [&str; 3] = ["lda", "ldb", "ldc"];

/// In elements. They are kernel arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sizes {
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub lda: i64,
    pub ldb: i64,
    pub ldc: i64,
    /// The outermost first. Those past [`Problem::batch_dims`] are 1.
    // The lengths are literals, because with a constant rustc crashes on `Sizes { m, ..sizes }` in a user's closure.
    pub batch: [i64; 4],
    /// Of A, B and C. With 0, an input is broadcast.
    pub batch_strides: [[i64; 4]; 3],
}

/// How a side's values are spaced, in elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Strides {
    /// Only a matrix has one. 0 stands for no padding.
    pub ld: i64,
    /// With 0, the batches share their values.
    pub batch: [i64; 4],
}

impl Sizes {
    /// For [`super::select`] alone: an extent or a stride that only the launch will know. It is oneDNN's
    /// `DNNL_RUNTIME_DIM_VAL`.
    pub const UNKNOWN: i64 = i64::MIN;

    /// Of one product.
    pub const fn new([m, n, k]: [i64; 3], [lda, ldb, ldc]: [i64; 3]) -> Self {
        Self { m, n, k, lda, ldb, ldc, batch: [1; MAX_BATCH_DIMS], batch_strides: [[0; MAX_BATCH_DIMS]; 3] }
    }

    /// With no padding between rows or columns, but for the half byte that ends an odd line of 4-bit elements.
    pub fn dense(problem: &Problem, m: i64, n: i64, k: i64) -> Self {
        let lds = Self::new([m, n, k], [0; 3]).footprints(problem).map(|Footprint { length, element_bits, .. }| {
            length.max(1).saturating_add(i64::from(element_bits < 8) & length.max(1))
        });
        Self::new([m, n, k], lds)
    }

    /// `count` of these products, along one batch dimension in which each matrix follows the one before.
    pub fn batched(mut self, problem: &Problem, count: i64) -> Self {
        for (index, footprint) in self.footprints(problem).into_iter().enumerate() {
            self.batch_strides[index][0] = footprint.lines.saturating_mul(footprint.stride);
        }
        self.batch[0] = count;
        self
    }

    /// The sizes must have been checked.
    pub fn batch_count(&self) -> i64 {
        if self.batch.contains(&0) { 0 } else { self.batch.iter().product() }
    }

    /// Whether C has no elements.
    pub fn is_empty(&self) -> bool {
        self.m == 0 || self.n == 0 || self.batch.contains(&0)
    }

    pub fn shape(&self, role: Role) -> [i64; 2] {
        role.shape([self.m, self.n, self.k])
    }

    pub fn strides(&self, role: Role) -> Strides {
        Strides { ld: [self.lda, self.ldb, self.ldc][role as usize], batch: self.batch_strides[role as usize] }
    }

    fn footprint(&self, shape: [i64; 2], along: Axis, bits: u32, strides: &Strides) -> Footprint {
        Footprint {
            lines: shape[along.other()],
            length: shape[along],
            stride: strides.ld,
            element_bits: bits.into(),
            batch: self.batch,
            batch_strides: std::array::from_fn(|dim| if self.batch[dim] > 1 { strides.batch[dim] } else { 0 }),
        }
    }

    pub(crate) fn footprints(&self, problem: &Problem) -> [Footprint; 3] {
        Role::ALL.map(|role| {
            let (operand, shape) = (problem.operand(role), self.shape(role));
            let (shape, along) = if operand.is_packed {
                (pack::as_panels(operand, role, shape), Axis::Col)
            } else {
                (shape, operand.contiguous())
            };
            self.footprint(shape, along, operand.dtype.bits(), &self.strides(role))
        })
    }

    pub(crate) fn side_footprint(&self, side: Side, values: &Grouped, strides: &Strides) -> Footprint {
        let counts = values.counts(self.shape(side.role()));
        let ld = if values.is_matrix() && strides.ld != 0 { strides.ld } else { counts[values.contiguous()] };
        let batch = if side.is_global() { [0; MAX_BATCH_DIMS] } else { strides.batch };
        self.footprint(counts, values.contiguous(), values.dtype.bits(), &Strides { ld, batch })
    }

    /// Checks the sizes, and returns the bytes from the first element to the end of the last for A, B and C.
    pub fn spans(&self, problem: &Problem) -> Result<[u64; 3]> {
        self.check_extents(problem)?;
        let footprints = self.footprints(problem);
        for (role, footprint) in Role::ALL.into_iter().zip(&footprints) {
            let (ld, &Footprint { length, stride, .. }) = (LD_NAMES[role as usize], footprint);
            if problem.operand(role).is_packed {
                pack::check_panels(problem.operand(role), role, self.shape(role), footprint, ld)?;
            }
            if stride < length {
                let (order, unit) = match problem.operand(role).order {
                    Order::RowMajor => ("row", "columns"),
                    Order::ColMajor => ("column", "rows"),
                };
                invalid!("{ld} is {stride} elements, but {role} is {order}-major and has {length} {unit}");
            }
            check_strides(footprint, role == Role::C, || role.to_string())?;
            if footprint.element_bits < 8 && (footprint.kernel_stride() % 2 != 0 || footprint.batch_alignment() == 0) {
                invalid!("{role} has 4-bit elements, so {ld} and its batch strides must be even");
            }
        }
        Ok(footprints.map(|footprint| footprint.end_bytes(0) as u64))
    }

    fn check_extents(&self, problem: &Problem) -> Result<()> {
        let batches = self.batch.map(|extent| ("a batch extent", extent));
        for (name, extent) in [("m", self.m), ("n", self.n), ("k", self.k)].into_iter().chain(batches) {
            if extent < 0 {
                invalid!("{name} is {extent}, but a size cannot be negative");
            }
            if extent > MAX_EXTENT {
                unsupported!("{name} is {extent}, but the limit is {MAX_EXTENT}");
            }
        }
        if self.batch.iter().skip(problem.batch_dims.into()).any(|&extent| extent != 1) {
            invalid!("the batch is {:?}, but the problem's batch_dims is {}", self.batch, problem.batch_dims);
        }
        if self.batch.iter().fold(1, |count, &extent| extent.saturating_mul(count)) > MAX_EXTENT {
            unsupported!("the batch is {:?}, but the limit is {MAX_EXTENT} products", self.batch);
        }
        for (side, Grouped { group, .. }) in problem.sides() {
            let (shape, names) = (self.shape(side.role()), side.role().shape(["m", "n", "k"]));
            if let Some(axis) =
                Axis::BOTH.into_iter().find(|&axis| group[axis] > 1 && shape[axis] % i64::from(group[axis]) != 0)
            {
                let (name, [rows, cols]) = (problem.side_name(side), group);
                invalid!(
                    "{name} has groups of {rows}x{cols}, but {} does not divide {} = {}",
                    group[axis],
                    names[axis],
                    shape[axis]
                );
            }
        }
        Ok(())
    }

    /// Blocks and dwords need lines of certain lengths. An operand whose lines may have any is chosen for as if it
    /// were not aligned, which rules out the same accesses.
    pub(super) fn without_alignment_of_open_lines(&self, mut problem: Problem) -> Problem {
        for role in Role::ALL {
            let operand = problem.operand_mut(role);
            if self.shape(role)[operand.contiguous()] == Self::UNKNOWN {
                operand.alignment = operand.dtype.bytes();
            }
        }
        problem
    }

    /// With a usual number for each that is [`Self::UNKNOWN`], aligned as little as the problem allows, so that a
    /// kernel which takes it takes any other.
    pub(super) fn guessed(mut self, problem: &Problem) -> Self {
        const EXTENT: i64 = 1021;
        const BATCH: i64 = 4;
        let mut units = [1i64; 3];
        for (side, values) in problem.sides() {
            for (size, group) in side.role().shape([0, 1, 2]).into_iter().zip(values.group.map(i64::from)) {
                if group > 1 && units[size] % group != 0 {
                    units[size] = if group % units[size] == 0 { group } else { units[size].saturating_mul(group) };
                }
            }
        }
        let known = |given: i64, guess: i64| if given == Self::UNKNOWN { guess } else { given };
        for (extent, unit) in [&mut self.m, &mut self.n, &mut self.k].into_iter().zip(units) {
            *extent = known(*extent, unit.saturating_mul((EXTENT / unit) | 1));
        }
        self.batch = self.batch.map(|extent| known(extent, BATCH));
        for (index, footprint) in self.footprints(problem).into_iter().enumerate() {
            let ragged =
                |least: i64| if footprint.element_bits < 8 { least.saturating_add(1) & !3 | 2 } else { least | 1 };
            let ld = [&mut self.lda, &mut self.ldb, &mut self.ldc].into_iter().nth(index).expect("there are three");
            *ld = known(
                *ld,
                if problem.operands()[index].is_packed { footprint.length } else { ragged(footprint.length) },
            );
            let mut reach = footprint.lines.saturating_mul(*ld);
            // An operand's alignment is that of every batch.
            let unit = i64::from(problem.operands()[index].alignment) * 8 / footprint.element_bits;
            for (stride, extent) in self.batch_strides[index].iter_mut().zip(self.batch).rev() {
                *stride = known(*stride, ((reach / unit).saturating_add(1) | 1).saturating_mul(unit));
                reach = reach.max(stride.saturating_mul(extent));
            }
        }
        self
    }

    pub(super) fn transposed(self) -> Self {
        let [a, b, c] = self.batch_strides;
        Self { m: self.n, n: self.m, lda: self.ldb, ldb: self.lda, batch_strides: [b, a, c], ..self }
    }
}

/// What holds for any tensor whose leading dimension covers its lines.
pub(super) fn check_strides(footprint: &Footprint, is_output: bool, name: impl Fn() -> String) -> Result<()> {
    let Footprint { stride, batch_strides, .. } = footprint;
    if let Some(stride) = batch_strides.iter().find(|stride| stride.is_negative()) {
        invalid!("{} has a batch stride of {stride}, but it cannot be negative", name());
    }
    if footprint.end_bytes(0) > MAX_SPAN_BYTES {
        invalid!(
            "with a leading dimension of {stride} and batch strides of {batch_strides:?}, {} spans more than 2^56 bytes",
            name()
        );
    }
    if is_output && footprint.batch != [1; MAX_BATCH_DIMS] && !footprint.is_nested() {
        invalid!(
            "the strides of {} overlap: with a leading dimension of {stride} and batch strides of {batch_strides:?}, \
             each must step past all that the shorter ones reach",
            name()
        );
    }
    Ok(())
}

//! One GEMM's sizes, scalars and buffers, and the checks that only the buffers can answer.

use super::{Buffer, Device};
use crate::error::{Result, invalid};
use crate::gemm::MAX_BATCH_DIMS;
use crate::gemm::{
    self, Call, Footprint, Lines, Placement, Problem, Role, Scalar, Side, SidePlacement, Sizes, Strides,
};
use crate::ops::PostOp;
use smallvec::SmallVec;

#[derive(Debug, Clone, Copy)]
pub struct Arguments<'a> {
    pub sizes: Sizes,
    pub alpha: f32,
    pub beta: f32,
    /// Of A, B and C.
    pub buffers: [&'a Buffer; 3],
    /// Elements before each operand's first.
    pub offsets: [i64; 3],
    /// Each of [`Problem::sides`], in any order.
    pub sides: &'a [SideArgument<'a>],
}

#[derive(Debug, Clone, Copy)]
pub struct SideArgument<'a> {
    pub side: Side,
    /// A host scalar has none.
    pub buffer: Option<&'a Buffer>,
    /// Elements before the first.
    pub offset: i64,
    pub strides: Strides,
    /// Of a host scalar.
    pub value: f64,
}

impl<'a> SideArgument<'a> {
    /// At the start of its buffer, with no padding, and shared by all batches.
    pub fn new(side: Side, buffer: &'a Buffer) -> Self {
        Self { buffer: Some(buffer), ..Self::host(side, 0.0) }
    }

    pub fn host(side: Side, value: f64) -> Self {
        Self { side, buffer: None, offset: 0, strides: Strides::default(), value }
    }

    pub fn placement(&self) -> SidePlacement {
        let &Self { side, buffer, offset, strides, value } = self;
        SidePlacement { side, placement: buffer.map(|buffer| placement(buffer, offset)), strides, value }
    }
}

pub(super) fn placement(buffer: &Buffer, offset: i64) -> Placement {
    Placement { offset, buffer_bytes: buffer.region().bytes as u64, buffer_alignment: buffer.region().alignment }
}

impl<'a> Arguments<'a> {
    /// `C = A × B`, with each operand at the start of its buffer.
    pub fn new(sizes: Sizes, buffers: [&'a Buffer; 3]) -> Self {
        Self { sizes, alpha: 1.0, beta: 0.0, buffers, offsets: [0; 3], sides: &[] }
    }

    /// The same call, with what is known of each buffer in its place.
    pub fn call(&self) -> Call {
        let placements = [0, 1, 2].map(|index| placement(self.buffers[index], self.offsets[index]));
        Call { sizes: self.sizes, alpha: self.alpha, beta: self.beta, placements }
    }

    pub fn side_placements(&self) -> SmallVec<[SidePlacement; Side::MOST]> {
        self.sides.iter().map(SideArgument::placement).collect()
    }

    /// `problem`, with the alignments and scalars of this call.
    #[inline]
    pub(crate) fn specialize(&self, problem: &Problem) -> Problem {
        let problem = self.call().specialize(*problem);
        if self.sides.is_empty() { problem } else { problem.with_side_placements(&self.sizes, &self.side_placements()) }
    }

    /// Calls `act` with what [`gemm::simplify`] makes of this call.
    #[inline]
    pub(crate) fn with_simplified<T>(
        &self,
        device: &Device,
        problem: &Problem,
        act: impl FnOnce(&Problem, &Arguments) -> Result<T>,
    ) -> Result<T> {
        if problem.batch_dims == 0 && self.sides.is_empty() && self.sizes.m > 1 && self.sizes.n > 1 {
            return act(problem, self);
        }
        // Messages speak of the call as it was given.
        self.check(device, problem)?;
        let (mut problem, mut sizes) = (*problem, self.sizes);
        let mut sides: SmallVec<[_; Side::MOST]> = self.sides.into();
        gemm::simplify(&mut problem, &mut sizes, sides.iter_mut().map(|given| (given.side, &mut given.strides)));
        act(&problem, &Arguments { sizes, sides: &sides, ..*self })
    }

    /// What [`crate::gemm::Argument::Buffer`] names.
    pub(super) fn buffer(&self, index: usize) -> &'a Buffer {
        let of_side = || self.sides[index - 3].buffer.expect("a plan names only sides that have buffers");
        self.buffers.get(index).copied().unwrap_or_else(of_side)
    }

    /// Every check that needs no kernel.
    pub(crate) fn check(&self, device: &Device, problem: &Problem) -> Result<()> {
        let call = self.call();
        call.specialize(*problem).check()?;
        call.check(problem)?;
        problem.check_side_placements(&self.sizes, &self.side_placements())?;
        self.check_buffers(device, problem)
    }

    /// A, B, C and each side that has a buffer.
    fn tensors<'b>(&'b self, problem: &'b Problem) -> impl Iterator<Item = Tensor<'b>> {
        let tensor =
            move |name, buffer, offset, is_output| Tensor { arguments: self, problem, name, buffer, offset, is_output };
        let matrices = (0..3).map(move |index| {
            tensor(Name::Matrix(Role::ALL[index]), self.buffers[index], self.offsets[index], index == 2)
        });
        let sides = self.sides.iter().filter_map(move |given| {
            Some(tensor(Name::Side(given), given.buffer?, given.offset, problem.is_output(given.side)))
        });
        matrices.chain(sides)
    }

    /// The call must have passed [`Call::check`] and [`Problem::check_side_placements`].
    pub(super) fn check_buffers(&self, device: &Device, problem: &Problem) -> Result<()> {
        let reads_c = self.beta != 0.0
            || problem.beta == Scalar::Pointer
            || problem.post_ops.iter().any(|step| matches!(step, PostOp::Sum(_)));
        for tensor @ Tensor { buffer, is_output, .. } in self.tensors(problem) {
            if !device.shares_memory_with(buffer.device()) {
                invalid!("{} belongs to another device or context ({})", tensor.buffer_name(), buffer.device());
            }
            if !buffer.region().readable && (!is_output || reads_c && tensor.is_c()) {
                invalid!("{} is CL_MEM_WRITE_ONLY, but the kernel reads it", tensor.buffer_name());
            }
            if !buffer.region().writable && is_output {
                invalid!("{} is CL_MEM_READ_ONLY, but the kernel writes it", tensor.buffer_name());
            }
        }
        let reads_factors = self.alpha != 0.0 || problem.alpha == Scalar::Pointer || problem.has_sums();
        for (index, output) in self.tensors(problem).enumerate().filter(|(_, tensor)| tensor.is_output) {
            let mut others = self.tensors(problem).enumerate().skip(if reads_factors { 0 } else { 2 });
            if let Some((_, other)) =
                others.find(|(at, other)| *at != index && !self.sizes.is_empty() && output.harms(other))
            {
                let harm = "in memory, so the kernel would overwrite what it still needs";
                invalid!("{} overlaps {} {harm}", output.name(), other.name());
            }
        }
        Ok(())
    }
}

impl Arguments<'_> {
    /// Refuses a workspace whose first `bytes` meet a tensor.
    pub(super) fn check_apart_from(&self, problem: &Problem, workspace: &Buffer, bytes: usize) -> Result<()> {
        let (region, length) = (workspace.region(), bytes as i64);
        let (batch, batch_strides) = ([1; MAX_BATCH_DIMS], [0; MAX_BATCH_DIMS]);
        let used = Footprint { lines: 1, length, stride: length, element_bits: 8, batch, batch_strides };
        let meets = |tensor: &Tensor| {
            region.meets(tensor.buffer.region()) && used.at(region.start as u64, 0).overlaps(&tensor.lines())
        };
        match self.tensors(problem).find(meets) {
            Some(tensor) => invalid!("the workspace's first {bytes} bytes overlap {} in memory", tensor.name()),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
enum Name<'a> {
    Matrix(Role),
    Side(&'a SideArgument<'a>),
}

#[derive(Clone, Copy)]
struct Tensor<'a> {
    arguments: &'a Arguments<'a>,
    problem: &'a Problem,
    name: Name<'a>,
    buffer: &'a Buffer,
    offset: i64,
    is_output: bool,
}

impl Tensor<'_> {
    fn is_c(&self) -> bool {
        matches!(self.name, Name::Matrix(Role::C))
    }

    fn name(&self) -> String {
        match self.name {
            Name::Matrix(role) => role.to_string(),
            Name::Side(given) => self.problem.side_name(given.side),
        }
    }

    fn buffer_name(&self) -> String {
        match self.name {
            Name::Matrix(role) => format!("{role}'s buffer"),
            Name::Side(_) => format!("the buffer of {}", self.name()),
        }
    }

    fn footprint(&self) -> Footprint {
        let sizes = &self.arguments.sizes;
        match self.name {
            Name::Matrix(role) => sizes.footprints(self.problem)[role as usize],
            Name::Side(given) => sizes.side_footprint(
                given.side,
                &self.problem.side(given.side).expect("it was checked"),
                &given.strides,
            ),
        }
    }

    fn lines(&self) -> Lines {
        self.footprint().at(self.buffer.region().start as u64, self.offset)
    }

    /// Whether writing this tensor may change the other.
    fn harms(&self, other: &Self) -> bool {
        self.buffer.region().meets(other.buffer.region())
            && self.lines().overlaps(&other.lines())
            && !(self.is_c() && other.mirrors(self))
    }

    /// Whether this is C itself, as a bias or an operand. That is safe: each element is read just before it is written.
    fn mirrors(&self, c: &Self) -> bool {
        let Name::Side(&SideArgument { side: side @ (Side::Bias | Side::Post(_)), .. }) = self.name else {
            return false;
        };
        let is_like_c = self
            .problem
            .side(side)
            .is_some_and(|values| values.group == [1, 1] && values.order == self.problem.c.order);
        is_like_c && self.lines() == c.lines() && self.footprint().batch_strides == c.footprint().batch_strides
    }
}

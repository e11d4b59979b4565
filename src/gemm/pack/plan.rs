//! What a packing kernel is made for, and the checks and arguments of its launch.

use super::layout::{PANEL_LINES, as_panels, check_panels, check_target, check_type};
use crate::backend;
use crate::binary::Binary;
use crate::error::{Result, invalid, unsupported};
use crate::gemm::sizes::check_strides;
use crate::gemm::{
    Access, Argument, Footprint, LaunchPlan, MAX_ALIGNMENT, MAX_EXTENT, MainLoop, Operand, Order, Placement, Problem,
    Role, access,
};
use crate::layout::Axis;
use crate::target::Target;
use crate::types::DataType;
use smallvec::SmallVec;

/// All that is compiled into a packing kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pack {
    /// A or B.
    pub role: Role,
    pub dtype: DataType,
    /// The source's order.
    pub from: Order,
    /// The packed matrix's, which is that of the C that it is to make.
    pub to: Order,
    /// The kernel also writes the `s32` sum over k of each row of A or column of B, which a GEMM takes as
    /// [`Operand::group_sums`]. The elements must be integers.
    pub has_sums: bool,
    /// What the source is promised to allow.
    pub access: Access,
}

/// In elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PackSizes {
    /// m × k or k × n.
    pub shape: [i64; 2],
    /// Of the source.
    pub ld: i64,
    /// From panel to panel: the GEMM's lda or ldb.
    pub packed_ld: i64,
    pub batch: i64,
    /// Of the source, the packed matrix and the sums.
    pub batch_strides: [i64; 3],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PackCall {
    pub sizes: PackSizes,
    /// Of the source, the packed matrix and the sums. The last counts only if there are sums.
    pub placements: [Placement; 3],
}

impl PackSizes {
    /// With no gaps in any of the three.
    pub fn dense(pack: &Pack, shape: [i64; 2], batch: i64) -> Self {
        let [source, packed, sums] =
            pack.footprints(&Self { shape, ld: 0, packed_ld: 0, batch, batch_strides: [0; 3] });
        let batch_strides = [source, packed, sums].map(|it| it.lines.saturating_mul(it.length));
        Self { shape, ld: source.length.max(1), packed_ld: packed.length, batch, batch_strides }
    }
}

impl Pack {
    pub(crate) const TENSOR_NAMES: [&str; 3] = ["the source", "the packed matrix", "the sum vector"];

    /// Packs the operand for `problem`, with the sums that it takes, from any matrix in the order `from`.
    pub fn of(problem: &Problem, role: Role, from: Order) -> Self {
        let &Operand { dtype, group_sums, .. } = problem.operand(role);
        Self { role, dtype, from, to: problem.c.order, has_sums: group_sums.is_some(), access: Access::Element }
    }

    pub fn check(&self) -> Result<()> {
        if self.role == Role::C {
            invalid!("only A and B are packed by a kernel of their own; a GEMM writes a packed C itself");
        }
        if self.has_sums && self.dtype.is_float() {
            invalid!("sums are for the zero points of integers, but {} is {}", self.role, self.dtype);
        }
        check_type(self.role, self.dtype)
    }

    /// Generates the kernel. This needs no device.
    pub fn generate(&self, target: &Target) -> Result<Binary> {
        self.check().and(target.check()).and(check_target(target))?;
        backend::compile(target, &self.build(target)?, None)
    }

    fn operand(&self) -> Operand {
        Operand { is_packed: true, ..Operand::new(self.dtype, self.to) }
    }

    fn depth_axis(&self) -> Axis {
        self.role.k_axis().unwrap_or(Axis::Col)
    }

    /// Of the source, the packed matrix and the sums.
    pub(crate) fn footprints(&self, sizes: &PackSizes) -> [Footprint; 3] {
        let (shape, along, bits) = (sizes.shape, self.from.contiguous(), self.dtype.bits());
        let lines = shape[self.depth_axis().other()];
        let tensors = [
            ([shape[along.other()], shape[along]], sizes.ld, bits),
            (as_panels(&self.operand(), self.role, shape), sizes.packed_ld, bits),
            ([self.has_sums.into(), lines], lines, DataType::S32.bits()),
        ];
        std::array::from_fn(|index| {
            let ([lines, length], stride, bits) = tensors[index];
            let batch_strides = [if sizes.batch > 1 { sizes.batch_strides[index] } else { 0 }, 0, 0, 0];
            Footprint { lines, length, stride, element_bits: bits.into(), batch: [sizes.batch, 1, 1, 1], batch_strides }
        })
    }

    /// Checks the sizes, and returns the bytes from the first element to the end of the last for the source, the packed
    /// matrix and the sums.
    pub fn spans(&self, sizes: &PackSizes) -> Result<[u64; 3]> {
        self.check()?;
        let [rows, cols] = self.role.shape(["m", "n", "k"]);
        for (name, extent) in [(rows, sizes.shape[0]), (cols, sizes.shape[1]), ("batch", sizes.batch)] {
            if extent < 0 {
                invalid!("{name} is {extent}, but a size cannot be negative");
            }
            if extent > MAX_EXTENT {
                unsupported!("{name} is {extent}, but the limit is {MAX_EXTENT}");
            }
        }
        let footprints @ [source, packed, _] = self.footprints(sizes);
        if source.stride < source.length {
            invalid!("ld is {} elements, but the source's lines have {}", source.stride, source.length);
        }
        check_panels(&self.operand(), self.role, sizes.shape, &packed, "packed_ld")?;
        (0..3)
            .try_for_each(|index| check_strides(&footprints[index], index > 0, || Self::TENSOR_NAMES[index].into()))?;
        Ok(footprints.map(|footprint| footprint.end_bytes(0) as u64))
    }

    /// Checks all that needs no kernel, and gives the footprints.
    fn check_call(&self, call: &PackCall) -> Result<[Footprint; 3]> {
        self.spans(&call.sizes)?;
        let footprints = self.footprints(&call.sizes);
        let needs = [(self.dtype, self.dtype.bytes()), (self.dtype, MAX_ALIGNMENT), (DataType::S32, 4)];
        for (index, (dtype, wanted)) in
            needs.into_iter().enumerate().filter(|&(index, _)| !footprints[index].is_empty())
        {
            let (name, footprint, placement @ Placement { offset, buffer_bytes, .. }) =
                (Self::TENSOR_NAMES[index], &footprints[index], call.placements[index]);
            if offset < 0 {
                invalid!("{name} has an offset of {offset}, but it cannot be negative");
            }
            let (needed, alignment) = (footprint.end_bytes(offset), placement.least_alignment(dtype, footprint));
            if needed > buffer_bytes.into() {
                invalid!("{name} has a buffer of {buffer_bytes} bytes, but its sizes and offset need {needed}");
            }
            if alignment < wanted {
                invalid!("{name} is aligned to {alignment} bytes, but each batch must start at a multiple of {wanted}");
            }
        }
        Ok(footprints)
    }

    fn broken_rule(
        &self,
        target: &Target,
        access: Access,
        call: &PackCall,
        source: &Footprint,
    ) -> Option<&'static str> {
        let broken = access::broken_rule(target, access, source, call.placements[0].alignment(self.dtype));
        broken.or(access::broken_chunk_rule(target, MainLoop::Direct, 0, access, source))
    }

    /// With the fastest access that this call's source allows.
    pub fn specialized(self, target: &Target, call: &PackCall) -> Result<Self> {
        let [source, ..] = self.check_call(call)?;
        let mut choices = [Access::Block, Access::Dword].into_iter();
        let access = choices.find(|&access| self.broken_rule(target, access, call, &source).is_none());
        Ok(Self { access: access.unwrap_or(Access::Element), ..self })
    }

    /// The launch that performs `call`, or `None` if there is nothing to write. [`Argument::Buffer`] counts the source,
    /// the packed matrix and the sums.
    pub fn plan(&self, target: &Target, call: &PackCall) -> Result<Option<LaunchPlan>> {
        check_target(target)?;
        let footprints @ [source, packed, _] = self.check_call(call)?;
        if let Some(rule) = self.broken_rule(target, self.access, call, &source) {
            invalid!("this kernel needs the source to have {rule}; make one with element access");
        }
        if packed.is_empty() {
            return Ok(None);
        }
        let mut arguments = SmallVec::new();
        for (index, footprint) in footprints.iter().enumerate().take(2 + usize::from(self.has_sums)) {
            let numbers = [call.placements[index].offset, footprint.batch_strides[0]];
            arguments.extend([Argument::Buffer(index)].into_iter().chain(numbers.map(|it| Argument::U64(it as u64))));
        }
        let (shape, axis, shares) = (call.sizes.shape, self.depth_axis(), self.shares());
        arguments.extend([source.kernel_stride(), packed.stride].map(|stride| Argument::U64(stride as u64)));
        arguments.extend([shape[axis.other()], shape[axis]].map(|extent| Argument::S32(extent as i32)));
        let stretch = PANEL_LINES * shares.along_depth * shares.depth;
        let stretches = if self.has_sums { 1 } else { (packed.length as usize).div_ceil(stretch as usize) };
        let local = (shares.subgroups * target.subgroup_size()) as usize;
        let global = [stretches * local, packed.lines as usize, call.sizes.batch as usize];
        Ok(Some(LaunchPlan { global, local: [local, 1, 1], arguments }))
    }
}

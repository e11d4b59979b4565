//! Checks one call against a kernel, and gives its arguments and ranges to whoever enqueues it.

use super::mainloop::tma;
use super::{Call, Desc, Footprint, MAX_ALIGNMENT, MAX_EXTENT, Role, Scalar, SidePlacement, Sizes, access, schedule};
use crate::error::{Result, invalid, unsupported};
use smallvec::SmallVec;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Argument {
    /// The buffer of A (0), B (1), C (2), or from 3 on, of the call's sides in the order that it gives them.
    Buffer(usize),
    /// A buffer of [`super::DriverInfo::workspace_bytes`], which no other running launch uses. Its first
    /// [`super::DriverInfo::workspace_zero_bytes`] must be zero, and a launch leaves them so.
    Workspace,
    U64(u64),
    S32(i32),
    F32(f32),
}

/// One `clEnqueueNDRangeKernel`, in three dimensions.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LaunchPlan {
    pub global: [usize; 3],
    pub local: [usize; 3],
    /// With room for those of any kernel, so that a launch allocates nothing.
    pub arguments: SmallVec<[Argument; 256]>,
}

impl Desc {
    /// The launch that performs `call`, or `None` if C has no elements.
    pub fn plan(&self, call: &Call) -> Result<Option<LaunchPlan>> {
        self.plan_with(call, &[])
    }

    /// As [`Self::plan`], for a problem that has sides.
    pub fn plan_with(&self, call: &Call, sides: &[SidePlacement]) -> Result<Option<LaunchPlan>> {
        let mut plan = LaunchPlan::default();
        Ok(self.plan_into(call, sides, &mut plan)?.then_some(plan))
    }

    /// Fills an empty plan in place, because it is too large to move at each launch. False if C has no elements.
    pub(crate) fn plan_into(&self, call: &Call, sides: &[SidePlacement], plan: &mut LaunchPlan) -> Result<bool> {
        let (problem, info) = (self.problem(), self.driver_info());
        call.check(problem)?;
        problem.check_side_placements(&call.sizes, sides)?;
        for (name, kind, value) in [("alpha", problem.alpha, call.alpha), ("beta", problem.beta, call.beta)] {
            if matches!(kind, Scalar::Zero | Scalar::One) && kind != Scalar::of(value) {
                invalid!("{name} is {value}, but the kernel was made for {name} = {}", u8::from(kind == Scalar::One));
            }
        }
        let Sizes { m, n, k, .. } = call.sizes;
        if call.sizes.is_empty() {
            return Ok(false);
        }
        let footprints = call.sizes.footprints(problem);
        self.check_access(call, &footprints)?;

        let batches = call.sizes.batch_count() as u64;
        let [x, y, z] = match problem.is_swapped() {
            true => schedule::grid(&self.strategy().transposed(), n as u64, m as u64, batches),
            false => schedule::grid(self.strategy(), m as u64, n as u64, batches),
        };
        let [height, width] = self.strategy().group_tile().map(u64::from);
        let tiles = (m as u64).div_ceil(height) * (n as u64).div_ceil(width);
        if tiles * u64::from(self.strategy().band) >= 1 << 30
            || info.is_persistent && tiles * batches > MAX_EXTENT as u64
        {
            unsupported!("C is {batches} x {m} x {n}, which is too many tiles of {height} x {width} for one launch");
        }
        let local = (info.subgroups * info.subgroup_size) as usize;

        // As in BLAS, an alpha of zero means that A and B are not read.
        let skips_product = call.alpha == 0.0 && problem.alpha != Scalar::Pointer && !problem.has_sums();
        let arguments = &mut plan.arguments;
        arguments.extend_from_slice(
            [
                [0, 1, 2].map(Argument::Buffer),
                call.placements.map(|placement| Argument::U64(placement.offset as u64)),
                footprints.each_ref().map(|operand| Argument::U64(operand.kernel_stride() as u64)),
                [m, n, if skips_product { 0 } else { k }].map(|extent| Argument::S32(extent as i32)),
            ]
            .as_flattened(),
        );
        arguments.push(Argument::F32(call.alpha));
        arguments.push(Argument::F32(call.beta));
        if problem.batch_dims > 0 {
            let batch = &call.sizes.batch[..problem.batch_dims.into()];
            arguments.extend(batch.iter().map(|&extent| Argument::S32(extent as i32)));
            footprints.iter().for_each(|footprint| arguments.extend(self.batch_strides(footprint)));
        }
        self.plan_sides(&call.sizes, sides, arguments)?;
        if info.workspace_bytes > 0 {
            arguments.push(Argument::Workspace);
        }
        (plan.global, plan.local) = ([x as usize * local, y as usize, z as usize], [local, 1, 1]);
        Ok(true)
    }

    fn batch_strides(&self, footprint: &Footprint) -> impl Iterator<Item = Argument> + use<> {
        let strides = footprint.batch_strides.into_iter().take(self.problem().batch_dims.into());
        strides.map(|stride| Argument::U64(stride as u64))
    }

    /// Appends the arguments that `SideValues::declare` declares.
    fn plan_sides(&self, sizes: &Sizes, sides: &[SidePlacement], arguments: &mut impl Extend<Argument>) -> Result<()> {
        for (side, values) in self.problem().sides() {
            let (index, given) = (3..).zip(sides).find(|(_, given)| given.side == side).expect("it was checked");
            let Some(placement) = given.placement else {
                let is_int = values.dtype.is_int();
                arguments.extend([if is_int {
                    Argument::S32(given.value as i32)
                } else {
                    Argument::F32(given.value as f32)
                }]);
                continue;
            };
            let footprint = sizes.side_footprint(side, &values, &given.strides);
            if values.is_aligned && !footprint.is_empty() && !given.is_aligned(&values, sizes) {
                invalid!(
                    "{} was promised to be aligned, so each batch must start at a multiple of 64 bytes, and a leading \
                     dimension must be a multiple of 16 bytes, up to 2^24; so must a line across k, from 64 bytes",
                    self.problem().side_name(side)
                );
            }
            arguments.extend([Argument::Buffer(index), Argument::U64(placement.offset as u64)]);
            arguments.extend(values.is_matrix().then(|| Argument::U64(footprint.kernel_stride() as u64)));
            arguments.extend(self.batch_strides(&footprint).filter(|_| !side.is_global()));
        }
        Ok(())
    }

    fn check_access(&self, call: &Call, footprints: &[Footprint; 3]) -> Result<()> {
        for (index, (name, footprint)) in Role::ALL.into_iter().zip(footprints).enumerate() {
            let operand = self.problem().operand(name);
            let (given, promised) =
                (call.placements[index].least_alignment(operand.dtype, footprint), operand.alignment);
            if given < promised.min(MAX_ALIGNMENT) && !footprint.is_empty() {
                invalid!("{name} is aligned to {given} bytes, but the kernel was made for {promised}");
            }
            if operand.is_packed {
                continue;
            }
            let (target, main_loop, access) = (self.target(), self.strategy().main_loop, self.strategy().access[index]);
            let broken = access::broken_rule(target, access, footprint, given);
            if let Some(rule) = broken.or(access::broken_chunk_rule(
                target,
                tma::mover(self.problem(), main_loop, index),
                index,
                access,
                footprint,
            )) {
                invalid!("this kernel needs {name} to have {rule}; select a kernel for these sizes");
            }
        }
        Ok(())
    }
}

//! A kernel's interface: what it takes and requires, and where a thread finds each part of that in its registers.
//!
//! A thread's payload is r0, then its local ids, then the arguments.

use crate::error::{Result, invalid, unsupported};
use crate::target::{Encoding, Target, XeGeneration};
use crate::xe::isa::{Operand, Type};
use crate::zebin::{self, Arbitration, Argument, Environment, Role};
use std::borrow::Cow;

/// `CL_DEVICE_MAX_PARAMETER_SIZE` in Intel's driver.
const MAX_ARGUMENT_BYTES: u32 = 2048;
/// Binding table indices from here on have fixed meanings.
const MAX_SURFACES: u32 = 240;
const MAX_SCRATCH_BYTES: u32 = 256 << 10;
const MAX_WORK_ITEMS: u64 = 1024;
/// The driver rounds the size of the arguments up to this, and the local ids follow them in memory.
const ARGUMENT_ALIGNMENT: u32 = 32;
/// Xe3P has no heap for r0 to point into, so the arguments start with an address, which the hardware delivers inline.
const XE3P_INLINE_BYTES: u32 = 64;

/// How a kernel reaches a buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum GlobalAccess {
    /// Both ways before XeHPC, and by address from it on.
    #[default]
    Default,
    /// By its 64-bit address.
    Stateless,
    /// By an index in the binding table.
    Surface,
    All,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Parameter {
    Scalar(Type),
    GlobalPointer(GlobalAccess),
    /// An address in shared local memory, whose size each launch gives.
    LocalPointer,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Interface {
    pub name: Cow<'static, str>,
    /// By OpenCL argument index.
    pub parameters: Vec<Parameter>,
    /// `dpas` and the first barrier are also found in the code, so they need not be set.
    pub environment: Environment,
    /// How many dimensions of local ids the kernel reads.
    pub local_ids: u32,
    pub local_size: bool,
    pub group_count: bool,
    /// The last group of a dimension may be smaller, and the local size is that of a full one.
    pub nonuniform_groups: bool,
    /// The kernel reads the thread's number within its group.
    pub thread_number: bool,
}

/// Where an [`Interface`] lands in registers.
#[derive(Debug, Clone)]
pub struct Payload {
    pub(super) arguments: Vec<Argument>,
    /// For each parameter, its register and its surface.
    places: Vec<(Option<Operand>, Option<u32>)>,
    grf_bytes: u32,
    /// The dimensions of local ids that are valid, and the bytes from one to the next.
    pub(super) local_ids: u32,
    pub(super) local_id_stride: u32,
    /// The register at which the arguments start.
    pub(super) first_argument: u32,
    pub(super) argument_bytes: u32,
    pub(super) inline_bytes: u32,
}

/// The thread's header.
pub const R0: Operand = Operand::grf(Type::UD, 0);

impl Interface {
    pub fn new(generation: &XeGeneration, name: impl Into<Cow<'static, str>>) -> Self {
        let environment = Environment {
            simd: generation.grf_bytes / 4,
            registers: 128,
            slm_bytes: 0,
            scratch_bytes: 0,
            barriers: 0,
            work_group: None,
            walk_order: None,
            dpas: false,
            global_atomics: false,
            stateless_writes: true,
            preemption: true,
            forbids_fusion: false,
            arbitration: Arbitration::Default,
        };
        Self {
            name: name.into(),
            parameters: Vec::new(),
            environment,
            local_ids: 0,
            local_size: false,
            group_count: false,
            nonuniform_groups: false,
            thread_number: false,
        }
    }

    /// Refuses what `target` cannot give.
    pub fn check(&self, target: &Target, generation: &XeGeneration) -> Result<()> {
        let Environment { simd, registers, slm_bytes, scratch_bytes, barriers, .. } = self.environment;
        let (arch, native_simd) = (target.arch, generation.grf_bytes / 4);
        zebin::check_name(&self.name)?;
        if simd != 1 && !(simd.is_power_of_two() && (native_simd..=32).contains(&simd)) {
            invalid!("the SIMD width is {simd}, but on {arch} it must be 1 or a power of two from {native_simd} to 32");
        }
        if !generation.register_counts.contains(&registers) {
            invalid!("{registers} registers are required, but a thread on {arch} has {:?}", generation.register_counts);
        }
        if registers > 256 && (target.release, target.stepping) == (10, 0) {
            invalid!("{registers} registers are required, but the first stepping of Xe3P 35.10 has at most 256");
        }
        // Named barriers came with XeHPC.
        let max_barriers = if generation.encoding >= Encoding::XeHpc { 32 } else { 1 };
        let limits = [
            (slm_bytes, generation.slm_bytes, "bytes of SLM"),
            (scratch_bytes, MAX_SCRATCH_BYTES, "bytes of scratch memory"),
            (barriers, max_barriers, "barriers"),
            (self.local_ids, 3, "dimensions of local ids"),
        ];
        if let Some((wanted, limit, what)) = limits.into_iter().find(|row| row.0 > row.1) {
            invalid!("{wanted} {what} are required, but the limit on {arch} is {limit}");
        }
        if self.environment.dpas && !target.has_systolic {
            unsupported!("DPAS is required, but this {arch} GPU has no systolic array");
        }
        if let Some(order) = self.environment.walk_order.filter(|order| !(0..3).all(|axis| order.contains(&axis))) {
            invalid!("the walk order {order:?} must name each of the dimensions 0, 1 and 2");
        }
        if let Some(size) = self.environment.work_group {
            // A group runs on one core, whose threads share its registers.
            let threads = generation.eus_per_core * generation.threads_per_eu * 128 / registers;
            let limit = MAX_WORK_ITEMS.min((threads * simd).into());
            if !(1..=limit).contains(&size.iter().fold(1u64, |items, &size| items.saturating_mul(size.into()))) {
                invalid!(
                    "the work-group is {size:?}, but at SIMD{simd} with {registers} registers on {arch} it must have \
                     from 1 to {limit} work-items"
                );
            }
        }
        Ok(())
    }

    /// Refuses a change that code which was written for `before` would not survive.
    pub(super) fn check_same_payload(&self, before: &Self) -> Result<()> {
        let (now, then) = (&self.environment, &before.environment);
        let has_local_pointers = self.parameters.contains(&Parameter::LocalPointer);
        let changes = [
            (self.parameters != before.parameters, "the arguments"),
            (now.simd != then.simd, "the SIMD width"),
            (now.registers != then.registers, "the number of registers"),
            (now.scratch_bytes != then.scratch_bytes, "scratch memory"),
            (self.local_ids != before.local_ids, "the local ids"),
            (
                (self.local_size, self.nonuniform_groups) != (before.local_size, before.nonuniform_groups),
                "the local size",
            ),
            (self.group_count != before.group_count, "the number of groups"),
            (self.thread_number != before.thread_number, "the thread's number"),
            (
                self.thread_number && (now.work_group, now.walk_order) != (then.work_group, then.walk_order),
                "the work-group",
            ),
            (has_local_pointers && now.slm_bytes != then.slm_bytes, "with local pointers, the size of SLM"),
        ];
        match changes.into_iter().find(|row| row.0) {
            Some((_, what)) => invalid!("{what} must be required before the interface is finalized"),
            None => Ok(()),
        }
    }

    pub fn place(&self, generation: &XeGeneration) -> Result<Payload> {
        let (grf_bytes, simd) = (generation.grf_bytes, self.environment.simd);
        let counts_threads_itself = self.thread_number && !generation.loads_own_payload;
        let local_ids = if counts_threads_itself { 3 } else { self.local_ids };
        // The driver lays out all three dimensions or none. Before XeHP it sends at least one register of them.
        let (local_id_stride, local_id_registers) = match (local_ids, simd) {
            (0, _) => (0, u32::from(!generation.loads_own_payload)),
            (_, 1) => (2, 1),
            _ => ((2 * simd).max(grf_bytes), 3 * (2 * simd).div_ceil(grf_bytes)),
        };
        let mut payload = Payload {
            arguments: Vec::with_capacity(self.parameters.len() + 2),
            places: Vec::with_capacity(self.parameters.len()),
            grf_bytes,
            local_ids,
            local_id_stride,
            first_argument: 1 + local_id_registers,
            argument_bytes: 0,
            inline_bytes: 0,
        };
        if generation.has_sendg {
            payload.inline_bytes = XE3P_INLINE_BYTES;
            payload.append(Role::IndirectData, Type::UQ, 1)?;
            if self.environment.scratch_bytes > 0 {
                payload.append(Role::Scratch, Type::UQ, 1)?;
            }
        }
        let mut surfaces = 0;
        for (index, &parameter) in (0..).zip(&self.parameters) {
            let place = match parameter {
                Parameter::Scalar(ty) => (Some(payload.append(Role::Value(index), ty, 1)?), None),
                Parameter::LocalPointer => (Some(payload.append(Role::LocalPointer(index), Type::UD, 1)?), None),
                Parameter::GlobalPointer(access) => payload.append_buffer(generation, index, access, &mut surfaces)?,
            };
            payload.places.push(place);
        }
        if self.group_count {
            payload.append(Role::GroupCount, Type::UD, 3)?;
        }
        if self.local_size || counts_threads_itself && self.environment.work_group.is_none() {
            payload.append(
                if self.nonuniform_groups { Role::EnqueuedLocalSize } else { Role::LocalSize },
                Type::UD,
                3,
            )?;
        }
        payload.argument_bytes = payload.argument_bytes.next_multiple_of(ARGUMENT_ALIGNMENT);
        Ok(payload)
    }
}

impl Payload {
    fn append(&mut self, role: Role, ty: Type, count: u32) -> Result<Operand> {
        let (offset, bytes) = (self.argument_bytes.next_multiple_of(ty.bytes().max(4)), count * ty.bytes());
        self.argument_bytes = offset + bytes;
        if self.argument_bytes > MAX_ARGUMENT_BYTES {
            invalid!("the arguments take more than the {MAX_ARGUMENT_BYTES} bytes that a kernel can have");
        }
        self.arguments.push(Argument { role, offset, bytes });
        Ok(self.at(ty, offset))
    }

    fn append_buffer(
        &mut self,
        generation: &XeGeneration,
        index: u32,
        access: GlobalAccess,
        surfaces: &mut u32,
    ) -> Result<(Option<Operand>, Option<u32>)> {
        let has_surface = match access {
            GlobalAccess::Default => generation.encoding < Encoding::XeHpc,
            _ => access != GlobalAccess::Stateless,
        };
        let binding = has_surface.then_some(*surfaces);
        if let Some(binding) = binding {
            if generation.has_sendg {
                unsupported!("argument {index} asks for a surface, but {} has no binding table", generation.arch);
            }
            if binding == MAX_SURFACES {
                invalid!("the arguments need more than the {MAX_SURFACES} surfaces that a kernel can have");
            }
            *surfaces += 1;
            self.arguments.push(Argument { role: Role::Surface { index, binding }, offset: 0, bytes: 0 });
        }
        let address = (access != GlobalAccess::Surface).then(|| self.append(Role::GlobalPointer(index), Type::UQ, 1));
        Ok((address.transpose()?, binding))
    }

    pub(super) fn at(&self, ty: Type, offset: u32) -> Operand {
        Operand::grf(ty, self.first_argument * self.grf_bytes + offset).strided(0)
    }

    /// The first register after the payload.
    pub fn registers(&self) -> u32 {
        self.first_argument + self.argument_bytes.div_ceil(self.grf_bytes)
    }

    /// `None` for a buffer that has only a surface.
    pub fn argument(&self, index: usize) -> Option<Operand> {
        self.places.get(index)?.0
    }

    pub fn surface(&self, index: usize) -> Option<u32> {
        self.places.get(index)?.1
    }

    /// One word for each work-item.
    pub fn local_id(&self, dimension: u32) -> Option<Operand> {
        (dimension < self.local_ids).then(|| Operand::grf(Type::UW, self.grf_bytes + dimension * self.local_id_stride))
    }

    pub fn local_size(&self, dimension: u32) -> Option<Operand> {
        let sizes = self.arguments.last().filter(|last| matches!(last.role, Role::LocalSize | Role::EnqueuedLocalSize));
        sizes.filter(|_| dimension < 3).map(|sizes| self.at(Type::UD, sizes.offset + 4 * dimension))
    }

    pub fn group_count(&self, dimension: u32) -> Option<Operand> {
        let counts = self.arguments.iter().find(|argument| matches!(argument.role, Role::GroupCount));
        counts.filter(|_| dimension < 3).map(|counts| self.at(Type::UD, counts.offset + 4 * dimension))
    }

    pub(super) fn scratch_pointer(&self) -> Option<Operand> {
        self.arguments.iter().find(|argument| argument.role == Role::Scratch).map(|it| self.at(Type::UQ, it.offset))
    }

    pub fn group_id(dimension: u32) -> Option<Operand> {
        [1, 6, 7].get(dimension as usize).map(|&dword| R0.scalar(dword))
    }
}

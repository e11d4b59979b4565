//! A problem and a strategy on a target: all that decides a kernel's bytes.

use super::arithmetic::Arithmetic;
use super::interface::Gemm;
use super::{Problem, Strategy, dump, epilogue, mainloop, select, split};
use crate::backend;
use crate::binary::Binary;
use crate::error::{Error, Result};
use crate::ir::{Builder, Kernel, Requirements};
use crate::logging::report;
use crate::target::Target;
use crate::types::DataType;
use std::{fmt, time::Instant};

pub const KERNEL_NAME: &str = "gemm_kernel";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Desc {
    target: Target,
    problem: Problem,
    strategy: Strategy,
}

/// The shape of a kernel's launch. Arrays run over m, n and k, or over A, B and C.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DriverInfo {
    pub subgroup_size: u32,
    pub registers: u32,
    /// What one subgroup computes per step.
    pub unroll: [u32; 3],
    /// Computing subgroups in a work-group.
    pub work_group: [u32; 3],
    /// All subgroups in a work-group, those that only move data included.
    pub subgroups: u32,
    pub is_persistent: bool,
    /// In bytes, of each operand's first element.
    pub alignment: [u32; 3],
    /// Of the buffer that the kernel takes as [`super::Argument::Workspace`]; 0 if it takes none.
    pub workspace_bytes: u64,
    /// The bytes at its start that must be zero before the first launch. Every launch leaves them zero.
    pub workspace_zero_bytes: u64,
}

/// How k is shared out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AuxParams {
    /// The part of k that one subgroup sums is a multiple of this; 0 if it sums all of k.
    pub k0: i64,
    /// Subgroups along k in a work-group.
    pub wg_k: u32,
    /// Whether several work-groups share a tile's k.
    pub k_parallel: bool,
}

impl Desc {
    /// Refuses a strategy that the target or the problem cannot use.
    pub fn new(target: Target, problem: Problem, strategy: Strategy) -> Result<Self> {
        target.check()?;
        problem.check()?;
        strategy.check_limits()?;
        select::check(&target, &problem, &strategy)?;
        Ok(Self { target, problem, strategy })
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    pub fn strategy(&self) -> &Strategy {
        &self.strategy
    }

    /// The type of the alpha and beta arguments.
    pub fn scalar_type(&self) -> DataType {
        DataType::F32
    }

    pub fn driver_info(&self) -> DriverInfo {
        let strategy = &self.strategy;
        DriverInfo {
            subgroup_size: self.target.subgroup_size(),
            registers: strategy.registers,
            unroll: strategy.tile,
            work_group: [strategy.group[0], strategy.group[1], strategy.slices],
            subgroups: mainloop::subgroups(strategy),
            is_persistent: strategy.persistent > 0,
            alignment: self.problem.operands().map(|operand| operand.alignment),
            workspace_bytes: mainloop::workspace_bytes(&self.problem, strategy),
            workspace_zero_bytes: split::zero_bytes(strategy).into(),
        }
    }

    pub fn aux_params(&self) -> AuxParams {
        let Strategy { slices, split, .. } = self.strategy;
        let k0 = if slices * split > 1 { mainloop::granule(&self.problem, &self.strategy) } else { 0 };
        AuxParams { k0: k0.into(), wg_k: slices, k_parallel: split > 1 }
    }

    /// Generates the kernel. This needs no device.
    pub fn generate(&self) -> Result<Binary> {
        let start = Instant::now();
        let binary = self.generate_and_dump()?;
        report!(Info, "generated {self} in {:.0?}: {} instructions", start.elapsed(), binary.instructions);
        Ok(binary)
    }

    fn generate_and_dump(&self) -> Result<Binary> {
        let kernel = self.build()?;
        if !dump::is_on() {
            return self.compile(&kernel, None);
        }
        let mut listing = String::new();
        let binary = self.compile(&kernel, Some(&mut listing))?;
        let (summary, ir) = (format!("{}\n{self:#?}\n", self.strategy), kernel.to_string());
        let [summary, ir, listing] = [&summary, &ir, &listing].map(|text| text.as_bytes());
        let extension = binary.format.extension();
        dump::write(self, &[("strategy", summary), ("ir", ir), ("asm", listing), (extension, &binary.bytes)])?;
        Ok(binary)
    }

    /// The kernel's instructions, in the syntax of its vendor's assembler.
    pub fn listing(&self) -> Result<String> {
        let mut listing = String::new();
        self.compile(&self.build()?, Some(&mut listing))?;
        Ok(listing)
    }

    /// The kernel in the IR.
    pub fn build(&self) -> Result<Kernel> {
        let DriverInfo { subgroups, registers, .. } = self.driver_info();
        let mut builder = Builder::new(KERNEL_NAME, Requirements { subgroups, registers });
        let gemm = Gemm::declare(&mut builder, self.target, self.problem, self.strategy);
        mainloop::emit(&mut builder, &gemm)?;
        builder.finish()
    }

    fn compile(&self, kernel: &Kernel, mut listing: Option<&mut String>) -> Result<Binary> {
        // A plain GEMM is built just as the back ends take it, and is made sooner with no passes.
        let problem = &self.problem;
        let is_plain =
            Arithmetic::is_plain(&self.target, problem) && epilogue::is_core(problem) && problem.batch_dims <= 1;
        let Strategy { slices, persistent, split, .. } = self.strategy;
        let is_shared_plainly = if self.target.xe().is_some() {
            persistent == 0 && (slices == 1 || (slices * mainloop::granule(problem, &self.strategy)).is_power_of_two())
        } else {
            slices * split == 1 && self.strategy.main_loop != super::MainLoop::Stream
        };
        let compile =
            if is_plain && is_shared_plainly { backend::of(&self.target).compile } else { backend::compile_own };
        match compile(&self.target, kernel, listing.as_deref_mut()) {
            // The selector only estimates registers, and each of its entries must generate.
            Err(Error::OutOfRegisters(shortage)) if self.target.xe().is_some() => {
                report!(Info, "{self} spills to scratch memory, as {shortage}");
                backend::compile_spilling(&self.target, kernel, listing)
            }
            outcome => outcome,
        }
    }
}

/// One line for logs, such as `f16:u4:f16 + B's scale tensor + relu on xe2 by 'direct tile=…'`.
impl fmt::Display for Desc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Problem { a, b, c, post_ops, .. } = &self.problem;
        write!(f, "{}:{}:{}", a.dtype, b.dtype, c.dtype)?;
        for side in super::Side::FIXED.into_iter().filter(|&side| self.problem.side(side).is_some()) {
            write!(f, " + {}", self.problem.side_name(side))?;
        }
        post_ops.iter().try_for_each(|step| write!(f, " + {}", step.name()))?;
        write!(f, " on {} by '{}'", self.target.arch, self.strategy)
    }
}

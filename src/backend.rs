//! From a kernel in the IR to a binary, and what a generator may ask of the back end that makes it.

use crate::binary::Binary;
use crate::error::{Error, Result, invalid, unsupported};
use crate::ir::passes::{self, Products, Thrift};
use crate::ir::{Kernel, MAX_TILE_SLOTS, Matrix, MmaLayouts, Multiplier};
use crate::layout::Layout;
use crate::target::Target;
use crate::types::DataType;
use crate::{ptx, xe};

pub(crate) struct Backend {
    pub multiplier: fn(&Target, DataType) -> Multiplier,
    /// For a multiplier's input type and an m × n × k product.
    pub mma_layouts: fn(&Target, DataType, [u32; 3]) -> Result<MmaLayouts>,
    /// The wanted layout if a load can give it, else the one from which it is best converted.
    pub load_layout: fn(&Target, &Matrix, Layout) -> Layout,
    /// The constant that is cheapest to add to integers of one type, as they are converted to another.
    pub free_bias: fn(DataType, DataType) -> u32,
    /// Also writes a listing, if given somewhere to put it.
    pub compile: fn(&Target, &Kernel, Option<&mut String>) -> Result<Binary>,
}

static XE: Backend = Backend {
    multiplier: xe::lower::multiplier,
    mma_layouts: xe::lower::mma_layouts,
    load_layout: xe::lower::load_layout,
    free_bias: xe::lower::free_bias,
    compile: xe::lower::compile,
};

static PTX: Backend = Backend {
    multiplier: |_, input| ptx::multiplier(input),
    mma_layouts: |_, dtype, shape| ptx::mma_layouts(dtype, shape),
    load_layout: |_, matrix, wanted| ptx::load_layout(matrix, wanted),
    free_bias: |_, _| 0,
    compile: ptx::compile,
};

pub(crate) fn of(target: &Target) -> &'static Backend {
    if target.xe().is_some() { &XE } else { &PTX }
}

/// CUDA C++ Programming Guide, "Technical Specifications per Compute Capability", for 9.0.
const HOPPER_SHARED_BYTES: u32 = 227 << 10;
const HOPPER_SUBGROUPS: u32 = 32;

/// Verifies, optimizes and compiles a kernel. Also writes a listing, if given somewhere to put it.
///
/// A kernel that does not fit its registers gives [`Error::OutOfRegisters`].
pub fn compile(target: &Target, kernel: &Kernel, listing: Option<&mut String>) -> Result<Binary> {
    kernel.verify()?;
    compile_own(target, kernel, listing)
}

/// [`compile`] for a kernel that the library has built.
pub(crate) fn compile_own(target: &Target, kernel: &Kernel, mut listing: Option<&mut String>) -> Result<Binary> {
    kernel.verify_own()?;
    check_limits(target, kernel)?;
    let subgroups = kernel.requirements.subgroups;
    if target.xe().is_none() && subgroups > HOPPER_SUBGROUPS {
        invalid!("a work-group has {subgroups} subgroups, but the limit on {} is {HOPPER_SUBGROUPS}", target.arch);
    }
    match (of(target).compile)(target, &rewrite(target, kernel, Thrift::Instructions)?, listing.as_deref_mut()) {
        Err(Error::OutOfRegisters(_)) => {
            (of(target).compile)(target, &rewrite(target, kernel, Thrift::Registers)?, listing)
        }
        outcome => outcome,
    }
}

/// For an Xe kernel that the library has built, and that does not fit its registers: it keeps some in scratch memory.
pub(crate) fn compile_spilling(target: &Target, kernel: &Kernel, listing: Option<&mut String>) -> Result<Binary> {
    xe::lower::compile_spilling(target, &rewrite(target, kernel, Thrift::Registers)?, listing)
}

/// Verifies a kernel, and gives the one that the target's back end is handed.
pub fn optimize(target: &Target, kernel: &Kernel) -> Result<Kernel> {
    kernel.verify()?;
    check_limits(target, kernel)?;
    rewrite(target, kernel, Thrift::Instructions)
}

fn check_limits(target: &Target, kernel: &Kernel) -> Result<()> {
    target.check()?;
    let mut types = kernel.values.iter().map(|value| value.dtype).chain(kernel.tiles.iter().map(|tile| tile.dtype));
    if !target.has_f64() && types.any(|dtype| dtype == DataType::F64) {
        unsupported!("this {} product has no f64", target.arch);
    }
    let (bytes, limit) = (kernel.shared_bytes, target.xe().map_or(HOPPER_SHARED_BYTES, |row| row.slm_bytes));
    if bytes > limit {
        invalid!("reserve_shared: the kernel takes {bytes} bytes of SLM, but the limit on {} is {limit}", target.arch);
    }
    Ok(())
}

fn rewrite(target: &Target, kernel: &Kernel, thrift: Thrift) -> Result<Kernel> {
    let Backend { multiplier, mma_layouts: layouts, .. } = *of(target);
    let mut core = passes::run(target, Products { multiplier, layouts }, thrift, kernel)?;
    if target.xe().is_none() {
        // An Xe thread's count may be more than a lane can have: 255, of the 512 in its quarter of a multiprocessor.
        let most = (512 / kernel.requirements.subgroups.div_ceil(4) / 8 * 8).min(255);
        core.requirements.registers = core.requirements.registers.min(most).max(24);
    }
    Ok(core)
}

/// The type that a target multiplies in place of `dtype`, and the layouts in which an m × n × k product needs no
/// conversion.
pub fn mma_layouts(target: &Target, dtype: DataType, shape: [u32; 3]) -> Result<(DataType, MmaLayouts)> {
    let is_small = |[rows, cols]: [usize; 2]| u64::from(shape[rows]) * u64::from(shape[cols]) <= MAX_TILE_SLOTS.into();
    if ![[0, 1], [0, 2], [1, 2]].into_iter().all(is_small) || dtype.is_int() && dtype.bytes() > 4 {
        invalid!("a product's tiles have at most {MAX_TILE_SLOTS} elements, and its integers at most 32 bits");
    }
    let input = (of(target).multiplier)(target, dtype).input;
    Ok((input, (of(target).mma_layouts)(target, input, shape)?))
}

//! What the generator asks of a back end.

use crate::binary::Binary;
use crate::error::{Result, unsupported};
use crate::ir::{Kernel, Matrix, MmaLayouts};
use crate::layout::Layout;
use crate::ptx;
use crate::target::{Encoding, Target};
use crate::types::DataType;
use crate::xe;

pub(super) struct Backend {
    pub subgroup_size: u32,
    /// For an input type and an m × n × k product.
    pub mma_layouts: fn(DataType, [u32; 3]) -> Result<MmaLayouts>,
    /// The wanted layout if a load can give it, else the one from which it is best converted.
    pub load_layout: fn(&Matrix, Layout) -> Layout,
    /// Also writes a listing, if given somewhere to put it.
    pub compile: fn(&Target, &Kernel, Option<&mut String>) -> Result<Binary>,
}

static PTX: Backend = Backend {
    subgroup_size: ptx::LANES,
    mma_layouts: ptx::mma_layouts,
    load_layout: ptx::load_layout,
    compile: ptx::compile,
};

static XE: Backend = Backend {
    subgroup_size: xe::lower::SUBGROUP_SIZE,
    mma_layouts: xe::lower::mma_layouts,
    load_layout: xe::lower::load_layout,
    compile: xe::lower::compile,
};

pub(super) fn of(target: &Target) -> Result<&'static Backend> {
    match target.xe() {
        Some(generation) if generation.encoding == Encoding::XeHpc && target.has_int64() => Ok(&XE),
        Some(_) => unsupported!("GEMM kernels cannot be generated for {}", target.arch),
        None => Ok(&PTX),
    }
}

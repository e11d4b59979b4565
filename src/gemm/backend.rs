//! What the generator asks of a back end.

use crate::binary::Binary;
use crate::error::Result;
use crate::ir::{Kernel, Matrix, MmaLayouts, Multiplier};
use crate::layout::Layout;
use crate::target::Target;
use crate::types::DataType;
use crate::{ptx, xe};

pub(super) struct Backend {
    pub multiplier: fn(&Target, DataType) -> Multiplier,
    /// For a multiplier's input type and an m × n × k product.
    pub mma_layouts: fn(&Target, DataType, [u32; 3]) -> Result<MmaLayouts>,
    /// The wanted layout if a load can give it, else the one from which it is best converted.
    pub load_layout: fn(&Target, &Matrix, Layout) -> Layout,
    /// Also writes a listing, if given somewhere to put it.
    pub compile: fn(&Target, &Kernel, Option<&mut String>) -> Result<Binary>,
}

static XE: Backend = Backend {
    multiplier: |target, dtype| xe::lower::Engine::of(target, dtype).multiplier(dtype),
    mma_layouts: xe::lower::mma_layouts,
    load_layout: xe::lower::load_layout,
    compile: xe::lower::compile,
};

static PTX: Backend = Backend {
    multiplier: |_, input| Multiplier { input, depth: if input == DataType::F32 { 1 } else { 32 / input.bytes() } },
    mma_layouts: |_, dtype, shape| ptx::mma_layouts(dtype, shape),
    load_layout: |_, matrix, wanted| ptx::load_layout(matrix, wanted),
    compile: ptx::compile,
};

pub(super) fn of(target: &Target) -> &'static Backend {
    if target.xe().is_some() { &XE } else { &PTX }
}

//! Code that is made elsewhere, on virtual registers, and goes into a user's kernel.

use super::Generator;
use crate::error::Result;
use crate::xe::asm::allocate::allocate;
use crate::xe::asm::{Assembler, RegisterFile, Sources};
use crate::xe::isa::Opcode;
use std::ops::Range;

impl Assembler {
    /// Places every virtual register in `registers`, now.
    pub(crate) fn confine(&mut self, registers: Range<u32>) -> Result<()> {
        self.deferred_error.take().map_or(Ok(()), Err)?;
        let file = RegisterFile { reserved: registers.start, total: registers.end };
        let grf_bytes = self.generation.grf_bytes;
        allocate(&mut self.code, &self.virtual_bytes, &[], self.labels, grf_bytes, file, &Sources::default()).map(drop)
    }
}

impl Generator {
    /// Appends what `emit` writes. Any virtual registers go where the allocator has room, as emulation's do.
    #[track_caller]
    pub(crate) fn fragment(&mut self, emit: impl FnOnce(&mut Assembler) -> Result<()>) -> Result<()> {
        self.sequence(|g| {
            let start = g.asm.code.len();
            g.asm.spare(&g.allocator);
            emit(&mut g.asm)?;
            for inst in &g.asm.code[start..] {
                if let Opcode::Label(label) = inst.opcode {
                    g.is_bound.resize(g.is_bound.len().max(label.0 as usize + 1), false);
                    g.is_bound[label.0 as usize] = true;
                    g.bound_labels += 1;
                }
            }
            Ok(())
        })
    }
}

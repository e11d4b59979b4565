//! The sum of each row of a tile of bytes.

use super::Lowering;
use crate::error::Result;
use crate::ir::Tile;
use crate::layout::Axis::Col;
use crate::xe::isa::{Inst, Opcode::*, Operand, Type};

/// The registers that hold partial sums at once.
const PARTIAL_REGISTERS: u32 = 8;

impl Lowering<'_> {
    /// `src` has runs of whole dwords, one row after another. `dp4a` sums each dword over all runs of a row, and then
    /// neighbours are added until a row has one sum.
    pub(super) fn sum_rows(&mut self, dst: Tile, src: Tile) -> Result<()> {
        let (dst, src, ones) = (self.held(dst), self.held(src), self.constant(0x0101_0101));
        let ([rows, depth], run) = (src.layout.shape(), src.layout.run(Col).size);
        let together =
            (PARTIAL_REGISTERS * self.asm.generation.grf_bytes / run).clamp(1, src.layout.run(Col.other()).size);
        let ty = if src.first.ty == Type::B { Type::D } else { Type::UD };
        for row in (0..rows).step_by(together as usize) {
            let mut lanes = together * run / 4;
            let mut sums = self.asm.vector(Type::D, lanes);
            for col in (0..depth).step_by(run as usize) {
                let so_far = if col == 0 { Operand::immediate(Type::W, 0) } else { sums };
                self.asm.mixed(lanes, Inst::new(Dp4a, 1, sums, [so_far, src.at([row, col]).typed(ty), ones]))?;
            }
            while lanes > together {
                lanes /= 2;
                let halved = if lanes == together { dst.at([row, 0]) } else { self.asm.vector(Type::D, lanes) };
                self.asm.emulate_over(lanes, Inst::new(Add, 1, halved, [sums.strided(2), sums.at(1).strided(2)]))?;
                sums = halved;
            }
        }
        Ok(())
    }
}

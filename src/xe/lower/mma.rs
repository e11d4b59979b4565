//! Tile products: DPAS for 8- and 16-bit types, and `mad` for f32. Either way the lanes run along n.

use super::{Lowering, SUBGROUP_SIZE};
use crate::error::{Result, unsupported};
use crate::ir::{MmaLayouts, Tile};
use crate::layout::Axis::{Col, Row};
use crate::layout::Layout;
use crate::types::DataType;
use crate::xe::isa::{Block, Inst, Opcode};

/// Dwords of k that one DPAS sums, and the most rows that it computes.
const DEPTH: u32 = 8;
const ROWS: u32 = 8;

/// DPAS fixes only the innermost modes. The outer ones are ordered as the largest 2D block loads leave them.
pub fn mma_layouts(dtype: DataType, [m, n, k]: [u32; 3]) -> Result<MmaLayouts> {
    let packed = 4 / dtype.bytes();
    let step = DEPTH * packed;
    if ![m, n, k].iter().all(|size| size.is_power_of_two()) || n < SUBGROUP_SIZE || k < step {
        unsupported!("a {dtype} product of {m}x{n}x{k} needs powers of two, with n at least 16 and k at least {step}");
    }
    let [a_lines, b_lines] = [m, k].map(|lines| lines.min(Block::MAX_LOAD_HEIGHT));
    let (lanes, columns) = ((Col, SUBGROUP_SIZE), (Col, n / SUBGROUP_SIZE));
    Ok(MmaLayouts {
        a: Layout::dense(&[(Col, step), (Row, a_lines), (Col, k / step), (Row, m / a_lines)]),
        b: Layout::dense(&[(Row, packed), lanes, (Row, b_lines / packed), columns, (Row, k / b_lines)]),
        acc: Layout::dense(&[lanes, (Row, m), columns]),
    })
}

impl Lowering<'_> {
    pub(super) fn mma(&mut self, acc: Tile, a: Tile, b: Tile) -> Result<()> {
        let layouts = MmaLayouts { a: self.kernel[a].layout, b: self.kernel[b].layout, acc: self.kernel[acc].layout };
        let ([m, n], k, dtype) = (layouts.acc.shape(), layouts.a.shape()[Col], self.kernel[a].dtype);
        if layouts != mma_layouts(dtype, [m, n, k])? {
            unsupported!("the tiles of a product must be in the back end's layouts");
        }
        let is_systolic = dtype != DataType::F32;
        let (rows, step) = if is_systolic { (m.min(ROWS), DEPTH * 4 / dtype.bytes()) } else { (1, 1) };
        let (acc, a, b) = (self.tile(acc), self.tile(a), self.tile(b));
        let row_slots: Vec<_> = (0..m)
            .step_by(rows as usize)
            .map(|row| [layouts.acc, layouts.a].map(|layout| layout.slot([row, 0])))
            .collect();

        for depth in (0..k).step_by(step as usize) {
            let a = a.at(layouts.a.slot([0, depth]));
            // Neighbours share their B, which the hardware then reads only once.
            for col in (0..n).step_by(SUBGROUP_SIZE as usize) {
                let (acc, b) = (acc.at(layouts.acc.slot([0, col])), b.at(layouts.b.slot([depth, col])));
                for &[acc_slot, a_slot] in &row_slots {
                    let (acc, a) = (acc.at(acc_slot), a.at(a_slot));
                    self.asm.push(match is_systolic {
                        true => Inst {
                            atomic: m > ROWS,
                            ..Inst::new(Opcode::dpas(rows as u8), SUBGROUP_SIZE, acc, [acc, b, a])
                        },
                        false => Inst::new(Opcode::Mad, SUBGROUP_SIZE, acc, [acc, b, a.strided(0)]),
                    });
                }
            }
            // The next depth needs these sums, and a chain cannot wait for itself.
            if let Some(last) = self.asm.code.last_mut() {
                last.atomic = false;
            }
        }
        Ok(())
    }
}

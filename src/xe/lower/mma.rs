//! Tile products, on the best engine that a target has for a type. The lanes always run along n.

use super::Lowering;
use super::tile::Held;
use crate::error::{Result, unsupported};
use crate::ir::{MmaLayouts, Multiplier, SCALED_DEPTH, Tile, scale_layout};
use crate::layout::Axis::{self, Col, Row};
use crate::layout::Layout;
use crate::target::{Target, XeGeneration};
use crate::types::DataType;
use crate::xe::isa::{Block, Inst, Opcode, Operand, Type};

/// Dwords of k that one DPAS sums, and the most rows that it computes.
const DEPTH: u32 = 8;
const ROWS: u32 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Systolic,
    /// Four byte products to a lane.
    Dp4a,
    /// `mad`, on f64, f32 or words.
    Mad,
}

/// Without DPAS the depth is only enough to make a product worth its loads.
pub fn multiplier(target: &Target, dtype: DataType) -> Multiplier {
    let has_f8 = target.xe().is_some_and(|generation| generation.has_f8_dpas);
    match Engine::of(target, dtype) {
        Engine::Systolic if dtype.is_f8() && !has_f8 => multiplier(target, DataType::F16),
        engine @ Engine::Systolic => Multiplier { input: dtype, depth: DEPTH * engine.packed(dtype) },
        Engine::Dp4a => Multiplier { input: dtype, depth: 16 },
        Engine::Mad if dtype == DataType::F64 => Multiplier { input: dtype, depth: 4 },
        Engine::Mad => Multiplier { input: if dtype.is_float() { DataType::F32 } else { DataType::S16 }, depth: 4 },
    }
}

impl Engine {
    pub fn of(target: &Target, dtype: DataType) -> Self {
        use DataType::*;
        let has = |feature: fn(&XeGeneration) -> bool| target.xe().is_some_and(feature);
        match dtype {
            F16 | Bf16 | F8E5M2 | F8E4M3 | S8 | U8 if target.has_systolic => Self::Systolic,
            F4E2M1 if target.has_f4_dpas() => Self::Systolic,
            Tf32 if target.has_systolic && has(|generation| generation.has_tf32) => Self::Systolic,
            S8 | U8 if has(|generation| generation.has_dp4a) => Self::Dp4a,
            _ => Self::Mad,
        }
    }

    pub fn lanes(self, target: &Target) -> u32 {
        if self == Self::Systolic { target.subgroup_size() } else { 16 }
    }

    /// Elements of k in one lane.
    fn packed(self, input: DataType) -> u32 {
        if self == Self::Mad { 1 } else { 32 / input.bits() }
    }
}

/// The engines fix only the innermost modes. The outer ones are ordered as the largest 2D block loads leave them.
pub fn mma_layouts(target: &Target, input: DataType, [m, n, k]: [u32; 3]) -> Result<MmaLayouts> {
    // DPAS multiplies bytes by a B of 4-bit integers.
    if matches!(input, DataType::S4 | DataType::U4) && target.has_systolic {
        let (bytes, lanes) = (mma_layouts(target, DataType::S8, [m, n, k])?, target.subgroup_size());
        return Ok(MmaLayouts { b: Layout::dense(&[(Row, 8), (Col, lanes), (Row, k / 8), (Col, n / lanes)]), ..bytes });
    }
    if input == DataType::F4E2M1 && target.has_f4_dpas() && k >= 2 {
        let bytes = mma_layouts(target, DataType::U8, [m, n, k / 2])?;
        let [a, b] = [(bytes.a, Col), (bytes.b, Row)]
            .map(|(layout, along_k)| layout.doubled(along_k).expect("its run is packed"));
        return Ok(MmaLayouts { a, b, ..bytes });
    }
    let engine = Engine::of(target, input);
    let (lanes, packed, least) = (engine.lanes(target), engine.packed(input), multiplier(target, input));
    let has_whole_rows = m.is_power_of_two() || m > 0 && m.is_multiple_of(ROWS);
    if !(has_whole_rows && n.is_power_of_two() && k.is_power_of_two())
        || n < lanes
        || k < least.depth
        || least.input != input
    {
        let (input, depth) = (least.input, least.depth);
        unsupported!(
            "a product of {m}x{n}x{k} needs {input}, and powers of two with n from {lanes} and k from {depth}; m may \
             also be a multiple of {ROWS}"
        );
    }
    let [a_lines, b_lines] = [m, k].map(|lines| 1 << (lines | Block::MAX_LOAD_HEIGHT).trailing_zeros());
    let (step, columns) = (k.min(DEPTH * 4 / input.bytes()), (Col, n / lanes));
    Ok(MmaLayouts {
        a: Layout::dense(&[(Col, step), (Row, a_lines), (Col, k / step), (Row, m / a_lines)]),
        b: Layout::dense(&[(Row, packed), (Col, lanes), (Row, b_lines / packed), columns, (Row, k / b_lines)]),
        acc: Layout::dense(&[(Col, lanes), (Row, m), columns]),
    })
}

impl Lowering<'_> {
    /// With `overwrites`, which only DPAS can, `acc = a × b`.
    pub(super) fn mma(&mut self, [acc, a, b]: [Tile; 3], scales: [Option<Tile>; 2], overwrites: bool) -> Result<()> {
        let layouts = MmaLayouts { a: self.kernel[a].layout, b: self.kernel[b].layout, acc: self.kernel[acc].layout };
        let ([m, n], k, input) = (layouts.acc.shape(), layouts.a.shape()[Col], self.kernel[a].dtype);
        let b_type = self.kernel[b].dtype;
        if layouts != mma_layouts(self.target, b_type, [m, n, k])? {
            unsupported!("the tiles of a product must be in the back end's layouts");
        }
        let engine = Engine::of(self.target, input);
        let (lanes, packed) = (engine.lanes(self.target), engine.packed(input));
        let (rows, step) = if engine == Engine::Systolic { (m.min(ROWS), DEPTH * packed) } else { (1, packed) };
        let factor = |tile| if input == DataType::F4E2M1 { self.tile(tile).typed(Type::E2M1) } else { self.tile(tile) };
        let (acc, a, b) = (self.tile(acc), factor(a), factor(b));
        let slots_of_row = |row| [layouts.acc, layouts.a].map(|layout| layout.slot([row, 0]));
        let row_slots: Vec<_> = (0..m).step_by(rows as usize).map(slots_of_row).collect();
        // Operands count 4-bit elements in bytes.
        let [a_halving, b_halving] = [input, b_type].map(|dtype| u32::from(dtype.bits() < 8));
        let scales =
            [self.block_scales(scales[0], Col, [m, k], step)?, self.block_scales(scales[1], Row, [n, k], step)?];

        for depth in (0..k).step_by(step as usize) {
            let a = a.at(layouts.a.slot([0, depth]) >> a_halving);
            // Neighbours share their B, which the hardware then reads only once.
            for col in (0..n).step_by(lanes as usize) {
                let b = b.at(layouts.b.slot([depth, col]) >> b_halving);
                let acc = acc.at(layouts.acc.slot([0, col]));
                for (row, &[acc_slot, a_slot]) in (0..).step_by(rows as usize).zip(&row_slots) {
                    self.product(engine, [lanes, rows], m > ROWS, acc.at(acc_slot), a.at(a_slot >> a_halving), b)?;
                    if let Some(dpas) = self.asm.code.last_mut().filter(|_| scales.iter().any(Option::is_some)) {
                        let block = depth / SCALED_DEPTH;
                        let places = [scales[1].map(|it| it.at([block, col])), scales[0].map(|it| it.at([row, block]))];
                        dpas.opcode = Opcode::Bdpas {
                            scales: places.map(|place| Some(place?.offset() as u16)),
                            bases: places.map(|place| place.map_or(Opcode::PLACED, |it| it.virtual_number() as u32)),
                        };
                    }
                    if let Some(dpas) = self.asm.code.last_mut().filter(|_| overwrites && depth == 0) {
                        dpas.src[0] = Operand::NULL.typed(acc.ty);
                    }
                }
            }
            // The next depth needs these sums, and a chain cannot wait for itself.
            if let Some(last) = self.asm.code.last_mut() {
                last.atomic = false;
            }
        }
        Ok(())
    }

    /// The scales of a factor's lines, where `bdpas` can read them. One of them takes `step` of k.
    fn block_scales(
        &mut self,
        scales: Option<Tile>,
        k_axis: Axis,
        [lines, k]: [u32; 2],
        step: u32,
    ) -> Result<Option<Held>> {
        let Some(given) = scales.map(|tile| self.held(tile)) else { return Ok(None) };
        let parts = if given.layout.shape()[k_axis] == 1 { step } else { k }.div_ceil(SCALED_DEPTH);
        let layout = scale_layout(k_axis, lines, parts);
        let start = given.first.offset() % if parts > 1 { 64 } else { 32 };
        if given.layout == layout && start.is_multiple_of(lines.min(32)) && start < 32 {
            return Ok(Some(given));
        }
        let copy = self.temporary(Type::UB, layout);
        self.reorder(copy, given).map(|()| Some(copy))
    }

    fn product(
        &mut self,
        engine: Engine,
        [lanes, rows]: [u32; 2],
        chains: bool,
        acc: Operand,
        a: Operand,
        b: Operand,
    ) -> Result<()> {
        let dwords = |bytes: Operand| bytes.typed(if bytes.ty == Type::B { Type::D } else { Type::UD });
        let inst = match engine {
            Engine::Systolic => Inst { atomic: chains, ..Inst::new(Opcode::dpas(rows as u8), lanes, acc, [acc, b, a]) },
            Engine::Dp4a => Inst::new(Opcode::Dp4a, lanes, acc, [acc, dwords(b), dwords(a).strided(0)]),
            Engine::Mad => Inst::new(Opcode::Mad, lanes, acc, [acc, b, a.strided(0)]),
        };
        // Not every generation has an integer `mad`, nor registers for this many f64.
        if a.ty == Type::W || a.ty == Type::DF && self.asm.generation.grf_bytes < 64 {
            return self.asm.emulate(inst);
        }
        self.asm.push(inst);
        Ok(())
    }
}

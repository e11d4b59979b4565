//! How the ring multiplies a problem: in which types, on which unit, and who applies each scale and zero point.

use crate::gemm::{Grouped, Mode, Operand, Problem, Role, Side};
use crate::ir::hopper::{MAX_LINE_BYTES, WGMMA_K_BYTES};
use crate::layout::Axis;
use crate::types::DataType::{self, *};

/// Of A and B.
pub const K_AXES: [Axis; 2] = [Axis::Col, Axis::Row];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    /// Warpgroups multiply straight from the stages.
    Wgmma,
    /// Each warp loads its operands from the stages, for FMAs on f32 or for `mma.sync` on f64.
    Warp,
}

#[derive(Debug, Clone, Copy)]
pub struct Recipe {
    pub engine: Engine,
    pub operands: [Staging; 2],
    /// If set, this much of k at a time is summed apart, and then corrected, scaled and added to the tile's sums.
    pub flush: Option<u32>,
}

/// What becomes of A or B on its way into a stage.
#[derive(Debug, Clone, Copy)]
pub struct Staging {
    pub dtype: DataType,
    pub contiguous: Axis,
    /// Its zero points, and its scales if they vary along k. Consumers apply them if there is a flush, else producers.
    pub zero_points: Option<Side>,
    pub scales: Option<Side>,
    /// Whether producers compute its elements from those that are stored.
    pub is_computed: bool,
    /// Whether its bytes are those in memory, and in their order.
    pub is_as_stored: bool,
}

impl Recipe {
    /// Or why only the direct loop takes the problem.
    pub fn of(problem: &Problem) -> Result<Self, &'static str> {
        if problem.has_sums() {
            return Err("only the direct loop gives row and column sums");
        }
        let operands = [&problem.a, &problem.b];
        let scales = [0, 1].map(|index| operands[index].scales.filter(|scales| scales.varies_along(K_AXES[index])));
        let zero_points = operands.map(|operand| operand.zero_points);
        // The longest power of two, up to a line, within which none of them changes along k.
        let depth = |sides: [Option<Grouped>; 2]| {
            let groups = sides.iter().zip(K_AXES).filter_map(|(side, k_axis)| Some(side.as_ref()?.group[k_axis]));
            1 << groups.fold(MAX_LINE_BYTES, |bits, group| bits | group).trailing_zeros()
        };
        let steady: u32 = u32::min(depth(scales), depth(zero_points));
        let [has_scales, has_zero_points] = [scales, zero_points].map(|sides| sides != [None; 2]);
        let (is_strict, has_sides) = (problem.mode.contains(Mode::STRICT), has_scales || has_zero_points);

        let types = operands.map(|operand| operand.dtype);
        let has = |dtype| types.contains(&dtype);
        let (engine, inputs, flush) = match types {
            [F64, _] if has_sides => return Err("only the direct loop dequantizes f64"),
            [F64, _] => (Engine::Warp, types, None),
            [a, b] if a.is_int() && b.is_int() => {
                if steady < WGMMA_K_BYTES {
                    return Err("for integers, only the direct loop takes groups along k that are no multiple of 32");
                }
                (Engine::Wgmma, types.map(|dtype| if dtype == U8 { U8 } else { S8 }), has_sides.then_some(steady))
            }
            // Tensor cores keep only some 14 bits of a sum of 8-bit floats, so a long one is made in f32 from short ones.
            [F8E4M3 | F8E5M2, F8E4M3 | F8E5M2] if !is_strict && !has_zero_points && steady >= WGMMA_K_BYTES => {
                (Engine::Wgmma, types, (has_scales || !problem.mode.contains(Mode::RELAXED_ACC)).then_some(steady))
            }
            _ if has(F32) && !problem.mode.intersects(Mode::TF32 | Mode::BF16X1 | Mode::F16X1) => {
                (Engine::Warp, [F32; 2], None)
            }
            _ if is_strict && has_sides => return Err("in strict mode, only the direct loop dequantizes to 16 bits"),
            // As tf32, which holds both f16 and bf16.
            _ if has(F32) || has(F16) && has(Bf16) => (Engine::Wgmma, [F32; 2], None),
            _ => (Engine::Wgmma, [if has(F16) { F16 } else { Bf16 }; 2], None),
        };
        let staging = |index: usize| {
            let (operand, dtype, role): (&Operand, _, _) = (operands[index], inputs[index], Role::ALL[index]);
            let takes_any_order = engine == Engine::Warp || dtype.bytes() == 2;
            let contiguous = if takes_any_order { operand.contiguous() } else { K_AXES[index] };
            let (zero_points, scales) =
                (zero_points[index].map(|_| Side::ZeroPoints(role)), scales[index].map(|_| Side::Scales(role)));
            let is_computed = dtype != operand.dtype || flush.is_none() && zero_points.or(scales).is_some();
            let is_as_stored = !is_computed && contiguous == operand.contiguous();
            Staging { dtype, contiguous, zero_points, scales, is_computed, is_as_stored }
        };
        Ok(Self { engine, operands: [staging(0), staging(1)], flush })
    }

    /// The sides that the consumers apply, each with its operand.
    pub fn flushed_sides(&self) -> impl Iterator<Item = (usize, Side)> + use<> {
        let ([a, b], has_flush) = (self.operands, self.flush.is_some());
        let sides = [(0, a.zero_points), (0, a.scales), (1, b.zero_points), (1, b.scales)];
        sides.into_iter().filter_map(move |(operand, side)| Some((operand, side.filter(|_| has_flush)?)))
    }

    /// Of an element in a stage.
    pub fn bytes(&self) -> u32 {
        self.operands[0].dtype.bytes()
    }
}

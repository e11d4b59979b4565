//! How the ring multiplies a problem: what its [`Arithmetic`] means for the stages, the producers and the consumers.

use crate::error::first_broken;
use crate::gemm::arithmetic::{Applied, Arithmetic, Use};
use crate::gemm::{Mode, Problem, Role, Side};
use crate::ir::hopper::{MAX_LINE_BYTES, WGMMA_K_BYTES};
use crate::layout::Axis;
use crate::target::{Arch, Target};
use crate::types::DataType::{self, *};

/// Of A and B.
pub const K_AXES: [Axis; 2] = [Axis::Col, Axis::Row];
/// With a shorter one along k, a producer has no registers for its values.
const LEAST_APPLIED_GROUP: u32 = 8;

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
    /// Its zero points and its scales, if producers apply them to its elements.
    pub applied: [Option<Side>; 2],
    /// The same, if consumers apply them in each flush.
    pub flushed: [Option<Side>; 2],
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
        let arithmetic = Arithmetic::new(&Target::new(Arch::Hopper), problem, Use::Shared);
        let (treatments, operands) = (arithmetic.operands, [&problem.a, &problem.b]);
        let mut inputs = treatments.map(|treatment| treatment.input);
        let is_rounded_f32 = operands.iter().all(|operand| operand.dtype == F32) && inputs[0] != F32;
        if is_rounded_f32 || inputs[0] == Tf32 {
            // TMA can bring f32 as it is, and tf32 is as precise as either 16-bit type.
            inputs = [Tf32; 2];
        } else if inputs[0].is_f8() && problem.mode.contains(Mode::STRICT) {
            inputs = [F16; 2];
        }
        let engine = if matches!(inputs[0], F32 | F64) { Engine::Warp } else { Engine::Wgmma };
        let staging = |index: usize| {
            let (operand, treatment, role) = (operands[index], treatments[index], Role::ALL[index]);
            let dtype = if inputs[index] == Tf32 { F32 } else { inputs[index] };
            let takes_any_order = engine == Engine::Warp || dtype.bytes() == 2;
            let contiguous = if takes_any_order { operand.contiguous() } else { K_AXES[index] };
            let sides = [(treatment.zero_points, Side::ZeroPoints(role)), (treatment.scales, Side::Scales(role))];
            let [applied, flushed] = [Applied::ToElements, Applied::ToSums]
                .map(|place| sides.map(|(applied, side)| (applied == place).then_some(side)));
            let is_computed = dtype != operand.dtype || applied != [None; 2];
            let is_as_stored = !is_computed && contiguous == operand.contiguous();
            Staging { dtype, contiguous, applied, flushed, is_computed, is_as_stored }
        };
        let mut recipe = Self { engine, operands: [staging(0), staging(1)], flush: None };

        // Tensor cores keep only some 14 bits of a sum of 8-bit floats, so a long one is made in f32 from short ones.
        let is_coarse = inputs[0].is_f8() && !problem.mode.contains(Mode::RELAXED_ACC);
        if is_coarse || recipe.flushed_sides().next().is_some() {
            recipe.flush = Some(1 << (arithmetic.period | (MAX_LINE_BYTES / recipe.bytes())).trailing_zeros());
        }
        let has_flushed_zero_points = recipe.operands.iter().any(|staging| staging.flushed[0].is_some());
        let rules = [
            (
                inputs[0].is_int() || !has_flushed_zero_points && problem.accumulator_type() != S32,
                "only the direct loop multiplies integers as floats, or applies zero points to sums of floats",
            ),
            (
                recipe.flush.is_none_or(|depth| engine == Engine::Wgmma && depth * recipe.bytes() >= WGMMA_K_BYTES),
                "only the direct loop takes groups along k that end within a wgmma",
            ),
            (
                treatments.iter().all(|treatment| treatment.period.is_multiple_of(LEAST_APPLIED_GROUP)),
                "only the direct loop takes groups along k that are no multiple of 8",
            ),
            (
                inputs[0] != F64 || !recipe.operands.iter().any(|it| it.is_computed),
                "only the direct loop dequantizes f64",
            ),
        ];
        first_broken(&rules).map_or(Ok(recipe), Err)
    }

    /// The sides that the consumers apply, each with its operand.
    pub fn flushed_sides(&self) -> impl Iterator<Item = (usize, Side)> + use<> {
        let sides = |(operand, staging): (usize, Staging)| staging.flushed.map(|side| Some((operand, side?)));
        self.operands.into_iter().enumerate().flat_map(sides).flatten()
    }

    /// Of an element in a stage.
    pub fn bytes(&self) -> u32 {
        self.operands[0].dtype.bytes()
    }
}

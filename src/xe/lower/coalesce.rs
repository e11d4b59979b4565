//! Finds the copies that need no instruction: of a sign, out of a tile or a port, and into one.

use super::Lowering;
use crate::ir::{Kernel, Op, UnaryOp, Value};
use crate::types::DataType;
use crate::xe::isa::Operand;

/// The most constants that are kept in registers for later `mad`s.
const KEPT_CONSTANTS: usize = 32;

#[derive(Clone, Copy, Default)]
struct Uses {
    count: u32,
    /// Some user cannot take a source modifier.
    needs_bits: bool,
    /// The first and the last *stretch* of element-wise operations in which it, or what shares its registers, is read.
    /// No tile and no port changes within a stretch.
    stretches: Option<[u32; 2]>,
}

/// For each value, whether it does without registers of its own. It is empty if none does.
pub(super) fn coalesced(kernel: &Kernel) -> Vec<bool> {
    if !kernel.ops.iter().any(|op| matches!(op, Op::Unary { .. } | Op::ReadTile { .. } | Op::Import { .. })) {
        return Vec::new();
    }
    let (mut uses, mut coalesced) = (vec![Uses::default(); kernel.values.len()], vec![false; kernel.values.len()]);
    let is_vector = |value: Value| kernel[value].length > 1 && kernel[value].dtype == DataType::F32;
    let mut stretch = 0;
    for op in kernel.ops.iter().rev() {
        let Uses { needs_bits, stretches, .. } = op.result().map(|dst| uses[dst.index()]).unwrap_or_default();
        match *op {
            Op::Unary { dst, op: UnaryOp::Neg | UnaryOp::Abs, a } => {
                let is_steady = !kernel[dst].is_variable && !kernel[a].is_variable;
                coalesced[dst.index()] = is_vector(dst) && is_vector(a) && is_steady && !needs_bits;
            }
            Op::ReadTile { dst, .. } | Op::Import { dst, .. } => {
                coalesced[dst.index()] = is_vector(dst) && stretches == Some([stretch; 2]);
            }
            _ => {}
        }
        let is_arithmetic = matches!(op, Op::Unary { .. } | Op::Binary { .. } | Op::Fma { .. } | Op::Test { .. });
        let is_elementwise = is_arithmetic || matches!(op, Op::Select { .. } | Op::Cast { .. } | Op::Bitcast { .. });
        // A bool is computed where it is used.
        let lives_on = op.result().is_some_and(|dst| {
            coalesced[dst.index()] || kernel[dst].dtype == DataType::Bool || matches!(op, Op::Bitcast { .. })
        });
        let ends_stretch = !is_elementwise && !matches!(op, Op::ReadTile { .. } | Op::Import { .. });
        stretch += u32::from(ends_stretch);
        op.for_each_read(|value| {
            let uses = &mut uses[value.index()];
            let later = [uses.stretches, stretches.filter(|_| lives_on)].into_iter().flatten().map(|ends| ends[0]);
            uses.stretches = Some([later.fold(stretch, u32::min), stretch]);
            uses.count += 1;
            uses.needs_bits |= !is_arithmetic;
        });
        stretch += u32::from(ends_stretch);
    }
    for pair in kernel.ops.windows(2) {
        if let [
            Op::Cast { dst, .. }
            | Op::Unary { dst, .. }
            | Op::Binary { dst, .. }
            | Op::Fma { dst, .. }
            | Op::Select { dst, .. },
            copy,
        ] = *pair
            && matches!(copy, Op::WriteTile { src, .. } | Op::Export { src, .. } if src == dst)
        {
            coalesced[dst.index()] = is_vector(dst) && !kernel[dst].is_variable && uses[dst.index()].count == 1;
        }
    }
    coalesced
}

impl Lowering<'_> {
    pub(super) fn is_coalesced(&self, value: Value) -> bool {
        self.coalesced.get(value.index()) == Some(&true)
    }

    /// A `mad` takes no 32-bit immediate. Those of a polynomial serve each of its vectors.
    pub(super) fn factor(&mut self, value: Value) -> Operand {
        let Some(bits) = self.kernel[value].constant else { return self.value(value) };
        let ty = self.value(value).ty;
        if let Some(kept) = self.constants.iter().find(|kept| kept.0 == bits && kept.1.ty == ty) {
            return kept.1;
        }
        if self.constants.len() == KEPT_CONSTANTS {
            self.constants.clear();
        }
        let register = self.asm.in_register(self.value(value));
        self.constants.push((bits, register));
        register
    }
}

//! From accumulators to C, for every target: scale, add the old C, apply the post-ops, convert and store.

use super::interface::Gemm;
use super::{Scalar, chain};
use crate::ir::{BinaryOp, Builder, Compare, Place, Source, Tile};
use crate::types::DataType;

/// Finishes `parts`, each an accumulator tile and its place in C. Their size bounds the temporaries.
/// `store` gets each in C's type.
pub(super) fn emit(
    b: &mut Builder,
    gemm: &Gemm,
    parts: &[(Tile, Place)],
    mut store: impl FnMut(&mut Builder, Tile, Place),
) {
    let problem = &gemm.problem;
    // f32 would round sums past 2^24, so integers stay integers when nothing scales them.
    let unscaled = problem.alpha != Scalar::Variable && problem.beta != Scalar::Variable && problem.post_ops.is_empty();
    let math_type =
        if unscaled && problem.c.dtype == DataType::S32 { problem.accumulator_type() } else { DataType::F32 };

    let scale = |b: &mut Builder, &(acc, place): &(Tile, Place)| {
        let sum = b.alias(acc, math_type);
        if b[acc].dtype != math_type {
            b.convert(sum, acc);
        }
        // With an alpha of zero the launch skips the product, and the sum is already zero.
        if problem.alpha == Scalar::Variable {
            b.map(sum, BinaryOp::Mul, Source::Tile(sum), Source::Scalar(gemm.alpha));
        }
        (sum, place)
    };
    let sums: Vec<_> = parts.iter().map(|part| scale(b, part)).collect();

    let add_old = |b: &mut Builder| {
        for &(sum, place) in &sums {
            let layout = b[sum].layout;
            let old = b.tile(problem.c.dtype, layout);
            b.load(old, place);
            let old = Source::Tile(b.converted(old, math_type, layout));
            match problem.beta {
                Scalar::One => b.map(sum, BinaryOp::Add, Source::Tile(sum), old),
                _ => b.accumulate(sum, old, Source::Scalar(gemm.beta)),
            }
        }
    };
    match problem.beta {
        Scalar::Zero => {}
        Scalar::One => add_old(b),
        // As in BLAS, a beta of zero means that C may hold anything, NaN included.
        Scalar::Variable | Scalar::Pointer => {
            let nonzero = b.compare(gemm.beta, Compare::Ne, 0);
            b.when(nonzero, add_old);
        }
    }

    if !problem.post_ops.is_empty() {
        chain::emit(b, gemm, &sums);
    }

    for &(sum, place) in &sums {
        let result = b.converted(sum, problem.c.dtype, b[sum].layout);
        store(b, result, place);
    }
}

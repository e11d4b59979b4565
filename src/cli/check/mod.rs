//! Judges every element of a result. An element passes if rounding alone can explain it.

mod chain;
mod definitions;
mod reference;

use crate::data::{Stored, Values, element};
use crate::mapping::{Factors, Gemm};
use crate::matmul::{DST, Matmul, SRC, WEI, row_major_strides};
use chain::{Bounds, Chain};
use ngenrs::DataType;
use rayon::prelude::*;
use reference::Sum;

/// The largest relative error of one rounding to f32.
const ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;

/// Describes the wrong elements of `result`, if there are any. `advance` hears of each block of elements checked.
pub fn find_errors(
    matmul: &Matmul,
    gemm: &Gemm,
    inputs: &[Values; 3],
    operands: &[Values],
    result: &Stored,
    advance: impl Fn(u64) + Send + Sync,
) -> Option<String> {
    let rule = Rule::new(gemm, inputs);
    let chain = gemm.factors.has_chain.then(|| Chain::new(matmul, operands, rule.dst_type, gemm.factors.scales[DST]));
    let verdicts = reference::judge_blocks(matmul, inputs, |sums| {
        let (mut verdict, mut count) = (Verdict::default(), 0);
        for sum in sums {
            let (found, scaled) = (result.get(sum.index), rule.allowed(&sum, &inputs[DST]));
            let allowed = chain.as_ref().map_or(scaled, |chain| chain.follow(scaled, sum.index, &inputs[DST]));
            let allowed = allowed.map(&[], |limit| element::round(rule.dst_type, limit));
            if !allowed.admits(found) {
                let [least, most] =
                    if allowed.least > allowed.most { [f64::NAN; 2] } else { [allowed.least, allowed.most] };
                verdict = verdict.and(Verdict { wrong: 1, first: Some((sum.index, [found, least, most])) });
            }
            count += 1;
        }
        advance(count);
        verdict
    });
    let Verdict { wrong, first } = verdicts.reduce(Verdict::default, Verdict::and);
    let (index, [found, least, most]) = first?;

    let dst = &matmul.tensors[DST];
    let place: Vec<_> =
        row_major_strides(&dst.shape).iter().zip(&dst.shape).map(|(by, size)| index / by % size).collect();
    let expected = if least < most { format!("from {least} to {most}") } else { least.to_string() };
    Some(format!("{wrong} of {} elements are wrong: dst{place:?} is {found}, but must be {expected}", dst.elements()))
}

#[derive(Default)]
struct Verdict {
    wrong: usize,
    /// The first wrong element: its index, its value, and the least and the most that it may be.
    first: Option<(usize, [f64; 3])>,
}

impl Verdict {
    fn and(self, other: Self) -> Self {
        let first = self.first.into_iter().chain(other.first).min_by_key(|error| error.0);
        Self { wrong: self.wrong + other.wrong, first }
    }
}

struct Rule {
    factors: Factors,
    dst_type: DataType,
    sums_integers: bool,
    /// The most that accumulation may lose, as a part of [`Sum::bound`].
    tolerance: f64,
}

impl Rule {
    fn new(gemm: &Gemm, inputs: &[Values; 3]) -> Self {
        let (types, k) = (gemm.types(), gemm.sizes.k as f64);
        let sums_integers = !types[SRC].is_float();
        let roundings = match (&inputs[SRC], &inputs[WEI]) {
            _ if sums_integers => 0.0,
            (Values::Random(src), Values::Random(wei)) if src.is_coarse() && wei.is_coarse() => 0.0,
            // Random signs keep partial sums near `bound / √k`, so this holds even for adders that truncate.
            (Values::Random(_), _) | (_, Values::Random(_)) => k.min(2.0 * k.sqrt()) + 8.0,
            // The worst case, for any data in any order.
            _ => k + 8.0,
        };
        Self { factors: gemm.factors, dst_type: types[DST], sums_integers, tolerance: roundings * ROUNDOFF }
    }

    /// What the element may be after alpha and beta.
    fn allowed(&self, sum: &Sum, old_dst: &Values) -> Bounds {
        let [alpha, beta] = self.factors.exact_scalars();
        // As in BLAS, what is scaled by 0 is not read.
        let product = if alpha == 0.0 { 0.0 } else { alpha * sum.value };
        let addend = if beta == 0.0 { 0.0 } else { beta * old_dst.get(sum.index) };
        let exact = product + addend;

        let mut error = if alpha == 0.0 { 0.0 } else { alpha.abs() * self.tolerance * sum.bound };
        let stays_integer = !self.factors.has_chain
            && self.sums_integers
            && self.dst_type == DataType::S32
            && alpha == 1.0
            && (beta == 0.0 || beta == 1.0);
        let fits_f32 = |value: &f64| f64::from(*value as f32) == *value;
        if error > 0.0 || !(stays_integer || [alpha, beta, sum.value, product, addend, exact].iter().all(fits_f32)) {
            // Four roundings: of the sum, of a scalar, of their product and of the addition. Any may underflow.
            error += 4.0 * ROUNDOFF * (product.abs() + addend.abs()) + f64::from(f32::MIN_POSITIVE);
        }
        let error = if exact.is_finite() { error } else { 0.0 };
        Bounds::of([exact - error, exact + error])
    }
}

#[cfg(test)]
mod tests;

//! Judges every element of a result. An element passes if rounding alone can explain it.

mod bounds;
mod definitions;
mod reference;
mod storing;
mod tolerance;
mod view;

use crate::data::{Format, Values, binade, sizing};
use crate::matmul::{DST, Kind, Matmul, PostOp, SRC, Tensor, WEI, row_major_strides};
use bounds::{Bounds, DIVISION_ERROR};
use ngenrs::DataType;
use ngenrs::ops::Sum;
use rayon::prelude::*;
use reference::Block;
use storing::{Chance, ComputedScales, Rounding};
use tolerance::Tolerance;
use view::{Line, View};

/// Describes what is wrong with `result`, if anything is. `advance` hears of each block of elements checked.
///
/// `values` has every tensor as it was before the launch, but for computed scales, which are as the kernel left them.
pub fn find_errors(
    matmul: &Matmul,
    values: &[Values],
    result: &Values,
    advance: impl Fn(u64) + Send + Sync,
) -> Option<String> {
    let judge = Judge::new(matmul, values, result);
    let verdicts = reference::blocks(matmul, values).map(|block| {
        let verdict = judge.block(&block);
        advance(block.sums.len() as u64);
        verdict
    });
    let verdict = verdicts.reduce(Verdict::default, Verdict::and);
    let of_scales = judge.computed.as_ref().zip(matmul.companion(Kind::Scales(DST))).and_then(|(computed, scales)| {
        let verdict = computed.errors(values).map(Verdict::wrong).fold(Verdict::default(), Verdict::and);
        verdict.describe("scales_dst", &scales.tensor)
    });
    of_scales.or_else(|| verdict.describe("dst", &matmul.tensors[DST])).or_else(|| verdict.chance.fault())
}

#[derive(Default)]
struct Verdict {
    wrong: usize,
    /// The first wrong element: its index, its value, and what it may be.
    first: Option<(usize, f64, Bounds)>,
    chance: Chance,
}

impl Verdict {
    fn wrong(element: (usize, f64, Bounds)) -> Self {
        Self { wrong: 1, first: Some(element), chance: Chance::default() }
    }

    fn and(self, other: Self) -> Self {
        let first = self.first.into_iter().chain(other.first).min_by_key(|error| error.0);
        Self { wrong: self.wrong + other.wrong, first, chance: self.chance.and(other.chance) }
    }

    fn describe(&self, name: &str, tensor: &Tensor) -> Option<String> {
        let (index, found, Bounds { least, most, .. }) = self.first?;
        let strides = row_major_strides(&tensor.shape);
        let place: Vec<_> = strides.iter().zip(&tensor.shape).map(|(by, size)| index / by % size).collect();
        let expected = match least.total_cmp(&most) {
            _ if least == most => least.to_string(),
            std::cmp::Ordering::Less => format!("from {least} to {most}"),
            _ => "NaN".into(),
        };
        let (wrong, all) = (self.wrong, tensor.elements());
        Some(format!("{wrong} of {all} elements are wrong: {name}{place:?} is {found}, but must be {expected}"))
    }
}

struct Judge<'a> {
    matmul: &'a Matmul,
    values: &'a [Values],
    result: &'a Values,
    tolerance: Tolerance,
    rounding: Rounding,
    computed: Option<ComputedScales>,
    is_double: bool,
    /// Whether sums reach an integer dst with nothing but integers added, and so are never rounded.
    stays_integer: bool,
}

/// The tensors that go with a block's elements.
struct Views<'a> {
    old: View<'a>,
    found: View<'a>,
    companions: Vec<(Kind, View<'a>)>,
    first: usize,
    width: usize,
}

impl Views<'_> {
    fn run(&mut self, kind: Kind, line: Line) -> Option<&[f64]> {
        let (_, view) = self.companions.iter_mut().find(|(other, _)| *other == kind)?;
        // Those of src and wei do not vary along k.
        Some(match kind.role() {
            SRC => view.run(line, 0, 1),
            WEI => view.run(Line { row: 0, ..line }, self.first, self.width),
            _ => view.run(line, self.first, self.width),
        })
    }
}

impl<'a> Judge<'a> {
    fn new(matmul: &'a Matmul, values: &'a [Values], result: &'a Values) -> Self {
        let stays_integer = sizing::sums_integers(matmul)
            && matmul.types()[DST].is_int()
            && (matmul.post_ops.is_empty() || matmul.lone_sum() == Some(1.0))
            && matmul.companions.iter().all(|it| matches!(it.kind, Kind::ZeroPoints(..DST) | Kind::Reductions(_)));
        let (tolerance, rounding) = (Tolerance::new(matmul, values), Rounding::of_dst(matmul));
        let (computed, is_double) = (ComputedScales::new(matmul), matmul.types()[SRC] == DataType::F64);
        Self { matmul, values, result, tolerance, rounding, computed, is_double, stays_integer }
    }

    fn block(&self, block: &Block) -> Verdict {
        let (matmul, first, width) = (self.matmul, block.first_column, block.sums.ncols());
        let follows_sum =
            |kind| !matches!(kind, Kind::Scales(role @ ..DST) if matmul.scales_along_k(role) || matmul.k() == 0);
        let kinds = matmul.companions.iter().map(|companion| companion.kind).filter(|&kind| follows_sum(kind));
        let companions =
            kinds.filter_map(|kind| Some((kind, View::of_companion(matmul, kind, self.values)?))).collect();
        let [old, found] = [&self.values[DST], self.result].map(|values| View::of_tensor(matmul, DST, values));
        let mut views = Views { old, found, companions, first, width };

        let (mut verdict, mut row) = (Verdict::default(), Vec::with_capacity(width));
        for (index, &line) in block.lines.iter().enumerate() {
            self.start(block, index, &mut views, &mut row);
            if matmul.lone_sum().is_none() {
                self.apply_post_ops(line, &mut views, &mut row);
            }
            self.quantize(line, &mut views, &mut row);
            let start = views.found.start(line) + first;
            for (column, (&value, &found)) in row.iter().zip(views.found.run(line, first, width)).enumerate() {
                let allowed = self.rounding.allowed(value);
                self.rounding.tally(value, found, &mut verdict.chance);
                if !allowed.admits(found) {
                    verdict = verdict.and(Verdict::wrong((start + column, found, allowed)));
                }
            }
        }
        verdict
    }

    /// A row of sums, after their scales, the bias and a lone sum post-op, which a kernel may apply in any order.
    fn start(&self, block: &Block, index: usize, views: &mut Views, row: &mut Vec<Bounds>) {
        let (line, sums, row_norm) = (block.lines[index], block.sums.row(index), block.norms[SRC][index]);
        let errors = block.norms[WEI].iter().map(|norm| self.tolerance.error(row_norm * norm));
        let sums = sums.to_slice().expect("it is row-major").iter().copied().zip(errors);
        let is_held = |value: f64| f64::from(value as f32) == value;
        let src_scale = views.run(Kind::Scales(SRC), line).map(|run| run[0]);
        let [wei_scales, biases] = [Kind::Scales(WEI), Kind::Bias].map(|kind| views.run(kind, line).map(<[_]>::to_vec));
        // As in BLAS, what is scaled by 0 is not read.
        let beta = self.matmul.lone_sum().filter(|&beta| beta != 0.0).map(f64::from);
        let old = beta.map(|beta| (beta, views.old.run(line, views.first, views.width)));
        let (roundoff, underflow) =
            (self.tolerance.roundoff, if self.is_double { 0.0 } else { f32::MIN_POSITIVE.into() });
        row.clear();
        if src_scale.is_none() && wei_scales.is_none() && biases.is_none() && old.is_none() {
            let rounds = |sum, error| error > 0.0 || !(self.stays_integer || is_held(sum));
            let rounding = |sum: f64, error| if rounds(sum, error) { roundoff * sum.abs() + underflow } else { 0.0 };
            return row.extend(sums.map(|(sum, error)| Bounds::around(sum, error + rounding(sum, error))));
        }
        row.extend(sums.enumerate().map(|(column, (sum, error))| {
            let (a, b) = (src_scale.unwrap_or(1.0), wei_scales.as_ref().map_or(1.0, |scales| scales[column]));
            let (product, bias) = (sum * a * b, biases.as_ref().map_or(0.0, |biases| biases[column]));
            let addend = old.map_or(0.0, |(beta, old)| beta * old[column]);
            let exact = product + bias + addend;
            let is_exact = || {
                let steps =
                    [sum, a * b, sum * a, sum * b, product, bias, addend, product + bias, product + addend, exact];
                self.stays_integer || steps.into_iter().all(is_held)
            };
            // Six roundings: of the sum, of three products and of two additions. Any may underflow.
            let rounding = 6.0 * roundoff * (product.abs() + bias.abs() + addend.abs()) + underflow;
            Bounds::around(exact, if error == 0.0 && is_exact() { 0.0 } else { error * (a * b).abs() + rounding })
        }));
    }

    /// In f32, whatever the sums are in.
    fn apply_post_ops(&self, line: Line, views: &mut Views, row: &mut [Bounds]) {
        let dst = self.matmul.types()[DST];
        if !self.matmul.post_ops.is_empty() {
            row.iter_mut().for_each(|x| *x = x.rounded());
        }
        // A kernel in f64 may keep more of an input than f32 does.
        let with_input = |y: f64, apply: &dyn Fn(f64) -> Bounds| {
            let (narrow, wide) = (apply(f64::from(y as f32)), apply(y));
            narrow.with(wide.least.min(narrow.most)).with(wide.most.max(narrow.least))
        };
        let has_nothing = "each step has its companions";
        for (place, &step) in self.matmul.post_ops.iter().enumerate() {
            match step {
                PostOp::Sum(Sum { scale: 0.0, .. }) => {}
                PostOp::Sum(Sum { scale, zero_point, dtype }) => {
                    let formats = dtype.map(|read| [dst, read].map(Format::of));
                    for (x, &old) in row.iter_mut().zip(views.old.run(line, views.first, views.width)) {
                        let old = formats.map_or(old, |[stored, read]| read.decode(stored.encode(old)));
                        let add = |old: f64| x.map(&[], |x| x + f64::from(scale) * old).rounded();
                        *x = match dst {
                            DataType::F64 => with_input(old - f64::from(zero_point), &add),
                            _ => add(f64::from(old as f32 - zero_point as f32)),
                        };
                    }
                }
                PostOp::Eltwise(eltwise) => row.iter_mut().for_each(|x| *x = x.eltwise(eltwise)),
                PostOp::Binary(op) => {
                    for (x, &y) in row.iter_mut().zip(views.run(Kind::Operand(place), line).expect(has_nothing)) {
                        *x = if f64::from(y as f32) == y {
                            x.binary(op, y)
                        } else {
                            with_input(y, &|y| x.binary(op, y))
                        };
                    }
                }
                PostOp::Select => {
                    let conditions = views.run(Kind::Condition(place), line).expect(has_nothing).to_vec();
                    let others = views.run(Kind::Operand(place), line).expect(has_nothing);
                    for ((x, &y), _) in row.iter_mut().zip(others).zip(conditions).filter(|it| it.1 == 0.0) {
                        *x = Bounds::around(y, 0.0).rounded();
                    }
                }
            }
        }
    }

    /// Divides by dst's scales, and adds its zero points.
    fn quantize(&self, line: Line, views: &mut Views, row: &mut [Bounds]) {
        let is_wide = self.is_double && (self.matmul.post_ops.is_empty() || self.matmul.lone_sum().is_some());
        let rounded = |x: Bounds| if is_wide { x.widened(4.0 * f64::EPSILON, 0.0) } else { x.rounded() };
        if let Some(computed) = &self.computed
            && let Some((_, view)) = views.companions.iter().find(|(kind, _)| *kind == Kind::Scales(DST))
        {
            let start = view.start(line);
            (views.first..).zip(&*row).for_each(|(column, &x)| computed.note(start + column / view.group[1], x));
        }
        for (x, &scale) in row.iter_mut().zip(views.run(Kind::Scales(DST), line).unwrap_or_default()) {
            // A kernel may multiply by a rounded reciprocal of a scale that it is given.
            let is_exact = is_wide || self.computed.is_some() || scale.abs() == binade(scale);
            *x = rounded(x.map(&[], |x| x / scale).widened(if is_exact { 0.0 } else { DIVISION_ERROR }, 0.0));
        }
        for (x, &zero) in row.iter_mut().zip(views.run(Kind::ZeroPoints(DST), line).unwrap_or_default()) {
            *x = rounded(x.map(&[], |x| x + zero));
        }
    }
}

#[cfg(test)]
mod tests;

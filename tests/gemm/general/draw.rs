//! Draws a case from its number. The odds favour what has gone wrong in other libraries: odd groups, remainders of k
//! under zero points, views at odd elements, batches in the middle of memory or broadcast, and a column-major C.

use super::numbers::round;
use super::reference::batches;
use super::tensor::Tensor;
use fastrand::Rng;
use ngenrs::DataType::{self, *};
use ngenrs::gemm::{Grouped, Mode, Operand, Order, Problem, Role, Scalar, Side, Sizes};
use ngenrs::layout::Axis;
use ngenrs::ops::{Binary, Broadcast, Eltwise, Function, PostOp, PostOperand, Sum};
use std::fmt;

/// How the kernel is come by.
#[derive(Debug, Clone, Copy)]
pub enum Way {
    Cache,
    /// Which of the selector's entries, modulo their number.
    Entry(usize),
    /// An entry for the same m, and a far larger n and k.
    Wide(usize),
    /// A strategy that is drawn from this seed.
    Any(u64),
    UnknownSizes,
    /// The first choice for a much larger problem.
    Large,
    /// Near that, but with too few registers.
    Cramped,
    /// On Hopper, a random strategy with this seed.
    Ring(u64),
    /// Likewise, of the stream loop.
    Stream(u64),
}

pub struct Case {
    pub problem: Problem,
    pub sizes: Sizes,
    pub alpha: f32,
    pub beta: f32,
    /// A, B, C and the problem's sides.
    pub tensors: Vec<Tensor>,
    pub way: Way,
}

struct Dice(Rng);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        super::pick(&mut self.0, choices)
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.0.u32(..odds) == 0
    }

    fn order(&mut self) -> Order {
        self.pick(&[Order::RowMajor, Order::ColMajor])
    }

    fn types(&mut self) -> [DataType; 3] {
        const NARROW_FLOATS: [DataType; 4] = [F8E5M2, F8E4M3, F4E2M1, F4E3M0];
        let (float, weights) = (self.pick(&[F16, F16, Bf16, F32]), self.pick(&[U4, U4, S4, S8, U8]));
        let mut factors = match self.0.u32(..20) {
            0 => [F64; 2],
            1..4 => [float; 2],
            4..10 => [float, weights],
            10..15 => [self.pick(&[S8, S8, U8, U8, S4, U4]), weights],
            15..17 => [self.pick(&NARROW_FLOATS), self.pick(&NARROW_FLOATS)],
            17..19 => [self.pick(&NARROW_FLOATS), self.pick(&[float, float, weights])],
            _ => [float, self.pick(&[F16, Bf16])],
        };
        if self.one_in(4) {
            factors.reverse();
        }
        let narrow = self.pick(&[Bf16, S32, S32, S8, U8, F8E5M2, F8E4M3, F4E2M1, F4E3M0]);
        [factors[0], factors[1], if factors[0] == F64 { F64 } else { self.pick(&[F32, F32, F32, F16, narrow, narrow]) }]
    }

    fn extent(&mut self, unit: i64) -> i64 {
        let choices = [1, self.0.i64(1..9), self.0.i64(1..100), 4 * self.0.i64(1..30), 32 * self.0.i64(1..6)];
        (self.pick(&choices) + unit - 1) / unit * unit
    }

    /// Values whose groups along each axis divide these units.
    fn grouped(&mut self, types: &[DataType], units: [i64; 2]) -> Grouped {
        let dtype = self.pick(types);
        let group = units.map(|unit| {
            let half = if unit % 2 == 0 { unit / 2 } else { 1 };
            self.pick(&[0, 0, 1, unit, unit, unit, half]) as u32
        });
        let values = Grouped {
            order: if group.contains(&0) { Order::RowMajor } else { self.order() },
            ..Grouped::new(dtype, group)
        };
        if self.one_in(8) { self.pick(&[Grouped::common(dtype), Grouped::host(dtype)]) } else { values }
    }

    /// `units` divide m, n and k.
    fn problem(&mut self, units: [i64; 3]) -> Problem {
        let [a, b, c] = self.types().map(|dtype| Operand::new(dtype, self.order()));
        let mut problem = Problem { batch_dims: self.pick(&[0, 0, 0, 1, 1, 2, 4]), ..Problem::new(a, b, c) };
        for role in Role::ALL {
            let (operand, units) = (problem.operand_mut(role), role.shape(units));
            let odds = if role == Role::C {
                6
            } else if operand.dtype.bits() <= 8 {
                2
            } else {
                8
            };
            operand.scales =
                self.one_in(odds).then(|| self.grouped(&[F32, F16, F16, Bf16, E8M0, F8E4M3, F8E5M2], units));
            let zero_types: &[_] = if operand.dtype.is_signed_int() { &[S32, S8, S4] } else { &[S32, U8, U4] };
            operand.zero_points =
                (operand.dtype.is_int() && self.one_in(odds)).then(|| self.grouped(zero_types, units));
        }
        for (role, other) in [(Role::A, problem.b), (Role::B, problem.a)] {
            if other.zero_points.is_some() && problem.operand(role).dtype.is_int() && self.one_in(4) {
                let sums = Grouped::new(S32, role.k_axis().unwrap().pair(units[2] as u32, 1));
                problem.operand_mut(role).group_sums = Some(Grouped { order: self.order(), ..sums });
            }
        }
        problem.bias = self.one_in(4).then(|| self.grouped(&[F32, F16, Bf16, S32, U8, F8E4M3], [1, 1]));
        let sum_type = problem.accumulator_type();
        [problem.row_sums, problem.column_sums] = [(); 2].map(|()| self.one_in(12).then_some(sum_type));
        [problem.alpha, problem.beta] =
            [(); 2].map(|()| if self.one_in(12) { Scalar::Pointer } else { Scalar::Variable });
        problem.mode = self.pick(&[
            Mode::empty(),
            Mode::W_DECOMP,
            Mode::STRICT,
            Mode::TF32,
            Mode::BF16X1,
            Mode::F16X1 | Mode::W_DECOMP,
        ]);
        while self.one_in(3) && problem.post_ops.len() < 4 {
            use Broadcast::*;
            let operand = PostOperand::new(
                self.pick(&[F32, F16, S8]),
                self.pick(&[Scalar, PerRow, PerColumn, RowMajor, ColMajor]),
            );
            let steps = [
                PostOp::Binary(self.pick(&[Binary::Add, Binary::Mul]), operand),
                PostOp::Eltwise(Eltwise::new(Function::Relu, 0.0, 0.0)),
                PostOp::Sum(Sum { scale: 0.5, zero_point: 0, dtype: None }),
            ];
            problem.post_ops.push(steps[self.pick(&[0, 0, 0, 1, 2])]).unwrap();
        }
        problem
    }

    /// With no values yet. If `is_paired`, lines start on even elements.
    fn tensor(&mut self, form: Grouped, batch: [i64; 4], shape: [i64; 2], is_paired: bool) -> Tensor {
        let [rows, cols] = form.counts(shape);
        let counts = [batch[0], batch[1], batch[2], batch[3], rows, cols];
        let [along, across] = if form.contiguous() == Axis::Col { [5, 4] } else { [4, 5] };
        let mut outwards = [along, across, 3, 2, 1, 0];
        if form.is_matrix() && self.one_in(4) {
            self.0.shuffle(&mut outwards[1..]);
        }
        let unit = self.pick(&[1, 1, 8, 128, 128]).max(1 + i64::from(is_paired));
        let (is_dense, mut steps, mut reach) = (self.one_in(2), [0; 6], 1);
        for dim in outwards {
            steps[dim] = reach;
            reach *= counts[dim].max(1);
            if !is_dense && counts[dim] > 1 || dim == along && is_paired {
                let unit = if is_dense { 2 } else { unit };
                reach = (reach + unit - 1) / unit * unit + if is_dense { 0 } else { unit * self.0.i64(0..2) };
            }
        }
        let offset = if self.one_in(3) { unit * self.0.i64(1..4) } else { 0 };
        Tensor { form, counts, steps, offset, is_output: false, values: Vec::new() }
    }

    /// Few enough bits that bf16 holds each element, less its zero point and times its scale.
    fn fill(&mut self, tensor: &mut Tensor, side: Option<Side>, scaled_bits: u32) {
        let dtype = tensor.form.dtype;
        let mut value = || match side {
            Some(Side::Scales(_)) if scaled_bits == 4 && dtype != E8M0 => self.pick(&[0.25, 0.75, 0.5, -1.5]),
            Some(Side::Scales(_)) => self.pick(&[0.25, 0.5, 1.0, 2.0]),
            Some(Side::Alpha | Side::Beta) => self.pick(&[1.0, 0.0, -0.5, 2.0]),
            Some(Side::ZeroPoints(_)) => self.0.i32(0..8).into(),
            _ if dtype.is_int() => {
                self.0.i32(0..1 << dtype.bits().min(8)) as f64
                    - if dtype.is_signed_int() { 2f64.powi(dtype.bits().min(8) as i32 - 1) } else { 0.0 }
            }
            _ => f64::from(self.0.i32(-32..32)) / 8.0,
        };
        tensor.values = (0..tensor.len()).map(|_| round(dtype, value())).collect();
    }
}

/// Sums of `stored` over each group along k.
fn group_sums(stored: &Tensor, sums: &Tensor, k_axis: Axis) -> Vec<f64> {
    let ([outer @ .., rows, cols], size) = (sums.counts, i64::from(sums.form.group[k_axis]));
    let size = if size == 0 { stored.counts[4 + k_axis as usize] } else { size };
    let sum = |batch, at: [i64; 2]| {
        (0..size).map(|depth| stored.at(batch, k_axis.pair(at[k_axis] * size + depth, at[k_axis.other()]))).sum()
    };
    batches(outer)
        .flat_map(|batch| (0..rows * cols).map(move |index| sum(batch, [index / cols, index % cols])))
        .collect()
}

impl Case {
    pub fn draw(number: u64) -> Self {
        Self::draw_changed(number, |_, _, _| {})
    }

    /// `change` gets the problem before it has tensors, and the numbers that are to divide m, n and k.
    pub fn draw_changed(number: u64, change: impl FnOnce(&mut Rng, &mut Problem, &mut [i64; 3])) -> Self {
        let dice = &mut Dice(Rng::with_seed(number));
        let mut units = [
            dice.pick(&[1, 1, 1, 1, 1, 4, 32]),
            dice.pick(&[1, 1, 1, 1, 3, 16, 32]),
            dice.pick(&[1, 1, 2, 7, 16, 32, 32, 64, 96, 127, 128, 128]),
        ];
        let mut problem = dice.problem(units);
        change(&mut dice.0, &mut problem, &mut units);
        let batch =
            std::array::from_fn(|dim| if dim < problem.batch_dims.into() { dice.pick(&[1, 2, 2, 3]) } else { 1 });
        let [m, n, k] = units.map(|unit| dice.extent(unit));
        // A long k is split, and many batches are small.
        let (is_long, is_many) = (dice.one_in(10), batch.iter().product::<i64>() > 3);
        let [m, n] = [(m, units[0]), (n, units[1])]
            .map(|(extent, unit)| if is_long || is_many { extent.min(unit * (20 / unit).max(1)) } else { extent });
        let k = k * if is_long { 24 } else { dice.pick(&[1, 1, 2, 3]) };
        let (alpha, beta) = (dice.pick(&[1.0, 1.0, 1.0, -0.5]), dice.pick(&[0.0, 0.0, 0.0, 1.0, 0.25]));

        let mut tensors: Vec<Tensor> = Vec::new();
        let some_of = |dice: &mut Dice, odds| batch.map(|extent| if dice.one_in(odds) { 1 } else { extent });
        for role in Role::ALL {
            let (operand, own) = (problem.operand(role), if role == Role::C { batch } else { some_of(dice, 3) });
            let form = Grouped { order: operand.order, ..Grouped::new(operand.dtype, [1, 1]) };
            let mut tensor = Tensor {
                is_output: role == Role::C,
                ..dice.tensor(form, own, role.shape([m, n, k]), operand.dtype.bits() < 8)
            };
            let reads_c = beta != 0.0
                || problem.beta == Scalar::Pointer
                || problem.post_ops.iter().any(|step| matches!(step, PostOp::Sum(_)));
            if role != Role::C || reads_c {
                dice.fill(&mut tensor, None, 0);
            }
            tensors.push(tensor);
        }
        for (side, form) in problem.sides() {
            let (role, is_output) = (side.role(), problem.is_output(side));
            let own = match side {
                _ if form.is_host || side.is_global() => [1; 4],
                _ if is_output => batch,
                Side::GroupSums(_) => std::array::from_fn(|dim| tensors[role as usize].counts[dim]),
                _ => some_of(dice, 2),
            };
            let mut tensor = Tensor { is_output, ..dice.tensor(form, own, role.shape([m, n, k]), false) };
            match side {
                Side::GroupSums(_) => {
                    tensor.values = group_sums(&tensors[role as usize], &tensor, role.k_axis().unwrap())
                }
                _ if is_output => {}
                _ => dice.fill(&mut tensor, Some(side), problem.operand(role).dtype.bits()),
            }
            tensors.push(tensor);
        }
        let strides = [0, 1, 2].map(|index| tensors[index].strides());
        let sizes = Sizes {
            batch,
            batch_strides: strides.map(|it| it.batch),
            ..Sizes::new([m, n, k], strides.map(|it| it.ld))
        };
        let any_entry = Way::Entry(dice.0.usize(..16));
        let way = dice.pick(&[
            Way::Cache,
            Way::Cache,
            Way::Cache,
            Way::Entry(0),
            any_entry,
            any_entry,
            any_entry,
            Way::UnknownSizes,
        ]);
        Self { problem, sizes, alpha, beta, tensors, way }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { problem, sizes: Sizes { m, n, k, batch, .. }, alpha, beta, way, .. } = self;
        let steps: Vec<_> = problem.post_ops.iter().map(PostOp::name).collect();
        write!(f, "m={m} n={n} k={k} batch={batch:?} alpha={alpha} beta={beta} {steps:?} {:?} {way:?}", problem.mode)?;
        let names = Role::ALL
            .map(|role| role.to_string())
            .into_iter()
            .chain(problem.sides().map(|(side, _)| format!("{side:?}")));
        for (name, tensor) in names.zip(&self.tensors) {
            let Grouped { dtype, group, order, is_host, .. } = tensor.form;
            let place = if is_host {
                "host".into()
            } else {
                format!("{order:?} ld={} at {}", tensor.strides().ld, tensor.offset)
            };
            write!(f, "; {name} {dtype} {group:?} {place}")?;
        }
        Ok(())
    }
}

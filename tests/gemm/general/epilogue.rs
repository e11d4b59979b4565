//! Epilogues that the other cases are too small or too plain for: long chains on large tiles, scales that the kernel
//! computes, stochastic rounding, and integers past what f32 holds.

use super::draw::{Case, Way};
use super::numbers::{decode, encode, range, round};
use super::reference::batches;
use super::{pick, run_cases};
use crate::case::simulator;
use fastrand::Rng;
use ngenrs::DataType::{self, *};
use ngenrs::gemm::{self, ComputedScales, Desc, Grouped, Mode, Operand, Order, Problem, Role, Side, Sizes};
use ngenrs::ops::{Binary, Broadcast, Eltwise, Function, PostOp, PostOperand, PostOps, Sum};
use ngenrs::runtime::{Arguments, Buffer, Cache, Device, Kernel, SideArgument};

/// Leaves the main loop nothing but a product, and the epilogue any scales that do not vary along k.
fn with_plain_product(rng: &mut Rng, problem: &mut Problem) {
    let types = pick(rng, &[[F16; 2], [F16; 2], [Bf16; 2], [U8, S8], [F32; 2]]);
    for (index, operand) in [&mut problem.a, &mut problem.b].into_iter().enumerate() {
        let line = [Grouped::per_row, Grouped::per_column][index](pick(rng, &[F32, F16, Bf16, E8M0]));
        let scales = pick(rng, &[None, None, Some(line), Some(line), Some(Grouped::common(F16))]);
        *operand = Operand { scales, ..Operand::new(types[index], operand.order) };
    }
    (problem.row_sums, problem.column_sums, problem.mode) = (None, None, Mode::empty());
}

pub fn long_chain(number: u64) -> Case {
    let case = Case::draw_changed(number, |rng, problem, units| {
        with_plain_product(rng, problem);
        *units = [pick(rng, &[129, 136]), pick(rng, &[129, 132, 160, 160]), 64];
        let dtype = pick(rng, &[F16, F16, F16, Bf16, F32, S32, S8, U8, F8E4M3, F4E2M1, S4, U4]);
        problem.c = Operand::new(dtype, problem.c.order);
        problem.c.scales = pick(rng, &[None, None, Some(Grouped::per_column(Bf16)), Some(Grouped::new(F32, [1, 1]))]);
        problem.batch_dims = problem.batch_dims.min(1);
        problem.post_ops = PostOps::NONE;
        for _ in 0..pick(rng, &[0, 1, 2, 3, 5, 26]) {
            use Broadcast::*;
            let types = [dtype, dtype, F16, F32, Bf16, S8, U8, S32, F8E5M2, F8E4M3, F4E3M0, S4];
            let broadcast = pick(rng, &[Scalar, PerRow, PerColumn, RowMajor, RowMajor, ColMajor]);
            let operand = PostOperand::new(pick(rng, &types), broadcast);
            let relu = PostOp::Eltwise(Eltwise::new(Function::Relu, 0.0, 0.0));
            let binary = if problem.post_ops.len() < 4 && rng.bool() { Binary::Mul } else { Binary::Add };
            let sum = PostOp::Sum(Sum { scale: pick(rng, &[1.0, -0.5]), zero_point: 0, dtype: None });
            let step = pick(rng, &[PostOp::Binary(binary, operand), PostOp::Binary(binary, operand), relu, sum]);
            problem.post_ops.push(step).or_else(|_| problem.post_ops.push(relu)).unwrap();
        }
    });
    Case { way: Way::Large, ..case }
}

pub fn chains_on_large_tiles(device: &Device, count: u32) {
    run_cases(device, count, long_chain, Case::check);
}

/// The scale of a group whose largest magnitude is `most`.
fn wanted_scale(kind: ComputedScales, dtype: DataType, c: DataType, most: f64) -> f64 {
    let limit = range(c)[1];
    match kind {
        ComputedScales::Mx => 2f64.powf((most.log2().floor() - limit.log2().floor()).max(-127.0)),
        ComputedScales::Float if most == 0.0 => 1.0,
        ComputedScales::Float => round(dtype, most / limit),
    }
}

fn check_computed_scales(case: &Case, device: &Device, strategy: &mut String) -> Result<(), String> {
    let found = case.run(device, strategy).map_err(|error| error.to_string())?;
    let (index, kind) = (case.index(Side::Scales(Role::C)).unwrap(), case.problem.computed_scales.unwrap());
    let (scales, c, Sizes { m, n, .. }) = (&case.tensors[index], case.problem.c.dtype, case.sizes);
    let (Grouped { dtype, group, .. }, across) = (scales.form, scales.counts[5]);
    let results: Vec<_> = batches(case.sizes.batch).flat_map(|batch| case.results(batch)).collect();
    let group_of =
        |at: usize| (at as i64 / n / i64::from(group[0]) * across + at as i64 % n / i64::from(group[1])) as usize;
    assert_eq!(m % i64::from(group[0]), 0);

    let mut most = vec![[0f64; 2]; scales.len()];
    for (at, &(value, error)) in results.iter().enumerate() {
        let [low, high] = &mut most[group_of(at)];
        (*low, *high) = (low.max(value.abs() - error), high.max(value.abs() + error));
    }
    let written: Vec<f64> = (0..scales.len()).map(|at| decode(dtype, scales.read(&found[index], at))).collect();
    for (at, (&scale, [low, high])) in written.iter().zip(most).enumerate() {
        // An 8-bit float is reached through f16.
        let slack = if kind == ComputedScales::Float { 1.0 / 1024.0 } else { 0.0 };
        let ends = [low * (1.0 - slack), high * (1.0 + slack)].map(|most| wanted_scale(kind, dtype, c, most));
        if !(ends[0]..=ends[1]).contains(&scale) && !(low == 0.0 && (scale == ends[0] || scale <= ends[1])) {
            return Err(format!("scale {at} is {scale}, not from {} to {}", ends[0], ends[1]));
        }
    }
    scales.compare(&found[index], &written.iter().map(|&scale| (scale, 0.0)).collect::<Vec<_>>())?;
    let quotient = |(at, &(value, error)): (usize, &(f64, f64))| {
        let scale = written[group_of(at)].max(1e-60);
        let [low, high] = [value - error, value + error].map(|end| (end / scale).clamp(range(c)[0], range(c)[1]));
        ((low + high) / 2.0, (high - low) / 2.0)
    };
    let quotients: Vec<_> = results.iter().enumerate().map(quotient).collect();
    case.tensors[2].compare(&found[2], &quotients)?;
    match (0..quotients.len()).find(|&at| !decode(c, case.tensors[2].read(&found[2], at)).is_finite()) {
        Some(at) => Err(format!("element {at} has not saturated")),
        None => Ok(()),
    }
}

pub fn with_computed_scales(number: u64) -> Case {
    let case = Case::draw_changed(number, |rng, problem, units| {
        with_plain_product(rng, problem);
        let group = pick(rng, &[[1, 32], [1, 32], [1, 16], [1, 16], [32, 1], [1, 1], [2, 4], [8, 32], [32, 16]]);
        let (kind, dtype) = match rng.bool() {
            true => (ComputedScales::Mx, E8M0),
            false => (ComputedScales::Float, pick(rng, &[F8E4M3, F8E4M3, F16, F32])),
        };
        let scales = Grouped { order: pick(rng, &[Order::RowMajor, Order::ColMajor]), ..Grouped::new(dtype, group) };
        let c = pick(rng, &[F4E2M1, F4E2M1, F4E3M0, F8E4M3, F8E5M2, S8]);
        problem.c = Operand { scales: Some(scales), ..Operand::new(c, problem.c.order) };
        problem.computed_scales = Some(kind);
        *units = if number.is_multiple_of(4) { [128, 160, 64] } else { [group[0].into(), group[1].into(), 1] };
        problem.batch_dims = problem.batch_dims.min(2 - u8::from(number.is_multiple_of(4)));
    });
    Case { way: if number.is_multiple_of(4) { Way::Large } else { case.way }, ..case }
}

pub fn computed_scales(device: &Device, count: u32) {
    run_cases(device, count, with_computed_scales, check_computed_scales);
}

/// The smallest tile that holds such a group leaves the epilogue too few of 128 registers.
#[test]
fn a_group_of_computed_scales_may_span_32_lines_on_any_gpu() {
    let is_tall = |Case { problem: Problem { c, .. }, .. }: &Case| {
        c.scales.is_some_and(|scales| scales.group[usize::from(c.order == Order::ColMajor)] == 32)
    };
    let draw = |number: u64| (16 * number..).map(with_computed_scales).find(is_tall).unwrap();
    run_cases(&simulator("tgllp"), 6, draw, check_computed_scales);
}

pub fn upload(device: &Device, dtype: DataType, values: &[f64]) -> Buffer {
    let bytes = |&value: &f64| encode(dtype, value).to_le_bytes().into_iter().take(dtype.bytes() as usize);
    Buffer::with_bytes(device, &values.iter().flat_map(bytes).collect::<Vec<_>>()).unwrap()
}

pub fn download(buffer: &Buffer) -> Vec<u8> {
    let mut bytes = vec![0; buffer.len()];
    buffer.read(0, &mut bytes).unwrap();
    bytes
}

pub fn row_major([a, b, c]: [DataType; 3]) -> Problem {
    let [a, b, c] = [a, b, c].map(|dtype| Operand::new(dtype, Order::RowMajor));
    Problem::new(a, b, c)
}

#[test]
fn a_tie_stays_a_tie_under_a_computed_scale() {
    let device = simulator("bmg");
    let mut problem = Problem { computed_scales: Some(ComputedScales::Float), ..row_major([F32, F32, F4E2M1]) };
    problem.c.scales = Some(Grouped::new(F8E4M3, [1, 16]));
    // Each row is a scale times the largest value and the middles between the others. The last is zero.
    let factors: Vec<f64> = (8..16).map(|steps| f64::from(steps) / 8.0).chain([0.0]).collect();
    let middles = [6.0, 0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0].map(|middle| [middle, -middle]);
    let (a, b) = (upload(&device, F32, &factors), upload(&device, F32, middles.as_flattened()));
    let [c, scales] = [72, 9].map(|bytes| Buffer::new(&device, bytes).unwrap());
    let sides = &[SideArgument::new(Side::Scales(Role::C), &scales)];
    let arguments = Arguments { sides, ..Arguments::new(Sizes::dense(&problem, 9, 16, 1), [&a, &b, &c]) };
    Cache::new(&device, 2).unwrap().gemm(&problem, &arguments).unwrap();
    let written: Vec<f64> = download(&scales).into_iter().map(|code| decode(F8E4M3, code.into())).collect();
    assert_eq!(written, [&factors[..8], &[1.0]].concat());
    assert_eq!(download(&c), [[0xf7, 0x80, 0xa2, 0xa2, 0xc4, 0xc4, 0xe6, 0xe6].repeat(8), vec![0; 8]].concat());
}

#[test]
fn a_strategy_must_hold_the_groups_of_computed_scales() {
    let mut problem = Problem { computed_scales: Some(ComputedScales::Mx), ..row_major([F16, F16, F8E4M3]) };
    problem.c.scales = Some(Grouped::new(E8M0, [1, 32]));
    let (target, sizes) = ("bmg".parse().unwrap(), Sizes::dense(&problem, 64, 64, 64));
    let message = Desc::new(target, problem, "direct tile=8x16x16".parse().unwrap()).unwrap_err().to_string();
    assert!(message.contains("whole groups"), "{message}");
    problem.c.scales = Some(Grouped::new(E8M0, [1, 64]));
    let message = gemm::select(&target, &problem, &sizes).unwrap_err().to_string();
    assert!(message.contains("groups of 1x64"), "{message}");
}

/// An element's random bits follow from the seed and from its distance from C's first, and from nothing else.
pub fn stochastic_rounding(device: &Device) {
    const COUNT: usize = 4096;
    for (dtype, down, up) in [(F8E4M3, 1.0, 1.125), (F4E2M1, 1.0, 1.5), (Bf16, 1.0, 1.0 + 1.0 / 128.0)] {
        let [a, b] = [down + (up - down) / 4.0, 1.0].map(|value| upload(device, F32, &[value; COUNT]));
        let codes = |order, shape: [i64; 2], ldc, batches, seed, entry: usize| -> Vec<u64> {
            let mut problem = Problem { rounds_stochastically: true, batch_dims: 1, ..row_major([F32, F32, dtype]) };
            (problem.c.order, problem.c.alignment) = (order, dtype.bytes());
            let sizes = Sizes { ldc, ..Sizes::dense(&problem, shape[0], shape[1], 1) }.batched(&problem, batches);
            (problem.a.alignment, problem.b.alignment) = (4, 4);
            let entries = gemm::select(device.target(), &problem, &sizes).unwrap();
            let desc = Desc::new(*device.target(), problem, entries[entry % entries.len()].strategy).unwrap();
            let (c, seed) = (Buffer::with_bytes(device, &[0; 2 * COUNT]).unwrap(), upload(device, S32, &[seed]));
            let sides = &[SideArgument::new(Side::Seed, &seed)];
            Kernel::new(device, &desc)
                .unwrap()
                .launch(&Arguments { sides, ..Arguments::new(sizes, [&a, &b, &c]) })
                .unwrap();
            let (bytes, bits) = (download(&c), dtype.bits() as usize);
            let bit = |at: usize| u64::from(bytes[at / 8] >> (at % 8) & 1);
            (0..COUNT).map(|index| (0..bits).map(|place| bit(index * bits + place) << place).sum()).collect()
        };
        let line = |seed| codes(Order::RowMajor, [1, COUNT as i64], COUNT as i64, 1, seed, 0);
        let first = line(7.0);
        let [downs, ups] = [down, up].map(|value| first.iter().filter(|&&code| decode(dtype, code) == value).count());
        // Five standard deviations.
        assert!(downs + ups == COUNT && ups.abs_diff(COUNT / 4) < 140, "{dtype}: {downs} down and {ups} up");
        assert_ne!(first, line(8.0));
        for (order, shape, entry) in [(Order::RowMajor, [32, 60], 0), (Order::ColMajor, [60, 32], 3)] {
            let wanted: Vec<u64> = (0..COUNT).map(|at| if at % 64 < 60 { first[at] } else { 0 }).collect();
            assert_eq!(codes(order, shape, 64, 2, 7.0, entry), wanted, "{dtype}, {order:?}");
        }
    }
}

/// The sum is 255² · 301, which is odd and past 2²⁴.
pub fn whole_numbers(device: &Device) {
    const SUM: i64 = 255 * 255 * 301;
    let biases = [0, 1, -SUM, 100 - SUM, i32::MAX as i64 - SUM - 4, i32::MAX.into(), i32::MIN.into(), 16_777_217];
    let ones = upload(device, U8, &[255.0; 8 * 301]);
    let bias = upload(device, S32, &biases.map(|bias| bias as f64));
    for (dtype, zero_point) in [(S32, 3), (S32, -2_000_000_001), (S8, 3)] {
        let mut problem = Problem { bias: Some(Grouped::per_column(S32)), ..row_major([U8, U8, dtype]) };
        problem.c.zero_points = Some(Grouped::host(S32));
        let c = Buffer::new(device, 8 * dtype.bytes() as usize).unwrap();
        let sides =
            &[SideArgument::new(Side::Bias, &bias), SideArgument::host(Side::ZeroPoints(Role::C), zero_point as f64)];
        let arguments = Arguments { sides, ..Arguments::new(Sizes::dense(&problem, 1, 8, 301), [&ones, &ones, &c]) };
        Cache::new(device, 2).unwrap().gemm(&problem, &arguments).unwrap();
        let wanted = biases.map(|bias| ((SUM + bias).min(i32::MAX.into()) + zero_point) as f64);
        assert_eq!(download(&c), download(&upload(device, dtype, &wanted)), "{dtype} with {zero_point}");
    }
}

/// With k = 0 the sums are zero, and all that follows them is still applied.
pub fn no_depth(device: &Device) {
    let mut problem = Problem { bias: Some(Grouped::common(F32)), ..row_major([F16, F16, F32]) };
    problem.b.scales = Some(Grouped::per_column(F32));
    let (none, c) = (Buffer::new(device, 4).unwrap(), Buffer::new(device, 12).unwrap());
    let (bias, scales) = (upload(device, F32, &[5.0]), upload(device, F32, &[2.0; 3]));
    let run = |scales| {
        let sides = &[SideArgument::new(Side::Bias, &bias), SideArgument::new(Side::Scales(Role::B), scales)];
        let arguments = Arguments { sides, ..Arguments::new(Sizes::dense(&problem, 1, 3, 0), [&none, &none, &c]) };
        Cache::new(device, 2).unwrap().gemm(&problem, &arguments)
    };
    let message = run(&none).unwrap_err().to_string();
    assert!(message.contains("B's scale tensor has a buffer of 4 bytes"), "{message}");
    run(&scales).unwrap();
    assert_eq!(download(&c), download(&upload(device, F32, &[5.0; 3])));
}

pub fn all(device: &Device, count: u32) {
    whole_numbers(device);
    no_depth(device);
    chains_on_large_tiles(device, count);
    computed_scales(device, 2 * count);
    stochastic_rounding(device);
}

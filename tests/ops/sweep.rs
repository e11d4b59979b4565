//! Each function, over the f32 range, against its f64 definition and the bound that `docs/post-ops.md` states.
//!
//! `SWEEP_POINTS` sets the density, and `SWEEP_DEVICE` the device. With `--nocapture` the largest errors are printed.

use crate::{definitions, derivatives, download, pessimist, simulators, upload};
use ngenrs::DataType::{F32, U64};
use ngenrs::backend;
use ngenrs::ir::{Address, Builder, Builtin, Parameter, Requirements, Value};
use ngenrs::ops::Function::*;
use ngenrs::ops::{Eltwise, Function};
use ngenrs::runtime::{Device, KernelArgument, LoadedKernel};
use std::{env, fs};

const LANES: u32 = 32;
/// Of a work-group.
const VECTORS: u32 = 8;

#[derive(Debug, Clone, Copy)]
struct Case {
    eltwise: Eltwise,
    is_forward: bool,
}

fn parameters(function: Function) -> &'static [(f32, f32)] {
    match function {
        Clip | ClipV2 | ClipV2Dst => &[(-1.0, 6.0)],
        Elu | Relu => &[(0.0, 0.0), (0.3, 0.0), (-2.0, 0.0)],
        EluDst | ReluDst => &[(0.3, 0.0)],
        HardSigmoid | HardSwish => &[(0.25, 0.5), (-0.125, 0.25)],
        Linear => &[(0.3, 0.0), (-2.0, 0.7)],
        Pow => &[
            (0.3, 0.0),
            (0.3, 1.0),
            (1.0, 2.0),
            (-2.0, 4.0),
            (1.0, 0.5),
            (0.3, -1.0),
            (1.0, 1.5),
            (1.0, 0.3),
            (0.3, -2.7),
            (-2.0, 7.0),
            (1.0, -3.0),
            (1.0, 250.3),
            (1.0, 1e6),
        ],
        SoftRelu => &[(1.0, 0.0), (-1.0, 0.0), (0.3, 0.0)],
        Swish => &[(1.0, 0.0), (1.702, 0.0), (-0.3, 0.0), (0.0, 0.0)],
        _ => &[(0.0, 0.0)],
    }
}

/// Special values, `count` spread over all bit patterns, and as many where the functions bend.
fn points(count: u32) -> Vec<f32> {
    let special =
        [0.0, 1e-45, 1e-40, f32::MIN_POSITIVE, f32::MAX, f32::INFINITY, f32::NAN, 0.5, 1.0, 1.5, 2.0, 2.5, 6.0];
    let seams = [0.125, 0.1875, 0.25, 0.875, 1.125, 0.751_791_5, 0.752_461_4, 1.192_431_2, 88.722_83, 103.0];
    let around = |x: f32| [x.next_down(), x, x.next_up()];
    let mut points: Vec<f32> = special.into_iter().chain(seams).flat_map(around).flat_map(|x| [x, -x]).collect();
    let mut rng = fastrand::Rng::with_seed(5);
    for [first, last] in [[0.0, f32::MAX], [1.0 / 32.0, 128.0]].map(|ends| ends.map(f32::to_bits)) {
        let step = (last - first) / (count / 2);
        for start in (0..count / 2).map(|index| first + index * step) {
            points.extend([1.0, -1.0].map(|sign| sign * f32::from_bits(start + rng.u32(..step))));
        }
    }
    points.resize(points.len().next_multiple_of((LANES * VECTORS) as usize), 0.0);
    points
}

impl Case {
    fn build(&self, b: &mut Builder, x: Value) -> Value {
        if self.is_forward { self.eltwise.forward(b, x) } else { self.eltwise.backward(b, x) }.unwrap()
    }

    fn on_device(&self, device: &Device, points: &[f32]) -> Vec<f32> {
        let mut b = Builder::new("sweep", Requirements { subgroups: 1, registers: 128 });
        let (values, group) = (b.parameter(Parameter::pointer("values")), b.builtin(Builtin::GroupId(0)));
        let (group, count) = (b.cast(U64, group), b.s32(VECTORS));
        let first = b.mad(group, VECTORS * LANES * 4, values);
        b.repeat(0, count, 1, |b, vector| {
            let vector = b.cast(U64, vector);
            let at = Address::global(b.mad(vector, LANES * 4, first)).aligned(64);
            let x = b.load_vector(F32, LANES, at);
            let y = self.build(b, x);
            b.store_vector(y, at);
        });
        let kernel = b.finish().unwrap();
        let binary =
            backend::compile(device.target(), &kernel, None).unwrap_or_else(|error| panic!("{self:?}: {error}"));
        let (buffer, simd) = (upload(device, points), kernel.simd(device.target()) as usize);
        let global = points.len() / (LANES * VECTORS) as usize * simd;
        let loaded = LoadedKernel::new(device, binary).unwrap();
        loaded.launch([global, 1, 1], [simd, 1, 1], &[KernelArgument::Buffer(&buffer)]).unwrap();
        download(&buffer)
    }

    fn on_worst_hardware(&self, points: &[f32]) -> Vec<f32> {
        let mut b = Builder::fragment();
        let x = b.import(0, F32, 1);
        let y = self.build(&mut b, x);
        b.export(0, y);
        pessimist::run(&b.finish().unwrap(), points)
    }

    /// Below this, errors count as a part of it.
    fn floor(&self) -> f64 {
        match (self.eltwise.function, self.is_forward) {
            (Swish, false) => 0.1,
            (GeluErf | GeluTanh | Logistic | Mish | SoftRelu | Swish, _)
            | (LogisticDst, true)
            | (Elu | Tanh, false) => 1e-5,
            _ => f32::MIN_POSITIVE.into(),
        }
    }

    /// `slack` is an absolute error that does not count.
    fn error(&self, x: f32, found: f32, slack: f32) -> f64 {
        let Eltwise { function, alpha, beta, .. } = self.eltwise;
        let reference = if self.is_forward { definitions::eltwise } else { derivatives::derivative };
        let (wanted, found) = (reference(function, x.into(), alpha.into(), beta.into()), f64::from(found));
        let keeps_zero =
            self.is_forward && x == 0.0 && matches!(function, GeluErf | GeluTanh | Mish | Sqrt | Swish | Tanh);
        if keeps_zero || !wanted.is_finite() || found.is_nan() {
            let is_same = found.to_bits() == wanted.to_bits() || found.is_nan() && wanted.is_nan();
            return if is_same { 0.0 } else { f64::INFINITY };
        }
        // An infinity stands for the next value past the largest.
        let [wanted, found] = [wanted, found].map(|value| value.clamp(-(2f64.powi(128)), 2f64.powi(128)));
        ((found - wanted).abs() - f64::from(slack)).max(0.0) / wanted.abs().max(self.floor())
    }
}

/// In the page's table, each function's row ends with two cells of `simulator / worst hardware`, in millionths.
fn stated_bound(function: Function, is_forward: bool) -> f64 {
    let name = format!("`{}`", if is_forward { function.name().trim_end_matches("_dst") } else { function.name() });
    let page = fs::read_to_string("docs/post-ops.md").unwrap();
    let mut rows = page.lines().map(|line| line.split('|').collect::<Vec<_>>());
    let row = rows.find(|cells| cells.len() == 6 && cells[1].contains(&name)).expect("each function has a row");
    let bound = row[if is_forward { 3 } else { 4 }].rsplit('/').next().unwrap().trim().parse::<f64>().unwrap() * 1e-6;
    let is_loose = matches!(function, Elu | GeluTanh | Log | Mish | SoftRelu | Swish | Tanh);
    assert!(bound <= if is_loose { 4e-5 } else { 4e-6 }, "{name}'s bound is looser than benchdnn's");
    bound
}

fn sweep(place: &str, count: u32, slack: f32, run: impl Fn(&Case, &[f32]) -> Vec<f32>) {
    let (points, mut faults) = (points(count), Vec::new());
    for (&function, is_forward) in Function::ALL.iter().flat_map(|function| [(function, true), (function, false)]) {
        if function == Round && !is_forward {
            continue;
        }
        let (bound, mut largest) = (stated_bound(function, is_forward), 0.0f64);
        for &(alpha, beta) in parameters(function) {
            let case = Case { eltwise: Eltwise::new(function, alpha, beta), is_forward };
            let errors = points.iter().zip(run(&case, &points)).map(|(&x, y)| (case.error(x, y, slack), x, y));
            let (error, x, y) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            faults.extend((error > bound).then(|| format!("{case:?} gives {y:e} at {x:e}, an error of {error:.2e}")));
            largest = largest.max(error);
        }
        println!(
            "{place} {} {} {:.3}",
            function.name(),
            if is_forward { "forward" } else { "backward" },
            largest * 1e6
        );
    }
    assert!(faults.is_empty(), "on {place}:\n{}", faults.join("\n"));
}

fn density() -> u32 {
    env::var("SWEEP_POINTS").map_or(1 << 17, |text| text.parse().unwrap())
}

/// Two units of the last place of a denormal.
const DENORMAL_SLACK: f32 = 3e-45;

#[test]
fn functions_keep_their_bounds_on_the_device() {
    let device: Device = env::var("SWEEP_DEVICE").as_deref().unwrap_or("sim:xe2").parse().unwrap();
    let slack = if device.is_simulator() { DENORMAL_SLACK } else { f32::MIN_POSITIVE };
    sweep(&device.to_string(), density(), slack, |case, points| case.on_device(&device, points));
}

#[test]
fn functions_keep_their_bounds_on_the_worst_hardware() {
    sweep("worst", density(), 4.0 * f32::MIN_POSITIVE, Case::on_worst_hardware);
}

#[test]
fn every_generation_runs_every_function() {
    for device in simulators() {
        sweep(&device.to_string(), 128, DENORMAL_SLACK, |case, points| case.on_device(&device, points));
    }
}

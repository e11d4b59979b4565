//! Quantized main loops: the layers of language models on the kernels that their real sizes get, and every kind of
//! problem on strategies that the selector would not choose.

use super::draw::{Case, Way};
use super::{pick, run_cases};
use crate::case::target;
use fastrand::Rng;
use ngenrs::DataType::*;
use ngenrs::gemm::{self, Access, Desc, Grouped, MainLoop, Mode, Operand, Order, Problem, Sizes, Strategy};
use ngenrs::runtime::Device;
use ngenrs::{Arch, Error, Target};

/// Weights in groups along k, and activations that are floats, or integers with scales of their own.
fn layer(rng: &mut Rng, group: u32) -> Problem {
    let weights = pick(rng, &[U4, U4, U4, S4, U8, S8]);
    let orders = [Order::ColMajor, Order::ColMajor, Order::RowMajor];
    let mut b = Operand::new(weights, pick(rng, &orders));
    let mut a = Operand::new(pick(rng, &[F16, F16, Bf16, S8, S8, U8]), Order::RowMajor);
    let along_k = |rng: &mut Rng| pick(rng, &[group, group, group, 2 * group, 0]);
    b.scales = Some(Grouped::new(pick(rng, &[F16, F16, F16, Bf16, F32]), [along_k(rng), 1]));
    let zero_points = Grouped::new(pick(rng, &[U8, U8, U4, S8]), [along_k(rng), 1]);
    b.zero_points = pick(rng, &[None, Some(zero_points), Some(zero_points), Some(Grouped::common(S8))]);
    if a.dtype.is_int() {
        a.scales = Some(Grouped::new(F16, [1, along_k(rng)]));
        a.zero_points = (a.dtype == U8).then(|| Grouped::new(U8, [1, along_k(rng)]));
        a.group_sums = (rng.u32(..3) == 0).then_some(Grouped::new(S32, [1, group]));
    }
    let mode = pick(rng, &[Mode::W_DECOMP, Mode::W_DECOMP, Mode::empty()]);
    Problem { mode, ..Problem::new(a, b, Operand::new(F32, Order::RowMajor)) }
}

fn layers(device: &Device, count: u32) {
    let draw = |number| {
        let case = Case::draw_changed(number, |rng, problem, units| {
            let group = pick(rng, &[32, 64, 128, 128, 192]);
            *problem = layer(rng, group);
            *units = [pick(rng, &[1, 1, 1, 40]), 128, 2 * i64::from(group.max(64))];
        });
        Case { way: Way::Wide(if number % 2 == 0 { 0 } else { number as usize }), ..case }
    };
    run_cases(device, count, draw, Case::check);
}

/// Factors in the OCP's MX formats, whose scales Xe3P applies as it multiplies.
fn microscaled(device: &Device, count: u32) {
    let draw = |number| {
        let case = Case::draw_changed(number + 900, |rng, problem, units| {
            let types = pick(rng, &[[F4E2M1; 2], [F4E2M1; 2], [F8E4M3; 2], [F8E5M2, F8E4M3], [Bf16, F4E2M1]]);
            let mut a = Operand::new(types[0], Order::RowMajor);
            let mut b = Operand::new(types[1], pick(rng, &[Order::ColMajor, Order::ColMajor, Order::RowMajor]));
            let [of_a, of_b] = [(); 2].map(|()| pick(rng, &[32, 32, 32, 64, 96]));
            a.scales = (types[0] != Bf16).then_some(Grouped::new(E8M0, [1, of_a]));
            b.scales = Some(Grouped::new(pick(rng, &[E8M0, E8M0, E8M0, F16]), [of_b, pick(rng, &[1, 1, 1, 0])]));
            *problem = Problem::new(a, b, Operand::new(F32, Order::RowMajor));
            *units = [24, 128, if [of_a, of_b] == [32; 2] { 160 } else { 192 }];
        });
        Case { way: if number % 2 == 0 { Way::Wide(0) } else { Way::Any(number) }, ..case }
    };
    run_cases(device, count, draw, Case::check);
}

/// Changes a selected strategy at random, until the target takes it and it fits.
pub fn any_strategy(target: &Target, problem: &Problem, selected: Strategy, seed: u64) -> Desc {
    let rng = &mut Rng::with_seed(seed);
    let mut draw = || {
        let is_shared = target.xe().is_some() && rng.u32(..3) == 0;
        let groups = if target.xe().is_some() { 0 } else { 24 };
        let (persistent, split) = pick(rng, &[(groups, 1), (groups, 1), (24, 3)]);
        let strategy = Strategy {
            main_loop: if is_shared { MainLoop::Slm } else { MainLoop::Direct },
            tile: [pick(rng, &[1, 2, 8, 16, 16, 32, 64]), pick(rng, &[8, 16, 16, 32]), 8 << rng.u32(..5)],
            group: [1 << rng.u32(..3), 1 << rng.u32(..3)],
            slices: if is_shared { 1 } else { pick(rng, &[1, 1, 4]) },
            stages: if is_shared { 2 } else { rng.u32(..4) },
            prefetch: if is_shared || target.xe().is_none() { 0 } else { rng.u32(..2) },
            registers: target.xe().map_or(255, |xe| xe.register_counts[xe.register_counts.len().min(2) - 1]),
            persistent,
            split,
            // What TMA can read, the lanes of the direct loop may not.
            access: if target.xe().is_some() { selected.access } else { [Access::Element; 3] },
            ..selected
        };
        Desc::new(*target, *problem, strategy)
            .ok()
            .filter(|desc| !matches!(desc.generate(), Err(Error::OutOfRegisters(_))))
    };
    (0..40).find_map(|_| draw()).unwrap_or_else(|| Desc::new(*target, *problem, selected).unwrap())
}

fn any_strategies(device: &Device, count: u32) {
    let draw = |number| {
        let case = Case::draw_changed(number + 500, |rng, problem, units| {
            if rng.bool() {
                let group = pick(rng, &[32, 64, 96]);
                (*problem, units[2]) = (layer(rng, group), 2 * i64::from(group));
            }
        });
        Case { way: Way::Any(number), ..case }
    };
    run_cases(device, count, draw, Case::check);
}

pub fn all(device: &Device, count: u32) {
    layers(device, count);
    any_strategies(device, count);
    microscaled(device, if device.target().arch == Arch::Xe3p { count } else { count.div_ceil(12) });
}

/// Every entry for a layer of real size fits its registers.
pub fn every_entry(product: &str) {
    let (target, mut failures) = (target(product), Vec::new());
    let rng = &mut Rng::with_seed(target.arch as u64);
    for _ in 0..crate::case::config(12).cases {
        let group = pick(rng, &[32, 64, 128, 128]);
        let mut problem = layer(rng, group);
        let is_aligned = rng.u32(..4) > 0;
        for values in [&mut problem.b.scales, &mut problem.b.zero_points].into_iter().flatten() {
            values.is_aligned = is_aligned && values.is_matrix();
        }
        let sizes = Sizes::dense(&problem, pick(rng, &[1, 4, 12, 32, 100, 2048]), pick(rng, &[1000, 4096]), 4096);
        for entry in gemm::select(&target, &problem, &sizes).unwrap() {
            if let Err(error) = Desc::new(target, problem, entry.strategy).and_then(|desc| desc.generate()) {
                failures.push(format!("{error} with {} on {:?} and {:?}", entry.strategy, problem.a, problem.b));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

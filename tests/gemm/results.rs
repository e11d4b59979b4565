//! Kernels run in the simulator, with every check on, and match the reference.

use crate::case::{Case, case_count, cases, config, simulator, target};
use ngenrs::DataType::*;
use ngenrs::Error;
use ngenrs::gemm::{self, Desc, MainLoop, Order, Problem, Scalar, Sizes};
use ngenrs::runtime::{Arguments, Buffer, Cache, Device, Kernel};
use proptest::prelude::*;
use std::cell::Cell;

fn check(device: &Device, case: &Case) {
    let desc = case.desc(device.target());
    let outcome = Kernel::new(device, &desc).and_then(|kernel| case.check(&kernel));
    outcome.unwrap_or_else(|error| panic!("{error}\nwith {} on {case:?}", desc.strategy()));
}

pub fn match_the_reference(product: &str) {
    let device = simulator(product);
    proptest!(config(case_count(product)), |(case in cases())| check(&device, &case));
}

/// The strategies of large problems, which random small ones never get, in every layout and on a ragged size.
pub fn large_strategies(product: &str) -> impl Iterator<Item = (Desc, Case)> {
    let target = target(product);
    let variants =
        [[Bf16; 3], [U8, S8, S32], [F32; 3]].into_iter().flat_map(|types| (0..8).map(move |orders| (types, orders)));
    variants.map(move |(types, orders)| {
        let mut case = Case::plain(types, 0, 0, 0);
        for (bit, operand) in [&mut case.problem.a, &mut case.problem.b, &mut case.problem.c].into_iter().enumerate() {
            operand.order = [Order::RowMajor, Order::ColMajor][orders >> bit & 1];
        }
        let large = Case { sizes: Sizes::dense(&case.problem, 4096, 4096, 4096), ..case };
        (large.desc(&target), Case { sizes: Sizes::new([272, 144, 80], [304, 320, 336]), ..case })
    })
}

pub fn other_sizes(product: &str) {
    let device = simulator(product);
    for (desc, case) in large_strategies(product) {
        let kernel = Kernel::new(&device, &desc).unwrap();
        case.check(&kernel).unwrap();
        Case { sizes: Sizes { k: 0, ..case.sizes }, ..case }.check(&kernel).unwrap();
    }
}

/// A kernel for any scalars does not read what a zero scales.
pub fn zero_scalars(product: &str) {
    let (device, case) = (simulator(product), Case::plain([F16; 3], 20, 40, 64));
    let general = Problem { alpha: Scalar::Variable, beta: Scalar::Variable, ..case.problem };
    let kernel =
        gemm::first_that_fits(device.target(), &general, &case.sizes, |desc| Kernel::new(&device, desc)).unwrap();
    for (alpha, beta) in [(1.0, 0.0), (0.0, 0.5), (0.0, 0.0), (2.0, 1.0)] {
        Case { alpha, beta, ..case }.check(&kernel).unwrap();
    }
}

/// Sums past 2^24 stay exact.
pub fn long_integer_sums(product: &str) {
    check(&simulator(product), &Case { beta: 1.0, ..Case::plain([U8, U8, S32], 3, 17, 3001) });
}

pub fn rows_4_gb_apart(product: &str) {
    let (device, problem) = (simulator(product), Case::plain([F32; 3], 0, 0, 0).problem);
    let (stride, far) = (1_100_000_001, 4 * 1_100_000_001);
    let [a, b, c] = [(); 3].map(|()| Buffer::new(&device, far + 8).unwrap());
    for (buffer, rows) in [(&a, [[1f32, 2.0], [3.0, 4.0]]), (&b, [[5.0, 6.0], [7.0, 8.0]])] {
        buffer.write(0, rows[0].map(f32::to_le_bytes).as_flattened()).unwrap();
        buffer.write(far, rows[1].map(f32::to_le_bytes).as_flattened()).unwrap();
    }
    let sizes = Sizes::new([2; 3], [stride; 3]);
    Cache::new(&device, 2).unwrap().gemm(&problem, &Arguments::new(sizes, [&a, &b, &c])).unwrap();
    let rows = [0, far].map(|at| {
        let mut row = [[0; 4]; 2];
        c.read(at, row.as_flattened_mut()).unwrap();
        row.map(f32::from_le_bytes)
    });
    assert_eq!(rows, [[19.0, 22.0], [43.0, 50.0]]);
}

/// A caller's own strategy is refused, or is right.
pub fn any_strategy(product: &str) {
    let device = simulator(product);
    let registers = prop::sample::select(device.target().xe().unwrap().register_counts);
    let choices = (
        [0..6u32, 3..7, 3..7].map(|logs| (logs.clone(), logs).prop_map(|(a, b)| a.min(b))),
        [1..6u32, 1..6],
        0..12u32,
        0..6u32,
        0..3u32,
        0..3u32,
        registers,
    );
    let ran = Cell::new(0);
    // Most are refused, which costs little.
    proptest!(config(360), |(case in cases(), (tile, group, bands_of_rows, stages, prefetch, band, registers) in choices)| {
        let selected = case.desc(device.target());
        let (main_loop, stages) = if stages < 3 { (MainLoop::Direct, stages) } else { (MainLoop::Slm, 2) };
        let (mut tile, mut group) = (tile.map(|log| 1 << log), group);
        match main_loop {
            MainLoop::Slm => group = group.map(|size| 1 << size.ilog2()),
            _ if [3, 5, 6].contains(&bands_of_rows) => tile[usize::from(case.problem.c.order == Order::ColMajor)] = 8 * bands_of_rows,
            _ => {}
        }
        let (slices, access) = (selected.strategy().slices.min(2), selected.strategy().access);
        let strategy = gemm::Strategy { group, stages, prefetch, registers, band: 1 + band, slices, access, ..gemm::Strategy::new(main_loop, tile) };
        let Ok(desc) = Desc::new(*device.target(), *selected.problem(), strategy) else { return Ok(()) };
        let made = Kernel::new(&device, &desc);
        if !matches!(made, Err(Error::OutOfRegisters(_))) {
            made.and_then(|kernel| case.check(&kernel)).unwrap_or_else(|error| panic!("{error}\nwith {strategy}"));
            ran.set(ran.get() + 1);
        }
    });
    assert!(ran.get() >= 10, "only {} strategies were accepted", ran.get());
}

//! Kernels run in the simulator, with every check on, and match the reference.

use crate::case::{CASE_COUNT, Case, PRODUCTS, cases, config, simulator};
use ngenrs::DataType::*;
use ngenrs::gemm::{self, Desc, Order, Problem, Scalar, Sizes};
use ngenrs::runtime::{Arguments, Buffer, Cache, Device, Kernel};
use proptest::prelude::*;

fn check(device: &Device, case: &Case) {
    let desc = case.desc(device.target());
    let outcome = Kernel::new(device, &desc).and_then(|kernel| case.check(&kernel));
    outcome.unwrap_or_else(|error| panic!("{error}\nwith {} on {case:?}", desc.strategy()));
}

proptest! {
    #![proptest_config(config(CASE_COUNT))]

    #[test]
    fn xehpc_matches_the_reference(case in cases()) {
        check(&simulator("pvc"), &case);
    }

    #[test]
    fn xe2_matches_the_reference(case in cases()) {
        check(&simulator("bmg"), &case);
    }
}

/// The strategies of large problems, which random small ones never get, in every layout and on a ragged size.
pub fn large_strategies(product: &str) -> impl Iterator<Item = (Desc, Case)> {
    let target = product.parse().unwrap();
    let variants =
        [[Bf16; 3], [U8, S8, S32], [F32; 3]].into_iter().flat_map(|types| (0..8).map(move |orders| (types, orders)));
    variants.map(move |(types, orders)| {
        let mut case = Case::plain(types, 0, 0, 0);
        for (bit, operand) in [&mut case.problem.a, &mut case.problem.b, &mut case.problem.c].into_iter().enumerate() {
            operand.order = [Order::RowMajor, Order::ColMajor][orders >> bit & 1];
        }
        let large = Case { sizes: Sizes::dense(&case.problem, 4096, 4096, 4096), ..case };
        (large.desc(&target), Case { sizes: Sizes { m: 268, n: 300, k: 212, lda: 304, ldb: 320, ldc: 336 }, ..case })
    })
}

#[test]
fn a_kernel_chosen_for_a_large_problem_takes_other_sizes() {
    for product in PRODUCTS {
        let device = simulator(product);
        for (desc, case) in large_strategies(product) {
            let kernel = Kernel::new(&device, &desc).unwrap();
            case.check(&kernel).unwrap();
            Case { sizes: Sizes { k: 0, ..case.sizes }, ..case }.check(&kernel).unwrap();
        }
    }
}

#[test]
fn a_kernel_for_any_scalars_does_not_read_what_a_zero_scales() {
    for product in PRODUCTS {
        let (device, case) = (simulator(product), Case::plain([F16; 3], 20, 40, 64));
        let general = Problem { alpha: Scalar::Variable, beta: Scalar::Variable, ..case.problem };
        let kernel =
            gemm::first_that_fits(device.target(), &general, &case.sizes, |desc| Kernel::new(&device, desc)).unwrap();
        for (alpha, beta) in [(1.0, 0.0), (0.0, 0.5), (0.0, 0.0), (2.0, 1.0)] {
            Case { alpha, beta, ..case }.check(&kernel).unwrap();
        }
    }
}

#[test]
fn integer_sums_past_2_to_the_24_stay_exact() {
    for product in PRODUCTS {
        check(&simulator(product), &Case { beta: 1.0, ..Case::plain([U8, U8, S32], 3, 17, 3001) });
    }
}

#[test]
fn rows_may_be_more_than_4_gb_apart() {
    for product in PRODUCTS {
        let (device, problem) = (simulator(product), Case::plain([F32; 3], 0, 0, 0).problem);
        let (stride, far) = (1_100_000_001, 4 * 1_100_000_001);
        let [a, b, c] = [(); 3].map(|()| Buffer::new(&device, far + 8).unwrap());
        for (buffer, rows) in [(&a, [[1f32, 2.0], [3.0, 4.0]]), (&b, [[5.0, 6.0], [7.0, 8.0]])] {
            buffer.write(0, rows[0].map(f32::to_le_bytes).as_flattened()).unwrap();
            buffer.write(far, rows[1].map(f32::to_le_bytes).as_flattened()).unwrap();
        }
        let sizes = Sizes { m: 2, n: 2, k: 2, lda: stride, ldb: stride, ldc: stride };
        Cache::new(&device, 1).unwrap().gemm(&problem, &Arguments::new(sizes, [&a, &b, &c])).unwrap();
        let rows = [0, far].map(|at| {
            let mut row = [[0; 4]; 2];
            c.read(at, row.as_flattened_mut()).unwrap();
            row.map(f32::from_le_bytes)
        });
        assert_eq!(rows, [[19.0, 22.0], [43.0, 50.0]]);
    }
}

proptest! {
    #![proptest_config(config(200))]

    /// A caller's own strategy is refused, or is right.
    #[test]
    fn any_strategy_that_generates_is_right(
        case in cases(),
        product in prop::sample::select(&PRODUCTS[..]),
        tile in (0..7u32, 4..8u32, 3..8u32),
        group in (0..3u32, 0..3u32),
        (stages, prefetch, band, registers) in (0..4u32, 0..3u32, 0..3u32, prop::sample::select(vec![128, 256])),
    ) {
        let device = simulator(product);
        let selected = case.desc(device.target());
        let strategy = gemm::Strategy {
            tile: [1 << tile.0, 1 << tile.1, 1 << tile.2],
            group: [1 << group.0, 1 << group.1],
            stages,
            prefetch,
            registers,
            band: 1 << band,
            ..*selected.strategy()
        };
        let Ok(desc) = Desc::new(*device.target(), *selected.problem(), strategy) else { return Ok(()) };
        match Kernel::new(&device, &desc) {
            Err(ngenrs::Error::OutOfRegisters(_)) => {}
            made => made.and_then(|kernel| case.check(&kernel)).unwrap_or_else(|error| panic!("{error}\nwith {strategy}")),
        }
    }
}

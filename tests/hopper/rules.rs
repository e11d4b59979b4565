//! What the selector picks on Hopper, and what it and a launch plan refuse.

use crate::h100;
use ngenrs::DataType::{self, *};
use ngenrs::gemm::{
    Access, Argument, Call, Desc, MainLoop, Operand, Order, Placement, Problem, Sizes, Strategy, select,
};

fn row_major(input: DataType, output: DataType) -> Problem {
    let [a, b, c] = [input, input, output].map(|dtype| Operand::new(dtype, Order::RowMajor));
    Problem::new(a, b, c)
}

fn best(problem: &Problem, sizes: &Sizes) -> Strategy {
    select(&h100(), problem, sizes).unwrap()[0].strategy
}

fn call(sizes: Sizes) -> Call {
    let placement = Placement { offset: 0, buffer_bytes: 1 << 50, buffer_alignment: 256 };
    Call { sizes, alpha: 1.0, beta: 0.0, placements: [placement; 3] }
}

#[test]
fn a_large_product_gets_the_largest_tile_and_a_workspace() {
    let problem = row_major(Bf16, Bf16);
    let sizes = Sizes::dense(&problem, 4096, 4096, 4096);
    let desc = Desc::new(h100(), problem, best(&problem, &sizes)).unwrap();
    assert_eq!((desc.strategy().main_loop, desc.strategy().group_tile()), (MainLoop::Tma, [128, 256]));
    let plan = desc.plan(&call(sizes)).unwrap().unwrap();
    assert_eq!((plan.global, plan.local), ([132 * 384, 1, 1], [384, 1, 1]));
    assert_eq!(plan.arguments.last(), Some(&Argument::Workspace));
    assert_eq!(desc.driver_info().workspace_bytes, 132 * 3 * 128);
}

#[test]
fn a_short_product_builds_no_tensor_maps_and_is_spread_over_the_device() {
    let problem = row_major(F16, F16);
    for [m, n, k] in [[1, 4096, 4096], [16, 512, 11008], [200, 256, 8192]] {
        let sizes = Sizes::dense(&problem, m, n, k);
        let desc = Desc::new(h100(), problem, best(&problem, &sizes)).unwrap();
        let plan = desc.plan(&call(sizes)).unwrap().unwrap();
        assert_eq!(desc.strategy().main_loop, MainLoop::Async);
        assert!(plan.global[0] / plan.local[0] >= 64, "{}", desc.strategy());
    }
}

#[test]
fn every_selection_has_a_ring_for_a_caller_with_no_workspace_and_for_a_driver_with_48_kib() {
    for (input, output) in [(Bf16, Bf16), (F32, F32), (F64, F64), (S8, S32), (F8E4M3, F16)] {
        let problem = row_major(input, output);
        for [m, n, k] in [[4096, 4096, 4096], [1, 4096, 4096], [1001, 1001, 1001]] {
            let entries = select(&h100(), &problem, &Sizes::dense(&problem, m, n, k)).unwrap();
            let is_frugal = |desc: Desc| {
                let ptx = String::from_utf8(desc.generate().unwrap().bytes).unwrap();
                let declared = ptx.split_once(".shared .align").unwrap().1.split(['[', ']']).nth(1).unwrap();
                desc.driver_info().workspace_bytes == 0 && declared.parse::<u32>().unwrap() <= 48 << 10
            };
            let rings = entries.iter().rev().filter(|entry| entry.strategy.main_loop == MainLoop::Async);
            let mut descs = rings.map(|entry| Desc::new(h100(), problem, entry.strategy).unwrap());
            assert!(descs.any(is_frugal), "{input} {m}x{n}x{k}");
        }
    }
}

#[test]
fn an_odd_leading_dimension_slows_only_its_own_operand() {
    let problem = row_major(Bf16, Bf16);
    let sizes = Sizes { lda: 1025, ..Sizes::dense(&problem, 1024, 1024, 1024) };
    assert_eq!(best(&problem, &sizes).access, [Access::Element, Access::Block, Access::Block]);
}

#[test]
fn tma_reads_ragged_lines_but_does_not_write_them() {
    let problem = row_major(Bf16, Bf16);
    let whole = Sizes::dense(&problem, 4096, 4096, 4096);
    let ragged = Sizes { n: 4093, k: 4093, ..whole };
    assert_eq!(best(&problem, &ragged).access, [Access::Block, Access::Block, Access::Element]);
    let desc = Desc::new(h100(), problem, best(&problem, &whole)).unwrap();
    let message = desc.plan(&call(ragged)).unwrap_err().to_string();
    assert!(message.contains("needs C to have a contiguous extent that is a multiple of 16 bytes"), "{message}");
}

#[test]
fn no_grid_is_long_in_a_dimension_that_cannot_be() {
    let problem = row_major(F32, F32);
    let sizes = Sizes::dense(&problem, 1 << 28, 8, 8);
    let plan = Desc::new(h100(), problem, best(&problem, &sizes)).unwrap().plan(&call(sizes)).unwrap().unwrap();
    assert_eq!(plan.global[1..], [1, 1]);
}

#[test]
fn a_strategy_that_cannot_run_is_refused_by_its_rule() {
    let tma = "tma tile=16x256x64 group=8x1 stages=4 registers=168 persistent=132 access=block/block/block";
    let direct = "direct tile=32x32x32 group=2x2 registers=255 persistent=1000";
    let outcome = |input, text: &str| Desc::new(h100(), row_major(input, Bf16), text.parse().unwrap());
    assert!(outcome(Bf16, tma).is_ok() && outcome(Bf16, direct).is_ok());
    for (input, base, change, cause) in [
        (S8, tma, "", "128 or 256 bytes along k"),
        (S8, tma, "tile=16x96x128", "a power of two"),
        (F32, tma, "", "for f32 and f64 the tile"),
        (Bf16, tma, "stages=5", "226 KiB"),
        (Bf16, tma, "stages=1", "at least 2 stages"),
        (Bf16, tma, "tile=16x24x64", "multiple of 16"),
        (Bf16, tma, "group=6x1", "4, 8 or 12"),
        // setmaxnreg would give the consumers enough, but the assembler goes by the launch's.
        (Bf16, tma, "group=4x1 registers=128", "more registers"),
        (Bf16, tma, "registers=176", "than a multiprocessor has"),
        (Bf16, tma, "persistent=0", "persistent"),
        (Bf16, direct, "tile=8x32x32", "16 on the other"),
        (Bf16, direct, "tile=48x32x32", "powers of two"),
        (Bf16, direct, "tile=128x128x32", "more registers"),
        (Bf16, direct, "group=4x4", "than a multiprocessor has"),
        (Bf16, direct, "registers=256", "at most 255"),
        (Bf16, direct, "prefetch=1", "prefetch"),
    ] {
        let message = outcome(input, &format!("{base} {change}")).unwrap_err().to_string();
        assert!(message.split_once(": ").unwrap().1.contains(cause), "{message}");
    }
}

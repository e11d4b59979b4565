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
    let sizes = Sizes::dense(&problem, 8192, 8192, 8192);
    let desc = Desc::new(h100(), problem, best(&problem, &sizes)).unwrap();
    assert_eq!((desc.strategy().main_loop, desc.strategy().group_tile()), (MainLoop::Tma, [128, 256]));
    let plan = desc.plan(&call(sizes)).unwrap().unwrap();
    assert_eq!((plan.global, plan.local), ([132 * 384, 1, 1], [384, 1, 1]));
    assert_eq!(plan.arguments.last(), Some(&Argument::Workspace));
    assert_eq!(desc.driver_info().workspace_bytes, 132 * 3 * 128);
}

#[test]
fn a_skinny_product_is_spread_over_the_device() {
    let problem = row_major(F16, F16);
    let [_, width] = best(&problem, &Sizes::dense(&problem, 1, 4096, 4096)).group_tile();
    assert!(4096 / width >= 64, "{width}");
}

#[test]
fn an_odd_leading_dimension_keeps_only_its_own_operand_from_tma() {
    let problem = row_major(Bf16, Bf16);
    let sizes = Sizes { lda: 1025, ..Sizes::dense(&problem, 1024, 1024, 1024) };
    let strategy = best(&problem, &sizes);
    assert_eq!((strategy.main_loop, strategy.access), (MainLoop::Tma, [Access::Element, Access::Block, Access::Block]));
}

#[test]
fn tma_reads_ragged_lines_but_does_not_write_them() {
    let problem = row_major(Bf16, Bf16);
    let whole = Sizes::dense(&problem, 1024, 1024, 1024);
    let ragged = Sizes { n: 1021, k: 1021, ..whole };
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
        (S8, tma, "", "both run along k"),
        (Bf16, tma, "stages=5", "227 KiB"),
        (Bf16, tma, "stages=1", "at least 2 stages"),
        (Bf16, tma, "tile=16x24x64", "multiple of 16"),
        (Bf16, tma, "group=6x1", "4 or 8"),
        (Bf16, tma, "registers=128", "registers=168"),
        (Bf16, tma, "persistent=0", "persistent"),
        (Bf16, tma, "access=dword/block/block", "block access"),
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

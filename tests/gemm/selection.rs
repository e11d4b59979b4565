//! The selector, strategies as text, and the checks on a call.

use crate::case::{Case, cases, config, target};
use ngenrs::DataType::*;
use ngenrs::Error;
use ngenrs::gemm::{self, Call, Desc, Placement, Sizes, Strategy};
use proptest::prelude::*;

/// Every entry generates, and takes the sizes that it was selected for.
pub fn every_entry(product: &str) {
    let target = target(product);
    proptest!(config(20), |(case in cases(), scale in [0..9u32, 0..9u32, 0..9u32])| {
        let Sizes { m, n, k, .. } = case.sizes;
        let case = Case { sizes: Sizes::dense(&case.problem, m << scale[0], n << scale[1], k << scale[2]), ..case };
        let problem = case.call().specialize(case.problem);
        let entries = gemm::select(&target, &problem, &case.sizes).unwrap();
        prop_assert!(entries[..entries.len() - 1].is_sorted_by_key(|entry| entry.modelled_cycles));
        for entry in entries {
            prop_assert_eq!(entry.strategy.to_string().parse(), Ok(entry.strategy));
            let desc = Desc::new(target, problem, entry.strategy).unwrap();
            desc.generate().unwrap_or_else(|error| panic!("{error} with {}", entry.strategy));
            desc.plan(&case.call()).unwrap();
        }
    });
}

#[test]
fn the_large_bf16_loop_is_no_longer_than_onednns() {
    let listing = Case::plain([Bf16; 3], 4096, 4096, 4096).desc(&target("pvc")).listing().unwrap();
    let lines: Vec<&str> = listing.lines().collect();
    let first_dpas = lines.iter().position(|line| line.contains("dpas")).unwrap();
    let top = lines[..first_dpas].iter().rposition(|line| line.ends_with(':')).unwrap();
    let jump_back = format!("jmpi {}", lines[top].trim_end_matches(':'));
    let body = &lines[top + 1..=lines.iter().rposition(|line| line.contains(&jump_back)).unwrap()];
    let dpas = body.iter().filter(|line| line.contains("dpas.8x8")).count();
    assert!(
        dpas >= 32 && body.len() * 32 <= 58 * dpas,
        "{} instructions for {dpas} DPAS:\n{}",
        body.len(),
        body.join("\n")
    );
}

#[test]
fn a_bad_strategy_names_its_fault() {
    let problem = Case::plain([F16; 3], 0, 0, 0).problem;
    let faults = [
        ("", "must start with"),
        ("direct", "tile must be from 1 to 256"),
        ("direct tile=8x16", "'tile=8x16' is not one of"),
        ("direct tile=8x16x16 colour=red", "'colour=red' is not one of"),
        ("direct tile=8x24x16", "powers of two"),
        ("direct tile=8x16x8", "k is too short"),
        ("direct tile=8x16x16 registers=200", "no register file of that size"),
        ("direct tile=8x16x16 registers=256 group=8x8", "more threads than a core"),
        ("slm tile=8x16x16", "2 stages"),
        ("slm tile=8x16x16 stages=2 group=4x8", "share of A and of B must fill a register"),
        ("tma tile=8x16x16", "only the direct"),
        ("direct tile=64x64x16", "more than 128 registers"),
    ];
    for (text, cause) in faults {
        let made =
            text.parse::<Strategy>().and_then(|strategy| Desc::new(target("bmg"), problem, strategy)?.generate());
        let message = made.expect_err(text).to_string();
        assert!(message.contains(cause), "'{text}' gave: {message}");
    }
}

#[test]
fn a_call_that_a_kernel_cannot_take_names_its_fault() {
    let case = Case::plain([F16; 3], 64, 128, 256);
    let (desc, good) = (case.desc(&target("bmg")), case.call());
    let sized = |sizes| Call { sizes, ..good };
    let with_b = |b| Call { placements: [good.placements[0], b, good.placements[2]], ..good };
    let faults = [
        (sized(Sizes { n: -1, ..good.sizes }), "n is -1, but a size cannot be negative"),
        (sized(Sizes { lda: 100, ..good.sizes }), "lda is 100 elements, but A is row-major and has 256 columns"),
        (sized(Sizes { ldc: i64::MAX, ..good.sizes }), "C spans more than 2^56 bytes"),
        (sized(Sizes { ldb: 129, ..good.sizes }), "needs B to have a leading dimension that is a multiple of 16"),
        (
            with_b(Placement { offset: 1, ..good.placements[1] }),
            "B is aligned to 2 bytes, but the kernel was made for 64",
        ),
        (with_b(Placement { offset: -32, ..good.placements[1] }), "B's offset is -32"),
        (with_b(Placement { buffer_bytes: 65535, ..good.placements[1] }), "B's buffer has 65535 bytes"),
        (Call { beta: 0.5, ..good }, "beta is 0.5, but the kernel was made for beta = 0"),
    ];
    for (call, cause) in faults {
        let outcome = desc.plan(&call);
        assert!(matches!(&outcome, Err(Error::Invalid(message)) if message.contains(cause)), "{cause}: {outcome:?}");
    }
    assert_eq!(desc.plan(&sized(Sizes { m: 0, ..good.sizes })), Ok(None));
}

/// Those that were chosen for these layers took twice as long on an H100 as one whose work-groups keep in step.
#[test]
fn a_long_layer_on_hopper_is_not_staggered_along_k() {
    for m in [280, 589] {
        let mut case = Case::plain([Bf16; 3], m, 3584, 10752);
        case.problem.b.order = gemm::Order::ColMajor;
        let sizes = Sizes::dense(&case.problem, m, 3584, 10752);
        let strategy = *Case { sizes, ..case }.desc(&target("h100")).strategy();
        let [height, width] = strategy.group_tile();
        let tiles = (m as u32).div_ceil(height) * 3584u32.div_ceil(width);
        let run = (tiles % strategy.persistent * strategy.split).div_ceil(strategy.persistent);
        assert!(run <= 1 || run == strategy.split, "{strategy} gives runs of {run} pieces");
    }
}

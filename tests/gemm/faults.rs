//! A damaged kernel makes the simulator stop and name the instruction, so a passing test means something.

use crate::case::{Case, simulator};
use crate::oracles::code_range;
use ngenrs::DataType::*;
use ngenrs::runtime::Kernel;
use ngenrs::{Error, gemm::Desc};

const PRODUCTS: [&str; 2] = ["pvc", "bmg"];
const SWSB_BITS: u128 = 0x3ff << 8;

/// Runs `case` after `damage` has changed the first instruction whose text `is_victim` accepts, and returns the report.
fn report(
    product: &str,
    case: &Case,
    strategy: &str,
    is_victim: impl Fn(&str) -> bool,
    damage: impl Fn(u128) -> u128,
) -> String {
    let device = simulator(product);
    let desc = Desc::new(*device.target(), case.problem, strategy.parse().unwrap()).unwrap();
    case.check(&Kernel::new(&device, &desc).unwrap()).unwrap();

    let (mut binary, listing) = (desc.generate().unwrap(), desc.listing().unwrap());
    let lines = || listing.lines().filter(|line| !line.ends_with(':'));
    let before = lines().take(lines().position(is_victim).expect("no such instruction"));
    let at = code_range(&binary.bytes).start
        + before.map(|line| if line.contains("Compacted") { 8 } else { 16 }).sum::<usize>();
    let bytes: &mut [u8; 16] = binary.bytes[at..].first_chunk_mut().unwrap();
    *bytes = damage(u128::from_le_bytes(*bytes)).to_le_bytes();
    match case.check(&Kernel::from_binary(&device, &desc, binary).unwrap()) {
        Err(Error::Fault(report)) => report.to_lowercase(),
        other => panic!("the simulator gave {other:?}"),
    }
}

fn assert_names(report: &str, words: &[&str]) {
    assert!(words.iter().all(|word| report.contains(word)), "{words:?} are not all in: {report}");
}

const BLOCKS: &str = "direct tile=16x32x32 stages=1 access=block/block/block";
const LANES: &str = "direct tile=2x32x16";

#[test]
fn a_removed_scoreboard_annotation_stops_the_simulator() {
    let case = Case::plain([Bf16; 3], 16, 32, 128);
    for product in PRODUCTS {
        // A load's result, a DPAS's sources, and an in-order result.
        for (opcode, wait) in [("dpas", ".dst}"), ("", ".src}"), ("cmp", "@1}")] {
            let is_victim = |line: &str| line.contains(opcode) && line.ends_with(wait) && !line.contains("jmpi");
            let report = report(product, &case, BLOCKS, is_victim, |bits| bits & !SWSB_BITS);
            assert_names(&report, &["gemm_kernel", "scoreboard"]);
        }
    }
}

#[test]
fn a_moved_address_stops_the_simulator() {
    for product in PRODUCTS {
        // The third argument of the first `mad` is the element size, by which the matrix's width is scaled.
        let widen = |bits: u128| bits + (2 << 112);
        let report_2d =
            report(product, &Case::plain([Bf16; 3], 16, 32, 128), BLOCKS, |line| line.contains("mad"), widen);
        assert_names(&report_2d, &["2d block", "send"]);

        // One more in the shift that turns ldb into bytes moves B's later rows out of its buffer.
        let is_scaling = |line: &str| line.contains("shl (1|") && line.contains(" r1.7<0;1,0>:uq");
        let double = |bits: u128| bits + (0x1_0001 << 96);
        let report_lanes = report(product, &Case::plain([Bf16; 3], 2, 32, 16), LANES, is_scaling, double);
        assert_names(&report_lanes, &["out of bounds", "send"]);
    }
}

#[test]
fn a_read_of_an_unwritten_register_stops_the_simulator() {
    for product in PRODUCTS {
        let is_clearing = |line: &str| line.contains("mov (32") && line.contains(" 0x0:ud");
        let to_null = |bits: u128| bits & !(0xfffc << 48);
        let report = report(product, &Case::plain([Bf16; 3], 16, 32, 128), BLOCKS, is_clearing, to_null);
        assert_names(&report, &["uninitialized", "dpas"]);
    }
}

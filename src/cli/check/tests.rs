//! The check must pass honest f32 arithmetic, and fail each kind of fault that a kernel may have.

use super::find_errors;
use crate::data::{self, Stored, element};
use crate::mapping::Gemm;
use crate::matmul::{DST, Matmul, SRC, WEI};
use crate::script::{self, Origin, Word};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    None,
    LostLastTerm,
    RepeatedFirstTerm,
    InputsCutToTf32,
    SumKeptInF16,
    SumOfIntegersInF32,
    TiesAwayFromZero,
    OldDstIgnored,
    OneElementUnwritten,
}

/// What the check says of a plain loop that has `fault`.
fn verdict(line: &str, fault: Fault) -> Option<String> {
    let words: Vec<_> = line.split(' ').map(|text| Word { text: text.into(), origin: Origin::CommandLine }).collect();
    let matmul = Matmul::parse(&script::read(&words, "C").unwrap()[0]).unwrap();
    let gemm = Gemm::of(&matmul).unwrap();
    let inputs = data::inputs(&matmul, &gemm, None).unwrap();
    let (types, [alpha, beta]) = (gemm.types(), gemm.factors.scalars().unwrap());
    let (elements, n, k) = (matmul.tensors[DST].elements(), gemm.sizes.n as usize, matmul.k());

    let input = |role: usize, index| match inputs[role].get(index) {
        value if fault == Fault::InputsCutToTf32 => f32::from_bits((value as f32).to_bits() & !0x1fff).into(),
        value => value,
    };
    let mut result = Stored::zeros(types[DST], elements).unwrap();
    for index in 0..elements {
        let steps =
            (0..k - usize::from(fault == Fault::LostLastTerm)).chain((fault == Fault::RepeatedFirstTerm).then_some(0));
        let sum = steps.fold(0.0, |sum, step| {
            let sum = sum + input(SRC, index / n * k + step) * input(WEI, step * n + index % n);
            match fault {
                Fault::SumKeptInF16 => element::round(ngenrs::DataType::F16, sum),
                Fault::SumOfIntegersInF32 => f64::from(sum as f32),
                _ => element::round(gemm.problem.accumulator_type(), sum),
            }
        });
        let old = inputs[DST].get(index);
        let value = match fault {
            Fault::OneElementUnwritten if index == elements - 1 => old,
            _ if beta != 0.0 && fault != Fault::OldDstIgnored => (alpha * sum as f32 + beta * old as f32).into(),
            _ if alpha != 1.0 => (alpha * sum as f32).into(),
            _ => sum,
        };
        let value = if fault == Fault::TiesAwayFromZero { value.round() } else { value };
        result.set(index, element::round(types[DST], value));
    }
    find_errors(&matmul, &gemm, &inputs, &[], &result, drop)
}

fn assert_caught(line: &str, faults: &[Fault]) {
    assert_eq!(verdict(line, Fault::None), None, "{line}");
    for &fault in faults {
        assert!(verdict(line, fault).is_some(), "{fault:?} passes on {line}");
    }
}

#[test]
fn a_lost_or_repeated_term_shows_for_every_type_and_depth() {
    for types in ["f32", "f16", "bf16", "f16:f16:s8", "u8:s8:s32", "s8:s8:s8", "u8:u8:u8", "u8:s8:f16"] {
        for k in [1, 7, 300, 8192] {
            let faults = [Fault::LostLastTerm, Fault::RepeatedFirstTerm, Fault::OneElementUnwritten];
            assert_caught(&format!("--dt={types} 24x{k}:{k}x3"), &faults[..if k < 8192 { 3 } else { 1 }]);
        }
    }
    assert_caught("--dt=f32 1x3000000:3000000x1", &[Fault::LostLastTerm]);
}

#[test]
fn lost_precision_shows() {
    assert_caught("--dt=f32 8x1000:1000x8", &[Fault::InputsCutToTf32, Fault::SumKeptInF16]);
    assert_caught("--dt=f16 8x1000:1000x8", &[Fault::SumKeptInF16]);
    assert_caught("--dt=u8:u8:s32 4x4000:4000x4", &[Fault::SumOfIntegersInF32]);
}

#[test]
fn a_wrong_epilogue_shows() {
    assert_caught("--dt=s8:s8:s8 --attr-scales=src:common:0.5 9x20:20x9", &[Fault::TiesAwayFromZero]);
    for types in ["f32", "bf16", "s8:s8:s8", "u8:s8:s32"] {
        let line = format!("--dt={types} --attr-scales=wei:common:0.7+dst:common:3 --attr-post-ops=sum:0.3 9x20:20x9");
        assert_caught(&line, &[Fault::OldDstIgnored, Fault::LostLastTerm]);
    }
}

#[test]
fn a_missing_reordered_or_rough_post_op_shows() {
    use super::definitions::eltwise;
    use ngenrs::ops::Function::{GeluErf, GeluTanh};
    let line = "--bia-dt=f32 --attr-post-ops=gelu_erf 9x1:1x9";
    let words: Vec<_> = line.split(' ').map(|text| Word { text: text.into(), origin: Origin::CommandLine }).collect();
    let matmul = Matmul::parse(&script::read(&words, "C").unwrap()[0]).unwrap();
    let gemm = Gemm::of(&matmul).unwrap();
    let inputs = data::inputs(&matmul, &gemm, None).unwrap();
    let bias = data::operands::values(&data::operands::place(&matmul, &gemm), None).unwrap();
    let passes = |kernel: &dyn Fn(f64, [f64; 2]) -> f64| {
        let mut result = Stored::zeros(gemm.types()[DST], 81).unwrap();
        for (row, col) in (0..81).map(|index| (index / 9, index % 9)) {
            let product = inputs[SRC].get(row) * inputs[WEI].get(col);
            result.set(9 * row + col, kernel(product, [row, col].map(|index| bias[0].get(index))));
        }
        find_errors(&matmul, &gemm, &inputs, &bias, &result, drop).is_none()
    };
    assert!(passes(&|x, [_, bias]| eltwise(GeluErf, x + bias, 0.0, 0.0)));
    assert!(!passes(&|x, [_, bias]| x + bias));
    assert!(!passes(&|x, [_, bias]| eltwise(GeluErf, x, 0.0, 0.0) + bias));
    assert!(!passes(&|x, [transposed, _]| eltwise(GeluErf, x + transposed, 0.0, 0.0)));
    assert!(!passes(&|x, [_, bias]| eltwise(GeluTanh, x + bias, 0.0, 0.0)));
}

#[test]
fn blocks_cover_a_result_larger_than_one() {
    let message = verdict("513x2:2x515", Fault::OneElementUnwritten).unwrap();
    assert!(message.starts_with("1 of 264195 elements are wrong: dst[512, 514] is NaN"), "{message}");
}

//! The check must pass honest f32 arithmetic, and fail each kind of fault that a kernel may have.

use super::definitions::eltwise;
use super::find_errors;
use crate::data::{self, Format, Stored, Values, binade};
use crate::matmul::{DST, Kind, Matmul, PostOp, Recipe, SRC, WEI};
use crate::script::{self, Origin, Word};
use Fault::*;
use ngenrs::DataType;
use ngenrs::ops::Function;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    Honest,
    LostLastTerm,
    RepeatedFirstTerm,
    InputsCutToTf32,
    SumKeptInF16,
    SumKeptInF32,
    TiesAwayFromZero,
    OneElementUnwritten,
    OldDstIgnored,
    Ignored(Kind),
    /// The last element of each group along k takes the next group's value.
    ReadEarly(Kind),
    ScalesCutToOneBit,
    NibblesSwapped,
    BiasAfterPostOps,
    RoughGelu,
    RoundedToNearest,
    Truncated,
    ScaleOfHalfTheGroup,
    ScaleDoubled,
}

/// A plain loop over a problem of two axes.
struct Kernel {
    matmul: Matmul,
    values: Vec<Values>,
    fault: Fault,
}

impl Kernel {
    fn side(&self, kind: Kind, mut place: [usize; 2]) -> Option<f64> {
        let index = self.matmul.find(kind).filter(|_| self.fault != Ignored(kind))?;
        let companion = &self.matmul.companions[index];
        if self.fault == ReadEarly(kind) {
            place[1 - kind.role()] = (place[1 - kind.role()] + 1).min(self.matmul.k() - 1);
        }
        let [row, column] = [0, 1].map(|axis| place[axis].checked_div(companion.group[axis]).unwrap_or(0));
        let value = self.values[3 + index].get(row * companion.tensor.shape[1] + column);
        Some(if self.fault == ScalesCutToOneBit && matches!(kind, Kind::Scales(_)) { binade(value) } else { value })
    }

    fn term(&self, role: usize, place: [usize; 2]) -> f64 {
        let swap = usize::from(self.fault == NibblesSwapped && role == WEI);
        let value = self.values[role].get((place[0] * self.matmul.tensors[role].shape[1] + place[1]) ^ swap);
        let value = if self.fault == InputsCutToTf32 {
            f32::from_bits((value as f32).to_bits() & !0x1fff).into()
        } else {
            value
        };
        let scale = self.side(Kind::Scales(role), place).filter(|_| self.matmul.scales_along_k(role));
        let term = (value - self.side(Kind::ZeroPoints(role), place).unwrap_or(0.0)) * scale.unwrap_or(1.0);
        // Weights are decompressed to the type of src.
        match self.matmul.types()[SRC] {
            half @ (DataType::F16 | DataType::Bf16) => Format::of(half).round(term),
            _ => term,
        }
    }

    /// Before dst's scale.
    fn element(&self, row: usize, column: usize) -> f64 {
        let (matmul, fault, [_, n, k]) = (&self.matmul, self.fault, self.matmul.extents());
        let is_wide =
            fault != SumKeptInF32 && (matmul.types()[SRC] == DataType::F64 || data::sizing::sums_integers(matmul));
        let kept = Format::of(if fault == SumKeptInF16 {
            DataType::F16
        } else if is_wide {
            DataType::F64
        } else {
            DataType::F32
        });
        let steps = (0..k - usize::from(fault == LostLastTerm)).chain((fault == RepeatedFirstTerm).then_some(0));
        let mut x =
            steps.fold(0.0, |sum, at| kept.round(sum + self.term(SRC, [row, at]) * self.term(WEI, [at, column])));
        let single = |x: f64| f64::from(x as f32);
        for (role, place) in [(SRC, [row, 0]), (WEI, [0, column])] {
            let scale = self.side(Kind::Scales(role), place).filter(|_| !matmul.scales_along_k(role));
            x = scale.map_or(x, |scale| single(single(x) * scale));
        }
        let add_bias = |x| self.side(Kind::Bias, [row, column]).map_or(x, |bias| single(x + bias));
        let x =
            matmul.post_ops.iter().fold(
                if fault == BiasAfterPostOps { x } else { add_bias(x) },
                |x, step| match step {
                    PostOp::Sum(_) if fault == OldDstIgnored => x,
                    PostOp::Sum(sum) => single(x + f64::from(sum.scale) * self.values[DST].get(row * n + column)),
                    _ => single(eltwise(
                        if fault == RoughGelu { Function::GeluTanh } else { Function::GeluErf },
                        x,
                        0.0,
                        0.0,
                    )),
                },
            );
        if fault == BiasAfterPostOps { add_bias(x) } else { x }
    }

    fn compute_scales(&mut self, elements: &[f64]) {
        let Some((recipe, index)) = self.matmul.recipe.zip(self.matmul.find(Kind::Scales(DST))) else { return };
        let (scales, most) = (&self.matmul.companions[index], Format::of(self.matmul.types()[DST]).range[1]);
        let mut stored = Stored::new(scales.tensor.dtype, scales.tensor.elements()).unwrap();
        for (place, group) in elements.chunks(scales.group[1]).enumerate() {
            let seen = &group[..group.len() >> u8::from(self.fault == ScaleOfHalfTheGroup)];
            let greatest = seen.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
            let scale = if recipe == Recipe::Mx { binade(greatest) / binade(most) } else { greatest / most };
            stored.set(place, if self.fault == ScaleDoubled { 2.0 * scale } else { scale });
        }
        self.values[3 + index] = Values::Stored(stored);
    }

    fn run(&mut self) -> Values {
        let ([m, n, _], dtype) = (self.matmul.extents(), self.matmul.types()[DST]);
        let elements: Vec<_> = (0..m * n).map(|index| self.element(index / n, index % n)).collect();
        self.compute_scales(&elements);
        let (mut result, format, mut rng) =
            (Stored::new(dtype, m * n).unwrap(), Format::of(dtype), fastrand::Rng::with_seed(1));
        for (index, x) in elements.into_iter().enumerate() {
            let side = |kind| self.side(kind, [index / n, index % n]);
            let x = side(Kind::Scales(DST)).map_or(x, |scale| f64::from(x as f32 / scale as f32));
            let x = x + side(Kind::ZeroPoints(DST)).unwrap_or(0.0);
            let toward_zero = |bias: f64| ((x.abs() / format.step(x) + bias).floor() * format.step(x)).copysign(x);
            let x = match self.fault {
                OneElementUnwritten if index == m * n - 1 => self.values[DST].get(index),
                TiesAwayFromZero => toward_zero(0.5),
                Truncated => toward_zero(0.0),
                Honest if self.matmul.modes.rounding_seed.is_some() => toward_zero(rng.f64()),
                _ if self.matmul.recipe.is_some() => x.clamp(format.range[0], format.range[1]),
                _ => x,
            };
            result.set(index, x);
        }
        Values::Stored(result)
    }
}

/// What the check says of a kernel that has `fault`.
fn verdict(line: &str, fault: Fault) -> Option<String> {
    let words: Vec<_> = line.split(' ').map(|text| Word { text: text.into(), origin: Origin::CommandLine }).collect();
    let matmul = Matmul::parse(&script::read(&words, "C").unwrap()[0]).unwrap();
    let mut kernel = Kernel { values: data::before(&matmul, None).unwrap(), matmul, fault };
    let result = kernel.run();
    find_errors(&kernel.matmul, &kernel.values, &result, drop)
}

fn assert_caught(line: &str, faults: &[Fault]) {
    assert_eq!(verdict(line, Honest), None, "{line}");
    for &fault in faults {
        assert!(verdict(line, fault).is_some(), "{fault:?} passes on {line}");
    }
}

#[test]
fn a_lost_or_repeated_term_shows_for_every_type_and_depth() {
    let all = "f64 f32 f16 bf16 f16:f16:s8 u8:s8:s32 s8:s8:s8 u8:u8:u8 u8:s8:f16 f8_e5m2:f8_e4m3:f32 f8_e4m3 \
               f4_e2m1:f4_e3m0:bf16 f4_e2m1 f16:u4:f16 bf16:s8:bf16 f32:s4:s8 s8:u4:f16";
    for types in all.split(' ') {
        for k in [1, 7, 300, 8192] {
            let faults = [LostLastTerm, RepeatedFirstTerm, OneElementUnwritten];
            let count = if k < 8192 && types != "f4_e2m1" { 3 } else { 1 };
            assert_caught(&format!("--dt={types} 24x{k}:{k}x8"), &faults[..count]);
        }
    }
    assert_caught("--dt=f32 1x3000000:3000000x1", &[LostLastTerm]);
}

#[test]
fn lost_precision_shows() {
    assert_caught("--dt=f32 8x1000:1000x8", &[InputsCutToTf32, SumKeptInF16]);
    assert_caught("--dt=f32 --attr-fpmath=bf16 8x1000:1000x8", &[SumKeptInF16]);
    assert_caught("--dt=f16 8x1000:1000x8", &[SumKeptInF16]);
    assert_caught("--dt=f8_e4m3:f8_e4m3:f32 8x1000:1000x8", &[SumKeptInF16]);
    assert_caught("--dt=f64 8x1000:1000x8", &[SumKeptInF32]);
    assert_caught("--dt=u8:u8:s32 4x4000:4000x4", &[SumKeptInF32]);
    assert_eq!(verdict("--dt=f32 --attr-fpmath=tf32 8x1000:1000x8", InputsCutToTf32), None);
}

#[test]
fn a_scale_or_zero_point_that_is_missed_or_misplaced_shows() {
    let sides = [Kind::Scales(WEI), Kind::ZeroPoints(WEI)];
    for (types, k) in
        [("f16:u4:f16", 256), ("bf16:s4:bf16", 4096), ("f16:u8:f16", 4096), ("s8:u4:f32", 256), ("s8:s8:f16", 10240)]
    {
        let line = format!("--dt={types} --attr-scales=wei:3:f16:128x1 --attr-zero-points=wei:3:s8:64x1 6x{k}:{k}x16");
        assert_caught(&line, &[sides.map(Ignored), sides.map(ReadEarly), [LostLastTerm, NibblesSwapped]].concat());
    }
    assert_caught("--dt=bf16:s4:bf16 --attr-scales=wei:3:bf16:32x1 6x64:64x16", &[ScalesCutToOneBit]);
    let mx = "--dt=f4_e2m1:f4_e2m1:f32 --attr-scales=src:per_tensor:e8m0:1x32+wei:per_tensor:e8m0:32x1 6x128:128x16";
    assert_caught(mx, &[ReadEarly(Kind::Scales(SRC)), ReadEarly(Kind::Scales(WEI))]);

    let line = "--dt=u8:s8:s8 --bia-dt=f32 --attr-scales=src:common:0.25+wei:per_oc+dst:per_oc \
                --attr-zero-points=src:common:1+wei:common:-1+dst:common:2 20x100:100x20";
    let all = [SRC, WEI, DST].map(|role| [Kind::Scales(role), Kind::ZeroPoints(role)].map(Ignored)).concat();
    assert_caught(line, &[&all[..], &[Ignored(Kind::Bias), ScalesCutToOneBit]].concat());
}

#[test]
fn a_wrong_epilogue_shows() {
    assert_caught("--dt=s8:s8:s8 --attr-scales=src:common:0.5 9x20:20x9", &[TiesAwayFromZero]);
    assert_caught("--dt=f8_e5m2 30x4:4x30", &[TiesAwayFromZero, Truncated]);
    for types in ["f32", "bf16", "s8:s8:s8", "u8:s8:s32"] {
        let line = format!("--dt={types} --attr-scales=wei:common:0.7+dst:common:3 --attr-post-ops=sum:0.3 9x20:20x9");
        assert_caught(&line, &[OldDstIgnored, LostLastTerm]);
    }
    assert_caught("--bia-dt=f32 --attr-post-ops=gelu_erf 9x1:1x9", &[Ignored(Kind::Bias), BiasAfterPostOps, RoughGelu]);
}

#[test]
fn stochastic_rounding_must_be_fair() {
    for types in ["f8_e5m2", "f8_e4m3", "bf16"] {
        let line = format!("--dt={types} --attr-rounding-mode=dst:stochastic 40x30:30x40");
        assert_caught(&line, &[RoundedToNearest, Truncated, LostLastTerm]);
    }
}

#[test]
fn wrong_computed_scales_show() {
    for (types, scales) in [("f4_e2m1", "mx:e8m0:1x32"), ("f8_e4m3", "mx"), ("f4_e2m1", "dynamic_fp:f8_e4m3:1x16")] {
        let line = format!("--dt={types} --attr-scales=dst:{scales} 20x64:64x64");
        assert_caught(&line, &[ScaleOfHalfTheGroup, ScaleDoubled, Ignored(Kind::Scales(DST)), LostLastTerm]);
    }
}

#[test]
fn blocks_cover_a_result_larger_than_one() {
    let message = verdict("513x2:2x515", OneElementUnwritten).unwrap();
    assert!(message.starts_with("1 of 264195 elements are wrong: dst[512, 514] is NaN"), "{message}");
}

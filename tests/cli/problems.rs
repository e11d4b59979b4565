//! Which problems run, and what is said of those that do not.

use crate::{Folder, Outcome, matmul};

#[test]
fn types_layouts_and_factors_pass_on_both_generations() {
    for device in ["sim:xehpc", "sim:xe2"] {
        let run = |line: &str| matmul(&format!("--device={device} {line}"));
        run("--dt=f32,f16,bf16:bf16:f32,u8:s8:s32 --stag=ab,ba --wtag=ab,ba --dtag=ab,ba 19x70:70x33")
            .assert_all(32, "passed");
        run("--dt=f16,f16:f16:s8,s8:s8:s8,u8:u8:u8,u8:s8:bf16,s8:u8:s32 --attr-post-ops=,sum,sum:-0.3 \
             --attr-scales=,src:common:0.25+wei:host_scalar:0.3:f16+dst:common:3 17x64:64x32")
        .assert_all(36, "passed");
        run("--dt=f16,s8:s8:s32 --offsets=1:3:5,64:0: --strides=,80x1:1x71:1x30 9x64:64x40").assert_all(8, "passed");
    }
}

#[test]
fn empty_and_single_axes_pass() {
    let shapes = "0x5:5x3 3x5:5x0 3x0:0x4 1x1:1x1 1x40:40x1 40x1:1x40 1x9:9x40 40x9:9x1 0x2x3:0x3x4 2x3x0:1x0x4";
    matmul(&format!("--dt=f32,bf16 --attr-post-ops=,sum:2 --stag=abx,aby {shapes}")).assert_all(80, "passed");
}

#[test]
fn batches_that_form_one_matrix_pass() {
    let lines = [
        "1x1x5x6:1x1x6x7:1x1x5x7",
        "3x5x6:1x6x7",
        "2x3x5x6:1x1x6x7",
        "--stag=bac --dtag=bac 3x5x6:1x6x7",
        "--stag=cab --wtag=acb --dtag=cab 3x5x6:1x6x7",
        "--strides=40x8x1::45x9x1 3x5x6:1x6x7",
        "--wtag=acb 1x1x6:3x6x7",
        "--wtag=acbd --dtag=acbd 2x1x5x6:1x3x6x7",
        "--strides=0x1:: 1x6:6x7",
        "--stag=nc --wtag=io --dtag=abcd --runtime_dims_masks=3:3 --attr-fpmath=tf32 --bia-dt=undef 5x6:6x7",
    ];
    matmul(&lines.map(|line| format!("--reset {line} ")).concat()).assert_all(lines.len(), "passed");
}

#[test]
fn padding_costs_no_memory() {
    matmul("--dt=f16 --strides=::1100000000x1 --attr-post-ops=sum 3x64:64x32").assert_all(1, "passed");
}

#[test]
fn what_cannot_run_is_named() {
    let cases = [
        ("--dt=f16:s4:f16 2x2:2x2", "wei of type s4"),
        ("--dt=f16:s8:f16 2x2:2x2", "f16:s8:f16"),
        ("--attr-scales=wei:per_ocic:f16:2x1 2x2:2x2", "wei scales with the policy per_ocic"),
        ("--attr-scales=dst:common:2:e8m0 2x2:2x2", "dst scales of type e8m0"),
        ("--attr-zero-points=src:common:1 --bia-dt=s4 2x2:2x2", "bias of type s4; zero points"),
        ("--attr-precomputed-reductions=src:per_tensor:s32:1x2 2x2:2x2", "precomputed reductions"),
        ("--attr-acc-mode=f16 2x2:2x2", "accumulation in f16"),
        ("--attr-rounding-mode=dst:stochastic 2x2:2x2", "stochastic rounding"),
        ("--attr-dropout=0.5:1 2x2:2x2", "dropout"),
        ("--encoding=csr+0.9:: 2x2:2x2", "sparse"),
        ("--grouped=0:2:1+1 2x2:2x2x2", "grouped"),
        ("--dtag=AB16b16a 2x2:2x2", "blocked"),
        ("2x3x4:2x4x5", "batches with different weights"),
        ("--stag=bac 2x3x4:1x4x5", "batches whose strides"),
        ("--strides=8x2:: 2x3:3x4", "src with no contiguous"),
        ("--strides=:0x1: 2x3:3x4", "wei with a stride of 0"),
        ("--device=sim:hopper 2x2:2x2", "hopper"),
        ("3000000000x1:1x1", "the limit is"),
        ("100000000x1000000:1000000x1", "MiB is available"),
    ];
    for (line, cause) in cases {
        matmul(line).assert_refused("unsupported", cause);
    }
}

#[test]
fn what_makes_no_sense_is_invalid() {
    let cases = [
        ("2x3", "not a problem of the form"),
        ("2x-3:3x4", "-3 is negative"),
        ("2x3.5:3x4", "'3.5' is not a whole number"),
        ("99999999999999999999x3:3x4", "more than 2^56"),
        ("4000000000x4000000000:4000000000x1", "more than 2^56 elements"),
        ("2x3:1x3x4", "src has 2 axes, but wei has 3"),
        ("2x3x4:3x4x5", "batch axis 0"),
        ("2x3:3x4:2x5", "the product is 2x4"),
        ("--dt=f16:f32 2x2:2x2", "one type, or three"),
        ("--stag=ab 1x2x2:1x2x2", "each of the problem's 3 axes once"),
        ("--wtag=rows 2x2:2x2", "not a format tag"),
        ("--strides=2x1:: 4x3:3x2", "src's elements overlap"),
        ("--strides=::0x1 4x3:3x2", "dst's elements overlap"),
        ("--strides=3x1:: --stag=ba 4x3:3x2", "its tag or its strides"),
        ("--strides=1:: 4x3:3x2", "2 axes, but 1 strides"),
        ("--offsets=1:2 2x2:2x2", "three fields"),
        ("--offsets=0:-1:0 2x2:2x2", "negative"),
        ("--attr-scales=src:common 2x2:2x2", "needs a value"),
        ("--attr-scales=src:common:2+src0:common:3 2x2:2x2", "src is given twice"),
        ("--attr-scales=dst:common:0 2x2:2x2", "dst's scale is 0"),
        ("--attr-post-ops=sum:nan 2x2:2x2", "not a finite number"),
        ("--attr-post-ops=rellu 2x2:2x2", "'rellu' is not a post-op"),
    ];
    for (line, cause) in cases {
        matmul(line).assert_refused("invalid", cause);
    }
}

#[test]
fn each_mode_reports_its_figures() {
    // Mode I allocates nothing, or this would not fit.
    let created = matmul("--mode=I --repeat=3 --dt=bf16 500000x1000000:1000000x500000");
    created.assert_all(1, "created");
    let created = &created.objects()[0];
    let figure = |key: &str| created[key].as_f64().unwrap();
    assert!(0.0 < figure("generate_us") && figure("generate_us") < figure("create_us"));
    assert!(0.0 < figure("instructions") && 8.0 * figure("instructions") <= figure("code_bytes"));
    assert_eq!(created["device"], "sim:xe2");

    let measured = matmul("--mode=P --dt=f16 32x64:64x32 32x6400:6400x32");
    measured.assert_all(2, "passed");
    let [short, long] = [0, 1].map(|index| measured.objects()[index]["executed_instructions"].as_u64().unwrap());
    assert!(0 < short && short < long);
}

#[test]
fn a_listed_strategy_can_be_chosen() {
    let listed = matmul("--mode=I --list-strategies --dt=f16 40x64:64x64").objects().remove(0);
    let last = listed["strategies"].as_array().unwrap().last().unwrap()["strategy"].as_str().unwrap();
    assert_ne!(listed["strategy"], last);
    let folder = Folder::new();
    let chosen =
        Outcome::of(folder.command("matmul --json --device=sim:xe2 --dt=f16 40x64:64x64 --strategy").arg(last));
    chosen.assert_all(1, "passed");
    assert_eq!(chosen.column("strategy"), [last]);
}

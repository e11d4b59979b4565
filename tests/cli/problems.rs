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
fn batches_pass_in_any_layout() {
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
        "--stag=bac --wtag=cab 2x3x4:2x4x5",
        "2x1x3x2x4x5:1x3x3x1x5x6",
        "2x3x2x2x2x1x4x5:2x3x2x2x1x3x5x6",
        "--strides=0x6x1:0x7x1: 3x5x6:3x6x7",
        "--stag=bca --wtag=cba --dtag=bca 3x5x6:3x6x7",
        "--strides=8x2:15x3:20x2 2x3:3x4",
        "--stag=nc --wtag=io --dtag=abcd --runtime_dims_masks=3:3 --attr-fpmath=tf32 --bia-dt=undef 5x6:6x7",
    ];
    matmul(&lines.map(|line| format!("--reset {line} ")).concat()).assert_all(lines.len(), "passed");
}

#[test]
fn a_kernel_for_sizes_that_only_the_launch_knows_takes_any() {
    let shapes = "1x1x1:1x1x1 3x10x30:3x30x1 2x64x128:2x128x96 1x33x7:1x7x200";
    let open = matmul(&format!("--dt=f16 --stag=abc --wtag=acb --dtag=abc --runtime_dims_masks=7:7 {shapes}"));
    open.assert_all(4, "passed");
    assert!(open.column("kernel").iter().all(|kernel| *kernel == open.column("kernel")[0]));
    let masks = "--runtime_dims_masks=1:1,2:0,4:2,0:4,6:2,2:4";
    let all = format!("--dt=f32,f16 --stag=abc,acb,bac --dtag=abc,acb {masks}");
    matmul(&format!("--mode=I {all} {shapes}")).assert_all(288, "created");
    matmul(&format!("--match=f16.*bac {all} 3x10x30:3x30x1")).assert_all(12, "passed");
}

#[test]
fn the_same_launch_runs_once() {
    let outcome = matmul("--stag=any,ab,ba 4x6:6x5 --attr-scales=src:common:2,src:common:3 --stag= 4x6:6x5");
    outcome.assert_all(5, "passed");
    let earlier: Vec<_> = outcome.objects().iter().map(|object| object["same_as"].as_u64()).collect();
    assert_eq!(earlier, [None, Some(0), None, None, None]);
}

#[test]
fn a_large_problems_own_kernel_runs_on_a_few_tiles() {
    let layers = "--dt=f16:u4:f16 --wtag=acb --attr-scales=wei:per_ocic:f16:128x1 --attr-post-ops=add:f16:7 \
                  3000x1x4096:1x4096x14336 40x1x4096:40x4096x4096";
    let (created, shrunk) = (matmul(&format!("--mode=I {layers}")), matmul(&format!("--shrink {layers}")));
    shrunk.assert_all(2, "passed");
    assert_eq!(shrunk.column("kernel"), created.column("kernel"));
    assert!(shrunk.column("shrunk_to")[1].starts_with("2x1x"), "{}", shrunk.stdout);
}

#[test]
fn padding_costs_no_memory() {
    matmul("--dt=f16 --strides=::1100000000x1 --attr-post-ops=sum 3x64:64x32").assert_all(1, "passed");
}

#[test]
fn what_cannot_run_is_named() {
    let cases = [
        ("--dt=f64:f32:f32 2x2:2x2", "f64"),
        ("--attr-dropout=0.5:1 2x2:2x2", "dropout"),
        ("--encoding=csr+0.9:: 2x2:2x2", "sparse"),
        ("--grouped=0:2:1+1 2x2:2x2x2", "grouped"),
        ("--dtag=AB16b16a 2x2:2x2", "blocked"),
        ("2x1x2x1x2x1x1:1x2x1x2x1x1x1", "5 batch axes"),
        ("--strides=:0x1: 2x3:3x4", "wei has a stride of 0"),
        ("--device=sim:hopper 2x2:2x2", "hopper"),
        ("1x3000000000:3000000000x1", "the limit is"),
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

    matmul("--mode=I 1x1:1x2318406393").assert_all(1, "created");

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
    let every = matmul("--every-strategy --dt=f16 40x64:64x64");
    every.assert_all(listed["strategies"].as_array().unwrap().len(), "passed");
    assert_eq!(every.column("strategy").last().unwrap(), last);
}

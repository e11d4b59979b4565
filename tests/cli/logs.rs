//! Logs of `ONEDNN_VERBOSE`.

use crate::Folder;

/// From oneDNN 3.12.2, over Intel's driver, with `ONEDNN_VERBOSE=profile ONEDNN_VERBOSE_TIMESTAMP=1`.
const LOG: &str = include_str!("data/onednn-3.12.log");
const PROBLEMS: [&str; 8] = [
    "--dt=f16:f16:f16 --stag=ab --wtag=ba --dtag=ab --bia-dt=f16 --bia_mask=2 \
     --attr-post-ops=eltwise_swish:1+binary_mul:f16:3:ab 8x64:64x32",
    "--dt=f16:u4:f16 --stag=abc --wtag=cab --dtag=abc --attr-scales=wei:6:f16:32x1 --attr-zero-points=wei:6:u8:32x1 \
     --attr-fpmath=f16:true 2x3x64:1x64x32",
    "--dt=s8:s8:f32 --attr-scales=src0:host_scalar:0.5:f32+wei:2:f32 --attr-zero-points=src0:common:1:s32 \
     --attr-post-ops=sum:0.5 5x40:40x24",
    "--dt=bf16:bf16:bf16 --strides=48x1::64x1 4x40:40x24",
    "--dt=f16:f16:f16 --stag=ab --wtag=ab --dtag=ab --runtime_dims_masks=1:0 7x16:16x16",
    "--dt=s8:u8:f16 --stag=ab --wtag=ba --dtag=ab --attr-scales=src0:3:f16:1x128+wei:2:f16 --attr-zero-points=wei:2:u8 \
     --attr-precomputed-reductions=src0:3:s32:1x128 2x256:256x32",
    "--dt=f8_e4m3:f8_e4m3:f8_e4m3 --stag=ab --wtag=ab --dtag=ab --attr-rounding-mode=dst:stochastic \
     --attr-deterministic=1 4x32:32x32",
    "--dt=f8_e4m3:f8_e4m3:f8_e4m3 --stag=ab --wtag=ab --dtag=ab --attr-scales=dst:mx:e8m0:1x32 4x32:32x32",
];

fn listed(log: impl AsRef<[u8]>) -> Vec<String> {
    let outcome = Folder::new().write("log", log).matmul("--mode=L --batch=log");
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    outcome.stdout.lines().map(|line| line.trim_start_matches("--reset ").into()).collect()
}

#[test]
fn a_real_log_runs_each_product_once_whatever_flags_precede_it() {
    let outcome = Folder::new().write("log", LOG).matmul("--bia-dt=s8 --batch=log");
    outcome.assert_all(8, "passed");
    assert_eq!(outcome.column("problem"), PROBLEMS);
    let calls: Vec<_> = outcome.objects().iter().map(|object| object["calls"].as_u64().unwrap()).collect();
    assert_eq!(calls, [2, 1, 1, 1, 1, 1, 1, 1]);
}

#[test]
fn a_log_means_the_same_however_it_was_saved_and_whatever_else_it_holds() {
    let other_lines = "\nEpoch 3: \"loss\\ --dt=f16 2x2:2x2 \0\n\
        onednn_verbose,v1,primitive,exec,gpu,reorder,jit:ir,undef,src:f32::blocked:ab::f0 dst:f16::blocked:ab::f0,,,4x4,0.1\n\
        onednn_verbose,v1,primitive,exec:check,primitive,matmul,unused argument\n\
        onednn_verbose,v1,primitive,create:dispatch,matmul,gpu,matmul,jit:gemm:any,undef,a,,,1x1:1x1,skipping\n\
        onednn_verbose,v1,graph,exec,gpu,100002,matmul_post_ops,matmul_op,,in0_f32:0:strided,fpm:strict,0.2\n";
    let variants = [
        LOG.replace('\n', "\r\n").into_bytes(),
        LOG.replace('\n', "\r").into_bytes(),
        LOG.replace('\n', " \t\n\n").replace(" wei:", "\twei:").into_bytes(),
        LOG.replace('\n', other_lines).into_bytes(),
        LOG.replace("onednn_verbose", "[rank 0] 50%|##| onednn_verbose").into_bytes(),
        LOG.trim_end().into(),
        format!("\u{feff}{LOG}").into_bytes(),
        format!("\u{feff}{LOG}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for (index, contents) in variants.iter().enumerate() {
        assert_eq!(listed(contents), PROBLEMS, "variant {index}");
    }
    assert_eq!(listed("# onednn_verbose,exec,cpu,matmul,…\n2x2:2x2"), ["2x2:2x2"]);
}

#[test]
fn old_formats_are_read() {
    let tensors = "src_u8::blocked:ab:f0 wei_s8::blocked:ba:f0 dst_f32::blocked:ab:f0";
    let flags = "--dt=u8:s8:f32 --stag=ab --wtag=ba --dtag=ab";
    let cases = [
        (
            format!("dnnl_verbose,exec,cpu,matmul,gemm:jit,undef,{tensors},oscale:2;post_ops:'sum;eltwise_gelu;';,,m3n4k5,0.2"),
            format!("{flags} --attr-scales=wei:2 --attr-post-ops=sum+gelu_tanh 3x5:5x4"),
        ),
        (
            format!(
                "dnnl_verbose,exec,cpu,matmul,ref:any,undef,{tensors} bia_f32::blocked:ab:f0_mask3,\
                 attr-oscale:0:0.25 attr-zero-points:src:0:7+dst:0:* attr-post-ops:eltwise_bounded_relu:6 ,,3x5:5x4:3x4,0.2"
            ),
            format!(
                "{flags} --bia-dt=f32 --bia_mask=3 --attr-scales=wei:common:0.25 \
                 --attr-zero-points=src:common:7+dst:common:1 --attr-post-ops=clip:0:6 3x5:5x4"
            ),
        ),
        (
            "onednn_verbose,primitive,create:cache_miss,gpu:0,matmul,jit:gemm:any,undef,src_f16::blocked:ab:8x1:f0 \
             wei_f16:ap:blocked:BA16a64b::f0 dst_f16::blocked:ab::f0,attr-scratchpad:user attr-scales:src0:0+wei:2 ,,3x5:5x4,9"
                .into(),
            "--dt=f16:f16:f16 --dtag=ab --strides=8x1:: --attr-scales=src0:common:0.5+wei:2 3x5:5x4".into(),
        ),
    ];
    for (line, problem) in cases {
        let outcome = Folder::new().write("log", line).matmul("--batch=log");
        outcome.assert_all(1, "passed");
        assert_eq!(outcome.column("problem"), [problem]);
    }
}

#[test]
fn a_line_that_cannot_be_replayed_gives_its_number_and_spoils_no_other() {
    let line = |tag: &str, attributes: &str, end: &str| {
        format!(
            "onednn_verbose,v1,primitive,exec,gpu,matmul,any,undef,src:f32::blocked:ab::f0 wei:f32::blocked:{tag}::f0 \
             dst:f32::blocked:ab::f0,{attributes},,{end}\n"
        )
    };
    let whole = "2x2:2x20,0.1";
    let lines = [
        line("BA16a64b", "", whole),
        line("ab", "attr-dropout:any:s32:0:0", whole),
        line("ab", "attr-future:1", whole),
        line("ab", "", whole),
        line("ab", "", "2x2:2x2"),
    ];
    let outcome = Folder::new().write("log", lines.concat()).matmul("--batch=log");
    assert_eq!(outcome.column("status"), ["unsupported", "unsupported", "unsupported", "passed", "invalid"]);
    let starts = [
        "log:1: --wtag=BA16a64b: blocked",
        "log:2: dropout",
        "log:3: the attribute 'attr-future'",
        "",
        "log:5: the line is cut",
    ];
    for (message, start) in outcome.column("message").iter().zip(starts) {
        assert!(message.starts_with(start), "{message}");
    }
    let folder = Folder::new();
    folder.write("log", LOG.lines().next().unwrap()).matmul("--batch=log").assert_stopped("has no line of a matmul");
}

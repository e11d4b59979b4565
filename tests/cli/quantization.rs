//! Scales, zero points and narrow types, from the flags and files to the result.

use crate::tensors::{doubles, dumped};
use crate::{Folder, matmul};

#[test]
fn grouped_scales_and_zero_points_give_the_known_result() {
    let folder = Folder::new();
    folder.write("in/src.npy", doubles("1, 4", &[1.0, 2.0, 3.0, 4.0]));
    folder.write("in/wei.npy", doubles("4, 2", &[1.0, 15.0, 2.0, 0.0, 3.0, 7.0, 4.0, 9.0]));
    folder.write("in/scales_wei.npy", doubles("2, 2", &[0.5, 1.0, 2.0, 0.25]));
    folder.write("in/zero_points_wei.npy", doubles("1, 2", &[1.0, 8.0]));
    folder.write("in/zero_points_src.npy", doubles("1, 1", &[-1.0]));
    folder.write("in/bias.npy", doubles("1, 2", &[0.5, -1.0]));
    let attributes = "--bia-dt=f32 --attr-scales=wei:per_ocic:f16:2x1+dst:common:0.5 \
                      --attr-zero-points=src:host_scalar:9+wei:per_oc:u4+dst:common:3";
    for layout in ["", "--wtag=ba --dtag=ba", "--strides=:6x1: --offsets=1:2:3"] {
        folder
            .matmul(&format!("--load=in --dump=out --dt=s8:u4:f32 {layout} {attributes} 1x4:4x2"))
            .assert_all(1, "passed");
        // (0.5 · (0 + 3) + 2 · (8 + 15) + 0.5) / 0.5 + 3, and (14 - 24 + 0.25 · (-4 + 5) - 1) / 0.5 + 3.
        assert_eq!(dumped(&folder, "out/dst.npy").1, [99.0, -18.5], "{layout}");
    }
}

#[test]
fn each_policy_gives_its_tensor_a_shape() {
    let cases = [
        ("wei:per_oc", "wei", [1, 1, 6]),
        ("wei:per_dim_1", "wei", [1, 1, 6]),
        ("wei:per_ocic:f16:16x1", "wei", [1, 2, 6]),
        ("wei:per_tensor:bf16:16x3", "wei", [3, 2, 2]),
        ("wei:5", "wei", [3, 1, 6]),
        ("src:per_oc:f32:1x16", "src", [1, 1, 2]),
        ("src0:per_tensor:e8m0:1x32", "src", [3, 4, 1]),
        ("src:0:2", "src", [1, 1, 1]),
        ("dst:per_ocic", "dst", [1, 4, 6]),
    ];
    let folder = Folder::new();
    for (scales, tensor, shape) in cases {
        folder
            .matmul(&format!("--dump=out --dt=s8:s8:f32 --attr-scales={scales} 3x4x32:3x32x6"))
            .assert_all(1, "passed");
        assert_eq!(dumped(&folder, &format!("out/scales_{tensor}.npy")).0, shape, "{scales}");
    }
}

#[test]
fn computed_scales_are_an_output() {
    let folder = Folder::new();
    folder.write("src.npy", doubles("2, 1", &[1.0, 4.0]));
    folder.write("wei.npy", doubles("1, 32", &[&[-6.0, 0.5][..], &[1.0; 30]].concat()));
    folder.write("scales_dst.npy", "not read");
    folder.matmul("--load=. --dump=out --dt=f4_e2m1 --attr-scales=dst:mx:e8m0:1x32 2x1:1x32").assert_all(1, "passed");
    assert_eq!(dumped(&folder, "out/scales_dst.npy"), (vec![2, 1], vec![1.0, 4.0]));
    assert_eq!(dumped(&folder, "out/dst.npy").1[32..35], [-6.0, 0.5, 1.0]);
}

#[test]
fn a_dump_of_every_kind_of_tensor_loads_back() {
    let problem = "--dt=s8:u8:f16 --bia-dt=f16 --bia_mask=5 --attr-scales=src:per_tensor:f16:1x32+wei:per_oc:f16+dst:per_oc \
                   --attr-zero-points=wei:per_ocic:u8:64x1+dst:common:2 --attr-precomputed-reductions=src:per_tensor:s32:1x32 \
                   --attr-post-ops=sum+mul:f8_e4m3:6 2x5x128:1x128x24";
    let folder = Folder::new();
    folder.matmul(&format!("--dump=first {problem}")).assert_all(1, "passed");
    folder.matmul(&format!("--load=first --dump=second {problem}")).assert_all(1, "passed");
    let names = "bias dst dst_before post_op_1 reductions_src scales_dst scales_src scales_wei src wei zero_points_dst zero_points_wei";
    assert_eq!(folder.names("first").len(), names.split(' ').count() + 1);
    for name in names.split(' ') {
        assert_eq!(
            dumped(&folder, &format!("first/{name}.npy")),
            dumped(&folder, &format!("second/{name}.npy")),
            "{name}"
        );
    }
}

#[test]
fn a_tag_starts_each_line_of_half_bytes_on_a_byte() {
    matmul("--dt=f16:s4:f16,f4_e2m1 --stag=abc,cab --wtag=abc,acb,bac 3x5x7:3x7x9 2x1x1:2x1x1")
        .assert_all(24, "passed");
    matmul("--dt=f16:s4:f16 --strides=:9x1: 5x7:7x9").assert_refused("invalid", "a stride of 9 ends within a byte");
    matmul("--dt=f16:s4:f16 --offsets=0:1:0 5x8:8x8").assert_refused("invalid", "must start on a byte");
}

#[test]
fn bad_quantization_names_its_flag() {
    let cases = [
        ("--attr-scales=wei:per_ocic:f16:48x1", "wei has 64 rows, which groups of 48 do not divide"),
        ("--attr-zero-points=src:per_ocic:u8:1x24", "src has 64 columns, which groups of 24 do not divide"),
        ("--attr-scales=wei:per_ocic:f16:0x1", "no group of 0"),
        ("--attr-scales=wei:per_ocic:f16:32", "ROWSxCOLUMNS"),
        ("--attr-scales=wei:per_row", "'per_row' is not a policy"),
        ("--attr-scales=wei:per_oc:s8", "scales cannot be of s8"),
        ("--attr-scales=wei:common:1e9:f16", "f16 cannot hold 1e9"),
        ("--attr-zero-points=wei:common:16:u4", "u4 cannot hold 16"),
        ("--attr-zero-points=wei:common:0.5", "s32 cannot hold 0.5"),
        ("--attr-zero-points=wei:per_oc:f16", "f16 is not an integer type"),
        ("--attr-zero-points=dst:mx", "a policy of scales"),
        ("--attr-precomputed-reductions=src:per_tensor:s32:1x32", "serve the zero points of wei"),
        ("--attr-rounding-mode=src:stochastic", "only dst"),
        ("--attr-deterministic=maybe", "a truth value"),
    ];
    for (flag, cause) in cases {
        let outcome = matmul(&format!("--dt=u8:s8:f32 {flag} 8x64:64x32"));
        outcome.assert_refused("invalid", cause);
        assert!(outcome.column("message")[0].starts_with(flag));
    }
    matmul("--dt=f16 --attr-zero-points=wei:common:1 2x2:2x2").assert_refused("invalid", "need integer weights");
    matmul("--dt=f16 --attr-acc-mode=s32 2x2:2x2").assert_refused("invalid", "cannot be summed in s32");
}

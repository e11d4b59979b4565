//! `--load` and `--dump`.

use crate::Folder;
use half::f16;
use std::fs;

/// A file as NumPy writes it.
fn npy(descr: &str, is_fortran: bool, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header =
        format!("{:<117}\n", format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}"));
    b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.bytes()).chain(data).collect()
}

pub fn doubles(shape: &str, values: &[f64]) -> Vec<u8> {
    npy("<f8", false, shape, values.iter().flat_map(|value| value.to_le_bytes()))
}

pub fn dumped(folder: &Folder, name: &str) -> (Vec<u64>, Vec<f64>) {
    let file = npyz::NpyFile::new(fs::File::open(folder.0.path().join(name)).unwrap()).unwrap();
    assert_eq!((file.dtype().descr().as_str(), file.order()), ("'<f8'", npyz::Order::C));
    (file.shape().to_vec(), file.into_vec().unwrap())
}

#[test]
fn loaded_tensors_give_the_known_result_in_any_layout() {
    let folder = Folder::new();
    folder.write("in/src.npy", doubles("2, 3", &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]));
    folder.write("in/wei.npy", doubles("3, 2", &[1.0, -1.0, 0.0, 2.0, 1.0, 0.5]));
    folder.write("in/dst_before.npy", doubles("2, 2", &[10.0, 20.0, 30.0, 40.0]));
    folder.write("in/scales_src.npy", doubles("1, 1", &[3.0]));
    let factors = "--attr-scales=src:common:7+dst:common:2 --attr-post-ops=sum:0.5";
    for layout in ["", "--stag=ba --wtag=ba --dtag=ba", "--dt=f16 --strides=5x1:1x9:1x4 --offsets=1:2:3"] {
        folder.matmul(&format!("--load=in --dump=out {layout} {factors} 2x3:3x2")).assert_all(1, "passed");
        assert_eq!(dumped(&folder, "out/dst.npy"), (vec![2, 2], vec![8.5, 11.75, 22.5, 23.5]), "{layout}");
    }
    let names = ["dst.npy", "dst_before.npy", "kernel.zebin", "scales_dst.npy", "scales_src.npy", "src.npy", "wei.npy"];
    assert_eq!(folder.names("out"), names);
    assert_eq!(dumped(&folder, "out/scales_src.npy"), (vec![1, 1], vec![3.0]));
}

#[test]
fn every_real_type_is_read_in_either_order() {
    macro_rules! files {
        ($($descr:literal: $convert:expr),*) => {[$(
            npy(concat!("<", $descr), false, "2, 3", [0, 1, 1, 0, 0, 1].map($convert).iter().flat_map(|v| v.to_le_bytes())),
            npy(concat!(">", $descr), true, "2, 3", [0, 0, 1, 0, 1, 1].map($convert).iter().flat_map(|v| v.to_be_bytes())),
        )*]};
    }
    let long_one: u128 = if cfg!(target_arch = "x86_64") { 0x3fff_8000 << 48 } else { 0x3fff << 112 };
    let files = files!(
        "b1": |v: u8| v, "u1": |v: u8| v, "u2": |v: u16| v, "u4": |v: u32| v, "u8": |v: u64| v,
        "i1": |v: i8| v, "i2": |v: i16| v, "i4": |v: i32| v, "i8": |v: i64| v,
        "f2": |v: u8| f16::from(v), "f4": |v: u8| f32::from(v), "f8": |v: u8| f64::from(v), "f16": |v: u128| v * long_one
    );
    for (index, file) in files.iter().enumerate() {
        let folder = Folder::new();
        folder.write("src.npy", file).matmul("--load=. --dump=out 2x3:3x1").assert_all(1, "passed");
        assert_eq!(dumped(&folder, "out/src.npy").1, [0.0, 1.0, 1.0, 0.0, 0.0, 1.0], "file {index}");
    }
}

#[test]
fn loaded_values_are_rounded_once_to_the_tensors_type() {
    let above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
    let folder = Folder::new();
    folder.write("src.npy", doubles("4, 1", &[above_a_tie, 2.5, -300.0, 1e6]));
    let expected = [
        ("f16", [1.0 + 2f64.powi(-10), 2.5, -300.0, f64::INFINITY]),
        ("s8:s8:s32", [1.0, 2.0, -128.0, 127.0]),
        ("u8:s8:s32", [1.0, 2.0, 0.0, 255.0]),
    ];
    for (types, values) in expected {
        folder.matmul(&format!("--load=. --dump=out --dt={types} 4x1:1x1")).assert_all(1, "passed");
        assert_eq!(dumped(&folder, "out/src.npy").1, values);
    }
}

#[test]
fn a_dump_loads_back_to_the_same_result_as_the_seed_gives() {
    let folder = Folder::new();
    for options in ["--dump=first", "--dump=again --stag=acb --dtag=acb", "--load=first --dump=loaded"] {
        folder.matmul(&format!("{options} --dt=u8:s8:s32 --attr-post-ops=sum 1x5x40:1x40x9")).assert_all(1, "passed");
    }
    let first = dumped(&folder, "first/dst.npy");
    assert_eq!(first.0, [1, 5, 9]);
    assert_eq!([dumped(&folder, "again/dst.npy"), dumped(&folder, "loaded/dst.npy")], [first.clone(), first]);
}

#[test]
fn several_problems_get_a_folder_each_and_mode_i_writes_only_the_kernel() {
    let folder = Folder::new();
    folder.matmul("--mode=I --dump=out --dt=f16,f32 2x2:2x2").assert_all(2, "created");
    assert_eq!(folder.names("out"), ["0", "1"]);
    assert_eq!(folder.names("out/1"), ["kernel.zebin"]);
    assert!(fs::read(folder.0.path().join("out/1/kernel.zebin")).unwrap().starts_with(b"\x7fELF"));
}

#[test]
fn a_bad_file_is_named_and_nothing_is_written() {
    let cases = [
        (doubles("3, 2", &[0.0; 6]), "its shape is 3x2, but the problem needs 2x3"),
        (doubles("2, 3", &[0.0; 5]), "cut short"),
        (doubles("2, 3", &[f64::NAN; 6]), "NaN"),
        (doubles("99999999999, 99999999999", &[]), "src.npy"),
        (npy("<c8", false, "2, 3", [0; 48]), "not a real number"),
        (b"1,2,3\n4,5,6\n".to_vec(), "src.npy"),
        (Vec::new(), "src.npy"),
    ];
    for (file, cause) in cases {
        let folder = Folder::new();
        folder.write("src.npy", file).matmul("--load=. --dump=out --dt=s8 2x3:3x1").assert_refused("invalid", cause);
        assert_eq!(folder.names("out"), [""; 0]);
    }
    let folder = Folder::new();
    folder.write("out/dst.npy/taken", "").matmul("--dump=out 2x3:3x1").assert_refused("invalid", "dst.npy");
    assert_eq!(folder.names("out"), ["dst.npy"]);
}

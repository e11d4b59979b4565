//! Flags and batch files.

use crate::{Folder, matmul};

const LAYERS: &str = "\
# Größen of two layers
--matmul --engine=gpu -v1 --skip-impl=ref # as in a log
--dt=f16,\\
     bf16 --wtag=ba \\
  4x8:8x2_n\"first layer*3\"

--reset 1x2:2x3n\"second\"
";
const LAYER_PROBLEMS: [&str; 3] = [
    "--dt=f16 --wtag=ba 4x8:8x2_n\"first layer*3\"",
    "--dt=bf16 --wtag=ba 4x8:8x2_n\"first layer*3\"",
    "1x2:2x3n\"second\"",
];

#[test]
fn flags_hold_until_reset_and_commas_multiply() {
    let outcome = matmul("--dt=f16,bf16 --stag=,ba 2x2:2x2 --dt= 3x3:3x3 --reset 4x4:4x4 --mode=I");
    let expected = [
        "--dt=f16 2x2:2x2",
        "--dt=f16 --stag=ba 2x2:2x2",
        "--dt=bf16 2x2:2x2",
        "--dt=bf16 --stag=ba 2x2:2x2",
        "3x3:3x3",
        "--stag=ba 3x3:3x3",
        "4x4:4x4",
    ];
    assert_eq!(outcome.column("problem"), expected);
    outcome.assert_all(7, "created");
}

#[test]
fn bias_masks_multiply_only_problems_with_a_bias() {
    let listed = matmul("--mode=L --bia-dt=undef,f16 --bia_mask=1,2 2x2:2x2").stdout;
    let problems = ["undef --bia_mask=1", "f16 --bia_mask=1", "f16 --bia_mask=2"];
    assert_eq!(listed, problems.map(|flags| format!("--reset --bia-dt={flags} 2x2:2x2\n")).concat());
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let utf16: Vec<u8> = format!("\u{feff}{LAYERS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        LAYERS.into(),
        LAYERS.replace('\n', "\r\n").into_bytes(),
        LAYERS.replace('\n', "\r").into_bytes(),
        LAYERS.replace('\n', " \t\n\n").into_bytes(),
        LAYERS.replace(" -", "\t-").into_bytes(),
        LAYERS.replace(" -", "\u{a0}-").into_bytes(),
        LAYERS.replace("=ba", "=\"ba\"").into_bytes(),
        LAYERS.trim_end().into(),
        format!("\u{feff}{LAYERS}").into_bytes(),
        LAYERS.chars().map(|latin1| latin1 as u8).collect(),
        utf16,
        LAYER_PROBLEMS.map(|problem| format!("--reset {problem}\n")).concat().into_bytes(),
    ];
    for (index, contents) in variants.iter().enumerate() {
        let outcome = Folder::new().write("layers", contents).matmul("--mode=I --batch=layers");
        assert_eq!(outcome.column("problem"), LAYER_PROBLEMS, "variant {index}: {}", outcome.stderr);
    }
}

#[test]
fn a_batch_file_is_found_beside_the_one_that_names_it_and_shares_its_flags() {
    let folder = Folder::new();
    folder.write("shapes", "9x9:9x9").write("suite/shapes", "1x2:2x3 --wtag=ba");
    folder.write("suite/all", "--batch=shapes --batch=shapes");
    let problems = folder.matmul("--mode=I --dt=f16 --batch=suite/all").column("problem");
    assert_eq!(problems, ["--dt=f16 1x2:2x3", "--dt=f16 --wtag=ba 1x2:2x3"]);
}

#[test]
fn match_and_start_choose_problems() {
    let folder = Folder::new();
    folder.write("layers", LAYERS);
    assert_eq!(folder.matmul("--mode=I --match=bf16.*first --batch=layers").column("problem"), LAYER_PROBLEMS[1..]);
    assert_eq!(folder.matmul("--mode=I --start=2 --batch=layers").column("problem"), LAYER_PROBLEMS[2..]);
    folder.matmul("--start=3 --batch=layers").assert_stopped("leaves none of the 3 problems");
}

#[test]
fn a_file_that_cannot_be_followed_stops_the_run_at_its_line() {
    let cases = [
        ("2x2:2x2\n--dtt=f16", "list:2: '--dtt=f16' is not a flag"),
        ("\n\n--dt f16", "list:3: '--dt' must be written --dt="),
        ("--batch=absent", "list:1: cannot read the batch file 'absent'"),
        ("\n--batch=./list", "list:2: --batch=./list makes ./list include itself"),
        ("2x2:2x2_n\"open\n", "list:1: a quotation mark is not closed"),
        ("2x2:2x2\n--dt=f16,\\\n", "list:2: '--dt=f16,\\' is continued"),
        ("--mode=P 2x2:2x2", "list:1: --mode=P differs"),
        ("--match=( 2x2:2x2", "list:1: --match=("),
        ("# nothing\n", "no problem was given"),
        ("\0\0", "not UTF-8 text"),
    ];
    for (contents, cause) in cases {
        Folder::new().write("list", contents).matmul("--batch=list").assert_stopped(cause);
    }
}

#[test]
fn runaway_input_is_refused() {
    let folder = Folder::new();
    for level in 0..40 {
        folder.write(&level.to_string(), format!("--batch={0} --batch={0}", level + 1));
    }
    folder.write("40", "");
    folder.matmul("--batch=0").assert_stopped("more than 32 deep");
    folder.matmul("--batch=10").assert_stopped("more than 10000 times");
    let many = ",".repeat(200);
    matmul(&format!("--dt={many} --stag={many} --wtag={many} 1x1:1x1")).assert_stopped("more than 1000000 problems");
}

#[test]
fn a_bad_value_spoils_only_its_own_problems() {
    let folder = Folder::new();
    let outcome =
        folder.write("list", "--dt=f16,f17,e8m0\n\n2x2:2x2\n--reset\n2x3:4x5").matmul("--mode=I --batch=list");
    assert_eq!(outcome.column("status"), ["created", "invalid", "unsupported", "invalid"]);
    assert!(outcome.column("message")[1].starts_with("list:1: --dt=f17: 'f17' is not a data type"));
    assert_eq!(outcome.column("message")[3], "list:5: k is 3 in src, but 4 in wei");
    assert_eq!(outcome.code, 2);
}

#[test]
fn bad_options_stop_the_run() {
    matmul("").assert_stopped("no problem was given");
    matmul("2x2:2x2 --dt=f16").assert_stopped("--dt=f16 comes after the last problem");
    matmul("--device=sim:xe9 2x2:2x2").assert_stopped("xe9");
    matmul("--device=opencl:99 2x2:2x2").assert_stopped("no device opencl:99");
    matmul("--mode=X 2x2:2x2").assert_stopped("--mode");
    matmul("--repeat=0 2x2:2x2").assert_stopped("--repeat");
    matmul("--strategy=fast 2x2:2x2").assert_stopped("strategy 'fast'");
    matmul("--load=absent 2x2:2x2").assert_stopped("'absent' is not a folder");
}

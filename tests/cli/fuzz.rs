//! Seeded changes to good command lines, batch files and logs, and input past each limit, under a cap on memory. The
//! command must end by itself, with a status of its own and a message.

use super::{Folder, Outcome};
use std::os::unix::process::CommandExt;
use std::{env, fs, process::Command};

const MEMORY_CAP: u64 = 1 << 30;

const LINES: [&str; 8] = [
    "--dt=f16:u4:f16 --wtag=ba --attr-scales=wei:per_ocic:f16:32x1 --attr-zero-points=wei:3:u4:32x1 \
     --attr-fpmath=f16:true 4x64:64x32",
    "--dt=u8:s8:f32,bf16 --bia-dt=f32 --bia_mask=4 --attr-scales=src:common:0.5+dst:common:2 2x3x16:1x16x8",
    "--strides=64x1::128x1 --offsets=1:2:3 --runtime_dims_masks=3:3 8x16:16x8_nname",
    "--attr-post-ops=sum:0.5:2:s32+relu:0.1+add:f32:per_oc+mul:bf16:3:ba+prelu:per_oc+linear:2:1:3 8x16:16x8",
    "--dt=f8_e4m3:f8_e5m2:f4_e2m1 --attr-scales=dst:mx:e8m0:1x32 --attr-rounding-mode=dst:stochastic 32x32:32x32",
    "--dt=s8:s8:s32 --attr-precomputed-reductions=src:per_tensor:s32:1x32 --attr-zero-points=wei:per_ocic:s8:32x1 \
     8x64:64x8",
    "--stag=acb,abx --dtag=bac --match=.*x4 --start=1 --attr-acc-mode=relaxed 2x4x8:2x8x4 --reset 1x4:4x1:1x1",
    "--dt=f64 --attr-deterministic=true 2x1x3x2x4x8:1x2x3x1x8x4",
];
const STRATEGY: &str = "direct tile=8x16x16 group=2x1x2 stages=1 prefetch=2 registers=128 band=2 persistent=6 split=2";
const LOG: &str = "onednn_verbose,v1,primitive,exec,gpu,matmul,jit:gemm:any,undef,src:f16::blocked:ab::f0 \
    wei:u4:a:blocked:ba:64x1:f0 bia:f16::blocked:ab::f0_mask2 dst:f16::blocked:ab::f0,attr-scales:wei:3:f16:32x1 \
    attr-fpmath:f16:true attr-post-ops:eltwise_relu:0.5+binary_add:f32:2,,4x64:64x32,0.25";

const PIECES: [&str; 24] = [
    "0",
    "1",
    "-1",
    "3",
    "7",
    "255",
    "65536",
    "2147483647",
    "2147483648",
    "4294967296",
    "9223372036854775807",
    "18446744073709551616",
    "1e99",
    "nan",
    "",
    ":",
    "x",
    "+",
    ",",
    "=",
    "\u{e9}\u{1f600}",
    "\\",
    "s4",
    "per_tensor",
];

/// Replaces, repeats or drops a few of the text's numbers, names and marks.
fn changed(text: &str, random: &mut fastrand::Rng) -> String {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic() || *byte == b'_');
    let runs = text.as_bytes().chunk_by(|a, b| class(a) == class(b) && class(a) != (false, false));
    let mut parts: Vec<_> = runs.map(|run| str::from_utf8(run).unwrap().to_owned()).collect();
    for _ in 0..random.usize(1..4) {
        let numbers: Vec<_> = (0..parts.len()).filter(|&at| parts[at].parse::<u32>().is_ok()).collect();
        let at = random.usize(..parts.len());
        match (random.u8(..8), random.choice(numbers)) {
            (0..5, Some(number)) => parts[number] = PIECES[random.usize(..14)].into(),
            (5, _) => parts[at] = parts[at..].iter().take(random.usize(1..5)).cloned().collect::<String>().repeat(40),
            (6, _) => parts[at] = random.choice(&parts).unwrap().clone(),
            _ => parts[at] = random.choice(PIECES).unwrap().into(),
        }
    }
    parts.concat()
}

fn capped(mut command: Command) -> Outcome {
    // SAFETY: these calls may be made after a fork.
    let limit = || unsafe {
        libc::setrlimit(libc::RLIMIT_DATA, &libc::rlimit { rlim_cur: MEMORY_CAP, rlim_max: MEMORY_CAP });
        libc::setrlimit(libc::RLIMIT_CPU, &libc::rlimit { rlim_cur: 20, rlim_max: 20 });
        Ok(())
    };
    // SAFETY: as above.
    let output = unsafe { command.env("RAYON_NUM_THREADS", "2").pre_exec(limit) }.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Outcome { code: output.status.code().unwrap_or(-1), stdout, stderr }
}

#[test]
fn no_line_file_or_log_makes_it_panic() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(number("NGENRS_TEST_SEED", 1)));
    let (mut by_status, mut faults) = ([0; 3], Vec::new());
    for _ in 0..number("NGENRS_TEST_CASES", 1500) {
        let target = random.choice(["xe2", "xehpg", "xelp", "hopper"]).unwrap();
        let mut command = folder.command(&format!("matmul --mode=I --json --target={target}"));
        let (way, line) = (random.u8(..8), random.choice(LINES).unwrap());
        let text = changed([LOG, STRATEGY].get(usize::from(way)).unwrap_or(&line), &mut random);
        match way {
            1 => command.args(["--strategy", &text]).args(line.split(' ')),
            0 | 2 | 3 => {
                folder.write("file", &text);
                command.arg("--batch=file")
            }
            _ => command.args(text.split(' ')),
        };
        let Outcome { code, stdout, stderr } = capped(command);
        let is_explained = code == 0 || !stderr.is_empty() || stdout.contains("\"message\"");
        match by_status.get_mut(code as usize) {
            Some(count) if is_explained && !stderr.contains("panicked") => *count += 1,
            _ => faults.push(format!("status {code} on {target} for {text:.400}\n{stderr:.300}")),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(by_status.iter().all(|&count| count > by_status.iter().sum::<u64>() / 100), "{by_status:?}");
}

#[test]
fn input_past_a_limit_is_refused_under_the_cap() {
    let folder = Folder::new();
    for depth in 0..40 {
        folder.write(&format!("nest{depth}"), format!("--batch=nest{}", depth + 1));
        folder.write(
            &format!("twice{depth}"),
            if depth < 30 { format!("--batch=twice{} ", depth + 1) } else { "".into() }.repeat(2),
        );
    }
    folder.write("huge", "1x1:1x1\n");
    fs::File::options().write(true).open(folder.0.path().join("huge")).unwrap().set_len(1 << 40).unwrap();
    let list = |value: &str| vec![value; 200].join(",");
    let cases = [
        ("--batch=nest0".into(), "more than 32 deep"),
        ("--batch=twice0".into(), "more than 10000 times"),
        ("--batch=huge".into(), "larger than"),
        ("--batch=/dev/zero".into(), "larger than"),
        (format!("--dt={} --stag={} --wtag={1} 1x1:1x1", list("f16"), list("ab")), "more than 1000000 problems"),
        (format!("--attr-post-ops={} 1x1:1x1", ["relu"; 33].join("+")), "at most 32"),
        ("99999999999x99999999999:99999999999x1".into(), "elements"),
        ("1x4294967296:4294967296x1".into(), "limit"),
    ];
    for (line, cause) in cases {
        let Outcome { code, stdout, stderr } = capped(folder.command(&format!("matmul --mode=I --target=xe2 {line}")));
        assert!(matches!(code, 1 | 2) && (stdout + &stderr).contains(cause), "{line:.80}: {code}, {stderr}");
    }
}

/// The first is past any machine's memory. The second is past the cap, of which the machine's totals know nothing.
#[test]
fn a_problem_too_large_for_memory_is_an_error_and_the_next_still_runs() {
    let folder = Folder::new();
    for (shape, cause) in [("1000000x1000000:1000000x1000000", "MiB of memory"), ("20000x20000:20000x8", "allocated")] {
        let outcome = capped(folder.command(&format!("matmul --json --device=sim:xe2 {shape} 8x8:8x8")));
        assert_eq!(outcome.code, 1, "{}", outcome.stderr);
        assert!(outcome.objects()[0]["message"].as_str().unwrap().contains(cause), "{}", outcome.stdout);
        assert_eq!(outcome.column("status")[1], "passed");
    }
}

//! `ngenrs tune`, its file, and `ngenrs selftest`.

use crate::{Folder, Outcome};
use ngenrs::DataType::F16;
use ngenrs::gemm::{Operand, Order, Problem, Sizes};
use ngenrs::runtime::{Arguments, Buffer, Cache, Device};
use ngenrs::tuning::{Choice, Tuning};
use serde_json::Value;
use std::{fs, time::Duration};

/// Written by the first release that could tune. It must never be written again.
const VERSION_1: &str = include_str!("data/version-1.tuning");
const SMALL: &str = "--dt=f16 24x64:64x48";
const QUANTIZED: &str = "--reset --dt=f16:u4:f16 --wtag=acb --attr-scales=wei:per_ocic:f16:32x1 \
                         --attr-zero-points=wei:common:8:u8 --attr-post-ops=swish:1+mul:f16:7 2x3x128:2x128x32";

fn tune(folder: &Folder, line: &str) -> Outcome {
    Outcome::of(&mut folder.command(&format!("tune --json --device=sim:xe2 --tuning=file --candidates=4 {line}")))
}

fn read(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.0.path().join(name)).unwrap()
}

#[test]
fn the_fastest_candidate_is_saved_and_used_and_a_second_run_resumes() {
    let folder = Folder::new();
    let first = tune(&folder, SMALL);
    first.assert_all(1, "tuned");
    let report = &first.objects()[0];
    assert!(first.column("message")[0].contains("modelled cycles"));
    let candidates = report["candidates"].as_array().unwrap();
    let best = candidates.iter().min_by_key(|it| (it["modelled_us"].as_f64().unwrap() * 1e3) as u64).unwrap();
    assert_eq!((candidates.len(), &best["strategy"]), (4, &report["strategy"]));
    assert_eq!(candidates[0]["modelled_us"], report["default_modelled_us"]);

    let second = tune(&folder, &format!("{SMALL} 0x8:8x8 {QUANTIZED}"));
    assert_eq!(second.column("status"), ["kept", "kept", "tuned"]);
    tune(&folder, &format!("--again {SMALL}")).assert_all(1, "tuned");
    assert_eq!((folder.names(""), read(&folder, "file").lines().count()), (vec!["file".into()], 4));

    let used = folder.matmul(&format!("--tuning=file {SMALL} 8x8:8x8 {QUANTIZED}"));
    used.assert_all(3, "passed");
    assert_eq!(used.objects().iter().map(|it| it["is_tuned"] == true).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!(
        [0, 2].map(|at| used.column("strategy").remove(at)),
        [0, 2].map(|at| second.objects()[at]["strategy"].as_str().unwrap().to_owned())
    );
}

#[test]
fn a_cache_takes_a_winner_for_its_sizes_alone_and_passes_over_one_that_it_cannot_use() {
    let device = Device::default();
    let operand = Operand::new(F16, Order::RowMajor);
    let problem = Problem::new(operand, operand, operand);
    let buffers = [(); 3].map(|()| Buffer::new(&device, 1 << 16).unwrap());
    let arguments = |m| Arguments::new(Sizes::dense(&problem, m, 64, 64), buffers.each_ref());
    let cache = Cache::new(&device, 8).unwrap();
    let chosen = |m, alpha| *cache.select(&problem, &Arguments { alpha, ..arguments(m) }).unwrap().desc().strategy();
    let defaults = [64, 80, 96].map(|m| chosen(m, 1.0));

    let mut tuning = Tuning::new(&device);
    let own = "direct tile=8x16x16 group=1x1".parse().unwrap();
    for (m, strategy) in [(64, own), (96, "tma tile=64x64x64".parse().unwrap())] {
        let (sizes, time) = (arguments(m).sizes, Duration::ZERO);
        tuning.add(Choice { problem, sizes, strategy, time, default_time: time }).unwrap();
    }
    tuning.apply(&cache).unwrap();
    assert_eq!(
        [chosen(64, 1.0), chosen(64, 2.0), chosen(80, 1.0), chosen(96, 1.0)],
        [own, own, defaults[1], defaults[2]]
    );
    let other = Cache::new(&"sim:lnl".parse().unwrap(), 8).unwrap();
    assert!(tuning.apply(&other).unwrap_err().to_string().contains("the cache is for"));
}

#[test]
fn a_file_of_version_1_opens_whole_however_it_was_saved() {
    for contents in [VERSION_1.into(), format!("\u{feff}{}\r\n", VERSION_1.replace('\n', " \r\n"))] {
        let folder = Folder::new();
        let outcome = tune(folder.write("file", contents), &format!("{SMALL} {QUANTIZED}"));
        outcome.assert_all(2, "kept");
        for (line, report) in VERSION_1.lines().skip(1).zip(outcome.objects()) {
            let stored: Value = serde_json::from_str(line).unwrap();
            assert_eq!(report["strategy"], stored["strategy"]);
            assert_eq!(report["modelled_us"].as_f64(), stored["time_ns"].as_f64().map(|time| time / 1e3));
        }
    }
}

#[test]
fn a_file_that_is_corrupt_or_for_another_device_is_refused_and_left_alone() {
    let cases = [
        (VERSION_1.replacen("[24,", "[25,", 1), "its checksum is wrong"),
        (VERSION_1[..VERSION_1.len() / 2].into(), "cut short"),
        (VERSION_1.lines().take(2).collect::<Vec<_>>().join("\n"), "cut short"),
        ("2x2:2x2\n".into(), "is not a tuning file"),
    ];
    for (contents, cause) in cases {
        let folder = Folder::new();
        tune(folder.write("file", &contents), SMALL).assert_stopped(cause);
        folder.matmul("--tuning=file 2x2:2x2").assert_stopped(cause);
        assert_eq!(read(&folder, "file"), contents);
    }
    let folder = Folder::new();
    folder.matmul("--tuning=file 2x2:2x2").assert_stopped("'file' does not exist");
    tune(&folder, "--tuning=missing/file 2x2:2x2").assert_stopped("'missing/file' cannot be written");
    tune(folder.write("file", VERSION_1), "--device=sim:lnl 2x2:2x2").assert_stopped("is for another device");
    let later = tune(folder.write("file", VERSION_1.replace("\"version\":1", "\"version\":2")), SMALL);
    assert!(later.code == 1 && later.stderr.contains("format version 2"), "{}", later.stderr);
}

#[test]
fn two_writers_keep_each_others_choices() {
    let (folder, device) = (Folder::new(), Device::default());
    let path = folder.write("file", VERSION_1).0.path().join("file");
    let (mut late, mut choice) = (Tuning::new(&device), Tuning::load(&device, &path).unwrap().choices()[0]);
    choice.sizes.m += 1;
    late.add(choice).unwrap();
    late.save(&path).unwrap();
    assert_eq!(Tuning::load(&device, &path).unwrap().choices().len(), 3);
}

#[test]
fn selftest_writes_one_report_and_says_where_it_ran() {
    let folder = Folder::new();
    let outcome = Outcome::of(&mut folder.command("selftest --device=sim:mtl --match=77x131|256x256:256x256"));
    assert!(outcome.code == 0 && outcome.stdout.contains("on no GPU"), "{}{}", outcome.stdout, outcome.stderr);
    let report: Value = serde_json::from_str(&read(&folder, "ngenrs-selftest.json")).unwrap();
    let results = report["results"].as_array().unwrap();
    assert!(
        results.len() > 8 && report["summary"]["counts"]["passed"] == results.len() && report["unfinished"].is_null()
    );
    assert_eq!(
        (&report["device"]["is_simulator"], &report["device"]["target"]["eu_count"]),
        (&true.into(), &128.into())
    );
    assert!(results.last().unwrap()["modelled_us"].as_f64().unwrap() > 0.0);
    Outcome::of(&mut folder.command("selftest --device=sim:xe2 --report=missing/r"))
        .assert_stopped("--report: cannot write");
}

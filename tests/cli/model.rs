//! `--mode=P` on the simulator.

use crate::{Folder, Outcome, matmul};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn a_small_problem_is_modelled_and_checked() {
    let outcome = matmul("--mode=P --dt=f16 64x256:256x128 64x256:256x128 0x8:8x8");
    outcome.assert_all(3, "passed");
    let [first, again, empty] = &outcome.objects()[..] else { unreachable!() };
    assert!(number(&first["modelled_cycles"]) > 0.0 && number(&empty["modelled_cycles"]) == 0.0);
    assert_eq!(first["modelled_cycles"], again["modelled_cycles"]);
    // The total is counted in the full run, and its parts by the model.
    let parts: f64 = first["executed"].as_object().unwrap().values().map(number).sum();
    assert_eq!(
        (parts, number(&first["bytes"]["stored"])),
        (number(&first["executed_instructions"]), 2.0 * 64.0 * 128.0)
    );
}

#[test]
fn mode_m_only_models() {
    let outcome = matmul("--mode=M --dt=f16 64x256:256x128");
    outcome.assert_all(1, "created");
    assert!(number(&outcome.objects()[0]["modelled_cycles"]) > 0.0);
}

#[test]
fn a_large_problem_is_only_sampled_and_says_so() {
    let outcome = matmul("--mode=P --device=sim:pvc --dt=f16 4096x4096:4096x4096");
    outcome.assert_all(1, "created");
    let report = &outcome.objects()[0];
    assert!(outcome.column("message")[0].contains("no result was checked"));
    assert!(number(&report["sampled_groups"]) < number(&report["work_groups"]) / 10.0);
    assert!((200.0..419.5).contains(&number(&report["modelled_tflops"])), "{report}");
    // All three matrices fit in L3, so each moves once.
    assert!((number(&report["bytes"]["memory"]) / f64::from(3 << 25) - 1.0).abs() < 0.05, "{report}");
}

#[test]
fn the_timeline_accounts_for_every_cycle_of_its_threads() {
    let folder = Folder::new();
    let outcome = folder.matmul("--mode=P --timeline=t.json --dt=f16 256x512:512x256");
    outcome.assert_all(1, "passed");
    let events: Vec<Value> = serde_json::from_slice(&fs::read(folder.0.path().join("t.json")).unwrap()).unwrap();
    let mut ends = BTreeMap::new();
    for event in events.iter().filter(|event| event["ph"] == "X" && event["cat"] != "work-group") {
        let (start, duration) = (number(&event["ts"]), number(&event["dur"]));
        let before = ends.insert(event["tid"].to_string(), start + duration);
        assert!(duration > 0.0 && before.is_none_or(|end| end == start), "{event}");
        assert!(start + duration <= number(&outcome.objects()[0]["modelled_cycles"]));
    }
    for name in ["dpas", "memory", "work-group", "thread_name"] {
        assert!(events.iter().any(|event| event["name"] == name), "no {name}");
    }

    folder.matmul("--mode=P --timeline=t.json 8x8:8x8 9x9:9x9").assert_all(2, "passed");
    assert_eq!(folder.names(""), ["t.0.json", "t.1.json", "t.json"]);
    folder.matmul("--timeline=t.json 8x8:8x8").assert_stopped("needs --mode=P");
    folder
        .matmul("--mode=P --timeline=missing/t.json 8x8:8x8")
        .assert_refused("invalid", "cannot write missing/t.json");
}

#[test]
fn plain_output_labels_the_figures_as_modelled() {
    let outcome = Outcome::of(&mut Folder::new().command("matmul --mode=P --device=sim:xe2 --dt=f16 64x64:64x64"));
    for text in ["modelled time", "TFLOP/s", "dpas ", "stored 8192", "threads' time"] {
        assert!(outcome.stdout.contains(text), "no '{text}' in {}", outcome.stdout);
    }
}

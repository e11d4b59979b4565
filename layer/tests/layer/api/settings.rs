//! The layer's environment variables.

use super::ADD;
use crate::gpu::*;
use crate::start::on_with;
use opencl_sys::*;
use serde_json::{Value, json};
use std::fs;

fn add_one(gpu: &Gpu, sizes: &[usize]) -> Result<(), cl_int> {
    let add = kernel(gpu.build(ADD, ""), "add");
    set_arg(add, 0, gpu.buffer(&[0u32; 64]));
    set_arg(add, 1, 258u32);
    sizes.iter().try_for_each(|&size| gpu.launch(add, &[size], &[16]).map(drop))
}

#[test]
fn the_dump_has_each_zebin_and_launch_once() {
    let folder = tempfile::tempdir().unwrap();
    let dump = folder.path().join("not there yet");
    let variables = [("NGENRS_LAYER_DUMP", dump.to_str().unwrap())];
    if on_with("xe2", &variables, |gpu| add_one(gpu, &[32, 64, 32]).unwrap()).is_none() {
        return;
    }
    let lines = fs::read_to_string(dump.join("launches.jsonl")).unwrap();
    let launches: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let zebin = launches[0]["zebin"].as_str().unwrap();
    let expected = [32, 64].map(|size| {
        let args = json!([{ "buffer": 256, "offset": 0 }, { "value": [2, 1, 0, 0] }]);
        let (global, local, offset) = ([size, 1, 1], [16, 1, 1], [0; 3]);
        json!({
            "zebin": zebin, "kernel": "add", "args": args,
            "work_dim": 1, "offset": offset, "global": global, "local": local,
        })
    });
    assert_eq!(launches, expected);
    assert_eq!(fs::read_dir(&dump).unwrap().count(), 2);
    ngenrs::sim::Program::load(&fs::read(dump.join(zebin)).unwrap()).unwrap().kernel("add").unwrap();
}

#[test]
fn a_bad_setting_fails_the_launch_by_name() {
    let under_a_file = concat!(env!("CARGO_MANIFEST_PATH"), "/dump");
    for setting in [
        ("NGENRS_LAYER_STEP_LIMIT", "many"),
        ("NGENRS_LAYER_SKIP", "bounds"),
        ("NGENRS_LAYER_DUMP", under_a_file),
        ("NGENRS_LAYER_TIME", "true"),
        ("NGENRS_LAYER_REPORT", under_a_file),
        ("NGENRS_LAYER_TIMELINES", under_a_file),
    ] {
        let Some(errors) = on_with("xe2", &[setting], |gpu| assert!(add_one(gpu, &[16]).is_err())) else { return };
        assert!(errors.contains(setting.0) && errors.contains(setting.1), "{errors}");
    }
}

#[test]
fn a_check_can_be_skipped() {
    let racy = "kernel void racy(global uint *out) {
        volatile local uint shared;
        shared = get_local_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        *out = shared < 64;
    }";
    for (skipped, reports) in [("scoreboard", true), ("scoreboard, slm-races", false)] {
        let errors = on_with("xe2", &[("NGENRS_LAYER_SKIP", skipped)], |gpu| {
            let racy = kernel(gpu.build(racy, ""), "racy");
            set_arg(racy, 0, gpu.buffer(&[0u32]));
            println!("{:?}", gpu.launch(racy, &[64], &[64]).map(drop));
        });
        let Some(errors) = errors else { return };
        assert_eq!([errors.contains("ngenrs layer"), errors.contains("race")], [reports; 2], "{errors}");
    }
}

#[test]
fn profiling_can_give_the_modelled_time() {
    for (time, result) in [("modelled", 258), ("modelled-only", 0)] {
        let folder = tempfile::tempdir().unwrap();
        let [report, timelines] = ["report", "timelines"].map(|name| folder.path().join(name).display().to_string());
        let variables =
            [("NGENRS_LAYER_TIME", time), ("NGENRS_LAYER_REPORT", &report), ("NGENRS_LAYER_TIMELINES", &timelines)];
        let errors = on_with("lnl", &variables, |gpu| {
            let gpu = gpu.with_queue(CL_QUEUE_PROFILING_ENABLE);
            let (add, buffer) = (kernel(gpu.build(ADD, ""), "add"), gpu.buffer(&[0u32; 4096]));
            set_arg(add, 0, buffer);
            set_arg(add, 1, 258u32);
            let event = gpu.launch(add, &[4096], &[64]).unwrap();
            // The inner process goes through the whole loop, with one setting.
            if std::env::var("NGENRS_LAYER_TIME").unwrap() == time {
                assert_eq!(gpu.read::<u32>(buffer), [result; 4096]);
            }
            let [start, end] = [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END]
                .map(|step| query!(clGetEventProfilingInfo(event, step) as u64));
            eprintln!("took {} ns", end - start);
        });
        let Some(errors) = errors else { continue };
        let line: Value = serde_json::from_str(fs::read_to_string(report).unwrap().lines().next().unwrap()).unwrap();
        assert_eq!(json!([line["kernel"], line["clock_mhz"], line["bytes"]["stored"]]), json!(["add", 1950, 16384]));
        assert!(errors.contains(&format!("took {:.0} ns", 1e3 * line["modelled_us"].as_f64().unwrap())), "{errors}");
        let timeline = fs::read(format!("{timelines}/{}", line["timeline"].as_str().unwrap())).unwrap();
        assert!(serde_json::from_slice::<Vec<Value>>(&timeline).unwrap().iter().any(|event| event["name"] == "send"));
    }
}

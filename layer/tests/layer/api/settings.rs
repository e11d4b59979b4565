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
    for setting in
        [("NGENRS_LAYER_STEP_LIMIT", "many"), ("NGENRS_LAYER_SKIP", "bounds"), ("NGENRS_LAYER_DUMP", under_a_file)]
    {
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

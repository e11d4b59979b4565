//! Each of the simulator's checks stops a compiled kernel, and the report names the kernel and the source line.

use crate::gpu::{kernel, set_arg};
use crate::start::{on_each_generation, on_with};
use opencl_sys::CL_OUT_OF_RESOURCES;

const SOURCE: &str = include_str!("faults.cl");

/// The kernel, line and rule of each comment after a statement.
fn faults() -> Vec<(&'static str, usize, &'static str)> {
    let (mut name, mut faults) = ("", Vec::new());
    for (line, number) in SOURCE.lines().zip(1..) {
        name = line.strip_prefix("kernel void ").map_or(name, |rest| rest.split_once('(').unwrap().0);
        faults.extend(line.split_once(" // ").map(|(_, rule)| (name, number, rule)));
    }
    assert_eq!(faults.len(), 6);
    faults
}

fn each_check_trips(generation: &str) {
    let errors = on_with(generation, &[("NGENRS_LAYER_STEP_LIMIT", "100000")], |gpu| {
        let program = gpu.build(SOURCE, "-g");
        let run = |name| {
            let (kernel, data) = (kernel(program, name), gpu.buffer(&[0u32; 64]));
            set_arg(kernel, 0, data);
            gpu.launch(kernel, &[64], &[64]).map(|_| gpu.read::<u32>(data))
        };
        let outcomes: Vec<_> = faults().into_iter().map(|(name, ..)| (name, run(name).err())).collect();
        assert!(outcomes.iter().all(|outcome| outcome.1 == Some(CL_OUT_OF_RESOURCES)), "{outcomes:?}");
        assert_eq!(run("sound"), Ok(vec![5; 64]), "the queue works after a fault");
    });
    let Some(errors) = errors else { return };
    let reports: Vec<_> = errors.split("ngenrs layer: clEnqueueNDRangeKernel").skip(1).collect();
    assert_eq!(reports.len(), faults().len(), "{errors}");
    for (report, (name, line, rule)) in reports.into_iter().zip(faults()) {
        let names_all = report.contains(name) && report.replace(name, "").contains(rule);
        let has_line =
            report.split(':').any(|part| part.split(|c: char| !c.is_ascii_digit()).next() == Some(&line.to_string()));
        assert!(names_all && has_line, "{name}, line {line} and '{rule}' are not all in{report}");
    }
}

// With the old driver's binaries, reports have no source line, and `past_local_memory` is not stopped.
on_each_generation!(each_check_trips: xelp xehpg xehpc xe2 xe3 xe3p);

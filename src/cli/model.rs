//! `--mode=P` on the simulator: what the timing model says of a kernel.

use crate::dump;
use crate::mapping::Gemm;
use crate::report::{Report, microseconds, tflops};
use ngenrs::Result;
use ngenrs::runtime::{Buffer, Kernel};
use ngenrs::sim::timing::Model;
use serde_json::json;
use std::path::Path;

/// Returns whether the whole launch is quick to simulate.
pub fn report(kernel: &Kernel, gemm: &Gemm, flops: f64, timeline: Option<&Path>, report: &mut Report) -> Result<bool> {
    // No value changes what a kernel does when, and pages of zeros cost nothing.
    let zeros = gemm.placed.iter().map(|placed| Buffer::new(kernel.device(), placed.buffer_bytes()));
    let zeros = zeros.collect::<Result<Vec<_>>>()?;
    let model = Model::new(kernel.device().target())?.with_timeline(timeline.is_some());
    let modelled = gemm.with_arguments(&zeros, None, |arguments| kernel.model(&model, arguments))?;
    let time_us = microseconds(modelled.time());
    json!(modelled).as_object().into_iter().flatten().for_each(|(key, value)| report.set(key, value.clone()));
    report.set("modelled_us", time_us);
    report.set("modelled_tflops", tflops(flops, time_us));
    if let Some(path) = timeline {
        dump::write_whole("--timeline", path, |file| Ok(serde_json::to_writer(file, &modelled.timeline)?))?;
    }
    Ok(modelled.is_quick_to_simulate())
}

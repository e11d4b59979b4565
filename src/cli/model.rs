//! `--mode=P` on the simulator: what the timing model says of a kernel.

use crate::data::operands::{self, PlacedOperand};
use crate::dump;
use crate::report::{Report, tflops};
use ngenrs::Result;
use ngenrs::gemm::Call;
use ngenrs::runtime::{Arguments, Buffer, Kernel};
use ngenrs::sim::timing::Model;
use serde_json::json;
use std::path::Path;

/// The simulator takes about a second over this many instructions, where a `dpas` counts as [`DPAS_WEIGHT`].
const QUICK_INSTRUCTIONS: u64 = 20_000_000;
const DPAS_WEIGHT: u64 = 8;

/// Returns whether the whole launch is quick to simulate.
pub fn report(
    kernel: &Kernel,
    call: &Call,
    placed: &[PlacedOperand],
    flops: f64,
    timeline: Option<&Path>,
    report: &mut Report,
) -> Result<bool> {
    // No value changes what a kernel does when, and pages of zeros cost nothing.
    let [a, b, c] = call.placements.map(|placement| Buffer::new(kernel.device(), placement.buffer_bytes as usize));
    let (Call { sizes, alpha, beta, placements }, buffers) = (*call, [&a?, &b?, &c?]);
    let zeros: Result<Vec<_>> =
        placed.iter().map(|operand| Buffer::new(kernel.device(), operand.buffer_bytes())).collect();
    let (zeros, offsets) = (zeros?, placements.map(|placement| placement.offset));
    let arguments = Arguments { sizes, alpha, beta, buffers, offsets, sides: &operands::arguments(placed, &zeros) };
    let model = Model::new(kernel.device().target())?.with_timeline(timeline.is_some());
    let modelled = kernel.model(&model, &arguments)?;
    let time_us = modelled.time().as_nanos() as f64 / 1e3;
    json!(modelled).as_object().into_iter().flatten().for_each(|(key, value)| report.set(key, value.clone()));
    report.set("modelled_us", time_us);
    report.set("modelled_tflops", tflops(flops, time_us));
    if let Some(path) = timeline {
        dump::write_whole("--timeline", path, |file| Ok(serde_json::to_writer(file, &modelled.timeline)?))?;
    }
    let extra = modelled.executed.dpas.saturating_mul(DPAS_WEIGHT - 1);
    Ok(modelled.executed_instructions.saturating_add(extra) <= QUICK_INSTRUCTIONS)
}

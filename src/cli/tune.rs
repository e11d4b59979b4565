//! `ngenrs tune`: has the library try each problem's candidates, checks the winner, and saves it.

use crate::args::TuneOptions;
use crate::launch::Launch;
use crate::mapping::Gemm;
use crate::matmul::Matmul;
use crate::report::{Output, Report, Status, microseconds};
use crate::script::{self, Request};
use crate::{error, run};
use ngenrs::gemm::Desc;
use ngenrs::runtime::{Device, Kernel};
use ngenrs::tuning::{Candidate, Choice, Trial, Tuning};
use ngenrs::{Error, Result};
use serde_json::json;
use std::time::{Duration, Instant};

/// Saving rewrites the file, so a large one is saved only after this many times as long as its last saving took.
const WORK_PER_SAVE: u32 = 20;

/// Returns the exit status.
pub fn all(options: &TuneOptions) -> Result<u8> {
    let requests = script::read(&options.words, "P")?;
    let device = options.device.as_deref().map_or_else(Device::best, str::parse)?;
    let mut tuning = Tuning::load_or_new(&device, &options.tuning)?;
    // This shows before any work whether the file can be written.
    let mut next_save = save(&mut tuning, options)?;
    let (mut output, mut is_saved) = (Output::new(options.json, requests.len()), true);
    for request in &requests {
        let mut report = Report::default();
        report.set("problem", request.to_string());
        report.set("device", device.to_string());
        let outcome = one(options, &device, request, &tuning, &output, &mut report);
        if let Ok(Some(choice)) = outcome {
            tuning.add(choice)?;
            is_saved = false;
        }
        if !is_saved && Instant::now() >= next_save {
            (next_save, is_saved) = (save(&mut tuning, options)?, true);
        }
        output.progress.advance();
        if output.add(report, outcome.map(|choice| choice.map_or(Status::Kept, |_| Status::Tuned)))?.is_break() {
            break;
        }
    }
    if !is_saved {
        save(&mut tuning, options)?;
    }
    output.finish()
}

/// Returns when the next saving is due.
fn save(tuning: &mut Tuning, options: &TuneOptions) -> Result<Instant> {
    let start = Instant::now();
    tuning.save(&options.tuning)?;
    Ok(Instant::now() + WORK_PER_SAVE * start.elapsed().saturating_sub(Duration::from_millis(10)))
}

/// `None` if the problem needs no tuning.
fn one(
    options: &TuneOptions,
    device: &Device,
    request: &Request,
    tuning: &Tuning,
    output: &Output,
    report: &mut Report,
) -> Result<Option<Choice>> {
    let mut matmul = Matmul::parse(request)?;
    // A cache chooses for each call's real sizes.
    matmul.modes.run_time_masks = [0, 0];
    let gemm = Gemm::of(&matmul).map_err(|error| error::prefixed(&request.descriptor.origin.to_string(), error))?;
    if gemm.call.sizes.is_empty() {
        report.set("message", "dst has no elements, so there is nothing to time");
        return Ok(None);
    }
    if let Some(choice) = tuning.find(&gemm.problem, &gemm.call.sizes).filter(|_| !options.again) {
        describe(choice, device, report);
        return Ok(None);
    }
    let launch = |matmul, gemm| Launch { matmul, gemm, load: None, is_measured: false, progress: &output.progress };
    let (values, buffers) = launch(&matmul, &gemm).fill(device)?;
    output.progress.show_step(if device.is_simulator() { "modelling candidates" } else { "timing candidates" });
    let count = options.candidates as usize;
    let Trial { choice, candidates, .. } =
        gemm.with_arguments(&buffers, Some(&values), |arguments| Trial::run(device, &gemm.problem, arguments, count))?;
    drop((values, buffers));
    describe(&choice, device, report);
    let listed = candidates.iter().map(|Candidate { strategy, time }| match time {
        Ok(time) => json!({ "strategy": strategy.to_string(), time_key(device): microseconds(*time) }),
        Err(error) => json!({ "strategy": strategy.to_string(), "message": error.to_string() }),
    });
    report.set("candidates", listed.collect::<Vec<_>>());

    // The candidates were compared only with each other. The reference takes too long for more than the winner.
    let kernel = Kernel::new(device, &Desc::new(*device.target(), gemm.problem, choice.strategy)?)?;
    let is_slow = device.is_simulator() || matmul.flops() > MOST_CHECKED_FLOPS;
    let small = is_slow.then(|| run::shrunk(&matmul, kernel.desc())).flatten();
    let (matmul, gemm) = small.as_ref().map_or((&matmul, &gemm), |(matmul, gemm)| (matmul, gemm));
    launch(matmul, gemm).run(&kernel, None, report)?;
    let wrong = candidates.iter().filter(|candidate| matches!(candidate.time, Err(Error::Fault(_)))).count();
    if wrong > 0 {
        report.set("message", format!("{wrong} candidates went wrong, and were left out; please report this"));
    }
    Ok(Some(choice))
}

/// The reference takes about a second over this on a few cores.
const MOST_CHECKED_FLOPS: f64 = 5e10;

fn time_key(device: &Device) -> &'static str {
    if device.is_simulator() { "modelled_us" } else { "time_us" }
}

fn describe(choice: &Choice, device: &Device, report: &mut Report) {
    report.set("strategy", choice.strategy.to_string());
    report.set(time_key(device), microseconds(choice.time));
    report.set(&format!("default_{}", time_key(device)), microseconds(choice.default_time));
    if device.is_simulator() {
        report.set("message", "ranked by modelled cycles, not on a GPU");
    }
}

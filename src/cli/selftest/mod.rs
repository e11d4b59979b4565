//! `ngenrs selftest`: runs a spread of problems on the GPU that is present, and writes one report.

use crate::args::SelftestOptions;
use crate::launch::Launch;
use crate::mapping::Gemm;
use crate::matmul::Matmul;
use crate::report::{self, Output, Progress, Report, Status};
use crate::script::{self, Request};
use crate::{create, dump, model, run};
use ngenrs::gemm::{Entry, select};
use ngenrs::runtime::{Device, Kernel};
use ngenrs::{DataType, Result};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

const REPORT_VERSION: u32 = 1;
/// Small ones, of every kind, for each of the selector's strategies.
const CHECKED: &str = include_str!("checked");
/// Ones that fill a GPU, for the selector's choice.
const TIMED: &str = include_str!("timed");
/// The simulator's results are tested at length before a release, so it tries only this many strategies.
const SIMULATED_STRATEGIES: usize = 1;

/// Returns the exit status.
pub fn all(options: &SelftestOptions) -> Result<u8> {
    let device = options.device.as_deref().map_or_else(Device::best, str::parse)?;
    let listed = |name, text, is_timed| -> Result<Vec<_>> {
        let requests = script::read_text(name, text)?.into_iter();
        let is_wanted = |request: &Request| options.pattern.as_ref().is_none_or(|it| it.is_match(&request.to_string()));
        Ok(requests.filter(is_wanted).map(|request| (request, is_timed)).collect())
    };
    let requests: Vec<_> =
        listed("checked", CHECKED, false)?.into_iter().chain(listed("timed", TIMED, true)?).collect();
    if requests.is_empty() {
        invalid!("--match leaves none of the built-in problems");
    }
    let mut test = Test { options, device, output: Output::new(false, requests.len()), results: Vec::new() };
    for (request, is_timed) in &requests {
        // If the GPU hangs or the driver ends the process, the report names the problem.
        test.write(Some(request))?;
        test.problem(request, *is_timed)?;
        test.output.progress.advance();
    }
    let summary = test.write(None)?;
    let status = test.output.finish()?;
    let ratio = summary["time_over_modelled"]["geometric_mean"].as_f64();
    let timing = ratio.map(|ratio| format!("Kernels took {ratio:.2} times their modelled time (geometric mean).\n"));
    let place = if test.device.is_simulator() { "the simulator, and on no GPU" } else { test.device.name() };
    let (timing, file) = (timing.unwrap_or_default(), options.report.display());
    report::print(&format!("{timing}This ran on {place}. The report is {file}.")).map(|_| status)
}

struct Test<'a> {
    options: &'a SelftestOptions,
    device: Device,
    output: Output,
    results: Vec<Map<String, Value>>,
}

impl Test<'_> {
    fn problem(&mut self, request: &Request, is_timed: bool) -> Result<()> {
        let (target, mut report) = (*self.device.target(), Report::default());
        report.set("problem", request.to_string());
        let prepared = run::understand(request).and_then(|(matmul, gemm)| {
            if matmul.types().contains(&DataType::F64) && !target.has_f64() {
                return Ok(None);
            }
            Ok(Some((select(&target, &gemm.problem, &gemm.known_sizes)?, matmul, gemm)))
        });
        match prepared {
            Ok(None) => Ok(()),
            Ok(Some((entries, matmul, gemm))) => {
                let most =
                    if self.device.is_simulator() { SIMULATED_STRATEGIES } else { self.options.strategies as usize };
                // The last is the plainest, and those between the least alike.
                let count = if is_timed { 1 } else { most.min(entries.len()) };
                (0..count).try_for_each(|index| {
                    let (entry, mut report) =
                        (&entries[index * (entries.len() - 1) / (count - 1).max(1)], report.clone());
                    let progress = &self.output.progress;
                    let outcome = launch(
                        &self.device,
                        &matmul,
                        &gemm,
                        (index > 0).then_some(entry),
                        is_timed,
                        progress,
                        &mut report,
                    );
                    self.add(report, outcome)
                })
            }
            Err(error) => self.add(report, Err(error)),
        }
    }

    fn add(&mut self, mut report: Report, outcome: Result<()>) -> Result<()> {
        let status = report.conclude(outcome.map(|()| Status::Passed));
        self.results.push(report.object().clone());
        if status == Status::Passed {
            self.output.count(status)
        } else {
            self.output.show(status, &report).map(drop)?
        };
        Ok(())
    }

    /// Returns the summary.
    fn write(&self, running: Option<&Request>) -> Result<Value> {
        let mut counts = BTreeMap::<_, usize>::new();
        self.results
            .iter()
            .for_each(|result| *counts.entry(result["status"].as_str().unwrap_or_default()).or_default() += 1);
        let number = |result: &Map<_, Value>, key: &str| result.get(key)?.as_f64().filter(|&time| time > 0.0);
        let ratio = |result| Some(number(result, "time_us")? / number(result, "modelled_us")?);
        let ratios: Vec<_> = self.results.iter().filter_map(ratio).collect();
        let timing = (!ratios.is_empty()).then(|| {
            json!({
                "geometric_mean": (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp(),
                "least": ratios.iter().copied().fold(f64::INFINITY, f64::min),
                "most": ratios.iter().copied().fold(0.0, f64::max),
            })
        });
        let (device, summary) = (&self.device, json!({ "counts": counts, "time_over_modelled": timing }));
        let whole = json!({
            "format": "ngenrs-selftest",
            "version": REPORT_VERSION,
            "ngenrs": env!("CARGO_PKG_VERSION"),
            "host": format!("{} {}", std::env::consts::ARCH, std::env::consts::OS),
            "device": {
                "id": device.to_string(),
                "name": device.name(),
                "driver": device.driver_version(),
                "is_simulator": device.is_simulator(),
                "target": device.target(),
            },
            "unfinished": running.map(ToString::to_string),
            "summary": summary,
            "results": self.results,
        });
        dump::write_whole("--report", &self.options.report, |file| Ok(serde_json::to_writer_pretty(file, &whole)?))?;
        Ok(summary)
    }
}

/// With no `entry`, the kernel is the one that a caller gets.
fn launch(
    device: &Device,
    matmul: &Matmul,
    gemm: &Gemm,
    entry: Option<&Entry>,
    is_timed: bool,
    progress: &Progress,
    report: &mut Report,
) -> Result<()> {
    progress.show_step("generating");
    let mut generated = create::generate(device.target(), gemm, entry.map(|entry| entry.strategy), 1, report)?;
    let kernel = generated.load(device, gemm, report)?;
    if is_timed {
        let entries = select(device.target(), &gemm.problem, &gemm.known_sizes)?;
        let own = entries.iter().find(|entry| entry.strategy == *kernel.desc().strategy());
        report.set("estimated_cycles", own.map(|entry| entry.modelled_cycles.round()));
        // Only Xe has a timing model.
        if let Ok(simulator) = Device::simulator(*device.target()) {
            progress.show_step("modelling");
            let twin = Kernel::from_binary(&simulator, kernel.desc(), generated.binary.clone())?;
            model::report(&twin, gemm, matmul.flops(), None, report)?;
        }
    }
    let small = (is_timed && device.is_simulator()).then(|| run::shrunk(matmul, kernel.desc())).flatten();
    small.iter().for_each(|(small, _)| report.set("shrunk_to", small.descriptor()));
    let (matmul, gemm) = small.as_ref().map_or((matmul, gemm), |(matmul, gemm)| (matmul, gemm));
    let is_measured = is_timed && !device.is_simulator();
    Launch { matmul, gemm, load: None, is_measured, progress }.run(&kernel, None, report)
}

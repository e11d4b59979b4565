//! What is said of each problem, as text or JSON, and the progress bar between.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ngenrs::{Error, Result, gemm::Entry};
use serde_json::{Map, Value, json};
use std::io::{self, ErrorKind, Write};
use std::{collections::BTreeMap, ops::ControlFlow, time::Duration};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Passed,
    Created,
    Tuned,
    /// It needed no tuning.
    Kept,
    Failed,
    Unsupported,
    Invalid,
}

impl Status {
    pub fn of(error: &Error) -> Self {
        match error {
            Error::Invalid(_) => Self::Invalid,
            Error::Unsupported(_) | Error::OutOfRegisters(_) | Error::OutOfMemory(_) => Self::Unsupported,
            Error::Runtime(_) | Error::Fault(_) => Self::Failed,
        }
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed | Self::Created | Self::Tuned | Self::Kept => 0,
            Self::Failed | Self::Unsupported => 1,
            Self::Invalid => 2,
        }
    }

    fn name(self) -> &'static str {
        ["passed", "created", "tuned", "kept", "failed", "unsupported", "invalid"][self as usize]
    }
}

/// The JSON keys that plain output shows, in order, each with its label and unit.
const LINES: [(&str, &str, &str); 18] = [
    ("message", "message", ""),
    ("device", "device", ""),
    ("calls", "calls in log", ""),
    ("shrunk_to", "shrunk to", ""),
    ("strategy", "strategy", ""),
    ("generate_us", "generated in", " µs"),
    ("create_us", "created in", " µs"),
    ("instructions", "instructions", ""),
    ("code_bytes", "code", " bytes"),
    ("time_us", "ran in", " µs"),
    ("default_time_us", "untuned", " µs"),
    ("tflops", "speed", " TFLOP/s"),
    ("modelled_cycles", "modelled", " cycles"),
    ("modelled_us", "modelled time", " µs"),
    ("default_modelled_us", "untuned", " µs, modelled"),
    ("modelled_tflops", "modelled speed", " TFLOP/s"),
    ("waves", "waves", ""),
    ("executed_instructions", "executed", " instructions"),
];

/// How plain output shows the numbers of an object.
#[derive(Clone, Copy)]
enum Shown {
    Counts,
    Percent,
    PercentOfSum,
}

/// The same for the keys that hold objects.
const TABLES: [(&str, &str, Shown); 4] = [
    ("executed", "  of which", Shown::Counts),
    ("bytes", "bytes", Shown::Counts),
    ("busy", "busy", Shown::Percent),
    ("thread_cycles", "threads' time", Shown::PercentOfSum),
];

/// The largest first, and none that is zero.
fn table(object: &Map<String, Value>, shown: Shown) -> String {
    let mut rows: Vec<_> = object.iter().filter_map(|(name, value)| Some((name, value.as_f64()?))).collect();
    rows.sort_by(|a, b| b.1.total_cmp(&a.1));
    let whole = if let Shown::PercentOfSum = shown { rows.iter().map(|row| row.1).sum() } else { 1.0 };
    let cells = rows.iter().filter(|row| row.1 >= 0.005 * whole && row.1 > 0.0).map(|(name, number)| match shown {
        Shown::Counts => format!("{name} {number}"),
        _ => format!("{name} {:.0}%", 100.0 * number / whole),
    });
    cells.collect::<Vec<_>>().join(", ")
}

/// All that is known of one problem, by JSON key.
#[derive(Default, Clone)]
pub struct Report(Map<String, Value>);

impl Report {
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.to_owned(), value.into());
    }

    pub fn set_entries(&mut self, entries: &[Entry]) {
        let describe = |entry: &Entry| json!({ "strategy": entry.strategy.to_string(), "estimated_cycles": entry.modelled_cycles.round() as u64 });
        self.set("strategies", entries.iter().map(describe).collect::<Vec<_>>());
    }

    /// Sets the status and the message.
    pub fn conclude(&mut self, outcome: Result<Status>) -> Status {
        let status = outcome.as_ref().map_or_else(Status::of, |&status| status);
        self.set("status", status.name());
        if let Err(error) = outcome {
            self.set("message", error.to_string());
        }
        self.0.entry("message").or_insert("".into());
        status
    }

    pub fn object(&self) -> &Map<String, Value> {
        &self.0
    }

    fn text(&self) -> String {
        let bare = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let mut lines = vec![format!("{}: {}", bare(&self.0["status"]), bare(&self.0["problem"]))];
        for (key, label, unit) in LINES {
            let value = self.0.get(key).map(bare).filter(|value| !value.is_empty());
            lines.extend(value.map(|value| format!("  {label:<14} {value}{unit}")));
        }
        for (key, label, shown) in TABLES {
            let cells = self.0.get(key).and_then(Value::as_object).map(|object| table(object, shown));
            lines.extend(cells.filter(|cells| !cells.is_empty()).map(|cells| format!("  {label:<14} {cells}")));
        }
        for (rank, entry) in self.0.get("strategies").and_then(Value::as_array).into_iter().flatten().enumerate() {
            let (strategy, cycles) = (bare(&entry["strategy"]), &entry["estimated_cycles"]);
            lines.push(format!("  rank {:<9} {strategy} ({cycles} estimated cycles)", rank + 1));
        }
        for candidate in self.0.get("candidates").and_then(Value::as_array).into_iter().flatten() {
            let why = candidate.get("message").map(bare);
            lines.extend(why.map(|why| format!("  {:<14} {}: {why}", "left out", bare(&candidate["strategy"]))));
        }
        lines.join("\n")
    }
}

pub fn tflops(flops: f64, time_us: f64) -> f64 {
    if time_us > 0.0 { (flops / time_us).round() / 1e6 } else { 0.0 }
}

pub fn median_us(mut times: Vec<Duration>) -> f64 {
    times.sort();
    microseconds((times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2)
}

pub fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

/// Prints a line. It breaks if the reader has gone, which is no error.
pub fn print(line: &str) -> Result<ControlFlow<()>> {
    match writeln!(io::stdout(), "{line}") {
        Ok(()) => Ok(ControlFlow::Continue(())),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        Err(error) => Err(Error::Runtime(format!("cannot write to standard output: {error}"))),
    }
}

/// A bar, which draws only on a terminal.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(problems: usize) -> Self {
        let style = ProgressStyle::with_template("{spinner} [{bar:24}] {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(problems as u64).with_finish(ProgressFinish::AndClear);
        bar.set_style(style.expect("the template is well formed").progress_chars("=> "));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self(bar)
    }

    /// Says what the current problem is at.
    pub fn show_step(&self, step: impl Into<String>) {
        self.0.set_message(step.into());
    }

    /// To the next problem.
    pub fn advance(&self) {
        self.0.inc(1);
    }
}

pub struct Output {
    as_json: bool,
    counts: BTreeMap<Status, usize>,
    pub progress: Progress,
}

impl Output {
    pub fn new(as_json: bool, problems: usize) -> Self {
        Self { as_json, counts: BTreeMap::new(), progress: Progress::new(problems) }
    }

    pub fn add(&mut self, mut report: Report, outcome: Result<Status>) -> Result<ControlFlow<()>> {
        self.show(report.conclude(outcome), &report)
    }

    /// For the summary alone.
    pub fn count(&mut self, status: Status) {
        *self.counts.entry(status).or_default() += 1;
    }

    pub fn show(&mut self, status: Status, report: &Report) -> Result<ControlFlow<()>> {
        self.count(status);
        self.progress.0.suspend(|| match status {
            _ if self.as_json => print(&json!(report.0).to_string()),
            Status::Invalid => {
                writeln!(io::stderr(), "{}", report.text()).ok();
                Ok(ControlFlow::Continue(()))
            }
            _ => print(&report.text()),
        })
    }

    /// Prints the summary, and returns the exit status.
    pub fn finish(&self) -> Result<u8> {
        self.progress.0.finish_and_clear();
        let total: usize = self.counts.values().sum();
        if total > 1 && !self.as_json {
            let counts: Vec<_> =
                self.counts.iter().map(|(status, count)| format!("{count} {}", status.name())).collect();
            print(&format!("{total} problems: {}", counts.join(", "))).map(drop)?;
        }
        Ok(self.counts.keys().map(|status| status.exit_code()).max().unwrap_or(0))
    }
}

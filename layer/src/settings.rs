//! What the environment asks of the layer.

use crate::status::{Result, fail};
use ngenrs::sim::Checks;
use opencl_sys::CL_INVALID_VALUE;
use std::{env, ffi::OsString, path::PathBuf, sync::LazyLock};

pub struct Settings {
    pub checks: Checks,
    /// The folder that gets each zebin and launch.
    pub dump: Option<PathBuf>,
    pub time: Time,
    /// The file that gets a line from the timing model for each launch.
    pub report: Option<PathBuf>,
    /// The folder that gets each launch's modelled timeline.
    pub timelines: Option<PathBuf>,
}

/// The time that profiling gives a launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Time {
    /// What the simulation took.
    Host,
    Modelled,
    /// The launch is modelled and does not run.
    ModelledOnly,
}

impl Settings {
    pub fn needs_model(&self) -> bool {
        self.time != Time::Host || self.report.is_some() || self.timelines.is_some()
    }
}

/// A bad setting fails each launch. Failing to start would be worse: the loader would go on without the layer, and the
/// driver would accept kernels and run none.
pub fn get() -> Result<&'static Settings> {
    static SETTINGS: LazyLock<Result<Settings>> = LazyLock::new(read);
    SETTINGS.as_ref().map_err(Clone::clone)
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn read() -> Result<Settings> {
    // Intel's own libraries rely on more than is promised.
    let mut checks = Checks { strict: false, ..Checks::default() };
    if let Some(limit) = variable("NGENRS_LAYER_STEP_LIMIT") {
        checks.step_limit = match limit.to_string_lossy().trim().parse() {
            Ok(steps @ 1..) => steps,
            _ => fail!(CL_INVALID_VALUE, "NGENRS_LAYER_STEP_LIMIT is {limit:?}, but must be a positive whole number"),
        };
    }
    let skipped = variable("NGENRS_LAYER_SKIP").unwrap_or_default();
    for name in skipped.to_string_lossy().split([',', ' ']).filter(|name| !name.is_empty()) {
        *match name {
            "scoreboard" => &mut checks.scoreboard,
            "uninitialized" => &mut checks.uninitialized,
            "slm-races" => &mut checks.slm_races,

            _ => fail!(CL_INVALID_VALUE, "NGENRS_LAYER_SKIP has '{name}'; known: scoreboard, uninitialized, slm-races"),
        } = false;
    }
    let time = match variable("NGENRS_LAYER_TIME").unwrap_or_default().to_string_lossy().trim() {
        "" | "host" => Time::Host,
        "modelled" => Time::Modelled,
        "modelled-only" => Time::ModelledOnly,
        name => fail!(CL_INVALID_VALUE, "NGENRS_LAYER_TIME is '{name}'; known: host, modelled, modelled-only"),
    };
    let [dump, report, timelines] = ["NGENRS_LAYER_DUMP", "NGENRS_LAYER_REPORT", "NGENRS_LAYER_TIMELINES"]
        .map(|name| variable(name).map(PathBuf::from));
    Ok(Settings { checks, dump, time, report, timelines })
}

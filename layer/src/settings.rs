//! What the environment asks of the layer.

use crate::status::{Result, fail};
use ngenrs::sim::Checks;
use opencl_sys::CL_INVALID_VALUE;
use std::{env, ffi::OsString, path::PathBuf, sync::LazyLock};

pub struct Settings {
    pub checks: Checks,
    /// The folder that gets each zebin and launch.
    pub dump: Option<PathBuf>,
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
    Ok(Settings { checks, dump: variable("NGENRS_LAYER_DUMP").map(PathBuf::from) })
}

//! The library's messages. They go to the `log` crate's logger, or without one, to standard error as far as
//! `NGENRS_VERBOSE` asks: 1 for each kernel made and each refusal (`Info`), 2 for each launch too (`Debug`).

use log::{Level, LevelFilter};
use once_cell::sync::Lazy;
use std::io::{self, Write};
use std::{env, fmt};

static VERBOSE: Lazy<LevelFilter> = Lazy::new(|| {
    let setting = env::var_os("NGENRS_VERBOSE").unwrap_or_default();
    match setting.to_string_lossy().trim() {
        "" | "0" => LevelFilter::Off,
        "1" => LevelFilter::Info,
        "2" => LevelFilter::Debug,
        other => {
            to_standard_error(format_args!("NGENRS_VERBOSE is {other:?}, which is not 0, 1 or 2; taking it as 1"));
            LevelFilter::Info
        }
    }
});

/// What `NGENRS_VERBOSE` was when it was first needed.
pub fn verbosity() -> LevelFilter {
    *VERBOSE
}

#[inline]
pub fn is_wanted(level: Level) -> bool {
    level <= log::max_level() || level <= verbosity()
}

#[cold]
pub fn write(level: Level, message: fmt::Arguments) {
    match log::max_level() {
        LevelFilter::Off => to_standard_error(message),
        _ => log::log!(target: "ngenrs", level, "{message}"),
    }
}

/// In one write, so that threads' lines do not mix. A closed pipe is no reason to fail a launch.
fn to_standard_error(message: fmt::Arguments) {
    let _ = io::stderr().write_all(format!("ngenrs: {message}\n").as_bytes());
}

/// Logs a formatted message at a [`Level`]. Its arguments are evaluated only if it is wanted.
macro_rules! report {
    ($level:ident, $($message:tt)*) => {
        if $crate::logging::is_wanted(log::Level::$level) {
            $crate::logging::write(log::Level::$level, format_args!($($message)*))
        }
    };
}

pub(crate) use report;

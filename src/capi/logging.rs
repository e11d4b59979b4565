//! Hands the library's messages to a C function.

use super::boundary::{boundary, c_string, ngenrs_status};
use crate::error::invalid;
use crate::logging;
use log::LevelFilter;
use parking_lot::RwLock;
use std::ffi::{c_char, c_void};

/// It may be called on several threads at once, and `message` is valid during the call.
pub type ngenrs_log_callback = Option<unsafe extern "C" fn(message: *const c_char, context: *mut c_void)>;

/// How much the callback is told. Each level includes those before it.
pub type ngenrs_log_level = u32;
pub const NGENRS_LOG_WARNINGS: ngenrs_log_level = 0;
/// Each kernel that is made, and each call that fails.
pub const NGENRS_LOG_KERNELS: ngenrs_log_level = 1;
pub const NGENRS_LOG_LAUNCHES: ngenrs_log_level = 2;

struct Listener {
    callback: ngenrs_log_callback,
    context_address: usize,
    level: Option<LevelFilter>,
}

struct Logger(RwLock<Listener>);

static LOGGER: Logger = Logger(RwLock::new(Listener { callback: None, context_address: 0, level: None }));

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &log::Record) {
        // Held through the call, so that a context can be freed once its callback is replaced.
        let listener = self.0.read_recursive();
        if let Some(callback) = listener.callback {
            // SAFETY: the caller gave the two together.
            unsafe { callback(c_string(&record.args().to_string()).as_ptr(), listener.context_address as *mut c_void) }
        }
    }

    fn flush(&self) {}
}

fn change(edit: impl FnOnce(&mut Listener)) {
    let mut listener = LOGGER.0.write();
    edit(&mut listener);
    // It fails when this logger is installed already.
    let _ = log::set_logger(&LOGGER);
    let level = listener.level.unwrap_or(logging::verbosity().max(LevelFilter::Warn));
    log::set_max_level(listener.callback.map_or(LevelFilter::Off, |_| level));
}

/// From now on messages go to `callback`. With null, as at first, only `NGENRS_VERBOSE` writes them, to standard error.
///
/// The earlier callback is not running when this returns, so a callback must not call this or `ngenrs_set_log_level`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_set_log_callback(callback: ngenrs_log_callback, context: *mut c_void) {
    change(|listener| (listener.callback, listener.context_address) = (callback, context as usize));
}

/// Until this is called, the callback's level is the value of `NGENRS_VERBOSE`.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_set_log_level(level: ngenrs_log_level) -> ngenrs_status {
    boundary(|| {
        let level = match level {
            NGENRS_LOG_WARNINGS => LevelFilter::Warn,
            NGENRS_LOG_KERNELS => LevelFilter::Info,
            NGENRS_LOG_LAUNCHES => LevelFilter::Debug,
            _ => invalid!("the level is {level}, which is not a known ngenrs_log_level"),
        };
        change(|listener| listener.level = Some(level));
        Ok(())
    })
}

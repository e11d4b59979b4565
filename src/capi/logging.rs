//! Hands the library's warnings to a C function.

use super::boundary::c_string;
use parking_lot::Mutex;
use std::ffi::{c_char, c_void};

/// It may be called on any thread, and `message` is valid during the call.
pub type ngenrs_log_callback = Option<unsafe extern "C" fn(message: *const c_char, context: *mut c_void)>;

/// The callback, and its context's address.
struct Logger(Mutex<(ngenrs_log_callback, usize)>);

static LOGGER: Logger = Logger(Mutex::new((None, 0)));

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.level() <= log::Level::Warn
    }

    fn log(&self, record: &log::Record) {
        let (callback, context) = *self.0.lock();
        if let Some(callback) = callback {
            // SAFETY: the caller gave the two together.
            unsafe { callback(c_string(&record.args().to_string()).as_ptr(), context as *mut c_void) }
        }
    }

    fn flush(&self) {}
}

/// From now on warnings go to `callback`, or nowhere if it is null, as at first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_set_log_callback(callback: ngenrs_log_callback, context: *mut c_void) {
    *LOGGER.0.lock() = (callback, context as usize);
    if log::set_logger(&LOGGER).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
}

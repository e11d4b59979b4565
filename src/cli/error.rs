//! The command reports its own errors with the library's type, whose variants decide a problem's status.

use ngenrs::Error;

macro_rules! invalid {
    ($($message:tt)*) => { return Err(ngenrs::Error::Invalid(format!($($message)*))) };
}

macro_rules! unsupported {
    ($($message:tt)*) => { return Err(ngenrs::Error::Unsupported(format!($($message)*))) };
}

/// Says where an error in the input lies.
pub fn prefixed(place: &str, error: Error) -> Error {
    match error {
        Error::Invalid(message) => Error::Invalid(format!("{place}{message}")),
        Error::Unsupported(message) => Error::Unsupported(format!("{place}{message}")),
        other => other,
    }
}

//! The one error type. Each variant is a status of the C API, and its text names the cause.

/// Why a call failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The caller's input is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The input is well formed, but this library or this device cannot do it.
    #[error("{0}")]
    Unsupported(String),
    /// The kernel needs more registers than the target has, or more shared memory than the driver gives.
    #[error("{0}")]
    OutOfRegisters(String),
    /// A host or device allocation failed.
    #[error("{0}")]
    OutOfMemory(String),
    /// The OpenCL driver or the operating system reported a failure.
    #[error("{0}")]
    Runtime(String),
    /// The simulator stopped a kernel that broke a hardware rule.
    #[error("{0}")]
    Fault(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => { return Err($crate::Error::Invalid(format!($($message)*))) };
}

/// Returns [`Error::Unsupported`] with a formatted message.
macro_rules! unsupported {
    ($($message:tt)*) => { return Err($crate::Error::Unsupported(format!($($message)*))) };
}

pub(crate) use {invalid, unsupported};

/// The text of the first rule that does not hold.
#[inline]
pub(crate) fn first_broken(rules: &[(bool, &'static str)]) -> Option<&'static str> {
    rules.iter().find(|rule| !rule.0).map(|rule| rule.1)
}

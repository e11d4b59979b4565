//! The verifier. It refuses, by name, any operation whose meaning would not be defined.

mod control;
mod interface;
mod scopes;
mod types;

pub(super) use interface::{broken_layout_rule, broken_parameter_rule};
pub(super) use scopes::Scopes;

use super::Kernel;
use crate::error::{Error, Result};

/// Loops and conditions, one inside another.
pub const MAX_NESTING: usize = 32;
pub const MAX_OPERATIONS: usize = 1 << 20;
pub const MAX_PARAMETERS: usize = 128;
pub const MAX_TILE_SLOTS: u32 = 1 << 15;

/// The rule that is broken, if one is.
pub(super) type Verdict = std::result::Result<(), &'static str>;

pub(super) fn rule(holds: bool, rule: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(rule) }
}

/// A broken rule, and the operation that breaks it.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("{name}: {rule}")]
pub(super) struct Fault {
    pub index: usize,
    pub name: &'static str,
    pub rule: &'static str,
}

impl From<Fault> for Error {
    fn from(Fault { index, name, rule }: Fault) -> Self {
        Self::Invalid(format!("IR operation {index} ({name}): {rule}"))
    }
}

impl Kernel {
    /// Checks all that does not depend on the target.
    pub fn verify(&self) -> Result<()> {
        interface::check(self)?;
        Ok(self.find_fault()?)
    }

    /// For the library's own kernels. A builder has checked each operation, so only a debug build checks the whole.
    pub(crate) fn verify_own(&self) -> Result<()> {
        if cfg!(debug_assertions) { self.verify() } else { interface::check(self) }
    }

    pub(super) fn find_fault(&self) -> std::result::Result<(), Fault> {
        let mut scopes = Scopes::default();
        for (index, op) in self.ops.iter().enumerate() {
            scopes.admit(self, op).map_err(|rule| Fault { index, name: op.name(), rule })?;
        }
        scopes.end(self)?;
        control::check(self)
    }
}

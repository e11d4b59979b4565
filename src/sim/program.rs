//! A loaded zebin and its kernels.

use super::{Launch, Stats};
use crate::error::{Result, unsupported};
use crate::target::Arch;

/// A loaded zebin.
#[derive(Clone)]
pub struct Program {
    arch: Arch,
}

/// A decoded kernel.
#[derive(Clone)]
pub struct Kernel {}

impl Program {
    pub fn load(_zebin: &[u8]) -> Result<Self> {
        unsupported!("this build of the simulator cannot load a zebin")
    }

    pub fn arch(&self) -> Arch {
        self.arch
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        unsupported!("this build of the simulator cannot decode {name}")
    }
}

impl Kernel {
    pub fn run(&self, _launch: &Launch) -> Result<Stats> {
        unsupported!("this build of the simulator cannot run a kernel")
    }
}

//! A loaded zebin and its kernels.

use super::container::{Container, FUNCTIONS_ADDRESS};
use super::exec::{Code, Setup, Stop};
use super::payload::Payloads;
use super::{Generation, KernelInfo, Launch, Observer, Scoreboarding, Stats, dispatch, source_line};
use crate::error::{Error, Result, invalid};
use crate::target::Arch;
use once_cell::sync::OnceCell;
use std::sync::Arc;

/// A loaded zebin. Its kernels share its program-scope variables.
#[derive(Clone)]
pub struct Program {
    container: Arc<Container>,
    /// For each kernel, once it has been asked for.
    code: Arc<[OnceCell<Arc<Code>>]>,
}

/// A decoded kernel.
#[derive(Clone)]
pub struct Kernel {
    container: Arc<Container>,
    index: usize,
    code: Arc<Code>,
}

impl Program {
    pub fn load(zebin: &[u8]) -> Result<Self> {
        let container = Container::load(zebin)?;
        Ok(Self { code: container.kernels.iter().map(|_| OnceCell::new()).collect(), container: Arc::new(container) })
    }

    pub fn arch(&self) -> Arch {
        self.container.generation.arch
    }

    pub fn kernels(&self) -> &[KernelInfo] {
        &self.container.kernels
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let Some(index) = self.kernels().iter().position(|info| info.name == name) else {
            let names: Vec<_> = self.kernels().iter().map(|info| info.name.as_str()).collect();
            invalid!("the zebin has no kernel named {name}; it has: {}", names.join(", "))
        };
        let code = self.code[index].get_or_try_init(|| {
            let info = &self.kernels()[index];
            let [kernel, functions] = self.container.code(info)?;
            let pieces = [(0, &*kernel), (FUNCTIONS_ADDRESS, &*functions)];
            Ok::<_, Error>(Arc::new(Code::new(self.container.generation, info.grf_count, &pieces)))
        })?;
        Ok(Kernel { container: self.container.clone(), index, code: code.clone() })
    }
}

impl Kernel {
    pub fn info(&self) -> &KernelInfo {
        &self.container.kernels[self.index]
    }

    pub fn generation(&self) -> &'static Generation {
        self.container.generation
    }

    /// Runs the kernel to its end, work-groups in parallel. One that breaks a rule gives [`Error::Fault`].
    pub fn run(&self, launch: &Launch) -> Result<Stats> {
        self.launch(launch, |setup| dispatch::run(setup, launch.group_counts()))
    }

    /// Runs only some work-groups of a launch, on this thread, and shows each instruction to an observer.
    pub fn observe(&self, launch: &Launch, groups: &[[u32; 3]], observer: &mut dyn Observer) -> Result<Stats> {
        let counts = launch.group_counts();
        if let Some(id) = groups.iter().find(|id| (0..3).any(|axis| id[axis] as usize >= counts[axis])) {
            invalid!("work-group {id:?} is outside the launch, which has {counts:?}");
        }
        self.launch(launch, |setup| dispatch::observe(setup, groups, observer))
    }

    fn launch(&self, launch: &Launch, run: impl FnOnce(&Setup) -> std::result::Result<Stats, Stop>) -> Result<Stats> {
        let info = self.info();
        let named = |cause| format!("kernel {}: {cause}", info.name);
        let (payloads, memory) =
            Payloads::new(&self.container, info, &self.code, launch).map_err(|error| match error {
                Error::Invalid(cause) => Error::Invalid(named(cause)),
                Error::Unsupported(cause) => Error::Unsupported(named(cause)),
                other => other,
            })?;
        let mut checks = launch.checks;
        checks.scoreboard &= self.generation().scoreboarding != Scoreboarding::Hardware;

        let setup = Setup { code: &self.code, info, memory: &memory, payloads: &payloads, checks };
        run(&setup).map_err(|stop| Error::Fault(self.report(&stop)))
    }

    fn report(&self, stop: &Stop) -> String {
        let Stop { group: [x, y, z], thread, address, trap } = stop;
        let other =
            trap.other_instruction().map_or_else(String::new, |address| format!("\n  {}", self.describe(address)));
        format!(
            "kernel {} stopped in thread {thread} of work-group ({x}, {y}, {z}) at\n  {}\n{}{other}",
            self.info().name,
            self.describe(*address),
            trap.cause()
        )
    }

    fn describe(&self, address: u32) -> String {
        let text = self.code.instruction(address).map(ToString::to_string).unwrap_or_default();
        let line = source_line::find(&self.container, &self.info().name, address.into())
            .filter(|_| address < FUNCTIONS_ADDRESS);
        format!("{address:#06x}: {text}{}", line.map_or_else(String::new, |line| format!("  // {line}")))
    }
}

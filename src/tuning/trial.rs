//! Times the selector's first candidates for one call, and checks that each gives what the first does.

use super::Choice;
use super::outputs::Outputs;
use crate::error::{Error, Result, invalid};
use crate::gemm::{self, Desc, Problem, Strategy};
use crate::runtime::{Arguments, Device, Kernel};
use crate::sim::timing::Model;
use std::time::{Duration, Instant};

pub const DEFAULT_CANDIDATES: usize = 8;

/// The clocks of an idle GPU rise within this.
const WARM_UP: Duration = Duration::from_millis(50);
/// Rounds go on until each candidate has had about this long, and the least number of launches.
const TIME_PER_CANDIDATE: Duration = Duration::from_millis(25);
const LEAST_ROUNDS: usize = 5;
/// A smaller gain than this part may be noise, and the default stays.
const LEAST_MEASURED_GAIN: f64 = 0.02;

#[derive(Debug, Clone)]
pub struct Candidate {
    pub strategy: Strategy,
    /// Or why it was left out. An [`Error::Fault`] means that it went wrong.
    pub time: Result<Duration>,
}

#[derive(Debug, Clone)]
pub struct Trial {
    pub choice: Choice,
    /// In the selector's order. The first that has a time is the default.
    pub candidates: Vec<Candidate>,
    /// Whether the times come from the simulator's timing model.
    pub is_modelled: bool,
    /// Whether the results were compared. They are not if they are all zero, or if the simulator would take long.
    pub is_checked: bool,
}

impl Trial {
    /// Tries at most `count` kernels on a call as [`crate::runtime::Cache::gemm`] takes it. The inputs should hold
    /// realistic values. The outputs hold what they did before when it returns.
    pub fn run(device: &Device, problem: &Problem, arguments: &Arguments, count: usize) -> Result<Self> {
        if count == 0 {
            invalid!("the number of candidates is 0, but a trial needs at least one");
        }
        arguments.check(device, problem)?;
        if arguments.sizes.is_empty() {
            invalid!("C has no elements, so there is nothing to time");
        }
        arguments.with_simplified(device, problem, |problem, arguments| {
            let (problem, sizes) = (arguments.specialize(problem), arguments.sizes);
            let mut field = Field::enter(device, &problem, arguments, count)?;
            let is_checked = if device.is_simulator() { field.model()? } else { true } && field.run(&problem)?;
            let (choice, candidates) = field.decide(device, problem, sizes)?;
            Ok(Self { choice, candidates, is_modelled: device.is_simulator(), is_checked })
        })
    }
}

/// The candidates, and the kernels of those that are still in the race.
struct Field<'a> {
    arguments: &'a Arguments<'a>,
    candidates: Vec<Candidate>,
    /// Each with the place of its candidate.
    kernels: Vec<(usize, Kernel)>,
}

impl<'a> Field<'a> {
    /// One that cannot be made, or that the driver refuses, leaves its place to the next.
    fn enter(device: &Device, problem: &Problem, arguments: &'a Arguments<'a>, count: usize) -> Result<Self> {
        let mut field = Self { arguments, candidates: Vec::new(), kernels: Vec::new() };
        for gemm::Entry { strategy, .. } in gemm::select(device.target(), problem, &arguments.sizes)? {
            let kernel = Desc::new(*device.target(), *problem, strategy).and_then(|desc| Kernel::new(device, &desc));
            let time = kernel.map(|kernel| field.kernels.push((field.candidates.len(), kernel)));
            field.candidates.push(Candidate { strategy, time: time.map(|()| Duration::ZERO) });
            if field.kernels.len() == count {
                break;
            }
        }
        Ok(field)
    }

    /// Leaves out each candidate for which `step` fails.
    fn for_each(&mut self, mut step: impl FnMut(&Kernel, &mut Duration) -> Result<()>) {
        self.kernels.retain(|(place, kernel)| {
            let time = &mut self.candidates[*place].time;
            *time = time.clone().and_then(|mut time| step(kernel, &mut time).map(|()| time));
            time.is_ok()
        });
    }

    /// Returns whether all are quick to simulate.
    fn model(&mut self) -> Result<bool> {
        let Some((_, first)) = self.kernels.first() else { return Ok(false) };
        let (model, arguments, mut is_quick) = (Model::new(first.device().target())?, self.arguments, true);
        self.for_each(|kernel, time| {
            let report = kernel.model(&model, arguments)?;
            (*time, is_quick) = (report.time(), is_quick && report.is_quick_to_simulate());
            Ok(())
        });
        Ok(is_quick)
    }

    /// Compares the results, and on a GPU takes the times. Returns whether the comparison could tell anything.
    fn run(&mut self, problem: &Problem) -> Result<bool> {
        let (arguments, outputs) = (self.arguments, Outputs::new(problem, self.arguments)?);
        let mut expected = None;
        self.for_each(|kernel, _| {
            outputs.restore()?;
            kernel.launch(arguments)?;
            let found = outputs.read()?;
            match &expected {
                Some(expected) => outputs.compare(expected, &found)?,
                None => expected = Some(found),
            }
            Ok(())
        });
        if self.kernels.first().is_some_and(|(_, kernel)| !kernel.device().is_simulator()) {
            self.measure();
        }
        outputs.restore()?;
        Ok(expected.is_some_and(|expected| outputs.is_telling(&expected)))
    }

    /// The candidates take turns, so that a change of the clocks reaches them all. Each gets its median.
    fn measure(&mut self) {
        let (arguments, mut samples) = (self.arguments, Vec::new());
        for (period, least_rounds) in [(WARM_UP, 1), (TIME_PER_CANDIDATE * self.kernels.len() as u32, LEAST_ROUNDS)] {
            let (start, mut rounds) = (Instant::now(), 0);
            samples.clear();
            while !self.kernels.is_empty() && (rounds < least_rounds || start.elapsed() < period) {
                self.for_each(|kernel, _| {
                    kernel.time(arguments).map(|time| samples.push((*kernel.desc().strategy(), time)))
                });
                rounds += 1;
            }
        }
        self.for_each(|kernel, time| {
            let mut own: Vec<_> =
                samples.iter().filter(|it| it.0 == *kernel.desc().strategy()).map(|it| it.1).collect();
            own.sort_unstable();
            *time = own[own.len() / 2];
            Ok(())
        });
    }

    fn decide(self, device: &Device, problem: Problem, sizes: gemm::Sizes) -> Result<(Choice, Vec<Candidate>)> {
        let mut timed = self.candidates.iter().filter_map(|it| Some((it.time.clone().ok()?, it.strategy)));
        let Some(default) = timed.next() else {
            let first_error = self.candidates.into_iter().find_map(|candidate| candidate.time.err());
            return Err(first_error.unwrap_or(Error::Unsupported("no strategy suits this problem".into())));
        };
        let to_beat = default.0.mul_f64(if device.is_simulator() { 1.0 } else { 1.0 - LEAST_MEASURED_GAIN });
        let (time, strategy) = timed.filter(|it| it.0 < to_beat).min_by_key(|it| it.0).unwrap_or(default);
        Ok((Choice { problem, sizes, strategy, time, default_time: default.0 }, self.candidates))
    }
}

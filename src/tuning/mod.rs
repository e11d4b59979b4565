//! Finds the fastest of the selector's candidates on the user's own GPU, and keeps the winners in a file.
//!
//! ```
//! use ngenrs::DataType::F32;
//! use ngenrs::gemm::{Operand, Order, Problem, Sizes};
//! use ngenrs::runtime::{Arguments, Buffer, Cache, Device};
//! use ngenrs::tuning::{DEFAULT_CANDIDATES, Trial, Tuning};
//!
//! let (device, folder) = (Device::default(), tempfile::tempdir().unwrap());
//! let values: Vec<u8> = (0..256).flat_map(|index| (index as f32).sin().to_ne_bytes()).collect();
//! let [a, b, c] = [(); 3].map(|()| Buffer::with_bytes(&device, &values).unwrap());
//! let operand = Operand::new(F32, Order::RowMajor);
//! let problem = Problem::new(operand, operand, operand);
//! let arguments = Arguments::new(Sizes::dense(&problem, 16, 16, 16), [&a, &b, &c]);
//!
//! let trial = Trial::run(&device, &problem, &arguments, DEFAULT_CANDIDATES)?;
//! let mut tuning = Tuning::new(&device);
//! tuning.add(trial.choice)?;
//! tuning.save(folder.path().join("gpu.tuning"))?;
//!
//! let cache = Cache::new(&device, 64)?;
//! Tuning::load(&device, folder.path().join("gpu.tuning"))?.apply(&cache)?;
//! assert_eq!(*cache.select(&problem, &arguments)?.desc().strategy(), trial.choice.strategy);
//! # Ok::<(), ngenrs::Error>(())
//! ```

mod file;
mod outputs;
mod trial;

pub use file::{FORMAT_VERSION, MAX_FILE_BYTES};
pub use trial::{Candidate, DEFAULT_CANDIDATES, Trial};

use crate::error::{Result, invalid, unsupported};
use crate::gemm::{Problem, Sizes, Strategy};
use crate::runtime::{Arguments, Cache, Device, preference_key};
use crate::target::Target;
use std::{collections::HashMap, fmt, time::Duration};

pub const MAX_CHOICES: usize = 100_000;

/// The winner for one problem, as [`Cache::select`] sees it: simplified, and with a call's alignments.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Choice {
    pub problem: Problem,
    pub sizes: Sizes,
    pub strategy: Strategy,
    pub time: Duration,
    /// That of the selector's own choice.
    pub default_time: Duration,
}

/// Which GPU the times are of.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
struct Identity {
    name: String,
    target: Target,
    /// Whether they come from the simulator's timing model.
    is_modelled: bool,
}

impl Identity {
    fn of(device: &Device) -> Self {
        Self { name: device.name().into(), target: *device.target(), is_modelled: device.is_simulator() }
    }

    /// Steppings of a product differ too little to be tuned apart.
    fn is_same(&self, other: &Self) -> bool {
        let product = |it: &Self| (it.target.arch, it.target.release, it.target.eu_count, it.is_modelled);
        self.name == other.name && product(self) == product(other)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Target { arch, release, eu_count, .. } = self.target;
        write!(f, "{:?} ({arch}, release {release}, {eu_count} units)", self.name)
    }
}

/// One device's choices, in the order in which they were made.
#[derive(Debug, Clone)]
pub struct Tuning {
    device: Identity,
    choices: Vec<Choice>,
    /// Of each choice, by its problem and its very sizes, which mean the same in every release.
    places: HashMap<(Problem, Sizes), usize>,
    /// Of the latest choice for each [`preference_key`].
    served: HashMap<(Problem, Sizes), usize>,
}

impl Tuning {
    pub fn new(device: &Device) -> Self {
        Self { device: Identity::of(device), choices: Vec::new(), places: HashMap::new(), served: HashMap::new() }
    }

    pub fn choices(&self) -> &[Choice] {
        &self.choices
    }

    /// It replaces an earlier choice for the same problem and sizes.
    pub fn add(&mut self, choice: Choice) -> Result<()> {
        let place = self.places.get(&(choice.problem, choice.sizes)).copied().unwrap_or(self.choices.len());
        match self.choices.get_mut(place) {
            Some(earlier) => *earlier = choice,
            None if place == MAX_CHOICES => unsupported!("a tuning holds at most {MAX_CHOICES} problems"),
            None => self.choices.push(choice),
        }
        self.places.insert((choice.problem, choice.sizes), place);
        // One that this release would refuse is kept for the file's sake, and serves no call.
        if choice.sizes.spans(&choice.problem).is_ok() {
            self.served.insert(preference_key(&choice.problem, &choice.sizes), place);
        }
        Ok(())
    }

    /// For a problem that is already simplified, and has its call's alignments.
    pub fn find(&self, problem: &Problem, sizes: &Sizes) -> Option<&Choice> {
        sizes.spans(problem).ok()?;
        self.served.get(&preference_key(problem, sizes)).map(|&place| &self.choices[place])
    }

    /// For a call as [`Cache::gemm`] takes it.
    pub fn find_for_call(&self, device: &Device, problem: &Problem, arguments: &Arguments) -> Result<Option<&Choice>> {
        arguments.with_simplified(device, problem, |problem, it| Ok(self.find(&it.specialize(problem), &it.sizes)))
    }

    /// From now on, the cache uses these choices in place of the selector's.
    pub fn apply(&self, cache: &Cache) -> Result<()> {
        let other = Identity::of(cache.device());
        if !self.device.is_same(&other) {
            invalid!("the tuning is for {}, but the cache is for {other}", self.device);
        }
        cache.prefer(self.served.iter().map(|(&key, &place)| (key, self.choices[place].strategy)));
        Ok(())
    }
}

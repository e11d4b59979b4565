//! One device's kernels, kept up to a bound, and the GEMM that selects, makes and launches in one call.

use super::arguments::FEW_SIDES;
use super::{Arguments, Device, Kernel};
use crate::error::{Error, Result, invalid};
use crate::gemm::{self, Desc, Problem, Sizes};
use crate::sim::Stats;
use foldhash::fast::RandomState;
use quick_cache::sync::DefaultLifecycle;
use quick_cache::{OptionsBuilder, UnitWeighter};
use smallvec::SmallVec;
use std::hash::Hash;

/// The keys have some thirty small fields, and the standard hasher would spend longer on them than a launch takes.
type Map<K, V> = quick_cache::sync::Cache<K, V, UnitWeighter, RandomState>;

/// With one shard, because each of several would round its share of the capacity up and evict on its own.
fn map<K: Eq + Hash, V: Clone>(capacity: usize) -> Map<K, V> {
    let options =
        OptionsBuilder::new().shards(1).estimated_items_capacity(capacity).weight_capacity(capacity as u64).build();
    Map::with_options(
        options.expect("both capacities are set"),
        UnitWeighter,
        RandomState::default(),
        DefaultLifecycle::default(),
    )
}

/// The map needs one place for a newcomer beside those of the kernels that have proved useful.
const MIN_CAPACITY: usize = 2;
const MAX_CAPACITY: usize = 1 << 16;
/// Many shapes share a kernel, and remembering one costs a few hundred bytes.
const SHAPES_PER_KERNEL: usize = 16;

/// Threads that ask for the same kernel at once generate it once.
pub struct Cache {
    device: Device,
    /// Also remembers which kernels ran out of registers, so that no new shape tries them again.
    kernels: Map<Desc, Result<Kernel>>,
    selections: Map<(Problem, Sizes), Desc>,
}

impl Cache {
    /// Keeps at most `capacity` kernels.
    pub fn new(device: &Device, capacity: usize) -> Result<Self> {
        if !(MIN_CAPACITY..=MAX_CAPACITY).contains(&capacity) {
            invalid!(
                "the cache's capacity is {capacity}, but it must be from {MIN_CAPACITY} to {MAX_CAPACITY} kernels"
            );
        }
        let (kernels, selections) = (map(capacity), map(capacity * SHAPES_PER_KERNEL));
        Ok(Self { device: device.clone(), kernels, selections })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// How many kernels are kept.
    pub fn kernel_count(&self) -> usize {
        self.kernels.iter().filter(|(_, kernel)| kernel.is_ok()).count()
    }

    pub fn kernel(&self, desc: &Desc) -> Result<Kernel> {
        self.kernels.get_or_insert_with(desc, || match Kernel::new(&self.device, desc) {
            lasting @ (Ok(_) | Err(Error::OutOfRegisters(_))) => Ok(lasting),
            Err(error) => Err(error),
        })?
    }

    /// The best kernel for these arguments as they are. [`Self::gemm`] first applies [`gemm::simplify`].
    pub fn select(&self, problem: &Problem, arguments: &Arguments) -> Result<Kernel> {
        let call = arguments.call();
        let mut key = (call.specialize(*problem), call.sizes);
        if !arguments.sides.is_empty() {
            key.0 = key.0.with_side_placements(&call.sizes, &arguments.side_placements());
        }
        if let Some(desc) = self.selections.get(&key) {
            return self.kernel(&desc);
        }
        // Bad input is refused before it can cost a kernel.
        arguments.check(&self.device, problem)?;
        let kernel = gemm::first_that_fits(self.device.target(), &key.0, &key.1, |desc| self.kernel(desc))?;
        self.selections.insert(key, *kernel.desc());
        Ok(kernel)
    }

    /// The GEMM, launched as by [`Kernel::launch`]. Alignments, and the values of alpha and beta, are the call's.
    pub fn gemm(&self, problem: &Problem, arguments: &Arguments) -> Result<Option<Stats>> {
        if arguments.sizes.is_empty() {
            arguments.check(&self.device, problem)?;
            return Ok(self.device.is_simulator().then(Stats::default));
        }
        let Sizes { m, n, .. } = arguments.sizes;
        if problem.batch_dims == 0 && arguments.sides.is_empty() && m > 1 && n > 1 {
            return self.select(problem, arguments)?.launch(arguments);
        }
        // Messages speak of the call as it was given.
        arguments.check(&self.device, problem)?;
        let (mut problem, mut sizes) = (*problem, arguments.sizes);
        let mut sides: SmallVec<[_; FEW_SIDES]> = arguments.sides.into();
        gemm::simplify(&mut problem, &mut sizes, sides.iter_mut().map(|given| (given.side, &mut given.strides)));
        let arguments = &Arguments { sizes, sides: &sides, ..*arguments };
        self.select(&problem, arguments)?.launch(arguments)
    }
}

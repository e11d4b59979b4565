//! One device's kernels, kept up to a bound, and the GEMM that selects, makes and launches in one call.

use super::folder::Folder;
use super::{Arguments, Blob, Device, Kernel, LaunchOptions, Launched, PackArguments, PackKernel};
use crate::error::{Error, Result, invalid};
use crate::gemm::{self, Desc, Mode, Pack, Problem, Scalar, Sizes, Strategy};
use crate::logging::report;
use crate::sim::Stats;
use foldhash::fast::RandomState;
use once_cell::sync::OnceCell;
use parking_lot::RwLock;
use quick_cache::sync::DefaultLifecycle;
use quick_cache::{OptionsBuilder, UnitWeighter};
use std::{collections::HashMap, hash::Hash, path::Path};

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
/// A program has a few kinds of operand to pack, at most.
const MAX_PACKERS: usize = 32;
/// Many classes of sizes share a kernel, and remembering one costs two kilobytes.
const SHAPES_PER_KERNEL: usize = 16;

/// Threads that ask for the same kernel at once generate it once.
pub struct Cache {
    device: Device,
    /// Also remembers which kernels ran out of registers, so that no new shape tries them again.
    kernels: Map<Desc, Result<Kernel>>,
    /// By the problem, the class of its sizes, and whether the launch has a workspace.
    selections: Map<(Problem, Sizes, bool), Desc>,
    packers: Map<Pack, PackKernel>,
    folder: OnceCell<Folder>,
    /// What takes the place of the selector's choice, by [`preference_key`].
    preferred: RwLock<HashMap<(Problem, Sizes), Strategy>>,
}

/// What calls have in common if one tuned strategy serves them all. The problem has its call's alignments.
pub(crate) fn preference_key(problem: &Problem, sizes: &Sizes) -> (Problem, Sizes) {
    let alpha = if problem.alpha == Scalar::One { Scalar::Variable } else { problem.alpha };
    (Problem { alpha, mode: problem.mode - Mode::DETERMINISTIC, ..*problem }, sizes.class(problem))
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
        Ok(Self {
            device: device.clone(),
            kernels,
            selections,
            packers: map(capacity.min(MAX_PACKERS)),
            folder: OnceCell::new(),
            preferred: RwLock::default(),
        })
    }

    /// From now on, a kernel that the cache lacks is looked for in this folder, and stored there once it is generated.
    /// Processes may share the folder. Past `max_bytes`, the kernels that were used least recently are removed.
    pub fn set_folder(&self, path: impl AsRef<Path>, max_bytes: u64) -> Result<()> {
        let mut is_new = false;
        self.folder.get_or_try_init(|| Folder::open(path.as_ref(), max_bytes).inspect(|_| is_new = true))?;
        if !is_new {
            invalid!("the cache has a folder already");
        }
        Ok(())
    }

    pub(crate) fn prefer(&self, strategies: impl Iterator<Item = ((Problem, Sizes), Strategy)>) {
        let mut preferred = self.preferred.write();
        preferred.extend(strategies);
        self.selections.clear();
    }

    /// Every kernel that is kept.
    pub fn to_blob(&self) -> Result<Blob> {
        let mut blob = Blob::default();
        self.kernels.iter().filter_map(|(_, kernel)| kernel.ok()).try_for_each(|kernel| blob.add_kernel(&kernel))?;
        Ok(blob)
    }

    /// Loads a blob's GEMM kernels. If one is for another device, none is loaded.
    pub fn load(&self, blob: &Blob) -> Result<()> {
        (0..blob.len()).try_for_each(|index| blob.check_target(index, self.device.target()))?;
        for index in 0..blob.len() {
            if let Some(desc) = blob.desc(index)? {
                self.kernel_with(desc, || blob.kernel(index, &self.device))?;
            }
        }
        Ok(())
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// How many kernels are kept.
    pub fn kernel_count(&self) -> usize {
        self.kernels.iter().filter(|(_, kernel)| kernel.is_ok()).count()
    }

    pub fn kernel(&self, desc: &Desc) -> Result<Kernel> {
        self.kernel_with(desc, || match self.folder.get() {
            Some(folder) => folder.kernel(&self.device, desc),
            None => Kernel::new(&self.device, desc),
        })
    }

    /// `make` gives `desc`'s kernel on the cache's device, if the cache lacks it.
    pub(crate) fn kernel_with(&self, desc: &Desc, make: impl FnOnce() -> Result<Kernel>) -> Result<Kernel> {
        self.kernels.get_or_insert_with(desc, || match make() {
            lasting @ (Ok(_) | Err(Error::OutOfRegisters(_))) => Ok(lasting),
            Err(error) => Err(error),
        })?
    }

    /// The best kernel for these arguments as they are. [`Self::gemm`] first applies [`gemm::simplify`].
    pub fn select(&self, problem: &Problem, arguments: &Arguments) -> Result<Kernel> {
        self.select_among(problem, arguments, true)
    }

    fn select_among(&self, problem: &Problem, arguments: &Arguments, has_workspace: bool) -> Result<Kernel> {
        let key = (arguments.specialize(problem), arguments.sizes.class(problem), has_workspace);
        if let Some(desc) = self.selections.get(&key) {
            return self.kernel(&desc);
        }
        // Bad input is refused before it can cost a kernel.
        arguments.check(&self.device, problem)?;
        // Held until the selection is kept, so that one which a new tuning outdates is not.
        let preferred = self.preferred.read();
        if let Some(&strategy) = preferred.get(&preference_key(&key.0, &arguments.sizes)) {
            match self.tuned(&key.0, strategy, arguments, has_workspace) {
                Ok(kernel) => {
                    report!(Info, "took the tuned {}", kernel.desc());
                    self.selections.insert(key, *kernel.desc());
                    return Ok(kernel);
                }
                Err(error) => report!(Warn, "the tuned strategy '{strategy}' is passed over: {error}"),
            }
        }
        let mut passed_over = None;
        let kernel = gemm::first_that_fits(self.device.target(), &key.0, &arguments.sizes, |desc| {
            if has_workspace || desc.driver_info().workspace_bytes == 0 {
                return self.kernel(desc);
            }
            passed_over.get_or_insert(desc.driver_info().workspace_bytes);
            Err(Error::OutOfRegisters("every strategy needs a workspace, which this launch lacks".into()))
        })?;
        if let Some(bytes) = passed_over {
            report!(
                Warn,
                "a slower kernel is used, because the launch has no workspace of {bytes} bytes: {}",
                kernel.desc()
            );
        }
        self.selections.insert(key, *kernel.desc());
        Ok(kernel)
    }

    fn tuned(
        &self,
        problem: &Problem,
        strategy: Strategy,
        arguments: &Arguments,
        has_workspace: bool,
    ) -> Result<Kernel> {
        let desc = Desc::new(*self.device.target(), *problem, strategy)?;
        desc.plan_with(&arguments.call(), &arguments.side_placements())?;
        if !has_workspace && desc.driver_info().workspace_bytes > 0 {
            invalid!("it needs a workspace, which this launch lacks");
        }
        self.kernel(&desc)
    }

    /// The GEMM, launched as by [`Kernel::launch`]. Alignments, and the values of alpha and beta, are the call's.
    pub fn gemm(&self, problem: &Problem, arguments: &Arguments) -> Result<Option<Stats>> {
        Ok(self.gemm_with(problem, arguments, &LaunchOptions::default())?.stats)
    }

    /// As [`Self::gemm`]. A launch that cannot have the library's workspace, and is given none, gets the best kernel
    /// that needs none.
    pub fn gemm_with(&self, problem: &Problem, arguments: &Arguments, options: &LaunchOptions) -> Result<Launched> {
        let launch = |kernel: Kernel, arguments: &Arguments| kernel.launch_with(arguments, options);
        let launched = self.with_kernel(problem, arguments, self.device.has_workspace(options), launch)?;
        launched.map_or_else(|| self.device.launch_nothing(options), Ok)
    }

    /// Packs a matrix, by a kernel that has the fastest access that the source allows.
    pub fn pack(&self, pack: &Pack, arguments: &PackArguments) -> Result<Option<Stats>> {
        Ok(self.pack_with(pack, arguments, &LaunchOptions::default())?.stats)
    }

    /// As [`Self::pack`], on any queue and with events.
    pub fn pack_with(&self, pack: &Pack, arguments: &PackArguments, options: &LaunchOptions) -> Result<Launched> {
        let pack = pack.specialized(self.device.target(), &arguments.call(pack)?)?;
        self.packers.get_or_insert_with(&pack, || PackKernel::new(&self.device, &pack))?.launch(arguments, options)
    }

    /// The size of the workspace that [`Self::gemm_with`] needs for this call. Its kernel is made, so that the call
    /// itself is then quick.
    pub fn workspace_bytes(&self, problem: &Problem, arguments: &Arguments) -> Result<u64> {
        let bytes = |kernel: Kernel, _: &Arguments| Ok(kernel.desc().driver_info().workspace_bytes);
        Ok(self.with_kernel(problem, arguments, true, bytes)?.unwrap_or(0))
    }

    /// Calls `act` with the kernel and the arguments of the simplified call, unless C has no elements.
    #[inline]
    fn with_kernel<T>(
        &self,
        problem: &Problem,
        arguments: &Arguments,
        has_workspace: bool,
        act: impl FnOnce(Kernel, &Arguments) -> Result<T>,
    ) -> Result<Option<T>> {
        if arguments.sizes.is_empty() {
            return arguments.check(&self.device, problem).map(|()| None);
        }
        arguments.with_simplified(&self.device, problem, |problem, arguments| {
            act(self.select_among(problem, arguments, has_workspace)?, arguments).map(Some)
        })
    }
}

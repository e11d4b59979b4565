//! Runs the work-groups of a launch on the host's cores.
//!
//! Each worker takes the next work-group and runs it to its end. One that polls memory is set aside while more are
//! started, so work-groups that wait for each other finish on any number of cores.

use super::exec::{Group, Progress, Setup, Stop, Workspace};
use super::{Observer, Stats};
use rayon::prelude::*;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::{thread, time::Duration};

/// Work-groups can count on running together only if the GPU holds them all. This is what the largest holds of threads
/// with 256 registers, and takes about 150 MB.
const RESIDENT_THREADS: usize = 2048;
/// Observed work-groups that poll for this many instructions are taken to wait for one that was not chosen.
const OBSERVED_PATIENCE: u64 = 1 << 21;

struct Dispatch<'a, 'k> {
    setup: &'a Setup<'k>,
    count: usize,
    id: &'a (dyn Fn(usize) -> [u32; 3] + Sync),
    next: AtomicUsize,
    resident: AtomicUsize,
    /// The workers that have more to do than to wait.
    working: AtomicUsize,
    failed: AtomicBool,
}

/// Runs every work-group of a grid.
pub fn run(setup: &Setup, [x, y, z]: [usize; 3]) -> Result<Stats, Stop> {
    let id = |index: usize| [index % x, index / x % y, index / x / y].map(|id| id as u32);
    let dispatch = Dispatch::new(setup, x * y * z, &id);
    let results: Vec<_> = match dispatch.count {
        0 | 1 => vec![dispatch.work(None)],
        count => (0..rayon::current_num_threads().min(count))
            .into_par_iter()
            .with_max_len(1)
            .map(|_| dispatch.work(None))
            .collect(),
    };
    let (mut total, mut stops) = (Stats::default(), Vec::new());
    for result in results {
        match result {
            Ok(stats) => total += stats,
            Err(stop) => stops.push(stop),
        }
    }
    stops.into_iter().min_by_key(|stop| [stop.group[2], stop.group[1], stop.group[0]]).map_or(Ok(total), Err)
}

/// Runs some work-groups on the calling thread.
pub fn observe(setup: &Setup, groups: &[[u32; 3]], observer: &mut dyn Observer) -> Result<Stats, Stop> {
    Dispatch::new(setup, groups.len(), &|index| groups[index]).work(Some(observer))
}

impl<'a, 'k> Dispatch<'a, 'k> {
    fn new(setup: &'a Setup<'k>, count: usize, id: &'a (dyn Fn(usize) -> [u32; 3] + Sync)) -> Self {
        Self { setup, count, id, next: 0.into(), resident: 0.into(), working: 0.into(), failed: false.into() }
    }

    /// The next work-group, if there is one and room for it.
    fn take(&self, has_any: bool) -> Option<[u32; 3]> {
        if has_any && (self.resident.load(Relaxed) + 1) * self.setup.payloads.threads_per_group() > RESIDENT_THREADS {
            return None;
        }
        let index = self.next.fetch_update(Relaxed, Relaxed, |next| (next < self.count).then_some(next + 1)).ok()?;
        self.resident.fetch_add(1, Relaxed);
        Some((self.id)(index))
    }

    fn work(&self, observer: Option<&mut dyn Observer>) -> Result<Stats, Stop> {
        let mut workspace = Box::<Workspace>::default();
        workspace.observer = observer;
        self.working.fetch_add(1, Relaxed);
        let result = self.run_groups(&mut workspace);
        self.working.fetch_sub(1, Relaxed);
        self.failed.fetch_or(result.is_err(), Relaxed);
        result.map(|()| workspace.stats)
    }

    fn run_groups(&self, workspace: &mut Workspace) -> Result<(), Stop> {
        let (mut running, mut spare) = (Vec::<Group>::new(), None::<Group>);
        // Instructions spent polling while no worker had anything else to do.
        let mut fruitless = 0;
        let mut is_starved = false;
        let mut set_starved = |starved: bool| match (std::mem::replace(&mut is_starved, starved), starved) {
            (false, true) => self.working.fetch_sub(1, Relaxed) - 1,
            (true, false) => self.working.fetch_add(1, Relaxed) + 1,
            _ => self.working.load(Relaxed),
        };
        let mut result = Ok(());
        while result.is_ok() && !self.failed.load(Relaxed) {
            let started = self.take(!running.is_empty());
            if let Some(id) = started {
                let mut group = spare.take().unwrap_or_default();
                group.start(self.setup, id);
                running.push(group);
                set_starved(false);
            } else if running.is_empty() {
                break;
            }
            let before = workspace.stats;
            for index in (0..running.len()).rev() {
                match running[index].run(self.setup, workspace) {
                    Ok(Progress::Finished) => spare = Some(running.remove(index)),
                    Ok(Progress::Waiting) => {}
                    Err(stop) => result = Err(stop),
                }
            }
            let has_progress = started.is_some() || workspace.stats.work_groups > before.work_groups;
            match set_starved(!has_progress) {
                _ if has_progress => fruitless = 0,
                0 => fruitless += workspace.stats.instructions - before.instructions,
                _ => thread::sleep(Duration::from_micros(20)),
            }
            let patience = workspace.observer.as_ref().map_or(u64::MAX, |_| OBSERVED_PATIENCE);
            let patience = patience.min(self.setup.checks.step_limit);
            if fruitless > patience {
                result = result.and(Err(running[0].starved(patience)));
            }
        }
        set_starved(false);
        result
    }
}

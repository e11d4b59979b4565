//! Estimates what a whole launch moves between L3 and memory.
//!
//! The sampled work-groups tell how much of each buffer a group touches. How much of that it shares with others is
//! found by starting every group of the first waves, and stopping it once it has begun to read its main buffers.

use super::grid::Grid;
use super::hardware::{Hardware, LINE_BYTES};
use super::regions::{BUFFERS, COMMON, OWN, Regions, Stream};
use super::trace::{THREAD_WORK, Trace, distinct_lines, unchecked};
use crate::sim::isa::Space;
use crate::sim::{Event, Kernel, Launch, Observer, Overlay};
use foldhash::fast::FixedState;
use std::collections::HashMap;

/// A buffer is a main one if it has at least this part of what a work-group reads.
const MAIN_PART: f64 = 1.0 / 32.0;
/// By then a walk through a grid has usually shown its pattern.
const PROBED_WAVES: u64 = 8;

/// What happens to a stream's lines when they are new to a work-group.
#[derive(Debug, Clone, Copy, Default)]
pub struct Share {
    /// The part of them that no earlier wave has left in L3.
    pub fresh: f64,
    /// The part of such a line's transfer that falls to each of the groups that touch it.
    pub weight: f64,
}

/// The lines that the starts of work-groups touched, by stream.
#[derive(Debug, Clone, Copy, Default)]
struct Seen {
    /// In the first wave, summed over its groups.
    each: u64,
    /// Distinct in the first wave, and summed over the later ones.
    distinct: [u64; 2],
    /// Of the later ones: those that no wave had before, and those that the wave before did not have.
    new: [u64; 2],
}

struct Probe<'a> {
    regions: &'a Regions,
    overlay: Overlay,
    /// The group that runs, and its wave.
    now: (u64, u64),
    last: HashMap<(u64, bool), (u64, u64), FixedState>,
    seen: Vec<Seen>,
    lines: Vec<u64>,
}

impl Observer for Probe<'_> {
    fn executed(&mut self, event: &Event) {
        let Some(first) = event.touches.first().filter(|touch| touch.space == Space::Flat) else { return };
        let (stream, (group, wave)) = (self.regions.stream(first), self.now);
        let seen = &mut self.seen[stream.0];
        distinct_lines(event.touches, &mut self.lines);
        for &line in &self.lines {
            let last = self.last.insert((line, stream.is_write()), self.now);
            seen.each += u64::from(wave == 0 && last.is_none_or(|last| last.0 != group));
            seen.distinct[usize::from(wave > 0)] += u64::from(last.is_none_or(|last| last.1 != wave));
            seen.new[0] += u64::from(wave > 0 && last.is_none());
            seen.new[1] += u64::from(wave > 0 && last.is_none_or(|last| last.1 + 1 < wave));
        }
    }

    fn overlay(&mut self) -> Option<&mut Overlay> {
        Some(&mut self.overlay)
    }
}

fn probe(kernel: &Kernel, launch: &Launch, grid: &Grid, regions: &Regions, trace: &Trace, budget: u64) -> Vec<Seen> {
    let is_read = |stream: Stream| !stream.is_write() && stream.region() >= BUFFERS;
    let reads: Vec<_> =
        trace.groups[0].footprint.iter().filter(|row| is_read(Stream(*row.0))).map(|row| row.1).collect();
    let least = MAIN_PART * reads.iter().map(|read| read.0).sum::<u64>() as f64;
    let onset = reads.iter().filter(|read| read.0 as f64 >= least).map(|read| read.1).max_by_key(|onset| onset.work);
    let seen = vec![Seen::default(); regions.streams()];
    let Some(onset) = onset.filter(|_| grid.groups > 1) else { return seen };
    // Other groups may take a somewhat longer way to the same reads.
    let launch = unchecked(launch, onset.steps + onset.steps / 8 + 16);
    let (overlay, last, lines) = Default::default();
    let mut probe = Probe { regions, overlay, now: (0, 0), last, seen, lines };
    let affordable = budget / (onset.work + grid.threads * THREAD_WORK);
    for index in 0..grid.groups.min(PROBED_WAVES * grid.wave()).min(affordable.max(2)) {
        probe.now = (index, index / grid.wave());
        // The step limit ends most of them with a fault.
        kernel.observe(&launch, &[grid.id(index)], &mut probe).ok();
    }
    probe.seen
}

/// By stream.
pub fn estimate(
    kernel: &Kernel,
    launch: &Launch,
    hardware: &Hardware,
    (grid, regions, trace): (&Grid, &Regions, &Trace),
    budget: u64,
) -> Vec<Share> {
    let seen = probe(kernel, launch, grid, regions, trace, budget);
    let wave = grid.wave().min(grid.groups) as f64;
    let waves = grid.groups as f64 / wave;
    let mut unshared = vec![0.0; seen.len()];
    for (&stream, &(lines, _)) in trace.groups.iter().flat_map(|group| &group.footprint) {
        unshared[stream] += wave * (lines * LINE_BYTES) as f64 / trace.groups.len() as f64;
    }

    /// In bytes.
    struct Flow {
        weight: f64,
        each_wave: f64,
        /// Over all waves: if L3 keeps every line, and if it keeps a wave's lines for the next.
        all_waves: [f64; 2],
    }
    let flow = |(stream, (&unshared, seen)): (usize, (&f64, &Seen))| {
        let region = Stream(stream).region();
        let buffer = regions.bytes(region).map_or(f64::INFINITY, |bytes| bytes.next_multiple_of(LINE_BYTES) as f64);
        let ratio = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
        let (weight, later) = match region {
            OWN => (1.0, [0.0; 2]),
            COMMON => (1.0 / wave, [0.0; 2]),
            _ => (
                ratio(seen.distinct[0], seen.each).unwrap_or((buffer / unshared).min(1.0)),
                seen.new.map(|new| ratio(new, seen.distinct[1]).unwrap_or(1.0)),
            ),
        };
        let each_wave = weight * unshared;
        let [once, again] = later.map(|later| each_wave * (1.0 + (waves - 1.0) * later));
        Flow { weight, each_wave, all_waves: [once.min(buffer), again] }
    };
    let flows: Vec<_> = unshared.iter().zip(&seen).enumerate().map(flow).collect();
    let fits = |bytes: fn(&Flow) -> f64| flows.iter().map(bytes).sum::<f64>() <= hardware.l3_bytes as f64;
    let moved: fn(&Flow) -> Option<f64> = match () {
        _ if fits(|flow| flow.all_waves[0]) => |flow| Some(flow.all_waves[0]),
        _ if fits(|flow| flow.each_wave) => |flow| Some(flow.all_waves[1]),
        _ => |_| None,
    };
    let share = |flow: &Flow| Share {
        fresh: moved(flow).filter(|&bytes| bytes > 0.0).map_or(1.0, |bytes| bytes / (waves * flow.each_wave)),
        weight: flow.weight,
    };
    flows.iter().map(share).collect()
}

//! A model of the time that a launch takes on an Xe GPU. It sees only instructions and addresses, whoever wrote them.
//!
//! A sample of the work-groups is executed and recorded (`trace`), what the whole launch moves from memory is estimated
//! (`traffic`), and the records are played on one Xe-core (`replay`) for enough waves to tell what the rest will take.
//!
//! ```no_run
//! use ngenrs::sim::{Kernel, Launch, timing::Model};
//!
//! # fn time(kernel: &Kernel, launch: &Launch) -> ngenrs::Result<()> {
//! let report = Model::new(&"bmg".parse()?)?.run(kernel, launch)?;
//! println!("{} modelled cycles", report.cycles);
//! # Ok(()) }
//! ```

mod grid;
mod hardware;
mod lone_thread;
mod memory;
mod op;
mod operands;
mod regions;
mod replay;
mod report;
mod sample;
mod scoreboard;
mod timeline;
mod trace;
mod traffic;

pub use report::{Busy, Bytes, Cause, Executed, LoneThread, Report};
pub use timeline::Timeline;

use super::{Kernel, Launch};
use crate::error::{Result, invalid};
use crate::target::Target;
use grid::Grid;
use hardware::{Hardware, LINE_BYTES};
use memory::Surroundings;
use op::Port;
use regions::Regions;
use replay::{Replay, Tally, Turn};
use sample::Schedule;
use trace::{Group, Recorder};

/// The model of one GPU.
#[derive(Debug, Clone)]
pub struct Model {
    hardware: Hardware,
    has_timeline: bool,
}

impl Model {
    pub fn new(target: &Target) -> Result<Self> {
        Ok(Self { hardware: Hardware::of(target)?, has_timeline: false })
    }

    /// Says whether reports get a [`Timeline`].
    pub fn with_timeline(self, has_timeline: bool) -> Self {
        Self { has_timeline, ..self }
    }

    /// The report for work that needs no launch.
    pub(crate) fn nothing(&self) -> Report {
        Report {
            clock_mhz: self.hardware.clock_mhz,
            timeline: self.has_timeline.then(Timeline::default),
            ..Report::default()
        }
    }

    /// Models a launch. It reads the buffers and never writes them. Of the simulator's checks it keeps only
    /// those that are always on.
    pub fn run(&self, kernel: &Kernel, launch: &Launch) -> Result<Report> {
        let (wanted, present) = (kernel.generation().arch, self.hardware.generation.arch);
        if wanted != present {
            invalid!("kernel {} is for {wanted}, but the model is of {present}", kernel.info().name);
        }
        let (hardware, regions) = (&self.hardware, Regions::of(launch));
        let grid = Grid::new(kernel, launch, hardware);
        let mut report = Report {
            work_groups: grid.groups,
            resident_groups: grid.resident,
            waves: grid.groups.div_ceil(grid.wave()),
            ..self.nothing()
        };
        // With no work-group to run, this only checks the launch.
        kernel.observe(launch, &[], &mut |_: &super::Event| {})?;
        if grid.groups == 0 {
            return Ok(report);
        }
        let trace = sample::record(kernel, launch, &grid, || Recorder::new(hardware, &regions))?;
        let shares = traffic::estimate(kernel, launch, hardware, (&grid, &regions, &trace), sample::BUDGET);
        let Schedule { turns, groups: on_core, played } = sample::schedule(&grid, &trace);
        let repeats = on_core as f64 / turns.len() as f64;
        let surroundings = Surroundings {
            shares: &shares,
            part: played * repeats,
            slm_bytes: grid.slm_bytes * grid.resident.min(on_core),
        };
        let resident = grid.resident as usize;
        let play = |turns: &[Turn], timeline: Option<&mut Timeline>| {
            Replay::run(hardware, &trace, (turns, resident), &surroundings, timeline)
        };
        let waves_left = (on_core - turns.len() as u64) as f64 / resident as f64;
        let but_last_wave = &turns[..if waves_left > 0.0 { turns.len() - resident } else { 0 }];
        let mut timeline = report.timeline.take();
        let (tally, before) = rayon::join(|| play(&turns, timeline.as_mut()), || play(but_last_wave, None));
        report.cycles =
            tally.cycles.saturating_add((waves_left * tally.cycles.saturating_sub(before.cycles) as f64) as u64);
        report.timeline = timeline;
        report.sampled_groups = trace.groups.len() as u64;
        count(&trace.groups, &mut report);
        report.lone_thread = lone_thread::replay(hardware, &trace);
        self.scale(&tally, played, repeats, &mut report);
        Ok(report)
    }

    /// Scales a tally up: it covers the part `played` of the launch, and the core does `repeats` times as much.
    fn scale(&self, tally: &Tally, played: f64, repeats: f64, report: &mut Report) {
        let to_launch = |amount: f64| (amount / played).round() as u64;
        let part = |cycles: f64| (cycles * repeats / report.cycles as f64).min(1.0);
        let busy = |cycles: f64| (1e3 * part(cycles)).round() / 1e3;
        let port = |port: Port| busy(tally.port_cycles[port as usize] as f64 / self.hardware.eus_per_core as f64);
        let [l1, l3, memory] = tally.queue_cycles.map(busy);
        let alu = [Port::Float, Port::Integer, Port::Long, Port::Math].into_iter().map(port).fold(0.0, f64::max);
        let busy = Busy { alu, systolic: port(Port::Systolic), l1, l3, memory };
        let [_, l3_bytes, memory_bytes] = tally.queue_lines.map(|lines| to_launch(lines * LINE_BYTES as f64));
        let thread_cycles = tally.thread_cycles.map(|cycles| to_launch(cycles as f64));
        (report.busy, report.thread_cycles) = (busy, thread_cycles);
        (report.bytes.l3, report.bytes.memory) = (l3_bytes, memory_bytes);
    }
}

/// Scales what the sample executed and asked for to the launch.
fn count(sample: &[Group], report: &mut Report) {
    let sum = |field: fn(&Group) -> u64| {
        let scaled = u128::from(sample.iter().map(field).sum::<u64>()) * u128::from(report.work_groups);
        u64::try_from(scaled / sample.len() as u128).unwrap_or(u64::MAX)
    };
    report.executed = Executed {
        alu: sum(|group| group.executed.alu),
        math: sum(|group| group.executed.math),
        dpas: sum(|group| group.executed.dpas),
        send: sum(|group| group.executed.send),
        branch: sum(|group| group.executed.branch),
        sync: sum(|group| group.executed.sync),
    };
    report.executed_instructions = report.executed.total();
    report.bytes = Bytes {
        loaded: sum(|group| group.bytes.loaded),
        stored: sum(|group| group.bytes.stored),
        prefetched: sum(|group| group.bytes.prefetched),
        slm: sum(|group| group.bytes.slm),
        ..report.bytes
    };
}

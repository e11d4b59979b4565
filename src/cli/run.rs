//! `ngenrs matmul`: takes each problem as far as the mode asks.

use crate::args::{Mode, Options};
use crate::dump::Dump;
use crate::launch::Launch;
use crate::mapping::Gemm;
use crate::matmul::Matmul;
use crate::report::{self, Output, Report, Status};
use crate::script::{self, Request};
use crate::{create, data, error, model};
use ngenrs::gemm::{Desc, Strategy, select};
use ngenrs::runtime::{Device, Kernel};
use ngenrs::tuning::Tuning;
use ngenrs::{Error, Result, Target};
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::PathBuf;

/// Returns the exit status.
pub fn all(options: &Options) -> Result<u8> {
    if options.target.is_some() && options.mode != Mode::Create {
        invalid!("--target has no device to run on, so it needs --mode=I");
    }
    if let Some(folder) = options.load.as_ref().filter(|folder| !folder.is_dir()) {
        invalid!("--load: '{}' is not a folder", folder.display());
    }
    let requests = script::read(&options.words, &options.mode.letter())?;
    if options.mode == Mode::List {
        let lines: Vec<_> = requests.iter().map(|request| format!("--reset {request}")).collect();
        return report::print(&lines.join("\n")).map(|_| 0);
    }
    let (name, place) = match open_device(options) {
        (_, Err(error @ Error::Invalid(_))) => return Err(error),
        // A device that is known but cannot be used is part of each problem's report.
        opened => opened,
    };
    let is_gpu = place.as_ref().is_ok_and(|place| place.device.as_ref().is_some_and(|device| !device.is_simulator()));
    if options.timeline.is_some() && (!matches!(options.mode, Mode::Measure | Mode::Model) || is_gpu) {
        invalid!("--timeline comes from the timing model, so it needs --mode=P or M, and --device=sim:ARCH");
    }
    if options.mode == Mode::Model && is_gpu {
        invalid!("--mode=M runs the timing model, so it needs --device=sim:ARCH");
    }

    let device = place.as_ref().ok().and_then(|place| place.device.as_ref());
    let tuning = options.tuning.as_ref().zip(device).map(|(file, device)| Tuning::load(device, file)).transpose()?;

    let (output, is_numbered) =
        (Output::new(options.json, requests.len()), requests.len() > 1 || options.every_strategy);
    let mut run = Run { options, name, place, tuning, output, is_numbered, reported: 0, outcomes: HashMap::new() };
    for request in &requests {
        if run.request(request)?.is_break() {
            break;
        }
        run.output.progress.advance();
    }
    run.output.finish()
}

/// What kernels are made for.
#[derive(Clone)]
struct Place {
    target: Target,
    device: Option<Device>,
}

fn open_device(options: &Options) -> (String, Result<Place>) {
    if let Some(target) = options.target {
        return (format!("target:{}", target.arch), Ok(Place { target, device: None }));
    }
    match options.device.as_deref().map_or_else(Device::best, str::parse) {
        Ok(device) => (device.to_string(), Ok(Place { target: *device.target(), device: Some(device) })),
        Err(error) => (options.device.clone().unwrap_or_default(), Err(error)),
    }
}

/// A problem in benchdnn's terms and in the library's. An error of the library gains the place of the problem.
pub fn understand(request: &Request) -> Result<(Matmul, Gemm)> {
    let matmul = Matmul::parse(request)?;
    let gemm = Gemm::of(&matmul).map_err(|error| error::prefixed(&request.descriptor.origin.to_string(), error))?;
    Ok((matmul, gemm))
}

/// A smaller problem for which `desc` serves too, with more than one tile along each axis that had that.
pub fn shrunk(matmul: &Matmul, desc: &Desc) -> Option<(Matmul, Gemm)> {
    let (strategy, m) = (desc.strategy(), matmul.extents()[0]);
    let [height, width] = strategy.group_tile().map(|size| size as usize);
    let depth =
        (strategy.tile[2] * (strategy.stages + strategy.prefetch + 1).max(strategy.slices * strategy.split)) as usize;
    // Batches that have become rows must still fill a tile.
    let batches = if desc.problem().batch_dims == 0 { height.div_ceil(m.max(1)) + 1 } else { 2 };
    // A short k can leave a row of scales less aligned than the kernel was promised.
    (0..12).find_map(|growth| {
        let small = matmul.shrunk([height << (growth / 6), width << (growth / 6), depth.max(128) << growth], batches);
        let gemm = Gemm::of(&small).ok()?;
        let unaligned = |mut problem: ngenrs::gemm::Problem| {
            [&mut problem.a, &mut problem.b, &mut problem.c].into_iter().for_each(|operand| operand.alignment = 1);
            problem
        };
        let is_served = unaligned(gemm.problem) == unaligned(*desc.problem());
        (is_served && desc.plan_with(&gemm.call, &gemm.sides).is_ok()).then_some((small, gemm))
    })
}

struct Run<'a> {
    options: &'a Options,
    /// Of the device.
    name: String,
    place: Result<Place>,
    tuning: Option<Tuning>,
    output: Output,
    /// Whether each report's files get its number.
    is_numbered: bool,
    reported: usize,
    /// Of each launch so far, with the number of its report. The same kernel on the same memory need not run again.
    outcomes: HashMap<u64, (usize, Result<()>)>,
}

impl Run<'_> {
    fn request(&mut self, request: &Request) -> Result<ControlFlow<()>> {
        let (options, mut report) = (self.options, Report::default());
        report.set("problem", request.to_string());
        report.set("device", self.name.as_str());
        request.calls.inspect(|&calls| report.set("calls", calls));
        let prepared = understand(request).and_then(|(matmul, gemm)| {
            let place = self.place.clone()?;
            report.set("flops", matmul.flops());
            let winner = self.tuning.as_ref().and_then(|tuning| tuning.find(&gemm.problem, &gemm.known_sizes));
            // As in a cache, a winner that this release can no longer make gives way to the selector.
            let winner = winner.map(|it| it.strategy).filter(|&it| Desc::new(place.target, gemm.problem, it).is_ok());
            self.tuning.iter().for_each(|_| report.set("is_tuned", winner.is_some()));
            let mut strategies = vec![options.strategy.or(winner)];
            if options.list_strategies || options.every_strategy {
                let entries = select(&place.target, &gemm.problem, &gemm.known_sizes)?;
                match options.every_strategy {
                    true => strategies = entries.iter().map(|entry| Some(entry.strategy)).collect(),
                    false => report.set_entries(&entries),
                }
            }
            Ok((matmul, gemm, place, strategies))
        });
        let (matmul, gemm, place, strategies) = match prepared {
            Ok(prepared) => prepared,
            Err(error) => return self.add(report, Err(error)),
        };
        for strategy in strategies {
            let mut report = report.clone();
            let outcome = self.one(&matmul, &gemm, &place, strategy, &mut report);
            if self.add(report, outcome)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn add(&mut self, report: Report, outcome: Result<Status>) -> Result<ControlFlow<()>> {
        self.reported += 1;
        self.output.add(report, outcome)
    }

    fn one(
        &mut self,
        matmul: &Matmul,
        gemm: &Gemm,
        place: &Place,
        strategy: Option<Strategy>,
        report: &mut Report,
    ) -> Result<Status> {
        let options = self.options;
        self.output.progress.show_step("generating");
        let mut generated = create::generate(&place.target, gemm, strategy, options.repeat.unwrap_or(1), report)?;
        let kernel = place.device.as_ref().map(|device| generated.load(device, gemm, report)).transpose();
        let folder =
            |folder: &PathBuf| if self.is_numbered { folder.join(self.reported.to_string()) } else { folder.clone() };
        let mut dump = options.dump.as_ref().map(|it| Dump::new(folder(it), &generated.binary)).transpose()?;
        let outcome = kernel.and_then(|kernel| match kernel {
            Some(kernel) if options.mode != Mode::Create => {
                let small = options.shrink.then(|| shrunk(matmul, kernel.desc())).flatten();
                small.iter().for_each(|(small, _)| report.set("shrunk_to", small.descriptor()));
                let (matmul, gemm) = small.as_ref().map_or((matmul, gemm), |(matmul, gemm)| (matmul, gemm));
                self.execute(matmul, gemm, &kernel, dump.as_mut(), report)
            }
            _ => Ok(Status::Created),
        });
        // The files of a kernel that went wrong are the most wanted.
        if let Some(dump) = dump.filter(|_| !matches!(outcome, Err(Error::Invalid(_)))) {
            dump.finish()?;
        }
        outcome
    }

    fn execute(
        &mut self,
        matmul: &Matmul,
        gemm: &Gemm,
        kernel: &Kernel,
        dump: Option<&mut Dump>,
        report: &mut Report,
    ) -> Result<Status> {
        let (options, progress) = (self.options, &self.output.progress);
        let (load, is_measured) = (options.load.as_deref(), options.mode == Mode::Measure);
        if options.mode != Mode::Check && kernel.device().is_simulator() {
            progress.show_step("modelling");
            let numbered = |file: &PathBuf| file.with_extension(format!("{}.json", self.reported));
            let timeline = options.timeline.as_ref().map(|it| if self.is_numbered { numbered(it) } else { it.clone() });
            let is_quick = model::report(kernel, gemm, matmul.flops(), timeline.as_deref(), report)?;
            if !is_measured {
                return Ok(Status::Created);
            }
            if !is_quick && load.is_none() && dump.is_none() {
                report.set("message", "too large to simulate quickly, so no result was checked; --mode=C checks them");
                return Ok(Status::Created);
            }
        }
        let launch = Launch { matmul, gemm, load, is_measured, progress };
        if is_measured || dump.is_some() {
            return launch.run(kernel, dump, report).map(|()| Status::Passed);
        }
        let (first, outcome) = self
            .outcomes
            .entry(identity(matmul, gemm, kernel))
            .or_insert_with(|| (self.reported, launch.run(kernel, None, report)));
        if *first != self.reported {
            report.set("same_as", *first);
        }
        outcome.clone().map(|()| Status::Passed)
    }
}

/// Of all that decides what a launch gives, and how that is judged.
fn identity(matmul: &Matmul, gemm: &Gemm, kernel: &Kernel) -> u64 {
    let companions: Vec<_> = matmul.companions.iter().map(|it| (it.kind, it.value, &it.tensor.shape)).collect();
    let (shapes, kept) = (matmul.tensors.each_ref().map(|tensor| &tensor.shape), data::sizing::kept_bits(matmul));
    let memory = format!("{:?}", (shapes, companions, kept, &gemm.placed, gemm.call, &gemm.sides));
    create::digest((kernel.desc(), memory))
}

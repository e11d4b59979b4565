//! `ngenrs matmul`: takes each problem as far as the mode asks.

use crate::args::{Mode, Options};
use crate::data::operands::{self, PlacedOperand};
use crate::data::{self, INPUT_NAMES, npy, transfer::Placed};
use crate::dump::Dump;
use crate::mapping::Gemm;
use crate::matmul::{DST, Matmul, SRC, WEI};
use crate::report::{Output, Report, Status, median_us, tflops};
use crate::script::{self, Request};
use crate::{check, create, error, model};
use ngenrs::gemm::{Call, MAX_ALIGNMENT, Placement};
use ngenrs::runtime::{Arguments, Device, Kernel};
use ngenrs::{Error, Result, Target};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// A GPU kernel is launched for this long before it is timed, so that the clocks have risen, and then this long again.
const TIMING_PERIOD: Duration = Duration::from_millis(100);
const LEAST_TIMED_LAUNCHES: usize = 5;

/// Returns the exit status.
pub fn all(options: &Options) -> Result<u8> {
    if options.target.is_some() && options.mode != Mode::Create {
        invalid!("--target has no device to run on, so it needs --mode=I");
    }
    if let Some(folder) = options.load.as_ref().filter(|folder| !folder.is_dir()) {
        invalid!("--load: '{}' is not a folder", folder.display());
    }
    let requests = script::read(&options.words, &options.mode.letter())?;
    let (name, place) = match open_device(options) {
        (_, Err(error @ Error::Invalid(_))) => return Err(error),
        // A device that is known but cannot be used is part of each problem's report.
        opened => opened,
    };
    let is_gpu = place.as_ref().is_ok_and(|place| place.device.as_ref().is_some_and(|device| !device.is_simulator()));
    if options.timeline.is_some() && (options.mode != Mode::Measure || is_gpu) {
        invalid!("--timeline comes from the timing model, so it needs --mode=P and --device=sim:ARCH");
    }

    let mut output = Output::new(options.json, requests.len());
    for (index, request) in requests.iter().enumerate() {
        let mut report = Report::default();
        report.set("problem", request.to_string());
        report.set("device", name.as_str());
        let paths = Paths::new(options, (requests.len() > 1).then_some(index));
        let outcome = one(options, request, &place, paths, &output, &mut report);
        if output.add(report, outcome)?.is_break() {
            break;
        }
    }
    output.finish()
}

/// Where a problem's files go.
struct Paths {
    dump: Option<PathBuf>,
    timeline: Option<PathBuf>,
}

impl Paths {
    /// One of several problems has a number.
    fn new(options: &Options, number: Option<usize>) -> Self {
        let (dump, timeline) = (options.dump.clone(), options.timeline.clone());
        let Some(number) = number else { return Self { dump, timeline } };
        Self {
            dump: dump.map(|folder| folder.join(number.to_string())),
            timeline: timeline.map(|file| file.with_extension(format!("{number}.json"))),
        }
    }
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

fn one(
    options: &Options,
    request: &Request,
    place: &Result<Place>,
    paths: Paths,
    output: &Output,
    report: &mut Report,
) -> Result<Status> {
    let matmul = Matmul::parse(request)?;
    let mut gemm = Gemm::of(&matmul)?;
    let Place { target, device } = place.clone()?;
    if let Some(folder) = &options.load {
        data::load_scales(&matmul, &mut gemm, folder)?;
    }
    let placed = [SRC, WEI, DST].map(|role| Placed::new(role, &matmul.tensors[role], gemm.types()[role]));
    let origin = request.descriptor.origin.to_string();
    let [alpha, beta] = gemm.factors.scalars().map_err(|error| error::prefixed(&origin, error))?;
    let placements = placed.each_ref().map(|placed| Placement {
        offset: placed.offset as i64,
        buffer_bytes: placed.buffer_bytes() as u64,
        buffer_alignment: MAX_ALIGNMENT,
    });
    let call = Call { sizes: gemm.sizes, alpha, beta, placements };
    let operands = operands::place(&matmul, &gemm);
    let post_placements: Vec<_> = (0..).zip(&operands).map(|(index, operand)| operand.placement(index)).collect();
    let problem = call.specialize(gemm.scaled_problem()?).with_side_placements(&gemm.sizes, &post_placements);

    output.show_step("generating");
    let generated = create::generate(options, &target, &problem, &gemm.sizes, report)?;
    // A kernel that cannot take these sizes is refused in every mode.
    generated.desc().plan_with(&call, &post_placements)?;
    let mut dump = paths.dump.map(|folder| Dump::new(folder, &generated.binary)).transpose()?;
    let outcome = device.map(|device| generated.load(&device, report)).transpose().and_then(|kernel| match kernel {
        Some(kernel) if options.mode != Mode::Create => {
            let timeline = paths.timeline.as_deref();
            Run { options, output, matmul: &matmul, gemm: &gemm, placed, operands, call, timeline }
                .execute(&kernel, &mut dump, report)
        }
        _ => Ok(Status::Created),
    });
    // The files of a kernel that went wrong are the most wanted.
    if let Some(dump) = dump.filter(|_| !matches!(outcome, Err(Error::Invalid(_)))) {
        dump.finish()?;
    }
    outcome
}

/// A problem that is about to be launched.
struct Run<'a> {
    options: &'a Options,
    output: &'a Output,
    matmul: &'a Matmul,
    gemm: &'a Gemm,
    placed: [Placed; 3],
    operands: Vec<PlacedOperand<'a>>,
    call: Call,
    timeline: Option<&'a Path>,
}

impl Run<'_> {
    fn execute(&self, kernel: &Kernel, dump: &mut Option<Dump>, report: &mut Report) -> Result<Status> {
        let &Self { options, output, matmul, gemm, call: Call { sizes, alpha, beta, placements }, .. } = self;
        if options.mode == Mode::Measure && kernel.device().is_simulator() {
            output.show_step("modelling");
            let is_quick = model::report(kernel, &self.call, &self.operands, matmul.flops(), self.timeline, report)?;
            if !is_quick && options.load.is_none() && options.dump.is_none() {
                report.set("message", "too large to simulate quickly, so no result was checked; --mode=C checks them");
                return Ok(Status::Created);
            }
        }
        self.check_memory(kernel.device())?;
        output.show_step("filling tensors");
        let inputs = data::inputs(matmul, gemm, options.load.as_deref())?;
        let [a, b, c] = [SRC, WEI, DST].map(|role| self.placed[role].upload(kernel.device(), &inputs[role]));
        let (a, b, c) = (a?, b?, c?);
        let operand_values = operands::values(&self.operands, options.load.as_deref())?;
        let operand_buffers = operands::upload(&self.operands, kernel.device(), &operand_values)?;
        let post_operands = &operands::arguments(&self.operands, &operand_buffers);
        let offsets = placements.map(|placement| placement.offset);
        let arguments = Arguments { sizes, alpha, beta, buffers: [&a, &b, &c], offsets, sides: post_operands };

        output.show_step("running");
        let stats = kernel.launch(&arguments)?;
        let (result, damage) = self.placed[DST].download(&c)?;
        match stats {
            _ if options.mode != Mode::Measure => {}
            Some(stats) => report.set("executed_instructions", stats.instructions),
            None => {
                let time_us = time_us(kernel, &arguments)?;
                report.set("time_us", time_us);
                report.set("tflops", tflops(matmul.flops(), time_us));
            }
        }
        drop((a, b, c, operand_buffers));

        if let Some(dump) = dump {
            output.show_step("writing tensors");
            for role in [SRC, WEI, DST] {
                if role != DST || gemm.reads_dst() {
                    dump.add_tensor(INPUT_NAMES[role], &matmul.tensors[role].shape, |index| inputs[role].get(index))?;
                }
                if gemm.scale_types[role].is_some() {
                    dump.add_tensor(&data::scale_name(role), &vec![1; matmul.rank()], |_| gemm.factors.scales[role])?;
                }
            }
            for (PlacedOperand { operand, .. }, values) in self.operands.iter().zip(&operand_values) {
                dump.add_tensor(&operand.name, &operand.tensor.shape, |index| values.get(index))?;
            }
            dump.add_tensor("dst", &matmul.tensors[DST].shape, |index| result.get(index))?;
        }

        output.show_step("checking");
        let (checked, elements) = (AtomicU64::new(0), matmul.tensors[DST].elements() as u64);
        let advance = |count| {
            let so_far = checked.fetch_add(count, Ordering::Relaxed) + count;
            output.show_step(format!("checking, {}%", 100 * so_far / elements));
        };
        let stray = damage.map(|at| format!("the kernel wrote outside dst, at byte {at} from its first element"));
        let faults: Vec<_> = check::find_errors(matmul, gemm, &inputs, &operand_values, &result, advance)
            .into_iter()
            .chain(stray)
            .collect();
        if faults.is_empty() { Ok(Status::Passed) } else { Err(Error::Fault(faults.join("; "))) }
    }

    /// The system grants more memory than it has, and kills the process that then uses it.
    fn check_memory(&self, device: &Device) -> Result<()> {
        let is_loaded =
            |role| self.options.load.as_ref().is_some_and(|folder| npy::path(folder, INPUT_NAMES[role]).exists());
        let needed = [SRC, WEI, DST].map(|role| {
            let copies = usize::from(role == DST) + usize::from(is_loaded(role));
            let on_host = copies * self.matmul.tensors[role].elements() * self.gemm.types()[role].bytes() as usize;
            let shares_memory = device.is_simulator() || device.target().is_integrated;
            (on_host + if shares_memory { self.placed[role].touched_bytes() } else { 0 }) as u64
        });
        let needed: u64 = needed.iter().sum();
        let copies = 1 + u64::from(self.options.load.is_some());
        let needed = needed + copies * self.operands.iter().map(|operand| operand.buffer_bytes() as u64).sum::<u64>();
        let mut system = sysinfo::System::new();
        system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
        let in_cgroup =
            system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
        let available = system.available_memory().min(in_cgroup);
        if needed > available {
            let (needed, available) = (needed >> 20, available >> 20);
            let message = format!("the tensors need {needed} MiB of memory, but {available} MiB is available");
            return Err(Error::OutOfMemory(format!("{message}; --mode=I needs none")));
        }
        Ok(())
    }
}

/// The median, by the GPU's clock.
fn time_us(kernel: &Kernel, arguments: &Arguments) -> Result<f64> {
    let sample = || {
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.len() < LEAST_TIMED_LAUNCHES || start.elapsed() < TIMING_PERIOD {
            times.push(kernel.time(arguments)?);
        }
        Ok(median_us(times))
    };
    sample().and_then(|_warm_up| sample())
}

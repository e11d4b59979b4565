//! One launch: fills a problem's tensors, runs its kernel and checks the result.

use crate::check;
use crate::data::{self, Slot, Values, npy};
use crate::dump::Dump;
use crate::mapping::Gemm;
use crate::matmul::{DST, Kind, Matmul};
use crate::report::{Progress, Report, median_us, tflops};
use ngenrs::runtime::{Arguments, Buffer, Device, Kernel};
use ngenrs::{Error, Result};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// A GPU kernel is launched for this long before it is timed, so that the clocks have risen, and then this long again.
const TIMING_PERIOD: Duration = Duration::from_millis(100);
const LEAST_TIMED_LAUNCHES: usize = 5;
/// Any machine has this much to spare, and asking the system costs more than a small problem does.
const SMALL_BYTES: u64 = 64 << 20;

pub struct Launch<'a> {
    pub matmul: &'a Matmul,
    pub gemm: &'a Gemm,
    /// The folder of the tensors that are given.
    pub load: Option<&'a Path>,
    pub is_measured: bool,
    pub progress: &'a Progress,
}

impl Launch<'_> {
    /// A wrong result is an [`Error::Fault`].
    pub fn run(&self, kernel: &Kernel, dump: Option<&mut Dump>, report: &mut Report) -> Result<()> {
        let &Self { matmul, gemm, progress, .. } = self;
        let (mut values, buffers) = self.fill(kernel.device())?;

        progress.show_step("running");
        let stats = gemm.with_arguments(&buffers, Some(&values), |arguments| kernel.launch(arguments))?;
        let (slots, mut faults) = (data::slots(matmul), Vec::new());
        let mut download = |index: usize, name: &str| -> Result<Values> {
            let (stored, damage) = gemm.placed[index].download(&buffers[index])?;
            faults.extend(
                damage.map(|at| format!("the kernel wrote outside {name}, at byte {at} from its first element")),
            );
            Ok(Values::Stored(stored))
        };
        let result = download(DST, "dst")?;
        for (index, slot) in slots.iter().enumerate().skip(3).filter(|(_, slot)| slot.is_output) {
            values[index] = download(index, &slot.name)?;
        }
        match stats {
            _ if !self.is_measured => {}
            Some(stats) => report.set("executed_instructions", stats.instructions),
            None => {
                let time_us = gemm.with_arguments(&buffers, Some(&values), |arguments| time_us(kernel, arguments))?;
                report.set("time_us", time_us);
                report.set("tflops", tflops(matmul.flops(), time_us));
            }
        }
        drop(buffers);

        if let Some(dump) = dump {
            progress.show_step("writing tensors");
            let is_wanted = |index| match index {
                DST => matmul.reads_dst(),
                _ => matmul.find(Kind::Seed).is_none_or(|seed| index != 3 + seed),
            };
            for (index, Slot { name, tensor, .. }) in slots.iter().enumerate().filter(|(index, _)| is_wanted(*index)) {
                dump.add_tensor(name, &tensor.shape, |element| values[index].get(element))?;
            }
            dump.add_tensor("dst", &matmul.tensors[DST].shape, |element| result.get(element))?;
        }

        progress.show_step("checking");
        let (checked, elements) = (AtomicU64::new(0), matmul.tensors[DST].elements() as u64);
        let advance = |count| {
            let so_far = checked.fetch_add(count, Ordering::Relaxed) + count;
            progress.show_step(format!("checking, {}%", 100 * so_far / elements));
        };
        let faults: Vec<_> = check::find_errors(matmul, &values, &result, advance).into_iter().chain(faults).collect();
        if faults.is_empty() { Ok(()) } else { Err(Error::Fault(faults.join("; "))) }
    }

    /// The values of each tensor, and its buffer.
    pub fn fill(&self, device: &Device) -> Result<(Vec<Values>, Vec<Buffer>)> {
        self.check_memory(device)?;
        self.progress.show_step("filling tensors");
        let values = data::before(self.matmul, self.load)?;
        let buffers = self.gemm.placed.iter().zip(&values).map(|(placed, values)| placed.upload(device, values));
        let buffers = buffers.collect::<Result<_>>()?;
        Ok((values, buffers))
    }

    /// The system grants more memory than it has, and kills the process that then uses it.
    fn check_memory(&self, device: &Device) -> Result<()> {
        let shares_memory = device.is_simulator() || device.target().is_integrated;
        let needs = data::slots(self.matmul).into_iter().zip(&self.gemm.placed).map(|(slot, placed)| {
            let is_loaded = self.load.is_some_and(|folder| npy::path(folder, &slot.name).exists());
            let copies = usize::from(slot.is_output) + usize::from(is_loaded);
            let on_host = copies * slot.tensor.elements() * data::width(slot.tensor.dtype);
            (on_host + if shares_memory { placed.touched_bytes() } else { 0 }) as u64
        });
        let needed = needs.fold(0, u64::saturating_add);
        if needed <= SMALL_BYTES {
            return Ok(());
        }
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

//! Makes a problem's kernel, and times that.

use crate::mapping::Gemm;
use crate::report::{Report, median_us};
use ngenrs::gemm::{Desc, Strategy, first_that_fits};
use ngenrs::runtime::{Device, Kernel};
use ngenrs::{Binary, Error, Result, Target};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::{Duration, Instant};

/// A kernel's bytes, and how long each making of them took.
pub struct Generated {
    pub desc: Desc,
    pub binary: Binary,
    times: Vec<Duration>,
    /// Whether the selector chose it, and so may choose again.
    is_selected: bool,
}

/// The same in every run of one build.
pub fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// With the selector's choice, if there is no `strategy`. No cache is involved: each repetition starts anew.
pub fn generate(
    target: &Target,
    gemm: &Gemm,
    strategy: Option<Strategy>,
    repetitions: u32,
    report: &mut Report,
) -> Result<Generated> {
    let with_binary = |desc: &Desc| Ok((*desc, desc.generate()?));
    strategy.inspect(|strategy| report.set("strategy", strategy.to_string()));
    let ((desc, binary), times) = timed(repetitions as usize, || match strategy {
        Some(strategy) => with_binary(&Desc::new(*target, gemm.problem, strategy)?),
        None => first_that_fits(target, &gemm.problem, &gemm.known_sizes, with_binary),
    })?;
    report.set("strategy", desc.strategy().to_string());
    report.set("generate_us", median_us(times.clone()));
    report.set("instructions", binary.instructions);
    report.set("code_bytes", binary.code_bytes);
    report.set("kernel", format!("{:016x}", digest(&binary.bytes)));
    // A kernel that cannot take these sizes is refused in every mode.
    desc.plan_with(&gemm.call, &gemm.sides)?;
    Ok(Generated { desc, binary, times, is_selected: strategy.is_none() })
}

impl Generated {
    /// As in a cache, a selected kernel for which the driver has no room gives way to the selector's next.
    pub fn load(&mut self, device: &Device, gemm: &Gemm, report: &mut Report) -> Result<Kernel> {
        match self.load_as_it_is(device, report) {
            Err(Error::OutOfRegisters(_)) if self.is_selected => {
                let loads = |desc: &Desc| Kernel::new(device, desc).map(|_| *desc.strategy());
                let strategy = first_that_fits(device.target(), &gemm.problem, &gemm.known_sizes, loads)?;
                *self = generate(device.target(), gemm, Some(strategy), self.times.len() as u32, report)?;
                self.load_as_it_is(device, report)
            }
            outcome => outcome,
        }
    }

    /// Loads are repeated apart from generations, so that a driver's work does not disturb the generator's times.
    fn load_as_it_is(&self, device: &Device, report: &mut Report) -> Result<Kernel> {
        let (kernel, times) = timed(self.times.len(), || Kernel::from_binary(device, &self.desc, self.binary.clone()))?;
        report.set("create_us", median_us(times.iter().zip(&self.times).map(|(&load, &made)| made + load).collect()));
        Ok(kernel)
    }
}

/// The last of `count` results, and the time that each took.
fn timed<T>(count: usize, mut make: impl FnMut() -> Result<T>) -> Result<(T, Vec<Duration>)> {
    let mut times = Vec::with_capacity(count);
    loop {
        let start = Instant::now();
        let made = make()?;
        times.push(start.elapsed());
        if times.len() >= count {
            return Ok((made, times));
        }
    }
}

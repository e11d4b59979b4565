//! Makes a problem's kernel, and times that.

use crate::args::Options;
use crate::report::{Report, median_us};
use ngenrs::gemm::{Desc, Problem, Sizes, first_that_fits, select};
use ngenrs::runtime::{Device, Kernel};
use ngenrs::{Binary, Result, Target};
use std::time::{Duration, Instant};

/// A kernel's bytes, and how long each making of them took.
pub struct Generated {
    desc: Desc,
    pub binary: Binary,
    times: Vec<Duration>,
}

/// No cache is involved: each repetition selects and generates anew.
pub fn generate(
    options: &Options,
    target: &Target,
    problem: &Problem,
    sizes: &Sizes,
    report: &mut Report,
) -> Result<Generated> {
    let with_binary = |desc: &Desc| Ok((*desc, desc.generate()?));
    let ((desc, binary), times) = timed(options.repeat.unwrap_or(1) as usize, || match options.strategy {
        Some(strategy) => with_binary(&Desc::new(*target, *problem, strategy)?),
        None => first_that_fits(target, problem, sizes, with_binary),
    })?;
    report.set("strategy", desc.strategy().to_string());
    report.set("generate_us", median_us(times.clone()));
    report.set("instructions", binary.instructions);
    report.set("code_bytes", binary.code_bytes);
    if options.list_strategies {
        report.set_entries(&select(target, problem, sizes)?);
    }
    Ok(Generated { desc, binary, times })
}

impl Generated {
    pub fn desc(&self) -> &Desc {
        &self.desc
    }

    /// Loads are repeated apart from generations, so that a driver's work does not disturb the generator's times.
    pub fn load(&self, device: &Device, report: &mut Report) -> Result<Kernel> {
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

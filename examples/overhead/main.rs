//! Times creation and a cached GEMM through the Rust API. `main.cpp` times the same work through C and C++.
//!
//! Usage: overhead DEVICE. Use a driver that runs no kernels, or the GEMMs themselves are timed too.

use ngenrs::DataType::Bf16;
use ngenrs::gemm::{self, Desc, Operand, Order, Problem, Sizes};
use ngenrs::runtime::{Arguments, Buffer, Cache, Device, Kernel};
use std::{env, hint::black_box, time::Instant};

const SIZE: i64 = 1024;
const ROUNDS: usize = 31;

/// Prints the median round's time per call.
fn report<T>(work: &str, calls: u32, mut call: impl FnMut() -> ngenrs::Result<T>) -> ngenrs::Result<()> {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        (0..calls).try_for_each(|_| black_box(call()).map(drop))?;
        rounds.push(start.elapsed());
    }
    rounds.sort();
    println!("Rust {work:12} {:9.3} us", rounds[ROUNDS / 2].as_secs_f64() * 1e6 / f64::from(calls));
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device: Device = env::args().nth(1).ok_or("usage: overhead DEVICE")?.parse()?;
    let operand = Operand::new(Bf16, Order::RowMajor);
    let problem = Problem::new(operand, operand, operand);
    let sizes = Sizes::dense(&problem, SIZE, SIZE, SIZE);
    let select = || Desc::new(*device.target(), problem, gemm::select(device.target(), &problem, &sizes)?[0].strategy);
    report("select", 100, select)?;
    report("generate", 10, || select()?.generate())?;

    let buffer = || Buffer::new(&device, (2 * SIZE * SIZE) as usize);
    let (a, b, c) = (buffer()?, buffer()?, buffer()?);
    let arguments = Arguments::new(sizes, [&a, &b, &c]);
    let (kernel, cache) = (Kernel::new(&device, &select()?)?, Cache::new(&device, 64)?);
    report("launch", 100, || kernel.launch(&arguments))?;
    report("cached gemm", 100, || cache.gemm(&problem, &arguments))?;

    // The odd lengths of a prompt, each met for the first time, in a cache that has met the even ones.
    let cache = Cache::new(&device, 256)?;
    let with_rows = |m| cache.gemm(&problem, &Arguments::new(Sizes::dense(&problem, m, SIZE, SIZE), [&a, &b, &c]));
    (2..=SIZE).step_by(2).try_for_each(|m| with_rows(m).map(drop))?;
    let mut times = Vec::new();
    for m in (1..SIZE).step_by(2) {
        let (kernels, start) = (cache.kernel_count(), Instant::now());
        with_rows(m)?;
        let time = start.elapsed().as_secs_f64() * 1e6;
        times.extend((cache.kernel_count() == kernels).then_some(time));
    }
    times.sort_by(f64::total_cmp);
    let (median, mean) = (times[times.len() / 2], times.iter().sum::<f64>() / times.len() as f64);
    println!("Rust {:12} {median:9.3} us, {mean:.3} on average over {} cache hits", "new shape", times.len());
    Ok(device.finish()?)
}

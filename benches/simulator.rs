//! How fast the simulator runs IGC's kernels on one core, with every check on.
//!
//! It counts processor time rather than the clock's, so that other work on the machine matters less.

#[path = "../tests/common/mod.rs"]
mod common;
#[allow(dead_code)]
#[path = "../tests/sim/compiled.rs"]
mod compiled;

use compiled::{buffer, kernel, launch, sample_input, zebin};

const RUNS: usize = 5;

fn usage() -> libc::rusage {
    // SAFETY: it is plain numbers, which `getrusage` fills in.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    }
}

fn seconds() -> f64 {
    let usage = usage();
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 * 1e-6).sum()
}

fn main() {
    let Some(zebin) = zebin("pvc") else { return };
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().unwrap();
    let (out, input) = (buffer(&vec![0; 1 << 20]), buffer(&sample_input().repeat(1 << 10)));
    println!("{:<10}{:>26}{:>10}", "kernel", "million instructions/s", "GFLOP/s");
    for (name, global, local, n) in [
        ("product", [512, 64, 1], [64, 8, 1], 1024),
        ("collatz", [1 << 16, 1, 1], [256, 1, 1], 1000),
        ("divide", [1 << 19, 1, 1], [256, 1, 1], 7),
        ("functions", [1 << 18, 1, 1], [256, 1, 1], 300),
        ("scan", [1 << 19, 1, 1], [64, 1, 1], 0),
    ] {
        let (kernel, launch) = (kernel(zebin, name), launch(global, local, &out, &input, n));
        let mut runs = [(); RUNS].map(|()| {
            let start = seconds();
            let stats = kernel.run(&launch).unwrap();
            (seconds() - start, stats)
        });
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (time, stats) = runs[RUNS / 2];
        // Each of these `dpas` multiplies 8 x 16 by 16 x 16.
        let gflops = if stats.dpas > 0 { format!("{:.1}", stats.dpas as f64 * 4096e-9 / time) } else { String::new() };
        println!("{name:<10}{:>26.1}{gflops:>10}", stats.instructions as f64 * 1e-6 / time);
    }
    println!("peak memory: {} MB, with {} MB of buffers", usage().ru_maxrss >> 10, (out.len() + input.len()) >> 20);
}

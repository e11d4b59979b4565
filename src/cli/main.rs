//! The `ngenrs` command. It reaches the library through the public API alone.
//!
//! Words become requests (`script`), a request a problem (`matmul`), and a problem one GEMM (`mapping`). `run` makes
//! its kernel, `launch` runs it on `data`, `check` judges the result, and `report` prints it.

#[macro_use]
mod error;

mod args;
mod check;
mod create;
mod data;
mod devices;
mod disasm;
mod dump;
mod launch;
mod mapping;
mod matmul;
mod model;
mod report;
mod run;
mod script;
mod selftest;
mod tune;

use args::Command;
use report::Status;
use std::io::{self, Write};
use std::process::ExitCode;

fn main() -> ExitCode {
    let outcome = match args::parse() {
        Command::Matmul(options) => {
            if options.repeat.is_some() {
                // NVIDIA's driver keeps compiled PTX on disk, and has only this switch for it.
                // SAFETY: no other thread has started.
                unsafe { std::env::set_var("CUDA_CACHE_DISABLE", "1") };
            }
            run::all(&options)
        }
        Command::Tune(options) => tune::all(&options),
        Command::Selftest(options) => selftest::all(&options),
        Command::Disasm { file, kernel } => disasm::print(&file, kernel.as_deref()).map(|()| 0),
        Command::Devices { json } => devices::list(json).map(|()| 0),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        // With standard error gone too, the exit status is all that is left.
        writeln!(io::stderr(), "error: {error}").ok();
        Status::of(&error).exit_code()
    }))
}

//! Finds the outside tools that judge our output.

use std::{env, io::Write, path::PathBuf, process::Command};

/// The path of a tool that `scripts/get-tools` unpacked. A missing one fails in CI; elsewhere it is named and skipped.
pub fn find(name: &str) -> Option<PathBuf> {
    let default = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("target/tools");
    let path = env::var_os("NGENRS_TOOLS").map_or_else(default, PathBuf::from).join("bin").join(name);
    if path.exists() {
        return Some(path);
    }
    assert!(env::var_os("CI").is_none(), "the oracle {name} is missing: run scripts/get-tools");
    // Straight to the stream, because the test harness hides `eprintln!` of a passing test.
    std::io::stderr()
        .write_all(format!("SKIPPED: the oracle {name} is missing: run scripts/get-tools\n").as_bytes())
        .unwrap();
    None
}

/// Runs a command that must succeed, and returns its standard output and standard error.
pub fn run(command: &mut Command) -> (String, String) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?} did not start: {error}"));
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?} ended with {}:\n{out}\n{err}", output.status);
    (out, err)
}

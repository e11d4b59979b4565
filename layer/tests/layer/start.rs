//! Runs a test's body in a process of its own under `scripts/simulate`, and tests that script.

use crate::{gpu::Gpu, tools};
use std::process::Command;
use std::{env, path::Path, thread};

/// Set in the process that runs the body. Set by hand, it runs the body on whatever OpenCL the machine has.
const INSIDE: &str = "NGENRS_TEST_INSIDE";

/// `scripts/simulate` with the layer that Cargo built for this binary, or `None` if the driver is missing.
fn simulate() -> Option<Command> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    // `find` looks under this package, and the default folder is the workspace's.
    if env::var_os("NGENRS_TOOLS").is_some() || !root.join("target/tools/bin/with-intel-driver").exists() {
        tools::find("with-intel-driver")?;
    }
    let built = || env::current_exe().unwrap().with_file_name("libngenrs_layer.so").into();
    let mut command = Command::new("timeout");
    command.arg("900").arg(root.join("scripts/simulate"));
    command.env("NGENRS_LAYER", env::var_os("NGENRS_LAYER").unwrap_or_else(built));
    Some(command)
}

/// Runs `body` on a simulated GPU. Only the outer process gets the inner one's standard error back.
pub fn on_with(gpu: &str, variables: &[(&str, &str)], body: impl FnOnce(&Gpu)) -> Option<String> {
    if env::var_os(INSIDE).is_some() {
        body(&Gpu::open());
        return None;
    }
    let mut command = simulate()?;
    command.env(INSIDE, "1").envs(variables.iter().copied()).arg(gpu).arg(env::current_exe().unwrap());
    let (out, errors) = tools::run(command.args(["--exact", "--nocapture", thread::current().name().unwrap()]));
    assert!(out.contains("1 passed"), "the inner process ran no test:\n{out}");
    print!("{out}");
    Some(errors)
}

/// The same, for a body that must make the layer say each of `messages`, and nothing if there are none.
pub fn on(gpu: &str, messages: &[&str], body: impl FnOnce(&Gpu)) {
    let Some(errors) = on_with(gpu, &[], body) else { return };
    assert_eq!(errors.contains("ngenrs layer"), !messages.is_empty(), "{errors}");
    for message in messages {
        assert!(errors.contains(message), "'{message}' is not in:\n{errors}");
    }
}

/// The GPU that `GPU` names, if it names one.
pub fn chosen_or(generation: &str) -> String {
    env::var("GPU").unwrap_or(generation.into())
}

/// Makes a test of `$body` for each generation.
macro_rules! on_each_generation {
    ($body:ident) => {
        $crate::start::on_each_generation!($body: gen9 gen11 xelp xehp xehpg xehpc xe2 xe3 xe3p);
    };
    ($body:ident: $($generation:ident)*) => {
        $(#[test] fn $generation() { $body(&$crate::start::chosen_or(stringify!($generation))) })*
    };
}
pub(crate) use on_each_generation;

#[test]
fn simulate_passes_on_arguments_and_the_exit_status() {
    let Some(mut command) = simulate() else { return };
    let output = command.args(["Xe2", "sh", "-c", "printf %s \"$0\"; exit 7", "two words"]).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"two words"[..]));
}

#[test]
fn simulate_names_what_is_wrong() {
    let (script, manifest) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/simulate"), env!("CARGO_MANIFEST_PATH"));
    for (arguments, layer, message) in [
        (&["xe2"][..], None, "usage"),
        (&["xe9", "true"], None, "unknown GPU 'xe9'"),
        (&["xe2", "no-such-program"], None, "'no-such-program' is not a program"),
        (&["xe2", script], None, "is a script"),
        (&["xe2", "true"], Some("no-such-layer.so"), "no layer at"),
        (&["xe2", "true"], Some(manifest), "not an OpenCL layer"),
    ] {
        let Some(mut command) = simulate() else { return };
        let output = command.args(arguments).envs(layer.map(|layer| ("NGENRS_LAYER", layer))).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && errors.contains(message), "{arguments:?}: {errors}");
    }
}

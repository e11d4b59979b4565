//! The `ngenrs` command, run as a user runs it.

#[path = "../common/mod.rs"]
mod common;

mod disasm;
mod fuzz;
mod grammar;
mod logs;
mod model;
mod post_ops;
mod problems;
mod quantization;
mod tensors;
mod terminal;
mod tuning;

use serde_json::Value;
use std::{fs, process::Command};
use tempfile::TempDir;

/// An empty folder to run the command in.
struct Folder(TempDir);

struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    fn names(&self, subfolder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.0.path().join(subfolder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ngenrs"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    /// Runs `ngenrs matmul --json` on the Xe2 simulator, unless `line` names another device.
    fn matmul(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(&format!("matmul --json --device=sim:xe2 {line}")))
    }
}

fn matmul(line: &str) -> Outcome {
    Folder::new().matmul(line)
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }

    fn objects(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn column(&self, key: &str) -> Vec<String> {
        self.objects().iter().map(|object| object[key].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    fn assert_all(&self, count: usize, status: &str) {
        let objects = self.objects();
        assert_eq!(objects.iter().find(|object| object["status"] != status), None);
        assert_eq!((objects.len(), self.code), (count, 0), "{}", self.stderr);
    }

    /// There must be one problem, with this status and with `cause` in its message.
    #[track_caller]
    fn assert_refused(&self, status: &str, cause: &str) {
        assert_eq!(self.column("status"), [status], "{}{}", self.stdout, self.stderr);
        assert!(self.column("message")[0].contains(cause), "no '{cause}' in {}", self.stdout);
        assert_eq!(self.code, if status == "invalid" { 2 } else { 1 });
    }

    /// Nothing may have run.
    #[track_caller]
    fn assert_stopped(&self, cause: &str) {
        assert!(self.stderr.contains(cause), "no '{cause}' in {}", self.stderr);
        assert_eq!((self.code, self.stdout.as_str()), (2, ""));
    }
}

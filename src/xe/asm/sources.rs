//! The places in a user's source that instructions come from.

use crate::error::Error;
use crate::xe::isa::{INSTRUCTION_BYTES, Inst, Opcode};
use crate::zebin::{Line, LineTable};
use std::collections::HashMap;

/// An origin is a file's number and a line. A place that does not fit is unknown.
const LINE_BITS: u32 = 22;
const MAX_FILES: usize = 1 << (32 - LINE_BITS);

/// The files that [`Inst::origin`] counts.
pub struct Sources {
    /// The first stands for no file.
    files: Vec<String>,
    /// Names are compile-time constants, so their addresses tell them apart without reading them.
    by_address: HashMap<usize, u32>,
    latest: (usize, u32),
    /// The origin of the kernel itself, if its binary is to have a line table.
    pub declaration: Option<u32>,
}

impl Default for Sources {
    fn default() -> Self {
        Self { files: vec!["<unknown>".into()], by_address: HashMap::new(), latest: (0, 0), declaration: None }
    }
}

impl Sources {
    /// `name` gives the text at `address`. It is asked only the first time.
    #[inline]
    pub fn origin(&mut self, address: usize, name: impl FnOnce() -> String, line: u32) -> u32 {
        if self.latest.0 != address {
            let known = self.by_address.get(&address).copied();
            self.latest = (address, known.unwrap_or_else(|| self.file(&name())));
            self.by_address.insert(address, self.latest.1);
        }
        pack(self.latest.1, line)
    }

    /// For a name that may not stay where it is.
    pub fn origin_by_name(&mut self, name: &str, line: u32) -> u32 {
        pack(self.file(name), line)
    }

    fn file(&mut self, name: &str) -> u32 {
        if name.is_empty() || name.contains('\0') {
            return 0;
        }
        let known = self.files.iter().position(|file| file == name);
        if known.is_none() && self.files.len() < MAX_FILES {
            self.files.push(name.into());
            return self.files.len() as u32 - 1;
        }
        known.unwrap_or(0) as u32
    }

    /// `error`, with `FILE:LINE: ` before its message if `origin` is known.
    pub fn locate(&self, origin: u32, mut error: Error) -> Error {
        let (Error::Invalid(message)
        | Error::Unsupported(message)
        | Error::OutOfRegisters(message)
        | Error::OutOfMemory(message)
        | Error::Runtime(message)
        | Error::Fault(message)) = &mut error;
        if let Line { file, line: line @ 1.. } = unpack(origin) {
            message.insert_str(0, &format!("{}:{line}: ", self.files[file as usize]));
        }
        error
    }

    pub(super) fn line_table(&self, code: &[Inst]) -> Option<LineTable<'_>> {
        let declaration = unpack(self.declaration?);
        let mut rows: Vec<(u32, Line)> = Vec::new();
        let encoded = code.iter().filter(|inst| !matches!(inst.opcode, Opcode::Label(_)));
        for (offset, inst) in (0..).step_by(INSTRUCTION_BYTES).zip(encoded) {
            let line = unpack(inst.origin);
            if rows.last().is_none_or(|last| last.1 != line) {
                rows.push((offset, line));
            }
        }
        Some(LineTable { files: &self.files, declaration, rows })
    }
}

fn pack(file: u32, line: u32) -> u32 {
    if file == 0 || line >> LINE_BITS != 0 { 0 } else { file << LINE_BITS | line }
}

fn unpack(origin: u32) -> Line {
    Line { file: origin >> LINE_BITS, line: origin & ((1 << LINE_BITS) - 1) }
}

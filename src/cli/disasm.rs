//! `ngenrs disasm`: prints the code of a zebin.

use crate::{error, report};
use ngenrs::{Error, Result, sim};
use std::fs::File;
use std::io::Read;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 256 << 20;

pub fn print(path: &Path, kernel: Option<&str>) -> Result<()> {
    listed(path, kernel).map_err(|error| error::prefixed(&format!("{}: ", path.display()), error))
}

fn listed(path: &Path, kernel: Option<&str>) -> Result<()> {
    let mut zebin = Vec::new();
    if let Err(error) = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut zebin)) {
        invalid!("cannot read it: {error}");
    }
    if zebin.len() as u64 > MAX_FILE_BYTES {
        invalid!("a zebin may have at most {} MiB", MAX_FILE_BYTES >> 20);
    }
    let all = sim::disassemble(&zebin)?;
    let chosen: Vec<_> = all.iter().filter(|listing| kernel.is_none_or(|name| name == listing.name)).collect();
    if let (Some(name), []) = (kernel, &chosen[..]) {
        let names: Vec<_> = all.iter().map(|listing| listing.name.as_str()).collect();
        invalid!("it has no kernel named {name}; it has: {}", names.join(", "));
    }
    let texts: Vec<_> = chosen.iter().map(|listing| listing.text.as_str()).collect();
    report::print(texts.join("\n").trim_end()).map(drop)?;
    let mut errors = chosen.iter().flat_map(|listing| &listing.errors);
    match (errors.next(), errors.count()) {
        (None, _) => Ok(()),
        (Some(first), 0) => Err(first.clone()),
        (Some(first), more) => Err(Error::Invalid(format!("{first}; nor do {more} more"))),
    }
}

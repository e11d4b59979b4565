//! Writes each distinct zebin and launch into a folder, which several processes may share.

use crate::status::{Result, fail};
use ngenrs::sim::{Arg, Launch};
use opencl_sys::CL_OUT_OF_RESOURCES;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::{collections::BTreeSet, fs, path::Path, process};

/// Hashes of the lines that this process has written.
static WRITTEN: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

fn hash(bytes: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes)
}

/// Leaves `HASH.zebin`, and a line of `launches.jsonl` that names it.
pub fn record(folder: &Path, zebin: &[u8], kernel: &str, launch: &Launch) -> Result<()> {
    let file = format!("{:016x}.zebin", hash(zebin));
    let line = json!({
        "zebin": file,
        "kernel": kernel,
        "work_dim": launch.work_dim,
        "offset": launch.offset,
        "global": launch.global,
        "local": launch.local,
        "args": launch.args.iter().map(describe).collect::<Value>(),
    });
    let line = format!("{line}\n");
    let mut written = WRITTEN.lock();
    if !written.contains(&hash(line.as_bytes())) {
        if let Err(error) = write(folder, &file, zebin, &line) {
            fail!(CL_OUT_OF_RESOURCES, "NGENRS_LAYER_DUMP: cannot write in {}: {error}", folder.display());
        }
        written.insert(hash(line.as_bytes()));
    }
    Ok(())
}

fn describe(arg: &Arg) -> Value {
    match arg {
        Arg::Buffer { buffer, offset } => json!({ "buffer": buffer.len(), "offset": offset }),
        Arg::Null => Value::Null,
        Arg::Value(bytes) => json!({ "value": bytes }),
        Arg::Local(bytes) => json!({ "local": bytes }),
    }
}

fn write(folder: &Path, file: &str, zebin: &[u8], line: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    if !folder.join(file).exists() {
        let partial = folder.join(format!(".{}.partial", process::id()));
        fs::write(&partial, zebin)?;
        fs::rename(partial, folder.join(file))?;
    }
    fs::File::options().create(true).append(true).open(folder.join("launches.jsonl"))?.write_all(line.as_bytes())
}

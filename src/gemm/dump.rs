//! `NGENRS_DUMP=DIR` writes every stage of each generated kernel into DIR.

use crate::error::{Error, Result};
use once_cell::sync::Lazy;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::{env, fs, path::PathBuf};

static FOLDER: Lazy<Option<PathBuf>> =
    Lazy::new(|| env::var_os("NGENRS_DUMP").filter(|folder| !folder.is_empty()).map(PathBuf::from));

pub(super) fn is_on() -> bool {
    FOLDER.is_some()
}

/// Writes each `(extension, contents)` under a name made from `key`.
pub(super) fn write(key: &impl Hash, files: &[(&str, &[u8])]) -> Result<()> {
    let Some(folder) = &*FOLDER else { return Ok(()) };
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let path = folder.join(format!("gemm-{:016x}", hasher.finish()));
    fs::create_dir_all(folder)
        .and_then(|()| files.iter().try_for_each(|(extension, bytes)| fs::write(path.with_extension(extension), bytes)))
        .map_err(|error| Error::Runtime(format!("NGENRS_DUMP: cannot write to {}: {error}", folder.display())))
}

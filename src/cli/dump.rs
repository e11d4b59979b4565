//! `--dump` and `--timeline`: a problem's files, none of which takes its name until all are written.

use crate::data::npy;
use ngenrs::{Binary, Error, Result};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::{fs, fs::Permissions, path::Path, path::PathBuf};
use tempfile::NamedTempFile;

pub struct Dump {
    /// The option that asked for it.
    option: &'static str,
    folder: PathBuf,
    staged: Vec<(NamedTempFile, PathBuf)>,
}

/// Writes one file, whole or not at all.
pub fn write_whole(
    option: &'static str,
    path: &Path,
    write: impl FnOnce(&mut BufWriter<NamedTempFile>) -> io::Result<()>,
) -> Result<()> {
    let mut dump = Dump { option, folder: Path::new(".").join(path.parent().unwrap_or(path)), staged: Vec::new() };
    dump.stage(path.into(), write)?;
    dump.finish()
}

impl Dump {
    /// Starts with the kernel, which shows before a long run whether the folder can be written.
    pub fn new(folder: PathBuf, kernel: &Binary) -> Result<Self> {
        let option = "--dump";
        fs::create_dir_all(&folder).map_err(|error| cannot_write(option, &folder, error))?;
        let path = folder.join("kernel").with_extension(kernel.format.extension());
        let mut dump = Self { option, folder, staged: Vec::new() };
        dump.stage(path, |file| file.write_all(&kernel.bytes))?;
        Ok(dump)
    }

    pub fn add_tensor(&mut self, name: &str, shape: &[usize], value: impl Fn(usize) -> f64) -> Result<()> {
        self.stage(npy::path(&self.folder, name), |file| npy::write(file, shape, value))
    }

    pub fn finish(self) -> Result<()> {
        self.staged.into_iter().try_for_each(|(file, path)| match file.persist(&path) {
            Ok(_) => Ok(()),
            Err(failure) => Err(cannot_write(self.option, &path, failure.error)),
        })
    }

    fn stage(
        &mut self,
        path: PathBuf,
        write: impl FnOnce(&mut BufWriter<NamedTempFile>) -> io::Result<()>,
    ) -> Result<()> {
        let staged = || {
            if path.is_dir() {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(&self.folder)?;
            let mut file = BufWriter::with_capacity(1 << 16, file);
            write(&mut file)?;
            Ok(file.into_inner()?)
        };
        let file = staged().map_err(|error| cannot_write(self.option, &path, error))?;
        self.staged.push((file, path));
        Ok(())
    }
}

fn cannot_write(option: &str, path: &Path, error: io::Error) -> Error {
    Error::Invalid(format!("{option}: cannot write {}: {error}", path.display()))
}

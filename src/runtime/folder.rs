//! The disk cache: a folder with a blob for each kernel, which any number of processes may share.
//!
//! A file is written under another name and then renamed, so readers see all of it or none. It is not synced: what a
//! power cut damages fails its checksum. Nothing that goes wrong here fails a call: the kernel can be generated.

use super::blob::{self, Blob, GENERATOR};
use super::{Device, Kernel};
use crate::error::{Error, Result, invalid};
use crate::gemm::Desc;
use crate::logging::report;
use std::fs::{self, File};
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::io::{self, Read, Write};
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

const ENTRY: &str = "ngenrs-blob";
const UNFINISHED: &str = "ngenrs-part";
const MIN_BYTES: u64 = 1 << 20;
/// The folder is listed each time that this part of its limit has been written.
const SWEEPS_PER_FILL: u64 = 8;

pub(super) struct Folder {
    path: PathBuf,
    max_bytes: u64,
    written_since_sweep: AtomicU64,
}

impl Folder {
    /// Creates the folder if it is missing. One that cannot be written is still read.
    pub fn open(path: &Path, max_bytes: u64) -> Result<Self> {
        if max_bytes < MIN_BYTES {
            invalid!("the cache folder's limit is {max_bytes} bytes, but it must be at least {MIN_BYTES}");
        }
        let failed = |error| Error::Runtime(format!("the cache folder '{}' cannot be used: {error}", path.display()));
        // Absolute, because the program may change its working directory.
        let folder = Self { path: path::absolute(path).map_err(failed)?, max_bytes, written_since_sweep: 0.into() };
        fs::create_dir_all(&folder.path).and_then(|()| folder.sweep()).map_err(failed)?;
        Ok(folder)
    }

    /// The stored kernel, or else a new one, which is stored.
    pub fn kernel(&self, device: &Device, desc: &Desc) -> Result<Kernel> {
        let mut hasher = DefaultHasher::new();
        (GENERATOR, device.target(), desc).hash(&mut hasher);
        let path = self.path.join(format!("{:016x}.{ENTRY}", hasher.finish()));
        match read(&path, device, desc) {
            Ok(Some(kernel)) => return Ok(kernel),
            Ok(None) => {}
            Err(error) => report!(Warn, "'{}' is refused, and will be generated again: {error}", path.display()),
        }
        let kernel = Kernel::new(device, desc)?;
        if let Err(error) = kernel.to_blob().map_err(io::Error::other).and_then(|bytes| self.write(&path, &bytes)) {
            report!(Warn, "'{}' could not be written: {error}", path.display());
        }
        Ok(kernel)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        // A process's id is not unique among containers that share a folder, and its random state is not after a fork.
        let unique = RandomState::new().hash_one((std::process::id(), path));
        let unfinished = self.path.join(format!("{unique:016x}.{UNFINISHED}"));
        let mut file = File::create_new(&unfinished)?;
        // The lock tells sweeps that the writer lives. Where there are no locks, they leave the file alone.
        let _ = file.lock();
        if let Err(error) = file.write_all(bytes).and_then(|()| fs::rename(&unfinished, path)) {
            let _ = fs::remove_file(&unfinished);
            return Err(error);
        }
        if self.written_since_sweep.fetch_add(bytes.len() as u64, Relaxed) >= self.max_bytes / SWEEPS_PER_FILL {
            self.written_since_sweep.store(0, Relaxed);
            self.sweep()?;
        }
        Ok(())
    }

    /// Removes what killed writers left, and the least recently used entries past the limit. Another process may be
    /// doing the same, so a file that cannot be examined or removed is passed over.
    fn sweep(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        for path in fs::read_dir(&self.path)?.flatten().map(|entry| entry.path()) {
            let Some(metadata) = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file) else { continue };
            match path.extension().and_then(|it| it.to_str()) {
                Some(ENTRY) => entries.push((metadata.modified()?, metadata.len(), path)),
                Some(UNFINISHED) if is_abandoned(&path, &metadata) => drop(fs::remove_file(path)),
                _ => {}
            }
        }
        entries.sort_unstable();
        let mut kept_bytes = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            if bytes <= self.max_bytes - kept_bytes {
                kept_bytes += bytes;
            } else {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn is_abandoned(path: &Path, metadata: &fs::Metadata) -> bool {
    // A new file is empty until its writer has the lock.
    let is_old = metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() > 60));
    (metadata.len() > 0 || is_old) && File::open(path).is_ok_and(|file| file.try_lock_shared().is_ok())
}

/// `None` if there is no such file, or another kernel has its name.
fn read(path: &Path, device: &Device, desc: &Desc) -> Result<Option<Kernel>> {
    let failed = |error: io::Error| Error::Runtime(error.to_string());
    let mut file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(failed)?,
    };
    blob::check_size(file.metadata().map_err(failed)?.len())?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(failed)?;
    let blob = Blob::from_bytes(&bytes)?;
    if blob.desc(0)? != Some(desc) {
        return Ok(None);
    }
    // For sweeps. Another user's file, or one in a read-only folder, keeps its time.
    let _ = file.set_modified(SystemTime::now());
    blob.kernel(0, device).map(Some)
}

//! The tuning file, which every later release must open (`docs/tuning.md`).
//!
//! It is JSON Lines: a header, a line for each choice, and a CRC-32 of all the bytes before it that are not white space,
//! so that an editor or a checkout may change the line ends.

use super::{Choice, Identity, Tuning};
use crate::error::{Error, Result, invalid, unsupported};
use crate::gemm::{MAX_BATCH_DIMS, Problem, Sizes, Strategy};
use crate::runtime::Device;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

const FORMAT: &str = "ngenrs-tuning";
pub const FORMAT_VERSION: u32 = 1;
pub const MAX_FILE_BYTES: u64 = 512 << 20;

/// What the header of any version has.
#[derive(Deserialize)]
struct Kind {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    written_by: String,
    device: Identity,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    /// m, n and k.
    extents: [i64; 3],
    #[serde(with = "crate::stored::as_text")]
    strategy: Strategy,
    time_ns: u64,
    default_time_ns: u64,
    leading_dimensions: [i64; 3],
    batch: [i64; MAX_BATCH_DIMS],
    batch_strides: [[i64; MAX_BATCH_DIMS]; 3],
    problem: Problem,
}

#[derive(Serialize, Deserialize)]
struct Trailer {
    crc32: u32,
}

impl From<&Choice> for Line {
    fn from(&Choice { problem, sizes, strategy, time, default_time }: &Choice) -> Self {
        let Sizes { m, n, k, lda, ldb, ldc, batch, batch_strides } = sizes;
        let [time_ns, default_time_ns] = [time, default_time].map(|time| time.as_nanos() as u64);
        let (extents, leading_dimensions) = ([m, n, k], [lda, ldb, ldc]);
        Self { extents, strategy, time_ns, default_time_ns, leading_dimensions, batch, batch_strides, problem }
    }
}

impl From<Line> for Choice {
    fn from(line: Line) -> Self {
        let Line { batch, batch_strides, problem, strategy, .. } = line;
        let sizes = Sizes { batch, batch_strides, ..Sizes::new(line.extents, line.leading_dimensions) };
        let [time, default_time] = [line.time_ns, line.default_time_ns].map(Duration::from_nanos);
        Self { problem, sizes, strategy, time, default_time }
    }
}

fn checksum(text: &str) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    text.split_ascii_whitespace().for_each(|word| hasher.update(word.as_bytes()));
    hasher.finalize()
}

fn append(text: &mut String, value: &impl Serialize) {
    *text += &serde_json::to_string(value).expect("its keys are text");
    text.push('\n');
}

impl Tuning {
    /// Refuses a file that is missing, damaged or for another device.
    pub fn load(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let (mut tuning, path) = (Self::new(device), path.as_ref());
        if !tuning.add_missing(path)? {
            invalid!("the tuning file '{}' does not exist", path.display());
        }
        Ok(tuning)
    }

    /// As [`Self::load`], but a missing file gives no choices.
    pub fn load_or_new(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let mut tuning = Self::new(device);
        tuning.add_missing(path.as_ref())?;
        Ok(tuning)
    }

    /// Replaces the file whole, or not at all. Choices that it has for other problems are kept, and join these, so
    /// processes may share it. A file that [`Self::load`] refuses is left alone.
    pub fn save(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let given = path.as_ref();
        let failed =
            |error| Error::Invalid(format!("the tuning file '{}' cannot be written: {error}", given.display()));
        // A link keeps pointing at the file.
        let path = fs::canonicalize(given).or_else(|_| std::path::absolute(given)).map_err(failed)?;
        let folder = File::open(path.parent().unwrap_or(&path)).map_err(failed)?;
        // Where a file system has no locks, the last writer wins.
        let _ = folder.lock();
        self.add_missing(given)?;

        let (mut text, written_by) = (String::new(), concat!("ngenrs ", env!("CARGO_PKG_VERSION")).into());
        append(
            &mut text,
            &Header { format: FORMAT.into(), version: FORMAT_VERSION, written_by, device: self.device.clone() },
        );
        self.choices.iter().for_each(|choice| append(&mut text, &Line::from(choice)));
        let crc32 = checksum(&text);
        append(&mut text, &Trailer { crc32 });
        if text.len() as u64 > MAX_FILE_BYTES {
            unsupported!("the tuning file '{}' would be larger than {} MiB", given.display(), MAX_FILE_BYTES >> 20);
        }

        let mut unfinished = path.clone().into_os_string();
        unfinished.push(format!(".{}.part", std::process::id()));
        let unfinished = PathBuf::from(unfinished);
        let write = || {
            let mut file = File::create(&unfinished)?;
            fs::metadata(&path).map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            fs::rename(&unfinished, &path)
        };
        write().inspect_err(|_| drop(fs::remove_file(&unfinished))).map_err(failed)
    }

    /// Adds the file's choices for problems that have none here. Returns whether there is a file.
    fn add_missing(&mut self, path: &Path) -> Result<bool> {
        let (name, mut bytes) = (format!("the tuning file '{}'", path.display()), Vec::new());
        let read = |file: File| match file.metadata()? {
            metadata if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
            metadata if metadata.len() > MAX_FILE_BYTES => Err(io::Error::other("it is larger than 512 MiB")),
            _ => file.take(MAX_FILE_BYTES).read_to_end(&mut bytes),
        };
        match File::open(path).and_then(read) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            Err(error) => invalid!("{name} cannot be read: {error}"),
            // Such as `mktemp` leaves.
            Ok(0) => return Ok(true),
            Ok(_) => {}
        }
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').trim_end();
        let (body, last) = text.rsplit_once('\n').unwrap_or((text, ""));
        let mut lines = (1..).zip(body.lines()).filter(|(_, line)| !line.trim().is_empty());
        let first = lines.next().unwrap_or((1, ""));

        match serde_json::from_str(first.1) {
            Ok(Kind { format, version: FORMAT_VERSION }) if format == FORMAT => {}
            Ok(Kind { format, version }) if format == FORMAT => {
                unsupported!("{name} has format version {version}, but this ngenrs reads version {FORMAT_VERSION}")
            }
            _ => invalid!("'{}' is not a tuning file of ngenrs, or its first line is damaged", path.display()),
        }
        match serde_json::from_str(last) {
            Ok(Trailer { crc32 }) if crc32 == checksum(body) => {}
            Ok(_) => invalid!("{name} is corrupt: its checksum is wrong; delete it and tune again"),
            Err(_) => invalid!("{name} is corrupt: it does not end in its checksum, so it may have been cut short"),
        }
        let Header { device, .. } = parse(&name, first)?;
        if !device.is_same(&self.device) {
            invalid!("{name} is for another device: {device}, not {}", self.device);
        }
        for line in lines {
            let choice = Choice::from(parse::<Line>(&name, line)?);
            if !self.places.contains_key(&(choice.problem, choice.sizes)) {
                self.add(choice)?;
            }
        }
        Ok(true)
    }
}

/// The checksum is right, so what cannot be read comes from a later release.
fn parse<T: DeserializeOwned>(name: &str, (number, line): (usize, &str)) -> Result<T> {
    serde_json::from_str(line).map_err(|error| {
        Error::Unsupported(format!("line {number} of {name} cannot be read by this version of ngenrs: {error}"))
    })
}

//! Splits a batch file into words, each of which knows its line.

use super::log;
use ngenrs::Result;
use std::{fmt, fs::File, io::Read, path::Path, rc::Rc};

/// Of all the batch files of a run, and of all its logs.
const MAX_BATCH_BYTES: u64 = 64 << 20;
const MAX_LOG_BYTES: u64 = 1 << 30;

/// What a run has read so far.
#[derive(Default)]
pub struct Spent {
    batch_bytes: u64,
    log_bytes: u64,
}

#[derive(Debug, Clone)]
pub enum Origin {
    CommandLine,
    File { path: Rc<Path>, line: usize },
}

impl Origin {
    /// What a relative path that was written here starts from.
    pub fn folder(&self) -> &Path {
        match self {
            Self::CommandLine => Path::new(""),
            Self::File { path, .. } => path.parent().unwrap_or(Path::new("")),
        }
    }
}

/// The start of a message: `FILE:LINE: `, or nothing.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => Ok(()),
            Self::File { path, line } => write!(f, "{}:{line}: ", path.display()),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Word {
    pub text: String,
    pub origin: Origin,
}

/// What a file holds.
pub enum Contents {
    Words(Vec<Word>),
    Log(String),
}

/// Reads the file that was named at `named_at`. Its size is added to `spent`.
pub fn read(path: &Rc<Path>, named_at: &Origin, spent: &mut Spent) -> Result<Contents> {
    let (mut bytes, name) = (Vec::new(), path.display());
    let too_large =
        |what, limit: u64| invalid!("{named_at}with '{name}', the {what} are larger than {} MiB", limit >> 20);
    if path.metadata().is_ok_and(|file| file.len() > MAX_LOG_BYTES) {
        return too_large("files", MAX_LOG_BYTES);
    }
    // Only a log may be longer than a batch file, so an endless stream of anything else is soon refused.
    let read_all = |file: File| {
        let first_bytes = (&file).take(MAX_BATCH_BYTES + 1).read_to_end(&mut bytes)? as u64;
        let goes_on = first_bytes > MAX_BATCH_BYTES && log::is_log(&encoding_rs::UTF_8.decode(&bytes).0);
        file.take(if goes_on { MAX_LOG_BYTES + 1 - first_bytes } else { 0 }).read_to_end(&mut bytes)
    };
    if let Err(error) = File::open(path).and_then(read_all) {
        invalid!("{named_at}cannot read the batch file '{name}': {error}");
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if log::is_log(&text) {
        spent.log_bytes += bytes.len() as u64;
        return if spent.log_bytes > MAX_LOG_BYTES {
            too_large("logs", MAX_LOG_BYTES)
        } else {
            Ok(Contents::Log(text.into()))
        };
    }
    spent.batch_bytes += bytes.len() as u64;
    if spent.batch_bytes > MAX_BATCH_BYTES {
        return too_large("batch files", MAX_BATCH_BYTES);
    }
    if text.contains('\0') {
        invalid!("{named_at}the batch file '{name}' is not UTF-8 text");
    }
    split(&text, path).map(Contents::Words)
}

/// With any of the three line ends.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

pub fn split(text: &str, path: &Rc<Path>) -> Result<Vec<Word>> {
    let mut words = Vec::new();
    let mut continued: Option<Word> = None;
    for (index, line) in lines(text).enumerate() {
        let origin = Origin::File { path: path.clone(), line: index + 1 };
        let mut rest = line.trim_start();
        while !rest.is_empty() && !rest.starts_with('#') {
            let mut quoted = false;
            let end = rest.find(|letter: char| {
                quoted ^= letter == '"';
                letter.is_whitespace() && !quoted
            });
            if quoted {
                invalid!("{origin}a quotation mark is not closed");
            }
            let (piece, after) = rest.split_at(end.unwrap_or(rest.len()));
            rest = after.trim_start();

            let mut word = continued.take().unwrap_or_else(|| Word { text: String::new(), origin: origin.clone() });
            word.text.push_str(piece);
            if word.text.ends_with('\\') {
                word.text.pop();
                continued = (!word.text.is_empty()).then_some(word);
            } else {
                words.push(word);
            }
        }
    }
    match continued {
        Some(Word { text, origin }) => invalid!("{origin}'{text}\\' is continued, but the file ends"),
        None => Ok(words),
    }
}

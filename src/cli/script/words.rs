//! Splits a batch file into words, each of which knows its line.

use ngenrs::Result;
use std::{fmt, fs::File, io::Read, path::Path, rc::Rc};

/// Of all the batch files of a run.
const MAX_BYTES: u64 = 64 << 20;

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

/// The words of the file that was named at `named_at`. Its size is added to `bytes_read`.
pub fn read(path: &Path, named_at: &Origin, bytes_read: &mut u64) -> Result<Vec<Word>> {
    let mut bytes = Vec::new();
    if let Err(error) = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        invalid!("{named_at}cannot read the batch file '{}': {error}", path.display());
    }
    *bytes_read += bytes.len() as u64;
    if *bytes_read > MAX_BYTES {
        invalid!("{named_at}with '{}', the batch files are larger than {} MiB", path.display(), MAX_BYTES >> 20);
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if text.contains('\0') {
        invalid!("{named_at}the batch file '{}' is not UTF-8 text", path.display());
    }
    split(&text, &path.into())
}

fn split(text: &str, path: &Rc<Path>) -> Result<Vec<Word>> {
    let mut words = Vec::new();
    let mut continued: Option<Word> = None;
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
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

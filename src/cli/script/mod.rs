//! benchdnn's command language: from flags, problem descriptors, batch files and logs to a list of problems.
//!
//! Values stay text here. What they mean is up to [`crate::matmul`], so that a bad value spoils only its problems.

mod flags;
mod log;
mod words;

pub use flags::{Effect, FLAGS, Flag, Key};
pub use words::{Origin, Word};

use ngenrs::{Error, Result};
use regex_lite::Regex;
use std::{collections::BTreeMap, fmt, path::Path, path::PathBuf, rc::Rc};
use words::{Contents, Spent};

const MAX_PROBLEMS: usize = 1_000_000;
const MAX_BATCH_FILES: usize = 10_000;
const MAX_BATCH_DEPTH: usize = 32;

/// One problem, with one value for each flag that is set.
pub struct Request {
    values: Vec<(Key, Rc<Word>)>,
    pub descriptor: Rc<Word>,
    /// What stops a line of a log from being a problem.
    flaw: Option<Error>,
    /// How often a log has it.
    pub calls: Option<u64>,
}

impl Request {
    pub fn check(&self) -> Result<()> {
        self.flaw.clone().map_or(Ok(()), Err)
    }

    /// Reads a flag's value, if it has one. An error gains the flag and the place where it was set.
    pub fn parse<T>(&self, key: Key, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let Some((_, value)) = self.values.iter().find(|value| value.0 == key) else { return Ok(None) };
        let place = || format!("{}--{}={}: ", value.origin, key.name(), value.text);
        parse(&value.text).map(Some).map_err(|error| crate::error::prefixed(&place(), error))
    }
}

/// A line that gives this problem again.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (key, value) in &self.values {
            write!(f, "--{}={} ", key.name(), value.text)?;
        }
        f.write_str(&self.descriptor.text)
    }
}

/// The problems that the command line's `words` ask for. A batch file may restate `mode`, but not change it.
pub fn read(words: &[Word], mode: &str) -> Result<Vec<Request>> {
    let mut reader = Reader { mode: mode.to_owned(), ..Reader::default() };
    let mut unused = None;
    for word in words {
        match reader.take(word)? {
            None | Some(Effect::Batch) => unused = None,
            Some(Effect::Set(_) | Effect::Match) => unused = Some(word),
            Some(_) => {}
        }
    }
    if reader.seen == 0 {
        invalid!("no problem was given; give one as MxK:KxN, or a file of them with --batch=FILE");
    }
    if let Some(word) = unused {
        invalid!("{} comes after the last problem, but a flag applies only to the problems that follow it", word.text);
    }
    reader.requests.drain(..reader.start.min(reader.requests.len()));
    if reader.requests.is_empty() {
        invalid!("--match or --start leaves none of the {} problems", reader.seen);
    }
    Ok(reader.requests)
}

/// The problems of a batch file that is built in.
pub fn read_text(name: &str, text: &str) -> Result<Vec<Request>> {
    read(&words::split(text, &Path::new(name).into())?, "")
}

#[derive(Default)]
struct Reader {
    mode: String,
    /// Each flag's comma-separated values. An empty one stands for the default.
    settings: BTreeMap<Key, Vec<Rc<Word>>>,
    pattern: Option<Regex>,
    start: usize,
    open_files: Vec<PathBuf>,
    files_read: usize,
    spent: Spent,
    seen: usize,
    requests: Vec<Request>,
}

impl Reader {
    /// Acts on a word, and returns its effect if it is a flag.
    fn take(&mut self, word: &Word) -> Result<Option<Effect>> {
        let Word { text, origin } = word;
        if !text.starts_with('-') {
            return self.add_problems(word).map(|()| None);
        }
        let unquoted = text.replace(['"', '\''], "");
        let (name, value) = unquoted.split_once('=').unzip();
        let Some(flag) = flags::find(name.unwrap_or(&unquoted)) else {
            invalid!("{origin}'{text}' is not a flag of matmul problems");
        };
        if flag.value.is_some() != value.is_some() {
            let ending = flag.value.map_or(String::new(), |value| format!("={value}"));
            invalid!("{origin}'{text}' must be written --{}{ending}", flag.name);
        }
        let value = value.unwrap_or_default();
        match flag.effect {
            Effect::Set(key) => {
                let word = |text: &str| Rc::new(Word { text: text.to_owned(), origin: origin.clone() });
                self.settings.insert(key, value.split(',').map(word).collect());
            }
            Effect::Reset => (self.settings, self.pattern) = Default::default(),
            // A path is taken as it is, unless all of it is in quotes.
            Effect::Batch => self.include(text["--batch=".len()..].trim_matches('"'), origin)?,
            Effect::Match => match Regex::new(value) {
                Ok(pattern) => self.pattern = Some(pattern),
                Err(error) => invalid!("{origin}{text}: {error}"),
            },
            Effect::Start => match value.parse() {
                Ok(start) => self.start = start,
                Err(_) => invalid!("{origin}{text}: '{value}' is not a number of problems to skip"),
            },
            Effect::Mode if value.eq_ignore_ascii_case(&self.mode) => {}
            Effect::Mode => invalid!("{origin}{text} differs from the command line's --mode={}", self.mode),
            Effect::Only(values, _) if value.is_empty() || values.contains(&value) => {}
            Effect::Only(_, advice) => unsupported!("{origin}{text} is not supported; {advice}"),
            Effect::Nothing => {}
        }
        Ok(Some(flag.effect))
    }

    fn add_problems(&mut self, descriptor: &Word) -> Result<()> {
        let count = self.settings.values().fold(1, |count: usize, values| count.saturating_mul(values.len()));
        self.count(count, &descriptor.origin)?;
        let descriptor = Rc::new(descriptor.clone());
        for combination in 0..count {
            // The first flag varies slowest.
            let mut period = count;
            let values = self.settings.iter().filter_map(|(&key, values)| {
                period /= values.len();
                let value = &values[combination / period % values.len()];
                (!value.text.is_empty()).then(|| (key, value.clone()))
            });
            let request = Request { values: values.collect(), descriptor: descriptor.clone(), flaw: None, calls: None };
            // As in benchdnn, a list of masks does not multiply the problems that have no bias.
            let value = |wanted| request.values.iter().find(|(key, _)| *key == wanted).map(|(_, word)| word);
            let has_bias = value(Key::BiasType).is_some_and(|dtype| dtype.text != "undef");
            if has_bias || value(Key::BiasMask).is_none_or(|mask| Rc::ptr_eq(mask, &self.settings[&Key::BiasMask][0])) {
                self.add(request);
            }
        }
        Ok(())
    }

    fn count(&mut self, problems: usize, origin: &Origin) -> Result<()> {
        self.seen = self.seen.saturating_add(problems);
        if self.seen > MAX_PROBLEMS {
            invalid!("{origin}there are more than {MAX_PROBLEMS} problems");
        }
        Ok(())
    }

    fn add(&mut self, request: Request) {
        if self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(&request.to_string())) {
            self.requests.push(request);
        }
    }

    fn include(&mut self, name: &str, origin: &Origin) -> Result<()> {
        let path: Rc<Path> = origin.folder().join(name).into();
        // A pipe has no canonical name.
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_path_buf());
        if self.open_files.contains(&identity) {
            invalid!("{origin}--batch={name} makes {} include itself", path.display());
        }
        if self.open_files.len() == MAX_BATCH_DEPTH {
            invalid!("{origin}--batch={name} nests batch files more than {MAX_BATCH_DEPTH} deep");
        }
        self.files_read += 1;
        if self.files_read > MAX_BATCH_FILES {
            invalid!("{origin}--batch is used more than {MAX_BATCH_FILES} times");
        }
        self.open_files.push(identity);
        match words::read(&path, origin, &mut self.spent)? {
            Contents::Words(words) => words.iter().try_for_each(|word| self.take(word).map(drop))?,
            Contents::Log(text) => {
                let requests = log::requests(&text, &path);
                if requests.is_empty() {
                    invalid!("{origin}the log '{}' has no line of a matmul primitive", path.display());
                }
                self.count(requests.len(), origin)?;
                requests.into_iter().for_each(|request| self.add(request));
            }
        }
        self.open_files.pop();
        Ok(())
    }
}

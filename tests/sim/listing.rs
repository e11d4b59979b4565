//! A second judge of scoreboard annotations, which shares no code with the simulator.
//!
//! It knows instructions only from the text and the register footprints that Intel's assembler prints. For every pair of
//! executed instructions that conflict, it looks between them for something that orders them.

use crate::common::tools;
use std::{collections::HashMap, fs, ops::Range, process::Command};

const GRF_BYTES: usize = 64;

#[derive(Clone, Default)]
pub struct Line {
    pub text: String,
    next: u32,
    /// An in-order pipe's letter, or else the opcode of a unit that takes tokens. Empty for `sync` and `nop`.
    unit: String,
    reads: Vec<Range<usize>>,
    writes: Vec<Range<usize>>,
    pub annotations: Vec<String>,
}

pub type Listing = HashMap<u32, Line>;

/// The general registers of sets such as `{r1:2}` and `{r3[0-7,16],r4}`.
fn bytes(set: &str) -> Vec<Range<usize>> {
    let registers = set.split('r').skip(1).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let spans = |register: &str| {
        let (number, rest) = register.split_at(register.find(|c: char| !c.is_ascii_digit()).unwrap_or(register.len()));
        let start = GRF_BYTES * number.parse::<usize>().unwrap();
        let numbers = |text: &str| text.split('-').map(|number| number.parse::<usize>().unwrap()).collect::<Vec<_>>();
        let whole = |count: usize| Vec::from_iter(std::iter::once(start..start + GRF_BYTES * count));
        match rest.split_at_checked(1) {
            Some(("[", list)) => (list.split(']').next().unwrap().split(',').map(numbers))
                .map(|ends| start + ends[0]..start + ends[ends.len() - 1] + 1)
                .collect(),
            Some((":", count)) => whole(numbers(count.split([',', '}']).next().unwrap())[0]),
            _ => whole(1),
        }
    };
    registers.flat_map(spans).collect()
}

/// The pipe of an operand's type, or `None` if the word is no operand.
fn pipe(operand: &str) -> Option<&'static str> {
    Some(match operand.rsplit_once(':')?.1 {
        "df" => "L",
        "f" | "hf" | "bf" => "F",
        _ => "I",
    })
}

pub fn read(platform: &str, code: &[u8]) -> Option<Listing> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, code).unwrap();
    let mut iga = Command::new(tools::find("iga64")?);
    let (text, _) =
        tools::run(iga.args(["-d", "-Xprint-pc", "-Xprint-deps", &format!("-p={platform}")]).arg(file.path()));
    let (mut listing, mut line, mut has_result) = (Listing::new(), Line::default(), false);
    for text in text.lines().map(str::trim) {
        if let Some(sets) = text.strip_prefix("// ") {
            for (name, set) in sets.split(", ").filter_map(|set| set.split_once(":{")) {
                has_result |= name.starts_with('d');
                if name.starts_with('d') { &mut line.writes } else { &mut line.reads }.extend(bytes(set));
            }
        } else if let Some((address, text)) = text.strip_prefix("/* [").and_then(|rest| rest.split_once(']')) {
            let address = u32::from_str_radix(address, 16).unwrap();
            line.text = text.split("//").next().unwrap().trim_start_matches([' ', '*', '/']).trim().into();
            let (operation, options) = line.text.split_once('{').unwrap_or((&line.text, ""));
            let words: Vec<_> = operation.split_whitespace().skip_while(|word| word.starts_with('(')).collect();
            // The printed footprints of a 2D block are those of one element, so its lengths are taken from the text.
            if text.contains("block2d") {
                let length = text.split("rd:").nth(1).and_then(|rest| rest.split(';').next()).unwrap();
                let header = bytes(words[3])[0].start;
                line.writes = bytes(&format!("{}:{length}", words[2]));
                line.reads = bytes(words[4]);
                line.reads.push(header..header + 32);
            }
            let mut pipes = words.iter().filter_map(|word| pipe(word));
            line.unit = match words[0].split('.').next().unwrap() {
                "sync" | "nop" => "",
                "send" => words[0],
                "dpas" => "dpas",
                "math" => "M",
                _ => pipes.next().unwrap_or("I"),
            }
            .into();
            let inferred = pipes.max_by_key(|pipe| "FIL".find(pipe)).unwrap_or("I");
            for option in options.trim_end_matches('}').split(',').filter(|option| option.contains(['@', '$'])) {
                line.annotations.push(if option.starts_with('@') {
                    format!("{inferred}{option}")
                } else {
                    option.into()
                });
            }
            if !has_result && line.unit.len() == 1 {
                line.reads.clear();
            }
            line.next = address + if options.contains("Compacted") { 8 } else { 16 };
            listing.insert(address, std::mem::take(&mut line));
            has_result = false;
        }
    }
    Some(listing)
}

fn overlap(a: &[Range<usize>], b: &[Range<usize>]) -> bool {
    a.iter().any(|a| b.iter().any(|b| a.start < b.end && b.start < a.end))
}

impl Line {
    fn token(&self) -> Option<&str> {
        self.annotations.iter().map(String::as_str).find(|option| option.starts_with('$') && !option.contains('.'))
    }

    /// Whether it waits until the owner of a token is complete or, with `sources`, at least has read those.
    fn awaits(&self, token: &str, sources: bool) -> bool {
        let names = |option: &String| match option.strip_prefix(token) {
            Some("" | ".dst") => true,
            Some(".src") => sources,
            _ => false,
        };
        let lists = self.text.contains("null") || self.text.split(['(', ',', ')']).any(|word| word == token);
        self.annotations.iter().any(names)
            || lists && (self.text.contains("sync.allwr") || sources && self.text.contains("sync.allrd"))
    }
}

/// Whether one thread's instructions, each with whether it had a lane, have a conflict that nothing orders.
pub fn has_hazard(listing: &Listing, trace: &[(u32, bool)]) -> bool {
    let lines: Vec<_> = trace.iter().map(|(address, _)| &listing[address]).collect();
    let is_unordered = |first: usize| {
        let (earlier, mut behind, mut is_reading) = (lines[first], 1, true);
        // The tokens that are known to come after it in its own unit, starting with its own.
        let mut tokens: Vec<_> = earlier.token().into_iter().collect();
        for index in first + 1..lines.len() {
            let later = lines[index];
            let is_same_unit = later.unit == earlier.unit;
            if earlier.unit.len() == 1 {
                let reaches = |option: &String| match option.split_once('@') {
                    Some((pipe, distance)) => {
                        (pipe == "A" || pipe == earlier.unit) && distance.parse::<usize>().unwrap() <= behind
                    }
                    None => false,
                };
                let depth = match &*earlier.unit {
                    "L" => 14,
                    "M" => 18,
                    _ => 10,
                };
                let has_jumped = trace[index].0 != lines[index - 1].next;
                if has_jumped || behind > depth || later.annotations.iter().any(reaches) {
                    return false;
                }
                behind += usize::from(is_same_unit);
            } else {
                let completes = |token: &&str| {
                    (earlier.unit == "dpas" || Some(*token) == earlier.token()) && later.awaits(token, false)
                };
                if tokens.iter().any(completes) {
                    return false;
                }
                is_reading &= !tokens.iter().any(|token| later.awaits(token, true));
                tokens.extend(later.token().filter(|_| is_same_unit));
            }
            let conflicts = overlap(&later.reads, &earlier.writes)
                || overlap(&later.writes, &earlier.writes) && !(is_same_unit && earlier.unit.len() == 1)
                || overlap(&later.writes, &earlier.reads) && is_reading && !is_same_unit;
            if conflicts && trace[index].1 {
                return true;
            }
        }
        false
    };
    (0..lines.len()).any(|first| trace[first].1 && !lines[first].unit.is_empty() && is_unordered(first))
}

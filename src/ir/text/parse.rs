//! Parses the text form into a verified kernel. Each error names its line.

use super::{Words, blanks};
use crate::error::{Error, Result};
use crate::ir::operands::Slot;
use crate::ir::*;
use crate::layout::Axis;
use std::{fmt::Display, iter::Peekable, str::FromStr, str::SplitWhitespace};

impl FromStr for Kernel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Builder::parse(text)?.finish()
    }
}

impl Builder {
    /// A builder that has built a whole kernel from its text.
    pub fn parse(text: &str) -> Result<Self> {
        let at_line = |line: usize, cause: &dyn Display| Error::Invalid(format!("line {line}: {cause}"));
        let mut parser = Parser::new();
        let (mut lines_of_ops, mut last_line) = (Vec::new(), 1);
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            parser.words = line.split('#').next().unwrap_or_default().split_whitespace().peekable();
            if parser.words.peek().is_some() {
                parser.line().map_err(|cause| at_line(number, &cause))?;
                lines_of_ops.resize(parser.b.ops.len(), number);
                last_line = number;
            }
        }
        if parser.settings.is_empty() {
            return Err(at_line(1, &"the text has no kernel"));
        }
        parser.b.find_fault().map_err(|fault| at_line(*lines_of_ops.get(fault.index).unwrap_or(&last_line), &fault))?;
        Ok(parser.b)
    }
}

struct Parser<'a> {
    b: Builder,
    /// What is left of the line, and the first thing wrong with it.
    words: Peekable<SplitWhitespace<'a>>,
    error: Option<String>,
    /// Those that have been given.
    settings: Vec<&'a str>,
    operations: HashMap<&'static str, Op>,
    values: HashMap<&'a str, Value>,
    tiles: HashMap<&'a str, Tile>,
    views: HashMap<&'a str, View>,
    /// Of the line's result.
    length: u32,
}

fn constant(word: &str) -> Option<(DataType, u64)> {
    if let Ok(truth) = word.parse::<bool>() {
        return Some((DataType::Bool, truth.into()));
    }
    let (number, dtype) = word.split_once(':')?;
    let dtype: DataType = dtype.parse().ok()?;
    let bits = match number.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().filter(|&bits| fold::truncate(dtype, bits) == bits)?,
        None if dtype.is_float() => {
            let parsed = if dtype == DataType::F64 { number.parse() } else { number.parse::<f32>().map(f64::from) };
            let bits = fold::float_bits(dtype, parsed.ok()?);
            let overflows =
                !fold::float_value(dtype, bits)?.is_finite() && number.contains(|c: char| c.is_ascii_digit());
            (!overflows).then_some(bits)?
        }
        None => {
            let number: i128 = number.parse().ok()?;
            Some(fold::truncate(dtype, number as u64)).filter(|&bits| fold::extend(dtype, bits) == number)?
        }
    };
    Some((dtype, bits))
}

fn value_type(word: &str) -> Option<ValueInfo> {
    let (name, length) = word.split_once('x').unwrap_or((word, "1"));
    Some(ValueInfo::new(if name == "bool" { DataType::Bool } else { name.parse().ok()? }, length.parse().ok()?))
}

impl<'a> Parser<'a> {
    fn new() -> Self {
        Self {
            b: Builder::new("kernel", Requirements { subgroups: 1, registers: 128 }),
            words: "".split_whitespace().peekable(),
            error: None,
            settings: Vec::new(),
            operations: blanks().map(|op| (op.name(), op)).collect(),
            values: HashMap::default(),
            tiles: HashMap::default(),
            views: HashMap::default(),
            length: 0,
        }
    }

    fn fail(&mut self, cause: impl Display) {
        self.error.get_or_insert_with(|| cause.to_string());
    }

    /// Sets `field` to what `read` makes of the next word.
    fn take<T>(&mut self, what: &str, field: &mut T, read: impl FnOnce(&mut Self, &'a str) -> Option<T>) -> &mut Self {
        match self.words.next().map(|word| (word, read(self, word))) {
            Some((_, Some(found))) => *field = found,
            Some((word, None)) => {
                self.fail(format_args!("expected {what}, but found '{}'", format!("{word:.60}").escape_debug()))
            }
            None => self.fail(format_args!("expected {what}, but the line ends")),
        }
        self
    }

    fn next<T: Default>(&mut self, what: &str, read: impl FnOnce(&mut Self, &'a str) -> Option<T>) -> T {
        let mut field = T::default();
        self.take(what, &mut field, read);
        field
    }

    fn count<T: Default + Display + FromStr>(&mut self) -> T {
        self.next("a number", |_, word| word.parse().ok())
    }

    fn line(&mut self) -> std::result::Result<(), String> {
        let first = self.words.peek().copied().unwrap_or_default();
        if self.settings.is_empty() && first != "kernel" {
            self.keyword("kernel");
        } else if ["kernel", "subgroups", "registers", "simd", "force_emulate64", "shared", "walk"].contains(&first) {
            self.keyword(first).setting(first);
        } else if self.flag("parameter", true) {
            self.declare_parameter();
        } else if self.flag("tile", true) {
            self.declare_tile();
        } else if self.flag("view", true) {
            let name = self.next("a new view, such as m0", |this, word| new_name(&this.views, 'm', word));
            let mut matrix = self.b[View(u32::MAX, 0)];
            self.matrix(&mut matrix);
            self.views.insert(name, self.b.view(matrix));
        } else {
            self.operation();
        }
        if self.words.peek().is_some() {
            self.next::<()>("the end of the line", |_, _| None);
        }
        self.error.take().or(self.b.fault().map(ToString::to_string)).map_or(Ok(()), Err)
    }

    fn setting(&mut self, setting: &'a str) {
        if self.b.ops.len() + self.b.tiles.len() + self.b.parameters.len() > 0 {
            return self.fail(format_args!("'{setting}' must come before all parameters, tiles and operations"));
        }
        if setting != "walk" && self.settings.contains(&setting) {
            return self.fail(format_args!("'{setting}' is given twice"));
        }
        self.settings.push(setting);
        match setting {
            "kernel" => self.b.kernel_mut().name = self.next("a name", |_, word| Some(word.to_owned())).into(),
            "subgroups" => {
                let [x, y, z]: [u16; 3] = std::array::from_fn(|_| self.count());
                self.b.kernel_mut().requirements.subgroups = (u32::from(x) * u32::from(y)).saturating_mul(z.into());
                self.b.options_mut().outer_subgroups = [y.into(), z.into()];
            }
            "registers" => self.b.kernel_mut().requirements.registers = self.count(),
            "simd" => self.b.options_mut().simd = Some(self.count()),
            "force_emulate64" => self.b.options_mut().force_emulate64 = true,
            "shared" => self.b.kernel_mut().shared_bytes = self.count(),
            _ => {
                let block = WalkBlock {
                    dimension: self.count(),
                    size: self.keyword("size").count(),
                    axis: self.keyword("axis").count(),
                };
                self.b.options_mut().walk_order.0.push(block);
            }
        }
        if let Err(error) = self.b.verify() {
            self.fail(error);
        }
    }

    fn declare_parameter(&mut self) {
        let mut parameter = Parameter::pointer(self.next("a name", |_, word| Some(word.to_owned())));
        if !self.flag("pointer", true) {
            parameter.is_pointer = false;
            self.dtype(&mut parameter.dtype);
        }
        self.unless(1, "align", &mut parameter.alignment).b.declare(parameter);
    }

    fn declare_tile(&mut self) {
        let name = self.next("a new tile, such as t0", |this, word| new_name(&this.tiles, 't', word));
        let mut dtype = DataType::F32;
        self.take("a type", &mut dtype, |_, word| word.parse().ok());
        let tile = if self.flag("in", true) {
            let (mut whole, mut corner, mut shape) = (Tile(0, 0), [0; 2], [0; 2]);
            self.tile(&mut whole).keyword("at").pair(&mut corner).keyword("shape").pair(&mut shape);
            let mut along = Axis::Row;
            let whole = match dtype.bits() < self.b[whole].dtype.bits() && dtype.bits() < 8 {
                true => self.axis(&mut along).b.halves(whole, dtype, along),
                false => self.b.checked(whole),
            };
            self.b.window(whole, dtype, corner, shape)
        } else {
            let modes = ["rows", "cols"].map(|axis| self.keyword(axis).modes());
            let layout = Layout::checked(&modes[Axis::Row], &modes[Axis::Col]).unwrap_or_else(|| {
                self.fail("each axis has at most 4 modes, of positive sizes and strides, that span under 2^31 slots");
                Layout::SINGLE
            });
            self.b.tile(dtype, layout)
        };
        self.tiles.insert(name, tile);
    }

    fn modes(&mut self) -> Vec<(u32, u32)> {
        let mode =
            |word: &str| word.split_once(':').and_then(|(size, stride)| size.parse().ok().zip(stride.parse().ok()));
        let mut modes = Vec::new();
        while self.words.peek().is_some_and(|word| word.contains(':')) {
            modes.push(self.next("a mode, such as 16:1", |_, word| mode(word)));
        }
        modes
    }

    /// The name and the value before an `=`.
    fn result(&mut self) -> Option<(&'a str, Value)> {
        let is_variable = self.flag("var", true);
        if !is_variable && !self.words.peek()?.starts_with('%') {
            return None;
        }
        let name = self.next("a value, such as %0", |_, word| Some(word).filter(|word| word.starts_with('%')));
        let value = match self.values.get(name) {
            Some(&known) if !is_variable && self.words.peek() == Some(&"=") => known,
            known => {
                if known.is_some() {
                    self.fail(format_args!("{name:.60} is defined twice"));
                }
                let mut info = ValueInfo::new(DataType::S32, 1);
                self.take("a type, such as s32 or f32x16", &mut info, |_, word| value_type(word));
                self.b.new_value(ValueInfo { is_variable, ..info })
            }
        };
        self.keyword("=").length = self.b[value].length;
        Some((name, value))
    }

    fn operation(&mut self) {
        let (result, mut op, mut gives_one) = (self.result(), Op::Fence, false);
        self.take("an operation", &mut op, |this, word| this.operations.get(word).copied());
        if let (Op::Atomic { dst, .. }, None) = (&mut op, result) {
            *dst = None;
        }
        op.visit(|slot| {
            if let Slot::Write(dst) = slot {
                (*dst, gives_one) = (result.map_or(NO_VALUE, |result| result.1), true);
            }
        });
        if gives_one != result.is_some() {
            self.fail(format_args!("'{}' gives {} result", op.name(), if gives_one { "a" } else { "no" }));
        }
        self.operands(&mut op).values.extend(result);
        self.b.push(op);
    }
}

fn new_name<'a, T>(known: &HashMap<&str, T>, initial: char, word: &'a str) -> Option<&'a str> {
    let is_numbered = word.strip_prefix(initial).is_some_and(|number| number.parse::<u32>().is_ok());
    (is_numbered && !known.contains_key(word)).then_some(word)
}

impl Words for Parser<'_> {
    fn value(&mut self, value: &mut Value) -> &mut Self {
        self.take("a value that has been defined, or a constant such as 1:s32", value, |this, word| {
            this.values.get(word).copied().or_else(|| constant(word).map(|(dtype, bits)| this.b.constant(dtype, bits)))
        })
    }

    fn tile(&mut self, tile: &mut Tile) -> &mut Self {
        self.take("a tile that has been declared", tile, |this, word| this.tiles.get(word).copied())
    }

    fn view(&mut self, view: &mut View) -> &mut Self {
        self.take("a view that has been declared", view, |this, word| this.views.get(word).copied())
    }

    fn source(&mut self, source: &mut Source) -> &mut Self {
        let (mut tile, mut value) = (Tile(0, 0), NO_VALUE);
        let is_tile = self.words.peek().is_some_and(|word| word.starts_with('t'));
        if is_tile {
            self.tile(&mut tile)
        } else {
            self.value(&mut value)
        };
        *source = if is_tile { Source::Tile(tile) } else { Source::Scalar(value) };
        self
    }

    fn parameter(&mut self, index: &mut u32) -> &mut Self {
        self.take("a parameter's name", index, |this, word| {
            (0..).zip(&this.b.parameters).find(|(_, p)| p.name == word).map(|found| found.0)
        })
    }

    fn pattern(&mut self, pattern: &mut Pattern) -> &mut Self {
        *pattern = Pattern(self.b.patterns.len() as u32);
        for _ in 0..self.length.min(MAX_LENGTH) {
            let index = self.count();
            self.b.kernel_mut().patterns.push(index);
        }
        self
    }

    fn number<T: FromStr>(&mut self, number: &mut T) -> &mut Self {
        self.take("a number", number, |_, word| word.parse().ok())
    }

    fn choice<T: Copy>(&mut self, chosen: &mut T, all: &[T], name: fn(T) -> &'static str) -> &mut Self {
        let names = all.iter().map(|&each| name(each)).collect::<Vec<_>>().join(", ");
        self.take(&format!("one of {names}"), chosen, |_, word| all.iter().copied().find(|&each| name(each) == word))
    }

    fn keyword(&mut self, keyword: &str) -> &mut Self {
        if self.flag(keyword, true) { self } else { self.take(&format!("'{keyword}'"), &mut (), |_, _| None) }
    }

    fn flag(&mut self, word: &str, _: bool) -> bool {
        self.words.next_if(|next| *next == word).is_some()
    }
}

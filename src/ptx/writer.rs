//! The state of one lowering: the text so far, and the virtual registers that hold values and tiles.

use super::flow::Block;
use super::lanes::LANES;
use crate::ir::{Kernel, Value};
use crate::types::DataType;
use std::fmt::{self, Display, Write};
use std::ops::Range;

/// An operand of an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Arg {
    /// A 32-bit register.
    Word(u32),
    /// A 64-bit register.
    Wide(u32),
    Predicate(u32),
    Integer(u64),
    /// The bits of an `f32`.
    Float(u32),
    /// The bits of an `f64`.
    Double(u64),
}

impl Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, index) = match self {
            Self::Word(index) => ("%r", index),
            Self::Wide(index) => ("%d", index),
            Self::Predicate(index) => ("%p", index),
            Self::Integer(bits) => return f.write_str(itoa::Buffer::new().format(*bits)),
            Self::Float(bits) => return write!(f, "0f{bits:08X}"),
            Self::Double(bits) => return write!(f, "0d{bits:016X}"),
        };
        f.write_str(prefix)?;
        f.write_str(itoa::Buffer::new().format(*index))
    }
}

/// A vector operand: `{a, b, ...}`.
pub(super) struct List<'a>(pub &'a [Arg]);

impl Display for List<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, arg) in self.0.iter().enumerate() {
            f.write_str(if index == 0 { "{" } else { ", " })?;
            arg.fmt(f)?;
        }
        f.write_str("}")
    }
}

/// Writes one instruction.
macro_rules! emit {
    ($writer:expr, $($text:tt)*) => { $writer.instruction(format_args!($($text)*)) };
}

/// Writes one instruction whose destination is a new register of this kind, and gives that register.
macro_rules! define {
    ($writer:expr, $kind:ident, $opcode:literal, $($sources:tt)*) => {{
        let dst = $writer.$kind();
        $writer.instruction(format_args!("{} {dst}, {}", format_args!($opcode), format_args!($($sources)*)));
        dst
    }};
}

pub(super) use {define, emit};

/// A register with the index of this lane in its warp.
pub(super) const LANE: &str = "%lane";
/// A 16-bit register, for a pair of 8-bit floats on its way into or out of a conversion.
pub(super) const PAIR: &str = "%pair";
/// A register with the address of the IR's shared memory.
pub(super) const SHARED: &str = "%shared";

/// About an instruction's length.
const TEXT_BYTES_PER_OP: usize = 32;

pub(super) struct Writer<'a> {
    pub kernel: &'a Kernel,
    pub body: String,
    pub instructions: usize,
    /// The loops and conditions that are open.
    pub blocks: Vec<Block>,
    /// For each value, how many of its low bits are known to be zero.
    pub zero_bits: Vec<u32>,
    /// For each tile that owns registers, the first of its words, or of its wide registers if it has 64 bits.
    pub first_words: Vec<u32>,
    words: u32,
    wides: u32,
    predicates: u32,
    labels: u32,
}

impl<'a> Writer<'a> {
    /// A value's first register has its own index, and the second ones follow. Tiles come next, and then temporaries.
    pub fn new(kernel: &'a Kernel) -> Self {
        let longest = kernel.values.iter().map(|value| value.length.div_ceil(LANES)).max().unwrap_or(0);
        let values = longest * kernel.values.len() as u32;
        let (mut words, mut wides) = (values, values);
        let mut first_words = Vec::with_capacity(kernel.tiles.len());
        for (index, tile) in kernel.tiles.iter().enumerate() {
            let (count, bytes) = if tile.dtype.bytes() == 8 { (&mut wides, 8) } else { (&mut words, 4) };
            first_words.push(*count);
            if tile.storage.0 as usize == index {
                *count += (tile.layout.span().div_ceil(LANES) * tile.dtype.bytes()).div_ceil(bytes);
            }
        }
        Self {
            kernel,
            body: String::with_capacity((32 << 10) + TEXT_BYTES_PER_OP * kernel.ops.len()),
            instructions: 0,
            blocks: Vec::new(),
            zero_bits: super::value::constant_zero_bits(kernel),
            first_words,
            words,
            wides,
            predicates: values,
            labels: 0,
        }
    }

    pub fn declare_registers(&self, text: &mut String) -> fmt::Result {
        let Self { words, wides, predicates, .. } = self;
        writeln!(text, "\t.reg .b32 {LANE}, %r<{}>;\n\t.reg .b64 %d<{}>;", words + 1, wides + 1)?;
        writeln!(text, "\t.reg .b16 {PAIR};\n\t.reg .pred %p<{}>;\n\tmov.u32 {LANE}, %laneid;", predicates + 1)?;
        match self.kernel.shared_bytes {
            0 => Ok(()),
            bytes => writeln!(
                text,
                "\t.shared .align 16 .b8 $memory[{bytes}];\n\t.reg .b32 {SHARED};\n\tmov.u32 {SHARED}, $memory;"
            ),
        }
    }

    pub fn instruction(&mut self, text: fmt::Arguments) {
        self.instructions += 1;
        self.directive(text);
    }

    pub fn directive(&mut self, text: fmt::Arguments) {
        self.body.push('\t');
        self.body.write_fmt(text).expect("a string takes any text");
        self.body.push_str(";\n");
    }

    pub fn new_label(&mut self) -> u32 {
        next(&mut self.labels)
    }

    pub fn place_label(&mut self, label: u32) {
        writeln!(self.body, "L{label}:").expect("a string takes any text");
    }

    pub fn word(&mut self) -> Arg {
        Arg::Word(next(&mut self.words))
    }

    pub fn wide(&mut self) -> Arg {
        Arg::Wide(next(&mut self.wides))
    }

    /// A register that holds an element of this many bytes.
    pub fn holder(&mut self, bytes: u32) -> Arg {
        if bytes == 8 { self.wide() } else { self.word() }
    }

    /// A new register with the bits of `source`.
    pub fn copied(&mut self, source: Arg, bytes: u32) -> Arg {
        let copy = self.holder(bytes);
        emit!(self, "mov.b{} {copy}, {source}", 8 * bytes.max(4));
        copy
    }

    pub fn predicate(&mut self) -> Arg {
        Arg::Predicate(next(&mut self.predicates))
    }

    pub fn value(&self, value: Value) -> Arg {
        self.register(value, 0)
    }

    pub fn register_indices(&self, value: Value) -> Range<u32> {
        0..self.kernel[value].length.div_ceil(LANES)
    }

    /// One of a value's registers. A value that has only one gives it for any index.
    pub fn register(&self, value: Value, index: u32) -> Arg {
        let info = self.kernel[value];
        let number = value.0 + if info.length > LANES { index * self.kernel.values.len() as u32 } else { 0 };
        match (info.constant, info.dtype) {
            (Some(bits), DataType::F32) => Arg::Float(bits as u32),
            (Some(bits), DataType::F64) => Arg::Double(bits),
            (Some(bits), _) => Arg::Integer(bits),
            (None, DataType::Bool) => Arg::Predicate(number),
            (None, DataType::S64 | DataType::U64 | DataType::F64) => Arg::Wide(number),
            (None, _) => Arg::Word(number),
        }
    }
}

fn next(counter: &mut u32) -> u32 {
    *counter += 1;
    *counter - 1
}

//! Prints a kernel. Values and views are numbered as they first appear, so what is parsed prints the same again.

use super::Words;
use crate::ir::operands::Slot;
use crate::ir::*;
use crate::layout::Axis;
use std::fmt::{self, Display, Write};

impl Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.print_interface(f)?;
        let (values, views) = (Names::new(self.values.len()), Names::new(self.views.len()));
        let mut printer = Printer { kernel: self, line: String::new(), values, views, length: 0 };
        let mut depth = 0usize;
        for &(mut op) in &self.ops {
            depth = depth.saturating_sub(usize::from(op.divides() || op.closes()));
            let (mut dst, mut view) = (None, None);
            op.visit(|slot| match slot {
                Slot::Write(value) => dst = Some(*value),
                Slot::View(used) => view = Some(*used),
                _ => {}
            });
            if let Some(mut view) = view.filter(|view| !printer.views.has(view.index())) {
                printer.keyword("view").view(&mut view).matrix(&mut { self[view] });
                printer.end_line(f, depth)?;
            }
            if let Some(dst) = dst {
                printer.result(dst);
            }
            printer.keyword(op.name()).operands(&mut op).end_line(f, depth)?;
            depth += usize::from(op.opens() || op.divides());
        }
        Ok(())
    }
}

impl Kernel {
    fn print_interface(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([x, y, z], Options { simd, force_emulate64, walk_order, .. }) = (self.subgroup_grid(), &self.options);
        writeln!(f, "kernel {}\nsubgroups {x} {y} {z}\nregisters {}", self.name, self.requirements.registers)?;
        simd.iter().try_for_each(|simd| writeln!(f, "simd {simd}"))?;
        if *force_emulate64 {
            writeln!(f, "force_emulate64")?;
        }
        if self.shared_bytes > 0 {
            writeln!(f, "shared {}", self.shared_bytes)?;
        }
        for WalkBlock { dimension, size, axis } in &walk_order.0 {
            writeln!(f, "walk {dimension} size {size} axis {axis}")?;
        }
        for Parameter { name, dtype, is_pointer, alignment } in &self.parameters {
            write!(f, "parameter {name} {}", if *is_pointer { "pointer" } else { dtype.name() })?;
            if *alignment == 1 { writeln!(f) } else { writeln!(f, " align {alignment}") }?;
        }
        for (index, TileInfo { dtype, layout, storage, first_slot }) in self.tiles.iter().enumerate() {
            write!(f, "tile t{index} {dtype}")?;
            if storage.index() == index {
                for axis in Axis::BOTH {
                    f.write_str([" rows", " cols"][axis])?;
                    layout.modes(axis).iter().try_for_each(|mode| write!(f, " {}:{}", mode.size, mode.stride))?;
                }
            } else {
                let (whole, along) = (self[*storage].layout, (dtype.bits() < 8).then(|| layout.first_axis()));
                let whole = along.and_then(|along| whole.doubled(along)).unwrap_or(whole);
                let ([row, col], [rows, cols]) = (whole.position(*first_slot), layout.shape());
                write!(f, " in t{} at {row} {col} shape {rows} {cols}", storage.0)?;
                along.iter().try_for_each(|&along| f.write_str([" along rows", " along cols"][along]))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

struct Names {
    numbers: Vec<Option<u32>>,
    count: u32,
}

impl Names {
    fn new(handles: usize) -> Self {
        // The last is for any that is another builder's.
        Self { numbers: vec![None; handles + 1], count: 0 }
    }

    fn has(&self, index: usize) -> bool {
        self.numbers.get(index).is_some_and(Option::is_some)
    }

    fn of(&mut self, index: usize) -> u32 {
        let index = index.min(self.numbers.len() - 1);
        *self.numbers[index].get_or_insert_with(|| {
            self.count += 1;
            self.count - 1
        })
    }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    line: String,
    values: Names,
    views: Names,
    /// Of the line's result.
    length: u32,
}

impl Printer<'_> {
    fn word(&mut self, word: impl Display) -> &mut Self {
        write!(self.line, " {word}").expect("a string takes any text");
        self
    }

    fn end_line(&mut self, f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        writeln!(f, "{:1$}{2}", "", 2 * depth.min(MAX_NESTING), self.line.trim_start())?;
        self.line.clear();
        Ok(())
    }

    fn result(&mut self, mut dst: Value) {
        let (ValueInfo { dtype, length, is_variable, .. }, is_new) = (self.kernel[dst], !self.values.has(dst.index()));
        self.length = length;
        self.flag("var", is_new && is_variable);
        self.value(&mut dst);
        match length {
            _ if !is_new => self,
            1 => self.word(dtype),
            _ => self.word(format_args!("{dtype}x{length}")),
        }
        .keyword("=");
    }
}

impl Words for Printer<'_> {
    fn value(&mut self, value: &mut Value) -> &mut Self {
        let ValueInfo { dtype, constant, .. } = self.kernel[*value];
        let Some(bits) = constant else {
            let number = self.values.of(value.index());
            return self.word(format_args!("%{number}"));
        };
        match fold::float_value(dtype, bits) {
            _ if dtype == DataType::Bool => self.word(bits != 0),
            None => self.word(format_args!("{}:{dtype}", fold::extend(dtype, bits))),
            Some(number) if number.is_nan() || fold::float_bits(dtype, number) != bits => {
                self.word(format_args!("{bits:#x}:{dtype}"))
            }
            Some(number) if dtype == DataType::F64 => self.word(format_args!("{number:?}:{dtype}")),
            Some(number) => self.word(format_args!("{:?}:{dtype}", number as f32)),
        }
    }

    fn tile(&mut self, tile: &mut Tile) -> &mut Self {
        self.word(format_args!("t{}", tile.0))
    }

    fn view(&mut self, view: &mut View) -> &mut Self {
        let number = self.views.of(view.index());
        self.word(format_args!("m{number}"))
    }

    fn source(&mut self, source: &mut Source) -> &mut Self {
        match source {
            Source::Tile(tile) => self.tile(tile),
            Source::Scalar(value) => self.value(value),
        }
    }

    fn parameter(&mut self, index: &mut u32) -> &mut Self {
        self.word(self.kernel.parameters.get(*index as usize).map_or("?", |parameter| &parameter.name))
    }

    fn pattern(&mut self, pattern: &mut Pattern) -> &mut Self {
        let indices = self.kernel.patterns.iter().skip(pattern.0 as usize).take(self.length as usize);
        indices.fold(self, |printer, index| printer.word(index))
    }

    fn number<T: Display>(&mut self, number: &mut T) -> &mut Self {
        self.word(number)
    }

    fn choice<T: Copy>(&mut self, chosen: &mut T, _: &[T], name: fn(T) -> &'static str) -> &mut Self {
        self.word(name(*chosen))
    }

    fn keyword(&mut self, word: &str) -> &mut Self {
        self.word(word)
    }

    fn flag(&mut self, word: &str, is_present: bool) -> bool {
        if is_present {
            self.word(word);
        }
        is_present
    }
}

//! An instruction as text, in the syntax of Intel's assembler.

use super::*;
use std::fmt::{self, Display, Formatter, Write};

/// Gives the label at a distance from the instruction. Where there is none, the distance is written.
type Labels<'a> = &'a dyn Fn(i32) -> Option<String>;

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(&|_| None, f)
    }
}

impl Instruction {
    pub(in crate::sim) fn text(&self, labels: Labels) -> String {
        let mut text = String::new();
        self.write(labels, &mut text).ok();
        text
    }

    fn write(&self, labels: Labels, f: &mut dyn Write) -> fmt::Result {
        if self.opcode.format() != Format::Bare {
            self.prefix(f)?;
        }
        f.write_str(self.opcode.name())?;
        match self.detail {
            Detail::Math(function) => write!(f, ".{}", function.name())?,
            Detail::Sync(function) if self.opcode == Opcode::Sync => write!(f, ".{}", function.name())?,
            Detail::Table(6) if self.opcode == Opcode::Shfl => f.write_str(".idx4")?,
            Detail::Table(code @ 0..=2) if self.opcode == Opcode::Lfsr => {
                f.write_str([".b32", ".b16v2", ".b8v4"][usize::from(code)])?
            }
            Detail::Table(table) => write!(f, ".{table:#04X}")?,
            Detail::Systolic { depth, rows, .. } => write!(f, ".{depth}x{rows}")?,
            Detail::Send(_) if self.syntax == Syntax::Gen9 => {}
            Detail::Send(Send { target: Target::Dispatcher, .. }) if self.syntax == Syntax::XeLp => {
                f.write_str(".ts")?
            }
            Detail::Send(send) => write!(f, ".{}", send.target.name())?,
            Detail::Branch { control: true, .. } if matches!(self.opcode, Opcode::If | Opcode::Else | Opcode::Goto) => {
                f.write_str(".b")?
            }
            _ => {}
        }
        if !matches!(self.opcode.format(), Format::Bare | Format::Sync) && self.opcode != Opcode::Jmpi {
            write!(f, " ({}|M{})", self.lanes, self.first_channel)?;
        }
        if let Some(condition) = self.condition {
            write!(f, " ({}){}", condition.name(), self.flag_name())?;
        }
        self.operands(labels, f)?;
        let options = self.options();
        if options.is_empty() { Ok(()) } else { write!(f, " {{{}}}", options.join(",")) }
    }

    /// An operand with no modifier, region or type.
    fn name(&self, &Operand { place, ty, extension, .. }: &Operand) -> String {
        let first_macro = if self.syntax == Syntax::Gen9 { 2 } else { 8 };
        let (register, byte) = match place {
            Place::Null => return "null".into(),
            Place::Immediate(bits) if ty.bits() == 16 && !matches!(ty, Type::V | Type::UV) => {
                return format!("{:#X}", bits as u16);
            }
            Place::Immediate(bits) => return format!("{bits:#X}"),
            Place::Indirect { address, offset: 0 } => return format!("r[a0.{address}]"),
            Place::Indirect { address, offset } => return format!("r[a0.{address},{offset}]"),
            Place::Arf { kind: kind @ (Arf::ChannelEnable | Arf::InstructionPointer), .. } => {
                return kind.name().into();
            }
            Place::Grf { register, byte } => (format!("r{register}"), byte),
            Place::Arf { kind: Arf::Accumulator, register, byte } if register >= first_macro => {
                (format!("mme{}", register - first_macro), byte)
            }
            Place::Arf { kind, register, byte } => (format!("{}{register}", kind.name()), byte),
        };
        match extension {
            Some(8..) => register + ".nomme",
            Some(number) => format!("{register}.mme{number}"),
            None => format!("{register}.{}", usize::from(byte) * 8 / ty.bits()),
        }
    }

    fn flag_name(&self) -> String {
        format!("f{}.{}", self.flag / 2, self.flag % 2)
    }

    fn prefix(&self, f: &mut dyn Write) -> fmt::Result {
        let Some(predicate) = self.predicate else { return f.write_str(if self.no_mask { "(W) " } else { "" }) };
        let quantifier = |all| if all { ".all" } else { ".any" };
        let combine = match predicate.combine {
            Combine::Lane => String::new(),
            Combine::Whole { all } => quantifier(all).into(),
            Combine::Groups { all, bits } => format!("{}{bits}h", quantifier(all)),
            Combine::Vertical { all } => format!("{}v", quantifier(all)),
        };
        let (no_mask, invert) = (if self.no_mask { "W&" } else { "" }, if predicate.invert { "~" } else { "" });
        write!(f, "({no_mask}{invert}{}{combine}) ", self.flag_name())
    }

    fn operands(&self, labels: Labels, f: &mut dyn Write) -> fmt::Result {
        let saturate = if self.saturate { "(sat)" } else { "" };
        match self.detail {
            _ if self.opcode.format() == Format::Bare => Ok(()),
            _ if self.opcode == Opcode::Wait => f.write_str(" n0.0<0;1,0>:ud"),
            Detail::Sync(_) if matches!(self.src[0].place, Place::Arf { .. }) => {
                write!(f, " {}:{}", self.name(&self.src[0]), self.src[0].ty.name())
            }
            Detail::Sync(_) => write!(f, " {}", self.name(&self.src[0])),
            Detail::Send(send) => self.send_operands(&send, f),
            Detail::Branch { jip, uip, .. } => {
                let typed = |register: &Operand| match self.syntax {
                    Syntax::Gen9 => format!("{}:{}", self.name(register), register.ty.name()),
                    _ => self.name(register),
                };
                if self.dst.place != Place::Null {
                    write!(f, " {}", typed(&self.dst))?;
                }
                let [jip, uip] = [jip, uip].map(|distance| labels(distance).unwrap_or_else(|| distance.to_string()));
                match self.sources() {
                    [register] => write!(f, " {}", typed(register)),
                    _ if self.opcode.has_uip() => write!(f, " {jip} {uip}"),
                    _ => write!(f, " {jip}"),
                }
            }
            Detail::Systolic { scales, .. } => {
                write!(f, " {saturate}{}:{}", self.name(&self.dst), self.dst.ty.name())?;
                let scales =
                    scales.into_iter().flatten().map(|place| Operand { place, ty: Type::UB, ..Operand::default() });
                let mut sources = self.src.into_iter().chain(scales);
                sources.try_for_each(|source| write!(f, " {}:{}", self.name(&source), source.ty.name()))
            }
            _ => {
                write!(f, " {saturate}{}", self.name(&self.dst))?;
                if self.dst.extension.is_none() {
                    write!(f, "<{}>", self.dst.region.vertical.unwrap_or(0))?;
                }
                write!(f, ":{}", self.dst.ty.name())?;
                (0..self.sources().len()).try_for_each(|index| self.source(index, f))
            }
        }
    }

    fn source(&self, index: usize, f: &mut dyn Write) -> fmt::Result {
        let source = &self.src[index];
        let negate = match source.negate {
            true if self.opcode.is_logic() => "~",
            true => "-",
            false => "",
        };
        write!(f, " {negate}{}{}", if source.abs { "(abs)" } else { "" }, self.name(source))?;
        let Region { vertical, width, horizontal } = source.region;
        match (vertical, self.opcode.format()) {
            _ if source.extension.is_some() || matches!(source.place, Place::Immediate(_)) => {}
            (None, _) => write!(f, "<{width},{horizontal}>")?,
            (Some(vertical), Format::Ternary) if index == 2 => write!(f, "<{vertical}>")?,
            (Some(1), Format::Ternary) if self.syntax == Syntax::Gen9 => f.write_str("<2;1>")?,
            (Some(vertical), Format::Ternary) => write!(f, "<{vertical};{horizontal}>")?,
            (Some(vertical), _) => write!(f, "<{vertical};{width},{horizontal}>")?,
        }
        write!(f, ":{}", source.ty.name())
    }

    fn send_operands(&self, send: &Send, f: &mut dyn Write) -> fmt::Result {
        let is_old = self.syntax == Syntax::Gen9;
        let [dst, address, data] = [&self.dst, &self.src[0], &self.src[1]].map(|operand| match operand.place {
            Place::Grf { register, .. } => format!("r{register}"),
            Place::Arf { kind: Arf::Scalar, .. } => format!("r[{}]", self.name(operand)),
            _ => self.name(operand),
        });
        match (is_old, send.general) {
            (true, _) => write!(f, " {dst}:{} {address}:{}", self.dst.ty.name(), self.src[0].ty.name()),
            (_, Some(general)) => write!(f, " {dst} {address}:{}", general.src0_length),
            _ => write!(f, " {dst} {address}"),
        }?;
        // Before XeHPG the data's length is a part of an immediate extended descriptor.
        let is_inside = self.syntax != Syntax::XeHpg && send.extended_register.is_none();
        let gathers = matches!(self.src[0].place, Place::Arf { kind: Arf::Scalar, .. });
        match send.src1_length.filter(|_| !is_inside) {
            _ if gathers || is_old && matches!(self.opcode, Opcode::Send | Opcode::Sendc) => Ok(()),
            Some(length) => write!(f, " {data}:{length}"),
            None => write!(f, " {data}"),
        }?;
        if let Some(general) = send.general {
            general.scalars.into_iter().flatten().try_for_each(|qword| write!(f, " s0.{}", 8 * u32::from(qword)))?;
            return write!(f, " {:#X}", u64::from(send.extended) << 32 | u64::from(send.descriptor.unwrap_or(0)));
        }
        let length = send.src1_length.filter(|_| is_inside).map_or(0, u32::from);
        let function = if is_old { send.target as u32 | u32::from(send.end_of_thread) << 5 } else { 0 };
        match send.extended_register {
            Some(dword) if send.extended != 0 => write!(f, " {:#X}:a0.{dword}", send.extended),
            Some(dword) => write!(f, " a0.{dword}"),
            None => write!(f, " {:#X}", send.extended | length << 6 | function),
        }?;
        match send.descriptor {
            Some(descriptor) => write!(f, " {descriptor:#010X}"),
            None => f.write_str(" a0.0"),
        }
    }

    fn options(&self) -> Vec<String> {
        let send = if let Detail::Send(send) = self.detail { Some(send) } else { None };
        let switches = [
            (self.write_accumulator, "AccWrEn"),
            (self.atomic, "Atomic"),
            (self.compacted, "Compacted"),
            (send.is_some_and(|send| send.end_of_thread), "EOT"),
            (send.is_some_and(|send| send.bindless_offset), "ExBSO"),
            (send.is_some_and(|send| send.serialize), "Serialize"),
            (self.forward, "Fwd"),
            (self.swsb.no_accumulator_set, "NoAccSBSet"),
        ];
        let distance = self.swsb.distance.map(|(pipes, distance)| match pipes {
            Pipes::Inferred => format!("@{distance}"),
            Pipes::All => format!("A@{distance}"),
            Pipes::One(pipe) => format!("{}@{distance}", pipe.letter()),
        });
        let token = self.swsb.token.map(|(usage, id)| match usage {
            TokenUse::Set => format!("${id}"),
            TokenUse::Increment => format!("${id}.inc"),
            TokenUse::Source => format!("${id}.src"),
            TokenUse::Destination => format!("${id}.dst"),
        });
        let names = switches.iter().filter(|switch| switch.0).map(|switch| switch.1);
        names.chain(self.hints.iter_names().map(|hint| hint.0)).map(String::from).chain(distance).chain(token).collect()
    }
}

impl Pipe {
    pub fn letter(self) -> char {
        match self {
            Self::Float => 'F',
            Self::Int => 'I',
            Self::Long => 'L',
            Self::Math => 'M',
            Self::Scalar => 'S',
        }
    }
}

//! An instruction as text, in the syntax of Intel's assembler.

use super::*;
use std::fmt::{self, Display, Formatter};

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.opcode.format() != Format::Bare {
            self.prefix(f)?;
        }
        f.write_str(self.opcode.name())?;
        match self.detail {
            Detail::Math(function) => write!(f, ".{}", function.name())?,
            Detail::Sync(function) => write!(f, ".{}", function.name())?,
            Detail::Table(table) => write!(f, ".{table:#04X}")?,
            Detail::Systolic { depth, rows } => write!(f, ".{depth}x{rows}")?,
            Detail::Send(send) => write!(f, ".{}", send.target.name())?,
            Detail::Branch { control: true, .. } => f.write_str(".b")?,
            _ => {}
        }
        if !matches!(self.opcode.format(), Format::Bare | Format::Sync) && self.opcode != Opcode::Jmpi {
            write!(f, " ({}|M{})", self.lanes, self.first_channel)?;
        }
        if let Some(condition) = self.condition {
            write!(f, " ({}){}", condition.name(), self.flag_name())?;
        }
        self.operands(f)?;
        let options = self.options();
        if options.is_empty() { Ok(()) } else { write!(f, " {{{}}}", options.join(",")) }
    }
}

impl Instruction {
    fn flag_name(&self) -> String {
        format!("f{}.{}", self.flag / 2, self.flag % 2)
    }

    fn prefix(&self, f: &mut Formatter<'_>) -> fmt::Result {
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

    fn operands(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let saturate = if self.saturate { "(sat)" } else { "" };
        match self.detail {
            _ if self.opcode.format() == Format::Bare => Ok(()),
            Detail::Sync(_) => write!(f, " {}", Name(&self.src[0])),
            Detail::Send(send) => self.send_operands(&send, f),
            Detail::Branch { jip, uip, .. } => {
                if self.dst.place != Place::Null {
                    write!(f, " {}", Name(&self.dst))?;
                }
                match self.sources() {
                    [register] => write!(f, " {}", Name(register)),
                    _ if self.opcode.has_uip() => write!(f, " {jip} {uip}"),
                    _ => write!(f, " {jip}"),
                }
            }
            Detail::Systolic { .. } => {
                write!(f, " {saturate}{}:{}", Name(&self.dst), self.dst.ty.name())?;
                self.src.iter().try_for_each(|source| write!(f, " {}:{}", Name(source), source.ty.name()))
            }
            _ => {
                write!(f, " {saturate}{}", Name(&self.dst))?;
                if self.dst.extension.is_none() {
                    write!(f, "<{}>", self.dst.region.vertical.unwrap_or(0))?;
                }
                write!(f, ":{}", self.dst.ty.name())?;
                (0..self.sources().len()).try_for_each(|index| self.source(index, f))
            }
        }
    }

    fn source(&self, index: usize, f: &mut Formatter<'_>) -> fmt::Result {
        let source = &self.src[index];
        let negate = match source.negate {
            true if self.opcode.is_logic() => "~",
            true => "-",
            false => "",
        };
        write!(f, " {negate}{}{}", if source.abs { "(abs)" } else { "" }, Name(source))?;
        let Region { vertical, width, horizontal } = source.region;
        match (vertical, self.opcode.format()) {
            _ if source.extension.is_some() || matches!(source.place, Place::Immediate(_)) => {}
            (None, _) => write!(f, "<{width},{horizontal}>")?,
            (Some(vertical), Format::Ternary) if index == 2 => write!(f, "<{vertical}>")?,
            (Some(vertical), Format::Ternary) => write!(f, "<{vertical};{horizontal}>")?,
            (Some(vertical), _) => write!(f, "<{vertical};{width},{horizontal}>")?,
        }
        write!(f, ":{}", source.ty.name())
    }

    fn send_operands(&self, send: &Send, f: &mut Formatter<'_>) -> fmt::Result {
        for operand in [&self.dst, &self.src[0], &self.src[1]] {
            match operand.place {
                Place::Grf { register, .. } => write!(f, " r{register}")?,
                Place::Arf { kind: Arf::Scalar, .. } => write!(f, " r[{}]", Name(operand))?,
                _ => write!(f, " {}", Name(operand))?,
            }
        }
        if let Some(length) = send.src1_length {
            write!(f, ":{length}")?;
        }
        match send.extended_register {
            Some(dword) if send.extended != 0 => write!(f, " {:#X}:a0.{dword}", send.extended)?,
            Some(dword) => write!(f, " a0.{dword}")?,
            None => write!(f, " {:#X}", send.extended)?,
        }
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
        switches.iter().filter(|switch| switch.0).map(|switch| switch.1.into()).chain(distance).chain(token).collect()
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

/// An operand with no modifier, region or type.
struct Name<'a>(&'a Operand);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Operand { place, ty, extension, .. } = *self.0;
        let byte = match place {
            Place::Null => return f.write_str("null"),
            Place::Immediate(bits) if ty.bits() == 16 && !matches!(ty, Type::V | Type::UV) => {
                return write!(f, "{:#X}", bits as u16);
            }
            Place::Immediate(bits) => return write!(f, "{bits:#X}"),
            Place::Indirect { address, offset: 0 } => return write!(f, "r[a0.{address}]"),
            Place::Indirect { address, offset } => return write!(f, "r[a0.{address},{offset}]"),
            Place::Arf { kind: kind @ (Arf::ChannelEnable | Arf::InstructionPointer), .. } => {
                return f.write_str(kind.name());
            }
            Place::Grf { register, byte } => write!(f, "r{register}").map(|()| byte)?,
            Place::Arf { kind: Arf::Accumulator, register: register @ 8.., byte } => {
                write!(f, "mme{}", register - 8).map(|()| byte)?
            }
            Place::Arf { kind, register, byte } => write!(f, "{}{register}", kind.name()).map(|()| byte)?,
        };
        match extension {
            Some(8..) => f.write_str(".nomme"),
            Some(number) => write!(f, ".mme{number}"),
            None => write!(f, ".{}", usize::from(byte) * 8 / ty.bits()),
        }
    }
}

//! The software scoreboard field (IGC, `iga_types_swsb.cpp`).

use super::*;
use crate::sim::generation::Scoreboarding;
use TokenUse::*;

const DISTANCE_PIPES: [Pipes; 7] = [
    Pipes::Inferred,
    Pipes::All,
    Pipes::One(Pipe::Float),
    Pipes::One(Pipe::Int),
    Pipes::One(Pipe::Long),
    Pipes::One(Pipe::Math),
    Pipes::One(Pipe::Scalar),
];

pub fn narrow(code: u8, inst: &Instruction, generation: &Generation) -> Result<Swsb> {
    let has_pipes = generation.scoreboarding == Scoreboarding::Pipes;
    let (distance, token) = match code {
        0x80.. => {
            let (pipes, usage) = match inst.opcode.format() {
                Format::Send if has_pipes => (Pipes::All, Set),
                Format::Send | Format::Systolic => (Pipes::Inferred, Set),
                _ if inst.is_unordered_math(generation) => (Pipes::Inferred, Set),
                _ => (Pipes::Inferred, Destination),
            };
            (Some((pipes, code >> 4 & 7)), Some(usage))
        }
        0x20..0x30 => (None, Some(Destination)),
        0x30..0x40 => (None, Some(Source)),
        0x40..0x50 => (None, Some(Set)),
        0x00..0x08 => (Some((Pipes::Inferred, code)), None),
        // oneDNN has `A@n` on XeLP too, whose one pipe is all of them.
        0x08..0x10 => (Some((Pipes::All, code & 7)), None),
        0x10..0x20 if has_pipes => (Some((DISTANCE_PIPES[usize::from(code >> 3)], code & 7)), None),
        0x50..0x58 if has_pipes => (Some((Pipes::One(Pipe::Long), code & 7)), None),
        _ => invalid!("{code:#x} is no scoreboard annotation"),
    };
    Ok(annotation(distance, token, code & 15))
}

pub fn wide(code: u32, inst: &Instruction, generation: &Generation) -> Result<Swsb> {
    let (distance, token) = match code {
        0x100.. => {
            let choices = match inst.opcode.format() {
                Format::Send => [Pipes::All, Pipes::One(Pipe::Float), Pipes::One(Pipe::Int)].map(|at| (at, Set)),
                Format::Systolic => [Set, Source, Destination].map(|usage| (Pipes::Inferred, usage)),
                _ => [(Pipes::Inferred, Destination), (Pipes::Inferred, Source), (Pipes::All, Destination)],
            };
            let (pipes, usage) = choices[(code >> 8) as usize - 1];
            (Some((pipes, (code >> 5 & 7) as u8)), Some(usage))
        }
        0xf0 => return Ok(Swsb { no_accumulator_set: true, ..Swsb::default() }),
        0x40..0x60 if generation.encoding == Encoding::Xe3p => (None, Some(Increment)),
        0x80..0xa0 => (None, Some(Destination)),
        0xa0..0xc0 => (None, Some(Source)),
        0xc0..0xe0 => (None, Some(Set)),
        0x00..0x38 => (Some((DISTANCE_PIPES[(code >> 3) as usize], (code & 7) as u8)), None),
        _ => invalid!("{code:#x} is no scoreboard annotation"),
    };
    Ok(annotation(distance, token, (code & 31) as u8))
}

fn annotation(distance: Option<(Pipes, u8)>, token: Option<TokenUse>, id: u8) -> Swsb {
    let distance = distance.filter(|&(_, distance)| distance != 0);
    Swsb { distance, token: token.map(|usage| (usage, id)), no_accumulator_set: false }
}

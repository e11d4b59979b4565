//! The code of a zebin as text that Intel's assembler, `iga64`, turns back into the same instructions.

use super::Generation;
use super::container::{self, Elf, corrupt};
use super::isa::{self, Detail, Instruction, Opcode};
use crate::error::{Error, Result, invalid};
use crate::target::Arch;
use object::{Object, ObjectSection};
use std::collections::BTreeSet;
use std::fmt::Write;

/// What `iga64 -p` calls each generation, in the order of [`Arch`].
const PLATFORMS: [&str; Arch::Xe3p as usize + 1] = ["9", "11", "12p1", "12p5", "12p71", "12p72", "2", "3", "3pxpc"];

/// One kernel, or the functions that kernels share.
#[derive(Debug, Clone)]
pub struct Listing {
    pub name: String,
    /// Its labels differ from those of the file's other listings.
    pub text: String,
    /// The instructions that do not decode, each with its offset. The text has `illegal` in their place.
    pub errors: Vec<Error>,
}

/// Lists each section of code as it is in the file, with no relocation applied.
pub fn disassemble(zebin: &[u8]) -> Result<Vec<Listing>> {
    let elf = Elf::parse(zebin).map_err(corrupt)?;
    let mut sections = Vec::new();
    for section in elf.sections() {
        let (name, code) = (section.name().map_err(corrupt)?, section.data().map_err(corrupt)?);
        sections.extend(name.strip_prefix(".text.").or((name == ".text").then_some(name)).map(|name| (name, code)));
    }
    let generation = container::generation(&elf)?;
    if sections.is_empty() {
        invalid!("the zebin has no code");
    }
    // Sections that overlap could make a small file list without end.
    if sections.iter().map(|section| section.1.len()).sum::<usize>() > zebin.len() {
        invalid!("the zebin is corrupt: its sections of code overlap");
    }
    Ok(sections.iter().enumerate().map(|(index, (name, code))| list(generation, index, name, code)).collect())
}

fn list(generation: &Generation, index: usize, name: &str, code: &[u8]) -> Listing {
    let name = name.escape_debug().to_string();
    let used = code.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let (mut decoded, mut end) = (Vec::new(), 0);
    while end < used {
        decoded.push((end as i64, isa::decode(generation, &code[end..])));
        end += isa::instruction_bytes(&code[end..]);
    }
    let starts: BTreeSet<_> = decoded.iter().map(|entry| entry.0).chain([end as i64]).collect();
    let jumps = decoded.iter().flat_map(|(at, inst)| inst.iter().flat_map(distances).map(move |by| at + i64::from(by)));
    let targets: BTreeSet<_> = jumps.filter(|target| starts.contains(target)).collect();
    let label = |offset: i64| targets.contains(&offset).then(|| format!("k{index}_{offset:04x}"));

    let (arch, mut errors) = (generation.arch, Vec::new());
    let mut text = format!("// {name}: {} bytes for {arch} (iga64 -a -p={})\n", code.len(), PLATFORMS[arch as usize]);
    for (offset, inst) in &decoded {
        text.extend(label(*offset).map(|label| label + ":\n"));
        let line = match inst {
            Ok(inst) => inst.text(&|by| label(offset + i64::from(by)).filter(|_| inst.opcode != Opcode::Calla)),
            Err(error) => {
                let rest = &code[*offset as usize..];
                let bytes = &rest[..rest.len().min(isa::instruction_bytes(rest))];
                errors
                    .push(Error::Invalid(format!("{name}: the instruction at {offset:#06x} does not decode: {error}")));
                format!("illegal // {bytes:02x?}: {error}")
            }
        };
        writeln!(text, "/* {offset:04x} */  {line}").ok();
    }
    text.extend(label(end as i64).map(|label| label + ":\n"));
    if end < code.len() {
        writeln!(text, "// {} bytes of zeros follow", code.len() - end).ok();
    }
    Listing { name, text, errors }
}

/// How far from itself an instruction can jump.
fn distances(inst: &Instruction) -> impl Iterator<Item = i32> {
    match inst.detail {
        Detail::Branch { jip, uip, .. } if inst.sources().is_empty() && inst.opcode != Opcode::Calla => {
            [Some(jip), inst.opcode.has_uip().then_some(uip)]
        }
        _ => [None; 2],
    }
    .into_iter()
    .flatten()
}

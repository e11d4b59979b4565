//! Writes a zebin: the ELF file in which Intel's drivers take machine code (IGC, `ZEBinWriter/zebin/spec`).

mod dwarf;
mod ze_info;

pub use dwarf::{Line, LineTable};
pub use ze_info::{Arbitration, Argument, Environment, Metadata, Role};

use crate::error::{Error, Result, invalid};
use object::write::elf::{FileHeader, Rel, SectionHeader, Sym, Writer};
use object::{Endianness, elf};
use std::borrow::Cow;

const MACHINE_INTEL_GT: elf::Machine = elf::Machine(205);
const SECTION_ZE_INFO: elf::SectionType = elf::SectionType(0xff00_0011);
const NOTE_CORE_FAMILY: u32 = 2;
/// `R_ZE_SYM_ADDR`: a symbol's 64-bit address.
const RELOCATION_ADDRESS: elf::RelocationType = elf::RelocationType(1);
const MAX_NAME_BYTES: usize = 1024;

pub struct Kernel<'a> {
    pub name: &'a str,
    pub core_family: u32,
    pub code: &'a [u8],
    pub metadata: Metadata<'a>,
    pub lines: Option<LineTable<'a>>,
}

struct Section<'a> {
    name: Cow<'a, str>,
    kind: elf::SectionType,
    data: Cow<'a, [u8]>,
    /// The places that hold the address of the kernel's code.
    relocations: Vec<u64>,
}

impl<'a> Section<'a> {
    fn new(name: impl Into<Cow<'a, str>>, kind: elf::SectionType, data: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { name: name.into(), kind, data: data.into(), relocations: Vec::new() }
    }
}

/// The driver's YAML parser does not undo escapes, so only a name that needs none can stay the same text.
pub fn check_name(name: &str) -> Result<()> {
    if name.len() > MAX_NAME_BYTES {
        invalid!("the kernel's name has {} bytes, but the limit is {MAX_NAME_BYTES}", name.len());
    }
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        invalid!("the kernel's name {name:?} must be made of letters, digits and '_'");
    }
    Ok(())
}

impl Kernel<'_> {
    pub fn write(&self) -> Result<Vec<u8>> {
        check_name(self.name)?;
        let failed = |error: &dyn std::error::Error| Error::Runtime(format!("cannot write the zebin: {error}"));
        let note_header = [8, 4, NOTE_CORE_FAMILY].map(u32::to_le_bytes);
        let note = [note_header.as_flattened(), b"IntelGT\0", &self.core_family.to_le_bytes()].concat();
        let mut sections = vec![
            Section::new(format!(".text.{}", self.name), elf::SHT_PROGBITS, self.code),
            Section::new(".note.intelgt.compat", elf::SHT_NOTE, note),
            Section::new(".ze_info", SECTION_ZE_INFO, self.metadata.text(self.name).into_bytes()),
        ];
        if let Some(lines) = &self.lines {
            sections.extend(lines.sections(self.name, self.code.len() as u64).map_err(|error| failed(&error))?);
        }
        self.elf(&sections).map_err(|error| failed(&error))
    }

    /// The code is the first of `sections`.
    fn elf(&self, sections: &[Section]) -> object::write::Result<Vec<u8>> {
        let relocated = || sections.iter().enumerate().filter(|(_, section)| !section.relocations.is_empty());
        let table_names: Vec<_> = relocated().map(|(_, section)| format!(".rela{}", section.name)).collect();

        let mut bytes = Vec::new();
        let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
        writer.reserve_file_header();
        writer.reserve_null_section_index();
        let mut reserved = Vec::with_capacity(sections.len());
        for Section { name, data, .. } in sections {
            let name = writer.add_section_name(name.as_bytes());
            reserved.push((name, writer.reserve_section_index(), writer.reserve(data.len() as u64, 16)));
        }
        let mut tables = Vec::new();
        for ((index, section), name) in relocated().zip(&table_names) {
            writer.reserve_section_index();
            let (name, count) = (writer.add_section_name(name.as_bytes()), section.relocations.len());
            tables.push((name, reserved[index].1, writer.reserve_relocations(count, true), count));
        }
        let (symbol_name, text_section) = (writer.add_string(self.name.as_bytes()), reserved[0].1);
        writer.reserve_null_symbol_index();
        let symbol = writer.reserve_symbol_index(Some(text_section));
        let symbol_table = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        // 2 marks code that takes its payload in Xe3P's own way, and not in that of earlier generations.
        let is_xe3p_native = self.metadata.arguments.iter().any(|argument| argument.role == Role::IndirectData);
        writer.write_file_header(&FileHeader {
            abi_version: if is_xe3p_native { 2 } else { 1 },
            e_type: elf::ET_REL,
            e_machine: MACHINE_INTEL_GT,
            ..Default::default()
        })?;
        for section in sections {
            writer.write_align(16);
            writer.write(&section.data);
        }
        for &r_offset in sections.iter().flat_map(|section| &section.relocations) {
            writer.write_align_relocation();
            writer.write_relocation(true, &Rel { r_offset, r_sym: symbol.0, r_type: RELOCATION_ADDRESS, r_addend: 0 });
        }
        writer.write_null_symbol();
        writer.write_symbol(&Sym {
            section: Some(text_section.0),
            st_name: writer.string_offset(Some(symbol_name)),
            st_info: elf::SymbolInfo::new(elf::STB_LOCAL, elf::STT_FUNC),
            st_other: Default::default(),
            st_shndx: Default::default(),
            st_value: 0,
            st_size: self.code.len() as u64,
        });
        writer.write_strtab();
        writer.write_shstrtab();
        writer.write_null_section_header();
        for (section, (name, index, sh_offset)) in sections.iter().zip(reserved) {
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(name)),
                sh_type: section.kind,
                sh_flags: if index == text_section { elf::SHF_ALLOC | elf::SHF_EXECINSTR } else { Default::default() },
                sh_offset,
                sh_size: section.data.len() as u64,
                sh_addralign: if section.kind == elf::SHT_NOTE { 4 } else { 16 },
                ..Default::default()
            });
        }
        for (name, section, offset, count) in tables {
            writer.write_relocation_section_header(name, section, symbol_table, offset, count, true);
        }
        writer.write_symtab_section_header(2);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(bytes)
    }
}

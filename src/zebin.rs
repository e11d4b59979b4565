//! Writes a zebin: the ELF file in which Intel's drivers take machine code (IGC, `ZEBinWriter/zebin/spec`).

use crate::error::{Error, Result, invalid};
use object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};
use std::fmt::Write;

const MACHINE_INTEL_GT: elf::Machine = elf::Machine(205);
const SECTION_ZE_INFO: elf::SectionType = elf::SectionType(0xff00_0011);
const NOTE_CORE_FAMILY: u32 = 2;

/// An argument's place in the data that the driver gives to every thread.
#[derive(Debug, Clone, Copy)]
pub struct Argument {
    pub offset: u32,
    pub bytes: u32,
    pub is_pointer: bool,
}

pub struct Kernel<'a> {
    pub name: &'a str,
    pub core_family: u32,
    pub code: &'a [u8],
    pub registers: u32,
    pub simd: u32,
    /// In a one-dimensional work-group.
    pub work_items: u32,
    pub has_dpas: bool,
    pub arguments: &'a [Argument],
}

impl Kernel<'_> {
    pub fn write(&self) -> Result<Vec<u8>> {
        // An identifier needs no escaping, in YAML or in a section's name.
        if self.name.is_empty() || !self.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            invalid!("the kernel's name {:?} must be made of letters, digits and '_'", self.name);
        }
        self.elf(&self.ze_info()).map_err(|error| Error::Runtime(format!("cannot write the zebin: {error}")))
    }

    fn ze_info(&self) -> String {
        let Self { name, registers, simd, work_items, has_dpas, .. } = self;
        let mut text = String::with_capacity(2048);
        let mut write =
            |arguments: std::fmt::Arguments<'_>| text.write_fmt(arguments).expect("a String takes any text");
        write(format_args!(
            "version: '1.8'\nkernels:\n  - name: \"{name}\"\n    execution_env:\n      grf_count: {registers}\n      \
             simd_size: {simd}\n      required_sub_group_size: {simd}\n      \
             required_work_group_size: [ {work_items}, 1, 1 ]\n      has_4gb_buffers: true\n      \
             has_dpas: {has_dpas}\n"
        ));
        if !self.arguments.is_empty() {
            write(format_args!("    payload_arguments:\n"));
        }
        for (index, Argument { offset, bytes, is_pointer }) in self.arguments.iter().enumerate() {
            let (kind, addressing) = match is_pointer {
                true => (
                    "pointer",
                    "        addrmode: stateless\n        addrspace: global\n        access_type: readwrite\n",
                ),
                false => ("value", ""),
            };
            write(format_args!(
                "      - arg_type: arg_by{kind}\n        arg_index: {index}\n        offset: {offset}\n        \
                 size: {bytes}\n{addressing}"
            ));
        }
        text
    }

    fn elf(&self, ze_info: &str) -> object::write::Result<Vec<u8>> {
        let text_name = format!(".text.{}", self.name);
        let note = [
            &[8, 4, NOTE_CORE_FAMILY].map(u32::to_le_bytes).concat(),
            &b"IntelGT\0"[..],
            &self.core_family.to_le_bytes(),
        ]
        .concat();
        let plain = elf::SectionFlags(0);
        let sections = [
            (text_name.as_str(), elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR, self.code),
            (".note.intelgt.compat", elf::SHT_NOTE, plain, &note[..]),
            (".ze_info", SECTION_ZE_INFO, plain, ze_info.as_bytes()),
        ];

        let mut bytes = Vec::new();
        let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
        writer.reserve_file_header();
        writer.reserve_null_section_index();
        let reserved = sections.map(|(name, _, _, data)| {
            (
                writer.add_section_name(name.as_bytes()),
                writer.reserve_section_index(),
                writer.reserve(data.len() as u64, 16),
            )
        });
        let (symbol_name, text_section) = (writer.add_string(self.name.as_bytes()), reserved[0].1);
        writer.reserve_null_symbol_index();
        writer.reserve_symbol_index(Some(text_section));
        writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        writer.write_file_header(&FileHeader {
            e_type: elf::ET_REL,
            e_machine: MACHINE_INTEL_GT,
            ..Default::default()
        })?;
        for (_, _, _, data) in sections {
            writer.write_align(16);
            writer.write(data);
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
        for ((_, sh_type, sh_flags, data), (name, _, sh_offset)) in sections.into_iter().zip(reserved) {
            let (sh_name, sh_size) = (writer.section_name_offset(Some(name)), data.len() as u64);
            let sh_addralign = if sh_type == elf::SHT_NOTE { 4 } else { 16 };
            writer.write_section_header(&SectionHeader {
                sh_name,
                sh_type,
                sh_flags,
                sh_offset,
                sh_size,
                sh_addralign,
                ..Default::default()
            });
        }
        writer.write_symtab_section_header(2);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(bytes)
    }
}

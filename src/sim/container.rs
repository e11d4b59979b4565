//! Reads the ELF container of a zebin and links it (IGC, `zebin/spec/elf.md`; the driver's `linker.cpp`).

use super::ze_info::{self, KernelInfo};
use super::{Buffer, Generation};
use crate::error::{Error, Result, invalid, unsupported};
use object::elf::FileHeader64;
use object::read::elf::{ElfFile64, ElfSection64, NoteIterator};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionIndex};
use std::collections::HashMap;

pub type Elf<'a> = ElfFile64<'a, LittleEndian>;
pub type Section<'a, 'file> = ElfSection64<'a, 'file, LittleEndian>;

/// A kernel's code is at address 0, and the functions that kernels share are here.
pub const FUNCTIONS_ADDRESS: u32 = 0x1000_0000;
const FUNCTION_SECTIONS: [&str; 2] = [".text", ".text.Intel_Symbol_Table_Void_Program"];
const CONSTANT_SECTIONS: &[&str] = &[".data.const", ".bss.const", ".data.const.string"];
const GLOBAL_SECTIONS: &[&str] = &[".data.global", ".bss.global"];
const NOTE_PRODUCT_FAMILY: u32 = 1;
const NOTE_CORE_FAMILY: u32 = 2;
const NOTE_PRODUCT_CONFIG: u32 = 6;

/// A zebin whose program-scope variables have their memory.
pub struct Container {
    pub generation: &'static Generation,
    pub kernels: Vec<KernelInfo>,
    pub constants: Option<Buffer>,
    pub globals: Option<Buffer>,

    bytes: Vec<u8>,
    /// Where each loaded section is.
    addresses: HashMap<SectionIndex, u64>,
}

pub fn corrupt(error: object::Error) -> Error {
    Error::Invalid(format!("the zebin is truncated or corrupt: {error}"))
}

impl Container {
    pub fn load(bytes: &[u8]) -> Result<Self> {
        let elf = Elf::parse(bytes).map_err(corrupt)?;
        let data = |name| elf.section_by_name(name).map(|section| section.data().map_err(corrupt)).transpose();
        let Some(ze_info) = data(".ze_info")? else { invalid!("this ELF file is no zebin: it has no .ze_info") };

        let mut container = Self {
            generation: generation(&elf)?,
            kernels: ze_info::parse(ze_info)?,
            constants: None,
            globals: None,

            bytes: bytes.into(),
            addresses: functions(&elf).map(|section| (section.index(), FUNCTIONS_ADDRESS.into())).into_iter().collect(),
        };
        container.constants = container.allocate(&elf, CONSTANT_SECTIONS)?;
        container.globals = container.allocate(&elf, GLOBAL_SECTIONS)?;
        for (names, buffer) in [(CONSTANT_SECTIONS, &container.constants), (GLOBAL_SECTIONS, &container.globals)] {
            let Some(buffer) = buffer else { continue };
            for section in names.iter().filter_map(|name| elf.section_by_name(name)) {
                let offset = container.addresses[&section.index()] - buffer.as_ptr() as u64;
                buffer.write(offset as usize, &container.linked(&elf, &section, 0)?)?;
            }
        }
        Ok(container)
    }

    /// One buffer holds the sections, one after the other.
    fn allocate(&mut self, elf: &Elf, names: &[&str]) -> Result<Option<Buffer>> {
        let sections: Vec<_> = names.iter().filter_map(|name| elf.section_by_name(name)).collect();
        if sections.is_empty() {
            return Ok(None);
        }
        let buffer = Buffer::new(sections.iter().fold(0, |sum, section| section.size().saturating_add(sum)) as usize)?;
        let mut address = buffer.as_ptr() as u64;
        for section in sections {
            self.addresses.insert(section.index(), address);
            address += section.size();
        }
        Ok(Some(buffer))
    }

    pub fn elf(&self) -> Result<Elf<'_>> {
        Elf::parse(&*self.bytes).map_err(corrupt)
    }

    /// The linked code of a kernel, and that of the functions that it may call.
    pub fn code(&self, kernel: &KernelInfo) -> Result<[Vec<u8>; 2]> {
        let elf = self.elf()?;
        let Some(section) = elf.section_by_name(&format!(".text.{}", kernel.name)) else {
            invalid!("the zebin has no code for kernel {}", kernel.name)
        };
        if kernel.grf_count > self.generation.max_grf_count {
            invalid!(
                "kernel {} asks for {} registers, which {} does not have",
                kernel.name,
                kernel.grf_count,
                self.generation.arch
            );
        }
        if section.size() >= FUNCTIONS_ADDRESS.into() {
            unsupported!("kernel {} has more than {FUNCTIONS_ADDRESS} bytes of code", kernel.name);
        }
        let per_thread_offset = kernel.cross_thread_bytes().saturating_sub(kernel.inline_data_bytes) as u64;
        let functions = functions(&elf).map_or(Ok(Vec::new()), |section| self.linked(&elf, &section, 0))?;
        Ok([self.linked(&elf, &section, per_thread_offset)?, functions])
    }

    /// A section's bytes, with its relocations applied.
    pub fn linked(&self, elf: &Elf, section: &Section, per_thread_offset: u64) -> Result<Vec<u8>> {
        let mut bytes = section.data().map_err(corrupt)?.to_vec();
        for (offset, relocation) in section.relocations() {
            let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(symbol)) =
                (relocation.flags(), relocation.target())
            else {
                continue;
            };
            let symbol = elf.symbol_by_index(symbol).map_err(corrupt)?;
            let address = match (symbol.section_index(), symbol.name().map_err(corrupt)?) {
                (Some(home), _) => self.addresses.get(&home).unwrap_or(&0).wrapping_add(symbol.address()),
                (None, "__INTEL_PER_THREAD_OFF") => per_thread_offset,
                (None, "__SubDeviceID") => 0,
                // The driver patches it only where implicit arguments precede the cross-thread data.
                (None, "__INTEL_PATCH_CROSS_THREAD_OFFSET_OFF_R0") => continue,
                (None, name) => unsupported!("the zebin refers to {name}, which it does not define"),
            };
            let value = address.wrapping_add_signed(relocation.addend());
            let (value, size) = match r_type.0 {
                0 => continue,
                1 => (value, 8),
                2 => (value, 4),
                3 => (value >> 32, 4),
                4 => (per_thread_offset, 4),
                7 => (value, 2),
                kind => unsupported!("the zebin has a relocation of type {kind}, which is not simulated"),
            };
            let Some(place) = bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..size)) else {
                invalid!("the zebin is corrupt: a relocation at {offset:#x} is outside its section")
            };
            // In data, a pointer's initial value is its offset from the symbol. In code it is a placeholder.
            let mut initial = [0; 8];
            if relocation.has_implicit_addend() && !section.name().is_ok_and(|name| name.starts_with(".text")) {
                initial[..size].copy_from_slice(place);
            }
            place.copy_from_slice(&value.wrapping_add(u64::from_le_bytes(initial)).to_le_bytes()[..size]);
        }
        Ok(bytes)
    }
}

fn functions<'a, 'file>(elf: &'file Elf<'a>) -> Option<Section<'a, 'file>> {
    FUNCTION_SECTIONS.iter().find_map(|name| elf.section_by_name(name))
}

pub fn generation(elf: &Elf) -> Result<&'static Generation> {
    let mut words = HashMap::new();
    if let Some(section) = elf.section_by_name(".note.intelgt.compat") {
        // The driver takes notes to be aligned to 4 bytes, whatever their section says.
        for note in
            NoteIterator::<FileHeader64<_>>::new(LittleEndian, 4, section.data().map_err(corrupt)?).map_err(corrupt)?
        {
            let note = note.map_err(corrupt)?;
            if let Ok(word) = note.desc().try_into() {
                words.insert(note.n_type(LittleEndian).0, u32::from_le_bytes(word));
            }
        }
    }
    let word = |kind| words.get(&kind).copied().filter(|&word| word != 0);
    if let Some(config) = word(NOTE_PRODUCT_CONFIG) {
        let (major, minor) = (config >> 22, config >> 14 & 0xff);
        let covers = |&(first, last): &(u32, u32)| (first..=last).contains(&(major * 100 + minor));
        Generation::find(&format!("graphics IP {major}.{minor}"), |row| row.ip_versions.iter().any(covers))
    } else if let Some(family) = word(NOTE_CORE_FAMILY) {
        Generation::find(&format!("core family {family:#x}"), |row| row.core_family == family)
    } else if let Some(family) = word(NOTE_PRODUCT_FAMILY) {
        Generation::find(&format!("product family {family}"), |row| row.product_families.contains(&family))
    } else {
        invalid!("the zebin does not say which GPU it is for")
    }
}

//! Finds the source line of an instruction in a zebin's DWARF line table.

use super::container::Container;
use gimli::{Dwarf, DwarfSections, EndianSlice, LittleEndian};
use object::read::elf::ElfSymbol64;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

/// `file:line` of the instruction at `address` in a kernel, if the zebin says.
pub fn find(container: &Container, kernel: &str, address: u64) -> Option<String> {
    let elf = container.elf().ok()?;
    let load = |id: gimli::SectionId| {
        elf.section_by_name(id.name()).map_or(Ok(Vec::new()), |section| container.linked(&elf, &section, 0))
    };
    let sections = DwarfSections::load(load).ok()?;
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    // Every kernel starts at address 0, so its table is the one with a relocation to its code.
    let code = format!(".text.{kernel}");
    let index = elf.section_by_name(&code)?.index();
    // IGC gives such a symbol the name of the section, but not its index.
    let is_code = |symbol: ElfSymbol64<_>| symbol.section_index() == Some(index) || symbol.name() == Ok(&code);
    let (mention, _) = elf.section_by_name(".debug_line")?.relocations().find(|(_, relocation)| {
        matches!(relocation.target(), RelocationTarget::Symbol(symbol)
            if elf.symbol_by_index(symbol).is_ok_and(is_code))
    })?;
    search(&dwarf, mention as usize, address).ok()?
}

fn search(dwarf: &Dwarf<EndianSlice<LittleEndian>>, mention: usize, address: u64) -> gimli::Result<Option<String>> {
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let Some(program) = unit.line_program.clone() else { continue };
        if mention.checked_sub(program.header().offset().0).is_none_or(|at| at > program.header().unit_length()) {
            continue;
        }
        let mut rows = program.rows();
        let mut found = None;
        while let Some((header, row)) = rows.next_row()?
            && row.address() <= address
        {
            if let (Some(file), Some(line)) = (row.file(header), row.line()) {
                found = Some(format!("{}:{line}", dwarf.attr_string(&unit, file.path_name())?.to_string_lossy()));
            }
        }
        return Ok(found);
    }
    Ok(None)
}

//! Finds the source line of an instruction in a zebin's DWARF line table.

use super::container::Container;
use gimli::{DW_AT_linkage_name, DW_AT_low_pc, DW_AT_name, DwarfSections, EndianSlice, LittleEndian, UnitRef};
use object::Object;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// `file:line` of the instruction at `address` in a kernel, if the zebin says.
pub fn find(container: &Container, kernel: &str, address: u64) -> Option<String> {
    let elf = container.elf().ok()?;
    let load = |id: gimli::SectionId| {
        elf.section_by_name(id.name()).map_or(Ok(Vec::new()), |section| container.linked(&elf, &section, 0))
    };
    let sections = DwarfSections::load(load).ok()?;
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    let mut headers = dwarf.units();
    // Every kernel starts at address 0, and has a compilation unit of its own.
    while let Some(header) = headers.next().ok()? {
        let unit = dwarf.unit(header).ok()?;
        if container.kernels.len() == 1 || defines(unit.unit_ref(&dwarf), kernel).ok()? {
            return line(unit.unit_ref(&dwarf), address).ok()?;
        }
    }
    None
}

fn defines(unit: UnitRef<Reader>, kernel: &str) -> gimli::Result<bool> {
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        let mut names = [DW_AT_name, DW_AT_linkage_name].into_iter().filter_map(|name| entry.attr_value(name));
        if entry.attr_value(DW_AT_low_pc).is_some()
            && names.any(|name| unit.attr_string(name).is_ok_and(|name| name.slice() == kernel.as_bytes()))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn line(unit: UnitRef<Reader>, address: u64) -> gimli::Result<Option<String>> {
    let Some(program) = unit.line_program.clone() else { return Ok(None) };
    let (mut rows, mut found) = (program.rows(), None);
    while let Some((header, row)) = rows.next_row()?
        && row.address() <= address
    {
        if let (Some(file), Some(line)) = (row.file(header), row.line()) {
            found = Some(format!("{}:{line}", unit.attr_string(file.path_name())?.to_string_lossy()));
        }
    }
    Ok(found)
}

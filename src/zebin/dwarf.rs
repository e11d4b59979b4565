//! DWARF sections that give the source line of each instruction.

use super::Section;
use gimli::write::{Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, Result, Sections, Writer};
use gimli::{Encoding, Format, LineEncoding, LittleEndian};
use object::elf;

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };
const CODE_START: Address = Address::Symbol { symbol: 0, addend: 0 };

/// A place in the source. Line 0 is DWARF's for code that has none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Line {
    /// An index into [`LineTable::files`].
    pub file: u32,
    pub line: u32,
}

pub struct LineTable<'a> {
    /// At least one. No name is empty or holds a zero byte.
    pub files: &'a [String],
    /// Where the kernel is declared.
    pub declaration: Line,
    /// In order, each offset into the code at which the line changes.
    pub rows: Vec<(u32, Line)>,
}

impl LineTable<'_> {
    pub(super) fn sections(&self, kernel_name: &str, code_bytes: u64) -> Result<Vec<Section<'static>>> {
        let text = |text: &str| LineString::String(text.into());
        let main_file = &self.files[self.declaration.file as usize];
        let mut program = LineProgram::new(ENCODING, LineEncoding::default(), text("."), None, text(main_file), None);
        let directory = program.default_directory();
        let files: Vec<_> = self.files.iter().map(|name| program.add_file(text(name), directory, None)).collect();
        program.begin_sequence(Some(CODE_START));
        for &(offset, Line { file, line }) in &self.rows {
            let row = program.row();
            (row.address_offset, row.file, row.line) = (offset.into(), files[file as usize], line.into());
            program.generate_row();
        }
        program.end_sequence(code_bytes);

        let mut dwarf = DwarfUnit::new(ENCODING);
        dwarf.unit.line_program = program;
        let unit = dwarf.unit.root();
        let function = dwarf.unit.add(unit, gimli::DW_TAG_subprogram);
        for (entry, name) in [(unit, main_file.as_str()), (function, kernel_name)] {
            let entry = dwarf.unit.get_mut(entry);
            entry.set(gimli::DW_AT_name, AttributeValue::String(name.into()));
            entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(CODE_START));
            entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(code_bytes));
        }
        let function = dwarf.unit.get_mut(function);
        function.set(gimli::DW_AT_decl_file, AttributeValue::FileIndex(Some(files[self.declaration.file as usize])));
        function.set(gimli::DW_AT_decl_line, AttributeValue::Udata(self.declaration.line.into()));

        let mut written = Sections::new(Relocated { bytes: EndianVec::new(LittleEndian), addresses: Vec::new() });
        dwarf.write(&mut written)?;
        let mut sections = Vec::new();
        written.for_each_mut(|id, Relocated { bytes, addresses }| -> Result<()> {
            if bytes.len() > 0 {
                let relocations = std::mem::take(addresses);
                sections.push(Section { relocations, ..Section::new(id.name(), elf::SHT_PROGBITS, bytes.take()) });
            }
            Ok(())
        })?;
        Ok(sections)
    }
}

/// A section's bytes, and where they name [`CODE_START`]. Nothing else moves when the driver loads the kernel.
#[derive(Clone)]
struct Relocated {
    bytes: EndianVec<LittleEndian>,
    addresses: Vec<u64>,
}

impl Writer for Relocated {
    type Endian = LittleEndian;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.bytes.len()
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes.write(bytes)
    }

    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.bytes.write_at(offset, bytes)
    }

    fn write_address(&mut self, _: Address, size: u8) -> Result<()> {
        self.addresses.push(self.len() as u64);
        self.write_udata(0, size)
    }
}

//! Makes a binary of finished code and its interface.

use super::{Assembler, Interface, Parameter, Payload, RegisterFile, Sources};
use crate::binary::{Binary, Format, Slot};
use crate::error::Result;
use crate::target::{Arch, Target};
use crate::xe::isa::{self, INSTRUCTION_BYTES, Inst, Opcode, Operand};
use crate::zebin::{self, Argument, Environment, LineTable, Metadata};

/// A kernel's start address has no low bits, wherever in the code it is. IGC keeps it a multiple of this on Xe3P, and
/// of half as much before.
const ENTRY_ALIGNMENT: usize = 128;

/// Code that has its registers and its scoreboard, and has been checked.
pub(super) struct Finished {
    target: Target,
    core_family: u32,
    code: Vec<Inst>,
    barriers: u32,
    pub peak_regs: u32,
    entry_with_local_ids: u32,
}

impl Assembler {
    /// The kernel as a zebin. An error about an instruction starts with its place in `sources`.
    pub fn into_binary(
        mut self,
        interface: &Interface,
        payload: &Payload,
        sources: &Sources,
        listing: Option<&mut String>,
    ) -> Result<Binary> {
        if self.is_generated {
            super::copies::remove(&mut self);
        }
        let spilling;
        let interface = if self.is_generated && interface.environment.scratch_bytes > 0 {
            let file = RegisterFile { total: interface.environment.registers, reserved: payload.registers() };
            // The payload has its place for scratch memory already.
            let environment = Environment { scratch_bytes: self.spill(file)?.max(1), ..interface.environment };
            spilling = Interface { environment, ..interface.clone() };
            &spilling
        } else {
            interface
        };
        // IGC compacts nothing for XeHPC's first steppings.
        let compacts = self.is_generated && (self.target.arch != Arch::XeHpc || self.target.has_int64());
        let mut finished = self.into_finished(interface, payload, sources, false)?;
        let binary = if compacts {
            // An entry point keeps its place, and its first instruction must ignore the mask (IGC: `addEmaskSetupProlog`).
            let first = finished.entry_with_local_ids as usize / INSTRUCTION_BYTES + 2;
            let bytes = isa::compact(&finished.target, &mut finished.code, first, interface.environment.simd)?;
            finished.contain(&bytes, interface, payload, None)
        } else {
            finished.binary(interface, payload, sources)
        };
        if let Some(listing) = listing {
            listing.push_str(&finished.listing());
        }
        binary
    }

    /// `is_checked` says that each instruction was checked as it came.
    pub(super) fn into_finished(
        self,
        interface: &Interface,
        payload: &Payload,
        sources: &Sources,
        is_checked: bool,
    ) -> Result<Finished> {
        let Self { target, generation, barriers, entry_with_local_ids: entry, .. } = self;
        let registers = interface.environment.registers;
        let peak_regs = payload.registers() + self.peak_virtual_registers();
        let check = if is_checked && self.virtual_bytes.is_empty() { isa::check_annotations } else { isa::check };
        let mut code = self.finish(RegisterFile { total: registers, reserved: payload.registers() }, sources)?;
        let entry_with_local_ids = entry.map_or(0, |label| align(&mut code, Opcode::Label(label)));
        check(&target, registers, &code).map_err(|illegal| sources.locate(illegal.origin, illegal.into()))?;
        Ok(Finished { target, core_family: generation.core_family, code, barriers, peak_regs, entry_with_local_ids })
    }
}

impl Finished {
    pub fn listing(&self) -> String {
        isa::listing(&self.target, &self.code)
    }

    pub fn binary(&self, interface: &Interface, payload: &Payload, sources: &Sources) -> Result<Binary> {
        let bytes = isa::encode(&self.target, &self.code);
        let bytes = bytes.map_err(|illegal| sources.locate(illegal.origin, illegal.into()))?;
        self.contain(&bytes, interface, payload, sources.line_table(&self.code))
    }

    fn contain(
        &self,
        bytes: &[u8],
        interface: &Interface,
        payload: &Payload,
        lines: Option<LineTable>,
    ) -> Result<Binary> {
        let Self { target, ref code, .. } = *self;
        let required = interface.environment;
        let barriers = required.barriers.max(self.barriers);
        let environment = Environment {
            dpas: required.dpas || code.iter().any(|inst| inst.opcode.systolic_shape().is_some()),
            // The hardware hands out barriers in powers of two.
            barriers: if barriers > 0 { barriers.next_power_of_two() } else { 0 },
            slm_bytes: required.slm_bytes.next_multiple_of(Argument::SLM_ALIGNMENT),
            ..required
        };
        let container = zebin::Kernel {
            name: &interface.name,
            core_family: self.core_family,
            code: bytes,
            metadata: Metadata {
                environment,
                arguments: &payload.arguments,
                inline_bytes: payload.inline_bytes,
                local_id_bytes: if payload.local_ids > 0 { 3 * payload.local_id_stride } else { 0 },
                entry_with_local_ids: self.entry_with_local_ids,
            },
            lines,
        };
        let slot = |parameter: &Parameter| match parameter {
            Parameter::Scalar(ty) => Slot::Value(ty.bytes() as usize),
            Parameter::GlobalPointer(_) => Slot::Buffer,
            Parameter::LocalPointer => Slot::Local,
        };
        Ok(Binary {
            target,
            signature: interface.parameters.iter().map(slot).collect(),
            work_group: environment.work_group,
            format: Format::Zebin,
            kernel_name: interface.name.clone(),
            bytes: container.write()?,
            instructions: code.iter().filter(|inst| !matches!(inst.opcode, Opcode::Label(_))).count(),
            code_bytes: bytes.len(),
            peak_regs: self.peak_regs,
        })
    }
}

/// Pads the code before its first label so that a thread can start there, and returns the label's offset.
fn align(code: &mut Vec<Inst>, label: Opcode) -> u32 {
    let index = code.iter().position(|inst| inst.opcode == label).expect("the prologue bound it");
    let aligned = index.next_multiple_of(ENTRY_ALIGNMENT / INSTRUCTION_BYTES);
    let nop = Inst { origin: code[index].origin, ..Inst::new(Opcode::Nop, 1, Operand::NULL, []) };
    code.splice(index..index, std::iter::repeat_n(nop, aligned - index));
    (aligned * INSTRUCTION_BYTES) as u32
}

//! Makes a binary of finished code and its interface.

use super::{Assembler, Interface, Payload, RegisterFile, Sources};
use crate::binary::{Binary, Format};
use crate::error::Result;
use crate::xe::isa::{self, INSTRUCTION_BYTES, Illegal, Inst, Opcode, Operand};
use crate::zebin::{self, Argument, Environment, Metadata};

/// A kernel's start address has no low bits, wherever in the code it is. IGC keeps it a multiple of this on Xe3P, and
/// of half as much before.
const ENTRY_ALIGNMENT: usize = 128;

impl Assembler {
    /// The kernel as a zebin. An error about an instruction starts with its place in `sources`.
    pub fn into_binary(
        self,
        interface: &Interface,
        payload: &Payload,
        sources: &Sources,
        listing: Option<&mut String>,
    ) -> Result<Binary> {
        let (target, generation, entry) = (self.target, self.generation, self.entry_with_local_ids);
        let required = interface.environment;
        let environment = Environment {
            dpas: required.dpas || self.code.iter().any(|inst| inst.opcode.systolic_shape().is_some()),
            // The hardware hands out barriers in powers of two.
            barriers: Some(required.barriers.max(self.barriers))
                .filter(|&count| count > 0)
                .map_or(0, u32::next_power_of_two),
            slm_bytes: required.slm_bytes.next_multiple_of(Argument::SLM_ALIGNMENT),
            ..required
        };
        let peak_regs = payload.registers() + self.peak_virtual_registers();
        let mut code = self.finish(RegisterFile { total: environment.registers, reserved: payload.registers() })?;
        let entry = entry.map_or(0, |label| align(&mut code, Opcode::Label(label)));

        let locate = |illegal: Illegal| sources.locate(illegal.origin, illegal.into());
        isa::check(&target, environment.registers, &code).map_err(locate)?;
        if let Some(listing) = listing {
            listing.push_str(&isa::listing(&target, &code));
        }
        let bytes = isa::encode(&target, &code).map_err(locate)?;
        let container = zebin::Kernel {
            name: &interface.name,
            core_family: generation.core_family,
            code: &bytes,
            metadata: Metadata {
                environment,
                arguments: &payload.arguments,
                inline_bytes: payload.inline_bytes,
                local_id_bytes: if payload.local_ids > 0 { 3 * payload.local_id_stride } else { 0 },
                entry_with_local_ids: entry,
            },
            lines: sources.line_table(&code),
        };
        Ok(Binary {
            format: Format::Zebin,
            kernel_name: interface.name.clone(),
            bytes: container.write()?,
            instructions: bytes.len() / INSTRUCTION_BYTES,
            code_bytes: bytes.len(),
            peak_regs,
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

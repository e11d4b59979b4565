//! Legal instructions to bytes, with their labels resolved.
//!
//! Bit positions are nGEN's. Bits that the hardware ignores are set as IGA sets them.

mod compact;
mod gen9;
mod xe;

use super::{Branch, Illegal, Inst, Label, Opcode, form::Form};
use crate::target::compaction::COMPACTED_BIT;
use crate::target::{Encoding, Target};

pub const INSTRUCTION_BYTES: usize = 16;
/// Labels index a table.
const MAX_LABELS: u32 = 1 << 24;
const UNBOUND: u32 = u32::MAX;
/// Where a branch holds its JIP and its UIP, in bytes.
const TARGET_FIELDS: [usize; 2] = [12, 8];

/// What [`super::check`] would refuse is encoded as nonsense.
pub fn encode(target: &Target, code: &[Inst]) -> Result<Vec<u8>, Illegal> {
    let form = super::form_of(target)?;
    link(&form, code, |_, inst| full(&form, inst))
}

/// [`encode`], with 8 bytes for each instruction from `first` on that can have them. Those are marked
/// [`Options::COMPACTED`](super::Options::COMPACTED), and may be changed to others that do the same, provided that the
/// execution mask always has its first `enabled_lanes` set. The code must not jump by numbers of bytes.
pub fn compact(target: &Target, code: &mut [Inst], first: usize, enabled_lanes: u32) -> Result<Vec<u8>, Illegal> {
    let form = super::form_of(target)?;
    let words = compact::words(&form, code, first, enabled_lanes);
    link(&form, code, |index, _| words[index])
}

#[inline(always)]
fn full(form: &Form, inst: &Inst) -> u128 {
    if form.encoding == Encoding::Gen9 { gen9::instruction(form, inst) } else { xe::instruction(form, inst) }
}

fn link(form: &Form, code: &[Inst], bits_of: impl Fn(usize, &Inst) -> u128) -> Result<Vec<u8>, Illegal> {
    let target = form.target;
    let fault =
        |inst: &Inst, rule: &str| Illegal { origin: inst.origin, message: format!("`{}`: {rule}", inst.text(target)) };
    let mut bytes = Vec::with_capacity(code.len() * INSTRUCTION_BYTES);
    let (mut places, mut branches) = (Vec::new(), Vec::new());
    for (index, inst) in code.iter().enumerate() {
        match inst.opcode {
            Opcode::Label(Label(MAX_LABELS..)) => return Err(fault(inst, "there are too many labels")),
            Opcode::Label(Label(number)) => {
                places.resize(places.len().max(number as usize + 1), UNBOUND);
                if std::mem::replace(&mut places[number as usize], bytes.len() as u32) != UNBOUND {
                    return Err(fault(inst, "the label is bound twice"));
                }
                continue;
            }
            Opcode::Jmpi(_) | Opcode::Branch { .. } => branches.push((bytes.len(), inst)),
            _ => {}
        }
        let bits = bits_of(index, inst);
        bytes.extend_from_slice(&bits.to_le_bytes());
        bytes.truncate(bytes.len() - 8 * (bits >> COMPACTED_BIT & 1) as usize);
    }
    for (at, inst) in branches {
        for (label, field) in inst.opcode.labels().into_iter().flatten().zip(TARGET_FIELDS) {
            let place = match places.get(label.0 as usize) {
                _ if label == Label::NEXT => (at + INSTRUCTION_BYTES) as u32,
                Some(&place) if place != UNBOUND => place,
                _ => return Err(fault(inst, &format!("label L{} is not bound", label.0))),
            };
            let offset = place.wrapping_sub(origin_of_offsets(form, inst, at));
            bytes[at + field..at + field + 4].copy_from_slice(&offset.to_le_bytes());
        }
    }
    Ok(bytes)
}

/// Before XeLP, `jmpi` counts from the next instruction.
fn origin_of_offsets(form: &Form, inst: &Inst, at: usize) -> u32 {
    let is_late = form.encoding == Encoding::Gen9 && inst.opcode.branch() == Some(Branch::Jmpi);
    (at + if is_late { INSTRUCTION_BYTES } else { 0 }) as u32
}

/// `value` with its lowest bit at `position`.
#[inline(always)]
fn field(position: u32, value: impl Into<u128>) -> u128 {
    value.into() << position
}

/// A value that is kept in pieces: (its lowest bit, width, position in the instruction).
#[inline(always)]
fn scatter<const N: usize>(value: impl Into<u64>, pieces: [(u32, u32, u32); N]) -> u128 {
    let value = value.into();
    pieces.into_iter().fold(0, |all, (low, width, position)| all | field(position, value >> low & ((1 << width) - 1)))
}

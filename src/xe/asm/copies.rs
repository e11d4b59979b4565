//! Removes moves of bits that have one reader or one writer nearby: that instruction takes the move's other operand.
//!
//! Each IR operation is lowered alone, into registers of its own, which leaves many such moves. The pass runs before
//! allocation, where a virtual register's few uses are all known.

use super::Assembler;
use crate::xe::isa::{File, Inst, Opcode, Opcode::*, Operand, Options};
use std::ops::Range;

/// A register that is named more often is a tile, and is not worth the search.
const MOST_USES: usize = 8;
/// In instructions, from a move to its reader or writer.
const FARTHEST: usize = 24;

/// An instruction's position, and 0 for its destination or one more than a source's index.
type Use = (u32, u8);

#[derive(Clone, Copy, Default)]
struct Uses {
    count: u8,
    all: [Use; MOST_USES],
}

struct Pass<'a> {
    asm: &'a mut Assembler,
    uses: Vec<Uses>,
}

/// Stands in for a removed move until the end.
const GONE: Opcode = Illegal;

pub(super) fn remove(asm: &mut Assembler) {
    let mut uses = vec![Uses::default(); asm.virtual_bytes.len()];
    for (position, inst) in (0..).zip(&asm.code) {
        for (slot, operand) in (0..).zip(inst.operands()).filter(|(_, operand)| operand.file == File::Virtual) {
            let uses = &mut uses[operand.virtual_number()];
            uses.all[usize::from(uses.count) % MOST_USES] = (position, slot);
            uses.count = uses.count.saturating_add(1);
        }
        inst.opcode.virtual_scales().for_each(|number| uses[number].count = u8::MAX);
    }
    let (mut pass, mut has_gaps) = (Pass { asm, uses }, false);
    for position in 0..pass.asm.code.len() {
        if is_copy(&pass.asm.code[position]) && (pass.fold(position, 0) || pass.fold(position, 1)) {
            pass.asm.code[position] = Inst::new(GONE, 1, Operand::NULL, []);
            has_gaps = true;
        }
    }
    if has_gaps {
        asm.code.retain(|inst| inst.opcode != GONE);
    }
}

fn is_linear(operand: &Operand) -> bool {
    matches!(operand.file, File::Virtual | File::Grf) && operand.width == 0
}

fn is_copy(inst: &Inst) -> bool {
    let (dst, src) = (&inst.dst, &inst.src[0]);
    inst.opcode == Mov
        && (dst.ty == src.ty || dst.ty.bytes() == src.ty.bytes() && !dst.ty.is_float() && !src.ty.is_float())
        && is_linear(dst)
        && is_linear(src)
        && !(inst.saturate || inst.masked || inst.predicate.is_some() || inst.writes_flag() || src.has_modifier())
        && inst.options == Options::empty()
}

/// Whether each lane reads and writes only its own elements, wherever those lie.
fn is_lanewise(inst: &Inst) -> bool {
    matches!(inst.opcode, Mov | Add | Add3 | Mul | Mad | Shl | Shr | Asr | And | Or | Xor | Not | Sel | Cmp | Rnde)
        && inst.options == Options::empty()
        && inst.operands().iter().all(|operand| !operand.file.is_architectural())
}

fn is_same_register(a: &Operand, b: &Operand) -> bool {
    (a.file, a.virtual_number()) == (b.file, b.virtual_number())
}

fn overlap(a: &Range<u32>, b: &Range<u32>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Pass<'_> {
    fn bytes(&self, inst: &Inst, slot: usize) -> Range<u32> {
        let start = inst.operands()[slot].offset();
        start..start + inst.extents(self.asm.generation.grf_bytes)[slot]
    }

    /// Whether one of the first `slots` operands of `inst` covers some of these bytes of `register`.
    fn touches(&self, inst: &Inst, slots: usize, register: &Operand, bytes: &Range<u32>) -> bool {
        (0..slots)
            .any(|slot| is_same_register(inst.operands()[slot], register) && overlap(&self.bytes(inst, slot), bytes))
    }

    /// The only other use of the bytes of the move's operand in `slot`.
    fn partner(&self, position: usize, slot: usize) -> Option<Use> {
        let copy = &self.asm.code[position];
        let operand = copy.operands()[slot];
        let uses = self.uses.get(operand.virtual_number()).filter(|_| operand.file == File::Virtual)?;
        let (all, bytes) = (uses.all.get(..uses.count.into())?, self.bytes(copy, slot));
        let mut others = all.iter().filter(|&&(at, other_slot)| {
            let other = &self.asm.code[at as usize];
            (at, other_slot) != (position as u32, slot as u8)
                && is_same_register(other.operands()[usize::from(other_slot)], operand)
                && overlap(&self.bytes(other, other_slot.into()), &bytes)
        });
        others.next().copied().filter(|_| others.next().is_none())
    }

    /// Does without the register that the move has in `slot`: its destination, for a later reader, or its source.
    fn fold(&mut self, position: usize, slot: usize) -> bool {
        let Some((at, their_slot)) = self.partner(position, slot) else { return false };
        let (at, their_slot, is_forward) = (at as usize, usize::from(their_slot), slot == 0);
        let (copy, mut other) = (&self.asm.code[position], self.asm.code[at]);
        let is_in_order = if is_forward { at > position && their_slot > 0 } else { at < position && their_slot == 0 };
        if !is_in_order || at.abs_diff(position) > FARTHEST || !is_lanewise(&other) {
            return false;
        }
        let (dropped, kept, theirs) =
            (copy.operands()[slot], *copy.operands()[1 - slot], *other.operands()[their_slot]);
        let is_single = copy.lanes == 1 && (other.lanes == 1 || is_forward && theirs.stride == 0);
        let is_same_region = is_linear(&theirs)
            && (theirs.offset(), theirs.ty.bytes()) == (dropped.offset(), dropped.ty.bytes())
            && (is_single || (other.lanes, theirs.stride) == (copy.lanes, dropped.stride));
        let writes_all = !other.masked && (other.predicate.is_none() || other.opcode == Sel);
        if !is_same_region || !(is_forward || writes_all) || !self.fits_anywhere(&kept, &other, is_forward, is_single) {
            return false;
        }

        // In between, a source must not change, and a destination must not be named at all.
        let (bytes, named) = (self.bytes(copy, 1 - slot), if is_forward { 1 } else { 4 });
        let is_obstacle = |inst: &Inst| {
            let is_flow = inst.opcode.is_control() || matches!(inst.opcode, Bdpas { .. });
            is_flow || self.touches(inst, named, &kept, &bytes)
        };
        if self.asm.code[at.min(position) + 1..at.max(position)].iter().any(is_obstacle) || is_obstacle(&other) {
            return false;
        }
        let stride = if is_single { theirs.stride } else { kept.stride };
        let new = Operand { file: kept.file, bits: kept.bits, stride, ..theirs };
        *(if is_forward { &mut other.src[their_slot - 1] } else { &mut other.dst }) = new;
        if !self.asm.is_legal(&other) {
            return false;
        }
        self.asm.code[at] = other;
        if kept.file == File::Virtual {
            let old = (position as u32, 1 - slot as u8);
            let uses = self.uses[kept.virtual_number()].all.iter_mut().find(|it| **it == old);
            uses.into_iter().for_each(|it| *it = (at as u32, their_slot as u8));
        }
        true
    }

    /// A scalar register has no place yet, so the legality check cannot judge what depends on it.
    fn fits_anywhere(&self, kept: &Operand, other: &Inst, is_source: bool, is_single: bool) -> bool {
        let size = if kept.file == File::Virtual { self.asm.virtual_bytes[kept.virtual_number()] } else { u32::MAX };
        if size >= self.asm.generation.grf_bytes {
            return true;
        }
        let sources = other.sources();
        match is_source {
            true => is_single || kept.stride == 0,
            false => is_single && sources.len() < 3 && sources.iter().all(|source| source.ty.bytes() <= size),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{Arch, Target};
    use crate::xe::isa::Type;

    /// Each step is an opcode, and the numbers of its destination and sources. Returns those that are left.
    fn left(steps: &[(Opcode, usize, &[usize])]) -> Vec<(usize, usize)> {
        let target = Target::new(Arch::Xe2);
        let mut asm = Assembler::new(&target, target.xe().unwrap());
        let registers = [(); 5].map(|()| asm.vector(Type::D, 16));
        for &(opcode, dst, sources) in steps {
            let mut inst = Inst::new(opcode, 16, registers[dst], []);
            inst.src.iter_mut().zip(sources).for_each(|(source, &index)| *source = registers[index]);
            asm.push(inst);
        }
        remove(&mut asm);
        asm.code.iter().map(|inst| (inst.dst.virtual_number(), inst.src[0].virtual_number())).collect()
    }

    #[test]
    fn a_move_is_folded_into_its_only_reader_or_writer() {
        assert_eq!(left(&[(Mov, 1, &[0]), (Mov, 2, &[1]), (Add, 3, &[2, 0])]), [(3, 0)]);
        assert_eq!(left(&[(Add, 1, &[0, 0]), (Mov, 2, &[1]), (Add, 3, &[2, 2])]), [(2, 0), (3, 2)]);
    }

    #[test]
    fn a_move_stays_if_its_other_operand_is_used_in_between() {
        assert_eq!(left(&[(Mov, 1, &[0]), (Add, 0, &[4, 4]), (Add, 3, &[1, 0])]).len(), 3);
        assert_eq!(left(&[(Add, 1, &[0, 0]), (Add, 3, &[2, 2]), (Mov, 2, &[1]), (Add, 4, &[2, 2])]).len(), 4);
    }
}

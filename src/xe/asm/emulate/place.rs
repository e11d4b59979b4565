//! Makes an instruction's regions legal, by splitting it or by moving its operands through temporaries.
//!
//! It knows no region rule but the span of two registers: it proposes, and the legality check decides.

use super::{Emulator, instead, is_direct, is_selective, is_uniform, modified_as, part, unmodified};
use crate::target::Arch;
use crate::xe::isa::{File, Inst, Opcode, Operand, Type};

/// From Xe2 an instruction's place in the mask is a multiple of this.
const CHANNEL_GRANULE: u32 = 8;

/// Where operands are moved to.
#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// Sources line up with the destination.
    Destination,
    /// All start a register, each lane as wide as the widest type and at least this many bytes.
    Spread(u32),
    Packed,
}

impl Emulator<'_> {
    /// Emits an instruction whose opcode and types the target has.
    pub(super) fn place(&mut self, mut inst: Inst) {
        let lanes = u32::from(inst.lanes);
        let wider = |a: Type, b: Type| if b.bytes() > a.bytes() { b } else { a };
        let widest_source = inst.sources().iter().fold(inst.src[0].ty, |ty, source| wider(ty, source.ty));
        if inst.dst.file == File::Null {
            inst.dst = Operand::NULL.typed(widest_source);
        }
        // A scalar register has no place yet, and before XeHP three sources cannot write to every one.
        let is_unplaced = inst.dst.file == File::Virtual
            && self.asm.virtual_bytes[inst.dst.virtual_number()] < self.asm.generation.grf_bytes;
        if is_unplaced && inst.sources().len() == 3 && matches!(self.asm.target.arch, Arch::Gen11 | Arch::XeLp) {
            let dst = self.temporary(inst.dst.ty, 1);
            if is_selective(&inst) {
                self.copy(1, dst, inst.dst);
            }
            self.place(Inst { dst, ..inst });
            return self.copy(1, inst.dst, dst);
        }
        let widest = wider(inst.dst.ty, widest_source);
        if lanes == 1 && is_direct(&inst.dst) {
            inst.dst = inst.dst.strided((widest.bytes() / inst.dst.ty.bytes()).min(4));
        }
        let can_halve = lanes > if is_selective(&inst) { CHANNEL_GRANULE } else { 1 };
        if can_halve && self.straddles(&inst) {
            return self.in_parts(lanes, lanes / 2, &inst, Self::place);
        }
        let Some(broken) = self.asm.broken_rule(&inst) else { return self.asm.push(inst) };
        let is_copy = inst.opcode == Opcode::Mov
            && !inst.dst.ty.is_float()
            && inst.src[0].ty == inst.dst.ty
            && !(inst.saturate || inst.src[0].has_modifier() || is_selective(&inst));
        let halves_suffice = can_halve && (lanes == 2 || lanes >= 16 && self.asm.is_legal(&part(&inst, 0, lanes / 2)));
        let is_done = match (halves_suffice, is_copy) {
            (true, _) => false,
            (_, true) => self.copy_in_two_steps(&inst),
            _ => self.relocate(&inst, widest),
        };
        match (is_done, can_halve) {
            (true, _) => {}
            (_, true) => self.in_parts(lanes, lanes / 2, &inst, Self::place),
            _ => self.refuse(broken),
        }
    }

    /// Whether an operand passes the end of its register, other than to fill two evenly.
    fn straddles(&self, inst: &Inst) -> bool {
        let (grf_bytes, lanes) = (self.asm.generation.grf_bytes, u32::from(inst.lanes));
        std::iter::once(&inst.dst).chain(inst.sources()).any(|operand| {
            let (start, stride) = (operand.offset() & (grf_bytes - 1), operand.stride_bytes());
            let room = if start < stride { 2 * grf_bytes } else { grf_bytes };
            is_direct(operand) && start + operand.span_bytes(lanes) > room
        })
    }

    /// Moves bits in all lanes.
    fn copy(&mut self, lanes: u8, dst: Operand, source: Operand) {
        let raw = dst.ty.raw();
        self.emit(Inst::new(Opcode::Mov, lanes.into(), dst.typed(raw), [unmodified(source).typed(raw)]));
    }

    fn copy_in_two_steps(&mut self, inst: &Inst) -> bool {
        let (dst, source) = (inst.dst, inst.src[0]);
        if dst.ty.bytes() == 8 {
            self.copy_halves(inst);
            return true;
        }
        if !matches!(dst.stride_bytes(), 1 | 2) || inst.lanes < 4 || !is_direct(&dst) {
            return false;
        }
        // Packing works from dwords at the place in their register that matches the destination's.
        let first = dst.offset() / dst.stride_bytes() % (self.asm.generation.grf_bytes / 4);
        let spread = self.asm.vector(Type::UD, first + u32::from(inst.lanes)).at(first).piece(dst.ty, 0);
        let pack = instead(inst, Opcode::Mov, [spread]);
        let works = self.asm.is_legal(&pack);
        if works {
            self.copy(inst.lanes, spread, source);
            self.asm.push(pack);
        }
        works
    }

    /// Moves the fewest operands that make the instruction legal, if any do.
    pub(super) fn relocate(&mut self, inst: &Inst, widest: Type) -> bool {
        let has_scalars = inst.sources().iter().any(|source| is_uniform(source, inst.lanes.into()));
        for moves_scalars in [false, true].into_iter().take(1 + usize::from(has_scalars)) {
            for home in [Home::Destination, Home::Spread(4), Home::Spread(2), Home::Packed] {
                let Some(moved) = self.moved(inst, widest, home, moves_scalars) else { continue };
                if self.asm.is_legal(&moved) {
                    self.emit_moved(inst, moved);
                    return true;
                }
            }
        }
        false
    }

    fn moved(&mut self, inst: &Inst, widest: Type, home: Home, moves_scalars: bool) -> Option<Inst> {
        let (lanes, grf_bytes) = (u32::from(inst.lanes), self.asm.generation.grf_bytes);
        let (start, stride_bytes) = match home {
            Home::Destination
                if inst.dst.stride_bytes() < widest.bytes() || !inst.dst.offset().is_multiple_of(widest.bytes()) =>
            {
                return None;
            }
            Home::Destination => (inst.dst.offset() % grf_bytes, inst.dst.stride_bytes()),
            Home::Spread(least) => (0, widest.bytes().max(least)),
            Home::Packed => (0, 0),
        };
        let mut at_home = |operand: Operand| {
            let stride = (stride_bytes / operand.ty.bytes()).max(1);
            if is_direct(&operand)
                && operand.offset() % grf_bytes == start
                && (operand.width, u32::from(operand.stride)) == (0, stride)
            {
                return operand;
            }
            let first = start / operand.ty.bytes();
            modified_as(self.asm.vector(operand.ty, first + lanes * stride).at(first).strided(stride), &operand)
        };
        let mut moved = *inst;
        if home != Home::Destination && inst.dst.file != File::Null {
            moved.dst = at_home(inst.dst);
        }
        for (source, new) in inst.sources().iter().zip(&mut moved.src) {
            if !is_uniform(source, lanes) {
                *new = at_home(*source);
            }
        }
        for (source, new) in inst.sources().iter().zip(&mut moved.src) {
            if is_uniform(source, lanes) && moves_scalars {
                *new = modified_as(self.temporary(source.ty, 1), source);
            }
        }
        Some(moved)
    }

    fn emit_moved(&mut self, inst: &Inst, moved: Inst) {
        for (source, new) in inst.sources().iter().zip(moved.src).filter(|(source, new)| *source != new) {
            self.copy(if new.stride == 0 { 1 } else { inst.lanes }, unmodified(new), *source);
        }
        if moved.dst == inst.dst {
            return self.asm.push(moved);
        }
        if is_selective(inst) {
            let raw = inst.dst.ty.raw();
            let back = instead(inst, Opcode::Mov, [moved.dst.typed(raw)]);
            let predicate = inst.predicate.filter(|_| inst.opcode != Opcode::Sel);
            let back = Inst { dst: inst.dst.typed(raw), predicate, condition: None, saturate: false, ..back };
            let changes_predicate = predicate.is_some() && inst.writes_flag();
            if !changes_predicate && (raw != Type::UQ || self.has_int64()) && self.asm.is_legal(&back) {
                self.asm.push(moved);
                return self.asm.push(back);
            }
            // The copy back takes all lanes, so the disabled ones must hold what the destination did.
            self.copy(inst.lanes, moved.dst, inst.dst);
        }
        self.asm.push(moved);
        self.copy(inst.lanes, inst.dst, moved.dst);
    }
}

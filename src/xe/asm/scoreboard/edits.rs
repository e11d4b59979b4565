//! Changes to the code that are gathered during a walk, and made at its end in one sweep.

use super::in_order::Distance;
use super::tokens::TokenWaits;
use crate::xe::isa::{Inst, Opcode, Operand, Swsb, SyncKind, TokenUse, Type};

/// What must hold before an instruction, or a chain, starts.
#[derive(Clone, Copy, Default)]
pub(super) struct Waits {
    pub distance: Distance,
    pub tokens: TokenWaits,
}

/// A `sync` to put before the instruction at `index`.
#[derive(Clone, Copy)]
pub(super) struct Sync {
    pub index: usize,
    kind: SyncKind,
    tokens: u32,
    swsb: Swsb,
}

/// Appends the syncs that wait for all of `waits`.
pub(super) fn push_syncs(syncs: &mut Vec<Sync>, index: usize, waits: Waits) {
    let Waits { mut distance, tokens: TokenWaits { written, read } } = waits;
    for (tokens, kind, usage) in
        [(written, SyncKind::AllWritten, TokenUse::Written), (read, SyncKind::AllRead, TokenUse::Read)]
    {
        if tokens.is_power_of_two() && distance.is_none() {
            let swsb = Swsb { distance: None, token: Some((tokens.ilog2() as u8, usage)) };
            syncs.push(Sync { index, kind: SyncKind::Nop, tokens: 0, swsb });
        } else if tokens != 0 {
            syncs.push(Sync { index, kind, tokens, swsb: Swsb { distance: distance.take(), token: None } });
        }
    }
    if distance.is_some() {
        syncs.push(Sync { index, kind: SyncKind::Nop, tokens: 0, swsb: Swsb { distance, token: None } });
    }
}

impl Sync {
    pub fn instruction(&self) -> Inst {
        let is_masked = !matches!(self.tokens, 0 | u32::MAX);
        let mask = if is_masked { Operand::immediate(Type::UD, self.tokens.into()) } else { Operand::NULL };
        Inst { swsb: self.swsb, ..Inst::new(Opcode::Sync(self.kind), 1, Operand::NULL, [mask]) }
    }
}

/// Puts each new instruction before the one at its index, whose origin it takes. The indices must not decrease.
pub fn insert(code: &mut Vec<Inst>, new: impl DoubleEndedIterator<Item = (usize, Inst)> + ExactSizeIterator) {
    let (mut end, count) = (code.len(), new.len());
    code.resize(end + count, Inst::new(Opcode::Nop, 1, Operand::NULL, []));
    for (earlier, (index, inst)) in new.enumerate().rev() {
        code.copy_within(index..end, index + earlier + 1);
        code[index + earlier] = Inst { origin: code[index + earlier + 1].origin, ..inst };
        end = index;
    }
}

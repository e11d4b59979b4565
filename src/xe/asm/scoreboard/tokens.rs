//! Dependencies on sends and DPAS, which finish out of order and are waited for by token.

use crate::target::XeGeneration;
use crate::xe::isa::{Inst, Opcode};
use std::ops::Range;

const MAX_REGISTERS: usize = 256;

/// Masks of tokens.
#[derive(Clone, Copy, Default)]
pub(super) struct TokenWaits {
    /// Their holders must have finished.
    pub written: u32,
    /// Their holders must have read their sources.
    pub read: u32,
}

/// Gives tokens out in rotation. A DPAS takes that of the last one on its accumulator, which it waits for anyway.
pub(super) fn assign(code: &[Inst], count: u32, grf_bytes: u32) -> Vec<Option<u8>> {
    let mut rotation = (0..count as u8).cycle();
    let mut by_accumulator = [None; MAX_REGISTERS];
    let token = |inst: &Inst| match inst.opcode {
        Opcode::Send(_) => rotation.next(),
        Opcode::Dpas { .. } if !inst.atomic => {
            let token = &mut by_accumulator[(inst.dst.offset() / grf_bytes) as usize % MAX_REGISTERS];
            *token = token.or_else(|| rotation.next());
            *token
        }
        _ => None,
    };
    code.iter().map(token).collect()
}

/// The tokens that may be outstanding at a point of the program.
#[derive(Clone)]
pub(super) struct Pending {
    /// For each register, the tokens whose last holder writes it, and reads it.
    writers: [u32; MAX_REGISTERS],
    readers: [u32; MAX_REGISTERS],
    /// Those not known to have finished, and not known to have read their sources.
    unfinished: TokenWaits,
    held_by_sends: u32,
    held_by_loads: u32,
    grf_shift: u32,
    has_send_read_erratum: bool,
}

impl Pending {
    pub fn new(generation: &XeGeneration) -> Self {
        Self {
            writers: [0; MAX_REGISTERS],
            readers: [0; MAX_REGISTERS],
            unfinished: TokenWaits::default(),
            held_by_sends: 0,
            held_by_loads: 0,
            grf_shift: generation.grf_bytes.ilog2(),
            has_send_read_erratum: generation.has_send_read_erratum,
        }
    }

    /// An operand past the file is the legality check's to report.
    fn registers(&self, bytes: &Range<u32>) -> Range<usize> {
        let end = (((bytes.end + (1 << self.grf_shift) - 1) >> self.grf_shift) as usize).min(MAX_REGISTERS);
        ((bytes.start >> self.grf_shift) as usize).min(end)..end
    }

    /// Adds what `other` has pending, and tells whether that was anything new.
    pub fn merge(&mut self, other: &Self) -> bool {
        let mut new = 0;
        let mut merge = |mine: &mut u32, keep: u32, theirs: u32| {
            new |= theirs & !(*mine & keep);
            *mine = *mine & keep | theirs;
        };
        let (mine, theirs) = (self.unfinished, other.unfinished);
        for register in 0..MAX_REGISTERS {
            merge(&mut self.writers[register], mine.written, other.writers[register] & theirs.written);
            merge(&mut self.readers[register], mine.read, other.readers[register] & theirs.read);
        }
        merge(&mut self.held_by_sends, mine.written, other.held_by_sends & theirs.written);
        merge(&mut self.held_by_loads, mine.written, other.held_by_loads & theirs.written);
        merge(&mut self.unfinished.written, u32::MAX, theirs.written);
        merge(&mut self.unfinished.read, u32::MAX, theirs.read);
        new != 0
    }

    pub fn find(&self, inst: &Inst, footprints: &[Range<u32>; 4], waits: &mut TokenWaits) {
        if self.unfinished.written == 0 {
            return;
        }
        let any = |table: &[u32], bytes| table[self.registers(bytes)].iter().fold(0, |all, tokens| all | tokens);
        let mut written = footprints.iter().fold(0, |all, bytes| all | any(&self.writers, bytes));
        let read = any(&self.readers, &footprints[0]) & self.unfinished.read;
        if self.has_send_read_erratum {
            written |= read & self.held_by_sends;
        }
        // The registers of a thread that has ended may be another's by the time a load arrives.
        if matches!(inst.opcode, Opcode::Send(message) if message.ends_thread) {
            written |= self.held_by_loads;
        }
        waits.written |= written & self.unfinished.written;
        waits.read |= read;
    }

    /// Notes that `chain` has waited and started, and returns the waits that must be spelled out.
    pub fn issue(&mut self, chain: &[Inst], token: Option<u8>, waits: TokenWaits) -> TokenWaits {
        let own = token.map_or(0, |token| 1 << token);
        // Setting a token waits for its last holder. But a chain must not stall midway, and a send whose lanes are
        // all off is dropped without waiting.
        let sets_at_once = chain.len() == 1 && chain[0].predicate.is_none();
        let finished = waits.written | own & self.unfinished.written;
        let spelled =
            TokenWaits { written: if sets_at_once { finished & !own } else { finished }, read: waits.read & !finished };
        self.unfinished.written = self.unfinished.written & !finished | own;
        self.unfinished.read = self.unfinished.read & !(finished | waits.read) | own;
        if own == 0 {
            return spelled;
        }

        self.writers.iter_mut().chain(&mut self.readers).for_each(|tokens| *tokens &= !own);
        for link in chain {
            let [written, read @ ..] = link.footprints(1 << self.grf_shift).map(|bytes| self.registers(&bytes));
            self.writers[written].iter_mut().for_each(|tokens| *tokens |= own);
            read.into_iter().for_each(|registers| self.readers[registers].iter_mut().for_each(|tokens| *tokens |= own));
        }
        let (is_send, is_load) = match chain[0].opcode {
            Opcode::Send(message) => (true, message.dst_registers > 0),
            _ => (false, false),
        };
        self.held_by_sends = self.held_by_sends & !own | if is_send { own } else { 0 };
        self.held_by_loads = self.held_by_loads & !own | if is_load { own } else { 0 };
        spelled
    }
}

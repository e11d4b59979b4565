//! Reorders straight code, so that a thread has other work while it waits for a result.
//!
//! It runs after allocation, so it cannot need more registers. In the order of the code, each instruction takes the
//! first free cycles at which its operands are ready, and the code is then sorted by those. Messages keep their order.

use crate::xe::isa::{ArfSet, File, Inst, Opcode, Options};
use std::ops::Range;

// In cycles, from IGC's `LatencyTable.h`. They steer the order, and no result depends on them.
const ALU_LATENCY: u32 = 10;
const MATH_LATENCY: u32 = 17;
const FLAG_LATENCY: u32 = 16;
const ACCUMULATOR_LATENCY: u32 = 6;
const LOAD_LATENCY: u32 = 200;
const PAYLOAD_LATENCY: u32 = 8;

/// The flags and accumulators, which are the low bits of an [`ArfSet`].
const ARF_UNITS: usize = 16;
/// So many multiply-adds in a row are a product of tiles, whose order is already the best.
const PRODUCT_RUN: usize = 16;

/// How the register file is laid out, in bytes.
pub(super) struct Areas {
    pub grf_bytes: u32,
    pub payload_end: u32,
    /// Up to here each dword is followed by itself, and from here each register.
    pub scalars_end: u32,
    pub end: u32,
}

#[derive(Clone, Copy, Default)]
struct Unit {
    /// The first cycles at which it can be read, and written.
    readable: u32,
    writable: u32,
    /// A load may still be on its way to it, perhaps from the iteration before.
    is_loaded: bool,
}

struct Timetable<'a> {
    areas: &'a Areas,
    units: Vec<Unit>,
    /// A bit for each cycle.
    taken: Vec<u64>,
    /// All cycles before this are taken or past.
    first_free: u32,
    end: u32,
    after_last_message: u32,
}

pub(super) fn reorder(code: &mut [Inst], areas: &Areas) {
    let mut table =
        Timetable { areas, units: Vec::new(), taken: Vec::new(), first_free: 0, end: 0, after_last_message: 0 };
    table.units = vec![Unit::default(); table.units_of(&(0..areas.end)).end];
    for inst in
        code.iter().filter(|inst| matches!(inst.opcode, Opcode::Send(_)) && inst.dst.offset() >= areas.payload_end)
    {
        let units = table.units_of(&inst.footprints(areas.grf_bytes)[0]);
        table.units[units].iter_mut().for_each(|unit| unit.is_loaded = true);
    }

    let (mut order, mut index) = (Vec::new(), 0);
    while index < code.len() {
        let fixed = fixed_run(&code[index..]);
        if fixed == 0 {
            order.push((table.place(&code[index]), order.len() as u32));
            index += 1;
            continue;
        }
        permute(&mut code[index - order.len()..index], &mut order);
        table.first_free = table.end;
        index += fixed;
    }
    permute(&mut code[index - order.len()..], &mut order);
}

/// How many instructions at the start of `code` stay where they are, with nothing moving past them.
fn fixed_run(code: &[Inst]) -> usize {
    use Opcode::*;
    let inst = &code[0];
    let is_plain = |file| matches!(file, File::Null | File::Grf | File::Immediate | File::Accumulator | File::Flag);
    let can_move = match inst.opcode {
        Mad | Dp4a => {
            let is_like = |other: &&Inst| other.opcode == inst.opcode && other.dst == other.src[0];
            let run = code.iter().take_while(is_like).count();
            if run >= PRODUCT_RUN {
                return run;
            }
            true
        }
        Send(message) => !message.ends_thread && message.indirect == [None; 2],
        Sync(_) | Wait | Nop | Illegal | Label(_) | Jmpi(_) | Jump(_) | Branch { .. } => false,
        // What writes nothing is there to wait.
        opcode => opcode.systolic_shape().is_none() && (inst.dst.file != File::Null || inst.writes_flag()),
    };
    let is_ordinary = (inst.options - Options::ACCUMULATOR_WRITE).is_empty()
        && !inst.atomic
        && is_plain(inst.dst.file)
        && inst.src.iter().all(|source| is_plain(source.file));
    usize::from(!(can_move && is_ordinary))
}

/// Sorts `code` by `order`, which has each instruction's cycle and index, and is left empty.
fn permute(code: &mut [Inst], order: &mut Vec<(u32, u32)>) {
    order.sort_unstable();
    for start in 0..order.len() {
        if order[start].1 as usize == start {
            continue;
        }
        let (first, mut to) = (code[start], start);
        loop {
            let from = std::mem::replace(&mut order[to].1, to as u32) as usize;
            if from == start {
                break code[to] = first;
            }
            (code[to], to) = (code[from], from);
        }
    }
    order.clear();
}

fn arf_units(set: ArfSet) -> Range<usize> {
    let bits = set.bits() as u16;
    if bits == 0 { 0..0 } else { bits.trailing_zeros() as usize..bits.ilog2() as usize + 1 }
}

impl Timetable<'_> {
    #[inline(always)]
    fn units_of(&self, bytes: &Range<u32>) -> Range<usize> {
        let &Areas { grf_bytes, scalars_end, .. } = self.areas;
        let unit = |byte: u32| {
            let registers = byte.saturating_sub(scalars_end) >> grf_bytes.trailing_zeros();
            ARF_UNITS + (byte.min(scalars_end) / 4 + registers) as usize
        };
        if bytes.is_empty() { 0..0 } else { unit(bytes.start)..unit(bytes.end.min(self.areas.end) - 1) + 1 }
    }

    /// Gives the instruction its cycle.
    fn place(&mut self, inst: &Inst) -> u32 {
        let (grf_bytes, is_message) = (self.areas.grf_bytes, matches!(inst.opcode, Opcode::Send(_)));
        let (footprints, arf) = (inst.footprints(grf_bytes), inst.arf_uses(grf_bytes));
        let [written, first, second, third] = footprints.each_ref().map(|bytes| self.units_of(bytes));
        let [[read_flags, read_sums], [written_flags, written_sums]] =
            [arf.reads, arf.writes].map(|set| [ArfSet::FLAGS, ArfSet::ACCUMULATORS].map(|file| arf_units(set & file)));
        let reads = [first, second, third, read_flags, read_sums];
        let issue = u32::from(inst.lanes).div_ceil(8).max(1);
        let latency = match inst.opcode {
            Opcode::Send(_) => LOAD_LATENCY,
            Opcode::Math(_) => MATH_LATENCY,
            _ if inst.dst.file == File::Accumulator => ACCUMULATOR_LATENCY,
            _ => ALU_LATENCY,
        };
        let writes = [(written, latency), (written_flags, FLAG_LATENCY), (written_sums, latency)];

        let (mut ready, mut follows_messages) = (self.first_free, is_message);
        for unit in reads.iter().flat_map(|units| &self.units[units.clone()]) {
            // To wait for a load before the next is sent would leave fewer on their way.
            (ready, follows_messages) = (ready.max(unit.readable), follows_messages | unit.is_loaded);
        }
        for (units, _) in &writes {
            ready = self.units[units.clone()].iter().fold(ready, |ready, unit| ready.max(unit.writable));
        }
        let cycle = self.take(if follows_messages { ready.max(self.after_last_message) } else { ready }, issue);

        let read_by = cycle + if is_message { issue + PAYLOAD_LATENCY } else { 1 };
        for units in reads {
            self.units[units].iter_mut().for_each(|unit| unit.writable = unit.writable.max(read_by));
        }
        let is_loaded = is_message && footprints[0].start >= self.areas.payload_end;
        for (units, latency) in writes {
            let readable = cycle + latency + issue - 1;
            for unit in &mut self.units[units] {
                // The instruction may write only a part of it.
                let writable = if is_message { readable } else { cycle + 1 };
                *unit = Unit { readable: unit.readable.max(readable), writable, is_loaded };
            }
        }
        if is_message {
            self.after_last_message = cycle + 1;
        }
        cycle
    }

    /// Takes the first `count` free cycles from `ready` on, and returns the first.
    fn take(&mut self, ready: u32, count: u32) -> u32 {
        let first = self.free_from(ready);
        let mut cycle = first;
        for _ in 0..count {
            self.taken[cycle as usize / 64] |= 1 << (cycle % 64);
            self.end = self.end.max(cycle + 1);
            cycle = self.free_from(cycle + 1);
        }
        if ready == self.first_free {
            self.first_free = cycle;
        }
        first
    }

    fn free_from(&mut self, mut cycle: u32) -> u32 {
        loop {
            let (word, bit) = (cycle as usize / 64, cycle % 64);
            if word >= self.taken.len() {
                self.taken.resize(2 * word + 16, 0);
            }
            let skipped = (self.taken[word] >> bit).trailing_ones();
            cycle += skipped;
            if bit + skipped < 64 {
                return cycle;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::xe::isa::{Label, Operand, Type};

    /// Each `(dst, src)` adds to a scalar, and `None` is a label. Returns the instructions' indices in their new order.
    fn order(steps: &[Option<(u32, u32)>]) -> Vec<u32> {
        let dword = |index: u32| Operand::grf(Type::D, 64 + 4 * index).strided(0);
        let inst = |(origin, step): (u32, &Option<(u32, u32)>)| match *step {
            Some((dst, src)) => {
                Inst { origin, ..Inst::new(Opcode::Add, 1, dword(dst), [dword(src), Operand::number(1)]) }
            }
            None => Inst { origin, ..Inst::new(Opcode::Label(Label(0)), 1, Operand::NULL, []) },
        };
        let mut code: Vec<Inst> = (0..).zip(steps).map(inst).collect();
        reorder(&mut code, &Areas { grf_bytes: 64, payload_end: 64, scalars_end: 128, end: 8192 });
        code.iter().map(|inst| inst.origin).collect()
    }

    #[test]
    fn two_chains_are_interleaved() {
        assert_eq!(order(&[Some((1, 0)), Some((2, 1)), Some((4, 3)), Some((5, 4))]), [0, 2, 1, 3]);
    }

    #[test]
    fn a_write_stays_after_the_last_read_and_nothing_passes_a_label() {
        assert_eq!(order(&[Some((1, 0)), Some((2, 1)), Some((1, 3))]), [0, 1, 2]);
        assert_eq!(order(&[Some((1, 0)), Some((2, 1)), None, Some((4, 3))]), [0, 1, 2, 3]);
    }
}

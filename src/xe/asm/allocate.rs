//! Places virtual registers: linear scan over a bit set, with no spilling.
//!
//! Scalars are packed into the registers after the payload. Vectors that live through a loop go next, from the top down
//! and tightly, so that nothing short-lived can split the space they need. Temporaries rotate through what is left, so
//! that a new one seldom waits for the last reader of an old one.
//!
//! In a kernel that names its own registers, each virtual one takes whole registers that the kernel has no use for.

use super::register_set::RegisterSet;
use super::{RegisterFile, Sources};
use crate::error::{Error, Result};
use crate::xe::isa::{File, Inst, Opcode};
use std::{cmp::Reverse, collections::BinaryHeap};

/// What a kernel's own allocator held while the virtual registers from `first_virtual` on were made.
pub(super) struct Spared {
    pub first_virtual: usize,
    pub held: RegisterSet,
    pub ever_held: RegisterSet,
}

/// A virtual register, and the instructions that it lives through.
#[derive(Clone, Copy)]
struct Life {
    number: u32,
    first: u32,
    last: u32,
    spans_loop: bool,
    /// In the units of its set: registers, or the dwords of the scalars' registers.
    size: u32,
}

/// The most registers that are live at once, with scalars packed.
pub(super) fn peak(code: &[Inst], virtual_bytes: &[u32], labels: u32, grf_bytes: u32) -> u32 {
    if virtual_bytes.is_empty() {
        return 0;
    }
    let mut changes = vec![0; code.len() + 1];
    for life in lives(code, virtual_bytes.len(), labels) {
        let bytes = i64::from(virtual_bytes[life.number as usize]);
        changes[life.first as usize] += bytes;
        changes[life.last as usize + 1] -= bytes;
    }
    let live = changes.iter().scan(0, |live, change| Some(*live + change).inspect(|&sum| *live = sum));
    (live.max().unwrap_or(0) as u32).div_ceil(grf_bytes)
}

pub(super) fn allocate(
    code: &mut [Inst],
    virtual_bytes: &[u32],
    spared: &[Spared],
    labels: u32,
    grf_bytes: u32,
    file: RegisterFile,
    sources: &Sources,
) -> Result<()> {
    let mut lives = lives(code, virtual_bytes.len(), labels);
    lives.iter_mut().for_each(|life| life.size = virtual_bytes[life.number as usize].div_ceil(grf_bytes).max(1));
    let mut offsets = vec![0; virtual_bytes.len()];
    if spared.is_empty() {
        let too_few = || Error::OutOfRegisters(format!("the kernel needs more than {} registers", file.total));
        place_all(&lives, virtual_bytes, grf_bytes, file, &mut offsets).ok_or_else(too_few)?;
    } else {
        let too_few = |position: u32| {
            let inst = &code[position as usize];
            let message = format!(
                "out of registers: a `{}` in this sequence needs a temporary, but the kernel holds or names too many \
                 of its {}",
                inst.opcode.mnemonic(),
                file.total
            );
            sources.locate(inst.origin, Error::OutOfRegisters(message))
        };
        place_between(code, &lives, spared, grf_bytes, file, &mut offsets).map_err(too_few)?;
    }
    for inst in code {
        let [first, second, third] = &mut inst.src;
        for operand in [&mut inst.dst, first, second, third] {
            if operand.file == File::Virtual {
                operand.bits = (offsets[operand.virtual_number()] + operand.offset()).into();
                operand.file = File::Grf;
            }
        }
    }
    Ok(())
}

fn place_all(
    lives: &[Life],
    virtual_bytes: &[u32],
    grf_bytes: u32,
    file: RegisterFile,
    offsets: &mut [u32],
) -> Option<()> {
    let (mut scalars, mut residents, mut temporaries) = (Vec::new(), Vec::new(), Vec::with_capacity(lives.len()));
    for &life in lives {
        match virtual_bytes[life.number as usize] {
            bytes if bytes < grf_bytes => scalars.push(Life { size: (bytes / 4).max(1), ..life }),
            _ if life.spans_loop => residents.push(life),
            _ => temporaries.push(life),
        }
    }
    let mut scalar_dwords = 0;
    scan(&scalars, RegisterSet::range(0, RegisterSet::CAPACITY), |life, free| {
        let aligned =
            |(start, end): (u32, u32)| Some(start.next_multiple_of(life.size)).filter(|at| at + life.size <= end);
        let dword = free.runs(0).find_map(aligned)?;
        scalar_dwords = scalar_dwords.max(dword + life.size);
        offsets[life.number as usize] = file.reserved * grf_bytes + 4 * dword;
        Some(dword)
    })?;
    let first_vector = file.reserved + (4 * scalar_dwords).div_ceil(grf_bytes);
    let vectors = (first_vector <= file.total).then(|| RegisterSet::range(first_vector, file.total))?;

    let mut placed = Vec::with_capacity(residents.len());
    scan(&residents, vectors, |life, free| {
        let first = free.highest_run(life.size)?;
        placed.push((*life, first));
        offsets[life.number as usize] = first * grf_bytes;
        Some(first)
    })?;

    // Rotation can scatter small temporaries where a large one needs room. Packing them is the fallback.
    let mut place_temporaries = |rotate: bool| {
        let (mut cursor, mut upcoming, mut present) = (0, placed.as_slice(), Occupancy::new(RegisterSet::default()));
        scan(&temporaries, vectors, |life, free| {
            while let [(resident, first), rest @ ..] = upcoming
                && resident.first <= life.first
            {
                present.advance(resident.first, false);
                present.take(resident, *first, true);
                upcoming = rest;
            }
            present.advance(life.first, false);
            let mut free = free.without(&present.set);
            for (resident, first) in upcoming.iter().take_while(|(resident, _)| resident.first <= life.last) {
                free.assign(*first, first + resident.size, false);
            }
            let first = match (rotate, life.size) {
                (true, _) => free.lowest_run(cursor, life.size).or_else(|| free.lowest_run(0, life.size)),
                (false, 0..8) => free.lowest_run(0, life.size),
                (false, _) => free.highest_run(life.size),
            }?;
            cursor = first + life.size;
            offsets[life.number as usize] = first * grf_bytes;
            Some(first)
        })
    };
    place_temporaries(true).or_else(|| place_temporaries(false))
}

/// Takes registers that the code never names. Failing that, it takes those that the kernel's allocator has given out at
/// some time, since of them it is known when they are free.
/// The error is the position of the first instruction that finds no room.
fn place_between(
    code: &[Inst],
    lives: &[Life],
    spared: &[Spared],
    grf_bytes: u32,
    file: RegisterFile,
    offsets: &mut [u32],
) -> std::result::Result<(), u32> {
    let (mut named, shift) = (RegisterSet::default(), grf_bytes.ilog2());
    for inst in code {
        let direct = [&inst.dst, &inst.src[0], &inst.src[1], &inst.src[2]].map(|operand| operand.file == File::Grf);
        let footprints = inst
            .footprints(grf_bytes)
            .into_iter()
            .zip(direct)
            .filter_map(|(bytes, is_direct)| is_direct.then_some(bytes));
        for bytes in footprints.chain(inst.scale_footprints(grf_bytes)).filter(|bytes| !bytes.is_empty()) {
            named.assign(bytes.start >> shift, ((bytes.end - 1) >> shift) + 1, true);
        }
    }
    let unaccounted = spared.last().map_or(named, |last| named.without(&last.ever_held));
    let (mut cursor, mut position) = (0, 0);
    scan(lives, RegisterSet::range(file.reserved, file.total).without(&unaccounted), |life, free| {
        position = life.first;
        let then = spared.partition_point(|spared| spared.first_virtual <= life.number as usize);
        let free = free.without(&spared[then.saturating_sub(1)].held);
        let first = [free.without(&named), free]
            .iter()
            .find_map(|free| free.lowest_run(cursor, life.size).or_else(|| free.lowest_run(0, life.size)))?;
        cursor = first + life.size;
        offsets[life.number as usize] = first * grf_bytes;
        Some(first)
    })
    .ok_or(position)
}

/// The virtual registers that are used, in the order of their first use.
fn lives(code: &[Inst], count: usize, labels: u32) -> Vec<Life> {
    const UNSEEN: u32 = u32::MAX;
    let (mut lives, mut index_of) = (Vec::<Life>::with_capacity(count), vec![UNSEEN; count]);
    // Each bound label's position and that of the last branch back to it, in the order of the code.
    let (mut loops, mut loop_of) = (Vec::<(u32, u32)>::new(), vec![UNSEEN; labels as usize]);
    for (position, inst) in (0..).zip(code) {
        match inst.opcode {
            Opcode::Label(label) if label.0 < labels => {
                loop_of[label.0 as usize] = loops.len() as u32;
                loops.push((position, position));
            }
            Opcode::Jmpi(_) | Opcode::Branch { .. } => {
                for label in inst.opcode.labels().into_iter().flatten() {
                    if let Some(span) = loop_of.get(label.0 as usize).and_then(|&index| loops.get_mut(index as usize)) {
                        span.1 = position;
                    }
                }
            }
            _ => {}
        }
        for operand in [&inst.dst, &inst.src[0], &inst.src[1], &inst.src[2]] {
            if operand.file == File::Virtual {
                let number = operand.virtual_number();
                if index_of[number] == UNSEEN {
                    index_of[number] = lives.len() as u32;
                    lives.push(Life {
                        number: number as u32,
                        first: position,
                        last: position,
                        spans_loop: false,
                        size: 0,
                    });
                }
                lives[index_of[number] as usize].last = position;
            }
        }
    }
    loops.retain(|(top, end)| top < end);
    extend_through_loops(&mut lives, loops);
    lives
}

/// A life that enters a loop lasts to its end, and to the end of any loop that begins by then.
fn extend_through_loops(lives: &mut [Life], mut loops: Vec<(u32, u32)>) {
    // The loops that begin after the life at hand, joined where they overlap, with the earliest last.
    let mut later = Vec::<(u32, u32)>::new();
    for life in lives.iter_mut().rev() {
        while let Some((top, mut end)) = loops.pop_if(|(top, _)| *top > life.first) {
            while let Some((_, inner_end)) = later.pop_if(|(inner_top, _)| *inner_top <= end) {
                end = end.max(inner_end);
            }
            later.push((top, end));
        }
        if let Some(&(_, end)) = later.get(later.partition_point(|&(top, _)| top > life.last)) {
            (life.last, life.spans_loop) = (life.last.max(end), true);
        }
    }
}

/// A set that lives change for as long as they last.
struct Occupancy {
    set: RegisterSet,
    /// Each life's end, first member and size, packed so that they compare at once.
    ends: BinaryHeap<Reverse<u64>>,
}

impl Occupancy {
    fn new(set: RegisterSet) -> Self {
        Self { set, ends: BinaryHeap::with_capacity(32) }
    }

    fn take(&mut self, life: &Life, first: u32, is_member: bool) {
        self.set.assign(first, first + life.size, is_member);
        self.ends.push(Reverse(u64::from(life.last) << 32 | u64::from(first << 16 | life.size)));
    }

    /// Undoes the changes of the lives that end before `position`.
    fn advance(&mut self, position: u32, is_member: bool) {
        while let Some(&Reverse(packed)) = self.ends.peek()
            && packed >> 32 < position.into()
        {
            let (first, size) = (packed as u32 >> 16, packed as u32 & 0xffff);
            self.set.assign(first, first + size, is_member);
            self.ends.pop();
        }
    }
}

/// Offers each life, in turn, what is free at its start. `choose` returns the first member that it takes.
fn scan(lives: &[Life], free: RegisterSet, mut choose: impl FnMut(&Life, &RegisterSet) -> Option<u32>) -> Option<()> {
    let mut free = Occupancy::new(free);
    for life in lives {
        free.advance(life.first, true);
        let first = choose(life, &free.set)?;
        free.take(life, first, false);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::xe::isa::{Label, Operand, Type};

    fn v(number: u32) -> Operand {
        Operand::virtual_register(Type::UD, number)
    }

    fn mov(dst: u32, src: Operand) -> Inst {
        Inst::new(Opcode::Mov, 16, v(dst), [src])
    }

    #[test]
    fn a_value_from_outside_a_loop_outlives_its_last_use_in_it() {
        let control = |opcode| Inst::new(opcode, 1, Operand::NULL, []);
        let (top, back) = (control(Opcode::Label(Label(0))), control(Opcode::Jmpi(Label(0))));
        let mut code = [mov(0, Operand::number(1)), top, mov(1, v(0)), mov(2, v(1)), back];
        let run = |code: &mut [Inst], total| {
            allocate(code, &[64; 3], &[], 1, 64, RegisterFile { total, reserved: 1 }, &Sources::default())
        };
        assert!(matches!(run(&mut code.clone(), 3), Err(Error::OutOfRegisters(_))));
        run(&mut code, 4).unwrap();
        assert_eq!([0, 2, 3].map(|index| code[index].dst.offset() / 64), [3, 1, 2]);
    }
}

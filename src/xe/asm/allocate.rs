//! Register allocation: linear scan over a bit mask, with no spilling.
//!
//! Scalars are packed into the registers after the payload. Vectors that live through a loop, or long, go next, from
//! the top down and tightly, so that nothing short-lived can split the space they need. Temporaries rotate through
//! what is left, so that a new one seldom waits for the last reader of an old one.

use super::RegisterFile;
use crate::error::{Error, Result};
use crate::xe::isa::{File, Inst, Opcode};
use std::{cmp::Reverse, collections::BinaryHeap};

/// One bit for each register, or for each dword of the scalars' registers.
#[derive(Clone, Copy, Default)]
struct Mask([u64; 4]);

const MASK_BITS: u32 = 256;

impl Mask {
    fn range(start: u32, end: u32) -> Self {
        let below = |limit: u32, word: u32| {
            u64::MAX.checked_shl(limit.saturating_sub(64 * word)).map_or(u64::MAX, |above| !above)
        };
        Self([0, 1, 2, 3].map(|word| below(end, word) & !below(start, word)))
    }

    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|word| combine(self.0[word], other.0[word])))
    }

    fn without(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }

    fn with(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }

    /// The bits at which `length` set bits begin.
    fn run_starts(mut self, length: u32) -> Self {
        let mut covered = 1;
        while covered < length {
            let shift = covered.min(length - covered).min(63);
            let next = |word: usize| self.0.get(word + 1).map_or(0, |next| next << (64 - shift));
            self = self.zip(Self(std::array::from_fn(|word| self.0[word] >> shift | next(word))), |a, b| a & b);
            covered += shift;
        }
        self
    }

    fn lowest(self) -> Option<u32> {
        (0..4).find(|&word| self.0[word] != 0).map(|word| 64 * word as u32 + self.0[word].trailing_zeros())
    }

    fn highest(self) -> Option<u32> {
        (0..4).rfind(|&word| self.0[word] != 0).map(|word| 64 * word as u32 + self.0[word].ilog2())
    }
}

/// A virtual register, and the instructions that it lives through.
#[derive(Clone, Copy)]
struct Life {
    number: usize,
    first: u32,
    last: u32,
    spans_loop: bool,
    /// In the units of its mask.
    size: u32,
}

pub(super) fn allocate(
    code: &mut [Inst],
    virtual_bytes: &[u32],
    labels: u32,
    grf_bytes: u32,
    file: RegisterFile,
) -> Result<()> {
    let (mut scalars, mut residents, mut temporaries) = (Vec::new(), Vec::new(), Vec::new());
    for life in lives(code, virtual_bytes.len(), labels) {
        let bytes = virtual_bytes[life.number];
        match bytes / grf_bytes {
            0 => scalars.push(Life { size: bytes / 4, ..life }),
            size if life.spans_loop => residents.push(Life { size, ..life }),
            size => temporaries.push(Life { size, ..life }),
        }
    }
    let too_few = || Error::OutOfRegisters(format!("the kernel needs more than {} registers", file.total));
    let mut offsets = vec![0; virtual_bytes.len()];

    let mut scalar_dwords = 0;
    scan(&scalars, Mask::range(0, MASK_BITS), |life, free| {
        let aligned = Mask([if life.size == 2 { 0x5555_5555_5555_5555 } else { u64::MAX }; 4]);
        let dword = free.run_starts(life.size).zip(aligned, |a, b| a & b).lowest()?;
        scalar_dwords = scalar_dwords.max(dword + life.size);
        offsets[life.number] = file.reserved * grf_bytes + 4 * dword;
        Some(dword)
    })
    .ok_or_else(too_few)?;
    let vectors = Mask::range(file.reserved + (4 * scalar_dwords).div_ceil(grf_bytes), file.total);

    let mut placed = Vec::with_capacity(residents.len());
    scan(&residents, vectors, |life, free| {
        let first = free.run_starts(life.size).highest()?;
        placed.push((*life, Mask::range(first, first + life.size)));
        offsets[life.number] = first * grf_bytes;
        Some(first)
    })
    .ok_or_else(too_few)?;

    // Rotation can scatter small temporaries where a large one needs room. Packing them is the fallback.
    let mut place_temporaries = |rotate: bool| {
        let mut cursor = 0;
        scan(&temporaries, vectors, |life, free| {
            let overlapping = placed.iter().filter(|(other, _)| other.first <= life.last && life.first <= other.last);
            let starts = overlapping.fold(free, |free, &(_, taken)| free.without(taken)).run_starts(life.size);
            let first = match (rotate, life.size) {
                (true, _) => starts.without(Mask::range(0, cursor)).lowest().or(starts.lowest()),
                (false, 0..8) => starts.lowest(),
                (false, _) => starts.highest(),
            }?;
            cursor = first + life.size;
            offsets[life.number] = first * grf_bytes;
            Some(first)
        })
    };
    place_temporaries(true).or_else(|| place_temporaries(false)).ok_or_else(too_few)?;

    for inst in code {
        for operand in [&mut inst.dst].into_iter().chain(&mut inst.src).filter(|operand| operand.file == File::Virtual)
        {
            operand.bits = (offsets[operand.virtual_number()] + operand.offset()).into();
            operand.file = File::Grf;
        }
    }
    Ok(())
}

/// The virtual registers that are used, in the order of their first use.
fn lives(code: &[Inst], count: usize, labels: u32) -> Vec<Life> {
    const UNSEEN: u32 = u32::MAX;
    let (mut lives, mut index_of) = (Vec::<Life>::with_capacity(count), vec![UNSEEN; count]);
    // For each bound label: its position, and how many lives had begun before it.
    let mut bound = vec![None; labels as usize];
    for (position, inst) in (0..).zip(code) {
        match inst.opcode {
            Opcode::Label(label) => bound[label.0 as usize] = Some((position, lives.len())),
            Opcode::Jmpi(label) => {
                let Some((top, older)) = bound[label.0 as usize] else { continue };
                for life in lives[..older].iter_mut().filter(|life| life.last > top) {
                    (life.last, life.spans_loop) = (position, true);
                }
            }
            _ => {}
        }
        for operand in [&inst.dst].into_iter().chain(&inst.src).filter(|operand| operand.file == File::Virtual) {
            let number = operand.virtual_number();
            if index_of[number] == UNSEEN {
                index_of[number] = lives.len() as u32;
                lives.push(Life { number, first: position, last: position, spans_loop: false, size: 0 });
            }
            lives[index_of[number] as usize].last = position;
        }
    }
    lives
}

/// Offers each life, in turn, the bits that are free at its start. `choose` returns the first bit that it takes.
fn scan(lives: &[Life], mut free: Mask, mut choose: impl FnMut(&Life, Mask) -> Option<u32>) -> Option<()> {
    let mut active = BinaryHeap::with_capacity(32);
    for life in lives {
        while let Some(&Reverse((last, start, end))) = active.peek()
            && last < life.first
        {
            free = free.with(Mask::range(start, end));
            active.pop();
        }
        let start = choose(life, free)?;
        free = free.without(Mask::range(start, start + life.size));
        active.push(Reverse((life.last, start, start + life.size)));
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
    fn runs_are_found_across_words() {
        let free = Mask::range(3, 10).with(Mask::range(50, 200));
        assert_eq!(
            [7, 8, 150, 151].map(|length| free.run_starts(length).lowest()),
            [Some(3), Some(50), Some(50), None]
        );
        assert_eq!(free.run_starts(130).highest(), Some(70));
    }

    #[test]
    fn a_value_from_outside_a_loop_outlives_its_last_use_in_it() {
        let control = |opcode| Inst::new(opcode, 1, Operand::NULL, []);
        let (top, back) = (control(Opcode::Label(Label(0))), control(Opcode::Jmpi(Label(0))));
        let mut code = [mov(0, Operand::number(1)), top, mov(1, v(0)), mov(2, v(1)), back];
        let run = |code: &mut [Inst], total| allocate(code, &[64; 3], 1, 64, RegisterFile { total, reserved: 1 });
        assert!(matches!(run(&mut code.clone(), 3), Err(Error::OutOfRegisters(_))));
        run(&mut code, 4).unwrap();
        assert_eq!([0, 2, 3].map(|index| code[index].dst.offset() / 64), [3, 1, 2]);
    }
}

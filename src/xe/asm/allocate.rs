//! Places virtual registers: a linear scan.
//!
//! Scalars are packed into the registers after the payload. Vectors that live through a loop go next, from the top down
//! and tightly, so that nothing short-lived can split the space they need. Temporaries rotate through what is left, so
//! that a new one seldom waits for the last reader of an old one.
//!
//! In a kernel that names its own registers, each virtual one takes whole registers that the kernel has no use for.

use super::lives::{Life, Lives};
use super::register_set::RegisterSet;
use super::{RegisterFile, Sources};
use crate::error::{Error, Result};
use crate::xe::isa::{File, Inst, Opcode};

/// `sendgx` keeps the numbers of the last two of 512 registers for other files.
const MOST_FOR_PAYLOADS: u32 = 510;
/// A scalar that takes another's place cannot be computed before that one's last use.
const ROOMY_SCALAR_DWORDS: u32 = 64;

/// What a kernel's own allocator held while the virtual registers from `first_virtual` on were made.
pub(super) struct Spared {
    pub first_virtual: usize,
    pub held: RegisterSet,
    pub ever_held: RegisterSet,
}

pub(super) fn shortage(file: RegisterFile, live: u32) -> Error {
    Error::OutOfRegisters(format!("the kernel needs more than {} registers: {live} are live at once", file.total))
}

/// Returns the registers before the first vector: those of the payload and the scalars.
pub(super) fn allocate(
    code: &mut [Inst],
    virtual_bytes: &[u32],
    spared: &[Spared],
    labels: u32,
    grf_bytes: u32,
    file: RegisterFile,
    sources: &Sources,
) -> Result<u32> {
    let file = RegisterFile { total: file.total.min(MOST_FOR_PAYLOADS), ..file };
    let mut lives = Lives::of(code, virtual_bytes.len(), labels).all;
    lives
        .iter_mut()
        .for_each(|life| life.size = (virtual_bytes[life.number as usize].saturating_sub(1) >> grf_bytes.ilog2()) + 1);
    let mut offsets = vec![0; virtual_bytes.len()];
    let mut first_vector = file.reserved;
    if spared.is_empty() {
        let too_few = || {
            shortage(file, file.reserved + Lives::of(code, virtual_bytes.len(), labels).peak(virtual_bytes, grf_bytes))
        };
        let mut place = |scalar_dwords| place_all(&lives, virtual_bytes, grf_bytes, file, scalar_dwords, &mut offsets);
        first_vector = place(ROOMY_SCALAR_DWORDS).or_else(|| place(0)).ok_or_else(too_few)?;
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
        if let Opcode::Bdpas { scales, bases } = &mut inst.opcode {
            for (scale, base) in scales.iter_mut().zip(std::mem::replace(bases, [Opcode::PLACED; 2])) {
                *scale = scale.map(|offset| offset + offsets.get(base as usize).map_or(0, |&start| start as u16));
            }
        }
        let [first, second, third] = &mut inst.src;
        for operand in [&mut inst.dst, first, second, third] {
            if operand.file == File::Virtual {
                operand.bits = (offsets[operand.virtual_number()] + operand.offset()).into();
                operand.file = File::Grf;
            }
        }
    }
    Ok(first_vector)
}

/// Scalars rotate through at least `scalar_dwords`, if there are so many. Returns the first register after them.
fn place_all(
    lives: &[Life],
    virtual_bytes: &[u32],
    grf_bytes: u32,
    file: RegisterFile,
    scalar_dwords: u32,
    offsets: &mut [u32],
) -> Option<u32> {
    let (mut scalars, mut residents, mut temporaries) = (Vec::new(), Vec::new(), Vec::with_capacity(lives.len()));
    for &life in lives {
        match virtual_bytes[life.number as usize] {
            bytes if bytes < grf_bytes => scalars.push(Life { size: (bytes / 4).max(1), ..life }),
            _ if life.spans_loop => residents.push(life),
            _ => temporaries.push(life),
        }
    }
    // A scalar goes after the last one if there is room below the highest yet, which keeps the search short.
    let (mut dwords, mut cursor) = (Occupancy::new(), 0);
    let mut scalar_dwords = scalar_dwords.min(scalars.len() as u32);
    for life in &scalars {
        let below = (cursor..scalar_dwords).filter(|dword| dword + life.size <= scalar_dwords);
        let aligned = below.chain(0..RegisterSet::CAPACITY).filter(|dword| dword & (life.size - 1) == 0);
        let dword = dwords.take(life, aligned, |_| true)?;
        cursor = dword + life.size;
        scalar_dwords = scalar_dwords.max(cursor);
        offsets[life.number as usize] = file.reserved * grf_bytes + 4 * dword;
    }
    let lowest = file.reserved + (4 * scalar_dwords).div_ceil(grf_bytes);
    let starts = |life: &Life| lowest..(file.total + 1).saturating_sub(life.size);
    (lowest <= file.total).then_some(())?;

    let (mut registers, mut placed) = (Occupancy::new(), Vec::with_capacity(residents.len()));
    for life in &residents {
        let first = registers.take(life, starts(life).rev(), |_| true)?;
        placed.push((life, first));
        offsets[life.number as usize] = first * grf_bytes;
    }

    // Rotation can scatter small temporaries where a large one needs room. Packing them is the fallback.
    let mut place_temporaries = |rotate: bool| {
        let (mut registers, mut cursor, mut upcoming) = (Occupancy::new(), lowest, placed.as_slice());
        for life in &temporaries {
            while let [(resident, first), rest @ ..] = upcoming
                && resident.first <= life.first
            {
                registers.occupy(resident, *first);
                upcoming = rest;
            }
            let mut promised = RegisterSet::default();
            for (resident, first) in upcoming.iter().take_while(|(resident, _)| resident.first <= life.last) {
                promised.assign(*first, first + resident.size, true);
            }
            let (starts, is_allowed) = (starts(life), |register| !promised.contains(register));
            let first = match (rotate, life.size) {
                (true, _) => registers.take(life, (cursor..starts.end).chain(starts), is_allowed),
                (false, 0..8) => registers.take(life, starts, is_allowed),
                (false, _) => registers.take(life, starts.rev(), is_allowed),
            }?;
            cursor = first + life.size;
            offsets[life.number as usize] = first * grf_bytes;
        }
        Some(())
    };
    place_temporaries(true).or_else(|| place_temporaries(false)).map(|()| lowest)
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
        let direct = inst.operands().map(|operand| operand.file == File::Grf);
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
    let (mut registers, mut cursor) = (Occupancy::new(), file.reserved);
    for life in lives {
        let then = spared.partition_point(|spared| spared.first_virtual <= life.number as usize);
        let (held, end) = (&spared[then.saturating_sub(1)].held, (file.total + 1).saturating_sub(life.size));
        let first = [&named, &unaccounted]
            .into_iter()
            .find_map(|avoided| {
                let is_allowed = |register| !held.contains(register) && !avoided.contains(register);
                registers.take(life, (cursor..end).chain(file.reserved..end), is_allowed)
            })
            .ok_or(life.first)?;
        cursor = first + life.size;
        offsets[life.number as usize] = first * grf_bytes;
    }
    Ok(())
}

/// For each register or dword, the position from which it is free. Lives come to it in the order of their starts.
struct Occupancy([u32; RegisterSet::CAPACITY as usize]);

impl Occupancy {
    fn new() -> Self {
        Self([0; RegisterSet::CAPACITY as usize])
    }

    fn occupy(&mut self, life: &Life, first: u32) {
        for free_from in &mut self.0[first as usize..][..life.size as usize] {
            *free_from = (*free_from).max(life.last + 1);
        }
    }

    /// Occupies the first of `starts` at which the life fits.
    fn take(
        &mut self,
        life: &Life,
        mut starts: impl Iterator<Item = u32>,
        is_allowed: impl Fn(u32) -> bool,
    ) -> Option<u32> {
        let is_free =
            |unit: u32| self.0.get(unit as usize).is_some_and(|&free_from| free_from <= life.first) && is_allowed(unit);
        let first = starts.find(|&first| is_free(first) && (first + 1..first + life.size).rev().all(is_free))?;
        self.occupy(life, first);
        Some(first)
    }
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

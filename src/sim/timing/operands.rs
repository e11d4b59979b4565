//! How operands are read from the register file: which need no reading, and which get in each other's way.

use super::hardware::Hardware;
use crate::sim::Scoreboarding;
use crate::sim::isa::{Instruction, Operand, Place};
use smallvec::SmallVec;

/// The registers that an EU still holds from earlier instructions of a thread.
#[derive(Debug, Clone, Copy, Default)]
pub struct Kept {
    /// For each source of the ALU, the last two that were read.
    alu: [[Option<u16>; 2]; 3],
    second_source: Option<Place>,
    /// The latest first.
    third_sources: [Option<Place>; 4],
}

/// The general register that holds a lane.
fn register_of(operand: &Operand, lane: u32, grf_bytes: u32) -> Option<u16> {
    let Place::Grf { register, byte } = operand.place else { return None };
    let [vertical, width, horizontal] =
        [operand.region.vertical?, operand.region.width.max(1), operand.region.horizontal].map(u32::from);
    let element = lane / width * vertical + lane % width * horizontal;
    Some(register + ((u32::from(byte) + element * operand.ty.bytes() as u32) / grf_bytes) as u16)
}

impl Kept {
    /// Counts the passes of an ALU instruction that read two registers of a bundle, or three of a bank.
    ///
    /// A source keeps the register that it read last, and the second keeps two (IGC, `G4_BB::emitBankConflictXe`).
    pub fn conflicts(&mut self, inst: &Instruction, passes: u32, hardware: &Hardware) -> u32 {
        let banks = hardware.core.banks;
        // Before XeLP only the last two of three sources are read together (Mesa, `has_bank_conflict`).
        let first = match hardware.generation.scoreboarding == Scoreboarding::Hardware {
            true if inst.source_count < 3 => return 0,
            true => 1,
            false => 0,
        };
        let mut conflicts = 0;
        for lane in (0..passes).map(|pass| pass * u32::from(inst.lanes) / passes) {
            let mut read = SmallVec::<[u16; 3]>::new();
            for (index, source) in inst.sources().iter().enumerate().skip(first) {
                let (register, kept) = (register_of(source, lane, hardware.grf_bytes), &mut self.alu[index]);
                if let Some(number) = register.filter(|_| !kept.contains(&register)) {
                    *kept = [register, kept[0].filter(|_| index == 1)];
                    read.extend((!read.contains(&number)).then_some(number));
                }
            }
            let sharing = |bits: u16| {
                (0..read.len())
                    .flat_map(|a| (0..a).map(move |b| (a, b)))
                    .filter(|&(a, b)| (read[a] ^ read[b]) & bits == 0)
                    .count()
            };
            conflicts += u32::from(sharing(banks.bank_bit | banks.bundle_bits) > 0 || sharing(banks.bank_bit) == 3);
            let written = register_of(&inst.dst, lane, hardware.grf_bytes);
            self.alu.as_flattened_mut().iter_mut().filter(|kept| **kept == written).for_each(|kept| *kept = None);
        }
        conflicts
    }

    /// Counts the registers that a `dpas` finds kept by the `Atomic` chain before it (IGC, `G4_BB_SB::isLastDpas`).
    pub fn reuse(&mut self, inst: &Instruction, rows: u8, hardware: &Hardware) -> u32 {
        let [_, second, third] = inst.src.map(|source| Some(source.place));
        let widest = inst.src[1].ty.bits().max(inst.src[2].ty.bits()).max(4) as u32;
        let registers = |index: usize, whole: u32| whole * inst.src[index].ty.bits() as u32 / widest;
        let mut reused = if self.second_source == second { registers(1, 8) } else { 0 };
        self.second_source = second;
        if rows == 8 && self.third_sources[..hardware.core.kept_third_sources].contains(&third) {
            reused += registers(2, 256 / hardware.grf_bytes);
        } else {
            self.third_sources.rotate_right(1);
            self.third_sources[0] = third;
        }
        if !inst.atomic {
            (self.second_source, self.third_sources) = Default::default();
        }
        reused
    }
}

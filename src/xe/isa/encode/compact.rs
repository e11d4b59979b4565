//! Finds the instructions that have a form of 8 bytes, and spells others so that they do.

use super::full;
use crate::target::compaction::{self, COMPACTED_BIT, Compaction, Immediate, spread};
use crate::target::{Arch, CACHE_LINE_BYTES, Encoding};
use crate::xe::isa::form::Form;
use crate::xe::isa::{File, Inst, Opcode, Operand, Options, Type};
use std::{collections::HashMap, sync::OnceLock};

const IMMEDIATE: u128 = (u32::MAX as u128) << 96;

/// From the fields that a table covers to the bits that choose that entry.
struct Index {
    mask: u128,
    choices: HashMap<u128, u64, foldhash::fast::FixedState>,
}

struct Packer {
    moves: compaction::Moves,
    indices: Vec<Index>,
    /// What nothing in the short form stands for.
    lost: u128,
}

impl Packer {
    fn new(form: &compaction::Form) -> Self {
        let index = |table: &compaction::Table| {
            // Of equal entries the first is kept.
            let mask = spread(u64::MAX, table.fields);
            let entries = table.entries.iter().enumerate().rev();
            let choices =
                entries.map(|(at, &entry)| (spread(entry, table.fields), spread(at as u64, table.index) as u64));
            Index { mask, choices: choices.collect() }
        };
        let indices: Vec<Index> = form.tables.iter().map(index).collect();
        let moved = form.moves.iter().fold(0, |all, &(_, count, from)| all | ((1u128 << count) - 1) << from);
        Self { moves: form.moves, lost: !indices.iter().fold(moved, |all, index| all | index.mask), indices }
    }

    /// `immediate` has the short form's bits for one, which take the place of all that describes `src1`.
    fn pack(&self, bits: u128, immediate: Option<u64>) -> Option<u64> {
        let kept = if immediate.is_some() { !IMMEDIATE } else { u128::MAX };
        let (bits, mut short) = (bits & kept, immediate.unwrap_or(0) | 1 << COMPACTED_BIT);
        if bits & self.lost != 0 {
            return None;
        }
        for index in self.indices.iter().filter(|index| index.mask & kept != 0) {
            short |= index.choices.get(&(bits & index.mask))?;
        }
        Some(
            self.moves
                .iter()
                .fold(short, |short, &(to, count, from)| short | ((bits >> from) as u64 & ((1 << count) - 1)) << to),
        )
    }
}

struct Compactor<'a> {
    form: &'a Form<'a>,
    tables: &'static Compaction,
    enabled_lanes: u32,
}

impl Compactor<'_> {
    fn packer(&self, inst: &Inst) -> Option<&'static Packer> {
        use Opcode::*;
        static PACKERS: [[OnceLock<Option<Packer>>; 4]; Arch::Hopper as usize] =
            [const { [const { OnceLock::new() }; _] }; _];
        let (tables, second) = (self.tables, inst.src[1].ty);
        let (kind, form) = match inst.opcode {
            Label(_) | Nop | Illegal | Wait | Movi | Send(_) | Jmpi(_) | Jump(_) | Branch { .. } => return None,
            Bdpas { .. } | Dnscl(_) | Math(_) => return None,
            _ if inst.is_macro() => return None,
            // Wa_22010811838: XeHP expands these wrongly.
            Dpas { .. } | Dpasw { .. }
                if matches!(second, Type::B | Type::S4 | Type::S2 | Type::BF) && self.form.arch == Arch::XeHp =>
            {
                return None;
            }
            Dpas { .. } | Dpasw { .. } => (3, tables.systolic.as_ref().or(tables.ternary.as_ref())),
            _ => match inst.opcode.source_count() {
                3 => (2, tables.ternary.as_ref()),
                2 => (1, Some(&tables.basic)),
                _ => (0, tables.unary.as_ref().or(Some(&tables.basic))),
            },
        };
        PACKERS[self.form.arch as usize][kind].get_or_init(|| form.map(Packer::new)).as_ref()
    }

    fn immediate(&self, source: &Operand) -> Option<u64> {
        let dword = source.immediate_dword();
        let (word, fits) = (dword as u16, |number: i32, bits: u32| (number << (32 - bits)) >> (32 - bits) == number);
        let short = match (&self.tables.immediate, source.ty) {
            (_, ty) if ty.bytes() == 8 => return None,
            (Immediate::Signed, _) => {
                return fits(dword as i32, 13)
                    .then(|| u64::from(dword & 0xff) << 56 | u64::from(dword >> 8 & 31) << 35);
            }
            (_, Type::UD) if dword < 1 << 12 => dword,
            (_, Type::UW) if word < 1 << 12 => dword,
            (_, Type::D) if fits(dword as i32, 12) => dword,
            (_, Type::W) if fits((word as i16).into(), 12) => dword,
            (_, Type::HF) if word.trailing_zeros() >= 4 => dword >> 4,
            (_, Type::F) if dword.trailing_zeros() >= 20 => dword >> 20,
            _ => return None,
        };
        Some(u64::from(short & 0xfff) << 52)
    }

    /// Before XeHP the tables know a packed source only as `<8;8,1>`.
    fn respell_regions(&self, inst: &mut Inst) {
        let count = inst.opcode.source_count();
        if self.form.arch < Arch::XeHp && count < 3 && inst.lanes >= 8 {
            for source in inst.src[..count].iter_mut().filter(|source| source.file == File::Grf) {
                let row_bytes = 8 * source.ty.bytes();
                if (source.width, source.stride) == (0, 1) && row_bytes <= 32 && source.offset() % row_bytes == 0 {
                    *source = source.region(8, 8, 1);
                }
            }
        }
    }

    /// Compilers give a constant the type of its neighbours, or make it a signed word, and the tables follow them.
    fn retyped(&self, inst: &Inst) -> Option<Inst> {
        use Opcode::*;
        let index = inst.sources().len().checked_sub(1)?;
        let (constant, ty) = (inst.src[index], if index == 0 { inst.dst.ty } else { inst.src[0].ty });
        let is_exact = matches!(inst.opcode, Mov | Add | And | Or | Xor | Shl | Shr | Asr | Cmp | Sel);
        let is_small = constant.is_immediate() && constant.ty == Type::UW && constant.bits < 1 << 11;
        let is_listed = ty == Type::D || ty == Type::UD && (index == 0 || self.form.arch < Arch::XeHpc);
        (is_exact && is_small && is_listed).then(|| {
            let mut retyped = *inst;
            retyped.src[index].ty = if ty == Type::D { Type::W } else { ty };
            retyped
        })
    }

    /// The full form, and the short one if there is one.
    fn forms(&self, inst: &mut Inst) -> (u128, Option<u64>) {
        let Some(packer) = self.packer(inst) else { return (full(self.form, inst), None) };
        self.respell_regions(inst);
        *inst = self.retyped(inst).unwrap_or(*inst);
        let (bits, sources) = (full(self.form, inst), inst.sources());
        let immediate = match sources.last().filter(|last| last.is_immediate() && sources.len() < 3) {
            Some(last) => match self.immediate(last) {
                None => return (bits, None),
                short => short,
            },
            None => None,
        };
        // Compilers seldom ignore the mask, so few entries do. Where it enables every lane that makes no difference.
        let may_obey = !inst.masked && u32::from(inst.channel_offset + inst.lanes) <= self.enabled_lanes;
        let no_mask = 1 << if self.form.encoding == Encoding::Gen9 { 34 } else { 31 };
        let mut obeying = || {
            let short = packer.pack(bits ^ no_mask, immediate)?;
            inst.masked = true;
            Some((bits ^ no_mask, Some(short)))
        };
        match packer.pack(bits, immediate) {
            None if may_obey => obeying().unwrap_or((bits, None)),
            short => (bits, short),
        }
    }
}

/// Each instruction's bits. Those from `first` on that are compacted are marked so.
pub(super) fn words(form: &Form, code: &mut [Inst], first: usize, enabled_lanes: u32) -> Vec<u128> {
    let compactor = Compactor { form, tables: Compaction::of(form.arch), enabled_lanes };
    // IGC: `compactRestrict`. On these, an instruction must not lie in two cache lines.
    let keeps_to_lines = matches!(form.arch, Arch::Xe2 | Arch::Xe3p);
    let (mut words, mut bytes, mut latest) = (Vec::with_capacity(code.len()), 0, None);
    let widen = |code: &mut [Inst], words: &mut [u128], (index, bits): (usize, u128)| {
        code[index].options.remove(Options::COMPACTED);
        words[index] = bits;
    };
    for index in 0..code.len() {
        if matches!(code[index].opcode, Opcode::Label(_)) {
            words.push(0);
            continue;
        }
        let (bits, short) =
            if index < first { (full(form, &code[index]), None) } else { compactor.forms(&mut code[index]) };
        if short.is_some() {
            code[index].options.insert(Options::COMPACTED);
            latest = Some((index, bits));
        } else if keeps_to_lines && (bytes as u32 + 8).is_multiple_of(CACHE_LINE_BYTES) {
            widen(code, &mut words, latest.take().expect("only a short one leaves an odd place"));
            bytes += 8;
        }
        bytes += if short.is_some() { 8 } else { 16 };
        words.push(short.map_or(bits, u128::from));
    }
    // The code ends where a full instruction could begin.
    latest.filter(|_| bytes % 16 != 0).into_iter().for_each(|last| widen(code, &mut words, last));
    words
}

//! Each thread remembers its verdicts on arithmetic instructions, by their shapes.
//!
//! A kernel repeats a few shapes on different registers, and looking one up costs a fifth of checking it. A shape is
//! all that a rule can see: everything but the numbers of general registers and the values of immediates.

use super::Verdict;
use crate::target::Target;
use crate::xe::isa::{File, Inst, Opcode, Operand, Options, form::Form};
use std::cell::RefCell;

const SLOT_BITS: u32 = 9;
/// No legal operand spans so many registers, so it does not matter how many more are left after it.
const AMPLE_REGISTERS: u32 = 15;

type Shape = [u64; 7];

struct Memory {
    target: Option<Target>,
    slots: [(Shape, Verdict); 1 << SLOT_BITS],
}

/// No instruction has a shape of zeros.
const EMPTY: Memory = Memory { target: None, slots: [([0; 7], Ok(())); 1 << SLOT_BITS] };

thread_local! {
    static MEMORY: RefCell<Memory> = const { RefCell::new(EMPTY) };
}

/// What a verdict depends on, besides the target and the instruction.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    pub grf_shift: u32,
    pub registers: u32,
    /// Virtual registers should have been placed.
    pub is_final: bool,
}

impl Setting {
    pub fn new(form: &Form, registers: u32, is_final: bool) -> Self {
        let most = form.generation.register_counts.last().copied().unwrap_or(0);
        Self { grf_shift: form.grf_shift, registers: registers.min(most), is_final }
    }
}

/// `judge`'s verdict, now or on an earlier instruction of this shape.
#[inline]
pub(super) fn recall(target: &Target, setting: Setting, inst: &Inst, judge: impl Fn() -> Verdict) -> Verdict {
    let Some(shape) = shape(setting, inst) else { return judge() };
    let hash = shape.iter().fold(0, |hash: u64, word| hash.rotate_left(9) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    MEMORY.with_borrow_mut(|memory| {
        if memory.target.as_ref() != Some(target) {
            memory.slots.iter_mut().for_each(|slot| slot.0 = [0; 7]);
            memory.target = Some(*target);
        }
        let slot = &mut memory.slots[(hash >> (u64::BITS - SLOT_BITS)) as usize];
        if slot.0.iter().zip(shape).fold(0, |difference, (known, word)| difference | known ^ word) != 0 {
            *slot = (shape, judge());
        }
        debug_assert_eq!(slot.1.is_ok(), judge().is_ok(), "a rule sees more than the shape of {inst:?}");
        slot.1
    })
}

#[inline]
fn shape(setting: Setting, inst: &Inst) -> Option<Shape> {
    let function = match inst.opcode {
        Opcode::Math(function) => function as u8,
        // Their rules compare registers, or look into the opcode.
        Opcode::Csel
        | Opcode::Dnscl(_)
        | Opcode::Send(_)
        | Opcode::Sync(_)
        | Opcode::Branch { .. }
        | Opcode::Jump(_) => return None,
        Opcode::Dpas { .. } | Opcode::Dpasw { .. } | Opcode::Bdpas { .. } => return None,
        _ => 0,
    };
    let (dst, [first, second, third]) = (&inst.dst, &inst.src);
    let places = place(setting, dst)?
        | place(setting, first)? << 12
        | place(setting, second)? << 24
        | place(setting, third)? << 36;
    let options = (inst.options - Options::MANUAL_SCOREBOARD).bits();
    let modifiers = [
        inst.lanes,
        inst.channel_offset,
        inst.flag.0,
        inst.predicate_group as u8,
        inst.condition.map_or(0, |condition| condition as u8),
        function,
        u8::from(inst.predicate.is_some())
            | u8::from(inst.masked) << 1
            | u8::from(inst.saturate) << 2
            | u8::from(inst.atomic) << 3,
        setting.is_final.into(),
    ];
    let opcode = std::ptr::from_ref(inst.opcode.row()).addr() as u64;
    Some([
        fields(dst),
        fields(first),
        fields(second),
        fields(third),
        places | u64::from(options) << 48,
        u64::from_le_bytes(modifiers),
        opcode,
    ])
}

/// In the order that they have in memory, so that this is one load.
#[inline]
fn fields(operand: &Operand) -> u64 {
    let &Operand { file, ty, stride, width, row_stride, negated, absolute, macro_accumulator, bits: _ } = operand;
    u64::from_le_bytes([
        file as u8,
        ty as u8,
        stride,
        width,
        row_stride,
        negated.into(),
        absolute.into(),
        macro_accumulator,
    ])
}

/// What the rules see of an operand's bits, in 12 bits.
#[inline]
fn place(Setting { grf_shift, registers, .. }: Setting, operand: &Operand) -> Option<u64> {
    let start = operand.offset() & ((1 << grf_shift) - 1);
    Some(u64::from(match operand.file {
        File::Grf => start | registers.saturating_sub(operand.offset() >> grf_shift).min(AMPLE_REGISTERS) << 6,
        File::Virtual => start,
        File::Null => 0,
        // How many of its words only extend it, with zeros and with its sign.
        File::Immediate => {
            (operand.bits.leading_zeros() / 16) | (operand.bits.leading_ones().saturating_sub(1) / 16) << 3
        }
        _ => return None,
    }))
}

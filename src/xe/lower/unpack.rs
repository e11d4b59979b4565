//! Widens 4-bit elements, and bytes to `f16`.
//!
//! An integer that is put in the low bits of a float's mantissa makes that float the integer plus a power of two. So
//! 16-bit floats come from logic on whole registers, with a bias that the caller subtracts or accounts for.

use super::Lowering;
use super::scope::Key;
use super::tile::{Held, Lanes};
use crate::error::Result;
use crate::layout::{Layout, corners};
use crate::types::DataType::{self, *};
use crate::xe::isa::{Inst, Opcode::*, Operand, Type};

/// Where a nibble lies in its word.
const SHIFT: u32 = 3;
/// A byte times this has its low nibble in the low word, and its high nibble in the high one.
const SPREAD: u32 = (1 | 1 << 12) << SHIFT;
/// Tables of `bfn`, for the sources `a`, `b` and `mask`.
const XOR_MASKED: u8 = 0xaa ^ (0xcc & 0xf0);
const OR_MASKED: u8 = 0xaa | (0xcc & 0xf0);

/// What the cheapest conversion of these integers adds to each, and the bits of `to` that it puts them in.
fn bias_and_bits(from: DataType, to: DataType) -> Option<(u32, u32)> {
    let (bias, bits, shift) = match (from, to) {
        (S4 | U4, F16) => (128, 0x5800, SHIFT),
        (S4 | U4, Bf16) => (16, 0x4180, SHIFT),
        (S8 | U8, F16) => (1024, 0x6400, 0),
        _ => return None,
    };
    // Flipping the sign bit makes a signed integer unsigned, and larger by that bit.
    let sign = u32::from(from.is_signed_int()) << (from.bits() - 1);
    Some((bias + sign, bits | sign << shift))
}

/// The constant which costs less to add than none, in a conversion.
pub fn free_bias(from: DataType, to: DataType) -> u32 {
    bias_and_bits(from, to).map_or(0, |(bias, _)| bias)
}

fn both_words(bits: u32) -> u32 {
    bits * 0x1_0001
}

impl Lowering<'_> {
    /// `dst = src + free_bias(from, to)`. The layouts are binary, and `dst` has no gaps.
    pub(super) fn unpack(&mut self, dst: Held, to: DataType, src: Held, from: DataType) -> Result<()> {
        let dwords = dst.layout.span() / 2;
        let words = dst.first.typed(Type::UD);
        match (bias_and_bits(from, to), from) {
            (Some((_, bits)), S8 | U8) => {
                let [dst, src] = [dst.typed(Type::UW), src.typed(Type::UB)];
                self.widen(dst, src, |dst, src| Inst::new(Xor, 1, dst, [src, Operand::number(bits)]))
            }
            (Some((_, bits)), _) => {
                self.place_nibbles(dst, src)?;
                let bits = self.constant(both_words(bits));
                self.with_masked(XOR_MASKED, dwords, words, [bits, words], both_words(0xf << SHIFT))
            }
            (None, S4 | U4) => self.by_planes(dst, src, from == S4),
            _ if to == F16 => {
                // The exponent and mantissa go to the low end of f16's exponent, and a product corrects its bias.
                let (lowest, factor) = if from == F4E2M1 { (9, 0x7400) } else { (10, 0x6c00) };
                let signs = self.asm.vector(Type::UD, dwords);
                self.place_nibbles(dst, src)?;
                self.asm.eshl(dwords, signs, words, Operand::number(12 - SHIFT));
                self.asm.eshl(dwords, words, words, Operand::number(lowest - SHIFT));
                self.asm.wide(And, dwords, words, [words, Operand::number(both_words(7 << lowest))]);
                self.with_masked(OR_MASKED, dwords, words, [words, signs], both_words(0x8000))?;
                let sources = [dst.first, Operand::immediate(Type::HF, factor)];
                self.asm.emulate_over(2 * dwords, Inst::new(Mul, 1, dst.first, sources))
            }
            _ => {
                let halves = self.temporary(Type::HF, dst.layout);
                self.unpack(halves, F16, src, from)?;
                self.asm.emov(dst.layout.span(), dst.first, halves.first)
            }
        }
    }

    /// Gives each word of `dst` its nibble at `SHIFT`, among other bits.
    fn place_nibbles(&mut self, dst: Held, src: Held) -> Result<()> {
        let (along, layout) = (src.layout.first_axis(), dst.layout);
        let bytes = Held { first: src.first.typed(Type::UB), layout: src.layout.halved(along, 1) };
        let pairs = Held { first: dst.first.typed(Type::UD), layout: layout.halved(layout.first_axis(), 1) };
        let least = pairs.layout.span().min(8);
        if layout.first_axis() == along && Lanes::fitted(&pairs.layout, &bytes.layout).count >= least {
            return self.widen(pairs, bytes, |dst, src| Inst::new(Mul, 1, dst, [src, Operand::number(SPREAD)]));
        }
        let (across, run, shape) = (along.other(), layout.run(along), bytes.layout.shape());
        if layout.first_axis() == across && run.stride == 2 && run.size >= 8 {
            // Pair the bytes of two lines. Each such dword then serves two neighbours, which shift it differently.
            let paired = Layout::dense(&[(across, 2), (along, shape[along]), (across, shape[across] / 2)]);
            let paired = self.temporary(Type::UW, paired);
            self.widen(paired, bytes, |dst, src| Inst::new(Shl, 1, dst, [src, Operand::number(SHIFT)]))?;
            let (lanes, counts) = (run.size.min(self.most_lanes()), self.odd_lane_shifts());
            return corners(layout.shape(), along.pair(lanes, 2)).try_for_each(|at| {
                let slot = paired.layout.slot(along.pair(at[along] / 2, at[across]));
                let source = paired.first.at(slot).typed(Type::UD).region(1, 2, 0);
                self.asm.mixed(lanes, Inst::new(Shr, 1, dst.at(at).typed(Type::UD), [source, counts]))
            });
        }
        let in_order = self.temporary(Type::UW, src.layout.compacted());
        self.place_nibbles(in_order, src)?;
        self.reorder(dst.typed(Type::UW), in_order)
    }

    /// Parts the low nibbles from the high ones, four to a dword, and converts each lot as bytes.
    fn by_planes(&mut self, dst: Held, src: Held, is_signed: bool) -> Result<()> {
        let (along, skipped) = (src.layout.first_axis(), src.first.offset() % 4);
        let layout = src.layout.halved(along, 1);
        let dwords = (skipped + layout.span()).div_ceil(4);
        let packed = Operand { bits: src.first.bits - u64::from(skipped), ..src.first }.typed(Type::UD);
        for half in 0..2 {
            let plane = self.asm.vector(Type::UD, dwords);
            let mut step = |opcode, source, bytes: u32| {
                self.asm.emulate_over(dwords, Inst::new(opcode, 1, plane, [source, Operand::number(bytes)]))
            };
            if half == 1 {
                step(Shr, packed, 4)?;
            }
            step(And, [packed, plane][half as usize], 0x0f0f_0f0f)?;
            if is_signed {
                // Extends each byte's sign with no carry out of it.
                step(Xor, plane, 0x0808_0808)?;
                step(Add, plane, 0x7878_7878)?;
                step(Xor, plane, 0x8080_8080)?;
            }
            let bytes = Held { first: plane.typed(if is_signed { Type::B } else { Type::UB }).at(skipped), layout };
            self.reorder(Held { first: dst.at(along.pair(half, 0)), layout: dst.layout.every_other(along) }, bytes)?;
        }
        Ok(())
    }

    /// `dst = a OP b & mask`. `b` may be overwritten.
    fn with_masked(&mut self, table: u8, lanes: u32, dst: Operand, [a, b]: [Operand; 2], mask: u32) -> Result<()> {
        if self.asm.generation.has_bfn() {
            let mask = self.constant(mask);
            return self.asm.mixed(lanes, Inst::new(Bfn(table), 1, dst, [a, b, mask]));
        }
        self.asm.emulate_over(lanes, Inst::new(And, 1, b, [b, Operand::number(mask)]))?;
        self.asm.emulate_over(lanes, Inst::new(if table == XOR_MASKED { Xor } else { Or }, 1, dst, [b, a]))
    }

    /// A dword in a register, which a loop sets only once.
    pub(super) fn constant(&mut self, bits: u32) -> Operand {
        self.once(Key::Constant(bits), true, |this| this.asm.in_register(Operand::immediate(Type::UD, bits.into())))
    }

    /// 0, 4, 0, 4 and so on.
    fn odd_lane_shifts(&mut self) -> Operand {
        self.once(Key::OddLaneShifts, true, |this| {
            let (multiples, lanes) = (this.lane_multiples(4, Type::UD), this.most_lanes());
            let counts = this.asm.vector(Type::UD, lanes);
            this.asm.wide(And, lanes, counts, [multiples, Operand::number(4)]);
            counts
        })
    }
}

//! Moves and arithmetic on any types and regions: one instruction where the target has it, and several where not.
//!
//! An integer source stands for its value, after its modifiers, and the result is the exact one cut to the
//! destination's size. A shift count is taken modulo 64 if the value or the destination has 64 bits, and otherwise
//! modulo 32. `shr` takes the value's bits as unsigned and `asr` as signed.
//!
//! A sequence may overwrite acc0, but no flag other than the instruction's own. Its temporaries are virtual registers,
//! computed in all lanes; only the writes to the destination obey the mask and the predicate.

mod float;
mod integer;
mod minifloat;
mod place;
mod query;
mod wide;

pub use query::{Position, execution_type, supports_execution_type};

use super::Assembler;
use crate::error::{Result, invalid};
use crate::xe::isa::{self, File, Inst, Opcode, Opcode::*, Operand, Options, Swsb, SyncKind, Type};

const MAX_LANES: u32 = 32;

impl Assembler {
    /// Emits a `mov`, `add`, `add3`, `mul`, `mad`, shift, logic instruction, `cmp` or `sel`, or what does its work.
    pub fn emulate(&mut self, inst: Inst) -> Result<()> {
        if !inst.lanes.is_power_of_two() || u32::from(inst.lanes) > MAX_LANES {
            return Ok(isa::check_inst(&self.target, self.most_registers(), &inst)?);
        }
        self.emulate_over(inst.lanes.into(), inst)
    }

    /// [`Self::emulate`] over any number of lanes, in place of the instruction's own. On an error nothing is emitted.
    pub fn emulate_over(&mut self, lanes: u32, inst: Inst) -> Result<()> {
        let start = self.code.len();
        let mut emulator = Emulator { asm: self, refusal: None };
        emulator.whole(lanes, inst);
        if let Some(rule) = emulator.refusal {
            self.code.truncate(start);
            invalid!("`{}` cannot be emulated on {}: {rule}", inst.text(&self.target), self.target.arch);
        }
        self.code[start..].iter_mut().for_each(|step| step.origin = inst.origin);
        Ok(())
    }

    /// [`Self::emulate_over`] for lanes that are independent and a power of two. Where the target takes this mix of
    /// types as it is, in pieces of at least 8 lanes, the sources are not converted first.
    pub fn mixed(&mut self, lanes: u32, inst: Inst) -> Result<()> {
        let mut width = lanes.min(MAX_LANES);
        while width > 8 && !self.is_legal(&part(&inst, 0, width)) {
            width /= 2;
        }
        let start = self.code.len();
        for piece in (0..lanes).step_by(width as usize).map(|first| part(&inst, first, width)) {
            if !self.is_legal(&piece) {
                self.code.truncate(start);
                return self.emulate_over(lanes, inst);
            }
            self.push(piece);
        }
        Ok(())
    }

    /// Converts any number of lanes. Unlike `mov`, it rounds to nearest even from floats to integers.
    pub fn emov(&mut self, lanes: u32, dst: Operand, mut src: Operand) -> Result<()> {
        if dst.ty.is_float() || !src.ty.is_float() {
            return self.emulate_over(lanes, Inst::new(Mov, 1, dst, [src]));
        }
        let rounded = self.vector(if src.ty == Type::DF { src.ty } else { Type::F }, lanes);
        if src.ty != rounded.ty || src.is_immediate() {
            self.emov(lanes, rounded, src)?;
            src = rounded;
        }
        self.emulate_over(lanes, Inst::new(Rnde, 1, rounded, [src]))?;
        self.emulate_over(lanes, Inst::new(Mov, 1, dst, [rounded]).saturated())
    }

    /// This and the three after it leave an error for [`Self::finish`] to report.
    pub fn eadd(&mut self, lanes: u32, dst: Operand, a: Operand, b: Operand) {
        self.emulate_or_defer(lanes, Inst::new(Add, 1, dst, [a, b]));
    }

    pub fn emul(&mut self, lanes: u32, dst: Operand, a: Operand, b: Operand) {
        self.emulate_or_defer(lanes, Inst::new(Mul, 1, dst, [a, b]));
    }

    pub fn eshl(&mut self, lanes: u32, dst: Operand, value: Operand, count: Operand) {
        self.emulate_or_defer(lanes, Inst::new(Shl, 1, dst, [value, count]));
    }

    /// Keeps the sign of a signed value.
    pub fn eshr(&mut self, lanes: u32, dst: Operand, value: Operand, count: Operand) {
        self.emulate_or_defer(lanes, Inst::new(if value.ty.is_signed() { Asr } else { Shr }, 1, dst, [value, count]));
    }

    fn emulate_or_defer(&mut self, lanes: u32, inst: Inst) {
        if let Err(error) = self.emulate_over(lanes, inst) {
            self.deferred_error.get_or_insert(error);
        }
    }

    fn most_registers(&self) -> u32 {
        self.generation.register_counts.last().copied().unwrap_or(0)
    }

    pub(super) fn is_legal(&self, inst: &Inst) -> bool {
        self.broken_rule(inst).is_none()
    }

    fn broken_rule(&self, inst: &Inst) -> Option<&'static str> {
        isa::broken_rule(&self.target, self.most_registers(), inst)
    }
}

struct Emulator<'a> {
    asm: &'a mut Assembler,
    /// The first reason to give up. What is emitted after it is thrown away.
    refusal: Option<&'static str>,
}

fn is_qword(operand: &Operand) -> bool {
    matches!(operand.ty, Type::Q | Type::UQ)
}

fn is_direct(operand: &Operand) -> bool {
    matches!(operand.file, File::Grf | File::Virtual)
}

fn is_uniform(operand: &Operand, lanes: u32) -> bool {
    operand.linear_stride(lanes) == Some(0) && !operand.ty.is_vector()
}

fn unmodified(operand: Operand) -> Operand {
    Operand { negated: false, absolute: false, ..operand }
}

/// `copy`, with the modifiers of `original`.
fn modified_as(copy: Operand, original: &Operand) -> Operand {
    Operand { negated: original.negated, absolute: original.absolute, ..copy }
}

/// Whether two operands may share a byte in this many lanes.
fn may_overlap(a: &Operand, b: &Operand, lanes: u32) -> bool {
    let is_general = |operand: &Operand| is_direct(operand) || operand.file == File::Indirect;
    if a.file == File::Indirect || b.file == File::Indirect {
        return is_general(a) && is_general(b);
    }
    is_direct(a)
        && (a.file, a.virtual_number()) == (b.file, b.virtual_number())
        && a.offset() < b.offset().saturating_add(b.span_bytes(lanes))
        && b.offset() < a.offset().saturating_add(a.span_bytes(lanes))
}

/// Whether no lane writes what another lane reads.
fn lanes_are_independent(dst: &Operand, source: &Operand, lanes: u32) -> bool {
    let stride_bytes = |operand: &Operand| Some(operand.linear_stride(lanes)? * operand.ty.bytes());
    let keep_pace = |stride: u32| {
        let start = dst.offset().min(source.offset());
        let fits = |operand: &Operand| is_direct(operand) && operand.offset() - start + operand.ty.bytes() <= stride;
        stride_bytes(source) == Some(stride) && fits(dst) && fits(source)
    };
    !may_overlap(dst, source, lanes)
        || stride_bytes(dst).is_some_and(keep_pace)
        || lanes == 1 && is_direct(dst) && is_direct(source)
}

/// Whether it matters which lanes of the mask and the flag are the instruction's.
fn is_selective(inst: &Inst) -> bool {
    inst.masked || inst.predicate.is_some() || inst.writes_flag()
}

/// Some of an instruction's lanes.
#[inline]
fn part(inst: &Inst, first: u32, lanes: u32) -> Inst {
    #[inline(always)]
    fn cut(operand: Operand, first: u32, lanes: u32) -> Operand {
        if operand.width == 0 {
            return operand.at(first * u32::from(operand.stride));
        }
        let rest = operand.from_lane(first);
        match rest.linear_stride(lanes) {
            Some(stride) if rest.row_stride != Operand::ADDRESS_PER_ROW => rest.strided(stride),
            _ => rest,
        }
    }
    let channel_offset = if is_selective(inst) { inst.channel_offset.saturating_add(first as u8) } else { 0 };
    let [a, b, c] = inst.src;
    let src = [cut(a, first, lanes), cut(b, first, lanes), cut(c, first, lanes)];
    Inst { lanes: lanes as u8, channel_offset, dst: cut(inst.dst, first, lanes), src, ..*inst }
}

/// Another instruction with the same lanes, destination and modifiers.
fn instead<const N: usize>(inst: &Inst, opcode: Opcode, sources: [Operand; N]) -> Inst {
    Inst { opcode, src: std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Operand::NULL)), ..*inst }
}

impl Emulator<'_> {
    fn refuse(&mut self, rule: &'static str) {
        self.refusal.get_or_insert(rule);
    }

    fn has_int64(&self) -> bool {
        self.asm.generation.has_int64 && !self.asm.always_emulates_int64
    }

    fn whole(&mut self, lanes: u32, mut inst: Inst) {
        let operands = || std::iter::once(&inst.dst).chain(inst.sources());
        // Annotations count instructions and a sequence uses acc0, so these are best left as they are.
        let is_delicate = inst.has_manual_scoreboard() || operands().any(|operand| operand.file.is_architectural());
        if is_delicate
            && (self.has_int64() || !operands().any(is_qword))
            && lanes == u32::from(inst.lanes)
            && self.asm.is_legal(&inst)
        {
            return self.asm.push(inst);
        }
        if inst.dst.is_immediate() || inst.sources().iter().any(|source| source.file == File::Null) {
            return self.refuse("the destination must be a register, and no source may be null");
        }
        if is_selective(&inst) && (lanes > MAX_LANES || !lanes.is_power_of_two()) {
            return self.refuse("with a mask or a flag, the execution size must be 1, 2, 4, 8, 16 or 32");
        }
        if inst.swsb != Swsb::default() {
            let sync = Inst::new(Sync(SyncKind::Nop), 1, Operand::NULL, []).with_options(Options::MANUAL_SCOREBOARD);
            self.asm.push(Inst { swsb: inst.swsb, ..sync });
        }
        (inst.swsb, inst.atomic) = (Swsb::default(), false);
        inst.options.remove(Options::MANUAL_SCOREBOARD);
        for index in 0..inst.sources().len() {
            inst.src[index] = self.detached(lanes, &inst.dst, inst.src[index]);
        }
        self.in_parts(lanes, MAX_LANES, &inst, Self::emit);
    }

    /// A source that a sequence can read at any time, and in parts.
    fn detached(&mut self, lanes: u32, dst: &Operand, source: Operand) -> Operand {
        if source.ty.is_vector() {
            let (ty, count) = match source.ty {
                Type::VF => (Type::F, 4),
                Type::V => (Type::W, 8),
                _ => (Type::UW, 8),
            };
            let elements = self.asm.vector(ty, count);
            self.asm.op(Mov, count, elements, [unmodified(source)]);
            return modified_as(elements.region(0, count, 1), &source);
        }
        if source.is_immediate() || is_direct(&source) && lanes_are_independent(dst, &source, lanes) {
            return source;
        }
        let lanes = if is_uniform(&source, lanes) { 1 } else { lanes };
        let (copy, raw) = (self.temporary(source.ty, lanes), source.ty.raw());
        self.in_parts(
            lanes,
            MAX_LANES,
            &Inst::new(Mov, 1, copy.typed(raw), [unmodified(source).typed(raw)]),
            Self::emit,
        );
        modified_as(copy, &source)
    }

    fn in_parts(&mut self, lanes: u32, most: u32, inst: &Inst, emit: fn(&mut Self, Inst)) {
        let spans_all = matches!(inst.predicate_group, isa::PredicateGroup::Any | isa::PredicateGroup::All);
        if lanes > most && spans_all && inst.predicate.is_some() {
            return self.refuse("it must be split, which would change what its `any` or `all` predicate means");
        }
        let mut done = 0;
        while done < lanes {
            let width = 1 << (lanes - done).min(most).ilog2();
            emit(self, part(inst, done, width));
            done += width;
        }
    }

    /// An instruction whose lanes are independent.
    fn emit(&mut self, mut inst: Inst) {
        if matches!(inst.opcode, Add | Mul | And | Or | Xor) && inst.src[0].is_immediate() {
            inst.src.swap(0, 1);
        }
        let has_floats = inst.sources().iter().any(|source| source.ty.is_float())
            || inst.dst.ty.is_float() && inst.dst.file != File::Null;
        match inst.opcode {
            Mov if has_floats => self.convert(inst),
            Add | Add3 | Mul | Mad | Cmp | Sel if has_floats => self.float_arithmetic(inst),
            _ if has_floats => self.place(inst),
            Mov | Add | Add3 | Mul | Mad | Shl | Shr | Asr | And | Or | Xor | Not | Cmp | Sel => self.integer(inst),
            _ => self.place(inst),
        }
    }

    /// Packed, from the start of a register.
    fn temporary(&mut self, ty: Type, lanes: u32) -> Operand {
        self.asm.vector(ty, lanes).strided(u32::from(lanes > 1))
    }

    /// A new register with an instruction's result. What is the same in all lanes is computed once.
    fn compute<const N: usize>(&mut self, opcode: Opcode, lanes: u32, ty: Type, sources: [Operand; N]) -> Operand {
        self.result_of(ty, Inst::new(opcode, lanes, Operand::NULL, sources))
    }

    fn result_of(&mut self, ty: Type, inst: Inst) -> Operand {
        let is_scalar =
            inst.predicate.is_none() && inst.sources().iter().all(|source| is_uniform(source, inst.lanes.into()));
        let lanes = if is_scalar { 1 } else { inst.lanes.into() };
        // A scalar register is aligned only to its own size.
        let fits_scalar = is_scalar && inst.sources().iter().all(|source| source.ty.bytes() <= ty.bytes().max(4));
        let dst = if fits_scalar { self.asm.scalar(ty) } else { self.temporary(ty, lanes) };
        self.emit(part(&Inst { dst, masked: false, ..inst }, 0, lanes));
        dst
    }

    /// The operand's value, with its modifiers applied, in a register of this type.
    fn converted(&mut self, lanes: u32, ty: Type, operand: Operand) -> Operand {
        if operand.ty == ty && !operand.has_modifier() && !operand.is_immediate() {
            return operand;
        }
        self.compute(Mov, lanes, ty, [operand])
    }

    /// Computes `inst` in another type, and then converts it to its destination's.
    fn through(&mut self, ty: Type, inst: Inst) {
        // The predicate and the condition of a `sel` choose a source. All others belong to the final write.
        let (computed, written) = (Inst { saturate: false, ..inst }, inst);
        let plain = |inst: Inst| Inst { predicate: None, condition: None, ..inst };
        let (computed, written) =
            if inst.opcode == Sel { (computed, plain(written)) } else { (plain(computed), written) };
        let result = self.result_of(ty, computed);
        self.emit(instead(&written, Mov, [result]));
    }
}

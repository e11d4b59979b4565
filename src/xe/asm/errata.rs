//! The instructions that get a generated kernel around errata of production steppings, as IGC's `SWWA.cpp` has them.
//!
//! Most concern *read suppression*: a pipe keeps the last register of each source, and may keep it when it is stale.

use super::register_set::RegisterSet;
use super::scoreboard::insert;
use crate::target::{Arch, Target};
use crate::xe::isa::message::{Fence, FenceScope, Flush};
use crate::xe::isa::{Condition, File, Flag, Inst, Message, Opcode, Operand, Options, Pipe, Type, Unit};
use std::ops::Range;

/// What to put before the instruction at an index.
type Insertions = Vec<(usize, Inst)>;

struct Code<'a> {
    target: &'a Target,
    grf_bytes: u32,
    code: &'a mut [Inst],
    new: Insertions,
}

/// The code has its registers and its final order, but no scoreboard.
pub(super) fn work_around(code: &mut Vec<Inst>, target: &Target, grf_bytes: u32, registers: u32) {
    let mut it = Code { target, grf_bytes, code, new: Vec::new() };
    match target.arch {
        Arch::Gen9 => it.read_flags_at_the_end(),
        Arch::Gen11 => it.keep_sends_from_r2_running(),
        Arch::XeLp => it.flush_before_predicated_loads(),
        Arch::XeHp => {
            it.flush_before_predicated_loads();
            it.refresh_systolic_sources();
            it.chain_only_full_products();
        }
        Arch::XeHpg => {
            if target.is_dg2() {
                it.refresh_systolic_sources();
                it.fence_unanswered_writes(registers);
            }
            // Wa_14016880151
            if let Some(end) = it.end().filter(|_| registers == 256) {
                it.flush(end);
            }
        }
        Arch::XeHpc => it.flush_between_float_paths(),
        Arch::Xe2 | Arch::Xe3 => it.part_products(),
        _ => {}
    }
    let mut new = it.new;
    new.sort_by_key(|insertion| insertion.0);
    insert(code, new.into_iter());
}

fn is_predicated_load(inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::Send(_)) && inst.predicate.is_some() && inst.dst.file == File::Grf
}

impl Code<'_> {
    fn end(&self) -> Option<usize> {
        self.code.iter().rposition(|inst| matches!(inst.opcode, Opcode::Send(message) if message.ends_thread))
    }

    fn registers(&self, bytes: &Range<u32>) -> Range<u32> {
        if bytes.is_empty() { 0..0 } else { bytes.start / self.grf_bytes..bytes.end.div_ceil(self.grf_bytes) }
    }

    /// A `csel` of a register onto itself empties its pipe's three sources.
    fn flush_pipe(&mut self, index: usize, ty: Type) {
        let part = Operand::grf(ty, self.grf_bytes + if ty.is_float() { 16 } else { 0 });
        self.new.push((index, Inst::new(Opcode::Csel, 4, part, [part; 3]).with_condition(Condition::Eq, Flag(0))));
    }

    fn flush(&mut self, index: usize) {
        self.flush_pipe(index, Type::W);
        if self.target.arch > Arch::XeLp {
            self.flush_pipe(index, Type::F);
        }
    }

    /// WaClearArfDependenciesBeforeEot: no write to a flag may be left unread.
    fn read_flags_at_the_end(&mut self) {
        let read = |number| Inst::new(Opcode::Mov, 1, Operand::NULL, [Operand::arf(File::Flag, number, Type::UD)]);
        self.new.extend(self.end().into_iter().flat_map(|end| [(end, read(0)), (end, read(1))]));
    }

    /// IGC: `needsNoPreemptR2ForSend`.
    fn keep_sends_from_r2_running(&mut self) {
        for inst in self.code.iter_mut().filter(|inst| matches!(inst.opcode, Opcode::Send(_))) {
            if (inst.src[0].file, inst.src[0].offset()) == (File::Grf, 2 * self.grf_bytes) {
                inst.options |= Options::NO_PREEMPT;
            }
        }
    }

    /// Wa_16012061344: a load that one of two fused EUs skips does not clear what is kept of its destination.
    fn flush_before_predicated_loads(&mut self) {
        let everything = RegisterSet::range(0, RegisterSet::CAPACITY);
        let mut maybe_kept = everything;
        for index in 0..self.code.len() {
            let inst = &self.code[index];
            let [written, sources @ ..] = inst.footprints(self.grf_bytes).map(|bytes| self.registers(&bytes));
            match inst.opcode {
                Opcode::Label(_) => maybe_kept = everything,
                _ if is_predicated_load(inst) && written.clone().any(|number| maybe_kept.contains(number)) => {
                    self.flush(index);
                    maybe_kept = RegisterSet::default();
                }
                Opcode::Send(_) => {}
                _ => sources.into_iter().for_each(|read| maybe_kept.assign(read.start, read.end, true)),
            }
        }
    }

    /// Wa_22012856258: the same for the `src1` that the systolic array keeps, which a write to it clears.
    fn refresh_systolic_sources(&mut self) {
        if !self.code.iter().any(is_predicated_load) {
            return;
        }
        let mut may_be_stale = true;
        for (index, inst) in self.code.iter().enumerate() {
            may_be_stale |= matches!(inst.opcode, Opcode::Label(_)) || is_predicated_load(inst);
            if inst.opcode.systolic_shape().is_some() && std::mem::take(&mut may_be_stale) {
                let first = inst.src[1].typed(Type::UD).strided(1);
                self.new.push((index, Inst::new(Opcode::Mov, 8, first, [first])));
            }
        }
    }

    /// Wa_16011859583
    fn chain_only_full_products(&mut self) {
        for inst in self.code.iter_mut() {
            inst.atomic &= inst.opcode.systolic_shape().is_none_or(|shape| shape == (8, 8));
        }
    }

    /// Wa_22013689345: a thread must not end while a write that passes by the L1 cache is on its way.
    fn fence_unanswered_writes(&mut self, registers: u32) {
        let is_affected = |inst: &Inst| matches!(inst.opcode, Opcode::Send(message) if message.writes_past_l1());
        let Some(end) = self.end().filter(|_| self.code.iter().any(is_affected)) else { return };
        let generation = self.target.xe().expect("it is XeHPG");
        let fence = Opcode::Send(Message::fence(generation, Fence::Global(FenceScope::Tile, Flush::None)));
        let answer = Operand::grf(Type::UD, (registers - 2) * self.grf_bytes);
        self.new.push((end, Inst::new(fence, 1, answer, [self.code[end].src[0], Operand::NULL])));
    }

    /// IGC: `hasFPU0ReadSuppressionIssue`. Two neighbours in the float pipe cannot share a source if only one of them
    /// takes the path of raw `hf` and of `df` to `f`.
    fn flush_between_float_paths(&mut self) {
        let is_apart = |inst: &Inst| match inst.src[0].ty {
            Type::HF => matches!(inst.opcode, Opcode::Mov | Opcode::Sel) && inst.dst.ty == Type::HF,
            from => from == Type::DF && inst.dst.ty == Type::F,
        };
        let mut latest = None::<usize>;
        for index in 0..self.code.len() {
            let inst = &self.code[index];
            let Some(earlier) = inst.dst.ty.is_float().then(|| latest.replace(index)).flatten() else { continue };
            let earlier = &self.code[earlier];
            let mut pairs = inst.sources().iter().zip(earlier.sources());
            if is_apart(inst) != is_apart(earlier) && pairs.any(|(a, b)| a.file == File::Grf && a == b) {
                self.flush_pipe(index, Type::F);
            }
        }
    }

    /// Wa_18035690555: a product whose `src1` lies in the destination's lanes cannot have it from the integer pipe's
    /// instruction before, if that is a like product that took it otherwise, or no product and this is a `mach`.
    fn part_products(&mut self) {
        let class = |inst: &Inst| match inst.opcode {
            Opcode::Mul | Opcode::Mac => 1,
            Opcode::Mach | Opcode::Macl => 2,
            _ => 0,
        };
        for index in 0..self.code.len() {
            let inst = &self.code[index];
            let is_integer = |inst: &Inst| inst.unit(self.target) == Unit::InOrder(Pipe::Int);
            if class(inst) == 0 || inst.src[1].file != File::Grf || !is_integer(inst) {
                continue;
            }
            let Some(earlier) = self.code[..index].iter().rfind(|earlier| is_integer(earlier)) else { continue };
            let is_flat = |Inst { dst, src: [_, factor, _], .. }: &Inst| {
                factor.offset() % self.grf_bytes == dst.offset() % self.grf_bytes
                    && factor.stride_bytes() == dst.stride_bytes()
            };
            let is_risky = match (class(earlier), class(inst)) {
                (0, now) => now == 2,
                (then, now) => then == now && (earlier.lanes == 1 || !is_flat(earlier)),
            };
            let [now, then] = [inst, earlier].map(|inst| self.registers(&inst.footprints(self.grf_bytes)[2]));
            if is_risky && is_flat(inst) && now.start < then.end && then.start < now.end {
                let nothing = Operand::NULL.typed(Type::UW);
                self.new.push((index, Inst::new(Opcode::Add, 1, nothing, [nothing, Operand::number(1)])));
            }
        }
    }
}

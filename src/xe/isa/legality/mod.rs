//! The hardware's rules for one instruction. Intel's assembler lets many breaches through.
//!
//! Unless a rule names its source, it is one that Mesa's `gen_validate` and IGC's `HWConformity` agree on, or one that
//! the encoding imposes. Where they disagree, what IGC emits is legal.

mod control;
mod memory;
mod operands;
mod overlap;
mod regions;
mod send;
mod systolic;
mod types;

use super::opcode::modifier;
use super::{Branch, Illegal, Inst, Opcode, Options, Swsb, TokenUse, Unit, form::Form};
use crate::target::{Arch, Encoding, Target};
use memory::Setting;

type Verdict = Result<(), &'static str>;

#[inline(always)]
fn rule(holds: bool, text: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(text) }
}

/// Checks finished code, for a thread with this many registers.
pub fn check(target: &Target, registers: u32, code: &[Inst]) -> Result<(), Illegal> {
    check_code::<true>(target, registers, code)
}

/// What is left of [`check`] for code that passed [`check_inst`] on its final registers.
pub fn check_annotations(target: &Target, registers: u32, code: &[Inst]) -> Result<(), Illegal> {
    check_code::<{ cfg!(debug_assertions) }>(target, registers, code)
}

fn check_code<const IS_WHOLE: bool>(target: &Target, registers: u32, code: &[Inst]) -> Result<(), Illegal> {
    let form = super::form_of(target)?;
    let setting = Setting::new(&form, registers, true);
    let checker = Checker::new(form, setting);
    for (index, inst) in code.iter().enumerate() {
        let alone = || {
            memory::recall(target, setting, inst, || checker.instruction(inst))
                .and_then(|()| overlap::halves(&form, inst))
        };
        let verdict =
            if IS_WHOLE { alone() } else { Ok(()) }.and_then(|()| checker.scoreboard(inst, code.get(index + 1)));
        verdict.map_err(|broken| illegal(target, inst, &format!("instruction {index}, "), broken))?;
    }
    Ok(())
}

/// Checks one instruction as it is emitted. Its registers may be virtual, and its annotation may be yet to come.
pub fn check_inst(target: &Target, registers: u32, inst: &Inst) -> Result<(), Illegal> {
    broken_rule(target, registers, inst).map_or(Ok(()), |broken| Err(illegal(target, inst, "", broken)))
}

/// The rule that [`check_inst`] would name, at no cost for its message. Virtual registers start at a register.
pub fn broken_rule(target: &Target, registers: u32, inst: &Inst) -> Option<&'static str> {
    let Some(form) = Form::new(target) else { return Some("it is for Xe") };
    let setting = Setting::new(&form, registers, false);
    memory::recall(target, setting, inst, || Checker::new(form, setting).instruction(inst))
        .and_then(|()| overlap::halves(&form, inst))
        .err()
}

#[cold]
fn illegal(target: &Target, inst: &Inst, place: &str, broken: &str) -> Illegal {
    let comma = if place.is_empty() { "" } else { "," };
    let message = format!("{place}`{}`{comma} is illegal on {}: {broken}", inst.text(target), target.arch);
    Illegal { origin: inst.origin, message }
}

struct Checker<'a> {
    form: Form<'a>,
    registers: u32,
    known: types::Types,
    is_final: bool,
}

impl<'a> std::ops::Deref for Checker<'a> {
    type Target = Form<'a>;

    fn deref(&self) -> &Form<'a> {
        &self.form
    }
}

impl<'a> Checker<'a> {
    fn new(form: Form<'a>, Setting { registers, is_final, .. }: Setting) -> Self {
        Self { form, registers, known: Self::known_types(&form), is_final }
    }

    #[inline(never)]
    fn instruction(&self, inst: &Inst) -> Verdict {
        rule(inst.opcode.row().generations.contains(&self.arch), "this generation has no such instruction")?;
        self.lanes(inst)?;
        self.modifiers(inst)?;
        if inst.atomic || !(inst.options - Options::MANUAL_SCOREBOARD).is_empty() {
            self.options(inst)?;
        }
        match inst.opcode {
            Opcode::Label(_) | Opcode::Nop | Opcode::Illegal => Ok(()),
            Opcode::Jmpi(_) => self.branch(inst, Branch::Jmpi),
            Opcode::Branch { kind, .. } | Opcode::Jump(kind) => self.branch(inst, kind),
            Opcode::Sync(kind) => self.sync(inst, kind),
            Opcode::Wait => self.wait(inst),
            Opcode::Send(message) => self.send(inst, &message),
            Opcode::Dpas { rows, depth } | Opcode::Dpasw { rows, depth } => self.systolic(inst, rows, depth),
            Opcode::Bdpas { .. } => self.systolic(inst, 8, 8),
            _ => {
                let sources = inst.sources();
                self.operands(inst, sources)?;
                let types = self.types(inst, sources)?;
                self.regions(inst, sources, types)
            }
        }
    }

    fn lanes(&self, inst: &Inst) -> Verdict {
        let (lanes, offset) = (u32::from(inst.lanes), u32::from(inst.channel_offset));
        rule(lanes.is_power_of_two() && lanes <= 32, "the execution size must be 1, 2, 4, 8, 16 or 32")?;
        let (step, flags) = if self.encoding >= Encoding::XeHpc { (8, 8) } else { (4, 4) };
        rule(
            offset < 32 && offset & (lanes.max(step) - 1) == 0,
            "the channel offset must be below 32, and a multiple of the execution size and of 4 (8 from XeHPC)",
        )?;
        let flag = inst.flag_code();
        rule(flag < flags, "there is no such flag register")?;
        rule(flag % 2 * 16 + offset + lanes <= 32, "the lanes run past the end of the flag register")
    }

    fn modifiers(&self, inst: &Inst) -> Verdict {
        let takes = |modifier| inst.opcode.row().modifiers & modifier != 0;
        if inst.predicate.is_some() {
            rule(takes(modifier::P), "it cannot be predicated")?;
            rule(self.predicate_group(inst).is_some(), "from XeHPC, any and all cover just the instruction's lanes")?;
        }
        rule(inst.condition.is_none() || takes(modifier::C), "it takes no condition")?;
        rule(!inst.saturate || takes(modifier::S), "it cannot saturate")?;
        let [first, second, third] = &inst.src;
        let is_modified = first.has_modifier() | second.has_modifier() | third.has_modifier();
        rule(!is_modified || takes(modifier::M), "its sources take no modifiers")?;
        rule(!inst.dst.has_modifier(), "a destination takes no modifier")
    }

    fn options(&self, inst: &Inst) -> Verdict {
        let (unit, is_old) = (inst.unit(self.target), self.encoding == Encoding::Gen9);
        let is_arithmetic = matches!(unit, Unit::InOrder(_) | Unit::SharedMath);
        let is_bare = matches!(inst.opcode, Opcode::Nop | Opcode::Illegal | Opcode::Label(_));
        let allowed = [
            (Options::MANUAL_SCOREBOARD, true),
            (Options::BREAKPOINT, !matches!(inst.opcode, Opcode::Illegal)),
            (Options::ACCUMULATOR_WRITE, is_arithmetic && self.encoding < Encoding::XeHpc),
            (Options::BRANCH_CONTROL, matches!(inst.opcode.branch(), Some(Branch::If | Branch::Else | Branch::Goto))),
            (Options::SWITCH, is_old && !is_bare && unit != Unit::Send),
            (Options::NO_PREEMPT, self.arch == Arch::Gen11 && !is_bare),
            (Options::NO_DEPENDENCY_CLEAR | Options::NO_DEPENDENCY_CHECK, is_old && is_arithmetic),
            (Options::NO_SOURCE_DEPENDENCY, is_old && unit == Unit::Send),
            (Options::SERIALIZE, self.encoding == Encoding::XeLp && unit == Unit::Send),
            (Options::FORWARD, self.arch >= Arch::Xe3p && unit == Unit::Systolic),
            (Options::NO_ACCUMULATOR_DEPENDENCY, self.encoding >= Encoding::XeHpc && is_arithmetic),
        ];
        let is_allowed =
            allowed.into_iter().all(|(options, is_allowed)| is_allowed || !inst.options.intersects(options));
        let can_be_atomic = !(is_bare || unit == Unit::Send && self.arch >= Arch::Xe3);
        rule(is_allowed && (can_be_atomic || !inst.atomic), "it has an option that does not apply to it here")?;
        let thread_controls = [inst.atomic, self.switches_thread(inst), inst.options.contains(Options::NO_PREEMPT)];
        rule(
            thread_controls.into_iter().filter(|&is_on| is_on).count() <= 1,
            "Atomic, Switch and NoPreempt exclude each other",
        )
    }

    #[inline]
    fn scoreboard(&self, inst: &Inst, next: Option<&Inst>) -> Verdict {
        if inst.atomic && inst.opcode.systolic_shape().is_some() {
            self.chain(inst, next)?;
        }
        if inst.swsb != Swsb::default() {
            let has_field = !matches!(inst.opcode, Opcode::Illegal | Opcode::Label(_));
            rule(has_field && inst.can_hold(self.target, inst.swsb), "its annotation cannot say this")?;
        }
        let mut sets = false;
        if let Some((token, usage)) = inst.swsb.token {
            rule(u32::from(token) < Swsb::token_count(self.target, self.registers), "the thread has no such token")?;
            sets = usage == TokenUse::Set;
        }
        if self.encoding == Encoding::Gen9 || sets == inst.takes_token(self.target) {
            return Ok(());
        }
        rule(!sets, "only an instruction that finishes out of order sets a token")?;
        let is_last = matches!(inst.opcode, Opcode::Send(message) if message.ends_thread);
        rule(inst.atomic || is_last || inst.has_manual_scoreboard(), "it finishes out of order, so it must set a token")
    }
}

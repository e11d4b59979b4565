//! Instructions as C writes them: a mnemonic, modifiers and a list of operands.

use super::modifier::{NGENRS_BINDLESS_OFFSET, NGENRS_END_OF_THREAD, apply_modifier, ngenrs_modifier};
use super::operand::*;
use super::{ngenrs_asm, step};
use crate::capi::boundary::{list, ngenrs_status};
use crate::error::{Error, Result, invalid};
use crate::target::XeGeneration;
use crate::xe::isa::{
    Branch, Condition, Downscale, File, Inst, Label, LfsrMode, MathFunction, Message, Opcode, Operand, SendForm,
    SyncKind, Type,
};
use once_cell::sync::Lazy;
use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::ops::RangeInclusive;

/// What a mnemonic stands for. An opcode's parameters come from the operands.
#[derive(Clone, Copy)]
enum Form {
    Plain(Opcode),
    Emulated(Opcode),
    /// A `sel` with this condition.
    Extreme(Condition),
    Branch(Branch),
    Send {
        form: SendForm,
        is_conditional: bool,
    },
}

static FORMS: Lazy<HashMap<u128, Form, foldhash::fast::FixedState>> = Lazy::new(|| {
    use {self::Branch::*, MathFunction::*, Opcode::*};
    let downscale = Downscale { from: Type::HF, to: Type::E2M1, mode: 0, is_stochastic: false };
    let systolic =
        [Opcode::dpas(8), Dpasw { rows: 8, depth: 8 }, Bdpas { scales: [None; 2], bases: [Opcode::PLACED; 2] }];
    let named_by_row = Opcode::PLAIN.into_iter().chain(systolic).chain([Bfn(0), Dnscl(downscale)]);
    #[rustfmt::skip]
    let functions = [
        ("math.inv", Math(Inv)), ("math.log", Math(Log)), ("math.exp", Math(Exp)), ("math.sqt", Math(Sqt)),
        ("math.rsqt", Math(Rsqt)), ("math.sin", Math(Sin)), ("math.cos", Math(Cos)), ("math.fdiv", Math(Fdiv)),
        ("math.pow", Math(Pow)), ("math.idiv", Math(Idiv)), ("math.iqot", Math(Iqot)), ("math.irem", Math(Irem)),
        ("math.invm", Math(Invm)), ("math.rsqtm", Math(Rsqtm)), ("math.tanh", Math(Tanh)), ("math.sigm", Math(Sigm)),
        ("sync.nop", Sync(SyncKind::Nop)), ("sync.allrd", Sync(SyncKind::AllRead)),
        ("sync.allwr", Sync(SyncKind::AllWritten)), ("sync.flush", Sync(SyncKind::Flush)),
        ("sync.bar", Sync(SyncKind::Barrier)), ("sync.host", Sync(SyncKind::Host)),
        ("lfsr.b32", Lfsr(LfsrMode::B32)), ("lfsr.b16v2", Lfsr(LfsrMode::B16v2)), ("lfsr.b8v4", Lfsr(LfsrMode::B8v4)),
        ("shfl.idx4", Shfl),
    ];
    let emulated = [
        ("emov", Mov),
        ("eadd", Add),
        ("eadd3", Add3),
        ("emul", Mul),
        ("emad", Mad),
        ("eshl", Shl),
        ("eshr", Shr),
        ("ecmp", Cmp),
        ("esel", Sel),
    ];
    #[rustfmt::skip]
    let branches = [
        self::Branch::Jmpi, Diverging, If, Converging, Else, EndIf, While, Break, Continue, Halt, CallAbsolute, Call,
        Return, Goto, Join,
    ];
    let sends = [
        (["send", "sendc"], SendForm::Send),
        (["sends", "sendsc"], SendForm::Sends),
        (["sendg", "sendgc"], SendForm::Sendg),
        (["sendgx", "sendgxc"], SendForm::Sendgx),
    ];
    let mut forms = vec![("min", Form::Extreme(Condition::Lt)), ("max", Form::Extreme(Condition::Ge))];
    forms.extend(named_by_row.map(|opcode| (opcode.mnemonic(), Form::Plain(opcode))));
    forms.extend(functions.map(|(name, opcode)| (name, Form::Plain(opcode))));
    forms.extend(emulated.map(|(name, opcode)| (name, Form::Emulated(opcode))));
    forms.extend(branches.map(|kind| (Jump(kind).mnemonic(), Form::Branch(kind))));
    for (names, form) in sends {
        forms.extend(names.into_iter().zip([false, true].map(|is_conditional| Form::Send { form, is_conditional })));
    }
    forms.into_iter().map(|(name, form)| (key(name.bytes()), form)).collect()
});

/// A short name as a number. A long one has its top byte set, which no mnemonic has.
#[inline]
fn key(name: impl Iterator<Item = u8>) -> u128 {
    name.take(16).fold(0, |key, byte| key << 8 | u128::from(byte))
}

/// Emits one instruction. `mnemonic` is as in Intel's assembler, such as "add", "math.inv" or "sync.allwr"; or "min"
/// or "max"; or one of "emov", "eadd", "eadd3", "emul", "emad", "eshl", "eshr", "ecmp" and "esel", which take any
/// types. The destination is the first operand. `default_type`, which may be 0, is for operands that have none.
/// docs/assembler.md lists the operands of branches, sends and instructions with parameters.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_op(
    assembler: Option<&mut ngenrs_asm>,
    mnemonic: *const c_char,
    modifier: ngenrs_modifier,
    default_type: ngenrs_xe_type,
    operands: *const ngenrs_xe_operand,
    count: usize,
) -> ngenrs_status {
    let modifier = modifier | assembler.as_ref().map_or(0, |handle| handle.defaults);
    step(assembler, |generator| {
        if mnemonic.is_null() {
            invalid!("the mnemonic is null");
        }
        // SAFETY: the caller gave a C string, which is read up to its end.
        let (name, bytes) =
            (|| unsafe { CStr::from_ptr(mnemonic) }, (0..).map(|at| unsafe { *mnemonic.add(at) } as u8));
        let Some(form) = FORMS.get(&key(bytes.take_while(|&byte| byte != 0))) else {
            invalid!("there is no instruction {:?}", name())
        };
        let generation = generator.generation();
        let read = |inst: &mut Inst| {
            let operands = unsafe { list(operands, count, "operands") }?;
            Reader { generation, operands, default_type }.instruction(form, modifier, inst)
        };
        let named = |error| Error::Invalid(format!("`{}`: {error}", name().to_string_lossy()));
        generator.emit_with(matches!(form, Form::Emulated(_)), |inst| read(inst).map_err(named))
    })
}

struct Reader<'a> {
    generation: &'a XeGeneration,
    operands: &'a [ngenrs_xe_operand],
    default_type: ngenrs_xe_type,
}

impl Reader<'_> {
    #[inline]
    fn instruction(&mut self, form: &Form, modifier: ngenrs_modifier, inst: &mut Inst) -> Result<()> {
        apply_modifier(modifier, inst)?;
        if modifier & (NGENRS_END_OF_THREAD | NGENRS_BINDLESS_OFFSET) != 0 && !matches!(form, Form::Send { .. }) {
            invalid!("only a send has EOT and ExBSO");
        }
        match *form {
            Form::Plain(opcode) | Form::Emulated(opcode) => {
                self.plain(opcode, inst)?;
                if matches!(form, Form::Emulated(Opcode::Shr)) && inst.src[0].ty.is_signed() {
                    inst.opcode = Opcode::Asr;
                }
            }
            Form::Extreme(_) if inst.condition.is_some() || inst.predicate.is_some() => {
                invalid!("it is a `sel` with a condition, so it takes no other and no predicate")
            }
            Form::Extreme(condition) => {
                self.plain(Opcode::Sel, inst)?;
                inst.condition = Some(condition);
            }
            Form::Branch(kind) => self.branch(kind, inst)?,
            Form::Send { form, is_conditional } => {
                let message = self.send(form, inst)?;
                inst.opcode = Opcode::Send(Message {
                    is_conditional,
                    ends_thread: message.ends_thread || modifier & NGENRS_END_OF_THREAD != 0,
                    is_bindless_offset: modifier & NGENRS_BINDLESS_OFFSET != 0,
                    ..message
                });
            }
        }
        Ok(())
    }

    fn type_or(&self, fallback: ngenrs_xe_type) -> ngenrs_xe_type {
        if self.default_type == 0 { fallback } else { self.default_type }
    }

    #[inline]
    fn expect(&self, counts: RangeInclusive<usize>) -> Result<()> {
        let (given, least, most) = (self.operands.len(), counts.start(), counts.end());
        match counts.contains(&given) {
            true => Ok(()),
            false if least == most => invalid!("it takes {least} operands, but {given} were given"),
            false => invalid!("it takes from {least} to {most} operands, but {given} were given"),
        }
    }

    fn operand(&self, index: usize, name: &str) -> Result<Operand> {
        self.operands[index].read(self.default_type, self.generation.grf_bytes, name)
    }

    #[inline]
    fn plain(&mut self, opcode: Opcode, inst: &mut Inst) -> Result<()> {
        inst.opcode = opcode;
        let sources = opcode.source_count();
        let (least, most) = match opcode {
            Opcode::Nop | Opcode::Illegal | Opcode::Wait | Opcode::Sync(_) => return self.without_destination(inst),
            Opcode::Movi | Opcode::Bfn(_) => (usize::from(opcode != Opcode::Movi), 1),
            Opcode::Dpas { .. } | Opcode::Dpasw { .. } | Opcode::Dnscl(_) => (2, 2),
            Opcode::Bdpas { .. } => (4, 4),
            _ => (0, 0),
        };
        self.expect(1 + sources + least..=1 + sources + most)?;
        let grf_bytes = self.generation.grf_bytes;
        let (dst, [src0, src1, src2]) = (&mut inst.dst, &mut inst.src);
        for (index, (to, operand)) in [dst, src0, src1, src2].into_iter().zip(&self.operands[..=sources]).enumerate() {
            if operand.read_into(to, self.default_type, grf_bytes).is_err() {
                *to = self.untyped_null(index)?;
            }
        }
        if most > 0 { self.parameters(inst) } else { Ok(()) }
    }

    /// Null needs no type: as a source it has the destination's, and as the destination the first source's. Any other
    /// operand that could not be read gives its error.
    #[inline(never)]
    fn untyped_null(&self, index: usize) -> Result<Operand> {
        let (operand, other) = (&self.operands[index], self.operands[usize::from(index == 0)].element_type);
        let default_type = match operand.file {
            NGENRS_FILE_NULL => self.type_or(if other == 0 { NGENRS_UD } else { other }),
            _ => self.default_type,
        };
        operand.read(default_type, self.generation.grf_bytes, ["dst", "src0", "src1", "src2"][index])
    }

    fn without_destination(&mut self, inst: &mut Inst) -> Result<()> {
        self.expect(usize::from(inst.opcode == Opcode::Wait)..=inst.opcode.source_count())?;
        if let Some(source) = self.operands.first() {
            inst.src[0] = match source.file {
                NGENRS_FILE_INTEGER => Operand::immediate(Type::UD, source.parameter::<u32>("src0")?.into()),
                _ => source.read(NGENRS_UD, self.generation.grf_bytes, "src0")?.strided(0),
            };
        }
        Ok(())
    }

    /// The operands after the sources.
    fn parameters(&mut self, inst: &mut Inst) -> Result<()> {
        let first = 1 + inst.opcode.source_count();
        let rest = &self.operands[first..];
        match &mut inst.opcode {
            Opcode::Movi if !rest.is_empty() => inst.src[1] = self.operand(first, "src1")?,
            Opcode::Bfn(table) => *table = rest[0].parameter("the truth table")?,
            Opcode::Dpas { rows, depth } | Opcode::Dpasw { rows, depth } => {
                (*depth, *rows) = (rest[0].parameter("the depth")?, rest[1].parameter("the repeat count")?);
            }
            Opcode::Bdpas { scales, .. } => {
                for (index, scale) in scales.iter_mut().enumerate() {
                    let name = ["src3", "src4"][index];
                    let place = rest[index].read(NGENRS_UB, self.generation.grf_bytes, name)?;
                    *scale = match (place.file, place.offset().try_into()) {
                        (File::Null, _) => None,
                        (File::Grf, Ok(offset)) => Some(offset),
                        _ => invalid!("{name} must be a general register or null"),
                    };
                }
                if [rest[2].parameter::<u8>("the depth")?, rest[3].parameter("the repeat count")?] != [8, 8] {
                    invalid!("its depth and its repeat count must be 8");
                }
            }
            Opcode::Dnscl(downscale) => {
                let (mode, rounding) = (rest[0].parameter("the mode")?, rest[1].parameter::<u8>("the rounding")?);
                *downscale = Downscale { from: inst.src[0].ty, to: inst.dst.ty, mode, is_stochastic: rounding != 0 };
                // The types name the conversion, and the operands hold dwords of such elements.
                inst.dst = inst.dst.typed(Type::UD);
                inst.src = inst.src.map(|source| source.typed(Type::UD));
            }
            _ => {}
        }
        Ok(())
    }

    fn branch(&mut self, kind: Branch, inst: &mut Inst) -> Result<()> {
        self.default_type = self.type_or(NGENRS_D);
        let first = usize::from(kind.is_call());
        let least = first + usize::from(!matches!(kind, Branch::EndIf | Branch::Join));
        self.expect(least..=first + 1 + usize::from(kind.has_uip()))?;
        if kind.is_call() {
            inst.dst = self.operand(0, "dst")?.strided(1);
        }
        let targets = &self.operands[first..];
        inst.opcode = match targets.first().map_or(Some(Label::NEXT), ngenrs_xe_operand::label) {
            Some(jip) if kind == Branch::Jmpi => Opcode::Jmpi(jip),
            Some(jip) => match targets.get(1).map_or(Some(jip), ngenrs_xe_operand::label) {
                Some(uip) => Opcode::Branch { kind, jip, uip },
                None => invalid!("its UIP must be a label"),
            },
            None => {
                self.expect(first + 1..=first + 1)?;
                inst.src[0] = match targets[0].file {
                    NGENRS_FILE_INTEGER => {
                        Operand::immediate(Type::D, (targets[0].parameter::<i32>("the target")? as u32).into())
                    }
                    _ => self.operand(first, "the target")?,
                };
                Opcode::Jump(kind)
            }
        };
        Ok(())
    }

    /// The destination, two sources and the shared function; then the extended descriptor and the descriptor, or for
    /// `sendg` two indirect operands and the descriptor.
    fn send(&mut self, form: SendForm, inst: &mut Inst) -> Result<Message> {
        let is_wide = matches!(form, SendForm::Sendg | SendForm::Sendgx);
        self.expect(6 + usize::from(is_wide)..=6 + usize::from(is_wide))?;
        self.default_type = self.type_or(NGENRS_UD);
        (inst.dst, inst.src[0], inst.src[1]) =
            (self.operand(0, "dst")?, self.operand(1, "src0")?, self.operand(2, "src1")?);
        let [function, first, second] = [3, 4, 5].map(|index| &self.operands[index]);
        if is_wide {
            let descriptor = self.operands[6].parameter("the descriptor")?;
            let lengths = [self.length(0, "dst")?, self.length(1, "src0")?, self.length(2, "src1")?].map(u32::from);
            let indirect = [self.in_register(first, File::Scalar, 8)?, self.in_register(second, File::Scalar, 8)?];
            let message = Message::raw_wide(function.parameter("the shared function")?, descriptor, lengths);
            return Ok(Message { form, indirect, ..message });
        }
        let indirect = [self.in_register(second, File::Address, 4)?, self.in_register(first, File::Address, 4)?];
        let descriptor = if indirect[0].is_some() { 0 } else { second.parameter("the descriptor")? };
        let extended: u32 = if indirect[1].is_some() { 0 } else { first.parameter("the extended descriptor")? };
        // Before XeLP these were the low bits of the extended descriptor, and nGEN still takes them there.
        let function = match function.file {
            NGENRS_FILE_NONE if indirect[1].is_none() => extended as u8 & 15,
            _ => function.parameter("the shared function")?,
        };
        let mut message = Message::raw(self.generation, function, descriptor, extended);
        if indirect[0].is_some() {
            (message.dst_registers, message.address_registers) = (self.length(0, "dst")?, self.length(1, "src0")?);
        }
        if indirect[1].is_some() || self.operands[2].registers != 0 {
            message.data_registers = self.length(2, "src1")?;
        }
        let is_split = form == SendForm::Sends || inst.src[1].file != File::Null;
        let is_old = self.generation.encoding == crate::target::Encoding::Gen9;
        let form = if is_split && is_old { SendForm::Sends } else { SendForm::Send };
        Ok(Message { form, indirect, ends_thread: extended & 1 << 5 != 0, ..message })
    }

    /// Which element of `bytes` bytes of a0 or s0 an operand is, if it is not an immediate or null.
    fn in_register(&self, operand: &ngenrs_xe_operand, file: File, bytes: u32) -> Result<Option<u8>> {
        let read = operand.read_or(Operand::NULL, self.generation.grf_bytes, "a descriptor")?;
        match read.file {
            File::Null => Ok(None),
            File::Immediate if file == File::Address => Ok(None),
            found if found == file && read.register_number() == 0 && read.offset() % bytes == 0 => {
                Ok(Some((read.offset() / bytes) as u8))
            }
            _ => invalid!("a descriptor in a register must be {bytes} aligned bytes of the {file:?} register"),
        }
    }

    /// The scoreboard must know a payload's registers, also where no immediate descriptor tells them.
    fn length(&self, index: usize, name: &str) -> Result<u8> {
        match (self.operands[index].file, u8::try_from(self.operands[index].registers)) {
            (NGENRS_FILE_NULL, _) => Ok(0),
            (_, Ok(registers @ 1..)) => Ok(registers),
            _ => invalid!("{name} must be a range of registers, since no descriptor gives its length"),
        }
    }
}

//! Instructions in the syntax of Intel's assembler, IGA.

use super::form::Form;
use super::{
    Branch, Condition, Downscale, File, INSTRUCTION_BYTES, Inst, Label, Message, Opcode, Operand, Options, Pipe,
    Predicate, PredicateGroup, SendForm, SyncKind, TokenUse, Type,
};
use crate::target::{Arch, Encoding, Target};
use std::fmt::{self, Debug, Display, Formatter, Write};

/// One line for each instruction or label.
pub fn listing(target: &Target, code: &[Inst]) -> String {
    let mut text = String::with_capacity(64 * code.len());
    code.iter().for_each(|inst| writeln!(text, "{}", inst.text(target)).expect("a String takes any text"));
    text
}

impl Inst {
    pub fn text<'a>(&'a self, target: &'a Target) -> impl Display + 'a {
        Text { target, inst: self }
    }
}

struct Text<'a> {
    target: &'a Target,
    inst: &'a Inst,
}

impl Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match Form::new(self.target) {
            Some(form) => Line { form, inst: self.inst, out }.write(),
            None => out.write_str(self.inst.opcode.mnemonic()),
        }
    }
}

fn lower(name: impl Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn label(label: Label) -> String {
    if label == Label::NEXT { INSTRUCTION_BYTES.to_string() } else { format!("L{}", label.0) }
}

const OPTIONS: [(Options, &str); 9] = [
    (Options::COMPACTED, "Compacted"),
    (Options::BREAKPOINT, "Breakpoint"),
    (Options::NO_PREEMPT, "NoPreempt"),
    (Options::NO_DEPENDENCY_CLEAR, "NoDDClr"),
    (Options::NO_DEPENDENCY_CHECK, "NoDDChk"),
    (Options::NO_SOURCE_DEPENDENCY, "NoSrcDepSet"),
    (Options::SERIALIZE, "Serialize"),
    (Options::FORWARD, "Fwd"),
    (Options::NO_ACCUMULATOR_DEPENDENCY, "NoAccSBSet"),
];

struct Line<'a, 'b> {
    form: Form<'a>,
    inst: &'a Inst,
    out: &'a mut Formatter<'b>,
}

impl Line<'_, '_> {
    fn write(&mut self) -> fmt::Result {
        let inst = self.inst;
        match inst.opcode {
            Opcode::Label(name) => return write!(self.out, "L{}:", name.0),
            Opcode::Nop | Opcode::Illegal => self.out.write_str(inst.opcode.mnemonic())?,
            _ => {
                self.predicate()?;
                self.mnemonic()?;
                self.operands()?;
            }
        }
        self.options()
    }

    fn flag(&self) -> String {
        format!("f{}.{}", self.inst.flag.0 / 2, self.inst.flag.0 % 2)
    }

    fn predicate(&mut self) -> fmt::Result {
        use PredicateGroup::*;
        let no_mask = self.inst.ignores_mask();
        let Some(predicate) = self.inst.predicate else { return self.out.write_str(if no_mask { "(W) " } else { "" }) };
        let group = match self.form.predicate_group(self.inst).unwrap_or(self.inst.predicate_group) {
            Lane => String::new(),
            AnyVertical => ".anyv".into(),
            AllVertical => ".allv".into(),
            group @ (Any | All) => format!(".{}", lower(group)),
            group => format!(".{}h", lower(group)),
        };
        let (no_mask, not) = (if no_mask { "W&" } else { "" }, if predicate == Predicate::IfClear { "~" } else { "" });
        write!(self.out, "({no_mask}{not}{}{group}) ", self.flag())
    }

    fn mnemonic(&mut self) -> fmt::Result {
        let (inst, form) = (self.inst, &self.form);
        let function = match inst.opcode {
            Opcode::Math(function) => format!(".{}", lower(function)),
            Opcode::Bfn(table) => format!(".{table:#04x}"),
            Opcode::Lfsr(mode) => format!(".{}", lower(mode)),
            Opcode::Shfl => ".idx4".into(),
            Opcode::Dnscl(Downscale { from, to, mode, is_stochastic }) => {
                let to = if to == Type::S4 { "int4".into() } else { lower(to) };
                format!(".{}to{to}.mode{mode}.{}", lower(from), if is_stochastic { "srnd" } else { "rne" })
            }
            Opcode::Sync(SyncKind::AllRead) => ".allrd".into(),
            Opcode::Sync(SyncKind::AllWritten) => ".allwr".into(),
            Opcode::Sync(SyncKind::Barrier) => ".bar".into(),
            Opcode::Sync(kind) => format!(".{}", lower(kind)),
            Opcode::Send(message) => self.send_suffix(&message),
            _ if inst.options.contains(Options::BRANCH_CONTROL) => ".b".into(),
            opcode => opcode.systolic_shape().map_or(String::new(), |(rows, depth)| format!(".{depth}x{rows}")),
        };
        write!(self.out, "{}{function}", form.opcode(inst).mnemonic())?;
        let is_scalar =
            matches!(inst.opcode, Opcode::Sync(_) | Opcode::Wait) || inst.opcode.branch() == Some(Branch::Jmpi);
        if is_scalar && (inst.lanes, inst.channel_offset) == (1, 0) {
            return Ok(());
        }
        write!(self.out, " ({}|M{})", inst.lanes, inst.channel_offset)
    }

    fn send_suffix(&self, message: &Message) -> String {
        let kind = match message.form {
            SendForm::Send | SendForm::Sends if self.form.encoding == Encoding::Gen9 && message.is_split() => "s",
            SendForm::Send | SendForm::Sends => "",
            SendForm::Sendg if !self.form.needs_sendgx(self.inst) => "g",
            _ => "gx",
        };
        let name = format!("{kind}{}", if message.is_conditional { "c" } else { "" });
        match self.form.encoding {
            Encoding::Gen9 => name,
            _ => format!("{name}.{}", message.shared_function_name(self.form.generation)),
        }
    }

    /// Without its subregister.
    fn register(&self, operand: &Operand) -> String {
        let number = self.form.register(operand);
        let first_macro = self.form.first_macro_accumulator();
        let name = match operand.file {
            File::Null | File::Immediate => return "null".into(),
            File::ChannelEnable => return "ce".into(),
            File::StackPointer => return "sp".into(),
            File::InstructionPointer => return "ip".into(),
            File::Virtual => return format!("v{}_{number}", operand.virtual_number()),
            File::Indirect => return format!("r[a0.{},{}]", operand.register_number(), operand.offset() as i32),
            File::Accumulator if number >= first_macro => return format!("mme{}", number - first_macro),
            File::Grf => "r",
            File::Address => "a",
            File::Accumulator => "acc",
            File::Flag => "f",
            File::MessageControl => "msg",
            File::Scalar => "s",
            File::State => "sr",
            File::Control => "cr",
            File::Notification => "n",
            File::ThreadDependency => "tdr",
            File::Timestamp => "tm",
            File::FlowControl => "fc",
            File::Debug => "dbg",
        };
        format!("{name}{number}")
    }

    fn place(&self, operand: &Operand) -> String {
        let register = self.register(operand);
        match (operand.file, operand.macro_accumulator) {
            (File::Null | File::Indirect, _) => register,
            (_, Operand::NO_MME) if self.inst.is_macro() => format!("{register}.nomme"),
            (_, number) if self.inst.is_macro() => format!("{register}.mme{number}"),
            _ => format!("{register}.{}", u64::from(self.form.subregister(operand)) * 8 / u64::from(operand.ty.bits())),
        }
    }

    fn source(&mut self, source: &Operand, region: &str) -> fmt::Result {
        let is_logic = matches!(self.inst.opcode, Opcode::Not | Opcode::And | Opcode::Or | Opcode::Xor);
        let sign = [["", "-"], ["", "~"]][usize::from(is_logic)][usize::from(source.negated)];
        write!(self.out, " {sign}{}", if source.absolute { "(abs)" } else { "" })?;
        match (source.file, source.ty) {
            (File::Immediate, Type::W) => write!(self.out, "{}", source.bits as i16),
            (File::Immediate, Type::D) => write!(self.out, "{}", source.bits as i32),
            (File::Immediate, Type::Q) => write!(self.out, "{}", source.bits as i64),
            (File::Immediate, _) => write!(self.out, "{:#x}", source.bits),
            _ => write!(self.out, "{}{region}", self.place(source)),
        }?;
        write!(self.out, ":{}", lower(source.ty))
    }

    fn operands(&mut self) -> fmt::Result {
        let inst = self.inst;
        match inst.opcode {
            Opcode::Send(message) => self.send(&message),
            Opcode::Sync(_) if inst.src[0].file == File::Null => self.out.write_str(" null"),
            Opcode::Sync(_) if inst.src[0].is_immediate() => write!(self.out, " {:#x}", inst.src[0].bits),
            Opcode::Sync(_) => self.source(&inst.src[0], ""),
            Opcode::Wait => self.source(&inst.src[0], "<0;1,0>"),
            Opcode::Jmpi(_) | Opcode::Branch { .. } | Opcode::Jump(_) => self.branch(),
            Opcode::Dpas { .. } | Opcode::Dpasw { .. } | Opcode::Bdpas { .. } => self.systolic(),
            _ => self.arithmetic(),
        }
    }

    fn branch(&mut self) -> fmt::Result {
        let (inst, target) = (self.inst, &self.inst.src[0]);
        if inst.opcode.branch().is_some_and(Branch::is_call) {
            write!(self.out, " {}", self.place(&inst.dst))?;
        }
        match inst.opcode {
            Opcode::Jump(_) if target.is_immediate() => write!(self.out, " {}", target.bits as i32),
            Opcode::Jump(_) => write!(self.out, " {}", self.place(target)),
            opcode => opcode.labels().into_iter().flatten().try_for_each(|to| write!(self.out, " {}", label(to))),
        }
    }

    fn systolic(&mut self) -> fmt::Result {
        let inst = self.inst;
        [&inst.dst].into_iter().chain(&inst.src).try_for_each(|operand| self.source(operand, ""))?;
        let Opcode::Bdpas { scales, .. } = inst.opcode else { return Ok(()) };
        let scale = |at: Option<u16>| at.map_or(Operand::NULL.typed(Type::UB), |at| Operand::grf(Type::UB, at.into()));
        scales.into_iter().try_for_each(|at| self.source(&scale(at), ""))
    }

    fn arithmetic(&mut self) -> fmt::Result {
        let (inst, form) = (self.inst, self.form);
        let condition = match inst.condition {
            Some(Condition::Overflow) => Some("ov".into()),
            Some(Condition::Unordered) => Some("un".into()),
            Some(condition) => Some(lower(condition)),
            None => inst.writes_flag().then(|| "eo".into()),
        };
        if let Some(condition) = condition {
            write!(self.out, " ({condition}){}", self.flag())?;
        }
        let stride = if inst.is_macro() { String::new() } else { format!("<{}>", form.destination_stride(inst)) };
        let saturate = if inst.saturate { "(sat)" } else { "" };
        write!(self.out, " {saturate}{}{stride}:{}", self.place(&inst.dst), lower(inst.dst.ty))?;
        let sources = &inst.src[..form.source_count(inst)];
        for (index, source) in sources.iter().enumerate() {
            let (region, ternary) = (form.region(inst, source), form.ternary_region(inst, index));
            let region = match ternary.filter(|_| sources.len() == 3) {
                _ if inst.is_macro() && (sources.len() == 3 || form.encoding == Encoding::Gen9) => String::new(),
                Some(region) if index == 2 => format!("<{}>", region.stride),
                Some(region) => format!("<{};{}>", region.row_stride, region.stride),
                None if region.row_stride == Operand::ADDRESS_PER_ROW => {
                    format!("<{},{}>", region.width, region.stride)
                }
                None => format!("<{};{},{}>", region.row_stride, region.width, region.stride),
            };
            self.source(source, &region)?;
        }
        Ok(())
    }

    fn send(&mut self, message: &Message) -> fmt::Result {
        let (form, [address, data, _]) = (self.form, &self.inst.src);
        let is_gather = address.file == File::Scalar;
        let address = if is_gather { format!("r[s0.{}]", address.offset()) } else { self.register(address) };
        let (data, length) = (self.register(data), u32::from(message.data_registers));
        write!(self.out, " {} {address}", self.register(&self.inst.dst))?;
        if message.is_wide() {
            write!(self.out, ":{}", message.address_registers)?;
            if !is_gather {
                write!(self.out, " {data}:{length}")?;
            }
            message
                .indirect
                .into_iter()
                .flatten()
                .try_for_each(|qword| write!(self.out, " s0.{}", 8 * u32::from(qword)))?;
            return write!(self.out, " {:#x}", message.wide_descriptor());
        }

        // Before XeHPG the extended descriptor is written with the data's length, and before XeLP with the function.
        let is_old = form.encoding == Encoding::Gen9;
        let shows_length =
            message.states_data_length(&form) && (form.arch >= Arch::XeHpg || message.indirect[1].is_some());
        match shows_length {
            _ if is_gather || is_old && !message.is_split() => {}
            true => write!(self.out, " {data}:{length}")?,
            false => write!(self.out, " {data}")?,
        }
        let low_bits =
            if shows_length { 0 } else { length << 6 } | if is_old { message.shared_function.into() } else { 0 };
        match message.indirect[1] {
            Some(dword) if message.extended != 0 => write!(self.out, " {:#x}:a0.{dword}", message.extended),
            Some(dword) => write!(self.out, " a0.{dword}"),
            None => write!(self.out, " {:#x}", message.extended | low_bits),
        }?;
        match message.indirect[0] {
            Some(dword) => write!(self.out, " a0.{dword}"),
            None => write!(self.out, " {:#010x}", message.descriptor),
        }
    }

    fn options(&mut self) -> fmt::Result {
        let (inst, form) = (self.inst, &self.form);
        let message = if let Opcode::Send(message) = inst.opcode { Some(message) } else { None };
        let switches = [
            (inst.atomic, "Atomic"),
            (form.switches_thread(inst), "Switch"),
            (form.enables_accumulator_write(inst), "AccWrEn"),
            (message.is_some_and(|message| message.ends_thread), "EOT"),
            (message.is_some_and(|message| message.states_surface(form)), "ExBSO"),
        ];
        let switches = switches.into_iter().chain(OPTIONS.map(|(option, name)| (inst.options.contains(option), name)));
        let distance = inst.swsb.distance.map(|(pipe, distance)| {
            let pipe = inst.annotation(form.target, inst.swsb).map_or(pipe, |(_, pipe)| pipe);
            let letter = if pipe == Pipe::Inferred { String::new() } else { format!("{pipe:?}")[..1].into() };
            format!("{letter}@{distance}")
        });
        let token = inst.swsb.token.map(|(token, usage)| match usage {
            TokenUse::Written => format!("${token}.dst"),
            TokenUse::Read => format!("${token}.src"),
            TokenUse::Set => format!("${token}"),
        });
        let options: Vec<_> = switches.filter(|it| it.0).map(|it| it.1.into()).chain(distance).chain(token).collect();
        if options.is_empty() { Ok(()) } else { write!(self.out, " {{{}}}", options.join(",")) }
    }
}

//! Instructions in the syntax of Intel's assembler, IGA.

use super::{File, Inst, Opcode, Operand, Pipe, Predicate, SyncKind, TokenUse, Type};
use std::fmt::{self, Formatter};

const GRF_BYTES: u32 = 64;

fn lower(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

impl Operand {
    fn register(&self) -> String {
        match self.file {
            File::Grf => format!("r{}", self.offset() / GRF_BYTES),
            File::Virtual => format!("v{}_{}", self.virtual_number(), self.offset() / GRF_BYTES),
            File::Accumulator => "acc0".into(),
            File::Control => "cr0".into(),
            _ => "null".into(),
        }
    }

    fn text(&self, region: &str) -> String {
        let (ty, sign) = (lower(self.ty), if self.negated { "-" } else { "" });
        match (self.file, self.ty) {
            (File::Immediate, Type::W) => format!("{}:w", self.bits as i16),
            (File::Immediate, Type::D) => format!("{}:d", self.bits as i32),
            (File::Immediate, _) => format!("{:#x}:{ty}", self.bits),
            (File::Null, _) => format!("null{region}:{ty}"),
            _ => format!("{sign}{}.{}{region}:{ty}", self.register(), self.offset() % GRF_BYTES / self.ty.bytes()),
        }
    }
}

impl Inst {
    fn flag_text(&self) -> String {
        format!("f{}.{}", self.flag.0 / 2, self.flag.0 % 2)
    }

    fn write_arithmetic(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}|M0) ", self.opcode.mnemonic(), self.lanes)?;
        if let Some(condition) = self.condition {
            write!(f, "({}){} ", lower(condition), self.flag_text())?;
        }
        let saturate = if self.saturate { "(sat)" } else { "" };
        write!(f, "{saturate}{}", self.dst.text(&format!("<{}>", self.dst.destination_stride())))?;
        for (index, source) in self.sources().iter().enumerate() {
            let rest = if self.sources().len() == 3 { [";0", ";0", ""][index] } else { ";1,0" };
            write!(f, " {}", source.text(&format!("<{}{rest}>", source.source_stride(self.lanes))))?;
        }
        Ok(())
    }

    fn options(&self) -> Vec<String> {
        let ends_thread = matches!(self.opcode, Opcode::Send(message) if message.ends_thread);
        let distance = self.swsb.distance.map(|(pipe, distance)| {
            let pipe = match pipe {
                Pipe::All => 'A',
                Pipe::Float => 'F',
                _ => 'I',
            };
            format!("{pipe}@{distance}")
        });
        let token = self.swsb.token.map(|(token, usage)| match usage {
            TokenUse::Written => format!("${token}.dst"),
            TokenUse::Read => format!("${token}.src"),
            TokenUse::Set => format!("${token}"),
        });
        [self.atomic.then(|| "Atomic".into()), ends_thread.then(|| "EOT".into()), distance, token]
            .into_iter()
            .flatten()
            .collect()
    }
}

pub fn listing(_: &crate::Target, code: &[Inst]) -> String {
    code.iter().map(|inst| format!("{inst}\n")).collect()
}

impl fmt::Display for Inst {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.opcode, self.predicate) {
            (Opcode::Label(_), _) => {}
            (_, None) => write!(f, "(W) ")?,
            (_, Some(Predicate::IfSet)) => write!(f, "(W&{}) ", self.flag_text())?,
            (_, Some(Predicate::IfClear)) => write!(f, "(W&~{}) ", self.flag_text())?,
        }
        match self.opcode {
            Opcode::Label(label) => write!(f, "L{}:", label.0)?,
            Opcode::Jmpi(label) => write!(f, "jmpi L{}", label.0)?,
            Opcode::Sync(SyncKind::Nop) => write!(f, "sync.nop null")?,
            Opcode::Sync(SyncKind::AllRead) => write!(f, "sync.allrd {:#x}", self.src[0].bits)?,
            Opcode::Sync(SyncKind::AllWritten) => write!(f, "sync.allwr {:#x}", self.src[0].bits)?,
            Opcode::Dpas { rows, .. } => {
                let [dst, acc, b] =
                    [self.dst, self.src[0], self.src[1]].map(|op| format!("{}:{}", op.register(), lower(op.ty)));
                write!(f, "dpas.8x{rows} ({}|M0) {dst} {acc} {b} {}", self.lanes, self.src[2].text(""))?;
            }
            Opcode::Send(message) => {
                let [dst, address, data] = [self.dst, self.src[0], self.src[1]].map(|operand| operand.register());
                write!(
                    f,
                    "send.{} ({}|M0) {dst} {address} ",
                    if message.ends_thread { "gtwy" } else { "ugm" },
                    self.lanes
                )?;
                write!(f, "{data}:{} {:#x} {:#010x}", message.data_registers, message.extended, message.descriptor)?;
            }
            _ => self.write_arithmetic(f)?,
        }
        match self.options().join(",") {
            options if options.is_empty() => Ok(()),
            options => write!(f, " {{{options}}}"),
        }
    }
}

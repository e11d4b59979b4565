//! The rules for a send's payloads, and for what its fields can hold. What a descriptor means is the message's affair.

use super::{Checker, Verdict, rule};
use crate::target::{Arch, Encoding};
use crate::xe::isa::{File, Inst, Message, SendForm};

/// A new thread may be loaded into the registers below this one while the last message is still being read.
const FIRST_END_OF_THREAD_REGISTER: u32 = 112;

impl Checker<'_> {
    pub(super) fn send(&self, inst: &Inst, message: &Message) -> Verdict {
        let payloads = [&inst.dst, &inst.src[0], &inst.src[1]];
        let lengths = [message.dst_registers, message.address_registers, message.data_registers].map(u32::from);
        for (index, (payload, length)) in payloads.into_iter().zip(lengths).enumerate() {
            if index == 1 && payload.file == File::Scalar {
                let is_list = payload.offset().is_multiple_of(2) && lengths[2] == 0 && message.form != SendForm::Sendgx;
                rule(
                    is_list && !self.needs_sendgx(inst) && (message.is_wide() || message.states_data_length(self)),
                    "a gather send has its list at an even byte of s0, no src1, no register above r255, and in a0 only a surface",
                )?;
                self.place(payload, length)?;
                continue;
            }
            let is_general = matches!(payload.file, File::Grf | File::Virtual) && self.subregister(payload) == 0;
            rule(
                if length == 0 { payload.file == File::Null } else { is_general },
                "a payload must be whole general registers, or null if its length is 0",
            )?;
            self.place(payload, length * self.grf_bytes)?;
        }
        rule(
            self.shared_functions().checked_shr(message.shared_function.into()).unwrap_or(0) & 1 != 0,
            "this generation has no such shared function",
        )?;
        match message.form {
            SendForm::Send | SendForm::Sends => self.descriptors(inst, message)?,
            SendForm::Sendg | SendForm::Sendgx => self.wide_descriptor(inst, message)?,
        }
        if message.ends_thread || self.encoding == Encoding::Gen9 {
            self.placement(inst, message)?;
        }
        Ok(())
    }

    /// A bit for each number, as IGA knows them.
    fn shared_functions(&self) -> u16 {
        match self.arch {
            Arch::Gen9 | Arch::Gen11 | Arch::XeLp | Arch::XeHp => 0x3ffd,
            Arch::XeHpg | Arch::XeHpc => 0xffff,
            Arch::Xe2 | Arch::Xe3 => 0xfdff,
            _ => 0xe5ed,
        }
    }

    fn descriptors(&self, inst: &Inst, message: &Message) -> Verdict {
        let (is_old, [descriptor_register, extended_register]) = (self.encoding == Encoding::Gen9, message.indirect);
        rule(!self.needs_sendgx(inst), "only sendg reaches past r255")?;
        rule(
            (1..16).contains(&message.address_registers) && message.data_registers < if is_old { 16 } else { 32 },
            "src0 has 1 to 15 registers, and src1 at most 31 (15 before XeLP)",
        )?;
        let stated = [message.descriptor >> 20 & 31, message.descriptor >> 25 & 15];
        rule(
            descriptor_register.is_some()
                || stated == [message.dst_registers.min(31), message.address_registers].map(u32::from),
            "the descriptor states other lengths than the payloads have",
        )?;
        rule(
            matches!(descriptor_register, None | Some(0)) && extended_register.is_none_or(|dword| dword < 8),
            "a descriptor can be in a0.0, and an extended one in a0.0 to a0.7",
        )?;
        let extended_bits = match extended_register {
            None if is_old => !0xffff,
            None => !0x7ff,
            // From Xe2 an offset stands beside the register, around the bits that name it.
            Some(_) if self.arch >= Arch::Xe2 => 0xfff8_7000 | u32::from(message.implies_surface(self)) << 15,
            Some(_) => 0,
        };
        rule(
            message.extended & !extended_bits == 0 && !(is_old && message.descriptor >> 31 != 0),
            "a descriptor has bits that the instruction has no room for",
        )?;
        rule(
            !message.is_bindless_offset || extended_register.is_some() && self.arch >= Arch::XeHp,
            "ExBSO needs XeHP or later, and the extended descriptor in a0",
        )
    }

    fn wide_descriptor(&self, inst: &Inst, message: &Message) -> Verdict {
        rule(self.generation.has_sendg, "sendg needs Xe3P, with its 64-bit addressing")?;
        rule(
            message.address_registers < 32 && message.data_registers < 32,
            "each source of sendg has at most 31 registers",
        )?;
        rule(
            matches!(message.indirect, [None, None] | [Some(0..8), None | Some(0..8)]),
            "the indirect operands are qwords of s0, and the second needs the first",
        )?;
        let bits = if message.indirect[1].is_some() { 42 } else { 47 };
        rule(
            message.wide_descriptor() >> bits == 0,
            "sendg's descriptor has 47 bits, or 42 beside a second indirect operand",
        )?;
        let starts_at_last =
            [&inst.dst, &inst.src[0], &inst.src[1]].into_iter().any(|payload| self.register_code(payload) == 511);
        rule(
            !starts_at_last && self.register_code(&inst.src[0]) != 510,
            "a payload cannot start at r511, nor src0 at r510: sendgx keeps those numbers for other files",
        )
    }

    /// Those that depend on which registers the payloads have.
    fn placement(&self, inst: &Inst, message: &Message) -> Verdict {
        let [dst, address, data, _] = inst.footprints(self.grf_bytes);
        let are_apart = |a: &std::ops::Range<u32>, b: &std::ops::Range<u32>| a.end <= b.start || b.end <= a.start;
        if message.ends_thread {
            rule(message.dst_registers == 0, "a message that ends the thread has no destination")?;
            // IGC: `hasEOTGRFBinding`.
            let is_high = [&address, &data]
                .iter()
                .all(|bytes| bytes.is_empty() || bytes.start >= FIRST_END_OF_THREAD_REGISTER * self.grf_bytes);
            rule(
                is_high || self.arch >= Arch::Xe3,
                "before Xe3, the payload that ends a thread must be at r112 or above",
            )?;
        }
        // IGC: `noSrc0Src1OverlapSend`.
        rule(
            self.encoding > Encoding::Gen9 || are_apart(&address, &data),
            "before XeLP, the two source payloads cannot overlap",
        )?;
        let reaches_last = self.arch == Arch::Gen9 && dst.end > 127 * self.grf_bytes;
        rule(
            !reaches_last || are_apart(&dst, &address),
            "on Gen9, a destination that overlaps src0 cannot include r127",
        )
    }
}

//! The hardware's rules for one instruction with placed registers. Intel's assembler lets many breaches through.
//!
//! Unless a rule says otherwise, it is one that both IGC's `HWConformity` and Mesa's `gen_validate` enforce.

use super::{File, Illegal, Inst, Opcode, Operand, Pipe, TokenUse, Type};
use crate::target::{Target, XeGeneration};

type Verdict = std::result::Result<(), &'static str>;

fn rule(holds: bool, text: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(text) }
}

/// Checks one instruction as it is emitted. Its registers may be virtual, and its annotation may be yet to come.
pub fn check_inst(_: &Target, _: u32, inst: &Inst) -> Result<(), Illegal> {
    rule(inst.lanes.is_power_of_two() && inst.lanes <= 32, "the execution size must be 1, 2, 4, 8, 16 or 32")
        .map_err(|rule| Illegal { origin: inst.origin, message: format!("`{inst}` is illegal: {rule}") })
}

pub fn check(target: &Target, registers: u32, code: &[Inst]) -> Result<(), Illegal> {
    let Some(generation) = target.xe() else { return Ok(()) };
    let checker = Checker { generation, grf_bytes: generation.grf_bytes, registers };
    for (index, inst) in code.iter().enumerate() {
        if let Err(broken) = checker.instruction(inst, code.get(index + 1)) {
            let message = format!("instruction {index}, `{inst}`, is illegal on {}: {broken}", generation.arch);
            return Err(Illegal { origin: inst.origin, message });
        }
    }
    Ok(())
}

struct Checker<'a> {
    generation: &'a XeGeneration,
    grf_bytes: u32,
    registers: u32,
}

impl Checker<'_> {
    /// The byte within its register at which an operand starts.
    fn subregister(&self, operand: &Operand) -> u32 {
        operand.offset() & (self.grf_bytes - 1)
    }

    fn instruction(&self, inst: &Inst, next: Option<&Inst>) -> Verdict {
        rule(inst.lanes.is_power_of_two() && inst.lanes <= 32, "the execution size must be 1, 2, 4, 8, 16 or 32")?;
        rule(inst.flag.0 < 8 && (inst.lanes < 32 || inst.flag.0.is_multiple_of(2)), "there is no such flag register")?;
        let in_file = inst.footprints(self.grf_bytes).iter().all(|bytes| bytes.end <= self.registers * self.grf_bytes);
        rule(in_file, "an operand runs past the last register")?;
        self.scoreboard(inst)?;
        match inst.opcode {
            Opcode::Label(_) | Opcode::Jmpi(_) | Opcode::Sync(_) => Ok(()),
            Opcode::Send(_) => self.send(inst),
            Opcode::Dpas { rows, .. } => self.dpas(inst, rows, next),
            _ => {
                self.operands(inst)?;
                self.types(inst)?;
                if inst.lanes == 1 { Ok(()) } else { self.regions(inst) }
            }
        }
    }

    fn scoreboard(&self, inst: &Inst) -> Verdict {
        let (is_send, is_dpas) = (matches!(inst.opcode, Opcode::Send(_)), matches!(inst.opcode, Opcode::Dpas { .. }));
        let sets = matches!(inst.swsb.token, Some((_, TokenUse::Set)));
        rule(
            sets == (is_send || is_dpas && !inst.atomic),
            "a send or the last DPAS of a chain, and nothing else, sets a token",
        )?;
        match (inst.swsb.distance, inst.swsb.token) {
            (Some((pipe, _)), Some((_, usage))) => rule(
                is_send || !is_dpas && (pipe, usage) == (Pipe::All, TokenUse::Written),
                "this distance and this token cannot share an annotation",
            ),
            _ => Ok(()),
        }
    }

    fn send(&self, inst: &Inst) -> Verdict {
        let Opcode::Send(message) = inst.opcode else { return Ok(()) };
        let payloads = [inst.dst, inst.src[0], inst.src[1]];
        let lengths = [message.dst_registers, message.address_registers, message.data_registers];
        for (payload, length) in payloads.iter().zip(lengths) {
            let expected = if length == 0 { File::Null } else { File::Grf };
            rule(
                payload.file == expected && self.subregister(payload) == 0,
                "a payload must be whole general registers",
            )?;
        }
        let [_, address, data, _] = inst.footprints(self.grf_bytes);
        rule(address.end <= data.start || data.end <= address.start, "the two source payloads overlap")?;
        let is_high = address.start >= (self.registers - 16) * self.grf_bytes;
        rule(!message.ends_thread || is_high, "the payload that ends a thread must be in the last 16 registers")
    }

    fn dpas(&self, inst: &Inst, rows: u8, next: Option<&Inst>) -> Verdict {
        let [acc, b, a] = &inst.src;
        rule(u32::from(inst.lanes) * 4 == self.grf_bytes, "DPAS has a lane for each dword of a register")?;
        rule((1..=8).contains(&rows), "DPAS has 1 to 8 rows")?;
        let types = match (a.ty, b.ty) {
            (Type::HF, Type::HF) | (Type::BF, Type::BF) => inst.dst.ty == Type::F,
            (Type::B | Type::UB, Type::B | Type::UB) => inst.dst.ty == Type::D,
            _ => false,
        };
        rule(types && acc.ty == inst.dst.ty, "DPAS multiplies hf or bf into f, or bytes into d")?;
        let aligned = [&inst.dst, acc, b].iter().all(|operand| self.subregister(operand) == 0);
        rule(aligned && a.offset().is_multiple_of(32), "DPAS operands start at a register, or src2 at 32 bytes")?;
        // IGC's SWSB pass: with fewer rows, {Atomic} tells the hardware that the next DPAS has the same src1.
        let continues = next.is_some_and(|next| next.opcode == Opcode::dpas(8) && next.src[1].ty == b.ty);
        rule(!inst.atomic || rows == 8 && continues, "only 8-row DPAS of one type may be chained")
    }

    fn operands(&self, inst: &Inst) -> Verdict {
        let sources = inst.sources();
        rule(!matches!(inst.dst.file, File::Immediate | File::Virtual), "the destination must be a register")?;
        rule(inst.dst.offset().is_multiple_of(inst.dst.ty.bytes()), "the destination is not aligned to its type")?;
        for (index, source) in sources.iter().enumerate() {
            match source.file {
                File::Null | File::Virtual => return Err("a source is missing"),
                File::Immediate if sources.len() == 3 => {
                    rule(
                        index != 1 && source.ty.bytes() == 2,
                        "of three sources, only src0 and src2 may be immediates, of 16 bits",
                    )?;
                }
                File::Immediate => {
                    rule(index + 1 == sources.len(), "only the last source may be an immediate")?;
                    rule(
                        source.ty.bytes() > 1 && source.ty != Type::BF && !source.negated,
                        "there is no such immediate",
                    )?;
                    rule(
                        source.ty.bytes() < 8 || inst.opcode == Opcode::Mov && inst.condition.is_none(),
                        "only a plain mov takes a 64-bit immediate",
                    )?;
                }
                _ => {
                    rule(source.offset().is_multiple_of(source.ty.bytes()), "a source is not aligned to its type")?;
                    rule(index == 0 || source.ty.bytes() > 1, "only src0 may be bytes")?;
                }
            }
        }
        if matches!(inst.opcode, Opcode::Mach | Opcode::Macl) {
            rule(self.subregister(&inst.dst) == 0, "the destination must line up with the accumulator")?;
        }
        rule(inst.opcode != Opcode::Cmp || inst.condition.is_some(), "cmp needs a condition")
    }

    fn types(&self, inst: &Inst) -> Verdict {
        let (dst, sources) = (inst.dst.ty, inst.sources());
        for source in sources.iter().map(|source| source.ty) {
            let (narrow, wide) = if dst.bytes() < source.bytes() { (dst, source) } else { (source, dst) };
            rule(
                wide.bytes() < 8 || narrow.bytes() > 1 && narrow != Type::HF,
                "64-bit types do not convert to or from bytes or hf",
            )?;
            rule(narrow != Type::BF && wide != Type::BF || wide == Type::F, "bf mixes only with f")?;
            rule(
                inst.opcode == Opcode::Mov || source.is_float() == dst.is_float(),
                "only mov mixes floats and integers",
            )?;
        }
        match inst.opcode {
            Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Shl | Opcode::Shr | Opcode::Asr => {
                rule(!dst.is_float(), "it takes only integers")
            }
            Opcode::Mul | Opcode::Mad if !dst.is_float() => {
                rule(sources[sources.len() - 1].ty.bytes() == 2 && dst.bytes() <= 4, "the multiplier is 32 by 16 bits")
            }
            Opcode::Sel | Opcode::Cmp => {
                rule(sources.iter().all(|source| source.ty.bytes() < 8), "it has no 64-bit form")
            }
            _ => Ok(()),
        }
    }

    fn regions(&self, inst: &Inst) -> Verdict {
        let (dst, sources, lanes) = (&inst.dst, inst.sources(), u32::from(inst.lanes));
        let fits = |operand: &Operand| self.subregister(operand) + operand.span_bytes(lanes) <= 2 * self.grf_bytes;
        rule(matches!(dst.stride, 1 | 2 | 4), "the destination's stride must be 1, 2 or 4")?;
        rule(fits(dst), "the destination spans more than two registers")?;
        let is_raw_move =
            inst.opcode == Opcode::Mov && sources[0].ty == dst.ty && !sources[0].negated && !inst.saturate;
        rule(dst.stride_bytes() > 1 || is_raw_move, "only a raw mov writes packed bytes")?;

        let widest = sources.iter().fold(0, |widest, source| widest.max(source.ty.bytes()));
        let is_mixed = dst.ty.is_float()
            && sources.iter().any(|source| source.ty.is_float() && source.ty.bytes() != dst.ty.bytes());
        if is_mixed {
            rule(lanes * 4 <= self.grf_bytes, "mixed floats are limited to one register of f")?;
        } else if widest > dst.ty.bytes() && dst.file != File::Null {
            let lined_up = dst.stride_bytes() == widest && dst.offset() % widest < 2;
            rule(lined_up, "a narrower destination must be strided and aligned as the widest source type")?;
        }

        for source in sources.iter().filter(|source| !source.is_immediate() && source.stride > 0) {
            let most = if sources.len() == 3 { 1 } else { 32 };
            rule(source.stride.is_power_of_two() && source.stride <= most, "a source's stride cannot be encoded")?;
            rule(fits(source), "a source spans more than two registers")?;
            if is_mixed {
                let lined_up = |operand: &Operand| {
                    operand.stride == 1
                        && self.subregister(operand).is_multiple_of(operand.ty.bytes() * self.grf_bytes / 4)
                };
                rule(
                    lined_up(source) && lined_up(dst),
                    "mixed floats must be packed, from the start or the middle of a register",
                )?;
            } else if dst.ty.is_float() || dst.ty.bytes().max(widest) == 8 {
                let place = |operand: &Operand| (operand.stride_bytes(), self.subregister(operand));
                rule(place(source) == place(dst), "the float and 64-bit pipes cannot move data between lanes")?;
            } else if self.generation.restricts_subdword_regions {
                self.subdword_region(dst, source)?;
            }
        }
        let is_lined_up = dst.stride_bytes() == 2 && dst.offset().is_multiple_of(16);
        rule(
            sources[0].ty != Type::UV || is_lined_up,
            "a vector immediate goes to packed words at a multiple of 16 bytes",
        )
    }

    /// Packing a source that is spread over dwords works only from the matching place in its register.
    fn subdword_region(&self, dst: &Operand, source: &Operand) -> Verdict {
        let (from, to) = (source.stride_bytes(), dst.stride_bytes());
        if to >= 4 || source.ty.bytes() >= 4 || from <= to.max(source.ty.bytes()) {
            return Ok(());
        }
        let lanes_per_register = self.grf_bytes / from;
        let matches = from <= 4 && self.subregister(dst) / to % lanes_per_register == self.subregister(source) / from;
        rule(matches, "a strided byte or word source must line up with its packed destination")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use {Opcode::*, Type::*};

    fn broken(product: &str, inst: Inst) -> Option<String> {
        let generation = product.parse::<Target>().unwrap();
        check(&generation, 128, &[inst]).err().map(|error| error.to_string())
    }

    fn r(number: u32, ty: Type) -> Operand {
        Operand::grf(ty, number * 64)
    }

    #[test]
    fn each_breach_names_its_rule() {
        let cases = [
            (Inst::new(Add, 3, r(1, D), [r(2, D), r(3, D)]), "execution size"),
            (Inst::new(Mov, 32, r(127, F), [r(2, F)]), "past the last register"),
            (Inst::new(Mov, 32, r(1, Q), [r(8, Q)]), "more than two registers"),
            (Inst::new(Add, 16, r(1, B), [r(2, B), Operand::number(1)]), "packed bytes"),
            (Inst::new(Mov, 16, r(1, W), [r(2, D)]), "narrower destination"),
            (Inst::new(Add, 8, r(1, F), [r(2, F).at(1), r(3, F)]), "between lanes"),
            (Inst::new(Mov, 16, r(1, Q), [r(4, D)]), "between lanes"),
            (Inst::new(Mov, 8, r(1, BF).at(8), [r(2, F)]), "middle of a register"),
            (Inst::new(Mov, 32, r(1, HF), [r(2, F)]), "one register of f"),
            (Inst::new(Mul, 16, r(1, D), [r(2, D), r(3, D)]), "32 by 16"),
            (Inst::new(Add, 16, r(1, D), [Operand::number(1), r(3, D)]), "last source"),
            (Inst::new(Add, 16, r(1, F), [r(2, F), r(3, D)]), "mixes floats"),
            (Inst::new(Opcode::dpas(8), 16, r(8, F), [r(8, F), r(16, BF), r(24, BF)]), "sets a token"),
            (
                Inst { atomic: true, ..Inst::new(Opcode::dpas(8), 16, r(8, F), [r(8, F), r(16, BF), r(24, BF)]) },
                "chained",
            ),
        ];
        for (inst, rule) in cases {
            let message = broken("pvc", inst).unwrap_or_else(|| panic!("`{inst}` passed"));
            assert!(message.contains(rule) && message.contains(&inst.to_string()), "{message}");
        }
    }

    #[test]
    fn subdword_regions_are_restricted_from_xe2() {
        let pack = |dst_word, src_word| Inst::new(Mov, 8, r(1, UW).at(dst_word), [r(2, UW).at(src_word).strided(2)]);
        assert_eq!(
            [broken("bmg", pack(16, 1)), broken("bmg", pack(8, 16)), broken("pvc", pack(8, 0))],
            [None, None, None]
        );
        assert!(broken("bmg", pack(8, 0)).unwrap().contains("line up"));
    }
}

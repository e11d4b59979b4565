//! The encodings of Gen9 and Gen11.

use super::*;

const FUNCTION: u32 = 24;
const GENERAL: u32 = 1;
const IMMEDIATE: u32 = 3;
/// The swizzle that leaves a vector of four as it is.
const IDENTITY: u32 = 0xe4;

pub fn opcode(code: u32) -> Option<Opcode> {
    match code {
        0x0a => Some(Opcode::Smov),
        // Moves and logic went up by 0x60 with XeLP.
        1..0x20 => Opcode::from_code(code + 0x60),
        0x30 => Some(Opcode::Wait),
        0x33 => Some(Opcode::Sends),
        0x34 => Some(Opcode::Sendsc),
        0x5c => Some(Opcode::Lrp),
        0x7e => Some(Opcode::Nop),
        0x60.. => None,
        _ => Opcode::from_code(code),
    }
}

pub fn decode(fields: Fields, inst: &mut Instruction) -> Result<()> {
    let decoder = Decoder(fields);
    inst.lanes = fields.lanes(21)?;
    inst.first_channel = fields.get(11, 3) as u8 * 4;
    inst.atomic = fields.get(14, 2) == 1;
    inst.hints.set(Hints::Switch, fields.get(14, 2) == 2);
    inst.hints.set(Hints::NoPreempt, fields.get(14, 2) == 3);
    inst.hints.set(Hints::NoDDClr, fields.bit(9));
    inst.hints.set(Hints::NoDDChk, fields.bit(10));
    inst.hints.set(Hints::NoSrcDepSet, inst.opcode.format() == Format::Send && fields.bit(28));
    (inst.predicate, inst.flag, inst.no_mask) = (fields.predicate(16, 4)?, fields.get(32, 2) as u8, fields.bit(34));
    match inst.opcode.format() {
        Format::Sync => (inst.detail, inst.source_count) = (Detail::Sync(SyncFunction::Barrier), 1),
        Format::Send => decoder.send(inst)?,
        Format::Branch => decoder.branch(inst)?,
        Format::Bare | Format::Systolic => {}
        format => {
            (inst.saturate, inst.write_accumulator) = (fields.bit(31), fields.bit(28));
            inst.source_count = 1 + u8::from(format != Format::Unary) + u8::from(format == Format::Ternary);
            match inst.opcode {
                Opcode::Math => fields.math(FUNCTION, inst)?,
                _ => inst.condition = condition(fields.get(FUNCTION, 4))?,
            }
            match format {
                Format::Ternary if decoder.is_vectorized() => decoder.vector_ternary(inst)?,
                Format::Ternary => decoder.ternary(inst)?,
                _ => decoder.basic(inst)?,
            }
        }
    }
    Ok(())
}

struct Decoder<'a>(Fields<'a>);

impl<'a> std::ops::Deref for Decoder<'a> {
    type Target = Fields<'a>;

    fn deref(&self) -> &Fields<'a> {
        &self.0
    }
}

fn listed(types: &[Type], code: u32) -> Result<Type> {
    known("type", |code| types.get(code as usize).copied(), code)
}

impl Decoder<'_> {
    /// Align16: operands are vectors of four dwords, with swizzles and a write mask.
    fn is_vectorized(&self) -> bool {
        self.bit(8)
    }

    fn ty(&self, at: u32, is_immediate: bool) -> Result<Type> {
        use Type::*;
        let types: &[Type] = match (self.generation.encoding, is_immediate) {
            (Encoding::Gen9, false) => &[UD, D, UW, W, UB, B, DF, F, UQ, Q, HF],
            (Encoding::Gen9, true) => &[UD, D, UW, W, UV, VF, V, F, UQ, Q, DF, HF],
            (_, false) => &[UD, D, UW, W, UB, B, UQ, Q, HF, F, DF],
            (_, true) => &[UD, D, UW, W, UV, V, UQ, Q, HF, F, DF, VF],
        };
        listed(types, self.get(at, 4))
    }

    /// The operand whose file and type are at `file`, whose subregister is at `at`, and whose indirect offset has its
    /// sign at `sign`.
    fn operand(&self, file: u32, at: u32, sign: u32, region: Region) -> Result<Operand> {
        let mut operand = Operand { ty: self.ty(file + 2, false)?, region, ..Operand::default() };
        let mut byte = self.get(at, 5);
        if self.is_macro(FUNCTION) {
            (operand.extension, operand.region, byte) = (Some(self.get(at, 4) as u8), Region::strided(1), 0);
        }
        operand.place = match self.bit(at + 15) {
            true => {
                let offset = signed(self.assemble(&[(at, 9, 0), (sign, 1, 9)]), 10) as i16;
                Place::Indirect { address: self.get(at + 9, 4) as u8, offset }
            }
            false => register(self.get(file, 2) == GENERAL, self.get(at + 5, 8), byte)?,
        };
        Ok(operand)
    }

    fn source(&self, index: usize) -> Result<Operand> {
        let (file, at, sign) = [(41, 64, 95), (89, 96, 121)][index];
        if self.get(file, 2) == IMMEDIATE {
            let ty = self.ty(file + 2, true)?;
            let bits = if ty.bits() == 64 { self.bits >> 64 } else { self.bits >> 96 };
            return Ok(Operand { place: Place::Immediate(bits as u64), ty, ..Operand::default() });
        }
        let region = if self.is_vectorized() { Region::strided(1) } else { self.region(at + 18, 4, at + 16)? };
        Ok(self.modified(self.operand(file, at, sign, region)?, at + 13))
    }

    fn basic(&self, inst: &mut Instruction) -> Result<()> {
        if self.is_vectorized() && !self.is_macro(FUNCTION) {
            invalid!("one- and two-source instructions in Align16 mode are not simulated");
        }
        inst.dst = self.operand(35, 48, 47, Region::strided(stride(self.get(61, 2))))?;
        for index in 0..inst.source_count.into() {
            inst.src[index] = self.source(index)?;
        }
        if inst.source_count == 2 && matches!(inst.src[0].place, Place::Immediate(_)) {
            invalid!("the first of two sources cannot be an immediate");
        }
        Ok(())
    }

    fn ternary(&self, inst: &mut Instruction) -> Result<()> {
        use Type::*;
        if self.generation.encoding == Encoding::Gen9 {
            invalid!("three-source instructions need Align16 mode");
        }
        let ty = |at| listed(if self.bit(35) { &[HF, F, DF] } else { &[UD, D, UW, W, UB, B] }, self.get(at, 3));
        let operand = |is_general, number_at, byte, extension_at, ty, region| {
            let extension = self.is_macro(FUNCTION).then(|| self.get(extension_at, 4) as u8);
            let (byte, region) = if extension.is_some() { (0, Region::strided(1)) } else { (byte, region) };
            let place = register(is_general, self.get(number_at, 8), byte)?;
            Ok::<_, Error>(Operand { place, ty, region, extension, ..Operand::default() })
        };
        inst.dst = operand(!self.bit(36), 56, self.get(54, 2) * 8, 52, ty(46)?, Region::strided(1 << self.get(49, 1)))?;
        for (index, at) in [64, 85, 106].into_iter().enumerate() {
            let is_special = self.bit(43 + index as u32);
            let vertical = if index == 2 { 0 } else { [0, 2, 4, 8][self.get(at + 3, 2) as usize] };
            let region = ternary_region(vertical, stride(self.get(at + 5, 2)));
            // The special second source is the accumulator, and the others are immediates.
            inst.src[index] = match is_special && index != 1 {
                true => {
                    Operand { place: Place::Immediate(self.get(at + 3, 16).into()), ty: ty(at)?, ..Operand::default() }
                }
                false => {
                    let source = operand(!is_special, at + 12, self.get(at + 7, 5), at + 7, ty(at)?, region)?;
                    self.modified(source, 37 + 2 * index as u32)
                }
            };
        }
        Ok(())
    }

    /// Compilers use whole vectors, broadcasts, and write masks of one element, which make one lane.
    fn vector_ternary(&self, inst: &mut Instruction) -> Result<()> {
        let ty = |at| listed(&[Type::F, Type::D, Type::UD, Type::DF, Type::HF], self.get(at, 3));
        let (is_macro, write_mask) = (self.is_macro(FUNCTION), self.get(49, 4));
        let skipped = match (write_mask, ty(46)?) {
            _ if is_macro || write_mask == 15 => 0,
            (3 | 12, Type::DF) | (1 | 2 | 4 | 8, _) => {
                inst.lanes = 1;
                write_mask.trailing_zeros() * ty(46)?.bytes().min(4) as u32
            }
            _ => invalid!("write mask {write_mask:#x} is not simulated"),
        };
        let operand = |number_at, byte, extension, ty, stride| Operand {
            place: Place::Grf { register: self.get(number_at, 8) as u16, byte: byte as u8 },
            ty,
            region: Region::strided(stride),
            extension: is_macro.then_some(extension as u8),
            ..Operand::default()
        };
        inst.dst = operand(56, self.get(53, 3) * 4 + skipped, write_mask, ty(46)?, 1);
        for (index, at) in [64, 85, 106].into_iter().enumerate() {
            // In mixed mode the second and third sources each have a bit that makes them halves.
            let ty = match ty(43)? {
                Type::F | Type::HF if index > 0 => {
                    if self.bit(37 - index as u32) {
                        Type::HF
                    } else {
                        Type::F
                    }
                }
                ty => ty,
            };
            let (byte, swizzle) = (self.get(at + 9, 3) * 4 + self.get(at + 20, 1) * 2, self.get(at + 1, 8));
            let (byte, stride) = match (swizzle, ty) {
                _ if is_macro => (byte, 1),
                _ if self.bit(at) => (byte, 0),
                (IDENTITY, _) => (byte + skipped, 1),
                (0x44, Type::DF) => (byte, 0),
                (0xee, Type::DF) => (byte + 8, 0),
                _ => invalid!("swizzle {swizzle:#x} is not simulated"),
            };
            inst.src[index] = self.modified(operand(at + 12, byte, swizzle & 15, ty, stride), 37 + 2 * index as u32);
        }
        Ok(())
    }

    fn send(&self, inst: &mut Instruction) -> Result<()> {
        let is_split = matches!(self.opcode, Opcode::Sends | Opcode::Sendsc);
        if self.bit(63) || self.bit(79) {
            invalid!("a message with an indirect register is not simulated");
        }
        inst.dst.place = register(self.bit(35), self.get(53, 8), 0)?;
        inst.src[0].place = register(is_split || self.bit(41), self.get(69, 8), 0)?;
        inst.source_count = 2;
        // Only the text has a use for these types.
        inst.dst.ty = self.ty(37, false)?;
        inst.src[0].ty = if is_split { Type::UD } else { self.ty(43, false)? };
        let extended_register = (is_split && self.bit(61)).then(|| self.get(80, 3) as u8);
        let (is_indirect, extended, src1_length) = match extended_register {
            _ if !is_split => {
                let extended = self.assemble(&[(64, 4, 16), (80, 4, 20), (85, 4, 24), (91, 4, 28)]);
                (self.get(89, 2) != IMMEDIATE, extended, Some(0))
            }
            Some(_) => (self.bit(77), 0, None),
            None => (self.bit(77), self.get(80, 16) << 16, Some(self.get(64, 4) as u8)),
        };
        if is_split {
            inst.src[1].place = register(self.bit(36), self.get(44, 8), 0)?;
        }
        inst.detail = Detail::Send(Send {
            target: known("shared function", Target::from_code, self.get(FUNCTION, 4))?,
            descriptor: (!is_indirect).then(|| self.get(96, 31)),
            extended,
            extended_register,
            bindless_offset: false,
            src1_length,
            end_of_thread: self.bit(127),
            serialize: false,
            general: None,
        });
        Ok(())
    }

    fn branch(&self, inst: &mut Instruction) -> Result<()> {
        let scalar = |operand| Operand { region: Region::default(), ..operand };
        let source = match self.opcode {
            Opcode::Ret => Some(0),
            Opcode::Jmpi | Opcode::Call | Opcode::Calla if self.get(89, 2) != IMMEDIATE => Some(1),
            _ => None,
        };
        if let Some(index) = source {
            (inst.src[0], inst.source_count) = (scalar(self.source(index)?), 1);
        }
        if matches!(self.opcode, Opcode::Call | Opcode::Calla) {
            inst.dst = self.operand(35, 48, 47, Region::default())?;
        }
        let jip = (self.get(96, 32) as i32).wrapping_add(inst.jump_origin(self.generation) as i32);
        let uip = if self.opcode.has_uip() { self.get(64, 32) as i32 } else { 0 };
        inst.detail = Detail::Branch { jip, uip, control: self.bit(28) };
        Ok(())
    }
}

impl Instruction {
    /// How far past the instruction's start a distance in a register counts from. Before XeLP, `jmpi` counts from its end.
    pub fn jump_origin(&self, generation: &Generation) -> u32 {
        match generation.encoding {
            Encoding::Gen9 | Encoding::Gen11 if self.opcode == Opcode::Jmpi => 16 >> u32::from(self.compacted),
            _ => 0,
        }
    }
}

//! Bytes into an [`Instruction`].

use super::*;
use crate::error::{Error, Result, invalid};
use crate::sim::generation::{Encoding, Generation};

const COMPACTED_BIT: u32 = 29;

/// The length of the instruction that `code` starts with.
pub fn instruction_bytes(code: &[u8]) -> usize {
    if code.get(3).is_some_and(|byte| byte >> (COMPACTED_BIT - 24) & 1 != 0) { 8 } else { 16 }
}

/// Decodes the instruction that `code` starts with.
pub fn decode(generation: &Generation, code: &[u8]) -> Result<Instruction> {
    let length = instruction_bytes(code);
    let Some(bytes) = code.get(..length) else { invalid!("the code ends inside an instruction") };
    let mut padded = [0; 16];
    padded[..length].copy_from_slice(bytes);
    let mut bits = u128::from_le_bytes(padded);
    let opcode = known("opcode", Opcode::from_code, field(bits, 0, 7))?;
    if length == 8 {
        bits = generation.compaction.expand(opcode, bits as u64)?;
    }
    Decoder { generation, wide: generation.encoding == Encoding::Wide, bits, opcode }.instruction(length == 8)
}

fn known<T>(what: &str, from_code: impl Fn(u32) -> Option<T>, code: u32) -> Result<T> {
    from_code(code).ok_or_else(|| Error::Invalid(format!("{code:#x} is no {what}")))
}

/// Strides are encoded as 0, or as one more than their logarithm.
fn stride(code: u32) -> u8 {
    (1u32 << code >> 1) as u8
}

/// Where the fields of a one- or two-source instruction's operand start.
struct Fields {
    ty: u32,
    /// Register file, subregister and register; or an indirect offset and address.
    register: u32,
    indirect: u32,
    /// The lowest bit of the byte offset, where registers have 64 bytes.
    odd_byte: Option<u32>,
}

const DST: Fields = Fields { ty: 36, register: 50, indirect: 35, odd_byte: Some(33) };
const SRC: [Fields; 2] = [
    Fields { ty: 40, register: 66, indirect: 80, odd_byte: Some(87) },
    Fields { ty: 88, register: 98, indirect: 112, odd_byte: None },
];

struct Decoder<'a> {
    generation: &'a Generation,
    wide: bool,
    bits: u128,
    opcode: Opcode,
}

impl Decoder<'_> {
    fn get(&self, low: u32, count: u32) -> u32 {
        field(self.bits, low, count)
    }

    fn bit(&self, at: u32) -> bool {
        self.get(at, 1) != 0
    }

    fn instruction(&self, compacted: bool) -> Result<Instruction> {
        let (size, flag, first_channel) = match self.wide {
            true => (self.get(18, 3), self.get(21, 3), self.get(24, 2) * 8),
            false => (self.get(16, 3), self.get(22, 2), self.get(19, 3) * 4),
        };
        if size > 5 {
            invalid!("{size} is no execution size");
        }
        let mut inst = Instruction {
            opcode: self.opcode,
            compacted,
            lanes: 1 << size,
            first_channel: first_channel as u8,
            no_mask: self.bit(31),
            predicate: self.predicate()?,
            flag: flag as u8,
            atomic: self.bit(32),
            ..Instruction::default()
        };
        match self.opcode.format() {
            Format::Bare => {}
            Format::Sync => self.sync(&mut inst)?,
            Format::Unary | Format::Binary => self.basic(&mut inst)?,
            Format::Ternary => self.ternary(&mut inst)?,
            Format::Systolic => self.systolic(&mut inst)?,
            Format::Send => self.send(&mut inst)?,
            Format::Branch => self.branch(&mut inst)?,
        }
        inst.swsb = if self.wide { self.wide_swsb() } else { self.narrow_swsb(&inst) }?;
        Ok(inst)
    }

    fn predicate(&self) -> Result<Option<Predicate>> {
        let code = if self.wide { self.get(26, 2) } else { self.get(24, 4) };
        let all = code & 1 != 0;
        let combine = match code {
            0 => return Ok(None),
            1 => Combine::Lane,
            2 | 3 if self.wide => Combine::Whole { all },
            2 | 3 => Combine::Vertical { all },
            4..=13 => Combine::Groups { all, bits: 1 << (code / 2 - 1) },
            _ => invalid!("{code} is no predicate control"),
        };
        Ok(Some(Predicate { invert: self.bit(28), combine }))
    }

    fn condition(&self, code: u32) -> Result<Option<Condition>> {
        (code != 0).then(|| known("conditional modifier", Condition::from_code, code)).transpose()
    }

    fn narrow_swsb(&self, inst: &Instruction) -> Result<Swsb> {
        let code = self.get(8, 8) as u8;
        let (distance, token) = match code {
            0x80.. => {
                let (pipes, usage) = match self.opcode.format() {
                    Format::Send => (Pipes::All, TokenUse::Set),
                    Format::Systolic => (Pipes::Inferred, TokenUse::Set),
                    _ if inst.is_unordered_math(self.generation) => (Pipes::Inferred, TokenUse::Set),
                    _ => (Pipes::Inferred, TokenUse::Destination),
                };
                (Some((pipes, code >> 4 & 7)), Some(usage))
            }
            0x20..0x30 => (None, Some(TokenUse::Destination)),
            0x30..0x40 => (None, Some(TokenUse::Source)),
            0x40..0x50 => (None, Some(TokenUse::Set)),
            0x50..0x58 => (Some((Pipes::One(Pipe::Long), code & 7)), None),
            0x00..0x20 => (Some((DISTANCE_PIPES[usize::from(code >> 3)], code & 7)), None),
            _ => invalid!("{code:#x} is no scoreboard annotation"),
        };
        Ok(swsb(distance, token, code & 15))
    }

    fn wide_swsb(&self) -> Result<Swsb> {
        use TokenUse::*;
        let code = self.get(8, 10);
        let (distance, token) = match code {
            0x100.. => {
                let choices = match self.opcode.format() {
                    Format::Send => [Pipes::All, Pipes::One(Pipe::Float), Pipes::One(Pipe::Int)].map(|at| (at, Set)),
                    Format::Systolic => [Set, Source, Destination].map(|usage| (Pipes::Inferred, usage)),
                    _ => [(Pipes::Inferred, Destination), (Pipes::Inferred, Source), (Pipes::All, Destination)],
                };
                let (pipes, usage) = choices[(code >> 8) as usize - 1];
                (Some((pipes, (code >> 5 & 7) as u8)), Some(usage))
            }
            0xf0 => return Ok(Swsb { no_accumulator_set: true, ..Swsb::default() }),
            0x80..0xa0 => (None, Some(Destination)),
            0xa0..0xc0 => (None, Some(Source)),
            0xc0..0xe0 => (None, Some(Set)),
            0x00..0x38 => (Some((DISTANCE_PIPES[(code >> 3) as usize], (code & 7) as u8)), None),
            _ => invalid!("{code:#x} is no scoreboard annotation"),
        };
        Ok(swsb(distance, token, (code & 31) as u8))
    }

    /// A register, whose fields start at `at`.
    fn direct(&self, at: u32, byte: u32) -> Result<Place> {
        let (number, byte) = (self.get(at + 6, 8), byte as u8);
        Ok(match number >> 4 {
            _ if self.bit(at) => Place::Grf { register: number as u16, byte },
            0 => Place::Null,
            kind => {
                let kind = known("architecture register", Arf::from_code, kind)?;
                Place::Arf { kind, register: number as u8 & 15, byte }
            }
        })
    }

    fn subregister(&self, at: u32) -> u32 {
        self.get(at + 1, 5) << u32::from(self.wide)
    }

    fn is_macro(&self) -> bool {
        self.opcode == Opcode::Madm || self.opcode == Opcode::Math && self.get(92, 4) >= MathFunction::Invm as u32
    }

    /// The macro instructions use the subregister field to name an extension of the mantissa.
    fn register(&self, at: u32, odd_byte: u32, ty: Type, region: Region) -> Result<Operand> {
        let operand = Operand { ty, region, ..Operand::default() };
        Ok(match self.is_macro() {
            true => Operand { place: self.direct(at, 0)?, extension: Some(self.get(at + 1, 4) as u8), ..operand },
            false => Operand { place: self.direct(at, self.subregister(at) | odd_byte)?, ..operand },
        })
    }

    fn basic_register(&self, fields: &Fields, region: Region) -> Result<Operand> {
        let ty = known("type", Type::from_code, self.get(fields.ty, 4))?;
        let odd_byte = fields.odd_byte.filter(|_| self.wide).map_or(0, |at| self.get(at, 1));
        if !self.bit(fields.indirect) {
            return self.register(fields.register, odd_byte, ty, region);
        }
        let offset = signed(self.get(fields.register, 10), 10) << u32::from(self.wide) | odd_byte as i32;
        let place = Place::Indirect { address: self.get(fields.register + 10, 4) as u8, offset: offset as i16 };
        Ok(Operand { place, ty, region, ..Operand::default() })
    }

    fn basic_source(&self, index: usize) -> Result<Operand> {
        let fields = &SRC[index];
        if self.bit(46 + index as u32) {
            let ty = match known("type", Type::from_code, self.get(fields.ty, 4))? {
                Type::UB => Type::UV,
                Type::B => Type::V,
                Type::BF8 => Type::VF,
                ty => ty,
            };
            let high = match ty.bits() {
                64 if index == 1 => invalid!("a second source cannot be a 64-bit immediate"),
                64 => self.get(64, 32),
                _ => 0,
            };
            let place = Place::Immediate(u64::from(high) << 32 | u64::from(self.get(96, 32)));
            return Ok(Operand { place, ty, ..Operand::default() });
        }
        let vertical_bits = if self.wide { 3 } else { 4 };
        let vertical = match self.get(fields.indirect + 4, vertical_bits) {
            code if code == (1 << vertical_bits) - 1 => None,
            code @ 0..=6 => Some(stride(code)),
            code => invalid!("{code} is no vertical stride"),
        };
        let width = match self.get(fields.indirect + 1, 3) {
            code @ 0..=4 => 1 << code,
            code => invalid!("{code} is no region width"),
        };
        let region = Region { vertical, width, horizontal: stride(self.get(fields.register - 2, 2)) };
        Ok(self.modified(self.basic_register(fields, region)?, [44, 120][index]))
    }

    fn modified(&self, operand: Operand, at: u32) -> Operand {
        Operand { abs: self.bit(at), negate: self.bit(at + 1), ..operand }
    }

    fn result_controls(&self, inst: &mut Instruction) {
        inst.saturate = self.bit(34);
        inst.write_accumulator = !self.wide && self.bit(33);
    }

    fn basic(&self, inst: &mut Instruction) -> Result<()> {
        self.result_controls(inst);
        inst.dst = self.basic_register(&DST, Region::strided(stride(self.get(48, 2))))?;
        inst.src[0] = self.basic_source(0)?;
        inst.source_count = if self.opcode.format() == Format::Binary { 2 } else { 1 };
        if self.opcode == Opcode::Math {
            let function = known("math function", MathFunction::from_code, self.get(92, 4))?;
            inst.detail = Detail::Math(function);
            inst.source_count = if function == MathFunction::Invm { 2 } else { 1 };
            inst.condition = self.is_macro().then_some(Condition::EarlyOut);
        } else if !(self.bit(46) && inst.src[0].ty.bits() == 64) {
            // A 64-bit immediate covers the conditional modifier.
            inst.condition = self.condition(self.get(92, 4))?;
        }
        if inst.source_count == 2 {
            if self.bit(46) {
                invalid!("the first of two sources cannot be an immediate");
            }
            inst.src[1] = self.basic_source(1)?;
        }
        Ok(())
    }

    /// Three-source types have three bits each, and share the fourth.
    fn ternary_type(&self, at: u32) -> Result<Type> {
        known("type", Type::from_code, self.get(39, 1) << 3 | self.get(at, 3))
    }

    fn ternary(&self, inst: &mut Instruction) -> Result<()> {
        self.result_controls(inst);
        inst.dst = self.register(50, 0, self.ternary_type(36)?, Region::strided(1 << self.get(48, 1)))?;
        inst.source_count = 3;
        let vertical = |high, low| Some([0, 1, 4, 8][(self.get(high, 1) << 1 | self.get(low, 1)) as usize]);
        // Type, strides and register, vertical stride, whether immediate, modifiers.
        let sources = [
            (40, 64, vertical(43, 35), self.bit(46), 44),
            (88, 96, vertical(91, 83), false, 86),
            (80, 112, None, self.bit(47), 84),
        ];
        for (operand, (ty, at, vertical, immediate, modifiers)) in inst.src.iter_mut().zip(sources) {
            let (ty, horizontal) = (self.ternary_type(ty)?, stride(self.get(at, 2)));
            // The width is implied (Programmer's Reference Manual, "Register Region Restrictions").
            let region = match vertical {
                _ if self.is_macro() => Region::strided(1),
                None | Some(0) => Region::strided(horizontal),
                Some(rows) => Region { vertical, width: (rows / horizontal.max(1)).max(1), horizontal },
            };
            *operand = match immediate {
                true => Operand { place: Place::Immediate(self.get(at, 16).into()), ty, ..Operand::default() },
                false if self.opcode == Opcode::Bfn => self.register(at + 2, 0, ty, region)?,
                false => self.modified(self.register(at + 2, 0, ty, region)?, modifiers),
            };
        }
        if self.opcode == Opcode::Bfn {
            inst.detail = Detail::Table((self.get(92, 4) << 4 | self.get(84, 4)) as u8);
            inst.condition = self.condition([0, 1, 3, 5][self.get(44, 2) as usize])?;
        } else {
            inst.condition = self.condition(self.get(92, 4))?;
        }
        Ok(())
    }

    fn systolic(&self, inst: &mut Instruction) -> Result<()> {
        let factor = |ty, precision| {
            Ok(match (self.ternary_type(ty)?, self.get(precision, 2)) {
                (ty, 0) => ty,
                (Type::UB, 1) => Type::U4,
                (Type::B, 1) => Type::S4,
                (Type::UB, 2) => Type::U2,
                (Type::B, 2) => Type::S2,
                (ty, code) => invalid!("{code} is no precision of type {}", ty.name()),
            })
        };
        let register = |at, ty| self.register(at, 0, ty, Region::strided(1));
        inst.saturate = self.bit(34);
        inst.dst = register(50, self.ternary_type(36)?)?;
        inst.src =
            [register(66, self.ternary_type(40)?)?, register(98, factor(88, 86)?)?, register(114, factor(80, 84)?)?];
        inst.source_count = 3;
        let depth = [16, 2, 4, 8][self.get(48, 2) as usize];
        inst.detail = Detail::Systolic { depth, rows: self.get(43, 3) as u8 + 1 };
        Ok(())
    }

    fn send(&self, inst: &mut Instruction) -> Result<()> {
        let register = |at| Ok::<_, Error>(Operand { place: self.direct(at, 0)?, ..Operand::default() });
        inst.dst = register(50)?;
        inst.src = [register(66)?, register(98)?, Operand::default()];
        inst.source_count = 2;
        // A gathering send has the numbers of its registers in `s0`, and the place of the first where a length would be.
        let mut src1_length = self.get(99, 5) as u8;
        if let Place::Arf { kind: Arf::Scalar, byte, .. } = &mut inst.src[0].place {
            *byte = 2 * std::mem::take(&mut src1_length);
            inst.src[0].ty = Type::UB;
        }
        // Each piece is its place in the instruction, its length, and its place in the descriptor.
        let assemble =
            |pieces: &[(u32, u32, u32)]| pieces.iter().map(|&(at, n, to)| self.get(at, n) << to).sum::<u32>();
        let target = known("shared function", Target::from_code, self.get(92, 4))?;
        let extended_register = self.bit(49).then(|| self.get(40, 3) as u8);
        let has_offset = self.generation.message_offsets && target == Target::Ugm;
        let extended = match extended_register {
            None => assemble(&[(124, 4, 28), (96, 2, 26), (64, 2, 24), (35, 13, 11)]),
            Some(_) if has_offset => assemble(&[(124, 4, 28), (96, 2, 26), (64, 2, 24), (43, 5, 19), (36, 4, 12)]),
            Some(_) => 0,
        };
        let bindless_offset = extended_register.is_some() && !has_offset && self.bit(39);
        let descriptor = assemble(&[(122, 2, 30), (67, 5, 25), (51, 5, 20), (113, 9, 11), (81, 11, 0)]);
        inst.detail = Detail::Send(Send {
            target,
            descriptor: (!self.bit(48)).then_some(descriptor),
            extended,
            extended_register,
            bindless_offset,
            src1_length: (extended_register.is_none() || bindless_offset || has_offset).then_some(src1_length),
            end_of_thread: self.bit(34),
            serialize: !self.wide && self.bit(33),
        });
        Ok(())
    }

    /// The one source of `sync` and of branches, which has no region.
    fn scalar_source(&self, inst: &mut Instruction) -> Result<()> {
        inst.src[0].place = match self.bit(46) {
            true => Place::Immediate(self.get(96, 32).into()),
            false => self.direct(66, self.subregister(66))?,
        };
        inst.source_count = 1;
        Ok(())
    }

    fn sync(&self, inst: &mut Instruction) -> Result<()> {
        inst.detail = Detail::Sync(known("sync function", SyncFunction::from_code, self.get(92, 4))?);
        self.scalar_source(inst)
    }

    fn branch(&self, inst: &mut Instruction) -> Result<()> {
        let takes_register = matches!(self.opcode, Opcode::Jmpi | Opcode::Call | Opcode::Calla | Opcode::Ret);
        if takes_register && !self.bit(46) {
            self.scalar_source(inst)?;
            inst.src[0].ty = Type::D;
        }
        if matches!(self.opcode, Opcode::Call | Opcode::Calla) {
            inst.dst = self.register(50, 0, Type::D, Region::strided(1))?;
        }
        let uip = if self.opcode.has_uip() { self.get(64, 32) } else { 0 };
        inst.detail = Detail::Branch { jip: self.get(96, 32) as i32, uip: uip as i32, control: self.bit(33) };
        Ok(())
    }
}

const DISTANCE_PIPES: [Pipes; 7] = [
    Pipes::Inferred,
    Pipes::All,
    Pipes::One(Pipe::Float),
    Pipes::One(Pipe::Int),
    Pipes::One(Pipe::Long),
    Pipes::One(Pipe::Math),
    Pipes::One(Pipe::Scalar),
];

fn swsb(distance: Option<(Pipes, u8)>, token: Option<TokenUse>, id: u8) -> Swsb {
    let distance = distance.filter(|&(_, distance)| distance != 0);
    Swsb { distance, token: token.map(|usage| (usage, id)), no_accumulator_set: false }
}

impl Instruction {
    /// Whether this runs in a math pipe that completes out of order, and so takes a token.
    pub fn is_unordered_math(&self, generation: &Generation) -> bool {
        let has_double = || self.sources().iter().chain([&self.dst]).any(|operand| operand.ty == Type::DF);
        !generation.in_order_math && (self.opcode == Opcode::Math || has_double())
    }
}

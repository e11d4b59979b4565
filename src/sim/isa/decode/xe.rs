//! The encodings of XeLP and later generations.

use super::*;

const FUNCTION: u32 = 92;

pub fn decode(fields: Fields, inst: &mut Instruction) -> Result<()> {
    let encoding = fields.generation.encoding;
    let decoder = Decoder { fields, wide: encoding != Encoding::Narrow, xe3p: encoding == Encoding::Xe3p };
    let (size, flag, first_channel, predicate) = match decoder.wide {
        true => (18, fields.get(21, 3), fields.get(24, 2) * 8, fields.predicate(26, 2)?),
        false => (16, fields.get(22, 2), fields.get(19, 3) * 4, fields.predicate(24, 4)?),
    };
    (inst.lanes, inst.flag, inst.first_channel) = (fields.lanes(size)?, flag as u8, first_channel as u8);
    (inst.no_mask, inst.predicate, inst.atomic) = (fields.bit(31), predicate, fields.bit(32));
    match inst.opcode.format() {
        Format::Bare => {}
        Format::Sync => decoder.sync(inst)?,
        Format::Unary | Format::Binary => decoder.basic(inst)?,
        Format::Ternary => decoder.ternary(inst)?,
        Format::Systolic => decoder.systolic(inst)?,
        Format::Send if matches!(inst.opcode, Opcode::Send | Opcode::Sendc) => decoder.send(inst)?,
        Format::Send => decoder.general_send(inst)?,
        Format::Branch => decoder.branch(inst)?,
    }
    inst.swsb = match decoder.wide {
        true => swsb::wide(fields.get(8, 10), inst, fields.generation),
        false => swsb::narrow(fields.get(8, 8) as u8, inst, fields.generation),
    }?;
    Ok(())
}

/// Where the fields of a one- or two-source instruction's operand start.
struct Slot {
    /// Register file, subregister and register; or an indirect offset and address.
    register: u32,
    indirect: u32,
    /// The lowest bit of the byte offset, where registers have 64 bytes.
    odd_byte: Option<u32>,
}

const DST: Slot = Slot { register: 50, indirect: 35, odd_byte: Some(33) };
const SRC: [Slot; 2] =
    [Slot { register: 66, indirect: 80, odd_byte: Some(87) }, Slot { register: 98, indirect: 112, odd_byte: None }];

struct Decoder<'a> {
    fields: Fields<'a>,
    wide: bool,
    xe3p: bool,
}

impl<'a> std::ops::Deref for Decoder<'a> {
    type Target = Fields<'a>;

    fn deref(&self) -> &Fields<'a> {
        &self.fields
    }
}

impl Decoder<'_> {
    /// The register whose fields start at `at`. On Xe3P the ninth bit of its number is at `ninth`.
    fn direct(&self, at: u32, ninth: u32, odd_byte: u32) -> Result<Place> {
        let high = if self.xe3p && self.bit(at) { self.get(ninth, 1) << 8 } else { 0 };
        let byte = if self.is_macro(FUNCTION) { 0 } else { self.get(at + 1, 5) << u32::from(self.wide) | odd_byte };
        register(self.bit(at), high | self.get(at + 6, 8), byte)
    }

    fn operand(&self, at: u32, ninth: u32, odd_byte: u32, ty: Type, region: Region) -> Result<Operand> {
        let extension = self.is_macro(FUNCTION).then(|| self.get(at + 1, 4) as u8);
        Ok(Operand { place: self.direct(at, ninth, odd_byte)?, ty, region, extension, ..Operand::default() })
    }

    fn basic_operand(&self, slot: &Slot, ninth: u32, ty: Type, region: Region) -> Result<Operand> {
        let odd_byte = slot.odd_byte.filter(|_| self.wide).map_or(0, |at| self.get(at, 1));
        if !self.bit(slot.indirect) {
            return self.operand(slot.register, ninth, odd_byte, ty, region);
        }
        let offset = signed(self.get(slot.register, 10), 10) << u32::from(self.wide) | odd_byte as i32;
        let place = Place::Indirect { address: self.get(slot.register + 10, 4) as u8, offset: offset as i16 };
        Ok(Operand { place, ty, region, ..Operand::default() })
    }

    fn full_type(&self, at: u32) -> Result<Type> {
        known("type", Type::from_code, self.get(at, 4))
    }

    /// A type of three bits, whose fourth is the destination's.
    fn short_type(&self, at: u32) -> Result<Type> {
        known("type", Type::from_code, self.get(39, 1) << 3 | self.get(at, 3))
    }

    fn immediate(&self, type_at: u32) -> Result<Operand> {
        let ty = match self.full_type(type_at)? {
            Type::UB => Type::UV,
            Type::B => Type::V,
            Type::BF8 => Type::VF,
            ty => ty,
        };
        let high = match ty.bits() {
            64 if type_at != 40 => invalid!("a second source cannot be a 64-bit immediate"),
            64 => self.get(64, 32),
            _ => 0,
        };
        Ok(Operand {
            place: Place::Immediate(u64::from(high) << 32 | u64::from(self.get(96, 32))),
            ty,
            ..Operand::default()
        })
    }

    /// On Xe3P a second source is a scalar, or has its elements where the destination has its own.
    fn flat_region(&self, is_scalar_at: u32, ty: Type, dst: &Operand) -> Result<Region> {
        match usize::from(dst.region.vertical.unwrap_or(0)) * dst.ty.bits() / ty.bits() {
            _ if self.bit(is_scalar_at) => Ok(Region::strided(0)),
            0 => invalid!("the second source's elements are further apart than the destination's"),
            stride => Ok(Region::strided(stride as u8)),
        }
    }

    fn result_controls(&self, inst: &mut Instruction) {
        inst.saturate = self.bit(34);
        inst.write_accumulator = !self.wide && self.bit(33);
    }

    fn basic(&self, inst: &mut Instruction) -> Result<()> {
        self.result_controls(inst);
        let has_two_slots = self.opcode.format() == Format::Binary || self.opcode == Opcode::Movi;
        inst.source_count = if self.opcode.format() == Format::Binary { 2 } else { 1 };
        let src1_is_immediate = has_two_slots && self.bit(47);
        let src0_is_immediate = self.bit(46) && !(self.xe3p && src1_is_immediate);
        if self.xe3p && !has_two_slots && (self.bit(47) || !src0_is_immediate && self.bit(98)) {
            invalid!("a five-bit type is not simulated");
        }
        // An immediate pushes the ninth bits of the registers aside.
        let (dst_ninth, src0_ninth) = match (src0_is_immediate, src1_is_immediate) {
            (true, _) => (44, 0),
            (_, true) => (46, 43),
            _ => (96, 97),
        };
        inst.dst =
            self.basic_operand(&DST, dst_ninth, self.full_type(36)?, Region::strided(stride(self.get(48, 2))))?;
        let vertical_bits = if self.wide { 3 } else { 4 };
        inst.src[0] = if src0_is_immediate {
            self.immediate(40)?
        } else {
            let ty = if self.xe3p && has_two_slots { self.short_type(40) } else { self.full_type(40) }?;
            self.modified(self.basic_operand(&SRC[0], src0_ninth, ty, self.region(81, vertical_bits, 64)?)?, 44)
        };
        match self.opcode {
            Opcode::Math => self.math(FUNCTION, inst)?,
            Opcode::Shfl | Opcode::Lfsr => inst.detail = Detail::Table(self.get(FUNCTION, 4) as u8),
            // A 64-bit immediate covers the conditional modifier.
            _ if src0_is_immediate && inst.src[0].ty.bits() == 64 => {}
            _ => inst.condition = condition(self.get(FUNCTION, 4))?,
        }
        inst.src[1] = match inst.source_count {
            1 => return Ok(()),
            _ if src0_is_immediate => invalid!("the first of two sources cannot be an immediate"),
            _ if src1_is_immediate => self.immediate(88)?,
            _ => {
                let ty = self.full_type(88)?;
                let region =
                    if self.xe3p { self.flat_region(116, ty, &inst.dst) } else { self.region(113, vertical_bits, 96) }?;
                self.modified(self.basic_operand(&SRC[1], 122, ty, region)?, 120)
            }
        };
        Ok(())
    }

    fn ternary(&self, inst: &mut Instruction) -> Result<()> {
        self.result_controls(inst);
        inst.dst = self.operand(50, 96, 0, self.short_type(36)?, Region::strided(1 << self.get(48, 1)))?;
        inst.source_count = 3;
        let vertical = |high, low| [0, 1, 4, 8][(self.get(high, 1) << 1 | self.get(low, 1)) as usize];
        // Type, horizontal stride and register, vertical stride, whether immediate, modifiers, ninth bit.
        let sources = [
            (40, 64, vertical(43, 35), self.bit(46), 44, 97),
            (88, 96, vertical(91, 83), false, 86, 83),
            (80, 112, 0, self.bit(47), 84, 91),
        ];
        for (index, (ty, at, vertical, is_immediate, modifiers, ninth)) in sources.into_iter().enumerate() {
            let ty = self.short_type(ty)?;
            let region = match index {
                _ if self.is_macro(FUNCTION) => Region::strided(1),
                1 if self.xe3p => match self.flat_region(49, ty, &inst.dst)?.vertical {
                    Some(stride @ 2..) => ternary_region(2 * stride, stride),
                    stride => Region::strided(stride.unwrap_or(0)),
                },
                _ => ternary_region(vertical, stride(self.get(at, 2))),
            };
            inst.src[index] = match is_immediate {
                true => Operand { place: Place::Immediate(self.get(at, 16).into()), ty, ..Operand::default() },
                false if self.opcode == Opcode::Bfn => self.operand(at + 2, ninth, 0, ty, region)?,
                false => self.modified(self.operand(at + 2, ninth, 0, ty, region)?, modifiers),
            };
        }
        if self.opcode == Opcode::Bfn {
            inst.detail = Detail::Table(self.assemble(&[(92, 4, 4), (84, 4, 0)]) as u8);
            inst.condition = condition([0, 1, 3, 5][self.get(44, 2) as usize])?;
        } else {
            inst.condition = condition(self.get(FUNCTION, 4))?;
        }
        Ok(())
    }

    fn systolic(&self, inst: &mut Instruction) -> Result<()> {
        let factor = |ty, precision| {
            Ok(match (self.short_type(ty)?, self.get(precision, 2)) {
                (ty, 0) => ty,
                (Type::UB, 1) => Type::U4,
                (Type::B, 1) => Type::S4,
                (Type::UB, 2) => Type::U2,
                (Type::B, 2) => Type::S2,
                (Type::BF8, 2) if self.xe3p => Type::E2M1,
                (ty, code) => invalid!("{code} is no precision of type {}", ty.name()),
            })
        };
        let register = |at, ninth, ty| self.operand(at, ninth, 0, ty, Region::strided(1));
        inst.saturate = self.bit(34);
        inst.dst = register(50, 96, self.short_type(36)?)?;
        inst.src = [
            register(66, 97, self.short_type(40)?)?,
            register(98, 83, factor(88, 86)?)?,
            register(114, 91, factor(80, 84)?)?,
        ];
        inst.source_count = 3;
        inst.forward = self.xe3p && self.bit(33);
        let (depth, rows) = ([16, 2, 4, 8][self.get(48, 2) as usize], self.get(43, 3) as u8 + 1);
        inst.detail = Detail::Systolic { depth, rows, scales: None };
        if self.opcode == Opcode::Bdpas { self.block_scales(inst) } else { Ok(()) }
    }

    /// `bdpas` has 8 rows and no saturation, and its factors start at registers. Its scales take those fields.
    fn block_scales(&self, inst: &mut Instruction) -> Result<()> {
        if self.get(48, 2) != 3 {
            invalid!("{} is no type of scales", self.get(48, 2));
        }
        for factor in &mut inst.src[1..] {
            if let Place::Grf { byte, .. } | Place::Arf { byte, .. } = &mut factor.place {
                *byte = 0;
            }
        }
        let third = self.assemble(&[(47, 1, 0), (64, 2, 1), (92, 4, 3), (112, 2, 7)]);
        let fourth = self.assemble(&[(43, 4, 0), (115, 5, 4)]);
        let scales = [
            register(self.bit(35), third, 16 * self.get(102, 2))?,
            register(self.bit(34), fourth, 8 * self.get(99, 3))?,
        ];
        (inst.saturate, inst.detail) = (false, Detail::Systolic { depth: 8, rows: 8, scales: Some(scales) });
        Ok(())
    }

    /// Reads a message's registers, and returns the second source's length. `extra` has one more bit for each.
    fn message_registers(&self, inst: &mut Instruction, extra: [u32; 3]) -> Result<u8> {
        let is_extended = matches!(self.opcode, Opcode::Sendgx | Opcode::Sendgxc);
        let operand = |at, extra| {
            let place = match self.get(extra, 1) << 8 | self.get(at, 8) {
                511 if is_extended => Place::Null,
                510 if is_extended && at == 72 => Place::Arf { kind: Arf::Scalar, register: 0, byte: 0 },
                number if is_extended => register(true, number, 0)?,
                number => register(self.bit(extra), number & 0xff, 0)?,
            };
            Ok::<_, Error>(Operand { place, ..Operand::default() })
        };
        inst.dst = operand(56, extra[0])?;
        inst.src = [operand(72, extra[1])?, operand(104, extra[2])?, Operand::default()];
        inst.source_count = 2;
        // A gathering send has the numbers of its registers in `s0`, and the place of the first where a length would be.
        let mut src1_length = self.get(99, 5) as u8;
        if let Place::Arf { kind: Arf::Scalar, byte, .. } = &mut inst.src[0].place {
            *byte = 2 * std::mem::take(&mut src1_length);
            inst.src[0].ty = Type::UB;
        }
        Ok(src1_length)
    }

    fn target(&self) -> Result<Target> {
        known("shared function", Target::from_code, self.get(FUNCTION, 4))
    }

    fn send(&self, inst: &mut Instruction) -> Result<()> {
        let src1_length = self.message_registers(inst, [50, 66, 98])?;
        let target = self.target()?;
        let extended_register = self.bit(49).then(|| self.get(40, 3) as u8);
        let has_offset = self.generation.message_offsets && target == Target::Ugm;
        let extended = match extended_register {
            None => self.assemble(&[(124, 4, 28), (96, 2, 26), (64, 2, 24), (35, 13, 11)]),
            Some(_) if has_offset => self.assemble(&[(124, 4, 28), (96, 2, 26), (64, 2, 24), (43, 5, 19), (36, 4, 12)]),
            Some(_) => 0,
        };
        let bindless_offset =
            extended_register.is_some() && !has_offset && self.generation.arch >= Arch::XeHp && self.bit(39);
        let descriptor = self.assemble(&[(122, 2, 30), (67, 5, 25), (51, 5, 20), (113, 9, 11), (81, 11, 0)]);
        inst.detail = Detail::Send(Send {
            target,
            descriptor: (!self.bit(48)).then_some(descriptor),
            extended,
            extended_register,
            bindless_offset,
            src1_length: (extended_register.is_none() || bindless_offset || has_offset).then_some(src1_length),
            end_of_thread: self.bit(34),
            serialize: !self.wide && self.bit(33),
            general: None,
        });
        Ok(())
    }

    fn general_send(&self, inst: &mut Instruction) -> Result<()> {
        let src1_length = self.message_registers(inst, [33, 66, 98])?;
        let scalars = [(34, 43), (35, 38)].map(|(present, at)| self.bit(present).then(|| self.get(at, 5) as u8));
        let top = if scalars[1].is_some() { 0 } else { self.get(38, 5) << 10 };
        inst.atomic = false;
        inst.detail = Detail::Send(Send {
            target: self.target()?,
            descriptor: Some(self.assemble(&[(112, 16, 0), (80, 12, 16), (96, 2, 28), (64, 2, 30)])),
            extended: top | self.assemble(&[(48, 8, 0), (36, 2, 8)]),
            extended_register: None,
            bindless_offset: false,
            src1_length: Some(src1_length),
            end_of_thread: self.bit(32),
            serialize: false,
            general: Some(General { src0_length: self.get(67, 5) as u8, scalars }),
        });
        Ok(())
    }

    /// The one source of `sync` and of branches, which has no region.
    fn scalar_source(&self, inst: &mut Instruction) -> Result<()> {
        inst.src[0].place =
            if self.bit(46) { Place::Immediate(self.get(96, 32).into()) } else { self.direct(66, 45, 0)? };
        inst.source_count = 1;
        Ok(())
    }

    fn sync(&self, inst: &mut Instruction) -> Result<()> {
        inst.detail = Detail::Sync(known("sync function", SyncFunction::from_code, self.get(FUNCTION, 4))?);
        self.scalar_source(inst)?;
        if matches!(inst.src[0].place, Place::Arf { .. }) {
            inst.src[0].ty = self.full_type(40)?;
        }
        Ok(())
    }

    fn branch(&self, inst: &mut Instruction) -> Result<()> {
        let takes_register = matches!(self.opcode, Opcode::Jmpi | Opcode::Call | Opcode::Calla | Opcode::Ret);
        if takes_register && !self.bit(46) {
            self.scalar_source(inst)?;
            inst.src[0].ty = Type::D;
        }
        if matches!(self.opcode, Opcode::Call | Opcode::Calla) {
            inst.dst = self.operand(50, 44, 0, Type::D, Region::strided(1))?;
        }
        let uip = if self.opcode.has_uip() { self.get(64, 32) } else { 0 };
        inst.detail = Detail::Branch { jip: self.get(96, 32) as i32, uip: uip as i32, control: self.bit(33) };
        Ok(())
    }
}
